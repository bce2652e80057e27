"""Late fusion: a classifier for each source of evidence, and a weight for each.

log p(class) = log prior + sum over sources of weight * (log p_source(class) - log prior among that source's patients).
A source that a patient lacks adds nothing, so the others answer alone.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import log_softmax, softmax

from gleason.learn.base import Sample
from gleason.learn.pipeline import Classifier, Prediction
from gleason.learn.plausible import plausible_sets, plausible_threshold
from gleason.learn.stored import Stored, require

SMALLEST_PROBABILITY = 1e-3  # no single source may rule a class out

Fit = Callable[[Sample], tuple[Classifier, np.ndarray]]


@dataclass(frozen=True)
class Witness(Stored):
    """One source's classifier, which knows only the classes that its patients had."""

    classifier: Classifier
    columns: np.ndarray
    known: np.ndarray
    prior: np.ndarray

    def evidence(self, probabilities: np.ndarray, present: np.ndarray, n_classes: int) -> np.ndarray:
        evidence = np.zeros((len(present), n_classes))
        evidence[np.ix_(present, self.known)] = np.log(np.maximum(probabilities, SMALLEST_PROBABILITY) / self.prior)
        return evidence


@dataclass(frozen=True)
class FusedClassifier(Stored):
    witnesses: dict[str, Witness]
    weights: np.ndarray
    prior: np.ndarray
    plausible_above: float
    notes: tuple[str, ...]

    def __post_init__(self) -> None:
        require(len(self.weights) == len(self.witnesses), "the fusion's weights do not fit its sources")
        for witness in self.witnesses.values():
            inside = (witness.known >= 0) & (witness.known < len(self.prior))
            require(inside.all() and (witness.columns >= 0).all(), "a fused source names what does not exist")

    def predict(self, values: np.ndarray) -> Prediction:
        logits = np.tile(np.log(self.prior), (len(values), 1))
        unfamiliarity = np.full(len(values), np.nan)
        for witness, weight in zip(self.witnesses.values(), self.weights, strict=True):
            if (present := _present(values[:, witness.columns])).any():
                own = witness.classifier.predict(values[np.ix_(present, witness.columns)])
                logits += weight * witness.evidence(own.probabilities, present, len(self.prior))
                unfamiliarity[present] = np.fmax(unfamiliarity[present], own.unfamiliarity)
        probabilities = softmax(logits, axis=1)
        plausible = plausible_sets(probabilities, self.plausible_above)
        return Prediction(probabilities, probabilities.argmax(axis=1), plausible, logits, unfamiliarity)


def fit_fused(sample: Sample, fits: Sequence[Fit], coverage: float) -> tuple[FusedClassifier, np.ndarray]:
    """Fit each feature group of `sample` with its own of `fits`; weigh them on their out-of-fold probabilities."""
    from scipy.optimize import minimize

    witnesses, evidence, notes = {}, [], []
    for (name, columns), fit in zip(sample.groups.items(), fits, strict=True):
        present = _present(sample.values[:, columns])
        known, labels = np.unique(sample.labels[present], return_inverse=True)
        if len(known) < 2:
            notes.append(f"The source '{name}' was left out: its patients hold fewer than two classes.")
            continue
        classifier, out_of_fold = fit(replace(sample.rows(present).columns(columns), labels=labels))
        witnesses[name] = Witness(classifier, columns, known, np.bincount(labels) / len(labels))
        evidence.append(witnesses[name].evidence(out_of_fold, present, sample.n_classes))
        notes += classifier.notes
    require(witnesses, "no cohort holds patients of two classes, so there is nothing to fuse.")

    prior, stacked = np.bincount(sample.labels) / len(sample.labels), np.stack(evidence, axis=2)
    truth = np.eye(sample.n_classes)[sample.labels]

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logs = log_softmax(np.log(prior) + stacked @ weights, axis=1)
        # A mild pull towards 1, the weight of independent, calibrated sources, steadies small cohorts.
        value = -(truth * logs).sum() + ((weights - 1) ** 2).sum()
        return value, np.einsum("rc,rcs->s", np.exp(logs) - truth, stacked) + 2 * (weights - 1)

    weights = minimize(loss, np.ones(len(witnesses)), jac=True, bounds=[(0, None)] * len(witnesses)).x
    out_of_fold = softmax(np.log(prior) + stacked @ weights, axis=1)
    threshold = plausible_threshold(out_of_fold, sample.labels, coverage)
    return FusedClassifier(witnesses, weights, prior, threshold, tuple(notes)), out_of_fold


def _present(values: np.ndarray) -> np.ndarray:
    return np.isfinite(values).any(axis=1)
