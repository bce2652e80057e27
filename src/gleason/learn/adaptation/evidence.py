"""A few labelled rows of another laboratory, and whether their labels agree with a classifier."""

from dataclasses import dataclass, replace
from itertools import combinations
from typing import Self

import numpy as np
import pandas as pd

from gleason.learn.folds import assign_folds

FOLDS = 5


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

    def by_band(self) -> Self:
        """Where patients are too few to hold out, bands of tissue stand in for them."""
        return self if self.patients_can_be_held_out else replace(self, patients=self.folds(0))

    def agreement(self, probabilities: np.ndarray) -> tuple[float, float]:
        """How far the labels rank with these probabilities, in standard errors: overall, and of the worst pair."""
        odds = pd.DataFrame(probabilities @ self.members.T).groupby(groups := self.by_band().groups).mean().to_numpy()
        labels = self.labels[np.unique(groups, return_index=True)[1]]
        pairs = []
        for first, second in combinations(range(len(self.members)), 2):
            if not (self.members[first] & self.members[second]).any():
                own = (labels == first) | (labels == second)
                pairs.append(_rank_statistic(odds[own][:, [first, second]], (labels[own] == second).astype(int)))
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
