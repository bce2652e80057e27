"""`gleason evaluate`."""

import json
import re
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from gleason.api.destinations import METRICS, PREDICTIONS, REPORT, require_writable
from gleason.api.slide_evaluating import evaluate_slides
from gleason.core.grades import Task
from gleason.core.scoring import Guideline, ScoringRules, Specimen
from gleason.evaluation.cross_validation import cross_validate, hold_out
from gleason.evaluation.results import Evaluation, compared, summarise
from gleason.evaluation.slide_evaluation import Trial
from gleason.evaluation.splits import Split
from gleason.features.extractor import Extractor, TreatAs
from gleason.features.modalities import ParamsSource
from gleason.features.modality import CustomGroups
from gleason.model.dataset import Dataset
from gleason.model.fusion import one_source
from gleason.model.preparation import Cohorts, Names, Recipes, Study, listed, require_seed
from gleason.report.cases import Draw
from gleason.report.pictures import draw_rows, recipes_text
from gleason.run.options import RunOptions
from gleason.run.outputs import write_json, write_table
from gleason.run.provenance import provenance


def evaluate(
    cohort: Cohorts,
    *,
    out: str | Path | None = None,
    test: Cohorts | None = None,
    recipe: Recipes = None,
    params: ParamsSource | None = None,
    features: Names = None,
    task: Task = "grade",
    classes: Names = None,
    split: Split = "patient",
    seed: int = 0,
    label: str | None = None,
    patient_pattern: str | None = None,
    mask: str | Path | None = None,
    mpp: float | None = None,
    treat_as: TreatAs = None,
    specimen: Specimen = "biopsy",
    guideline: Guideline = "isup",
    own_groups: CustomGroups | None = None,
    estimator: Any = None,
    remark: str = "",
    jobs: int | None = None,
    scheduler: str | None = None,
    cache: str | Path | bool = True,
    quiet: bool = False,
) -> Evaluation:
    """How well a recipe grades cases that it has not seen: by cross-validation, or on the cohort `test`.

    A list of recipes is compared on the same folds, and a list of cohorts is fused. With `out`, that folder gets
    report.html, metrics.json and predictions.csv. `estimator` is a scikit-learn classifier to use in place of the
    recipe's learner; `remark` heads the report; for `own_groups`, see `extract`.
    The other arguments are the command's options.
    """
    require_seed(seed)
    cohort, test, recipe, features, classes = map(listed, (cohort, test, recipe, features, classes))
    if out is not None:
        require_writable([Path(out) / name for name in (REPORT, METRICS, PREDICTIONS)], [*cohort, *test])
    rules = ScoringRules.parse({"specimen": specimen, "guideline": guideline}, "evaluate")
    options = RunOptions(jobs, scheduler, cache, quiet)
    asked: dict[str, Any] = {
        "recipe": recipe, "params": params, "features": features, "task": task, "classes": classes, "split": split,
        "label": label, "patient_pattern": patient_pattern, "mask": mask, "mpp": mpp,
    }  # fmt: skip
    study = Study(extractor=Extractor(options, own_groups, treat_as), estimator=estimator, **asked)
    datasets, tests = study.prepare(cohort, test)
    recipes = recipes_text([source for dataset in datasets for source in dataset.sources])
    datasets, tests = _with_rivals(datasets, tests)

    if datasets[0].with_slides:
        evaluations = evaluate_slides(datasets, tests, Trial(split, seed, rules, options))
    else:
        held = (
            hold_out(datasets, tests, split, seed, options) if tests else cross_validate(datasets, split, seed, options)
        )
        evaluations = [
            summarise(dataset.name, each, "test" if tests else split, dataset.notes, seed)
            for dataset, each in zip(datasets, held, strict=True)
        ]
    evaluation = compared(evaluations, seed)
    if out is None:
        return evaluation

    from gleason.report.evaluation import write_evaluation_report

    folder = Path(out)
    _write_tables(folder, evaluation)
    draw: Draw = partial(draw_rows, datasets[0].sources, own_groups, options)
    if evaluation.predictions.attrs.get("slides"):
        from gleason.api.slide_showing import draw_slides

        draw, asked = draw_slides, asked | rules.model_dump()
    record = provenance("evaluate", cohort, {"test": test, **asked, "as": treat_as, "seed": seed, "out": out})
    write_evaluation_report(folder / REPORT, evaluation, datasets[0].usable, draw, record, recipes, remark)
    return replace(evaluation, report=folder / REPORT)


def _with_rivals(datasets: list[Dataset], tests: list[pd.DataFrame]) -> tuple[list[Dataset], list[pd.DataFrame]]:
    """A lone recipe's rival learners, as further recipes. Fused cohorts, too, are compared with each alone."""
    (dataset, *others), rivals = datasets, []
    if len(dataset.sources) > 1:
        able = [
            s for s in dataset.sources if one_source(dataset.table, s).query("status == 'ok'")["label"].nunique() > 1
        ]
        able = [s for s in able if all((one_source(test, s)["status"] == "ok").any() for test in tests)]
        for source in able:
            alone = source.with_recipe(name=f"{source.name} alone")
            rivals.append(replace(dataset, table=one_source(dataset.table, source), sources=(alone,)))
        return datasets + rivals, tests + [one_source(test, source) for test in tests for source in able]
    if not others and dataset.estimator is None:
        for name, learner in dataset.recipe.rivals.items():
            rivals.append(replace(dataset, sources=(dataset.sources[0].with_recipe(name=name, learner=learner),)))
    return datasets + rivals, tests + tests * len(rivals)


def _write_tables(folder: Path, evaluation: Evaluation) -> None:
    _remove_earlier_comparison(folder)
    write_table(folder / PREDICTIONS, evaluation.predictions)
    write_json(folder / METRICS, evaluation.metrics)
    tables = [*(other.predictions for other in evaluation.others), evaluation.comparison]
    for name, table in zip(_comparison_files([other.name for other in evaluation.others]), tables, strict=False):
        write_table(folder / name, table)


def _comparison_files(others: list[str]) -> list[str]:
    names = [re.sub(r"\W+", "-", name)[:60] for name in others]
    return [f"predictions-{at}-{name}.csv" for at, name in enumerate(names, 2)] + ["comparison.csv"] * bool(others)


def _remove_earlier_comparison(folder: Path) -> None:
    """Its tables would pass for the new run's. Only those that the folder's metrics.json accounts for are removed."""
    with suppress(OSError, ValueError, TypeError, KeyError):
        for name in _comparison_files(list(json.loads((folder / METRICS).read_bytes())["others"])):
            (folder / name).unlink(missing_ok=True)
