"""From what the user asked for to datasets that can be learnt from."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, get_args

import numpy as np
import pandas as pd

from gleason.api.slide_preparing import by_slide, with_own_labels
from gleason.cohort.checks import require_sound
from gleason.cohort.confounding import site_leak
from gleason.cohort.headers import squeezed
from gleason.cohort.labels import parse_label
from gleason.cohort.reading import Source as CohortSource
from gleason.cohort.reading import pattern_for_test, read_cohort
from gleason.cohort.spelling import find_column
from gleason.cohort.targets import require_two_classes, wants_groups, with_classes
from gleason.core.errors import InputError, suggest
from gleason.core.grades import Task
from gleason.evaluation.metrics import resampling_units
from gleason.evaluation.splits import Split, require_column, require_splittable
from gleason.features.extractor import Extractor
from gleason.features.modalities import ParamsSource, RecipeSource, recipe_for
from gleason.features.named_columns import giveaways, has_column, match_columns, names_radiomics
from gleason.features.recipe import Recipe
from gleason.model.dataset import Dataset, Source
from gleason.model.fusion import fuse, patient_labels, require_one_spelling, require_shared_patients

Cohorts = CohortSource | Sequence[CohortSource]
Recipes = RecipeSource | Sequence[RecipeSource] | None
Names = str | Sequence[str] | None


def listed(given: Any) -> list[Any]:
    if isinstance(given, set | frozenset):
        return sorted(given, key=str)
    several = isinstance(given, list | tuple | Iterator | pd.Series | pd.Index | np.ndarray)
    return [] if given is None else list(given) if several and getattr(given, "ndim", 1) == 1 else [given]


def comma_separated(given: Names) -> list[str]:
    return [name.strip() for text in listed(given) for name in str(text).split(",") if name.strip()]


def require_choice(name: str, value: str | None, choices: Sequence[str]) -> None:
    if value is not None and value not in choices:
        raise InputError(f"{name} cannot be '{value}'. {suggest(str(value), choices)}")


def require_seed(seed: object) -> None:
    if not isinstance(seed, int | np.integer) or not 0 <= seed < 2**31:
        raise InputError(f"seed is {seed!r}, but must be a whole number from 0 to {2**31 - 1:,}.")


@dataclass(frozen=True, kw_only=True)
class Study:
    """The arguments that `evaluate` and `train` share."""

    extractor: Extractor
    recipe: Recipes = None
    params: ParamsSource | None = None
    features: Names = None
    task: Task = "grade"
    classes: Names = None
    split: Split = "patient"
    label: str | None = None
    mask: str | Path | None = None
    mpp: float | None = None
    patient_pattern: str | None = None
    estimator: Any = None

    def __post_init__(self) -> None:
        require_choice("task", self.task, get_args(Task))
        require_choice("split", self.split, get_args(Split))
        require_choice("treat_as", self.extractor.treat_as, ("tile", "slide"))

    def prepare(self, cohort: Cohorts, test: Cohorts | None = None) -> tuple[list[Dataset], list[pd.DataFrame]]:
        """A dataset for each recipe, or one of fused cohorts; and with `test`, a table to grade for each."""
        cohorts, tests = self._read(listed(cohort)), self._read(listed(test), to_test=True)
        if not cohorts:
            raise InputError("give a cohort.")
        if tests and len(tests) != len(cohorts):
            raise InputError(
                f"give --test once for each cohort: there are {len(cohorts)}, and {len(tests)} to test on."
            )
        for each in cohorts:
            for other in tests or [None]:
                require_sound(each, other)
        if len(cohorts) > 1:
            cohorts, tests = self._labelled_by_patient(cohorts), self._labelled_by_patient(tests)

        classes = [_named_class(name) for name in comma_separated(self.classes)]
        if len(cohorts) == 1 and self._holds_slides(cohorts[0], tests):
            return self._of_slides(cohorts[0], tests, classes)
        given = {label for each in cohorts + tests if "label" in each for label in each["label"].unique()}
        as_groups = wants_groups([*given, *classes])
        chosen = [with_classes(each, self.task, classes, as_groups) for each in cohorts + tests]
        notes = tuple(dict.fromkeys(note for _, notes in chosen for note in notes))
        cohorts, tests = [each for each, _ in chosen[: len(cohorts)]], [each for each, _ in chosen[len(cohorts) :]]
        require_two_classes(pd.concat([each["label"] for each in cohorts]), cohorts[0].attrs["source"])

        datasets, tables = self._fused(cohorts, tests) if len(cohorts) > 1 else self._alone(cohorts[0], tests)
        notes = (*self._pattern_warning(cohorts[0]), *_unscaled(datasets), *notes)
        leaks = giveaways(datasets[0].usable, datasets[0].sources[0].named)
        notes = (*leaks, *_regions_warning(datasets[0].table), *_site_warning(datasets[0].usable), *notes)
        return [replace(each, task=self.task, notes=notes, estimator=self.estimator) for each in datasets], tables

    def _pattern_warning(self, cohort: pd.DataFrame) -> list[str]:
        if not self.patient_pattern or self.split == "image" or not cohort["patient"].is_unique:
            return []
        return [
            f"--patient-pattern leaves every image with a patient of its own, such as '{cohort['patient'].iloc[0]}'. "
            "If a patient has several, mend the pattern: as it is, the figures are far too high."
        ]

    def _holds_slides(self, cohort: pd.DataFrame, tests: list[pd.DataFrame]) -> bool:
        recipes = [recipe_for(cohort, each, self.params) for each in listed(self.recipe) or [None]]
        settled = [self.extractor.resolve(cohort, recipe) for recipe in recipes if recipe.modality == "histology"]
        return any(self.extractor.slides(each, recipe).any() for recipe in settled for each in [cohort, *tests])

    def _of_slides(
        self, cohort: pd.DataFrame, tests: list[pd.DataFrame], classes: list[str]
    ) -> tuple[list[Dataset], list[pd.DataFrame]]:
        """A slide's rows are its tiles, which bear its score until `as_tiles` gives them labels of their own."""
        chosen = [with_own_labels(each, self.task, classes) for each in [cohort, *tests]]
        datasets, tables = self._alone(chosen[0][0], [each for each, _ in chosen[1:]])
        datasets = [replace(each, table=by_slide(each.table), with_slides=True) for each in datasets]
        notes = (*_site_warning(datasets[0].usable.drop_duplicates("case")), *(n for _, each in chosen for n in each))
        datasets = [replace(each, task=self.task, notes=notes, estimator=self.estimator) for each in datasets]
        return datasets, [by_slide(table) for table in tables]

    def _read(self, sources: Sequence[CohortSource], to_test: bool = False) -> list[pd.DataFrame]:
        """When cohorts are fused, `label` need name a column in only one of them."""
        cohorts, refusals = [], []
        for source in sources:
            settings: dict[str, Any] = {"mask": self.mask, "mpp": self.mpp, "patient_pattern": self.patient_pattern}
            try:
                if to_test:
                    settings["patient_pattern"] = pattern_for_test(source, self.label, self.patient_pattern)
                cohorts.append(read_cohort(source, label=self.label, **settings))
            except InputError as refusal:
                if len(sources) == 1 or not self.label or self._has_label(plain := read_cohort(source, **settings)):
                    raise
                cohorts.append(plain.drop(columns="label", errors="ignore"))
                refusals.append(refusal)
        if sources and len(refusals) == len(sources):
            raise refusals[0]
        return cohorts

    def _labelled_by_patient(self, cohorts: list[pd.DataFrame]) -> list[pd.DataFrame]:
        if not cohorts:
            return []
        for each in cohorts:
            require_column(each, "patient")
        require_one_spelling(cohorts)
        require_shared_patients(cohorts)
        labels = patient_labels(cohorts)
        return [each.assign(label=each["patient"].map(labels).fillna("")) for each in cohorts]

    def _alone(self, cohort: pd.DataFrame, tests: list[pd.DataFrame]) -> tuple[list[Dataset], list[pd.DataFrame]]:
        require_splittable(cohort, self.split)
        given = listed(self.recipe) or [self._default_recipe(cohort)]
        recipes = _named_apart([recipe_for(cohort, each, self.params) for each in given])
        described = self.extractor.to_learn_from(cohort, recipes, self._features(cohort))
        tables = [self.extractor.to_grade(test, source) for test in tests for source, _ in described]
        return [Dataset(table, (source,)) for source, table in described], tables

    def _fused(
        self, cohorts: list[pd.DataFrame], tests: list[pd.DataFrame]
    ) -> tuple[list[Dataset], list[pd.DataFrame]]:
        given = listed(self.recipe) or [self._default_recipe(each) for each in cohorts]
        if len(given) != len(cohorts):
            raise InputError(f"to fuse {len(cohorts)} cohorts, give --recipe once for each, in order, or not at all.")
        for pattern in comma_separated(self.features):
            if not any(has_column(each, pattern) for each in cohorts):
                match_columns(cohorts[-1], [pattern])
        recipes = [recipe_for(each, recipe) for each, recipe in zip(cohorts, given, strict=True)]
        if self.params is not None:
            takes = [r.modality == "mri" or all(other.modality != "mri" for other in recipes) for r in recipes]
            recipes = [
                recipe_for(c, r, self.params if t else None) for c, r, t in zip(cohorts, recipes, takes, strict=True)
            ]

        sources: list[Source] = []
        tables = []
        for cohort, recipe, columns in zip(cohorts, recipes, self._shared_out(cohorts, recipes), strict=True):
            ((source, table),) = self.extractor.to_learn_from(cohort, [recipe], columns)
            earlier = sum(each.recipe.modality == recipe.modality for each in sources)
            sources.append(source.model_copy(update={"name": f"{source.name}{earlier + 1 if earlier else ''}"}))
            tables.append(table)
        fused = fuse(tables, sources)
        require_splittable(fused, self.split)
        held = [self.extractor.to_grade(test, source) for test, source in zip(tests, sources, strict=False)]
        return [Dataset(fused, tuple(sources))], [fuse(held, sources)] if tests else []

    def _shared_out(self, cohorts: list[pd.DataFrame], recipes: list[Recipe]) -> list[list[str]]:
        """Each cohort's named columns. One that stands in several, such as `age`, counts once; in a table if it can."""
        named = [match_columns(cohort, self._features(cohort, fused=True)) for cohort in cohorts]
        owners: dict[str, int] = {}
        for position in sorted(range(len(named)), key=lambda position: recipes[position].modality != "table"):
            owners = dict.fromkeys(map(squeezed, named[position]), position) | owners
        return [[name for name in own if owners[squeezed(name)] == position] for position, own in enumerate(named)]

    def _has_label(self, cohort: pd.DataFrame) -> bool:
        return squeezed(self.label or "") in map(squeezed, cohort.columns)

    def _default_recipe(self, cohort: pd.DataFrame) -> str | None:
        """None leaves it to the kind of input."""
        return "table" if names_radiomics(cohort, self._features(cohort, fused=True)) else None

    def _features(self, cohort: pd.DataFrame, fused: bool = False) -> list[str]:
        patterns = [each for each in comma_separated(self.features) if not fused or has_column(cohort, each)]
        if self.label and self._has_label(cohort) and squeezed(self.label) != "label":
            giveaway = find_column(self.label, list(cohort), "")
            if giveaway in match_columns(cohort, [each for each in patterns if "*" not in each]):
                raise InputError(f"--features: '{giveaway}' is the label, so it cannot be learnt from.")
            return [name for name in match_columns(cohort, patterns) if name != giveaway]
        return patterns


