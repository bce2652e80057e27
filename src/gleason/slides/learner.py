"""What every slide learner offers: `fit` to bags of tiles, and a stored scorer that turns a bag into a score."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from pydantic import Field

from gleason.core.grades import Task, in_order
from gleason.core.scoring import ScoringRules
from gleason.core.settings import Settings
from gleason.learn.base import Sample
from gleason.learn.pipeline import Classifier, OutOfFold, Supervision
from gleason.learn.stored import Stored
from gleason.slides.bag import Bag
from gleason.slides.scores import ScoredSlide

SLIDE_LEARNERS = {
    "pattern-map": "gleason.slides.map_learner:PatternMapLearner",
    "pooled": "gleason.slides.pooled_learner:PooledLearner",
}

FitInstances = Callable[[Sample, Supervision | None], tuple[Classifier, OutOfFold]]  # as the recipe says


@dataclass(frozen=True)
class Bags:
    """The cases to learn from. A tile or a lesion is a bag of one, and is its row of `values`."""

    names: tuple[str, ...]
    values: np.ndarray  # (cases, features); of a slide, the mean of its tiles
    labels: np.ndarray  # texts, as people gave them
    patients: np.ndarray
    slides: Mapping[int, Bag]  # the larger bags, by their place among the cases
    task: Task
    sites: np.ndarray | None = None
    needs_scorer: bool = True  # not in a fold that is judged on tiles alone

    def as_sample(self) -> tuple[Sample, list[str]]:
        """A row for each case; and the classes."""
        classes = in_order(self.labels)
        labels = pd.Index(classes).get_indexer(pd.Index(self.labels))
        return Sample(self.values, self.names, labels, self.patients, np.ones(len(labels)), self.sites), classes


class SlideScorer(Stored, ABC):
    @abstractmethod
    def predict(
        self, classifier: Classifier, classes: tuple[str, ...], values: np.ndarray, bag: Bag, rules: ScoringRules
    ) -> ScoredSlide:
        """`values` are the features of the bag's tiles, and `classes` those of `classifier`."""


class SlideFit(NamedTuple):
    classes: list[str]  # of tiles
    classifier: Classifier
    out_of_fold: OutOfFold
    scorer: SlideScorer | None  # None where these classes can make no score


class SlideLearner(Settings):
    """The `slide_learner` section of a recipe."""

    sensitivity: float = Field(0.96, gt=0, le=1)  # the share of small cancers that are not called benign

    @abstractmethod
    def fit(self, bags: Bags, fit_instances: FitInstances, seed: int) -> SlideFit:
        """Whatever is calibrated or thresholded answers to labels that people gave, never to inferred ones."""
