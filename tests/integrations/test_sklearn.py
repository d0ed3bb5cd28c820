import pickle

import joblib
import numpy as np
import pandas as pd
import pytest
from arrays import blobs
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from everlearn import (
    AGem,
    Clean,
    ContinualNorm,
    EverlearnError,
    Global,
    Learner,
    Local,
    Neural,
    Regressor,
    Standardizer,
)
from everlearn.integrations.sklearn import StreamScaler
from everlearn.methods.presets import PRESETS

X, Y = blobs(900, 4, 3)
FRAME = pd.DataFrame(X, columns=list("abcd"))


@parametrize_with_checks(
    [*map(Learner, PRESETS), *map(Regressor, PRESETS), StreamScaler(), StreamScaler(Standardizer())]
)
@pytest.mark.filterwarnings("ignore")
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


def test_a_clone_is_untrained_and_nested_settings_reach_only_it():
    model = Learner(Neural(Clean(eta=0.9), strategy=AGem())).fit(X, Y)
    twin = clone(model).set_params(method__normalizer__eta=0.5, method__strategy__draws=8)
    assert not hasattr(twin, "classes_")
    assert twin.fit(X, Y).model_.method.settings() == Neural(Clean(eta=0.5), strategy=AGem(draws=8)).settings()
    assert model.get_params()["method__normalizer__eta"] == 0.9


def test_a_grid_search_finds_the_setting_that_learns():
    pipeline = make_pipeline(StreamScaler(), Learner(Neural()))
    search = GridSearchCV(pipeline, {"learner__method__optimizer__rate": [1e-9, 0.01]}, cv=2).fit(FRAME, Y)
    assert search.best_params_ == {"learner__method__optimizer__rate": 0.01}
    assert search.score(FRAME, Y) > 0.9


@pytest.mark.parametrize("method", PRESETS)
def test_cross_validation_on_raw_columns(method):
    raw = FRAME.assign(colour=np.array(["red", "green", None])[Y])
    labels = pd.Series(np.array(["pear", "apple", "plum"])[Y], dtype="category")
    assert cross_val_score(Learner(method), raw, labels, cv=2, scoring="roc_auc_ovr").min() > 0.95


@pytest.mark.parametrize("method", PRESETS)
def test_a_model_from_joblib_learns_on_exactly_even_when_mapped_read_only(method, tmp_path):
    model = Learner(method).partial_fit(X[:337], Y[:337])
    joblib.dump(model, tmp_path / "model")
    twin = joblib.load(tmp_path / "model", mmap_mode="r")
    assert pickle.dumps(twin.partial_fit(X[337:], Y[337:]).predict_proba(X)) == pickle.dumps(
        model.partial_fit(X[337:], Y[337:]).predict_proba(X)
    )


@pytest.mark.parametrize(
    ("normalizer", "peer"),
    [
        (Clean(robust=False), MinMaxScaler),
        (Local(robust=False), MinMaxScaler),
        (Standardizer(robust=False), StandardScaler),
        (ContinualNorm(robust=False), StandardScaler),
    ],
)
def test_on_one_batch_a_scaler_equals_scikit_learns(normalizer, peer):
    np.testing.assert_allclose(StreamScaler(normalizer).fit_transform(X), peer().fit_transform(X), atol=1e-6)


def test_the_range_moves_by_eta():
    scaler = StreamScaler(Clean(eta=0.75, robust=False), min_rows=1).partial_fit([[0], [8]]).partial_fit([[4], [24]])
    np.testing.assert_allclose(scaler.transform([[1], [12]]), [[0], [1]])


def test_single_rows_are_gathered_into_batches():
    by_row, by_batch = StreamScaler(), StreamScaler()
    for row in X[:64]:
        by_row.partial_fit([row])
    for batch in np.split(X[:64], 4):
        by_batch.partial_fit(batch)
    np.testing.assert_array_equal(by_row.transform(X), by_batch.transform(X))


def test_wild_values_are_bounded_and_gaps_stay_gaps():
    wild = X.copy()
    wild[0] = np.nan, np.inf, 3e25, -1e300
    scaler = StreamScaler().partial_fit(X).partial_fit(wild)
    np.testing.assert_array_equal(scaler.transform(wild)[0], [np.nan, np.nan, 5, -5])
    np.testing.assert_allclose(scaler.inverse_transform(scaler.transform(X)), X, atol=1e-9)
    with pytest.raises(EverlearnError, match=r"\(rows, 4\)"):
        scaler.inverse_transform(np.zeros((1, 9)))


def test_columns_keep_their_names():
    scaler = StreamScaler(Global({"b": (0, 10), "a": (0, 2)})).set_output(transform="pandas")
    assert scaler.fit_transform(pd.DataFrame({"a": [1], "b": [1]})).to_dict("records") == [{"a": 0.5, "b": 0.1}]
    columns = make_column_transformer((StreamScaler(), ["a", "b"]), remainder="passthrough")
    assert make_pipeline(columns, LogisticRegression()).fit(FRAME, Y).score(FRAME, Y) > 0.9
