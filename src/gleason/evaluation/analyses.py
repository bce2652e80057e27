"""The analyses that a user may ask for beyond the metrics, and how they join an evaluation."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from gleason.cohort.cohort import Cohort
from gleason.cohort.headers import find_roles, squeezed
from gleason.cohort.spelling import RENAMED_PREFIX, find_column
from gleason.core.errors import InputError
from gleason.core.grades import Task
from gleason.evaluation.cross_validation import HeldOut, Trial
from gleason.evaluation.description import description
from gleason.evaluation.readers import reader_agreement, readings_of
from gleason.evaluation.refitting import learning_curve, permutation_test
from gleason.evaluation.results import Evaluation, compared, summarise
from gleason.evaluation.subgroups import require_groups
from gleason.evaluation.verdict import findings
from gleason.features.table import FeatureTable
from gleason.model.dataset import Dataset

MAX_PERMUTATIONS = 100_000


@dataclass(frozen=True)
class Analyses:
    by: Sequence[str] = ()
    readers: Sequence[str] = ()
    permutations: int = 0
    learning_curve: bool = False
    task: Task = "grade"
    label: str | None = None  # the header that the labels came under, which may be a reader's

    def __post_init__(self) -> None:
        if not 0 <= self.permutations <= MAX_PERMUTATIONS:
            raise InputError(f"--permutations is {self.permutations}, but must be from 0 to {MAX_PERMUTATIONS:,}.")

    def as_options(self) -> dict[str, Any]:
        """As a command line gives them; None where they were not asked for."""
        named = {"by": ",".join(self.by), "readers": ",".join(self.readers), "permutations": self.permutations}
        return {name: value or None for name, value in (named | {"learning_curve": self.learning_curve}).items()}

    def require_columns(self, cohorts: Sequence[Cohort]) -> list[str]:
        """Of the cohorts that will be judged, before any feature is computed. Returns those that were asked for."""
        cohort = cohorts[0]
        if len(cohorts) > 1 and (self.by or self.readers):
            cohort = Cohort(pd.concat([each.rows for each in cohorts], ignore_index=True), "the fused cohort")
        by, readers = self._columns(cohort, "by"), self._columns(cohort, "readers")
        for column in by:
            require_groups(cohort, column)
        readings_of(cohort, readers, self.task)
        return by + readers

    def require_unseen_readers(self, datasets: Sequence[Dataset]) -> None:
        learnt = {squeezed(name) for dataset in datasets for source in dataset.sources for name in source.named}
        if leaked := [name for name in self.readers if squeezed(name) in learnt]:
            raise InputError(f"--readers: the model would learn from '{leaked[0]}'. Leave it out of --features.")

    def of(
        self, datasets: Sequence[Dataset], held: Sequence[HeldOut], trial: Trial, tests: Sequence[FeatureTable]
    ) -> Evaluation:
        """The first dataset's evaluation with all that was asked for, holding the others'."""
        dataset, cases, seed = datasets[0], held[0].predictions, trial.seed
        evaluations = [
            summarise(d.name, each, "test" if tests else trial.split, d.notes, seed, self._columns(cases, "by"))
            for d, each in zip(datasets, held, strict=True)
        ]
        first, added = evaluations[0], dict[str, Any]()
        if self.readers:
            added["readers"] = reader_agreement(first.graded, self._columns(cases, "readers"), self.task, seed)
        if self.permutations:
            added["permutations"] = permutation_test(first, dataset, trial, tests[:1], self.permutations)
        if self.learning_curve:
            added["learning_curve"] = learning_curve(first, dataset, trial, tests[:1])
        added |= {"findings": findings(first.metrics | added)} | description(first, dataset, tests)
        return compared([replace(first, metrics=first.metrics | added), *evaluations[1:]], seed)

    def _columns(self, cohort: Cohort, option: str) -> list[str]:
        """Under the cohort's names, where `center` has become `site`, and `cores` perhaps `own_cores`."""
        found = []
        for name in getattr(self, option):
            role = "label" if squeezed(name) == squeezed(self.label or "") else next(iter(find_roles([name])), "")
            try:
                own = [each for each in cohort.rows if squeezed(each) == squeezed(RENAMED_PREFIX + name) and not role]
                found.append(own[0] if own else find_column(name, list(cohort.rows), cohort.name))
            except InputError as error:
                if role not in cohort.rows:
                    raise InputError(f"--{option}: {error}") from None
                found.append(cohort.given_label if role == "label" else role)
        return list(dict.fromkeys(found))
