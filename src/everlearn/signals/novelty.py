"""How unlike anything learned a row is: its distance to the nearest of some landmarks among the kept rows."""

from collections.abc import Sequence

import numpy as np

from everlearn.methods.base import Method
from everlearn.methods.kernels.products import project
from everlearn.methods.kernels.strips import STRIP, padded
from everlearn.methods.kernels.threads import over_rows
from everlearn.methods.part import aligned
from everlearn.signals.kept import Space, evenly, kept_rows

_ROUNDS = 8  # of one strip of landmarks each
_SCALE_ROWS = 2_000
_PIECE = 256


class Novelty:
    """A picture of a method's memory, taken once and then used for any number of rows."""

    def __init__(self, method: Method, categorical: Sequence[bool]) -> None:
        rows = kept_rows(method, "Novelty")
        self.space = Space(rows, categorical)
        points = self.space.place(rows)
        # Every fourth row is never a landmark, so that it shows how far away a learned kind of row lies.
        spare = np.arange(len(points)) % 4 == 3
        self.landmarks = _Landmarks(_spread_over(points[~spare], self.space.width), self.space.width)
        usual = np.vstack([self.space.place(np.ascontiguousarray(method.held_out()[0])), points[spare]])
        usual = usual[evenly(len(usual), _SCALE_ROWS)] if len(usual) else points
        self.usual = np.sort(self.landmarks.distances(usual))

    def scores(self, x: np.ndarray) -> np.ndarray:
        """From 0 to 1: the share of known rows that lie nearer to a landmark. Past them all, it keeps rising."""
        distances = np.empty(len(x))

        def measure(rows: slice) -> None:
            distances[rows] = self.landmarks.distances(self.space.place(x[rows]))

        over_rows(measure, len(x), _PIECE)
        levels, nearer = np.unique(np.append(0.0, self.usual), return_index=True)
        count, beyond = len(self.usual) + 1, np.maximum(distances - levels[-1], 0)
        return (np.interp(distances, levels, nearer) + beyond / (beyond + levels[-1] + 1)) / count


class _Landmarks:
    """Points laid out for one matrix product, as |a - b|² = |a|² - 2ab + |b|²."""

    def __init__(self, points: np.ndarray, width: int) -> None:
        self.points, self.width = np.resize(points, (padded(len(points)), points.shape[1])), width
        self.weights = aligned(-2 * self.points.T).reshape(-1)
        self.lengths = aligned(np.square(self.points).sum(axis=1))

    def distances(self, points: np.ndarray) -> np.ndarray:
        products = np.empty((len(points), len(self.points)), np.float32)
        project(points, len(points), self.width, self.weights, self.lengths, products)
        gaps = points - self.points[products.argmin(axis=1)]  # measured again, free of the product's cancellation
        return np.sqrt(np.einsum("ij,ij->i", gaps, gaps), dtype=np.float64)


def _spread_over(points: np.ndarray, width: int) -> np.ndarray:
    """Landmarks drawn in rounds, each favouring the points that are still far from one, as in k-means||."""
    if len(points) <= _ROUNDS * STRIP:
        return points
    rng, chosen, gaps = np.random.default_rng(0), [], np.full(len(points), 1e9)
    for _ in range(_ROUNDS):
        chosen.append(points[np.argpartition(-(gaps**2) / rng.exponential(size=len(gaps)), STRIP)[:STRIP]])
        gaps = np.minimum(gaps, _Landmarks(chosen[-1], width).distances(points))
    return np.vstack(chosen)
