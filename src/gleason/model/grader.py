"""A trained grader: features in, grades out."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from gleason.cohort.cohort import Cohort
from gleason.cohort.patients import Split, patients_of
from gleason.cohort.spelling import RENAMED_PREFIX
from gleason.cohort.targets import require_two_classes
from gleason.core.errors import InputError
from gleason.core.features import without_features
from gleason.core.grades import LABELS, SET_SEPARATOR, Task, in_order
from gleason.core.scoring import ScoringRules
from gleason.features.recipe import Recipe
from gleason.features.source import Source, features_of
from gleason.features.table import FeatureTable
from gleason.learn.base import Sample
from gleason.learn.decision import at_prevalence
from gleason.learn.fusion import FusedClassifier, fit_fused
from gleason.learn.learners.estimator import CustomEstimator
from gleason.learn.pipeline import Classifier, OutOfFold, Prediction, Supervision, fit_classifier
from gleason.model.card_facts import CardFacts
from gleason.model.dataset import Dataset
from gleason.model.decisions import assumed_shares, at_sensitivity, first_positive
from gleason.model.harmonisation import Harmonisation
from gleason.run.threads import one_thread
from gleason.slides.bag import Bag
from gleason.slides.learner import Bags, SlideScorer
from gleason.slides.scores import ScoredSlide, require_benign_class

PROBES = 4
SLIDE_COLUMNS = ["predicted", "grade_group", "plausible", "cancer_mm2", "pct_G3", "pct_G4", "pct_G5"]  # at the least
TEXTS = ("predicted", "grade_group", "plausible", "minor_pattern", "possible_pattern", "highest_core", "page")
COUNTS = ("cores", "fold")
CHANCES = [f"p_{name}" for name in LABELS]  # each would be read as a model's own
ADDED_TO_SLIDES = re.compile(r"page|agreement|scanned_mpp|(graded|ink|blur|unreadable|other|background)_mm2")


@dataclass(frozen=True)
class Grader:
    sources: tuple[Source, ...]
    classes: tuple[str, ...]
    task: Task
    classifier: Classifier | FusedClassifier
    training: Mapping[str, Any]  # counts alone: no id and no path
    probes: np.ndarray  # made-up rows, on which a model file checks itself
    slide_scorer: SlideScorer | None = None
    harmonisations: tuple[Harmonisation, ...] = ()  # of the sources whose recipes have `combat`
    prevalence: float | None = None  # among the cases of one call to `grade`; never stored
    card: CardFacts = field(default_factory=CardFacts)

    @property
    def recipe(self) -> Recipe:
        return self.sources[0].recipe

    @property
    def features(self) -> tuple[str, ...]:
        return features_of(self.sources)

    def values(self, table: pd.DataFrame) -> np.ndarray:
        values = table[list(self.features)].to_numpy(float)
        for harmonise in self.harmonisations:
            values = harmonise(Cohort(table), values)
        return values

    def infer(self, usable: pd.DataFrame) -> Prediction:
        with one_thread():
            found = self.classifier.predict(self.values(usable))
        if self.prevalence is None:
            return found
        fitting = self.recipe.fitting if len(self.sources) == 1 else None
        assumed = assumed_shares(self.classes, self.training["cases"], fitting)
        moved = at_prevalence(found.probabilities, assumed, first_positive(self.classes), self.prevalence)
        return replace(found, probabilities=moved)

    def predict(self, table: FeatureTable, rules: ScoringRules) -> "Predictions":
        """Every case's answer: a bag of one gets the classifier's, and a slide the slide scorer's."""
        rows, names = table.rows.reset_index(drop=True), np.array(self.classes)
        single = rows[(rows["status"] == "ok") & ~table.is_slide]
        answers, scores = [], pd.DataFrame()
        if len(single):
            found, scores = self.infer(single), pd.DataFrame(index=table.rows.index[single.index])
            scores[list(self.classes)] = found.scores
            for each in self.harmonisations:
                rows.loc[single.index, "message"] += " " + pd.Series(each.remarks(Cohort(single)), single.index)
                rows["message"] = rows["message"].str.strip()
            columns = {"predicted": names[found.predicted]}
            columns["plausible"] = np.array([SET_SEPARATOR.join(names[row]) for row in found.plausible])
            columns |= {f"p_{name}": chances for name, chances in zip(names, found.probabilities.T, strict=True)}
            answers.append(pd.DataFrame(columns | {"unfamiliarity": found.unfamiliarity}, single.index))
        slides = {at: self._score(bag, self.values(rows.iloc[[at]])[0], rules) for at, bag in table.bags().items()}
        if slides:
            answers.append(pd.DataFrame([each.summary for each in slides.values()], list(slides)))
        always = SLIDE_COLUMNS if table.slides else ["predicted", "plausible", *(f"p_{name}" for name in names)]
        reserved = [*CHANCES, *(filter(ADDED_TO_SLIDES.fullmatch, rows.columns) if table.slides else ())]
        answered = with_answers(rows, pd.concat(answers or [pd.DataFrame(columns=always)]), reserved)
        return Predictions(table, answered.set_axis(table.rows.index), scores, slides)

    def require_slide_scorer(self) -> SlideScorer:
        require_benign_class(self.classes)
        if self.harmonisations or self.prevalence is not None:
            asked = "a model with `combat`" if self.harmonisations else "--prevalence"
            raise InputError(f"{asked} serves tiles, lesions and table rows, and no slides.")
        if self.slide_scorer is None:
            raise InputError("the model cannot score a slide: it did not learn from tiles.")
        if self.recipe.input.get("in_pixels"):
            raise InputError(
                "the model cannot score a slide: it has no scale, so the size of its tiles on a slide is unknown. "
                "Train it with an `mpp` column or --mpp, or grade each image as one tile with --as tile."
            )
        return self.slide_scorer

    def _score(self, bag: Bag, of_case: np.ndarray, rules: ScoringRules) -> ScoredSlide:
        scorer, values = self.require_slide_scorer(), bag.instances(self.features, of_case)
        assert isinstance(self.classifier, Classifier)
        with one_thread():
            return scorer.predict(self.classifier, self.classes, values, bag, rules)


