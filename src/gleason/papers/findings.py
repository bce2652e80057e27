"""What both papers' experiments take, and what they give back."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd
import yaml

from gleason.cohort.patients import Split
from gleason.run.options import RunOptions

# The prefix of each protocol's columns, and what it holds out whole.
PROTOCOLS: dict[str, Split] = {"paper": "image", "patient": "patient"}


@dataclass(frozen=True)
class Plan:
    protocols: Mapping[str, Split]
    repeats: int
    images: int
    c_values: int
    seed: int
    options: RunOptions


@dataclass(frozen=True)
class Findings:
    tables: dict[str, pd.DataFrame]
    splits: pd.DataFrame
    summary: str
    notes: list[str]
    page: Callable[[], dict[str, Any]]  # the figures and facts of the paper's template, drawn only for a report


@dataclass(frozen=True)
class Reproduction:
    """A paper's tables on one cohort, as their CSV files hold them.

    Columns start with `published_`, `paper_` (its protocol on this cohort) or `patient_` (patients kept apart).
    """

    paper: str
    summary: str
    notes: tuple[str, ...]
    tables: dict[str, pd.DataFrame] = field(repr=False)  # by name: `table1`, ...
    splits: pd.DataFrame = field(repr=False)  # where each case was, in each protocol and repeat
    cases: pd.DataFrame = field(repr=False)  # the cohort's columns, `status` and `message`
    report: Path | None = None


def published(paper: str) -> dict[str, Any]:
    return yaml.safe_load(Path(__file__).with_name("published.yaml").read_bytes())[paper]


def prefixed(prefix: str, figures: Mapping[str, Any]) -> dict[str, Any]:
    return {f"{prefix}_{name}": value for name, value in figures.items()}


def identities(table: pd.DataFrame) -> pd.DataFrame:
    return table[[name for name in ("case", "patient", "label") if name in table]]
