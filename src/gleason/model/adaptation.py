"""A grader and a few labelled cases of another laboratory, into a grader for that laboratory."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from gleason.cohort.patients import resampling_units
from gleason.core.errors import InputError
from gleason.core.grades import BENIGN, CANCER, in_order
from gleason.features.table import FeatureTable
from gleason.learn.adaptation.adapter import Adapted, Outcome, adapt_classifier
from gleason.learn.adaptation.evidence import Evidence
from gleason.learn.decision import Decision
from gleason.learn.uncertainty.conformal import conformal_threshold
from gleason.model.decisions import assumed_shares
from gleason.model.grader import Grader
from gleason.model.label_sets import members_of
from gleason.run.threads import one_thread
from gleason.slides.adaptation import adapted_scorer

MAX_TILES = 100  # of one label on one slide
MAX_ROWS = 2000  # more would be slow, and would better train a model of their own
LEAST_CONFORMAL_PATIENTS = 20


@dataclass(frozen=True)
class Instances:
    """Tiles, lesions or table rows, each with a label that a person gave: its own, or else its slide's."""

    evidence: Evidence
    given: np.ndarray  # texts
    cases: np.ndarray  # places among the table's rows


def instances_for(grader: Grader, table: FeatureTable) -> tuple[Instances, list[str]]:
    """Of a usable table; and the labels that were left out, since they fit none of the grader's classes."""
    values, bags, parts = grader.values(table.rows), table.bags(), []
    for case, label in enumerate(table.rows[table.given_label]):
        if (bag := bags.get(case)) is None:
            parts.append((values[[case]], label, False, case))
            continue
        tiles, marked = bag.instances(grader.features, values[case]), bag.annotated
        for name in [label] if marked is None else in_order(marked[marked != ""]):
            own = tiles if marked is None else tiles[marked == name]
            parts.append((own[:: -(-len(own) // MAX_TILES)], name, marked is None and name != BENIGN, case))
    members = {name: members_of(name, grader.classes) for _, name, _, _ in parts}
    foreign = in_order(name for name, classes in members.items() if not classes.any())
    if not (parts := [part for part in parts if part[1] not in foreign]):
        raise InputError(
            f"the labels ({', '.join(foreign)}) fit none of the model's classes ({', '.join(grader.classes)})."
        )
    rows = pd.DataFrame([part[1:] for part in parts], columns=["given", "diluted", "case"])
    rows = rows.loc[rows.index.repeat([len(part[0]) for part in parts])].reset_index(drop=True)
    kinds = np.array([[*members[name], diluted] for name, diluted in zip(rows["given"], rows["diluted"], strict=True)])
    kinds, labels = np.unique(kinds, axis=0, return_inverse=True)
    patients = pd.factorize(resampling_units(table.rows), sort=True)[0][rows["case"]]
    stacked = np.concatenate([part[0] for part in parts], dtype=float)
    evidence = Evidence(stacked, labels.ravel(), patients, kinds[:, :-1], kinds[:, -1])
    of_label = rows.groupby(evidence.labels)
    kept = (of_label.cumcount() % np.ceil(of_label["case"].transform("size") * len(kinds) / MAX_ROWS) == 0).to_numpy()
    return Instances(evidence.rows(kept), rows["given"].to_numpy(str)[kept], rows["case"].to_numpy()[kept]), foreign


def adapt_grader(grader: Grader, instances: Instances, seed: int) -> tuple[Grader, Outcome]:
    """Whatever was fitted to the classifier's probabilities is fitted anew, or else no longer claimed."""
    evidence, fitting = instances.evidence, grader.recipe.fitting
    prior = shares = assumed_shares(grader.classes, grader.training["cases"], None)
    if fitting.balance_classes and fitting.calibration == "temperature":  # it meant to miss no class more than another
        prior = np.ones(len(prior))
    with one_thread():
        found = adapt_classifier(grader.classifier, evidence, shares / shares.sum(), prior / prior.sum(), seed)
        if found.outcome is not Outcome.CHANGED:
            return grader, found.outcome
        cutoff, decide = _cutoff(found, evidence, fitting.coverage), _decision(found, evidence)
        scorer = grader.slide_scorer and adapted_scorer(
            grader.slide_scorer, grader.recipe.build_slide_learner(), grader.classes, found.held_out,
            _as_patterns(instances, grader.classes), evidence, seed,
        )  # fmt: skip
    classifier = replace(found.classifier, conformal_cutoff=cutoff, decide=decide)
    return replace(grader, classifier=classifier, slide_scorer=scorer), found.outcome


def _as_patterns(instances: Instances, classes: Sequence[str]) -> np.ndarray:
    """Each row's class where its label names one, and else `cancer`; empty where it may be benign or not."""
    members = instances.evidence.members[instances.evidence.labels]
    several = np.where(members[:, 0], "", CANCER)
    return np.where(members.sum(axis=1) == 1, np.array(classes)[members.argmax(axis=1)], several)


def _cutoff(found: Adapted, evidence: Evidence, coverage: float) -> float:
    """From the held-out rows where every class has its own. A cutoff from only some classes may only widen the sets."""
    exact = ((evidence.members.sum(axis=1) == 1) & ~evidence.diluted)[evidence.labels]
    classes, before = evidence.members.argmax(axis=1)[evidence.labels][exact], found.classifier.conformal_cutoff
    if len(np.unique(evidence.patients[exact])) < LEAST_CONFORMAL_PATIENTS:
        return before
    cutoff = conformal_threshold(found.held_out[exact], classes, coverage)
    return cutoff if len(np.unique(classes)) == evidence.members.shape[1] else min(cutoff, before)


def _decision(found: Adapted, evidence: Evidence) -> Decision:
    """A threshold is chosen again for its sensitivity. With too few positives it can only fall, and promises none."""
    decide = found.classifier.decide
    if decide.threshold is None:
        return decide
    positive = (~evidence.members[:, : decide.first_positive].any(axis=1) & ~evidence.diluted)[evidence.labels]
    if not positive.any() or not decide.sensitivity:
        return replace(decide, sensitivity=None)
    labels = positive * decide.first_positive
    anew = decide.at_sensitivity(decide.sensitivity, decide.first_positive, found.held_out, labels)
    if len(np.unique(evidence.patients[positive])) >= round(decide.sensitivity / (1 - decide.sensitivity), 9):
        return anew
    return replace(decide, threshold=min(decide.threshold, anew.threshold or 0), sensitivity=None)
