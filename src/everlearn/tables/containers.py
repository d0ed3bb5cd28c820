"""Polars, pandas, Arrow, NumPy and lists of dicts as tables."""

import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from everlearn.errors import EverlearnError
from everlearn.tables.limits import EXACT_WHOLES, MAX_COLUMNS
from everlearn.tables.names import find, quoted
from everlearn.tables.records import NESTED, are_spelled_alike, columns_of, fields_of, flatten, respelled
from everlearn.tables.table import SHORT_COLUMN, Table, as_records, compacted, is_forked, nameless_column

_PIECE_CELLS = 3_000_000
_PLAIN_NUMBERS = {int, float, type(None), np.float64, np.float32, np.int64, np.int32}
_WIDE_NUMBERS = (pl.UInt64, pl.Int128, pl.UInt128, pl.Decimal, pl.Duration)  # these share no NumPy type


def as_table(data: Any, known: Iterable[str] = ()) -> Table:
    """Rows in any container. Columns without names are called "0", "1" and so on. `known` is as for `from_records`."""
    if isinstance(data, Table):
        return data
    if isinstance(data, pl.DataFrame):
        return _from_polars(data)
    if is_pandas(data, "DataFrame"):
        return _from_pandas(data)
    if isinstance(data, pl.LazyFrame):
        return _from_polars(data.collect())
    if is_records(data):
        return from_records(data, known)
    if hasattr(data, "toarray"):
        raise EverlearnError("Sparse input is not supported. Pass a dense array: X.toarray().")
    if isinstance(data, Mapping):
        raise EverlearnError("Expected rows, not one dict. Put it in a list, or use the methods that end in _one.")
    return _from_array(data) if is_nameless(data) else _from_polars(pl.DataFrame(data))


def with_exact_keys(data: Any, keys: Collection[str]) -> Any:
    """The same rows, with the long whole numbers of these columns as text, since a table holds numbers as floats."""
    if isinstance(data, pl.DataFrame):
        wide = [own for own in data if own.dtype in (pl.Int64, *_WIDE_NUMBERS[:3]) and find(own.name, keys)]
        return data.with_columns(own.cast(pl.String) for own in wide if not (own.abs() < EXACT_WHOLES).all())
    if is_pandas(data, "DataFrame"):
        wide = [name for name, dtype in data.dtypes.items() if dtype.kind in "iu" and find(str(name), keys)]
        return data.astype({name: "string" for name in wide if data[name].abs().ge(EXACT_WHOLES).any(axis=None)})
    if is_records(data):
        long = {key for row in data for key in keys if type(row) is dict and _is_long(row.get(key))}
        return [row | {key: str(row[key]) for key in long if _is_long(row.get(key))} for row in data] if long else data
    return data


def _is_long(cell: Any) -> bool:
    return type(cell) is int and abs(cell) >= EXACT_WHOLES


def in_pieces(data: Any, to_table: Callable[[Any], Table]) -> Iterator[Table]:
    """The rows as one table or more, each small enough that its memory serves the next."""
    whole = data if isinstance(data, pl.DataFrame) else to_table(data)
    size = _PIECE_CELLS // max(whole.width if isinstance(whole, pl.DataFrame) else len(whole.names), 1)
    if len(whole) <= size:
        yield to_table(whole)
        return
    for rows in (slice(start, start + size) for start in range(0, len(whole), size)):
        yield to_table(whole[rows]) if isinstance(whole, pl.DataFrame) else whole.part(rows)


def frame_names(data: Any) -> list[Any]:
    """A frame's columns before nested cells are flattened. Other containers give none."""
    if isinstance(data, pl.LazyFrame):
        return data.collect_schema().names()
    return list(getattr(data, "column_names" if hasattr(type(data), "column_names") else "columns", ()))


def is_nameless(data: Any) -> bool:
    """Whether the container knows its columns only by position."""
    is_frame = hasattr(data, "__arrow_c_stream__") and not hasattr(type(data), "dtype")  # a lone column has a dtype
    return not (is_frame or isinstance(data, Table | pl.LazyFrame) or is_records(data))


def is_pandas(data: Any, kind: str) -> bool:
    """Whether this is a pandas `DataFrame` or `Series`, without importing pandas."""
    return "pandas" in sys.modules and isinstance(data, getattr(sys.modules["pandas"], kind))


