"""The shearlet paper's protocol: split 60/10/30, tune on the tenth, test on the rest, and do that many times."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from gleason.evaluation.intervals import Patients
from gleason.evaluation.metrics import Outcomes
from gleason.learn.base import Learner, Sample
from gleason.learn.pipeline import Inputs
from gleason.run.executor import run_each
from gleason.run.options import RunOptions

PARTS = ("training", "validation", "test")
TRAINING, VALIDATION, TEST = range(3)
FEWEST_UNITS = 4

# Dealt round and round. Any two in a row hold a training place, and any four a test place.
_DEAL = np.array([TRAINING, TEST, TRAINING, TRAINING, TEST, TRAINING, VALIDATION, TRAINING, TEST, TRAINING])


@dataclass(frozen=True)
class Method:
    """A learner on some columns, with the values of its tuned setting, simplest model first."""

    columns: np.ndarray
    learner: Learner
    candidates: Sequence[float]


@dataclass(frozen=True)
class Division:
    """One repeat's rows of a sample, the part that each is in, and the number that it keeps together with."""

    rows: np.ndarray
    parts: np.ndarray
    units: np.ndarray
    seed: int

    def part(self, which: int) -> np.ndarray:
        return self.rows[self.parts == which]


@dataclass(frozen=True)
class Answer:
    predicted: np.ndarray  # for the test rows
    group_weights: Mapping[str, float]  # of learners that weigh kernels


def divide(labels: np.ndarray, units: np.ndarray, size: int, seed: int, repeat: int) -> Division:
    """Draw `size` rows (or all), and deal their units 60/10/30, class by class. The draw ignores `units`."""
    random = np.random.default_rng([seed, repeat])
    rows = np.sort(random.permutation(len(labels))[:size])
    names, unit_of_row = np.unique(units[rows], return_inverse=True)
    counts = np.zeros((len(names), labels.max() + 1))
    np.add.at(counts, (unit_of_row, labels[rows]), 1)
    # A unit with several classes goes by its rarest, which most needs spreading.
    rarest = np.where(counts > 0, np.count_nonzero(counts, axis=0), np.inf).argmin(axis=1)
    order = np.lexsort((random.random(len(names)), rarest))
    part_of_unit = np.empty(len(names), int)
    part_of_unit[order] = _DEAL[(np.arange(len(names)) + random.integers(len(_DEAL))) % len(_DEAL)]
    return Division(rows, part_of_unit[unit_of_row], units, int(random.integers(2**31)))


def answer_all(
    sample: Sample, methods: Mapping[str, Method], divisions: Sequence[Division], options: RunOptions, title: str
) -> dict[str, list[Answer]]:
    """Each method's answer in each division."""
    answers = list(run_each(partial(_answer_each, sample, methods), divisions, options, title))
    return {name: [each[name] for each in answers] for name in methods}


def _answer_each(sample: Sample, methods: Mapping[str, Method], division: Division) -> dict[str, Answer]:
    drawn = replace(sample, patients=division.units).rows(division.rows)
    drawn = replace(drawn, values=Inputs.fit(drawn.values[division.parts == TRAINING])(drawn.values))
    return {name: _answer(drawn.columns(method.columns), method, division) for name, method in methods.items()}


def _answer(drawn: Sample, method: Method, division: Division) -> Answer:
    training, validation, test = (drawn.rows(division.parts == part) for part in (TRAINING, VALIDATION, TEST))
    known, labels = np.unique(training.labels, return_inverse=True)
    if len(known) == 1:
        return Answer(known.repeat(len(test.labels)), {})
    scorers = method.learner.fit(replace(training, labels=labels), method.candidates, division.seed)
    hits = np.array([(known[s.scores(validation.values).argmax(axis=1)] == validation.labels).sum() for s in scorers])
    tied = np.flatnonzero(hits == hits.max())
    best = scorers[tied[len(tied) // 2]]  # ten rows leave many ties, whose ends are the least safe
    weights = {group: sum(kernels.values()) for group, kernels in best.kernel_weights().items()}
    return Answer(known[best.scores(test.values).argmax(axis=1)], weights)


def mean_figures(truths: Sequence[np.ndarray], predictions: Sequence[np.ndarray]) -> dict[str, float]:
    """Means over the repeats, in percent. Within one, a figure by class is averaged over the classes tested."""
    truth, predicted = np.concatenate(truths).astype(str), np.concatenate(predictions).astype(str)
    table = pd.DataFrame({"case": "", "label": truth, "predicted": predicted})
    repeat_of_row = np.repeat(np.arange(len(truths)), [len(each) for each in truths])
    repeats = Patients(repeat_of_row, len(truths))  # weighed one at a time
    found = Outcomes(table, np.union1d(truth, predicted).tolist(), repeats).statistics(np.eye(repeats.count))
    tested = np.isfinite(found["class_sensitivity"])
    figures = {
        name: pd.DataFrame(found[f"class_{name}"]).where(tested).mean(axis=1).mean()
        for name in ("sensitivity", "specificity", "f1")
    }
    accuracy = pd.Series(found["accuracy"])
    figures |= {"accuracy": accuracy.mean(), "accuracy_sd": accuracy.std()}
    return {name: 100 * float(value) for name, value in figures.items()}
