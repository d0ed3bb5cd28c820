"""What a model remembers of a file that it was read from, so that saving cannot overwrite what it has not seen."""

import hashlib
from pathlib import Path
from typing import NamedTuple

from everlearn.errors import EverlearnError

_HEAD_BYTES = 96  # of a model file, which hold the length of its header and the checksum of everything


class Origin(NamedTuple):
    """A file as it was when it was last read or written."""

    stamp: str
    rows: int  # that the model had learned then
    replayed: int = 0  # lessons that the model has from the log, and the file lacks

    @property
    def revision(self) -> str:
        """Equal only for equal models."""
        return f"{self.stamp}+{self.replayed}" if self.replayed else self.stamp

    def require_unchanged(self, path: Path) -> None:
        """Refuse a file that is another by now."""
        if path.exists() and stamp(path) != self.stamp:
            raise overtaken(path)


def stamp(path: Path) -> str:
    """Equal for equal model files. It is also the identity of a model that has not been given one."""
    with path.open("rb") as file:
        return hashlib.sha256(file.read(_HEAD_BYTES)).hexdigest()[:16]


def overtaken(path: Path) -> EverlearnError:
    """The refusal to overwrite somebody else's work."""
    return EverlearnError(
        f"{path} has changed since this model was loaded from it or saved to it, by `everlearn learn`, `undo`, a "
        "server or another program. Saving would drop that change, so nothing was written. Load it again, or save "
        "under another name."
    )
