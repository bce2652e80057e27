"""Embeddings as a modality: every case is a slide, whose tiles are already measured."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field

from gleason.core.case import Case, FeatureRow, Picture
from gleason.core.errors import InputError, Refusal
from gleason.core.features import feature_column
from gleason.core.file_kinds import Kind, kind_of
from gleason.core.settings import Settings, spelt_out
from gleason.features.batches import require_files
from gleason.features.extraction import CRASHED, run_on_cases
from gleason.features.modality import CustomGroups, Modality, TreatAs, failure_row, or_failure
from gleason.features.recipe import Recipe
from gleason.histology.embeddings.files import Embeddings, read_header, read_values
from gleason.histology.io.opening import open_slide
from gleason.histology.io.pyramid import Pyramid
from gleason.histology.scan.annotations import annotated, labels_of
from gleason.histology.scan.layout import Layout
from gleason.histology.scan.showing import LEFT_OUT, Pictures, scan_of, slide_thumbnail
from gleason.run.options import RunOptions
from gleason.slides.bag import Bag, Scan, Unread
from gleason.slides.placing import USUAL_MPP, USUAL_TILE_PX, grid_of

GROUP = "embedding"
MAX_SIZE_RATIO = 1.3  # between a file's tiles and the model's; scanners differ by less at one magnification
SURVEYED_FILES = 200


class EmbeddingsInput(Settings):
    """The `input` section of a recipe for embeddings. What it leaves out is taken from most of the cohort's files."""

    encoder: str | None = None
    width: int | None = Field(None, ge=1, le=100_000)
    tile_um: float | None = Field(None, gt=0)


@dataclass(frozen=True)
class _Slide:
    bag: Bag  # without names, which all slides share
    layout: Layout
    pixels: Path | None

    def shown(self) -> Scan:
        """The other program chose the tiles, so nothing is known to be left out."""
        layout, tissue = self.layout, self.bag.grid.tissue
        pictures = Pictures(self.pixels, layout) if self.pixels else None
        for block in layout.blocks():
            if pictures and tissue[block.cells].any():
                pictures.keep(block, pictures.read(block, layout.overview_cell_px))
        return scan_of(layout, tissue, dict.fromkeys(LEFT_OUT, np.zeros(tissue.shape, np.uint8)), tissue > 0, pictures)


