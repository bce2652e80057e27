"""A cohort's slides as `pooling` learns from them: standardised, and read when they are needed."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from gleason.core.grades import BENIGN, CANCER, PATTERNS, in_order
from gleason.learn.pipeline import Inputs
from gleason.learn.scaling import Standardiser
from gleason.learn.uncertainty.out_of_distribution import Gaussian, familiar_distance
from gleason.slides.bag import Bag
from gleason.slides.grid import TileGrid
from gleason.slides.learner import Bags
from gleason.slides.pooling import Lesson
from gleason.slides.weak_labels import patterns_of

MAX_TILES = 1024  # of a slide, evenly spread, to learn from
MARKED_WEIGHT = 2  # of all the tiles of a slide that are known to be cancer, against its score
MAX_HELD_BYTES = 1_000_000_000  # slides beyond these are read again in each pass
SURVEYED_SLIDES, SURVEYED_TILES = 500, 4000  # for scaling and unfamiliarity


@dataclass
class Lessons:
    """A patient's lone tiles of one label count as one."""

    bags: Bags
    members: list[list[int]]  # each one's places among the cases
    labels: np.ndarray
    patients: np.ndarray
    classes: list[str]
    patterns: np.ndarray  # (slides, 2), as in `Lesson`
    inputs: Inputs = field(init=False)
    standardise: Standardiser = field(init=False)
    _survey: np.ndarray = field(init=False)
    _surveyed: np.ndarray = field(init=False)  # the slide of each of those tiles
    _held: dict[int, Lesson] = field(default_factory=dict)
    _held_bytes: int = 0

    @classmethod
    def of(cls, bags: Bags, seed: int) -> "Lessons":
        marked = {name for bag in bags.slides.values() if bag.annotated is not None for name in bag.annotated} - {""}
        named = {pattern for label in {*bags.labels, *marked} for pattern in patterns_of(label)}
        classes = (
            [BENIGN, CANCER] if bags.task == CANCER or named == {CANCER} else in_order({BENIGN, *named} - {CANCER})
        )
        groups: dict[object, list[int]] = {}
        for case, label in enumerate(bags.labels):
            if label != CANCER or CANCER in classes:  # it would be a class beside its own patterns
                groups.setdefault(case if case in bags.slides else (bags.patients[case], label), []).append(case)
        first = [cases[0] for cases in groups.values()]
        held = [_classes_of(label, classes) for label in bags.labels[first]]
        patterns = np.array([(each[0], each[-1]) for each in held])
        slides = cls(bags, list(groups.values()), bags.labels[first], bags.patients[first], classes, patterns)
        slides._take_survey(seed)
        return slides

    def _take_survey(self, seed: int) -> None:
        random, some = np.random.default_rng(seed), self.some(SURVEYED_SLIDES, seed)
        tiles = [v[random.permutation(len(v))[: SURVEYED_TILES // len(some)]] for v in map(self._values, some)]
        self._surveyed, values = some.repeat(list(map(len, tiles))), np.concatenate(tiles, dtype=float)
        self.inputs = Inputs.fit(values)
        self._survey = self.inputs(values)
        self.standardise = Standardiser.fit(self._survey)

    def some(self, count: int, seed: int) -> np.ndarray:
        """At most so many slides, and at least one of each label."""
        order = np.random.default_rng(seed).permutation(len(self.labels))
        return np.union1d(order[:count], np.unique(self.labels, return_index=True)[1])

    def say(self) -> np.ndarray:
        """A slide weighs by the inverse root of its label's count, so that rare grades are learnt."""
        _, kind, counts = np.unique(self.labels, return_inverse=True, return_counts=True)
        return counts[kind] ** -0.5 / np.mean(counts[kind] ** -0.5)

    def familiarity(self, folds: np.ndarray, seed: int) -> tuple[Gaussian, float]:
        values, distances = self._survey, np.full(len(self._survey), np.nan)
        for fold in np.unique(folds[self._surveyed]):
            if not (held := folds[self._surveyed] == fold).all():
                distances[held] = Gaussian.fit(values[~held], seed).distances(values[held])
        return Gaussian.fit(values, seed), familiar_distance(distances)

    def _bag(self, at: int) -> Bag | None:
        return self.bags.slides.get(self.members[at][0])

    def grid(self, at: int) -> TileGrid | None:
        return bag.grid if (bag := self._bag(at)) else None

    def _values(self, at: int) -> np.ndarray:
        rows, bag = self.bags.values[self.members[at]], self._bag(at)
        return bag.instances(self.bags.names, rows[0]) if bag else rows

    def standardised(self, at: int, every: int = 1) -> np.ndarray:
        values = self._values(at)[::every] - self.standardise.mean.astype(np.float32)
        values = values.astype(np.float32, copy=False)
        if not np.isfinite(values.sum()):
            values = np.where(np.isfinite(values), values, np.float32(self.inputs.medians - self.standardise.mean))
        values /= self.standardise.spread.astype(np.float32)
        return values

    def lesson(self, at: int) -> Lesson:
        if at in self._held:
            return self._held[at]
        bag, label = self._bag(at), self.labels[at]
        count = len(bag.grid.positions if bag else self.members[at])
        allowed = np.zeros((len(self.classes), count), bool)
        allowed[self.patterns[at]] = True
        allowed[0] = bag is not None or label not in (CANCER, *PATTERNS)
        if bag and bag.annotated is not None:
            for name in set(bag.annotated) - {""}:
                own = np.isin(np.arange(len(self.classes)), _classes_of(name, self.classes))
                allowed[:, bag.annotated == name] = own[:, None]
        every = -(-count // MAX_TILES)
        allowed, marked = allowed[:, ::every], ~allowed[0, ::every]
        weights = (1 / len(marked) + MARKED_WEIGHT * marked / max(marked.sum(), 1)).astype(np.float32)
        lesson = Lesson(self.standardised(at, every), allowed, weights, tuple(self.patterns[at]))
        if self._held_bytes < MAX_HELD_BYTES:
            self._held[at], self._held_bytes = lesson, self._held_bytes + lesson.values.nbytes
        return lesson


def _classes_of(label: str, classes: Sequence[str]) -> list[int]:
    """The classes that tissue with this label holds, commonest first."""
    if label != BENIGN and CANCER in (label, *classes):
        return list(range(1, len(classes)))
    return [classes.index(name) for name in patterns_of(label)] or [0]
