"""Sorting the images of a TIFF into scenes, their reduced levels, and previews."""

import re
from collections.abc import Iterator, Mapping
from itertools import product
from math import prod
from typing import Any
from xml.etree import ElementTree

import numpy as np
from tifffile import RESUNIT, TiffFile, TiffPageSeries

from gleason.histology.io.images import MAX_IMAGE_PIXELS, MAX_SCENES, as_rgb, believable_mpp
from gleason.histology.io.tiff import TiffImage, interpreted, stated_pixel_size_um
from gleason.histology.scale import resize

# At the end of a name, since Bio-Formats puts the file's name before it.
PREVIEW_NAME = re.compile(
    r"(?<![a-z])(label|macro|overview|thumbnail|preview|barcode)[\W_]*(image|scan|\d+x\d+)?[\W_\d]*$", re.IGNORECASE
)
OVERVIEW_MPP = 2.5  # beside a scan that is twice as fine, anything coarser is an overview
WINDOWS, WINDOW_PX, COMPARED_PX = 3, 512, 16  # two images are compared in so many windows a side
_UNSORTED = ("generic", "shaped", "uniform")  # series whose levels tifffile guesses from their sizes


def scenes_of(tiff: TiffFile) -> tuple[list[TiffImage], tuple[str, ...]]:
    """The scenes in the file's order, each with its reductions; and remarks on all that is left out."""
    images, elsewhere = [], 0
    for image in _images_of(tiff):
        if any(plane.parent is tiff for plane in image.planes):
            images.append(image)
        else:
            elsewhere += 1
        if len(images) > 10 * MAX_SCENES:
            raise ValueError(f"it holds over {MAX_SCENES} images. Save each on its own")
    aside = {image: what for image in images if (what := _preview_by_name(image, images))}
    scenes: list[TiffImage] = []
    for image in sorted(images, key=lambda image: -image.width * image.height):
        if image in aside:
            continue
        if whole := _reduced_from(image, scenes):
            whole.reductions.append(image)
        else:
            scenes.append(image)
    aside |= {image: what for image in scenes if (what := _preview_by_form(image, scenes))}
    scenes = [image for image in images if image in scenes and image not in aside]
    if not scenes:
        raise ValueError(f"it holds no scan, only its {', '.join(aside.values()) or 'index'}. Export the scan itself")
    if len(scenes) > MAX_SCENES:
        raise ValueError(f"it holds over {MAX_SCENES} images. Save each on its own")
    for scene in scenes:
        thumbnails = [each for each in scene.reductions if not each.page.is_tiled]
        scene.reductions = [each for each in scene.reductions if each not in thumbnails]
        aside |= dict.fromkeys(thumbnails, "thumbnail")
    remarks = [f"set aside its {', '.join(dict.fromkeys(aside.values()))}"] if aside else []
    remarks += [f"{elsewhere} more of its scenes lie in other files, to be graded on their own"] if elsewhere else []
    return scenes, tuple(remarks)


def same_shape(one: tuple[int, int], other: tuple[int, int], slack_px: int = 1) -> bool:
    """Whether the smaller `other` has the proportions of `one`, but for rounding."""
    return abs(other[0] * one[1] - other[1] * one[0]) <= slack_px * sum(one)


def _images_of(tiff: TiffFile) -> Iterator[TiffImage]:
    described = ElementTree.fromstring(tiff.ome_metadata).findall("{*}Image") if tiff.ome_metadata else []
    seen = set()
    for series in tiff.series:
        levels = [
            _split(level, _take_ome_pixels(level, described) if level is series else {}) for level in series.levels
        ]
        seen |= {page.offset for level in series.levels for page in level if page and page.parent is tiff}
        if series.kind in _UNSORTED:
            yield from (image for level in levels for image in level)
            continue
        for index, image in enumerate(levels[0]):
            image.reductions = [level[index] for level in levels[1:] if len(level) == len(levels[0])]
            yield image
    # Pages that were appended later are in no series.
    if len(tiff.pages) > 1:
        others = (page.aspage() for page in tiff.pages if page.offset not in seen)
        yield from (_image([page], "", {}) for page in others if page.shape)


def _take_ome_pixels(series: TiffPageSeries, described: list[ElementTree.Element]) -> Mapping[str, str]:
    """What OME's description says of this series. It may also describe images that no file holds."""
    for image in described:
        pixels = image.find("{*}Pixels")
        if pixels is not None and (image.get("Name") or "") == (series.name or ""):
            described.remove(image)
            return pixels.attrib
    return {}


