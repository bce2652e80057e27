"""Late fusion: a classifier for each source of evidence, and a weight for each.

log p(class) = log prior + sum over sources of weight * (log p_source(class) - log prior among that source's patients).
A source that a patient lacks adds nothing, so the others answer alone.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.special import log_softmax, softmax

from gleason.learn.base import Sample
from gleason.learn.decision import Decision
from gleason.learn.pipeline import Classifier, OutOfFold, Prediction
from gleason.learn.stored import Stored, require
from gleason.learn.uncertainty.conformal import conformal_sets, conformal_threshold

SMALLEST_PROBABILITY = 1e-3  # no single source may rule a class out

Fit = Callable[[Sample], tuple[Classifier, OutOfFold]]


@dataclass(frozen=True)
class SourceClassifier(Stored, tag="source-classifier"):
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
class FusedClassifier(Stored, tag="fused-classifier"):
    sources: dict[str, SourceClassifier]
    weights: np.ndarray
    prior: np.ndarray
    conformal_cutoff: float
    notes: tuple[str, ...]
    decide: Decision = field(default_factory=Decision)

    def __post_init__(self) -> None:
        require(len(self.weights) == len(self.sources), "the fusion's weights do not fit its sources")
        for source in self.sources.values():
            inside = (source.known >= 0) & (source.known < len(self.prior))
            require(inside.all() and (source.columns >= 0).all(), "a fused source names what does not exist")

    def scores(self, values: np.ndarray) -> np.ndarray:
        return self.predict(values).scores

    def predict(self, values: np.ndarray) -> Prediction:
        logits = np.tile(np.log(self.prior), (len(values), 1))
        unfamiliarity = np.full(len(values), np.nan)
        for source, weight in zip(self.sources.values(), self.weights, strict=True):
            if (present := is_present(values[:, source.columns])).any():
                own = source.classifier.predict(values[np.ix_(present, source.columns)])
                logits += weight * source.evidence(own.probabilities, present, len(self.prior))
                unfamiliarity[present] = np.fmax(unfamiliarity[present], own.unfamiliarity)
        probabilities = softmax(logits, axis=1)
        predicted = self.decide(probabilities)
        plausible = conformal_sets(probabilities, self.conformal_cutoff, predicted)
        return Prediction(probabilities, predicted, plausible, logits, unfamiliarity)


def fit_fused(sample: Sample, fits: Sequence[Fit], coverage: float) -> tuple[FusedClassifier, OutOfFold]:
    """Fit each feature group of `sample` with its own of `fits`; weigh them on their out-of-fold probabilities."""
    from scipy.optimize import minimize

    sources, evidence, notes, by_site = {}, [], [], []
    for (name, columns), fit in zip(sample.groups.items(), fits, strict=True):
        present = is_present(sample.values[:, columns])
        known, labels = np.unique(sample.labels[present], return_inverse=True)
        if len(known) < 2:
            notes.append(f"The source '{name}' was left out: its patients hold fewer than two classes.")
            continue
        classifier, out_of_fold = fit(replace(sample.rows(present).columns(columns), labels=labels))
        sources[name] = SourceClassifier(classifier, columns, known, np.bincount(labels) / len(labels))
        evidence.append(sources[name].evidence(out_of_fold.probabilities, present, sample.n_classes))
        notes += classifier.notes
        by_site.append((sources[name], present, out_of_fold.across_sites))
    require(sources, "no cohort holds patients of two classes, so there is nothing to fuse.")

    prior, stacked = np.bincount(sample.labels) / len(sample.labels), np.stack(evidence, axis=2)
    truth = np.eye(sample.n_classes)[sample.labels]

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logs = log_softmax(np.log(prior) + stacked @ weights, axis=1)
        # A mild pull towards 1, the weight of independent, calibrated sources, steadies small cohorts.
        value = -(truth * logs).sum() + ((weights - 1) ** 2).sum()
        return value, np.einsum("rc,rcs->s", np.exp(logs) - truth, stacked) + 2 * (weights - 1)

    weights = minimize(loss, np.ones(len(sources)), jac=True, bounds=[(0, None)] * len(sources)).x
    fused = softmax(np.log(prior) + stacked @ weights, axis=1)
    threshold = conformal_threshold(fused, sample.labels, coverage)
    balanced = any(source.classifier.decide.shares is not None for source in sources.values())
    decide = Decision.balanced(fused) if balanced else Decision()
    whole = FusedClassifier(sources, weights, prior, threshold, tuple(notes), decide)

    def across_sites() -> np.ndarray:
        each = [source.evidence(fit(), present, len(prior)) for source, present, fit in by_site if fit]
        return softmax(np.log(prior) + np.stack(each, axis=2) @ weights, axis=1)

    return whole, OutOfFold(fused, sample, fused, fused, across_sites if all(fit for *_, fit in by_site) else None)


def is_present(values: np.ndarray) -> np.ndarray:
    return np.isfinite(values).any(axis=1)
