"""The loss of a number. Its mean is the best answer under both links."""

import numpy as np

from everlearn.kernels.jit import summing
from everlearn.kernels.scalars import exp32

_F = np.float32


class Deviance:
    """Half the squared error of the output; or, if `is_log`, the Poisson deviance of its exponential."""

    def __init__(self, y: np.ndarray, weights: np.ndarray, is_log: bool) -> None:
        self.y, self.weights, self.is_log = y.astype(_F), weights.astype(_F), is_log
        self.slopes, self.curvatures = np.empty((2, 1, len(y)), _F)
        self._losses, self._logs = np.empty(len(y), _F), np.log(np.maximum(self.y, _F(1e-30)))

    def of(self, rows: np.ndarray) -> Deviance:
        """That of some of the rows."""
        return Deviance(self.y[rows], self.weights[rows], self.is_log)

    def derive(self, outputs: np.ndarray) -> None:
        """Take the derivatives at these outputs."""
        found = self.slopes[0], self.curvatures[0], self._losses
        _derive(outputs[0], self.y, self._logs, self.weights, self.is_log, *found)

    def total(self, first: int = 0) -> float:
        """The loss of the rows from `first` on, at the outputs last derived."""
        return float(self._losses[first:].sum(dtype=np.float64))


@summing
def _derive(
    outputs: np.ndarray,
    y: np.ndarray,
    logs: np.ndarray,
    weights: np.ndarray,
    is_log: bool,
    slopes: np.ndarray,
    curvatures: np.ndarray,
    losses: np.ndarray,
) -> None:
    for r in range(y.size if is_log else 0):
        mean = exp32(outputs[r])
        slopes[r], curvatures[r] = weights[r] * (mean - y[r]), weights[r] * mean
        losses[r] = weights[r] * (mean - y[r] + y[r] * (logs[r] - outputs[r]))
    for r in range(0 if is_log else y.size):
        error = outputs[r] - y[r]
        slopes[r], curvatures[r], losses[r] = weights[r] * error, weights[r], weights[r] * error * error * _F(0.5)
