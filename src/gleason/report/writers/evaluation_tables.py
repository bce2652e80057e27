"""The tables of an evaluation."""

import re
from pathlib import Path

from gleason.evaluation.results import Evaluation
from gleason.run.outputs import REPORT, write_json, write_table

METRICS, PREDICTIONS = "metrics.json", "predictions.csv"
METHODS, FIGURES, TABLES = "methods.txt", "figures", "tables"
_FIGURES = "roc calibration confusion decision_curve subgroups readers permutations learning_curve features simplices"
_TABLES = (
    "flow left_out cohort missing performance detection per_class confusion decision_curve subgroups readers "
    "permutations learning_curve tripod_ai clear"
)
EVALUATION_FILES = (  # the names that an evaluation may need
    *(REPORT, METRICS, PREDICTIONS, METHODS),
    *(f"{FIGURES}/{name}.{suffix}" for name in _FIGURES.split() for suffix in ("svg", "pdf")),
    *(f"{TABLES}/{name}.csv" for name in _TABLES.split()),
)


def write_evaluation_tables(folder: Path, evaluation: Evaluation) -> None:
    write_table(folder / PREDICTIONS, evaluation.predictions)
    write_json(folder / METRICS, evaluation.metrics)
    tables = [*(other.predictions for other in evaluation.others), evaluation.comparison]
    for name, table in zip(comparison_files([other.name for other in evaluation.others]), tables, strict=False):
        write_table(folder / name, table)


def comparison_files(others: list[str]) -> list[str]:
    names = [re.sub(r"\W+", "-", name)[:60] for name in others]
    return [f"predictions-{at}-{name}.csv" for at, name in enumerate(names, 2)] + ["comparison.csv"] * bool(others)
