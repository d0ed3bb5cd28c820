"""A tree node in 16 bytes: four int32.

split  threshold (a float64) | 2 * column + is a category | left child; the right one follows
leaf   three times (class << 16 | count), most frequent first | ~slot of a stored row of the first class
       or, for a number: the mean (a float64) | count | -1
"""

import numpy as np

from everlearn.kernels.jit import as_row, inline
from everlearn.kernels.random import uniform
from everlearn.kernels.scalars import squash, unsquash
from everlearn.methods.ensemble import tuning

COLUMN, LINK = 2, 3
NODE_SIZE, LEAF_CLASSES = 4, 3
COUNT = 0xFFFF


@inline
def goes_right(value: float, threshold: float, categorical: int) -> bool:
    """A number above the threshold, or the one category that it names. A missing value goes left."""
    return ((value > threshold) & (categorical == 0)) | ((value == threshold) & (categorical != 0))


@inline
def is_split(flat: np.ndarray, node: int) -> bool:
    """`flat` is all nodes as one row. Unsigned indices spare a check for negative ones."""
    return flat[np.uint64(4 * node + LINK)] >= 0


@inline
def child(flat: np.ndarray, node: int, row: np.ndarray) -> int:
    """Where a split sends a row."""
    column, threshold = np.uint32(flat[np.uint64(4 * node + COLUMN)]), flat.view(np.float64)[np.uint64(2 * node)]
    value, left = row[np.uint64(column) >> np.uint64(1)], flat[np.uint64(4 * node + LINK)]
    if column & 1:  # a branch costs less than both tests, since most columns are numbers
        return left + (value == threshold)
    return left + (value > threshold)


@inline
def leaf_of(nodes: np.ndarray, node: int, row: np.ndarray) -> int:
    """The leaf that a row reaches from a node."""
    while nodes[node, LINK] >= 0:
        node = child(as_row(nodes), node, row)
    return node


@inline
def make_split(node: np.ndarray, column: int, categorical: bool, threshold: float, left: int) -> None:
    """Turn a node into a split."""
    node.view(np.float64)[0] = threshold
    node[COLUMN], node[LINK] = 2 * column + categorical, left


@inline
def make_leaf(node: np.ndarray) -> None:
    """Turn a node into an empty leaf."""
    node[0], node[1], node[2], node[LINK] = 0, 0, 0, -1


@inline
def class_at(leaf: np.ndarray, place: int) -> int:
    """A leaf's most frequent class at place 0, and so on."""
    return leaf[place] >> 16


@inline
def count_at(leaf: np.ndarray, place: int) -> int:
    """The count of that class."""
    return leaf[place] & COUNT


@inline
def count_in(leaf: np.ndarray, label: int, slot: int) -> None:
    """Count a stored row in. A fourth class takes the place of the rarest."""
    place = 0
    while place < LEAF_CLASSES - 1 and leaf[place] & COUNT and leaf[place] >> 16 != label:
        place += 1
    leaf[place] = leaf[place] + 1 if leaf[place] >> 16 == label else (label << 16) + 1
    while place and leaf[place] & COUNT > leaf[place - 1] & COUNT:
        leaf[place], leaf[place - 1] = leaf[place - 1], leaf[place]
        place -= 1
    if place == 0:
        leaf[LINK] = ~slot
    if leaf[0] & COUNT > tuning.LEAF_COUNT_LIMIT:
        for place in range(LEAF_CLASSES):
            leaf[place] -= ((leaf[place] & COUNT) + 1) >> 1


@inline
def mean_at(flat: np.ndarray, node: int) -> float:
    """A leaf's number. `flat` is all nodes as one row."""
    return flat.view(np.float64)[np.uint64(2 * node)]


@inline
def average_in(leaf: np.ndarray, number: float, most: int) -> None:
    """Move a leaf's mean toward a number, as if it had no more than `most` rows."""
    mean, leaf[COLUMN] = leaf.view(np.float64), min(leaf[COLUMN] + 1, most)
    mean[0] += (number - mean[0]) / leaf[COLUMN]


@inline
def differ(one: float, other: float) -> bool:
    """Whether a split could part two values."""
    return one != other and (one == one or other == other)


@inline
def threshold_between(one: float, other: float, categorical: bool, rng: np.ndarray) -> float:
    """A random threshold that parts two values that differ."""
    if categorical:
        return one if one == one else other
    if one != one or other != other:
        return -np.inf
    low, high = min(one, other), max(one, other)
    threshold = unsquash(squash(low) + uniform(rng) * (squash(high) - squash(low)))
    return threshold if low <= threshold < high else low
