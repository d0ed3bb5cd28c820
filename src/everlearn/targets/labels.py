"""Labels in any container and spelling: `Benign` and ` BENIGN` are one class, as are `1`, `"1.0"` and `True`."""

import re
from collections.abc import Sequence
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from everlearn.errors import EverlearnError
from everlearn.tables.cells import SHEET_ERRORS, TRUTH, is_blank
from everlearn.tables.containers import is_pandas, pandas_cells
from everlearn.tables.distinct import distinct
from everlearn.tables.names import fold, quoted, spelling_in, tidy
from everlearn.tables.table import Cells, Table

Label = str | int | float | bool
# `None`, `NA` and `-` are left out, as each names a class in some data. CICFlowMeter writes the last two.
_NO_LABEL = SHEET_ERRORS | {"", "?", "nan", "<na>", "\\n", "unlabelled", "unlabeled", "no label", "needmanuallabel"}
_DASH = "-"
_WHOLE = re.compile(r"([+-]?(?:0|[1-9]\d{0,17}))(?:\.0*|,00?)?")
_FRACTION = re.compile(r"-?\d+\.\d+")


class Labels(NamedTuple):
    """The labels of some rows."""

    values: list[Label | None]  # None stands for no label
    places: np.ndarray  # of each row's label among the values

    @property
    def rows(self) -> int:
        """How many there are."""
        return len(self.places)

    def take(self, rows: np.ndarray | slice) -> Labels:
        """Those of some of the rows."""
        return Labels(self.values, self.places[rows])

    def without(self, rows: np.ndarray | list[int]) -> Labels:
        """The same, but with no label in these rows."""
        values, places = [*self.values, None], self.places.copy()
        places[rows] = len(self.values)
        used, places = np.unique(places, return_inverse=True)
        return Labels([values[place] for place in used], places)

    def are_sorted(self) -> bool:
        """Whether there are several labels, and each comes in one run."""
        return 0 < int(np.count_nonzero(np.diff(self.places))) < len(self.values)

    def cells(self) -> list[Label | None]:
        """One for each row."""
        return [self.values[place] for place in self.places.tolist()]


def read_labels(labels: Any) -> Labels:
    """Labels in any container."""
    if isinstance(labels, Labels):
        return labels
    try:
        values, places = distinct(label_cells(labels))
    except TypeError:
        raise EverlearnError("y must hold one label for each row: a text, a number or a truth value.") from None
    return Labels([plain_label(value) for value in values], places)


def file_labels(cells: Cells, as_text: bool) -> Labels:
    """A file's labels, without padding. Where the format has only text, a label that is written as a number is one."""
    values, places = read_labels(cells)
    return Labels([value if value is None else _typed(value, as_text) for value in values], places)


def without_fillers(labels: Labels, table: Table, target: str | None) -> Labels:
    """A dash is no label in a row that is mostly dashes, such as a flow log writes for a quiet interval."""
    dashes = [place for place, label in enumerate(labels.values) if _is_dash(label)]
    if not dashes or len(labels.places) != len(table):
        return labels
    own = spelling_in(table.names, target) if target else None
    rows = np.flatnonzero(np.isin(labels.places, dashes))
    texts = zip(table.names[table.numbers.shape[1] :], table.take(rows).others, strict=True)
    filled = np.zeros(len(rows), np.int64)
    for values, places in (distinct(cells) for name, cells in texts if name != own):
        filled += np.array(list(map(_is_dash, values)), bool)[places]
    return labels.without(rows[2 * filled >= max(1, len(table.names) - (own is not None))])


def without_placeholders(labels: Labels, known: Sequence[Label]) -> Labels:
    """Among classes that are all numbers or truth values, `NULL`, `NA` or a dash is how an exporter writes a gap."""
    gaps = [place for place, own in enumerate(labels.values) if isinstance(own, str) and is_blank(own)]
    if not gaps:
        return labels
    others = [*known, *(own for place, own in enumerate(labels.values) if own is not None and place not in gaps)]
    is_numbered = others and all(label_key(own).removeprefix("-").isdigit() for own in others)
    return labels.without(np.flatnonzero(np.isin(labels.places, gaps))) if is_numbered else labels


def plain_label(value: Any) -> Label | None:
    """The label as a value that JSON keeps exactly, or None if it says that there is none."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, bytes):  # Parquet's text that is not marked as such
        value = value.decode(errors="backslashreplace")
    if isinstance(value, Decimal):
        value = int(value) if value.is_finite() and value == int(value) else float(value)
    if isinstance(value, str):
        return None if fold(value) in _NO_LABEL else value
    if value is None or isinstance(value, int | float):
        return None if value != value else value
    raise EverlearnError(f"A label must be a text, a number or a truth value, not {quoted(value)}.")


def label_key(label: Label) -> str:
    """What the spellings of one class share. KDD Cup's labels end in a period, and its successors' do not."""
    if whole := _WHOLE.fullmatch(text := fold(str(label))):
        return str(int(whole[1]))
    return TRUTH.get(text := text.removesuffix(".") or text, text)


def label_array(labels: Sequence[Label]) -> np.ndarray:
    """An array in which each label keeps its type."""
    return np.array(labels, None if len(set(map(type, labels))) == 1 else object)


def label_series(labels: list[Label]) -> pl.Series:
    """Labels in their own type, or as text if their types differ."""
    return pl.Series(labels if len(set(map(type, labels))) == 1 else list(map(str, labels)))


def _is_dash(cell: Any) -> bool:
    return isinstance(cell, str) and cell.strip() == _DASH


def _typed(label: Label, as_text: bool) -> Label:
    text = tidy(str(label))
    if as_text and (whole := _WHOLE.fullmatch(text)):
        return int(whole[1])
    if as_text and _FRACTION.fullmatch(text) and repr(float(text)) == text:
        return float(text)
    return text if isinstance(label, str) else label


def label_cells(labels: Any) -> Cells:
    """The labels as one column. Raises TypeError if they are none."""
    if isinstance(labels, list | pl.Series):
        return labels
    if is_pandas(labels, "Series") and not (isinstance(labels.dtype, np.dtype) and labels.dtype.kind in "iuf"):
        return pandas_cells(labels)
    if hasattr(labels, "null_count") and hasattr(labels, "to_pylist") and not hasattr(labels, "columns"):
        return labels.to_pylist()
    array = np.array(labels, object) if isinstance(labels, tuple) else np.asarray(labels)
    if array.ndim == 0 or array.size != len(array):
        raise TypeError
    return array.reshape(-1)
