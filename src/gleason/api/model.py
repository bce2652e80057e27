"""A trained model, and `gleason grade`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import pandas as pd

from gleason.api.destinations import PREDICTIONS, REPORT, require_writable
from gleason.cohort.checks import require_sound
from gleason.cohort.headers import image_columns
from gleason.cohort.reading import Source as CohortSource
from gleason.cohort.reading import cohort_of_inputs
from gleason.core.errors import InputError
from gleason.core.scoring import Guideline, ScoringRules, Specimen
from gleason.evaluation.results import unfamiliar_share
from gleason.evaluation.splits import require_column
from gleason.evaluation.verdict import AT_CHANCE, MANY_UNFAMILIAR, unfamiliarity_advice
from gleason.features.extractor import Extractor, TreatAs
from gleason.features.modalities import WORDS, kind_of_input
from gleason.features.modality import CustomGroups
from gleason.features.named_columns import has_column
from gleason.features.recipe import Recipe
from gleason.model.dataset import Source
from gleason.model.file import load_grader, save_grader
from gleason.model.fusion import fuse, require_one_spelling
from gleason.model.grader import Grader
from gleason.model.preparation import listed, require_choice
from gleason.report.pictures import draw_rows, recipes_text
from gleason.run.options import RunOptions
from gleason.run.outputs import write_table
from gleason.run.provenance import provenance


@dataclass(frozen=True, repr=False, eq=False)
class Model:
    """What `train` and `load` return."""

    grader: Grader
    own_groups: CustomGroups | None = None
    # Only `train` fills these two, and the model file holds neither.
    notes: tuple[str, ...] = ()
    training_cases: pd.DataFrame = field(default_factory=pd.DataFrame)
    path: Path | None = None

    def __repr__(self) -> str:
        return f"Model({' + '.join(s.recipe.name for s in self.grader.sources)}: {', '.join(self.classes)})"

    @property
    def classes(self) -> tuple[str, ...]:
        return self.grader.classes

    @property
    def recipe(self) -> Recipe:
        return self.grader.recipe

    @property
    def mpp(self) -> float | None:
        """The scale to which images are resampled, in micrometres per pixel."""
        return self.recipe.input.get("mpp")

    def cautions(self, predictions: pd.DataFrame) -> list[str]:
        """Why these grades, as `grade` returned them, should not be relied on. The report says the same."""
        share = unfamiliar_share(predictions[predictions["status"] == "ok"]) or 0
        at_chance = bool(self.grader.training.get("at_chance"))
        return [AT_CHANCE] * at_chance + [unfamiliarity_advice(share)] * (share > MANY_UNFAMILIAR)

    def save(self, path: str | Path) -> None:
        save_grader(self.grader, Path(path))

    def grade(
        self,
        *inputs: CohortSource | Sequence[CohortSource],
        out: str | Path | None = None,
        mask: str | Path | None = None,
        roi: str | int | None = None,
        series: str | int | None = None,
        mpp: float | None = None,
        treat_as: TreatAs = None,
        specimen: Specimen = "biopsy",
        guideline: Guideline = "isup",
        jobs: int | None = None,
        scheduler: str | None = None,
        cache: str | Path | bool = True,
        quiet: bool = False,
    ) -> pd.DataFrame:
        """A row per case of these files, folders or cohorts: `status`, `predicted`, `plausible` and `p_<class>`.

        With `out`, that folder gets report.html and predictions.csv; for slides also tiles.csv, cores.csv,
        patients.csv, and a page and a map of each. The other arguments are the command's options.
        """
        given = [each for one in inputs for each in listed(one)]
        require_choice("treat_as", treat_as, ("tile", "slide"))
        rules = ScoringRules.parse({"specimen": specimen, "guideline": guideline}, "grade")
        if out is not None:
            require_writable([Path(out) / REPORT, Path(out) / PREDICTIONS], given)
        options, sources = RunOptions(jobs, scheduler, cache, quiet), self.grader.sources
        extractor = Extractor(options, self.own_groups, treat_as)
        fusing = len(sources) > 1 and given
        cohorts = [cohort_of_inputs(each, mask=mask, mpp=mpp) for each in (given if fusing else [given])]
        chosen = {"roi": roi, "series": series}
        cohorts = [_with_choices(cohort, chosen) for cohort in cohorts]
        for cohort in cohorts:
            require_sound(cohort)
        asked = {"mask": mask, "mpp": mpp, "as": treat_as, "specimen": specimen, "guideline": guideline, "out": out}
        record = {} if out is None else provenance("grade", [self.path or self, *given], chosen | asked)
        if not fusing and (slides := extractor.slides(cohorts[0], self.recipe)).any():
            from gleason.api.slide_grading import SlideGrading

            grading = SlideGrading(self.grader, extractor, rules, None if out is None else Path(out), record)
            predictions, features = grading.grade(cohorts[0], slides, given)
        else:
            features = _fused(cohorts, sources, extractor) if fusing else extractor.to_grade(cohorts[0], sources[0])
            predictions = self.grader.predict(features)
        if out is not None:
            from gleason.report.grading import write_grading_report

            write_table(Path(out) / PREDICTIONS, predictions)
            draw = partial(draw_rows, sources, self.own_groups, options)
            write_grading_report(
                Path(out) / REPORT, self.grader, predictions, features, draw, record, recipes_text(sources)
            )
        return predictions


def load(path: str | Path, *, own_groups: CustomGroups | None = None) -> Model:
    """Open a model file. A model trained with `own_groups` needs the same ones again."""
    return Model(load_grader(Path(path).expanduser()), own_groups, path=Path(path))


def _with_choices(cohort: pd.DataFrame, choices: Mapping[str, object]) -> pd.DataFrame:
    """Each choice fills the empty cells of its column."""
    for column, choice in choices.items():
        if choice is not None and "image" in cohort:
            stated = cohort.get(column, pd.Series("", cohort.index))
            cohort = cohort.assign(**{column: stated.mask(stated == "", str(choice))})
        elif choice is not None and image_columns(cohort.columns):
            raise InputError(f"--{column} serves single images. For several sequences, choose in the manifest.")
    return cohort


def _fused(cohorts: list[pd.DataFrame], sources: Sequence[Source], extractor: Extractor) -> pd.DataFrame:
    """Each cohort goes to the first free source that it fits."""
    matched: list[pd.DataFrame | None] = [None] * len(sources)
    for cohort in cohorts:
        require_column(cohort, "patient")
        free = [i for i, source in enumerate(sources) if matched[i] is None and _fits(cohort, source)]
        if not free:
            wanted = "; ".join(
                WORDS[s.recipe.modality] if s.from_images else f"a table with {[*s.named, *s.extracted][0]}"
                for s in sources
            )
            raise InputError(f"{cohort.attrs['source']} fits no part of this model, which takes one each of: {wanted}.")
        matched[free[0]] = cohort.drop(columns="label", errors="ignore")
    require_one_spelling(cohorts)
    return fuse(
        [None if c is None else extractor.to_grade(c, s) for c, s in zip(matched, sources, strict=True)], sources
    )


def _fits(cohort: pd.DataFrame, source: Source) -> bool:
    computable = source.from_images and kind_of_input(cohort) == source.recipe.modality
    held = all(name in cohort for name in source.extracted)
    return (computable or held) and all(has_column(cohort, name) for name in source.named)
