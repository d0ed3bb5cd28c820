"""Intervals around predicted numbers, by adaptive conformal inference (Gibbs and Candès 2021)."""

import math
from dataclasses import dataclass, field
from numbers import Real

import numpy as np
from scipy.special import expit, logit

from everlearn.errors import EverlearnError
from everlearn.methods.base import SPREAD, VALUE
from everlearn.monitor.kept import evenly

A_LESSON = 500  # errors taken from one, evenly
_KEPT = 8_000  # errors, so some sixteen lessons; with fewer, the widths swing from one to the next
_FEWEST = 50  # errors that make a step; fewer wait
_COVERAGES = np.array([0.5, 0.8, 0.9, 0.95, 0.99])  # that are tracked; others take their neighbours' shifts
_RATE, _MOST_SHIFT = 0.08, 4.0  # of the shifts, in log-odds: for a full lesson, and in all. A faster rate only widens
_SHAPED_AT = 0.9  # the coverage that an interval's shape is chosen for
_POWERS, _LEAST_SIDE = (1.0, 0.75, 0.5, 0.25), 0.15  # of the spread; and the least share of an interval on either side
USUAL_ERROR = 0.8  # the median one in spreads, of a model that meets no drift
_MOST_SHOCK = 2.0  # times the usual errors, to which a lesson's are scaled down: one leap must not widen the next ten
_FEW_ROWS = 8  # a spread that rests on so many is doubled
_LARGEST = 1e12  # in spreads, so that float32 holds it


