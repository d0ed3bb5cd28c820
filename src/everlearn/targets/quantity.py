"""Telling a quantity, such as a count or a price, from classes that are numbered."""

import re
from collections import Counter
from collections.abc import Callable

import numpy as np

from everlearn.errors import EverlearnError
from everlearn.tables.limits import LEADING_ROWS, MAX_FRACTIONAL_CLASSES
from everlearn.tables.names import listed
from everlearn.tables.table import Cells, as_list
from everlearn.targets.classes import EITHER_TASK, Classes, fractions_among
from everlearn.targets.labels import Label
from everlearn.targets.numbers import read_amounts
from everlearn.targets.target import NO_LABEL

_CODE = re.compile(r"\s*0\d").match
_MANY_VALUES = 40  # fewer do well enough as classes: grades, ratings, a shell's rings
_FILLED = 0.95  # numbered classes leave few numbers of their range unused
_RARE = 0.1  # the share of a quantity's values, at least, that occur only once
_TAIL = 0.2  # the top of the range, which has the same share of the rows if the numbers are evenly used
_NEAR_ZERO = 0.02  # of the range; classes are numbered from 0 or 1, but the first few may have no row yet
_SIGMAS = 4.0  # by which a sign must exceed chance; one in 15,000 does so by luck


def is_plainly_a_number(labels: Cells, features: Callable[[], np.ndarray]) -> bool:
    """Whether a model's leading labels measure something. `features` gives their rows."""
    try:
        values = read_amounts(labels).values
    except EverlearnError:
        return False
    labelled = ~np.isnan(values)
    met, y = np.unique(values[labelled], return_inverse=True)
    if len(fractions_among(met.tolist())) > MAX_FRACTIONAL_CLASSES:
        return True
    are_codes = any(isinstance(label, str) and _CODE(label) for label in as_list(labels))
    return len(met) >= _MANY_VALUES and not are_codes and _is_quantity(met, np.bincount(y), y, features()[labelled])


def refuse_quantity(target: Classes, brought: list[Label], y: np.ndarray, x: np.ndarray) -> None:
    """Judge a model's first rows. These have the class numbers `y`, the features `x`, and bring some classes."""
    labels = [*target.met, *brought]
    is_young = not target.insisted and (len(target) < _MANY_VALUES or target.rows < LEADING_ROWS)
    if not (brought and is_young and len(labels) >= _MANY_VALUES and are_numbers(labels)):
        return
    values, labelled = np.array(labels, np.float64), np.flatnonzero(y != NO_LABEL)
    for rows in labelled[:LEADING_ROWS], labelled:  # the first is all that a file shows; a sorted table needs both
        counts = np.bincount(y[rows], minlength=len(labels))
        counts[: len(target)] += target.counts[:NO_LABEL]
        some = rows[:: 1 + len(rows) // (5 * LEADING_ROWS)]
        if _is_quantity(values, counts, y[some], x[some]):
            raise EverlearnError(
                f"The target looks like a quantity: it has {np.count_nonzero(counts):,} different numbers in "
                f"{counts.sum():,} rows ({listed(labels, 3)}). {EITHER_TASK}"
            )


def are_numbers(labels: list[Label]) -> bool:
    """Whether the labels are all numbers, and none is a truth value."""
    return {int, float}.issuperset(map(type, labels))


def _is_quantity(values: np.ndarray, counts: np.ndarray, y: np.ndarray, x: np.ndarray) -> bool:
    """`counts` has the rows of each of the values, and `y` the places among those of the rows `x`."""
    met, counts = values[counts > 0], counts[counts > 0]
    if len(met) < _MANY_VALUES or len(met) >= _FILLED * (np.ptp(met) + 1) or np.mean(counts == 1) < _RARE:
        return False
    is_thin = _has_a_thin_tail(met, counts)
    if 0 <= met.min() <= 1 + _NEAR_ZERO * np.ptp(met):  # classes that are numbered by size have that shape too
        return is_thin and _follows_a_column(values[y], x)
    return (is_thin and _is_smooth(met, counts)) or _follows_a_column(values[y], x)


def _has_a_thin_tail(values: np.ndarray, counts: np.ndarray) -> bool:
    share = counts[values > values.max() - _TAIL * np.ptp(values)].sum() / counts.sum()
    return share < _TAIL - _SIGMAS * np.sqrt(_TAIL * (1 - _TAIL) / counts.sum())


def _is_smooth(values: np.ndarray, counts: np.ndarray) -> bool:
    """Whether neighbouring numbers are about equally common."""
    rows, step = Counter(dict(zip(values.tolist(), counts.tolist(), strict=True))), np.diff(np.sort(values)).min()
    neighbouring_pairs = sum(own * rows[value + step] for value, own in rows.items())
    return 2 * neighbouring_pairs >= counts @ (counts - 1)


def _follows_a_column(labels: np.ndarray, x: np.ndarray) -> bool:
    """Whether the labels' order shows in some column's means by label, as it would not if they were mere names."""
    values, places = np.unique(labels, return_inverse=True)
    if len(values) < _MANY_VALUES:
        return False
    known, sums, counts = np.isfinite(x), *np.zeros((2, len(values), x.shape[1]))
    np.add.at(sums, places, np.where(known, x, 0))
    np.add.at(counts, places, known)
    order = np.arange(len(values))
    for own_sums, own_counts in zip(sums.T, counts.T, strict=True):
        met = own_counts > 0
        ranks = np.unique(own_sums[met] / own_counts[met], return_inverse=True)[1]
        if ranks.any() and abs(np.corrcoef(ranks, order[met])[0, 1]) * np.sqrt(len(ranks) - 1) > _SIGMAS:
            return True
    return False
