"""A slide learner for scores: multiple-instance learning, with thresholds that are set on held-out slides."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from pydantic import Field, PositiveFloat
from scipy.special import expit, logit, softmax

from gleason.core.grades import BENIGN, LABELS
from gleason.learn.base import Sample
from gleason.learn.folds import assign_folds
from gleason.learn.learners.logistic import LinearScorer
from gleason.learn.pipeline import Classifier, OutOfFold
from gleason.learn.uncertainty.calibration import TemperatureCalibrator
from gleason.learn.uncertainty.conformal import conformal_threshold
from gleason.slides.bag import Bag
from gleason.slides.detection import FOCUS_TILES, LEAST_FLAGGED, RARELY, Detector, Evidence, window_means
from gleason.slides.grid import TileGrid
from gleason.slides.learner import Bags, FitInstances, SlideFit
from gleason.slides.map_learner import MapScorer, PatternMapLearner
from gleason.slides.pattern_map import highest_evidence
from gleason.slides.pooling import Lessons, scores_of, train
from gleason.slides.weak_labels import LEAST_CANCER_SHARE

FOLDS = 4
JUDGED_SLIDES = 2000  # more would hardly move a threshold
COVERAGE = 0.9
TOLERANCE = 0.03  # of AUC, by which a weaker ridge must do better: few patients flatter it
CALIBRATION_TILES, CALIBRATION_ROUNDS, SLOPES = 50_000, 20, (0.5, 20)
WINDOW_SIGMA = 0.7  # in tiles: a focus of two by two gets twice the mean of one stray tile
IMPLANTS = 200
STRETCH = 10  # of the evidence, so that the ridge of the logistic regression is slight

Mapped = tuple[TileGrid, np.ndarray]  # a slide's grid, and its tiles' out-of-fold probabilities


def can_pool(slides: Mapping[int, Bag], labels: np.ndarray) -> bool:
    return BENIGN in labels and any(bag.annotated is None and labels[at] != BENIGN for at, bag in slides.items())


class PooledLearner(PatternMapLearner):
    """It needs slides with a score alone, and benign ones. Without either, it works as its base does."""

    C: tuple[PositiveFloat, ...] = Field((8.0, 80.0, 800.0), min_length=1)  # to choose from; the ridge is features / C

    def fit(self, bags: Bags, fit_instances: FitInstances, seed: int) -> SlideFit:
        if not can_pool(bags.slides, bags.labels):
            return super().fit(bags, fit_instances, seed)
        slides, costs = Lessons(bags, seed), sorted(self.C)
        folds = assign_folds(np.array([LABELS.index(label) for label in slides.labels]), slides.patients, FOLDS, seed)
        taught = folds != np.arange(folds.max() + 2)[:, None]  # the last model learns from all
        say = np.tile(taught * slides.say(), (len(costs), 1))
        ridge = len(bags.names) / np.outer(costs, np.maximum(taught.sum(axis=1), 1)).ravel()
        shape = len(slides.classes), len(bags.names)
        weights = train(slides.lesson, say, ridge, shape, seed).reshape(shape[0], len(costs), len(taught), -1)

        judged = slides.some(JUDGED_SLIDES, seed)
        truth = slides.patterns[judged, 0]
        held_out = [scores_of(weights[:, :, folds[at]], slides.standardised(at)) for at in judged]
        trials = [_Trial.of([tiles[:, model] for tiles in held_out], truth) for model in range(len(costs))]
        highest = max(trial.auc for trial in trials)
        best, trial = next((at, each) for at, each in enumerate(trials) if each.auc >= highest - TOLERANCE)

        chosen = trial.slope * weights[:, best, -1].astype(float)
        chosen[1:, -1] += trial.shift
        classifier = Classifier(
            slides.inputs,
            LinearScorer(slides.standardise, chosen[:, :-1].T, chosen[:, -1]),
            TemperatureCalibrator(1.0),
            *slides.familiarity(folds, seed),
            shrinkage=None,
            conformal_cutoff=conformal_threshold(trial.answers, truth, COVERAGE),
            tuned=costs[best],
            notes=(),
        )
        sample = Sample(np.empty((len(judged), 0)), (), truth, slides.patients[judged], np.ones(len(judged)))
        scorer = self._calibrated(slides, judged, trial.chances, seed)
        return SlideFit(
            slides.classes, classifier, OutOfFold(trial.answers, sample, trial.answers, trial.answers), scorer
        )

    def _calibrated(self, slides: Lessons, judged: np.ndarray, chances: list[np.ndarray], seed: int) -> MapScorer:
        """From the out-of-fold probabilities of these slides' tiles."""
        labels = slides.labels[judged]
        telling = [e if label == BENIGN else _tumour(e) for e, label in zip(chances, labels, strict=True)]
        owner, tiles = np.arange(len(judged)).repeat(list(map(len, telling))), np.concatenate(telling, dtype=float)
        scorer = self.scorer(tiles, slides.classes, labels[owner].astype(str), owner, seed)
        grids = list(map(slides.grid, judged))
        benign, cancer = (
            [(grid, chances[at]) for at in np.flatnonzero(side) if (grid := grids[at])]
            for side in (labels == BENIGN, labels != BENIGN)
        )
        if not (benign and cancer):  # one side is lone tiles
            return scorer
        tumours = [each for each, label in zip(telling, labels, strict=True) if label != BENIGN]
        targets = self.sensitivity, self.false_scores
        return replace(
            scorer, detector=PooledDetector.on_slides(scorer.detector, benign, cancer, tumours, targets, seed)
        )


