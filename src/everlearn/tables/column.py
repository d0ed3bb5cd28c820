"""One column: its kind and categories, what rows may change about it, and the cells that do not fit it."""

import copy
import hashlib
import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any, Literal, NamedTuple

from everlearn.errors import EverlearnError
from everlearn.tables import cells
from everlearn.tables.kinds import USED
from everlearn.tables.limits import MAX_CATEGORIES
from everlearn.tables.names import fold, quoted
from everlearn.tables.times import STAMP_NAMES

UNSEEN = -1
_DIGEST = "\0"  # begins the digest of a category, as no tidied text can
_MOST_SPELLINGS = 4 * MAX_CATEGORIES


class Change(NamedTuple):
    """Something that a row brings for the first time. A "feature" is the value from which a column is used.

    A "sighting" is a value of a column that has yet to earn that.
    """

    row: int
    what: Literal["column", "sighting", "feature", "category", "class", "history"]
    column: str
    value: Any  # the column's kind if it is known, the category's text, the label, or the history's plan


class BadCells(NamedTuple):
    """The cells of one column that did not fit its kind, and became missing."""

    column: str
    kind: str
    cells: int
    row: int  # of the first, counting from 0
    value: Any
    excused: bool = False  # a time that nobody asked for, which is no reason to refuse rows

    def __str__(self) -> str:
        return (
            f"Column {quoted(self.column)} has the kind {self.kind}, but {self.cells:,} of its cells did not fit and "
            f"became missing. The first is {quoted(self.value)}, in row {self.row + 1}."
        )


def add_up(total: dict[str, BadCells], found: Iterable[BadCells], first_row: int) -> None:
    """Count the bad cells of the rows from `first_row` on into a total by column."""
    for bad in found:
        first = total.get(bad.column, bad._replace(cells=0, row=first_row + bad.row))
        total[bad.column] = first._replace(cells=first.cells + bad.cells)


@dataclass
class Column:
    """A column's kind and, from its first value on, its place in the encoder's matrix."""

    name: str
    kind: str | None = None
    slot: int | None = None
    categories: list[str] = field(default_factory=list)
    hashed_codes: int = MAX_CATEGORIES  # for the values that find no room among the categories
    veiled: bool = False  # whether categories are held as digests, which know a text again but do not show it
    in_seconds: bool = False  # whether its numbers are known to be no spreadsheet's days

    def __post_init__(self) -> None:
        self.categories = list(map(self._key, self.categories)) if self.veiled else self.categories
        self._by_key = {self._key(text): code for code, text in enumerate(self.categories)}
        self._by_text = {text: code for code, text in enumerate(self.categories)}  # spares tidying the usual cell
        self._find_aliases()

    @property
    def shown_kind(self) -> str:
        """The kind, or "empty" while the column waits for its first value."""
        return "empty" if self.kind is None or (self.kind in USED and self.slot is None) else self.kind

    @property
    def takes_sheet_days(self) -> bool:
        """Whether a small number among its times is a spreadsheet's day."""
        return not self.in_seconds and fold(self.name).lstrip("@_") not in STAMP_NAMES

    def copy(self) -> Column:
        """A twin to which categories can be added."""
        twin = copy.copy(self)
        twin.categories, twin._by_key, twin._by_text = list(self.categories), dict(self._by_key), dict(self._by_text)
        return twin

    def add(self, text: str) -> None:
        """Give a category the next code."""
        self._by_key[key := self._key(text)] = self._by_text[text] = len(self.categories)
        self.categories.append(key if self.veiled else text)
        if len(self.categories) == 2:
            self._find_aliases()

    def code(self, cell: Any) -> float:
        """The cell's category code: NaN if it is missing, `UNSEEN` if it is new and there is room for it."""
        if (code := self._by_text.get(cell)) is not None:
            return code
        if not isinstance(cell, str | timedelta) and cells.is_number(cell) and 2**53 <= abs(cell) < 2**64:
            raise EverlearnError(
                f"Column {quoted(self.name)} is a category, but {cell:.3g} is too large a number to be told from its "
                "neighbours. Give the column as text."
            )
        if (text := cells.category(cell)) is None:
            return math.nan
        key = cells.category_key(text)
        if (code := self._by_key.get(self._key(text) if self.veiled else key)) is not None:
            if self.veiled and type(cell) is str and len(self._by_text) < _MOST_SPELLINGS:
                self._by_text[cell] = code  # never saved, and spares the digest next time
            return code
        if key in self._aliases:
            return self._by_key[self._key(self._aliases[key])]
        if len(self.categories) < MAX_CATEGORIES:
            return UNSEEN
        return MAX_CATEGORIES + cells.checksum(key) % self.hashed_codes

    def _find_aliases(self) -> None:
        """A column that begins as false and true takes the other spellings of those."""
        first = set(map(self._key, self.categories[:2]))
        self._aliases = cells.truth_aliases(lambda pair: set(map(self._key, pair)) == first) if len(first) == 2 else {}

    def _key(self, text: str) -> str:
        if not self.veiled:
            return cells.category_key(text)
        if text.startswith(_DIGEST):
            return text
        salted = f"{self.name}\0{cells.category_key(text)}".encode(errors="backslashreplace")
        return _DIGEST + hashlib.blake2b(salted, digest_size=8).hexdigest()
