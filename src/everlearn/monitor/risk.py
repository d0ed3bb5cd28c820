"""One score for alerts, and its threshold, when the labelled rows are mostly those that raised an alert.

A classifier that has seen only such rows says little about the others, and may take half of normal traffic for attacks.
So it is believed only near the rows that it has learned. Elsewhere the risk goes by novelty.
"""

from typing import NamedTuple

import numpy as np

from everlearn.kernels.threads import over_rows
from everlearn.methods.base import Method
from everlearn.monitor.kept import labelled_rows
from everlearn.monitor.landmarks import Landmarks, spread_over
from everlearn.monitor.outliers import Outliers

_SHARPNESS = 6  # a power of distances, so that a row is soon either near or not
_MOST_UNKNOWN = 0.5  # the risk of the most novel row, which ranks below an attack that is believed
_NOVEL_ONE_IN = 30  # rows, at which that risk has halved
_UNVERIFIED = 0.9  # the novelty above which no row is presumed normal. At 0.97, a flood that had not yet alerted was
_PIECE = 256


class Rated(NamedTuple):
    """By row."""

    risk: np.ndarray
    belief: np.ndarray  # that the row is an attack, as far as the labels show it

    def threshold(self, rate: float) -> float:
        """The risk that a share `rate` of the normal rows exceed. A row is normal as far as it is not believed."""
        order = np.argsort(-self.risk, kind="stable")
        normal = np.cumsum(1 - self.belief[order])
        return float(self.risk[order[min(normal.searchsorted(rate * normal[-1], "right"), len(order) - 1)]])


class Neighbours:
    """Some labelled rows, which may be none."""

    def __init__(self, rows: np.ndarray, outliers: Outliers) -> None:
        self._outliers, width = outliers, outliers.width
        self._landmarks = Landmarks(spread_over(outliers.place(rows), width), width) if len(rows) else None

    def distances(self, x: np.ndarray) -> np.ndarray:
        """To the nearest."""
        found = np.full(len(x), np.inf)
        if landmarks := self._landmarks:

            def measure(rows: slice) -> None:
                found[rows] = landmarks.search(self._outliers.place(x[rows]))[0]

            over_rows(measure, len(x), _PIECE)
        return found

    def nearness(self, x: np.ndarray, from_usual: np.ndarray) -> np.ndarray:
        """From 0 to 1, and a half for a row that is as far from these as it is from the usual traffic."""
        return 1 / (1 + (self.distances(x) / (from_usual + 1e-9)) ** _SHARPNESS)


class Risk:
    """From 0 to 1. With no labels it is the novelty, on another scale."""

    def __init__(self, outliers: Outliers, method: Method | None, normal: int | None) -> None:
        """The `method` is None if it has learned nothing, and the `normal` class if it has had no row."""
        self._outliers, self._method, self._normal = outliers, method, normal
        x, y = labelled_rows(method)
        normal_rows = x[y == normal]
        odd = normal_rows[outliers.scores(normal_rows) >= _UNVERIFIED]  # which surely had a verdict
        self._attacks, self._cleared = Neighbours(x[y != normal], outliers), Neighbours(odd, outliers)

    def rate(self, x: np.ndarray) -> Rated:
        """A novel row that lies near normal verdicts is cleared, so that an odd backup does not alert each day."""
        distances, suspicion = self._outliers.distances(x), np.ones(len(x))
        if self._method and self._normal is not None and len(x):
            suspicion -= self._method.scores_by_pieces(x)[:, self._normal]
        belief = suspicion * self._attacks.nearness(x, distances)
        cleared = (1 - suspicion) * self._cleared.nearness(x, distances)
        unknown = _MOST_UNKNOWN * strangeness(self._outliers.scale.share(distances))
        return Rated(belief + (1 - belief) * (1 - cleared) * unknown, belief)

    def seem_normal(self, x: np.ndarray) -> np.ndarray:
        """For each row, whether it is neither like a known attack nor among the most novel."""
        distances = self._outliers.distances(x)
        return (self._attacks.nearness(x, distances) < 0.5) & (self._outliers.scale.share(distances) < _UNVERIFIED)


def strangeness(novelty: np.ndarray) -> np.ndarray:
    """From near 0 for most rows up to 1."""
    return 1 / (1 + _NOVEL_ONE_IN * (1 - novelty))
