"""H&E images as a modality: a case is read, brought to the recipe's scale, screened, and measured."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from copy import copy
from dataclasses import replace
from math import sqrt
from statistics import median_low
from typing import Any, Literal, Self, get_args

import numpy as np
from pydantic import Field, model_validator

from gleason.core.case import Case, FeatureRow, Picture
from gleason.core.digests import pixel_fingerprint
from gleason.core.errors import InputError, NotGradable
from gleason.core.features import feature_column
from gleason.core.file_kinds import Kind, kind_of
from gleason.core.reasons import Reason
from gleason.core.settings import Settings, build, spelt_out
from gleason.features.modality import CustomGroups, Modality, TreatAs, custom_features, failure_row
from gleason.features.recipe import Recipe
from gleason.histology.features.catalogue import GROUPS
from gleason.histology.features.group import FeatureGroup, Tile
from gleason.histology.io.images import SLIDE_ONLY_SUFFIXES, Header, read_header, read_rgb
from gleason.histology.quality import screen_windows
from gleason.histology.relighting import well_lit
from gleason.histology.scale import thumbnail, to_scale, upsampling_note, zoom_between
from gleason.run.options import RunOptions
from gleason.slides.bag import Bag

MIN_TILE_PX = 32
MAX_TILE_PX = 4096  # a tile may have any shape of at most this area
SLIDE_TILE_PX = 256
SLIDE_AREA_TILES = 16
SCENE_AREA_TILES = 3  # smaller scenes are lone tiles, of which a slide's rules of evidence would miss a cancer
BATCH_PIXELS = 32 * 256**2  # tiles are held in memory until they reach this many pixels

Check = Literal["no_tissue", "greyscale", "not_he", "ink", "blur"]


class HistologyInput(Settings):
    """The `input` section of a histology recipe."""

    mpp: float | None = Field(None, ge=0.01, le=100)
    in_pixels: bool = False  # work without a scale, on images as they are
    tile_px: int | None = Field(None, ge=MIN_TILE_PX, le=MAX_TILE_PX)
    screen: tuple[Check, ...] = get_args(Check)

    @model_validator(mode="after")
    def _one_kind_of_scale(self) -> Self:
        if self.in_pixels and self.mpp is not None:
            raise ValueError("`in_pixels` and `mpp` contradict each other: keep one.")
        return self


def _settings_of(recipe: Recipe) -> tuple[HistologyInput, dict[str, FeatureGroup]]:
    where = f"recipe {recipe.name}"
    groups = {n: build(GROUPS, settings, f"{where}, features, {n}", kind=n) for n, settings in recipe.features.items()}
    return HistologyInput.parse(recipe.input, f"{where}, input"), groups


class HistologyModality(Modality):
    def __init__(self, recipe: Recipe, own_groups: CustomGroups | None = None, treat_as: TreatAs = None) -> None:
        super().__init__(recipe, own_groups, treat_as)
        where = f"recipe {recipe.name}"
        self.input, self.groups = _settings_of(recipe)
        self.checks = [Reason(check) for check in self.input.screen]
        if not self.groups and not self.own_groups:
            raise InputError(f"{where} has no `features`. Name some of: {', '.join(GROUPS)}.")
        if twice := self.groups.keys() & self.own_groups.keys():
            raise InputError(f"{where} already has a feature group named '{min(twice)}'. Give yours another name.")
        if self.input.in_pixels:
            self._require_no_need_of_scale("it says `in_pixels`")
        self.names = tuple(feature_column(name, each) for name, group in self.groups.items() for each in group.names())

    @staticmethod
    def spelt_out(recipe: Recipe) -> dict[str, Any]:
        given, groups = _settings_of(recipe)
        return {
            "input": spelt_out(given, {}),
            "features": {n: spelt_out(g, recipe.features[n]) for n, g in groups.items()},
        }

    def resolve(self, cases: Sequence[Case]) -> Recipe:
        pinned = {name: self.recipe.features[name] | group.pinned() for name, group in self.groups.items()}
        recipe = self.recipe.model_copy(update={"features": pinned})
        mpp, in_pixels = self.input.mpp, self.input.in_pixels
        if not (mpp or in_pixels) and (own := next(filter(None, (g.own_scale() for g in self.groups.values())), None)):
            return recipe.with_input(mpp=own["mpp"], tile_px=self.input.tile_px or own["tile_px"])
        if (mpp or in_pixels) and self.input.tile_px:
            return recipe
        headers = []
        for case in cases:
            with suppress(InputError):
                headers.append(header_of(case))
        if not mpp and not in_pixels:
            if scales := [header.mpp for header in headers if header.mpp] or [case.mpp for case in cases if case.mpp]:
                mpp = median_low(scales)
                recipe = recipe.with_input(mpp=mpp)
            elif headers:
                self._require_no_need_of_scale("no image states its scale")
                recipe = recipe.with_input(in_pixels=True)
        return recipe.with_input(
            tile_px=self.input.tile_px or _usual_tile_px([] if self.treat_as == "slide" else headers, mpp)
        )

    @contextmanager
    def running(self, options: RunOptions) -> Iterator[Self]:
        with ExitStack() as stack:
            running = copy(self)
            running.groups = {name: stack.enter_context(group.running(options)) for name, group in self.groups.items()}
            yield running

    def is_slide(self, case: Case) -> bool:
        """Where size or scale cannot be read, the kind of file decides whose reader says what is wrong."""
        if self.treat_as or len(case.images) != 1:
            return self.treat_as == "slide"
        path, kind = case.image, kind_of(case.image)
        slide_like = kind is Kind.SLIDE
        try:
            if kind in (Kind.FOLDER, Kind.DICOM, Kind.DICOM_SLIDE) or path.suffix.lower() in SLIDE_ONLY_SUFFIXES:
                return True
            if slide_like:
                from gleason.histology.io.opening import open_slide

                header = open_slide(path).header
            else:
                header = read_header(path)
            slide_like = slide_like or header.pyramid
            if header.scenes > 1:
                return slide_like or self.covers_many_tiles(header.with_mpp(case.mpp), SCENE_AREA_TILES)
            return self.covers_many_tiles(header.with_mpp(case.mpp))
        except (InputError, OSError):
            return slide_like

    def scan(self, cases: Sequence[Case], options: RunOptions, to_show: bool) -> Iterator[Bag | FeatureRow]:
        if cases:
            from gleason.histology.scan.scanning import scan_slides

            yield from scan_slides(cases, self, options, to_show)

    def covers_many_tiles(self, header: Header, tiles: int = SLIDE_AREA_TILES) -> bool:
        """Whether the image covers over so many of the model's tiles. Raises `InputError` if its scale won't do."""
        side_px = _side_px(header) * zoom_between(header.mpp, self.input.mpp, "the image")
        return side_px**2 > tiles * (self.input.tile_px or SLIDE_TILE_PX) ** 2 * (1 + 1e-9)

    def check(self, case: Case) -> list[str]:
        return self.check_and_fingerprint(case)[0]

    def check_and_fingerprint(self, case: Case) -> tuple[list[str], str]:
        if self.is_slide(case):
            from gleason.histology.scan.scanning import check_slide

            return check_slide(case, self), ""
        try:
            tile = self.read_tile(case)
            self._screen(tile)
        except NotGradable as reason:
            return [f"not gradable: {reason}"], ""
        return _remarks(tile), tile.fingerprint

    def read_tile(self, case: Case) -> Tile:
        """The case's whole image at the recipe's scale."""
        header, name = header_of(case), case.image.name
        zoom = zoom_between(header.mpp, self.input.mpp, name)
        if round(_side_px(header) * zoom) > MAX_TILE_PX:
            raise InputError(
                f"{name} measures {header.width * zoom:,.0f} × {header.height * zoom:,.0f} pixels at the recipe's "
                f"scale, and a tile may cover at most {MAX_TILE_PX:,} × {MAX_TILE_PX:,}. "
                "Check its `mpp`, cut it into tiles, or grade it as a slide."
            )
        tile = to_scale(rgb := read_rgb(case.image), header.mpp, self.input.mpp, name)
        tile = replace(tile, remarks=header.remarks, fingerprint=pixel_fingerprint(rgb))
        is_screened = min(tile.rgb.shape[:2]) >= MIN_TILE_PX  # a smaller one is refused unseen
        return well_lit(tile, self.checks) if is_screened else tile

    def extract(self, cases: Sequence[Case]) -> list[list[FeatureRow]]:
        return [[row] for row in self.extract_tiles(cases, self.read_tile)]

    def draw(self, case: Case, part: Mapping[str, str]) -> list[Picture]:
        if self.is_slide(case):
            from gleason.histology.scan.showing import slide_thumbnail

            return [Picture(slide_thumbnail(case.image), "H&E")]
        tile = self.read_tile(case)
        pictures = [Picture(tile.rgb, "H&E")]
        with suppress(NotGradable):
            self._screen(tile)
            pictures += [picture for group in self.groups.values() for picture in group.draw(tile)]
        return [replace(picture, rgb=thumbnail(picture.rgb)) for picture in pictures]

    def _require_no_need_of_scale(self, cause: str) -> None:
        if needy := [name for name, group in self.groups.items() if group.needs_scale]:
            raise InputError(
                f"recipe {self.recipe.name} measures {', '.join(needy)} in micrometres, but {cause}. "
                "Give the micrometres per pixel in an `mpp` column or with --mpp."
            )

    def _screen(self, tile: Tile) -> None:
        rows, columns = tile.rgb.shape[:2]
        if min(rows, columns) < MIN_TILE_PX:
            raise NotGradable(
                f"too small: {columns} × {rows} pixels at the recipe's scale, and the least is {MIN_TILE_PX} a side",
                Reason.TOO_SMALL,
            )
        if refusal := screen_windows(tile, self.checks)[0]:  # a wrong scale may be why
            raise NotGradable("; ".join([str(refusal), *tile.remarks]), refusal.reason)

    def extract_tiles(self, sources: Sequence, read: Callable[[Any], Tile] = lambda tile: tile) -> list[FeatureRow]:
        """A row for each tile, which is or is `read` at the recipe's scale. A bad tile gets a row that says so."""
        rows: dict[int, FeatureRow] = {}
        batch: dict[int, Tile] = {}
        for index, source in enumerate(sources):
            try:
                tile = read(source)
                self._screen(tile)
                batch[index] = tile
            except Exception as error:
                rows[index] = failure_row(error)
            if batch and (index == len(sources) - 1 or sum(t.rgb.size for t in batch.values()) >= 3 * BATCH_PIXELS):
                rows.update(zip(batch, self._measure(list(batch.values())), strict=True))
                batch = {}
        return [rows[index] for index in range(len(sources))]

    def _measure(self, tiles: list[Tile]) -> list[FeatureRow]:
        try:
            measured = [group.measure_all(tiles) for group in self.groups.values()]
            return [self._row(tile, values) for tile, *values in zip(tiles, *measured, strict=True)]
        except Exception as error:
            if len(tiles) == 1:
                return [failure_row(error)]
            return [row for tile in tiles for row in self._measure([tile])]  # so that a bad tile fails alone

    def _row(self, tile: Tile, values: list[np.ndarray]) -> FeatureRow:
        names = self.names
        for group, measure in self.own_groups.items():
            custom = custom_features(group, measure(tile.rgb.copy(), tile.mpp))
            names += tuple(custom)
            values.append(np.array(list(custom.values())))
        return FeatureRow(
            names, np.concatenate(values, dtype=float), message="; ".join(_remarks(tile)), fingerprint=tile.fingerprint
        )


def header_of(case: Case) -> Header:
    """The image's header, with the cohort's scale in place of the file's."""
    if len(case.images) != 1:
        raise InputError(f"case {case.id} has {len(case.images)} images, and a histology recipe takes one a row.")
    return read_header(case.image).with_mpp(case.mpp)


def _remarks(tile: Tile) -> list[str]:
    return [remark for remark in (*tile.remarks, upsampling_note(tile.upsampled)) if remark]


def _side_px(header: Header) -> float:
    return sqrt(header.width * header.height)


def _usual_tile_px(headers: Sequence[Header], mpp: float | None) -> int:
    """The side of the median image at the scale `mpp`, unless that image is a slide."""
    sides = sorted(
        (_side_px(header) * (header.mpp / mpp if mpp and header.mpp else 1), header.pyramid) for header in headers
    )
    side, pyramid = median_low(sides) if sides else (SLIDE_TILE_PX, False)
    is_slide = side > MAX_TILE_PX or (pyramid and side**2 > SLIDE_AREA_TILES * SLIDE_TILE_PX**2)
    return SLIDE_TILE_PX if is_slide else max(round(side), MIN_TILE_PX)
