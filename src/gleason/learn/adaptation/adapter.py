"""How far to correct a classifier: as far as held-out cases bear out, and not at all if their labels are in doubt."""

from dataclasses import dataclass, replace
from enum import Enum, auto

import numpy as np
from scipy.special import softmax

from gleason.learn.adaptation.correction import CorrectedScorer, Correction, label_loss
from gleason.learn.adaptation.evidence import Evidence
from gleason.learn.fusion import FusedClassifier, is_present
from gleason.learn.pipeline import Classifier
from gleason.learn.scaling import Standardiser
from gleason.learn.uncertainty.calibration import TemperatureCalibrator
from gleason.learn.uncertainty.out_of_distribution import Gaussian, Laboratory, familiar_distance

DEVIATIONS = (0.0, 2.0, 6.0)  # of the prior; 0 moves the intercepts alone
UNTESTED_DEVIATIONS = DEVIATIONS[:2]  # where no patient can be held out
SHIFT_GAIN = 3  # in log likelihood, for which the features are shifted and not the intercepts alone
# Agreement between labels and probabilities, in standard errors.
TRUSTED_FROM, TRUSTED_FULLY = 2.3, 3.3
FAMILIAR_TRUST = 0.5
FOLDS_INFLATION = 1.4  # held-out answers share their training rows, so by chance they stray further
REVERSED_OVERALL, REVERSED_PAIR = -1.0, -2.0

AnyClassifier = Classifier | FusedClassifier


class Outcome(Enum):
    CHANGED = auto()
    TOO_LITTLE = auto()  # the labels could be chance
    CONTRADICTED = auto()  # they run against the classifier's ranking
    NO_BETTER = auto()  # held-out cases were graded worse


@dataclass(frozen=True)
class Adapted:
    classifier: AnyClassifier
    outcome: Outcome
    held_out: np.ndarray  # each row's probabilities, from a correction that was fitted without its fold


def adapt_classifier(
    classifier: AnyClassifier, evidence: Evidence, shares: np.ndarray, prior: np.ndarray, seed: int
) -> Adapted:
    """`shares` are those of the classes in training, and `prior` those that the probabilities assume, then and now."""
    if isinstance(classifier, FusedClassifier):
        return _adapt_sources(classifier, evidence, seed)
    found, evidence = classifier.predict(evidence.values), replace(evidence, values=classifier.inputs(evidence.values))
    folds = evidence.folds(seed)
    if (evidence.members @ evidence.members.T).all() or not np.ptp(folds):  # or no two labels exclude each other
        return Adapted(classifier, Outcome.TOO_LITTLE, found.probabilities)
    shift = evidence.shift_from(classifier.gaussian.standardise.mean, shares)
    shift *= not isinstance(classifier.scorer, CorrectedScorer)  # an earlier adaptation has allowed for it
    before, shifted = (classifier.calibrate(classifier.scorer.scores(evidence.values - by)) for by in (0, shift))
    overall, worst_pair = evidence.agreement(shifted)
    if overall < REVERSED_OVERALL or worst_pair < REVERSED_PAIR:
        return Adapted(classifier, Outcome.CONTRADICTED, found.probabilities)

    def loss(logs: np.ndarray) -> float:
        return label_loss(evidence, logs, prior, np.zeros(len(evidence.members)))[0]

    plain, moved = (
        loss(Correction.fit(evidence, each, prior, classifier.gaussian, 0)(evidence.values, each))
        for each in (before, shifted)
    )
    before, shift = (shifted, shift) if moved < plain - SHIFT_GAIN else (before, 0 * shift)

    def corrections(rows: np.ndarray) -> list[Correction]:
        deviations = DEVIATIONS if evidence.patients_can_be_held_out else UNTESTED_DEVIATIONS
        fits = [Correction.fit(evidence.rows(rows), before[rows], prior, classifier.gaussian, d) for d in deviations]
        return [replace(fits[0], coefficients=0 * fits[0].coefficients), *fits]

    by_fold = [(folds == fold, corrections(folds != fold)) for fold in np.unique(folds)]

    def held_out(mixture: np.ndarray) -> np.ndarray:
        logs = np.empty_like(before)
        for held, fits in by_fold:
            logs[held] = _mixed(fits, mixture)(evidence.values[held], before[held])
        return logs

    # Each candidate, no change among them, weighs as much as it makes the held-out labels likely.
    mixture = softmax([-loss(held_out(each)) for each in np.eye(len(by_fold[0][1]))])
    agreement = max(overall, evidence.agreement(np.exp(held_out(mixture)))[0] / FOLDS_INFLATION)
    if agreement <= TRUSTED_FROM:
        return Adapted(classifier, Outcome.TOO_LITTLE, found.probabilities)
    if (trust := (agreement - TRUSTED_FROM) / (TRUSTED_FULLY - TRUSTED_FROM)) < 1:
        mixture, shift = mixture * trust, shift * trust
        before = classifier.calibrate(classifier.scorer.scores(evidence.values - shift))

    correction = _mixed(corrections(np.ones(len(folds), bool)), mixture)
    laboratory, unfamiliarity = _laboratory(classifier, evidence.values, folds)
    # Cases stay unfamiliar, and so doubted, until the labels show that the classifier holds for them.
    known = (laboratory,) if trust >= FAMILIAR_TRUST else ()
    adapted = replace(
        classifier,
        scorer=CorrectedScorer(classifier.scorer, classifier.calibrate, shift, correction),
        calibrate=TemperatureCalibrator(1.0),
        laboratories=(*classifier.laboratories, *known),
    )
    after = softmax(held_out(mixture), axis=1)
    unfamiliarity = np.minimum(found.unfamiliarity, unfamiliarity if known else np.inf)
    return Adapted(adapted, Outcome.CHANGED, adapted.shrinkage(after, unfamiliarity) if adapted.shrinkage else after)


