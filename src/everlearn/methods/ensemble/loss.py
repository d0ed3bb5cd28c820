"""Losses: all that the additive model and the boosted trees know of the target.

Outputs are (outputs, rows), so that every loop runs in vector lanes however few the classes. Two classes take one
output, the log-odds of the second; more take one logit each.
"""

from typing import Protocol, Self

import numpy as np

from everlearn.kernels.jit import summing
from everlearn.kernels.scalars import exp32

_F = np.float32
_LEAST = _F(1e-9)  # probability, which keeps the loss finite


class Loss(Protocol):
    """Of some rows. `derive` fills in the weighted first and second derivatives by each output."""

    weights: np.ndarray
    slopes: np.ndarray
    curvatures: np.ndarray

    def of(self, rows: np.ndarray) -> Self: ...
    def derive(self, outputs: np.ndarray) -> None: ...
    def total(self, first: int = 0) -> float: ...


class LogLoss:
    """The loss of classes."""

    def __init__(self, y: np.ndarray, weights: np.ndarray, outputs: int) -> None:
        self.y, self.weights = y.astype(np.int32), weights.astype(_F)
        self.slopes, self.curvatures = np.empty((2, outputs, len(y)), _F)
        self._own = np.empty(len(y), _F)  # the probability of each row's own class

    def of(self, rows: np.ndarray) -> LogLoss:
        """That of some of the rows."""
        return LogLoss(self.y[rows], self.weights[rows], len(self.slopes))

    def derive(self, outputs: np.ndarray) -> None:
        """Take the derivatives at these outputs."""
        _derive(outputs, self.y, self.weights, self.slopes, self.curvatures, self._own)

    def total(self, first: int = 0) -> float:
        """The loss of the rows from `first` on, at the outputs last derived."""
        return -float((self.weights[first:] * np.log(self._own[first:] + _LEAST)).sum(dtype=np.float64))


def outputs_for(rates: np.ndarray) -> np.ndarray:
    """The outputs that give these rates."""
    logs = np.log(rates).astype(_F)
    return logs[1:] - logs[0] if len(rates) == 2 else logs


def by_class(outputs: np.ndarray) -> np.ndarray:
    """Outputs as one logit a class."""
    return np.vstack([np.zeros_like(outputs), outputs]) if len(outputs) == 1 else outputs


@summing
def _derive(
    outputs: np.ndarray, y: np.ndarray, weights: np.ndarray, slopes: np.ndarray, curvatures: np.ndarray, own: np.ndarray
) -> None:
    two = len(outputs) == 1
    top, mass = own, curvatures[-1]  # neither is needed for itself until the last loop
    for r in range(y.size):
        top[r], mass[r] = _F(0) if two else _F(-np.inf), _F(0)
    for logits in outputs:
        for r in range(y.size):
            top[r] = logits[r] if logits[r] > top[r] else top[r]
    for k in range(len(outputs)):
        logits, slope = outputs[k], slopes[k]
        for r in range(y.size):
            slope[r] = exp32(logits[r] - top[r])
            mass[r] += slope[r]
    for r in range(y.size if two else 0):
        mass[r] += exp32(-top[r])
    for r in range(y.size):
        mass[r] = _F(1) / mass[r]
        own[r] = _F(1) - slopes[0, r] * mass[r]
    for k in range(len(outputs)):
        slope, curvature, label = slopes[k], curvatures[k], np.int32(k + two)
        for r in range(y.size):
            slope[r] *= mass[r]
        for r in range(y.size):
            chance, is_own = slope[r], y[r] == label
            own[r] = chance if is_own else own[r]
            slope[r], curvature[r] = weights[r] * (chance - _F(is_own)), weights[r] * chance * (_F(1) - chance)
