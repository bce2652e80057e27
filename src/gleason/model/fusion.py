"""Several cohorts of the same patients, as one table with a row per patient."""

import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import combinations

import pandas as pd

from gleason.cohort.cohort import Cohort
from gleason.cohort.headers import is_known
from gleason.cohort.reading import WIDE
from gleason.core.errors import InputError
from gleason.core.features import without_features
from gleason.features.named_columns import NEVER_FEATURES
from gleason.features.source import Source
from gleason.features.table import FeatureTable


def of_patients(cohorts: Sequence[Cohort], column: str = "label") -> pd.Series:
    """The one value of each patient for whom any cohort states it."""
    stated = [cohort.rows[["patient", column]] for cohort in cohorts if column in cohort.rows]
    pairs = pd.concat(stated or [pd.DataFrame(columns=["patient", column])]).drop_duplicates()
    values = pairs[pairs[column] != ""].set_index("patient")[column]
    if len(torn := values.index[values.index.duplicated()].unique()):
        verb = "is labelled" if column == "label" else f"has the {column}"
        raise InputError(
            f"patient {torn[0]} {verb} {' and '.join(sorted(map(str, values[torn[0]])))} ({len(torn)} such patients "
            f"in all). Fusion needs one {column} per patient, such as the highest of their lesions or cores. Put it "
            f"in a column of one cohort, and name that{' with --label COLUMN' * (column == 'label')}."
        )
    return values


def with_patient_columns(fused: FeatureTable, cohorts: Sequence[Cohort], asked: Sequence[str]) -> FeatureTable:
    """With the cohorts' own columns that have one value for each patient; of a wide table, only those `asked` for."""
    own = [without_features(each.rows).columns for each in cohorts]
    names = [name for columns in own if len(columns) <= WIDE for name in columns if not is_known(name)]
    columns = {}
    for name in dict.fromkeys([*names, *asked]):
        with suppress(InputError):
            if name not in fused.rows and name not in NEVER_FEATURES:
                columns[name] = fused.rows["patient"].map(of_patients(cohorts, name)).fillna("")
    return fused.with_rows(fused.rows.assign(**columns))


def require_one_spelling(cohorts: Sequence[Cohort]) -> None:
    """Ids that differ in case or spaces between cohorts would make two half patients of one."""
    ids = pd.concat([cohort.rows["patient"] for cohort in cohorts]).drop_duplicates()
    folded = ids.str.strip().str.casefold()
    if (twice := folded.duplicated()).any():
        spellings = " and ".join(f"'{each}'" for each in ids[folded == folded[twice].iloc[0]])
        raise InputError(f"the patients {spellings} differ only in case or spaces. Spell them alike in every cohort.")
    # One cohort may hold both 007 and 7, as two patients. Between cohorts, a spreadsheet has dropped the zeros.
    for first, second in combinations([set(cohort.rows["patient"]) for cohort in cohorts], 2):
        bare = {_without_zeros(each): each for each in sorted(first - second)}
        if twin := min((each for each in second - first if _without_zeros(each) in bare), default=None):
            raise InputError(
                f"the patients '{bare[_without_zeros(twin)]}' and '{twin}', of two cohorts, differ only in leading "
                "zeros. Spell them alike in every cohort."
            )


def _without_zeros(patient: str) -> str:
    return re.sub(r"(?<!\d)0+(?=\d)", "", patient)


def require_shared_patients(cohorts: Sequence[Cohort]) -> None:
    """Without one, the cohorts surely number their patients in different ways."""
    for cohort in cohorts:
        others = pd.concat([other.rows["patient"] for other in cohorts if other is not cohort])
        if not cohort.rows["patient"].isin(others).any():
            raise InputError(
                f"{cohort.name} shares no patient with the other cohorts: it has "
                f"'{cohort.rows['patient'].iloc[0]}', where they have '{others.iloc[0]}'. "
                "Spell them alike in every cohort. "
                "If they are other patients, list them all in one manifest, or give some as --test."
            )


def fuse(tables: Sequence[FeatureTable | None], sources: Sequence[Source]) -> FeatureTable:
    """Each table pooled to a row per patient as its recipe says, then joined. What a patient lacks is NaN."""
    given = [table for table in tables if table is not None]
    patients = pd.Index(pd.concat([table.rows["patient"] for table in given]).unique())
    fused = pd.DataFrame({"case": patients, "patient": patients}, index=patients)
    if "label" in given[0].rows:
        fused["label"] = of_patients(given).reindex(patients, fill_value="")
    if sites := [table.rows[["patient", "site"]] for table in given if "site" in table.rows]:
        stated = pd.concat(sites).query("site != ''")
        fused["site"] = stated.groupby("patient")["site"].first().reindex(patients, fill_value="")

    blocks, lacking, failed = [], [], pd.Series(0, index=patients)
    for table, source in zip(tables, sources, strict=True):
        block = pd.DataFrame(index=patients, columns=source.features, dtype=float)
        if table is not None:
            values, owners = table.usable.instances(source.features)
            instances = pd.DataFrame(values, table.usable.rows["patient"].iloc[owners], source.features)
            block = instances.groupby(level=0).agg(source.recipe.pooling).reindex(patients)
            failed += (
                (table.rows["status"] == "failed").groupby(table.rows["patient"]).sum().reindex(patients, fill_value=0)
            )
        blocks.append(block.set_axis(source.fused_features, axis=1))
        lacking.append(block.isna().all(axis=1))

    absent = pd.concat(lacking, axis=1, keys=[source.name for source in sources])
    nothing = absent.all(axis=1)
    fused["status"] = pd.Series("ok", patients).mask(nothing, "not_gradable").mask(nothing & (failed > 0), "failed")
    fused["message"] = [
        "no cohort has a usable row for this patient" if row.all()
        else f"graded without {', '.join(absent.columns[row])}" if row.any()
        else ""
        for row in absent.to_numpy()
    ]  # fmt: skip
    fused["failed_rows"] = failed
    return FeatureTable(pd.concat([fused, *blocks], axis=1).reset_index(drop=True), "the cohort")


def one_source(fused: FeatureTable, source: Source) -> FeatureTable:
    """The patients of a fused table who have this source, with its features alone."""
    features = fused.rows[list(source.fused_features)].set_axis(source.features, axis=1)
    table = pd.concat([without_features(fused.rows), features], axis=1)
    return fused.with_rows(table[features.notna().any(axis=1)].assign(message=""))
