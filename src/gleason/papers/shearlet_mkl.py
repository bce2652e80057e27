"""Tables 1 to 5 and Figures 6 to 8 of the shearlet paper."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from gleason.cohort.patients import patients_of
from gleason.core.errors import InputError, plural
from gleason.core.grades import in_order
from gleason.core.settings import build
from gleason.features.extractor import Extractor
from gleason.features.recipe import Recipe
from gleason.histology.modality import HistologyModality
from gleason.learn.base import Sample
from gleason.learn.catalogue import LEARNERS
from gleason.model.dataset import Dataset
from gleason.papers.findings import Findings, Plan, identities, prefixed, published
from gleason.papers.repeated_splits import (
    FEWEST_UNITS,
    PARTS,
    TEST,
    TRAINING,
    Division,
    Method,
    answer_all,
    divide,
    mean_figures,
)
from gleason.report import reproduction_figures
from gleason.report.pictures import draw_rows

NAME = "shearlet-mkl"
PUBLISHED = published(NAME)
REPEATS = 50
FIGURES = ("sensitivity", "specificity", "f1", "accuracy", "accuracy_sd")
C_RANGE = (0.01, 1000.0)
RIVAL_GROUPS = ("shearlet_histogram", "schwartz", "zhou", "multiwavelet", "gabor", "hog")
ONLY_BY_IMAGE = "Split by image alone: if a patient has several images, these figures can be far too high."

_CHANNELS = {
    **{name: name.lower() for name in ("Red", "Green", "Blue", "Y", "Cb", "Cr", "Hue", "Saturation", "Value")},
    **{f"{axis} ({space})": f"{space}_{axis}".lower() for space in ("Lab", "Luv") for axis in space},
}
_ALL_THREE = ("colour__", "shearlet__", "nuclei_area__")
_ONE_KERNEL = "gaussian-kernel"

# Each row of the tables: how its features' names start, and its learner. None is the recipe's own.
_METHODS: dict[str, tuple[tuple[str, ...], str | None]] = {
    **{name: ((f"colour__{channel}_",), _ONE_KERNEL) for name, channel in _CHANNELS.items()},
    "All colour channels": (("colour__",), _ONE_KERNEL),
    "Shearlet histogram": (("shearlet_histogram__",), _ONE_KERNEL),
    **{
        f"Shearlet co-occurrence, {levels} levels": (
            tuple(f"shearlet__level{level + 1}_" for level in range(levels)),
            _ONE_KERNEL,
        )
        for levels in range(2, 6)
    },
    "Nuclei area": (("nuclei_area__",), _ONE_KERNEL),
    "Polynomial kernel": (_ALL_THREE, "polynomial-kernel"),
    "Gaussian kernel": (_ALL_THREE, "gaussian-kernel"),
    "Average kernel": (_ALL_THREE, "average-kernel"),
    "Product kernel": (_ALL_THREE, "product-kernel"),
    "MKL": (_ALL_THREE, None),
    "Multiwavelets (Jafari)": (("multiwavelet__",), "annealed-knn"),
    "Direction histogram (Schwartz)": (("schwartz__",), _ONE_KERNEL),
    "Co-occurrence (Zhou)": (("zhou__",), _ONE_KERNEL),
    "Gabor": (("gabor__",), _ONE_KERNEL),
    "HOG": (("hog__",), _ONE_KERNEL),
}


def default_classes(_labels: Sequence[str]) -> list[str]:
    """All of them: the paper's patterns 2 to 5 are no longer how tissue is graded."""
    return []


def as_published(recipe: Recipe) -> Recipe:
    """With the rivals' feature groups too."""
    if recipe.learner.get("kind") != "mkl":
        raise InputError(f"recipe {recipe.name}: the paper's tables need the learner `mkl`. Use `evaluate` for others.")
    rivals = {group: recipe.features.get(group, {}) for group in RIVAL_GROUPS}
    recipe = recipe.model_copy(update={"features": recipe.features | rivals})
    _require_features(HistologyModality(recipe).names, f"the recipe {recipe.name}")
    return recipe


def _require_features(names: Sequence[str], where: str) -> None:
    for start in (start for starts, _ in _METHODS.values() for start in starts):
        if not any(name.startswith(start) for name in names):
            raise InputError(
                f"the paper's tables need the features {start}*, which {where} lacks. "
                f"Give the recipe {NAME}, or a copy with all its features, and a manifest of images."
            )


def run(dataset: Dataset, plan: Plan) -> Findings:
    table = dataset.usable
    _require_features(dataset.features, dataset.table.name)
    classes = in_order(table["label"])
    labels = pd.Index(classes).get_indexer(table["label"])
    values = table[list(dataset.features)].to_numpy(float)
    sample = Sample(values, dataset.features, labels, np.arange(len(table)), np.ones(len(table)))
    methods = {name: _method(dataset, starts, kind, plan.c_values) for name, (starts, kind) in _METHODS.items()}
    divisions = {
        protocol: _divisions(labels, patients_of(table, split), split, plan)
        for protocol, split in plan.protocols.items()
    }

    measured: dict[str, dict[str, float]] = {name: {} for name in methods}
    facts = {}
    for protocol, divided in divisions.items():
        answers = answer_all(sample, methods, divided, plan.options, f"Splits by {plan.protocols[protocol]}")
        truths = [labels[division.part(TEST)] for division in divided]
        for name, given in answers.items():
            measured[name] |= prefixed(protocol, mean_figures(truths, [answer.predicted for answer in given]))
        weights = pd.DataFrame([answer.group_weights for answer in answers["MKL"]]).mean().to_dict()
        facts[protocol] = _facts(labels, divided, table) | {"weights": weights}

    tables = {
        name: pd.DataFrame(
            {"method": method} | prefixed("published", dict(zip(FIGURES, figures, strict=True))) | measured[method]
            for method, figures in rows.items()
        ).round(1)
        for name, rows in PUBLISHED.items()
    }
    splits = pd.concat(
        identities(table).iloc[division.rows].assign(protocol=protocol, repeat=r, part=np.take(PARTS, division.parts))
        for protocol, divided in divisions.items()
        for r, division in enumerate(divided)
    )
    summary = _summary(tables["table4"].set_index("method").loc["MKL"], facts)
    page = partial(_page, dataset, plan, tables, facts)
    return Findings(tables, splits.reset_index(drop=True), summary, _notes(labels, classes, divisions, plan), page)


