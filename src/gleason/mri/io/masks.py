"""The regions in a mask of any format, and picking among them by label or name."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import SimpleITK as sitk

from gleason.core.errors import InputError
from gleason.core.file_kinds import Kind, kind_of
from gleason.mri.geometry.alignment import Outline
from gleason.mri.geometry.labels import labelled
from gleason.mri.geometry.placement import same_grid
from gleason.mri.geometry.volume import Volume, check_layout
from gleason.mri.io.dicom.headers import MASK_MODALITIES, files_under, read_header, read_headers, shown
from gleason.mri.io.dicom.rtstruct import rtstruct_regions
from gleason.mri.io.dicom.seg import seg_regions
from gleason.mri.io.dicom.series import read_dicom
from gleason.mri.io.nifti import itk_header
from gleason.mri.io.region import Region
from gleason.mri.io.volume_files import in_millimetres, itk_image, read_volume

MAX_REGIONS = 100  # a label image with more values is an image, unless `roi` names one of them
_MOST_LISTED = 20


def read_regions(path: Path, image: Volume | None = None, named: bool = False) -> list[Region]:
    """The regions of a label image, 3D Slicer segmentation, DICOM SEG or RTSTRUCT, or of a folder with one such.

    `image`, where given, shows whether the two were swapped. `named` is whether the user asks for one region.
    """
    if not (regions := _regions(path, image, named)):
        raise InputError(f"{path} is empty: it marks no voxel. Was the outline saved?")
    return regions


def labels_in(path: Path) -> list[str]:
    """The labels that a mask holds, as `roi` takes them; none if it is empty. Raises InputError if it is unreadable."""
    return [f"{region.label:g}" for region in _regions(path, None, False)]


def pick(regions: Sequence[Region], roi: str, why: str = "") -> Region:
    """The region with this name, in any case, or else this label. `why` says in an error who asked for it."""
    wanted = _plain(roi)
    found = [region for region in regions if wanted in map(_plain, (region.name, *region.aliases))]
    try:
        label = float(wanted.replace(",", "."))
        found = found or [region for region in regions if math.isclose(region.label, label, rel_tol=1e-5)]
    except ValueError:
        pass
    if len(found) != 1:
        cause = f"{len(found)} regions for" if found else "no region or label"
        raise InputError(f"{regions[0].source} has {cause} '{roi}'{why}. {listed(found or regions)}")
    return found[0]


def listed(regions: Sequence[Region]) -> str:
    titles = ", ".join(region.title for region in regions[:_MOST_LISTED])
    return f"Its labels are {titles}{', ...' * (len(regions) > _MOST_LISTED)}: name one in the column `roi`."


def roi_of(region: Region, regions: Sequence[Region]) -> str:
    """The text with which `pick` finds this region: its name if that is enough, or else its label."""
    name = _plain(region.name)
    sharing = sum(name in map(_plain, (other.name, *other.aliases)) for other in regions)
    return region.name if name and sharing == 1 else f"{region.label:g}"


def _plain(text: str) -> str:
    return " ".join(text.casefold().split())


def _regions(path: Path, image: Volume | None, named: bool) -> list[Region]:
    if kind_of(path) in (Kind.DICOM, Kind.FOLDER):
        return _dicom_regions(path, image, named)
    segments = _slicer_regions(path)
    return _label_regions(read_volume(path), image, named) if segments is None else segments


def _label_regions(mask: Volume, image: Volume | None, named: bool) -> list[Region]:
    box, values, labels = labelled(mask, image, named)

    def draw(label: float, _image: Volume) -> Outline | None:
        return Outline.around(mask, box, values == label)

    return [_raster(mask, float(label), partial(draw, label)) for label in labels]


def _raster(grid: Volume, label: float, draw: Callable[[Volume], Outline | None], name: str = "") -> Region:
    return Region(grid.name, label, draw, name, (), grid.frame_of_reference, partial(same_grid, grid), is_raster=True)


def _dicom_regions(path: Path, image: Volume | None, named: bool) -> list[Region]:
    headers = read_headers(files_under(path))[0] if path.is_dir() else [read_header(path)]
    masks = [header for header in headers if header.modality in MASK_MODALITIES]
    if len(masks) > 1:
        names = ", ".join(shown(header.path, path) for header in masks[:_MOST_LISTED])
        raise InputError(f"{path} holds {len(masks)} segmentations ({names}). Name one of these files as the mask.")
    if not masks:
        return _label_regions(read_dicom(path), image, named)
    return seg_regions(masks[0]) if masks[0].modality == "SEG" else rtstruct_regions(masks[0].path)


def _slicer_regions(path: Path) -> list[Region] | None:
    """None unless the file is a 3D Slicer segmentation. Segments that overlap lie in layers, and reuse label values."""
    if path.suffix.lower() not in (".nrrd", ".nhdr"):
        return None
    try:
        reader = itk_header(path)
        if not reader.HasMetaDataKey("Segment0_ID") and not reader.HasMetaDataKey("Segment0_Name"):
            return None
        check_layout((math.prod(reader.GetSize()) * reader.GetNumberOfComponents(),), 1, str(path))
        stored = itk_image(reader, path)
    except RuntimeError:
        return None  # `read_volume` says what is wrong with it
    fields = {key: reader.GetMetaData(key) for key in reader.GetMetaDataKeys()}
    layers = sitk.GetArrayFromImage(stored).reshape(*stored.GetSize()[::-1], -1)
    grid = in_millimetres(Volume.placed_as(layers[..., 0], stored, str(path)), path)

    segments: list[tuple[int, int, str]] = []
    while any(f"Segment{len(segments)}_{key}" in fields for key in ("ID", "Name")):
        prefix = f"Segment{len(segments)}_"
        # Before Slicer 4.11 each segment had a layer of its own, and the file gave neither number.
        layer, label = fields.get(f"{prefix}Layer", str(len(segments))), fields.get(f"{prefix}LabelValue", "1")
        if not (layer.isdecimal() and label.isdecimal() and int(layer) < layers.shape[-1]):
            raise InputError(f"{path} names layer {layer} and label {label}, which it lacks. Save it again in Slicer.")
        segments.append((int(layer), int(label), fields.get(f"{prefix}Name", "")))

    def draw(outline: Outline, _image: Volume) -> Outline:
        return outline

    regions = []
    distinct = len({label for _, label, _ in segments}) == len(segments)
    for place, (layer_index, value, name) in enumerate(segments, start=1):
        if outline := Outline.around(grid, grid.whole, (layers[..., layer_index] == value).reshape(grid.array.shape)):
            regions.append(_raster(grid, value if distinct else place, partial(draw, outline), name))
    return regions
