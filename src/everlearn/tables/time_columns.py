"""Whole columns of times at once. Each cell gets what `times.seconds` gives it, or is left for that to read."""

from datetime import datetime
from typing import Any

import numpy as np
import polars as pl

from everlearn.kernels.jit import kernel
from everlearn.tables.table import SHORT_COLUMN, Cells, is_forked, is_text_series
from everlearn.tables.texts import texts_of
from everlearn.tables.time_spellings import LEFT, read_spellings
from everlearn.tables.times import DAY, EPOCH, FINER_THAN_SECONDS, NO_DATE, SHEET_DAYS, SHEET_EPOCH, seconds

_FIRST, _END = -62_135_596_800, 253_402_300_800  # of the years 1 to 9999, which are all that Python's times hold
_A_SECOND = {"ms": 10**3, "us": 10**6, "ns": 10**9}


def column_seconds(own: Cells, day_first: bool | None, sheet_days: bool = True) -> np.ndarray:
    """Seconds, NaN for a missing cell, and `LEFT` for one that has to be read by itself."""
    if isinstance(own, np.ndarray):
        return _from_unix(own, sheet_days)
    if isinstance(own, pl.Series) and isinstance(own.dtype, pl.Date | pl.Datetime | pl.Time) and not is_forked():
        return _from_typed(own)
    if not (is_text_series(own) or (isinstance(own, list) and set(map(type, own)) <= {str, type(None)})):
        return np.full(len(own), LEFT)
    values = read_spellings(texts_of(own), day_first)
    if isinstance(own, pl.Series) and not is_forked() and len(left := np.flatnonzero(values == LEFT)) > SHORT_COLUMN:
        numbers = own.gather(left).cast(pl.String).cast(pl.Float64, strict=False).to_numpy()
        values[left] = np.where(np.isfinite(numbers), _from_unix(numbers, sheet_days), LEFT)
    return values


def cell_seconds(cell: Any, day_first: bool | None, sheet_days: bool = True) -> float:
    """`times.seconds`, but quick for the usual spellings too."""
    if type(cell) is datetime:
        return (cell.toordinal() - EPOCH) * DAY + cell.hour * 3_600 + cell.minute * 60 + cell.second
    value = read_spellings(texts_of([cell]), day_first)[0] if type(cell) is str else LEFT
    return seconds(cell, day_first, sheet_days) if value == LEFT else value


def _from_typed(own: pl.Series) -> np.ndarray:
    dtype = own.dtype
    if isinstance(dtype, pl.Datetime) and dtype.time_zone:
        own = own.dt.replace_time_zone(None)
    ticks = own.to_physical().fill_null(0).to_numpy().astype(np.int64, copy=False)
    if isinstance(dtype, pl.Datetime):
        whole = ticks // _A_SECOND[dtype.time_unit]
    else:
        whole = ticks * DAY if isinstance(dtype, pl.Date) else ticks // _A_SECOND["ns"]
    values = np.where((whole >= _FIRST) & (whole < _END), whole, LEFT)
    if own.null_count():
        values[own.is_null().to_numpy()] = np.nan
    return values + NO_DATE * DAY if isinstance(dtype, pl.Time) else values


def _from_unix(numbers: np.ndarray, sheet_days: bool) -> np.ndarray:
    _unix_to_seconds(values := numbers.astype(np.float64), sheet_days)
    return values


@kernel
def _unix_to_seconds(values: np.ndarray, sheet_days: bool) -> None:
    for row in range(values.size):
        unix = values[row] if abs(values[row]) < np.inf else np.nan
        if sheet_days and SHEET_DAYS[0] <= unix <= SHEET_DAYS[1]:
            unix = np.rint((unix - SHEET_EPOCH) * DAY)
        while abs(unix) > FINER_THAN_SECONDS:
            unix /= 1000
        whole = np.trunc(unix)
        micro = np.rint((unix - whole) * 1e6)  # Python rounds to microseconds first
        whole += 1.0 if micro >= 1e6 else -1.0 if micro < 0 else 0.0
        values[row] = LEFT if whole < _FIRST + DAY else whole
