"""Which columns a model leans on: those without which its answers to its own rows would be other ones."""

from collections.abc import Sequence

import numpy as np

from everlearn.methods.base import SPREAD, VALUE, Method
from everlearn.methods.groups import ranks_within
from everlearn.schema import Schema
from everlearn.tables.limits import ENOUGH_ROWS

_ROWS = 400  # about; the classes share them evenly
_SURVEY_CELLS = 100_000_000  # about what trying every column may pass through the method
# Answers count as other ones once they move by this share of what sets them apart, or of `_LEAST_SPREAD` if that is
# more: in a model that has found nothing, every column makes up much of the little there is.
_MUCH, _LEAST_SPREAD = 0.15, 0.1
_LEAST_SHARE = 0.5  # of the error, which takes the place of `_LEAST_SPREAD` for a number


class Reliance:
    """Blanks columns in a sample of the kept rows. Its figures are scaled so that from 1 on the model leans on them."""

    def __init__(self, method: Method, schema: Schema) -> None:
        (x, y), features, self._usual = method.memory(), schema.features, schema.encoder.filling.usual
        sizes = np.bincount(y)
        each = max(ENOUGH_ROWS, _ROWS // max(len(np.unique(y)), 1))
        picked = ranks_within(y) * each % sizes[y] < each
        self._method, self._x, self._y = method, x[picked], y[picked]
        self._ends, self._starts = [*features.starts[1:], len(features)], features.starts
        self._scores = method.scores_by_pieces(self._x) if len(y) else None
        self._has_target = features.has_target
        self._known: dict[tuple[int, ...], float] = {}

    def on(self, slots: Sequence[int]) -> float:
        """On these columns together. With no rows to try, it is taken to lean on every column that is usual."""
        if (key := tuple(slots)) not in self._known:
            self._known[key] = self._measure(key, slice(None))
        return self._known[key]

    def on_each(self) -> list[float]:
        """By slot."""
        rows = slice(None, None, 1 + self._x.size * len(self._starts) // _SURVEY_CELLS)
        return [round(self._measure([slot], rows), 3) for slot in range(len(self._starts))]

    def _measure(self, slots: Sequence[int], rows: slice) -> float:
        if self._scores is None:
            return float(self._usual[list(slots)].any())
        x, y, before = self._x[rows].copy(), self._y[rows], self._scores[rows]
        for slot in slots:
            x[:, self._starts[slot] : self._ends[slot]] = np.nan
        moves = np.abs(self._method.scores_by_pieces(x) - before)
        if self._has_target:
            values = before[:, VALUE]
            spread = max(np.abs(values - values.mean()).mean(), _LEAST_SHARE * before[:, SPREAD].mean())
            return float(moves[:, VALUE].mean() / (_MUCH * spread)) if spread else 0.0
        moves = moves.sum(axis=1) / 2
        spread = np.abs(before - before.mean(axis=0)).sum(axis=1).mean() / 2
        sizes = np.bincount(y)
        by_class = np.bincount(y, moves)[sizes >= ENOUGH_ROWS] / sizes[sizes >= ENOUGH_ROWS]  # one may hang on a column
        return float(max(moves.mean(), by_class.max(initial=0) / 2) / (_MUCH * max(spread, _LEAST_SPREAD)))
