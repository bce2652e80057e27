"""Tables 1 to 3 and Figures 3 to 5 of the radiomics paper."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from gleason.cohort.patients import Split
from gleason.cohort.targets import require_two_classes
from gleason.core.errors import InputError
from gleason.core.grades import PATTERNS, grade_group, in_order
from gleason.evaluation.cross_validation import HeldOut, Trial, cross_validate
from gleason.evaluation.metrics import measure
from gleason.evaluation.results import Evaluation, summarise
from gleason.evaluation.verdict import cautions, with_interval
from gleason.features.recipe import Recipe, Validation
from gleason.learn.selection.rank_tests import RankTests, pairwise_tests
from gleason.model.dataset import Dataset
from gleason.papers.findings import Findings, Plan, identities, prefixed, published
from gleason.report import figures
from gleason.report.evaluation import calibration_simplices

NAME = "radiomics-forest"
PUBLISHED = published(NAME)
REPEATS = 5
FOLDS = 10
SCORES = ("3+4", "4+3", "4+4")
FOREST = "Random forest"
RIVALS = {"C4.5": "c45", "SVM": "svm", "Gaussian process": "gaussian-process"}
FIGURES = {
    "fp_rate": "false_positive_rate",
    "precision": "precision",
    "recall": "sensitivity",
    "f_measure": "f1",
    "roc_area": "roc_area",
}
VIOLINS = ("F1", "F16", "F15", "F3", "F11", "F2")
CATEGORIES = {"firstorder": "FO", "glrlm": "GLRLM", "glszm": "GLSZM"}


def default_classes(labels: Sequence[str]) -> list[str]:
    """The paper's three where the cohort has them, as scores or as grade groups; otherwise all."""
    groups = [grade_group(score) for score in SCORES]
    if set(SCORES) <= set(labels):
        return list(SCORES)
    return groups if set(groups) <= {grade_group(label) for label in labels if label not in PATTERNS} else []


def as_published(recipe: Recipe) -> Recipe:
    if recipe.learner.get("kind") != "forest":
        raise InputError(
            f"recipe {recipe.name}: the paper's tables need the learner `forest`. Use `evaluate` for others."
        )
    return recipe


def run(dataset: Dataset, plan: Plan) -> Findings:
    table = dataset.usable
    classes = require_two_classes(table["label"], "the cohort")
    features = _feature_table(dataset, classes)
    rule = next((each for each in dataset.recipe.build_selectors() if isinstance(each, RankTests)), RankTests())
    tests = features[["number", "feature"]].assign(**_published_tests(features["number"]))
    performance: dict[tuple[str, str], dict[str, Any]] = {}
    forests, notes = {}, []
    for protocol, split in plan.protocols.items():
        found = _tests(table if split == "image" else _by_patient(dataset), list(features["feature"]), rule, plan.seed)
        tests = tests.assign(**prefixed(protocol, found))
        chosen = dataset
        if split == "image":
            chosen = _selected_beforehand(dataset, list(features["feature"][found["passed"]]))
            if not found["passed"].any():
                notes.append("Under the paper's protocol no feature passed both tests, so all were kept.")
        held = _cross_validate(chosen, split, plan)
        forests[protocol] = summarise(FOREST, held[FOREST], split, (), plan.seed)
        notes += [f"{note.removesuffix('.')} (by {split})." for note in held[FOREST].notes]
        answers = {name: _uncalibrated(each, classes) for name, each in held.items()}
        answers[f"{FOREST}, calibrated"] = forests[protocol].graded
        for name, graded in answers.items():
            for label, of_class in measure(graded, classes, plan.seed)["per_class"].items():
                row = performance.setdefault((name, label), _published_performance(name, label))
                row |= prefixed(protocol, _performance(of_class))

    strictest = list(forests.values())[-1]
    tables = {"table1": features, "table2": tests, "table3": pd.DataFrame(list(performance.values())).round(3)}
    splits = pd.concat(
        identities(forest.graded).assign(protocol=protocol, repeat=forest.graded["repeat"], fold=forest.graded["fold"])
        for protocol, forest in forests.items()
    )
    summary = f"The calibrated forest: {strictest.verdict[0].lower()}{strictest.verdict[1:]}"
    if len(forests) > 1:
        balanced = with_interval(forests["paper"].metrics["balanced_accuracy"])
        summary += f" Under the paper's protocol, balanced accuracy is {balanced}."
    page = partial(_page, table, features, forests, rule)
    return Findings(tables, splits.reset_index(drop=True), summary, cautions(strictest.metrics) + notes, page)


def _feature_table(dataset: Dataset, classes: Sequence[str]) -> pd.DataFrame:
    """Table 1: the paper's features in its order, then any others that the recipe computes."""
    known = {
        feature: (number, CATEGORIES[name.partition("_")[0]])
        for number, name in PUBLISHED["table1"].items()
        for feature in dataset.features
        if feature.endswith(f"original_{name}")
    }
    if not known:
        raise InputError(
            f"{dataset.table.name} yields none of the paper's features, such as original_firstorder_Mean. "
            f"Give the recipe {NAME} and a manifest of MRI lesions."
        )
    rows = [(number, feature, category) for feature, (number, category) in known.items()]
    rows += [("", feature, "") for feature in dataset.features if feature not in known]
    features = pd.DataFrame(rows, columns=["number", "feature", "category"])
    medians = dataset.usable.groupby("label")[list(features["feature"])].median()
    return features.assign(**{f"median_{name}": medians.loc[name].to_numpy() for name in classes})


