"""`everlearn learn`."""

import os
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from everlearn.cli.options import pair
from everlearn.cli.summary import classes_line, columns_lines, counted, leak_lines
from everlearn.cli.terminal import compile_note, note, progress_bar, show
from everlearn.errors import EverlearnError
from everlearn.feed import STEP, Feed, Lesson
from everlearn.methods import presets
from everlearn.model import Model
from everlearn.tables.files.paths import expand
from everlearn.tables.files.source import ReadOptions
from everlearn.tables.kinds import IGNORED
from everlearn.tables.names import find, quoted

_ALL_SCORED = 20_000  # rows of a file; of the rest, one step in `_THINNING` is scored and counts for as many
_THINNING = 10


@dataclass
class Settings:
    """What the user gave. None leaves a setting to the model, or to its default."""

    target: str | None = None
    method: str | None = None
    max_rows: int | None = None
    seed: int | None = None
    ignore: list[str] = field(default_factory=list)
    kinds: list[str] = field(default_factory=list)  # COL=KIND


class _Accuracy:
    """Learns lessons, scoring steps of rows just before they are learned."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.scored = self.weight = self.right = 0

    def learn(self, lesson: Lesson, first_row: int) -> None:
        model, batch, done = self.model, lesson.batch, 0
        before = np.concatenate([[0], np.cumsum(lesson.labelled)])  # labelled rows before each row of the file
        for row in range(0, len(lesson.labelled), STEP):
            weight = 1 if first_row + row < _ALL_SCORED else _THINNING
            start, stop = int(before[row]), int(before[min(row + STEP, len(lesson.labelled))])
            if (first_row + row) // STEP % weight or start == stop:
                continue
            if start > done:
                model.learn(batch.part(done, start))
                done = start
            if model.classes:
                step = batch.part(start, stop)
                right = model.class_order[model.probabilities(step).argmax(axis=1)] == step.y
                self.scored += len(step)
                self.weight += weight * len(step)
                self.right += weight * int(right.sum())
        model.learn(batch.part(done, len(batch)))

    def line(self) -> str:
        if not self.scored:
            return f"Accuracy: not measured, as a new model first needs {STEP} rows."
        return f"Accuracy: {self.right / self.weight:.1%} on {counted(self.scored, 'row')} predicted before learning."


def run(files: list[str], path: Path, settings: Settings, options: ReadOptions) -> None:
    """Learn the files in order. The model on disk changes only if all of them can be read."""
    paths = expand(files)
    _check_writable(path)
    with compile_note():
        model, named = _opened(path, settings)
        rows, unlabelled = model.rows, model.unlabelled
        feed, accuracy = Feed(model, options, note), _Accuracy(model)
        for file in paths:
            source, done = feed.source(file), 0
            with progress_bar(source.name) as advance:
                for lesson in feed.lessons(source, [name for name in named if not find(name, model.schema.columns)]):
                    accuracy.learn(lesson, done)
                    done += len(lesson.labelled)
                    advance(done, source.progress())
            if model.method.by_experiences:
                model.flush()
    if not model.classes:
        raise EverlearnError(f"There is nothing to learn: no row has a label in column {quoted(model.target)}.")
    if not model.schema.features:
        raise EverlearnError(
            "\n".join(["No column is left to learn from. --kind makes one a feature.", *columns_lines(model)])
        )
    model.save(path)
    skipped = f", and skipped {model.unlabelled - unlabelled:,} unlabelled" if model.unlabelled > unlabelled else ""
    first = f"Learned {counted(model.rows - rows, 'row')} from {counted(len(paths), 'file')}{skipped}."
    last = f"Saved {path}, which has learned {counted(model.rows, 'row')} in all."
    show(
        "\n".join([first, classes_line(model), *columns_lines(model), *leak_lines(feed.leaks()), accuracy.line(), last])
    )


def _opened(path: Path, settings: Settings) -> tuple[Model, list[str]]:
    """The stored model or a new one, and the columns that this call's options name."""
    if path.exists():
        model = Model.load(path)
        if settings.method is not None:
            presets.untrained(settings.method)
        method = settings.method and settings.method.lower()
        for flag, given, stored in (
            ("--method", method, model.preset),
            ("--max-rows", settings.max_rows, model.max_rows),
            ("--seed", settings.seed, model.seed),
        ):
            if given is not None and given != stored:
                made = f"without {flag}" if stored is None else f"with {flag} {stored}"
                raise EverlearnError(f"{path} was made {made}, and cannot go on with {given}. Start a new model.")
    else:
        model = Model(settings.method or presets.DEFAULT, settings.max_rows, settings.seed or 0)
    if settings.target is not None:
        model.set_target(settings.target)
    if model.target is None:
        raise EverlearnError(f"Name the column to predict with --target: {path} is new, or has none stored.")
    kinds = [(name, IGNORED) for name in settings.ignore] + [
        pair(text, "--kind", "COL=KIND") for text in settings.kinds
    ]
    for name, kind in kinds:
        model.add_kinds({name: kind})
    return model, [name for name, _ in kinds]


def _check_writable(path: Path) -> None:
    """Fail before the work rather than after it."""
    folder = path.resolve().parent
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise EverlearnError(f"Cannot write {path}: its folder does not exist, or is read-only.")
