"""Every row that `Quick` keeps, in one table: a recent window, a balanced memory and a held-out sample."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from everlearn.kernels.jit import inline
from everlearn.methods.base import Layout
from everlearn.methods.ensemble import tuning
from everlearn.methods.memory.reservoir import KEPT, OFFERED, claim_slot, held_share, may_be_held
from everlearn.methods.part import Part, State, enlarged

MEMORY, HELD = 0, 1
UNTAUGHT = -1  # the label of a slot that nothing may learn from


class StoreArrays(NamedTuple):
    rows: np.ndarray  # may be wider than the layout
    labels: np.ndarray
    widths: np.ndarray  # how many columns there were when each row came; any values past those are imputed
    window: int  # its slots come first
    bounds: np.ndarray  # where the memory begins, where the held sample begins, where it ends
    tallies: np.ndarray  # of the memory and of the held sample
    categorical: np.ndarray
    columns: np.ndarray  # that trees may split on
    limits: np.ndarray  # between which trees hold the number in column 0; empty if the rows have none


@dataclass
class Store(Part):
    """Row number t sits in slot t % window. Held rows reach no tree and no ridge, so they show how those generalise."""

    def start(self, max_rows: int) -> None:
        """Share out the budget. With none, the window is one slot, which the caller wipes."""
        parts, whole = tuning.WINDOW_SHARE
        self.window, held = min(max(max_rows * parts // whole, 1), tuning.WINDOW_LIMIT), held_share(max_rows)
        self.capacity = max(max_rows - self.window - held, 0)
        self.bounds = np.cumsum([self.window, self.capacity, held])
        self.rows_, self.labels_ = np.zeros((self.bounds[-1], 0)), np.full(self.bounds[-1], UNTAUGHT, np.int16)
        self.tallies_, self.categorical_ = np.zeros((2, 2, 0), np.int64), np.zeros(0, np.bool_)
        self.widths_, self.in_window_ = np.zeros(len(self.labels_), np.int32), 0

    def grow(self, layout: Layout) -> None:
        """Make room for new columns and classes."""
        known, columns = len(self.categorical_), len(layout.names)
        if columns > known:
            filled = self.filled()
            if columns > self.rows_.shape[1]:  # with room to spare, as columns may keep coming one by one
                self._place(self.rows_[filled, :known], columns + known // 4)
            self.rows_[filled, known:columns] = np.nan
        self.tallies_ = enlarged(self.tallies_, (2, 2, layout.n_classes))
        self.categorical_ = np.array(layout.categorical, np.bool_)

    def arrays(self) -> StoreArrays:
        """What kernels need."""
        kept = self.rows_, self.labels_, self.widths_, self.window, self.bounds, self.tallies_
        return StoreArrays(*kept, self.categorical_, np.arange(len(self.categorical_)), np.zeros(0))

    def slots(self, region: int) -> np.ndarray:
        """The filled slots of the memory or of the held sample."""
        return np.arange(self.tallies_[region, KEPT].sum()) + self.bounds[region]

    def filled(self) -> np.ndarray:
        """Every slot that holds a row."""
        return np.concatenate([np.arange(self.in_window_), self.slots(MEMORY), self.slots(HELD)])

    def latest(self, count: int, now: int) -> np.ndarray:
        """The slots of the last rows, oldest first, as far as the window reaches."""
        return np.arange(now - min(count, self.in_window_), now) % self.window

    def take(self, slots: np.ndarray | slice) -> np.ndarray:
        """Some rows."""
        return self.rows_[slots, : len(self.categorical_)]

    def as_given(self, slots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Some rows, without imputed values, and their labels."""
        given = np.arange(len(self.categorical_)) < self.widths_[slots, None]
        return np.where(given, self.take(slots), np.nan), self.labels_[slots].astype(np.int64)

    def impute(self, column: int, values: np.ndarray, random: np.random.Generator) -> None:
        """Give the rows that are older than a column some of its values, at random (hot-deck imputation)."""
        slots = self.filled()
        older = slots[self.widths_[slots] <= column]
        self.rows_[older, column] = random.choice(values, len(older))

    def drop(self, classes: np.ndarray, spared: np.ndarray) -> None:
        """Forget the rows of some classes, except for the `spared` slots of the window."""
        stale = np.isin(self.labels_, classes)
        stale[spared] = False
        for region in MEMORY, HELD:
            slots = self.slots(region)
            kept = slots[~stale[slots]]
            for own in self.rows_, self.labels_, self.widths_:
                own[slots[: len(kept)]] = own[kept]
            self.labels_[slots[len(kept) :]] = UNTAUGHT
        self.labels_[: self.window][stale[: self.window]] = UNTAUGHT
        self.tallies_[:, :, classes] = 0

    def wipe(self) -> None:
        """Forget every row."""
        self.rows_[:], self.labels_[:], self.tallies_[:], self.in_window_ = 0, UNTAUGHT, 0, 0

    def state(self) -> State:
        slots = self.filled()
        gapless = len(slots) and slots[-1] == len(slots) - 1  # as in any grown model, whose rows need no copy
        return super().state() | {"rows_": self.take(slice(len(slots)) if gapless else slots)}

    def restore(self, state: State) -> None:
        super().restore(state | {"rows_": None})  # the rows are copied once, into their slots
        self._place(state["rows_"], state["rows_"].shape[1])

    def _place(self, filled_rows: np.ndarray, width: int) -> None:
        self.rows_ = np.zeros((self.bounds[-1], width))
        self.rows_[self.filled(), : filled_rows.shape[1]] = filled_rows


@inline
def count_kept(store: StoreArrays, region: int) -> int:
    """How many rows the memory or the held sample has."""
    count = 0
    for rows in store.tallies[region, KEPT]:
        count += rows
    return count


@inline
def _write(store: StoreArrays, slot: int, row: np.ndarray) -> None:
    target, store.widths[slot] = store.rows[slot], row.size
    for j in range(row.size):
        target[j] = row[j]


@inline
def _offer(store: StoreArrays, region: int, row: np.ndarray, label: int, rng: np.ndarray) -> bool:
    start, end = store.bounds[region], store.bounds[region + 1]
    slot = claim_slot(label, np.bool_(True), end - start, rng, store.labels[start:], store.tallies[region])
    if slot >= 0:
        _write(store, start + slot, row)
    return slot >= 0


@inline
def keep(store: StoreArrays, row: np.ndarray, label: int, now: int, rng: np.ndarray) -> None:
    """Put row number `now` in the window, and offer it to the held sample or else the memory."""
    slot, held = now % store.window, False
    _write(store, slot, row)
    if len(store.rows) > store.window:
        offered = store.tallies[MEMORY, OFFERED, label] + store.tallies[HELD, OFFERED, label]
        held = may_be_held(offered) and _offer(store, HELD, row, label, rng)
        if not held:
            _offer(store, MEMORY, row, label, rng)
    store.labels[slot] = UNTAUGHT if held else label
