"""One outlined region of a mask, whatever the mask's format."""

from collections.abc import Callable
from dataclasses import dataclass

from gleason.core.errors import InputError
from gleason.mri.geometry.alignment import Outline
from gleason.mri.geometry.volume import Volume


@dataclass(frozen=True)
class Region:
    """`draw` gives the outline on any grid that suits an image, or None if the region is empty."""

    source: str
    label: float
    draw: Callable[[Volume], Outline | None]
    name: str = ""  # free of the patient's identity
    aliases: tuple[str, ...] = ()  # other names that pick it, never shown
    frame_of_reference: str = ""
    was_drawn_on: Callable[[Volume], bool] = lambda _image: False  # as far as its geometry shows
    is_raster: bool = False  # a label image, whose grid only its own header vouches for

    @property
    def title(self) -> str:
        return f"{self.label:g} '{self.name}'" if self.name else f"{self.label:g}"

    def outline(self, image: Volume) -> Outline:
        """What `draw` gives, unless that is nothing."""
        if (outline := self.draw(image)) is None:
            raise InputError(f"{self.source}: region {self.title} is empty, or too small to hold a voxel's centre.")
        return outline


def refuse_other_frame(source: str, frame: str, image: Volume) -> None:
    if frame and image.frame_of_reference not in ("", frame):
        raise InputError(
            f"{source} is in another DICOM frame of reference than {image.name}, so their coordinates cannot be "
            "compared. Are they from the same exam? If anonymising changed the UIDs, set `check_frames: false` "
            "under the recipe's `input`."
        )
