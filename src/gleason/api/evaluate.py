"""`gleason evaluate`."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from gleason.api.model import Model, load
from gleason.api.results import Evaluation
from gleason.cohort.patients import Split
from gleason.core.arguments import Names, comma_separated, listed, require_seed
from gleason.core.errors import InputError
from gleason.core.grades import Task
from gleason.core.public import public
from gleason.core.scoring import Guideline, ScoringRules, Specimen
from gleason.evaluation.analyses import Analyses
from gleason.evaluation.cross_validation import Trial, cross_validate
from gleason.evaluation.rivals import with_rivals
from gleason.evaluation.saved_model import held_out_by
from gleason.features.extractor import Extractor
from gleason.features.modalities import ParamsSource
from gleason.features.modality import CustomGroups, TreatAs
from gleason.model.preparation import Cohorts, Recipes, Study
from gleason.model.starter import names_model
from gleason.report.pictures import draw_rows, recipes_text
from gleason.report.writers.evaluation_tables import EVALUATION_FILES, comparison_files, write_evaluation_tables
from gleason.run.options import RunOptions
from gleason.run.outputs import REPORT
from gleason.run.ownership import Outputs
from gleason.run.provenance import provenance


@public
def evaluate(
    cohort: Cohorts | Model,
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
    sensitivity: float | None = None,
    by: Names = None,
    readers: Names = None,
    permutations: int = 0,
    learning_curve: bool = False,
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
    device: str | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    cache: str | Path | bool = True,
    quiet: bool = False,
) -> Evaluation:
    """How well a recipe grades patients that it has not seen: by cross-validation, or on an external cohort.

    Parameters
    ----------
    cohort : path or DataFrame, or a list
        A manifest, a folder with a subfolder for each class, or a table of features. Several are fused.
        Or a model, its file or "starter", which is judged on `test` as it is.
    out, test : optional
        The folder for report.html, metrics.json, predictions.csv, figures/ and tables/;
        a cohort to test on, in place of folds.
    recipe, params : optional
        A built-in recipe's name, a file or a `Recipe`, by default the input's own; PyRadiomics' settings, for MRI.
        A list of recipes is compared on the same folds.
    features : str or list, optional
        Columns of the cohort to learn from, such as "age,psa" or "original_*".
    task, classes
        "grade", "significant" (GG2 and above against the rest) or "cancer"; the only labels to keep.
    split, seed
        What is held out whole: "patient", "site" or "image". The same seed gives the same results.
    sensitivity : float, optional
        Such as 0.9. A threshold for it is chosen in the training folds and kept in the model: of cancer, or of
        significant cancer where no class is benign.
    by, readers : str or list, optional
        Columns to form subgroups by, such as "age,scanner"; columns of people's grades to agree with, such as "A,B,C".
    permutations, learning_curve
        How often to fit again with labels shuffled between patients; whether to fit again on fewer patients.
    estimator : scikit-learn classifier, optional
        Takes the place of the recipe's learner.
    label : str, optional
        The column that holds the grades.
    patient_pattern : str, optional
        A regular expression that finds the patient in a file's name, such as `^[^_]+`.
    mask : path or str, optional
        The mask or annotations of the cases that name none, or the column that names them.
    mpp : float, optional
        Micrometres per pixel of the images without an `mpp` cell. It overrides the files' own.
    treat_as : {"tile", "slide"}, optional
        What every H&E image is. Otherwise a slide is whatever covers over 16 tiles.
    specimen, guideline
        The rules that score a slide: "biopsy" or "prostatectomy"; "isup" or "gups".
    own_groups : dict, optional
        {name: function} of (rgb, mpp), or for MRI of SimpleITK's (image, mask), that returns {feature: number}.
    remark : str
        Heads the report.
    device : str, optional
        Where an encoder runs: "cpu", "cuda", "cuda:1" or "mps". By default a GPU, if there is one.
    jobs, scheduler, cache, quiet
        Processes (by default one a core); a Dask address; the feature cache's folder, or False; no progress bars.

    Returns
    -------
    Evaluation
        Its `verdict`, `metrics`, `predictions`, `comparison`, `tables`, `methods` and plots.

    Examples
    --------
    >>> print(gleason.evaluate("manifest.csv", out="results").verdict)
    """
    require_seed(seed)
    cohort, test, recipe, features, classes = map(listed, (cohort, test, recipe, features, classes))
    analyses = Analyses(comma_separated(by), comma_separated(readers), permutations, learning_curve, task, label)
    if model := _saved_model(cohort, own_groups):
        learning = {"recipe": recipe, "params": params, "features": features, "estimator": estimator is not None}
        learning |= {"permutations": permutations > 0, "learning-curve": learning_curve}
        _require_test(test, learning | {"sensitivity": sensitivity, "split": split != "patient"})
        cohort, own_groups = listed(model.path or model), model.own_groups
    if out is not None:
        outputs = Outputs.folder(out, EVALUATION_FILES, [*cohort, *test, *recipe, params])
        outputs.expect(["comparison.csv"] if len(cohort) > 1 or len(recipe) > 1 else [])
    rules = ScoringRules.parse({"specimen": specimen, "guideline": guideline}, "evaluate")
    options = RunOptions(jobs, scheduler, cache, quiet, device)
    asked: dict[str, Any] = {
        "recipe": recipe, "params": params, "features": features, "task": task, "classes": classes, "split": split,
        "label": label, "patient_pattern": patient_pattern, "mask": mask, "mpp": mpp, "sensitivity": sensitivity,
    }  # fmt: skip
    extractor = Extractor(options, own_groups, treat_as)
    study = Study(extractor=extractor, estimator=estimator, vet=analyses.require_columns, **asked)
    datasets, tests = ([study.prepare_for(model.grader, test)], []) if model else study.prepare(cohort, test)
    analyses.require_unseen_readers(datasets)
    recipes = recipes_text([source for dataset in datasets for source in dataset.sources])
    datasets, tests = (datasets, tests) if model else with_rivals(datasets, tests, study.extractor)
    if out is not None:
        outputs.protect(datasets[0].table.masks())
        outputs.expect(comparison_files([rival.name for rival in datasets[1:]]))
    trial = Trial(split, seed, options, rules)
    answers = [held_out_by(model.grader, datasets[0], rules)] if model else cross_validate(datasets, trial, tests)
    found = analyses.of(datasets, answers, trial, [datasets[0].table] if model else tests)
    evaluation = Evaluation.of(found, datasets[0])
    if out is None:
        return evaluation

    from gleason.report.evaluation import write_evaluation_report

    draw = partial(draw_rows, datasets[0].sources, study.extractor, evaluation.held_out.predictions)
    asked |= rules.model_dump() if evaluation.held_out.of_slides else {}
    asked |= analyses.as_options()
    record = provenance("evaluate", cohort, {"test": test, **asked, "as": treat_as, "seed": seed, "out": out})
    with outputs as folder:
        write_evaluation_tables(folder, evaluation)
        write_evaluation_report(
            folder, evaluation, datasets[0], draw, record, recipes, remark, model.card if model else None
        )
    return replace(evaluation, report=outputs.place / REPORT)


def _saved_model(given: list[Any], own_groups: CustomGroups | None) -> Model | None:
    """The model that stands in the cohort's place, if one does."""
    if not any(isinstance(each, Model) or names_model(each) for each in given):
        return None
    if len(given) > 1:
        raise InputError("give one model, and its cohort as the test set: gleason evaluate MODEL --test COHORT")
    return given[0] if isinstance(given[0], Model) else load(given[0], own_groups=own_groups)


def _require_test(test: list[Any], learning: dict[str, Any]) -> None:
    if not test:
        raise InputError("a saved model is judged on a test set: gleason evaluate MODEL --test COHORT")
    if asked := next((name for name, value in learning.items() if value), None):
        raise InputError(f"--{asked} belongs to training, and a saved model is judged as it is. Leave it out.")
