"""A growing list of labelled rows."""

from dataclasses import dataclass

import numpy as np

from everlearn.methods.part import Part, State, enlarged


@dataclass
class Rows(Part):
    """Up to `capacity` rows. Space is taken as they come, and only filled slots are state."""

    def start(self, capacity: int) -> None:
        """Hold nothing."""
        self.capacity = capacity
        self.x_, self.y_, self.count_ = np.zeros((0, 0)), np.zeros(0, np.int64), 0

    def widen(self, columns: int) -> None:
        """Add columns, missing in the rows already held."""
        self.x_ = enlarged(self.x_, (len(self.x_), columns), np.nan)

    def reserve(self, more: int) -> None:
        """Have space for `more` rows, as far as the capacity allows."""
        if len(self.y_) < min(self.count_ + more, self.capacity):
            slots = min(max(self.count_ + more, 2 * len(self.y_)), self.capacity)
            self.x_, self.y_ = enlarged(self.x_, (slots, self.x_.shape[1])), enlarged(self.y_, (slots,))

    def append(self, x: np.ndarray, y: np.ndarray) -> None:
        """Copy in rows that fit."""
        self.reserve(len(y))
        slots = slice(self.count_, self.count_ + len(y))
        self.x_[slots], self.y_[slots], self.count_ = x, y, slots.stop

    def held(self) -> tuple[np.ndarray, np.ndarray]:
        """Views of the rows and their classes."""
        return self.x_[: self.count_], self.y_[: self.count_]

    def state(self) -> State:
        return super().state() | dict(zip(("x_", "y_"), self.held(), strict=True))
