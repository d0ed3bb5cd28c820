"""What a history needs of each row: its time, its keys, some numbers, and a digest by which it is known again."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from everlearn.errors import EverlearnError
from everlearn.features.entities.key_table import NO_KEY
from everlearn.features.entities.keys import keys_of
from everlearn.features.entities.plan import Plan
from everlearn.kernels.jit import kernel
from everlearn.kernels.random import scramble
from everlearn.tables.column import Column
from everlearn.tables.encoder import Encoder
from everlearn.tables.instants import instants
from everlearn.tables.kinds import NUMBER
from everlearn.tables.names import find, quoted, unique_names
from everlearn.tables.table import Cells, Table
from everlearn.tables.times import has_date

ODD = np.uint64(0xD1B54A32D192ED03)  # any large odd number


class Events(NamedTuple):
    """Rows, which lie along the last axis of each field."""

    times: np.ndarray  # in seconds; NaN if there is none
    keys: np.ndarray  # by `Plan.keys`
    numbers: np.ndarray  # by `Plan.numbers`; float32, so that a row is the same in a file that rounds to that
    labels: np.ndarray  # a class number, or the number to predict; NaN until it has arrived
    digests: np.ndarray  # equal for rows that are alike, until `Entered.told_apart` adds each one's number among them
    twins: np.ndarray  # that number

    @classmethod
    def none(cls, plan: Plan, rows: int = 0) -> Events:
        """Rows of which nothing is known."""
        keys, numbers = np.zeros((len(plan.keys), rows), np.uint64), np.empty((len(plan.numbers), rows), np.float32)
        return cls(np.full(rows, np.nan), keys, numbers, np.full(rows, np.nan), *np.zeros((2, rows), np.uint64))

    def take(self, rows: np.ndarray) -> Events:
        """A copy of the rows with these numbers."""
        return Events._make([field.take(rows, -1) for field in self])

    def part(self, rows: slice) -> Events:
        """A copy of some rows on end."""
        return Events._make([field[..., rows].copy() for field in self])

    def merged(self, others: Events) -> tuple[Events, np.ndarray]:
        """These rows and the others in order of time, these first at a tie; and each one's number among all."""
        both = Events._make([np.concatenate(pair, -1) for pair in zip(self, others, strict=True)])
        if (both.times[1:] >= both.times[:-1]).all():
            return both, np.arange(len(both.times))
        return both.take(order := np.argsort(both.times, kind="stable")), order

    def keys_of(self, members: tuple[int, ...]) -> np.ndarray:
        """Of one column, or of a pair. A pair that lacks a member has no key."""
        if len(members) == 1:
            return self.keys[members[0]]
        _pair(self.keys[members[0]], self.keys[members[1]], keys := np.empty(len(self.times), np.uint64))
        return keys


def events_of(table: Table, plan: Plan, encoder: Encoder) -> Events:
    """A column that the table lacks counts as missing."""
    events, places = Events.none(plan, len(table)), _places(table.names, (plan.time, *plan.keys, *plan.numbers))

    def cells(name: str) -> Cells:
        return table.cells(places[name]) if name in places else np.full(len(table), np.nan)

    seconds = encoder.read(Column(plan.time, plan.time_kind, in_seconds=plan.in_seconds), cells(plan.time))
    if not (has_date(seconds) | np.isnan(seconds)).all():
        raise EverlearnError(f"Column {quoted(plan.time)} has times of day with no date, and history needs dates.")
    events.times[:] = instants(seconds, cells(plan.time))
    for keys, name in zip(events.keys, plan.keys, strict=True):
        keys[:] = keys_of(name, cells(name))
    for numbers, name in zip(events.numbers, plan.numbers, strict=True):
        own = cells(name)
        _narrow(np.array(own if isinstance(own, np.ndarray) else encoder.read(Column(name, NUMBER), own)), numbers)
    _digest(events.times, events.keys, events.numbers.view(np.uint32), events.digests)
    return events


@lru_cache(maxsize=64)
def _places(given: tuple[Any, ...], wanted: tuple[str, ...]) -> dict[str, int]:
    names = unique_names(given)
    return {name: names.index(own) for name in wanted if (own := find(name, names)) is not None}


@kernel
def _narrow(values: np.ndarray, numbers: np.ndarray) -> None:
    """Equal numbers get equal bits, as do all that are missing."""
    for row in range(values.size):
        number = np.float32(values[row])
        numbers[row] = number + np.float32(0) if abs(number) < np.inf else np.float32(np.nan)


@kernel
def _digest(times: np.ndarray, keys: np.ndarray, bits: np.ndarray, digests: np.ndarray) -> None:
    """Times count to the millisecond, as exports keep no more. A row with no time has no digest."""
    for row in range(times.size):
        if times[row] == times[row]:
            whole = np.floor(times[row])
            state = scramble(np.uint64(np.int64(whole) * 1_000 + np.int64((times[row] - whole) * 1e6 + 0.5) // 1_000))
            for column in range(len(keys)):
                state = scramble(state + keys[column, row] + ODD)
            for column in range(len(bits)):
                state = scramble(state + np.uint64(bits[column, row]) + ODD)
            digests[row] = state


@kernel
def _pair(firsts: np.ndarray, seconds: np.ndarray, keys: np.ndarray) -> None:
    for row in range(keys.size):
        is_whole = firsts[row] != NO_KEY and seconds[row] != NO_KEY
        keys[row] = scramble(firsts[row] * ODD + seconds[row]) if is_whole else NO_KEY
