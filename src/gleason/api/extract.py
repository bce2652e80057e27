"""`gleason extract`."""

from pathlib import Path

import pandas as pd

from gleason.cohort.checks import require_sound
from gleason.cohort.reading import Source, cohort_or_images, frame_for, load_cohort
from gleason.cohort.sidecar import sidecar_path
from gleason.core.errors import InputError
from gleason.core.features import without_features
from gleason.core.public import public
from gleason.features.extractor import Extractor
from gleason.features.modalities import ParamsSource, RecipeSource, kind_of_input, recipe_for
from gleason.features.modality import CustomGroups, TreatAs
from gleason.features.table import joined
from gleason.features.table_file import write_features
from gleason.run.options import RunOptions
from gleason.run.ownership import Outputs


@public
def extract(
    cohort: Source,
    *,
    out: str | Path | None = None,
    recipe: RecipeSource | None = None,
    params: ParamsSource | None = None,
    label: str | None = None,
    patient_pattern: str | None = None,
    mask: str | Path | None = None,
    mpp: float | None = None,
    treat_as: TreatAs = None,
    own_groups: CustomGroups | None = None,
    device: str | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    cache: str | Path | bool = True,
    quiet: bool = False,
) -> pd.DataFrame:
    """The features of each case of a cohort.

    Parameters
    ----------
    cohort : path or DataFrame
        A manifest, a folder with a subfolder for each class, or a table of features.
    out : path, optional
        The CSV file to write. A JSON file beside it records the recipe.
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
    own_groups : dict, optional
        {name: function} of (rgb, mpp), or for MRI of SimpleITK's (image, mask), that returns {feature: number}.
    device : str, optional
        Where an encoder runs: "cpu", "cuda", "cuda:1" or "mps". By default a GPU, if there is one.
    jobs, scheduler, cache, quiet
        Processes (by default one a core); a Dask address; the feature cache's folder, or False; no progress bars.

    Returns
    -------
    DataFrame
        The cohort's columns, `status`, `message`, and features as `<group>__<name>`. A slide has a row for each tile.
        A table's index is kept; one that just counts from 0 counts the new rows.

    Examples
    --------
    >>> features = gleason.extract("manifest.csv", out="features.csv")
    """
    if out is not None:
        if Path(out).suffix.lower() not in (".csv", ".txt"):
            raise InputError(f"cannot write {out}: the table is CSV, so give it a name that ends in .csv.")
        outputs = Outputs.files(out, sidecar_path(Path(out)).name, inputs=[cohort, recipe, params])
    extractor = Extractor(RunOptions(jobs, scheduler, cache, quiet, device), own_groups, treat_as)
    given = load_cohort(
        cohort_or_images(cohort, mask), label=label, mask=mask, mpp=mpp, patient_pattern=patient_pattern
    )
    cases = extractor.as_cases(given)
    if kind_of_input(cases) == "table":
        raise InputError(f"{cases.name} has no column 'image', so there is nothing to take features from.")
    require_sound(cases)
    chosen = recipe_for(cases.with_rows(without_features(cases.rows)), recipe, params)
    resolved = extractor.resolve(cases, chosen)
    table = joined(extractor.extract(cases, resolved), renumber=False).by_instance()
    if not (table.rows["status"] == "ok").any():  # the columns depend on the settings alone
        columns = table.rows.columns.union(list(extractor.modality(resolved).names), sort=False)
        table = table.with_rows(table.rows.reindex(columns=columns))
    if out is not None:
        with outputs as folder:
            write_features(table, folder / Path(out).name, bound_for=outputs.place)
    merely_numbered = isinstance(cohort, pd.DataFrame) and cohort.index.equals(pd.RangeIndex(len(cohort)))
    return frame_for(None if merely_numbered else cohort, given, table)