def _method(dataset: Dataset, starts: tuple[str, ...], kind: str | None, c_values: int) -> Method:
    own, learner = dataset.recipe.learner, dataset.recipe.build_learner()
    if kind:
        known = type(build(LEARNERS, {}, kind, kind)).model_fields
        learner = build(LEARNERS, {name: value for name, value in own.items() if name in known}, kind, kind)
    columns = np.flatnonzero([name.startswith(starts) for name in dataset.features])
    costs = np.geomspace(*C_RANGE, c_values).tolist()
    return Method(columns, learner, costs if learner.tunes == "C" else learner.candidates())


def _divisions(labels: np.ndarray, units: np.ndarray, unit_name: str, plan: Plan) -> list[Division]:
    divisions = [divide(labels, units, plan.images, plan.seed, repeat) for repeat in range(plan.repeats)]
    fewest = min(len(set(units[division.rows])) for division in divisions)
    if fewest < FEWEST_UNITS:
        remedy = "Raise --images." if len(set(units)) >= FEWEST_UNITS else "Add more."
        raise InputError(
            f"a repeat has only {plural(fewest, unit_name)}, and a 60/10/30 split needs {FEWEST_UNITS}. {remedy}"
        )
    return divisions


def _facts(labels: np.ndarray, divisions: Sequence[Division], table: pd.DataFrame) -> dict[str, Any]:
    """What the splits came to, as means over the repeats."""
    pairs = [(division.part(TRAINING), division.part(TEST)) for division in divisions]
    commonest = labels == np.bincount(labels).argmax()
    facts = {
        "sizes": np.mean([np.bincount(division.parts, minlength=len(PARTS)) for division in divisions], axis=0),
        "commonest": 100 * np.mean([commonest[test].mean() for _, test in pairs]),
        "familiar": None,
    }
    if "patient" in table and (table["patient"] != "").all():
        patients = patients_of(table, "patient")
        facts["familiar"] = np.mean([np.isin(patients[test], patients[training]).mean() for training, test in pairs])
    return facts


def _notes(
    labels: np.ndarray, classes: Sequence[str], divisions: Mapping[str, Sequence[Division]], plan: Plan
) -> list[str]:
    notes = [] if "patient" in divisions else [ONLY_BY_IMAGE]
    for protocol, divided in divisions.items():
        where = f"of {plural(plan.repeats, 'split')} by {plan.protocols[protocol]}"
        unseen = [label for d in divided for label in np.setdiff1d(labels[d.part(TEST)], labels[d.part(TRAINING)])]
        for label, count in zip(*np.unique(unseen, return_counts=True), strict=True):
            notes.append(f"In {count} {where}, {classes[label]} was tested but not trained on, and counts as missed.")
        if untuned := sum(len(set(division.parts)) < len(PARTS) for division in divided):
            notes.append(f"In {untuned} {where}, nothing was left for validation, so C is the middle of its range.")
    return notes


def _summary(mkl: pd.Series, facts: Mapping[str, Mapping[str, Any]]) -> str:
    settings = {"paper": "under the paper's protocol", "patient": "on patients that it had not seen"}
    found = " and ".join(f"{mkl[f'{protocol}_accuracy']:.1f}% {settings[protocol]}" for protocol in facts)
    chances = " and ".join(f"{of['commonest']:.1f}%" for of in facts.values())
    return (
        f"On this cohort, MKL's accuracy is {found}; always naming the commonest class gives {chances}. "
        f"The paper reports {mkl['published_accuracy']:.0f}% on its own images."
    )


def _page(dataset: Dataset, plan: Plan, tables: Mapping[str, pd.DataFrame], facts: Mapping[str, Any]) -> dict[str, Any]:
    table, (source,) = dataset.usable, dataset.sources
    classes, share = in_order(table["label"]), table["nuclei_area__share"]
    from_median = (share - share.groupby(table["label"]).transform("median")).abs()
    typical = table.loc[[from_median[table["label"] == name].idxmin() for name in classes]]
    own = {group: settings for group, settings in source.recipe.features.items() if group not in RIVAL_GROUPS}
    source = source.with_recipe(features=own)
    pictures = draw_rows([source], Extractor(plan.options, treat_as="tile"), dataset.table, typical)
    compared = pd.concat([tables["table4"], tables["table5"]]).drop_duplicates("method")
    return {
        "facts": facts,
        "accuracies": reproduction_figures.accuracies(compared, {name: of["commonest"] for name, of in facts.items()}),
        "histograms": reproduction_figures.colour_histograms(table, classes),
        "examples": [each for each in zip(classes, typical["case"], pictures, strict=True) if each[2]],
    }
