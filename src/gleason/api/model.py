"""A trained model, and `gleason grade`."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from gleason.api.arrays import Array, InMemory, Pixels, as_files, sequences_of
from gleason.api.slide_result import SlideResult
from gleason.cohort.reading import Source as CohortSource
from gleason.cohort.reading import cohort_of_inputs, frame_for
from gleason.core.arguments import listed
from gleason.core.errors import InputError
from gleason.core.public import public
from gleason.core.scoring import Guideline, ScoringRules, Specimen
from gleason.evaluation.verdict import grading_cautions
from gleason.features.extractor import Extractor
from gleason.features.modality import CustomGroups, TreatAs
from gleason.features.recipe import Recipe
from gleason.model.card import ModelCard
from gleason.model.decisions import require_share
from gleason.model.file import load_grader, save_grader
from gleason.model.grader import Grader
from gleason.model.grading import gathered, grade_in_parts, with_choices, with_new_sites
from gleason.model.starter import model_file
from gleason.report.writers.evaluation_tables import METRICS, PREDICTIONS
from gleason.run.options import RunOptions
from gleason.run.outputs import REPORT
from gleason.run.ownership import Outputs
from gleason.run.provenance import provenance

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, repr=False, eq=False)
class Model:
    """What `train`, `adapt` and `load` return."""

    grader: Grader
    own_groups: CustomGroups | None = None
    # Only `train` and `adapt` fill these two, and the model file holds neither.
    notes: tuple[str, ...] = ()
    training_cases: pd.DataFrame = field(default_factory=pd.DataFrame)
    path: Path | None = None

    def __repr__(self) -> str:
        return f"Model({' + '.join(s.recipe.name for s in self.grader.sources)}: {', '.join(self.classes)})"

    def _repr_html_(self) -> str:
        from gleason.report.notebook import model_html

        return model_html(repr(self), self.card, self.notes)

    def plot_sensitivity(self, ax: "Axes | None" = None) -> "Axes":
        """The card's sensitivities and intervals; on the Matplotlib axes `ax` or on new ones, which it returns."""
        from gleason.report.notebook import plotted, sensitivities

        return plotted(lambda axes: sensitivities(axes, self.card), ax)

    @property
    def classes(self) -> tuple[str, ...]:
        return self.grader.classes

    @property
    def card(self) -> ModelCard:
        """What it learnt from, its measured sensitivity, its limits and its licence. Print it."""
        return ModelCard(self.grader)

    @property
    def recipe(self) -> Recipe:
        return self.grader.recipe

    @property
    def mpp(self) -> float | None:
        """The scale to which images are resampled, in micrometres per pixel."""
        return self.recipe.input.get("mpp")

    @public
    def cautions(self, predictions: pd.DataFrame) -> list[str]:
        """Why these grades, as `grade` returned them, should not be relied on. The report says the same."""
        return grading_cautions(self.grader.training, predictions[predictions["status"] == "ok"])

    @public
    def save(self, path: str | Path) -> None:
        """Write the model file to `path`."""
        with Outputs.files(path) as folder:
            save_grader(self.grader, folder / Path(path).name)

    @public
    def adapt(self, cohort: CohortSource | Sequence[CohortSource], **options: Any) -> "Model":
        """A new model, moved to another laboratory by a few of its labelled cases. This one stays as it is.

        Parameters
        ----------
        cohort : path or DataFrame, or a list
            Labelled tiles, lesions or table rows, or annotated or scored slides.
        **options
            Those of `gleason.adapt`, such as `out` and `mpp`.

        Returns
        -------
        Model

        Examples
        --------
        >>> print(gleason.load("starter").adapt("our-tiles.csv").card)
        """
        from gleason.api.adapt import adapt

        return adapt(self, cohort, **options)

    @public
    def with_sites(self, cohort: CohortSource, *, jobs: int | None = None, quiet: bool = False) -> "Model":
        """A model with `combat` that also knows the new sites of a cohort, so that it can grade their cases one by one.

        Parameters
        ----------
        cohort : path or DataFrame
            At least 10 consecutive patients of each new site. They need no labels.
        jobs, quiet
            Processes (all cores by default); no progress bars.

        Returns
        -------
        Model

        Examples
        --------
        >>> gleason.load("model.gleason").with_sites("new-site.csv").save("both.gleason")
        """
        extractor = Extractor(RunOptions(jobs, quiet=quiet), self.own_groups)
        return replace(self, grader=with_new_sites(self.grader, cohort_of_inputs([cohort]), extractor), path=None)

    @public
    def grade(
        self,
        *inputs: CohortSource | pd.Series | InMemory | Sequence[CohortSource | InMemory],
        out: str | Path | None = None,
        mask: str | Path | Pixels | Sequence[Pixels] | None = None,
        spacing_mm: Sequence[float] | None = None,
        roi: str | int | None = None,
        series: str | int | None = None,
        prevalence: float | None = None,
        mpp: float | None = None,
        treat_as: TreatAs = None,
        specimen: Specimen = "biopsy",
        guideline: Guideline = "isup",
        device: str | None = None,
        jobs: int | None = None,
        scheduler: str | None = None,
        cache: str | Path | bool = True,
        quiet: bool = False,
    ) -> pd.DataFrame:
        """Grade tiles, slides or MRI lesions.

        Parameters
        ----------
        *inputs : path, DataFrame, array or SimpleITK image; or a list
            Files, folders or cohorts; or images in memory, of which no pixel stays on disk but in `out`. H&E is uint8
            RGB and needs `mpp`. MRI needs `mask`, and several sequences are a dict such as {"t2": ..., "adc": ...}.
        spacing_mm : optional
            The size of a voxel of MRI arrays, in the order of their axes: (slices, rows, columns).
        out : path, optional
            The folder for report.html and predictions.csv; for slides also their tables, pages and maps.
            Where cases have labels, metrics.json holds the figures that `evaluate` would give.
        roi, series : optional
            Which region of the mask, and which volume of a DICOM folder, for the images that name none.
        prevalence : float, optional
            The share of cancer among such cases, or of significant cancer where no class is benign. The probabilities
            are moved to it by Bayes' rule; the grades, and so the sensitivity, stay as they are.
        mask : optional
            The mask or annotations of the cases that name none, or the column that names them. For MRI in memory, an
            array or a SimpleITK image for each.
        mpp : float, optional
            Micrometres per pixel of the images without an `mpp` cell. It overrides the files' own.
        treat_as : {"tile", "slide"}, optional
            What every H&E image is. Otherwise a slide is whatever covers over 16 tiles.
        specimen, guideline
            The rules that score a slide: "biopsy" or "prostatectomy"; "isup" or "gups".
        device : str, optional
            Where an encoder runs: "cpu", "cuda", "cuda:1" or "mps". By default a GPU, if there is one.
        jobs, scheduler, cache, quiet
            Processes (all cores by default); a Dask address; the feature cache's folder, or False; no progress bars.

        Returns
        -------
        DataFrame
            A row for each case, with `status`, `predicted`, `plausible` and `p_<class>`. A lone table's or
            column's index is kept.

        Examples
        --------
        >>> gleason.load("model.gleason").grade("biopsy.svs", out="grades")["predicted"]
        """
        given = [each for one in inputs for each in listed(one)]
        rules = ScoringRules.parse({"specimen": specimen, "guideline": guideline}, "grade")
        if out is not None:
            outputs = Outputs.folder(out, [REPORT, PREDICTIONS], given)
        require_share("prevalence", prevalence)
        grader, chosen = replace(self.grader, prevalence=prevalence), {"roi": roi, "series": series}
        exams = len(sequences_of(grader)) > 1
        with as_files(given, mask, grader, mpp, spacing_mm, RunOptions(jobs, scheduler, cache, quiet, device)) as held:
            extractor = Extractor(held.options, self.own_groups, treat_as)
            apart = [[each] for each in given] if len(grader.sources) > 1 and given else [held.sources]
            cohorts = [cohort_of_inputs(each, mask=held.mask, mpp=mpp, exams=exams) for each in apart]
            cohorts = [with_choices(cohort, chosen) for cohort in cohorts]
            parts = grade_in_parts(grader, cohorts, extractor, rules)
            if out is None:
                predictions = gathered(part.as_cohort() for part in parts)
            else:
                from gleason.report.grading import write_grades

                outputs.expect([METRICS] if any(any(cohort.rows.get("label", ())) for cohort in cohorts) else [])
                outputs.protect(mask for cohort in cohorts for mask in cohort.masks())
                asked, model = chosen | {"mpp": mpp, "as": treat_as, **rules.model_dump()}, self.path or self
                further = {"mask": held.mask, "prevalence": prevalence, "out": out}
                record = provenance("grade", [model, *held.sources], asked | further)
                of_one_slide = provenance("grade", [model], asked)
                predictions = write_grades(outputs, parts, grader, cohorts[0], extractor, rules, record, of_one_slide)
        if held.files:
            return predictions.rows.drop(columns=held.files).reset_index(drop=True)
        lone = given[0] if len(given) == 1 else None
        if len(inputs) == 1 and isinstance(inputs[0], pd.Series) and len(given) == len(cohorts[0].rows):
            lone = inputs[0]  # a column of files
        return frame_for(lone if len(grader.sources) == 1 else None, cohorts[0], predictions)

    @public
    def grade_slide(
        self,
        slide: str | Path | Array,
        *,
        mpp: float | None = None,
        specimen: Specimen = "biopsy",
        guideline: Guideline = "isup",
        jobs: int | None = None,
        cache: str | Path | bool = True,
        quiet: bool = False,
    ) -> SlideResult:
        """Grade one slide as `grade` does, and keep its map in memory. One that cannot be graded is an `InputError`.

        Parameters
        ----------
        slide : path or array
            A slide's file, or its pixels as uint8 RGB.
        mpp, specimen, guideline, jobs, cache, quiet
            As for `grade`.

        Returns
        -------
        SlideResult
            Its `summary`, `cores`, `tiles`, `map`, `probabilities`, `tissue_mask` and `plot_map`.

        Examples
        --------
        >>> gleason.load("starter").grade_slide("biopsy.svs").plot_map()
        """
        rules = ScoringRules.parse({"specimen": specimen, "guideline": guideline}, "grade_slide")
        self.grader.require_slide_scorer()
        with as_files([slide], None, self.grader, mpp, None, RunOptions(jobs, None, cache, quiet)) as held:
            cohort = cohort_of_inputs(held.sources, mpp=mpp)
            if len(cohort.rows) > 1 or "status" in cohort.rows:
                raise InputError(f"grade_slide takes one slide's image, and {cohort.name} is none. Use `grade`.")
            (found,) = grade_in_parts(self.grader, [cohort], Extractor(held.options, self.own_groups, "slide"), rules)
        return SlideResult.of(replace(found, rows=found.rows.drop(columns=held.files)))


@public
def load(path: str | Path, *, own_groups: CustomGroups | None = None) -> Model:
    """Open a model file.

    Parameters
    ----------
    path : path
        A model file of this release or an earlier one; or "starter", the bundled model for H&E.
    own_groups : dict, optional
        The same functions again, for a model that was trained with them.

    Returns
    -------
    Model

    Examples
    --------
    >>> gleason.load("starter").classes
    """
    return Model(load_grader(model_file(path)), own_groups, path=Path(path))
