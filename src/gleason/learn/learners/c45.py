"""C4.5 for continuous features (Quinlan 1993, 1996): gain-ratio splits and error-based pruning."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from pydantic import Field

from gleason.learn.base import Learner, Sample
from gleason.learn.learners.trees import LEAF, Tree, TreeScorer, tree_input
from gleason.learn.scaling import Standardiser

MAX_DEPTH = 100
_BLOCK_CELLS = 1_000_000
_TINY = 1e-6


@dataclass(frozen=True)
class _Node:
    feature: int = LEAF
    threshold: float = 0.0
    children: tuple["_Node", ...] = ()


class C45(Learner):
    confidence: float = Field(0.25, gt=0, le=0.5)  # the lower, the harder the pruning
    min_leaf_rows: int = Field(2, ge=1)
    prune: bool = True

    def fit(self, sample: Sample, candidates: Sequence[float], seed: int) -> list[TreeScorer]:
        standardise = Standardiser.fit(sample.values)
        masses = np.eye(sample.n_classes)[sample.labels] * sample.weights[:, None]
        grower = _Grower(tree_input(standardise, sample.values), masses, self)
        rows = np.flatnonzero(sample.weights > 0)
        root, _ = grower.grow(rows, MAX_DEPTH)
        if self.prune:
            root, _ = grower.prune(root, rows)
        return [TreeScorer(standardise, (grower.as_tree(root, rows),))] * len(candidates)


@dataclass(frozen=True)
class _Grower:
    values: np.ndarray
    masses: np.ndarray  # (rows, classes): each row's weight, in its class's column
    settings: C45

    def grow(self, rows: np.ndarray, depth: int) -> tuple[_Node, float]:
        """A subtree and its training errors. A split that saves no error is undone."""
        counts = self.masses[rows].sum(axis=0)
        errors = counts.sum() - counts.max()
        if depth and errors > _TINY and (split := self._best_split(rows)):
            (low, low_errors), (high, high_errors) = (self.grow(part, depth - 1) for part in self._parts(split, rows))
            if low_errors + high_errors < errors - 1e-3:
                return _Node(split.feature, split.threshold, (low, high)), low_errors + high_errors
        return _Node(), errors

    def prune(self, node: _Node, rows: np.ndarray) -> tuple[_Node, float]:
        """From the bottom up, a subtree gives way to a leaf or to its larger branch if that should err no more."""
        as_leaf = self._expected_errors(_Node(), rows)
        if not node.children:
            return node, as_leaf
        parts = self._parts(node, rows)
        (low, low_errors), (high, high_errors) = map(self.prune, node.children, parts)
        larger = low if self.masses[parts[0]].sum() > self.masses[parts[1]].sum() + _TINY else high
        as_tree, as_branch = low_errors + high_errors, self._expected_errors(larger, rows)
        if as_leaf <= min(as_tree, as_branch) + 0.1:
            return _Node(), as_leaf
        if as_branch <= as_tree + 0.1:
            return self.prune(larger, rows)
        return _Node(node.feature, node.threshold, (low, high)), as_tree

    def as_tree(self, root: _Node, rows: np.ndarray) -> Tree:
        queue, children = [(root, rows)], []
        for node, here in queue:
            children.append([len(queue), len(queue) + 1] if node.children else [LEAF, LEAF])
            if node.children:
                queue.extend(zip(node.children, self._parts(node, here), strict=True))
        counts = np.array([self.masses[here].sum(axis=0) for _, here in queue])
        return Tree(
            np.array([node.feature for node, _ in queue]),
            np.array([node.threshold for node, _ in queue]),
            np.array(children),
            counts / counts.sum(axis=1, keepdims=True),
        )

    def _parts(self, node: _Node, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        low = self.values[rows, node.feature] <= node.threshold
        return rows[low], rows[~low]

    def _expected_errors(self, node: _Node, rows: np.ndarray) -> float:
        if node.children:
            return sum(map(self._expected_errors, node.children, self._parts(node, rows)))
        counts = self.masses[rows].sum(axis=0)
        return pessimistic_errors(counts.sum(), counts.sum() - counts.max(), self.settings.confidence)

    def _best_split(self, rows: np.ndarray) -> _Node | None:
        """Of the features with at least average gain, the one with the highest gain ratio."""
        masses = self.masses[rows]
        least = max(self.settings.min_leaf_rows, min(0.1 * masses.sum() / masses.shape[1], 25))
        width = max(_BLOCK_CELLS // masses.size, 1)
        blocks = range(0, self.values.shape[1], width)
        gains, ratios, middles = np.hstack([best_cuts(self.values[rows, k : k + width], masses, least) for k in blocks])
        useful = gains > _TINY
        if not useful.any():
            return None
        ratios = np.where(useful & (gains >= gains[useful].mean() - 1e-3), ratios, -np.inf)
        feature = int(np.argmax(ratios >= ratios.max() - _TINY))
        column = self.values[:, feature].astype(float)
        # C4.5 cuts at a value that occurs in the training set. The margin keeps rounding from passing one over.
        at_node = column[rows]
        margin = 1e-4 * (at_node[at_node > middles[feature]].min() - middles[feature])
        return _Node(feature, float(column[column <= middles[feature] + margin].max()))


def best_cuts(values: np.ndarray, masses: np.ndarray, least: float) -> np.ndarray:
    """(3, columns): the gain in bits, the gain ratio and the midpoint of each column's most informative cut.

    A cut leaves a weight of at least `least` on each side. Choosing among c cuts of N rows costs log2(c) / N of
    the gain (Quinlan 1996). A column that cannot be cut has a gain of minus infinity.
    """
    order = np.argsort(values, axis=0, kind="stable")
    ordered = np.take_along_axis(values, order, axis=0).astype(float)
    counts = masses.sum(axis=0)
    total = counts.sum()
    below = masses.T[:, order[:-1]].cumsum(axis=1)  # (classes, cuts, columns)
    sizes = below.sum(axis=0)
    allowed = (ordered[:-1] < ordered[1:]) & (np.minimum(sizes, total - sizes) >= least - _TINY)
    gains = (_information(counts) - _information(below) - _information(counts[:, None, None] - below)) / total
    gains[~allowed] = -np.inf
    cut, columns = np.argmax(gains >= gains.max(axis=0) - _TINY, axis=0), np.arange(values.shape[1])
    gain = gains[cut, columns] - np.log2(allowed.sum(axis=0).clip(1)) / total
    split_bits = _information(np.array([sizes[cut, columns], total - sizes[cut, columns]])) / total
    return np.array([gain, gain / split_bits.clip(1e-12), (ordered[cut, columns] + ordered[cut + 1, columns]) / 2])


def _information(counts: np.ndarray) -> np.ndarray:
    """N times the entropy, in bits, of the counts along the first axis."""
    counts = counts.clip(1e-30)
    total = counts.sum(axis=0)
    return total * np.log2(total) - (counts * np.log2(counts)).sum(axis=0)


def pessimistic_errors(n: float, errors: float, confidence: float) -> float:
    """n times the upper confidence limit of a leaf's error rate.

    With no error the limit is exact, 1 - confidence^(1/n). From one error on it is Wilson's, with a continuity
    correction, and between the two it is interpolated.
    """
    if errors < 1:
        flawless = n * (1 - confidence ** (1 / n))
        return flawless + errors * (pessimistic_errors(n, 1, confidence) - flawless)
    if errors + 0.5 >= n:
        return max(n, errors)
    z, rate = NormalDist().inv_cdf(1 - confidence), (errors + 0.5) / n
    return n * (rate + z**2 / (2 * n) + z * (rate * (1 - rate) / n + z**2 / (4 * n**2)) ** 0.5) / (1 + z**2 / n)
