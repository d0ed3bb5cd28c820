"""What the readers of all formats share."""

from collections import deque
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from everlearn.errors import EverlearnError
from everlearn.tables.names import match, spelling_in
from everlearn.tables.records import fields_of
from everlearn.tables.table import as_records, nameless_column

Block = pl.DataFrame | list[dict[str, Any]]  # columns, or flat records whose keys may differ
ROW_WEIGHT = "{weight}"  # a block's last column, in a format that gives each row a weight
_MOST_REPORTS = 100  # of broken lines, one by one
_DICT_COST = 8  # a cell of a dict takes about as much memory as this many of a frame


@dataclass(frozen=True)
class ReadOptions:
    """What the user said about the files, and what the caller knows of their columns."""

    columns: Sequence[str] = ()  # names for a file that has no header
    encoding: str | None = None
    decimal: str | None = None  # "." or ","
    sheet: str | None = None
    expected: Sequence[str] = ()  # names that mark a row as the header
    as_text: Sequence[str] = ()  # columns whose cells must stay as they are written
    kept: Sequence[str] = ()  # number columns that stay text, and are rewritten only if they have a style, as in 0,5
    layouts: Sequence[Sequence[str]] = ()  # the names of earlier files that had no header
    eager: bool = False  # on a pipe, start with the first row rather than wait for the leading ones
    block_bytes: int = 10 << 20


@dataclass
class Source:
    """One file being read. Its reader fills in what it finds out."""

    path: str  # "-" is standard input
    options: ReadOptions = field(default_factory=ReadOptions)
    is_pipe: bool = False
    typeless: bool = True  # whether numbers may be stored as text
    kinds: dict[str, str] = field(default_factory=dict)  # as declared in the file itself
    notes: dict[str, tuple[int, Any]] = field(default_factory=dict)  # what happened: how often, and first where
    progress: Callable[[], float | None] = lambda: None  # the share read so far, if that can be known
    limit: int | None = None  # bytes of text, once unpacked, after which the file counts as ended
    keep_waiting: Callable[[], bool] | None = None  # asked between reads of a pipe, and while it is silent
    stopped: bool = False  # whether `keep_waiting` ended the pipe, perhaps in the middle of a row
    say: Callable[[str], None] | None = None  # tells the user at once; given that, a pipe outlives a broken line
    broken_lines: int = 0
    unreadable: dict[int, str] = field(default_factory=dict)  # by line, why it was replaced with a broken one
    skipped: deque[int] | None = None  # if they are wanted: for each row that is left out, the rows before it
    unended_cell: tuple[int, str] | None = None  # the row and column of a last cell with no line end behind it
    decimal_mark: str | None = None  # that its columns of numbers have
    usual_mark: str | None = None  # that one, or else the one that goes with its separator
    is_sparse: bool = False  # whether rows leave out the fields that they have no value for

    @property
    def name(self) -> str:
        """The file, for messages."""
        return "standard input" if self.path == "-" else self.path

    @property
    def goes_on(self) -> bool:
        """Whether a broken line is passed over. A file can be mended and read again, but a stream's rows are gone."""
        return self.say is not None and (self.is_pipe or self.path == "-")

    def skip(self, rows_before: int) -> None:
        """Leave a row out."""
        if self.skipped is not None:
            self.skipped.append(rows_before)

    def broken(self, cause: str, line: int, rows_before: int) -> None:
        """Refuse a file, or report a stream's line and leave it out."""
        error = self.error(self.unreadable.pop(line, cause), line)
        if not (self.say and self.goes_on):
            raise error
        self.skip(rows_before)
        self.broken_lines += 1
        if self.broken_lines <= _MOST_REPORTS:
            self.say(f"{error} The line is skipped.")
        elif self.broken_lines.bit_count() == 1:
            self.say(f"{error} That makes {self.broken_lines:,} skipped lines.")

    def note(self, what: str, line: int | None = None) -> None:
        """Count something that the user should hear of once."""
        count, first = self.notes.get(what, (0, line))
        self.notes[what] = (count + 1, first)

    def error(self, cause: str, line: int | None = None) -> EverlearnError:
        """An error that names the place."""
        return EverlearnError(f"{self.name}, line {line}: {cause}" if line else f"{self.name}: {cause}")


def names_of(block: Block) -> list[str]:
    """The columns of a block."""
    return block.columns if isinstance(block, pl.DataFrame) else fields_of(block)


def absent_from(block: Block, columns: Collection[str]) -> set[str]:
    """The columns that the block does not name, in any spelling."""
    return set(columns).difference(match(names_of(block), columns))


def column_of(block: Block, name: str) -> pl.Series | list[Any]:
    """One column's cells in their own type, whatever the case or padding of its name. Missing if there is none."""
    if (own := spelling_in(names_of(block), name)) is None:
        return [None] * len(block)
    return [row.get(own) for row in block] if isinstance(block, list) else nameless_column(block, own)


def in_steps(blocks: Iterator[Block], step: int) -> Iterator[Block]:
    """The same rows, cut only at multiples of `step`."""
    waiting: Block = []
    for block in blocks:
        if len(waiting):
            needed = step - len(waiting)
            waiting, block = joined([waiting, block[:needed]]), block[needed:]
            if len(waiting) < step:
                continue
            yield waiting
        whole = len(block) // step * step
        if whole:
            yield block[:whole]
        waiting = block[whole:]
    if len(waiting):
        yield waiting


def in_lots(blocks: Iterator[Block], cells: int, added_columns: int) -> Iterator[Block]:
    """The same rows, in blocks that are joined up to about so many cells."""
    lot, size = list[Block](), 0
    for block in blocks:
        lot += [block] if len(block) or not lot else []
        width = len(names_of(block[:1])) * (1 if isinstance(block, pl.DataFrame) else _DICT_COST)
        if (size := size + len(block) * (width + added_columns)) >= cells:
            yield joined(lot)
            lot, size = [], 0
    if lot:
        yield joined(lot)


def joined(blocks: list[Block]) -> Block:
    """The rows of all, with the columns of any."""
    frames = [block for block in blocks if isinstance(block, pl.DataFrame)]
    if len(frames) == len(blocks):
        return pl.concat(frames, how="diagonal_relaxed")
    return [row for block in blocks for row in (block if isinstance(block, list) else as_records(block))]
