"""A trained grader: features in, grades out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from gleason.cohort.spelling import RENAMED_PREFIX
from gleason.cohort.targets import require_two_classes
from gleason.core.features import feature_columns
from gleason.core.grades import SET_SEPARATOR, Task
from gleason.evaluation.splits import Split, patients_of
from gleason.features.recipe import Recipe
from gleason.learn.base import Sample
from gleason.learn.fusion import FusedClassifier, fit_fused
from gleason.learn.learners.estimator import CustomEstimator
from gleason.learn.pipeline import Classifier, Prediction, fit_classifier
from gleason.model.dataset import Dataset, Source, features_of
from gleason.run.threads import one_thread
from gleason.slides.evidence import choose_evidence

PROBES = 4


@dataclass(frozen=True)
class Grader:
    sources: tuple[Source, ...]
    classes: tuple[str, ...]
    task: Task
    classifier: Classifier | FusedClassifier
    training: Mapping[str, Any]  # counts alone: no id and no path
    probes: np.ndarray  # made-up rows, on which a model file checks itself
    slide_evidence: Mapping[str, float] = field(default_factory=dict)

    @property
    def recipe(self) -> Recipe:
        return self.sources[0].recipe

    @property
    def features(self) -> tuple[str, ...]:
        return features_of(self.sources)

    def values(self, table: pd.DataFrame) -> np.ndarray:
        return table[list(self.features)].to_numpy(float)

    def infer(self, usable: pd.DataFrame) -> Prediction:
        with one_thread():
            return self.classifier.predict(self.values(usable))

    def predict(self, table: pd.DataFrame) -> pd.DataFrame:
        """`table` without its features, with `predicted`, `plausible`, `p_<class>` and `unfamiliarity`."""
        ok = table["status"] == "ok"
        names = np.array(self.classes)
        answers = pd.DataFrame(columns=["predicted", "plausible", *(f"p_{name}" for name in names)])
        if ok.any():
            found = self.infer(table[ok])
            answers = _answers(found.probabilities, found.predicted, self.classes, table.index[ok])
            answers.insert(1, "plausible", [SET_SEPARATOR.join(names[row]) for row in found.plausible])
            answers["unfamiliarity"] = found.unfamiliarity
        return with_answers(table, answers)


def with_answers(table: pd.DataFrame, answers: pd.DataFrame) -> pd.DataFrame:
    """The cohort's columns beside `answers`, which are empty for the rows that they lack."""
    answers = answers.reindex(table.index)
    answers = answers.assign(
        **{name: answers[name].fillna("") for name in ("predicted", "plausible") if name in answers}
    )
    own = table.drop(columns=feature_columns(table.columns)).rename(
        columns={name: RENAMED_PREFIX + name for name in answers}
    )
    joined = pd.concat([own, answers], axis=1)
    joined.attrs = table.attrs
    return joined


def _answers(probabilities: np.ndarray, predicted: np.ndarray, classes: Sequence[str], rows: pd.Index) -> pd.DataFrame:
    answers = pd.DataFrame(probabilities, rows, [f"p_{name}" for name in classes])
    answers.insert(0, "predicted", np.array(classes)[predicted])
    return answers


def train_grader(dataset: Dataset, split: Split = "patient", seed: int = 0) -> tuple[Grader, pd.DataFrame]:
    """The grader, and the out-of-fold predictions of the usable rows, on which it was tuned and calibrated."""
    table = dataset.usable
    classes = require_two_classes(table["label"], "the training data")
    sample = Sample(
        table[list(dataset.features)].to_numpy(float),
        dataset.features,
        pd.Index(classes).get_indexer(table["label"]),
        patients_of(table, split),
        np.ones(len(table)),
    )
    fits = [partial(_fit, source.recipe, dataset.estimator, seed) for source in dataset.sources]
    classifier: Classifier | FusedClassifier
    with one_thread():  # sums in another order would make results depend on the number of cores
        if len(fits) == 1:
            classifier, found = fits[0](sample)
        else:
            classifier, found = fit_fused(sample, fits, dataset.recipe.fitting.coverage)

    out_of_fold = found.probabilities
    training = {
        "cases": {name: int((table["label"] == name).sum()) for name in classes},
        "patients": table["patient"].nunique() if "patient" in table else None,
        "sites": table["site"].nunique() if "site" in table else None,
        "split": split,
        "seed": seed,
    }
    of_tiles = len(fits) == 1 and dataset.recipe.modality == "histology"
    evidence = choose_evidence(out_of_fold, sample.labels, sample.patients, classes) if of_tiles else {}
    probes = _probes(sample.values, seed)
    grader = Grader(dataset.sources, tuple(classes), dataset.task, classifier, training, probes, evidence)
    return grader, with_answers(table, _answers(out_of_fold, out_of_fold.argmax(axis=1), classes, table.index))


def _fit(recipe: Recipe, estimator: Any, seed: int, sample: Sample) -> tuple[Classifier, Any]:
    learner = recipe.build_learner() if estimator is None else CustomEstimator(estimator=estimator)
    return fit_classifier(sample, recipe.build_selectors(), learner, recipe.fitting, seed)


def _probes(values: np.ndarray, seed: int) -> np.ndarray:
    """Rows drawn about the features' means, so that they exercise the model and describe no patient."""
    some = np.ma.masked_invalid(values[:: len(values) // 1000 + 1])
    noise = np.random.default_rng(seed).normal(size=(PROBES, values.shape[1]))
    return some.mean(axis=0).filled(0) + noise * some.std(axis=0).filled(0) / 2
