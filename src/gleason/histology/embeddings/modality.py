"""Embeddings as a modality: every case is a slide, whose tiles are already measured."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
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
from gleason.features.modality import CustomGroups, Modality, TreatAs, failure_row
from gleason.features.recipe import Recipe
from gleason.histology.embeddings.files import Embeddings, read_header, read_values
from gleason.histology.embeddings.showing import Pixels, pixels_of, scan_of
from gleason.histology.scan.annotations import Annotation, label_tiles
from gleason.histology.scan.layout import Layout
from gleason.run.options import RunOptions
from gleason.slides.bag import Bag, Unread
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
    pixels: Pixels | None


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
        from gleason.histology.scan.bags import slide_thumbnail

        return [Picture(slide_thumbnail(case.slide), "H&E")] if case.slide else []

    def scan(self, cases: Sequence[Case], options: RunOptions, to_show: bool) -> Iterator[Bag | FeatureRow]:
        crashed: _Slide | FeatureRow = CRASHED
        for found in run_on_cases(partial(self._read_all, to_show), [*cases], options, "Embeddings", crashed):
            if isinstance(found, FeatureRow):
                yield found
            else:
                scan = scan_of(found.bag.grid, found.layout, found.pixels) if to_show else None
                yield replace(found.bag, names=self.names, scan=scan)

    def _read_all(self, to_show: bool, cases: Sequence[Case]) -> list[_Slide | FeatureRow]:
        def read(case: Case) -> _Slide | FeatureRow:
            try:
                return self._read(case, to_show)
            except Exception as error:
                return failure_row(error)

        return list(map(read, cases))

    def _read(self, case: Case, to_show: bool) -> _Slide:
        require_files(case)
        header, name = read_header(case.image), case.image.name
        pixels, remark = pixels_of(case, header)
        mpp = case.mpp or (pixels and pixels.mpp) or header.mpp
        self._require_alike(header, mpp, name)
        remarks = [remark]
        if not mpp:
            mpp = self.input.tile_um / header.side_px if self.input.tile_um else USUAL_MPP
            remarks.append(f"areas and lengths assume {mpp:.3g} µm per pixel: give `mpp` or `slide`")
        values = read_values(case.image)
        if not np.isfinite(mean := values.mean(axis=0, dtype=float)).all():
            raise InputError(f"{name} holds features that are no numbers, as half precision can give. Embed it again.")
        offset, size = (pixels.offset, pixels.size) if pixels else ((0, 0), header.slide_px)
        if case.mask and not size and kind_of(case.mask) in (Kind.PICTURE, Kind.SLIDE):
            raise InputError(f"{name} does not state its slide's size, so {case.mask.name} has no place. Give `slide`.")
        corners = header.corners - offset
        width, height = size or np.ceil(corners.max(axis=0) + header.side_px).astype(int).tolist()
        grid = grid_of(corners, header.side_px, mpp, name, (width, height) if case.mask or to_show else (0, 0))
        bag = Bag((), Unread(partial(read_values, case.image), values.shape, mean), grid)
        shown_mpp = header.side_px * mpp / USUAL_TILE_PX
        layout = Layout(width, height, mpp, shown_mpp, USUAL_TILE_PX, offset, tile_cells=grid.tile_cells)
        if case.mask:
            bag = _annotated(bag, case, layout, to_show)
        return _Slide(replace(bag, remark="; ".join(filter(None, [*remarks, bag.annotation_remark]))), layout, pixels)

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


def _annotated(bag: Bag, case: Case, layout: Layout, to_show: bool) -> Bag:
    assert case.mask
    try:
        labels, remark = label_tiles(Annotation(case.mask, case.label, case.site, case.roi), layout, bag.grid)
    except InputError as error:
        if not to_show:
            raise
        return replace(bag, annotation_remark=f"not compared: {error}")
    bag = replace(bag, annotated=labels, annotation_remark=remark)
    return bag.annotated_part() if case.roi and not to_show else bag


def _tile_um(header: Embeddings, mpp: float | None) -> float | None:
    return header.side_px * mpp if mpp and header.side_is_stated else None


def _kind(width: int | None, encoder: str | None) -> str:
    return f"embeddings of width {width}" + (f" by {encoder}" if encoder else "")
