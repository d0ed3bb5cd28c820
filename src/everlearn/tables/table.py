"""The one form that every frame, array and file takes before it is encoded."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

Cells = list[Any] | pl.Series | np.ndarray
SHORT_COLUMN = 1_000  # up to here, a Python loop costs less than a call to Polars
_IMPORTED_IN = os.getpid()


@dataclass(slots=True)
class Table:
    """Columns of a numeric type as one matrix, followed by the others. Nothing in it is ever written to."""

    names: tuple[Any, ...]  # as given: those of `numbers`, then those of `others`
    numbers: np.ndarray  # float64, (rows, numeric columns)
    others: list[list[Any] | pl.Series]
    typeless: bool = False  # from a format such as CSV, where numbers are text too
    kinds: Mapping[str, str] = field(default_factory=dict)  # for new columns, in place of going by their first value

    def __len__(self) -> int:
        return len(self.numbers)

    def cells(self, position: int) -> Cells:
        """One column."""
        split = self.numbers.shape[1]
        return self.numbers[:, position] if position < split else self.others[position - split]

    def take(self, rows: np.ndarray) -> "Table":
        """The rows with these numbers."""
        others = [c.gather(rows) if isinstance(c, pl.Series) else [c[row] for row in rows] for c in self.others]
        return replace(self, numbers=self.numbers[rows], others=others)


def nameless_column(frame: pl.DataFrame, name: str) -> pl.Series:
    """One column. Polars' own methods read a name such as `^a$` or `*` as a pattern, so it must not keep that."""
    column = frame.get_column(name)
    return column.alias("") if name.startswith(("^", "*")) else column


def numbered(frame: pl.DataFrame) -> pl.DataFrame:
    """The frame with its columns named by position, which Polars cannot take for patterns."""
    return renamed(frame, list(map(str, range(frame.width))))


def renamed(frame: pl.DataFrame, names: list[str]) -> pl.DataFrame:
    """The frame under other names, taken literally."""
    frame = frame.clone()
    frame.columns = names
    return frame


def is_forked() -> bool:
    """Whether this is a child of `fork`, where a query would wait forever for the threads that Polars once had."""
    return os.getpid() != _IMPORTED_IN


def as_list(cells: Cells) -> list[Any]:
    """The cells as Python values."""
    return cells if isinstance(cells, list) else cells.to_list() if isinstance(cells, pl.Series) else cells.tolist()


def distinct(cells: Cells) -> tuple[list[Any], np.ndarray]:
    """The different values in order of first appearance, and for each cell its place among them."""
    if len(cells) > SHORT_COLUMN and isinstance(cells, pl.Series) and cells.dtype == pl.String and not is_forked():
        filled = cells.fill_null("")
        texts = filled.unique(maintain_order=True)
        return texts.to_list(), filled.cast(pl.Enum(texts)).to_physical().to_numpy()
    values = as_list(cells)
    places = {value: place for place, value in enumerate(dict.fromkeys(values))}
    return list(places), np.fromiter(map(places.__getitem__, values), np.intp, len(values))


def first_rows(places: np.ndarray) -> list[int]:
    """For the places that `distinct` gives, the row at which each value first appears."""
    highest = np.maximum.accumulate(places)
    return np.searchsorted(highest, np.arange(int(highest[-1]) + 1)).tolist()
