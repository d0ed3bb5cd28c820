"""A few of the kept rows of each class, frozen, by which a model's knowledge of that class is judged."""

from typing import NamedTuple

import numpy as np

from everlearn.methods.base import Method
from everlearn.methods.groups import ranks_within
from everlearn.methods.part import enlarged
from everlearn.schema import Schema
from everlearn.tables.limits import ENOUGH_ROWS
from everlearn.tables.names import quoted

KNOWN, _LOST = 0.8, 0.3  # recalls


class Recall(NamedTuple):
    """How many of one class's rows are recognised."""

    right: int
    rows: int

    @property
    def share(self) -> float:
        """The recall."""
        return self.right / self.rows


class Judges:
    """The held-out rows. A class with too few of those is judged by rows that were learned too."""

    def __init__(self, schema: Schema, method: Method) -> None:
        (held_x, held_y), (x, y) = method.held_out(), method.memory()
        self.labels = list(schema.classes.met)
        self.held = np.bincount(held_y, minlength=len(self.labels))
        wanted, kept = np.maximum(ENOUGH_ROWS - self.held, 0), np.bincount(y, minlength=len(self.labels))
        learned = ranks_within(y) * wanted[y] % kept[y] < wanted[y]  # evenly spread
        self.x, self.y = np.vstack([held_x, x[learned]]), np.append(held_y, y[learned])
        self.scores = self._scores(schema, method)
        self.recalls = recalls(self.y, self.scores)

    def knows(self, number: int) -> bool:
        """Whether the class has enough rows to tell, and they are recognised."""
        recall = self.recalls.get(number)
        return recall is not None and recall.rows >= ENOUGH_ROWS and recall.share >= KNOWN

    def losses(self, schema: Schema, method: Method) -> list[str]:
        """A line on each class that was known, and that the model has lost since."""
        after = recalls(self.y, self._scores(schema, method))
        return [
            f"recall of {quoted(self.labels[number])} went from {old.share:.0%} to {after[number].share:.0%} "
            f"({old.right} to {after[number].right} of {old.rows} kept rows)"
            for number, old in self.recalls.items()
            if self.knows(number) and after[number].share < _LOST
        ]

    def _scores(self, schema: Schema, method: Method) -> np.ndarray:
        if not len(self.y):
            return np.zeros((0, 1))
        x = enlarged(self.x, (len(self.x), len(schema.features)), np.nan)
        return method.scores_by_pieces(np.ascontiguousarray(x))


def recalls(y: np.ndarray, scores: np.ndarray) -> dict[int, Recall]:
    """By class number, for the classes among these rows."""
    rows = np.bincount(y)
    right = np.bincount(y[scores.argmax(axis=1) == y], minlength=len(rows))
    return {n: Recall(int(right[n]), int(rows[n])) for n in np.flatnonzero(rows).tolist()}
