"""The level of the target over time, as far as no column explains it."""

import numpy as np

from everlearn.methods.ensemble import tuning
from everlearn.methods.ensemble.loss import Loss


def levels_by_run(loss: Loss, runs: np.ndarray, moments: np.ndarray) -> np.ndarray:
    """(2, runs): the middle of each run, and the step that would fit its rows best, by a loss that has been derived."""
    places = np.unique(runs, return_inverse=True)[1]
    steps = -np.bincount(places, loss.slopes[0]) / (np.bincount(places, loss.curvatures[0]) + tuning.LEAF_PENALTY)
    middles = np.maximum.accumulate(np.bincount(places, moments) / np.bincount(places))
    return np.array([middles, steps.clip(-tuning.MOST_LEVEL, tuning.MOST_LEVEL)])


def with_future(levels: np.ndarray, end: float) -> np.ndarray:
    """The levels, and one more that holds from the moment `end` on.

    It is a blend of moving averages, each trusted by how well it has foretold the next few runs so far. So a level that
    has always come back is expected to, and one that has stayed is not.
    """
    steps, count = levels[1], np.arange(1, levels.shape[1] + 1)
    if len(steps) < 2:
        return levels
    means, guesses = np.cumsum(steps) / count, []
    for rate in tuning.LEVEL_RATES:
        followed = steps.copy()
        for place in range(1, len(steps)):
            followed[place] += (1 - max(rate, 1 / (place + 1))) * (followed[place - 1] - steps[place])
        guesses += [means + share * (followed - means) for share in tuning.LEVEL_SHARES]
    wanted = [steps[start : start + tuning.LEVEL_HORIZON].mean() for start in count[:-1]]
    errors = (np.array(guesses)[:, :-1] - wanted) ** 2
    totals, usual = errors.sum(axis=1), np.median(errors, axis=1).min() + 1e-18
    trust = np.exp((totals.min() - totals) / (tuning.LEVEL_DOUBT * usual))
    future = np.average([guess[-1] for guess in guesses], weights=trust)
    return np.column_stack([levels, [max(end, levels[0, -1]), future]])
