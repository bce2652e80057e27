"""Any scikit-learn classifier as a learner."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from pydantic import field_validator

from gleason.learn.base import Learner, Sample, Scorer

LIGHTEST_WEIGHT = 0.5  # lighter rows count as this, so that repeating rows at most triples their number


class CustomEstimator(Learner):
    """A user's classifier, cloned for every fit. It gets the features unscaled, so put a scaler in its pipeline."""

    estimator: Any

    @field_validator("estimator")
    @classmethod
    def _must_score(cls, estimator: Any) -> Any:
        scores = hasattr(estimator, "predict_proba") or hasattr(estimator, "decision_function")
        if isinstance(estimator, type) or not (scores and hasattr(estimator, "fit")):
            raise ValueError(
                f"{estimator!r:.60} is no classifier that gives scores. Pass an instance with `fit` and with "
                "`predict_proba` or `decision_function`, such as LogisticRegression()."
            )
        return estimator

    def fit(self, sample: Sample, candidates: Sequence[float], seed: int) -> list[Scorer]:
        from sklearn.base import clone

        estimator = clone(self.estimator)
        unseeded = [k for k, v in estimator.get_params().items() if k.endswith("random_state") and v is None]
        estimator.set_params(**dict.fromkeys(unseeded, seed))
        if np.allclose(sample.weights, 1):
            estimator.fit(sample.values, sample.labels)
        elif argument := _weight_argument(estimator):
            estimator.fit(sample.values, sample.labels, **{argument: sample.weights})
        else:  # repeating rows stands in for weighing them
            copies = np.round(sample.weights / max(sample.weights.min(), LIGHTEST_WEIGHT)).clip(min=1).astype(int)
            estimator.fit(sample.values.repeat(copies, axis=0), sample.labels.repeat(copies))
        return [CustomScorer(estimator)] * len(candidates)


def _weight_argument(estimator: Any) -> str | None:
    from sklearn.pipeline import Pipeline
    from sklearn.utils.validation import has_fit_parameter

    prefix = ""
    while isinstance(estimator, Pipeline):
        name, estimator = estimator.steps[-1]
        prefix += f"{name}__"
    return f"{prefix}sample_weight" if has_fit_parameter(estimator, "sample_weight") else None


class CustomScorer(Scorer):
    """No dataclass, so `stored.flatten` refuses it: saving it would take a pickle."""

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def scores(self, values: np.ndarray) -> np.ndarray:
        if hasattr(self.estimator, "predict_proba"):
            return np.asarray(self.estimator.predict_proba(values), dtype=float)
        margins = np.asarray(self.estimator.decision_function(values), dtype=float)
        return np.column_stack([-margins, margins]) if margins.ndim == 1 else margins
