import numpy as np
import pytest
from arrays import layout, ready
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose

from everlearn.errors import EverlearnError
from everlearn.methods.neural.normalizers import Clean, ContinualNorm, Global, Local, Standardizer, Unscaled
from everlearn.methods.neural.scaling import BOUND, unscale

ROBUST = [Clean, ContinualNorm, Local, Standardizer]


def shown(normalizer, rows):
    x = np.array(rows, float).reshape(len(rows), -1)
    normalizer.observe_experience(x)
    normalizer.observe_batch(x)
    return normalizer.transform(x)


def test_clean_worked_example():
    clean = ready(Clean(0.9, cold_start=True, robust=False), 2)
    assert_allclose(shown(clean, [[0, 5], [10, 5]]), [[0, 5], [5.263158, 5]], atol=1e-6)
    assert_allclose(clean.statistics_[:2], [[0, 0.5], [1.9, 1.4]], atol=1e-6)
    assert_allclose(shown(clean, [[2, 5], [30, 5]]), [[0.399113, 5], [6.607539, 5]], atol=1e-6)
    assert_allclose(clean.statistics_[:2], [[0.2, 0.95], [4.71, 1.76]], atol=1e-6)


def test_clean_can_move_once_an_experience():
    clean, x = ready(Clean(0.5, cold_start=True, per_experience=True, robust=False)), np.array([[0.0], [3.0]])
    clean.observe_experience(x)
    for _ in range(5):
        clean.observe_batch(x)
    assert_allclose(clean.transform(x), [[0], [1.5]])


def test_continual_norm_worked_example():
    norm = ready(ContinualNorm(0.1, robust=False))
    shown(norm, [0, 10])
    assert_allclose(shown(norm, [10, 30]).ravel(), [0.636364, 4.272727], atol=1e-6)
    assert_allclose(norm.statistics_[:2, 0], [6.5, 5.5])


def test_standardizer_worked_example():
    standardizer = ready(Standardizer(robust=False))
    shown(standardizer, [1, 2, 3])
    assert_allclose(shown(standardizer, [10, 20]).ravel(), [0.392232, 1.793062], atol=1e-6)
    assert_allclose(standardizer.statistics_[:2, 0], [7.2, 50.96])


def test_a_constant_column_is_zero_for_the_standardizer_and_undivided_for_min_max():
    standardizer, local = ready(Standardizer(robust=False)), ready(Local(robust=False))
    for normalizer in standardizer, local:
        shown(normalizer, [0.1] * 7)
    assert standardizer.transform(np.array([[3.1]])) == 0
    assert_allclose(local.transform(np.array([[3.1]])), 3)


@pytest.mark.extras
def test_standardizer_matches_river():
    from river.preprocessing import StandardScaler

    ours, theirs, random = ready(Standardizer(robust=False), 3), StandardScaler(), np.random.default_rng(0)
    for size in 1, 64, 7, 200:
        x = random.normal([0, 1e4, 5], [1, 300, 0], (size, 3))
        for row in x:
            theirs.learn_one(dict(enumerate(row)))
        expected = [list(theirs.transform_one(dict(enumerate(row))).values()) for row in x]
        assert_allclose(shown(ours, x), expected, atol=1e-9)


def test_local_forgets_global_holds_and_unscaled_does_nothing():
    local, fixed = ready(Local(robust=False)), ready(Global({"0": (0, 200)}))
    for normalizer in local, fixed:
        shown(normalizer, [0, 100])
    assert_allclose(shown(local, [10, 20, 30]).ravel(), [0, 0.5, 1])
    assert_allclose(shown(fixed, [10, 400]).ravel(), [0.05, 2])
    assert_allclose(shown(ready(Unscaled()), [-7, 3e9]).ravel(), [-7, 3e9])


def test_global_names_a_column_without_bounds():
    with pytest.raises(EverlearnError, match="no bounds for column '1'"):
        ready(Global({"0": (0, 1)})).grow(layout(2))


@pytest.mark.parametrize("kind", ROBUST)
@pytest.mark.parametrize("wild", [3e25, -1e150])
@pytest.mark.parametrize("when", [0, 20])
def test_one_wild_value_leaves_ordinary_ones_apart(kind, wild, when):
    normalizer, batches = ready(kind()), np.random.default_rng(0).random((21, 32))
    batches[when, 5] = wild
    for rows in batches:
        shown(normalizer, rows)
    low, high = normalizer.transform(np.array([[0.25], [0.75]])).ravel()
    assert high - low > 0.04


@pytest.mark.parametrize("kind", ROBUST)
@pytest.mark.parametrize("unit", [1e-12, 1e-5, 1, 1e5, 1e12])
def test_any_unit_gives_a_usable_spread(kind, unit):
    assert shown(ready(kind()), np.linspace(1, 9, 32) * unit).std() > 0.2


@pytest.mark.parametrize("kind", ROBUST)
def test_a_large_offset_does_not_hide_a_small_spread(kind):
    assert shown(ready(kind()), 1e9 + np.linspace(0, 1, 32)).std() > 0.2


@pytest.mark.parametrize("kind", ROBUST)
@given(batches=arrays(float, (4, 5, 2), elements=st.floats(-1e150, 1e150) | st.sampled_from([0.0, np.nan])))
def test_robust_output_is_bounded_and_missing_stays_missing(kind, batches):
    normalizer = ready(kind(), 2)
    for x in batches:
        out = shown(normalizer, x)
        assert np.array_equal(np.isnan(out), np.isnan(x))
        assert not (np.abs(out) > BOUND).any()
        assert np.isfinite(normalizer.frame_).all()


def test_scaled_rows_come_back_in_their_own_units():
    normalizer, x = ready(Standardizer(), 2), np.random.default_rng(0).lognormal([0, 15], 1, (50, 2)) * [-1, 1]
    back = shown(normalizer, x)
    unscale(back, normalizer.frame_, True, normalizer.categorical_)
    assert_allclose(back, x, rtol=1e-9)
