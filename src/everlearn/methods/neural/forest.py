"""The deep neural decision forest (Kontschieder et al. 2015), as TRIL3 uses it.

Nodes are stored level by level, and within a level as [left children of the level above, then right children], with
the trees innermost. Routing a row down one level of every tree is then one loop over contiguous values.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from everlearn.kernels.jit import kernel, summing
from everlearn.kernels.products import TILE
from everlearn.kernels.scalars import exp32
from everlearn.kernels.strips import padded
from everlearn.methods.neural.compiled import CompiledNetwork, scratch
from everlearn.methods.neural.first_layer import enter, leave, unfold
from everlearn.methods.neural.network import Blocks
from everlearn.methods.part import enlarged

_LEAVES = 4  # block number
_ONE = np.float32(1)
_NEGLIGIBLE = np.float32(1e-20)  # below this a path's probability is zero, which avoids slow subnormal numbers


@dataclass
class NeuralForest(CompiledNetwork):
    """`trees` soft decision trees of `depth` levels; each sees a fixed random `share` of the inputs.

    A tree sees at least `fewest` inputs, and its leaves' logits start with a standard deviation of `spread`.
    """

    trees: int = 25
    depth: int = 5
    share: float = 0.5
    fewest: int = 1
    spread: float = 0.05

    def start(self, rng: np.ndarray) -> None:
        self.require("trees", self.trees >= 1, "at least 1")
        self.require("depth", 1 <= self.depth <= 12, "from 1 to 12")
        self.require("share", 0 < self.share <= 1, "above 0 and at most 1")
        super().start(rng)
        self._nodes = (2**self.depth - 1) * self.trees
        self.sees_ = np.zeros((0, padded(self._nodes)), np.bool_)  # (inputs, nodes)

    def initial(self, inputs: int, classes: int, random: np.random.Generator) -> Blocks:
        known, subset = len(self.sees_), max(int(self.share * inputs), self.fewest, 1)
        draws = random.random((inputs - known, self.trees))
        by_tree = draws * inputs < subset if known else draws.argsort(axis=0) < subset
        self.sees_ = np.vstack(
            [self.sees_, enlarged(np.tile(by_tree, 2**self.depth - 1), (len(draws), self.sees_.shape[1]))]
        )
        return {
            "first": random.uniform(-1, 1, self.sees_.shape) * np.sqrt(6 / (subset + 2**self.depth)) * self.sees_,
            "first_bias": np.zeros(self.sees_.shape[1]),
            "leaves": random.normal(0, self.spread, (classes, self._nodes + self.trees)),
        }

    def workspace(self, rows: int) -> tuple[np.ndarray, ...]:
        rows, leaves = min(rows, TILE), self._nodes + self.trees
        staged, nodes = scratch(rows, padded(self.n_inputs_ + 1)), scratch(rows, padded(self._nodes))
        paths, masks = scratch(self._nodes + leaves), np.zeros(self.n_inputs_, np.uint64)
        return staged, nodes, paths, scratch(self.n_classes_, leaves), masks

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
        _gradient(x, y, self.theta_, self._at, self.trees, self.sees_, weight, learn_scale, *space, out)

    def shard_probabilities(self, x: np.ndarray, space: Any, out: np.ndarray) -> None:
        _probabilities(x, self.theta_, self._at, self.trees, *space[:4], out)


@kernel
def _softmax(logits: np.ndarray, work: np.ndarray, votes: np.ndarray) -> None:
    """Writes each leaf's class distribution to votes (classes, leaves)."""
    classes, leaves = votes.shape
    for i in range(leaves):
        work[i] = logits[i]
    for c in range(1, classes):
        own = logits[c * leaves :]
        for i in range(leaves):
            work[i] = own[i] if own[i] > work[i] else work[i]
    for c in range(classes):
        own, vote = logits[c * leaves :], votes[c]
        for i in range(leaves):
            vote[i] = exp32(own[i] - work[i])
    _class_sums(votes.reshape(-1), classes, leaves, work)
    for c in range(classes):
        vote = votes[c]
        for i in range(leaves):
            vote[i] /= work[i]


@kernel
def _class_sums(values: np.ndarray, classes: int, leaves: int, sums: np.ndarray) -> None:
    for i in range(leaves):
        sums[i] = 0
    for c in range(classes):
        own = values[c * leaves :]
        for i in range(leaves):
            sums[i] += own[i]


