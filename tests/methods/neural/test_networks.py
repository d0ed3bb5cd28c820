import numpy as np
import pytest
from arrays import batch, built
from numpy.testing import assert_allclose, assert_array_equal
from plain_networks import forest_probabilities, loss, mlp_probabilities

from everlearn.kernels import threads
from everlearn.methods.neural.adam import Adam
from everlearn.methods.neural.forest import NeuralForest
from everlearn.methods.neural.mlp import MLP

# network, rows, inputs, classes: sizes on both sides of every tile, word, strip and shard edge
SHAPES = [
    (MLP(4, 128), 1, 68, 2),
    (MLP(4, 128), 300, 68, 2),
    (MLP(1, 20), 65, 3, 5),
    (MLP(3, 200), 33, 128, 140),
    (MLP(2, 128), 1100, 130, 3),
    (NeuralForest(), 32, 68, 2),
    (NeuralForest(3, 1), 1, 1, 3),
    (NeuralForest(7, 4), 300, 130, 9),
]


def plain(xp, network, blocks, x):
    if isinstance(network, MLP):
        return mlp_probabilities(xp, blocks, x)
    return forest_probabilities(xp, blocks, x, network.trees, network.depth)


def autograd(network, probabilities_of, y):
    import torch

    blocks = network.blocks(network.theta_)
    blocks = {name: torch.tensor(block, dtype=torch.float64, requires_grad=True) for name, block in blocks.items()}
    loss(torch, probabilities_of(blocks), y).backward()
    return {name: block.grad.numpy() for name, block in blocks.items() if block.numel()}


@pytest.mark.parametrize(("network", "rows", "inputs", "classes"), SHAPES)
def test_probabilities_and_slopes_match_the_plain_version(network, rows, inputs, classes):
    network, (x, y) = built(network, inputs, classes), batch(rows, inputs, classes)
    theta = network.theta_.astype(float)
    assert_allclose(network.probabilities(x), plain(np, network, network.blocks(theta), x), atol=1e-6)
    gradient = network.gradient(x, y, True)
    for name, places in network.blocks(np.arange(theta.size)).items():
        if places.size:
            step = np.zeros_like(theta)
            step[places] = 1e-9 * np.random.default_rng(0).normal(1, 1, places.shape) * (theta[places] != 0)
            up, down = (loss(np, plain(np, network, network.blocks(theta + s), x), y) for s in (step, -step))
            assert gradient @ step == pytest.approx((up - down) / 2, rel=1e-3, abs=1e-14), name


@pytest.mark.parametrize("network", [MLP(2, 128), NeuralForest(7, 4)])
def test_a_row_between_two_classes_is_of_both(network):
    network, (x, y) = built(network, 10, 5), batch(70, 10, 4)
    lower, upper, between = (network.gradient(x, own, True).copy() for own in (y, y + 1, y + 0.25))
    assert_allclose(between, 0.75 * lower + 0.25 * upper, atol=1e-6)
    assert_allclose(network.gradient(x, y + 1.0, True), upper, atol=1e-6)


@pytest.mark.extras
@pytest.mark.parametrize(("network", "rows", "inputs", "classes"), SHAPES)
def test_gradients_match_autograd(network, rows, inputs, classes):
    import torch

    network, (x, y) = built(network, inputs, classes), batch(rows, inputs, classes)
    expected = autograd(network, lambda blocks: plain(torch, network, blocks, torch.tensor(x)), y)
    ours = network.blocks(network.gradient(x, y, True))
    expected["first"] *= getattr(network, "sees_", 1)
    for name, theirs in expected.items():
        live = network.blocks(network.theta_)[name] != 0 if isinstance(network, MLP) else ...  # padding never learns
        assert_allclose(ours[name][live], theirs[live], rtol=1e-3, atol=1e-5 * np.abs(theirs).max(), err_msg=name)


@pytest.mark.extras
def test_gradients_with_dropout_match_autograd_given_the_same_masks():
    import torch

    network, (x, y) = built(MLP(4, 128, 0.5), 68, 2), batch(64, 68, 2)
    ours = network.blocks(network.gradient(x, y, True))
    masks = torch.tensor(2.0 * (network._spaces[0][1][:4] > 0))
    for name, theirs in autograd(network, lambda b: mlp_probabilities(torch, b, torch.tensor(x), masks), y).items():
        assert_allclose(ours[name], theirs, rtol=1e-3, atol=1e-5 * np.abs(theirs).max(), err_msg=name)


