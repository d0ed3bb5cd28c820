"""`everlearn learn`."""

from dataclasses import replace
from pathlib import Path

from everlearn.cli.settings import Settings, opened
from everlearn.cli.summary import columns_lines, counted, history_lines, leak_lines, target_line
from everlearn.cli.terminal import compile_note, note, progress_bar, show
from everlearn.disk.locking import turn
from everlearn.errors import EverlearnError
from everlearn.feed import STEP
from everlearn.model import Model
from everlearn.monitor.scorer import Scorer
from everlearn.operation.update import Plan, Update
from everlearn.operation.verdicts import check_request
from everlearn.tables.files.paths import expand
from everlearn.tables.names import figure, quoted
from everlearn.targets.classes import EITHER_TASK, fractions_among
from everlearn.targets.quantity import are_numbers

_GRADES = 5  # numbered classes from which they may as well be grades or counts


def run(plan: Plan, path: Path, settings: Settings) -> None:
    """Learn the files in order. The model on disk changes only if all of them can be read."""
    check_request(plan.labels, plan.on)
    plan = replace(plan, files=expand(plan.files))
    with turn(path, note), compile_note():
        model, named = opened(path, settings)
        model.require_rows()
        if model.schema.target_column is None:
            raise EverlearnError(f"Name the column to predict with --target: {path} is new, or has none stored.")
        classes = len(model.classes)
        update = Update(model, path, replace(plan, must_have=named), note, _check_usable, progress_bar)
        update.run()
    model = update.model
    if not update.commits:
        show(f"Nothing new to learn. {path} is unchanged.")
        return
    had_new_class = model.method.refits and 0 < classes < len(model.classes)
    unlabelled = model.schema.target.unlabelled - update.unlabelled_before
    skipped = f", and skipped {unlabelled:,} unlabelled" if unlabelled > 0 else ""
    if plan.otherwise is not None:
        skipped = (
            f". Of those, {update.unlabelled.presumed:,} had no verdict and count as {quoted(plan.otherwise)}; "
            f"{update.unlabelled.suspect:,} more are left out, as they are novel or like another class"
        )
    rows, files = counted(model.rows - update.rows_before, "row"), counted(update.files_learned, "file")
    lines = [f"Learned {rows} from {files}{skipped}.", target_line(model), *columns_lines(model), *history_lines(model)]
    lines += [*leak_lines(model.leaks()), _score_line(model, update.scorer, had_new_class)]
    may_measure = len(model.classes) >= _GRADES or fractions_among(model.classes)
    if not classes and model.schema.task is None and may_measure and are_numbers(model.classes):
        note(f"The labels are numbers, and were learned as classes. {EITHER_TASK}")
    show("\n".join([*lines, f"Saved {path}, which has learned {counted(model.rows, 'row')} in all."]))


def _score_line(model: Model, scorer: Scorer, had_new_class: bool) -> str:
    is_number = model.schema.predicts_numbers
    name, score = ("Error (RMSE)", figure(scorer.mean**0.5)) if is_number else ("Accuracy", f"{scorer.mean:.1%}")
    if not scorer.scored:
        return f"{name}: not measured; that takes new rows, past the model's first {STEP}."
    why = ", when a new class could not yet be named" if had_new_class else ""
    return f"{name}: {score} on {counted(scorer.scored, 'row')} predicted before learning{why}."


def _check_usable(model: Model) -> None:
    if not model.has_learned:
        column = quoted(model.schema.target_column)
        raise EverlearnError(f"There is nothing to learn: no row has a label in column {column}.")
    if not (model.schema.encoder.used or model.schema.entities.history):
        raise EverlearnError(
            "\n".join(["No column is left to learn from. --kind makes one a feature.", *columns_lines(model)])
        )
