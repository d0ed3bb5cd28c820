"""A running accuracy, from rows that are scored just before they are learned."""

import numpy as np

from everlearn.feed import STEP, Lesson
from everlearn.model import Model

_ALL_SCORED = 20_000  # rows of a file; of the rest, one step in `_THINNING` is scored and counts for as many
_THINNING = 10


class Accuracy:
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
