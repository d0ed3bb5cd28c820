"""The multilayer perceptron of the CLeAN paper."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from everlearn.kernels.jit import inline, kernel
from everlearn.kernels.products import TILE, accumulate, accumulate_bias, dots, project
from everlearn.kernels.random import bits
from everlearn.kernels.strips import STRIP, load, multiply, padded, splat, store, where_positive, where_set
from everlearn.methods.neural.compiled import CompiledNetwork, scratch
from everlearn.methods.neural.first_layer import enter, leave, unfold
from everlearn.methods.neural.network import Blocks
from everlearn.methods.part import enlarged

_HIDDEN, _HIDDEN_BIAS, _LAST, _LAST_BIAS = 4, 5, 6, 7  # block numbers
_ALL = 256  # dropout rates are whole numbers of 256ths


@dataclass
class MLP(CompiledNetwork):
    """`layers` times (linear `width`, ReLU, `dropout`), then a softmax. The paper's is `MLP(4, 128, 0.5)`.

    The first class's logit is fixed at 0, so two classes give exactly the paper's one sigmoid output.
    """

    layers: int = 2
    width: int = 128
    dropout: float = 0.0

    def start(self, rng: np.ndarray) -> None:
        self.require("layers", self.layers >= 1, "at least 1")
        self.require("width", self.width >= 1, "at least 1")
        self.require("dropout", 0 <= self.dropout <= 0.99, "from 0 to 0.99")
        super().start(rng)
        self._keep = round(_ALL * (1 - self.dropout))

    def initial(self, inputs: int, classes: int, random: np.random.Generator) -> Blocks:
        def drawn(fan_in: int, *shape: int) -> np.ndarray:
            return random.uniform(-1, 1, shape) / np.sqrt(max(fan_in, 1))

        # Units that pad a layer to whole strips have zero weights: they never fire, so they never learn.
        units, width, inner, outputs = self.width, padded(self.width), self.layers - 1, max(classes - 1, 1)
        return {
            "first": enlarged(drawn(inputs, inputs, units), (inputs, width)),
            "first_bias": enlarged(drawn(inputs, units), (width,)),
            "hidden": enlarged(drawn(units, inner, units, units), (inner, width, width)),
            "hidden_bias": enlarged(drawn(units, inner, units), (inner, width)),
            "last": enlarged(drawn(units, outputs, units), (outputs, width)),
            "last_bias": drawn(units, outputs),
        }

    def workspace(self, rows: int) -> tuple[np.ndarray, ...]:
        rows, width, outputs = min(rows, TILE), padded(self.width), max(self.n_classes_ - 1, 1)
        staged, logits = scratch(rows, padded(self.n_inputs_ + 1)), scratch(2, rows, padded(outputs))
        logits[1, :, :outputs] = 1  # the second plane marks the outputs that exist
        masks = np.zeros(max(self.n_inputs_, width, outputs), np.uint64)
        return staged, scratch(self.layers + 2, rows, width), logits, masks

    def shard_gradient(
        self,
        x: np.ndarray,
        y: np.ndarray,
        weight: float,
        learn_scale: bool,
        rng: np.ndarray,
        space: Any,
        out: np.ndarray,
    ) -> None:
        outputs = max(self.n_classes_ - 1, 1)
        _gradient(x, y, self.theta_, self._at, outputs, self._keep, weight, learn_scale, rng, *space, out)

    def shard_probabilities(self, x: np.ndarray, space: Any, out: np.ndarray) -> None:
        if self.n_classes_ == 1:
            out[:] = 1
        else:
            _probabilities(x, self.theta_, self._at, _ALL, self.rng_, *space[:3], out)


@inline
def _kept(rng: np.ndarray, keep: int) -> np.uint64:
    """64 bits, each set with a chance of `keep` in 256: one draw for each binary digit, so one for a half."""
    mask, begun = np.uint64(0), False
    for digit in range(8):
        if keep >> digit & 1:
            mask, begun = mask | bits(rng), True
        elif begun:
            mask &= bits(rng)
    return mask


@kernel
def _forward(
    x: np.ndarray,
    theta: np.ndarray,
    at: np.ndarray,
    outputs: int,
    keep: int,
    rng: np.ndarray,
    staged: np.ndarray,
    units: np.ndarray,
    logits: np.ndarray,
) -> None:
    """Writes each layer's activations to `units`, and the probabilities of all classes but the first to logits[0]."""
    n, layers, width = x.shape[0], units.shape[0] - 2, units.shape[2]
    for layer in range(layers):
        out = units[layer]
        if layer == 0:
            enter(x, theta, at, staged, out)
        else:
            weights = theta[at[_HIDDEN] + (layer - 1) * width * width :]
            project(units[layer - 1], n, width, weights, theta[at[_HIDDEN_BIAS] + (layer - 1) * width :], out)
        for place in range(0, n * width, STRIP):
            active = where_positive(load(out, place), load(out, place))
            if keep < _ALL:
                active = where_set(_kept(rng, keep), _kept(rng, keep), multiply(active, splat(_ALL / keep)))
            store(out, place, active)
    dots(units[layers - 1], n, theta[at[_LAST] :], outputs, logits[1], 1.0, logits[0])
    bias = theta[at[_LAST_BIAS] :]
    for r in range(n):
        row, top = logits[0, r], np.float32(0)
        for c in range(outputs):
            row[c] += bias[c]
            top = max(top, row[c])
        mass = np.exp(-top)
        for c in range(outputs):
            row[c] = np.exp(row[c] - top) if row[c] - top > -40 else 0  # no slow subnormal numbers
            mass += row[c]
        for c in range(outputs):
            row[c] /= mass