@dataclass(frozen=True)
class _Trial:
    """What models under one ridge said of the slides that they had not seen."""

    slope: float  # of all scores
    shift: float  # of the patterns' scores
    chances: list[np.ndarray]  # (tiles, classes) of each slide
    answers: np.ndarray  # (slides, classes)
    auc: float  # the mean over the primary patterns, and benign

    @classmethod
    def of(cls, scores: list[np.ndarray], truth: np.ndarray) -> Self:
        from sklearn.metrics import roc_auc_score

        slope, shift = _tile_calibration([tiles[1:].max(axis=0) - tiles[0] for tiles in scores], truth > 0)
        unit = np.eye(len(scores[0]), dtype=np.float32)
        chances = [softmax(slope * tiles.T + shift * (1 - unit[0]), axis=1).clip(1e-9) for tiles in scores]
        answers = np.array(list(map(_answer, chances)), float)
        aucs = [roc_auc_score(truth == each, answers[:, each]) for each in np.unique(truth)]
        return cls(slope, shift, chances, answers, float(np.mean(aucs)))


def _tile_calibration(margins: list[np.ndarray], has_cancer: np.ndarray) -> tuple[float, float]:
    """The slope and shift that make tiles' margins log odds, since a strong ridge ranks well and is too timid.

    Benign slides show what benign tiles score. The others mix those with cancer, which expectation-maximisation parts.
    """
    every = sum(map(len, margins)) // CALIBRATION_TILES + 1
    belief = np.concatenate([each >= np.quantile(each, 0.8) for each in margins])[::every]
    mixed, margin = has_cancer.repeat(list(map(len, margins)))[::every], np.concatenate(margins)[::every]
    design, belief, line = np.column_stack([margin, np.ones(len(margin))]), belief * mixed, np.array([1.0, 0.0])
    for _ in range(CALIBRATION_ROUNDS):
        chances = expit(design @ line)
        curvature = (design.T * (chances * (1 - chances) + 0.01)) @ design + 1e-6 * np.eye(2)
        line += np.linalg.solve(curvature, design.T @ (belief.clip(0.002, 0.998) - chances))
        line[0] = line[0].clip(*SLOPES)
        share = belief[mixed].mean().clip(LEAST_CANCER_SHARE, 1 - LEAST_CANCER_SHARE)
        belief = mixed * expit(design @ line + logit(share) - logit(share * mixed.mean()))
    return float(line[0]), float(line[1])


