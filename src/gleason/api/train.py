"""`gleason train`."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from gleason.api.destinations import require_writable
from gleason.api.model import Model
from gleason.api.slide_preparing import as_tiles, slide_notes
from gleason.cohort.headers import image_columns
from gleason.core.errors import InputError
from gleason.core.features import feature_columns
from gleason.core.grades import Task
from gleason.evaluation.metrics import measure
from gleason.evaluation.splits import Split
from gleason.evaluation.verdict import AT_CHANCE
from gleason.features.extractor import Extractor, TreatAs
from gleason.features.modalities import ParamsSource
from gleason.features.modality import CustomGroups
from gleason.model.grader import train_grader
from gleason.model.preparation import Cohorts, Names, Recipes, Study, listed, require_seed
from gleason.run.options import RunOptions
from gleason.run.progress import progress_bar

TABLES_ONLY = (
    "This model grades tables only, and no images: it has no record of how its features were made. To grade images, "
    "train from the manifest, or keep the JSON file that `extract` wrote beside the table, under the same name."
)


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
    label: str | None = None,
    patient_pattern: str | None = None,
    mask: str | Path | None = None,
    mpp: float | None = None,
    treat_as: TreatAs = None,
    own_groups: CustomGroups | None = None,
    estimator: Any = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    cache: str | Path | bool = True,
    quiet: bool = False,
) -> Model:
    """A calibrated model of the whole cohort, saved to `out` if that is given. The arguments are as for `evaluate`."""
    require_seed(seed)
    cohort, recipe = listed(cohort), listed(recipe)
    if len(cohort) == 1 < len(recipe):
        raise InputError("a model has one recipe for each cohort. To choose between recipes, run `gleason evaluate`.")
    if out is not None:
        require_writable([Path(out)], [*cohort, *recipe, params])
    study = Study(
        extractor=Extractor(RunOptions(jobs, scheduler, cache, quiet), own_groups, treat_as),
        recipe=recipe, params=params, features=features, task=task, classes=classes, split=split, label=label,
        patient_pattern=patient_pattern, mask=mask, mpp=mpp, estimator=estimator,
    )  # fmt: skip
    (dataset,), _ = study.prepare(cohort)
    with progress_bar("Fitting", 1, quiet) as advance:
        grader, out_of_fold = train_grader(as_tiles(dataset, split, seed), split, seed)
        advance(1)
    # These predictions also tuned the model, so they flatter it: they can condemn it, and cannot vouch for it.
    at_chance = not measure(out_of_fold, grader.classes, seed)["ranks_above_chance"]
    grader = replace(grader, training={**grader.training, "at_chance": at_chance})
    notes = (*[AT_CHANCE] * at_chance, *dataset.notes, *grader.classifier.notes, *slide_notes(dataset, grader.classes))
    if image_columns(dataset.table.columns) and grader.sources[0].extracted and not grader.sources[0].from_images:
        notes = (*notes, TABLES_ONLY)
    model = Model(grader, own_groups, notes, dataset.table.drop(columns=feature_columns(dataset.table.columns)))
    if out is not None:
        model.save(out)
    return model
