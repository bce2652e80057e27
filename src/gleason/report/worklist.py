"""Graded cases in the order in which a person should look at them, for the report and the terminal."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum
from itertools import compress
from typing import Any, Literal

import numpy as np
import pandas as pd

from gleason.core.grades import (
    BENIGN,
    CANCER,
    INSIGNIFICANT,
    LABELS,
    SCORES,
    SIGNIFICANT,
    SUSPICIOUS,
    for_task,
    grade_group,
)
from gleason.report.wording import remarks_of

SURE = 0.6  # an answer that is less likely needs a look
MAX_SHARED_REMARKS = 8
ALL = slice(None)
OF_SLIDES: dict[str, Any] = {"grade_group": "", "highest_core": "", "possible_pattern": "", "page": ""}
OF_SLIDES["cancer_length_mm"] = 0

# What the answer is, beside the label. Two scores of one grade group are only different.
Disagreement = Literal["lower", "higher", "different", ""]


class Concern(Enum):
    """Why a case needs a look, the most pressing first."""

    MISSED = "labelled cancer, called benign"
    SUSPICIOUS = "cancer not ruled out"
    NOT_GRADED = "not graded"
    UNDERGRADED = "lower than its label"
    POSSIBLE = "a higher pattern is possible"
    OVERGRADED = "higher than its label"
    OTHER_SCORE = "another score than its label"
    UNFAMILIAR = "unlike the training data"
    UNSURE = "unsure"


@dataclass(frozen=True)
class Entry:
    row: Mapping[str, Any]
    sureness: float | None  # the probability of the answer, or of its grade group; of cancer where it is suspicious
    against_label: Disagreement
    concerns: list[Concern]

    @property
    def gravity(self) -> int:
        return gravity_of(self.row["predicted"])


class Worklist:
    """Rows of predictions: by their most pressing concern, then the gravest answer, then the least sure.

    They are ordered by columns, since a table may have a million and only the first are shown.
    """

    def __init__(self, rows: pd.DataFrame) -> None:
        # A cohort's own columns are text, and those of tiles and lesions may bear the names of a slide's answers.
        is_slide = [isinstance(mm2, float) and mm2 >= 0 for mm2 in rows.get("cancer_mm2", [""] * len(rows))]
        rows = rows.assign(**{name: np.where(is_slide, rows.get(name, none), none) for name, none in OF_SLIDES.items()})
        known = rows.reindex(columns=["predicted", "label", "possible_pattern"]).astype(object).fillna("")
        answer, possible = (known[name].to_numpy(str) for name in ("predicted", "possible_pattern"))
        graded, sureness = (rows["status"] == "ok").to_numpy(), _sureness(rows, answer)
        pairs = known.groupby(["predicted", "label"], sort=False)
        firsts, pair_of_row = pairs.head(1).to_numpy(str), pairs.ngroup().to_numpy()
        of_pair = [(against_label(a, b) if a else "", gravity_of(a), gravity_of(b)) for a, b, _ in firsts]
        side, gravity, of_label = (np.array(each)[pair_of_row] for each in zip(*of_pair, strict=True))
        holds = {
            Concern.MISSED: (side == "lower") & (answer == BENIGN),
            Concern.SUSPICIOUS: answer == SUSPICIOUS,
            Concern.UNDERGRADED: (side == "lower") & (answer != BENIGN),
            Concern.POSSIBLE: possible != "",
            Concern.OVERGRADED: side == "higher",
            Concern.OTHER_SCORE: side == "different",
            Concern.UNFAMILIAR: np.asarray(rows.get("unfamiliarity", 0), float) > 1,
            Concern.UNSURE: (answer != SUSPICIOUS) & (sureness < SURE),
        }
        concerns = np.column_stack([holds[each] & graded if each in holds else ~graded for each in Concern])
        pressing = np.where(concerns.any(axis=1), concerns.argmax(axis=1), len(Concern))
        doubt = np.nan_to_num(sureness) * np.where(holds[Concern.SUSPICIOUS], -1, 1)
        order = np.lexsort((doubt, -np.where(holds[Concern.MISSED], of_label, gravity), pressing))
        self.rows, self.against_label, self.has_labels = rows.iloc[order], side[order], bool((of_label >= 0).any())
        self._sureness, self._concerns = sureness[order], concerns[order]

    def entries(self, places: slice | np.ndarray = ALL) -> list[Entry]:
        records: list[Any] = self.rows.iloc[places].to_dict("records")
        columns = self._sureness[places].tolist(), self.against_label[places].tolist(), self._concerns[places]
        return [
            Entry(row, None if np.isnan(sureness) else sureness, side, list(compress(Concern, concerns)))
            for row, sureness, side, concerns in zip(records, *columns, strict=True)
        ]

    def shared_remarks(self) -> dict[str, int]:
        """The commonest remarks that several graded cases have, each with how many."""
        counts: Counter[str] = Counter()
        for message, count in Counter(self.rows["message"][self.rows["status"] == "ok"].tolist()).items():
            counts.update(dict.fromkeys(remarks_of({"message": message}), count))
        return {remark: count for remark, count in counts.most_common(MAX_SHARED_REMARKS) if count > 1}


def gravity_of(label: object) -> int:
    """A number that rises with the grade group, and within one with the score; -1 for what is no grade."""
    if not isinstance(label, str) or label not in LABELS:
        return -1
    return LABELS.index(grade_group(label)) * len(LABELS) + LABELS.index(label)


def against_label(answer: str, label: object) -> Disagreement:
    """As far as the coarser of the two tells."""
    if not isinstance(label, str) or label not in LABELS or answer == SUSPICIOUS:
        return ""
    pair = [answer, label]
    if CANCER in pair:
        if INSIGNIFICANT in pair:
            return ""
        pair = [for_task(each, "cancer") for each in pair]
    elif {SIGNIFICANT, INSIGNIFICANT} & set(pair):
        pair = [for_task(each, "significant") for each in pair]
    ours, theirs = (LABELS.index(grade_group(each)) for each in pair)
    if ours == theirs:
        return "different" if len(set(pair) & set(SCORES)) == 2 else ""
    return "lower" if ours < theirs else "higher"


def _sureness(rows: pd.DataFrame, answers: np.ndarray) -> np.ndarray:
    """See `Entry`. NaN where there is none."""
    found = np.full(len(rows), np.nan)
    for answer in set(np.unique(answers)) - {""}:
        names, own = [BENIGN] if answer == SUSPICIOUS else [answer, grade_group(answer)], answers == answer
        chances = rows.reindex(columns=[f"p_{name}" for name in names]).to_numpy(float)[own].T
        found[own] = 1 - chances[0] if answer == SUSPICIOUS else np.where(np.isnan(chances[0]), chances[1], chances[0])
    return found
