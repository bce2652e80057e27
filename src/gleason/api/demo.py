"""`gleason demo`."""

from pathlib import Path

from gleason.api.evaluate import evaluate
from gleason.api.results import Evaluation
from gleason.cohort.reading import MANIFEST_NAME
from gleason.core.errors import InputError
from gleason.core.public import public
from gleason.histology import phantoms as histology_phantoms
from gleason.mri import phantoms as mri_phantoms
from gleason.report.writers.evaluation_tables import EVALUATION_FILES
from gleason.run.outputs import write_text
from gleason.run.ownership import Outputs

WRITERS = {"histology": histology_phantoms.write_cohort, "mri": mri_phantoms.write_cohort}
MARKER = "SYNTHETIC.txt"
SYNTHETIC = "These images are synthetic phantoms: the figures show how the tool works, and say nothing about patients."


@public
def demo(
    out: str | Path = "gleason-demo",
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
    cache: str | Path | bool = True,
    quiet: bool = False,
) -> dict[str, Evaluation]:
    """Draw synthetic cohorts of H&E and MRI, and evaluate each with its default recipe.

    Parameters
    ----------
    out : path
        The folder for the phantoms and their reports.
    jobs, scheduler, cache, quiet
        Processes (by default one a core); a Dask address; the feature cache's folder, or False; no progress bars.

    Returns
    -------
    dict
        The `Evaluation` of "histology" and of "mri".

    Examples
    --------
    >>> gleason.demo()["mri"].report
    """
    folders = {name: Path(out) / name for name in WRITERS}
    for folder in folders.values():
        if any(folder.glob("[!.]*")) and not (folder / MARKER).exists():
            raise InputError(f"{folder} holds files that are not the demo's. Choose another --out.")
        Outputs.folder(folder, EVALUATION_FILES)  # stops now if `evaluate` would
    for name, folder in folders.items():
        # The cohort is a run of its own, or the next evaluation into its folder would remove it.
        with Outputs.files(folder / MANIFEST_NAME, early=False) as drawn:
            write_text(drawn / MARKER, SYNTHETIC + "\n")
            WRITERS[name](drawn)
    evaluations = {}
    for name, folder in folders.items():
        cohort = folder / MANIFEST_NAME
        evaluations[name] = evaluate(
            cohort, out=folder, remark=SYNTHETIC, jobs=jobs, scheduler=scheduler, cache=cache, quiet=quiet
        )
    return evaluations
