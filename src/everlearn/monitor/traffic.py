"""A bounded sample of all the rows that are observed, whether or not they ever get a label."""

from typing import Any

import numpy as np

from everlearn.features.stage import FeatureStage
from everlearn.kernels.random import lots

_MOST_ROWS = 30_000  # which show a false-alarm rate of 0.001 with thirty rows above the threshold
_MOST_CELLS, _FEWEST_WIDE_ROWS = 1_500_000, 5_000
# The n-th row is taken with a chance of `_ALL_TAKEN` / n, but at least `_LEAST_CHANCE`. So the sample's mean age grows
# with the stream, up to half a million rows, and spans whole days of light and of heavy traffic alike.
_ALL_TAKEN, _LEAST_CHANCE = 90_000, 0.06
_EVERY_ROW, _STEPS_A_DOUBLING, _LONGEST_STEP = 32, 8, 2_048  # rows between two renewals


class Traffic:
    """Encoded rows, oldest first. New ones wait, and count from fixed row counts on, since each renewal costs a fit."""

    def __init__(self, max_rows: int | None = None) -> None:
        self._max_rows = max_rows
        self._longest_step = (
            _LONGEST_STEP if max_rows is None else min(1 << (max_rows // 16).bit_length(), _LONGEST_STEP)
        )
        self.seen = self.taken = self.renewed = self.taught = 0  # the last two are `taken` as it was at those times
        self._names: list[str] = []
        self._parts = [np.zeros((0, 0))]  # of the rows
        self._serials = [np.zeros(0, np.int64)]  # their numbers among those taken

    def __len__(self) -> int:
        return sum(map(len, self._serials))

    def picks(self, rows: int) -> np.ndarray:
        """Which of the next rows are to be taken."""
        numbers = self.seen + np.arange(rows)
        return np.flatnonzero(lots(numbers) < np.maximum(_ALL_TAKEN / (numbers + 1), _LEAST_CHANCE))

    def add(self, x: np.ndarray, features: FeatureStage) -> None:
        """Take rows that were picked, which nobody may change afterwards."""
        self.align(features)
        self._parts.append(x[:, features.has_target :])
        self._serials.append(self.taken + np.arange(len(x)))
        self.taken += len(x)
        step = 1 if self.taken <= _EVERY_ROW else (1 << self.taken.bit_length() - 1) // _STEPS_A_DOUBLING
        if (renewed := self.taken - self.taken % min(step, self._longest_step)) > self.renewed:
            self.renewed = renewed
            self._trim()

    def rows(self, features: FeatureStage, until: int | None = None) -> np.ndarray:
        """A copy of the rows that count, or of those taken before `until`, with these features."""
        count = np.concatenate(self._serials).searchsorted(self.renewed if until is None else until)
        x = self._aligned(features.names[features.has_target :])[:count]
        return np.hstack([np.full((len(x), int(features.has_target)), np.nan), x])

    def align(self, features: FeatureStage) -> None:
        """Follow a change of the features. The values of one that is gone are dropped."""
        if (names := features.names[features.has_target :]) != self._names:
            self._parts, self._names = [self._aligned(names)], names

    def emptied(self) -> Traffic:
        """One that has seen as many rows, and is to be given those that it took again."""
        twin = Traffic(self._max_rows)
        twin.seen = self.seen
        return twin

    def state(self) -> dict[str, Any]:
        """Plain data."""
        rows = {"names": self._names, "rows": np.concatenate(self._parts), "serials": np.concatenate(self._serials)}
        return rows | {"counts": [self.seen, self.taken, self.renewed, self.taught]}

    def restore(self, state: dict[str, Any]) -> None:
        """Take over a state."""
        self._names, self._parts, self._serials = list(state["names"]), [state["rows"]], [state["serials"]]
        self.seen, self.taken, self.renewed, self.taught = state["counts"]

    def _aligned(self, names: list[str]) -> np.ndarray:
        x = np.concatenate(self._parts)
        if names == self._names:
            return x
        places = {name: place for place, name in enumerate(self._names)}
        return np.column_stack([x, np.full(len(x), np.nan)])[:, [places.get(name, -1) for name in names]]

    def _trim(self) -> None:
        """A row's chance to stay falls by a factor of e with each further sample's worth."""
        room = min(max(_MOST_CELLS // max(len(self._names), 1), _FEWEST_WIDE_ROWS), _MOST_ROWS)
        room = room if self._max_rows is None else min(room, self._max_rows - self._longest_step)
        serials = np.concatenate(self._serials)
        kept, counting = np.ones(len(serials), bool), int(serials.searchsorted(self.renewed))
        if counting > room:
            own = serials[:counting]
            priority = own / max(room, 1) - np.log(-np.log1p(-lots(own + 1)))
            kept[np.argsort(priority, kind="stable")[: counting - room]] = False
        masks = np.split(kept, np.cumsum(list(map(len, self._parts)))[:-1])
        self._parts = [np.concatenate([part[mask] for part, mask in zip(self._parts, masks, strict=True)])]
        self._serials = [serials[kept]]
