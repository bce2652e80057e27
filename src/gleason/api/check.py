"""`gleason check`."""

from functools import partial
from pathlib import Path

from gleason.cohort.problems import Problem
from gleason.cohort.reading import Source, cohort_or_images, is_exam, pattern_for_test, read_with_problems
from gleason.core.errors import InputError
from gleason.core.public import public
from gleason.features.checking import Findings, check_cohort
from gleason.features.extraction import CRASH
from gleason.features.extractor import Extractor
from gleason.features.modalities import ParamsSource, RecipeSource, recipe_for
from gleason.features.modality import TreatAs
from gleason.run.executor import run_each
from gleason.run.options import RunOptions
from gleason.run.outputs import write_table
from gleason.run.ownership import Outputs


@public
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

    Parameters
    ----------
    cohort : path or DataFrame
        A manifest, a folder with a subfolder for each class, or a table of features.
    out, test : optional
        A CSV file for the problems; an external cohort, which must share no patient and no image with the first.
    recipe, params : optional
        A built-in recipe's name, a file or a `Recipe`, by default the input's own; PyRadiomics' settings, for MRI.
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
    jobs, scheduler, quiet
        Processes (by default one a core); a Dask scheduler's address; no progress bars.

    Returns
    -------
    Findings
        Its `problems`, its `errors`, and both as a `table`.

    Examples
    --------
    >>> print(gleason.check("manifest.csv"))
    """
    if out is not None:
        outputs = Outputs.files(out, inputs=[cohort, test, recipe, params])
    options = RunOptions(jobs, scheduler, cache=False, quiet=quiet)
    if isinstance(cohort, str | Path) and mask is None and is_exam(Path(cohort)):
        findings = _check_exam(Path(cohort), options)
    else:
        read = partial(read_with_problems, label=label, mask=mask, mpp=mpp, patient_pattern=patient_pattern)
        rows, problems = read(cohort_or_images(cohort, mask))
        held, held_problems = (
            (None, []) if test is None else read(test, patient_pattern=pattern_for_test(test, label, patient_pattern))
        )
        extractor = Extractor(options, treat_as=treat_as)
        rows, held = extractor.as_cases(rows), held and extractor.as_cases(held)
        findings = check_cohort(rows, held, recipe_for(rows, recipe, params), extractor, problems + held_problems)
    if out is not None:
        with outputs as folder:
            write_table(folder / Path(out).name, findings.table)
    return findings


def _check_exam(path: Path, options: RunOptions) -> Findings:
    from gleason.mri.io.exam import exam_text, list_exam

    (exam,) = run_each(list_exam, [path], options, "Reading", on_crash=lambda _: None)
    if exam is None:
        raise InputError(f"{path}: {CRASH}")
    usable = exam[exam["problem"] == ""]
    problems = [Problem("warning", row.path, row.problem) for row in exam[exam["problem"] != ""].itertuples()]
    if usable.empty:
        problems.insert(0, Problem("error", str(path), "it holds no series and no region that can be used."))
    return Findings(exam_text(exam), tuple(problems), exam)
