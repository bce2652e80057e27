"""A few labelled rows of another laboratory, and whether their labels agree with a classifier."""

from dataclasses import dataclass, replace
from itertools import combinations
from typing import Self

import numpy as np
import pandas as pd

from gleason.learn.folds import assign_folds

FOLDS = 5
MANY_ROWS = 10
NOISE_ERRORS = 2  # a shift of fewer standard errors counts as none


@dataclass(frozen=True)
class Evidence:
    """A label stands for a set of classes: one, or several where it is coarser than they are."""

    values: np.ndarray  # (rows, features)
    labels: np.ndarray  # positions among `members`
    patients: np.ndarray  # integers
    members: np.ndarray  # (labels, classes) booleans
    diluted: np.ndarray  # for each label, whether an unknown share of its rows is of class 0, as on a scored slide

    def rows(self, kept: np.ndarray) -> Self:
        """With only the labels that these rows have."""
        used, labels = np.unique(self.labels[kept], return_inverse=True)
        values, patients = self.values[kept], self.patients[kept]
        return type(self)(values, labels, patients, self.members[used], self.diluted[used])

    @property
    def groups(self) -> np.ndarray:
        """The same number for the rows of one patient and label."""
        return np.unique(self.patients * len(self.members) + self.labels, return_inverse=True)[1]

    @property
    def weights(self) -> np.ndarray:
        """A patient's rows are alike, so n of them count as the root of n."""
        return np.bincount(groups := self.groups)[groups] ** -0.5

    @property
    def patients_can_be_held_out(self) -> bool:
        return bool((pd.Series(self.patients).groupby(self.labels).nunique() > 1).sum() > 1)

    def folds(self, seed: int) -> np.ndarray:
        """Of patients; or where they are too few, of neighbouring rows, which on a slide are bands of tissue."""
        if self.patients_can_be_held_out:
            return assign_folds(self.labels, self.patients, FOLDS, seed)
        of_label = pd.Series(self.labels).groupby(self.labels)
        return (of_label.cumcount() * FOLDS // of_label.transform("size")).to_numpy()

    def units(self) -> np.ndarray:
        """What counts as one observation: a patient's rows of one label, or two halves of many; or else a fold's."""
        if not self.patients_can_be_held_out:
            return replace(self, patients=self.folds(0)).groups
        of_group = pd.Series(groups := self.groups).groupby(groups)
        size = of_group.transform("size")
        return np.unique(2 * groups + ((size >= MANY_ROWS) & (2 * of_group.cumcount() >= size)), return_inverse=True)[1]

    def shift_from(self, mean: np.ndarray, shares: np.ndarray) -> np.ndarray:
        """How far each feature lies from its `mean` over classes in these `shares`, less what could be noise.

        Nothing, unless the labels cover each class once: a lacking class would look like a shift.
        """
        if (self.members.sum(axis=0) != 1).any() or self.diluted.any():
            return np.zeros_like(mean)
        totals, of_label = np.bincount(self.labels, self.weights), self.members @ shares
        means = (np.eye(len(totals))[self.labels] * self.weights[:, None]).T @ self.values / totals[:, None]
        within = ((self.values - means[self.labels]) ** 2).sum(axis=0) / max(len(self.labels) - len(totals), 1)
        shift, noise = of_label @ means - mean, NOISE_ERRORS**2 * within * (of_label**2 / totals).sum()
        return shift * np.maximum(1 - noise / np.maximum(shift**2, 1e-300), 0)

    def agreement(self, probabilities: np.ndarray) -> tuple[float, float]:
        """How far the labels rank with these probabilities, in standard errors: overall, and of the worst pair."""
        odds = pd.DataFrame(probabilities @ self.members.T).groupby(groups := self.units()).mean().to_numpy()
        labels = self.labels[np.unique(groups, return_index=True)[1]]
        pairs = []
        for first, second in combinations(range(len(self.members)), 2):
            if not (self.members[first] & self.members[second]).any():
                own = (labels == first) | (labels == second)
                # Rounded, since the order of near certainties means nothing.
                pair = odds[own][:, [first, second]] + 1e-12
                pair = (pair / pair.sum(axis=1, keepdims=True)).round(2)
                pairs.append(_rank_statistic(pair, (labels[own] == second).astype(int)))
        return (_rank_statistic(odds, labels), min(pairs)) if pairs else (0.0, 0.0)


def _rank_statistic(odds: np.ndarray, labels: np.ndarray) -> float:
    """The summed ranks of each row's own label, in deviations under permutation of the labels (Hoeffding's variance).

    Of two labels, this is Mann and Whitney's z.
    """
    shares = (odds + 1e-12) / (odds + 1e-12).sum(axis=1, keepdims=True)
    ranks, counts = pd.DataFrame(shares).rank().to_numpy() - (len(labels) + 1) / 2, np.bincount(labels)
    ranks -= (ranks @ counts / len(labels))[:, None]
    variance = (ranks**2 @ counts).sum() / (len(labels) - 1)
    return float(ranks[np.arange(len(labels)), labels].sum() / np.sqrt(variance)) if variance > 1e-9 else 0.0
