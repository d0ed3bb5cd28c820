"""Where the columns of a table go in the encoder's matrix. It is worked out once for each set of names."""

import math
import struct
from collections.abc import Callable, Collection
from functools import partial
from operator import itemgetter
from typing import Any

import numpy as np

from everlearn.tables.column import UNSEEN, Column
from everlearn.tables.copying import bound_row, moves_of
from everlearn.tables.kinds import CATEGORY, NUMBER, TEXT, TIMES, USED
from everlearn.tables.limits import MAX_MAGNITUDE
from everlearn.tables.records import NESTED
from everlearn.tables.texts import Texts, texts_of
from everlearn.tables.time_columns import cell_seconds


class Placement:
    """Sorts a table's columns by what has to be done with them. They are given by their position in it."""

    def __init__(self, columns: list[Column], n_numeric: int, known: Collection[str], width: int) -> None:
        self.columns = columns
        self.converted: list[tuple[int, Column]] = []  # used, and in need of more than a copy
        self.waiting: list[tuple[int, Column]] = []  # new, or without a value so far
        copied, sources = [], [len(columns)] * width  # one past a row's own cells stands a NaN
        for position, column in enumerate(columns):
            if column.slot is not None:
                sources[column.slot] = position
                if column.kind == NUMBER and position < n_numeric:
                    copied.append((position, column.slot))
                else:
                    self.converted.append((position, column))
            elif column.kind in (None, *USED) or column.name not in known:
                self.waiting.append((position, column))
        self.copied = moves_of(copied)
        self.absent = [slot for slot, position in enumerate(sources) if position == len(columns)]
        self._coded = [(column.slot or 0, read) for _, column in self.converted if (read := _reader(column))]
        self._is_plain = width > 0 and len(self._coded) == sum(column.kind != NUMBER for _, column in self.converted)
        self._texts = [(position, column.slot or 0) for position, column in self.converted if column.kind == TEXT]
        self._brings_names = any(column.name not in known for _, column in self.waiting)
        self._pick = itemgetter(*sources) if width > 1 else lambda given: [given[i] for i in sources]
        self._pack_into: Any = struct.Struct(f"{width}d").pack_into

    def one_row(self, row: dict[Any, Any], learning: bool) -> np.ndarray | None:
        """A shortcut for a dict that brings nothing new: its (1, width) matrix, or None if it needs the long way."""
        if not self._is_plain or (learning and self._brings_names):
            return None
        given = (*row.values(), math.nan)
        for position, _ in self.waiting:
            cell = given[position]
            if isinstance(cell, NESTED) or (learning and not (cell is None or (type(cell) is float and cell != cell))):
                return None
        values = list(self._pick(given))
        try:
            for slot, code in self._coded:
                if isinstance(values[slot], NESTED):
                    return None
                values[slot] = code(values[slot])
                if learning and values[slot] == UNSEEN:
                    return None
            try:
                size = math.hypot(*values)  # one call finds any gap, infinity or wild value
            except TypeError:
                values, size = [math.nan if value is None else value for value in values], math.nan
            x = np.empty((1, len(values)))
            self._pack_into(x, 0, *values)
        except TypeError, ValueError, OverflowError, struct.error:
            return None
        if not size <= MAX_MAGNITUDE:
            bound_row(x[0])
        return x

    def texts(self, row: dict[Any, Any]) -> dict[int, Texts]:
        """The texts of a dict that `one_row` took, by slot."""
        given = tuple(row.values()) if self._texts else ()
        return {slot: texts_of([given[position]]) for position, slot in self._texts}


def _reader(column: Column) -> Callable[[Any], float] | None:
    """What the shortcut makes of a cell that is no number, if it takes the column's kind."""
    if column.kind in TIMES:
        return partial(cell_seconds, day_first=TIMES[column.kind], sheet_days=column.takes_sheet_days)
    return column.code if column.kind == CATEGORY else _text_mark if column.kind == TEXT else None


def _text_mark(cell: Any) -> float:
    if not isinstance(cell, str | float | None):
        raise TypeError(cell)  # the long way knows which other types to refuse
    return 0.0
