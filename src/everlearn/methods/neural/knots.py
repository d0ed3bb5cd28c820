"""A number as a place among evenly spaced knots, so that a network of classes can learn it (two-hot encoding)."""

from dataclasses import dataclass

import numpy as np

from everlearn.kernels.jit import kernel
from everlearn.methods.base import SPREAD, VALUE
from everlearn.methods.part import Part
from everlearn.methods.scale import Scale

KNOTS = 17
_PLACES = np.arange(KNOTS, dtype=np.float64)
_MARGIN = 0.25  # of the range, on either side, so that a trend has knots to move to
_ETA = 0.99  # CLeAN's weight on the old range
_REACH = 10.0  # usual spreads from the usual centre, past which a number is taken to be wild


@dataclass
class Knots(Part):
    """They span CLeAN's moving range of the target. The mean of a network's chances of them is its prediction."""

    def start(self) -> None:
        """Have no range."""
        self.range_, self.steps_ = np.zeros(2), 0
        self.usual_, self.batches_ = np.zeros(2), 0  # moving averages of new rows' centre, and log spread

    def are_wild(self, numbers: np.ndarray) -> np.ndarray:
        """Take in new rows' numbers, and tell which lie far from their fellows' and from the usual ones."""
        if not np.ptp(numbers):
            return np.zeros(len(numbers), bool)
        own, self.batches_ = Scale.of(numbers), self.batches_ + 1
        self.usual_ += ([own.centre, np.log(own.spread)] - self.usual_) * max(1 - _ETA, 1 / self.batches_)
        gaps = np.minimum(np.abs(numbers - self.usual_[0]), np.abs(numbers - own.centre))
        return gaps > _REACH * np.exp(self.usual_[1])

    def follow(self, numbers: np.ndarray) -> None:
        """Move the range toward that of a step's numbers."""
        self.steps_ = self.steps_ + 1 if np.ptp(self.range_) else 1
        self.range_ += ([numbers.min(), numbers.max()] - self.range_) * max(1 - _ETA, 1 / self.steps_)

    def places(self, numbers: np.ndarray) -> np.ndarray:
        """From 0 to that of the last knot."""
        first, gap = self._first_and_gap()
        return ((numbers - first) / gap).clip(0, KNOTS - 1) if gap else np.full(len(numbers), _PLACES.mean())

    def scores(self, chances: np.ndarray) -> np.ndarray:
        """(rows, VALUE | SPREAD), from each row's chances of the knots."""
        out = np.empty((len(chances), 2))
        _expect(chances, *self._first_and_gap(), out)
        return out

    def _first_and_gap(self) -> tuple[float, float]:
        low, high = self.range_.tolist()
        return low - _MARGIN * (high - low), (high - low) * (1 + 2 * _MARGIN) / (KNOTS - 1)


@kernel
def _expect(chances: np.ndarray, first: float, gap: float, out: np.ndarray) -> None:
    for r in range(len(chances)):
        mean = deviation = 0.0
        for knot in range(KNOTS):
            mean += chances[r, knot] * knot
        for knot in range(KNOTS):
            deviation += chances[r, knot] * abs(knot - mean)
        out[r, VALUE], out[r, SPREAD] = first + gap * mean, gap * deviation
