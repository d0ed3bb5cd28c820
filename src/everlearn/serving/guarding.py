"""The forgetting guard for lessons, which may bring wrong labels all at once or one by one."""

import numpy as np

from everlearn.batch import Batch
from everlearn.methods.part import enlarged
from everlearn.model import Model
from everlearn.monitor.guard import Guard, refusal
from everlearn.serving.limits import Refusal
from everlearn.tables.limits import ENOUGH_ROWS

# The judge is a copy of the model, since one that learns on would soon agree with wrong labels. It is renewed once a
# class has gained a small file's worth of rows, or has grown so much that it may be known by now.
_RENEWAL_ROWS, _RENEWAL_GROWTH = 10_000, 1.5


class LessonGuard:
    """Sees each lesson before it is learned, so one that is refused leaves no trace in the model."""

    def __init__(self) -> None:
        self._guard: Guard | None = None
        self._schema: object = None  # of the model that the judge is a copy of
        self._due = np.zeros(1)  # the counts of rows by class at which the judge is renewed

    def check(self, model: Model, batch: Batch, accept: bool) -> list[str]:
        """Refuse a harmful lesson unless told to `accept` it. Returns notes on what is let through."""
        if (guard := self._renewed(model)) is None:
            return []
        y, scores = np.asarray(batch.y), guard.method.scores_by_pieces(guard.schema.known(batch))
        is_right = not model.schema.predicts_numbers and (taken := scores.argmax(axis=1).tolist()) == y.tolist()
        if is_right and guard.latest.keys().isdisjoint(taken):
            return []
        guard.observe(batch.x, y, scores, np.arange(len(y)))
        if (disputes := guard.disputes()) and not accept:
            raise Refusal(409, str(refusal(disputes, "The lesson was not learned", 'add "accept_forgetting": true')))
        if disputes:
            self._guard = None
        return [f"Accepted: {dispute.text}." for dispute in disputes]

    def _renewed(self, model: Model) -> Guard | None:
        guard, counts = self._guard if model.schema is self._schema else None, model.schema.target.counts[:-1]
        self._due = enlarged(self._due, counts.shape, ENOUGH_ROWS) if guard else np.full(len(counts), ENOUGH_ROWS)
        if (counts >= self._due).any():
            judge = model.snapshot()
            guard = self._guard = judge.guard(guard.state() if guard else None)
            self._schema = model.schema
            self._due = np.clip(_RENEWAL_GROWTH * counts, ENOUGH_ROWS, counts + _RENEWAL_ROWS)
        return guard
