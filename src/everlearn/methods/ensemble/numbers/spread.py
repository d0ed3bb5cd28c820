"""How large an error to expect of each prediction, learned from the errors on the folds."""

import numpy as np

from everlearn.methods.ensemble import tuning
from everlearn.methods.ensemble.boosting import boost
from everlearn.methods.ensemble.numbers.fitted import NumberFitted, Seen, usual_errors
from everlearn.methods.ensemble.numbers.loss import Deviance


def fit_spread(
    fitted: NumberFitted, rows: Seen, values: np.ndarray, y: np.ndarray, runs: np.ndarray, rng: np.ndarray
) -> None:
    """First by the size of the prediction, and then by trees, which every third run tells when to stop."""
    errors = np.abs(y - values)
    groups = np.array_split(np.argsort(values, kind="stable"), np.clip(len(y) // tuning.SPREAD_ROWS, 1, tuning.KNOTS))
    means = np.array([[values[own].mean(), errors[own].mean()] for own in groups]).T
    means[1] = (1 - tuning.EVEN_SPREAD) * means[1] + tuning.EVEN_SPREAD * errors.mean()
    fitted.spreads_ = np.column_stack([[values.min(), means[1, 0]], means, [values.max(), means[1, -1]]])
    is_judge = np.unique(runs, return_inverse=True)[1] % 3 == 2
    if len(groups) > 1 and is_judge.any() and errors.any():
        order = np.argsort(is_judge, kind="stable")
        ratios = np.minimum(errors / usual_errors(fitted.spreads_, values), tuning.MOST_ERROR_RATIO)[order]
        loss, start = Deviance(ratios, np.full(len(y), tuning.SPREAD_WEIGHT), True), np.zeros((1, len(y)), np.float32)
        trees = boost(rows.coded.bins[order], loss, start, int((~is_judge).sum()), tuning.SPREAD_TREES, True, rng)
        fitted.spread.splits_, fitted.spread.leaves_ = trees.splits, trees.leaves