def misses_of(scores: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    """(rows, 2): each error in spreads, and the logarithm of its spread. A row with no spread is left out."""
    errors = errors_in_spreads(scores, numbers)
    known = ~np.isnan(errors)
    return np.column_stack([errors[known], np.log(scores[known, SPREAD])]).astype(np.float32)


def errors_in_spreads(scores: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    """By how many of its spread each number lay above its prediction; NaN if it had none."""
    spreads = np.where(scores[:, SPREAD] > 0, scores[:, SPREAD], np.nan)
    with np.errstate(over="ignore"):
        return np.clip((numbers - scores[:, VALUE]) / spreads, -_LARGEST, _LARGEST)


def check_coverage(coverage: float) -> None:
    """Refuse anything but a share."""
    if isinstance(coverage, bool) or not isinstance(coverage, Real) or not 0 < coverage < 1:
        raise EverlearnError(f"An interval's coverage must lie between 0 and 1, such as 0.9, not {coverage!r}.")


def without_shock(misses: np.ndarray, usual: float = 0) -> np.ndarray:
    """The misses, scaled down if most are far larger than the `usual` error."""
    shock = np.median(np.abs(misses[:, 0])) / (_MOST_SHOCK * max(usual, USUAL_ERROR)) if len(misses) else 0
    return misses / np.array([max(shock, 1), 1], np.float32)


@dataclass
class Calibration:
    """The latest misses of rows that were predicted before they were learned.

    An interval reaches as far as a quantile of those, in units of a power of the row's spread: the less that spreads
    have told of the errors, the lower. It leans to the side of the larger errors. After a lesson in which it missed too
    often, that quantile is raised, and otherwise lowered, so that in the long run it covers what was asked.
    """

    misses: np.ndarray = field(default_factory=lambda: np.zeros((0, 2), np.float32))
    waiting: list[list[float]] = field(default_factory=list)
    power: float = 1.0
    lean: float = 0.5  # the share of an interval that lies above the prediction
    last_error: float = 0.0  # the median one of the last step, in spreads; large errors that stay are no shock
    shifts: np.ndarray = field(default_factory=lambda: np.zeros(len(_COVERAGES)))
    unjudged: int = 0  # rows learned since any was predicted for this

    def add(self, misses: np.ndarray) -> None:
        """Take in those of a lesson."""
        if len(misses):
            self.waiting += misses[evenly(len(misses), A_LESSON)].tolist()
            self._step()

    def add_one(self, error: float, spread: float) -> None:
        """Take in the error of a row that came alone."""
        if spread > 0:
            self.waiting.append([min(max(error / spread, -_LARGEST), _LARGEST), math.log(spread)])
            self._step()

    def reaches(self, spreads: np.ndarray, coverage: float, first_misses: np.ndarray, rows: int) -> np.ndarray:
        """(rows, below | above). `first_misses` stand in until a lesson has been predicted."""
        misses = self.misses if len(self.misses) else first_misses
        if len(misses) < _FEWEST:  # too few to show more than that errors have a long tail
            error = max(np.abs(misses[:, 0]).sum() / max(len(misses), 1), 1)
            return np.outer(spreads * error * -math.log1p(-coverage) * (1 + _FEW_ROWS / rows), [-1, 1])
        widths = spreads**self.power * self._quantiles(self._widths(misses), np.array([coverage]))
        return np.outer(widths, [self.lean - 1, self.lean])

    def usual_error(self) -> float:
        """The median one in spreads; 0 before the first."""
        return float(np.median(np.abs(self.misses[:, 0]))) if len(self.misses) else 0.0

    def _step(self) -> None:
        """The first one may be small; later ones wait for more, as each sorts all the misses."""
        if len(self.waiting) < max(_FEWEST, len(self.misses) * A_LESSON // _KEPT):
            return
        new, self.waiting = np.array(self.waiting, np.float32), []
        if len(self.misses):
            reaches = self._quantiles(self._widths(self.misses), _COVERAGES)
            excess = (self._widths(new)[:, None] > reaches).mean(axis=0) - (1 - _COVERAGES)
            step = _RATE * min(len(new) / A_LESSON, 1) * excess / (_COVERAGES * (1 - _COVERAGES))
            self.shifts = np.clip(self.shifts + step, -_MOST_SHIFT, _MOST_SHIFT)
        usual, self.last_error = max(self.usual_error(), self.last_error), float(np.median(np.abs(new[:, 0])))
        self.misses = np.vstack([self.misses, without_shock(new, usual)])[-_KEPT:]
        self.power = min(_POWERS, key=self._pinball_loss)
        ordered, span = np.sort(_scaled(self.misses, self.power)), int(_SHAPED_AT * len(self.misses))
        low, high = ordered[(start := (ordered[span:] - ordered[:-span]).argmin())], ordered[start + span]
        self.lean = float(np.clip(high / (high - low), _LEAST_SIDE, 1 - _LEAST_SIDE)) if high > low else 0.5

    def _widths(self, misses: np.ndarray) -> np.ndarray:
        """Those that would just have held each number."""
        scaled = _scaled(misses, self.power)
        return np.maximum(scaled / self.lean, scaled / (self.lean - 1))

    def _pinball_loss(self, power: float) -> float:
        scaled, place = np.abs(_scaled(self.misses, power)), int(_SHAPED_AT * len(self.misses))
        gaps = (scaled - np.partition(scaled, place)[place]) * np.exp(power * self.misses[:, 1].astype(np.float64))
        return float(np.maximum(_SHAPED_AT * gaps, (_SHAPED_AT - 1) * gaps).sum())

    def _quantiles(self, errors: np.ndarray, coverages: np.ndarray) -> np.ndarray:
        """Past the largest error, the tail is taken to be exponential."""
        levels = np.maximum.accumulate(logit(_COVERAGES) + self.shifts)  # so that a higher coverage is never narrower
        odds = logit(coverages)
        tails = expit(-odds - np.interp(odds, logit(_COVERAGES), levels - logit(_COVERAGES)))
        least = 1 / (len(errors) + 1)
        places = np.minimum(np.ceil((1 - tails) / least).astype(np.intp), len(errors)) - 1
        return np.sort(errors)[places.clip(0)] * np.maximum(np.log(tails) / math.log(least), 1)


def _scaled(misses: np.ndarray, power: float) -> np.ndarray:
    """Each error over that power of its spread."""
    return misses[:, 0] * np.exp((1 - power) * misses[:, 1].astype(np.float64))
