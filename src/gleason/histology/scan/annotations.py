"""What a slide's annotations say of each cell, and from that of each tile."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
import shapely
from PIL import Image

from gleason.cohort.labels import parse_label
from gleason.core.errors import InputError
from gleason.core.grades import BENIGN, CANCER, INSIGNIFICANT, SIGNIFICANT
from gleason.histology.io.images import MAX_IMAGE_PIXELS, read_header
from gleason.histology.io.opening import open_slide
from gleason.histology.io.outlines import OUTLINE_SUFFIXES, Outline, read_outlines
from gleason.histology.io.tiled_tiff import TiledTiff
from gleason.histology.scan.layout import Layout
from gleason.slides.grid import TileGrid

OUTLINE_SAMPLES, MASK_SAMPLES = 4, 16  # points along a cell's side
# Shares of a tile's tissue. Radboud's masks mark only the glands of a tumour, not the stroma between them.
MIN_CANCER, MIN_BENIGN, STRAY_CANCER = 0.3, 0.5, 0.01
MIN_PURITY = 0.75  # the commonest pattern's share of the tile's cancer

BENIGN_WORDS = ("stroma", "benign epithelium", "benign gland", "benign glands", "healthy", "non-tumor", "non-tumour")
RADBOUD = {1: BENIGN, 2: BENIGN, 3: "G3", 4: "G4", 5: "G5"}
KAROLINSKA = {1: BENIGN, 2: CANCER}

PASSED_OVER = "passed over regions that name no grade"
NO_CANCER_MARKED = "no cancer is marked, though the slide's label names it"

Shares = dict[str, np.ndarray]


@dataclass(frozen=True)
class Annotation:
    path: Path
    label: str = ""  # the slide's
    site: str = ""
    roi: str | None = None  # only the region of this name or value counts, and it has the slide's label


def label_tiles(annotation: Annotation, layout: Layout, grid: TileGrid) -> tuple[np.ndarray, str]:
    """Each tile's label, which is empty where it is mixed or not annotated; and a remark."""
    shares, remark = cell_shares(annotation, layout, grid.cores > 0)
    quarters = grid.cells_of_tiles

    def of_tiles(cells: np.ndarray) -> np.ndarray:
        return cells[quarters].sum(axis=1)

    tissue = np.maximum(of_tiles(grid.tissue), 1e-6)
    benign = of_tiles(shares.pop(BENIGN, 0 * grid.tissue)) / tissue
    patterns = np.array([0 * tissue, *(of_tiles(share) / tissue for share in shares.values())])
    cancer = patterns.sum(axis=0)
    # "Tumour" says no more than that the slide's score applies here.
    names = [
        "",
        *(annotation.label if name == CANCER and annotation.label not in ("", BENIGN) else name for name in shares),
    ]
    pure = (cancer >= MIN_CANCER) & (patterns.max(axis=0) >= MIN_PURITY * cancer)
    labels = np.array(names, dtype=object)[patterns.argmax(axis=0) * pure]
    labels[(cancer < STRAY_CANCER) & ((benign >= MIN_BENIGN) | (annotation.label == BENIGN))] = BENIGN
    if not labels.any():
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
    if path.suffix.lower() in OUTLINE_SUFFIXES:
        read_outlines(path)
    else:
        with _decoding(path):
            _LabelMask(path, layout)


def cell_shares(annotation: Annotation, layout: Layout, wanted: np.ndarray) -> tuple[Shares, str]:
    """For each label, the share of each `wanted` cell that bears it; and a remark."""
    if not annotation.path.is_file():
        raise InputError(f"{annotation.path} does not exist. Paths start from the manifest's folder.")
    if annotation.roi and not annotation.label:
        raise InputError(f"the region '{annotation.roi}' of {annotation.path.name} needs a label in its row.")
    if annotation.path.suffix.lower() in OUTLINE_SUFFIXES:
        return _from_outlines(annotation, layout, wanted)
    with _decoding(annotation.path):
        return _from_mask(annotation, layout, wanted), ""