def pandas_cells(series: Any) -> list[Any] | pl.Series:
    """A column's cells, with None for each of pandas' ways to say missing. Times are by the clock as written."""
    if series.dtype.name.startswith("period"):
        series = series.dt.start_time
    if series.dtype.kind == "M":
        if series.dt.tz is not None and not is_forked():
            with suppress(pl.exceptions.PolarsError):  # a zone that Polars has no name for
                utc = pl.Series(series.to_numpy("datetime64[us]")).dt.replace_time_zone("UTC")
                return utc.dt.convert_time_zone(str(series.dt.tz))
        return pl.Series(series.dt.tz_localize(None).to_numpy("datetime64[us]"))
    if len(series) > SHORT_COLUMN and not is_forked():
        if series.dtype.name in ("str", "string") and series.dtype.storage == "pyarrow":
            return pl.Series("", series)
        with suppress(TypeError, NotImplementedError):  # nested cells have no hash
            places, values = series.factorize()
            if set(map(type, values := values.tolist())) == {bool if series.dtype.kind == "b" else str}:
                return pl.Series([*values, None]).gather(places)  # the place of a gap is -1
    return [None if gap else cell for cell, gap in zip(series.tolist(), series.isna().tolist(), strict=True)]


def one_record(row: Any) -> list[Any] | Table:
    """One dict, or a row of a pandas frame, as rows."""
    if type(row) is dict:
        return [row]
    return from_records([dict(zip(row.index, pandas_cells(row), strict=True)) if is_pandas(row, "Series") else row])


def from_records(records: Sequence[Mapping[Any, Any]], known: Iterable[str] = ()) -> Table:
    """Dicts, which need not have the same keys. Keys that differ only in case are one, unless both are `known`."""
    for row, record in enumerate(records):
        if type(record) is not dict and not isinstance(record, Mapping):
            raise EverlearnError(f"Row {row + 1} is {quoted(record)}, not a dict of column names and values.")
    check_width(len(names := fields_of(records)))
    if len(records) > 1 and not are_spelled_alike(names):
        names = fields_of(records := respelled(records, set(known)))
    return from_columns(names, columns_of(records, names), len(records), records, known)


def check_width(columns: int) -> None:
    """Refuse more columns than the limit."""
    if columns > MAX_COLUMNS:
        raise EverlearnError(f"There are {columns:,} columns; the limit is {MAX_COLUMNS:,}.")


def is_one_dict(data: Any) -> bool:
    """Whether the rows are one plain dict in a list, for which the encoder has a shortcut."""
    return type(data) is list and len(data) == 1 and type(data[0]) is dict


def is_records(data: Any) -> bool:
    """Whether the rows are dicts."""
    return isinstance(data, list | tuple) and (not data or isinstance(data[0], Mapping))


def from_columns(
    names: list[Any], columns: list[list[Any]], height: int, records: Iterable[Any] = (), known: Iterable[str] = ()
) -> Table:
    """Lists of cells. If they were taken from `records`, nested cells are flattened in those."""
    types = [set(map(type, column)) for column in columns]
    if any(issubclass(kind, NESTED) for kind in set().union(*types)):
        # Records go as they came: a field that one leaves out must not turn into an empty column of its own.
        records = records or (dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True))
        return from_records(list(map(flatten, records)), known)
    for name, kinds in zip(names, types, strict=True):
        if odd := [kind.__name__ for kind in kinds if kind.__hash__ is None or issubclass(kind, complex)]:
            raise EverlearnError(f"Column {quoted(name)} holds a {odd[0]}, which is neither a number nor a text.")
    numeric = [i for i, kinds in enumerate(types) if kinds <= _PLAIN_NUMBERS]
    try:
        cells = chain.from_iterable(columns[i] for i in numeric)
        numbers = np.fromiter(cells, np.float64, len(numeric) * height).reshape(len(numeric), height).T
    except OverflowError:  # an integer beyond any float
        numeric, numbers = [], np.empty((height, 0))
    rest = sorted(set(range(len(names))).difference(numeric))
    return Table(tuple(names[i] for i in numeric + rest), numbers, [compacted(columns[i], types[i]) for i in rest])