@dataclass(frozen=True)
class Predictions:
    table: FeatureTable  # what was graded
    rows: pd.DataFrame  # its rows, with answers in place of features
    scores: pd.DataFrame  # of the usable bags of one, before calibration
    slides: Mapping[int, ScoredSlide]  # by their place among the rows

    def as_cohort(self) -> FeatureTable:
        """The answers, without the slides' tiles."""
        return replace(self.table, rows=self.rows, slides=dict.fromkeys(self.table.slides))


def with_answers(table: pd.DataFrame, answers: pd.DataFrame, reserved: Iterable[str] = ()) -> pd.DataFrame:
    """The cohort's columns beside `answers`, which are empty for the rows that they lack.

    A column of the cohort gives way if it is named like an answer, or `reserved`.
    """
    given = without_features(table)
    given = given.rename(columns={name: RENAMED_PREFIX + name for name in (*answers, *reserved)})
    return pd.concat([given, blanked(answers.reindex(table.index))], axis=1)


def blanked(answers: pd.DataFrame) -> pd.DataFrame:
    """With empty texts and counts where a case has no answer of that kind."""
    texts = {name: answers[name].fillna("").astype(str) for name in TEXTS if name in answers}
    counts = [name for name in COUNTS if pd.api.types.is_numeric_dtype(answers.get(name))]
    return answers.assign(**texts, **{name: answers[name].astype("Int64") for name in counts})


def train_grader(
    dataset: Dataset, split: Split = "patient", seed: int = 0, for_slides: bool = True
) -> tuple[Grader, OutOfFold]:
    """The grader, and the out-of-fold answers on which it was tuned and calibrated. All learning starts here."""
    table = dataset.table.usable
    rows, recipe = table.rows, dataset.recipe
    labels = rows[table.given_label if dataset.with_slides else "label"]
    if rows.empty:
        raise InputError(f"no case could be used. The first: {dataset.table.rows['message'].iloc[0]}")
    if not table.slides:
        require_two_classes(labels, "the training data")
    values = rows[list(dataset.features)].to_numpy(float)
    harmonisations = tuple(_harmonisations(dataset, table, values))
    for harmonise in harmonisations:
        values = harmonise(table, values)
    sites = pd.factorize(rows["site"], sort=True, use_na_sentinel=False)[0] if "site" in rows else None
    cases = values, labels.to_numpy(object), patients_of(rows, split), table.bags()
    bags = Bags(dataset.features, *cases, dataset.task, sites, for_slides)
    fits = [partial(_fit, source.recipe, dataset.estimator, seed) for source in dataset.sources]
    classifier: Classifier | FusedClassifier
    (sample, classes), scorer = bags.as_sample(), None
    with one_thread():  # sums in another order would make results depend on the number of cores
        if len(fits) > 1:
            classifier, out_of_fold = fit_fused(sample, fits, recipe.fitting.coverage)
        elif bags.slides or recipe.of_tiles:
            asked = {"sensitivity": dataset.sensitivity} if dataset.sensitivity else {}
            if dataset.estimator is not None and recipe.slide_learner.get("kind") == "pooled":
                raise InputError("the slide learner `pooled` takes no estimator. Use a recipe with `pattern-map`.")
            learner = recipe.build_slide_learner().model_copy(update=asked)
            classes, classifier, out_of_fold, scorer = learner.fit(bags, fits[0], seed)
        else:
            classifier, out_of_fold = fits[0](sample)
    if dataset.sensitivity and not dataset.with_slides:
        classifier = at_sensitivity(classifier, classes, out_of_fold, dataset.sensitivity)
    training = {
        "cases": {name: int((labels == name).sum()) for name in in_order(labels)},
        "patients": rows["patient"].nunique() if "patient" in rows else None,
        "sites": rows["site"].nunique() if "site" in rows else None,
        "split": split,
        "seed": seed,
    }
    probes = _probes(values, seed)
    grader = Grader(dataset.sources, tuple(classes), dataset.task, classifier, training, probes, scorer)
    return replace(grader, harmonisations=harmonisations), out_of_fold


def _harmonisations(dataset: Dataset, table: FeatureTable, values: np.ndarray) -> Iterator[Harmonisation]:
    stop = 0
    for source in dataset.sources:
        start, stop = stop, stop + len(source.features)
        if source.recipe.combat and dataset.with_slides:
            raise InputError(f"the recipe {source.recipe.name} has `combat`, which serves no slides. Remove it.")
        if source.recipe.combat:
            yield Harmonisation.fit(source, range(start, stop), table, values)


def _fit(
    recipe: Recipe, estimator: Any, seed: int, sample: Sample, supervision: Supervision | None = None
) -> tuple[Classifier, OutOfFold]:
    learner = recipe.build_learner() if estimator is None else CustomEstimator(estimator=estimator)
    return fit_classifier(sample, recipe.build_selectors(), learner, recipe.fitting, seed, supervision)


def _probes(values: np.ndarray, seed: int) -> np.ndarray:
    """Rows drawn about the features' means, so that they exercise the model and describe no patient."""
    some = np.ma.masked_invalid(values[:: len(values) // 1000 + 1])
    noise = np.random.default_rng(seed).normal(size=(PROBES, values.shape[1]))
    return some.mean(axis=0).filled(0) + noise * some.std(axis=0).filled(0) / 2
