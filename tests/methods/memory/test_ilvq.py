import numpy as np
import pytest
from arrays import blobs, layout
from numpy.testing import assert_allclose, assert_array_equal
from plain_ilvq import PlainIlvq

from everlearn.methods.memory.ilvq import BORN, Ilvq, threshold


def empty(ilvq, columns, classes, capacity=10_000, categorical=()):
    ilvq.start(capacity)
    ilvq.grow(layout(columns, classes, categorical))
    return ilvq


def test_worked_example():
    ilvq, inf = empty(Ilvq(floor=1), 1, 2), np.inf
    ilvq.learn(np.array([[0.0], [4], [10]]), np.array([0, 0, 1]))
    for (value, label), inserted, positions, thresholds in [
        ((1.0, 0), 0, [0.5, 4, 10], [3.5, 3.5, inf]),
        ((8.0, 1), 1, [0.5, 4, 10, 8], [3.5, 3.5, inf, inf]),
        ((6.0, 1), 0, [0.5, 3, 10, 7.99], [2.5, 4.99, inf, 4.99]),
        ((-5.0, 0), 1, [0.5, 3, 10, 7.99, -5], [2.5, 4.99, inf, 4.99, inf]),
    ]:
        assert ilvq.learn(np.array([[value]]), np.array([label])) == inserted
        assert_allclose(ilvq.held()[0].ravel(), positions)
        assert_allclose([threshold(ilvq._graph(), i, np.empty(9)) for i in range(len(positions))], thresholds)


@pytest.mark.parametrize("seed", range(4))
def test_matches_the_plain_version_while_classes_come_and_go(seed):
    x, y = blobs(1500, 3, 4, seed, spread=1.5)
    present = (y < 2) | (np.arange(1500) // 300 % 2 == 0)
    x, y = x[present], y[present]
    ilvq, plain = empty(Ilvq(15, 60, 3), 3, 4), PlainIlvq(15, 60, 3)
    for rows in np.array_split(np.arange(len(y)), 12):
        assert ilvq.learn(x[rows], y[rows]) == plain.learn(x[rows], y[rows])
        positions, labels = ilvq.held()
        by_age = np.argsort(ilvq.traits_[BORN, : len(labels)])
        assert_allclose(positions[by_age], plain.positions, atol=1e-9)
        assert_array_equal(labels[by_age], plain.labels)


def test_a_full_store_makes_room_for_a_new_class():
    ilvq, (x, y) = empty(Ilvq(), 8, 3, capacity=15), blobs(2000, 8, 3, spread=2)
    order = np.argsort(y == 2, kind="stable")
    ilvq.learn(x[order], y[order])
    assert np.bincount(ilvq.held()[1]).tolist() == [5, 5, 5]


def test_categories_and_holes_are_never_averaged():
    ilvq, (x, y) = empty(Ilvq(), 3, 2, categorical=[0]), blobs(1000, 3, 2)
    x[:, 0], x[y == 1, 1] = np.arange(1000) % 3, np.nan
    ilvq.learn(x, y)
    positions, labels = ilvq.held()
    assert set(positions[:, 0]) == {0, 1, 2}
    assert_array_equal(np.isnan(positions), (labels[:, None] == 1) & [False, True, False])
