"""Guessing the kinds of columns from their leading rows."""

import re
from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np

from everlearn.tables import cells, times
from everlearn.tables.containers import as_table
from everlearn.tables.distinct import distinct
from everlearn.tables.kinds import (
    CATEGORY,
    DAY_FIRST,
    IDENTIFIER,
    IGNORED_TIME,
    MONTH_FIRST,
    NUMBER,
    TEXT,
    TIME,
    TIMES,
    kind_of,
)
from everlearn.tables.limits import EXACT_WHOLES, LEADING_ROWS
from everlearn.tables.names import unique_names
from everlearn.tables.number_spellings import DIGITS_AND_COMMAS, spelled_number
from everlearn.tables.table import Cells, Table, as_list
from everlearn.tables.time_columns import cell_seconds

_ALWAYS_IDS = re.compile(
    r"|id|unnamed 0( \d+)?|(index )?level 0|index level \d+|row ?names?|pcap cnt"
    r"|(row|flow|frame|community) ?(id|number)|(.* )?(uid|fuid|uuid|guid)s?"
)
_ID_WORDS = {"id", "ids", "nbr", "no", "idx", "key", "ticket", "serial"}
_ROW_WORDS = {"index", "row", "no", "nr", "line", "record"}
_TIME_WORDS = re.compile(
    r".*(time|timestamp|date|epoch)( .*)?"
    r"|(.* )?(ts|te|at|seen|start|end|begin|stop|first|last|created|updated|modified|switched)( (ms|us|ns|utc))?"
)
_DURATION_WORDS = re.compile(r"td|.*(duration|elapsed|runtime|uptime).*|(.* )?(dur|length|delay|wait|latency)( .*)?")
_CODE_WORDS = re.compile(r"(.* )?(zip|zip ?code|post(al)? ?code|diag(nosis)? ?\d*|icd ?\d*)|(.* )?tcp flags( .*)?")
ZERO_PADDED = r"0\d+"
_LETTERED = re.compile(r"[A-Z]{1,3}-?\d[\d.]*")  # as the diagnoses V27 and E909 among 250.8 and 428
_HEX = re.compile(r"[\da-f]+|[\dA-F]+")
_SHORT_UNIT = re.compile(r"\d+[A-Za-z]")  # 5K may be an amount, but 3G, 4G and 5G are names
_PAST_A_DAY = re.compile(r"2[5-9]:|[3-9]\d:")
_ENOUGH = 20  # values needed before "all different" means anything
_TRIED_TIMES = 20  # enough to tell times from codes that only look like them, such as 2020-55-01
_UNIX_TIMES = (6e8, 4e9)  # 1989 to 2096, in seconds


def guess_kinds(data: Any) -> dict[str, str]:
    """The kind that a new model of the default method would give each column, from the first 1,000 rows.

    A column with no value in those rows is left out.
    """
    return kinds_of_file(data, {}, rich=True)


def kinds_of_file(leading: Any, declared: Mapping[str, str], rich: bool) -> dict[str, str]:
    """The kinds that a file declares, and for its other columns those that its leading rows suggest."""
    table = as_table(leading).part(slice(LEADING_ROWS))
    places = {name: position for position, name in enumerate(unique_names(table.names))}
    kinds = {name: kind for name, position in places.items() if (kind := guess_kind(name, table, position, rich))}
    for name, kind in declared.items():
        is_time = rich and kind == IGNORED_TIME and name in places
        kinds[name] = _guess_time(_values(table.cells(places[name]))) if is_time else kind
        if kind in TIMES and not rich:
            kinds[name] = IGNORED_TIME
    return kinds


def guess_kind(name: str, table: Table, position: int, rich: bool) -> str | None:
    """A column's kind by the table's leading rows or, if those are blank, by as many from its first value on."""
    own, words = table.cells(position), words_of(name)
    kind = _guess(words, own[:LEADING_ROWS], rich)
    if kind is None and len(own) > LEADING_ROWS and (filled := _filled(own)).any():
        kind = _guess(words, own[(first := int(filled.argmax())) : first + LEADING_ROWS], rich)
    return CATEGORY if kind == NUMBER and table.names[position] in table.categorical else kind


def words_of(name: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold()))


def _filled(own: Cells) -> np.ndarray:
    if isinstance(own, np.ndarray):
        return np.isfinite(own)
    values, places = distinct(own)
    return np.array([not cells.is_blank(value) for value in values], bool)[places]


def _values(own: Cells) -> list[Any]:
    return [cells.plain(cell) for cell, filled in zip(as_list(own), _filled(own), strict=True) if filled]


def _guess(words: str, own: Cells, rich: bool) -> str | None:
    if isinstance(own, np.ndarray):
        return _guess_numeric(words, finite, rich) if (finite := own[np.isfinite(own)]).size else None
    if not (counts := Counter(values := _values(own))):
        return None
    kinds = _kinds_of(words, counts)
    kind = Counter(kinds[value] for value in values).most_common(1)[0][0]
    if kind == NUMBER:
        numbers = np.array([cells.number(own) for own in values if kinds[own] == NUMBER])
        strays = [own for own in values if kinds[own] != NUMBER]
        as_numbers = _guess_numeric(words, numbers, rich)
        if not _are_codes(counts) and _are_slips(strays, numbers):
            return as_numbers
        if not strays:
            return CATEGORY if as_numbers == NUMBER else as_numbers
    elif kind != CATEGORY:
        return _guess_time(values) if rich and kind == IGNORED_TIME else kind
    elif rich and _is_text(words, counts):
        return TEXT
    unique = len(values) >= _ENOUGH and len(counts) >= 0.95 * len(values) and _is_named_as_id(words)
    # Many categories also look all different at first, so other names need far more evidence.
    endless = len(values) >= LEADING_ROWS // 5 and len(counts) >= 0.99 * len(values)
    return IDENTIFIER if _ALWAYS_IDS.fullmatch(words) or unique or endless else CATEGORY


