"""Growing one randomised tree from stored rows."""

from typing import NamedTuple, Protocol

import numpy as np

from everlearn.kernels.jit import inline, kernel
from everlearn.kernels.random import below
from everlearn.kernels.strips import WORD, bit_count
from everlearn.methods.ensemble import tuning
from everlearn.methods.ensemble.quick.nodes import (
    average_in,
    count_in,
    differ,
    goes_right,
    make_leaf,
    make_split,
    threshold_between,
)

_ONE = np.uint64(1)


class Rows(Protocol):
    """Any named tuple with these fields. A slot is an index into `rows` and `labels`."""

    @property
    def rows(self) -> np.ndarray: ...
    @property
    def labels(self) -> np.ndarray: ...
    @property
    def categorical(self) -> np.ndarray: ...
    @property
    def columns(self) -> np.ndarray: ...
    @property
    def limits(self) -> np.ndarray: ...


class Workspace(NamedTuple):
    spare: np.ndarray  # twice as long as the tree's rows
    stack: np.ndarray  # node, first row, end row, depth, a column to try first
    sample: np.ndarray  # the slots that splits are scored on, one bit each
    values: np.ndarray
    numbers: np.ndarray  # of the sample, less the first one's, if the rows have any
    masks: np.ndarray  # the sample's bits, by class
    present: np.ndarray  # the classes in the sample


def workspace(rows: int, classes: int) -> Workspace:
    """Scratch for one call of `grow`."""
    stack, sample, present = (
        np.empty((tuning.MAX_DEPTH + 2, 5), np.int64),
        np.empty(WORD, np.int64),
        np.empty(WORD, np.int64),
    )
    masks = np.zeros(classes, np.uint64)
    return Workspace(np.empty(2 * rows, np.int64), stack, sample, np.empty(WORD), np.empty(WORD), masks, present)


@inline
def _number_of(store: Rows, slot: int) -> float:
    return min(max(store.rows[slot, 0], store.limits[0]), store.limits[1])


@inline
def _are_alike(store: Rows, one: int, other: int) -> bool:
    """Whether two slots have the same label."""
    if store.limits.size:
        return store.rows[one, 0] == store.rows[other, 0]
    return store.labels[one] == store.labels[other]


