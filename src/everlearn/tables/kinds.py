"""The kinds of column, and the features that each gives."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from everlearn.errors import EverlearnError
from everlearn.tables import cells, times
from everlearn.tables.names import fold, quoted, tidy

NUMBER, CATEGORY, TIME, ADDRESS = "number", "category", "time", "address"
IDENTIFIER, IGNORED, IGNORED_TIME, IGNORED_ADDRESS = "identifier", "ignored", "ignored time", "ignored address"
TARGET = "target"

_CLOCK = (" hour", " weekday")
# Kinds that are read cell by cell: the endings of their features' names, and the reader.
READERS: dict[str, tuple[tuple[str, ...], Callable[[Any], Any]]] = {
    NUMBER: (("",), cells.number),
    TIME: (_CLOCK, times.hour_and_weekday),
    "day-first time": (_CLOCK, partial(times.hour_and_weekday, day_first=True)),
    "month-first time": (_CLOCK, partial(times.hour_and_weekday, day_first=False)),
    ADDRESS: (tuple(f" octet {n}" for n in range(1, 5)), cells.octets),
}
FEATURES = {CATEGORY: ("",)} | {kind: endings for kind, (endings, _) in READERS.items()}
UNUSED = (IDENTIFIER, IGNORED, IGNORED_TIME, IGNORED_ADDRESS)


def checked_kinds(kinds: Mapping[Any, str] | None) -> dict[str, str]:
    """A user's kinds, tidied and sorted."""
    if not isinstance(kinds, Mapping | None):
        raise EverlearnError(f"kinds must map column names to kinds, not be {quoted(kinds)}.")
    for name, kind in (kinds or {}).items():
        if fold(str(kind)) not in (*FEATURES, *UNUSED):
            known = ", ".join((*FEATURES, *UNUSED))
            raise EverlearnError(f"Column {quoted(name)}: {quoted(kind)} is not a kind. The kinds are: {known}.")
    return dict(sorted((tidy(str(name)), fold(kind)) for name, kind in (kinds or {}).items()))


def kind_of(cell: Any, typeless: bool) -> str:
    """The kind that one value suggests. In a `typeless` format, such as CSV, text may be a number."""
    if cells.is_number(cell):
        return NUMBER
    if times.is_time(cell):
        return IGNORED_TIME
    if cells.is_address(cell):
        return IGNORED_ADDRESS
    if typeless and isinstance(cell, str) and fold(cell) not in ("true", "false"):
        try:
            cells.number(cell)
        except ValueError:
            return CATEGORY
        return NUMBER
    return CATEGORY
