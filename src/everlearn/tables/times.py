"""Recognising times, and turning them into seconds."""

import math
import re
from datetime import UTC, date, datetime, time
from typing import Any

import numpy as np

from everlearn.errors import EverlearnError
from everlearn.tables.cells import is_blank, is_number
from everlearn.tables.names import quoted

DAY = 86_400  # seconds
EPOCH = date(1970, 1, 1).toordinal()
NO_DATE = -1_000_000  # the day of a bare time, before any that a date can name
FINER_THAN_SECONDS = 1e11  # a Unix time beyond this counts milliseconds, or less
SHEET_DAYS = 32_000, 72_000  # 1987 to 2097, as a spreadsheet counts days; as Unix times, a few hours of 1970
SHEET_EPOCH = 25_569  # a spreadsheet's number for the first day of 1970
STAMP_NAMES = "ts", "timestamp"  # their numbers are seconds however small, as Zeek may count from a capture's start
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
# Times go by the clock as written, so a zone's name need only be recognised: CEST, or Windows' W. Europe Standard Time.
_ZONE_NAME = r" (?-i:(?!OCT|SEPT|SAT)[A-Z]{2,4}T\b|(?<=\+0000 )UTC|(?:[A-Z][\w.]* ){1,4}Time)|\[[\w/+-]+\]"
_CLOCK = r"\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[ap]m)?(?: ?(?:z|utc|gmt|[+-]\d\d(?::?\d\d)?))?"
_DAY_AND_MONTH = r"(\d\d?)(?:[/-](\d\d?)[/-](?:\d\d)?|\.(\d\d?)\.\d\d)\d\d"
_DATES = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?",
    _DAY_AND_MONTH,
    rf"\d\d?[ /-]{_MONTH}[ /-]\d{{2,4}}",
    rf"{_MONTH} +\d\d?,? \d{{4}}",
)
_WEEKDAY = r"(?:[a-z]{3}|[a-z]{3,6}day),? "
_STAMPS = (
    rf"(?:{'|'.join(_DATES)})(?:(?:[t:-]|,? +){_CLOCK}(?:{_ZONE_NAME})?)?",
    rf"{_MONTH} +\d\d? {_CLOCK}(?:{_ZONE_NAME})? \d{{4}}",  # as C's ctime and the date command write it
    r"\d{8}T\d{6}(?:\.\d+)?Z?",
)
_TIME = re.compile(rf"(?:{_WEEKDAY})?(?:{'|'.join(_STAMPS)})|{_CLOCK}", re.IGNORECASE)
_BEFORE_THE_CLOCK = re.compile(r"(?<=/\d{4}):|-(?=\d\d:\d\d:)")  # in web servers' logs, and Suricata's


def is_time(cell: Any) -> bool:
    """Whether the cell is a date or a time of day, by its type or in a usual spelling."""
    return isinstance(cell, date | time) or (isinstance(cell, str) and bool(_TIME.fullmatch(_bare(cell))))


def seconds(cell: Any, day_first: bool | None = None, sheet_days: bool = True) -> float:
    """Since 1970, by the clock as written. A number is Unix time, read in UTC, or a spreadsheet's day."""
    if is_blank(cell):
        return math.nan
    try:
        moment = cell if isinstance(cell, date | time) else parse_time(cell, day_first, sheet_days)
    except OverflowError, OSError:
        raise ValueError(cell) from None
    day = moment.toordinal() - EPOCH if isinstance(moment, date) else NO_DATE
    hour, minute, second = (getattr(moment, unit, 0) for unit in ("hour", "minute", "second"))
    return day * DAY + hour * 3_600 + minute * 60 + second


def has_date(moments: np.ndarray) -> np.ndarray:
    """For values that `seconds` gave, whether they are more than a time of day."""
    return moments >= (NO_DATE + 1) * DAY


def day_and_month(cell: Any) -> tuple[int, int] | None:
    """The two leading numbers of a date that may have either first. Zeros if no kind would tell how to read them."""
    found = _TIME.fullmatch(_bare(cell)) if isinstance(cell, str) else None
    if found and found[1] and found.start(1):  # after the name of a weekday
        return 0, 0
    return (int(found[1]), int(found[2])) if found and found[2] else None


def parse_time(cell: Any, day_first: bool | None, sheet_days: bool = True) -> datetime | time:
    if is_number(cell) or not is_time(cell):
        unix = float(str(cell))
        if sheet_days and SHEET_DAYS[0] <= unix <= SHEET_DAYS[1]:
            unix = round((unix - SHEET_EPOCH) * DAY)
        while FINER_THAN_SECONDS < abs(unix) < math.inf:
            unix /= 1000
        return datetime.fromtimestamp(unix, UTC)
    text = _BEFORE_THE_CLOCK.sub(" ", re.sub(_ZONE_NAME, "", _bare(cell)))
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


def _bare(text: str) -> str:
    """Web servers put a time in brackets."""
    text = text.strip()
    return text[1:-1] if text.startswith("[") and text.endswith("]") else text
