"""What `quick` is for classes and for a number alike: rows go through a kernel, with a review now and then."""

from abc import abstractmethod
from dataclasses import dataclass
from threading import local
from typing import Any

import numpy as np

from everlearn.methods.base import Method
from everlearn.methods.ensemble import tuning
from everlearn.methods.ensemble.quick.forest import Forest
from everlearn.methods.ensemble.quick.store import HELD, MEMORY, Store
from everlearn.methods.part import State


@dataclass
class Stepwise(Method):
    """Holds the store, the forest, and the counts of rows by which the work between rows falls due."""

    without: tuple[str, ...] = ()
    follows_last_rows = True

    @abstractmethod
    def _learn_rows(self, x: np.ndarray, y: np.ndarray) -> None:
        """Rows that come before the next review."""

    @abstractmethod
    def _review(self) -> None:
        """Must call `_plan_review`."""

    def _plant(self, budget: int, rng: np.ndarray) -> None:
        self.store, self.forest = Store(), Forest()
        self.store.start(budget)
        self.forest.start(self.store, rng)
        self.now_: int = 0  # the number of rows learned, which the next three refer to
        self.reviewed_, self.next_review_, self.consolidated_ = 0, 1, 0
        self._local: local | None = None

    def learn(self, x: np.ndarray, y: np.ndarray) -> None:
        while len(y):
            count = min(self.next_review_ - self.now_, len(y))
            self._learn_rows(x[:count], y[:count])
            x, y, self.now_ = x[count:], y[count:], self.now_ + count
            self.store.in_window_ = min(self.now_, self.store.window)
            if self.now_ == self.next_review_:
                self._review()

    def memory(self) -> tuple[np.ndarray, np.ndarray]:
        return self.store.as_given(self.store.slots(MEMORY))

    def held_out(self) -> tuple[np.ndarray, np.ndarray]:
        return self.store.as_given(self.store.slots(HELD))

    def shed_rows(self) -> None:
        self.store.wipe()

    def kept_rows(self) -> int:
        return len(self.store.filled())

    def restore(self, state: State) -> None:
        super().restore(state)
        self._local = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_local": None}

    def _plan_review(self) -> bool:
        """Returns whether this one is a regular one. A tiny window is reviewed more often."""
        now = self.now_
        interval = next((every for until, every in tuning.REVIEW_INTERVALS if now < until), tuning.REVIEW_INTERVAL)
        self.reviewed_, self.next_review_ = now, now + min(interval - now % interval, self.store.window)
        return now % interval == 0

    def _has_waited(self) -> bool:
        """Whether trees must be regrown now, as the next review would be too late."""
        longest = min(tuning.CONSOLIDATE_INTERVAL, self.now_ // tuning.CONSOLIDATE_SHARE, self.store.window)
        return self.next_review_ - self.consolidated_ > longest
