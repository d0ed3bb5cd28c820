"""A target that is a number."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from everlearn.errors import EverlearnError
from everlearn.tables import cells
from everlearn.tables.column import Change
from everlearn.tables.limits import MAX_MAGNITUDE
from everlearn.tables.names import fold, quoted
from everlearn.targets.labels import Labels, label_cells, read_labels
from everlearn.targets.target import NO_LABEL, Target

_PLAIN = float, int, np.int64


class Amounts(NamedTuple):
    """The targets of some rows."""

    values: np.ndarray  # NaN stands for no label

    @property
    def rows(self) -> int:
        """How many there are."""
        return len(self.values)

    def are_sorted(self) -> bool:
        """Whether they only rise, or only fall."""
        steps = np.diff(self.values)
        return bool((steps > 0).any() != (steps < 0).any())

    def take(self, rows: np.ndarray | slice) -> Amounts:
        """Those of some of the rows."""
        return Amounts(self.values[rows])

    def cells(self) -> list[Any]:
        """One for each row."""
        return [None if math.isnan(value) else value for value in self.values.tolist()]


def read_amounts(labels: Any, first_row: int = 0, column: str = "") -> Amounts:
    """Numbers in any container and spelling. A gap or a placeholder is no label, and any other text is refused."""
    if isinstance(labels, Amounts):
        return labels
    if (values := _as_floats(labels)) is None:
        distinct, places = read_labels(labels)
        values = np.array(list(map(_amount, distinct)), np.float64)[places]
    if (is_bad := np.abs(values) > MAX_MAGNITUDE).any():
        cell = read_labels(labels).take(slice(row := int(is_bad.argmax()), row + 1)).cells()[0]
        subject = f"the target {quoted(column)}" if column else "The target"
        raise EverlearnError(
            f"{subject} must be a finite number, but row {first_row + row + 1:,} has {quoted(cell)}. "
            "A row with no label has an empty cell there."
        )
    return Amounts(values)


class Numbers(Target):
    """The first label brings the one class that all rows are of."""

    read = staticmethod(read_amounts)

    def __init__(self) -> None:
        super().__init__()
        self.has_negatives = False

    @property
    def floor(self) -> float:
        """Below which no interval reaches."""
        return -math.inf if self.has_negatives else 0.0

    def known(self, label: Any) -> int | None:
        """0 for a label that needs no reading, and brings nothing."""
        is_plain = isinstance(label, _PLAIN) and -MAX_MAGNITUDE < label < MAX_MAGNITUDE
        return 0 if is_plain and len(self) else None

    def encode(self, amounts: Amounts) -> tuple[np.ndarray, Sequence[Change]]:
        """For each row 0 or `NO_LABEL`, and what the rows bring."""
        y = np.where(np.isnan(amounts.values), NO_LABEL, 0)
        return y, [] if len(self) or y.all() else [Change(int(y.argmax()), "class", "", None)]

    def apply(self, change: Change) -> None:
        """Hear of the first label."""
        self._make_room(1)

    def state(self) -> dict[str, Any]:
        """JSON values."""
        *counts, unlabelled = self.counts.tolist()
        return {"counts": counts, "unlabelled": unlabelled, "has_negatives": self.has_negatives}

    def restore(self, state: Mapping[str, Any]) -> None:
        """Take over a state."""
        self.counts = np.array([*state["counts"], state["unlabelled"]], np.int64)
        self.has_negatives = state["has_negatives"]


def _as_floats(labels: Any) -> np.ndarray | None:
    """The labels, if they can be read all at once."""
    try:
        own = None if isinstance(labels, Labels) else label_cells(labels)
    except TypeError:
        return None
    if isinstance(own, pl.Series) and (own.dtype.is_numeric() or own.dtype == pl.String):
        floats = own.cast(pl.Float64, strict=False)
        return floats.to_numpy() if floats.null_count() == own.null_count() else None
    return own.astype(np.float64) if isinstance(own, np.ndarray) and own.dtype.kind in "iuf" else None


def _amount(label: Any) -> float:
    """Infinite for a label that is no number."""
    if label is None or (isinstance(label, str) and fold(label) in cells.PLACEHOLDERS):
        return math.nan
    try:
        value = cells.number(label)
    except ValueError:
        return math.inf
    return value if abs(value) < MAX_MAGNITUDE else math.inf
