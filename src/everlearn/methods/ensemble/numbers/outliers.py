"""Targets that are far from anything that their row would suggest, such as a slip of the decimal point."""

import numpy as np

from everlearn.methods.ensemble import tuning
from everlearn.methods.ensemble.boosting import boost
from everlearn.methods.ensemble.fitted import tree_outputs
from everlearn.methods.ensemble.numbers.fitted import Seen
from everlearn.methods.ensemble.numbers.loss import Deviance
from everlearn.methods.scale import Scale


def without_outliers(y: np.ndarray, rows: Seen, runs: np.ndarray, rng: np.ndarray) -> np.ndarray:
    """The targets, with a rough fit's answer in place of each outlier.

    A far-out value is no outlier if the rough fit comes near it, as it does for a rare category or a new level.
    """
    scale = Scale.of(y)
    tamed = scale.tamed(y).clip(-tuning.MOST_TAMED, tuning.MOST_TAMED)
    if np.abs(tamed).max() < tuning.FAR_OUT:
        return y
    bins = np.column_stack([rows.coded.bins, runs.astype(np.uint8)])
    rough = _rough_fit(bins, tamed, rng)
    errors = np.abs(tamed - rough)
    usual = np.quantile(errors[y != scale.centre], tuning.USUAL_ERRORS, method="lower")
    is_outlier = (np.abs(tamed) >= tuning.FAR_OUT) & (errors > max(tuning.OUTLIER_ERRORS * usual, tuning.OUTLIER_GAP))
    if not is_outlier.any():
        return y
    rough = _rough_fit(bins, np.where(is_outlier, 0, tamed), rng)  # which they have not drawn toward themselves
    return np.where(is_outlier, (scale.centre + scale.spread * np.sinh(rough)).clip(y.min(), y.max()), y)


def _rough_fit(bins: np.ndarray, y: np.ndarray, rng: np.ndarray) -> np.ndarray:
    loss, start = Deviance(y, np.full(len(y), tuning.ROUGH_WEIGHT), False), np.zeros((1, len(y)), np.float32)
    trees = boost(bins, loss, start, len(y), tuning.ROUGH_TREES, True, rng)
    return tree_outputs(bins, trees.splits, trees.leaves, start)[0].astype(np.float64)
