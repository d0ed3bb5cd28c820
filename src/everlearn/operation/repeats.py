"""Long runs of rows that were learned before, as in an export of the last seven days that is made every day."""

from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from everlearn.batch import Batch
from everlearn.kernels.jit import kernel
from everlearn.kernels.random import scramble
from everlearn.methods.part import State
from everlearn.tables.limits import ENOUGH_ROWS
from everlearn.targets.target import NO_LABEL

REMEMBERED_ROWS = 1_000_000  # at two bytes each
_WINDOW, _STRIDE = 32, 16  # every run of 48 rows holds a whole window
_LABEL_BITS = 4  # the low ones of a mark, which are zero for a row that had no label
_LABEL = (1 << _LABEL_BITS) - 1
_FACTORS = np.random.default_rng(0).integers(2**63, size=_WINDOW, dtype=np.uint64)


class Repeats:
    """Finds the runs in one file, from a short mark of each row's features and label.

    A run is found by a window of varied rows, and then followed both ways for as long as it matches. So a single row
    that recurs is data, and so is a flood of like rows. A row of a run is new if it has gained or changed its label.
    """

    def __init__(self, known: np.ndarray, skip: bool, state: State | None = None) -> None:
        """`known` are the marks of earlier files. Without `skip`, this one's are only noted."""
        state = state or {"marks": known[:0], "place": None, "skipped": 0}
        self._known, self._skip, self._marks = known, skip, [state["marks"]]
        self._place: int | None = state["place"]  # among the known marks, of a run that may go on
        self.skipped: int = state["skipped"]

    def without(self, batch: Batch, has_target: bool = False) -> Batch:
        """The batch without the rows that are repeats."""
        y, marks = np.asarray(batch.y), np.empty(len(batch), np.uint16)
        first = has_target + (batch.entry.features.shape[1] if batch.entry else 0)
        _mark(batch.x.view(np.uint64), batch.x, y, first, has_target, marks)
        self._marks.append(marks)
        if sum(map(len, self._marks)) > 2 * REMEMBERED_ROWS:
            self._marks = [self.state()["marks"]]
        if not (self._skip and len(marks) and (repeated := self._runs(marks) & (y != NO_LABEL)).any()):
            return batch
        kept = ~repeated
        kept[[change.row for change in batch.changes]] = True
        self.skipped += int(np.count_nonzero(~kept))
        return batch.only(kept)

    def remembered(self) -> np.ndarray:
        """The marks that the next file is compared with."""
        return np.concatenate([self._known, *self._marks])[-REMEMBERED_ROWS:]

    def state(self) -> State:
        """Plain data."""
        return {"marks": np.concatenate(self._marks)[-REMEMBERED_ROWS:], "place": self._place, "skipped": self.skipped}

    @cached_property
    def _index(self) -> tuple[np.ndarray, np.ndarray]:
        """The sorted keys of the known windows that are varied, and for each the latest place where it begins."""
        windows = _windows(self._known >> _LABEL_BITS)[::_STRIDE]
        varied = np.flatnonzero(np.count_nonzero(np.diff(np.sort(windows)), axis=1) >= ENOUGH_ROWS)[::-1]
        keys, firsts = np.unique(windows[varied] @ _FACTORS, return_index=True)
        return keys, _STRIDE * varied[firsts]

    def _runs(self, marks: np.ndarray) -> np.ndarray:
        known, (keys, places), repeated, done = self._known, self._index, np.zeros(len(marks), bool), 0
        if not len(keys):
            return repeated
        own = _windows(marks >> _LABEL_BITS) @ _FACTORS
        found = np.minimum(keys.searchsorted(own), len(keys) - 1)
        rows = np.flatnonzero(keys[found] == own)
        starts = [] if self._place is None else [(0, self._place)]
        starts += zip(rows.tolist(), places[found[rows]].tolist(), strict=True)
        self._place = None
        for row, place in starts:
            if row >= done:
                first = row - _alike(marks[done:row][::-1], known[:place][::-1])
                done = row + _alike(marks[row:], known[place:])
                repeated[first:done] = marks[first:done] == known[place + first - row : place + done - row]
                self._place = place + done - row if done == len(marks) else None
        return repeated


def _windows(marks: np.ndarray) -> np.ndarray:
    return sliding_window_view(marks, _WINDOW) if len(marks) >= _WINDOW else np.zeros((0, _WINDOW), np.uint16)


def _alike(first: np.ndarray, second: np.ndarray) -> int:
    """For how long the two agree, labels aside."""
    size = min(len(first), len(second))
    return int(np.append((first[:size] ^ second[:size]) > _LABEL, True).argmax())


@kernel
def _mark(bits: np.ndarray, x: np.ndarray, y: np.ndarray, first: int, has_target: bool, marks: np.ndarray) -> None:
    """A missing value adds nothing, so a row keeps its mark when the model gains columns. These begin at `first`."""
    for r in range(y.size):
        state = np.uint64(0)
        for j in range(first, x.shape[1]):
            state += scramble(bits[r, j] + np.uint64(j + 1)) if x[r, j] == x[r, j] else np.uint64(0)
        code = np.int64(scramble(bits[r, 0]) >> np.uint64(1)) if has_target else y[r]
        label = np.uint64(0 if y[r] < 0 else 1 + code % _LABEL)
        marks[r] = scramble(state) >> np.uint64(48 + _LABEL_BITS) << np.uint64(_LABEL_BITS) | label
