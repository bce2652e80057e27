"""Linear classifiers of tiles, trained on their slides' scores through a pooling of the tiles' probabilities.

Three things are asked of a slide. No tile should take a class that its label excludes. Its tiles' probabilities of
cancer, each weighted by itself, should average to 1 if it holds cancer and else to 0 (linear softmax pooling; Wang,
Li and Metze 2019). And its cancer should divide between the patterns as its score says.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from gleason.core.grades import BENIGN, CANCER, PATTERNS, in_order
from gleason.learn.pipeline import Inputs
from gleason.learn.scaling import Standardiser
from gleason.learn.uncertainty.out_of_distribution import Gaussian, familiar_distance
from gleason.slides.bag import Bag
from gleason.slides.grid import TileGrid
from gleason.slides.learner import Bags
from gleason.slides.weak_labels import patterns_of

SLIDES_A_STEP = 16
LEAST_STEPS, LEAST_PASSES = 200, 2
RATE = 0.3  # about how far one step can move a tile's score
MOMENTUM, MEMORY = 0.9, 0.99  # Adam's
SECONDARY_SHARES = (0.15, 0.5)  # of the cancer
TINY = 1e-6
MAX_TILES = 1024  # of a slide, evenly spread, to learn from
MARKED_WEIGHT = 2  # of all the tiles of a slide that are known to be cancer, against its score
MAX_HELD_BYTES = 1_000_000_000  # slides beyond these are read again in each pass
SURVEYED_SLIDES, SURVEYED_TILES = 500, 4000  # for scaling and unfamiliarity


class Lesson(NamedTuple):
    """A slide to learn from. Class 0 is benign."""

    values: np.ndarray  # (tiles, features), standardised
    allowed: np.ndarray  # (classes, tiles): what each tile can be
    weights: np.ndarray  # how much it matters that each tile is
    patterns: tuple[int, int]  # the classes of the primary and the secondary; both 0 on a benign slide


class Lessons:
    """A cohort's slides, standardised, and read when they are needed. A patient's lone tiles of one label are one."""

    def __init__(self, bags: Bags, seed: int) -> None:
        marked = {name for bag in bags.slides.values() if bag.annotated is not None for name in bag.annotated} - {""}
        named = {pattern for label in {*bags.labels, *marked} for pattern in patterns_of(label)}
        is_binary = bags.task == CANCER or named == {CANCER}
        self.bags, self.classes = bags, [BENIGN, CANCER] if is_binary else in_order({BENIGN, *named} - {CANCER})
        groups: dict[object, list[int]] = {}
        for case, label in enumerate(bags.labels):
            if label != CANCER or is_binary:  # it would be a class beside its own patterns
                groups.setdefault(case if case in bags.slides else (bags.patients[case], label), []).append(case)
        self.members = list(groups.values())  # each one's places among the cases
        first = [cases[0] for cases in self.members]
        self.labels, self.patients = bags.labels[first], bags.patients[first]
        held = [_classes_of(label, self.classes) for label in self.labels]
        self.patterns = np.array([(each[0], each[-1]) for each in held])  # as in `Lesson`
        self._held: dict[int, Lesson] = {}
        self._held_bytes = 0

        random, some = np.random.default_rng(seed), self.some(SURVEYED_SLIDES, seed)
        tiles = [v[random.permutation(len(v))[: SURVEYED_TILES // len(some)]] for v in map(self._values, some)]
        self._surveyed = some.repeat(list(map(len, tiles)))  # the slide of each of those tiles
        values = np.concatenate(tiles, dtype=float)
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


def train(
    lesson: Callable[[int], Lesson], say: np.ndarray, ridge: np.ndarray, shape: tuple[int, int], seed: int
) -> np.ndarray:
    """The weights (classes, models, features + 1) of many models, which share each reading of a slide.

    `say` (models, slides) weighs each slide, and is 0 where it is held out. `shape` is (classes, features).
    """
    (models, slides), (classes, width) = say.shape, shape
    weights, speed, scale = np.zeros((3, classes, models, width + 1), np.float32)
    weights[0, :, -1] = np.log(3 * (classes - 1))  # most tissue is benign
    steps = max(LEAST_STEPS, LEAST_PASSES * slides // SLIDES_A_STEP)
    for step, batch in zip(range(1, steps + 1), _batches(slides, seed), strict=False):
        slope = gradient(weights, [lesson(at) for at in batch], say[:, batch])
        slope[..., :-1] += ridge[:, None] * weights[..., :-1]
        speed += (1 - MOMENTUM) * (slope - speed)
        scale += (1 - MEMORY) * ((slope**2).mean(axis=(0, 2), keepdims=True) - scale)
        rate = RATE / width**0.5 * (1 - (step - 1) / steps) * (1 - MEMORY**step) ** 0.5 / (1 - MOMENTUM**step)
        weights -= rate * speed / (np.sqrt(scale) + TINY)
    return weights


def _batches(slides: int, seed: int) -> Iterator[np.ndarray]:
    random = np.random.default_rng(seed)
    while True:
        yield from np.array_split(random.permutation(slides), -(-slides // SLIDES_A_STEP))


def scores_of(weights: np.ndarray, values: np.ndarray) -> np.ndarray:
    """(classes, models, tiles)."""
    flat = weights.reshape(-1, weights.shape[2])
    return (flat[:, :-1] @ values.T + flat[:, -1:]).reshape(*weights.shape[:2], -1)


def probabilities(weights: np.ndarray, values: np.ndarray) -> np.ndarray:
    scores = scores_of(weights, values)
    chances = np.exp(np.maximum(scores - scores.max(axis=0), -25))
    return chances / chances.sum(axis=0)


def gradient(weights: np.ndarray, lessons: list[Lesson], say: np.ndarray) -> np.ndarray:
    """Of the mean loss of these slides. Which tiles are the cancer is taken as given where its patterns are judged."""
    values, sizes = np.concatenate([each.values for each in lessons]), np.array([len(e.values) for e in lessons])
    allowed = np.concatenate([each.allowed for each in lessons], axis=1)[:, None]
    (primary, secondary), slides = np.array([each.patterns for each in lessons]).T, np.arange(len(lessons))

    def summed(of_tiles: np.ndarray) -> np.ndarray:
        return np.add.reduceat(of_tiles, np.cumsum(sizes) - sizes, axis=-1)

    def spread(of_slides: np.ndarray) -> np.ndarray:
        return of_slides.astype(values.dtype).repeat(sizes, axis=-1)

    chances = probabilities(weights, values)
    permitted = chances * allowed
    slope = (chances - permitted / permitted.sum(axis=0)) * np.concatenate([each.weights for each in lessons])

    cancer = chances[1:].sum(axis=0)
    shares, mass, square = chances[1:] / cancer, summed(cancer), summed(cancer**2)
    pooled = square / mass
    pull = np.where(primary > 0, -1 / (pooled + TINY), 1 / (1 - pooled + TINY)) / mass
    of_odds = spread(pull) * (2 * cancer - spread(pooled)) * cancer * chances[0]
    slope[0] -= of_odds
    slope[1:] += of_odds * shares

    attention = cancer**2 / spread(square)
    seen, stated = summed(attention * shares) + TINY, np.zeros((*weights.shape[:2], len(lessons)))
    first, second = seen[primary - 1, :, slides], seen[secondary - 1, :, slides]
    minor = np.clip(second / (first + second), *SECONDARY_SHARES)
    stated[primary, :, slides] += 1 - minor
    stated[secondary, :, slides] += minor
    wanted = spread(stated[1:] / seen) * shares
    slope[1:] += attention * (shares * wanted.sum(axis=0) - wanted)

    slope = (slope * spread(say / len(lessons))).reshape(-1, len(values))
    return np.column_stack([slope @ values, slope.sum(axis=1)]).reshape(weights.shape)
