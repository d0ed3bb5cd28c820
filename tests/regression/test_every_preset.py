"""What every preset must do with a numeric target."""

import copy
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from amounts import prices, rmse
from recording import Recorder, frozen, state_of

from everlearn import EverlearnError, Regressor, load
from everlearn.methods.presets import PRESETS

every_preset = pytest.mark.parametrize("preset", list(PRESETS))
FRAME, Y, TRUTH = prices(4_000)
SEEN, NEW = slice(3_000), slice(3_000, None)


@pytest.fixture(scope="module", params=list(PRESETS))
def fitted(request):
    return Regressor(request.param).fit(FRAME[SEEN], Y[SEEN])


def test_it_learns(fitted):
    assert rmse(fitted.predict(FRAME[NEW]), TRUTH[NEW]) < 0.4 * TRUTH.std()
    assert fitted.predict_one(FRAME.row(3_000, named=True)) == pytest.approx(fitted.predict(FRAME[NEW])[0])
    assert fitted.predict(FRAME[:0]).shape == (0,)


def test_intervals_cover_and_nest_before_any_second_lesson(fitted):
    (low, high), (inner_low, inner_high) = (fitted.predict_interval(FRAME[NEW], own).T for own in (0.9, 0.5))
    assert 0.83 < np.mean((low <= Y[NEW]) & (Y[NEW] <= high)) < 0.96
    assert (np.diff([low, inner_low, fitted.predict(FRAME[NEW]), inner_high, high], axis=0) > 0).all()


def test_scores_never_look_at_the_number_that_a_row_carries(fitted):
    model = fitted.model_
    labelled, bare = model.encode(FRAME[NEW], 1e6 * Y[NEW]), model.encode(FRAME[NEW])
    assert np.array_equal(model.scores(labelled), model.scores(bare))


def test_explanations_and_novelty(fitted):
    reasons = fitted.explain(FRAME[3_000:3_100])
    assert np.mean(reasons[:, 0] == "a") > 0.7
    assert "d" not in reasons[:, :2]
    assert fitted.novelty(FRAME[3_000:3_050].with_columns(b=90.0)).min() > 0.99 > np.median(fitted.novelty(FRAME[NEW]))


def test_kept_rows_carry_their_numbers(fitted):
    kept = fitted.prototypes()
    assert set(kept.columns) == {*FRAME.columns, "label"}
    assert rmse(fitted.predict(kept.drop("label")), kept["label"].to_numpy()) < 0.5 * TRUTH.std()


def test_a_saved_model_resumes_and_a_shared_one_answers_alike(fitted, tmp_path):
    fitted.save(tmp_path / "m")
    fitted.save(tmp_path / "shared", rows=False)
    twin, loaded, shared = copy.deepcopy(fitted), load(tmp_path / "m"), load(tmp_path / "shared")
    assert type(loaded) is Regressor
    assert np.array_equal(shared.predict_interval(FRAME[NEW]), fitted.predict_interval(FRAME[NEW]))
    assert state_of(twin.partial_fit(FRAME[NEW], Y[NEW])) == state_of(loaded.partial_fit(FRAME[NEW], Y[NEW]))


@every_preset
def test_chunking_and_predicting_change_no_prediction(preset):
    frame = FRAME[:700].with_columns(late=np.where(np.arange(700) < 411, np.nan, Y[:700] % 1))
    whole, parts, asked, singly = (Regressor(preset) for _ in range(4))
    whole.partial_fit(frame, Y[:700])
    for start in range(0, 700, 70):
        parts.partial_fit(frame.slice(start, 70), Y[start : start + 70])
        asked.partial_fit(frame.slice(start, 70), Y[start : start + 70]).predict_interval(frame)
    for row, number in zip(frame.to_dicts(), Y, strict=False):
        singly.learn_one(row, number)
    assert state_of(parts) == state_of(asked)
    assert all(frozen(own.model_.method.state()) == frozen(whole.model_.method.state()) for own in (parts, singly))


@every_preset
@pytest.mark.parametrize(("unit", "origin"), [(1e-30, 0), (1e100, 0), (1, 1e9), (1, -300)])
def test_the_unit_and_the_origin_do_not_matter(preset, unit, origin):
    model = Regressor(preset).fit(FRAME[SEEN], Y[SEEN] * unit + origin)
    assert rmse((model.predict(FRAME[NEW]) - origin) / unit, TRUTH[NEW]) < 0.4 * TRUTH.std()
    assert np.isfinite(model.predict_interval(FRAME[NEW])).all()


def test_a_dict_that_is_changed_after_it_was_predicted_is_learned_as_it_is_then():
    asked, twin, row = Regressor("quick").fit(FRAME, Y), Regressor("quick").fit(FRAME, Y), FRAME.row(0, named=True)
    for change in {}, {"a": 2.5}, {"town": "east"}, {"new": 1}:
        asked.predict_one(row)
        row |= change
        asked.learn_one(row, 40.0)
        twin.learn_one(dict(row), 40.0)
    assert state_of(asked) == state_of(twin)


