"""Labels for tiles from the scores of their slides, by expectation-maximisation.

A benign slide holds benign tiles only. A slide scored 4+3 holds benign tiles and patterns 4 and 3, in unknown shares
of which pattern 4 has the larger. A linear model and each slide's shares are estimated in turn. The model that judges
a tile is fitted without that tile's patient, or it would recognise the slide and repeat its own first guess.
"""

from collections.abc import Sequence

import numpy as np

from gleason.core.errors import InputError
from gleason.core.grades import BENIGN, GROUP_OF_SCORE, LABELS, PATTERNS, in_order
from gleason.learn.folds import assign_folds

ROUNDS = 6
FOLDS = 4
SHARE_STEPS = 10
RIDGE_C = 0.02
SHARPNESS = 3  # soft labels and the ridge both flatten the likelihood, and would blur the classes round by round
LEAST_CANCER_SHARE = 0.1
LEAST_SECONDARY_SHARE = 0.15  # of the cancer
USUAL_SHARES = {1: [1.0], 2: [0.65, 0.35]}  # of one pattern, and of two
# The commonest score of each group. Where a slide is in fact 3+5, say, its tiles' labels are noise.
SCORE_OF_GROUP = {"GG1": "3+3", "GG2": "3+4", "GG3": "4+3", "GG4": "4+4", "GG5": "4+5"}


def patterns_of(label: str) -> tuple[str, ...]:
    """The patterns that a slide with this label holds, commonest first.

    >>> patterns_of("4+3"), patterns_of("GG1"), patterns_of("benign")
    (('G4', 'G3'), ('G3',), ())
    """
    score = SCORE_OF_GROUP.get(label, label)
    if score in GROUP_OF_SCORE:
        return tuple(dict.fromkeys([f"G{score[0]}", f"G{score[2]}"]))
    if label not in (BENIGN, "cancer", *PATTERNS):
        raise InputError(f"a slide labelled '{label}' does not say what its tissue is. Give its score or grade group.")
    return () if label == BENIGN else (label,)


def infer_tile_labels(
    values: np.ndarray, labels: np.ndarray, known: np.ndarray, slides: np.ndarray, patients: np.ndarray, seed: int
) -> np.ndarray:
    """A label for each tile. Where `known`, `labels` is the tile's own, and stays; elsewhere it is its slide's."""
    known = known | (labels == BENIGN)
    if known.all():
        return labels
    classes = in_order([BENIGN, *(pattern for label in set(labels) for pattern in patterns_of(label))])
    bags = [np.flatnonzero((slides == slide) & ~known) for slide in np.unique(slides[~known])]
    held = [np.array([classes.index(name) for name in (BENIGN, *patterns_of(labels[bag[0]]))]) for bag in bags]

    belief = (labels[:, None] == np.array(classes)) * 1.0
    for bag, columns in zip(bags, held, strict=True):
        belief[np.ix_(bag, columns)] = [0, *USUAL_SHARES[len(columns) - 1]]
    values = _standardised(values)
    folds = assign_folds(np.array([LABELS.index(label) for label in labels]), patients, FOLDS, seed)
    for _ in range(ROUNDS):
        likelihood = _out_of_fold_likelihood(values, belief, folds)
        for bag, columns in zip(bags, held, strict=True):
            belief[np.ix_(bag, columns)] = _posterior(likelihood[np.ix_(bag, columns)] ** SHARPNESS)
    for bag, columns in zip(bags, held, strict=True):
        for column in columns[:0:-1]:  # the score vouches for at least one tile of each of its patterns
            belief[bag[belief[bag, column].argmax()], column] = 2
    return np.array(classes, dtype=object)[belief.argmax(axis=1)]


def _standardised(values: np.ndarray) -> np.ndarray:
    masked = np.ma.masked_invalid(values.astype(np.float32))
    return ((masked - masked.mean(axis=0)) / masked.std(axis=0)).filled(0).clip(-5, 5)


def _out_of_fold_likelihood(values: np.ndarray, belief: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """Each tile's likelihood under each class, up to a factor: a fitted probability over the class's prior."""
    from sklearn.linear_model import LogisticRegression

    likelihood = np.ones_like(belief)
    for fold in np.unique(folds):
        held = folds == fold
        rows, classes = np.nonzero((belief > 0.02) & ~held[:, None])
        if len(set(classes)) > 1:
            weights = belief[rows, classes]
            model = LogisticRegression(max_iter=1000, tol=1e-3).fit(values[rows], classes, weights * RIDGE_C)
            prior = np.bincount(classes, weights)[model.classes_] / weights.sum()
            likelihood[np.ix_(held, model.classes_)] = model.predict_proba(values[held]) / prior + 1e-9
    return likelihood


def _posterior(likelihood: np.ndarray) -> np.ndarray:
    """Class probabilities of one slide's tiles; the columns are benign, the primary pattern and any secondary."""
    shares = np.full(likelihood.shape[1], 1 / likelihood.shape[1])
    for _ in range(SHARE_STEPS):
        posterior = likelihood * shares
        posterior /= posterior.sum(axis=1, keepdims=True)
        found = posterior.mean(axis=0)
        cancer = max(1 - found[0], LEAST_CANCER_SHARE)
        second = np.clip(found[2] / cancer, LEAST_SECONDARY_SHARE, 0.5) if len(found) > 2 else 0
        shares = np.array([1 - cancer, cancer * (1 - second), cancer * second])[: len(found)]
    return posterior


def pattern_shares(classes: Sequence[str]) -> tuple[list[str], np.ndarray]:
    """Benign and the patterns that `classes` name, and (classes, patterns): a tile labelled 3+4 holds some of each."""
    held = [patterns_of(name) or (BENIGN,) for name in classes]
    patterns = in_order(pattern for each in held for pattern in each)
    shares = np.zeros((len(classes), len(patterns)))
    for row, each in zip(shares, held, strict=True):
        row[[patterns.index(pattern) for pattern in each]] = USUAL_SHARES[len(each)]
    return patterns, shares
