"""Decision trees as plain arrays."""

from dataclasses import dataclass

import numpy as np

from gleason.learn.base import Scorer
from gleason.learn.scaling import Standardiser
from gleason.learn.stored import Stored, require

LEAF = -1


@dataclass(frozen=True)
class Tree(Stored, tag="tree"):
    """Node 0 is the root. A row goes to a node's first child if its feature is at most the threshold."""

    features: np.ndarray  # LEAF at a leaf
    thresholds: np.ndarray
    children: np.ndarray  # (nodes, 2), always later nodes, so that no walk can loop
    shares: np.ndarray  # (nodes, classes)

    def __post_init__(self) -> None:
        n = self.features.size
        shapes = (self.features.shape, self.thresholds.shape, self.children.shape, self.shares.shape[:-1])
        require(n and shapes == ((n,), (n,), (n, 2), (n,)), "a tree's arrays do not fit each other")
        require(self.features.dtype.kind == self.children.dtype.kind == "i", "a tree's indices are no integers")
        inner = np.flatnonzero(self.features != LEAF)
        onwards = (self.children[inner] > inner[:, None]) & (self.children[inner] < n)
        require(onwards.all() and self.features.min() >= LEAF, "a tree's nodes point nowhere")
        require(((self.shares >= 0) & (self.shares <= 1)).all(), "a tree's class shares are out of range")

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """The class shares of each row's leaf."""
        nodes = np.zeros(len(values), dtype=int)
        rows = np.arange(len(values))
        while (rows := rows[self.features[nodes[rows]] != LEAF]).size:
            at = nodes[rows]
            nodes[rows] = self.children[at, (values[rows, self.features[at]] > self.thresholds[at]).astype(int)]
        return self.shares[nodes]


@dataclass(frozen=True)
class TreeScorer(Scorer, tag="trees"):
    """The mean, over trees, of the class shares in a row's leaf. With pure leaves these are vote shares."""

    standardise: Standardiser
    trees: tuple[Tree, ...]

    def __post_init__(self) -> None:
        require(self.trees and all(isinstance(tree, Tree) for tree in self.trees), "the trees are missing")
        require(len({tree.shares.shape[1] for tree in self.trees}) == 1, "the trees differ in their classes")
        last = max(tree.features.max() for tree in self.trees)
        require(last < len(self.standardise.mean), "a tree asks for a feature that does not exist")

    def scores(self, values: np.ndarray) -> np.ndarray:
        values = tree_input(self.standardise, values)
        return sum((tree(values) for tree in self.trees), np.zeros(1)) / len(self.trees)


def tree_input(standardise: Standardiser, values: np.ndarray) -> np.ndarray:
    """scikit-learn's trees work in single precision and take values within 1e-7 as equal, hence the scaling."""
    return standardise(values).clip(-1e30, 1e30).astype(np.float32)