def _kinds_of(words: str, counts: Counter[Any]) -> dict[Any, str]:
    """Each value's kind, in the light of the others."""
    kinds = {value: kind_of(value) for value in counts}
    spelled = [
        own for own, kind in kinds.items() if kind in (CATEGORY, IGNORED_TIME) and spelled_number(own) is not None
    ]
    clocks = [own for own in spelled if kinds[own] == IGNORED_TIME]
    amounts = [own for own in spelled if kinds[own] == CATEGORY]
    if len(counts) <= _ENOUGH and NUMBER not in kinds.values():
        amounts = [own for own in amounts if not _SHORT_UNIT.fullmatch(own)]
    are_spans = _DURATION_WORDS.fullmatch(words) or amounts or any(map(_PAST_A_DAY.match, clocks))
    return kinds | dict.fromkeys(amounts + (clocks if are_spans else []), NUMBER)


def _are_codes(counts: Counter[Any]) -> bool:
    """Whether cells that are mostly digits name things rather than measure them."""
    texts = [own.strip() for own in counts if isinstance(own, str)]
    padded = [own for own in texts if re.fullmatch(ZERO_PADDED, own)]
    repeat = 2 * len(counts) <= counts.total()
    if len(padded) == len(counts) and not repeat and len({len(own.lstrip("0")) for own in padded}) > 2:
        return False  # amounts of many sizes in a field of fixed width
    one_width = len(texts) == len(counts) and len(set(map(len, texts))) == 1 and all(map(_HEX.fullmatch, texts))
    if one_width and (padded or not all(map(str.isdigit, texts))):
        return True
    lettered = sum(bool(_LETTERED.fullmatch(own)) for own in texts)
    return len(padded) > max(1, len(counts) // 100) or (lettered > 1 and (repeat or lettered > len(counts) // 20))


def _are_slips(strays: list[Any], numbers: np.ndarray) -> bool:
    """Whether the cells that are no numbers are bad cells among numbers, rather than categories among others."""
    rows = len(strays) + len(numbers)
    repeated_fields = 5 * len(strays) <= rows and all(DIGITS_AND_COMMAS.fullmatch(str(own)) for own in strays)
    return len(strays) <= max(1, rows // 100) or repeated_fields or len(np.unique(numbers)) >= _ENOUGH


def _is_text(words: str, counts: Counter[Any]) -> bool:
    """Mostly different cells, mostly of several words."""
    phrases = sum(rows for value, rows in counts.items() if len(str(value).split(maxsplit=1)) > 1)
    named_as_id = _is_named_as_id(words) or _ALWAYS_IDS.fullmatch(words)
    return not named_as_id and len(counts) >= _ENOUGH and 2 * min(len(counts), phrases) > counts.total()


def _guess_time(values: list[Any]) -> str:
    """The kind that reads these times, if they show which."""
    values, kind = list(dict.fromkeys(values)), TIME
    if pairs := [pair for value in values if (pair := times.day_and_month(value))]:
        day_first, month_first = (max(numbers) > 12 for numbers in zip(*pairs, strict=True))
        if day_first == month_first:
            return IGNORED_TIME
        kind = DAY_FIRST if day_first else MONTH_FIRST
    tried = values[:_TRIED_TIMES]
    return kind if 2 * sum(_is_readable(value, kind) for value in tried) >= len(tried) else IGNORED_TIME


def _is_readable(cell: Any, kind: str) -> bool:
    try:
        cell_seconds(cell, TIMES[kind])
    except ValueError:
        return False
    return True


def _guess_numeric(words: str, numbers: np.ndarray, rich: bool) -> str:
    if not (numbers := numbers[~np.isnan(numbers)]).size:
        return NUMBER
    low, high = numbers.min(), numbers.max()
    unix = any(_UNIX_TIMES[0] * unit <= low and high <= _UNIX_TIMES[1] * unit for unit in (1, 1e3, 1e6, 1e9))
    serial = times.SHEET_DAYS[0] <= low and high <= times.SHEET_DAYS[1] and {"date", "when"} & set(words.split())
    if serial or words in times.STAMP_NAMES or (unix and _TIME_WORDS.fullmatch(words)):
        return TIME if rich else IGNORED_TIME
    fractions = np.count_nonzero(numbers != np.floor(numbers))
    if _CODE_WORDS.fullmatch(words) and 2 * fractions < len(numbers):
        return CATEGORY
    if fractions:
        return NUMBER
    enough = len(numbers) >= (3 if words in _ROW_WORDS else 5 * _ENOUGH)
    counts_rows = enough and (numbers[1:] == numbers[:-1] + 1).all() and low < high
    share = 0.5 if _is_named_as_id(words) else 1 if words in _ROW_WORDS else None  # of the values that must differ
    varied = share and len(numbers) >= _ENOUGH and len(np.unique(numbers)) >= share * len(numbers)
    if _ALWAYS_IDS.fullmatch(words) or counts_rows or varied:
        return IDENTIFIER
    is_key = rich and words.endswith(" id") and max(-low, high) < EXACT_WHOLES  # as of a store or a product
    return CATEGORY if is_key else NUMBER


def _is_named_as_id(words: str) -> bool:
    return words.rpartition(" ")[2] in _ID_WORDS
