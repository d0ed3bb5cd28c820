"""Intervals keep their promise where errors differ by row, are skewed, or drift."""

import numpy as np
import pytest
from amounts import prices
from hypothesis import given
from hypothesis import strategies as st

from everlearn import Regressor
from everlearn.monitor.intervals import Calibration, misses_of


def a_period_ahead(model, frame, y, size):
    ends = []
    for start in range(size, len(y), size):
        model.partial_fit(frame[start - size : start], y[start - size : start])
        ends.append(model.predict_interval(frame[start : start + size]))
    low, high = np.vstack(ends).T
    return (low <= y[size:]) & (y[size:] <= high), high - low


def test_they_are_wider_where_the_noise_is():
    is_noisy = prices(6_000)[0]["d"].to_numpy() > 0
    frame, y, _ = prices(6_000, noise=np.where(is_noisy, 5, 1))
    hits, widths = a_period_ahead(Regressor(), frame, y, 1_000)
    assert 0.87 < hits.mean() < 0.93
    assert widths[is_noisy[1_000:]].mean() > 2.5 * widths[~is_noisy[1_000:]].mean()


@pytest.mark.parametrize("preset", ["quick", "clean"])
def test_they_follow_noise_that_keeps_growing(preset):
    frame, y, _ = prices(20_000, noise=np.linspace(1, 5, 20_000))
    assert 0.86 < a_period_ahead(Regressor(preset), frame, y, 500)[0].mean() < 0.93


def test_rows_that_come_alone_calibrate_them_too():
    (frame, y, _), model = prices(4_000), Regressor("quick")
    ends = []
    for place, (row, number) in enumerate(zip(frame.to_dicts(), y, strict=True)):
        ends += [model.predict_interval([row])] if place >= 3_000 else []
        model.learn_one(row, number)
    low, high = np.vstack(ends).T
    assert len(model.model_.monitor.calibration.misses) > 400
    assert 0.85 < np.mean((low <= y[3_000:]) & (y[3_000:] <= high)) < 0.97


def test_one_leap_does_not_widen_them_for_long():
    frame, y, _ = prices(5_000)
    hits, widths = a_period_ahead(Regressor(), frame, np.where(np.arange(5_000) < 1_000, y, 4 * y), 500)
    assert widths[-500:].mean() < 3 * 4 * 3.3  # thrice what the noise alone needs
    assert hits[-1_000:].mean() > 0.87


def test_a_steady_shortfall_is_made_up_for():
    """Errors grow by a tenth each lesson, so a plain quantile of the earlier ones would hold about three in four."""
    rng, calibration, hits, scores = np.random.default_rng(0), Calibration(), [], np.tile([0.0, 1], (500, 1))
    for lesson in range(100):
        y = 1.1**lesson * rng.normal(size=500)
        low, high = calibration.reaches(scores[:, 1], 0.9, calibration.misses, 1_000).T
        hits.append(np.mean((low <= y) & (y <= high)))
        calibration.add(misses_of(scores, y))
    assert np.mean(hits[30:]) == pytest.approx(0.9, abs=0.01)


@given(st.lists(st.floats(1e-3, 1e3), min_size=1, max_size=6), st.lists(st.floats(1e-6, 1 - 1e-9), min_size=2))
def test_a_higher_coverage_is_never_narrower(sizes, coverages):
    rng, calibration = np.random.default_rng(0), Calibration()
    for size in sizes:
        calibration.add(misses_of(np.tile([0.0, 1], (300, 1)), size * (rng.exponential(size=300) - 1)))
    ends = np.vstack([calibration.reaches(np.ones(1), own, calibration.misses, 300) for own in sorted(coverages)])
    assert np.isfinite(ends).all()
    assert (np.diff(ends * [-1, 1], axis=0, prepend=0) >= 0).all()
