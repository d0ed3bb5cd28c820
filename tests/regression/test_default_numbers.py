"""The default method on targets that are awkward, and the kernels behind it."""

from datetime import date

import numpy as np
import polars as pl
import pytest
from amounts import hours, prices, rmse
from sklearn.linear_model import PoissonRegressor
from sklearn.metrics import mean_poisson_deviance, mean_squared_error

from everlearn import Ensemble, Regressor
from everlearn.methods.ensemble.numbers.line import along, fitted_line
from everlearn.methods.ensemble.numbers.loss import Deviance

ROWS, SEEN, NEW = 5_000, slice(4_000), slice(4_000, None)
FRAME, Y, TRUTH = prices(ROWS)
NOISE, ROW, RNG = Y - TRUTH, np.arange(ROWS), np.random.default_rng(1)


def error(frame, y, truth):
    return rmse(Regressor().fit(frame[SEEN], y[SEEN]).predict(frame[NEW]), truth[NEW])


@pytest.mark.parametrize("wrong", [Y * 3, Y * 100, -999], ids=["thrice", "cents", "sentinel"])
def test_two_in_a_hundred_wrong_labels_cost_next_to_nothing(wrong):
    assert error(FRAME, np.where(ROW % 50 == 7, wrong, Y), TRUTH) < 1.3 * error(FRAME, Y, TRUTH)


def test_large_numbers_that_a_column_explains_are_no_outliers():
    factor = np.where(ROW % 100 == 7, 100, 1)
    model = Regressor().fit(FRAME.with_columns(rare=factor > 1)[SEEN], (Y * factor)[SEEN])
    assert np.median(model.predict(FRAME[NEW].with_columns(rare=True)) / TRUTH[NEW]) == pytest.approx(100, rel=0.1)
    assert rmse(model.predict(FRAME[NEW].with_columns(rare=False)), TRUTH[NEW]) < 0.5 * TRUTH.std()


def test_without_the_outlier_check_rare_large_numbers_count_toward_the_mean():
    y = Y + 5_000 * (ROW % 50 == 7)
    found = Regressor(Ensemble(("outlier check",))).fit(FRAME[SEEN], y[SEEN]).predict(FRAME[NEW])
    assert found.mean() == pytest.approx(y.mean(), rel=0.15)


def test_a_straight_target_stays_straight_past_its_range():
    a = RNG.uniform(0, 10, ROWS)
    model = Regressor().fit(FRAME.with_columns(a=a), 3 * a + 10 + NOISE)
    assert model.predict(FRAME[:50].with_columns(a=20.0)) == pytest.approx(70, abs=2)


def test_a_row_with_no_time_is_of_today():
    model = Regressor().fit(FRAME.with_columns(hours(ROWS)), Y + ROW / 20)
    assert model.predict_one(FRAME.row(0, named=True)) == pytest.approx(TRUTH[0] + 250, abs=8)


@pytest.mark.parametrize("clock", [hours(ROWS), pl.Series("meter", 0.37 * ROW + NOISE[::-1])], ids=["time", "number"])
def test_a_trend_is_carried_past_its_range(clock):
    """It rises by another 50, which holding the last level would miss by 29."""
    assert error(FRAME.with_columns(clock), Y + ROW / 20, TRUTH + ROW / 20) < 5


def test_a_leap_that_no_column_shows_is_followed():
    assert error(FRAME.with_columns(hours(ROWS)), Y + 200 * (ROW > 3_700), TRUTH + 200) < 40


def test_last_winter_is_still_known():
    is_winter = (ROW < 1_200) | (ROW >= 4_000)
    degrees = np.where(is_winter, 0, 20) + 3 * RNG.normal(size=ROWS)
    heating = is_winter * (40 - 3 * degrees)
    assert error(FRAME.with_columns(hours(ROWS), degrees=degrees), Y + heating, TRUTH + heating) < 5


def test_rows_sorted_by_their_number_teach_as_much():
    order = np.append(np.argsort(Y[SEEN]), ROW[NEW])
    assert error(FRAME[order], Y[order], TRUTH[order]) < 1.3 * error(FRAME, Y, TRUTH)


def test_a_number_may_belong_to_a_pair_of_keys():
    stores, products, sales = *RNG.integers(0, 15, (2, ROWS)), RNG.normal(100, 20, (15, 15))
    frame, truth = pl.DataFrame({"store_id": stores, "product_id": products}), sales[stores, products]
    assert error(frame, truth + NOISE, truth) < 4


def test_a_holiday_is_known_after_some_years():
    days = pl.date_range(date(2010, 1, 1), date(2024, 1, 1), eager=True)[:ROWS]
    closed = ((days.dt.month() == 7) & (days.dt.day() == 4)).to_numpy()
    frame = FRAME.with_columns(day=days)
    errors = Regressor().fit(frame[SEEN], (Y - 30 * closed)[SEEN]).predict(frame[NEW]) - TRUTH[NEW]
    assert errors[closed[NEW]].mean() < -20
    assert np.abs(errors[np.roll(closed, 1)[NEW]]).mean() < 5


def test_weights_count():
    is_true = ROW[SEEN] % 2 == 0
    model = Regressor().partial_fit(FRAME[SEEN], Y[SEEN] + 10 * ~is_true, sample_weight=np.where(is_true, 9, 1))
    assert np.mean(model.predict(FRAME[NEW]) - TRUTH[NEW]) == pytest.approx(1, abs=0.4)


@pytest.mark.parametrize("is_log", [False, True])
def test_the_loss_is_scikit_learns_and_its_slopes_are_its_own(is_log):
    y, weights, outputs = RNG.poisson(2, 200), RNG.random(200), RNG.normal(size=(1, 200)).astype(np.float32)
    metric, link = (mean_poisson_deviance, np.exp) if is_log else (mean_squared_error, np.asarray)

    def total(at):
        return metric(y, link(at), sample_weight=weights) * weights.sum() / 2

    (loss := Deviance(y, weights, is_log)).derive(outputs)
    at, step = outputs[0].astype(float), np.eye(200)[5] * 1e-3
    assert loss.total() == pytest.approx(total(at), rel=1e-5)
    assert loss.slopes[0, 5] == pytest.approx((total(at + step) - total(at - step)) / 2e-3, rel=1e-3)
    assert loss.curvatures[0, 5] == pytest.approx(
        (total(at + step) + total(at - step) - 2 * total(at)) / 1e-6, rel=1e-3
    )


def test_the_line_is_a_poisson_regression():
    x = RNG.normal(size=(5_000, 3)).astype(np.float32)
    y = RNG.poisson(np.exp(x @ [0.5, -0.3, 0] + 1))
    found = np.exp(along(x, fitted_line(x, Deviance(y, np.ones(len(y)), True))))
    np.testing.assert_allclose(found, PoissonRegressor(alpha=0).fit(x, y).predict(x), rtol=0.01)
