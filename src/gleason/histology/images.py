"""Reading an image file, however it was saved, as 8-bit RGB with its scale."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image, UnidentifiedImageError

from gleason.core.errors import InputError

if TYPE_CHECKING:
    from tifffile import TiffFile

MAX_IMAGE_PIXELS = 150_000_000
# Print resolutions, from 72 to 2400 dpi, lie above this range. They say nothing about the tissue.
MICROSCOPE_MPP = (0.01, 10.0)
# These hold a preview or an index, and their pixels lie in other files.
SLIDE_ONLY_SUFFIXES = (".mrxs", ".vms", ".vmu", ".dcm")

TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_PILLOW_FORMATS = ("PNG", "JPEG", "JPEG2000", "BMP", "GIF", "WEBP", "PPM")


@dataclass(frozen=True)
class Header:
    width: int
    height: int
    mpp: float | None  # None where the file states no believable scale
    pyramid: bool = False


def read_header(path: Path) -> Header:
    """Size and scale, without decoding any pixel."""
    with _opened(path) as image:
        if isinstance(image, Image.Image):
            return Header(*image.size, believable_mpp(25400 / dpi for dpi in image.info.get("dpi", ()) if dpi > 0))
        from gleason.histology.tiff import stated_pixel_size_um

        series = image.series[0]
        page = series.keyframe
        return Header(
            page.imagewidth, page.imagelength, believable_mpp(stated_pixel_size_um(image)), series.is_pyramidal
        )


def believable_mpp(sides_um: Iterable[float]) -> float | None:
    """The scale of pixels with these stated sides, if they are square and of a size that a microscope gives."""
    sides = [float(side) for side in sides_um]
    if not sides or not MICROSCOPE_MPP[0] <= min(sides) <= max(sides) <= min(MICROSCOPE_MPP[1], 1.05 * min(sides)):
        return None
    return round(sum(sides) / len(sides), 5)


def read_rgb(path: Path) -> np.ndarray:
    """The whole image as (rows, columns, 3) uint8. Transparent areas are white."""
    with _opened(path) as image:
        if isinstance(image, Image.Image):
            _require_few_pixels(*image.size)
            return as_rgb(_pillow_channels(image, path))
        from gleason.histology.tiff import read_channels

        page = image.series[0].keyframe
        _require_few_pixels(page.imagewidth, page.imagelength)
        return as_rgb(read_channels(image))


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
    if image.format == "PNG" and ";16" in str(image.tile[0].args):
        from imagecodecs import png_decode  # Pillow would keep the high byte alone, and 12 bits would be near black

        return np.atleast_3d(png_decode(path.read_bytes()))
    if image.mode.startswith(("I", "F")):
        return np.atleast_3d(np.asarray(image))
    return np.array(image.convert("RGBA" if image.has_transparency_data else "RGB"))


def _require_few_pixels(width: int, height: int) -> None:
    if width * height > MAX_IMAGE_PIXELS:
        raise Image.DecompressionBombError


@contextmanager
def _opened(path: Path) -> Iterator["Image.Image | TiffFile"]:
    """The open file. Whatever goes wrong within the block becomes an `InputError` that names it."""
    if not path.is_file():
        raise InputError(f"{path} {'is a folder, not an image' if path.is_dir() else 'does not exist'}.")
    if path.suffix.lower() in SLIDE_ONLY_SUFFIXES:
        raise InputError(f"{path.name} cannot be read as one tile: a {path.suffix} file is read as a slide only.")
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
            with Image.open(path, formats=_PILLOW_FORMATS) as image:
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
