import copy
import io

import numpy as np
import pytest
from arrays import blobs, started
from sklearn.base import clone

import everlearn
from everlearn import MLP, AGem, Clean, EverlearnError, Ewc, Finetune, Learner, Neural, Prototypes, Replay, Standardizer
from everlearn.integrations.sklearn import StreamScaler

pytestmark = pytest.mark.extras
torch = pytest.importorskip("torch")
nn = torch.nn

from everlearn.integrations.torch import CleanLayer, TorchNetwork  # noqa: E402

X, Y = blobs(800, 5, 3)


def small(inputs, classes):
    return nn.Sequential(nn.Linear(inputs, 32), nn.BatchNorm1d(32), nn.ReLU(), nn.Dropout(0.2), nn.Linear(32, classes))


def learner(module=small, strategy=None, **settings):
    return Learner(Neural(network=TorchNetwork(module, **settings), strategy=strategy or Replay()))


def as_module(mlp):
    """The compiled network with its present weights. Its first class's logit is fixed at 0."""
    p, layers = mlp.blocks(mlp.theta_), []
    weights = [p["first"].T, *p["hidden"].transpose(0, 2, 1), p["last"]]
    for weight, bias in zip(weights, [p["first_bias"], *p["hidden_bias"], p["last_bias"]], strict=True):
        layers += [nn.Linear(*weight.shape[::-1]), nn.ReLU()]
        layers[-2].load_state_dict({"weight": torch.tensor(weight), "bias": torch.tensor(bias)})
    return nn.Sequential(*layers[:-1], nn.ZeroPad1d((1, 0)))


@pytest.mark.parametrize("device", ["cpu", "cuda"])
@pytest.mark.parametrize("normalizer", [Clean(), Standardizer()], ids=repr)
@pytest.mark.parametrize(
    "strategy",
    [Finetune(), Replay(), AGem(), Ewc(strength=100, stream_steps=5), Prototypes(gate=False)],
    ids=lambda strategy: type(strategy).__name__,
)
def test_each_strategy_follows_the_compiled_network(strategy, normalizer, device):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a GPU")
    native = started(Neural(normalizer, MLP(4, 128), strategy).untrained(), 5, 3)
    native.network.grow(5, 3, np.zeros(5, bool))
    native.optimizer.grow(np.zeros(0, int), native.network.theta_.size)
    native.strategy.follow(np.zeros(0, int), native.network.theta_.size)
    network = TorchNetwork(start := as_module(native.network), device=device)
    twin = started(Neural(normalizer, network, strategy).untrained(), 5, 3)
    for rows in np.split(np.arange(20 * 16), 20):
        native.learn(X[rows], Y[rows])
        twin.learn(X[rows], Y[rows])
        np.testing.assert_allclose(twin.scores(X), native.scores(X), atol=1e-4)
    ours, theirs = native.network.blocks(native.network.theta_), twin.network.blocks(twin.network.theta_)
    assert twin.optimizer.steps_ == 20
    np.testing.assert_allclose(theirs["scale"], ours["scale"], atol=1e-4)
    np.testing.assert_allclose(theirs["module.0.weight"].T, ours["first"], atol=1e-4)
    assert np.abs(theirs["module.0.weight"] - start[0].weight.detach().numpy()).max() > 1e-2


@pytest.mark.parametrize(
    "module",
    [small, small(12, 6), nn.Sequential(nn.LazyLinear(32), nn.ReLU(), nn.Linear(32, 6))],
    ids=["function", "roomy", "lazy"],
)
def test_new_columns_and_classes_are_learned_and_old_ones_kept(module):
    x, y = blobs(3000, 6, 4)
    model = learner(module).partial_fit(x[y < 2, :5], y[y < 2]).partial_fit(x[y >= 2], y[y >= 2])
    assert model.score(x[y >= 2], y[y >= 2]) > 0.9
    assert model.score(np.where(np.arange(6) < 5, x, np.nan)[y < 2], y[y < 2]) > 0.9


@pytest.mark.parametrize("module", [small, small(12, 3)], ids=["function", "roomy"])
def test_a_new_input_changes_no_answer(module):
    network, x = learner(module).fit(X, Y).model_.method.network, X.astype(np.float32)
    before = network.probabilities(x)
    network.grow(6, 3, np.ones(6, bool))
    np.testing.assert_allclose(network.probabilities(np.hstack([x, x[:, :1]])), before, atol=1e-5)


def test_a_single_logit_serves_two_classes():
    module = nn.Sequential(nn.Linear(5, 32), nn.ReLU(), nn.Linear(32, 1))
    assert learner(module).fit(X, Y == 1).score(X, Y == 1) > 0.9


