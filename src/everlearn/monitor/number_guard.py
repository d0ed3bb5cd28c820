"""The guard for a model that predicts a number: it stops labels that are far from what the model knows."""

from functools import cached_property

import numpy as np

from everlearn.batch import Batch
from everlearn.methods.base import CATEGORY, Method
from everlearn.methods.part import State
from everlearn.methods.scale import Scale
from everlearn.monitor.guard import DOUBT, Dispute, Guard
from everlearn.monitor.intervals import USUAL_ERROR, errors_in_spreads
from everlearn.monitor.novelty import Novelty
from everlearn.schema import Schema
from everlearn.tables.column import UNSEEN
from everlearn.tables.limits import ENOUGH_ROWS

_PART = 0.15  # of an update's rows; fewer wrong ones are outliers, which the methods pass over
_SUSPECT = 3.0  # times the usual error, which that part must exceed for a closer look; normal noise gives 2.1
_FAMILIAR = 0.99  # the novelty up to which the model should know a row
_FACTOR, _FACTOR_IF_FEW = 6.0, 20.0  # a change of unit is mostly one of ten or more; one quiet night was off by six
_CLEAR = 1.5  # spreads that a prediction must lie from zero for a factor to mean anything
_POSITIVE = 0.9  # unless this share of the labels are above zero
_FAR = 3.0  # times the distance within which nine in ten of the kept targets lie from their median
_TELLING, _LEFT = 0.85, 0.25  # the correlation that predictions should have with labels, and the share of it left
_MANY_ROWS = 100  # rows; a short run of them may be one odd day


class NumberGuard(Guard):
    """Large errors also come with drift, which is what the model is there to learn.

    So an update is stopped only if its labels are off by a large factor; or if, on rows like those that the model
    knows, they lie far outside all earlier ones or have nothing to do with the predictions. A row of a new category
    may have any number.
    """

    def __init__(self, schema: Schema, method: Method, witnesses: State | None, usual_error: float) -> None:
        super().__init__(schema, method, witnesses)
        self._usual = max(usual_error, USUAL_ERROR)

    def observe(self, x: np.ndarray, y: np.ndarray, scores: np.ndarray, serials: np.ndarray) -> None:
        errors = np.nan_to_num(np.abs(errors_in_spreads(scores, x[:, 0])))
        super().observe(x, y, 1 - errors[:, None], serials)  # a witness's doubt is then its error

    def disputes(self) -> list[Dispute]:
        sampled, self.sampled = self.sampled, {}
        text = sampled and (self._fault(sampled[0]) or self._fault(self.latest[0]))
        return [Dispute([0], text)] if text else []

    @cached_property
    def _novelty(self) -> Novelty:
        return Novelty(self.method, self.schema)

    def _fault(self, witnesses: np.ndarray) -> str | None:
        if len(witnesses) < ENOUGH_ROWS or np.quantile(witnesses[:, DOUBT], 1 - _PART) < _SUSPECT * self._usual:
            return None
        if len(known := self.method.memory()[0][:, 0]) < ENOUGH_ROWS or not np.ptp(known):
            return None
        x = self.schema.known(Batch(witnesses[:, :DOUBT], None, self.schema.revision + 1))
        x = x[~(x[:, np.array(self.schema.features.roles) == CATEGORY] == UNSEEN).any(axis=1)]
        if len(x) < (enough := max(ENOUGH_ROWS, len(witnesses) // 2)):
            return None
        scores = self.method.scores(x)
        y, (values, spreads) = x[:, 0], scores.T
        clear = values > 0 if np.mean(known > 0) > _POSITIVE else np.abs(values) > _CLEAR * spreads
        if clear.sum() >= ENOUGH_ROWS:
            factor = np.median(y[clear] / values[clear])
            most = _FACTOR if len(y) >= _MANY_ROWS else _FACTOR_IF_FEW
            if not 1 / most < factor < most:
                return f"the labels of {len(y)} new rows are about {factor:.3g} times what it expects"
        if (count := _unheard_of(y, values, known)) >= max(ENOUGH_ROWS, _PART * len(y)):
            return f"{count} of {len(y)} new rows have labels of another size than any before"
        if np.count_nonzero(familiar := self._novelty.scores(x, scores) <= _FAMILIAR) < enough:
            return None
        y, values, spreads, rows = y[familiar], values[familiar], spreads[familiar], f"{familiar.sum()} familiar rows"
        if np.median(np.abs(y - values)) > _FAR * Scale.of(known).spread:
            return f"{rows} have labels of about {np.median(y):.6g}, where it expects {np.median(values):.6g}"
        expected = values.std() / np.hypot(values.std(), self._usual / USUAL_ERROR * spreads.mean() + 1e-150)
        if len(y) >= _MANY_ROWS and expected > _TELLING and _correlation(values, y) < _LEFT * expected:
            return f"the labels of {rows} no longer rise and fall with its predictions"
        return None


def _unheard_of(y: np.ndarray, values: np.ndarray, known: np.ndarray) -> int:
    """How many labels are off by a large factor, and larger or smaller than all known ones."""
    sizes, expected, (least, most) = np.abs(y), np.abs(values), np.quantile(np.abs(known), [0.001, 0.999])
    are_large = (sizes > _FACTOR_IF_FEW * expected) & (sizes > most)
    return int(np.count_nonzero(are_large | ((sizes > 0) & (sizes < expected / _FACTOR_IF_FEW) & (sizes < least))))


def _correlation(values: np.ndarray, y: np.ndarray) -> float:
    from scipy.stats import rankdata  # slow to load, and most commands never need it

    return float(np.corrcoef(rankdata(values), rankdata(y))[0, 1]) if np.ptp(y) else 0.0
