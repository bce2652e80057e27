"""A block of voxels and its place in the patient."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from gleason.core.errors import InputError

if TYPE_CHECKING:
    import SimpleITK as sitk

MAX_VOXELS = 2**29  # 512 × 512 × 2048
MOST_COMPRESSED = 1100  # deflate cannot do better than 1,032 to 1

Box = tuple[slice, ...]  # into `Volume.array`, with explicit starts and stops


@dataclass(frozen=True, eq=False)
class Volume:
    """`array` is indexed (z, y, x). The rest is as in SimpleITK: (x, y, z), in millimetres, in LPS coordinates."""

    array: np.ndarray
    origin: tuple[float, ...] = (0.0, 0.0, 0.0)
    spacing: tuple[float, ...] = (1.0, 1.0, 1.0)
    direction: tuple[float, ...] = (1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0)  # row by row; a column is an axis
    name: str = "the volume"  # what messages call it
    planar: bool = False  # a 2D image, held as one slice whose thickness means nothing
    remarks: tuple[str, ...] = ()  # on how its file was read; each follows a subject such as "The mask"
    qform: np.ndarray | None = None  # the `affine` of a NIfTI qform that was passed over for another sform
    # DICOM alone gives these.
    frame_of_reference: str = ""  # the UID of its coordinate system
    slice_uids: frozenset[str] = frozenset()
    contrast: str | None = None  # the `Contrast` that its headers tell

    @classmethod
    def from_sitk(cls, image: "sitk.Image", name: str = "the image") -> Self:
        """A read-only view of the image's voxels, without singleton axes past the third."""
        check_layout(image.GetSize(), image.GetNumberOfComponentsPerPixel(), name)
        if image.GetPixelIDTypeAsString().startswith("label"):  # stored as runs, so it has no array
            import SimpleITK as sitk

            image = sitk.LabelMapToLabel(image)
        return cls.placed_as(np.asarray(_Voxels(image)), image, name)

    @classmethod
    def placed_as(cls, voxels: np.ndarray, header: Any, name: str) -> Self:
        """The voxels under the geometry of a SimpleITK image or file reader."""
        if voxels.dtype.kind == "c":
            raise InputError(f"{name} holds complex numbers. Save their magnitude.")
        size, origin, spacing = header.GetSize(), header.GetOrigin(), header.GetSpacing()
        direction = header.GetDirection()
        if (rank := len(size)) != 3:
            axes = _spatial_axes(size)
            matrix = np.eye(3)
            matrix[:rank, :rank] = np.reshape(direction, (rank, rank))[np.ix_(axes, axes)]
            size, origin, spacing = (
                (*(given[axis] for axis in axes), filler)[:3]
                for given, filler in [(size, 1), (origin, 0.0), (spacing, 1.0)]
            )
            direction = tuple(matrix.ravel().tolist())
        return cls(voxels.reshape(size[::-1]), origin, spacing, direction, name, planar=rank == 2)

    def to_sitk(self) -> "sitk.Image":
        import SimpleITK as sitk

        image = sitk.GetImageFromArray(self.array.view(np.uint8) if self.array.dtype == bool else self.array)
        image.SetOrigin(self.origin)
        image.SetSpacing(self.spacing)
        image.SetDirection(self.direction)
        return image

    def sampled_on(self, grid: Self, interpolator: str) -> np.ndarray:
        """These voxels at the positions of another grid's, by the named SimpleITK interpolator; 0 outside."""
        import SimpleITK as sitk

        geometry = grid.origin, grid.spacing, grid.direction
        size, how = grid.array.shape[::-1], getattr(sitk, interpolator)
        return sitk.GetArrayFromImage(sitk.Resample(self.to_sitk(), size, sitk.Transform(), how, *geometry))

    def with_array(self, array: np.ndarray) -> Self:
        """Other voxels on the same grid."""
        return replace(self, array=array)

    def remarking(self, remark: str) -> Self:
        return replace(self, remarks=(*self.remarks, remark))

    @property
    def whole(self) -> Box:
        return tuple(slice(0, size) for size in self.array.shape)

    @cached_property
    def affine(self) -> np.ndarray:
        """The 4 × 4 matrix from an array index (z, y, x, 1) to a position (x, y, z, 1)."""
        matrix = np.eye(4)
        matrix[:3, :3] = (np.reshape(self.direction, (3, 3)) * self.spacing)[:, ::-1]
        matrix[:3, 3] = self.origin
        return matrix

    def crop(self, box: Box) -> Self:
        corner = self.affine @ [*(side.start for side in box), 1]
        return replace(self, array=self.array[box], origin=tuple(corner[:3].tolist()))


class _Voxels:
    """Lends an image's buffer to NumPy and keeps the image alive meanwhile, which SimpleITK's own view may not."""

    def __init__(self, image: "sitk.Image") -> None:
        import SimpleITK as sitk

        self.image = image
        self.view = sitk.GetArrayViewFromImage(image)
        self.__array_interface__ = self.view.__array_interface__


def _spatial_axes(size: tuple[int, ...]) -> list[int]:
    axes = list(range(len(size)))
    for axis in reversed(range(len(size))):
        if size[axis] == 1 and len(axes) > 3:
            axes.remove(axis)
    return axes


def check_layout(size: tuple[int, ...], channels: int, name: str) -> None:
    """Refuse, from its header, what is not one grey volume of a workable size."""
    extent = " × ".join(map(str, size))
    if channels > 1:
        raise InputError(
            f"{name} has {channels} values per voxel (RGB, or several volumes). Save one grey volume per file."
        )
    if len(_spatial_axes(size)) > 3:
        raise InputError(f"{name} is {len(size)}D ({extent}). Save the one 3D volume that you want as its own file.")
    if math.prod(size) > MAX_VOXELS:
        raise InputError(f"{name} has {extent} voxels, above the limit of {MAX_VOXELS:,}. Crop it around the lesion.")


def step_along(normal: np.ndarray, image: Volume) -> tuple[float, bool]:
    """The image's spacing on its axis nearest to `normal`, and whether the two are parallel."""
    cosines = np.abs(normal @ np.reshape(image.direction, (3, 3)))
    return image.spacing[int(cosines.argmax())], bool(cosines.max() >= 0.9999)


def nonzero_box(array: np.ndarray) -> Box | None:
    """The smallest box that holds every voxel with a bit set; None if there is none."""
    bits = array.view(f"u{array.itemsize}")  # the maximum of unsigned integers is NumPy's quickest scan
    slices = np.flatnonzero(bits.max(axis=(1, 2)))
    if not len(slices):
        return None
    shadow = bits[slices[0] : slices[-1] + 1].max(axis=0)
    rows = np.flatnonzero(shadow.max(axis=1))
    columns = np.flatnonzero(shadow[rows[0] : rows[-1] + 1].max(axis=0))
    return tuple(slice(int(found[0]), int(found[-1]) + 1) for found in (slices, rows, columns))


def grown(box: Box, margin: int | list[int], shape: tuple[int, ...]) -> Box:
    """The box with a margin of voxels on every side, or one for each axis, as far as the array reaches."""
    margins = margin if isinstance(margin, list) else [margin] * len(box)
    return tuple(slice(max(s.start - m, 0), min(s.stop + m, n)) for s, m, n in zip(box, margins, shape, strict=True))


def shifted(box: Box, by: Box, sign: int = 1) -> Box:
    """A box within the crop `by`, as a box of the whole array; or, with sign -1, the reverse."""
    return tuple(slice(s.start + sign * b.start, s.stop + sign * b.start) for s, b in zip(box, by, strict=True))