def _published_tests(numbers: pd.Series) -> dict[str, pd.Series]:
    passed = pd.Series({number: number not in PUBLISHED["table2"]["above_0.10"] for number in PUBLISHED["table1"]})
    return {
        "published_wald_wolfowitz": numbers.map(passed.map({True: "< 0.001", False: "> 0.10"})),
        "published_mann_whitney": numbers.map(dict.fromkeys(passed.index, "< 0.001")),
        "published_passed": numbers.map(passed),
    }


def _by_patient(dataset: Dataset) -> pd.DataFrame:
    """A row for each patient, as the tests assume: the mean of the rows of their highest grade."""
    table = dataset.usable
    rank = table["label"].map(in_order(table["label"]).index)
    highest = table[rank == rank.groupby(table["patient"]).transform("max")]
    pooled = highest.groupby(["patient", "label"])[list(dataset.features)].mean().reset_index("label")
    require_two_classes(pooled["label"], "the cohort, with each patient at their highest grade,")
    return pooled


def _tests(table: pd.DataFrame, features: list[str], rule: RankTests, seed: int) -> dict[str, np.ndarray]:
    """For each feature, the p-values of the pair of classes that decides whether it passes."""
    values = table[features].fillna(table[features].median()).fillna(0).to_numpy(float)
    classes = in_order(table["label"])
    tests = pairwise_tests(values, pd.Index(classes).get_indexer(table["label"]), seed)
    larger = tests.max(axis=0)
    deciding = larger.argmin(axis=0) if rule.pairs == "any" else larger.argmax(axis=0)
    cells = deciding, np.arange(len(features))
    return {
        "wald_wolfowitz": tests[0][cells],
        "mann_whitney": tests[1][cells],
        "pair": np.array([" / ".join(pair) for pair in combinations(classes, 2)])[deciding],
        "passed": larger[cells] < rule.level,
    }


def _selected_beforehand(dataset: Dataset, passed: Sequence[str]) -> Dataset:
    """As the paper does it: the tests have seen every row, the held-out ones too."""
    others = tuple(step for step in dataset.recipe.selection if step["kind"] != "rank-tests")
    source = dataset.sources[0].model_copy(update={"extracted": tuple(passed) or dataset.features})
    return _changed(replace(dataset, sources=(source,)), selection=others)


def _changed(dataset: Dataset, **settings: Any) -> Dataset:
    return replace(dataset, sources=(dataset.sources[0].with_recipe(**settings),))


def _cross_validate(dataset: Dataset, split: Split, plan: Plan) -> dict[str, HeldOut]:
    own = {rival["kind"]: rival for rival in dataset.recipe.rivals.values()}
    learners = {name: own.get(kind, {"kind": kind}) for name, kind in RIVALS.items()} | {FOREST: dataset.recipe.learner}
    validation = Validation(folds=FOLDS, repeats=plan.repeats)
    datasets = [_changed(dataset, learner=learner, validation=validation) for learner in learners.values()]
    return dict(zip(learners, cross_validate(datasets, Trial(split, plan.seed, plan.options)), strict=True))


def _uncalibrated(held: HeldOut, classes: Sequence[str]) -> pd.DataFrame:
    """The learner's own scores and answers. A class that a fold never saw scores below everything."""
    graded = held.predictions.rows[held.predictions.rows["status"] == "ok"]
    scores = held.scores.reindex(index=graded.index, columns=list(classes)).astype(float)
    scored = scores.notna().any(axis=1)
    scores = scores.fillna(np.nanmin(scores, initial=0) - 1)
    predicted = scores.idxmax(axis=1).where(scored, graded["predicted"])
    return pd.concat([identities(graded).assign(predicted=predicted), scores.add_prefix("p_")], axis=1)


def _published_performance(algorithm: str, label: str) -> dict[str, Any]:
    printed = PUBLISHED["table3"].get(algorithm, {})
    values = next((printed[score] for score in printed if label in (score, grade_group(score))), [np.nan] * 5)
    return {"algorithm": algorithm, "class": label} | prefixed("published", dict(zip(FIGURES, values, strict=True)))


def _performance(of_class: Mapping[str, Any]) -> dict[str, float]:
    found = {name: of_class[key]["value"] for name, key in FIGURES.items()}
    found |= {f"roc_area_{end}": of_class["roc_area"][end] for end in ("low", "high")}
    return {name: np.nan if value is None else value for name, value in found.items()}


def _page(
    table: pd.DataFrame, features: pd.DataFrame, forests: Mapping[str, Evaluation], rule: RankTests
) -> dict[str, Any]:
    classes = in_order(table["label"])
    first = features.drop_duplicates("number").set_index("number")["feature"]
    shown = list(first.reindex(VIOLINS).dropna()) or list(features["feature"][: len(VIOLINS)])
    return {
        "folds": {protocol: forest.graded["fold"].nunique() for protocol, forest in forests.items()},
        "by_slice": any("slice" in forest.held_out.predictions.parts for forest in forests.values()),
        "rule": rule,
        "violins": figures.violins(table, shown, classes),
        "simplices": {protocol: calibration_simplices(forest) for protocol, forest in forests.items()},
        "reliability": {protocol: figures.reliability_curve(f.graded, classes) for protocol, f in forests.items()},
    }
