"""From a cohort's labels to the classes that a model learns."""

from collections.abc import Sequence

import pandas as pd

from gleason.cohort.cohort import Cohort
from gleason.cohort.spelling import OTHER_DIAGNOSIS
from gleason.core.errors import InputError, plural
from gleason.core.grades import GROUPS, PATTERNS, SCORES, Task, for_task, grade_group, in_order


def wants_groups(labels: Sequence[str]) -> bool:
    """Whether these labels are of mixed kinds, which only grade groups can put on one scale."""
    return sum(any(label in kind for label in labels) for kind in (PATTERNS, SCORES, GROUPS)) > 1


def with_classes(
    cohort: Cohort, task: Task, classes: Sequence[str], as_groups: bool, of_slides: bool = False
) -> tuple[Cohort, list[str]]:
    """The labelled rows among `classes` (all, if none), with their class under `task` as `label`; and notes.

    Where that changes a label, the cohort's own stays in `label_given`. Among slides a score stays a score, and a row
    with annotations needs no label.
    """
    rows = cohort.rows.drop(columns="label_given", errors="ignore").assign(label=cohort.rows.get("label", ""))
    labelled = rows["label"] != ""
    annotated = ~labelled & (rows.get("mask", "") != "") & of_slides
    if not (useful := labelled | annotated).any():
        raise InputError(f"{cohort.name} has no labels. Add a column 'label', or name another with --label COLUMN.")
    others = rows.get(OTHER_DIAGNOSIS, rows["label"].str[:0])
    notes = [
        f"Left out {plural(n, 'row')} labelled {name:.30}."
        for name, n in others[others != ""].value_counts()[:8].items()
    ]
    if blank := (~useful & (others == "")).sum():
        notes.append(f"Left out {plural(blank, 'row')} without a label.")
    given = rows["label"][useful]
    scale = grade_group if as_groups or of_slides else str
    target = given.map(
        {label: label and for_task(label if of_slides else scale(label), task) for label in given.unique()}
    )

    if classes:
        wanted = in_order(map(scale, classes))
        kept = given.map(scale).isin(wanted) | target.isin([*wanted, ""])
        if not kept.any():
            raise InputError(
                f"--classes: no row is labelled {' or '.join(wanted)}. The cohort has {', '.join(in_order(given))}."
            )
        if absent := [name for name in wanted if name not in {*given.map(scale), *target}]:
            notes.append(f"--classes: no row of {cohort.name} is labelled {' or '.join(absent)}.")
        if not kept.all():
            notes.append(f"Left out {plural((~kept).sum(), 'row')} outside the classes {', '.join(wanted)}.")
        given, target = given[kept], target[kept]

    rows = rows.loc[given.index].assign(label=target)
    if (given != target).any() or (of_slides and task != "grade"):
        rows = rows.assign(label_given=given)
        if task == "grade":
            notes.append("Scores and patterns were taken as their grade groups, to put all labels on one scale.")
    return cohort.with_rows(rows), notes


def require_two_classes(labels: pd.Series, where: str) -> list[str]:
    classes = in_order(labels)
    if len(classes) < 2:
        found = f"only the class {classes[0]}" if classes else "no usable case"
        raise InputError(f"{where} has {found}. A grader needs cases of at least two classes to learn from.")
    return classes
