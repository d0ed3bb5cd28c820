"""From the encoder's matrix to the one that methods see."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from everlearn.features.derivations import DERIVATIONS, Derivation, derivation_for
from everlearn.features.entities.plan import is_steady
from everlearn.methods.base import CATEGORY, HISTORY, NUMBER, TARGET, WORD, Layout
from everlearn.tables.column import Change
from everlearn.tables.copying import copy_columns, moves_of
from everlearn.tables.texts import Texts


class FeatureStage:
    """Remembers how each used column is derived, so that a model keeps its features when the defaults change."""

    def __init__(self, rich: bool = False, has_target: bool = False) -> None:
        self.rich, self.has_target = rich, has_target  # the second leaves feature 0 to a number that is predicted
        self.sources: list[tuple[str, str]] = []  # by the encoder's slot: the column and its derivation
        self.starts: list[int] = []  # likewise: its first feature
        self.names = [""] * has_target  # by feature, as are the next three
        self.owners = [""] * has_target
        self.roles = [TARGET] * has_target
        self.categorical = [False] * has_target
        self.history: list[str] = []  # the features of history by entity, which come before those of the columns
        self.derived: dict[int, Derivation] = {}  # by slot: the columns that are more than copied
        self.start_array = np.zeros(0, np.int64)  # `starts`, for kernels
        self._moves: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.names)

    @property
    def first_column(self) -> int:
        """The first feature that comes from a column."""
        return self.has_target + len(self.history)

    def of(self, values: np.ndarray, texts: Mapping[int, Texts], changes: Sequence[Change] = ()) -> np.ndarray:
        """The features of encoded rows, with those that their `changes` bring. The caller writes those of history."""
        if changes and any(change.what in ("feature", "history") for change in changes):
            plans = [change.value for change in changes if change.what == "history"]
            grown = FeatureStage(self.rich, self.has_target)
            grown.restore(self.state() | ({"history": plans[0].names(self.has_target)} if plans else {}))
            for change in changes:
                grown.apply(change)
            return grown.of(values, texts)
        if not (self.derived or self.first_column):
            return values
        if self._moves is None:
            self._moves = moves_of(enumerate(self.starts))
        x = np.empty((len(values), len(self.names)))
        copy_columns(values, self._moves, x)
        if self.has_target:
            x[:, 0] = np.nan
        for slot, own in self.derived.items():
            if own.of_texts and slot not in texts:
                x[:, self.starts[slot] : self.starts[slot] + len(own.roles)] = np.nan
            elif own.write:
                own.write(texts[slot] if own.of_texts else values[:, slot].copy(), x, self.starts[slot])
        return x

    def layout(self, n_classes: int) -> Layout:
        """What a method is told of the features."""
        return Layout(tuple(self.names), tuple(self.categorical), n_classes, tuple(self.roles), tuple(self.owners))

    def plain(self) -> np.ndarray:
        """For each feature, whether it is neither the target nor a word's hash, which only a method can use."""
        return np.array([role not in (WORD, TARGET) for role in self.roles], np.bool_)

    def comparable(self) -> np.ndarray:
        """For each feature, whether rows can be judged by it. A new row has a new time, and words have no one place."""
        found = np.array([role in (NUMBER, CATEGORY) for role in self.roles], np.bool_)
        found[self.has_target : self.first_column] = list(map(is_steady, self.history))
        return found

    def of_columns(self) -> np.ndarray:
        """Like `comparable`, but without the features of history."""
        return self.comparable() & (np.arange(len(self)) >= self.first_column)

    def reasons(self) -> tuple[list[str], np.ndarray]:
        """What may be named as the reason for an answer, and the first feature of each: history, then the columns."""
        starts = np.array([*range(self.has_target, self.first_column), *self.starts], np.int64)
        return [self.owners[start] for start in starts], starts

    def apply(self, change: Change) -> None:
        """Take in one change."""
        if change.what == "feature":
            self._add(change.column, derivation_for(change.value, self.rich))

    def state(self) -> dict[str, Any]:
        """JSON values."""
        sources = [{"column": column, "derivation": name} for column, name in self.sources]
        return {"history": list(self.history), "sources": sources}

    def restore(self, state: Mapping[str, Any]) -> None:
        """Take over a state. This stage must be new."""
        self._lead(state["history"])
        for source in state["sources"]:
            self._add(source["column"], source["derivation"])

    def _lead(self, history: Sequence[str]) -> None:
        """No column may have come yet."""
        self.history = list(history)
        self.names += history
        self.owners += history
        self.roles += [HISTORY if self.rich else NUMBER] * len(history)
        self.categorical += [False] * len(history)

    def _add(self, column: str, name: str) -> None:
        derivation = DERIVATIONS[name]
        if derivation.write:
            self.derived[len(self.sources)] = derivation
        self.sources.append((column, name))
        self.starts.append(len(self))
        self.start_array = np.append(self.start_array, len(self))
        self.names += [column + ending for ending in derivation.roles]
        self.owners += [column] * len(derivation.roles)
        self.roles += derivation.roles.values()
        self.categorical += [role in (CATEGORY, WORD) for role in derivation.roles.values()]
        self._moves = None
