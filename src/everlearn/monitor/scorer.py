"""Test, then train: how well rows were predicted before their labels were learned."""

from collections import deque
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from everlearn.batch import Batch
from everlearn.kernels.random import lots
from everlearn.targets.target import NO_LABEL

EXACT_ROWS = 20_000  # past these, a thinned stream has one step in `THINNING` scored, which counts for as many
THINNING = 10
LATEST_ROWS = 1_000

Guesser = Callable[[Batch], np.ndarray | None]  # gives class numbers or floats, or None while it cannot


class Tested(NamedTuple):
    """The rows of a batch that were scored."""

    rows: np.ndarray
    truth: np.ndarray
    guesses: np.ndarray
    weights: np.ndarray


def tested(batch: Batch, guess: Guesser, weights: np.ndarray | None = None) -> Tested:
    """Have the rows guessed that have a label and a weight."""
    truth = np.asarray(batch.y)
    weights = np.ones(len(truth), np.int64) if weights is None else weights
    rows = np.flatnonzero((truth != NO_LABEL) & (weights > 0))
    guesses = guess(batch if len(rows) == len(truth) else replace(batch, x=batch.x[rows])) if len(rows) else None
    if guesses is None:
        rows = guesses = rows[:0]
    if guesses.dtype.kind == "f":
        return Tested(rows, batch.x[rows, 0], guesses, weights[rows])
    return Tested(rows, truth[rows], guesses, weights[rows])


class Scorer:
    """Chooses the rows of a long stream that are worth scoring, in steps of `step` rows, and adds up their scores.

    A class scores 1 if it is right, and a number its squared error.
    """

    def __init__(self, step: int = 1) -> None:
        self.step, self.drawn = step, 0
        self.scored, self._weight, self._total = 0, 0, 0.0
        self._latest: deque[float] = deque(maxlen=LATEST_ROWS)

    @property
    def mean(self) -> float:
        """Over all rows; NaN before the first."""
        return self._total / self._weight if self._weight else np.nan

    @property
    def latest_mean(self) -> float:
        """Over the latest rows; NaN before the first."""
        return sum(self._latest) / len(self._latest) if self._latest else np.nan

    @property
    def is_thinned(self) -> bool:
        """Whether rows have been passed over."""
        return self.drawn > EXACT_ROWS

    def draw(self, rows: int) -> np.ndarray:
        """For each of the stream's next rows, how many it counts for."""
        numbers, self.drawn = self.drawn + np.arange(rows), self.drawn + rows
        return np.where(numbers < EXACT_ROWS, 1, THINNING * (lots(numbers // self.step) < 1 / THINNING))

    def count(self, found: Tested) -> None:
        """Take in scored rows."""
        is_number = found.guesses.dtype.kind == "f"
        scores = np.square(found.guesses - found.truth) if is_number else found.guesses == found.truth
        self.scored, self._weight = self.scored + len(scores), self._weight + int(found.weights.sum())
        self._total += float((found.weights * scores).sum())
        self._latest.extend(scores[-LATEST_ROWS:].tolist())

    def test_then_train(self, batch: Batch, guess: Guesser, learn: Callable[[Batch], None]) -> None:
        """Learn a batch, scoring each step that is drawn just before it is learned."""
        first, weights, done = -(self.drawn % self.step), self.draw(len(batch)), 0
        for start, stop in ((max(row, 0), row + self.step) for row in range(first, len(batch), self.step)):
            if start < len(batch) and weights[start]:
                learn(batch.part(done, start))
                self.count(tested(batch.part(start, stop), guess, weights[start:stop]))
                done = start
        learn(batch.part(done, len(batch)))
