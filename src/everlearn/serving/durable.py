"""A model whose acknowledged lessons survive a crash: the checkpoint, and the log of what came after it."""

import asyncio
import copy
import secrets
import shutil
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec

from everlearn import checkpoint
from everlearn.batch import Batch
from everlearn.bookkeeping import Bookkeeping
from everlearn.disk.history import SERVE, History
from everlearn.disk.lessons import Entry, lessons_folder
from everlearn.disk.origin import stamp
from everlearn.errors import EverlearnError
from everlearn.methods.part import State
from everlearn.model import Model
from everlearn.serving.ids import LearnedIds
from everlearn.serving.journal import Journal
from everlearn.serving.limits import STEP_SECONDS, Refusal
from everlearn.serving.messages import Row


class DurableModel:
    """Used from one event loop. The model changes only inside `learn`, which never yields, so it is always whole."""

    def __init__(self, path: Path, adopt: bool = False) -> None:
        """To `adopt` is to take the lessons that were logged for another model too."""
        self.path, self._adopt = path.resolve(), adopt
        self.fault: str | None = None  # why the log cannot be trusted, until a checkpoint has succeeded
        self._saving = asyncio.Lock()
        self._recover()
        self._stamp = self.model.origins[self.path].stamp
        self._run = f"{time.time_ns():016x}{secrets.token_hex(4)}"
        self._step_due = 0.0  # from then on, a checkpoint begins a new step for `undo`
        self.journal = Journal(lessons_folder(path), self.model.bookkeeping.identity or "", self._run)
        for leftover in self.journal.folder.glob(".*/"):  # of a write that a crash cut short
            shutil.rmtree(leftover, ignore_errors=True)

    @property
    def unsaved(self) -> int:
        """How many lessons are only in the log."""
        return self.model.bookkeeping.served_lessons - self._saved

    def learn(self, batch: Batch, rows: list[Row], labels: list[Any], ids: list[int]) -> None:
        """Learn and log a lesson, or do neither. Await `synced` before acknowledging it."""
        self.check_log()
        self.model.require_rows()
        books = self.model.bookkeeping
        entry = Entry(books.served_runs.get(self._run, 0) + 1, self.model.rows, rows, labels, ids)
        try:
            self.model.learn(batch)  # first, so that a lesson that cannot be learned is never replayed
            self._log(entry)
        except Exception:
            self._recover()
            raise
        self.ids.add(ids)
        books.count_served(self._run, entry.number)

    def observe(self, rows: list[Any]) -> None:
        """Observe rows, and log them. No answer waits for the disk, or fails with it."""
        books = self.model.bookkeeping
        self.model.observe(rows := msgspec.to_builtins(rows))
        entry = Entry(books.served_runs.get(self._run, 0) + 1, self.model.rows, rows, None, [])
        with suppress(Refusal):
            self.check_log()
            self._log(entry)
            books.count_served(self._run, entry.number)

    async def synced(self) -> None:
        """Wait until every lesson so far is on the disk."""
        try:
            await self.journal.synced()
        except OSError as error:
            self.fault = _cause(error)
        self.check_log()

    def check_log(self) -> None:
        """Refuse if lessons cannot be logged."""
        if self.fault:
            raise Refusal(503, f"Lessons cannot be logged ({self.fault}). Try again later.")

    async def save(self) -> None:
        """Write a checkpoint from a copy of the state, while requests go on, and drop the log that it holds."""
        async with self._saving:
            if not self.path.exists() or stamp(self.path) != self._stamp:
                raise EverlearnError(
                    f"Another program changed {self.path}, so it is not overwritten. {await self._put_aside()}"
                    "Restart the server to serve the new file."
                )
            covered = await self.journal.close_files(self.model.bookkeeping.served_runs)
            faulty = self.fault is not None  # under a fault, no lesson comes in meanwhile
            if self.unsaved:
                committed = await asyncio.to_thread(self._commit, self._copied_state())
                self.model.bookkeeping.follow(committed)
                self._saved = committed.served_lessons
            self.journal.forget(covered, mended=faulty)
            if faulty:
                self.fault = None

    def _log(self, entry: Entry) -> None:
        try:
            self.journal.append(entry)
        except (OSError, EverlearnError) as error:  # the second, if there is no room to start a file
            self.fault = _cause(error)
        self.check_log()

    def _copied_state(self) -> State:
        books = replace(self.model.bookkeeping, served_ids=self.ids.array())
        return copy.deepcopy(self.model.state() | {"bookkeeping": vars(books)})

    def _commit(self, state: State) -> Bookkeeping:
        is_new_step = time.monotonic() >= self._step_due
        books = History(self.path).commit(state, SERVE if is_new_step else None)
        self._stamp = stamp(self.path)
        if is_new_step and self._run in books.served_runs:  # lessons that were replayed are a step of their own
            self._step_due = time.monotonic() + STEP_SECONDS
        return books

    async def _put_aside(self) -> str:
        """The file that was replaced may have had the only copy of lessons whose log is gone."""
        if not self.model.bookkeeping.served_lessons:
            return ""
        aside = self.journal.made_folder() / f"{self._run}.everlearn"
        await asyncio.to_thread(checkpoint.write, aside, self._copied_state())
        return f"The served model, with all its lessons, is saved as {aside}. "

    def _recover(self) -> None:
        """Take the checkpoint and the log."""
        self.model = Model.load(self.path, adopt=self._adopt)
        books, origin = self.model.bookkeeping, self.model.origins[self.path]
        self.ids, self._saved = LearnedIds(books.served_ids), books.served_lessons - origin.replayed
        books.identity, books.served_ids = books.identity or origin.stamp, books.served_ids[:0].copy()


def _cause(error: Exception) -> str:
    return getattr(error, "strerror", None) or str(error).rstrip(".") or type(error).__name__
