"""How unlike anything learned a row is: its distance to the nearest of some landmarks among the kept rows."""

import numpy as np

from everlearn.kernels.threads import over_rows
from everlearn.methods.base import Method
from everlearn.monitor.kept import Space, evenly, kept_rows
from everlearn.monitor.landmarks import GRAIN, Landmarks, Scale, spread_over
from everlearn.schema import Schema

_SCALE_ROWS = 2_000
_PIECE = 256
_TIE = 1e-3  # of a number's distance from its centre, which ranks the columns that equal the landmark's
_PAST_THE_RANGE = 5  # times as much as a gap counts inside it, since far-out values are squashed together
_LEAST_DOUBT = 1e-3
_FAR_OUT = 6  # the power of the share of nearer rows, which leaves only the farthest few per cent a say


class Novelty:
    """A picture of a method's memory, taken once and then used for any number of rows.

    A row's strangeness is its distance to the nearest landmark. It counts for more where known rows lie close
    together, and where the method is in doubt; but no confidence excuses a row that is farther out than nearly all.
    One number far past its column's range adds little to a distance in many columns, so that is a sign of its own.
    """

    def __init__(self, method: Method, schema: Schema) -> None:
        rows, features = kept_rows(method, "Novelty"), schema.features
        self._has_target = features.has_target
        self.space = Space(rows, features.categorical, features.comparable())
        # Every fourth row is never a landmark, so that it shows how far away a learned kind of row lies.
        spare = np.arange(len(rows)) % 4 == 3
        points = self.space.place(rows[~spare])
        self.landmarks = Landmarks(spread_over(points, self.space.width), self.space.width)
        self.numbers = np.flatnonzero(~self.space.categorical)
        self.lows, self.highs = points.min(axis=0)[self.numbers], points.max(axis=0)[self.numbers]
        distances, nearest, _ = self._measure(rows[~spare])
        size = len(self.landmarks.points)
        sums, counts = np.bincount(nearest, distances, size), np.bincount(nearest, minlength=size)
        self.radii = (sums + distances.mean() + GRAIN) / np.maximum(counts, 1)
        usual = np.vstack([method.held_out()[0], rows[spare]])
        usual = usual[evenly(len(usual), _SCALE_ROWS)] if len(usual) else rows.copy()
        signs = self._signs(usual, method.scores_by_pieces(usual))
        self.scales = [Scale(own) for own in signs]
        self.scale = Scale(self._strangeness(*signs[:2]))

    def scores(self, x: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """From 0 to 1: the share of known rows that are less strange. `scores` are the method's for these rows."""
        distances, weighted, beyond = self._signs(x, scores)
        unheard_of = self.scales[2].share(beyond) * (beyond > self.scales[2].levels[-1] + GRAIN)
        return np.maximum(self.scale.share(self._strangeness(distances, weighted)), unheard_of)

    def odd_columns(self, x: np.ndarray, starts: np.ndarray, count: int) -> np.ndarray:
        """For each row, the columns that set it farthest from its nearest landmark, given each one's first feature."""
        found = np.empty((len(x), min(count, len(starts))), np.intp)

        def rank(rows: slice) -> None:
            points = self.space.place(x[rows])
            gaps = self.space.by_feature(np.square(points - self.landmarks.points[self.landmarks.search(points)[1]]))
            gaps += _TIE * self.space.by_feature(np.square(points)) * ~self.space.categorical
            gaps[:, self.numbers] += np.square(_PAST_THE_RANGE * self._beyond(points))
            found[rows] = np.argsort(-np.add.reduceat(gaps, starts, axis=1), axis=1, kind="stable")[:, :count]

        over_rows(rank, len(x), _PIECE)
        return found

    def _measure(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The distance to the nearest landmark, its number, and the most that a number lies past its range."""
        distances, nearest, beyond = np.empty(len(x)), np.empty(len(x), np.intp), np.empty(len(x))

        def measure(rows: slice) -> None:
            distances[rows], nearest[rows] = self.landmarks.search(points := self.space.place(x[rows]))
            beyond[rows] = self._beyond(points).max(axis=1, initial=0)

        over_rows(measure, len(x), _PIECE)
        return distances, nearest, beyond

    def _beyond(self, points: np.ndarray) -> np.ndarray:
        numbers = points[:, self.numbers]
        return np.abs(numbers - numbers.clip(self.lows, self.highs))

    def _signs(self, x: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        confidence = 0.0 if self._has_target else scores.max(axis=1)  # a wide spread is no sign of a strange row
        distances, nearest, beyond = self._measure(x)
        weighted = (distances + GRAIN) * ((1 + _LEAST_DOUBT - confidence) / self.radii[nearest]) ** 0.25
        return distances, weighted, beyond

    def _strangeness(self, distances: np.ndarray, weighted: np.ndarray) -> np.ndarray:
        return np.maximum(self.scales[0].share(distances) ** _FAR_OUT, self.scales[1].share(weighted))