def _named_class(name: str) -> str:
    try:
        return parse_label(name)
    except InputError:
        raise InputError(f"--classes: '{name}' names no one class. Write them as in benign,G3,G4 or GG2,GG3.") from None


def _unscaled(datasets: Sequence[Dataset]) -> list[str]:
    recipes = [source.recipe for dataset in datasets for source in dataset.sources]
    return [
        f"{recipe.name} takes the images as they are, with no scale, so it holds only for images of the same "
        "magnification. Give --mpp, and others will be resampled."
        for recipe in recipes
        if recipe.input.get("in_pixels")
    ]


def _regions_warning(table: pd.DataFrame) -> list[str]:
    """A mask often outlines the gland beside the lesion."""
    if "roi" not in table.attrs.get("parts", ()):
        return []
    rois = ", ".join(table["roi"][table["roi"] != ""].unique()[:5])
    return [
        f"Some masks hold several regions ({rois}), and each was taken for a lesion with its case's label. "
        "If one is the gland or a zone, name the lesion in the column `roi`."
    ]


def _site_warning(table: pd.DataFrame) -> list[str]:
    leak = site_leak(table["label"], table["site"], resampling_units(table)) if "site" in table else None
    return [leak.message] if leak and leak.gives_label_away else []


def _named_apart(recipes: list[Recipe]) -> list[Recipe]:
    """An edited copy of a recipe may keep its name."""
    names = [recipe.name for recipe in recipes]
    return [
        recipe.model_copy(update={"name": f"{recipe.name} {position + 1}"})
        if recipe.name in names[:position]
        else recipe
        for position, recipe in enumerate(recipes)
    ]
