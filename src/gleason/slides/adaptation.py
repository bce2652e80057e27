"""A slide scorer for a classifier that was adapted, since its thresholds were fitted to other probabilities."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from gleason.core.errors import InputError
from gleason.core.grades import BENIGN, CANCER
from gleason.learn.adaptation.evidence import Evidence
from gleason.slides.detection import Detector
from gleason.slides.instances import JUDGED_SHARE
from gleason.slides.learner import SlideLearner, SlideScorer
from gleason.slides.map_learner import MapScorer, PatternMapLearner
from gleason.slides.weak_labels import pattern_shares

# Of benign tissue, of cancer, or of one pattern.
LEAST_PATIENTS, LEAST_TILES = 5, 10
AMPLE_PATIENTS, AMPLE_TILES = 15, 100


def adapted_scorer(
    scorer: SlideScorer,
    learner: SlideLearner,
    classes: Sequence[str],
    held_out: np.ndarray,
    given: np.ndarray,
    evidence: Evidence,
    seed: int,
) -> MapScorer:
    """`held_out` are the adapted probabilities of the evidence's tiles, and `given` their class, `cancer` or nothing.

    With ample tiles the detector is fitted anew. With some, each of its thresholds takes the more cautious of its old
    and new value. With few, it stays, and claims no sensitivity.
    """
    if not isinstance(scorer, MapScorer) or not isinstance(learner, PatternMapLearner):
        raise InputError("this model's slide learner cannot be adapted. Train it again, with your cases among its own.")
    # A scored slide's most suspicious tiles stand for its score, as in training.
    suspicious = pd.Series(held_out[:, 0]).groupby(evidence.groups).rank(pct=True).to_numpy() <= JUDGED_SHARE
    rows = (given != "") & (suspicious | ~evidence.diluted[evidence.labels])

    def has(names: Sequence[str], patients: int, tiles: int) -> bool:
        own = rows & np.isin(given, names)
        return own.sum() >= tiles and len(np.unique(evidence.patients[own])) >= patients

    old, sides = scorer.detector, ([BENIGN], [CANCER, *classes[1:]])
    # Another kind of detector has thresholds from whole slides, which a few cases cannot replace.
    if type(old) is not Detector or not all(has(names, LEAST_PATIENTS, LEAST_TILES) for names in sides):
        return replace(scorer, detector=replace(old, sensitivity=None, specificity=None))
    chances, target = held_out[rows] @ pattern_shares(classes)[1], max(learner.sensitivity, old.sensitivity or 0)
    targets = target, learner.false_scores
    detector = Detector.fit(chances, given[rows] != BENIGN, evidence.patients[rows], targets, seed)
    if not all(has(names, AMPLE_PATIENTS, AMPLE_TILES) for names in sides):
        detector = replace(
            detector,
            cleared_below=min(detector.cleared_below, old.cleared_below),
            counted_above=max(detector.counted_above, old.counted_above),
            benign=(detector.benign[0], max(detector.benign[1], old.benign[1])),
            log_odds=old.log_odds,
            sensitivity=min(detector.sensitivity or 0, target),
            specificity=None,
        )
    each_pattern = all(has([name], LEAST_PATIENTS, LEAST_TILES) for name in classes[1:])
    if not each_pattern and not has([CANCER], LEAST_PATIENTS, LEAST_TILES):  # some pattern was never tested
        detector = replace(detector, sensitivity=None)
    if scorer.confusion is None or not each_pattern:
        return replace(scorer, detector=detector)
    rows &= given != CANCER
    confusion = learner.scorer(held_out[rows], list(classes), given[rows], evidence.patients[rows], seed).confusion
    return replace(scorer, detector=detector, confusion=confusion)
