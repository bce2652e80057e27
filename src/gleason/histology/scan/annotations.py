"""What a slide's annotations say of each cell, and from that of each tile."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

import numpy as np
import shapely
from PIL import Image

from gleason.core.case import Case, FeatureRow
from gleason.core.errors import InputError
from gleason.core.file_kinds import Kind, kind_of
from gleason.core.grades import BENIGN, CANCER
from gleason.features.modality import or_failure
from gleason.histology.io.images import MAX_IMAGE_PIXELS
from gleason.histology.io.opening import open_slide
from gleason.histology.io.outlines import Outline, read_outlines
from gleason.histology.io.tiled_tiff import TiledTiff
from gleason.histology.scan.layout import Layout
from gleason.histology.scan.regions import EXCLUDED, grade_named, paint
from gleason.slides.bag import Bag
from gleason.slides.grid import TileGrid
from gleason.slides.scene import Scene

OUTLINE_SAMPLES, MASK_SAMPLES = 4, 16  # points along a cell's side
# Shares of a tile's tissue. Radboud's masks mark only the glands of a tumour, not the stroma between them.
MIN_CANCER, MIN_BENIGN, STRAY_CANCER = 0.3, 0.5, 0.01
MIN_PURITY = 0.75  # the commonest pattern's share of the tile's cancer
MAX_EXCLUDED = 0.1
CLEARED = "cleared"  # among the shares: the part of what is benign that a map called cancer
SCENE_NAME = re.compile(r"scene[ _-]?(\d+)", re.IGNORECASE)

RADBOUD = {1: BENIGN, 2: BENIGN, 3: "G3", 4: "G4", 5: "G5"}
KAROLINSKA = {1: BENIGN, 2: CANCER}

PASSED_OVER = "passed over regions that name no grade"
DISPUTED = "no label where regions of different grades cross"
NO_CANCER_MARKED = "no cancer is marked, though the slide's label names it"

Shares = dict[str, np.ndarray]


@dataclass(frozen=True)
class Annotation:
    path: Path
    label: str = ""  # the slide's
    site: str = ""
    roi: str | None = None  # only the region of this name or value counts, and it has the slide's label


def labels_of(layout: Layout, grid: TileGrid, case: Case) -> tuple[np.ndarray, str] | FeatureRow:
    assert case.mask
    return or_failure(label_tiles, Annotation(case.mask, case.label, case.site, case.roi), layout, grid)


def annotated(bag: Bag, case: Case, found: tuple[np.ndarray, str] | FeatureRow, to_show: bool) -> Bag:
    """With what `labels_of` found. Its failure fails the slide, unless that is only `to_show`."""
    if isinstance(found, FeatureRow) and not to_show:
        raise InputError(found.message, found.reason)
    labels, remark = (None, f"not compared: {found.message}") if isinstance(found, FeatureRow) else found
    bag = replace(bag, annotated=labels, annotation_remark=remark, remark="; ".join(filter(None, [bag.remark, remark])))
    return bag.annotated_part() if case.roi and not to_show else bag


def label_tiles(annotation: Annotation, layout: Layout, grid: TileGrid) -> tuple[np.ndarray, str]:
    """Each tile's label, which is empty where it is mixed or not annotated; and a remark."""
    shares, remark = cell_shares(annotation, layout, grid.cores > 0)
    cells = grid.cells_of_tiles
    tissue = np.maximum(grid.tissue[cells].sum(axis=1), 1e-6)
    shares = {name: share[cells].sum(axis=1) / tissue for name, share in shares.items()}
    benign, excluded, cleared = (shares.pop(name, 0 * tissue) for name in (BENIGN, EXCLUDED, CLEARED))
    patterns = np.array([0 * tissue, *shares.values()])
    cancer = patterns.sum(axis=0)
    # "Tumour" says no more than that the slide's score applies here.
    names = [
        "",
        *(annotation.label if name == CANCER and annotation.label not in ("", BENIGN) else name for name in shares),
    ]
    pure = (cancer >= MIN_CANCER) & (patterns.max(axis=0) >= MIN_PURITY * cancer)
    labels = np.array(names, dtype=object)[patterns.argmax(axis=0) * pure]
    labels[(cancer < STRAY_CANCER) & ((benign >= MIN_BENIGN) | (annotation.label == BENIGN))] = BENIGN
    labels[(excluded > MAX_EXCLUDED) | ((cleared > MAX_EXCLUDED) & (labels != BENIGN))] = ""
    if not labels.any() and not excluded.any():
        raise InputError(
            f"no region in {annotation.path.name} covers enough of a tile of tissue. Was it drawn on another slide?"
        )
    marked = sorted(set(labels) - {"", BENIGN})
    if marked and annotation.label == BENIGN:
        raise InputError(
            f"the slide is labelled benign, and {annotation.path.name} marks {', '.join(marked)} on it. "
            "Correct the label, or check that the annotations are this slide's."
        )
    if not cancer.any() and annotation.label not in ("", BENIGN):
        remark = "; ".join(filter(None, [remark, NO_CANCER_MARKED]))
    return labels, remark


