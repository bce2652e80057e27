"""`gleason adapt`."""

from pathlib import Path

from gleason.api.model import Model, load
from gleason.core.arguments import listed, require_seed
from gleason.core.features import without_features
from gleason.core.public import public
from gleason.evaluation.adaptation import adapted_and_judged
from gleason.features.extractor import Extractor
from gleason.features.modality import TreatAs
from gleason.model.preparation import Cohorts, Study
from gleason.model.starter import model_file
from gleason.run.options import RunOptions
from gleason.run.ownership import Outputs
from gleason.run.progress import progress_bar


@public
def adapt(
    model: str | Path | Model,
    cohort: Cohorts,
    *,
    out: str | Path | None = None,
    seed: int = 0,
    label: str | None = None,
    patient_pattern: str | None = None,
    mask: str | Path | None = None,
    mpp: float | None = None,
    treat_as: TreatAs = None,
    device: str | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    cache: str | Path | bool = True,
    quiet: bool = False,
) -> Model:
    """A model moved to another laboratory by a few of its labelled cases. Too few or contradictory ones change nothing.

    Parameters
    ----------
    model : path or Model
        A model file, or "starter".
    cohort : path or DataFrame, or a list
        Labelled tiles, lesions or table rows, or annotated or scored slides. A fused model takes one for each part.
        Labels may be coarser than the model's classes, or lack some.
    out : path, optional
        The model file to write.
    seed : int
        The same seed gives the same results.
    label, patient_pattern : str, optional
        The column that holds the grades; a regular expression that finds the patient in a file's name.
    mask : path or str, optional
        The mask or annotations of the cases that name none, or the column that names them.
    mpp : float, optional
        Micrometres per pixel of the images without an `mpp` cell. It overrides the files' own.
    treat_as : {"tile", "slide"}, optional
        What every H&E image is. Otherwise a slide is whatever covers over 16 tiles.
    device : str, optional
        Where an encoder runs: "cpu", "cuda", "cuda:1" or "mps". By default a GPU, if there is one.
    jobs, scheduler, cache, quiet
        Processes (by default one a core); a Dask address; the feature cache's folder, or False; no progress bars.

    Returns
    -------
    Model
        Its `card` has the sensitivities before and after, on held-out cases, and its `notes` say what limits it.

    Examples
    --------
    >>> model = gleason.adapt("starter", "our-tiles.csv", out="ours.gleason")
    """
    require_seed(seed)
    cohort, model = listed(cohort), model if isinstance(model, Model) else load(model)
    if out is not None:
        Outputs.files(out, inputs=[*cohort, model.path and model_file(model.path)])  # stops now if `save` would
    extractor = Extractor(RunOptions(jobs, scheduler, cache, quiet, device), model.own_groups, treat_as)
    study = Study(extractor=extractor, label=label, patient_pattern=patient_pattern, mask=mask, mpp=mpp)
    dataset = study.prepare_for(model.grader, cohort)
    with progress_bar("Adapting", 1, quiet) as advance:
        grader, notes = adapted_and_judged(model.grader, dataset.table, seed)
        advance(1)
    cases = dataset.table.with_rows(without_features(dataset.table.rows))
    adapted = Model(grader, model.own_groups, (*notes, *dataset.notes), cases.to_frame())
    if out is not None:
        adapted.save(out)
    return adapted
