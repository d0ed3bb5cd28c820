"""Strategies: how a step's gradient is made from new rows and from what is remembered."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from everlearn.kernels.jit import kernel, summing
from everlearn.kernels.random import below, permutation
from everlearn.methods.base import Layout
from everlearn.methods.memory.ilvq import Ilvq
from everlearn.methods.memory.reservoir import Reservoir
from everlearn.methods.neural.network import Network, carry_over
from everlearn.methods.neural.normalizers import Normalizer
from everlearn.methods.neural.scaling import unscale
from everlearn.methods.part import Part, enlarged

Gradients = Iterator[np.ndarray]


class Loop(Protocol):
    """What a strategy needs of the `Neural` that calls it."""

    normalizer: Normalizer
    network: Network

    @property
    def by_experiences(self) -> bool: ...
    def gradient(self, x: np.ndarray, y: np.ndarray) -> np.ndarray: ...
    def scores(self, x: np.ndarray) -> np.ndarray: ...
    def is_mistaken(self, x: np.ndarray, y: np.ndarray) -> bool: ...


@dataclass
class Strategy(Part):
    """Subclass this and write `gradients`. Attributes that end in `_` and are set by `start` are saved."""

    def start(self, rng: np.ndarray, room: int | None) -> None:
        """Forget everything. `room` is how many rows may be kept, if the user has set a limit."""
        self.rng_ = rng

    def grow(self, layout: Layout) -> None:
        """Make room for new columns and classes."""

    def follow(self, moved: np.ndarray, size: int) -> None:
        """Follow a network that has grown to `size` parameters; see `network.carry_over`."""

    def gradients(self, loop: Loop, x: np.ndarray, y: np.ndarray) -> Gradients:
        """Yield one gradient for each optimiser step that this batch of raw rows deserves."""
        loop.normalizer.observe_batch(x)
        yield loop.gradient(x, y)

    def remember(self, loop: Loop, x: np.ndarray, y: np.ndarray) -> None:
        """Take what is needed from an experience that has just been learned."""

    def memory(self, loop: Loop) -> tuple[np.ndarray, np.ndarray]:
        """The rows kept, unscaled, and their classes."""
        return np.zeros((0, len(loop.normalizer.spans_))), np.zeros(0, np.int64)

    def shed_rows(self) -> None:
        """Drop the rows kept."""


@dataclass
class Finetune(Strategy):
    """Train on the new rows alone."""


@dataclass
class Replay(Strategy):
    """Add `draws` remembered rows to each batch, from a reservoir of `capacity` rows unless `max_rows` sets it.

    A `balanced` reservoir gives each class equal room, so rare and absent ones stay.
    """

    capacity: int = 5_000
    draws: int = 96
    balanced: bool = True

    def start(self, rng: np.ndarray, room: int | None) -> None:
        self.require("capacity", self.capacity >= 1, "at least 1")
        self.require("draws", self.draws >= 1, "at least 1")
        super().start(rng, room)
        self.reservoir = Reservoir(self.balanced)
        self.reservoir.start(self.capacity if room is None else room)

    def grow(self, layout: Layout) -> None:
        self.reservoir.grow(layout)

    def gradients(self, loop: Loop, x: np.ndarray, y: np.ndarray) -> Gradients:
        old_x, old_y = self.reservoir.sample(self.draws, self.rng_)
        return super().gradients(loop, np.concatenate([x, old_x]), np.concatenate([y, old_y]))

    def remember(self, loop: Loop, x: np.ndarray, y: np.ndarray) -> None:
        self.reservoir.offer(x, y, self.rng_)

    def memory(self, loop: Loop) -> tuple[np.ndarray, np.ndarray]:
        return self.reservoir.held()

    def shed_rows(self) -> None:
        self.reservoir.count_ = 0


@dataclass
class AGem(Replay):
    """A-GEM (Chaudhry et al. 2019): drop the part of the gradient that would harm `draws` remembered rows."""

    def gradients(self, loop: Loop, x: np.ndarray, y: np.ndarray) -> Gradients:
        old_x, old_y = self.reservoir.sample(self.draws, self.rng_)
        loop.normalizer.observe_batch(np.concatenate([x, old_x]))
        gradient = loop.gradient(x, y).copy()
        if len(old_y):
            project_away(gradient, loop.gradient(old_x, old_y))
        yield gradient


@summing
def project_away(gradient: np.ndarray, reference: np.ndarray) -> None:
    """Where the two point apart, remove the gradient's part along the reference."""
    overlap = length = 0.0
    for i in range(gradient.size):
        overlap += np.float64(gradient[i]) * reference[i]
        length += np.float64(reference[i]) * reference[i]
    if overlap < 0:
        for i in range(gradient.size):
            gradient[i] -= overlap / length * reference[i]


