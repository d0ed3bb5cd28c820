"""Late labels: a file of verdicts, joined to the rows that they are about by a key."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from hashlib import blake2b

import numpy as np
import polars as pl

from everlearn.errors import EverlearnError
from everlearn.feed import LateLabels, require_columns
from everlearn.tables.files.read import with_leading
from everlearn.tables.files.source import Block, ReadOptions, Source, column_of, names_of
from everlearn.tables.names import listed, quoted, spelling_in
from everlearn.tables.table import as_list
from everlearn.targets.labels import label_key, read_labels

_BETWEEN = "\x1f"  # the parts of a key
_EXAMPLES = 3
_REMEMBERED = 500_000  # verdicts that have been used, at eight bytes each


class Verdicts:
    """Holds the verdicts in memory, one for each key. Each teaches one row, however many runs read it."""

    def __init__(self, path: str, on: Sequence[str], target: str, options: ReadOptions, used: np.ndarray) -> None:
        """`used` is what the last run's `remembered` gave."""
        self.on, self.path = list(on), path
        source = Source(path, replace(options, columns=(), sheet=None, as_text=self.on, expected=[*on, target]))
        self._source, (leading, blocks) = source, with_leading(source)
        keys = {spelling_in(names_of(leading), name) for name in on}
        others = [name for name in names_of(leading) if name not in keys]
        column = others[0] if len(others) == 1 else target
        require_columns(source, leading, [*on, column])
        self._as_text = source.typeless and isinstance(leading, pl.DataFrame)
        self._labels: dict[str, object] = {}
        disputed = {}
        for block in blocks:
            cells = column_of(block, column)
            for key, cell, label in zip(self._keys(block), as_list(cells), read_labels(cells).cells(), strict=True):
                if key is not None and label is not None:
                    first = self._labels.setdefault(key, cell)
                    if first != cell and label_key(str(first)) != label_key(label):
                        disputed[key] = f"{_shown(key)} is both {quoted(first)} and {quoted(cell)}"
        if disputed:
            raise source.error(self._ambiguity("has differing verdicts", disputed.values()))
        self._claimed: dict[str, str] = {}  # the row that each key was found in
        self._digests = {key: _digest(key, cell) for key, cell in self._labels.items()}
        self._used = dict.fromkeys(used.tolist())
        # A file that lacks some of them is another list, in which the same keys may well name other rows.
        self._is_same_list = self._used.keys() <= set(self._digests.values())

    def for_file(self, source: Source, learned: np.ndarray, note: Callable[[str], None]) -> LateLabels:
        """Read a file's keys, and refuse a verdict that fits more than one row of the files read so far.

        `learned` tells which of its leading rows have been learned before.
        """
        rows, cells, repeated, spent, too_late = [], [], dict[str, str](), [], []
        for row, key in self._matches(source):
            place = f"row {row + 1:,} of {source.name}"
            if (first := self._claimed.setdefault(key, place)) is not place:
                repeated.setdefault(key, f"{_shown(key)} is in {first} and in {place}")
            was_used = self._digests[key] in self._used
            if row < len(learned) and learned[row]:
                too_late += [] if was_used else [key]
            elif was_used and self._is_same_list:
                spent.append(key)
                continue
            rows.append(row)
            cells.append(self._labels[key])
        if repeated:
            raise source.error(self._ambiguity("fits several rows", repeated.values()))
        for keys, why in (
            (spent, "have each taught a row of an earlier file. If these are other rows, add a further --on column"),
            (too_late, "are for rows that count as learned. To change a row's label, undo the run that learned it"),
        ):
            if keys:
                note(f"{source.name}: left out {len(keys):,} verdicts, such as for {_shown(keys[0])}, which {why}.")
        return LateLabels(np.array(rows, np.int64), np.array(cells, object), self._as_text, self._source)

    def remembered(self) -> np.ndarray:
        """The digests of this list's verdicts that have found their row, oldest first."""
        used = (self._used if self._is_same_list else {}) | dict.fromkeys(map(self._digests.__getitem__, self._claimed))
        return np.array(list(used)[-_REMEMBERED:], np.uint64)

    def unused(self) -> str | None:
        """A note on the verdicts whose key is in no file read."""
        keys = [_shown(key) for key in self._labels if key not in self._claimed]
        return f"{self.path}: {len(keys):,} verdicts fit no row read, such as {keys[0]}." if keys else None

    def _matches(self, source: Source) -> Iterator[tuple[int, str]]:
        leading, blocks = with_leading(source)
        require_columns(source, leading, self.on)
        keys = (key for block in blocks for key in self._keys(block).to_list())
        return ((row, key) for row, key in enumerate(keys) if key in self._labels)

    def _keys(self, block: Block) -> pl.Series:
        """As text, so that 7, 7.0 and "7" agree across formats. Missing if any part is."""
        parts = []
        for name in self.on:
            cells = column_of(block, name)
            if isinstance(cells, list):
                cells = pl.Series([None if cell is None else str(cell) for cell in cells], dtype=pl.String)
            text = cells.cast(pl.String).str.strip_chars().replace("", None)
            parts.append(text.str.replace(r"^(-?\d+|.*:\d\d)\.0+$", "${1}"))
        return pl.select(pl.concat_str([pl.lit(part) for part in parts], separator=_BETWEEN)).to_series()

    def _ambiguity(self, fault: str, examples: Iterable[str]) -> str:
        examples = list(examples)
        return (
            f"the key {listed(self.on)} is ambiguous: it {fault} in {len(examples):,} cases. For example, "
            f"{'; '.join(examples[:_EXAMPLES])}. Add a further --on column, such as the time, to tell them apart."
        )


def check_request(labels: str | None, on: Sequence[str]) -> None:
    """Verdicts and a key come together."""
    if bool(labels) != bool(on):
        raise EverlearnError("--labels FILE and --on KEY go together: the key joins the verdicts to their rows.")


def _digest(key: str, cell: object) -> int:
    text = f"{key}{_BETWEEN}{label_key(str(cell))}".encode(errors="backslashreplace")
    return int.from_bytes(blake2b(text, digest_size=8).digest())


def _shown(key: str) -> str:
    return "/".join(map(quoted, key.split(_BETWEEN)))
