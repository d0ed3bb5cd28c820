"""The ids of the latest lessons, so that one that is sent again is learned once."""

from collections import deque
from collections.abc import Iterable
from hashlib import blake2b

import numpy as np

from everlearn.serving.limits import REMEMBERED_IDS


def digest(id_: str | int) -> int:
    """Eight bytes in place of an id of any length. 7 and "7" are one id."""
    return int.from_bytes(blake2b(str(id_).encode(), digest_size=8).digest())


class LearnedIds:
    """A set of digests that forgets its oldest."""

    def __init__(self, saved: np.ndarray | None = None, capacity: int = REMEMBERED_IDS) -> None:
        self._capacity = capacity
        self._order: deque[int] = deque([] if saved is None else saved.tolist())
        self._known = set(self._order)

    def __contains__(self, key: int) -> bool:
        return key in self._known

    def add(self, keys: Iterable[int]) -> None:
        """Remember digests that are new."""
        for key in keys:
            self._order.append(key)
            self._known.add(key)
        while len(self._order) > self._capacity:
            self._known.discard(self._order.popleft())

    def array(self) -> np.ndarray:
        """The digests, oldest first."""
        return np.fromiter(self._order, np.uint64, len(self._order))
