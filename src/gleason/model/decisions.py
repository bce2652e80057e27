"""What a sensitivity or a prevalence means for a model's classes."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import TypeVar

import numpy as np

from gleason.core.errors import InputError, plural
from gleason.core.grades import BENIGN, SIGNIFICANT, for_task
from gleason.learn.fusion import FusedClassifier
from gleason.learn.pipeline import MAX_BALANCING, Classifier, Fitting, OutOfFold

AnyClassifier = TypeVar("AnyClassifier", bound=Classifier | FusedClassifier)


def require_share(name: str, share: object) -> None:
    if share is not None and not (isinstance(share, Real) and 0 < float(share) < 1):
        raise InputError(f"{name} is {share!r}, but must lie between 0 and 1, such as 0.9 for 90%.")


def first_positive(classes: Sequence[str]) -> int:
    """The place from which classes are positive: the higher of two; else cancer; else significant cancer."""
    if len(classes) == 2 or classes[0] == BENIGN:
        return 1
    if mild := sum(for_task(name, "significant") != SIGNIFICANT for name in classes):
        return min(mild, len(classes) - 1)
    raise InputError(
        f"{', '.join(classes)} are all significant cancer, so none is negative, and a sensitivity or a prevalence "
        "means nothing. Keep two classes with --classes."
    )


def at_sensitivity(
    classifier: AnyClassifier, classes: Sequence[str], out_of_fold: OutOfFold, sensitivity: float
) -> AnyClassifier:
    """The classifier with a threshold from its own out-of-fold probabilities."""
    first, labels = first_positive(classes), out_of_fold.judged.labels
    notes = classifier.notes
    if (positives := int((labels >= first).sum())) < round(sensitivity / (1 - sensitivity), 9):
        notes += (
            f"With {plural(positives, 'positive case')} to learn from, no threshold can promise a sensitivity of "
            f"{sensitivity:g}. The one that found them all was taken.",
        )
    decide = classifier.decide.at_sensitivity(sensitivity, first, out_of_fold.of_judged, labels)
    return replace(classifier, decide=decide, notes=notes)


def assumed_shares(classes: Sequence[str], cases: Mapping[str, int], fitting: Fitting | None) -> np.ndarray:
    """The proportions of the classes behind a model's probabilities. A fused model has no one `fitting`."""
    counts = np.array([cases.get(name, 0) for name in classes], float)
    if not counts.all():  # it learnt from the scores of slides
        return np.ones(len(classes))
    balanced = fitting and fitting.balance_classes and fitting.calibration == "temperature"
    return np.minimum(counts, counts.mean() / MAX_BALANCING) if balanced else counts
