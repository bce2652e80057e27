"""What `evaluate` prints."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

from gleason.core.terminal import aligned
from gleason.evaluation.detection import title_of
from gleason.evaluation.verdict import with_interval

_short = partial(with_interval, form="{:.2f} ({:.2f} to {:.2f})")
_signed = partial(with_interval, form="{:+.2f} ({:+.2f} to {:+.2f})")


def summary_lines(metrics: Mapping[str, Any]) -> Iterator[str]:
    """The verdict, a small table for the questions and one for the recipes, and the notes."""
    for text in (metrics["verdict"], *metrics["findings"].values()):
        yield f"{text}\n"
    if detection := metrics["detection"]:
        columns = {"roc_area": "AUC", "sensitivity": "sensitivity", "specificity": "specificity"}
        columns |= {"ppv": "PPV", "npv": "NPV"}
        rows = [[title, *(_short(of[key]) for of in detection.values())] for key, title in columns.items()]
        yield _table([["(95% interval)", *map(title_of, detection)], *rows])
    if others := metrics.get("others", {}):
        rows = [[metrics["recipe"], _short(metrics["roc_area"]), "", _short(metrics["balanced_accuracy"]), ""]]
        for name, of in others.items():
            gaps, keys = metrics["differences"][name], ("roc_area", "balanced_accuracy")
            rows.append([name, *(text for key in keys for text in (_short(of[key]), _signed(gaps[key])))])
        yield _table([["all classes", "AUC", "difference", "balanced accuracy", "difference"], *rows])
    elif len(metrics["classes"]) > 2 or not detection:
        yield _table([["AUC over all classes", _short(metrics["roc_area"])]])
    yield from (f"- {note}" for note in metrics["notes"])


def _table(rows: list[list[str]]) -> str:
    return "\n".join(aligned(rows)) + "\n"
