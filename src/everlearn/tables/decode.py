"""Matrices back to the user's columns, categories and labels."""

import numpy as np
import polars as pl

from everlearn.tables.kinds import CATEGORY
from everlearn.tables.labels import Label
from everlearn.tables.names import unique_names
from everlearn.tables.schema import Schema


def decode(schema: Schema, x: np.ndarray, y: np.ndarray, target: str) -> pl.DataFrame:
    """One column for each feature, then the labels. A hashed category has no name, and comes back missing."""
    columns = [pl.Series(values, dtype=pl.Float64, nan_to_null=True) for values in x.T]
    for column in schema.features:
        if column.kind == CATEGORY and column.slot is not None:
            texts = dict(enumerate(column.categories))
            columns[column.slot] = pl.Series([texts.get(code) for code in x[:, column.slot].round()], dtype=pl.String)
    columns.append(label_series(schema.classes).gather(y))
    return pl.DataFrame(dict(zip(unique_names([*schema.feature_names(), target]), columns, strict=True)))


def label_series(labels: list[Label]) -> pl.Series:
    """Labels in their own type, or as text if their types differ."""
    return pl.Series(labels if len(set(map(type, labels))) == 1 else list(map(str, labels)))
