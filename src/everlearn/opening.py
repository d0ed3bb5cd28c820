"""A model's first rows, kept as they came until there are enough of them to settle the columns' kinds.

A file's leading rows are read before any is learned. Rows from a program may come one at a time, and must be learned at
once, so their kinds are a guess on too little. The guess is made again as rows come, and if it changes, the model
learns them anew. The outcome is that of a model which had them all together.
"""

from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np

from everlearn.batch import Batch
from everlearn.errors import EverlearnError
from everlearn.schema import Schema
from everlearn.tables import cells
from everlearn.tables.column import Change
from everlearn.tables.containers import from_columns
from everlearn.tables.kinds import IGNORED, TARGET, WEIGHT
from everlearn.tables.limits import LEADING_ROWS
from everlearn.tables.table import Table, as_list
from everlearn.targets.labels import Label, Labels
from everlearn.targets.numbers import Amounts

_MOST_CHARACTERS, _A_CELL = 8_000_000, 20  # of JSON in the model file: in all, and about what a number takes
_EVERY_ROW = 32  # up to here each row is worth a new guess; then the guesses thin out, as each reads all rows
_GUESSES_A_DOUBLING = 2

Rows = tuple[Table, Labels | Amounts, np.ndarray | None, np.ndarray, np.ndarray | None]  # as `Schema.encode` takes them


@dataclass
class Opening:
    """The rows as JSON values, by column. Columns that the user ignores are not kept."""

    columns: dict[str, list[str | float | None]] = field(default_factory=dict)
    categorical: list[str] = field(default_factory=list)  # the columns that came in a categorical type
    labels: list[Label | None] = field(default_factory=list)
    weights: list[float] = field(default_factory=list)
    observed: list[int] = field(default_factory=list)  # the rows that were only observed
    arrivals: list[int] = field(default_factory=list)  # the row from which each used column was learned
    characters: int = 0  # of the texts
    past: np.ndarray = field(default_factory=lambda: np.zeros((0, 0), np.float32))  # their features of history

    def has_room(self, max_rows: int | None, more_rows: int = 0, more_columns: int = 0) -> bool:
        """Whether the kinds are still in doubt, and the rows may be kept."""
        rows = len(self.labels) + more_rows
        size = self.characters + _A_CELL * rows * (len(self.columns) + more_columns)
        return rows < LEADING_ROWS and (max_rows is None or rows <= max_rows) and size <= _MOST_CHARACTERS

    def add(self, schema: Schema, table: Table, labels: Labels | Amounts, learned: Batch) -> bool:
        """Keep rows that have just been learned. Returns whether it is time for a new guess."""
        before, after = len(self.labels), len(self.labels) + len(table)
        given = [*table.numbers.T.tolist(), *map(as_list, table.others)]
        for name, column, own in zip(table.names, schema.encoder.placement(table.names).columns, given, strict=True):
            if column.kind not in (IGNORED, TARGET, WEIGHT):
                if column.name not in self.columns:
                    self.columns[column.name] = [None] * before
                for cell in map(cells.plain, own):
                    self.columns[column.name].append(cell)
                    self.characters += len(cell) if type(cell) is str else 0
                if name in table.categorical:
                    self.categorical = sorted({*self.categorical, column.name})
        for own in self.columns.values():
            if len(own) < after:
                own += [None] * (after - len(own))
        self.labels += labels.cells()
        past = schema.past(learned)  # a history that has started anew has other features
        earlier = self.past if self.past.shape == (before, past.shape[1]) else np.full((before, past.shape[1]), np.nan)
        self.past = np.vstack([earlier, past], dtype=np.float32)
        self.observed += [] if learned.observed is None else (before + np.flatnonzero(learned.observed)).tolist()
        self.weights += [1.0] * len(table) if learned.weights is None else learned.weights.tolist()
        self.arrivals += [before + row for row in _arrivals(learned)]
        gap = 1 if before < _EVERY_ROW else 2 ** (before.bit_length() - 1) // _GUESSES_A_DOUBLING
        return before > 0 and after // gap > before // gap

    def second_guess(self, schema: Schema, later: Rows | None = None) -> tuple[Schema, list[Batch]] | None:
        """A new schema and the batches for it to learn, if the rows together mean something else than they did apart.

        `later` rows have been accepted and are yet to be learned, so the new kinds must suit them too.
        """
        table = from_columns(list(self.columns), list(self.columns.values()), len(self.labels))
        weights = None if set(self.weights) == {1.0} else np.array(self.weights)
        trial = _like(schema)
        try:
            table = replace(table, categorical=self.categorical)
            observed = np.isin(np.arange(len(table)), self.observed) if self.observed else None
            trial.learn(batch := trial.encode(table, self.labels, weights, self.past, observed))
            if repr(trial.state()) == repr(schema.state()) and _arrivals(batch) == self.arrivals:
                return None
            batches = [batch, trial.encode(*later)] if later else [batch]
        except EverlearnError:  # rows that were accepted stay learned
            return None
        self.arrivals = _arrivals(batch)
        return _like(schema), batches

    def state(self) -> dict[str, Any]:
        """JSON values."""
        return asdict(self)


def _arrivals(batch: Batch) -> list[int]:
    return [change.row for change in batch.changes if change.what == "feature"]


def _like(schema: Schema) -> Schema:
    """A schema that knows the same names and what the user said of them, and takes no batch of the other's."""
    fresh = Schema(schema.encoder.asked, schema.encoder.rich, schema.revision + 1, schema.task, schema.entities)
    fresh.target_column, fresh.weight_column = schema.target_column, schema.weight_column
    if not schema.predicts_numbers:
        fresh.classes.declared = schema.classes.declared
    for name in schema.encoder.columns:
        fresh.apply(Change(0, "column", name, schema.encoder.asked_kind(name)))
    return fresh
