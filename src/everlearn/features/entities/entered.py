"""The rows that a history has had, so that each counts once, and the features of those that wait for a label."""

from typing import Any

import numpy as np

from everlearn.features.entities.events import ODD, Events
from everlearn.features.entities.key_table import KeyTable, numbered
from everlearn.kernels.jit import kernel
from everlearn.kernels.random import lots
from everlearn.methods.groups import ranks_within

MOST_ROWS = 1_000_000  # that are known again, at 24 bytes each
MOST_WAITING_CELLS = 16_000_000  # 64 MB: about 300,000 rows of two entities
_KEPT = 3 / 4  # of either, once it is full
_TIME, _IS_LABELLED, _TWINS, _LABELLED_TWINS = range(4)  # the first of the rows that are alike counts them all


class Entered:
    """Rows go by their digests."""

    def __init__(self, width: int) -> None:
        self._rows = KeyTable(np.zeros(4, np.float32))
        self._waiting = KeyTable(np.full(width, np.nan, np.float32))
        self._horizon = -np.inf  # up to which rows may have been entered, though they are no longer known

    def told_apart(self, events: Events, goes_on: bool, is_lesson: bool) -> Events:
        """Number the rows that are alike. They stand for those that wait for a label, or else they come again.

        But if the stream just `goes_on` within one tick of its clock, further rows are further events.
        """
        different, groups = numbered(events.digests)
        timed = np.flatnonzero(groups >= 0)
        if len(different) == len(timed) and not (self._rows.find(different) >= 0).any():
            return events
        groups, twins = groups[timed], np.zeros(len(events.times), np.uint64)
        entered, labelled = self._rows.rows(different)[:, [_TWINS, _LABELLED_TWINS]].T
        firsts = np.where(labelled + np.bincount(groups) <= entered, labelled, 0)
        twins[timed] = ((labelled if is_lesson else entered) if goes_on else firsts)[groups] + ranks_within(groups)
        return events._replace(digests=events.digests + twins * ODD, twins=twins)

    def known(self, events: Events, settled: float) -> np.ndarray:
        """For each row, whether it has been entered. One that is too old to tell is taken to have been."""
        return (self._rows.find(events.digests) >= 0) | (events.times < min(self._horizon, settled))

    def recall(self, events: Events, features: np.ndarray) -> np.ndarray:
        """Write the features that waiting rows had. Returns for each row whether it is one."""
        places = self._waiting.find(events.digests)
        found = places >= 0
        features[found] = self._waiting.values[places[found]]
        return found

    def add(self, events: Events, features: np.ndarray) -> np.ndarray:
        """Note rows that have a time. Returns for each whether its label is news."""
        places, has_label = self._rows.add(events.digests), ~np.isnan(events.labels)
        had_label = self._rows.values[places, _IS_LABELLED] > 0
        values, is_told = self._rows.values, has_label & ~had_label
        values[places, _TIME], values[places, _IS_LABELLED] = events.times, had_label | has_label
        firsts = self._rows.find(events.digests - events.twins * ODD) if events.twins.any() else places
        _count_twins(firsts, events.twins, is_told, values)
        if len(rows := np.flatnonzero(~(had_label | has_label) & (self._waiting.find(events.digests) < 0))):
            places = self._waiting.add(events.digests[rows])
            self._waiting.values[places] = features if len(rows) == len(features) else features[rows]
        self._make_room()
        return is_told

    def drop_after(self, time: float) -> None:
        """Forget later rows."""
        self._rows.keep(self._rows.values[:, _TIME] <= time)
        self._horizon = min(self._horizon, time)

    def state(self) -> dict[str, Any]:
        """Plain data."""
        waits = self._still_waiting()
        waiting = {name: own[waits] for name, own in self._waiting.state().items()}
        return {"rows": self._rows.state(), "waiting": waiting, "horizon": np.array([self._horizon])}

    def restore(self, state: dict[str, Any]) -> None:
        """Take over a copy of a state."""
        self._rows.restore(state["rows"])
        self._waiting.restore(state["waiting"])
        self._horizon = float(state["horizon"][0])

    def _still_waiting(self) -> np.ndarray:
        return self._rows.rows(self._waiting.keys)[:, _IS_LABELLED] == 0

    def _make_room(self) -> None:
        """Older rows are thinned out rather than cut off, or labels that take just too long would find none."""
        if len(self._waiting) > (most := MOST_WAITING_CELLS // self._waiting.values.shape[1]):
            kept = self._still_waiting()
            older = np.flatnonzero(kept)[: -(most // 2)]
            kept[older] = lots(np.arange(len(older))) * len(older) < (_KEPT - 1 / 2) * most
            self._waiting.keep(kept)
        if len(self._rows) > MOST_ROWS:
            kept = np.arange(len(self._rows)) >= len(self._rows) - _KEPT * MOST_ROWS
            self._horizon = max(self._horizon, float(np.quantile(self._rows.values[~kept, _TIME], 0.99)))
            self._rows.keep(kept)


@kernel
def _count_twins(firsts: np.ndarray, twins: np.ndarray, is_told: np.ndarray, values: np.ndarray) -> None:
    for row in range(firsts.size):
        if firsts[row] >= 0:
            values[firsts[row], _TWINS] = max(values[firsts[row], _TWINS], twins[row] + 1)
            values[firsts[row], _LABELLED_TWINS] += is_told[row]
