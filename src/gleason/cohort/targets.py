"""From a cohort's labels to the classes that a model learns."""

from collections.abc import Sequence

import pandas as pd

from gleason.core.errors import InputError, plural
from gleason.core.grades import GROUPS, PATTERNS, SCORES, Task, for_task, grade_group, in_order


def wants_groups(labels: Sequence[str]) -> bool:
    """Whether these labels are of mixed kinds, which only grade groups can put on one scale."""
    return sum(any(label in kind for label in labels) for kind in (PATTERNS, SCORES, GROUPS)) > 1


def with_classes(
    cohort: pd.DataFrame, task: Task, classes: Sequence[str], as_groups: bool
) -> tuple[pd.DataFrame, list[str]]:
    """The labelled rows among `classes` (all, if none), with their class under `task` as `label`; and notes.

    Where that changes a label, the cohort's own stays in `label_given`.
    """
    if "label" not in cohort or not (labelled := cohort["label"] != "").any():
        source = cohort.attrs.get("source", "the cohort")
        raise InputError(f"{source} has no labels. Add a column 'label', or name another with --label COLUMN.")
    notes = [] if labelled.all() else [f"Left out {plural((~labelled).sum(), 'row')} without a label."]
    given = cohort["label"][labelled]
    scale = grade_group if as_groups else str
    target = given.map({label: for_task(scale(label), task) for label in given.unique()})
    if classes:
        wanted = in_order(map(scale, classes))
        kept = given.map(scale).isin(wanted) | target.isin(wanted)
        if not kept.any():
            raise InputError(
                f"--classes: no row is labelled {' or '.join(wanted)}. The cohort has {', '.join(in_order(given))}."
            )
        if absent := [name for name in wanted if name not in {*given.map(scale), *target}]:
            notes.append(f"--classes: no row of {cohort.attrs['source']} is labelled {' or '.join(absent)}.")
        if not kept.all():
            notes.append(f"Left out {plural((~kept).sum(), 'row')} outside the classes {', '.join(wanted)}.")
        given, target = given[kept], target[kept]
    cohort = cohort.loc[given.index].assign(label=target)
    if (given != target).any():
        cohort = cohort.assign(label_given=given)
        if task == "grade":
            notes.append("Scores and patterns were taken as their grade groups, to put all labels on one scale.")
    return cohort, notes


def require_two_classes(labels: pd.Series, where: str) -> list[str]:
    classes = in_order(labels)
    if len(classes) < 2:
        found = f"only the class {classes[0]}" if classes else "no usable case"
        raise InputError(f"{where} has {found}. A grader needs cases of at least two classes to learn from.")
    return classes