def _from_array(data: Any) -> Table:
    array = np.array(data, object) if isinstance(data, list | tuple) else np.asarray(data)
    if array.dtype.names and array.ndim == 1:
        return from_columns(list(array.dtype.names), [array[n].tolist() for n in array.dtype.names], len(array))
    if array.ndim != 2:
        raise EverlearnError(
            f"Expected rows of equal length, as a 2D array, but got {array.ndim} dimension(s). "
            "Reshape your data: reshape(1, -1) makes one row, and reshape(-1, 1) one column."
        )
    if array.dtype.kind == "c":
        raise EverlearnError("Complex data not supported.")
    names = _positions(array.shape[1])
    if array.dtype.kind in "iuf":
        return Table(names, array.astype(np.float64, copy=False), [])
    if array.dtype.kind == "m":
        return Table(names, array / np.timedelta64(1, "s"), [])
    if array.dtype.kind == "M":
        array = array.astype("datetime64[us]")  # finer units come out as integers
    return from_columns(list(names), array.T.tolist(), len(array))


@lru_cache(maxsize=8)
def _positions(width: int) -> tuple[str, ...]:
    return tuple(map(str, range(width)))


def _from_pandas(frame: Any) -> Table:
    names, dtypes = list(frame.columns), list(frame.dtypes)
    kinds = [dtype.kind for dtype in dtypes]
    if "m" in kinds:
        frame = frame.copy(deep=False)
        for i in (i for i, kind in enumerate(kinds) if kind == "m"):
            frame.isetitem(i, frame.iloc[:, i].to_numpy("timedelta64[us]") / np.timedelta64(1, "s"))
        return _from_pandas(frame)
    numeric = [i for i, kind in enumerate(kinds) if kind in "iuf"]
    rest = [i for i, kind in enumerate(kinds) if kind not in "iuf"]
    numbers = (frame.iloc[:, numeric] if rest else frame).to_numpy(np.float64, na_value=np.nan)
    columns = [(names[i], pandas_cells(frame.iloc[:, i])) for i in rest]
    typed = [(name, cells) for name, cells in columns if isinstance(cells, pl.Series)]
    mixed = [(name, cells) for name, cells in columns if isinstance(cells, list)]
    loose = from_columns([name for name, _ in mixed], [cells for _, cells in mixed], len(frame))
    return Table(
        (*(names[i] for i in numeric), *loose.names, *(name for name, _ in typed)),
        np.hstack([numbers, loose.numbers]) if loose.numbers.shape[1] else numbers,
        [*loose.others, *(cells for _, cells in typed)],
        [names[i] for i in rest if dtypes[i].name == "category"],
    )


def _from_polars(frame: pl.DataFrame) -> Table:
    if is_forked():
        return from_columns(frame.columns, [column.to_list() for column in frame.get_columns()], frame.height)
    names, numeric, rest, casts, nested = _polars_plan(tuple(frame.columns), tuple(map(type, frame.dtypes)))
    if nested:
        return from_records(as_records(frame))
    if casts:
        frame = frame.with_columns(pl.col(pl.Duration).dt.total_microseconds() / 1e6)
        frame = frame.with_columns(pl.nth(casts).cast(pl.Float64))
    order: Any = "fortran" if frame.height > SHORT_COLUMN else "c"  # the first is far faster, but wakes threads
    numbers = frame[numeric].to_numpy(order=order) if numeric else np.empty((frame.height, 0))
    others = [nameless_column(frame, name) for name in rest]
    coded = [name for name, own in zip(rest, others, strict=True) if isinstance(own.dtype, pl.Categorical | pl.Enum)]
    return Table(names, numbers.astype(np.float64, copy=False), others, coded)


@lru_cache(maxsize=64)
def _polars_plan(
    names: tuple[str, ...], types: tuple[Any, ...]
) -> tuple[tuple[str, ...], list[str], list[str], list[int], bool]:
    is_numeric = {name: kind.is_numeric() or kind is pl.Duration for name, kind in zip(names, types, strict=True)}
    numeric = [name for name in names if is_numeric[name]]
    rest = [name for name in names if not is_numeric[name]]
    casts = [place for place, kind in enumerate(types) if issubclass(kind, _WIDE_NUMBERS)]
    nested = any(kind.is_nested() or kind in (pl.Extension, pl.Object) for kind in types)
    return (*numeric, *rest), numeric, rest, casts, nested
