"""The classes met so far. They are numbered in order of first appearance, and shown in sorted order."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from everlearn.errors import EverlearnError
from everlearn.tables.cells import truth_aliases
from everlearn.tables.column import Change
from everlearn.tables.distinct import first_rows
from everlearn.tables.limits import ENOUGH_ROWS, LEADING_ROWS, MAX_CLASSES, MAX_FRACTIONAL_CLASSES
from everlearn.tables.names import listed, quoted
from everlearn.targets.decision import Threshold, decide
from everlearn.targets.labels import Label, Labels, label_array, label_key, read_labels
from everlearn.targets.target import NO_LABEL, Target

EITHER_TASK = (
    "To predict a number, start a model with --task number, or use everlearn.Regressor in Python. "
    "If the labels do name classes, start one with --task class."
)


class Classes(Target):
    """Like the encoder, it only lists the classes that labels bring; `apply` takes them in."""

    read = staticmethod(read_labels)

    def __init__(self, insisted: bool = False) -> None:
        super().__init__()
        self.insisted = insisted  # whether the user has said that the labels are classes, however they look
        self.met: list[Label] = []  # by class number
        self.numbers: dict[Label, int] = {}
        self.declared: list[Label] = []  # that were announced, and may have no row yet
        self._by_key: dict[str, int] = {}
        self._sort()

    def number(self, label: Label) -> int | None:
        """The number of the class that a label names, in any spelling."""
        if label in self.numbers:
            return self.numbers[label]
        if (key := label_key(label)) in self._aliases and self.rows >= ENOUGH_ROWS:  # digits and letters may begin so
            key = self._aliases[key]
        return self._by_key.get(key)

    def known(self, label: Any) -> int | None:
        """The number of a class, if the label is just as it was met."""
        return self.numbers.get(label) if isinstance(label, Label) else None

    def named(self, label: Label) -> int:
        """Like `number`, but the class must be known."""
        if (number := self.number(label)) is None:
            raise EverlearnError(f"No class is called {quoted(label)}. They are {listed(self.labels)}.")
        return number

    def encode(self, labels: Any) -> tuple[np.ndarray, Sequence[Change]]:
        """Each row's class number or `NO_LABEL`, and the new classes."""
        values, places = labels = read_labels(labels)
        numbers = [NO_LABEL if label is None else self.number(label) for label in values]
        changes = self._new_classes(labels, numbers) if None in numbers else []
        return np.array([NO_LABEL if own is None else own for own in numbers], np.int64)[places], changes

    def check_target(self, leading: Labels) -> None:
        """Refuse a measurement or an identifier. It takes the leading rows of a long lesson, or a whole short file."""
        labels = [label for label in leading.take(slice(LEADING_ROWS)).cells() if label is not None]
        new = [label for label in dict.fromkeys(labels) if self.number(label) is None]
        rows, numeric = len(labels), not any(isinstance(label, str) for label in new)
        is_many = (len(new) >= 20 and len(new) > 0.9 * rows) or (numeric and len(new) > 100 and len(new) > 0.6 * rows)
        if is_many and not self.insisted:
            raise EverlearnError(
                f"The target looks continuous, or like an identifier: {len(new):,} different values in {rows:,} rows "
                f"({listed(new, 3)}). {EITHER_TASK}"
            )

    def declaring(self, classes: Any) -> list[Label]:
        """What `declared` is with these classes too."""
        labels = [label for label in read_labels(classes).values if label is not None]
        self._check_limits(declared := list({label_key(label): label for label in [*labels, *self.declared]}.values()))
        return sorted(declared, key=_rank)

    def with_declared(self) -> tuple[list[Label], np.ndarray]:
        """`labels` with the declared classes that have no row yet, sorted; and the places of `labels` among those."""
        labels = sorted([*self.labels, *(label for label in self.declared if self.number(label) is None)], key=_rank)
        return labels, np.flatnonzero([label in self.numbers for label in labels])

    def apply(self, change: Change) -> None:
        """Take in a new class."""
        self._add([change.value])

    def sorted(self, scores: np.ndarray) -> np.ndarray:
        """Columns by class number, put in the order of `labels`."""
        return scores.take(self.order, axis=1)

    def decide(self, probabilities: np.ndarray, threshold: Threshold) -> np.ndarray:
        """For each row of sorted probabilities, the place of its class in `labels`."""
        if threshold is None:
            return probabilities.argmax(axis=1)
        if isinstance(threshold, Mapping):
            threshold = {self.met[n]: p for label, p in threshold.items() if (n := self.number(label)) is not None}
        return decide(probabilities, self.labels, threshold)

    def state(self) -> dict[str, Any]:
        """JSON values."""
        *counts, unlabelled = self.counts.tolist()
        return {"classes": list(self.met), "counts": counts, "unlabelled": unlabelled, "declared": self.declared}

    def restore(self, state: Mapping[str, Any]) -> None:
        """Take over a state. This target must be new."""
        self._add(state["classes"])
        self.counts[:] = *state["counts"], state["unlabelled"]
        self.declared = list(state["declared"])

    def _add(self, labels: list[Label]) -> None:
        for label in labels:
            self.numbers[label] = len(self.met)
            self._by_key.setdefault(label_key(label), len(self.met))
            self.met.append(label)
        self._make_room(len(labels))
        self._sort()

    def _sort(self) -> None:
        order = sorted(range(len(self.met)), key=lambda number: _rank(self.met[number]))
        self.order = np.array(order, np.intp)  # the class number at each place of `labels`
        self.labels = [self.met[number] for number in order]
        self.array = label_array(self.labels)
        self._aliases = truth_aliases(lambda pair: len(self.met) == 2 and self._by_key.keys() == set(pair))

    def _new_classes(self, labels: Labels, numbers: list[int | None]) -> list[Change]:
        """Fills in `numbers`. A new class takes its commonest spelling among the leading rows, or else its first."""
        values, places = labels
        changes, by_key = list[Change](), dict[str, int]()
        spelled: dict[Label, int] = {}  # True equals 1, though its key differs
        for place, row in first_rows(places, np.arange(len(places))):
            if numbers[place] is None and (label := values[place]) is not None:
                rank = spelled[label] = by_key.setdefault(label_key(label), spelled.get(label, len(changes)))
                numbers[place] = len(self) + rank
                if rank == len(changes):
                    changes.append(Change(row, "class", "", label))
        uses = Counter(labels.take(slice(LEADING_ROWS)).cells())
        for label, rank in spelled.items():
            if uses[label] > uses[changes[rank].value]:
                changes[rank] = changes[rank]._replace(value=label)
        self._check_limits(self.met + [change.value for change in changes])
        if len(places) >= LEADING_ROWS:
            self.check_target(labels)
        return changes

    def _check_limits(self, classes: Sequence[Label]) -> None:
        fractional = fractions_among(classes)
        if (len(fractional) > MAX_FRACTIONAL_CLASSES and not self.insisted) or any(map(math.isinf, fractional)):
            raise EverlearnError(
                f"The target looks continuous: its labels include {listed(fractional, 3)}. {EITHER_TASK}"
            )
        if len(classes) > MAX_CLASSES:
            raise EverlearnError(f"The target has more than {MAX_CLASSES:,} classes, which is the limit.")


def fractions_among(labels: Sequence[Any]) -> list[float]:
    """The labels that are numbers, but not whole ones."""
    return [label for label in labels if isinstance(label, float) and not label.is_integer()]


def _rank(label: Label) -> tuple[bool, Any]:
    return isinstance(label, str), label
