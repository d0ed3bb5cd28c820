"""The CLeAN paper's MLP (68 inputs, 4 x 128, dropout 0.5): whole training steps with Adam, beside PyTorch and JAX.

python benchmarks/mlp.py

The peers get float32 rows that are already scaled and on their device. everlearn gets raw float64 rows, and runs its
whole loop: CLeAN's moving range, the scale layer, dropout and Adam. The last line is the worst ratio.
"""

from collections.abc import Callable
from functools import partial
from itertools import pairwise

import jax
import jax.numpy as jnp
import numpy as np
import torch
from timing import rates

from everlearn import MLP, Adam, Clean, Finetune, Neural
from everlearn.methods.base import Layout

SIZES = [68, 128, 128, 128, 128, 1]
# A dense step multiplies every weight three times, but the first layer's only twice.
FLOPS_A_ROW = 6 * sum(a * b for a, b in pairwise(SIZES)) - 2 * SIZES[0] * SIZES[1]
Run = Callable[[], int]


def with_everlearn(x: np.ndarray, y: np.ndarray, batch: int) -> Run:
    method = Neural(Clean(robust=False), MLP(4, 128, 0.5), Finetune(), Adam(1e-3), batch_size=batch)
    method.start(0, None)
    method.grow(Layout(tuple(map(str, range(SIZES[0]))), (False,) * SIZES[0], 2))

    def run() -> int:
        method.learn(x, y)
        return len(y)

    return run


def with_pytorch(x: np.ndarray, y: np.ndarray, batch: int) -> Run:
    nn = torch.nn
    hidden = [layer for a, b in pairwise(SIZES[:-1]) for layer in (nn.Linear(a, b), nn.ReLU(), nn.Dropout(0.5))]
    network = nn.Sequential(*hidden, nn.Linear(*SIZES[-2:]))
    optimizer = torch.optim.Adam(network.parameters(), 1e-3, fused=True)
    batches = list(zip(*(torch.tensor(a, dtype=torch.float32).split(batch) for a in (x, y[:, None])), strict=True))

    def run() -> int:
        for rows, labels in batches:
            optimizer.zero_grad()
            nn.functional.binary_cross_entropy_with_logits(network(rows), labels).backward()
            optimizer.step()
        return len(y)

    return run


def jax_loss(layers, x, y, key):
    for (weights, bias), own in zip(layers[:-1], jax.random.split(key, len(layers) - 1), strict=True):
        x = jax.nn.relu(x @ weights + bias)
        x = jnp.where(jax.random.bernoulli(own, 0.5, x.shape), 2 * x, 0)
    logits = (x @ layers[-1][0] + layers[-1][1])[:, 0]
    return jnp.mean(jnp.logaddexp(0, logits) - logits * y)


@partial(jax.jit, donate_argnums=0)
def jax_step(state, x, y):
    layers, means, squares, step, key = state
    (key, own), step = jax.random.split(key), step + 1
    gradient = jax.grad(jax_loss)(layers, x, y, own)
    means = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, means, gradient)
    squares = jax.tree.map(lambda v, g: 0.999 * v + 0.001 * g * g, squares, gradient)

    def moved(theta, mean, square):
        return theta - 1e-3 * mean / (1 - 0.9**step) / (jnp.sqrt(square / (1 - 0.999**step)) + 1e-8)

    return jax.tree.map(moved, layers, means, squares), means, squares, step, key


def with_jax(x: np.ndarray, y: np.ndarray, batch: int) -> Run:
    random = np.random.default_rng(0)
    layers = [(jnp.float32(random.uniform(-1, 1, (a, b)) / a**0.5), jnp.zeros(b)) for a, b in pairwise(SIZES)]
    means, squares = (jax.tree.map(jnp.zeros_like, layers) for _ in range(2))
    state = layers, means, squares, jnp.float32(0), jax.random.key(0)
    batches = [(jnp.float32(x[i : i + batch]), jnp.float32(y[i : i + batch])) for i in range(0, len(y), batch)]

    def run() -> int:
        nonlocal state
        for rows, labels in batches:
            state = jax_step(state, rows, labels)
        jax.block_until_ready(state)
        return len(y)

    return run


def sgemm_peak() -> float:
    """Float32 operations a second of NumPy's BLAS on large matrices, on all cores."""
    matrix = np.ones((2048, 2048), np.float32)
    return rates({"sgemm": lambda: 2 * len(matrix @ matrix) ** 3}, rounds=3)["sgemm"]


def main() -> None:
    peak, ratios, random = sgemm_peak(), [], np.random.default_rng(0)
    sides = {"everlearn": with_everlearn, "pytorch": with_pytorch, "jax": with_jax}
    print(f"sgemm peak {peak / 1e9:.0f} GFLOP/s; the share counts a dense step's operations\n")
    print(f"{'batch':>6}", *(f"{name:>10}" for name in sides), " ratio  share of peak")
    for batch, steps in (1, 500), (32, 200), (256, 100), (20_000, 2):
        x = random.random((batch * steps, SIZES[0]))
        y = (x[:, :8].sum(axis=1) + random.normal(0, 0.3, len(x)) > 4).astype(np.int64)
        measured = rates({name: side(x, y, batch) for name, side in sides.items()})
        ratios.append(measured["everlearn"] / max(measured["pytorch"], measured["jax"]))
        share = measured["everlearn"] * FLOPS_A_ROW / peak
        print(f"{batch:6}", *(f"{rate:10,.0f}" for rate in measured.values()), f"{ratios[-1]:6.2f} {share:8.0%}")
    print(f"worst ratio {min(ratios):.2f}")


if __name__ == "__main__":
    main()
