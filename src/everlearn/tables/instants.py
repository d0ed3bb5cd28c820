"""Times with what their readers leave out: the parts of a second, and the zone. These serve to put rows in order."""

import numpy as np
import polars as pl

from everlearn.kernels.jit import inline, kernel
from everlearn.tables.table import Cells, is_forked
from everlearn.tables.texts import texts_of
from everlearn.tables.times import FINER_THAN_SECONDS

_A_MILLION = 10**6
_PLUS, _COMMA, _MINUS, _POINT, _ZERO, _NINE, _COLON = b"+,-.09:"


def instants(seconds: np.ndarray, own: Cells) -> np.ndarray:
    """The whole `seconds` that were read from these cells, to the microsecond, and in UTC if they name an offset."""
    if isinstance(own, pl.Series) and isinstance(own.dtype, pl.Datetime | pl.Date) and not is_forked():
        unit = {"ms": 10**3, "us": 10**6, "ns": 10**9}.get(getattr(own.dtype, "time_unit", ""), 1)
        whole, ticks = np.divmod(own.to_physical().fill_null(0).to_numpy(), unit)
        seconds = seconds + (whole - seconds) if getattr(own.dtype, "time_zone", None) else seconds
        return seconds + ticks * _A_MILLION // unit / _A_MILLION
    if isinstance(own, np.ndarray):
        numbers = own.astype(np.float64)
    else:
        texts, numbers = texts_of(own), np.empty(len(own))
        _read(texts.data, texts.sizes, seconds := seconds.copy(), numbers)
    _add_fractions(numbers, moments := seconds.copy())
    return moments


@inline
def _offset(text: np.ndarray) -> int:
    """The seconds of the +02, +0200 or +02:00 that follows a clock."""
    at = 0
    while at < text.size and text[at] != _COLON:
        at += 1
    while at < text.size and text[at] not in (_PLUS, _MINUS):
        at += 1
    number = digits = 0
    for byte in text[at + 1 :]:
        if _ZERO <= byte <= _NINE:
            number, digits = 10 * number + int(np.int64(byte)) - _ZERO, digits + 1
        elif byte != _COLON:
            break
    seconds = 3_600 * number if digits == 2 else 3_600 * (number // 100) + 60 * (number % 100) if digits == 4 else 0
    return -seconds if digits and text[at] == _MINUS else seconds


@kernel
def _read(data: np.ndarray, sizes: np.ndarray, seconds: np.ndarray, numbers: np.ndarray) -> None:
    """A Unix time as it is written, or else the seconds with the decimals that follow a clock. Takes offsets off."""
    end = 0
    for row in range(sizes.size):
        start, end = end, end + sizes[row]
        at, whole = start, 0.0
        while at < end and _ZERO <= data[at] <= _NINE:
            at, whole = at + 1, 10 * whole + (data[at] - _ZERO)
        point, fraction, unit = at, 0.0, 1.0
        for after in range(at + 1, end):
            if not _ZERO <= data[after] <= _NINE:
                seconds[row] -= _offset(data[start:end])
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
