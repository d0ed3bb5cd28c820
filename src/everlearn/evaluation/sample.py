"""A bounded, uniform sample of rows."""

import numpy as np

from everlearn.methods.part import enlarged


class Sample:
    """Keeps the rows with the lowest keys. Given random keys, the chunking makes no difference."""

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self._parts: list[tuple[np.ndarray, np.ndarray, np.ndarray]]
        self._parts = [(np.empty(0), np.empty((0, 0)), np.empty(0, np.int64))]
        self._count, self._highest = 0, np.inf

    def offer(self, keys: np.ndarray, x: np.ndarray, y: np.ndarray) -> None:
        """Copy the rows that may belong to the sample."""
        low = keys < self._highest
        self._parts.append((keys[low], x[low], y[low]))
        self._count += int(low.sum())
        if self._count > 1.5 * self.capacity or len(self._parts) > 10_000:
            self.rows()

    def rows(self) -> tuple[np.ndarray, np.ndarray]:
        """The sample's rows and classes, in order of arrival."""
        keys, y = (np.concatenate([part[field] for part in self._parts]) for field in (0, 2))
        x = stacked([part[1] for part in self._parts])
        kept = np.sort(np.argsort(keys)[: self.capacity])
        self._parts, self._count = [(keys[kept], x[kept], y[kept])], len(kept)
        if len(kept) == self.capacity:
            self._highest = keys[kept].max(initial=0)
        return self._parts[0][1:]


def widened(x: np.ndarray, width: int) -> np.ndarray:
    """The rows with exactly this many columns; those they lack are missing."""
    return enlarged(x[:, :width], (len(x), width), np.nan)


def stacked(parts: list[np.ndarray]) -> np.ndarray:
    """Rows of a growing schema as one matrix."""
    width = max(part.shape[1] for part in parts)
    return np.vstack([widened(part, width) for part in parts])
