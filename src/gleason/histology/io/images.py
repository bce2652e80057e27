"""Reading an image file, however it was saved, as 8-bit RGB with its scale."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Self, TypeVar

import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError
from PIL.PngImagePlugin import PngImageFile

from gleason.core.errors import InputError
from gleason.core.file_kinds import UNREAD_SLIDES, ZARR_FILES, Kind, kind_of

if TYPE_CHECKING:
    from tifffile import TiffFile

T = TypeVar("T")

MAX_IMAGE_PIXELS = 150_000_000
# Print resolutions, from 72 to 2400 dpi, lie above this range. They say nothing about the tissue.
MICROSCOPE_MPP = (0.01, 10.0)
NOTED_SCALE_RATIO = 1.1  # less is the ordinary difference between a nominal scale and a true one
MAX_SCENES = 200
# These hold a preview or an index, and their pixels lie in other files.
SLIDE_ONLY_SUFFIXES = (".mrxs", ".vms", ".vmu")
CONVERT = "Convert it to a tiled OME-TIFF, with QuPath (File > Export images > OME-TIFF) or its scanner's own software."

TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_PILLOW_FORMATS = ("PNG", "JPEG", "JPEG2000", "BMP", "GIF", "WEBP", "PPM")
# By EXIF or TIFF orientation: whether to swap rows and columns, and then the steps down and across.
_TURNS: dict[object, tuple[bool, int, int]] = {
    **{1: (False, 1, 1), 2: (False, 1, -1), 3: (False, -1, -1), 4: (False, -1, 1)},
    **{5: (True, 1, 1), 6: (True, 1, -1), 7: (True, -1, -1), 8: (True, -1, 1)},
}


@dataclass(frozen=True)
class Header:
    width: int
    height: int
    mpp: float | None  # None where the file states no believable scale
    pyramid: bool = False
    scenes: int = 1  # where a file has several, the size and scale are its largest's
    remarks: tuple[str, ...] = ()  # for the row's message

    def with_mpp(self, mpp: float | None) -> Self:
        """With the scale that the user gave, if any, in place of the file's."""
        if mpp and self.mpp and max(mpp / self.mpp, self.mpp / mpp) > NOTED_SCALE_RATIO:
            remark = f"read at the given {mpp:g} µm per pixel, though the file states {self.mpp:g}"
            return replace(self, mpp=mpp, remarks=(*self.remarks, remark))
        return replace(self, mpp=mpp or self.mpp)


def read_header(path: Path) -> Header:
    """The size and scale of the image in a file, its previews apart."""
    headers = scene_headers(path)
    return replace(max(headers, key=lambda header: header.width * header.height), scenes=len(headers))


def scene_headers(path: Path) -> list[Header]:
    """A header for each scene, page or frame that is no preview. Each has the remarks on the whole file."""
    with _opened(path) as file:
        if isinstance(file, Image.Image):
            mpp = believable_mpp(25400 / dpi for dpi in file.info.get("dpi", ()) if dpi > 0)
            frames = len(_frames(file))
            remarks = ("set aside its preview",) * (frames < getattr(file, "n_frames", 1))
            return [Header(*_turned(file.size, _orientation(file)), mpp, remarks=remarks)] * frames
        from gleason.histology.io.tiff_scenes import scenes_of

        scenes, remarks = scenes_of(file)
        return [
            Header(*_turned((each.width, each.height), each.orientation), each.mpp, bool(each.reductions), 1, remarks)
            for each in scenes
        ]


def require_known_format(path: Path) -> None:
    name = path.name.lower()
    if path.is_dir() and any((path / file).is_file() for file in ZARR_FILES):
        name = ".zarr"
    if found := next((words for suffix, words in UNREAD_SLIDES.items() if name.endswith(suffix)), None):
        raise InputError(f"{path.name} is in the {found} format, which is not read. {CONVERT}")


def believable_mpp(sides_um: Iterable[float]) -> float | None:
    """The scale of pixels with these stated sides, if they are square and of a size that a microscope gives."""
    sides = [float(side) for side in sides_um]
    if not sides or not MICROSCOPE_MPP[0] <= min(sides) <= max(sides) <= min(MICROSCOPE_MPP[1], 1.05 * min(sides)):
        return None
    return round(sum(sides) / len(sides), 5)


def read_rgb(path: Path, scene: int | None = None) -> np.ndarray:
    """The whole image as (rows, columns, 3) uint8, turned as a viewer shows it. Transparent areas are white.

    A file with several scenes is refused unless `scene`, from 0, picks one.
    """
    with _opened(path) as file:
        if isinstance(file, Image.Image):
            _require_pixels(*file.size)
            file.seek(_one_of(_frames(file), scene))
            channels, orientation = _pillow_channels(file, path), _orientation(file)
        else:
            from gleason.histology.io.tiff_scenes import scenes_of

            image = _one_of(scenes_of(file)[0], scene)
            _require_pixels(image.width, image.height)
            channels, orientation = image.whole(), image.orientation
        swap, down, across = _TURNS.get(orientation, _TURNS[1])
        return as_rgb((channels.swapaxes(0, 1) if swap else channels)[::down, ::across])


