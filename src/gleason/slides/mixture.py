"""From the patterns that a classifier sees in a tumour to the patterns that are there.

Out-of-fold patients show what shares the classifier reports for each true pattern, and how far patients differ
in that. Bayes' rule over all mixtures of patterns then gives each score a probability. A pattern that the classifier
takes for another, or never learnt, cannot be excluded.
"""

from dataclasses import dataclass
from functools import cache
from itertools import combinations
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from gleason.core.grades import GROUPS, in_order
from gleason.core.scoring import REPORTED_PATTERNS, Score, ScoringRules, score_areas
from gleason.learn.stored import Stored, require

STEPS = 50  # shares are multiples of its inverse
# Of each biopsy score among cancers, in percent. Higher scores are favoured, so that ignorance does not yield 3+3.
PRIOR = {"3+3": 24, "3+4": 26, "4+3": 20, "4+4": 16, "3+5": 2, "5+3": 1, "4+5": 7, "5+4": 3, "5+5": 1}
LEAST_DEVIATION = 0.008  # of a share
STRAY_TILES = 0.7  # a tumour's shares are also off by about so many tiles
TAIL_DEGREES = 5  # Student's t, since few patients stand behind the deviations
PRIOR_PATIENTS = 2
USUAL_MISTAKES = 0.1  # the share that any classifier may be believed to give to a wrong pattern
UNMISTAKABLE_DEVIATIONS = 5


def tumour_weights(cancer: np.ndarray) -> np.ndarray:
    """How much tissue with this probability of cancer says of the tumour's patterns."""
    return np.maximum(2 * cancer - 1, 0.01)


class Posterior(NamedTuple):
    score: Score  # of the likeliest grade group that the classifier has the patterns for
    shares: dict[str, float]  # of the tumour: the nearest to the expected ones that give that score
    groups: dict[str, float]
    present: np.ndarray  # the probability that each of `Confusion.patterns` is there


