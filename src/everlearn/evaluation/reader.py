"""Files or frames as encoded chunks, for any number of contestants."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from everlearn.batch import Batch
from everlearn.errors import EverlearnError
from everlearn.evaluation.setup import Setup
from everlearn.feed import Feed, suggests_number
from everlearn.monitor.leaks import LeakWatch
from everlearn.schema import Schema
from everlearn.tables.containers import as_table, is_nameless, is_pandas, pandas_cells
from everlearn.tables.distinct import distinct
from everlearn.tables.files.number_style import plain_writer
from everlearn.tables.files.read import naming, read_blocks
from everlearn.tables.files.source import column_of, names_of
from everlearn.tables.kinds import IGNORED
from everlearn.tables.limits import LEADING_ROWS
from everlearn.tables.names import find, listed, unique_names
from everlearn.tables.table import Cells, Table
from everlearn.targets.labels import label_cells
from everlearn.targets.target import NO_LABEL

CHUNK_ROWS = 20_000


class Chunk(NamedTuple):
    """Rows of one file or frame."""

    batch: Batch
    source: int
    numbers: np.ndarray  # of the rows in their source, unlabelled ones counted
    cells: dict[str, tuple[list[Any], np.ndarray]]  # of the period and time columns: values, and each row's place


class Reader:
    """Reads the data once. The period and time columns are features only if given a kind, but for a forecast's time."""

    def __init__(self, setup: Setup, note: Callable[[str], None]) -> None:
        self.setup, self._note, self.leaks = setup, note, LeakWatch()
        self.schema = Schema(setup.kinds, setup.rich, task=setup.task)
        if isinstance(setup.target, str):
            self.schema.name_target(setup.target)
        takes_time = setup.rich and self.schema.predicts_numbers  # a forecast needs its calendar
        for name in setup.ordering_columns:
            if not (takes_time and name == setup.time) and not self.schema.encoder.asked_kind(name):
                self.schema.encoder.declare(name, IGNORED)
        self.names = list(setup.files) or [f"frame {number + 1}" for number in range(len(setup.frames))]
        self.column_order: list[str] = []  # as in the first frame
        self.share = 0.0  # of the input that has been read

    def __iter__(self) -> Iterator[Chunk]:
        for batch, source, numbers, cells in self._files() if self.setup.files else self._frames():
            self.schema.learn(batch)
            if (labelled := np.asarray(batch.y) != NO_LABEL).any():
                batch = batch.labelled()
                if not self.schema.predicts_numbers:
                    self.leaks.watch(batch.x, np.asarray(batch.y))
                cells = {name: _only_used(values, places[labelled]) for name, (values, places) in cells.items()}
                yield Chunk(batch, source, numbers[labelled], cells)
        if not len(self.schema.target):
            raise EverlearnError("There is nothing to evaluate: no row has a label.")
        if not self.schema.encoder.used:
            raise EverlearnError("No column is left to learn from. Giving one a kind makes it a feature.")

    def suggests_number(self) -> bool:
        """Whether the first labels plainly measure something. A pipe cannot be looked into."""
        setup = self.setup
        if setup.frames:
            table, is_named = as_table(frame := setup.frames[0]), isinstance(setup.target, str)
            if is_named and not find(setup.target, unique_names(table.names)):
                return False
            try:
                first = label_cells(_column(frame, table, setup.target) if is_named else setup.target)[:LEADING_ROWS]
            except TypeError:  # which reading them will put into words
                return False
            return suggests_number(lambda cells: cells, first, table, setup.target if is_named else "")
        if setup.files[0] in ("-", "/dev/stdin") or not Path(setup.files[0]).is_file():
            return False
        with naming(source := Feed(self, setup.options, lambda _: None).source(setup.files[0])):
            leading = next(read_blocks(source))[:LEADING_ROWS]
        first = column_of(leading, setup.target)
        return suggests_number(plain_writer(source, setup.target, first), first, leading, setup.target)

    def _files(self) -> Iterator[Chunk]:
        setup, feed = self.setup, Feed(self, self.setup.options, self._note)
        for number, path in enumerate(setup.files):
            source, done = feed.source(path), 0
            unmet = [name for name in setup.kinds if not find(name, self.schema.encoder.columns)]
            for batch, _, block, *_ in feed.lessons(source, [*unmet, *setup.ordering_columns]):
                self.share = (number + (source.progress() or 0)) / len(setup.files)
                cells = {name: distinct(column_of(block, name)) for name in setup.ordering_columns}
                yield Chunk(batch, number, done + np.arange(len(batch)), cells)
                done += len(batch)

    def _frames(self) -> Iterator[Chunk]:
        setup = self.setup
        for number, frame in enumerate(setup.frames):
            table = as_table(frame)
            names = unique_names(table.names)
            self.column_order = self.column_order or names
            named = [setup.target] if isinstance(setup.target, str) else []
            wanted = [*named, *setup.ordering_columns, *(() if number else setup.kinds)]
            if unknown := [name for name in wanted if not find(name, names)]:
                raise EverlearnError(f"There is no column {listed(unknown)}. The columns are {listed(names, 200)}.")
            labels = self.schema.target.read(_column(frame, table, setup.target) if named else setup.target)
            if labels.rows != len(table):
                raise EverlearnError(f"There are {len(table):,} rows but {labels.rows:,} labels.")
            self.schema.encoder.settle(table, {})
            cells = {name: distinct(_column(frame, table, name)) for name in setup.ordering_columns}
            for start in range(0, len(table), CHUNK_ROWS):
                batch = self.schema.encode(table.part(rows := slice(start, start + CHUNK_ROWS)), labels.take(rows))
                self.share = (number + (start + len(batch)) / len(table)) / len(setup.frames)
                for bad in batch.bad_cells:
                    self._note(str(bad._replace(row=start + bad.row)))
                own = {name: (values, places[rows]) for name, (values, places) in cells.items()}
                yield Chunk(batch, number, start + np.arange(len(batch)), own)


def _column(frame: Any, table: Table, name: str) -> Cells:
    """One of the table's columns. Numbers come from the frame if it has them, as a table makes whole ones floats."""
    names = unique_names(table.names)
    place = names.index(name := find(name, names) or name)
    if place < table.numbers.shape[1] and not is_nameless(frame):
        if is_pandas(frame, "DataFrame"):
            if name in (given := unique_names(frame.columns)):
                return pandas_cells(frame.iloc[:, given.index(name)])
        elif name in unique_names(names_of(block := list(frame) if isinstance(frame, tuple) else frame)):
            return column_of(block, name)
    return table.cells(place)


def _only_used(values: list[Any], places: np.ndarray) -> tuple[list[Any], np.ndarray]:
    used, places = np.unique(places, return_inverse=True)
    return [values[place] for place in used], places
