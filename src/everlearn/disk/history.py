"""The folder beside a model: its earlier states, and the progress of a long run. Use it inside a `turn`."""

import hashlib
import secrets
import shutil
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from everlearn import checkpoint
from everlearn.bookkeeping import Bookkeeping
from everlearn.errors import EverlearnError
from everlearn.methods.part import State

KEPT_STATES = 3
LEARN, OBSERVE, SERVE, SAVE = "learn", "observe", "serve", "save"  # what made a step
_PROGRESS = "progress"


class History:
    """A model names its earlier states by digest, so one rename changes the model and its history together."""

    def __init__(self, path: Path) -> None:
        self.path = path.resolve()
        self.folder = self.path.with_name(f"{self.path.name}.history")

    def commit(self, state: State, step: str | None, kept: int | None = None) -> Bookkeeping:
        """Replace the model, and return the books as saved.

        As a new `step`, the file that it replaces becomes the state that `undo` returns to.
        """
        books = Bookkeeping(**state["bookkeeping"])
        kept = next(own for own in (kept, books.undo_steps, KEPT_STATES) if own is not None)
        states = list(books.undo_states)
        self.folder.mkdir(0o700, exist_ok=True)
        if step and kept and self.path.exists():
            states.insert(0, _digest(self.path))
            with checkpoint.replacing(self.folder / states[0]) as copy:
                shutil.copy(self.path, copy)
        books = replace(books, undo_steps=kept, undo_states=states[:kept], last_step=step or books.last_step)
        books.identity = books.identity or secrets.token_hex(8)
        checkpoint.write(self.path, state | {"bookkeeping": vars(books)}, scratch=self.folder)
        self.tidy(books)
        return books

    def states(self, books: Bookkeeping) -> list[Path]:
        """The earlier states that are still there, latest first."""
        files = [self.folder / Path(name).name for name in books.undo_states]
        return files[: next((place for place, file in enumerate(files) if not file.is_file()), None)]

    def tidy(self, books: Bookkeeping) -> None:
        """Remove states that the model does not name, old progress, and what a killed run left."""
        wanted = self.states(books)
        with suppress(OSError):  # nothing here is worth failing a run that has been committed
            for item in self.folder.iterdir():
                if item.is_dir() and item.name.startswith("."):
                    shutil.rmtree(item)
                elif item not in wanted and (item.name == _PROGRESS or item.suffix == ".state"):
                    item.unlink()
            self.folder.rmdir()

    def save_progress(self, key: str, state: State) -> None:
        """Keep an unfinished run, for the run that has the same `key`."""
        self.folder.mkdir(0o700, exist_ok=True)
        checkpoint.write(self.folder / _PROGRESS, state | {"key": key})

    def progress(self, key: str) -> State | None:
        """What an earlier attempt at this very run had reached."""
        try:
            state = checkpoint.read(self.folder / _PROGRESS)
        except OSError, EverlearnError, KeyError:  # the last, if an older version wrote it
            return None
        return state if state.get("key") == key else None


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return f"{hashlib.file_digest(file, 'sha256').hexdigest()[:32]}.state"
