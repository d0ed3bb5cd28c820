"""Each kernel against a plain version."""

import numpy as np
from arrays import blobs, layout
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose
from plain_trees import plain_leaf
from sklearn.linear_model import Ridge as ReferenceRidge

from everlearn.kernels.random import generator
from everlearn.methods.ensemble.features import Features
from everlearn.methods.ensemble.quick.growth import grow, workspace
from everlearn.methods.ensemble.quick.store import StoreArrays
from everlearn.methods.ensemble.ridge import Ridge


def features_of(x, size=128):
    features = Features()
    features.start(size, generator(0))
    features.grow(layout(x.shape[1]))
    features.observe(x)
    return features


def test_features_are_cosines_of_a_projection():
    x = np.random.default_rng(0).uniform(-1, 1, (300, 20)) * np.logspace(-6, 0, 20)
    features = features_of(x)
    centres, gains, scales = features.frame_
    near = centres + (x - centres) / 4  # where the squashing is a straight line
    turns = (0.5 * (near - centres) * gains * scales) @ features.weights_ + features.noise_[:128]
    assert_allclose(features.of(near), np.cos(2 * np.pi * turns), atol=0.021)


def test_a_column_that_wakes_or_arrives_leaves_old_features_as_they_were():
    x = np.c_[blobs(200, 3, 2)[0], np.full(200, 7.0)]
    features = features_of(x)
    before = features.of(x)
    features.grow(layout(5))
    features.observe(np.c_[x, x[:, 0]] + [0, 0, 0, 1, 0] * x[:, :1])
    assert_allclose(features.of(np.c_[x, np.full(200, features.frame_[0, 4])]), before, atol=1e-5)


def test_one_wild_value_does_not_set_a_scale():
    x = np.random.default_rng(0).random((200, 1))
    clean = features_of(x).frame_
    x[30] = 1e150
    assert_allclose(features_of(x).frame_, clean, rtol=0.15)


def test_the_ridge_matches_scikit_learn_in_any_order_of_classes():
    x, y = blobs(600, 5, 3, spread=2)
    features, rank = features_of(x), np.array([(y[:i] == y[i]).sum() for i in range(600)])
    expected = ReferenceRidge(0.05, fit_intercept=False)
    expected.fit(features.of(x).astype(float), np.eye(3)[y], sample_weight=(rank + 20) ** -0.5)
    for order in np.arange(600), np.argsort(y, kind="stable"):
        ridge = Ridge()
        ridge.start(128)
        ridge.grow(3)
        ridge.add(features.of(x[order]), y[order], (rank[order] + 20) ** -0.5)
        ridge.refit(0.05)
        assert_allclose(features.of(x) @ ridge.weights_.T, expected.predict(features.of(x)), atol=0.005)


@given(arrays(float, (150, 3), elements=st.sampled_from([0, 1, 2, 3, -1e150, 1e-300, np.nan])), st.integers(2, 100))
def test_every_row_reaches_a_leaf_whose_counts_are_of_rows_that_reach_it(x, classes):
    labels, nodes = (np.arange(150) * 7 % classes).astype(np.int16), np.zeros((400, 4), np.int32)
    store = StoreArrays(*[None] * len(StoreArrays._fields))._replace(
        rows=x, labels=labels, categorical=np.arange(3) == 0, columns=np.arange(3), limits=np.zeros(0)
    )
    used = grow(nodes, 5, store, np.arange(150), 6, generator(0), workspace(150, classes))
    leaves = np.array([plain_leaf(nodes, 5, row) for row in x])
    assert set(leaves) == {node for node in range(5, used) if nodes[node, 3] < 0}
    for leaf in set(leaves):
        for entry in nodes[leaf, :3]:
            assert entry & 0xFFFF <= (labels[leaves == leaf] == entry >> 16).sum()
        assert leaves[~nodes[leaf, 3]] == leaf


@given(arrays(float, (150, 3), elements=st.sampled_from([0, 1, 2, 3, -1e150, np.nan])), st.integers(2, 100))
def test_a_leaf_has_the_mean_number_of_the_rows_that_reach_it(x, values):
    x, nodes = np.c_[np.arange(150) * 7.0 % values, x], np.zeros((400, 4), np.int32)
    store = StoreArrays(*[None] * len(StoreArrays._fields))._replace(
        rows=x,
        labels=np.zeros(150, np.int16),
        categorical=np.arange(4) == 1,
        columns=np.arange(1, 4),
        limits=np.array([0.0, 50]),
    )
    grow(nodes, 0, store, np.arange(150), 6, generator(0), workspace(150, 1))
    leaves = np.array([plain_leaf(nodes, 0, row) for row in np.c_[np.full(150, np.nan), x[:, 1:]]])
    for leaf in set(leaves):
        assert_allclose(nodes.view(np.float64)[leaf, 0], x[leaves == leaf, 0].clip(0, 50).mean(), atol=1e-9)
