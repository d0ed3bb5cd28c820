"""What the two kinds of target share: the count of rows, with a label and without."""

import numpy as np

from everlearn.errors import EverlearnError

CLASS, NUMBER = TASKS = "class", "number"
NO_LABEL = -1  # the class number of a row that has none


def check_task(task: str | None) -> None:
    """Refuse a task that is unknown. None leaves it open."""
    if task not in (None, *TASKS):
        raise EverlearnError(f"The task must be {' or '.join(TASKS)}, not {task!r}.")


class Target:
    """Rows are counted by class number. Where the target is a number, all labelled rows are of class 0."""

    def __init__(self) -> None:
        self.counts = np.zeros(1, np.int64)  # rows by class number, and so last those with no label

    def __len__(self) -> int:
        return len(self.counts) - 1

    @property
    def rows(self) -> int:
        """How many labelled rows have been counted."""
        return int(self.counts[:NO_LABEL].sum())

    @property
    def unlabelled(self) -> int:
        """How many rows had no label."""
        return int(self.counts[NO_LABEL])

    def count(self, y: np.ndarray) -> None:
        """Count rows that are learned."""
        np.add.at(self.counts, y, 1)

    def _make_room(self, classes: int) -> None:
        self.counts = np.insert(self.counts, NO_LABEL, np.zeros(classes, np.int64))
