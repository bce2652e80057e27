"""The tables of an evaluation."""

import json
import re
from contextlib import suppress
from pathlib import Path

from gleason.evaluation.results import Evaluation
from gleason.run.outputs import write_json, write_table

METRICS, PREDICTIONS = "metrics.json", "predictions.csv"


def write_evaluation_tables(folder: Path, evaluation: Evaluation) -> None:
    _remove_earlier_comparison(folder)
    write_table(folder / PREDICTIONS, evaluation.predictions)
    write_json(folder / METRICS, evaluation.metrics)
    tables = [*(other.predictions for other in evaluation.others), evaluation.comparison]
    for name, table in zip(_comparison_files([other.name for other in evaluation.others]), tables, strict=False):
        write_table(folder / name, table)


def _comparison_files(others: list[str]) -> list[str]:
    names = [re.sub(r"\W+", "-", name)[:60] for name in others]
    return [f"predictions-{at}-{name}.csv" for at, name in enumerate(names, 2)] + ["comparison.csv"] * bool(others)


def _remove_earlier_comparison(folder: Path) -> None:
    """Its tables would pass for the new run's. Only those that the folder's metrics.json accounts for are removed."""
    with suppress(OSError, ValueError, TypeError, KeyError):
        for name in _comparison_files(list(json.loads((folder / METRICS).read_bytes())["others"])):
            (folder / name).unlink(missing_ok=True)
