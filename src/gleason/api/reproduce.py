"""`gleason reproduce`. Each paper's experiments are a module here, named as its recipe is."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from gleason.cohort.cohort import Cohort
from gleason.cohort.patients import require_splittable
from gleason.cohort.reading import Source as CohortSource
from gleason.cohort.reading import load_cohort
from gleason.cohort.targets import require_two_classes
from gleason.core.arguments import Names, require_seed
from gleason.core.errors import InputError, suggest
from gleason.core.features import feature_columns, without_features
from gleason.core.public import public
from gleason.features.extractor import Extractor
from gleason.features.modalities import ParamsSource, RecipeSource, require_kind
from gleason.features.recipe import Recipe, built_in_recipes, read_recipe
from gleason.features.source import Source
from gleason.features.table import FeatureTable
from gleason.model.dataset import Dataset
from gleason.model.preparation import Study
from gleason.papers.findings import PROTOCOLS, Findings, Plan, Reproduction
from gleason.report.cases import ungraded
from gleason.report.page import write_page
from gleason.report.pictures import recipes_text
from gleason.run.options import RunOptions
from gleason.run.outputs import REPORT, write_table
from gleason.run.ownership import Outputs
from gleason.run.provenance import provenance

PAPERS = {"histology": "shearlet-mkl", "mri": "radiomics-forest"}
LIMITS = {"repeats": (1, 100), "images": (10, 3_000), "c_values": (2, 1_000)}
PAPER_IMAGES = PAPER_C_VALUES = 100
SPLITS, CASES = "splits.csv", "cases.csv"


@public
def reproduce(
    recipe: RecipeSource,
    cohort: CohortSource,
    *,
    out: str | Path | None = None,
    repeats: int | None = None,
    images: int | None = None,
    c_values: int | None = None,
    params: ParamsSource | None = None,
    classes: Names = None,
    split: Literal["patient", "image"] = "patient",
    seed: int = 0,
    label: str | None = None,
    patient_pattern: str | None = None,
    mask: str | Path | None = None,
    mpp: float | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    cache: str | Path | bool = True,
    quiet: bool = False,
) -> Reproduction:
    """A paper's tables on a cohort, under its own protocol and by patient, beside the published figures.

    Parameters
    ----------
    recipe, params
        "shearlet-mkl", "radiomics-forest" or an edited copy of one; PyRadiomics' settings, for the latter.
    cohort : path or DataFrame
        A manifest, a folder with a subfolder for each class, or a table of features.
    out : path, optional
        The folder for report.html, a CSV file for each table, splits.csv and cases.csv.
    repeats, images, c_values : int, optional
        How often to split anew; how many images shearlet-mkl draws each time, and how many values of C it tries.
    classes, split, seed
        The only labels to keep; "image" for a cohort that names no patients; the seed of all draws.
    label : str, optional
        The column that holds the grades.
    patient_pattern : str, optional
        A regular expression that finds the patient in a file's name, such as `^[^_]+`.
    mask : path or str, optional
        The mask or annotations of the cases that name none, or the column that names them.
    mpp : float, optional
        Micrometres per pixel of the images without an `mpp` cell. It overrides the files' own.
    jobs, scheduler, cache, quiet
        Processes (by default one a core); a Dask address; the feature cache's folder, or False; no progress bars.

    Returns
    -------
    Reproduction
        Its `summary`, `notes` and `tables`.

    Examples
    --------
    >>> gleason.reproduce("shearlet-mkl", "manifest.csv", repeats=5).tables["table1"]
    """
    require_seed(seed)
    chosen = _read_paper_recipe(recipe)
    paper = import_module(f"gleason.papers.{PAPERS[chosen.modality].replace('-', '_')}")
    sizes = {"repeats": repeats, "images": images, "c_values": c_values}
    _require_sizes(sizes, chosen)
    if out is not None:
        names = [REPORT, SPLITS, CASES, *(f"{table}.csv" for table in paper.PUBLISHED)]
        outputs = Outputs.folder(out, names, [cohort, recipe, params, mask])
    plan = Plan(
        protocols={name: held for name, held in PROTOCOLS.items() if held in ("image", split)},
        repeats=repeats or paper.REPEATS,
        images=images or PAPER_IMAGES,
        c_values=c_values or PAPER_C_VALUES,
        seed=seed,
        options=RunOptions(jobs, scheduler, cache, quiet),
    )

    reading: dict[str, Any] = {"label": label, "patient_pattern": patient_pattern, "mask": mask, "mpp": mpp}
    rows = load_cohort(cohort, **reading)
    if not feature_columns(rows.rows.columns):
        require_kind(rows, chosen)
    # The shearlet paper grades each image whole, however large.
    of_images = _Pooling(plan.options, treat_as="tile", plan=plan)
    study = Study(
        extractor=of_images if chosen.modality == "histology" else Extractor(plan.options),
        recipe=paper.as_published(chosen),
        params=params,
        classes=classes or paper.default_classes(list(rows.rows.get("label", ()))),
        split=split,
    )
    (dataset,), _ = study.prepare(rows)
    require_two_classes(dataset.usable["label"], "the cohort")
    require_splittable(dataset.table.usable, split)

    findings: Findings = paper.run(dataset, plan)
    cases = without_features(dataset.table.rows)
    notes = (*findings.notes, *dataset.notes, *_pool_note(cases, len(rows.rows), plan, chosen))
    result = Reproduction(paper.NAME, findings.summary, notes, findings.tables, findings.splits, cases)
    if out is None:
        return result
    asked = {**sizes, "params": params, "classes": classes, "split": split, **reading, "seed": seed, "out": out}
    content = findings.page() | {"plan": plan, "provenance": provenance("reproduce", [recipe, cohort], asked)}
    with outputs as folder:
        _write(folder, result, dataset, content)
    return replace(result, report=outputs.place / REPORT)


def _read_paper_recipe(source: RecipeSource) -> Recipe:
    is_file = isinstance(source, Recipe) or (str(source) not in built_in_recipes() and Path(source).is_file())
    if not is_file and str(source) not in PAPERS.values():
        raise InputError(f"'{source}' is no paper's recipe and no file. {suggest(str(source), PAPERS.values())}")
    recipe = read_recipe(source)
    if recipe.modality not in PAPERS:
        raise InputError(f"the recipe {recipe.name} is no copy of {' or '.join(PAPERS.values())}.")
    return recipe


def _require_sizes(sizes: dict[str, int | None], recipe: Recipe) -> None:
    for name, value in sizes.items():
        option, (least, most) = f"--{name.replace('_', '-')}", LIMITS[name]
        if value is not None and name != "repeats" and recipe.modality != "histology":
            raise InputError(f"{option} belongs to the protocol of {PAPERS['histology']}. Leave it out.")
        if value is not None and not (isinstance(value, int) and least <= value <= most):
            raise InputError(f"{option} is {value}, but must be a whole number from {least} to {most:,}.")


@dataclass(frozen=True, kw_only=True)
class _Pooling(Extractor):
    """Measures no more images, taken at random, than the repeats could draw between them."""

    plan: Plan

    def to_learn_from(
        self, cohort: Cohort, recipes: Sequence[Recipe], columns: Sequence[str]
    ) -> list[tuple[Source, FeatureTable]]:
        size = min(len(cohort.rows), self.plan.images * self.plan.repeats)
        drawn = cohort.rows.sample(size, random_state=self.plan.seed).sort_index()
        return super().to_learn_from(cohort.with_rows(drawn), recipes, columns)


def _pool_note(cases: pd.DataFrame, n_rows: int, plan: Plan, recipe: Recipe) -> list[str]:
    if recipe.modality == "histology" and n_rows > len(cases) == plan.images * plan.repeats:
        return [f"Of the cohort's {n_rows:,} rows, {len(cases):,} were taken at random for the repeats to draw from."]
    return []


def _write(folder: Path, result: Reproduction, dataset: Dataset, content: dict[str, Any]) -> None:
    for name, table in result.tables.items():
        write_table(folder / f"{name}.csv", table)
    write_table(folder / SPLITS, result.splits)
    write_table(folder / CASES, result.cases)
    content |= {
        "result": result,
        "tables": {
            name: t.astype(object).where(t.notna(), None).to_dict("records") for name, t in result.tables.items()
        },
        "classes": _counts(dataset.usable),
        "patients": dataset.usable["patient"].nunique() if "patient" in content["plan"].protocols else None,
        "source": dataset.table.name,
        "ungraded": ungraded(result.cases),
        "recipes": recipes_text(dataset.sources),
    }
    write_page(folder / REPORT, f"reproduction-{result.paper}.html", content)


def _counts(table: pd.DataFrame) -> dict[str, int]:
    return {name: int((table["label"] == name).sum()) for name in require_two_classes(table["label"], "the cohort")}
