"""A target that is a number."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from everlearn.errors import EverlearnError
from everlearn.tables import cells
from everlearn.tables.column import Change
from everlearn.tables.distinct import distinct
from everlearn.tables.limits import MAX_MAGNITUDE
from everlearn.tables.names import fold, quoted
from everlearn.tables.table import Cells, as_list
from everlearn.targets.labels import Labels, label_cells, plain_label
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
    own = labels.cells() if isinstance(labels, Labels) else _cells_of(labels)
    if (values := _as_floats(own)) is None:
        different, places = distinct(own)
        values = np.array(list(map(_amount, different)), np.float64)[places]
    if (is_bad := np.abs(values) > MAX_MAGNITUDE).any():
        cell = as_list(own[(row := int(is_bad.argmax())) : row + 1])[0]
        subject = f"the target {quoted(column)}" if column else "The target"
        hint = " Write decimals with a point." if "," in str(cell) else " Leave it empty for no label." * bool(column)
        raise EverlearnError(
            f"{subject} must be a finite number, but row {first_row + row + 1:,} has {quoted(cell)}.{hint}"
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


def _cells_of(labels: Any) -> Cells:
    try:
        own = label_cells(np.ma.filled(labels.astype(np.float64), np.nan) if np.ma.isMaskedArray(labels) else labels)
        hash(tuple(own) if isinstance(own, list) else None)
    except TypeError:
        raise EverlearnError("y must hold one number for each row.") from None
    return own / np.timedelta64(1, "s") if isinstance(own, np.ndarray) and own.dtype.kind == "m" else own


def _as_floats(own: Cells) -> np.ndarray | None:
    """The labels, if they can be read all at once."""
    if isinstance(own, pl.Series) and (own.dtype.is_numeric() or own.dtype == pl.String):
        floats = own.cast(pl.Float64, strict=False)
        return floats.to_numpy() if floats.null_count() == own.null_count() else None
    return own.astype(np.float64) if isinstance(own, np.ndarray) and own.dtype.kind in "iuf" else None


def _amount(label: Any) -> float:
    """Infinite for a label that is no number."""
    if cells.is_gap(label) or label != label or (isinstance(label, str) and _is_placeholder(label)):
        return math.nan
    try:
        value = cells.number(label)
    except ValueError:
        return math.inf
    return value if abs(value) < MAX_MAGNITUDE else math.inf


def _is_placeholder(text: str) -> bool:
    return fold(text) in cells.PLACEHOLDERS or plain_label(text) is None
