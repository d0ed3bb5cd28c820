"""Distances to a set of points, and where a distance lies among others."""

import numpy as np

from everlearn.kernels.products import project
from everlearn.kernels.strips import STRIP, WORD, padded
from everlearn.methods.part import aligned

GRAIN = 0.05  # a distance too small to mean anything
_ROUNDS = 8  # of one strip of landmarks each


class Scale:
    """The share of some values that lie below another. Past them all it keeps rising, towards 1."""

    def __init__(self, values: np.ndarray) -> None:
        self.levels, counts = np.unique(np.append(0.0, values), return_counts=True)
        self.below, self.count = counts.cumsum() - counts, len(values) + 1

    def share(self, values: np.ndarray) -> np.ndarray:
        beyond = np.maximum(values - self.levels[-1], 0)
        rest = (self.count - self.below[-1]) * beyond / (beyond + self.levels[-1] + GRAIN)
        return (np.interp(values, self.levels, self.below) + rest) / self.count


class Landmarks:
    """Points laid out for one matrix product, as |a - b|² = |a|² - 2ab + |b|². The product goes up to `width`."""

    def __init__(self, points: np.ndarray, width: int) -> None:
        self.points, self.width = np.resize(points, (padded(len(points)), points.shape[1])), width
        self.weights = aligned(-2 * self.points.T).reshape(-1)
        self.lengths = aligned(np.square(self.points).sum(axis=1))

    def products(self, points: np.ndarray) -> np.ndarray:
        """(points, landmarks): the squared distances, less each point's own squared length."""
        products = np.empty((len(points), len(self.points)), np.float32)
        points = points[:, : self.width + -self.width % WORD].copy()
        points[:, self.width :] = 0
        project(points, len(points), self.width, self.weights, self.lengths, products)
        return products

    def search(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The distance to the nearest landmark, and its number."""
        nearest = self.products(points).argmin(axis=1)
        gaps = points - self.points[nearest]  # measured again, free of the product's cancellation
        return np.sqrt(np.einsum("ij,ij->i", gaps, gaps), dtype=np.float64), nearest


def spread_over(points: np.ndarray, width: int) -> np.ndarray:
    """Landmarks drawn in rounds, each favouring the points that are still far from one, as in k-means||."""
    if len(points) <= _ROUNDS * STRIP:
        return points
    rng, chosen, gaps = np.random.default_rng(0), [], np.full(len(points), 1e9)
    for _ in range(_ROUNDS):
        chosen.append(points[np.argpartition(-(gaps**2) / rng.exponential(size=len(gaps)), STRIP)[:STRIP]])
        gaps = np.minimum(gaps, Landmarks(chosen[-1], width).search(points)[0])
    return np.vstack(chosen)
