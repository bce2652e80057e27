"""A random forest (Breiman 2001), grown by scikit-learn and kept as plain arrays."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from pydantic import Field

from gleason.learn.base import Learner, Sample
from gleason.learn.learners.trees import LEAF, Tree, TreeScorer, tree_input
from gleason.learn.scaling import Standardiser


class Forest(Learner):
    trees: int = Field(100, ge=1, le=2_000)
    min_leaf_rows: int = Field(1, ge=1)
    max_leaves: int = Field(2_048, ge=2)  # keeps the model's size and the cost of grading bounded

    def fit(self, sample: Sample, candidates: Sequence[float], seed: int) -> list[TreeScorer]:
        from sklearn.ensemble import RandomForestClassifier

        standardise = Standardiser.fit(sample.values)
        forest = RandomForestClassifier(
            self.trees, min_samples_leaf=self.min_leaf_rows, max_leaf_nodes=self.max_leaves, random_state=seed % 2**32
        )
        forest.fit(tree_input(standardise, sample.values), sample.labels, sample.weights)
        return [TreeScorer(standardise, tuple(_plain(each.tree_) for each in forest.estimators_))] * len(candidates)


def _plain(tree: Any) -> Tree:
    shares = tree.value[:, 0]
    return Tree(
        np.where(tree.children_left < 0, LEAF, tree.feature).astype(np.int32),
        tree.threshold.copy(),
        np.column_stack([tree.children_left, tree.children_right]).astype(np.int32),
        shares / shares.sum(axis=1, keepdims=True),
    )
