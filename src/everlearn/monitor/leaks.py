"""Finding columns that alone give the label away, such as an attack's name beside an attack flag."""

from collections import Counter
from collections.abc import Sequence
from itertools import compress
from typing import Any

import numpy as np

from everlearn.schema import Schema

_MAX_VALUES = 256  # a column with more could match any labels by chance
_MAX_EXCEPTIONS = 20
_MIN_EVIDENCE = 10  # rows outside the largest class, and rows for each pair of value and class
_MIN_NUMBERS, _COMPARED_ROWS = 30, 1_000  # different targets that it takes to judge a column by, and that suffice
_MISSING = np.inf  # free to stand for NaN, as the matrix holds no infinity

Tally = Counter[tuple[float, int]]  # rows by value and class


class LeakWatch:
    """Tallies each feature against the class until it is cleared, which for most takes a few hundred rows."""

    def __init__(self, seen: Sequence[int] = (), tallies: Sequence[Any] = ()) -> None:
        self.seen = Counter[int](dict(enumerate(seen)))
        self.tallies: list[Tally | None] = [
            None if saved is None else Counter({(_MISSING if v is None else v, c): n for v, c, n in saved})
            for saved in tallies
        ]

    def watch(self, x: np.ndarray, y: np.ndarray) -> None:
        """Take in encoded rows that have labels."""
        while len(self.tallies) < x.shape[1]:  # a late column was missing in all earlier rows
            self.tallies.append(Counter({(_MISSING, number): rows for number, rows in self.seen.items() if rows}))
        self.seen.update(_counts(y))
        for slot, tally in enumerate(self.tallies):
            if tally is None or not len(y):
                continue
            values = np.where(np.isnan(x[:, slot]), _MISSING, x[:, slot] + 0.0)
            usual = values == values[0]  # the columns that stay long under watch have mostly one value
            tally.update({(float(values[0]), number): rows for number, rows in _counts(y[usual]).items()})
            tally.update(zip(values[~usual].tolist(), y[~usual].tolist(), strict=True))
            if len({value for value, _ in tally}) > _MAX_VALUES or min(_exceptions(tally)) > _MAX_EXCEPTIONS:
                self.tallies[slot] = None

    def columns(self, schema: Schema) -> list[str]:
        """The columns whose value tells the class, or is told by it, in all but a stray row."""
        features = schema.features
        watched = zip(features.owners, features.categorical, self.tallies, strict=False)
        return list(
            dict.fromkeys(
                name
                for name, categorical, tally in compress(watched, features.of_columns())
                # Numbers that restate the label have few values. A measurement that tells it is just a good feature.
                if tally and (categorical or len(tally) <= 2 * len(self.seen)) and _gives_away(tally)
            )
        )

    def shed_cells(self, schema: Schema) -> None:
        """Tallies hold cells of rows, so a model that is shared keeps only those behind its warnings."""
        leaks, owned = self.columns(schema), zip(schema.features.owners, self.tallies, strict=False)
        self.tallies = [tally if name in leaks else None for name, tally in owned]

    def state(self) -> dict[str, Any]:
        """JSON values."""
        tallies = [
            None if tally is None else [[None if v == _MISSING else v, c, n] for (v, c), n in sorted(tally.items())]
            for tally in self.tallies
        ]
        return {"seen": [self.seen[number] for number in range(max(self.seen, default=-1) + 1)], "tallies": tallies}


def restating_columns(schema: Schema, x: np.ndarray) -> list[str]:
    """The columns that rise or fall exactly with the target of these rows, such as itself in another unit."""
    x, features = x[:: 1 + len(x) // _COMPARED_ROWS], schema.features
    if len(x) < _MIN_NUMBERS or len(firsts := np.unique(x[:, 0], return_index=True)[1]) < _MIN_NUMBERS:
        return []
    steps = np.sign(np.diff(x[firsts], axis=0))
    follows = np.abs(np.nansum(steps, axis=0)) >= 0.98 * len(steps)
    return list(dict.fromkeys(compress(features.owners, follows & features.of_columns())))


def _counts(y: np.ndarray) -> dict[int, int]:
    return {number: rows for number, rows in enumerate(np.bincount(y).tolist()) if rows}


def _exceptions(tally: Tally) -> tuple[int, int]:
    """The rows that the best rule gets wrong: from value to class, and from class to value. Neither ever falls."""
    best: tuple[dict[float, int], dict[float, int]] = ({}, {})
    for pair, rows in tally.items():
        for side, key in zip(best, pair, strict=True):
            side[key] = max(rows, side.get(key, 0))
    return tally.total() - sum(best[0].values()), tally.total() - sum(best[1].values())


def _gives_away(tally: Tally) -> bool:
    by_value, by_class = Counter[float](), Counter[int]()
    for (value, number), rows in tally.items():
        by_value[value] += rows
        by_class[number] += rows
    # What a constant guess gets wrong is what there is to give away.
    at_stake = [tally.total() - max(counts.values()) for counts in (by_class, by_value)]
    told = any(n >= _MIN_EVIDENCE and wrong <= n / 100 for n, wrong in zip(at_stake, _exceptions(tally), strict=True))
    return told and tally.total() >= _MIN_EVIDENCE * len(tally)
