"""The one training loop behind both papers."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from everlearn.errors import EverlearnError
from everlearn.kernels.random import generator, permutation
from everlearn.methods.base import Layout, Method
from everlearn.methods.memory.reservoir import HeldOut, held_share
from everlearn.methods.memory.rows import Rows
from everlearn.methods.neural.adam import Adam
from everlearn.methods.neural.inputs import Inputs
from everlearn.methods.neural.knots import KNOTS, Knots
from everlearn.methods.neural.mlp import MLP
from everlearn.methods.neural.network import Network
from everlearn.methods.neural.normalizers import Clean, Normalizer
from everlearn.methods.neural.strategies import Prototypes, Replay, Strategy

_LEAST_MEMORY = 3
_EARLY_PASSES, _EARLY_STEPS = 30, 600  # a number takes about so many steps to learn, which a small table would not give


@dataclass
class Neural(Method):
    """A normaliser, a network and a strategy, trained in batches of `batch_size` rows.

    By default each batch is learned once, as soon as it is full. With `experience_rows`, rows wait until there are
    that many or `flush` is called, and are then learned for `epochs` shuffled passes, as in the CLeAN paper.
    With `hold_out`, up to 500 rows are set aside unlearned, for the forgetting guard.
    """

    normalizer: Normalizer = field(default_factory=Clean)
    network: Network = field(default_factory=MLP)
    strategy: Strategy = field(default_factory=Replay)
    optimizer: Adam = field(default_factory=Adam)
    batch_size: int = 16
    epochs: int = 1
    experience_rows: int | None = None
    hold_out: bool = False
    follows_last_rows = True

    def for_numbers(self) -> Method:
        return self.as_a(NumberNeural)

    def start(self, seed: int, max_rows: int | None) -> None:
        for name, kind in ("normalizer", Normalizer), ("network", Network), ("strategy", Strategy), ("optimizer", Adam):
            self.require(name, isinstance(getattr(self, name), kind), f"an instance of {kind.__name__}")
        self.require("batch_size", self.batch_size >= 1, "at least 1")
        self.require("epochs", self.epochs >= 1, "at least 1")
        self.require("experience_rows", self.experience_rows is None or self.experience_rows >= 1, "at least 1")
        size = self.experience_rows or self.batch_size
        if max_rows is not None and max_rows < size + _LEAST_MEMORY:
            raise EverlearnError(
                f"This method gathers {size:,} rows before it learns them, so max_rows must be at least "
                f"{size + _LEAST_MEMORY:,}, not {max_rows:,}. The method 'ensemble' can do with fewer."
            )
        self.rng_, for_network, for_strategy = np.split(generator(seed, 3), 3)
        self.n_classes_ = 0
        self.waiting, self.held, self.inputs = Rows(), HeldOut(), Inputs()
        self.held.start(held_share(10_000 if max_rows is None else max_rows - size) if self.hold_out else 0)
        self.waiting.start(size)
        self.inputs.start()
        self.normalizer.start()
        self.network.start(for_network)
        self.optimizer.start()
        self.strategy.start(for_strategy, None if max_rows is None else max_rows - size - self.held.capacity)

    def grow(self, layout: Layout) -> None:
        self.normalizer.grow(layout)
        self.waiting.widen(len(layout.names))
        self.held.grow(layout)
        self.inputs.grow(len(layout.names))
        self.strategy.grow(layout)
        self.n_classes_ = layout.n_classes

    def learn(self, x: np.ndarray, y: np.ndarray) -> None:
        waiting, start = self.waiting, 0
        while start < len(y):
            end = start + waiting.capacity - waiting.count_
            if waiting.count_ == 0 and end <= len(y):
                self._learn_experience(x[start:end], y[start:end])
            else:
                waiting.append(x[start:end], y[start:end])
                if waiting.count_ == waiting.capacity:
                    self.flush()
            start = end

    def flush(self) -> None:
        if self.waiting.count_:
            self._learn_experience(*self.waiting.held())
            self.waiting.count_ = 0

    def gradient(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """The gradient of the mean loss on raw rows, for strategies. The next call may overwrite it."""
        return self.network.gradient(self._encoded(x), y, self.normalizer.learns_scale)

    def scores(self, x: np.ndarray) -> np.ndarray:
        if not self.optimizer.steps_:
            counts = np.bincount(self.waiting.held()[1], minlength=self.n_classes_)
            return np.tile(counts / counts.sum(), (len(x), 1))
        out = np.zeros((len(x), self.n_classes_))  # a class whose first rows are still waiting has no chance yet
        probabilities = self.network.probabilities(self._encoded(x))
        out[:, : probabilities.shape[1]] = probabilities
        return out

    def is_mistaken(self, x: np.ndarray, y: np.ndarray) -> bool:
        """Whether any of these rows gets a wrong answer, for strategies."""
        return bool((self.scores(x).argmax(axis=1) != y).any())

    def memory(self) -> tuple[np.ndarray, np.ndarray]:
        return self.strategy.memory(self)

    def held_out(self) -> tuple[np.ndarray, np.ndarray]:
        return self.held.held()

    def shed_rows(self) -> None:
        if not self.optimizer.steps_:
            raise EverlearnError("The model has taken no step yet, so its answers are made of its rows. Learn more.")
        self.waiting.count_ = self.held.count_ = 0
        self.strategy.shed_rows()

    def kept_rows(self) -> int:
        return self.waiting.count_ + self.held.count_ + len(self.memory()[1])

    @property
    def keeps_prototypes(self) -> bool:
        return isinstance(self.strategy, Prototypes)

    @property
    def by_experiences(self) -> bool:
        return self.experience_rows is not None

    def _encoded(self, x: np.ndarray) -> np.ndarray:
        return self.inputs.encode(x, self.normalizer, self.network.n_inputs_)

    def _learn_experience(self, x: np.ndarray, y: np.ndarray) -> None:
        network = self.network
        if self.held.capacity:
            x, y = self.held.divert(x, y, self.rng_)
            if not len(y):
                return
        self.normalizer.observe_experience(x)
        self.inputs.discover(x, self.normalizer)
        if self.inputs.count_ > network.n_inputs_ or self.n_classes_ > network.n_classes_:
            self._grow_network(x)
        for _ in range(self._passes()):
            for batch in [(x, y)] if len(y) <= self.batch_size else self._shuffled_batches(x, y):
                for gradient in self.strategy.gradients(self, *batch):
                    self.optimizer.step(network.theta_, gradient)
        self.strategy.remember(self, x, y)

    def _passes(self) -> int:
        return self.epochs

    def _shuffled_batches(self, x: np.ndarray, y: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        order = permutation(self.rng_, len(y))
        for start in range(0, len(y), self.batch_size):
            rows = order[start : start + self.batch_size]
            yield x.take(rows, axis=0), y.take(rows)

    def _grow_network(self, x: np.ndarray) -> None:
        # Random weights on an input that training has not seen vary would upset the answers on the day it does.
        silent = np.full(self.network.room_for(self.inputs.count_), self.network.n_classes_ > 0)
        if self.normalizer.robust and len(x) > 1:
            silent[self.inputs.numbers(np.fmax.reduce(x) == np.fmin.reduce(x))] = True
        moved = self.network.grow(len(silent), self.n_classes_, silent)
        self.optimizer.grow(moved, self.network.theta_.size)
        self.strategy.follow(moved, self.network.theta_.size)


@dataclass
class NumberNeural(Neural):
    """What `Neural.for_numbers` gives. The network's classes are knots, which the target's moving range carries along.

    Rows and prototypes are kept with their number as it came, so they are rehearsed in today's range.
    """

    type_name = "Neural"

    def start(self, seed: int, max_rows: int | None) -> None:
        self.require_room(max_rows)
        super().start(seed, max_rows)
        self.knots = Knots()
        self.knots.start()

    def grow(self, layout: Layout) -> None:
        super().grow(layout)
        self.n_classes_ = KNOTS

    def gradient(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        self.knots.follow(x[:, 0])
        return super().gradient(x, self.knots.places(x[:, 0]))

    def is_mistaken(self, x: np.ndarray, y: np.ndarray) -> bool:
        return True  # a number is never hit exactly

    def scores(self, x: np.ndarray) -> np.ndarray:
        if not self.optimizer.steps_:
            numbers = self.waiting.held()[0][:, 0]
            return np.tile([np.median(numbers), np.ptp(numbers) / 2], (len(x), 1))
        return self.knots.scores(self.network.probabilities(self._encoded(x)))

    def _passes(self) -> int:
        return max(self.epochs, _EARLY_PASSES if self.optimizer.steps_ < _EARLY_STEPS else 1)

    def _learn_experience(self, x: np.ndarray, y: np.ndarray) -> None:
        """A wild number would be rehearsed for ever, and stretch the range until all others lay on one knot."""
        kept = ~self.knots.are_wild(x[:, 0])
        super()._learn_experience(x[kept], y[kept])

    def _encoded(self, x: np.ndarray) -> np.ndarray:
        x = x.copy()
        x[:, 0] = np.nan  # which no learned row has there, so that it is no input
        return super()._encoded(x)