def _split(series: TiffPageSeries, ome_pixels: Mapping[str, str]) -> list[TiffImage]:
    """Colour pages of one size make one series, but each is an image unless they are focal planes."""
    sizes = {axis: size for axis, size in zip(series.axes, series.shape, strict=True) if axis not in "YXS" and size > 1}
    count = prod(size for axis, size in zip(series.axes, series.shape, strict=True) if axis not in "YXS")
    if count > 10 * MAX_SCENES:
        raise ValueError(f"it holds a stack of {count:,} images. Save each on its own")
    pages = list(series)
    if None in pages:
        raise ValueError("some of its planes are missing. Keep the files of an OME-TIFF together")
    is_grey = series.keyframe.samplesperpixel == 1 and series.keyframe.colormap is None
    if len(pages) == count and "Z" not in sizes:
        if count == 1 or not is_grey:
            return [_image([page.aspage()], series.name, ome_pixels) for page in series if page]
        if count == 3 and "T" not in sizes:
            return [_image(pages, series.name, ome_pixels)]
    return [_image(pages, series.name, ome_pixels, count)]


def _image(planes: list[Any], name: str, ome_pixels: Mapping[str, str], stack: int = 1) -> TiffImage:
    page = planes[0].keyframe
    name = name or str(page.tags.valueof("PageName") or page.description[-100:])
    sides_um = list(stated_pixel_size_um(page, ome_pixels))
    # A resolution by the inch is as often a printer's. Any other is meant, even where no microscope gives it.
    is_meant = "PhysicalSizeX" in ome_pixels or page.resolutionunit != RESUNIT.INCH
    mpp = believable_mpp(sides_um)
    return TiffImage(planes, name, mpp, mpp or (min(sides_um, default=0) if is_meant else 0), stack)


def _preview_by_name(image: TiffImage, images: list[TiffImage]) -> str:
    """A name does not set aside the only image, nor one that is as large and as fine as any."""
    if len(images) == 1 or not (found := PREVIEW_NAME.search(image.name)):
        return ""
    is_largest = all(other.width * other.height <= image.width * image.height for other in images)
    is_finest = image.mpp and image.mpp <= min(OVERVIEW_MPP, *(other.mpp for other in images if other.mpp))
    return "" if is_largest and is_finest else f"{found[1].lower()} image"


def _preview_by_form(image: TiffImage, images: list[TiffImage]) -> str:
    """What an image is, if it cannot be a scan. In doubt it is graded: a preview costs less than a missed scene."""
    others = [other for other in images if other is not image and other.is_colour]
    larger = [other for other in others if other.width * other.height > image.width * image.height]
    if others and not image.is_colour:
        return "greyscale image"
    if image.stated_um > OVERVIEW_MPP and any(other.mpp and 2 * other.mpp <= image.stated_um for other in others):
        return "overview image"
    if image.mpp:
        return ""
    beside_scan = not image.page.is_tiled and any(other.page.is_tiled and other.mpp for other in larger)
    return "preview" if beside_scan or (larger and image.page.is_reduced) else ""


def _reduced_from(image: TiffImage, scenes: list[TiffImage]) -> TiffImage | None:
    """The scene that `image` shows again in fewer pixels. Their sizes alone would take a small scene for a level."""
    size = (image.width, image.height)
    alike = [each for each in scenes if each.width > image.width and same_shape((each.width, each.height), size)]
    if len(scenes) == len(alike) == 1 and (image.page.is_reduced or image.page.is_subifd):
        return alike[0]
    for scene in alike:
        finer = min([scene, *(each for each in scene.reductions if each.width > image.width)], key=lambda i: i.width)
        if _look_alike(finer, image):
            return scene
    return None


def _look_alike(finer: TiffImage, coarser: TiffImage) -> bool:
    sides = np.array([coarser.width, coarser.height])
    ratio = np.array([finer.width, finer.height]) / sides
    size = np.maximum(np.minimum(sides / WINDOWS, WINDOW_PX / ratio), 1).astype(int)
    centres = np.array(list(product((np.arange(WINDOWS) + 0.5) / WINDOWS, repeat=2))) * sides
    corners = (centres - size / 2).clip(0).astype(int)
    shown = np.minimum(size, COMPARED_PX)[::-1].tolist()
    try:
        one, other = (
            np.array([resize(rgb, *shown)[..., 1] for rgb in _windows(image, corners * zoom, size * zoom)], float)
            for image, zoom in ((finer, ratio), (coarser, 1))
        )
    except Exception:  # whatever is damaged is graded as a scene, and fails there
        return False
    one, other = one - one.mean(), other - other.mean()
    return np.mean((one - other) ** 2) <= 0.25 * np.mean(one**2) + 4


def _windows(image: TiffImage, corners: np.ndarray, size: np.ndarray) -> Iterator[np.ndarray]:
    if not image.page.is_tiled and image.width * image.height > MAX_IMAGE_PIXELS:
        raise ValueError("too large to read whole")
    whole = None if image.page.is_tiled else image.whole()
    width, height = size.astype(int).tolist()
    for x, y in corners.astype(int).tolist():
        if whole is None:
            yield as_rgb(interpreted(image.samples(x, y, width, height), image.page))
        else:
            yield as_rgb(whole[y : y + height, x : x + width])
