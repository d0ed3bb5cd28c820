import pytest

import everlearn
from everlearn.methods.presets import PRESETS

pytestmark = pytest.mark.extras
pytest.importorskip("river")

from river import checks, datasets, ensemble, evaluate, metrics, preprocessing  # noqa: E402

from everlearn.integrations.river import RiverClassifier, RiverRegressor  # noqa: E402


@pytest.mark.parametrize("method", [name for name, preset in PRESETS.items() if not preset().refits])
@pytest.mark.parametrize("kind", [RiverClassifier, RiverRegressor])
def test_rivers_own_checks(kind, method):
    """They predict after every row of many short streams, which would take a method that refits many minutes."""
    checks.check_estimator(kind(method))


def test_a_regressor_follows_a_slow_series():
    rows = list(datasets.TrumpApproval())
    naive = sum(abs(now - last) for (_, now), (_, last) in zip(rows[1:], rows, strict=False)) / len(rows)
    assert evaluate.progressive_val_score(rows, RiverRegressor(), metrics.MAE()).get() < 2 * naive


def test_a_method_that_refits_works_too():
    model, rows = RiverClassifier("ensemble"), list(datasets.Phishing())
    for x, y in rows[:1_000]:
        model.learn_one(x, y)
    assert sum(model.predict_one(x) == y for x, y in rows[1_000:]) > 0.85 * len(rows[1_000:])


@pytest.mark.parametrize("delay", [None, 50])
@pytest.mark.parametrize("metric", [metrics.Accuracy, metrics.ROCAUC])
def test_progressive_validation_of_a_pipeline(metric, delay):
    model = preprocessing.StandardScaler() | RiverClassifier()
    assert evaluate.progressive_val_score(datasets.Phishing(), model, metric(), delay=delay).get() > 0.85


def test_it_is_cloned_into_an_ensemble():
    model = ensemble.BaggingClassifier(RiverClassifier(max_rows=200), n_models=2, seed=0)
    assert evaluate.progressive_val_score(datasets.Phishing().take(500), model, metrics.Accuracy()).get() > 0.75


def test_a_saved_model_carries_on(tmp_path):
    rows, model = list(datasets.ImageSegments().take(200)), RiverClassifier("clean", seed=3)
    for x, y in rows[:101]:
        model.learn_one(x, y)
    model.learner.save(tmp_path / "model")
    twin = RiverClassifier.from_learner(everlearn.load(tmp_path / "model"))
    for x, y in rows[101:]:
        assert twin.predict_proba_one(x) == model.predict_proba_one(x)
        twin.learn_one(x, y)
        model.learn_one(x, y)
    assert twin.clone().predict_one(rows[0][0]) is None
    assert repr(twin) == repr(model)
