"""The default slide learner: a classifier of tiles, and the evidence that their map must show."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from gleason.core.errors import InputError
from gleason.core.scoring import ScoringRules, highest_label
from gleason.learn.pipeline import Classifier
from gleason.slides.evidence import DRIFT, choose_evidence, pattern_shares
from gleason.slides.grid import TileGrid
from gleason.slides.instances import instances_of
from gleason.slides.learner import Bags, FitInstances, SlideFit, SlideLearner, SlideScorer
from gleason.slides.pattern_map import map_patterns
from gleason.slides.scores import ScoredSlide

TILES_AT_ONCE = 4096
MAX_WIDENING = 4  # of the draws, on a slide that is unlike the training data


@dataclass(frozen=True)
class MapScorer(SlideScorer, tag="pattern-map"):
    evidence: Mapping[str, float]

    def predict(
        self, classifier: Classifier, classes: tuple[str, ...], values: np.ndarray, grid: TileGrid, rules: ScoringRules
    ) -> ScoredSlide:
        found = [
            classifier.predict(values[at : at + TILES_AT_ONCE].astype(float))
            for at in range(0, len(values), TILES_AT_ONCE)
        ]
        names, shares = pattern_shares(classes)
        probabilities = np.concatenate([each.probabilities for each in found]) @ shares
        unfamiliarity = float(np.median(np.concatenate([each.unfamiliarity for each in found])))
        drift = self.evidence.get(DRIFT, 0.0) * min(np.fmax(unfamiliarity, 1), MAX_WIDENING)
        patterns = map_patterns(grid, probabilities, names, {**self.evidence, DRIFT: drift})
        cores = [areas.summary(rules) for areas in patterns.cores]
        summary = patterns.areas.summary(rules) | {
            "cores": len(cores),
            "highest_core": highest_label(core["predicted"] for core in cores),
            "suspicious_mm2": float(grid.tissue[patterns.suspicious].sum() * grid.cell_mm2),
            "unfamiliarity": unfamiliarity,
        }
        return ScoredSlide(patterns, probabilities, summary, cores)


class PatternMapLearner(SlideLearner):
    def fit(self, bags: Bags, fit_instances: FitInstances, seed: int) -> SlideFit:
        sample, labels = instances_of(bags, seed)
        if len(labels.classes) < 2:
            raise InputError(f"the training data has only the class {labels.classes[0]}. A grader needs two or more.")
        classifier, out_of_fold = fit_instances(sample, labels)
        # A scored slide's most suspicious tiles stand for its score.
        chances, rows = out_of_fold.probabilities, labels.known.copy()
        rows[np.concatenate(labels.suspicious(-chances[:, 0]))] = True
        evidence = choose_evidence(chances[rows], labels.classes, labels.given[rows], sample.patients[rows])
        return SlideFit(labels.classes, classifier, out_of_fold, MapScorer(evidence))
