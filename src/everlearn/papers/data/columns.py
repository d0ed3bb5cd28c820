"""Steps that several data preparations share."""

import polars as pl

from everlearn.errors import EverlearnError
from everlearn.tables.names import find, listed, quoted

TARGET, DAY = "<target>", "<day>"


def column(table: pl.DataFrame, *names: str) -> pl.Series:
    """The first of these columns that the table has, in any letter case."""
    for name in names:
        if (own := find(name, table.columns)) is not None:
            return table[own]
    raise EverlearnError(f"there is no column {quoted(names[0])}. The columns are {listed(table.columns)}.")


def text(cells: pl.Series) -> pl.Series:
    """The cells as stripped text, empty where missing."""
    return cells.cast(pl.String).str.strip_chars().fill_null("")


def numbers(cells: pl.Series) -> pl.Series:
    """The cells as floats, null where blank or not finite."""
    if cells.dtype.is_numeric():
        values = cells.cast(pl.Float64)
    else:
        values = text(cells).cast(pl.Float64, strict=False)
        refuse(cells, values.is_null() & (text(cells) != ""), "a number")
    return values.set(~values.is_finite().fill_null(True), None)


def refuse(cells: pl.Series, wrong: pl.Series, expected: str) -> None:
    """Name the first wrong cell, if there is one."""
    if wrong.any():
        row = wrong.arg_true()[0]
        found = quoted(text(cells)[row])
        raise EverlearnError(f"row {row + 1:,} of column {quoted(cells.name)} holds {found}, not {expected}.")


def target(cells: pl.Series, ones: tuple[str, ...], zeros: tuple[str, ...]) -> pl.Series:
    """Which rows are of class 1, given the words for each class in lower case."""
    words = text(cells).str.to_lowercase().str.strip_suffix(".0")
    refuse(cells, ~words.is_in([*ones, *zeros]), f"one of {listed([*zeros, *ones])}")
    return words.is_in(ones).alias(TARGET)


def complete(features: pl.DataFrame, *others: pl.Series) -> pl.DataFrame:
    """The rows whose features are all finite numbers."""
    return pl.DataFrame([*map(numbers, features), *others]).drop_nulls()


def coded(table: pl.DataFrame) -> pl.DataFrame:
    """Text replaced by its place in its column's sorted values, from 0."""
    return table.with_columns(pl.col(pl.String).fill_null("").rank("dense") - 1)
