"""An evaluation's tables. Each estimate has three columns of plain numbers: its value, `_low` and `_high`."""

from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from gleason.evaluation.refitting import FOLLOWED
from gleason.evaluation.results import Evaluation


def tables_of(evaluation: Evaluation) -> dict[str, pd.DataFrame]:
    """By the names of their files. Those of analyses that were not run are absent."""
    metrics, everyone = evaluation.metrics, [each.metrics for each in (evaluation, *evaluation.others)]
    rows = evaluation.held_out.predictions.rows
    questions = [(of["recipe"], name, found) for of in everyone for name, found in of["detection"].items()]
    confusion = pd.DataFrame(metrics["confusion"], pd.Index(metrics["classes"], name="label"), metrics["classes"])
    tables: dict[str, Any] = {
        "flow": metrics.get("flow"),
        "left_out": rows.loc[rows["status"] != "ok", ["case", "status", "message"]].drop_duplicates("case"),
        "cohort": metrics.get("cohort"),
        "performance": [
            {"recipe": of["recipe"], "metric": name, **found} for of in everyone for name, found in _estimates(of)
        ],
        "detection": [{"recipe": recipe, "question": name, **_flat(found)} for recipe, name, found in questions],
        "per_class": [
            {"recipe": of["recipe"], "class": name, **_flat(found)}
            for of in everyone
            for name, found in of["per_class"].items()
        ],
        "confusion": confusion.add_prefix("graded_").reset_index(),
        "decision_curve": [
            {"recipe": recipe, "question": name, **dict(zip(found["decision_curve"], point, strict=True))}
            for recipe, name, found in questions
            for point in zip(*found["decision_curve"].values(), strict=True)
        ],
        "subgroups": list(_subgroups(metrics)),
        "learning_curve": list(map(_flat, metrics.get("learning_curve", {}).get("points", ()))),
    }
    if readers := metrics.get("readers"):
        means = [{"first": name, "quadratic_kappa": found} for name, found in _estimates(readers)]
        tables["readers"] = pd.DataFrame(map(_flat, readers["pairs"] + means)).astype({"cases": "Int64"})
    if test := metrics.get("permutations"):
        tables["permutations"] = [
            {"metric": name, "value": of["value"], "p_value": of["p_value"], "permutations": len(of["shuffled"])}
            | {f"shuffled_{key}": of[key] for key in ("mean", "low", "high")}
            for name, of in ((name, test[name]) for name in FOLLOWED)
        ]
    found = {name: pd.DataFrame(table) for name, table in tables.items() if table is not None and len(table)}
    if "missing" in metrics:  # its having no rows is a finding
        found["missing"] = pd.DataFrame(metrics["missing"], columns=["cohort", "feature", "missing", "of"])
    return found


def _subgroups(metrics: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    for column in metrics["subgroups"]:
        for name, of in metrics[f"by_{column}"].items():
            row = {"column": column, "subgroup": name, "cases": of["cases"], "patients": of["patients"]}
            row |= _flat({key: of[key] for key in ("roc_area", "balanced_accuracy", "quadratic_kappa")})
            for question, found in of["detection"].items():
                row |= {f"{question}_{key}": cell for key, cell in _flat(found).items()}
            yield row


def _estimates(found: Mapping[str, Any]) -> list[tuple[str, dict]]:
    return [(name, each) for name, each in found.items() if isinstance(each, dict) and {"value", "low"} <= set(each)]


def _flat(found: Mapping[str, Any]) -> dict[str, Any]:
    row = {name: each for name, each in found.items() if not isinstance(each, dict | list)}
    for name, each in _estimates(found):
        row |= {name: each["value"], f"{name}_low": each["low"], f"{name}_high": each["high"]}
    return row
