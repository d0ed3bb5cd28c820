"""A prepared data set, and how one is found in a folder."""

import re
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import polars as pl

from everlearn.errors import EverlearnError
from everlearn.methods.base import Layout
from everlearn.papers.data.columns import DAY, TARGET, coded
from everlearn.tables.files.read import naming, read_blocks
from everlearn.tables.files.source import ReadOptions, Source
from everlearn.tables.names import unique_names

_FEWEST_ROWS = 200


@dataclass(frozen=True)
class Dataset:
    """Numbers, and the classes 0 and 1."""

    name: str
    x: np.ndarray
    y: np.ndarray
    days: np.ndarray | None  # each row's weekday, if the data set has them
    origin: str  # the files it was made from
    paper_rows: int

    @property
    def share(self) -> float:
        """Its size as a share of the paper's."""
        return len(self.y) / self.paper_rows

    @property
    def is_sample(self) -> bool:
        """Whether it has clearly fewer rows than the paper's."""
        return self.share < 0.99

    @property
    def title(self) -> str:
        """The name under which results appear."""
        return f"{self.name} (sample)" if self.is_sample else self.name

    @property
    def layout(self) -> Layout:
        """Its columns, named by their number."""
        columns = self.x.shape[1]
        return Layout(tuple(map(str, range(columns))), (False,) * columns, 2)

    def checksum(self) -> int:
        """Changes with any value."""
        parts = (part for part in (self.x, self.y, self.days) if part is not None)
        return zlib.crc32(repr([(part.shape, zlib.crc32(part.data)) for part in parts]).encode())


@dataclass(frozen=True)
class Recipe:
    """Where a data set comes from. `prepare` turns one file's name and table into features and a `TARGET` column."""

    name: str
    paper_rows: int
    published: Sequence[str]  # file names without their endings, in the order of joining
    sample: str  # the one file that stands in for them
    download: str
    prepare: Callable[[str, pl.DataFrame], pl.DataFrame]
    options: ReadOptions = field(default_factory=ReadOptions)
    draw: bool = False  # whether the paper's rows are a random draw from more

    def files(self, available: Sequence[str]) -> list[str]:
        """The published files if all are available, else the sample, else none."""
        by_name = _by_name(available)
        for names in (self.published, [self.sample]):
            if all(_key(name) in by_name for name in names):
                return [by_name[_key(name)] for name in names]
        return []

    def missing(self, available: Sequence[str]) -> list[str]:
        """The published files that are not available."""
        return [f"{name}.csv" for name in self.published if _key(name) not in _by_name(available)]

    def advice(self, available: Sequence[str]) -> str:
        """What is missing, and where to get it."""
        return f"{self.name} needs {', '.join(self.missing(available))}, from {self.download}"

    def load(self, files: Sequence[str]) -> Dataset:
        """Read, prepare and join the files. Columns still holding text are numbered in sorted order."""
        tables = [self._prepared(file) for file in files]
        for file, table in zip(files, tables, strict=True):
            if table.columns != tables[0].columns:
                raise EverlearnError(f"{file}: its columns differ from those of {files[0]}.")
        table = pl.concat(tables, how="vertical_relaxed")
        if table.height < _FEWEST_ROWS or table[TARGET].n_unique() < 2:
            raise EverlearnError(f"{files[0]}: {self.name} needs both classes, and {_FEWEST_ROWS} usable rows or more.")
        if self.draw and table.height > self.paper_rows:
            table = table[np.sort(np.random.default_rng(0).choice(table.height, self.paper_rows, replace=False))]
        x = coded(table.drop(TARGET, DAY, strict=False)).cast(pl.Float64).to_numpy(order="c", writable=True)
        days = table[DAY].to_numpy() if DAY in table.columns else None
        origin = Path(files[0]).name if len(files) == 1 else f"{len(files)} published files"
        return Dataset(
            self.name, x, table[TARGET].cast(pl.Int64).to_numpy(writable=True), days, origin, self.paper_rows
        )

    def _prepared(self, file: str) -> pl.DataFrame:
        source = Source(file, self.options)
        with naming(source):
            table = pl.concat([pl.DataFrame(block) for block in read_blocks(source)], how="diagonal_relaxed")
            table.columns = unique_names(table.columns)
            return self.prepare(_key(Path(file).name), table)


def _key(name: str) -> str:
    """Copies of a file differ in letter case, punctuation and endings."""
    return re.sub(r"[\W_]", "", name.partition(".")[0]).lower()


def _by_name(files: Sequence[str]) -> dict[str, str]:
    return {_key(Path(file).name): file for file in reversed(files)}
