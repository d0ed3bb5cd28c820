"""What a model has learned, and when: enough to know a file again, and which of its rows still wait for a label."""

import base64
import zlib
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

import numpy as np

from everlearn.bookkeeping import Bookkeeping
from everlearn.tables.files.fingerprint import Fingerprint
from everlearn.tables.files.partitions import partition_of

_MOST_ENTRIES = 10_000
_MOST_MASK_BYTES = 4 << 20

Entry = dict[str, Any]


class Coverage:
    """Of one file's content: how many rows were read, and which of them had no label yet."""

    def __init__(self, rows: int = 0, mask: str = "") -> None:
        self.rows = rows
        packed = zlib.decompress(base64.b64decode(mask)) if mask else b""
        self._pending = bytearray(np.unpackbits(np.frombuffer(packed, np.uint8)))  # as far as the last such row

    def learned(self, start: int, stop: int) -> np.ndarray:
        """For each of these rows, whether it was learned before."""
        return (np.arange(start, stop) < self.rows) & ~self._waiting(start, stop)

    def mark(self, start: int, now: np.ndarray) -> int:
        """Note which rows from `start` on are learned now. Returns the change in the number that lack a label."""
        stop = start + len(now)
        before, after = self._waiting(start, stop), ~(now | self.learned(start, stop))
        if before.any() or after.any():
            self._pending += bytes(max(0, start - len(self._pending)))
            self._pending[start:stop] = after.tobytes()
        self.rows = max(self.rows, stop)
        return int(after.sum() - before.sum())

    def mask(self, rows: int | None = None) -> str:
        """The rows that lack a label, among the first `rows`, as compact text."""
        pending = self._pending[:rows].rstrip(b"\0")
        return (
            base64.b64encode(zlib.compress(np.packbits(np.frombuffer(pending, bool)).data)).decode() if pending else ""
        )

    def _waiting(self, start: int, stop: int) -> np.ndarray:
        return np.frombuffer(self._pending[start:stop].ljust(stop - start, b"\0"), bool)


class PipeCoverage(Coverage):
    """A pipe is never read again and may never end, so its rows are only counted."""

    def mark(self, start: int, now: np.ndarray) -> int:
        self.rows = start + len(now)
        return int((~now).sum())


class Ledger:
    """A model's entries, oldest first. The versions of one growing log share a number, and so one mask."""

    def __init__(self, books: Bookkeeping) -> None:
        self._books = books

    @property
    def entries(self) -> list[Entry]:
        """What was learned, and when."""
        return self._books.files

    def contents(self) -> Iterator[tuple[int, str]]:
        """The size and digest of each content that was learned or observed."""
        yield from ((entry["bytes"], entry["sha256"]) for entry in self.entries if entry["sha256"])
        yield from ((size, digest) for size, digest, _ in self._books.observed)

    def observed_rows(self, content: Fingerprint) -> int:
        """How many of a content's first rows have been observed."""
        return max(
            (rows for size, digest, rows in self._books.observed if content.digests.get(size) == digest), default=0
        )

    def record_observed(self, content: Fingerprint, rows: int) -> None:
        """Note that all of them have."""
        if rows > self.observed_rows(content):
            entry = [content.size, content.digests[content.size], rows]
            self._books.observed = [*self._books.observed, entry][-_MOST_ENTRIES:]

    def earlier(self, content: Fingerprint, path: str) -> Entry | None:
        """The latest entry for the longest content that this one is, or begins with."""
        found = [e for e in reversed(self.entries) if e["sha256"] and content.digests.get(e["bytes"]) == e["sha256"]]
        own = partition_of(path)  # these columns are part of its rows, though not of its bytes
        found = [e for e in found if all(own.get(key, cell) == cell for key, cell in partition_of(e["file"]).items())]
        return max(found, key=lambda entry: entry["bytes"], default=None)

    def coverage(self, entry: Entry | None) -> Coverage:
        """What was learned of an entry's content."""
        return Coverage(entry["rows"], self._books.waiting_rows.get(entry["log"], "")) if entry else Coverage()

    def record(self, facts: Entry, content: Fingerprint | None, earlier: Entry | None, coverage: Coverage) -> None:
        """Add an entry for a file that has been read to its end, or for a pipe, which has no `content`."""
        number = self.entries[-1]["number"] + 1 if self.entries else 1
        size, log, rows = content.size if content else 0, str(number), coverage.rows
        longest = max((e["bytes"] for e in self.entries if earlier and e["log"] == earlier["log"]), default=None)
        if earlier and earlier["bytes"] in (size, longest):  # otherwise it branches off an older version
            log = earlier["log"]
        mask = coverage.mask(None if earlier and log == earlier["log"] else rows) if content else ""
        when = datetime.now(UTC).isoformat(timespec="seconds")
        entry = {"number": number, "when": when, "bytes": size, "rows": rows, "log": log}
        books, digest = self._books, content and content.digests[size]
        books.files = [*books.files, facts | entry | {"sha256": digest}][-_MOST_ENTRIES:]
        masks, books.waiting_rows, room = books.waiting_rows | {log: mask}, {}, _MOST_MASK_BYTES
        for name in dict.fromkeys(entry["log"] for entry in reversed(self.entries)):
            if masks.get(name) and (room >= 0 or name == log):  # a file whose mask is dropped counts as fully learned
                books.waiting_rows[name], room = masks[name], room - len(masks[name])

    def withdraw(self) -> None:
        """Drop the last entry, to be recorded again with more rows."""
        self._books.files = self.entries[:-1]