@inline
def _draw_sample(store: Rows, slots: np.ndarray, work: Workspace) -> int:
    """Take up to 64 of the slots, with two labels if there are two. Returns the classes taken; numbers count as 2."""
    other = 1
    while other < slots.size and _are_alike(store, slots[other], slots[0]):
        other += 1
    if other >= slots.size:
        return 1
    size, classes = min(slots.size, WORD), 0
    for i in range(size):
        work.sample[i] = slots[i * slots.size // WORD] if slots.size > WORD else slots[i]
    if slots.size > WORD:
        work.sample[size - 1] = slots[other]
    if store.limits.size:
        for i in range(size):
            work.numbers[i] = _number_of(store, work.sample[i]) - _number_of(store, slots[0])
        return 2
    for i in range(size):
        label = store.labels[work.sample[i]]
        work.present[classes] = label
        classes += work.masks[label] == 0 and classes < WORD - 1
        work.masks[label] |= _ONE << np.uint64(i)
    return classes


@inline
def _purity(store: Rows, size: int, right: np.uint64, classes: int, work: Workspace) -> float:
    """By Gini, or by the variance of numbers, when the sample's rows of these bits go right."""
    on_right = bit_count(right)
    if store.limits.size:
        left_sum = right_sum = 0.0
        for i in range(size):
            right_sum += work.numbers[i] if right >> np.uint64(i) & _ONE else 0.0
            left_sum += work.numbers[i]
        return (left_sum - right_sum) ** 2 / (size - on_right) + right_sum**2 / on_right
    left_squares = right_squares = 0
    for c in range(classes):
        mask = work.masks[work.present[c]]
        left_squares += bit_count(mask & ~right) ** 2
        right_squares += bit_count(mask & right) ** 2
    return left_squares / (size - on_right) + right_squares / on_right


@inline
def _best_split(
    store: Rows, rows_here: int, classes: int, last: int, rng: np.ndarray, work: Workspace
) -> tuple[int, float]:
    """The purest of about sqrt(columns) random splits, each between two rows of different labels.

    The first is on column `last`, if there is one, which lets a tree home in on a boundary.
    """
    rows, sample, values, columns = store.rows, work.sample, work.values, store.columns.size
    size, wanted = min(rows_here, WORD), max(2, int(np.sqrt(columns) + 0.5))
    if rows_here > tuning.LARGE_NODE:
        wanted = max(wanted, min(columns // 2, 3 * wanted))
    best, best_column, best_threshold, tried = -1.0, -1, 0.0, 0
    for attempt in range(6 * wanted + 4 if columns else 0):
        if tried == wanted or (tried and attempt > 4 * wanted):
            break
        one, other, column = below(rng, size), below(rng, size), store.columns[below(rng, columns)]
        column = last if attempt == 0 and last >= 0 else column
        while _are_alike(store, sample[other], sample[one]):
            other = other + 1 if other + 1 < size else 0
        if not differ(rows[sample[one], column], rows[sample[other], column]):
            continue
        categorical = store.categorical[column]
        threshold = threshold_between(rows[sample[one], column], rows[sample[other], column], categorical, rng)
        for i in range(size):
            values[i] = rows[np.uint64(sample[i]), np.uint64(column)]
        right = np.uint64(0)
        for i in range(size):
            right |= np.uint64(goes_right(values[i], threshold, categorical)) << np.uint64(i)
        purity = _purity(store, size, right, classes, work)
        if purity > best:
            best, best_column, best_threshold = purity, column, threshold
        tried += 1
    return best_column, best_threshold


@inline
def _partition(store: Rows, slots: np.ndarray, column: int, threshold: float, spare: np.ndarray) -> int:
    """Put the slots that go left first, in their order, and return how many they are."""
    rows, categorical, sides = store.rows, store.categorical[column], spare[slots.size :]
    for i in range(slots.size):  # apart from the moves, so that these slow loads overlap
        sides[i] = goes_right(rows[np.uint64(slots[i]), np.uint64(column)], threshold, categorical)
    left = right = np.uint64(0)
    for i in range(slots.size):
        side = np.uint64(sides[i])
        slots[left] = spare[right] = slots[i]
        left, right = left + _ONE - side, right + side
    rest = slots[left:]
    for i in range(rest.size):
        rest[i] = spare[i]
    return np.int64(left)  # type: ignore[return-value]


@inline
def _push(entry: np.ndarray, node: int, start: int, end: int, depth: int, column: int) -> None:
    entry[0], entry[1], entry[2], entry[3], entry[4] = node, start, end, depth, column


@kernel
def grow(
    nodes: np.ndarray, root: int, store: Rows, slots: np.ndarray, small: int, rng: np.ndarray, work: Workspace
) -> int:
    """Fill `nodes` from `root` on with a tree of the rows in `slots`, which it reorders. Returns the next free node.

    Fewer than `small` rows stay together, unless they are of more than two classes.
    """
    stack, used, top = work.stack, root + 1, 1
    _push(stack[0], root, 0, slots.size, 0, -1)
    while top:
        top -= 1
        node, start, end, depth = nodes[stack[top, 0]], stack[top, 1], stack[top, 2], stack[top, 3]
        own, column, threshold = slots[start:end], -1, 0.0
        classes = _draw_sample(store, own, work)
        if classes > 1:
            if (own.size >= small or classes > 2) and depth < tuning.MAX_DEPTH and used + 2 <= len(nodes):
                column, threshold = _best_split(store, own.size, classes, stack[top, 4], rng, work)
            for i in range(min(own.size, WORD)):
                work.masks[store.labels[work.sample[i]]] = 0
        if column < 0:
            make_leaf(node)
            for slot in own[-WORD:] if classes == 1 else own:
                if store.limits.size:
                    average_in(node, _number_of(store, slot), slots.size)
                else:
                    count_in(node, store.labels[slot], slot)
        else:
            middle = start + _partition(store, own, column, threshold, work.spare)
            make_split(node, column, store.categorical[column], threshold, used)
            again = column if slots.size <= tuning.SMALL_TREE else -1
            _push(stack[top], used, start, middle, depth + 1, again)
            _push(stack[top + 1], used + 1, middle, end, depth + 1, again)
            top, used = top + 2, used + 2
    return used
