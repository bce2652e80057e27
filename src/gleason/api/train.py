"""`gleason train`."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from gleason.api.model import Model
from gleason.cohort.patients import Split
from gleason.core.arguments import Names, listed, require_seed
from gleason.core.errors import InputError
from gleason.core.features import without_features
from gleason.core.grades import Task
from gleason.core.public import public
from gleason.evaluation.metrics import ranks_above_chance
from gleason.features.extractor import Extractor
from gleason.features.modalities import ParamsSource
from gleason.features.modality import CustomGroups, TreatAs
from gleason.model.card import AT_CHANCE, HOLDS_ROWS, ModelCard
from gleason.model.card_facts import measured_facts
from gleason.model.grader import train_grader
from gleason.model.preparation import Cohorts, Recipes, Study
from gleason.run.options import RunOptions
from gleason.run.ownership import Outputs
from gleason.run.progress import progress_bar
from gleason.run.threads import one_thread
from gleason.slides.scores import limits_of

TABLES_ONLY = (
    "This model grades tables only, and no images: it has no record of how its features were made. To grade images, "
    "train from the manifest, or keep the JSON file that `extract` wrote beside the table, under the same name."
)


@public
def train(
    cohort: Cohorts,
    *,
    out: str | Path | None = None,
    recipe: Recipes = None,
    params: ParamsSource | None = None,
    features: Names = None,
    task: Task = "grade",
    classes: Names = None,
    split: Split = "patient",
    seed: int = 0,
    sensitivity: float | None = None,
    label: str | None = None,
    patient_pattern: str | None = None,
    mask: str | Path | None = None,
    mpp: float | None = None,
    treat_as: TreatAs = None,
    own_groups: CustomGroups | None = None,
    estimator: Any = None,
    device: str | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    cache: str | Path | bool = True,
    quiet: bool = False,
) -> Model:
    """A calibrated model of a whole cohort.

    Parameters
    ----------
    cohort : path or DataFrame, or a list
        A manifest, a folder with a subfolder for each class, or a table of features. Several are fused.
    out : path, optional
        The model file to write.
    recipe, params : optional
        A built-in recipe's name, a file or a `Recipe`, by default the input's own; PyRadiomics' settings, for MRI.
    features : str or list, optional
        Columns of the cohort to learn from, such as "age,psa" or "original_*".
    task, classes
        "grade", "significant" (GG2 and above against the rest) or "cancer"; the only labels to keep.
    split, seed
        What is held out whole: "patient", "site" or "image". The same seed gives the same results.
    sensitivity : float, optional
        Such as 0.9. A threshold for it is chosen in the training folds and kept in the model: of cancer, or of
        significant cancer where no class is benign.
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
    own_groups : dict, optional
        {name: function} of (rgb, mpp), or for MRI of SimpleITK's (image, mask), that returns {feature: number}.
    device : str, optional
        Where an encoder runs: "cpu", "cuda", "cuda:1" or "mps". By default a GPU, if there is one.
    jobs, scheduler, cache, quiet
        Processes (by default one a core); a Dask address; the feature cache's folder, or False; no progress bars.

    Returns
    -------
    Model
        Its `notes` say what limits it.

    Examples
    --------
    >>> model = gleason.train("manifest.csv", out="model.gleason")
    """
    require_seed(seed)
    cohort, recipe = listed(cohort), listed(recipe)
    if len(cohort) == 1 < len(recipe):
        raise InputError("a model has one recipe for each cohort. To choose between recipes, run `gleason evaluate`.")
    if out is not None:
        Outputs.files(out, inputs=[*cohort, *recipe, params])  # stops now if `save` would
    study = Study(
        extractor=Extractor(RunOptions(jobs, scheduler, cache, quiet, device), own_groups, treat_as),
        recipe=recipe, params=params, features=features, task=task, classes=classes, split=split, label=label,
        patient_pattern=patient_pattern, mask=mask, mpp=mpp, estimator=estimator, sensitivity=sensitivity,
    )  # fmt: skip
    (dataset,), _ = study.prepare(cohort)
    with progress_bar("Fitting", 1, quiet) as advance:
        grader, out_of_fold = train_grader(dataset, split, seed)
        with one_thread():
            card = measured_facts(out_of_fold, grader.classes, grader.classifier.decide, split == "image")
        advance(1)
    at_chance = not ranks_above_chance(out_of_fold, grader.classes, seed)
    grader = replace(grader, training={**grader.training, "at_chance": at_chance}, card=card)
    table, source, told = dataset.table, grader.sources[0], ModelCard(grader)
    notes = [*[AT_CHANCE] * at_chance, *dataset.notes, *grader.classifier.notes, *filter(None, [told.threshold])]
    if dataset.with_slides and (limits := limits_of(grader.classes)):
        notes.append(f"On slides, {limits}.")
    if table.image_columns and source.extracted and not source.from_images:
        notes.append(TABLES_ONLY)
    if told.holds_training_rows:
        notes.append(HOLDS_ROWS)
    cases = table.with_rows(without_features(table.rows))
    model = Model(grader, own_groups, tuple(notes), cases.to_frame())
    if out is not None:
        model.save(out)
    return model
