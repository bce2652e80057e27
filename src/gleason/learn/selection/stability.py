"""Dropping features that change when a lesion's outline is moved a little.

The MRI modality gives each feature a companion, `wobble__<feature>`: the root mean square of its change over the
moved outlines. Companions say how far a feature can be trusted, and are never learnt from.
"""

from collections.abc import Sequence

import numpy as np
from pydantic import Field

from gleason.core.errors import InputError
from gleason.core.features import feature_column, group_of
from gleason.learn.base import Sample, Selector

PERTURBATION = "wobble"  # the released name of these columns


def stability(values: np.ndarray, change: np.ndarray) -> np.ndarray:
    """For each column, V / (V + W): V is the variance between lesions and W the mean of `change` squared.

    This has the form of an intraclass correlation, with the drawn outline taken as the truth. A constant has 0.

    >>> stability(np.array([[1.0], [3.0], [5.0]]), np.array([[1.0], [1.0], [1.0]]))
    array([0.8])
    """
    between = values.var(axis=0, ddof=min(1, len(values) - 1))
    total = between + (change**2).mean(axis=0)
    return np.divide(between, total, out=np.zeros_like(total), where=total > 0)


class Stable(Selector):
    """Keeps the features whose stability is at least `minimum`, and those without a companion, such as age."""

    minimum: float = Field(0.75, ge=0, le=1)

    def select(self, sample: Sample, seed: int) -> tuple[np.ndarray, str]:
        position = {name: index for index, name in enumerate(sample.names)}
        features = np.array([index for name, index in position.items() if group_of(name) != PERTURBATION], dtype=int)
        if not len(features):
            raise InputError(f"the {PERTURBATION}__ columns are not features. Give the columns that they accompany.")
        companions = np.array([position.get(feature_column(PERTURBATION, sample.names[i]), -1) for i in features])
        tested = companions >= 0
        if not tested.any():
            return features, "No feature was tested for stability: extract them with a recipe that selects `stable`."
        scores = np.ones(len(features))
        scores[tested] = stability(sample.values[:, features[tested]], sample.values[:, companions[tested]])
        if scores.max() < self.minimum:
            return features[[scores.argmax()]], f"No feature had a stability of {self.minimum:g}; the best was kept."
        return features[scores >= self.minimum], ""


def stable_first(selectors: Sequence[Selector], names: Sequence[str]) -> list[Selector]:
    """`selectors` in an order that removes the companions before any other step sees them, whatever the recipe."""
    asked = [selector for selector in selectors if isinstance(selector, Stable)]
    first = [max(asked, key=lambda selector: selector.minimum)] if asked else []
    if not first and any(group_of(name) == PERTURBATION for name in names):
        first = [Stable(minimum=0)]
    return [*first, *(selector for selector in selectors if not isinstance(selector, Stable))]
