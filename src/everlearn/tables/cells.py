"""What a single cell means as a number, a category or an address. Readers raise ValueError for a bad cell."""

import ipaddress
import math
import re
import zlib
from collections.abc import Callable
from datetime import timedelta
from decimal import Context, Decimal
from numbers import Real
from typing import Any

from everlearn.tables.limits import MAX_CATEGORY_LENGTH, MAX_MAGNITUDE
from everlearn.tables.names import fold, tidy
from everlearn.tables.number_spellings import spelled_number

SHEET_ERRORS = frozenset({"#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"})
# How exports write "no value". They are missing where a number is expected, and plain text in a category.
PLACEHOLDERS = SHEET_ERRORS | {"", "?", "-", "--", "\N{EN DASH}", "\N{EM DASH}", ".", "(empty)", "\\n"}
PLACEHOLDERS |= {"na", "n/a", "<na>", "nan", "nat", "null", "none"}
_WHOLE_WITH_POINT = re.compile(r"-?\d+\.0+")
# Most texts need no mending, and a column may have millions of different ones.
_AS_IT_IS = re.compile(rf"(?!(?i:true|false|-?\d+\.0+)$)[!-~]{{1,{MAX_CATEGORY_LENGTH}}}").fullmatch
_EXACT = Context(MAX_CATEGORY_LENGTH)  # digits
_PADDED_ADDRESS, _PADDING = (
    re.compile(r"\d{3}(\.\d{3}){3}").fullmatch,
    re.compile(r"\b0+(?=\d)"),
)  # as tcpdump's lists have them
TRUTH = {"true": "1", "false": "0"}
# False and true, as keys, in which the case of a short word counts. Only beside its partner is a letter a truth value.
TRUTH_PAIRS = ("0", "1"), ("F", "T"), ("f", "t"), ("no", "yes"), ("No", "yes"), ("NO", "yes")
_WHOLE_IN_OTHER_FORMS = re.compile(r"0[xX][\da-fA-F]{1,16}|\de\+\d\d", re.ASCII).fullmatch  # the second as R writes
_HEX_BYTE = re.compile(r"\d[A-F]|[A-F]\d").fullmatch
_FIGURE = r"(?:-?\d+(?:\.\d+(?:e[+-]?\d{1,3})?|e-\d{1,3})?|true|false)"
_FIGURES = re.compile(rf"{_FIGURE}(?:,{_FIGURE})*", re.IGNORECASE | re.ASCII).fullmatch


def is_number(cell: Any) -> bool:
    """Whether the cell's type is numeric. Truth values are categories, and durations count in seconds."""
    return isinstance(cell, Real | Decimal | timedelta) and not isinstance(cell, bool)


def is_gap(cell: Any) -> bool:
    """Whether the cell is None, or one of pandas' words for it."""
    return cell is None or type(cell).__name__ in ("NAType", "NaTType")


def is_blank(cell: Any) -> bool:
    """Whether the cell says nothing about its column: missing, infinite or a placeholder."""
    if isinstance(cell, str):
        return fold(cell) in PLACEHOLDERS
    return is_gap(cell) or (is_number(cell) and math.isnan(number(cell)))


def plain(cell: Any) -> str | float | None:
    """The cell as a JSON value that every kind reads as it does the cell itself."""
    if type(cell) is str or (type(cell) is float and abs(cell) <= MAX_MAGNITUDE):
        return cell
    if is_number(cell):
        return None if math.isnan(value := number(cell)) else value
    return None if is_gap(cell) else _text(cell)


def _text(cell: Any) -> str:
    return cell.decode(errors="replace") if isinstance(cell, bytes) else str(cell)


def number(cell: Any) -> float:
    """The cell as a bounded float, NaN if it is missing or infinite."""
    try:
        return bare_number(cell)
    except ValueError:
        if not isinstance(cell, str) or (value := spelled_number(cell)) is None:
            raise
        return bare_number(value)


