"""`gleason extract`."""

from pathlib import Path

import pandas as pd

from gleason.api.destinations import require_writable
from gleason.cohort.checks import require_sound
from gleason.cohort.reading import Source, cohort_or_images, read_cohort
from gleason.cohort.sidecar import sidecar_path
from gleason.core.errors import InputError
from gleason.core.features import feature_columns
from gleason.features.extraction import write_features
from gleason.features.extractor import Extractor, TreatAs
from gleason.features.modalities import ParamsSource, RecipeSource, kind_of_input, modality_of, recipe_for
from gleason.features.modality import CustomGroups
from gleason.model.preparation import require_choice
from gleason.run.options import RunOptions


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
    jobs: int | None = None,
    scheduler: str | None = None,
    cache: str | Path | bool = True,
    quiet: bool = False,
) -> pd.DataFrame:
    """A row per case: the cohort's columns, `status`, `message`, and the features as `<group>__<name>`.

    With `out`, the table is written there as CSV, and the recipe beside it as JSON. `own_groups` maps a name to a
    function of (rgb, mpp) for H&E, or of SimpleITK's (image, mask) for MRI, that returns {feature: number}.
    The other arguments are the command's options.
    """
    require_choice("treat_as", treat_as, ("tile", "slide"))
    if out is not None:
        if Path(out).suffix.lower() not in (".csv", ".txt"):
            raise InputError(f"cannot write {out}: the table is CSV, so give it a name that ends in .csv.")
        require_writable([Path(out), sidecar_path(Path(out))], [cohort, recipe, params])
    rows = read_cohort(cohort_or_images(cohort, mask), label=label, mask=mask, mpp=mpp, patient_pattern=patient_pattern)
    if kind_of_input(rows) == "table":
        raise InputError(f"{rows.attrs['source']} has no column 'image', so there is nothing to take features from.")
    require_sound(rows)
    extractor = Extractor(RunOptions(jobs, scheduler, cache, quiet), own_groups, treat_as)
    chosen = recipe_for(rows.drop(columns=feature_columns(rows.columns)), recipe, params)
    table = extractor.extract(rows, settled := extractor.resolve(rows, chosen))
    if not (table["status"] == "ok").any():  # the columns depend on the settings alone
        lacking = [name for name in modality_of(settled, own_groups).names if name not in table]
        table = table.reindex(columns=[*table.columns, *lacking])
    if out is not None:
        write_features(table, out)
    return table
