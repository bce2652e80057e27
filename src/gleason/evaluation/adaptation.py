"""What adapting does to cases that it did not learn from."""

from dataclasses import replace

import numpy as np
import pandas as pd

from gleason.cohort.patients import resampling_units
from gleason.core.grades import SUSPICIOUS, grade_group, in_order
from gleason.core.scoring import ScoringRules
from gleason.features.table import FeatureTable
from gleason.learn.adaptation.adapter import Outcome, only_familiar
from gleason.model.adaptation import Instances, adapt_grader, instances_for
from gleason.model.card_facts import Adaptation, sensitivities
from gleason.model.grader import Grader
from gleason.model.label_sets import members_of
from gleason.run.threads import one_thread

UNCHANGED = {
    Outcome.TOO_LITTLE: "The model is unchanged: these labels are too few or too mixed to be told from chance. "
    "Give about ten cases of each of two classes or more, from several patients.",
    Outcome.CONTRADICTED: "The model is unchanged: these labels run against its ranking of the cases. Check whether "
    "two were swapped. If they are right, the model does not suit these cases: use `gleason train`.",
    Outcome.NO_BETTER: "The model's grades are unchanged, since adapting made them worse on held-out cases.",
}
NOT_HELD_OUT = (
    "No patient could be held out, so nothing was measured and any change was kept small. "
    "That takes two patients or more for each of two labels."
)
NO_PATIENTS = "The cohort names no patients. If one has several cases, the figures after adapting are too high."


def adapted_and_judged(grader: Grader, cases: FeatureTable, seed: int) -> tuple[Grader, list[str]]:
    """The grader adapted with all usable cases, with a record in its card; and notes."""
    table = cases.usable
    instances, foreign = instances_for(grader, table)
    adapted, outcome = adapt_grader(grader, instances, seed)
    used = table.rows.iloc[np.unique(instances.cases)]
    labels, named = used[table.given_label], any(used.get("patient", ()))
    record = Adaptation(
        cases={name: int((labels == name).sum()) for name in in_order(labels)},
        patients=resampling_units(used).nunique() if named else None,
        changed=outcome is Outcome.CHANGED,
    )
    notes = [f"Left out what is labelled {' or '.join(foreign)}: the model has no such class."] * bool(foreign)
    if len(used) < len(table.rows) and not foreign:
        notes.append(
            f"{len(used):,} of the {len(table.rows):,} cases were used, evenly spaced. Try `gleason train` too."
        )
    if instances.evidence.patients_can_be_held_out:
        found = _held_out(grader, table, instances, seed, record.changed)
        if _is_worse(found):
            adapted = replace(grader, classifier=only_familiar(grader.classifier, adapted.classifier))
            outcome, found = Outcome.NO_BETTER, found.assign(after=found["before"])
        label, patient = found["label"].to_numpy(str), found["patient"].to_numpy()
        shares = {when: sensitivities(label, found[when].to_numpy(bool), patient) for when in ("before", "after")}
        record = record.model_copy(update=shares | {"changed": outcome is Outcome.CHANGED})
        notes += [NO_PATIENTS] * (not named)
    elif record.changed:
        notes.append(NOT_HELD_OUT)
    card = grader.card.model_copy(update={"adaptations": (*grader.card.adaptations, record)})
    return replace(adapted, card=card), [*filter(None, [UNCHANGED.get(outcome)]), *notes]


def _held_out(grader: Grader, table: FeatureTable, instances: Instances, seed: int, changed: bool) -> pd.DataFrame:
    """Whether each answer is right before and after: of a scored slide its score, and else each instance's class."""
    evidence, folds = instances.evidence, instances.evidence.folds(seed + 1)
    scored = np.isin(instances.cases, [at for at, bag in table.bags().items() if bag.annotated is None])
    start, parts = grader if scored.any() else replace(grader, slide_scorer=None), []
    for fold in np.unique(folds):
        held, others = folds == fold, folds != fold
        rest = Instances(evidence.rows(others), instances.given[others], instances.cases[others])
        graders = {"before": grader, "after": adapt_grader(start, rest, seed)[0] if changed else grader}
        if (own := held & ~scored).any():
            with one_thread():
                answers = {when: each.classifier.predict(evidence.values[own]) for when, each in graders.items()}
            right = {when: evidence.members[evidence.labels[own], each.predicted] for when, each in answers.items()}
            parts.append(pd.DataFrame({"label": instances.given[own], "patient": evidence.patients[own]} | right))
        if (own := held & scored).any():
            cases, first = np.unique(instances.cases[own], return_index=True)
            slides, labels = (
                table.with_rows(table.rows.iloc[cases]),
                list(map(grade_group, instances.given[own][first])),
            )
            right = {when: _scores_right(each, slides, labels) for when, each in graders.items()}
            parts.append(pd.DataFrame({"label": labels, "patient": evidence.patients[own][first]} | right))
    return pd.concat(parts, ignore_index=True)


def _scores_right(grader: Grader, slides: FeatureTable, labels: list[str]) -> np.ndarray:
    answers = grader.predict(slides, ScoringRules()).rows["predicted"].map(grade_group)
    pairs = zip(labels, answers, strict=True)
    return np.array([answer != SUSPICIOUS and members_of(label, [answer])[0] for label, answer in pairs])


def _is_worse(found: pd.DataFrame) -> bool:
    """Whether balanced accuracy fell by more than its standard error over patients."""
    gains = (found["after"].astype(int) - found["before"]) / found.groupby("label")["label"].transform("size")
    of_patients = gains.groupby(found["patient"]).sum()
    return bool(of_patients.sum() < -np.sqrt(((of_patients - of_patients.mean()) ** 2).sum()) - 1e-9)