@dataclass
class Ewc(Strategy):
    """Elastic weight consolidation (Kirkpatrick et al. 2017) on top of `strategy`, such as `Ewc(Replay())`.

    A parameter's importance is its mean squared gradient: over the experience's steps as in the CLeAN paper, or, with
    `fisher_rows`, over that many single rows at its end. On a stream, it consolidates every `stream_steps` steps.
    """

    strategy: Strategy = field(default_factory=Finetune)
    strength: float = 1.0
    fisher_rows: int = 0
    stream_steps: int = 100

    def start(self, rng: np.ndarray, room: int | None) -> None:
        self.require("strength", self.strength >= 0, "at least 0")
        self.require("fisher_rows", self.fisher_rows >= 0, "at least 0")
        self.strategy.start(rng, room)
        # The sums over experiences of F and of F * theta give the whole penalty's gradient; then this one's squares.
        self.sums_, self.steps_ = np.zeros((3, 0)), 0

    def grow(self, layout: Layout) -> None:
        self.strategy.grow(layout)

    def follow(self, moved: np.ndarray, size: int) -> None:
        self.strategy.follow(moved, size)
        old, self.sums_ = self.sums_, np.zeros((3, size))
        carry_over(old, moved, self.sums_)

    def gradients(self, loop: Loop, x: np.ndarray, y: np.ndarray) -> Gradients:
        for gradient in self.strategy.gradients(loop, x, y):
            penalize(gradient, loop.network.theta_, float(self.strength), self.sums_)
            self.steps_ += 1
            yield gradient

    def remember(self, loop: Loop, x: np.ndarray, y: np.ndarray) -> None:
        self.strategy.remember(loop, x, y)
        if self.steps_ < (1 if loop.by_experiences else max(self.stream_steps, 1)):
            return
        importance = self.sums_[2] / self.steps_
        if self.fisher_rows:
            rows = permutation(self.strategy.rng_, len(y))[: self.fisher_rows, None]
            importance = sum(np.square(loop.gradient(x[row], y[row]), dtype=np.float64) for row in rows) / len(rows)
        self.sums_[0] += importance
        self.sums_[1] += importance * loop.network.theta_
        self.sums_[2], self.steps_ = 0, 0

    def memory(self, loop: Loop) -> tuple[np.ndarray, np.ndarray]:
        return self.strategy.memory(loop)

    def shed_rows(self) -> None:
        self.strategy.shed_rows()


@kernel
def penalize(gradient: np.ndarray, theta: np.ndarray, strength: float, sums: np.ndarray) -> None:
    """Add EWC's pull to the gradient, and the result's square to sums[2]."""
    importance, anchored, squares = sums[0], sums[1], sums[2]
    for i in range(theta.size):
        pulled = gradient[i] + strength * (importance[i] * theta[i] - anchored[i])
        pulled = 1e15 if pulled > 1e15 else -1e15 if pulled < -1e15 else pulled  # the penalty feeds its own weight
        gradient[i] = pulled
        squares[i] += pulled * pulled


