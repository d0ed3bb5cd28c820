"""A hash table from 64-bit keys to rows of numbers, held in plain arrays."""

from typing import Any

import numpy as np

from everlearn.kernels.jit import inline, kernel

NO_KEY, ABSENT = np.uint64(0), -1


class KeyTable:
    """Keys are hashes already. They are numbered in order of arrival, and `NO_KEY` is never held."""

    def __init__(self, blank: np.ndarray) -> None:
        """`blank` is the row with which a new key starts."""
        self._blank, self._count = blank, 0
        self._hold(np.zeros(0, np.uint64), np.zeros((0, len(blank)), blank.dtype), 0)

    def __len__(self) -> int:
        return self._count

    @property
    def keys(self) -> np.ndarray:
        """By place."""
        return self._keys[: self._count]

    @property
    def values(self) -> np.ndarray:
        """A view, by place, which holds until the table next changes."""
        return self._values[: self._count]

    def find(self, keys: np.ndarray) -> np.ndarray:
        """Each key's place, or `ABSENT`."""
        _find(keys, self._index, self._keys, places := np.empty(len(keys), np.int32))
        return places

    def rows(self, keys: np.ndarray) -> np.ndarray:
        """A copy of each key's row, or of the blank one."""
        rows = np.empty((len(keys), len(self._blank)), self._blank.dtype)
        _gather(self.find(keys), self._values, self._blank, rows)
        return rows

    def add(self, keys: np.ndarray) -> np.ndarray:
        """Like `find`, but a key that is new gets a place."""
        if (needed := self._count + len(keys)) > len(self._keys):
            self._hold(self.keys, self.values, needed + self._count // 2)
        places, before = np.empty(len(keys), np.int32), self._count
        self._count = _add(keys, self._index, self._keys, before, places)
        self._values[before : self._count] = self._blank
        return places

    def keep(self, kept: np.ndarray) -> None:
        """Drop the keys that a mask leaves out."""
        self._hold(self.keys[kept], self.values[kept], 0)

    def state(self) -> dict[str, Any]:
        """Views."""
        return {"keys": self.keys, "values": self.values}

    def restore(self, state: dict[str, Any]) -> None:
        """Take over a copy of a state."""
        self._hold(state["keys"], state["values"], 0)

    def _hold(self, keys: np.ndarray, values: np.ndarray, room: int) -> None:
        room = max(room, len(keys))
        self._keys, self._values = np.empty(room, np.uint64), np.empty((room, values.shape[1]), values.dtype)
        self._index, self._values[: len(keys)] = np.zeros(2 << room.bit_length(), np.int32), values
        self._count = _add(keys, self._index, self._keys, 0, np.empty(len(keys), np.int32)) if len(keys) else 0


def numbered(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The different keys, and each key's place among them."""
    found, places = np.empty(len(keys), np.uint64), np.empty(len(keys), np.int32)
    return found[: _add(keys, np.zeros(2 << len(keys).bit_length(), np.int32), found, 0, places)], places


@inline
def _cell(key: np.uint64, index: np.ndarray, held: np.ndarray) -> np.uint64:
    """The cell of the index that holds the key's place plus one, or else the empty one where it belongs."""
    mask = np.uint64(index.size - 1)
    at = key & mask
    while index[at] and held[index[at] - 1] != key:
        at = (at + np.uint64(1)) & mask
    return at


@kernel
def _find(keys: np.ndarray, index: np.ndarray, held: np.ndarray, places: np.ndarray) -> None:
    for row in range(keys.size):
        places[row] = index[_cell(keys[row], index, held)] - 1


@kernel
def _add(keys: np.ndarray, index: np.ndarray, held: np.ndarray, count: int, places: np.ndarray) -> int:
    for row in range(keys.size):
        at = _cell(keys[row], index, held)
        if not index[at] and keys[row] != NO_KEY:
            held[count], index[at], count = keys[row], count + 1, count + 1
        places[row] = index[at] - 1
    return count


@kernel
def _gather(places: np.ndarray, values: np.ndarray, blank: np.ndarray, rows: np.ndarray) -> None:
    for row in range(places.size):
        own = values[places[row]] if places[row] >= 0 else blank
        for field in range(blank.size):
            rows[row, field] = own[field]