def _tumour(chances: np.ndarray) -> np.ndarray:
    """The tiles that are likelier cancer than not, and at least the three most suspicious."""
    return chances[np.argsort(chances[:, 0])[: max(int((chances[:, 0] < 0.5).sum()), 3)]]


def _answer(chances: np.ndarray) -> np.ndarray:
    """A slide's probabilities of the classes, from its tiles'."""
    cancer = chances[:, 1:].sum(axis=1)
    pooled, shares = cancer @ cancer / cancer.sum(), cancer @ chances[:, 1:]
    return np.append(1 - pooled, pooled * shares / shares.sum()).clip(0, 1)


@dataclass(frozen=True)
class PooledDetector(Detector, tag="pooled-detector"):
    """Cancer counts by the pooled probability of its core, however it is strewn. A compact focus is flagged besides."""

    def evidence(self, cancer: np.ndarray, tissue: np.ndarray, tile_cells: int, slide_tiles: float) -> Evidence:
        mass = cancer * tissue / tile_cells**2
        pooled = (mass * cancer).sum() / (mass.sum() + 1)  # the 1 keeps a lone tile under a half
        firm = np.minimum(cancer, pooled) * (tissue > 0)
        means, _ = window_means(cancer, tissue, WINDOW_SIGMA * tile_cells)
        return Evidence(np.maximum(np.minimum(means, 2 * cancer), firm), firm)  # a clean cell beside a focus is clean

    @classmethod
    def on_slides(
        cls,
        start: Detector,
        benign: Sequence[Mapped],
        cancer: Sequence[Mapped],
        tumours: Sequence[np.ndarray],
        targets: tuple[float, float],
        seed: int,
    ) -> Self:
        """`tumours` are the tiles that look like cancer on each slide with it. For `targets`, see `Detector.fit`."""
        from sklearn.linear_model import LogisticRegression

        (sensitivity, false_scores), detector, usual = targets, cls(**vars(start)), start.benign[0]
        (local, firm), (of_cancers, firm_of_cancers), (of_foci, _) = (
            np.transpose([highest_evidence(*each, detector) for each in slides])
            for slides in (benign, cancer, _with_foci(benign, tumours, np.random.default_rng(seed)))
        )
        odds = LogisticRegression(class_weight="balanced")
        odds.fit(STRETCH * np.append(firm, firm_of_cancers)[:, None], [False] * len(benign) + [True] * len(cancer))
        intercept, slope = float(odds.intercept_[0]), STRETCH * float(odds.coef_[0, 0])
        intercept, slope, even = (intercept, slope, -intercept / slope) if slope > 0 else (0.0, 0.0, 1.0)
        counted_above = min(max(np.quantile(firm, 1 - false_scores), even), 1)
        enough = max(np.quantile(local, RARELY), usual + LEAST_FLAGGED * (1 - usual))
        cleared_below = min(counted_above, enough, *(np.quantile(e, 1 - sensitivity) for e in (of_foci, of_cancers)))
        return replace(
            detector,
            cleared_below=float(cleared_below),
            counted_above=float(counted_above),
            log_odds=(intercept, 0.0, slope),
            sensitivity=float(np.mean(of_foci >= cleared_below)),
            specificity=float(np.mean(local < cleared_below)),
        )


def _with_foci(
    benign: Sequence[Mapped], tumours: Sequence[np.ndarray], random: np.random.Generator
) -> Iterator[Mapped]:
    """Benign slides, each with a small focus of another slide's tumour put in."""
    for side in np.resize(FOCUS_TILES, IMPLANTS):
        (grid, chances), tumour = benign[random.choice(len(benign))], tumours[random.choice(len(tumours))]
        overlap = len(chances) * grid.tile_cells**2 / max(float(grid.tissue.sum()), 1)
        distances = ((grid.positions - random.choice(grid.positions) - 0.4 * grid.tile_cells) ** 2).sum(axis=1)
        focus, chances = np.argsort(distances)[: round(side**2 * overlap)], chances.copy()
        chances[focus] = random.choice(tumour, len(focus))
        yield grid, chances