def test_resuming_is_exact_with_dropout_and_running_statistics(tmp_path):
    whole, first = learner().partial_fit(X, Y), learner().partial_fit(X[:337], Y[:337])
    first.predict(X)
    first.save(tmp_path / "first")
    whole.save(tmp_path / "whole")
    for resumed in everlearn.load(tmp_path / "first", method=learner().method), copy.deepcopy(first):
        resumed.partial_fit(X[337:], Y[337:]).save(tmp_path / "resumed")
        assert (tmp_path / "resumed").read_bytes() == (tmp_path / "whole").read_bytes()
    with pytest.raises(EverlearnError, match="method="):
        everlearn.load(tmp_path / "first")
    with pytest.raises(EverlearnError, match="another module"):
        everlearn.load(tmp_path / "first", method=learner(nn.Linear).method)


def test_the_callers_module_and_generator_are_left_alone():
    module = small(5, 3)
    weights, generator = copy.deepcopy(module.state_dict()), torch.get_rng_state()
    with torch.no_grad():
        model = clone(learner(module, Finetune())).fit(X[:785], Y[:785])  # the last batch is one row
    assert model.score(X, Y) > 0.9
    torch.testing.assert_close(module.state_dict(), weights, rtol=0, atol=0)
    assert torch.equal(torch.get_rng_state(), generator)


def test_extra_state_is_saved_too():
    model = learner(lambda inputs, classes: nn.Sequential(CleanLayer(inputs), nn.Linear(inputs, classes))).fit(X, Y)
    np.testing.assert_array_equal(copy.deepcopy(model).predict_proba(X), model.predict_proba(X))


def test_frozen_parameters_stay():
    module = small(5, 3)
    module[0].requires_grad_(False)
    network = learner(module).fit(X, Y).model_.method.network
    np.testing.assert_array_equal(network.blocks(network.theta_)["module.0.weight"], module[0].weight.numpy())


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (learner(small(4, 3)), "takes 4 inputs, but the rows need 5"),
        (learner(small(5, 2)), "outputs for 2 classes, but the rows have 3"),
        (learner(nn.Sequential(nn.LayerNorm(5), nn.Linear(5, 3))), "inputs=N"),
        (learner(nn.LSTM(5, 3), inputs=5), "one tensor of logits"),
        (learner(lambda inputs, classes: None), "not a torch.nn.Module"),
        (learner("mlp"), "module must be"),
        (learner(device="abacus"), "cannot use the device"),
    ],
)
def test_a_module_that_does_not_fit_is_refused(model, message):
    with pytest.raises(EverlearnError, match=message):
        model.fit(X, Y)


def test_a_model_that_has_outgrown_its_module_still_predicts():
    model = learner(small(5, 3)).fit(X, Y)
    wider = np.hstack([X, X])
    with pytest.raises(EverlearnError, match="takes 5 inputs"):
        model.partial_fit(wider, Y)
    assert model.score(wider, Y) > 0.9


def test_the_layer_follows_the_normaliser_in_training_only():
    layer, scaler = CleanLayer(5, eta=0.5), StreamScaler(Clean(eta=0.5))
    for batch in X[:50], 10 * X[50:100]:
        out = layer(torch.tensor(batch)).detach()
        np.testing.assert_allclose(out, scaler.partial_fit(batch).transform(batch), atol=1e-6)
    np.testing.assert_allclose(layer.eval()(torch.tensor(X + 9)).detach(), scaler.transform(X + 9), atol=1e-6)


def test_the_layer_trains_on_raw_values_and_is_saved_with_its_range():
    def network():
        return nn.Sequential(CleanLayer(5), nn.Linear(5, 3))

    x, y, model = torch.tensor(X * 1e6).float(), torch.tensor(Y), network()
    x[0, :2] = torch.tensor([torch.nan, torch.inf])
    optimizer = torch.optim.Adam(model.parameters(), 0.05)
    for _ in range(100):
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(x), y).backward()
        optimizer.step()
    assert (model.eval()(x).argmax(dim=1) == y).float().mean() > 0.85
    assert (model[0].scale != 1).all()
    torch.save(model.state_dict(), file := io.BytesIO())
    (twin := network()).load_state_dict(torch.load(io.BytesIO(file.getvalue()), weights_only=True))
    assert torch.equal(twin.eval()(x), model(x))


@pytest.mark.parametrize("robust", [True, False])
def test_gradients_pass_through_the_layer(robust):
    layer, x = CleanLayer(5, robust=robust).double(), torch.tensor(X[:8] * 3, requires_grad=True)
    layer(x)
    assert torch.autograd.gradcheck(layer.eval(), x)


def test_a_module_learns_a_number():
    model, y = everlearn.Regressor(Neural(network=TorchNetwork(small))), 3 * X[:, 0] - X[:, 1]
    for _ in range(4):
        model.partial_fit(X, y)
    assert model.score(X, y) > 0.8
