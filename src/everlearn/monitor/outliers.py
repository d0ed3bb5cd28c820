"""How unlike the usual traffic a row is, when that traffic has attacks in it and nothing tells which rows they are."""

import numpy as np

from everlearn.features.stage import FeatureStage
from everlearn.kernels.jit import summing
from everlearn.kernels.threads import over_rows
from everlearn.monitor.activity import Activity, drawn, without_bursts
from everlearn.monitor.kept import Space, evenly
from everlearn.monitor.landmarks import Landmarks, Scale
from everlearn.monitor.whitening import Whitened

_FITTED_ROWS, _SCALE_ROWS = 1_024, 2_048
_GROUPS, _SIZE = 32, 16  # larger groups know more of the traffic's rare kinds, and more of its attacks too
_ROUGH_GROUPS, _ROUGH_SIZE = 128, 2
# The rough look sets aside this share of the rows, and tight clusters within the second. Setting all of those aside
# lost the fringe of normal traffic, and a flood that stayed in looked more normal than anything else.
_SUSPECT, _SUSPECT_IF_TIGHT = 0.03, 0.15
_TIGHT_SHARE, _TIGHT_REACH = 0.005, 0.3  # of the rows, within so much of the usual distance
_MOST_DEVIATIONS = 8.0
_PIECE = 256


class Outliers:
    """A row's distance to the nearest of a few usual rows, averaged over such groups (LeSiNN, Pang et al. 2015).

    A rough look first sets the farthest rows aside, and the usual rows are the others. Each group is of one stretch of
    time, so an attack that came in a burst is in few of them.
    """

    def __init__(self, rows: np.ndarray, features: FeatureStage) -> None:
        """The rows are in order of arrival."""
        weights = without_bursts(rows, features)
        self._activity = Activity(fitted := rows[drawn(weights, _FITTED_ROWS)], features)
        self._usual = _without_suspects(self._activity.one_sided(fitted), features)
        self._space = Whitened(self._usual, features)
        self._groups = _Groups(self._space.place(self._usual), self._space.varied, _GROUPS, _SIZE)
        self.width, self.scale = self._space.width, Scale(self.distances(rows[drawn(weights, _SCALE_ROWS)]))

    def place(self, x: np.ndarray) -> np.ndarray:
        """The rows as points, of which the first `width` coordinates count."""
        return self._space.place(self._activity.one_sided(x))

    def distances(self, x: np.ndarray) -> np.ndarray:
        """From the usual rows."""
        found = np.empty(len(x))

        def measure(rows: slice) -> None:
            found[rows] = self._groups.distances(self.place(x[rows])) + self._activity.excess(x[rows])

        if len(x):
            over_rows(measure, len(x), _PIECE)
        return found

    def scores(self, x: np.ndarray) -> np.ndarray:
        """From 0 to 1: the share of the traffic that is less strange."""
        return self.scale.share(self.distances(x))

    def odd_columns(self, x: np.ndarray, starts: np.ndarray, count: int) -> np.ndarray:
        """For each row, the columns that set it farthest from the nearest usual row, given each one's first feature."""
        found = np.empty((len(x), min(count, len(starts))), np.intp)

        def rank(rows: slice) -> None:
            nearest = self._groups.rows[self._groups.landmarks.search(self.place(x[rows]))[1]]
            gaps = self._space.gaps(self._activity.one_sided(x[rows]), self._usual[nearest])
            found[rows] = np.argsort(-np.add.reduceat(gaps, starts, axis=1), axis=1, kind="stable")[:, :count]

        over_rows(rank, len(x), _PIECE)
        return found


class _Groups:
    def __init__(self, points: np.ndarray, width: int, groups: int, size: int) -> None:
        """Few points make small groups, or each would be its own nearest."""
        self._size = min(size, max(len(points) // groups, 1))
        rows = evenly(len(points), groups * self._size)
        self._groups = len(rows) // self._size
        self.landmarks = Landmarks(points[rows], width)
        self.rows = np.resize(rows, len(self.landmarks.points))

    def distances(self, points: np.ndarray) -> np.ndarray:
        _mean_of_nearest(
            points, self.landmarks.products(points), self._groups, self._size, found := np.empty(len(points))
        )
        return found


def _without_suspects(rows: np.ndarray, features: FeatureStage) -> np.ndarray:
    points, width = _standardised(rows, features)
    distances = _Groups(points, width, _ROUGH_GROUPS, _ROUGH_SIZE).distances(points)
    outer = np.argsort(-distances, kind="stable")[: int(_SUSPECT_IF_TIGHT * len(rows))]
    if not len(outer):
        return rows
    squares = Landmarks(own := points[outer], width).products(own)[:, : len(own)] + np.square(own).sum(axis=1)[:, None]
    is_tight = (squares < (_TIGHT_REACH * np.median(distances)) ** 2).sum(axis=1) >= max(
        int(_TIGHT_SHARE * len(rows)), 2
    )
    return np.delete(rows, outer[is_tight | (np.arange(len(outer)) < int(_SUSPECT * len(rows)))], axis=0)


def _standardised(rows: np.ndarray, features: FeatureStage) -> tuple[np.ndarray, int]:
    """Points, and their width. Numbers are in standard deviations, which leave a flood of extreme rows far out."""
    space = Space(rows, features.categorical, comparable := features.comparable())
    points, numbers = space.place(rows), np.flatnonzero(comparable & ~space.categorical)
    known = ~np.isnan(values := rows[:, numbers])
    count = np.maximum(known.sum(axis=0), 1)
    gaps = np.where(known, values - np.nansum(values, axis=0) / count, 0)
    spreads = np.sqrt(np.square(gaps).sum(axis=0) / count)
    scaled = (gaps / np.maximum(spreads, 1e-150)).clip(-_MOST_DEVIATIONS, _MOST_DEVIATIONS)
    points[:, numbers] = np.where(known, scaled, points[:, numbers])
    return points, space.width


@summing
def _mean_of_nearest(points: np.ndarray, products: np.ndarray, groups: int, size: int, out: np.ndarray) -> None:
    for r in range(out.size):
        length, total = np.float32(0), 0.0
        for coordinate in points[r]:
            length += coordinate * coordinate
        for group in range(groups):
            least = np.float32(np.inf)
            for product in products[r, group * size : (group + 1) * size]:
                least = product if product < least else least
            total += np.sqrt(max(least + length, np.float32(0)))
        out[r] = total / groups
