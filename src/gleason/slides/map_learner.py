"""The default slide learner: a classifier of tiles, a detector of cancer, and the confusion between patterns."""

from dataclasses import dataclass, replace

import numpy as np
from pydantic import Field

from gleason.core.errors import InputError
from gleason.core.grades import BENIGN, CANCER, INSIGNIFICANT, SIGNIFICANT
from gleason.core.scoring import ScoringRules
from gleason.learn.pipeline import Classifier
from gleason.learn.stored import require
from gleason.slides.bag import Bag
from gleason.slides.detection import Detector
from gleason.slides.instances import instances_of
from gleason.slides.learner import Bags, FitInstances, SlideFit, SlideLearner, SlideScorer
from gleason.slides.mixture import Confusion
from gleason.slides.scores import ScoredSlide, score_slide
from gleason.slides.weak_labels import pattern_shares

TILES_AT_ONCE = 4096
MOST_CLEARED = 0.5  # the probability of cancer above which a model of scores alone never clears tissue


@dataclass(frozen=True)
class MapScorer(SlideScorer, tag="pattern-map"):
    detector: Detector
    confusion: Confusion | None

    def __post_init__(self) -> None:
        require(
            isinstance(self.detector, Detector) and isinstance(self.confusion, Confusion | None),
            "the slide scorer is damaged",
        )

    def predict(
        self, classifier: Classifier, classes: tuple[str, ...], values: np.ndarray, bag: Bag, rules: ScoringRules
    ) -> ScoredSlide:
        found = [
            classifier.predict(values[at : at + TILES_AT_ONCE].astype(float))
            for at in range(0, len(values), TILES_AT_ONCE)
        ]
        names, shares = pattern_shares(classes)
        probabilities = (
            np.concatenate([_unblurred(e.probabilities, classifier.calibrate(e.scores)) for e in found]) @ shares
        )
        unfamiliarity = np.concatenate([each.unfamiliarity for each in found])
        return score_slide(bag, probabilities, tuple(names), unfamiliarity, self.detector, self.confusion, rules)


class PatternMapLearner(SlideLearner):
    false_scores: float = Field(0.07, ge=0, lt=1)  # the share of benign cores that may be given a score

    def fit(self, bags: Bags, fit_instances: FitInstances, seed: int) -> SlideFit:
        sample, labels = instances_of(bags, seed)
        if len(labels.classes) < 2:
            raise InputError(f"the training data has only the class {labels.classes[0]}. A grader needs two or more.")
        classifier, out_of_fold = fit_instances(sample, labels)
        if not bags.needs_scorer or BENIGN not in labels.classes or {SIGNIFICANT, INSIGNIFICANT} & set(labels.classes):
            return SlideFit(labels.classes, classifier, out_of_fold, None)
        # A scored slide's most suspicious tiles stand for its score.
        rows = labels.known.copy()
        rows[np.concatenate(labels.suspicious(-out_of_fold.probabilities[:, 0]))] = True
        chances, given = (
            _unblurred(out_of_fold.probabilities, out_of_fold.unshrunk)[rows],
            labels.given[rows].astype(str),
        )
        # With one benign patient, their fold knew no benign tissue. That says nothing of what the classifier misses.
        if (untested := (given == BENIGN) & (out_of_fold.unshrunk[rows, 0] == 0)).any():
            chances[untested] = classifier.predict(sample.values[rows][untested]).probabilities
        scorer = self.scorer(chances, labels.classes, given, sample.patients[rows], seed)
        if not labels.known.all() and scorer.detector.cleared_below > MOST_CLEARED:
            # Those tiles are clearer than a small focus is, so they would set the threshold too high.
            scorer = replace(scorer, detector=replace(scorer.detector, cleared_below=MOST_CLEARED, specificity=None))
        return SlideFit(labels.classes, classifier, out_of_fold, scorer)

    def scorer(
        self, chances: np.ndarray, classes: list[str], given: np.ndarray, patients: np.ndarray, seed: int
    ) -> MapScorer:
        """From tiles' out-of-fold probabilities of `classes`, and the labels that people gave them or their slides."""
        names, shares = pattern_shares(classes)
        chances, is_cancer = chances @ shares, given != BENIGN
        detector = Detector.fit(chances, is_cancer, patients, (self.sensitivity, self.false_scores), seed)
        if CANCER in names:
            return MapScorer(detector, None)
        kinds, kind = np.unique(given[is_cancer], return_inverse=True)
        stated = pattern_shares([*kinds.tolist(), *names])[1][kind, 1:]
        groups = patients[is_cancer] * len(kinds) + kind
        return MapScorer(detector, Confusion.fit(tuple(names[1:]), chances[is_cancer, 1:], stated, groups))


def _unblurred(probabilities: np.ndarray, unshrunk: np.ndarray) -> np.ndarray:
    """Cancer keeps its shrunk probability. Its patterns do not, or unfamiliar tissue would seem a mixture."""
    cancer = unshrunk[:, 1:] + 1e-12
    return np.column_stack([probabilities[:, 0], cancer * ((1 - probabilities[:, 0]) / cancer.sum(axis=1))[:, None]])
