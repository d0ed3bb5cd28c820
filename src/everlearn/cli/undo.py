"""`everlearn undo`."""

from pathlib import Path

from everlearn.cli.summary import counted
from everlearn.cli.terminal import note, show
from everlearn.disk.history import History
from everlearn.operation.history import undo
from everlearn.tables.names import listed


def run(path: Path, served_too: bool) -> None:
    """Go back one step, and say what that took back."""
    dropped, model = undo(path, note, served_too)
    kept = model.bookkeeping.files
    files = [e["file"] for e in dropped.bookkeeping.files if not kept or e["number"] > kept[-1]["number"]]
    lessons = dropped.bookkeeping.served_lessons - model.bookkeeping.served_lessons
    sources = [*([listed(files)] if files else []), *([counted(lessons, "served lesson")] if lessons else [])]
    rows, entered = dropped.rows - model.rows, dropped.observed_rows - model.observed_rows
    if entered > 0 and not rows:
        show(f"Took back {counted(entered, 'observed row')}.")
    else:
        show(f"Took back {counted(rows, 'row')} of {' and '.join(sources) or 'a save from Python'}.")
    steps = counted(len(History(path).states(model.bookkeeping)), "earlier state")
    show(f"{path} has learned {counted(model.rows, 'row')}, and has {steps} left.")