@dataclass
class Prototypes(Strategy):
    """TRIL3 (García-Santaclara et al. 2024): rehearse prototypes instead of rows.

    Prototypes of the scarcest classes fill each batch up until `real_share` of it is real; it is then learned in
    steps of `step_rows`. With `gate`, only a batch that added a prototype is learned, or with `mend` also one
    that the network gets wrong. With `remap`, prototypes keep their meaning when the normaliser drifts. There are at
    most `capacity`, unless `max_rows` sets it.
    """

    real_share: float = 0.5
    step_rows: int = 32
    gate: bool = True
    mend: bool = False
    remap: bool = True
    capacity: int = 2_000
    ilvq: Ilvq = field(default_factory=Ilvq)

    def start(self, rng: np.ndarray, room: int | None) -> None:
        self.require("real_share", 0.01 <= self.real_share <= 1, "from 0.01 to 1")
        self.require("step_rows", self.step_rows >= 1, "at least 1")
        self.require("capacity", self.capacity >= 1, "at least 1")
        super().start(rng, room)
        self.ilvq.start(self.capacity if room is None else room)
        self.frame_ = np.zeros((2, 0))  # the normaliser's, as the prototypes know it

    def grow(self, layout: Layout) -> None:
        self.ilvq.grow(layout)
        self.frame_ = enlarged(self.frame_, (2, len(layout.names)))

    def gradients(self, loop: Loop, x: np.ndarray, y: np.ndarray) -> Gradients:
        normalizer = loop.normalizer
        normalizer.observe_batch(x)
        if self.remap:
            self.ilvq.remap(self.frame_, normalizer.frame_)
        self.frame_ = normalizer.frame_.copy()
        inserted = self.ilvq.learn(normalizer.transform(x), y)
        if self.gate and not inserted and not (self.mend and loop.is_mistaken(x, y)):
            return
        positions, labels = self.ilvq.held()
        picks = choose_prototypes(y, labels, self.real_share, self.rng_)
        x, y = np.concatenate([x, self._unscaled(loop, positions[picks])]), np.concatenate([y, labels[picks]])
        order = permutation(self.rng_, len(y))
        for start in range(0, len(y), self.step_rows):
            rows = order[start : start + self.step_rows]
            yield loop.gradient(x[rows], y[rows])

    def memory(self, loop: Loop) -> tuple[np.ndarray, np.ndarray]:
        positions, labels = self.ilvq.held()
        return self._unscaled(loop, positions), labels

    def shed_rows(self) -> None:
        self.ilvq.counts_[:] = 0

    def _unscaled(self, loop: Loop, positions: np.ndarray) -> np.ndarray:
        rows = np.array(positions, order="C")
        unscale(rows, self.frame_, loop.normalizer.robust, loop.normalizer.categorical_)
        return rows


def choose_prototypes(real: np.ndarray, labels: np.ndarray, real_share: float, rng: np.ndarray) -> np.ndarray:
    """Which prototypes, by their `labels`, to add to a batch whose classes are `real`."""
    picks = np.empty(round(len(real) * (1 - real_share) / real_share), np.int64)
    kept = np.bincount(labels)
    _fill_slots(np.bincount(real, minlength=len(kept)), kept, np.cumsum(kept), rng, picks)
    return np.argsort(labels, kind="stable")[picks]


@kernel
def _fill_slots(rows: np.ndarray, kept: np.ndarray, ends: np.ndarray, rng: np.ndarray, picks: np.ndarray) -> None:
    first = below(rng, kept.size) if kept.size > picks.size else 0  # too few slots for all: take turns by chance
    for slot in range(picks.size):
        scarcest = -1
        for i in range(kept.size):
            c = (first + i) % kept.size
            if kept[c] and (scarcest < 0 or rows[c] < rows[scarcest]):
                scarcest = c
        rows[scarcest] += 1
        picks[slot] = ends[scarcest] - 1 - below(rng, kept[scarcest])
