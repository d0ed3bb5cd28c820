"""What `learn` does with the rows that have no verdict: it observes them, and may learn them as one label."""

from collections.abc import Callable

import numpy as np

from everlearn.errors import EverlearnError
from everlearn.feed import FileLesson
from everlearn.model import Model
from everlearn.tables.names import listed, quoted
from everlearn.tables.table import Table
from everlearn.targets.labels import Label, file_labels

_WEIGHT = 0.1  # of such a row, for methods that weigh rows, as some of them are attacks that nobody has seen


class Unlabelled:
    """Takes each lesson once its verdicts have been learned."""

    def __init__(self, model: Model, otherwise: str | None, note: Callable[[str], None]) -> None:
        if otherwise is not None and not model.keeps_traffic:
            raise EverlearnError("--otherwise goes by a sample of the rows, which max_rows=0 does not keep.")
        self._model, self._note = model, note
        self._label = None if otherwise is None else _label_in(otherwise)
        self.presumed = self.suspect = 0  # rows that were learned as that label, and that were not

    def take(self, lesson: FileLesson, first_unobserved: int, first_unpresumed: int) -> None:
        """The rows of the block before these have had their turn in an earlier run."""
        past, new = self._model.schema.past(lesson.batch), np.flatnonzero(lesson.rows >= first_unobserved)
        self._model.observe(lesson.table.take(new), past[new])
        rows = np.flatnonzero((lesson.rows >= first_unpresumed) & ~lesson.labelled[lesson.rows])
        if self._label is not None and len(rows):
            self._presume(lesson.table.take(rows), past[rows], self._label)

    def _presume(self, table: Table, past: np.ndarray, label: Label) -> None:
        model, schema = self._model, self._model.schema
        number = schema.classes.number(label)
        if number is None and len(model.classes) > 1 and not (self.presumed or self.suspect):
            self._note(f"Warning: --otherwise {quoted(label)} is a new class, beside {listed(model.classes)}.")
        x = schema.known(schema.encode(table, [None] * len(table), past=past))
        rows = np.flatnonzero(model.monitor.watch(schema, model.method).risk(number).seem_normal(x))
        model.learn(schema.encode(table.take(rows), [label] * len(rows), np.full(len(rows), _WEIGHT), past[rows]))
        self.presumed, self.suspect = self.presumed + len(rows), self.suspect + len(table) - len(rows)


def _label_in(text: str) -> Label:
    """As a file's cell would be read."""
    (label,) = file_labels([text], True).cells()
    if label is None:
        raise EverlearnError(f"--otherwise takes a label, and {quoted(text)} stands for none.")
    return label
