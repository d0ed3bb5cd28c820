"""What features of history say when no label does: an entity that is busier or more regular than usual is suspect."""

import numpy as np

from everlearn.features.entities.plan import counts_rows, is_steady, suspicious_side
from everlearn.features.stage import FeatureStage
from everlearn.methods.base import TIME
from everlearn.monitor.kept import quantile

_A_STRETCH = 16  # rows, on average


class Activity:
    """It changes nothing for a model that keeps no history."""

    def __init__(self, rows: np.ndarray, features: FeatureStage) -> None:
        self._history = slice(features.has_target, features.first_column)
        self._sides = np.array(list(map(suspicious_side, features.history)))
        self._counts = np.flatnonzero([counts_rows(name) and is_steady(name) for name in features.history])
        self._middles = quantile(rows[:, self._history], 0.5)

    def one_sided(self, x: np.ndarray) -> np.ndarray:
        """The rows, with an entity that is quiet or new made a usual one."""
        if not len(self._sides):
            return x
        x, own = x.copy(), x[:, self._history]
        x[:, self._history] = np.where(self._sides * (own - self._middles) >= 0, own, self._middles)
        return x

    def excess(self, x: np.ndarray) -> np.ndarray | float:
        """The mean logarithm of how much busier than usual each row's entities are."""
        if not len(self._counts):
            return 0.0
        ratios = (1 + x[:, self._history][:, self._counts]) / (1 + self._middles[self._counts])
        return np.log(np.fmax(ratios, 1)).mean(axis=1)


def without_bursts(rows: np.ndarray, features: FeatureStage) -> np.ndarray:
    """Weights by which no stretch of time counts for more than a usual one, as a flood may be most of all rows."""
    if not (features.history and TIME in features.roles):
        return np.ones(len(rows))
    days = np.nan_to_num(rows[:, features.roles.index(TIME)])
    low, high = np.quantile(days, [0.01, 0.99])
    stretches = ((days.clip(low, high) - low) / max(high - low, 1e-9) * len(rows) / _A_STRETCH).astype(np.intp)
    sizes = np.bincount(stretches)
    return 1 / np.maximum(sizes[stretches], np.median(sizes[sizes > 0]))


def drawn(weights: np.ndarray, most: int) -> np.ndarray:
    """Rows in order, evenly spread by weight."""
    sums = np.cumsum(weights / weights.max())
    count = min(most, int(sums[-1]))
    return sums.searchsorted((np.arange(count) + 0.5) * sums[-1] / count)
