"""The tiles that a classifier learns from, and what people have said of each."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from gleason.core.errors import InputError
from gleason.core.grades import BENIGN, CANCER, PATTERNS, for_task, in_order
from gleason.learn.base import Sample
from gleason.learn.pipeline import Supervision
from gleason.slides.learner import Bags
from gleason.slides.weak_labels import USUAL_SHARES, infer_tile_labels, patterns_of

MAX_TRAINING_TILES = 500  # of one label on one slide: more are alike, and would outweigh other patients
LEAST_FOLDS = 5  # inference needs most of the slides to work as it does on all
JUDGED_SHARE = 0.25  # of a slide's tiles, the most suspicious, which answer for its score


@dataclass(frozen=True)
class TileLabels(Supervision):
    """A tile's label is its own where `known`. Elsewhere it is its slide's, and the tile's is inferred in each fold."""

    given: np.ndarray
    known: np.ndarray
    groups: np.ndarray  # tiles of one label on one slide, or lone tiles of one label and patient
    classes: list[str]
    seed: int

    def inner_folds(self, asked: int) -> int:
        return asked if self.known.all() else max(asked, LEAST_FOLDS)

    def to_fit(self, sample: Sample, rows: np.ndarray) -> Sample:
        part = super().to_fit(sample, rows)
        given = self.given[rows], self.known[rows], self.groups[rows]
        labels = infer_tile_labels(part.values, *given, part.patients, self.seed)
        return replace(part, labels=pd.Index(self.classes).get_indexer(pd.Index(labels)))

    def to_judge(
        self, sample: Sample, scores: np.ndarray, distances: np.ndarray
    ) -> tuple[Sample, np.ndarray, np.ndarray]:
        """For each pattern in a group's label, the mean of its most suspicious tiles.

        Benign groups are treated alike, or picking those tiles would make noise look like skill.
        """
        if self.known.all():
            return sample, scores, distances
        rows = [
            (tiles, self.classes.index(name), share)
            for tiles in self.suspicious(
                -np.nan_to_num(scores - scores.mean(axis=2, keepdims=True))[..., 0].sum(axis=0)
            )
            for held in [patterns_of(self.given[tiles[0]]) or (BENIGN,)]
            for name, share in zip(held, USUAL_SHARES[len(held)], strict=True)
        ]
        picked, labels, weights = zip(*rows, strict=True)
        judged = replace(
            sample.rows(np.array([t[0] for t in picked])), labels=np.array(labels), weights=np.array(weights)
        )
        means = np.stack([logsumexp(scores[:, tiles], axis=1, b=1 / len(tiles)) for tiles in picked], axis=1)
        return judged, means, np.array([distances[tiles].mean() for tiles in picked])

    def suspicious(self, suspicion: np.ndarray) -> list[np.ndarray]:
        """The positions of each group's most suspicious tiles."""
        order = np.lexsort((-suspicion, self.groups))
        groups = np.split(order, np.flatnonzero(np.diff(self.groups[order])) + 1)
        return [tiles[: int(np.ceil(JUDGED_SHARE * len(tiles)))] for tiles in groups]


def instances_of(bags: Bags, seed: int) -> tuple[Sample, TileLabels]:
    """Every lone tile, and up to `MAX_TRAINING_TILES` of each label on each slide."""
    if not bags.slides:
        sample, classes = bags.as_sample()
        return sample, TileLabels(bags.labels, np.ones(len(bags.labels), bool), bags.patients, classes, seed)
    values, parts = [], []
    for case, label in enumerate(bags.labels):
        bag = bags.slides.get(case)
        tiles = bags.values[[case]] if bag is None else bag.instances(bags.names, bags.values[case])
        marked = None if bag is None else bag.annotated
        for name in [label] if marked is None else in_order(marked[marked != ""]):
            own = tiles if marked is None else tiles[marked == name]
            values.append(own[:: -(-len(own) // MAX_TRAINING_TILES)])
            name = for_task(name, "cancer") if bags.task == "cancer" else name
            known = name == BENIGN or (name in (CANCER, *PATTERNS) and (bag is None or marked is not None))
            parts.append((name, known, bags.patients[case], f"{bags.patients[case]} {name} {bag and case}", case))
    table = pd.DataFrame(parts, columns=["label", "known", "patient", "group", "case"])
    if not table["label"].isin([BENIGN, CANCER]).all():
        table = table[table["label"] != CANCER]  # it would be a class beside its own patterns
    if not table["known"].all() and not (table["label"] == BENIGN).any():
        raise InputError(
            "slides' scores alone cannot show what benign tissue looks like, because no slide is benign. "
            "Add benign slides, or annotations in a `mask` column."
        )
    values = [values[at] for at in table.index]
    sites = None if bags.sites is None else bags.sites[table["case"]].repeat(list(map(len, values)))
    given, known, patients, groups, _ = table.to_numpy(object).repeat(list(map(len, values)), axis=0).T
    held = {label: patterns_of(label) or (BENIGN,) for label in set(given)}
    classes = in_order(name for names in held.values() for name in names)
    # These labels only spread each pattern over the folds.
    labels = np.array([classes.index(held[label][at % len(held[label])]) for at, label in enumerate(given)])
    sample = Sample(np.concatenate(values, dtype=float), bags.names, labels, patients.astype(int), np.ones(len(labels)))
    return replace(sample, sites=sites), TileLabels(given, known.astype(bool), pd.factorize(groups)[0], classes, seed)