@contextmanager
def _decoding(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # each decoder has errors of its own
        raise InputError(f"{path.name} is damaged: {str(error).rstrip('.')}. Export the mask again.") from None


def _from_outlines(annotation: Annotation, layout: Layout, wanted: np.ndarray) -> tuple[Shares, str]:
    outlines = read_outlines(annotation.path)
    # Painted largest first, so that a region inside another wins.
    labelled = [(_label_of(each, annotation), each) for each in sorted(outlines, key=lambda each: -each.shape.area)]
    unknown = sorted({each.names[0][:30] if each.names else "no class" for label, each in labelled if not label})
    names = sorted({label for label, _ in labelled if label})
    if not names and annotation.label != BENIGN:
        sought = f"'{annotation.roi}'" if annotation.roi else "with a class such as benign, G3, Gleason 4 or Tumor"
        raise InputError(f"{annotation.path.name} has no region {sought}. It has: {', '.join(unknown[:8]) or 'none'}.")

    within = (np.array(list(product(range(OUTLINE_SAMPLES), repeat=2))) + 0.5) / OUTLINE_SAMPLES
    points = (np.argwhere(wanted)[:, None, ::-1] + within) * layout.cell_side
    tree = shapely.STRtree(shapely.points(points.reshape(-1, 2)))
    painted = np.full(points.shape[:2], -1)
    for label, outline in labelled:
        if label:
            painted.flat[tree.query(outline.shape, predicate="intersects")] = names.index(label)
    shares = {name: np.zeros(wanted.shape) for name in names}
    for index, name in enumerate(names):
        shares[name][wanted] = (painted == index).mean(axis=1)
    # QuPath ends a class with an asterisk where it is meant to be ignored.
    unmeant = [] if annotation.roi else [name for name in unknown if not name.endswith("*")]
    return shares, f"{PASSED_OVER}: {', '.join(unmeant[:8])}" if unmeant else ""


def _label_of(outline: Outline, annotation: Annotation) -> str:
    if annotation.roi:
        return annotation.label if annotation.roi.casefold() in map(str.casefold, outline.names) else ""
    labels = []
    for name in outline.names:
        with suppress(InputError):
            # A bare number is as often a region's serial number as its pattern.
            labels.append(BENIGN if name.casefold() in BENIGN_WORDS else "" if name.isdigit() else parse_label(name))
    labels = [label for label in labels if label not in ("", SIGNIFICANT, INSIGNIFICANT)]
    if labels[:1] == [CANCER]:  # its name may say more than its class
        return next((label for label in labels if label not in (CANCER, BENIGN)), CANCER)
    return next(iter(labels), "")


def _from_mask(annotation: Annotation, layout: Layout, wanted: np.ndarray) -> Shares:
    """The mask is laid over the slide pixel for pixel, or stretched where it is smaller. Its own scale is not used."""
    mask, name = _LabelMask(annotation.path, layout), annotation.path.name
    zoom = mask.width / layout.width
    found: dict[int, np.ndarray] = defaultdict(lambda: np.zeros(wanted.shape))
    for block in layout.blocks():
        if wanted[block.cells].any():
            ys, xs = (
                ((np.arange(cells.start * MASK_SAMPLES, cells.stop * MASK_SAMPLES) + 0.5) / MASK_SAMPLES)
                for cells in block.cells
            )
            values = mask.at(*((each * layout.cell_side * zoom).astype(int) for each in (ys, xs)))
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

    def __init__(self, path: Path, layout: Layout) -> None:
        self.source = open_slide(path)
        header = read_header(path)
        self.width, self.height = header.width, header.height
        if abs(self.height - layout.height * self.width / layout.width) > max(2, 0.005 * self.height):
            raise InputError(
                f"{path.name} measures {self.width:,} × {self.height:,} pixels, and its slide {layout.width:,} × "
                f"{layout.height:,}. Is it another slide's mask?"
            )
        if not isinstance(self.source, TiledTiff):
            if self.width * self.height > MAX_IMAGE_PIXELS:
                raise InputError(f"{path.name} has over {MAX_IMAGE_PIXELS:,} pixels. Save it as a tiled TIFF.")
            with Image.open(path) as image:
                self.whole = np.atleast_3d(np.asarray(image))[..., 0]

    def at(self, ys: np.ndarray, xs: np.ndarray) -> np.ndarray:
        """The values at these ascending rows and columns; 0 beyond the edge."""
        values = np.zeros((len(ys), len(xs)), int)
        ys, xs = ys[ys < self.height], xs[xs < self.width]
        if len(ys) and len(xs):
            if isinstance(self.source, TiledTiff):
                part = self.source.samples(0, xs[0], ys[0], xs[-1] + 1 - xs[0], ys[-1] + 1 - ys[0], absent=0)[..., 0]
            else:
                part = self.whole[ys[0] :, xs[0] :]
            values[: len(ys), : len(xs)] = part[np.ix_(ys - ys[0], xs - xs[0])]
        return values