def bare_number(cell: Any) -> float:
    """Like `number`, for a cell with no currency, unit or marks between thousands."""
    if is_gap(cell):
        return math.nan
    if isinstance(cell, timedelta):
        return timedelta.total_seconds(cell)
    if isinstance(cell, str):
        text = fold(cell).replace("\N{MINUS SIGN}", "-")
        if text in PLACEHOLDERS:
            return math.nan
        if "_" in text:  # Python's own digit separator; in a table it marks a code
            raise ValueError(cell)
        cell = int(text, 16) if text.startswith("0x") else TRUTH.get(text, text)
    try:
        value = float(cell)
    except OverflowError:
        return math.nan
    except TypeError:
        raise ValueError(cell) from None
    return max(-MAX_MAGNITUDE, min(value, MAX_MAGNITUDE)) if math.isfinite(value) else math.nan


def category(cell: Any) -> str | None:
    """The cell as a category's text, None if it is missing. 80, 80.0 and "80" are one category."""
    if type(cell) is str and _AS_IT_IS(cell):
        return cell
    if is_number(cell):
        value = number(cell)
        return None if math.isnan(value) else str(int(value)) if value.is_integer() else repr(value)
    text = "" if is_gap(cell) else tidy(_text(cell))
    if _WHOLE_WITH_POINT.fullmatch(text):
        return text.partition(".")[0]
    if len(text) > MAX_CATEGORY_LENGTH:
        return f"{text[: MAX_CATEGORY_LENGTH - 11]}...{checksum(text):08x}"
    return text.lower() if text.lower() in TRUTH else text or None


def category_key(text: str) -> str:
    """What the spellings of one category share: `true` and `1`, `02139` and `2139`, `5.000000,2.50` and `5.0,2.5`."""
    if text.isdigit():
        return text.lstrip("0") or "0"
    if text[:1] not in "-0123456789tTfF":
        return caseless(text)
    if _WHOLE_IN_OTHER_FORMS(text):
        return str(int(text, 16) if text[1] in "xX" else int(Decimal(text)))
    if not _FIGURES(text) or ("." in text and "," not in text):  # the codes 250.1 and 250.10 differ
        return caseless(text)
    return ",".join(TRUTH.get(part) or f"{Decimal(part).normalize(_EXACT):f}" for part in text.lower().split(","))


def truth_aliases(is_pair: Callable[[tuple[str, str]], bool]) -> dict[str, str]:
    """If two values are false and true in one spelling, their keys by the keys of all spellings."""
    own = next(filter(is_pair, TRUTH_PAIRS), None)
    return {key: known for pair in TRUTH_PAIRS for key, known in zip(pair, own, strict=True)} if own else {}


def caseless(text: str) -> str:
    """`TCP`, `Tcp` and `tcp` are one word. Case counts in short or mixed codes, such as Zeek's `Dd` and `ShAD`."""
    is_word = len(text) > 2 and (text.islower() or text.isupper() or text.istitle())
    return fold(text) if is_word or _HEX_BYTE(text) else text


def checksum(text: str) -> int:
    """A hash that is the same in every process."""
    return zlib.crc32(text.encode(errors="backslashreplace"))


def address(cell: Any) -> float:
    """The four leading bytes of an IP address, as one number."""
    if is_blank(cell):
        return math.nan
    text = str(cell).strip()
    parsed = ipaddress.ip_address(_PADDING.sub("", text) if _PADDED_ADDRESS(text) else text)
    return int.from_bytes((getattr(parsed, "ipv4_mapped", None) or parsed).packed[:4])


def is_address(cell: Any) -> bool:
    """Whether the cell is an IPv4 or IPv6 address."""
    if (text := str(cell)).count(".") != 3 and ":" not in text:  # the parser's refusal is slow
        return False
    try:
        return not math.isnan(address(cell))
    except ValueError:
        return False