@pytest.mark.parametrize("dropout", [0.1, 0.5, 0.8])
def test_dropout_drops_its_share_and_keeps_the_mean(dropout):
    x, y = batch(64, 10, 2)
    whole, dropped = built(MLP(1, 512), 10, 2), built(MLP(1, 512, dropout), 10, 2)
    for network in whole, dropped:
        network.gradient(x, y, True)
    before, after = whole._spaces[0][1][0], dropped._spaces[0][1][0]
    assert (after[before > 0] == 0).mean() == pytest.approx(dropout, abs=0.015)
    assert after.mean() == pytest.approx(before.mean(), rel=0.05)
    assert_array_equal(dropped.probabilities(x), whole.probabilities(x))


@pytest.mark.extras
def test_ten_adam_steps_match_pytorch():
    import torch

    network, adam = built(MLP(4, 128), 68, 2), Adam(1e-3)
    adam.start()
    adam.grow(np.zeros(0, int), network.theta_.size)
    blocks = {name: torch.tensor(block, requires_grad=True) for name, block in network.blocks(network.theta_).items()}
    optimizer = torch.optim.Adam(blocks.values(), 1e-3)
    for seed in range(10):
        x, y = batch(32, 68, 2, seed)
        adam.step(network.theta_, network.gradient(x, y, True))
        optimizer.zero_grad()
        loss(torch, mlp_probabilities(torch, blocks, torch.tensor(x)), y).backward()
        optimizer.step()
    for name, ours in network.blocks(network.theta_).items():
        assert_allclose(ours, blocks[name].detach(), atol=2e-5, err_msg=name)


def test_forest_worked_example():
    forest = built(NeuralForest(1, 2), 1, 2)
    blocks, leaves = forest.blocks(forest.theta_), [0, 2, 1, 3]  # left to right, in stored order
    blocks["scale"][:], blocks["shift"][:], blocks["first"][0, :3] = 1, 0, [1, -1, 0.5]
    blocks["leaves"][:, leaves] = np.array([[2, 0], [0, 0], [0, 1], [0, 3]]).T
    x = np.ones((1, 1), np.float32)
    assert_allclose(forest.probabilities(x), [[0.490236, 0.509764]], atol=1e-6)
    gradient = forest.blocks(forest.gradient(x, np.array([1]), False))
    assert_allclose(gradient["first_bias"][:3], [0.160873, 0.107371, 0.027464], atol=1e-6)
    of_leaves = np.array([0.040495, 0.262105, 0.064567, 0.008998])
    assert_allclose(gradient["leaves"][:, leaves], [of_leaves, -of_leaves], atol=1e-6)
    assert not gradient["scale"].any()


def test_each_tree_sees_half_of_the_inputs():
    sees = built(NeuralForest(), 23, 2).sees_
    assert (sees[:, :775].sum(axis=0) == 11).all()
    assert_array_equal(sees[:, :750], sees[:, 25:775])
    assert len(np.unique(sees[:, :25], axis=1).T) == 25


@pytest.mark.parametrize("network", [MLP(), NeuralForest()])
def test_growing_keeps_the_answers_and_maps_every_parameter(network):
    network, (x, _) = built(network, 5, 3), batch(20, 70, 3)
    before, old = network.probabilities(x[:, :5].copy()), network.theta_
    moved = network.grow(70, 3, np.ones(70, bool))
    assert_allclose(network.probabilities(x), before, atol=1e-6)
    assert_array_equal(network.theta_[moved[moved >= 0]], old[moved >= 0])
    assert not old[moved < 0].any()


def test_the_gradient_has_the_same_bits_for_any_thread_count(monkeypatch):
    gradients = []
    for count in 1, 2, 5:
        monkeypatch.setattr(threads, "thread_count", lambda count=count: count)
        gradients.append(built(MLP(2, 128, 0.5), 20, 3).gradient(*batch(5000, 20, 3), True))
    assert_array_equal(gradients[0], gradients[1])
    assert_array_equal(gradients[0], gradients[2])
