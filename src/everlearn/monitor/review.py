"""Which rows are most worth a verdict."""

from itertools import cycle, islice
from typing import NamedTuple

import numpy as np

from everlearn.methods.base import SPREAD, Method
from everlearn.monitor.kept import evenly, labelled_rows
from everlearn.monitor.outliers import Outliers
from everlearn.monitor.risk import Neighbours, strangeness

LIKELY, DOUBTFUL, NOVEL, TYPICAL = "likely", "doubtful", "novel", "typical"
_LEAST_DOUBT, _LEAST_NOVELTY = 0.05, 0.9  # for a row to be called so
_CANDIDATES = 1_000  # for each reason
_JUDGED_ROWS, _USUAL_NOVELTY = 2_000, 0.8  # labelled rows below this novelty tell which class is the normal one


class Review(NamedTuple):
    """The most worthwhile first."""

    rows: np.ndarray
    reasons: list[str]


class Reviewer:
    """The reasons take turns. Each picks the row that appeals to it most, among those unlike any picked or labelled."""

    def __init__(self, outliers: Outliers, method: Method | None, has_target: bool) -> None:
        """The `method` is None if it has learned nothing."""
        self._outliers, self._method, self._has_target = outliers, method, has_target
        self._x, self._y = labelled_rows(method)
        self._labelled = Neighbours(self._x, outliers)

    def usual_class(self) -> int:
        """The one that most of the labelled rows have which look like usual traffic."""
        rows = evenly(len(self._y), _JUDGED_ROWS)
        novelty = self._outliers.scores(self._x[rows])
        return int(np.bincount(self._y[rows], np.maximum(_USUAL_NOVELTY - novelty, 1e-3 * (1 - novelty))).argmax())

    def review(self, x: np.ndarray, count: int, normal: int | None) -> Review:
        """`normal` is the class that a likely row is not."""
        reach, gaps = self._outliers.distances(x), self._labelled.distances(x)
        novelty = self._outliers.scale.share(reach)
        appeals, most = self._appeals(x, novelty, normal), max(_CANDIDATES, count)
        rows = np.unique([np.argsort(-own * _freshness(gaps, reach), kind="stable")[:most] for own in appeals.values()])
        points, gaps, reach = self._outliers.place(x[rows])[:, : self._outliers.width], gaps[rows], reach[rows]
        picked, reasons = list[int](), list(islice(cycle(appeals), min(count, len(rows))))
        for reason in reasons:
            worth = appeals[reason][rows] * _freshness(gaps, reach)
            worth[picked] = -1
            picked.append(best := int(worth.argmax()))
            gaps = np.minimum(gaps, np.linalg.norm(points - points[best], axis=1))
        return Review(
            rows[picked], [_true_reason(*own, appeals, novelty) for own in zip(reasons, rows[picked], strict=True)]
        )

    def _appeals(self, x: np.ndarray, novelty: np.ndarray, normal: int | None) -> dict[str, np.ndarray]:
        """Without typical rows among its verdicts, a classifier would not know what normal traffic looks like."""
        found = {NOVEL: strangeness(novelty), TYPICAL: 1 - novelty / 2}
        scores = self._method.scores_by_pieces(x) if self._method and len(x) else np.zeros((len(x), 0))
        if self._has_target and scores.size:
            return {DOUBTFUL: scores[:, SPREAD]} | found
        if scores.shape[1] < 2 or normal is None:
            return found
        suspicion = 1 - scores[:, normal]
        return {LIKELY: suspicion, DOUBTFUL: suspicion * (1 - suspicion)} | found


def _true_reason(turn: str, row: int, appeals: dict[str, np.ndarray], novelty: np.ndarray) -> str:
    """The best row that is left for a reason need not deserve it."""
    suspicion = appeals[LIKELY][row] if LIKELY in appeals else None
    holds = {
        LIKELY: suspicion is not None and suspicion >= 0.5,
        DOUBTFUL: turn == DOUBTFUL if suspicion is None else _LEAST_DOUBT <= suspicion <= 1 - _LEAST_DOUBT,
        NOVEL: novelty[row] >= _LEAST_NOVELTY,
        TYPICAL: novelty[row] < _LEAST_NOVELTY,
    }
    return next(reason for reason in (turn, *holds) if holds[reason])


def _freshness(gaps: np.ndarray, reach: np.ndarray) -> np.ndarray:
    """A row is like another if that is nearer to it than the usual traffic is."""
    return 1e-6 - np.expm1(-np.square(gaps / (reach + 1e-9)))
