"""The log of lessons that no checkpoint holds yet: numbered files with one checksummed line of JSON a lesson."""

import asyncio
import os
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from everlearn.checkpoint import replacing
from everlearn.errors import EverlearnError


class Entry(msgspec.Struct):
    """One lesson."""

    number: int  # counts the lessons that servers have given this model
    after: int  # the rows that the model had learned before
    rows: list[dict[str, Any]]
    labels: list[Any]
    ids: list[int]  # digests


class Journal:
    """A line survives the process once it is appended, and the machine once `synced` returns."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.size = 0  # bytes appended since the last `close_files`
        self._descriptor: int | None = None
        self._appended = self._synced = 0  # lines
        self._failure: OSError | None = None
        self._syncing = asyncio.Lock()

    def made_folder(self) -> Path:
        """The folder, which exists only once something needs it."""
        self.folder.mkdir(mode=0o700, exist_ok=True)
        return self.folder

    def files(self) -> list[Path]:
        """Oldest first."""
        return sorted(self.folder.glob("[0-9]" * 12 + ".log"))

    def entries(self) -> Iterator[Entry]:
        """Every whole entry. A file's last line may be torn by a crash, and was then never acknowledged."""
        for path in self.files():
            with path.open("rb") as file:
                for number, line in enumerate(file, 1):
                    if line == _line(line[9:-1]):
                        yield msgspec.json.decode(line[9:], type=Entry)
                    elif file.read(1):
                        raise EverlearnError(
                            f"{path}, line {number}: the log of lessons is damaged. "
                            f"To start without the lessons in it, move {self.folder} away."
                        )

    def append(self, entry: Entry) -> None:
        """Write one line. After an error, call `close_files` before appending again."""
        line = memoryview(_line(msgspec.json.encode(entry)))
        if self._descriptor is None:
            self._descriptor = self._new_file()
        self.size += len(line)
        while line:
            line = line[os.write(self._descriptor, line) :]
        self._appended += 1

    async def synced(self) -> None:
        """Wait until the lines so far are on the disk. Callers that wait together share one sync."""
        wanted = self._appended
        async with self._syncing:
            if self._synced < wanted:
                if self._failure or self._descriptor is None:  # a second sync would succeed, and prove nothing
                    raise self._failure or OSError("the log was closed")
                covered = self._appended
                try:
                    await asyncio.to_thread(os.fsync, self._descriptor)
                except OSError as error:
                    self._failure = error
                    raise
                self._synced = covered

    async def close_files(self) -> list[Path]:
        """The files so far, which get no further line."""
        async with self._syncing:
            if self._descriptor is not None:
                with suppress(OSError):  # whoever still waits in `synced` is told
                    os.fsync(self._descriptor)
                    self._synced = self._synced if self._failure else self._appended
                os.close(self._descriptor)
            self._descriptor, self.size = None, 0
            return self.files()

    def forget(self, files: list[Path], mended: bool) -> None:
        """Delete files that a checkpoint holds. If it holds every line, a failed sync is `mended`."""
        for path in files:
            path.unlink()
        if mended:
            self._failure, self._synced = None, self._appended

    def _new_file(self) -> int:
        path = self.made_folder() / f"{max((int(path.stem) for path in self.files()), default=0) + 1:012}.log"
        with replacing(path, private=True):  # which also syncs the folder
            pass
        return os.open(path, os.O_WRONLY | os.O_APPEND | getattr(os, "O_BINARY", 0))


def _line(text: bytes) -> bytes:
    return b"%08x %s\n" % (zlib.crc32(text), text)
