"""The one way between a model and its file. Every change of a file is made in a `turn`, and ends in `commit`."""

from contextlib import nullcontext
from pathlib import Path
from typing import Any, Protocol, Self

import numpy as np

from everlearn import checkpoint
from everlearn.batch import Batch
from everlearn.bookkeeping import Bookkeeping
from everlearn.disk.history import SAVE, SERVE, History
from everlearn.disk.lessons import Log, lessons_folder
from everlearn.disk.locking import turn
from everlearn.disk.origin import Origin, overtaken, stamp
from everlearn.errors import EverlearnError
from everlearn.methods.base import Method
from everlearn.methods.part import State


class Storable(Protocol):
    """What is asked of a model here."""

    method: Method
    bookkeeping: Bookkeeping
    origins: dict[Path, Origin]
    shared: bool

    @property
    def rows(self) -> int: ...
    def encode(self, data: Any, labels: Any = None) -> Batch: ...
    def learn(self, batch: Batch) -> None: ...
    def observe(self, data: Any) -> object: ...
    def state(self) -> State: ...
    @classmethod
    def from_state(cls, state: State, method: Method | None = None) -> Self: ...


def load[Stored: Storable](kind: type[Stored], path: Path, method: Method | None, adopt: bool = False) -> Stored:
    """The file's model, with the lessons that a server has acknowledged since."""
    log, stamped = Log(path), stamp(path)
    try:
        model = kind.from_state(checkpoint.read(path), method)
    except (KeyError, TypeError) as error:
        raise EverlearnError(f"{path} does not fit this version of everlearn ({error!r}).") from None
    books = model.bookkeeping
    lessons = log.unlearned(books, books.identity or stamped, model.rows, adopt)
    for run, entry in lessons:
        try:
            if entry.labels is None:
                model.observe(entry.rows)
            else:
                model.learn(model.encode(entry.rows, entry.labels))
        except EverlearnError as error:
            raise EverlearnError(
                f"{path} cannot take a lesson in {lessons_folder(path)}: {error} "
                "Put back the file that was served, or move the folder away."
            ) from None
        books.count_served(run, entry.number)
    if lessons:
        ids = np.array([key for _, entry in lessons for key in entry.ids], np.uint64)
        books.identity, books.served_ids = books.identity or stamped, np.append(books.served_ids, ids)
    model.origins[path.resolve()] = Origin(stamped, model.rows, len(lessons))
    return model


def commit(model: Storable, path: Path, step: str | None, kept: int | None = None) -> None:
    """Replace the file, as a new `step` for `undo` or as part of the last. The caller holds the `turn`."""
    history, books = History(path), model.bookkeeping
    if origin := model.origins.get(history.path):
        origin.require_unchanged(path)
        books.identity = books.identity or origin.stamp
        if origin.replayed and step != SERVE:  # they get a step of their own, so that undoing this one keeps them
            served = load(type(model), path, model.method)
            if served.origins[history.path] != origin:  # they have been undone
                raise overtaken(path)
            commit(served, path, SERVE, kept)
            books.follow(served.bookkeeping)
            model.origins |= served.origins
    books.follow(history.commit(model.state(), step, kept))
    model.origins[history.path] = Origin(stamp(path), model.rows)
    Log(path).forget(books)


def save(model: Storable, path: Path) -> None:
    """Write the file. One that the commands keep a history of gets a step; any other is just replaced."""
    books, real = model.bookkeeping, path.resolve()
    with nullcontext() if model.shared else turn(path):  # nothing can have been taught to a shared copy
        if origin := real.exists() and model.origins.get(real):
            origin.require_unchanged(path)
            if Log(path).unlearned(books, books.identity or origin.stamp, model.rows):
                raise overtaken(path)
            if origin.replayed or books.undo_steps is not None:
                return commit(model, path, SAVE if model.rows != origin.rows else None)
        checkpoint.write(path, model.state())
        model.origins[real] = Origin(stamp(path), model.rows)
