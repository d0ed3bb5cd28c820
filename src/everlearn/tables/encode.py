"""Tables to batches. Nothing here changes the schema, so bad input leaves a model as it was."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from everlearn.errors import EverlearnError
from everlearn.tables import cells
from everlearn.tables.batch import BadCells, Batch
from everlearn.tables.containers import check_width
from everlearn.tables.kinds import CATEGORY, FEATURES, NUMBER, READERS, kind_of
from everlearn.tables.labels import check_classes, distinct_labels
from everlearn.tables.names import fold, match, quoted
from everlearn.tables.schema import UNSEEN, Change, Column, Schema
from everlearn.tables.table import SHORT_COLUMN, Cells, Table, distinct, first_rows


@dataclass
class Plan:
    """Where each column of a table goes."""

    source: np.ndarray  # for each slot, the column of `Table.numbers` that it copies, or 0
    absent: list[int]  # the slots that no column fills
    converted: list[tuple[int, Column]]  # by position: features that need more than a copy
    waiting: list[tuple[int, Column]]  # by position: columns that are new, or have had no value yet
    matched: int  # how many of the schema's features the table has


def plan_for(schema: Schema, names: tuple[Any, ...], n_numeric: int) -> Plan:
    """The plan for columns of these names, the first `n_numeric` of them of a numeric type."""
    if (names, n_numeric) in schema.plans:
        return schema.plans[names, n_numeric]
    check_width(len(names))
    plan = Plan(np.zeros(schema.width, np.intp), [], [], [], 0)
    filled = np.zeros(schema.width, bool)
    for position, name in enumerate(match(names, schema.columns)):
        column = schema.columns.get(name) or Column(name, schema.asked_kind(name))
        if column.slot is not None:
            plan.matched += 1
            filled[column.slot : column.slot + len(column.feature_names)] = True
            if column.kind == NUMBER and position < n_numeric:
                plan.source[column.slot] = position
            else:
                plan.converted.append((position, column))
        elif column.kind is None or column.kind in FEATURES or name not in schema.columns:
            plan.waiting.append((position, column))
    plan.absent = np.flatnonzero(~filled).tolist()
    return schema.remember((names, n_numeric), plan)


def encode(schema: Schema, table: Table, labels: Any = None) -> Batch:
    """Encode rows to be scored or, given their labels, to be learned. Rows with an empty label are left out."""
    if labels is None:
        return _Encoder(schema, table, learning=False).batch(None)
    values, places = distinct_labels(labels)
    if len(places) != len(table):
        raise EverlearnError(f"There are {len(table):,} rows but {len(places):,} labels.")
    if None in values:
        kept = np.flatnonzero(np.array([value is not None for value in values])[places])
        batch = encode(schema, table.take(kept), [values[place] for place in places[kept]])
        batch.bad_cells = [bad._replace(row=int(kept[bad.row])) for bad in batch.bad_cells]
        batch.unlabelled = len(table) - len(kept)
        return batch
    encoder = _Encoder(schema, table, learning=len(table) > 0)
    return encoder.batch(encoder.class_numbers(values, places))


class _Encoder:
    """Encodes one table, collecting the changes and the bad cells that it brings."""

    def __init__(self, schema: Schema, table: Table, learning: bool) -> None:
        self.schema, self.table, self.learning = schema, table, learning
        self.changes: list[Change] = []
        self.bad_cells: list[BadCells] = []

    def batch(self, y: np.ndarray | None) -> Batch:
        table = self.table
        plan = plan_for(self.schema, table.names, table.numbers.shape[1])
        if table.numbers.shape[1]:
            x = table.numbers.take(plan.source, axis=1)
        else:
            x = np.empty((len(table), self.schema.width))
        if plan.absent:
            x[:, plan.absent] = np.nan
        for position, column in plan.converted:
            values = self._convert(column, table.cells(position), 0, self.changes)
            x[:, column.slot : (column.slot or 0) + values.shape[1]] = values
        if self.learning and plan.waiting:
            x = self._with_arrivals(x, plan.waiting)
        cells.bound(x)
        self.changes.sort(key=lambda change: change.row)
        return Batch(x, y, self.schema.revision, self.changes, self.bad_cells)

    def class_numbers(self, labels: list[Any], places: np.ndarray) -> np.ndarray:
        numbers = self.schema.class_numbers
        if not all(label in numbers for label in labels):
            numbers = dict(numbers)
            for label, row in zip(labels, first_rows(places), strict=True):
                if label not in numbers:
                    numbers[label] = len(numbers)
                    self.changes.append(Change(row, "class", "", label))
            check_classes(list(numbers))
        return np.array([numbers[label] for label in labels], np.int64)[places]

    def _with_arrivals(self, x: np.ndarray, waiting: list[tuple[int, Column]]) -> np.ndarray:
        """Append the columns that get their first value here, ordered by that row and then by name."""
        unmet = [column for _, column in waiting if column.name not in self.schema.columns]
        check_width(len(self.schema.columns) + len(unmet))
        self.changes += [Change(0, "column", column.name, column.kind) for column in unmet]
        arrivals = []
        for position, column in waiting:
            own, kind, start = self.table.cells(position), column.kind, 0
            if kind is None:
                if (first := _first_value(own)) is None:
                    continue
                start, kind = first[0], self.table.kinds.get(column.name) or kind_of(first[1], self.table.typeless)
                self.changes.append(Change(start, "column", column.name, kind))
            if kind in FEATURES:
                categories: list[Change] = []
                values = np.full((len(x), len(FEATURES[kind])), np.nan)
                values[start:] = self._convert(Column(column.name, kind), own[start:], start, categories)
                if (known := np.isfinite(values).any(axis=1)).any():
                    arrivals.append((Change(int(known.argmax()), "feature", column.name, kind), categories, values))
        arrivals.sort(key=lambda arrival: (arrival[0].row, fold(arrival[0].column), arrival[0].column))
        for feature, categories, _ in arrivals:
            self.changes += [feature, *categories]
        return np.ascontiguousarray(np.hstack([x, *(values for *_, values in arrivals)])) if arrivals else x

    def _convert(self, column: Column, own: Cells, start: int, changes: list[Change]) -> np.ndarray:
        """The features of one column, (rows, features), whose cells begin at row `start`."""
        if column.kind == CATEGORY:
            return self._codes(column, own, start, changes)[:, None]
        if column.kind == NUMBER and isinstance(own, np.ndarray):
            return own[:, None]
        if column.kind == NUMBER and isinstance(own, pl.Series) and own.dtype == pl.String:
            parsed = own.cast(pl.Float64, strict=False)
            values = parsed.to_numpy(writable=True)[:, None]
            if parsed.null_count() > own.null_count():
                rows = (parsed.is_null() & own.is_not_null()).arg_true().to_numpy()
                values[rows] = self._read(column, own.gather(rows), start + rows)
            return values
        return self._read(column, own, np.arange(start, start + len(own)))

    def _codes(self, column: Column, own: Cells, start: int, changes: list[Change]) -> np.ndarray:
        values, places = distinct(own)
        codes = list(map(column.code, values))
        if self.learning and UNSEEN in codes:
            grown = Column(column.name, CATEGORY, None, list(column.categories))
            for place, row in enumerate(first_rows(places)):
                if codes[place] == UNSEEN:
                    codes[place] = grown.code(values[place])
                if codes[place] == UNSEEN:
                    codes[place] = len(grown.categories)
                    grown.add(cells.category(values[place]) or "")
                    changes.append(Change(start + row, "category", column.name, grown.categories[-1]))
        return np.array(codes, np.float64)[places]

    def _read(self, column: Column, own: Cells, rows: np.ndarray) -> np.ndarray:
        """Read each different cell once."""
        kind = column.kind or NUMBER
        endings, read = READERS[kind]
        values, places = distinct(own)
        features, bad = np.full((len(values), len(endings)), np.nan), np.zeros(len(values), bool)
        for place, value in enumerate(values):
            try:
                features[place] = read(value)
            except EverlearnError as error:
                raise EverlearnError(f"Column {quoted(column.name)}: {error}") from None
            except ValueError:
                bad[place] = True
        if bad.any():
            at = rows[bad[places]]
            self.bad_cells.append(BadCells(column.name, kind, len(at), int(at[0]), values[bad.argmax()]))
        return features[places]


def _first_value(own: Cells) -> tuple[int, Any] | None:
    """The first cell that is not blank, and its row."""
    if isinstance(own, np.ndarray):
        row = int(np.isfinite(own).argmax())
        return (row, own[row]) if np.isfinite(own[row]) else None
    if len(own) > SHORT_COLUMN and not cells.is_blank(own[0]):
        return 0, own[0]
    values, places = distinct(own)
    place = next((place for place, value in enumerate(values) if not cells.is_blank(value)), None)
    return None if place is None else (first_rows(places)[place], values[place])