def only_familiar(before: AnyClassifier, after: AnyClassifier) -> AnyClassifier:
    """The classifier as it was `before` adapting, but for the laboratories that it came to know."""

    def knowing(old: Classifier, new: Classifier) -> Classifier:
        return replace(old, laboratories=new.laboratories)

    if isinstance(before, Classifier) and isinstance(after, Classifier):
        return knowing(before, after)
    assert isinstance(before, FusedClassifier) and isinstance(after, FusedClassifier)
    pairs = zip(before.sources.items(), after.sources.values(), strict=True)
    sources = {name: replace(old, classifier=knowing(old.classifier, new.classifier)) for (name, old), new in pairs}
    return replace(before, sources=sources)


def _mixed(fits: list[Correction], mixture: np.ndarray) -> Correction:
    return replace(fits[0], coefficients=np.tensordot(mixture, [fit.coefficients for fit in fits], 1))


def _laboratory(classifier: Classifier, values: np.ndarray, folds: np.ndarray) -> tuple[Laboratory, np.ndarray]:
    """The training rows' Gaussian, moved to these rows and widened to them; and their held-out unfamiliarity."""

    def moved(rows: np.ndarray) -> Gaussian:
        spread = np.maximum(classifier.gaussian.standardise.spread, rows.std(axis=0))
        return replace(classifier.gaussian, standardise=Standardiser(rows.mean(axis=0), spread))

    distances = np.empty(len(values))
    for fold in np.unique(folds):
        distances[folds == fold] = moved(values[folds != fold]).distances(values[folds == fold])
    # Among a few rows, one stray would otherwise set the bound.
    familiar = max(min(familiar_distance(distances), 2 * np.median(distances)), classifier.familiar_distance)
    return Laboratory(moved(values), float(familiar)), distances / familiar


def _adapt_sources(fused: FusedClassifier, evidence: Evidence, seed: int) -> Adapted:
    """Each source is adapted with the patients who have it, and keeps its weight."""
    sources, outcomes = dict(fused.sources), []
    logits = np.tile(np.log(fused.prior), (len(evidence.labels), 1))
    for (name, source), weight in zip(fused.sources.items(), fused.weights, strict=True):
        own = replace(evidence, values=evidence.values[:, source.columns], members=evidence.members[:, source.known])
        if (present := is_present(own.values) & (own.members.sum(axis=1) > 0)[own.labels]).any():
            found = adapt_classifier(source.classifier, own.rows(present), source.prior, source.prior, seed)
            assert isinstance(found.classifier, Classifier)
            sources[name] = replace(source, classifier=found.classifier)
            logits += weight * source.evidence(found.held_out, present, len(fused.prior))
            outcomes.append(found.outcome)
    outcome = next((each for each in (Outcome.CHANGED, Outcome.CONTRADICTED) if each in outcomes), Outcome.TOO_LITTLE)
    return Adapted(replace(fused, sources=sources), outcome, softmax(logits, axis=1))
