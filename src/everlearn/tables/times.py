"""Recognising times, and turning them into hour and weekday."""

import math
import re
from datetime import UTC, date, datetime, time
from typing import Any

from everlearn.errors import EverlearnError
from everlearn.tables.cells import is_blank, is_number
from everlearn.tables.names import quoted

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_CLOCK = r"\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[ap]m)?(?: ?(?:z|utc|gmt|[+-]\d\d(?::?\d\d)?))?"
_DAY_AND_MONTH = r"(\d\d?)(?:[/-](\d\d?)[/-](?:\d\d)?|\.(\d\d?)\.\d\d)\d\d"
_DATES = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?",
    _DAY_AND_MONTH,
    rf"\d\d?[ /-]{_MONTH}[ /-]\d{{2,4}}",
    rf"{_MONTH} +\d\d?,? \d{{4}}",
)
_TIME = re.compile(rf"(?:[a-z]{{3}},? )?(?:{'|'.join(_DATES)})(?:(?:[t:]|,? +){_CLOCK})?|{_CLOCK}", re.IGNORECASE)


def is_time(cell: Any) -> bool:
    """Whether the cell is a date or a time of day, by its type or in a usual spelling."""
    return isinstance(cell, date | time) or (isinstance(cell, str) and bool(_TIME.fullmatch(cell.strip())))


def hour_and_weekday(cell: Any, day_first: bool | None = None) -> tuple[float, float]:
    """By the clock as written, with Monday as 0. A number is Unix time, read in UTC."""
    if is_blank(cell):
        return math.nan, math.nan
    try:
        moment = cell if isinstance(cell, date | time) else parse_time(cell, day_first)
    except (OverflowError, OSError):
        raise ValueError(cell) from None
    return getattr(moment, "hour", 0), moment.weekday() if isinstance(moment, date) else math.nan


def parse_time(cell: Any, day_first: bool | None) -> datetime | time:
    if is_number(cell) or not is_time(cell):
        seconds = float(str(cell))
        while 1e11 < abs(seconds) < math.inf:  # milliseconds, or finer
            seconds /= 1000
        return datetime.fromtimestamp(seconds, UTC)
    text = cell.strip()
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        from dateutil.parser import parse
    order = re.match(_DAY_AND_MONTH, text)
    if order and day_first is None:
        first, second = int(order[1]), int(order[2] or order[3])
        day_first = order[3] is not None  # dots are only written day first
        if not day_first and first != second and max(first, second) <= 12:
            raise EverlearnError(
                f"{quoted(text)} may have the day or the month first. "
                "Give the column the kind 'day-first time' or 'month-first time'."
            )
    moment = parse(text, dayfirst=bool(order and day_first), ignoretz=True)
    return moment.time() if re.fullmatch(_CLOCK, text, re.IGNORECASE) else moment