@dataclass(frozen=True)
class Confusion(Stored, tag="pattern-confusion"):
    patterns: tuple[str, ...]
    seen_as: tuple[tuple[float, ...], ...]  # for each true pattern, the mean share given to each
    between: float  # patients' variance about those means, as a share of the most that it could be
    within: float  # and that of a patient's tiles

    def __post_init__(self) -> None:
        square = np.shape(self.seen_as) == (len(self.patterns),) * 2 and np.allclose(np.sum(self.seen_as, axis=1), 1)
        require(square and min(self.between, self.within) >= 0, "the confusion between patterns is inconsistent")

    @classmethod
    def fit(cls, patterns: tuple[str, ...], chances: np.ndarray, stated: np.ndarray, groups: np.ndarray) -> Self:
        """`chances` (tiles, patterns) are out of fold, and `stated` the shares in the label of each tile's group."""
        cancer = np.maximum(chances.sum(axis=1), 1e-9)
        shares, weights, groups = chances / cancer[:, None], tumour_weights(cancer), pd.factorize(groups)[0]
        total, first = np.bincount(groups, weights), np.unique(groups, return_index=True)[1]
        means = pd.DataFrame(shares * weights[:, None]).groupby(groups).sum().to_numpy() / total[:, None]
        tiles, stated = total**2 / np.bincount(groups, weights**2), stated[first]
        say = tiles / (tiles + 2)  # of each group: a few tiles tell little of a patient
        # A whiff of ridge makes a pattern that no label sets apart look like every other.
        design = stated.T * say
        seen_as = np.linalg.solve(
            design @ stated + 1e-3 * np.eye(len(patterns)), design @ means + 1e-3 * means.mean(axis=0)
        )
        seen_as = np.maximum(seen_as, 0) / np.maximum(seen_as, 0).sum(axis=1, keepdims=True)
        room = np.maximum(stated @ (1 - (seen_as**2).sum(axis=1)), 1e-3)
        freedom = max(float((total * (1 - 1 / tiles)) @ room), 1e-9)
        within = (
            min(float(weights @ ((shares - means[groups]) ** 2).sum(axis=1)) / freedom, 1) if tiles.max() > 1.5 else 0.5
        )
        excess = ((means - stated @ seen_as) ** 2).sum(axis=1) - room * within / tiles
        spare = max(1 - np.linalg.matrix_rank(stated) / len(stated), 0)  # the means were fitted to these groups
        prior = PRIOR_PATIENTS * room.mean()
        between = (max(say @ excess, 0) + prior * within) / (say @ room * spare + prior)
        # Few patients must not be able to explain a higher pattern away as a mistake.
        support = design.sum(axis=1, keepdims=True) ** 2
        unproven = (
            np.triu(np.maximum(seen_as - USUAL_MISTAKES, 0), 1) * PRIOR_PATIENTS**2 / (support + PRIOR_PATIENTS**2)
        )
        seen_as += np.diag(unproven.sum(axis=1)) - unproven
        return cls(patterns, tuple(map(tuple, seen_as.tolist())), min(float(between), 1.0), within)

    def unmistakable(self, peaks: np.ndarray, widening: float) -> np.ndarray:
        """Which patterns' highest shares in any small focus lie beyond all that other patterns could be taken for."""
        seen_as = np.array(self.seen_as)
        own, mistaken = np.diag(seen_as), (seen_as * (1 - np.eye(len(seen_as)))).max(axis=0)
        deviation = widening * np.sqrt(mistaken * (1 - mistaken) * (self.between + self.within))
        return (peaks > 0.5) & (
            peaks - mistaken > np.maximum(UNMISTAKABLE_DEVIATIONS * deviation, 0.6 * (own - mistaken))
        )

    def posterior(
        self, seen: np.ndarray, tiles: float, widening: float, required: np.ndarray, rules: ScoringRules
    ) -> Posterior:
        """`seen` are the shares in a tumour of so many tiles. Each pattern is at least as likely as `required`."""
        names, mixtures, prior = _mixtures(self.patterns)
        known = np.array([names.index(name) for name in self.patterns])
        # A pattern that was never learnt is taken for the nearest that was.
        seen_as = np.array(self.seen_as)[np.abs(np.arange(len(names))[:, None] - known).argmin(axis=1)]
        unit, tiles = np.eye(len(known)), max(tiles, 1)
        bounds = seen_as[:, :, None] * (unit - seen_as[:, None])
        covariance = np.tensordot(mixtures, bounds, 1) * min((self.between + self.within / tiles) * widening**2, 1)
        covariance += (LEAST_DEVIATION**2 + (STRAY_TILES / tiles / 2) ** 2) * 2 * unit
        gaps = seen - mixtures @ seen_as
        distances = (gaps * np.linalg.solve(covariance, gaps[..., None])[..., 0]).sum(axis=1)
        tails = (TAIL_DEGREES + len(known) - 1) * np.log1p(distances / (TAIL_DEGREES - 2))
        logs = -(np.linalg.slogdet(covariance)[1] + tails) / 2
        unknown = np.delete(mixtures, known, axis=1).any(axis=1)
        chances = prior * np.exp(logs - logs.max())
        chances = np.where(unknown, 0.7 * chances, chances) + 1e-300
        chances /= chances.sum()
        for holds, least in zip((mixtures[:, known] > 0).T, required, strict=True):
            if (found := chances[holds].sum()) < least:
                chances = chances * np.where(holds, least / found, (1 - least) / (1 - found))

        scores, score_of, group_of = _scores(self.patterns, rules)
        groups = np.bincount(group_of, chances, len(GROUPS))
        best = np.where(np.bincount(group_of, ~unknown, len(GROUPS)) > 0, groups, -1).argmax()
        # The likeliest score, and the mean given it, would leap whenever a close call went the other way.
        away = ((mixtures - np.average(mixtures, axis=0, weights=chances * ~unknown)) ** 2).sum(axis=1)
        away[unknown | (group_of != best)] = np.inf
        alike = np.array([each.label == scores[score_of[away.argmin()]].label for each in scores])
        score = (np.bincount(score_of, chances * ~unknown) * alike).argmax()
        away[score_of != score] = np.inf
        shares = np.average(mixtures, axis=0, weights=np.exp((away.min() - away) * STEPS**2))
        present = chances @ (mixtures[:, known] > 0)
        return Posterior(
            scores[score],
            dict(zip(names, shares.tolist(), strict=True)),
            dict(zip(GROUPS, groups.tolist(), strict=True)),
            present,
        )


@cache
def _mixtures(patterns: tuple[str, ...]) -> tuple[list[str], np.ndarray, np.ndarray]:
    """All patterns; every mixture of up to three; and each one's prior."""
    names, parts = in_order([*patterns, *REPORTED_PATTERNS]), np.arange(STEPS + 1)
    triples = np.array([(a, b, STEPS - a - b) for a in parts for b in parts[: STEPS + 1 - a]])
    mixtures = np.unique(
        np.vstack([triples @ np.eye(len(names))[list(c)] for c in combinations(range(len(names)), 3)]), axis=0
    )
    table = pd.DataFrame({"patterns": np.count_nonzero(mixtures, axis=1)})
    table["score"] = [score_areas(dict(zip(names, each, strict=True)), ScoringRules()).label for each in mixtures]
    # Within a score, mixtures of few patterns are as common as those of many, though there are fewer of them.
    kinds = table.groupby("score")["patterns"].transform("nunique")
    alike = table.groupby(["score", "patterns"])["score"].transform("size") * kinds
    return names, mixtures / STEPS, (table["score"].map(PRIOR).fillna(1) / alike).to_numpy()


@cache
def _scores(patterns: tuple[str, ...], rules: ScoringRules) -> tuple[list[Score], np.ndarray, np.ndarray]:
    """The distinct scores; and for each mixture, the position of its score and of its grade group."""
    names, mixtures, _ = _mixtures(patterns)
    found = [score_areas(dict(zip(names, each, strict=True)), rules) for each in mixtures]
    scores = list(dict.fromkeys(found))
    return scores, np.array(list(map(scores.index, found))), np.array([GROUPS.index(each.group) for each in found])
