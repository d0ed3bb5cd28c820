"""The lessons that servers have logged beside a model: files with one checksummed line of JSON a lesson.

A file is named after the model and the server's run. A model notes how many lessons of each run it holds, so whichever
copy of it lies there, each lesson is learned once.
"""

import re
import warnings
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from everlearn.bookkeeping import Bookkeeping
from everlearn.errors import EverlearnError, Notice

_NAME = re.compile(r"(\d{12})(?:-(\w+)-(\w+))?\.log")
_NO_RUN = ""  # in the logs of format 1, which name neither a model nor a run, and number all of a model's lessons


class Entry(msgspec.Struct):
    """One lesson, or rows that were only observed."""

    number: int  # within its run, from 1
    after: int  # the rows that the model had learned before
    rows: list[dict[str, Any]]
    labels: list[Any] | None
    ids: list[int]  # digests

    def line(self) -> bytes:
        """As it is logged."""
        return _checksummed(msgspec.json.encode(self)) + b"\n"


class LogFile(NamedTuple):
    """One file of the log."""

    path: Path
    place: int  # among the folder's files
    model: str
    run: str

    def entries(self, content: bytes) -> Iterator[Entry]:
        """A last line with no line end was torn by a crash, and so never acknowledged."""
        *lines, rest = content.split(b"\n")
        if rest[:-1] == _checksummed(rest[9:-1]) and rest[9:-1]:  # whole, but for its line end
            lines.append(rest[:-1])
        for number, line in enumerate(lines, 1):
            if line != _checksummed(line[9:]):
                raise EverlearnError(
                    f"{self.path}, line {number}: the log of lessons is damaged. "
                    "To go on without that lesson, delete the line."
                )
            yield msgspec.json.decode(line[9:], type=Entry)


class Log:
    """The log as it is now. Read it before the model file: a checkpoint meanwhile then only holds more of it."""

    def __init__(self, path: Path) -> None:
        self.path, self._contents = path, dict[LogFile, bytes]()
        try:
            for file in log_files(lessons_folder(path)):
                with suppress(FileNotFoundError):
                    self._contents[file] = file.path.read_bytes()
        except PermissionError:
            self._tell("cannot be read, so lessons that were served since the last checkpoint are not counted")

    def unlearned(self, books: Bookkeeping, identity: str, rows: int, adopt: bool = False) -> list[tuple[str, Entry]]:
        """The lessons, each beside its run, that a model of so many rows lacks. To `adopt` is to take other models'."""
        if self._has_own_old_files(books, rows):
            books.served_runs.setdefault(_NO_RUN, books.served_lessons)
        marks, found, missing, foreign = dict(books.served_runs), list[tuple[str, Entry]](), 0, list[str]()
        for file, content in self._contents.items():
            if not (adopt or file.model == identity or file.run in marks):
                foreign += [file.path.name] if content else []
                continue
            for entry in file.entries(content):
                if (step := entry.number - marks.get(file.run, 0)) > 0:
                    marks[file.run], missing = entry.number, missing + step - 1
                    found.append((file.run, entry))
        if missing:
            self._tell(
                f"shows that {self.path} lacks acknowledged lessons ({missing:,}) which are no longer in the log: "
                "the file that held them was replaced, or their lines were deleted"
            )
        if foreign:
            self._tell(
                f"holds lessons for another model than {self.path}, which are kept but not learned "
                f"({', '.join(foreign)}). Put that model back, give them to this one with "
                "`everlearn serve --adopt-lessons`, or delete those files"
            )
        return found

    def forget(self, books: Bookkeeping) -> None:
        """Delete the files whose lessons are all in the model file that has these books. No server may be running."""
        for file, content in self._contents.items():
            mark = books.served_runs.get(file.run)
            if mark is not None and all(entry.number <= mark for entry in file.entries(content)):
                file.path.unlink(missing_ok=True)
        with suppress(OSError):
            lessons_folder(self.path).rmdir()  # if it is empty

    def _has_own_old_files(self, books: Bookkeeping, rows: int) -> bool:
        """A log of format 1 belongs to a model of that time whose count of lessons it carries on."""
        old = [entry for file, content in self._contents.items() if not file.run for entry in file.entries(content)]
        if books.identity or not old:
            return False
        following = next((entry for entry in old if entry.number > books.served_lessons), None)
        if following is None:
            return old[-1].number == books.served_lessons and old[-1].after + len(old[-1].rows) <= rows
        return following.number == books.served_lessons + 1 and following.after <= rows

    def _tell(self, text: str) -> None:
        warnings.warn(f"{lessons_folder(self.path)} {text}.", Notice, stacklevel=2)


def lessons_folder(path: Path) -> Path:
    """Where a server logs the lessons that are not yet in the model file."""
    return (real := path.resolve()).with_name(f"{real.name}.lessons")


def log_files(folder: Path) -> list[LogFile]:
    """Oldest first."""
    try:
        names = [_NAME.fullmatch(item.name) for item in sorted(folder.iterdir())]
    except PermissionError:
        raise
    except OSError:  # there is none
        return []
    return [LogFile(folder / name[0], int(name[1]), name[2] or "", name[3] or _NO_RUN) for name in names if name]


def next_log_file(folder: Path, model: str, run: str) -> Path:
    """The name for a new one."""
    return folder / f"{max((file.place for file in log_files(folder)), default=0) + 1:012}-{model}-{run}.log"


def _checksummed(text: bytes) -> bytes:
    return b"%08x %s" % (zlib.crc32(text), text)