def require_readable(path: Path, layout: Layout) -> None:
    if _is_image(path):
        with _decoding(path):
            _LabelMask(path, _scene_of(path, layout))
    else:
        _placed_outlines(path, layout)


def cell_shares(annotation: Annotation, layout: Layout, wanted: np.ndarray) -> tuple[Shares, str]:
    """For each label, the share of each `wanted` cell that bears it; and a remark."""
    if not annotation.path.is_file():
        raise InputError(f"{annotation.path} does not exist. Paths start from the manifest's folder.")
    if annotation.roi and not annotation.label:
        raise InputError(f"the region '{annotation.roi}' of {annotation.path.name} needs a label in its row.")
    if not _is_image(annotation.path):
        return _from_outlines(annotation, layout, wanted)
    with _decoding(annotation.path):
        return _from_mask(annotation, layout, wanted), ""


def _is_image(path: Path) -> bool:
    return kind_of(path) in (Kind.PICTURE, Kind.SLIDE)


def _scene_of(path: Path, layout: Layout) -> Scene:
    """Viewers open one scene at a time, and their exports do not say which. So the file's name must."""
    if not layout.scenes:
        return Scene(0, layout.width, layout.height)
    numbers = SCENE_NAME.findall(path.name)
    if not numbers or not 1 <= int(numbers[-1]) <= len(layout.scenes):
        raise InputError(
            f"the slide has {len(layout.scenes)} scenes, and {path.name} does not say on which of them it was drawn. "
            f"Put the scene's number in its name, as in {path.stem}.scene2{path.suffix}."
        )
    return layout.scenes[int(numbers[-1]) - 1]


def _placed_outlines(path: Path, layout: Layout) -> list[Outline]:
    outlines = read_outlines(path, layout.offset)
    if not layout.scenes or (not SCENE_NAME.search(path.name) and any(each.of_map for each in outlines)):
        return outlines  # our map of the whole file has every scene in its place
    scene = _scene_of(path, layout)
    frame = shapely.box(0, 0, scene.width, scene.height)
    return [replace(each, shape=shapely.transform(each.shape & frame, scene.to_slide)) for each in outlines]


