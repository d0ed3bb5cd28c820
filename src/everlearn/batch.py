"""Rows as arrays, ready to be scored and learned."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from everlearn.features.entities.history import Entry
from everlearn.tables.column import BadCells, Change
from everlearn.targets.target import NO_LABEL


@dataclass(slots=True)
class Batch:
    """Encoded rows. With labels, `x` and `y` are numbered as the schema will be once `changes` are applied."""

    x: np.ndarray
    y: np.ndarray | None  # class numbers, and `NO_LABEL` for a row with no label
    revision: int  # of the schema that the changes follow on
    changes: Sequence[Change] = ()
    bad_cells: Sequence[BadCells] = ()
    weights: np.ndarray | None = None  # None if every row has a label, and counts once
    given: tuple[Any, Any] | None = None  # the rows and labels as they came, while the model's kinds are in doubt
    entry: Entry | None = None  # the rows as a history takes them. Of the parts, the first has all
    observed: np.ndarray | None = None  # for each row, whether it is for the sample of traffic

    def __len__(self) -> int:
        return len(self.x)

    def part(self, start: int, stop: int) -> Batch:
        """Some of the rows. Parts may be scored at any time, but must be learned in order, leaving none out."""
        earlier, end = (bisect_left(self.changes, row, key=lambda change: change.row) for row in (start, stop))
        changes = [change._replace(row=change.row - start) for change in self.changes[earlier:end]]
        is_first = start == 0 and (stop > 0 or not len(self))
        return self._of(slice(start, stop), self.revision + earlier, changes, self.entry if is_first else None)

    def only(self, kept: np.ndarray) -> Batch:
        """The rows that a mask keeps, which must include all that bring a change."""
        before = np.cumsum(kept) - kept
        changes = [change._replace(row=int(before[change.row])) for change in self.changes]
        return self._of(kept, self.revision, changes, self.entry)

    def labelled(self) -> Batch:
        """The rows that have a label."""
        return self if self.weights is None else self.only(np.asarray(self.y) != NO_LABEL)

    def _of(self, rows: slice | np.ndarray, revision: int, changes: list[Change], entry: Entry | None) -> Batch:
        y, weights, observed = (None if own is None else own[rows] for own in (self.y, self.weights, self.observed))
        return Batch(self.x[rows], y, revision, changes, (), weights, None, entry, observed)
