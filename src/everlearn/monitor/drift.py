"""How rows differ from those that a model has learned, column by column.

Every test compares two shares of rows: those with no value, those below some number, or those of one category. A change
counts if it is too large to be chance, given how many tests there are, and large enough to matter.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.special import ndtri

from everlearn.errors import EverlearnError
from everlearn.monitor.kept import evenly
from everlearn.schema import Schema
from everlearn.tables.column import Column
from everlearn.tables.limits import ENOUGH_ROWS
from everlearn.tables.names import figure, quoted

MOST_ROWS = 30_000  # of either side, which show a change of a point or two
SHIFT, GAPS, CATEGORIES, NEW_CATEGORIES = "shift", "gaps", "categories", "new categories"
_LEVELS = np.array([1, 2, 5, *range(10, 100, 10), 95, 98, 99]) / 100  # of the quantiles at which numbers are cut
_COMPARED_CATEGORIES = 15  # the commonest of either side
_CHANCE = 0.005  # that any column is flagged though nothing has changed
_LEAST_SIZE = 0.15  # Cohen's h: from 50% of the rows to 57%, from 10% to 15%, or from none to 0.6%
_SCHEMA = {
    "column": pl.String,
    "drifted": pl.Boolean,
    "change": pl.String,
    "size": pl.Float64,
    "before": pl.Float64,
    "now": pl.Float64,
    "evidence": pl.String,
    "reliance": pl.Float64,
}


class Sample:
    """Rows or values, each with the number of rows that it stands for."""

    def __init__(self, values: np.ndarray, weights: np.ndarray | None = None) -> None:
        self.values, self.weights = values, np.ones(len(values)) if weights is None else weights
        self.size = float(
            self.weights.sum() ** 2 / max(np.square(self.weights).sum(), 1e-300)
        )  # in rows of equal weight

    def share(self, which: np.ndarray) -> float:
        """Of the weight."""
        return float(self.weights[which].sum() / self.weights.sum())


class _Test(NamedTuple):
    change: str
    rows: str  # which rows are counted, to follow "rows"
    before: float
    now: float
    size: float
    surprise: float  # in standard errors


def drift(before: Sample, x: np.ndarray, schema: Schema, reliance: Sequence[float]) -> pl.DataFrame:
    """A row for each used column, with its clearest change. The drifted come first, by the model's `reliance`."""
    if min(len(before.values), len(x)) < ENOUGH_ROWS:
        raise EverlearnError(
            f"Drift compares at least {ENOUGH_ROWS} rows with as many that the model keeps, "
            f"but there are {len(x):,} and {len(before.values):,}."
        )
    rows = evenly(len(x), MOST_ROWS)
    now, features, found = Sample(x[rows]), schema.features, []
    comparable, ends = features.of_columns(), [*features.starts[1:], len(features)]
    for column, start, end in zip(schema.encoder.used, features.starts, ends, strict=True):
        tests = [
            _test(
                GAPS,
                "have no value",
                before,
                now,
                *(own.share(np.isnan(own.values[:, start])) for own in (before, now)),
            )
        ]
        for feature in start + np.flatnonzero(comparable[start:end]):
            old, new = (_known(own.values[:, feature], own.weights) for own in (before, now))
            if len(old.values) and len(new.values):
                name = features.names[feature].removeprefix(column.name).strip()
                tests += _by_category(old, new, column) if features.categorical[feature] else _by_size(old, new, name)
        found.append(tests)
    limit = -ndtri(_CHANCE / 2 / max(sum(map(len, found)), 1))
    columns = zip(schema.encoder.used, found, reliance, strict=True)
    frame = pl.DataFrame([_summary(*own, limit) for own in columns], _SCHEMA, orient="row")
    return frame.sort("drifted", pl.col("reliance") * pl.col("drifted"), "size", descending=True, maintain_order=True)


def _summary(column: Column, tests: list[_Test], reliance: float, limit: float) -> tuple[object, ...]:
    clear = [test for test in tests if test.surprise > limit and test.size >= _LEAST_SIZE]
    test = max(clear, key=lambda own: own.size) if clear else max(tests, key=lambda own: own.surprise)
    evidence = f"{test.now:.1%} of rows {test.rows}, and {test.before:.1%} before"
    figures = (round(own, 4) for own in (test.size, test.before, test.now))
    return column.name, bool(clear), test.change, *figures, evidence, reliance


def _known(values: np.ndarray, weights: np.ndarray) -> Sample:
    """In order, and rounded to float32, in which some methods keep their rows."""
    order = np.argsort(values)[: np.count_nonzero(values == values)]
    return Sample(values[order].clip(-1e38, 1e38).astype(np.float32), weights[order])


def _test(change: str, rows: str, old: Sample, new: Sample, before: float, now: float) -> _Test:
    """Each of the two usual statistics overstates some changes of rare rows, so the smaller counts."""
    size = abs(2 * (math.asin(math.sqrt(min(max(now, 0), 1))) - math.asin(math.sqrt(min(max(before, 0), 1)))))
    pooled = (before * old.size + now * new.size) / (old.size + new.size)
    plain = abs(now - before) / math.sqrt(max(pooled * (1 - pooled), 1e-12))
    return _Test(change, rows, before, now, size, min(size, plain) / math.sqrt(1 / old.size + 1 / new.size))


def _by_size(old: Sample, new: Sample, name: str) -> Iterator[_Test]:
    """Each cut is tried with and without the rows that lie on it, which shows a value that is stuck."""
    sums = [np.append(0, own.weights.cumsum()) / own.weights.sum() for own in (old, new)]
    pairs = list(zip((old, new), sums, strict=True))
    for cut in np.unique([own.values[total[1:].searchsorted(_LEVELS)] for own, total in pairs]):
        below = [total[own.values.searchsorted(cut, "left")] for own, total in pairs]
        above = [1 - total[own.values.searchsorted(cut, "right")] for own, total in pairs]
        subject, value = f"have {name}" if name else "are", figure(float(cut))
        yield _test(SHIFT, f"{subject} below {value}", old, new, *below)
        yield _test(SHIFT, f"{subject} above {value}", old, new, *above)


def _by_category(old: Sample, new: Sample, column: Column) -> Iterator[_Test]:
    """As many rows are expected to be new as had a value of their own before (Good and Turing)."""
    codes, places = np.unique(np.append(old.values, new.values).round(), return_inverse=True)
    old_places, new_places = np.split(places, [len(old.values)])
    before, now = (
        np.bincount(at, own.weights, len(codes)) / own.weights.sum()
        for at, own in ((old_places, old), (new_places, new))
    )
    alone = old.share(np.bincount(old_places, minlength=len(codes))[old_places] == 1)
    if (fresh := float(now[before == 0].sum())) > alone:
        yield _test(NEW_CATEGORIES, "have a new value", old, new, alone, fresh)
    for at in np.unique([np.argsort(-own, kind="stable")[:_COMPARED_CATEGORIES] for own in (before, now)]):
        if (code := int(codes[at])) >= 0:  # the others stand for all values that were never learned
            name = quoted(column.categories[code]) if code < len(column.categories) else "one and the same value"
            yield _test(CATEGORIES if before[at] else NEW_CATEGORIES, f"are {name}", old, new, before[at], now[at])