@contextmanager
def _decoding(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # each decoder has errors of its own
        raise InputError(f"{path.name} is damaged: {str(error).rstrip('.')}. Export the mask again.") from None


def _from_outlines(annotation: Annotation, layout: Layout, wanted: np.ndarray) -> tuple[Shares, str]:
    regions = [(_label_of(each, annotation), each) for each in _placed_outlines(annotation.path, layout)]
    unknown = sorted({each.names[0][:30] if each.names else "no class" for label, each in regions if not label})
    if not {label for label, _ in regions} - {"", EXCLUDED} and annotation.label != BENIGN:
        unknown = sorted({*unknown, *(each.names[0][:30] for _, each in regions if each.names)})
        sought = f"'{annotation.roi}'" if annotation.roi else "with a class such as benign, G3, Gleason 4 or Tumor"
        raise InputError(f"{annotation.path.name} has no region {sought}. It has: {', '.join(unknown[:8]) or 'none'}.")

    within = (np.array(list(product(range(OUTLINE_SAMPLES), repeat=2))) + 0.5) / OUTLINE_SAMPLES
    points = (np.argwhere(wanted)[:, None, ::-1] + within) * layout.cell_side
    if annotation.roi:  # the grades of other regions do not matter
        regions = [(label, each) for label, each in regions if label or not grade_named(each)]
    painting = paint(regions, points.reshape(-1, 2))
    painted = painting.labels.reshape(points.shape[:2])
    shares = {name: np.zeros(wanted.shape) for name in sorted(set(painting.labels) - {""})}
    for name, share in shares.items():
        share[wanted] = (painted == name).mean(axis=1)
    if painting.cleared.any():
        shares[CLEARED] = np.zeros(wanted.shape)
        shares[CLEARED][wanted] = painting.cleared.reshape(painted.shape).mean(axis=1)
    remarks = [f"{PASSED_OVER}: {', '.join(unknown[:8])}"] if unknown and not annotation.roi else []
    if disputed_mm2 := painting.disputed.sum() / len(within) * layout.cell_mm2:
        remarks.append(f"{DISPUTED}: {disputed_mm2:.2g} mm²")
    return shares, "; ".join(remarks)


def _label_of(outline: Outline, annotation: Annotation) -> str:
    label = grade_named(outline)
    if annotation.roi and annotation.roi.casefold() in map(str.casefold, outline.names):
        return annotation.label
    return "" if annotation.roi and label != EXCLUDED else label


def _from_mask(annotation: Annotation, layout: Layout, wanted: np.ndarray) -> Shares:
    """The mask is laid over the slide pixel for pixel, or stretched where it is smaller. Its own scale is not used."""
    scene = _scene_of(annotation.path, layout)
    mask, name = _LabelMask(annotation.path, scene), annotation.path.name
    zoom = mask.width / (scene.width * scene.zoom)
    found: dict[int, np.ndarray] = defaultdict(lambda: np.zeros(wanted.shape))
    for block in layout.blocks():
        if wanted[block.cells].any():
            ys, xs = (
                ((np.arange(cells.start * MASK_SAMPLES, cells.stop * MASK_SAMPLES) + 0.5) / MASK_SAMPLES)
                for cells in block.cells
            )
            values = mask.at((ys * layout.cell_side - scene.top) * zoom, xs * layout.cell_side * zoom)
            by_cell = values.reshape(len(ys) // MASK_SAMPLES, MASK_SAMPLES, -1, MASK_SAMPLES)
            present = np.unique(values[values != 0]).tolist()
            if len(found.keys() | present) > 255:
                raise InputError(f"{name} holds hundreds of values, so it is no mask of labels.")
            for value in present:
                found[value][block.cells] = (by_cell == value).mean(axis=(1, 3))
    meanings = _meanings(set(found), annotation)
    shares: Shares = {}
    for value in sorted(found.keys() & meanings.keys()):
        shares[meanings[value]] = shares.get(meanings[value], 0) + found[value]
    return shares


def _meanings(values: set[int], annotation: Annotation) -> dict[int, str]:
    name, listed = annotation.path.name, ", ".join(map(str, sorted(values)[:10])) or "0"
    if annotation.roi:
        if not annotation.roi.isdecimal() or int(annotation.roi) not in values:
            raise InputError(f"{name} has no value '{annotation.roi}' on tissue. It has: {listed}.")
        return {int(annotation.roi): annotation.label}
    if values == {255}:
        return {255: CANCER}
    if not values <= RADBOUD.keys():
        raise InputError(
            f"{name} holds the values {listed}. A mask has 1 for stroma, 2 for benign glands and 3, 4 and 5 for the "
            "patterns; or name in a column `roi` the value that has the row's label. Save it without JPEG compression."
        )
    site = annotation.site.casefold()
    if not values <= KAROLINSKA.keys() or "radboud" in site:
        return RADBOUD
    if "karolinska" in site:
        return KAROLINSKA
    if annotation.label == BENIGN:
        return RADBOUD
    raise InputError(
        f"{name} marks no pattern; it holds {listed}. In Karolinska's masks 2 is cancer; in Radboud's it is benign. "
        "Name the centre in a column `site`, or the value that has the row's label in a column `roi`."
    )


class _LabelMask:
    """The first channel as it is stored: palette indices, not their colours, and never a reduced level's averages."""

    def __init__(self, path: Path, scene: Scene) -> None:
        self.source = open_slide(path)
        if self.source.scenes:
            raise InputError(f"{path.name} holds {len(self.source.scenes)} images, and a mask is one.")
        self.width, self.height = self.source.header.width, self.source.header.height
        if abs(self.height - scene.height * self.width / scene.width) > max(2, 0.005 * self.height):
            raise InputError(
                f"{path.name} measures {self.width:,} × {self.height:,} pixels, and its slide {scene.width:,} × "
                f"{scene.height:,}. Is it another slide's mask?"
            )
        if not isinstance(self.source, TiledTiff):
            if self.width * self.height > MAX_IMAGE_PIXELS:
                raise InputError(f"{path.name} has over {MAX_IMAGE_PIXELS:,} pixels. Save it as a tiled TIFF.")
            with Image.open(path) as image:
                self.whole = np.atleast_3d(np.asarray(image))[..., 0]

    def at(self, ys: np.ndarray, xs: np.ndarray) -> np.ndarray:
        """The values at these ascending rows and columns; 0 beyond the edge."""
        values = np.zeros((len(ys), len(xs)), int)
        rows, columns = (ys >= 0) & (ys < self.height), xs < self.width
        ys, xs = ys[rows].astype(int), xs[columns].astype(int)
        if len(ys) and len(xs):
            if isinstance(self.source, TiledTiff):
                part = self.source.images[0].samples(xs[0], ys[0], xs[-1] + 1 - xs[0], ys[-1] + 1 - ys[0], 0)[..., 0]
            else:
                part = self.whole[ys[0] :, xs[0] :]
            values[np.ix_(rows, columns)] = part[np.ix_(ys - ys[0], xs - xs[0])]
        return values