def _one_of(scenes: list[T], index: int | None) -> T:
    if index is None and len(scenes) > 1:
        raise ValueError(f"it holds {len(scenes)} images, and a tile is one. Save each on its own")
    return scenes[index or 0]


def _require_pixels(width: int, height: int) -> None:
    if width * height > MAX_IMAGE_PIXELS:
        raise Image.DecompressionBombError


def _frames(image: Image.Image) -> list[int]:
    """Those of an animation. A camera's JPEG may carry a preview or a depth map, which has another size."""
    count = getattr(image, "n_frames", 1)
    if count > MAX_SCENES:
        raise ValueError(f"it holds over {MAX_SCENES} images. Save each on its own")
    if image.format != "MPO":
        return list(range(count))
    sizes = {}
    for frame in reversed(range(count)):
        with suppress(OSError, ValueError, SyntaxError):  # editors drop the later frames and keep their index
            image.seek(frame)
            sizes[frame] = image.size
    return sorted(frame for frame, size in sizes.items() if size == sizes[0])


def as_rgb(channels: np.ndarray, bits: int | None = None) -> np.ndarray:
    """8-bit RGB from (rows, columns, channels) of grey or RGB, with or without alpha, at any depth.

    Cameras put 10, 12 or 14 bits into 16 and do not say so. A bright-field image always has light pixels,
    so unless `bits` is given, the depth is the least that holds the lightest of them.
    """
    count = channels.shape[2]
    if count > 4:
        raise ValueError(f"it has {count} channels, and an H&E image has 3")
    colours = _as_bytes(channels[..., : 3 if count > 2 else 1], bits)
    if count in (2, 4) and (alpha := _as_bytes(channels[..., -1:], None)).min() < 255:
        colours = ~((~colours * alpha.astype(np.uint16) + 127) // 255).astype(np.uint8)
    return np.ascontiguousarray(colours if count > 2 else colours.repeat(3, axis=2))


def significant_bits(lightest: float) -> int:
    return next((bits for bits in (8, 10, 12, 14, 16) if lightest < 2**bits), 32)


def _as_bytes(values: np.ndarray, bits: int | None) -> np.ndarray:
    if values.dtype == np.uint8:
        return values
    if values.dtype.kind in "fb":
        values = np.nan_to_num(values.astype(np.float32), nan=1.0, posinf=1.0, neginf=0.0)
        values = np.rint(values.clip(0, 1) * 255 if values.max() < 2 else values).astype(np.int64)
    return (values.clip(0) >> (bits or significant_bits(values.max())) - 8).clip(0, 255).astype(np.uint8)


def _pillow_channels(image: Image.Image, path: Path) -> np.ndarray:
    if isinstance(image, PngImageFile) and ";16" in str(image.tile[0].args):
        from imagecodecs import png_decode  # Pillow would keep the high byte alone, and 12 bits would be near black

        return np.atleast_3d(png_decode(path.read_bytes()))
    if image.mode.startswith(("I", "F")):
        return np.atleast_3d(np.asarray(image))
    return np.array(image.convert("RGBA" if image.has_transparency_data else "RGB"))


def _orientation(image: Image.Image) -> object:
    with suppress(Exception):  # damaged EXIF costs no picture
        # PNG's own `getexif` would decode the pixels.
        return Image.Image.getexif(image)[ExifTags.Base.Orientation]
    return 1


def _turned(size: tuple[int, int], orientation: object) -> tuple[int, int]:
    return size[::-1] if _TURNS.get(orientation, _TURNS[1])[0] else size


@contextmanager
def _opened(path: Path) -> Iterator["Image.Image | TiffFile"]:
    """The open file. Whatever goes wrong within the block becomes an `InputError` that names it."""
    if path.exists():
        require_known_format(path)
    if not path.is_file():
        raise InputError(f"{path} {'is a folder, not an image' if path.is_dir() else 'does not exist'}.")
    if path.suffix.lower() in SLIDE_ONLY_SUFFIXES or kind_of(path) is Kind.DICOM_SLIDE:
        raise InputError(f"{path.name} cannot be read as one tile: its format is read as a slide only.")
    try:
        with path.open("rb") as stream:
            is_tiff = stream.read(4) in TIFF_SIGNATURES
        if is_tiff:
            from tifffile import TiffFile

            with TiffFile(path) as tiff:
                if not tiff.pages:
                    raise ValueError("it is truncated: its directory of images is missing")
                yield tiff
        else:
            # Pillow warns of sizes below our own limit.
            with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
                image = Image.open(path, formats=_PILLOW_FORMATS)
            with image:
                yield image
    except UnidentifiedImageError:
        found = "is empty" if path.stat().st_size == 0 else "is damaged or is no image"
        raise InputError(f"{path.name} {found}. Give a PNG, JPEG, TIFF, JPEG 2000, BMP or WebP file.") from None
    except Image.DecompressionBombError:
        raise InputError(
            f"{path.name} has over {MAX_IMAGE_PIXELS:,} pixels, too many to read whole. "
            "Cut it into tiles, or grade it as a slide from a tiled TIFF."
        ) from None
    except Exception as error:  # decoders raise a dozen kinds of error on damaged files
        raise InputError(f"{path.name} cannot be read: {str(error).rstrip('.') or type(error).__name__}.") from None
