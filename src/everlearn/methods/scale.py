"""The usual size of a target, which a few wild values do not move."""

from typing import NamedTuple

import numpy as np

_BULK = 0.9  # of the values that differ from the median; the others may be anything


class Scale(NamedTuple):
    """The median, and how far from it the bulk of the values lie."""

    centre: float
    spread: float

    @classmethod
    def of(cls, values: np.ndarray) -> Scale:
        """Values at the median are left out, or a target that is mostly zero would have no spread."""
        centre = float(np.quantile(values, 0.5, method="lower"))
        gaps = np.abs(values[values != centre] - centre)
        return cls(centre, float(np.quantile(gaps, _BULK, method="lower")) if len(gaps) else abs(centre) or 1.0)

    def tamed(self, values: np.ndarray) -> np.ndarray:
        """In spreads from the centre, and logarithmic far out."""
        return np.arcsinh((values - self.centre) / max(self.spread, 1e-150))
