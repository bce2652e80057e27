"""`gleason check`."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import astuple, dataclass
from functools import partial
from pathlib import Path

import pandas as pd

from gleason.api.destinations import require_writable
from gleason.cohort.checks import conflicts, design_problems, file_problems
from gleason.cohort.headers import image_columns
from gleason.cohort.problems import Problem, listing
from gleason.cohort.reading import (
    Source,
    cases,
    cohort_or_images,
    is_exam,
    locate,
    pattern_for_test,
    read_with_problems,
)
from gleason.core.case import Case
from gleason.core.errors import InputError, plural
from gleason.core.features import feature_columns
from gleason.core.grades import in_order
from gleason.features.extraction import CRASH
from gleason.features.extractor import TreatAs
from gleason.features.modalities import ParamsSource, RecipeSource, modality_of, recipe_for, require_kind
from gleason.features.modality import Modality
from gleason.features.recipe import Recipe
from gleason.model.preparation import require_choice
from gleason.run.executor import run_each
from gleason.run.options import RunOptions
from gleason.run.outputs import write_table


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
        return pd.DataFrame(map(astuple, self.problems), columns=["severity", "where", "message"])

    def __str__(self) -> str:
        errors, warnings = len(self.errors), len(self.problems) - len(self.errors)
        verdict = f"{plural(errors, 'error')}, {plural(warnings, 'warning')}." if self.problems else "No problems."
        return "\n".join([self.summary, *listing(self.problems), verdict])


def check(
    cohort: Source,
    *,
    out: str | Path | None = None,
    test: Source | None = None,
    recipe: RecipeSource | None = None,
    params: ParamsSource | None = None,
    label: str | None = None,
    patient_pattern: str | None = None,
    mask: str | Path | None = None,
    mpp: float | None = None,
    treat_as: TreatAs = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    quiet: bool = False,
) -> Findings:
    """Every problem of a cohort, found without computing a feature; or what an MRI exam's folder holds.

    With `out`, the problems are written there as CSV. The other arguments are the command's options.
    """
    require_choice("treat_as", treat_as, ("tile", "slide"))
    if out is not None:
        require_writable([Path(out)], [cohort, test, recipe, params])
    options = RunOptions(jobs, scheduler, cache=False, quiet=quiet)
    if isinstance(cohort, str | Path) and mask is None and is_exam(Path(cohort).expanduser()):
        findings = _check_exam(Path(cohort).expanduser(), options)
    else:
        read = partial(read_with_problems, label=label, mask=mask, mpp=mpp, patient_pattern=patient_pattern)
        rows, problems = read(cohort_or_images(cohort, mask))
        held, held_problems = (
            (None, []) if test is None else read(test, patient_pattern=pattern_for_test(test, label, patient_pattern))
        )
        chosen = recipe_for(rows, recipe, params)
        problems += [*held_problems, *conflicts(rows, held)]
        problems += _case_problems([rows] if held is None else [rows, held], chosen, treat_as, options)
        problems += [*design_problems(rows, chosen.validation.folds), *_lacking(rows, held)]
        findings = Findings(_summary(rows), tuple(sorted(problems, key=lambda problem: problem.severity)))
    if out is not None:
        write_table(Path(out), findings.table)
    return findings


def _lacking(cohort: pd.DataFrame, test: pd.DataFrame | None) -> Iterator[Problem]:
    if not image_columns(cohort.columns) and not feature_columns(cohort.columns):
        message = "there is no column 'image', so no file was checked, and only --features can be learnt from."
        yield Problem("warning", cohort.attrs["source"], message)
    if test is not None and not any(test.get("label", ())):
        message = "the test set has no labels, which `evaluate` needs. `grade` does without them."
        yield Problem("warning", test.attrs["source"], message)


def _summary(cohort: pd.DataFrame) -> str:
    counts = [plural(len(cohort), "case")]
    counts += [plural(len(set(cohort[name]) - {""}), name) for name in ("patient", "site") if name in cohort]
    labels = Counter(filter(None, cohort.get("label", ())))
    classes = ", ".join(f"{label} ({labels[label]:,})" for label in in_order(labels))
    return f"{cohort.attrs['source']}: {', '.join(counts)}{'; ' * bool(classes)}{classes}."


def _case_problems(
    cohorts: list[pd.DataFrame], recipe: Recipe, treat_as: TreatAs, options: RunOptions
) -> Iterator[Problem]:
    """The first cohort settles the recipe for all, as it does in `evaluate`."""
    modality = None
    for cohort in cohorts:
        if "status" in cohort and feature_columns(cohort.columns):  # its images are no longer needed
            for index, message in cohort["message"][cohort["status"] == "failed"].items():
                yield Problem("error", locate(cohort, index), message)
        elif image_columns(cohort.columns):
            try:
                require_kind(cohort, recipe)
                modality = modality or modality_of(modality_of(recipe).resolve(cases(cohort)))
            except InputError as error:
                yield Problem("error", cohort.attrs["source"], str(error))
            yield from file_problems(cohort, partial(_remarks, modality, treat_as), options)


def _remarks(modality: Modality | None, treat_as: TreatAs, case: Case) -> list[str]:
    if modality is None:
        return []
    if modality.recipe.modality == "histology":
        from gleason.histology.modality import HistologyModality
        from gleason.histology.scan.telling_apart import is_slide

        assert isinstance(modality, HistologyModality)
        if treat_as == "slide" or (treat_as is None and is_slide(case, modality)):
            from gleason.histology.scan.scanning import check_slide

            return check_slide(case, modality)
    return modality.check(case)


def _check_exam(path: Path, options: RunOptions) -> Findings:
    (exam,) = run_each(_list_exam, [path], options, "Reading", on_crash=lambda _: None)
    if exam is None:
        raise InputError(f"{path}: {CRASH}")
    usable = exam[exam["problem"] == ""]
    problems = [Problem("warning", row.path, row.problem) for row in exam[exam["problem"] != ""].itertuples()]
    if usable.empty:
        problems.insert(0, Problem("error", str(path), "it holds no series and no region that can be used."))
    return Findings(_exam_text(exam), tuple(problems), exam)


def _list_exam(path: Path) -> pd.DataFrame:
    from gleason.mri.io.exam import list_exam

    return list_exam(path)


def _exam_text(exam: pd.DataFrame) -> str:
    lines = []
    for kind, title, column in (("series", "Series", "series"), ("region", "Regions", "roi")):
        rows = exam[exam["kind"] == kind].rename(columns={"choose": column})
        rows = rows[[name for name in (column, "description", "size", "spacing_mm", "path") if rows[name].any()]]
        cells = [list(rows.columns), *rows.to_numpy(object).tolist()]
        widths = [max(map(len, each)) for each in zip(*cells, strict=True)]
        lines.append(f"{title}: {len(rows) or 'none'}")
        lines += ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in cells if len(rows)]
    return "\n".join(lines)
