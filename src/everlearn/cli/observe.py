"""`everlearn observe`."""

from dataclasses import replace
from pathlib import Path

from everlearn.cli.settings import Settings, opened
from everlearn.cli.summary import columns_lines, counted, history_lines
from everlearn.cli.terminal import compile_note, note, show
from everlearn.disk.locking import turn
from everlearn.operation.observation import observe
from everlearn.operation.update import Plan
from everlearn.tables.files.paths import expand


def run(plan: Plan, path: Path, settings: Settings) -> None:
    """Observe the files in order. The model on disk changes only if all of them can be read."""
    plan = replace(plan, files=expand(plan.files))
    with turn(path, note), compile_note():
        model, named = opened(path, settings)
        read, new = observe(model, path, replace(plan, must_have=named), note)
    if not new:
        show(f"Nothing new to observe in {counted(read, 'row')}. {path} is unchanged.")
        return
    skipped = (
        f", and skipped {read - new:,} that were known{' or had no time' * bool(model.schema.entities)}"
        if read > new
        else ""
    )
    show("\n".join([f"Observed {counted(new, 'row')}{skipped}.", *columns_lines(model), *history_lines(model)]))
    show(f"Saved {path}.")