@every_preset
def test_wild_labels_are_not_followed(preset):
    wild = np.where(np.arange(3_000) % 97 == 50, 1e9, Y[SEEN])
    assert rmse(Regressor(preset).fit(FRAME[SEEN], wild).predict(FRAME[NEW]), TRUTH[NEW]) < 0.5 * TRUTH.std()


@pytest.mark.parametrize("preset", ["ensemble", "quick"])
def test_the_mean_of_a_target_that_is_mostly_zero_is_kept(preset):
    rng = np.random.default_rng(0)
    claims = (rng.random(4_000) < 0.08) * rng.lognormal(5, 1, 4_000)
    model, later = Regressor(preset), prices(300, 1)[0]  # quick follows the latest claims, so it is asked several times
    lessons = (
        model.partial_fit(FRAME.slice(start, 500), claims[start : start + 500]) for start in range(0, 4_000, 500)
    )
    found = np.concatenate([own.predict(later) for own in lessons][2:])
    assert found.mean() == pytest.approx(claims.mean(), rel=0.25)
    assert found.min() >= 0


@every_preset
def test_an_interval_from_a_few_rows_is_wide_but_sane(preset):
    for rows in 1, 2, 3, 5:
        low, high = Regressor(preset).fit(FRAME[:rows], Y[:rows]).predict_interval(FRAME[:20]).T
        assert (high - low > 5).all() and (high < 10_000).all()


@every_preset
def test_a_target_that_leaves_its_range_is_followed(preset):
    frame, y, truth = prices(12_000)
    trend, model = np.arange(12_000) / 100, Regressor(preset)
    model.partial_fit(frame[:11_900].with_columns(day=trend[:11_900]), (y + trend)[:11_900])
    assert rmse(model.predict(frame[11_900:].with_columns(day=trend[11_900:])), (truth + trend)[11_900:]) < 12


@every_preset
@pytest.mark.parametrize("number", [0, -2.5, 7])
def test_a_constant_target_and_a_single_row(preset, number):
    for rows in 1, 300:
        model = Regressor(preset).fit(FRAME[:rows], [number] * rows)
        assert model.predict(FRAME[NEW]) == pytest.approx(number)
        assert np.isfinite(model.predict_interval(FRAME[:5])).all()


@pytest.mark.parametrize(
    "labels",
    [
        [1200.5, None, 3, 4],
        np.array([1200.5, np.nan, 3, 4], np.float32),
        pl.Series(["1200.5", None, "3", "4e0"]),
        pd.Series([1200.5, pd.NA, 3, 4], dtype="Float64"),
        np.ma.masked_equal([1200.5, -999, 3, 4], -999),
        pl.Series([1_200_500, None, 3_000, 4_000], dtype=pl.Duration("ms")),
        pd.Series(pd.to_timedelta([1200.5, None, 3, 4], unit="s")),
        np.array([1_200_500, "NaT", 3_000, 4_000], "m8[ms]"),
        ["$1,200.50", "N/A", " 3 ", Decimal(4)],
    ],
)
def test_labels_in_any_container_and_spelling(labels):
    model = Regressor().fit(FRAME[:4], labels)
    assert model.prototypes()["label"].to_list() == [1200.5, 3, 4]
    assert model.score(FRAME[:4], labels) == pytest.approx(model.score(FRAME[[0, 2, 3]], [1200.5, 3, 4]))


@pytest.mark.parametrize("bad", ["high", np.inf, 1e200])
def test_a_label_that_is_no_number_names_its_row_and_changes_nothing(bad):
    model = Regressor().fit(FRAME[:50], Y[:50])
    before = state_of(model)
    with pytest.raises(EverlearnError, match="must be a finite number, but row 2 has"):
        model.partial_fit(FRAME[:3], [1.0, bad, 2.0])
    with pytest.raises(EverlearnError, match="must be a finite number"):
        model.learn_one(FRAME.row(0, named=True), bad)
    assert state_of(model) == before


def test_refusals(fitted):
    for coverage in 0, 1, 90, "most":
        with pytest.raises(EverlearnError, match="between 0 and 1"):
            fitted.predict_interval(FRAME, coverage)
    with pytest.raises(EverlearnError, match="lacks"):
        fitted.predict(FRAME.drop("a"))
    with pytest.raises(EverlearnError, match="Recorder cannot predict numbers"):
        Regressor(Recorder()).fit(FRAME, Y)
    with pytest.raises(EverlearnError, match="max_rows must be at least 45"):
        Regressor(max_rows=10).fit(FRAME, Y)