@kernel
def _route(nodes: np.ndarray, trees: int, paths: np.ndarray) -> None:
    """Turn one row's node logits into chances of going left, and write the chance of reaching each node and leaf."""
    for i in range(nodes.size):
        nodes[i] = _ONE / (_ONE + exp32(-nodes[i]))
    for i in range(trees):
        paths[i] = 1
    at, size = 0, trees
    while at + size < paths.size:
        turns, here, left, right = nodes[at:], paths[at:], paths[at + size :], paths[at + 2 * size :]
        for i in range(size):
            reach = here[i] if here[i] > _NEGLIGIBLE else np.float32(0)
            left[i], right[i] = reach * turns[i], reach * (_ONE - turns[i])
        at, size = at + size, 2 * size


@summing
def _dot(left: np.ndarray, right: np.ndarray) -> np.float32:
    total = np.float32(0)
    for i in range(left.size):
        total += left[i] * right[i]
    return total


@kernel
def _backtrack(nodes: np.ndarray, trees: int, paths: np.ndarray) -> None:
    """Given each leaf's share of the right answer in `paths`, turn `nodes` into the gradient of their logits."""
    size = (paths.size + trees) // 4
    padding = nodes[2 * size - trees :]
    for i in range(padding.size):
        padding[i] = 0
    while size >= trees:
        at = size - trees
        turns, here, left, right = nodes[at:], paths[at:], paths[at + size :], paths[at + 2 * size :]
        for i in range(size):
            here[i] = left[i] + right[i]
            turns[i] = turns[i] * here[i] - left[i]
        size //= 2


@kernel
def _gradient(
    x: np.ndarray,
    y: np.ndarray,
    theta: np.ndarray,
    at: np.ndarray,
    trees: int,
    sees: np.ndarray,
    weight: float,
    learn_scale: bool,
    staged: np.ndarray,
    nodes: np.ndarray,
    paths: np.ndarray,
    votes: np.ndarray,
    masks: np.ndarray,
    gradient: np.ndarray,
) -> None:
    classes, leaves = votes.shape
    reach, of_leaves = paths[paths.size - leaves :], gradient[at[_LEAVES] :]
    _softmax(theta[at[_LEAVES] :], paths, votes)
    for i in range(classes * leaves):
        of_leaves[i] = 0
    for start in range(0, y.size, TILE):
        tile = x[start : start + TILE]
        enter(tile, theta, at, staged, nodes)
        for r in range(tile.shape[0]):
            _route(nodes[r], trees, paths)
            label = int(y[start + r])
            vote, own, beyond = votes[label], of_leaves[label * leaves :], y[start + r] - label
            factor = np.float32((1 - beyond) * weight / max(_dot(reach, vote), 1e-7 * trees))
            if beyond:
                next_vote, next_own = votes[label + 1], own[leaves:]
                next_factor = np.float32(beyond * weight / max(_dot(reach, next_vote), 1e-7 * trees))
                for i in range(leaves):
                    lower, upper = reach[i] * vote[i] * factor, reach[i] * next_vote[i] * next_factor
                    reach[i], own[i], next_own[i] = lower + upper, own[i] + lower, next_own[i] + upper
            for i in range(0 if beyond else leaves):
                reach[i] *= vote[i] * factor
                own[i] += reach[i]
            _backtrack(nodes[r], trees, paths)
        leave(tile, nodes, at, start == 0, masks, gradient)
    _class_sums(of_leaves, classes, leaves, paths)
    for c in range(classes):
        vote, own = votes[c], of_leaves[c * leaves :]
        for i in range(leaves):
            own[i] = vote[i] * paths[i] - own[i]
    unfold(theta, at, x.shape[1], nodes.shape[1], learn_scale, gradient)
    of_first, seen = gradient[at[2] :], sees.reshape(-1)
    for i in range(seen.size):
        of_first[i] = of_first[i] if seen[i] else np.float32(0)


@kernel
def _probabilities(
    x: np.ndarray,
    theta: np.ndarray,
    at: np.ndarray,
    trees: int,
    staged: np.ndarray,
    nodes: np.ndarray,
    paths: np.ndarray,
    votes: np.ndarray,
    out: np.ndarray,
) -> None:
    reach = paths[paths.size - votes.shape[1] :]
    _softmax(theta[at[_LEAVES] :], paths, votes)
    for start in range(0, x.shape[0], TILE):
        tile = x[start : start + TILE]
        enter(tile, theta, at, staged, nodes)
        for r in range(tile.shape[0]):
            _route(nodes[r], trees, paths)
            row, mass = out[start + r], 0.0
            for c in range(row.size):
                row[c] = _dot(reach, votes[c])
                mass += row[c]
            for c in range(row.size):
                row[c] /= mass
