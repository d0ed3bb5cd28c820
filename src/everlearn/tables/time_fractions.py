"""The parts of a second that the readers of times leave out. They only serve to put rows in order."""

import numpy as np
import polars as pl

from everlearn.kernels.jit import kernel
from everlearn.tables.table import Cells, is_forked
from everlearn.tables.texts import texts_of
from everlearn.tables.times import FINER_THAN_SECONDS

_A_MILLION = 10**6
_COMMA, _POINT, _ZERO, _NINE, _COLON = b",.09:"


def with_fractions(seconds: np.ndarray, own: Cells) -> np.ndarray:
    """The whole `seconds` that were read from these cells, to the microsecond."""
    if isinstance(own, pl.Series) and isinstance(own.dtype, pl.Datetime | pl.Date) and not is_forked():
        unit = {"ms": 10**3, "us": 10**6, "ns": 10**9}.get(getattr(own.dtype, "time_unit", ""), 1)
        return seconds + own.to_physical().fill_null(0).to_numpy() % unit * _A_MILLION // unit / _A_MILLION
    if isinstance(own, np.ndarray):
        numbers = own.astype(np.float64)
    else:
        texts, numbers = texts_of(own), np.empty(len(own))
        _read(texts.data, texts.sizes, seconds, numbers)
    _add_fractions(numbers, moments := seconds.copy())
    return moments


@kernel
def _read(data: np.ndarray, sizes: np.ndarray, seconds: np.ndarray, numbers: np.ndarray) -> None:
    """A Unix time as it is written, or else the seconds with the decimals that follow a clock."""
    end = 0
    for row in range(sizes.size):
        start, end = end, end + sizes[row]
        at, whole = start, 0.0
        while at < end and _ZERO <= data[at] <= _NINE:
            at, whole = at + 1, 10 * whole + (data[at] - _ZERO)
        point, fraction, unit = at, 0.0, 1.0
        for after in range(at + 1, end):
            if not _ZERO <= data[after] <= _NINE:
                whole, point = seconds[row], start + 3
                while point < end and not (data[point] in (_POINT, _COMMA) and data[point - 3] == _COLON):
                    point += 1
                break
        while point + 1 < end and _ZERO <= data[point + 1] <= _NINE and unit < _A_MILLION:
            point, fraction, unit = point + 1, 10 * fraction + (data[point + 1] - _ZERO), 10 * unit
        numbers[row] = whole + fraction / unit


@kernel
def _add_fractions(numbers: np.ndarray, moments: np.ndarray) -> None:
    for row in range(numbers.size):
        unix = numbers[row]
        while FINER_THAN_SECONDS < abs(unix) < np.inf:
            unix /= 1000
        if 0 < unix - moments[row] < 1:
            moments[row] += np.rint((unix - moments[row]) * _A_MILLION) / _A_MILLION