class EmbeddingsModality(Modality):
    def __init__(self, recipe: Recipe, own_groups: CustomGroups | None = None, treat_as: TreatAs = None) -> None:
        super().__init__(recipe, own_groups, treat_as)
        if recipe.features or own_groups or treat_as == "tile":
            raise InputError(f"recipe {recipe.name} takes each .h5 file as a slide, and computes no `features`.")
        self.input = EmbeddingsInput.parse(recipe.input, f"recipe {recipe.name}, input")
        self.names = tuple(feature_column(GROUP, f"{number:04}") for number in range(self.input.width or 0))

    @staticmethod
    def spelt_out(recipe: Recipe) -> dict[str, Any]:
        return {"input": spelt_out(EmbeddingsModality(recipe).input, {})}

    def resolve(self, cases: Sequence[Case]) -> Recipe:
        if self.input.width:
            return self.recipe
        found = []
        for case in (case for case in cases[:: len(cases) // SURVEYED_FILES + 1] if case.images):
            with suppress(Refusal):
                header = read_header(case.image)
                found.append(((header.width, header.encoder), _tile_um(header, case.mpp or header.mpp)))
        if not found:
            return self.recipe
        (((width, encoder), _),) = Counter(kind for kind, _ in found).most_common(1)
        sizes = sorted(size for _, size in found if size)
        tile_um = self.input.tile_um or (sizes[len(sizes) // 2] if sizes else None)
        return self.recipe.with_input(encoder=self.input.encoder or encoder, width=width, tile_um=tile_um)

    def is_slide(self, case: Case) -> bool:
        return True

    def check(self, case: Case) -> list[str]:
        return [remark] if (remark := self._read(case, to_show=False).bag.remark) else []

    def extract(self, cases: Sequence[Case]) -> list[list[FeatureRow]]:
        return [[failure_row(InputError(f"{case.image.name} is a slide, and no tile."))] for case in cases]

    def draw(self, case: Case, part: Mapping[str, str]) -> list[Picture]:
        return [Picture(slide_thumbnail(case.slide), "H&E")] if case.slide else []

    def scan(self, cases: Sequence[Case], options: RunOptions, to_show: bool) -> Iterator[Bag | FeatureRow]:
        crashed: _Slide | FeatureRow = CRASHED
        for found in run_on_cases(partial(self._read_all, to_show), [*cases], options, "Embeddings", crashed):
            if isinstance(found, FeatureRow):
                yield found
            else:
                yield replace(found.bag, names=self.names, scan=found.shown() if to_show else None)

    def _read_all(self, to_show: bool, cases: Sequence[Case]) -> list[_Slide | FeatureRow]:
        return [or_failure(self._read, case, to_show) for case in cases]

    def _read(self, case: Case, to_show: bool) -> _Slide:
        require_files(case)
        header, name = read_header(case.image), case.image.name
        pixels, remark = _pixels_of(case, header)
        mpp = case.mpp or (pixels and pixels.header.mpp) or header.mpp
        self._require_alike(header, mpp, name)
        remarks = [remark]
        if not mpp:
            mpp = self.input.tile_um / header.side_px if self.input.tile_um else USUAL_MPP
            remarks.append(f"areas and lengths assume {mpp:.3g} µm per pixel: give `mpp` or `slide`")
        values = read_values(case.image)
        if not np.isfinite(mean := values.mean(axis=0, dtype=float)).all():
            raise InputError(f"{name} holds features that are no numbers, as half precision can give. Embed it again.")
        offset = pixels.offset if pixels else (0, 0)
        size = (pixels.header.width, pixels.header.height) if pixels else header.slide_px
        if case.mask and not size and kind_of(case.mask) in (Kind.PICTURE, Kind.SLIDE):
            raise InputError(f"{name} does not state its slide's size, so {case.mask.name} has no place. Give `slide`.")
        corners = header.corners - offset
        width, height = size or np.ceil(corners.max(axis=0) + header.side_px).astype(int).tolist()
        grid = grid_of(corners, header.side_px, mpp, name, (width, height) if case.mask or to_show else (0, 0))
        bag = Bag(
            (), Unread(partial(read_values, case.image), values.shape, mean), grid, "; ".join(filter(None, remarks))
        )
        shown_mpp = header.side_px * mpp / USUAL_TILE_PX
        layout = Layout(width, height, mpp, shown_mpp, USUAL_TILE_PX, offset, tile_cells=grid.tile_cells)
        if case.mask:
            bag = annotated(bag, case, labels_of(layout, grid, case), to_show)
        return _Slide(bag, layout, case.slide if pixels else None)

    def _require_alike(self, header: Embeddings, mpp: float | None, name: str) -> None:
        wanted, own = self.input, _tile_um(header, mpp)
        if header.width != wanted.width or (header.encoder and wanted.encoder and header.encoder != wanted.encoder):
            raise InputError(
                f"{name} holds {_kind(header.width, header.encoder)}, where {_kind(wanted.width, wanted.encoder)} are "
                "needed. Embed every slide with one encoder, the model's if there is one."
            )
        if own and wanted.tile_um and max(own / wanted.tile_um, wanted.tile_um / own) > MAX_SIZE_RATIO:
            raise InputError(
                f"{name} has tiles of {own:.0f} µm, where {wanted.tile_um:.0f} µm are needed. "
                "Embed every slide at one magnification and patch size."
            )


def _pixels_of(case: Case, header: Embeddings) -> tuple[Pyramid | None, str]:
    """Or else a remark, since a slide is graded without them. A `slide` that is only its name is passed over."""
    if case.slide is None or (case.slide.name == case.image.stem and not case.slide.exists()):
        return None, ""
    try:
        slide = open_slide(case.slide)
    except InputError as error:
        return None, f"its pixels are not shown: {str(error).rstrip('.')}"
    size = slide.header.width, slide.header.height
    if slide.scenes or (header.corners - slide.offset >= size).any():
        cause = "has several scenes" if slide.scenes else "is too small for these tiles, so it is another slide"
        return None, f"its pixels are not shown: {case.slide.name} {cause}"
    return slide, ""


def _tile_um(header: Embeddings, mpp: float | None) -> float | None:
    return header.side_px * mpp if mpp and header.side_is_stated else None


def _kind(width: int | None, encoder: str | None) -> str:
    return f"embeddings of width {width}" + (f" by {encoder}" if encoder else "")
