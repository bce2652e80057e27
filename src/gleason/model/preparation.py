"""From what the user asked for to datasets that can be learnt from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from gleason.cohort.checks import require_sound
from gleason.cohort.cohort import Cohort
from gleason.cohort.headers import squeezed
from gleason.cohort.labels import parse_label
from gleason.cohort.patients import Split, require_column, require_splittable
from gleason.cohort.problems import stop_on_errors
from gleason.cohort.reading import Source as CohortSource
from gleason.cohort.reading import load_cohort, pattern_for_test
from gleason.cohort.spelling import find_column
from gleason.cohort.targets import require_two_classes, wants_groups, with_classes
from gleason.core.arguments import Names, comma_separated, listed
from gleason.core.errors import InputError, plural
from gleason.core.grades import Task, for_task
from gleason.features.copies import copies_in
from gleason.features.extractor import Extractor
from gleason.features.modalities import ParamsSource, RecipeSource, recipe_for
from gleason.features.named_columns import has_column, match_columns, names_radiomics, unusable_columns
from gleason.features.recipe import Recipe
from gleason.features.source import Source
from gleason.features.table import FeatureTable, joined
from gleason.model.cautions import cautions_of
from gleason.model.dataset import Dataset, Intake
from gleason.model.decisions import first_positive, require_share
from gleason.model.fusion import fuse, of_patients, require_one_spelling, require_shared_patients, with_patient_columns
from gleason.model.grader import Grader
from gleason.model.grading import fused_for
from gleason.slides.scores import annotated_score
from gleason.slides.weak_labels import patterns_of

Cohorts = CohortSource | Sequence[CohortSource]
Recipes = RecipeSource | Sequence[RecipeSource] | None


MOST_ALIKE_NAMED = 3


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
    sensitivity: float | None = None
    # May refuse the cohorts to be judged, before the long part. It names the columns that fused patients must keep.
    vet: Callable[[Sequence[Cohort]], Sequence[str]] = lambda _: ()
    passed_over: tuple[str, ...] = ()  # the columns that a wildcard finds, and that cannot be features

    def __post_init__(self) -> None:
        require_share("sensitivity", self.sensitivity)

    def prepare(
        self, cohort: Cohorts | Cohort, test: Cohorts | None = None
    ) -> tuple[list[Dataset], list[FeatureTable]]:
        """A dataset for each recipe, or one of fused cohorts; and with `test`, a table to grade for each."""
        cohorts, tests = self._read(listed(cohort)), self._read(listed(test), to_test=True)
        if not cohorts:
            raise InputError("give a cohort.")
        if tests and len(tests) != len(cohorts):
            raise InputError(
                f"give --test once for each cohort: there are {len(cohorts)}, and {len(tests)} to test on."
            )
        for each in cohorts:
            for other in tests or (None,):
                require_sound(each, other)
        if len(cohorts) > 1:
            cohorts, tests = self._labelled_by_patient(cohorts), self._labelled_by_patient(tests)

        classes = [_named_class(name) for name in comma_separated(self.classes)]
        with_slides = len(cohorts) == 1 and self._holds_slides(cohorts[0], tests)
        given = {label for each in cohorts + tests for label in each.rows.get("label", ())}
        if with_slides:
            for label in given - {""}:
                patterns_of(label)  # stops before the long part
        as_groups = wants_groups([*given, *classes])
        chosen = [with_classes(each, self.task, classes, as_groups, with_slides) for each in cohorts + tests]
        left_out = [note for _, notes in chosen for note in notes]
        intakes = _intakes(cohorts + tests, chosen, len(cohorts))
        cohorts, tests = [each for each, _ in chosen[: len(cohorts)]], [each for each, _ in chosen[len(cohorts) :]]
        asked = self._vetted(tests or cohorts, len(cohorts) > 1)
        if not with_slides:  # one slide can teach several classes
            present = require_two_classes(pd.concat([each.rows["label"] for each in cohorts]), cohorts[0].name)
            if self.sensitivity:
                first_positive(present)  # stops before the long part

        unusable = tuple(name for each in cohorts for name in unusable_columns(each, comma_separated(self.features)))
        if unusable:
            left_out.append(
                f"--features passed over {plural(len(unusable), 'column')} whose cells are neither numbers nor a few "
                f"categories: {', '.join(unusable[:10])}{', ...' * (len(unusable) > 10)}. Name one to see the cause."
            )
        study = replace(self, passed_over=unusable)
        datasets, tables = study._fused(cohorts, tests, asked) if len(cohorts) > 1 else study._alone(cohorts[0], tests)
        datasets = [replace(each, intakes=intakes) for each in datasets]
        return self._checked(datasets, tables, cohorts[0], left_out, with_slides), tables

    def prepare_for(self, grader: Grader, cohort: Cohorts) -> Dataset:
        """Labelled cases with the features that a trained grader takes. Their labels stay as they were given."""
        cohorts, fused = self._read(listed(cohort)), len(grader.sources) > 1
        if not cohorts or (len(cohorts) > 1 and not fused):
            raise InputError(f"give {'a cohort for each part of the model' if fused else 'the model one cohort'}.")
        for each in cohorts:
            require_sound(each)
            if any(each.rows.get("patient", ())):
                require_column(each, "patient")
        if with_slides := not fused and bool(self.extractor.slides_among(cohorts[0], grader.recipe).any()):
            grader.require_slide_scorer()
        cohorts = self._labelled_by_patient(cohorts) if len(cohorts) > 1 else cohorts
        classes = [_named_class(name) for name in comma_separated(self.classes)]
        chosen = [with_classes(each, "grade", classes, False, with_slides) for each in cohorts]
        intakes = _intakes(cohorts, chosen, 0)
        cohorts, left_out = [each for each, _ in chosen], [note for _, notes in chosen for note in notes]
        asked = self._vetted(cohorts, fused)
        if fused:
            table = fused_for(cohorts, grader.sources, self.extractor, of_patients(cohorts), asked)
        else:
            table = self._labelled(joined(self.extractor.to_grade(cohorts[0], grader.sources[0])))
        if (unlabelled := (table.rows["label"] == "") & (table.rows["status"] == "ok")).any():
            left_out.append(f"Left out {plural(unlabelled.sum(), 'case')} with neither a label nor annotations.")
        dataset = Dataset(table.with_rows(table.rows[~unlabelled]), grader.sources, intakes=intakes)
        if dataset.usable.empty:
            raise InputError(f"no labelled case could be used. The first: {table.rows['message'].iloc[0]}")
        return self._checked([dataset], [], cohorts[0], left_out, with_slides)[0]

    def _vetted(self, cohorts: list[Cohort], fused: bool) -> Sequence[str]:
        asked = self.vet(cohorts)
        for name in asked:
            if fused and name != "site":
                of_patients(cohorts, name)  # stops before the long part
        return asked

    def _checked(
        self, datasets: list[Dataset], tables: list[FeatureTable], cohort: Cohort, left_out: list[str], of_slides: bool
    ) -> list[Dataset]:
        """What can be checked only with the features at hand."""
        copies, strays = copies_in(datasets[0].table, tables[0] if tables else None, datasets[0].features)
        stop_on_errors(copies)
        if strays:
            datasets = [
                replace(d, table=d.table.with_rows(d.table.rows[~d.table.rows["case"].isin(strays)])) for d in datasets
            ]
        left_out += [f"{problem.where}: {problem.message}" for problem in copies[:MOST_ALIKE_NAMED]]
        if len(copies) > MOST_ALIKE_NAMED and not strays:
            left_out.append(f"In all, {len(copies):,} cases seem to have a copy. Copies make the figures too high.")
        suspect = bool(self.patient_pattern) and self.split != "image" and cohort.rows["patient"].is_unique
        notes = tuple(dict.fromkeys([*(note for each in datasets for note in cautions_of(each, suspect)), *left_out]))
        shared: dict[str, Any] = {"task": self.task, "notes": notes, "estimator": self.estimator}
        shared["sensitivity"] = self.sensitivity
        return [replace(each, with_slides=of_slides, **shared) for each in datasets]

    def _holds_slides(self, cohort: Cohort, tests: list[Cohort]) -> bool:
        recipes = [recipe_for(cohort, each, self.params) for each in listed(self.recipe) or [None]]
        resolved = [self.extractor.resolve(cohort, each) if each.of_tiles else each for each in recipes]
        return any(self.extractor.slides_among(each, recipe).any() for recipe in resolved for each in [cohort, *tests])

    def _read(self, sources: Sequence[Any], to_test: bool = False) -> list[Cohort]:
        """When cohorts are fused, `label` need name a column in only one of them."""
        cohorts, refusals = [], []
        for source in sources:
            settings: dict[str, Any] = {"mask": self.mask, "mpp": self.mpp, "patient_pattern": self.patient_pattern}
            settings["other_diagnoses"] = bool(comma_separated(self.classes))
            try:
                if to_test:
                    settings["patient_pattern"] = pattern_for_test(source, self.label, self.patient_pattern)
                cohorts.append(load_cohort(source, label=self.label, **settings))
            except InputError as refusal:
                if len(sources) == 1 or not self.label or self._has_label(plain := load_cohort(source, **settings)):
                    raise
                cohorts.append(plain.with_rows(plain.rows.drop(columns="label", errors="ignore")))
                refusals.append(refusal)
        if sources and len(refusals) == len(sources):
            raise refusals[0]
        return list(map(self.extractor.as_cases, cohorts))

    def _labelled_by_patient(self, cohorts: list[Cohort]) -> list[Cohort]:
        if not cohorts:
            return []
        for each in cohorts:
            require_column(each, "patient")
        require_one_spelling(cohorts)
        require_shared_patients(cohorts)
        labels = of_patients(cohorts)
        return [each.with_rows(each.rows.assign(label=each.rows["patient"].map(labels).fillna(""))) for each in cohorts]

    def _alone(self, cohort: Cohort, tests: list[Cohort]) -> tuple[list[Dataset], list[FeatureTable]]:
        require_splittable(cohort, self.split)
        given = listed(self.recipe) or [self._default_recipe(cohort)]
        recipes = _named_apart([recipe_for(cohort, each, self.params) for each in given])
        found = self.extractor.to_learn_from(cohort, recipes, self._features(cohort))
        tables = [joined(self.extractor.to_grade(test, source)) for test in tests for source, _ in found]
        return [Dataset(self._labelled(table), (source,)) for source, table in found], list(map(self._labelled, tables))

    def _labelled(self, table: FeatureTable) -> FeatureTable:
        """A slide without a label gets the score of its annotations."""
        rows = table.rows.copy() if table.slides else table.rows
        for at, bag in table.bags().items():
            if not rows["label"].iloc[at] and bag.annotated is not None:
                rows.loc[rows.index[at], table.given_label] = score = annotated_score(bag.annotated)
                rows.loc[rows.index[at], "label"] = for_task(score, self.task)
        return _without_organs(table.with_rows(rows))

    def _fused(
        self, cohorts: list[Cohort], tests: list[Cohort], asked: Sequence[str]
    ) -> tuple[list[Dataset], list[FeatureTable]]:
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
            tables.append(_without_organs(table))
        fused = with_patient_columns(fuse(tables, sources), cohorts, asked)
        require_splittable(fused, self.split)
        held = [joined(self.extractor.to_grade(test, source)) for test, source in zip(tests, sources, strict=False)]
        to_test = [with_patient_columns(fuse([*map(_without_organs, held)], sources), tests, asked)] if tests else []
        return [Dataset(fused, tuple(sources))], to_test

    def _shared_out(self, cohorts: list[Cohort], recipes: list[Recipe]) -> list[list[str]]:
        """Each cohort's named columns. One that stands in several, such as `age`, counts once; in a table if it can."""
        named = [match_columns(cohort, self._features(cohort, fused=True)) for cohort in cohorts]
        owners: dict[str, int] = {}
        for position in sorted(range(len(named)), key=lambda position: recipes[position].modality != "table"):
            owners = dict.fromkeys(map(squeezed, named[position]), position) | owners
        return [[name for name in own if owners[squeezed(name)] == position] for position, own in enumerate(named)]

    def _has_label(self, cohort: Cohort) -> bool:
        return squeezed(self.label or "") in map(squeezed, cohort.rows.columns)

    def _default_recipe(self, cohort: Cohort) -> str | None:
        """None leaves it to the kind of input."""
        return "table" if names_radiomics(cohort, self._features(cohort, fused=True)) else None

    def _features(self, cohort: Cohort, fused: bool = False) -> list[str]:
        patterns = [each for each in comma_separated(self.features) if not fused or has_column(cohort, each)]
        if FeatureTable.of(cohort).slides:  # numbered columns of tiles are features already, under other names
            patterns = [each for each in patterns if not has_column(cohort, f"embedding__{each}")]
        if self.label and self._has_label(cohort) and squeezed(self.label) != "label":
            giveaway = find_column(self.label, list(cohort.rows), "")
            if giveaway in match_columns(cohort, [each for each in patterns if "*" not in each]):
                raise InputError(f"--features: '{giveaway}' is the label, so it cannot be learnt from.")
            patterns = [name for name in match_columns(cohort, patterns) if name != giveaway]
        if self.passed_over:  # if nothing else is left, the run stops with the cause
            return [name for name in match_columns(cohort, patterns) if name not in self.passed_over] or patterns
        return patterns


def _intakes(given: list[Cohort], chosen: list[tuple[Cohort, list[str]]], first_test: int) -> tuple[Intake, ...]:
    return tuple(Intake.of(given[at].rows, kept.rows, at >= first_test) for at, (kept, _) in enumerate(chosen))


def _without_organs(table: FeatureTable) -> FeatureTable:
    """Extraction leaves a region without a label if it is no lesion."""
    return table.with_rows(table.rows[table.rows["label"] != ""]) if "roi" in table.parts else table


def _named_class(name: str) -> str:
    try:
        return parse_label(name)
    except InputError:
        raise InputError(f"--classes: '{name}' names no one class. Write them as in benign,G3,G4 or GG2,GG3.") from None


def _named_apart(recipes: list[Recipe]) -> list[Recipe]:
    """An edited copy of a recipe may keep its name."""
    names = [recipe.name for recipe in recipes]
    return [
        recipe.model_copy(update={"name": f"{recipe.name} {position + 1}"})
        if recipe.name in names[:position]
        else recipe
        for position, recipe in enumerate(recipes)
    ]
