"""The mixer: a softmax over the evidence for each class, with one weight for each kind, shared by all classes."""

from dataclasses import dataclass

import numpy as np

from everlearn.methods.ensemble.presence import RETURNS, PresenceArrays, count_resting, resting
from everlearn.methods.kernels.jit import inline, summing
from everlearn.methods.kernels.scalars import exp32
from everlearn.methods.part import Part

EVIDENCE = ("recent trees", "long trees", "ridge", "recency", "recent rates", "long rates")
RECENT_TREES, LONG_TREES, RIDGE, RECENCY, RECENT_RATES, LONG_RATES = range(6)
TIMELESS = 4  # the set of weights that ignores time; sets 0 to 3 serve rows less or more like the last ones
_VALUES, _SQUARES = range(2)
_START = (0.45, 0.45, 0.7, 0.3, 0.0, 0.0)
_TIMELESS_START = (0.1, 0.3, 4.0, 0.0, 0.0, 0.0)
_F = np.float32


@dataclass
class Mixer(Part):
    """Weights learned by Adagrad from each row before anything else learns it. Those of votes stay positive."""

    def start(self) -> None:
        """Go back to the first guess."""
        self.weights_ = np.array([[_START] * TIMELESS + [_TIMELESS_START], np.ones((TIMELESS + 1, len(EVIDENCE)))])


@inline
def weights_for(closeness: float) -> int:
    """The set of weights for a row this much like the last ones."""
    return (closeness > 0.003) + (closeness > 0.03) + (closeness > 0.3)


@summing
def mix(weights: np.ndarray, which: int, evidence: np.ndarray, out: np.ndarray) -> None:
    """Writes the probabilities."""
    top, mass = _F(-np.inf), _F(0)
    for c in range(out.size):
        out[c] = 0
    for kind in range(len(evidence)):
        weight, values = _F(weights[_VALUES, which, kind]), evidence[kind]
        for c in range(out.size):
            out[c] += weight * values[c]
    for c in range(out.size):
        top = out[c] if out[c] > top else top
    for c in range(out.size):
        out[c] = exp32(out[c] - top)
        mass += out[c]
    for c in range(out.size):
        out[c] /= mass


@summing
def train(
    weights: np.ndarray, which: int, evidence: np.ndarray, label: int, importance: float, work: np.ndarray
) -> None:
    """One step on the log loss."""
    mix(weights, which, evidence, work)
    work[label] -= 1
    for kind in range(len(evidence)):
        slope, values, own = _F(0), evidence[kind], weights[:, :, kind]
        for c in range(work.size):
            slope += work[c] * values[c]
        gradient = importance * slope
        if which == TIMELESS:  # the held sample is small, so these stay near their start
            gradient = 0.0 if kind == RECENCY else gradient + P[0] * (own[_VALUES, which] - _TIMELESS_START[kind])
        own[_SQUARES, which] += gradient * gradient + 1e-4 * (1 - own[_SQUARES, which])
        step = gradient / np.sqrt(own[_SQUARES, which])
        for other in range(TIMELESS + 1):  # the sets that serve the stream learn in part from each other
            rate = 0.05 * ((other == which) + (other < TIMELESS and which < TIMELESS) * P[1])
            own[_VALUES, other] = max(own[_VALUES, other] - rate * step, 0.0 if kind <= RECENCY else -np.inf)


@inline
def conclude(
    weights: np.ndarray,
    presence: PresenceArrays,
    evidence: np.ndarray,
    closeness: float,
    work: np.ndarray,
    out: np.ndarray,
) -> None:
    """Writes the final probabilities; `work` is (2, classes).

    Where classes come and go, the stream teaches what a resting class deserves. Where none has come back, it would
    teach that none ever does; so then, for a row unlike the last ones, resting classes are judged as if all were present.
    """
    timely, timeless = work[0], work[1]
    mix(weights, weights_for(closeness), evidence, timely)
    returns, rests = presence.clock[RETURNS], count_resting(presence)
    standing = np.exp(-25 * returns / (returns + rests)) / (1 + closeness / P[2]) ** 2 if rests else 0.0
    if standing > 1e-4:
        mix(weights, np.int64(TIMELESS), evidence, timeless)
    active, total = 0.0 if standing > 1e-4 else 1.0, 0.0
    for c in range(out.size):
        out[c] = 0
        if standing > 1e-4:
            if resting(presence, c):
                out[c] = standing * timeless[c]
            else:
                active += timeless[c]
    for c in range(out.size):
        out[c] += active * timely[c]
        total += out[c]
    for c in range(out.size):
        out[c] /= total


P = (0.05, 0.5, 0.01)
