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
_KEPT = 3_000  # errors, so some six lessons
_FEWEST = 50  # errors that make a step; fewer wait
_COVERAGES = np.array([0.5, 0.8, 0.9, 0.95, 0.99])  # that are tracked; others take their neighbours' shifts
_RATE, _MOST_SHIFT = 0.25, 4.0  # of the shifts, in log-odds: for a full lesson, and in all
_FEW_ROWS = 8  # a spread that rests on so many is doubled
_LARGEST = 1e12  # in spreads, so that float32 holds it


def errors_in_spreads(scores: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    """By how many of its spread each prediction was off; NaN if it had none."""
    spreads = np.where(scores[:, SPREAD] > 0, scores[:, SPREAD], np.nan)
    with np.errstate(over="ignore"):
        return np.minimum(np.abs(numbers - scores[:, VALUE]) / spreads, _LARGEST)


def check_coverage(coverage: float) -> None:
    """Refuse anything but a share."""
    if isinstance(coverage, bool) or not isinstance(coverage, Real) or not 0 < coverage < 1:
        raise EverlearnError(f"An interval's coverage must lie between 0 and 1, such as 0.9, not {coverage!r}.")


@dataclass
class Calibration:
    """The latest errors of rows that were predicted before they were learned, each in its row's own spread.

    An interval reaches as far as a quantile of those. After a lesson in which it missed too often, that quantile is
    raised, and otherwise lowered, so that in the long run it covers what was asked even though the errors drift.
    """

    errors: np.ndarray = field(default_factory=lambda: np.zeros(0, np.float32))
    waiting: list[float] = field(default_factory=list)
    shifts: np.ndarray = field(default_factory=lambda: np.zeros(len(_COVERAGES)))
    unjudged: int = 0  # rows learned since any was predicted for this

    def add(self, errors: np.ndarray) -> None:
        """Take in a lesson's errors."""
        if len(errors := errors[~np.isnan(errors)]):
            self.waiting += errors[evenly(len(errors), A_LESSON)].tolist()
            self._step()

    def _step(self) -> None:
        if len(self.waiting) < _FEWEST:
            return
        new, self.waiting = np.array(self.waiting, np.float32), []
        if len(self.errors):
            missed = (new[:, None] > self._reaches(self.errors, _COVERAGES)).mean(axis=0)
            step = _RATE * min(len(new) / A_LESSON, 1) * (missed - (1 - _COVERAGES)) / (_COVERAGES * (1 - _COVERAGES))
            self.shifts = np.clip(self.shifts + step, -_MOST_SHIFT, _MOST_SHIFT)
        self.errors = np.append(self.errors, new)[-_KEPT:]

    def add_one(self, error: float, spread: float) -> None:
        """Take in the error of a row that came alone."""
        if spread > 0:
            self.waiting.append(min(abs(error) / spread, _LARGEST))
            self._step()

    def reach(self, coverage: float, first_errors: np.ndarray, rows: int) -> float:
        """In spreads. `first_errors` stand in until a lesson is predicted, and a long tail until those suffice."""
        errors = self.errors if len(self.errors) else first_errors
        if len(errors) < _FEWEST:
            return -math.log1p(-coverage) * (1 + _FEW_ROWS / rows)
        return float(self._reaches(errors, np.array([coverage]))[0])

    def usual_error(self) -> float:
        """The median one in spreads; 0 before the first."""
        return float(np.median(self.errors)) if len(self.errors) else 0.0

    def _reaches(self, errors: np.ndarray, coverages: np.ndarray) -> np.ndarray:
        """Past the largest error, the tail is taken to be exponential."""
        levels = np.maximum.accumulate(logit(_COVERAGES) + self.shifts)  # so that a higher coverage is never narrower
        odds = logit(coverages)
        tails = expit(-odds - np.interp(odds, logit(_COVERAGES), levels - logit(_COVERAGES)))
        least = 1 / (len(errors) + 1)
        places = np.minimum(np.ceil((1 - tails) / least).astype(np.intp), len(errors)) - 1
        return np.sort(errors)[places.clip(0)] * np.maximum(np.log(tails) / math.log(least), 1)
