"""Linear classifiers of tiles, trained on their slides' scores through a pooling of the tiles' probabilities.

Three things are asked of a slide. No tile should take a class that its label excludes. Its tiles' probabilities of
cancer, each weighted by itself, should average to 1 if it holds cancer and else to 0 (linear softmax pooling; Wang,
Li and Metze 2019). And its cancer should divide between the patterns as its score says.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

SLIDES_A_STEP = 16
LEAST_STEPS, LEAST_PASSES = 200, 2
RATE = 0.3  # about how far one step can move a tile's score
MOMENTUM, MEMORY = 0.9, 0.99  # Adam's
SECONDARY_SHARES = (0.15, 0.5)  # of the cancer
TINY = 1e-6


class Lesson(NamedTuple):
    """A slide to learn from. Class 0 is benign."""

    values: np.ndarray  # (tiles, features), standardised
    allowed: np.ndarray  # (classes, tiles): what each tile can be
    weights: np.ndarray  # how much it matters that each tile is
    patterns: tuple[int, int]  # the classes of the primary and the secondary; both 0 on a benign slide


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
