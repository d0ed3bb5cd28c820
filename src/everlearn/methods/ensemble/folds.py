"""How much each kept row counts, and which rows are left out together to judge the parts."""

from typing import NamedTuple

import numpy as np

from everlearn.methods.ensemble import tuning
from everlearn.methods.ensemble.sample import Sample
from everlearn.methods.groups import ranks_within

_TINY = 1e-12  # the rate of a class that has had no weight


class Weighing(NamedTuple):
    """By sampled row, but for the rates."""

    weights: np.ndarray  # with a mean of 1
    runs: np.ndarray  # in order of time
    folds: np.ndarray
    rates: np.ndarray  # by class
    recency: np.ndarray  # up to 1 for the latest row; from near 0 if the rows differ in age at all


def weigh(sample: Sample, times: np.ndarray, clock: np.ndarray | None = None) -> Weighing:
    """`times` has the sampled rows' time columns. A `clock` takes the place of the rows' own.

    Without a time that orders the rows, they age as the label changes. A run of one label is then a single moment, so
    rows that are sorted by label are all of one age, and say nothing about a change in the rates.
    """
    rows, represented, classes = sample.sampled(), sample.represented(), len(sample.counts_)
    y = rows.y.astype(np.intp)
    if not len(y):
        return Weighing(np.zeros(0), y, y, _rates(sample.totals_, sample), np.zeros(0))
    sizes, ranks = np.bincount(y, minlength=classes), ranks_within(y, np.argsort(rows.serial))
    places = (ranks + 0.5) / sizes[y]  # from 0 to 1 within each class
    runs = (places * tuning.RUNS).astype(np.intp)
    folds = np.where(sizes[y] < tuning.RUNS, ranks, runs) % tuning.FOLDS
    clock = rows.clock if clock is None else clock
    recency = (clock + tuning.SETTLED_CLOCK) / (clock.max() + tuning.SETTLED_CLOCK)
    if (order := _order_in_time(times, y, places)) is not None:
        recency[order] = np.cumsum(represented[order]) / represented.sum()
        runs[order] = np.arange(len(y)) * tuning.RUNS // len(y)
        spread = np.bincount(y * tuning.FOLDS + runs % tuning.FOLDS, minlength=classes * tuning.FOLDS)
        is_burst = 2 * spread.reshape(classes, -1).max(axis=1) > sizes  # which would lie in one fold
        folds = np.where(is_burst[y], folds, runs % tuning.FOLDS)
    fading = tuning.OLDEST_WEIGHT + (1 - tuning.OLDEST_WEIGHT) * recency

    def by_class(values: np.ndarray) -> np.ndarray:
        return np.where(sizes, np.bincount(y, values, classes), 1)

    mean_fading = by_class(represented * rows.weight * fading) / by_class(represented * rows.weight)
    rates, weights = _rates(sample.totals_ * mean_fading, sample), represented * fading
    weights = rows.weight * np.minimum(weights, tuning.MOST_INFLATION * by_class(weights)[y] / sizes[y])
    weights *= (rates / by_class(weights))[y]
    return Weighing(weights / weights.mean(), runs, folds, rates, recency)


def folds_to_try(folds: np.ndarray, cost: float = 1) -> list[int]:
    """The fewer the rows, and the less that each `cost`s, the more folds."""
    wanted = max(round(tuning.FOLD_ROWS / max(len(folds), 1) / cost), 1)
    sizes = np.bincount(folds, minlength=tuning.FOLDS)
    return [fold for fold in reversed(range(tuning.FOLDS)) if 0 < sizes[fold] < len(folds)][:wanted]


def _rates(totals: np.ndarray, sample: Sample) -> np.ndarray:
    """A class with a handful of rows has mostly just begun, and is commoner than its share of all history."""
    least = min(tuning.YOUNG_RATE_ROWS, tuning.YOUNG_RATE * sample.admitted)
    rates = totals * np.maximum(least / np.maximum(sample.counts_, 1), 1)
    return np.maximum(rates / rates.sum(), _TINY) if rates.any() else np.full(len(rates), 1 / len(rates))


def _order_in_time(times: np.ndarray, y: np.ndarray, places: np.ndarray) -> np.ndarray | None:
    """By the time column that best follows the order in which each class came, forwards or backwards.

    One that does not, such as a date of birth, is not the time of the row. Within one moment, the classes are mixed.
    """
    best, agreement, sizes = None, tuning.TIME_AGREEMENT, np.bincount(y)
    for column in times.T:
        if np.isfinite(column).mean() > tuning.MOSTLY_KNOWN and np.nanmax(column) > np.nanmin(column):
            moments = np.unique(np.where(np.isnan(column), np.nanmedian(column), column), return_inverse=True)[1]
            groups = np.unique(moments * len(sizes) + y, return_inverse=True)[1]
            order = np.lexsort(
                ((ranks_within(groups, np.argsort(places)) + 0.5) / np.bincount(groups)[groups], moments)
            )
            in_time = (ranks_within(y, order) + 0.5) / sizes[y]
            if (own := abs(np.mean((in_time - 0.5) * (places - 0.5))) * 12) > agreement:  # ranks vary by a twelfth
                best, agreement = order, own
    return best
