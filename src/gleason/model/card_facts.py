"""What a model file stores for its card: counts and measured shares, and no id, path or text of a cohort."""

from collections.abc import Sequence
from typing import Literal, Self

import numpy as np
from pydantic import Field
from scipy.special import stdtrit

from gleason.core.grades import in_order
from gleason.core.settings import Settings
from gleason.learn.decision import Decision
from gleason.learn.pipeline import OutOfFold

Z_95 = 1.96


class Share(Settings):
    """Of cases that were graded right, with a 95% interval."""

    value: float
    low: float
    high: float
    cases: int
    patients: int

    @classmethod
    def of(cls, right: np.ndarray, patients: np.ndarray) -> Self:
        """Wilson's interval, for as many independent cases as these are worth, given how alike a patient's are."""
        patient = np.unique(patients, return_inverse=True)[1]
        value, count = float(right.mean()), int(patient.max()) + 1
        variance = (np.bincount(patient, right - value) ** 2).sum() / len(right) ** 2
        worth = float(count)
        if variance > 1e-12 and count < len(right):  # Korn and Graubard's allowance for few patients
            worth = value * (1 - value) / variance * (Z_95 / stdtrit(count - 1, 0.975)) ** 2
        pull = Z_95**2 / np.clip(worth, 1, len(right))
        middle, reach = value + pull / 2, np.sqrt(pull * value * (1 - value) + pull**2 / 4)
        low, high = (round(float(middle + side * reach) / (1 + pull), 4) + 0.0 for side in (-1, 1))
        return cls(value=round(value, 4), low=low, high=high, cases=len(right), patients=count)

    def __str__(self) -> str:
        return f"{self.value:.2f} ({self.low:.2f} to {self.high:.2f})"


Sensitivities = dict[str, Share]  # by label


class Adaptation(Settings):
    """One call of `adapt`. `before` and `after` are of the same held-out cases, and empty if none could be held out."""

    cases: dict[str, int]
    patients: int | None
    changed: bool
    before: Sensitivities = Field(default_factory=dict)
    after: Sensitivities = Field(default_factory=dict)


class CardFacts(Settings):
    unseen: dict[Literal["patients", "images", "sites"], Sensitivities] = Field(default_factory=dict)
    adaptations: tuple[Adaptation, ...] = ()
    # Whoever publishes a model states these three.
    limits: tuple[str, ...] = ()
    licence: str | None = None
    credits: tuple[str, ...] = ()


def sensitivities(labels: np.ndarray, right: np.ndarray, patients: np.ndarray) -> Sensitivities:
    return {name: Share.of(right[labels == name], patients[labels == name]) for name in in_order(labels.tolist())}


def measured_facts(out_of_fold: OutOfFold, classes: Sequence[str], decide: Decision, by_image: bool) -> CardFacts:
    """From the folds that tuned the model; and where there are several sites, from a few more fits."""
    judged = out_of_fold.judged

    def of(probabilities: np.ndarray) -> Sensitivities:
        known = np.isfinite(probabilities).all(axis=1)
        labels = judged.labels[known]
        return sensitivities(np.array(classes)[labels], decide(probabilities[known]) == labels, judged.patients[known])

    unseen = {"images" if by_image else "patients": of(out_of_fold.of_judged)}
    if out_of_fold.across_sites:
        unseen["sites"] = of(out_of_fold.across_sites())
    return CardFacts.model_validate({"unseen": {name: found for name, found in unseen.items() if found}})
