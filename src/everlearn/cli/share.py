"""`everlearn share`."""

from pathlib import Path

from everlearn.cli.summary import counted
from everlearn.cli.terminal import show
from everlearn.errors import EverlearnError
from everlearn.model import Model


def run(path: Path, copy: Path) -> None:
    """Write the copy. It replaces only an earlier such copy, as rows that are dropped cannot be had back."""
    model = Model.load(path)
    if copy.exists() and (copy.samefile(path) or not _is_shared(copy)):
        raise EverlearnError(f"{copy} exists, and is not an earlier copy for sharing. Name another file.")
    model.save(copy, rows=False)
    show(f"Saved {copy} without the {counted(model.kept_rows, 'row')} that {path} holds.")
    if model.schema.entities.history:
        show("Its history of entities starts empty, and fills with the rows that it observes.")
    show("It still shows column names, labels, typical numbers and the numbers at which trees split.")


def _is_shared(path: Path) -> bool:
    try:
        return Model.load(path).shared
    except EverlearnError:
        return False
