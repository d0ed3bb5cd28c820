"""Where rows with a number lie in time."""

from typing import NamedTuple

import numpy as np

from everlearn.methods.ensemble import tuning
from everlearn.methods.ensemble.folds import weigh
from everlearn.methods.ensemble.sample import Sample

_AGED = 0.5  # of the range of recency, which rows that came in a few sorted runs do not reach


class Timeline(NamedTuple):
    """By sampled row, but for the last two."""

    weights: np.ndarray
    runs: np.ndarray
    folds: np.ndarray  # the last has all of the latest runs, so that it shows what lasts
    moments: np.ndarray  # by the first of `dating`, or else by the order of arrival
    dating: list[int]  # the time features that follow that order
    is_ordered: bool  # whether the rows differ in age


def timeline_of(sample: Sample, times: list[int]) -> Timeline:
    """`times` are the features that are times."""
    rows = sample.sampled()
    weights, runs, folds, _, recency = weigh(sample, rows.x[:, times], _turns(rows.x[:, 0], rows.serial))
    dating, moments = [time for time in times if _follows(rows.x[:, time], recency)], recency
    if dating:
        moments = np.nan_to_num(days := rows.x[:, dating[0]], nan=np.nanmedian(days))
    folds = np.where(runs >= tuning.RUNS - tuning.LATEST_RUNS, tuning.FOLDS - 1, folds)
    return Timeline(weights, runs, folds, moments, dating, bool(np.ptp(recency) > _AGED))


def _turns(y: np.ndarray, serials: np.ndarray) -> np.ndarray:
    """How often the target had turned from rising to falling, or back. Rows that are sorted by it are of one age."""
    order, turns = np.argsort(serials), np.zeros(len(y), np.int64)
    steps = np.sign(np.diff(y[order], prepend=y[order[0]]))
    moves = np.flatnonzero(steps)
    turns[moves[1:]] = np.diff(steps[moves]) != 0
    turns[order] = np.cumsum(turns)
    return turns


def _follows(days: np.ndarray, recency: np.ndarray) -> bool:
    known = np.isfinite(days)
    if known.mean() <= tuning.MOSTLY_KNOWN or not (np.ptp(days[known]) and np.ptp(recency[known])):
        return False
    ranks = np.searchsorted(np.sort(days[known]), days[known])
    return np.corrcoef(ranks, recency[known])[0, 1] > tuning.DATING_AGREEMENT