@kernel
def _gradient(
    x: np.ndarray,
    y: np.ndarray,
    theta: np.ndarray,
    at: np.ndarray,
    outputs: int,
    keep: int,
    weight: float,
    learn_scale: bool,
    rng: np.ndarray,
    staged: np.ndarray,
    units: np.ndarray,
    logits: np.ndarray,
    masks: np.ndarray,
    gradient: np.ndarray,
) -> None:
    layers, width, boost = units.shape[0] - 2, units.shape[2], _ALL / keep
    errors, of_bias = logits[0], gradient[at[_LAST_BIAS] :]
    for c in range(outputs):
        of_bias[c] = 0
    for start in range(0, y.size, TILE):
        tile, fresh = x[start : start + TILE], start == 0
        n = tile.shape[0]
        _forward(tile, theta, at, outputs, keep, rng, staged, units, logits)
        for r in range(n):
            for c in range(outputs):
                errors[r, c] = (errors[r, c] - max(1 - abs(y[start + r] - (c + 1)), 0)) * weight
                of_bias[c] += errors[r, c]
        top, delta, below = units[layers - 1], units[layers], units[layers + 1]
        accumulate(errors, n, outputs, top, fresh, masks, gradient[at[_LAST] :])
        project(errors, n, outputs, theta[at[_LAST] :], theta[:0], delta)
        for place in range(0, n * width, STRIP):
            store(delta, place, where_positive(load(top, place), multiply(load(delta, place), splat(boost))))
        for layer in range(layers - 2, -1, -1):
            weights = at[_HIDDEN] + layer * width * width
            accumulate(units[layer], n, width, delta, fresh, masks, gradient[weights:])
            accumulate_bias(delta, n, fresh, gradient[at[_HIDDEN_BIAS] + layer * width :])
            dots(delta, n, theta[weights:], width, units[layer], boost, below)
            delta, below = below, delta
        leave(tile, delta, at, fresh, masks, gradient)
    unfold(theta, at, x.shape[1], width, learn_scale, gradient)


@kernel
def _probabilities(
    x: np.ndarray,
    theta: np.ndarray,
    at: np.ndarray,
    keep: int,
    rng: np.ndarray,
    staged: np.ndarray,
    units: np.ndarray,
    logits: np.ndarray,
    out: np.ndarray,
) -> None:
    outputs = out.shape[1] - 1
    for start in range(0, x.shape[0], TILE):
        tile = x[start : start + TILE]
        _forward(tile, theta, at, outputs, keep, rng, staged, units, logits)
        for r in range(tile.shape[0]):
            rest = 0.0
            for c in range(outputs):
                rest += logits[0, r, c]
            for c in range(outputs):
                out[start + r, c + 1] = logits[0, r, c] / max(rest, 1.0)
            out[start + r, 0] = max(1 - rest, 0.0)
