"""Gradient boosting with a vector in each leaf.

Splits are chosen on a random projection of the slopes (SketchBoost, Iosipoi and Vakhrushev 2022), so one tree serves
all classes, and its histograms cost the same however many there are.
"""

from typing import NamedTuple

import numpy as np

from everlearn.kernels.jit import kernel, summing
from everlearn.kernels.random import numpy_generator, uniform
from everlearn.methods.ensemble import tuning
from everlearn.methods.ensemble.inputs import BINS
from everlearn.methods.ensemble.loss import Loss
from everlearn.methods.ensemble.trees import CURVATURE, LEAVES, NO_SPLIT, add_leaves, grow_tree, growth

_F = np.float32
_TOP_SHARES = np.array([1, 1 / 2, 1 / 2, 1 / 4, 1 / 4, 1 / 4, 1 / 4])  # of the rows, at the nodes of the first levels


class Boosted(NamedTuple):
    """Trees, and the outputs that the rows which were left out have after the last of them."""

    splits: np.ndarray  # (trees, nodes)
    leaves: np.ndarray  # (trees, outputs, leaves)
    left_out: np.ndarray
    gains: np.ndarray  # by column, from the first trees


def boost(
    bins: np.ndarray,
    loss: Loss,
    start: np.ndarray,
    learned: int,
    rounds: int,
    symmetric: bool,
    rng: np.ndarray,
    first: int = 0,
) -> Boosted:
    """Learn the first `learned` rows, from the outputs `start` on. Any further rows tell when to stop.

    The columns before the `first` are not used.
    """
    count, width, outputs, random = len(bins), bins.shape[1] - first, len(start), numpy_generator(rng)
    chosen = min(max(round(tuning.COLUMN_SHARE * width), tuning.FEWEST_COLUMNS), tuning.MOST_COLUMNS, width)
    share, work = min(tuning.ROW_SHARE, tuning.MOST_DRAWN / learned), growth(bins, chosen)
    splits, leaves = np.zeros((rounds, LEAVES), np.int32), np.zeros((rounds, outputs, LEAVES), _F)
    drawn, inflation, sums = np.empty(learned + 1, np.int32), np.empty(learned, _F), np.empty(LEAVES, _F)
    usefulness, sketch, now = np.ones(width), np.eye(outputs, CURVATURE, dtype=_F), start.copy()
    best, best_loss, left_out = 0, np.inf, start[:, learned:]
    gains = work.gained
    negligible = tuning.NEGLIGIBLE_GAIN * float(loss.weights[learned:].sum())
    for tree in range(rounds + 1):
        loss.derive(now)
        if (found := loss.total(learned)) < best_loss * (1 - tuning.LEAST_GAIN) - negligible or learned == count:
            best, best_loss, left_out = tree, found, now[:, learned:].copy()
        if tree in (rounds, best + tuning.PATIENCE) or not width:
            break
        if outputs > CURVATURE:
            sketch = random.standard_normal((outputs, CURVATURE), _F)
        rows = drawn[: _draw(loss.slopes, loss.curvatures, sketch, share, rng, drawn, inflation, work.quads)]
        columns = first + np.sort(np.argsort(random.exponential(size=width) / usefulness)[:chosen])
        grow_tree(work, rows, columns, symmetric, rng, splits[tree])
        if chosen == tuning.MOST_COLUMNS:  # a wide table's few useful columns would seldom be drawn
            top = splits[tree, 1 : 1 + len(_TOP_SHARES)]
            np.add.at(
                usefulness, np.maximum(top // BINS - first, 0), tuning.USEFULNESS * _TOP_SHARES * (top != NO_SPLIT)
            )
        if tree < tuning.GAIN_TREES:
            gains = work.gained.copy()
        _set_leaves(loss.slopes, loss.curvatures, rows, inflation, work.nodes, sums, leaves[tree], now)
    return Boosted(splits[:best], leaves[:best], left_out, gains)


@summing
def _draw(
    slopes: np.ndarray,
    curvatures: np.ndarray,
    sketch: np.ndarray,
    share: float,
    rng: np.ndarray,
    rows: np.ndarray,
    inflation: np.ndarray,
    quads: np.ndarray,
) -> int:
    """Writes a share of the rows, the steeper the likelier, and how many each stands for. Returns their number."""
    count, taken, total = inflation.size, 0, _F(0)
    for r in range(count):
        inflation[r] = 0
    for slope in slopes:
        for r in range(count):
            inflation[r] += abs(slope[r])
    for r in range(count):
        total += inflation[r]
    floor, gain = _F(share * tuning.EVEN_SHARE), _F(share * (1 - tuning.EVEN_SHARE) * count / (total + 1e-30))
    for r in range(count):
        inflation[r] = _F(1) / min(floor + gain * inflation[r], _F(1))
    for r in range(count):
        rows[taken] = r
        taken += uniform(rng) * inflation[r] < 1
    for r in rows[:taken]:
        a = b = c = h = _F(0)
        for k in range(len(slopes)):
            slope, h = slopes[k, r], h + curvatures[k, r]
            a, b, c = a + slope * sketch[k, 0], b + slope * sketch[k, 1], c + slope * sketch[k, 2]
        scale = inflation[r]
        quads[r, 0], quads[r, 1], quads[r, 2], quads[r, CURVATURE] = a * scale, b * scale, c * scale, h * scale
    return taken


@kernel
def _set_leaves(
    slopes: np.ndarray,
    curvatures: np.ndarray,
    rows: np.ndarray,
    inflation: np.ndarray,
    nodes: np.ndarray,
    sums: np.ndarray,
    leaves: np.ndarray,
    outputs: np.ndarray,
) -> None:
    """A Newton step in each of the zeroed leaves, which is then added to the outputs. `sums` is scratch."""
    for k in range(len(leaves)):
        slope, curvature, values = slopes[k], curvatures[k], leaves[k]
        for leaf in range(LEAVES):
            sums[leaf] = tuning.LEAF_PENALTY
        for row in rows:
            r = np.uint64(row)
            at = np.uint64(nodes[r]) - np.uint64(LEAVES)
            values[at] += slope[r] * inflation[r]
            sums[at] += curvature[r] * inflation[r]
        for leaf in range(LEAVES):
            values[leaf] = -tuning.RATE * min(max(values[leaf] / sums[leaf], -tuning.MOST_STEP), tuning.MOST_STEP)
    add_leaves(leaves, nodes, outputs)
