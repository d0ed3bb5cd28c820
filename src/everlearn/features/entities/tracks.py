"""The tallies of all entities and pairs, in bounded memory."""

from collections.abc import Callable
from functools import partial
from itertools import accumulate
from typing import Any

import numpy as np

from everlearn.features.entities.events import Events
from everlearn.features.entities.key_table import KeyTable, numbered
from everlearn.features.entities.plan import DISTINCT_SPANS, SPANS, Plan
from everlearn.features.entities.tallies import COUNTS, GAP_FEATURES, LABELLED, LAST, Rows, Shape, count_labels, follow
from everlearn.kernels.threads import side_by_side

MOST_CELLS = 4_000_000  # 32 MB for each entity column or pair: over 100,000 entities, or 250,000 pairs
_KEPT_EACH = 3 / 8  # of a full table by recency, and as much by activity, so that a flood of strangers spares regulars
_WORTH_THREADS = 5_000  # rows

Tallies = Callable[[KeyTable, np.ndarray], tuple[np.ndarray, np.ndarray]]  # and the place of each key among them


class Tracks:
    """A table of tallies for each of a plan's subjects. The events that it is given are in order of time."""

    def __init__(self, plan: Plan) -> None:
        self._subjects, self._pairs = plan.subjects, len(plan.pairs)
        self._shapes = list(map(Shape.of, plan.subjects))
        self._tables = [KeyTable(shape.blank()) for shape in self._shapes]
        *self._firsts, self.width = accumulate((shape.width for shape in self._shapes), initial=0)

    def describe(self, events: Events, outputs: np.ndarray, out: np.ndarray, delay: float = 0) -> None:
        """Write features to the rows of `out` that `outputs` names. Labels count after `delay`. Changes nothing."""
        self._follow(events, outputs, out, _copied, delay)

    def count(self, events: Events, outputs: np.ndarray, out: np.ndarray) -> None:
        """Like `describe`, but the rows stay counted, with the labels that they have."""
        self._follow(events, outputs, out, _own)
        self._make_room()

    def count_labels(self, events: Events) -> None:
        """Count the labels of rows that were counted before."""
        for subject, shape, table in zip(self._subjects, self._shapes, self._tables, strict=True):
            if subject.labels:
                places = table.add(events.keys_of(subject.members))
                count_labels(shape, table.values, events.times, places, events.labels)
        self._make_room()

    def spans(self) -> list[tuple[int, float]]:
        """The features that count rows or partners, each beside its span in seconds."""
        found = []
        for subject, first in zip(self._subjects, self._firsts, strict=True):
            spans = subject.counts + DISTINCT_SPANS * len(subject.pairs)
            found += [(column, float(SPANS[span])) for column, span in enumerate(spans, first + GAP_FEATURES)]
        return found

    def drop_after(self, time: float) -> None:
        """Forget the keys that have had a later row."""
        for table in self._tables:
            table.keep(_latest(table.values) <= time)

    def state(self) -> dict[str, Any]:
        """Views."""
        return {str(place): table.state() for place, table in enumerate(self._tables)}

    def restore(self, state: dict[str, Any]) -> None:
        """Take over a copy of a state."""
        for place, table in enumerate(self._tables):
            table.restore(state[str(place)])

    def _follow(
        self, events: Events, outputs: np.ndarray, out: np.ndarray, tallies_of: Tallies, delay: float = 0
    ) -> None:
        met = np.empty((len(self._subjects), len(events.times)))

        def run(place: int) -> None:
            keys = events.keys_of(self._subjects[place].members)
            tallies, places = tallies_of(self._tables[place], keys)
            rows = Rows(events.times, places, events.numbers, events.labels, met, float(delay), outputs)
            follow(self._shapes[place], tallies, rows, met[place], np.empty(len(SPANS)), out, self._firsts[place])

        # Entities count distinct partners by what their pairs have met.
        for stage in range(self._pairs), range(self._pairs, len(self._subjects)):
            if len(events.times) < _WORTH_THREADS:
                for place in stage:
                    run(place)
            else:
                side_by_side([partial(run, place) for place in stage])

    def _make_room(self) -> None:
        for subject, table in zip(self._subjects, self._tables, strict=True):
            if len(table) > (most := MOST_CELLS // table.values.shape[1]):
                latest, each, kept = _latest(table.values), int(_KEPT_EACH * most), np.zeros(len(table), bool)
                kept[np.argsort(latest, kind="stable")[-each:]] = True
                rows = table.values[:, COUNTS + len(subject.counts) - 1]
                activity = np.log(rows + 1e-300) + latest / SPANS[subject.counts[-1]]
                kept[np.argsort(np.where(kept, -np.inf, activity), kind="stable")[-each:]] = True
                table.keep(kept)


def _latest(tallies: np.ndarray) -> np.ndarray:
    return np.maximum(tallies[:, LAST], tallies[:, LABELLED])


def _own(table: KeyTable, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    places = table.add(keys)
    return table.values, places


def _copied(table: KeyTable, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    different, places = numbered(keys)
    return table.rows(different), places
