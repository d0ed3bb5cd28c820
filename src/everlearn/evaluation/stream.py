"""The rows in the order of evaluation, cut into periods."""

import tempfile
from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import pairwise
from pathlib import Path

import numpy as np

from everlearn.batch import Batch
from everlearn.errors import EverlearnError
from everlearn.evaluation.reader import Chunk, Reader
from everlearn.evaluation.replay import Replay
from everlearn.evaluation.row_count import rough_row_count
from everlearn.evaluation.setup import MAX_PERIODS, Setup
from everlearn.evaluation.spool import Spool, sort_key
from everlearn.schema import Schema
from everlearn.tables.cells import category
from everlearn.tables.containers import as_table
from everlearn.tables.kinds import TIMES
from everlearn.tables.names import quoted, unique_names
from everlearn.targets.labels import Labels
from everlearn.targets.numbers import Amounts

_EQUAL_PERIODS = 10
_SHORTEST_EQUAL_PERIOD = 20
_Marked = tuple[Batch, np.ndarray]  # beside each row its number, or the mark of its period's name


class Stream:
    """Yields batches, each beside the number of its period. A new model can learn them all in order."""

    def __init__(self, setup: Setup, note: Callable[[str], None]) -> None:
        self.setup, self.reader = setup, Reader(setup, note)
        self.schema: Schema = self.reader.schema  # runs ahead of the contestants
        self.period_names: list[str] = []
        self._marks: dict[str, int] = {}
        several = len(self.reader.names) > 1 and setup.time is None
        self._by_name = isinstance(setup.period, str) or (setup.period is None and several)
        self._rows: int | None = None

    def __iter__(self) -> Iterator[tuple[Batch, int]]:
        met: list[int] = []
        for batch, marks in self._marked():
            marks = marks if self._by_name else self._by_row_count(marks)
            for start, stop in pairwise([0, *(np.flatnonzero(np.diff(marks)) + 1).tolist(), len(batch)]):
                if not met or marks[start] != met[-1]:
                    self._open_period(int(marks[start]), met)
                yield batch.part(start, stop), len(met) - 1

    def _open_period(self, mark: int, met: list[int]) -> None:
        name = list(self._marks)[mark] if self._by_name else str(len(met) + 1)
        if mark in met:
            raise EverlearnError(
                f"Period {quoted(name)} of column {quoted(self.setup.period)} comes again after "
                f"{quoted(self.period_names[-1])}. A period's rows must be together: order them with --time COL."
            )
        if len(met) == MAX_PERIODS:
            raise self._too_many()
        met.append(mark)
        self.period_names.append(name)

    def _too_many(self) -> EverlearnError:
        return EverlearnError(
            f"The period {quoted(self.setup.period)} gives more than {MAX_PERIODS} periods, which is the limit. "
            "Use a coarser column or a larger row count."
        )

    def _by_row_count(self, numbers: np.ndarray) -> np.ndarray:
        rows = self._rows or 0
        if self.setup.period is not None:
            if rows > 1.1 * MAX_PERIODS * int(self.setup.period):  # with room for a rough count
                raise self._too_many()
            return numbers // int(self.setup.period)
        size = max(int(float(f"{rows / _EQUAL_PERIODS:.2g}")), _SHORTEST_EQUAL_PERIOD)
        return np.minimum(numbers // size, max(round(rows / size) - 1, 0))

    def _marked(self) -> Iterator[_Marked]:
        setup = self.setup
        if not self._by_name and len(self.reader.names) == 1:
            self._rows = rough_row_count(setup.files[0]) if setup.files else len(as_table(setup.frames[0]))
        if setup.time is not None or (setup.period is None and not self._by_name and self._rows is None):
            yield from self._spooled()
            return
        source = before = last = 0
        for chunk in self.reader:
            if chunk.source != source:
                source, before = chunk.source, last
            last = before + int(chunk.numbers[-1]) + 1
            yield chunk.batch, self._name_marks(chunk) if self._by_name else before + chunk.numbers

    def _name_marks(self, chunk: Chunk) -> np.ndarray:
        if isinstance(self.setup.period, str):
            values, places = chunk.cells[self.setup.period]
            names = [category(value) or "(empty)" for value in values]
        else:
            names, places = [self._source_periods[chunk.source]], np.zeros(len(chunk.batch), np.intp)
        marks = np.array([self._marks.setdefault(name, len(self._marks)) for name in names])
        if len(self._marks) > MAX_PERIODS:
            raise self._too_many()
        return marks[places]

    @cached_property
    def _source_periods(self) -> list[str]:
        """The name of each file's or frame's period. Past the limit on periods, neighbours share one."""
        names = unique_names(Path(name).name for name in self.reader.names)
        size = -(-len(names) // MAX_PERIODS)
        groups = (names[start : start + size] for start in range(0, len(names), size))
        return [group[0] if len(group) == 1 else f"{group[0]} to {group[-1]}" for group in groups for _ in group]

    def _spooled(self) -> Iterator[_Marked]:
        """Read everything, then encode it anew in order of time, so that nothing is known before its first row."""
        with tempfile.TemporaryFile() as file:
            spool, columns = Spool(file), []
            for chunk in self.reader:
                spool.add(chunk.batch.x)
                unused = np.zeros(len(chunk.batch), np.int8)
                marks = self._name_marks(chunk) if self._by_name else unused
                columns.append((chunk.batch.y, marks, self._times(chunk) if self.setup.time else unused))
            y, marks, times = map(np.concatenate, zip(*columns, strict=True))
            labels = None if self.schema.predicts_numbers else Labels([*self.schema.classes.met], y)
            replay, self._rows, done = Replay(self.schema), len(y), 0
            self.schema = replay.schema
            for rows, x in spool.replay(np.argsort(times, kind="stable")):
                batch = replay.learn(x, labels.take(rows) if labels else Amounts(x[:, 0]))
                yield batch, marks[rows] if self._by_name else done + np.arange(len(rows))
                done += len(rows)

    def _times(self, chunk: Chunk) -> np.ndarray:
        name = self.setup.time or ""
        day_first = TIMES.get(self.schema.encoder.asked_kind(name) or "")
        values, places = chunk.cells[name]
        where = f"{self.reader.names[chunk.source]}: column {quoted(name)}"
        try:
            times = np.array([sort_key(value, day_first) for value in values])[places]
        except EverlearnError as error:
            raise EverlearnError(f"{where}: {error}") from None
        if len(bad := np.flatnonzero(np.isnan(times))):
            cell, row = quoted(values[places[bad[0]]]), chunk.numbers[bad[0]] + 1
            raise EverlearnError(f"{where} cannot order the rows: {cell}, in row {row:,}, is no time or number.")
        return times
