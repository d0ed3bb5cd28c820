"""XuILVQ (Xu, Shen and Zhao 2012): a few prototypes a class that follow the stream.

Prototypes live in scaled coordinates, one column of `positions` each. Two values are 1 apart where categories differ
or just one is missing; only numbers move.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from everlearn.methods.base import Layout
from everlearn.methods.kernels.jit import inline, kernel
from everlearn.methods.part import Part, State, enlarged

LABEL, WINS, BORN, DEGREE = range(4)  # rows of `traits`; the degree is scratch
_AGE = 2  # an edge is (one end, other end, age)
_PROTOTYPES, _EDGES, _ROWS = range(3)  # entries of `counts`
_KEPT, _LAST_SEEN = range(2)  # rows of `classes`


class _Graph(NamedTuple):
    positions: np.ndarray
    traits: np.ndarray
    edges: np.ndarray
    classes: np.ndarray
    counts: np.ndarray
    categorical: np.ndarray


@dataclass
class Ilvq(Part):
    """Edges die at `max_age`. Every `period` rows, prototypes with few edges and wins are dropped.

    A class never falls below `floor` prototypes, and one absent for `period` rows rests: it neither moves nor shrinks.
    When the store is full, the class with most prototypes gives up the one with fewest wins.
    """

    max_age: int = 400
    period: int = 150
    floor: int = 5

    def start(self, capacity: int) -> None:
        """Hold nothing."""
        for name in ("max_age", "period", "floor"):
            self.require(name, getattr(self, name) >= 1, "at least 1")
        self.capacity = capacity
        self.positions_, self.traits_ = np.zeros((0, 0)), np.zeros((4, 0), np.int64)
        self.edges_, self.classes_ = np.zeros((0, 3), np.int64), np.zeros((2, 0), np.int64)
        self.counts_, self.categorical_ = np.zeros(3, np.int64), np.zeros(0, np.bool_)

    def grow(self, layout: Layout) -> None:
        """Make room for new columns and classes."""
        self.positions_ = enlarged(self.positions_, (len(layout.names), self.positions_.shape[1]), np.nan)
        self.classes_ = enlarged(self.classes_, (2, layout.n_classes))
        self.categorical_ = np.array(layout.categorical, np.bool_)

    def learn(self, x: np.ndarray, y: np.ndarray) -> int:
        """Learn scaled rows in order, and return how many became prototypes."""
        prototypes, edges, _ = (self.counts_ + len(y)).tolist()
        if self.traits_.shape[1] < min(prototypes, self.capacity):
            slots = min(2 * prototypes, self.capacity)
            self.positions_ = enlarged(self.positions_, (len(self.positions_), slots))
            self.traits_ = enlarged(self.traits_, (4, slots))
        if len(self.edges_) < edges:
            self.edges_ = enlarged(self.edges_, (2 * edges, 3))
        floor = min(self.floor, max(self.capacity // (2 * self.classes_.shape[1]), 1))  # leave half the room free
        graph = _Graph(self.positions_, self.traits_, self.edges_, self.classes_, self.counts_, self.categorical_)
        return _learn(x, y, graph, self.capacity, self.max_age, self.period, floor, np.empty(self.traits_.shape[1]))

    def remap(self, old: np.ndarray, new: np.ndarray) -> None:
        """Carry the prototypes from one normaliser frame to another."""
        _remap(self.positions_, self.counts_[_PROTOTYPES], self.categorical_, old, new)

    def held(self) -> tuple[np.ndarray, np.ndarray]:
        """Views of the prototypes, one a row, and their classes."""
        count = self.counts_[_PROTOTYPES]
        return self.positions_[:, :count].T, self.traits_[LABEL, :count]

    def state(self) -> State:
        prototypes, edges, _ = self.counts_
        filled = {"positions_": self.positions_[:, :prototypes].copy(), "traits_": self.traits_[:, :prototypes].copy()}
        return super().state() | filled | {"edges_": self.edges_[:edges]}


@inline
def _squared_gap(a: float, b: float, categorical: bool) -> float:
    gap = a - b
    if gap != gap:
        return 1.0 if a == a or b == b else 0.0
    return 1.0 if categorical and gap != 0 else gap * gap


@inline
def _neighbour(graph: _Graph, edge: int, of: int) -> int:
    """The other end of the edge, or -1 if it does not touch `of`."""
    one, other = graph.edges[edge, 0], graph.edges[edge, 1]
    return other if one == of else one if other == of else -1


@kernel
def threshold(graph: _Graph, i: int, lengths: np.ndarray) -> float:
    """How far from prototype i a row may lie without becoming a prototype itself. `lengths` is scratch."""
    within, summed, longest, between = 0, 0.0, 0.0, 0
    for edge in range(graph.counts[_EDGES]):
        other = _neighbour(graph, edge, i)
        if other >= 0:
            squared = 0.0
            for j in range(graph.categorical.size):
                squared += _squared_gap(graph.positions[j, i], graph.positions[j, other], graph.categorical[j])
            length = np.sqrt(squared)
            if graph.traits[LABEL, other] == graph.traits[LABEL, i]:
                within, summed, longest = within + 1, summed + length, max(longest, length)
            else:
                lengths[between] = length
                between += 1
    if not between:
        return longest if within else np.inf
    mean = summed / within if within else -1.0
    nearest, farthest = np.inf, 0.0
    for length in lengths[:between]:
        farthest = max(farthest, length)
        if length > mean:
            nearest = min(nearest, length)
    return min(nearest, farthest)


@kernel
def _two_nearest(graph: _Graph, row: np.ndarray, squared: np.ndarray) -> tuple[int, int]:
    count, born = graph.counts[_PROTOTYPES], graph.traits[BORN]
    for i in range(count):
        squared[i] = 0
    for j in range(row.size):
        values, value, categorical = graph.positions[j], row[j], graph.categorical[j]
        for i in range(count):
            squared[i] += _squared_gap(values[i], value, categorical)
    first = second = -1
    for i in range(count):
        if second < 0 or (squared[i], born[i]) < (squared[second], born[second]):
            second = i
            if first < 0 or (squared[i], born[i]) < (squared[first], born[first]):
                first, second = i, first
    return first, second


@kernel
def _drop_edges(graph: _Graph, of: int, older_than: int) -> None:
    for edge in range(graph.counts[_EDGES] - 1, -1, -1):
        if _neighbour(graph, edge, of) >= 0 and graph.edges[edge, _AGE] > older_than:
            graph.counts[_EDGES] -= 1
            for part in range(3):
                graph.edges[edge, part] = graph.edges[graph.counts[_EDGES], part]


@kernel
def _delete(graph: _Graph, i: int) -> None:
    """Remove a prototype and its edges; the last one takes its slot."""
    _drop_edges(graph, i, np.int64(-1))
    graph.classes[_KEPT, graph.traits[LABEL, i]] -= 1
    last = graph.counts[_PROTOTYPES] = graph.counts[_PROTOTYPES] - 1
    for j in range(graph.categorical.size):
        graph.positions[j, i] = graph.positions[j, last]
    for trait in range(4):
        graph.traits[trait, i] = graph.traits[trait, last]
    for edge in range(graph.counts[_EDGES]):
        for end in range(2):
            if graph.edges[edge, end] == last:
                graph.edges[edge, end] = i


@inline
def _weaker(traits: np.ndarray, i: int, than: int) -> bool:
    return than < 0 or (traits[WINS, i], traits[BORN, i]) < (traits[WINS, than], traits[BORN, than])


@kernel
def _insert(graph: _Graph, row: np.ndarray, label: int, capacity: int) -> None:
    traits, kept = graph.traits, graph.classes[_KEPT]
    if graph.counts[_PROTOTYPES] == capacity:
        largest, weakest = label, -1
        for c in range(kept.size):
            largest = c if kept[c] > kept[largest] else largest
        for i in range(capacity):
            if traits[LABEL, i] == largest and _weaker(traits, i, weakest):
                weakest = i
        _delete(graph, weakest)
    i = graph.counts[_PROTOTYPES]
    for j in range(row.size):
        graph.positions[j, i] = row[j]
    traits[LABEL, i], traits[WINS, i], traits[BORN, i], traits[DEGREE, i] = label, 0, graph.counts[_ROWS], 0
    graph.counts[_PROTOTYPES] += 1
    kept[label] += 1


@inline
def _resting(graph: _Graph, i: int, period: int) -> bool:
    return graph.counts[_ROWS] - graph.classes[_LAST_SEEN, graph.traits[LABEL, i]] >= period


@kernel
def _move(graph: _Graph, i: int, row: np.ndarray, rate: float, period: int) -> None:
    for j in range(0 if _resting(graph, i, period) else row.size):
        gap = row[j] - graph.positions[j, i]
        if gap == gap and not graph.categorical[j]:
            graph.positions[j, i] += rate * gap


@kernel
def _adapt(graph: _Graph, row: np.ndarray, label: int, winner: int, second: int, max_age: int, period: int) -> None:
    """Link the two nearest, then move the winner and its neighbours."""
    linked = False
    for edge in range(graph.counts[_EDGES]):
        linked |= _neighbour(graph, edge, winner) == second
    if not linked:
        edge = graph.counts[_EDGES]
        graph.edges[edge, 0], graph.edges[edge, 1], graph.edges[edge, _AGE] = winner, second, 0
        graph.counts[_EDGES] += 1
    graph.traits[WINS, winner] += 1
    right = graph.traits[LABEL, winner] == label
    rate = (1.0 if right else -1.0) / (graph.traits[WINS, winner] + 1)
    _move(graph, winner, row, rate, period)
    for edge in range(graph.counts[_EDGES]):
        other = _neighbour(graph, edge, winner)
        if other >= 0:
            graph.edges[edge, _AGE] += 1
            if (graph.traits[LABEL, other] == label) != right:
                _move(graph, other, row, -rate / 100, period)
    _drop_edges(graph, winner, max_age)


@kernel
def _denoise(graph: _Graph, period: int, floor: int) -> None:
    traits, wins = graph.traits, 0
    for i in range(graph.counts[_PROTOTYPES]):
        traits[DEGREE, i] = 0
        wins += traits[WINS, i]
    for edge in range(graph.counts[_EDGES]):
        for end in range(2):
            traits[DEGREE, graph.edges[edge, end]] += 1
    few = wins / graph.counts[_PROTOTYPES] / 2
    while True:
        weakest = -1
        for i in range(graph.counts[_PROTOTYPES]):
            noise = traits[DEGREE, i] == 0 or (traits[DEGREE, i] == 1 and traits[WINS, i] < few)
            spared = graph.classes[_KEPT, traits[LABEL, i]] <= floor or _resting(graph, i, period)
            if noise and not spared and _weaker(traits, i, weakest):
                weakest = i
        if weakest < 0:
            return
        _delete(graph, weakest)


@kernel
def _learn(
    x: np.ndarray, y: np.ndarray, graph: _Graph, capacity: int, max_age: int, period: int, floor: int, work: np.ndarray
) -> int:
    inserted = 0
    for r in range(y.size):
        row, label = x[r], y[r]
        graph.counts[_ROWS] += 1
        graph.classes[_LAST_SEEN, label] = graph.counts[_ROWS]
        novel = graph.counts[_PROTOTYPES] < 3 or graph.classes[_KEPT, label] < floor
        if not novel:
            winner, second = _two_nearest(graph, row, work)
            near, next_near = np.sqrt(work[winner]), np.sqrt(work[second])
            novel = near > threshold(graph, winner, work) or next_near > threshold(graph, second, work)
            if not novel:
                _adapt(graph, row, label, winner, second, max_age, period)
        if novel:
            _insert(graph, row, label, capacity)
            inserted += 1
        if graph.counts[_ROWS] % period == 0:
            _denoise(graph, period, floor)
    return inserted


@kernel
def _remap(positions: np.ndarray, count: int, categorical: np.ndarray, old: np.ndarray, new: np.ndarray) -> None:
    for j in range(old.shape[1]):
        if not categorical[j]:
            values, stretch = positions[j], new[1, j] / old[1, j] if old[1, j] else 0.0
            shift = (old[0, j] - new[0, j]) * new[1, j]
            for i in range(count):
                values[i] = values[i] * stretch + shift
