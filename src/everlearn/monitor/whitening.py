"""Rows as points among which breaking a relation between columns counts as much as an odd value does."""

import numpy as np
from scipy.special import ndtri

from everlearn.features.stage import FeatureStage
from everlearn.kernels.blas import one_blas_thread
from everlearn.kernels.jit import kernel
from everlearn.kernels.octets import OCTET, count_below
from everlearn.kernels.products import project
from everlearn.kernels.strips import WORD, padded
from everlearn.methods.part import aligned
from everlearn.monitor.kept import Space

_LEVELS = OCTET * OCTET  # of a column's ranks
_NORMAL_SCORES = ndtri((np.arange(2 * _LEVELS + 1) + 0.5) / (2 * _LEVELS + 1)).astype(np.float32)
_LEAST_VARIANCE = (
    0.15  # added to each direction's, against a mean of 1, so that a slight break of a relation is no outcry
)
_MOST_WIDTH = 256  # coordinates; more are projected at random first
_TIE = 1e-3  # of a row's own distance from the centre, which ranks the columns that two rows have in common


class Whitened:
    """A number counts twice: by its robust score, which shows how far out it is, and by its rank, for detail."""

    def __init__(self, rows: np.ndarray, features: FeatureStage) -> None:
        self._space = space = Space(rows, features.categorical, comparable := features.comparable())
        self._numbers = np.flatnonzero(comparable & ~space.categorical)
        self._given = space.width + len(self._numbers)
        ordered = np.sort(space.place(rows)[:, self._numbers].T.astype(np.float64), axis=1)
        self._levels = np.ascontiguousarray(ordered[:, (2 * np.arange(_LEVELS) + 1) * len(rows) // (2 * _LEVELS)])
        self._eighths = np.ascontiguousarray(self._levels[:, OCTET - 1 :: OCTET])
        points = self._unwhitened(rows)[:, : self._given].astype(np.float64)
        centre, parts = points.mean(axis=0), np.arange(self._given) >= space.width
        totals = np.bincount(parts, points.var(axis=0), 2)
        gains = np.sqrt(comparable.sum() / 2 / np.maximum(totals, 1e-3))[parts.astype(np.intp)]
        with one_blas_thread():
            turn = np.diag(gains) if self._given <= _MOST_WIDTH else gains[:, None] * _random_turn(self._given)
            turned = (points - centre) @ turn
            variances, directions = np.linalg.eigh(turned.T @ turned / len(rows))
            turn = (turn @ (directions / np.sqrt(np.maximum(variances, 0) + _LEAST_VARIANCE)))[:, ::-1]
            # How many of the first coordinates the rows differ in much.
            self.varied = max(int(np.count_nonzero(variances > _LEAST_VARIANCE / 2)), 1)
            self.width = turn.shape[1]
            turn = np.pad(turn, ((0, -self._given % WORD), (0, padded(self.width) - self.width)))
            self._turn, self._shift = (aligned(own.astype(np.float32)) for own in (turn, -centre @ turn[: self._given]))

    def place(self, x: np.ndarray) -> np.ndarray:
        """Float32 points, padded with zeros."""
        points = np.empty((len(x), self._turn.shape[1]), np.float32)
        project(self._unwhitened(x), len(x), self._given, self._turn.reshape(-1), self._shift, points)
        return points

    def gaps(self, x: np.ndarray, others: np.ndarray) -> np.ndarray:
        """(rows, features): how much each feature sets a row apart from the other one."""
        points, width = self._unwhitened(x), self._space.width
        steps = points - self._unwhitened(others)
        # These add up to the squared distance, and are largest for the columns whose relation is broken.
        squares = (steps * (steps @ self._turn @ self._turn.T) + _TIE * np.square(points))[:, : self._given]
        gaps = self._space.by_feature(squares[:, :width])
        gaps[:, self._numbers] += squares[:, width:]
        return gaps

    def _unwhitened(self, x: np.ndarray) -> np.ndarray:
        points, width = np.zeros((len(x), self._given + -self._given % WORD), np.float32), self._space.width
        points[:, :width] = self._space.place(x)[:, :width]
        _rank(self._numbers, self._levels, self._eighths, _NORMAL_SCORES, width, points)
        return points


def _random_turn(width: int) -> np.ndarray:
    return np.random.default_rng(0).standard_normal((width, _MOST_WIDTH)) / np.sqrt(width)


@kernel
def _rank(
    numbers: np.ndarray, levels: np.ndarray, eighths: np.ndarray, scores: np.ndarray, first: int, points: np.ndarray
) -> None:
    """Writes the normal score of each number's rank from coordinate `first` on. Ties get their middle rank."""
    for r in range(len(points)):
        for j in range(numbers.size):
            value, rank = np.float64(points[r, numbers[j]]), 0
            for probe in value - 1e-9, value + 1e-9:
                start = OCTET * min(count_below(eighths, OCTET * j, probe), OCTET - 1)
                rank += start + count_below(levels, _LEVELS * j + start, probe)
            points[r, first + j] = scores[rank]
