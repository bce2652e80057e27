"""What a grader relies on: how far its scores move when features are withheld, and so take their training medians."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from gleason.core.features import group_indices
from gleason.learn.fusion import FusedClassifier
from gleason.model.grader import Grader

MAX_ROWS = 100
MAX_SINGLE_FEATURES = 500


def support(grader: Grader, values: np.ndarray, sets: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """For each set of columns, (rows, classes): what it adds to each class's score, relative to the other classes."""
    whole, moves = grader.classifier.scores(values), {}
    for name, columns in sets.items():
        withheld = values.copy()
        withheld[:, columns] = np.nan
        move = whole - grader.classifier.scores(withheld)
        moves[name] = move - move.mean(axis=1, keepdims=True)
    return moves


def influence(grader: Grader, table: pd.DataFrame) -> dict[str, dict[str, float]]:
    """Shares of influence over these usable rows: of "groups", and of "features" where those mean something alone."""
    values = grader.values(table.iloc[:: len(table) // MAX_ROWS + 1])
    found = {"groups": _shares(support(grader, values, group_indices(grader.features))), "features": {}}
    if not isinstance(grader.classifier, FusedClassifier) and not grader.recipe.of_tiles:
        selected = grader.classifier.inputs.selected
        if len(selected) <= MAX_SINGLE_FEATURES:
            found["features"] = _shares(support(grader, values, {grader.features[i]: i for i in selected}))
    return found


def weights(grader: Grader) -> dict[str, dict[str, float]]:
    """The learnt weights: of fused "sources", and of "kernels" as "<group>: <kernel>"."""
    classifier = grader.classifier
    if isinstance(classifier, FusedClassifier):
        return {"sources": dict(zip(classifier.sources, classifier.weights.tolist(), strict=True))}
    by_group = classifier.scorer.kernel_weights()
    return {
        "kernel_groups": {group: float(sum(kernels.values())) for group, kernels in by_group.items()},
        "kernels": {f"{group}: {k}": float(w) for group, kernels in by_group.items() for k, w in kernels.items()},
    }


def _shares(moves: Mapping[str, np.ndarray]) -> dict[str, float]:
    sizes = {name: float(np.abs(move).mean()) for name, move in moves.items()}
    total = sum(sizes.values()) or 1.0
    return {name: size / total for name, size in sizes.items()}
