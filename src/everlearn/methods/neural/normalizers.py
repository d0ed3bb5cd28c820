"""Normalisers: each follows the training rows and offers an offset and a gain for every column."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from everlearn.errors import EverlearnError
from everlearn.kernels.jit import kernel
from everlearn.methods.base import Layout
from everlearn.methods.neural.scaling import blend, magnitude, moments, scale, set_frame, tame, track_range
from everlearn.methods.part import Part, enlarged


@dataclass
class Normalizer(Part):
    """Scales columns as (x - offset) * gain. Missing values stay missing and move nothing.

    With `robust`, numbers are first put on a signed log scale, one wild value barely moves the statistics, and the
    output is held to ±5. Without it the formulas are the papers' own.
    """

    robust: bool = field(default=True, kw_only=True)
    learns_scale: ClassVar[bool] = False  # whether the network's scale and shift are trained

    def start(self) -> None:
        """Forget everything."""
        self.frame_ = np.zeros((2, 0))  # offsets, gains
        self.spans_ = np.zeros(0)  # 0 where a column has not varied
        self.statistics_ = np.zeros((5, 0))  # two estimates, how much they rest on (0 before any value), and scratch
        self.categorical_ = np.zeros(0, np.bool_)

    def grow(self, layout: Layout) -> None:
        """Make room for new columns."""
        known, columns = len(self.spans_), len(layout.names)
        self.frame_, self.spans_ = enlarged(self.frame_, (2, columns)), enlarged(self.spans_, (columns,))
        self.frame_[1, known:] = 1
        self.statistics_ = enlarged(self.statistics_, (5, columns))
        self.categorical_ = np.array(layout.categorical, np.bool_)

    def observe_experience(self, x: np.ndarray) -> None:
        """See an experience's rows before any is learned."""

    def observe_batch(self, x: np.ndarray) -> None:
        """See a step's rows, rehearsed ones included, before they are scaled."""

    def transform(self, x: np.ndarray) -> np.ndarray:
        """The rows scaled by the current state. Categories pass through."""
        out = np.empty_like(x)
        scale(x, self.frame_, self.robust, self.categorical_, out)
        return out

    def _tamed(self, x: np.ndarray) -> np.ndarray:
        if not self.robust:
            return x
        out = np.empty_like(x)
        tame(x, self.frame_, self.spans_, out)
        return out

    def _track_range(self, x: np.ndarray, keep: float) -> None:
        track_range(x, keep, float(not self.robust), self.statistics_, self.frame_, self.spans_)


@dataclass
class Clean(Normalizer):
    """CLeAN (Marasco et al. 2026): a moving min-max, then a scale and shift that are learned with the network.

    `eta` weights the old range against each batch's, or each experience's if `per_experience`. The first batch sets
    the range, unless `cold_start` begins it at (0, 1) as in the paper.
    """

    eta: float = 0.99
    cold_start: bool = False
    per_experience: bool = False
    learns_scale: ClassVar[bool] = True

    def start(self) -> None:
        self.require("eta", 0 <= self.eta <= 1, "from 0 to 1")
        super().start()

    def grow(self, layout: Layout) -> None:
        known = len(self.spans_)
        super().grow(layout)
        if self.cold_start:
            self.statistics_[:3, known:] = [[0], [1], [1]]

    def observe_experience(self, x: np.ndarray) -> None:
        if self.per_experience:
            self._track_range(self._tamed(x), float(self.eta))

    def observe_batch(self, x: np.ndarray) -> None:
        if not self.per_experience:
            self._track_range(self._tamed(x), float(self.eta))


@dataclass
class Local(Normalizer):
    """Min-max of the current experience alone."""

    def observe_experience(self, x: np.ndarray) -> None:
        self._track_range(self._tamed(x), 0.0)


@dataclass
class Global(Normalizer):
    """Min-max by `bounds` known in advance: `{column: (lowest, highest)}` for every numeric column."""

    bounds: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    robust: bool = field(default=False, kw_only=True)

    def start(self) -> None:
        ordered = all(np.isfinite([low, high]).all() and low <= high for low, high in self.bounds.values())
        self.require("bounds", ordered, "finite (lowest, highest) pairs")
        super().start()

    def grow(self, layout: Layout) -> None:
        bounds = {str(name): pair for name, pair in self.bounds.items()}
        for name, categorical in list(zip(layout.names, layout.categorical, strict=True))[layout.has_target :]:
            if not categorical and name not in bounds:
                raise EverlearnError(f"Global has no bounds for column {name!r}.")
        super().grow(layout)
        self.spans_[:] = 0  # so that nothing is drawn in
        corners = np.array([bounds.get(name, (0, 1)) for name in layout.names], np.float64).reshape(-1, 2)
        self._track_range(self._tamed(corners.T.copy()), 0.0)


@dataclass
class Unscaled(Normalizer):
    """No normalisation."""

    robust: bool = field(default=False, kw_only=True)


@dataclass
class ContinualNorm(Normalizer):
    """CN: moving averages of each experience's mean and standard deviation; `momentum` weights the new ones."""

    momentum: float = 0.1

    def start(self) -> None:
        self.require("momentum", 0 < self.momentum <= 1, "above 0 and at most 1")
        super().start()

    def observe_experience(self, x: np.ndarray) -> None:
        batch = np.empty((3, x.shape[1]))
        moments(self._tamed(x), batch)
        _average_moments(batch, 1.0 - self.momentum, float(not self.robust), self.statistics_, self.frame_, self.spans_)


@dataclass
class Standardizer(Normalizer):
    """The mean and standard deviation of every row so far, as in TRIL3."""

    def observe_batch(self, x: np.ndarray) -> None:
        batch = np.empty((3, x.shape[1]))
        moments(self._tamed(x), batch)
        # Robustly, a lone value in a constant column moves nothing, so it must still get through to the network.
        _pool_moments(batch, float(self.robust), self.statistics_, self.frame_, self.spans_)


@kernel
def _average_moments(
    batch: np.ndarray, keep: float, exact: float, statistics: np.ndarray, frame: np.ndarray, spans: np.ndarray
) -> None:
    for j in range(spans.size):
        if batch[0, j]:
            old, statistics[2, j] = keep * statistics[2, j], 1
            mean = statistics[0, j] = blend(statistics[0, j], batch[1, j], old)
            deviation = statistics[1, j] = blend(statistics[1, j], np.sqrt(batch[2, j]), old)
            set_frame(frame, spans, j, mean, deviation, magnitude(exact, abs(mean)), 1.0)
            if spans[j]:
                frame[1, j] = 1 / (deviation + 1e-8 * exact)


@kernel
def _pool_moments(batch: np.ndarray, flat: float, statistics: np.ndarray, frame: np.ndarray, spans: np.ndarray) -> None:
    for j in range(spans.size):
        count, mean, variance = batch[0, j], batch[1, j], batch[2, j]
        if count:
            if statistics[2, j] > 0:
                old = statistics[2, j] / (statistics[2, j] + count)
                variance = blend(statistics[1, j], variance, old) + old * (1 - old) * (statistics[0, j] - mean) ** 2
                count, mean = count + statistics[2, j], blend(statistics[0, j], mean, old)
            statistics[0, j], statistics[1, j], statistics[2, j] = mean, variance, count
            set_frame(frame, spans, j, mean, np.sqrt(variance), magnitude(0.0, abs(mean)), flat)
