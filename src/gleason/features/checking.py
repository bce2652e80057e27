"""Every problem of a cohort, found without computing a feature."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from html import escape

import pandas as pd

from gleason.cohort.checks import conflicts, copy_conflicts, design_problems
from gleason.cohort.cohort import Cohort
from gleason.cohort.problems import Problem, listing
from gleason.core.errors import InputError, plural
from gleason.core.features import feature_columns
from gleason.core.grades import in_order
from gleason.core.reasons import Reason
from gleason.features.copies import copies_in
from gleason.features.extraction import file_problems
from gleason.features.extractor import Extractor, as_table, held_features
from gleason.features.modalities import require_kind
from gleason.features.recipe import Recipe


@dataclass(frozen=True, eq=False)
class Findings:
    """What `check` found. `exam` lists the series and regions of an exam folder, and is None for a cohort."""

    summary: str
    problems: tuple[Problem, ...]
    exam: pd.DataFrame | None = None

    @property
    def errors(self) -> tuple[Problem, ...]:
        return tuple(problem for problem in self.problems if problem.severity == "error")

    @property
    def table(self) -> pd.DataFrame:
        """A row per problem: `severity`, `where` and `message`."""
        return pd.DataFrame(
            [(p.severity, p.where, p.message) for p in self.problems], columns=["severity", "where", "message"]
        )

    def _repr_html_(self) -> str:
        with pd.option_context("display.max_colwidth", None):
            table = self.table.to_html(index=False, max_rows=100) if self.problems else ""
        return f"<div><pre>{escape(self.summary)}</pre>{table}<p><b>{escape(str(self).splitlines()[-1])}</b></p></div>"

    def __str__(self) -> str:
        errors, warnings = len(self.errors), len(self.problems) - len(self.errors)
        verdict = f"{plural(errors, 'error')}, {plural(warnings, 'warning')}." if self.problems else "No problems."
        return "\n".join([self.summary, *listing(self.problems), verdict])


def check_cohort(
    cohort: Cohort, test: Cohort | None, recipe: Recipe, extractor: Extractor, of_cells: list[Problem]
) -> Findings:
    problems = [*of_cells, *conflicts(cohort, test)]
    of_cases, fingerprints = _case_problems([cohort, *filter(None, [test])], recipe, extractor)
    if not any(problem.reason is Reason.COPY for problem in problems):  # these would name the same rows again
        problems += _copies(cohort, test, fingerprints)
    problems += of_cases
    problems += [*design_problems(cohort, recipe.validation.folds), *_lacking(cohort, test)]
    return Findings(_summary(cohort), tuple(sorted(problems, key=lambda problem: problem.severity)))


def _lacking(cohort: Cohort, test: Cohort | None) -> Iterator[Problem]:
    if not cohort.image_columns and not feature_columns(cohort.rows.columns):
        message = "there is no column 'image', so no file was checked, and only --features can be learnt from."
        yield Problem("warning", cohort.name, message)
    if test is not None and not any(test.rows.get("label", ())):
        message = "the test set has no labels, which `evaluate` needs. `grade` does without them."
        yield Problem("warning", test.name, message)


def _summary(cohort: Cohort) -> str:
    counts = [plural(len(cohort.rows), "case")]
    counts += [plural(len(set(cohort.rows[name]) - {""}), name) for name in ("patient", "site") if name in cohort.rows]
    labels = Counter(filter(None, cohort.rows.get("label", ())))
    classes = ", ".join(f"{label} ({labels[label]:,})" for label in in_order(labels))
    return f"{cohort.name}: {', '.join(counts)}{'; ' * bool(classes)}{classes}."


def _case_problems(cohorts: list[Cohort], recipe: Recipe, extractor: Extractor) -> tuple[list[Problem], list[str]]:
    """And each row's fingerprint. The first cohort resolves the recipe for all, as it does in `evaluate`."""
    modality, problems, fingerprints = None, [], []
    for cohort in cohorts:
        rows, marks = cohort.rows, [""] * len(cohort.rows)
        if "status" in rows and feature_columns(rows.columns):  # its images are no longer needed
            failures = rows["message"][rows["status"] == "failed"].items()
            problems += [Problem("error", cohort.locate(index), message) for index, message in failures]
        elif cohort.image_columns:
            try:
                require_kind(cohort, recipe)
                modality = modality or extractor.modality(extractor.resolve(cohort, recipe))
            except InputError as error:
                problems.append(Problem("error", cohort.name, str(error)))
            found, marks = file_problems(cohort, modality, extractor.options)
            problems += found
        fingerprints += marks
    return problems, fingerprints


def _copies(cohort: Cohort, test: Cohort | None, fingerprints: list[str]) -> Iterator[Problem]:
    yield from copy_conflicts(cohort, test, fingerprints, "the same image is")
    features = [name for name in held_features(cohort) if test is None or name in test.rows]
    if features:
        yield from copies_in(as_table(cohort), None if test is None else as_table(test), features)[0]
