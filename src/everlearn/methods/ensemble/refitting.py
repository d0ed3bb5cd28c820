"""What the default method keeps, and when it refits, whether it predicts a class or a number."""

from abc import abstractmethod
from dataclasses import dataclass
from threading import Lock
from typing import Any, ClassVar

import numpy as np

from everlearn.kernels.jit import kernel
from everlearn.kernels.random import generator
from everlearn.methods.base import CATEGORY, NUMBER, TIME, WORD, Layout, Method
from everlearn.methods.ensemble import token_sums, tuning
from everlearn.methods.ensemble.fitting import PARTS
from everlearn.methods.ensemble.sample import Kept, Sample
from everlearn.methods.memory.reservoir import HeldOut, held_share
from everlearn.methods.part import State


@dataclass
class Refitting[Fit](Method):
    """New rows wait, and enter the sample and the sums at fixed row counts.

    The fit is a function of those alone, so it is put off until it is needed: learning any number of rows costs one
    refit, at the next prediction or save.
    """

    without: tuple[str, ...] = ()
    parts: ClassVar[tuple[str, ...]] = PARTS  # that it may name
    takes_all_kinds = True
    refits = True

    @abstractmethod
    def _refitted(self, layout: Layout) -> Fit:
        """A new fit to the sample and the sums."""

    def start(self, seed: int, max_rows: int | None) -> None:
        self.require("without", set(self.without) <= set(self.parts), f"a tuple of some of {self.parts}")
        self._seed, self._max_rows, self._lock = seed, max_rows, Lock()
        self.rng_, for_sample, self._spare_rng = np.split(generator(seed, 4), [1, 2])
        self.roles_: list[str] = []
        self.owners_: list[str] = []
        self.sample, self.held = Sample(), HeldOut()
        self.sample.start(for_sample)
        self.held.start(held_share(self._budget), tuning.FIRST_HELD, tuning.HELD_EVERY)
        self.table_ = np.zeros(0)  # of sums by category and word; it takes its room with the first such column
        self._is_stale = False

    def grow(self, layout: Layout) -> None:
        self._admit()  # so that the fit never depends on whether it was made before or after this
        roles = layout.roles or [CATEGORY if own else NUMBER for own in layout.categorical]
        self.roles_, self.owners_ = list(roles), list(layout.owners or layout.names)
        layout = self._layout(layout.n_classes)
        self.sample.grow(layout)
        self.held.grow(layout)
        self._make_table()
        self._is_stale = True

    def learn(self, x: np.ndarray, y: np.ndarray) -> None:
        self.learn_weighted(x, y, np.ones(len(y)))

    def check_weights(self, weights: np.ndarray) -> None:
        """Any will do."""

    def learn_weighted(self, x: np.ndarray, y: np.ndarray, weights: np.ndarray) -> None:
        sample, rows = self.sample, np.flatnonzero((y >= 0) & (weights > 0))
        rows = np.delete(rows, self.held.take(x, y, rows, self.rng_))
        while len(rows):
            room = max(self._waiting_room() - sample.waiting_, 1)
            count, is_due = _until_a_class_grows(y[rows[:room]], sample.counts_, sample.counts_with_waiting())
            own, rows = rows[:count], rows[count:]
            sample.append(x[own], y[own], weights[own])
            if is_due or count == room:
                self._admit()

    def flush(self) -> None:
        """Let the waiting rows in, and refit."""
        self._admit()
        self._fit()

    def memory(self) -> tuple[np.ndarray, np.ndarray]:
        rows = self.sample.kept()
        return rows.x, rows.y.astype(np.int64)

    def held_out(self) -> tuple[np.ndarray, np.ndarray]:
        return self.held.held()

    def shed_rows(self) -> None:
        self._fit()
        self.sample.wipe()
        self.held.count_ = 0

    def kept_rows(self) -> int:
        return len(self.sample.kept().y) + self.held.count_

    def state(self) -> State:
        self._fit()
        return super().state()

    def restore(self, state: State) -> None:
        super().restore(state)
        self._make_table()

    def __getstate__(self) -> dict[str, Any]:
        return {name: own for name, own in vars(self).items() if name != "_lock"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=Lock())

    @property
    def _budget(self) -> int:
        """The most rows that are kept: sampled, waiting and held out."""
        if self._max_rows is not None:
            return self._max_rows if self._max_rows >= tuning.FEWEST_ROWS else 0
        return min(max(tuning.MOST_CELLS // max(len(self.roles_), 1), tuning.FEWEST_WIDE_ROWS), tuning.MOST_ROWS)

    def _waiting_room(self) -> int:
        return max(min(self.sample.admitted // tuning.WAITING_SHARE, self._budget // tuning.WAITING_BUDGET), 1)

    def _layout(self, classes: int) -> Layout:
        categorical = tuple(role in (CATEGORY, WORD) for role in self.roles_)
        return Layout(tuple(self.owners_), categorical, classes, tuple(self.roles_), tuple(self.owners_))

    def _make_table(self) -> None:
        self._sources = token_sums.sources_of(
            self._layout(0), [j for j, role in enumerate(self.roles_) if role == TIME]
        )
        if len(self._sources) and self._budget and not len(self.table_):
            self.table_ = np.zeros(tuning.TABLE_CELLS)

    def _shares(self, rows: Kept) -> np.ndarray:
        """With which the rows count toward their class in the table."""
        return np.ones(len(rows.y))

    def _count(self, rows: Kept) -> None:
        if len(self.table_):
            tokens = token_sums.tokens_of(rows.x, self._sources)
            token_sums.add_rows(tokens, rows.y, rows.weight, self._shares(rows), self.table_)

    def _admit(self) -> None:
        if self.sample.waiting_:
            self._meet(self.sample.waiting())
            self._trim()
            self._is_stale = True

    def _meet(self, new: Kept) -> None:
        self._count(new)

    def _trim(self) -> Kept:
        """Returns the rows that leave the sample."""
        budget = self._budget
        return self.sample.admit(budget - budget // tuning.WAITING_BUDGET - self.held.capacity)

    def _fit(self) -> Fit:
        with self._lock:  # several threads may ask at once
            if self._is_stale:
                self.fitted: Fit = self._refitted(self._layout(len(self.sample.counts_)))
                self._is_stale = False
            return self.fitted


@kernel
def _until_a_class_grows(y: np.ndarray, admitted: np.ndarray, counts: np.ndarray) -> tuple[int, bool]:
    """How many rows may wait before a small class has grown enough to be let in, and whether one then has."""
    for r in range(y.size):
        counts[y[r]] += 1
        if tuning.YOUNG_CLASS_GROWTH * admitted[y[r]] <= counts[y[r]] <= tuning.YOUNG_CLASS_ROWS:
            return r + 1, True
    return y.size, False
