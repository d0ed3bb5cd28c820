"""A network is a flat parameter vector and a function that fills a flat gradient."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from everlearn.kernels.jit import kernel
from everlearn.kernels.random import numpy_generator
from everlearn.methods.part import Part, aligned

Blocks = dict[str, np.ndarray]
_LINE = 16  # float32 values in a cache line; every block starts on one


@dataclass
class Network(Part, ABC):
    """Maps scaled rows (float32) to class probabilities. It opens with CLeAN's `scale` and `shift`, one an input."""

    def start(self, rng: np.ndarray) -> None:
        """Forget everything."""
        self.rng_ = rng
        self.theta_ = np.zeros(0, np.float32)
        self.shapes_: list[Any] = []  # the name and shape of each block of theta, in order
        self.n_inputs_ = self.n_classes_ = 0

    @abstractmethod
    def initial(self, inputs: int, classes: int, random: np.random.Generator) -> Blocks:
        """Untrained parameters that follow scale and shift. A block may only grow at the end of each axis."""

    @abstractmethod
    def gradient(self, x: np.ndarray, y: np.ndarray, learn_scale: bool) -> np.ndarray:
        """The gradient of the mean loss, laid out like `theta_`. The next call may overwrite it.

        If `y` is of floats, a row is of the two classes on either side, each by how near it lies.
        """

    @abstractmethod
    def probabilities(self, x: np.ndarray) -> np.ndarray:
        """Float64, (rows, classes)."""

    def room_for(self, inputs: int) -> int:
        """How many inputs to grow to. Spare ones are zero until they are needed."""
        return inputs

    def blocks(self, flat: np.ndarray) -> Blocks:
        """Named views of a vector that is laid out like `theta_`."""
        placed = zip(self.shapes_, self.offsets(), strict=False)
        return {name: flat[at : at + math.prod(shape)].reshape(shape) for (name, shape), at in placed}

    def offsets(self) -> np.ndarray:
        """Where each block starts, then the total size."""
        return np.cumsum([0] + [-(-math.prod(shape) // _LINE) * _LINE for _, shape in self.shapes_])

    def grow(self, inputs: int, classes: int, silent: np.ndarray) -> np.ndarray:
        """Make room, and return the new place of each old parameter. New `silent` inputs start with no influence."""
        old, moved = self.theta_, np.full(self.theta_.size, -1)  # padding goes nowhere
        moves = self.blocks(moved)
        fresh = {"scale": np.ones(inputs), "shift": np.zeros(inputs)}
        fresh |= self.initial(inputs, classes, numpy_generator(self.rng_))
        if "first" in fresh:
            fresh["first"][silent] = 0
        self.shapes_ = [[name, list(block.shape)] for name, block in fresh.items()]
        self.n_inputs_, self.n_classes_ = inputs, classes
        self.theta_ = aligned(np.zeros(self.offsets()[-1], np.float32))
        values, places = self.blocks(self.theta_), self.blocks(np.arange(self.theta_.size))
        for name, block in fresh.items():
            values[name][...] = block
            if name in moves:
                moves[name][...] = places[name][tuple(map(slice, moves[name].shape))]
        carry_over(old, moved, self.theta_)
        return moved


def carry_over(old: np.ndarray, moved: np.ndarray, new: np.ndarray) -> None:
    """Copy per-parameter values (the last axis) to their places after a network has grown."""
    for source, target in zip(np.atleast_2d(old), np.atleast_2d(new), strict=True):
        _move(source, moved, target)


@kernel
def _move(old: np.ndarray, moved: np.ndarray, new: np.ndarray) -> None:
    for i in range(moved.size):
        if moved[i] >= 0:
            new[moved[i]] = old[i]
