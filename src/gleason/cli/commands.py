"""The commands. Each calls the Python function of the same name, and says what came of it."""

import json
from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter

import gleason
from gleason.cli.options import Analysing, Columns, Images, Learning, Measuring, Running, Scoring, arguments
from gleason.cli.summaries import finish, say

IMAGES, COLUMNS, LEARNING, RUNNING = Images(), Columns(), Learning(), Running()
MEASURING = Measuring()
SCORING, ANALYSING = Scoring(), Analysing()

Params = Annotated[Path | None, Parameter(help="A PyRadiomics parameter file, for MRI.")]
OneRecipe = Annotated[
    str | None,
    Parameter(help="A built-in recipe (see `gleason recipe`) or a recipe file. Otherwise the best for the input."),
]
Cohorts = Annotated[
    list[Path],
    Parameter(
        name="COHORT",
        help="A manifest, a folder with a subfolder per class, or a table that `extract` wrote. "
        "Several, of the same patients, are fused.",
    ),
]
Cohort = Annotated[Path, Parameter(help="A manifest, a folder with a subfolder per class, or a table of features.")]

app = App(
    name="gleason",
    help="Grade prostate cancer from H&E histology and MRI, and measure how well that holds on new patients.",
    help_epilogue="Exit status: 0 done; 1 bad input, nothing done; 2 wrong usage; 3 done, but some cases failed.",
    version=lambda: gleason.__version__,
    default_parameter=Parameter(negative=()),
    suppress_keyboard_interrupt=False,
)


@app.command(sort_key=0)
def demo(*, out: Path = Path("gleason-demo"), running: Running = RUNNING) -> None:
    """Evaluate both default recipes on synthetic phantoms, and write their reports.

    Parameters
    ----------
    out
        The folder for the phantoms and the reports.
    """
    say(running, "The demo's images are synthetic phantoms: its figures say nothing about real patients.")
    evaluations = gleason.demo(out, **arguments(running))
    say(running, *(f"\n{name}: {evaluation.verdict}" for name, evaluation in evaluations.items()), "")
    say(running, *(f"Report: {evaluation.report}" for evaluation in evaluations.values()))


@app.command(sort_key=2)
def extract(
    cohort: Cohort,
    /,
    *,
    out: Path,
    recipe: OneRecipe = None,
    params: Params = None,
    columns: Columns = COLUMNS,
    images: Images = IMAGES,
    running: Measuring = MEASURING,
) -> int:
    """Compute features: a row per case, with the cohort's columns, `status` and `message`.

    Parameters
    ----------
    out
        The CSV file to write. A JSON file beside it records the recipe, the scale and the version.
    """
    table = gleason.extract(cohort, out=out, recipe=recipe, params=params, **arguments(columns, images, running))
    return finish(running, table, f"Features: {out}", ok="measured")


@app.command(sort_key=3)
def evaluate(
    cohorts: Cohorts,
    /,
    *,
    out: Path,
    test: list[Path] | None = None,
    recipe: list[str] | None = None,
    params: Params = None,
    learning: Learning = LEARNING,
    analysing: Analysing = ANALYSING,
    columns: Columns = COLUMNS,
    images: Images = IMAGES,
    scoring: Scoring = SCORING,
    running: Measuring = MEASURING,
) -> int:
    """Measure how well a recipe grades patients that it has not seen; or, as MODEL --test COHORT, a saved model.

    Parameters
    ----------
    out
        The folder for report.html, metrics.json, predictions.csv, methods.txt, figures/ and tables/.
    test
        An external cohort to test on, in place of cross-validation. When fusing, one for each cohort.
    recipe
        A built-in recipe or a recipe file. Repeat it to compare several on the same folds; when fusing, to give
        each cohort its own.
    """
    from gleason.cli.evaluation_summary import summary_lines

    shared = arguments(learning, analysing, columns, images, scoring, running)
    result = gleason.evaluate(cohorts, out=out, test=test, recipe=recipe, params=params, **shared)
    say(running, *summary_lines(result.metrics))
    return finish(running, result.predictions, f"Report: {result.report}")


@app.command(sort_key=4)
def train(
    cohorts: Cohorts,
    /,
    *,
    out: Path,
    recipe: list[str] | None = None,
    params: Params = None,
    learning: Learning = LEARNING,
    columns: Columns = COLUMNS,
    images: Images = IMAGES,
    running: Measuring = MEASURING,
) -> int:
    """Train a calibrated grader on a whole cohort.

    Parameters
    ----------
    out
        The model file to write, such as model.gleason.
    recipe
        A built-in recipe or a recipe file; when fusing, one for each cohort. Otherwise the best for the input.
    """
    shared = arguments(learning, columns, images, running)
    model = gleason.train(cohorts, out=out, recipe=recipe, params=params, **shared)
    say(running, *(f"- {note}" for note in model.notes))
    return finish(running, model.training_cases, f"Model of {', '.join(model.classes)}: {out}")


@app.command(sort_key=5)
def grade(
    paths: Annotated[list[Path], Parameter(name="[MODEL] INPUT")],
    /,
    *,
    out: Path,
    roi: str | None = None,
    series: str | None = None,
    prevalence: float | None = None,
    images: Images = IMAGES,
    scoring: Scoring = SCORING,
    running: Measuring = MEASURING,
) -> int:
    """Grade tiles, slides or MRI lesions.

    Parameters
    ----------
    paths
        A model file, then files, folders or cohorts. Without a model, the bundled one for H&E, `starter`.
    out
        The folder for report.html and predictions.csv.
    roi
        The value or name of the region to grade, where the mask has several.
    series
        Which volume of an exam's DICOM folder, as `gleason check FOLDER` lists them; for several sequences,
        `t2: 4; dwi: 6 b=800`.
    prevalence
        The share of cancer among your cases, such as 0.2. It changes the probabilities, and no grade.
    """
    from gleason.cli.grades import answer_lines
    from gleason.model.starter import model_and_inputs

    model, inputs = model_and_inputs(paths)
    loaded = gleason.load(model)
    say(running, f"Model: {model}, of {', '.join(loaded.classes)}. `gleason model` prints its card.")
    shared = arguments(images, scoring, running)
    table = loaded.grade(*inputs, out=out, roi=roi, series=series, prevalence=prevalence, **shared)
    say(running, *answer_lines(table), *(f"- {caution}" for caution in loaded.cautions(table)))
    if any(table.get("label", ())) and (metrics := out / "metrics.json").exists():
        figures = json.loads(metrics.read_text(encoding="utf-8"))
        say(running, *[figures["verdict"]] * (figures["roc_area"]["value"] is not None))  # one class says nothing
    return finish(running, table, f"Report: {out / 'report.html'}", ok="graded")


@app.command(sort_key=8)
def recipe(name: str | None = None, /) -> None:
    """List the built-in recipes, or print one to copy and edit.

    Parameters
    ----------
    name
        The recipe to print.
    """
    from gleason.features.recipe import built_in_recipes, read_recipe

    if name is None:
        print("\n".join(f"{each}\n    {read_recipe(each).description.strip()}" for each in built_in_recipes()))
    else:
        read_recipe(name)
        print(built_in_recipes().get(name, Path(name)).read_text(encoding="utf-8"), end="")
