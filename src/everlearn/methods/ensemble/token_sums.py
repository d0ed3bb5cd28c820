"""Sums of the target by category and by word, over all history, in one hashed table of a fixed size.

A token is a category or a word, hashed with its column. A source is the first and last feature of such a column, and
then a second column of categories that it is paired with, or `DATE`, or -1.
"""

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from everlearn.kernels.jit import inline, kernel
from everlearn.kernels.random import scramble
from everlearn.methods.base import CATEGORY, WORD, Layout
from everlearn.methods.ensemble import tuning

NO_TOKEN = -1
DATE = -2  # in place of a partner: the feature is a time, whose day of the calendar is the token
_ALL = -1  # in place of a class: the weight of all rows
_MISSING = -2  # a code: a missing category is a category too, and so is an empty text


class Rates(NamedTuple):
    """How sums are turned into statistics. The last three are weights."""

    classes: np.ndarray
    usual: np.ndarray  # their rates over all rows
    row: float
    shrinkage: float
    common: float


def sources_of(layout: Layout, dates: Sequence[int] = ()) -> np.ndarray:
    """(sources, 3). A number may belong to a pair of categories, as sales do to a product in a store.

    It may also belong to a day of the calendar, such as a holiday, of the time features in `dates`.
    """
    found: list[list[int]] = []
    for feature, (role, owner) in enumerate(zip(layout.roles, layout.owners, strict=True)):
        if role == WORD and found and (layout.roles[feature - 1], layout.owners[feature - 1]) == (WORD, owner):
            found[-1][1] = feature
        elif role in (WORD, CATEGORY):
            found.append([feature, feature, -1])
    categories = [feature for feature, role in enumerate(layout.roles) if role == CATEGORY]
    if layout.has_target and len(categories) <= tuning.PAIRED_COLUMNS:
        found += [[one, one, other] for one, other in combinations(categories, 2)]
    found += [[time, time, DATE] for time in dates if layout.has_target]
    return np.array(found, np.int64).reshape(-1, 3)


def tokens_of(x: np.ndarray, sources: np.ndarray) -> np.ndarray:
    """(rows, the sources' features): 63 bits for each token, and `NO_TOKEN` where the words have ended."""
    tokens = np.empty((len(x), int((sources[:, 1] - sources[:, 0] + 1).sum())), np.int64)
    hash_tokens(x, sources, tokens)
    return tokens


@inline
def _day_of_calendar(days: float) -> float:
    """Since the first of March, so that a leap day moves no other. It holds from 1901 to 2099."""
    in_cycle = (np.floor(days) - 790) % 1_461  # 1 March 1972 is day 790
    return in_cycle - 365 * min(in_cycle // 365, 3.0) if days == days else days


@inline
def _tagged(feature: int, code: float) -> np.uint64:
    return np.uint64(feature) << np.uint64(32) | np.uint64(np.uint32(np.int32(code)))


@kernel
def hash_tokens(x: np.ndarray, sources: np.ndarray, tokens: np.ndarray) -> None:
    """Writes what `tokens_of` gives."""
    for r in range(len(x)):
        place = 0
        for first, last, partner in sources:
            for feature in range(first, last + 1):
                code = _day_of_calendar(x[r, feature]) if partner == DATE else x[r, feature]
                code = _MISSING if code != code and feature == first else code
                if code == code:
                    mixed = scramble(_tagged(first, code))
                    if partner >= 0:
                        other = x[r, partner]
                        mixed = scramble(mixed + _tagged(partner, other if other == other else _MISSING))
                    tokens[r, place] = mixed >> np.uint64(1)
                else:
                    tokens[r, place] = NO_TOKEN
                place += 1


@inline
def _cell(token: int, label: int, size: int) -> np.uint64:
    return (np.uint64(token) + np.uint64(label + 1)) & np.uint64(size - 1)  # a token's cells share a cache line


@kernel
def add_rows(tokens: np.ndarray, y: np.ndarray, weights: np.ndarray, shares: np.ndarray, table: np.ndarray) -> None:
    """Count rows into the table. Each counts toward its class with a share of its weight: 1, unless it has a number."""
    for r in range(len(tokens)):
        for token in tokens[r]:
            if token != NO_TOKEN:
                table[_cell(token, _ALL, table.size)] += weights[r]
                table[_cell(token, y[r], table.size)] += weights[r] * shares[r]


@kernel
def statistics(
    tokens: np.ndarray, sources: np.ndarray, table: np.ndarray, later: np.ndarray, rates: Rates, out: np.ndarray
) -> None:
    """Adds to (rows, sources, classes + 1) how far each class's rate lies from its usual one, and the token's weight.

    The words of a text add up. For rows that are in the table, `later` has the sums of them and of all later rows, and
    is taken off, so that a row's own label never leaks (CatBoost's ordered statistics). Otherwise it is empty.
    """
    classes, is_counted = rates.classes, later.size > 0
    for r in range(len(tokens)):
        start = 0
        for source in range(len(sources)):
            own, stop = out[r, source], start + sources[source, 1] - sources[source, 0] + 1
            for token in tokens[r, start:stop]:
                if token == NO_TOKEN:
                    break
                cell = _cell(token, _ALL, table.size)
                own[classes.size] += table[cell] - is_counted * rates.row
                is_cut = is_counted and table[cell] < rates.common
                total = max(table[cell] - later[cell], 0.0) if is_cut else table[cell]
                for k in range(classes.size):
                    cell = _cell(token, classes[k], table.size)
                    hits = table[cell] - later[cell] if is_cut else table[cell]
                    own[k] += (min(max(hits, 0.0), total) - rates.usual[k] * total) / (total + rates.shrinkage)
            start = stop
