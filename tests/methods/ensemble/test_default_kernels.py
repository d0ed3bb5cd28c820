"""The default method's parts against plain or independent versions of them."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize
from scipy.special import log_softmax, softmax
from sklearn.linear_model import LogisticRegression

from everlearn.kernels.random import generator
from everlearn.methods.base import CATEGORY, NUMBER, WORD, Layout
from everlearn.methods.ensemble import additive, inputs, lbfgs, mixing, token_sums, trees, tuning
from everlearn.methods.ensemble.boosting import boost
from everlearn.methods.ensemble.inputs import BINS, Coded, Inputs
from everlearn.methods.ensemble.loss import LogLoss, by_class, outputs_for
from everlearn.methods.ensemble.sample import Sample

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
F = np.float32


def layout_of(roles, owners, classes=2):
    return Layout(tuple(owners), tuple(role != NUMBER for role in roles), classes, tuple(roles), tuple(owners))


def sample_of(layout, seed=0):
    sample = Sample()
    sample.start(generator(seed))
    sample.grow(layout)
    return sample


def plain_losses(outputs, y):
    return -log_softmax(by_class(outputs.astype(float)), axis=0)[y, np.arange(len(y))]


@pytest.mark.parametrize("classes", [2, 3, 7])
def test_the_loss_and_its_derivatives_by_finite_differences(classes):
    rng, step = np.random.default_rng(classes), 1e-3
    outputs = rng.normal(0, 2, (1 if classes == 2 else classes, 37)).astype(F)
    y, weights = rng.integers(classes, size=37), rng.uniform(0.1, 3, 37)
    loss = LogLoss(y, weights, len(outputs))
    loss.derive(outputs)
    at = weights * plain_losses(outputs, y)
    assert (loss.total(), loss.total(30)) == pytest.approx((at.sum(), at[30:].sum()), rel=1e-4)
    for k, nudge in enumerate(step * np.eye(len(outputs))[:, :, None]):
        up, down = (weights * plain_losses(outputs + own, y) for own in (nudge, -nudge))
        assert_allclose(loss.slopes[k], (up - down) / (2 * step), atol=1e-4)
        assert_allclose(loss.curvatures[k], (up - 2 * at + down) / step**2, atol=1e-4)


@pytest.mark.parametrize("outputs", [[[500, -500]], [[-500, 500], [500, -500], [0, 0]]])
def test_the_loss_of_sure_mistakes_is_finite(outputs):
    loss = LogLoss(np.array([0, 1]), np.ones(2), len(outputs))
    loss.derive(np.array(outputs, F))
    assert 30 < loss.total() < 50
    assert_allclose(loss.slopes[len(outputs) // 2], [1, -1], atol=1e-6)


def test_lbfgs_finds_scipys_minimum():
    rng = np.random.default_rng(0)
    matrix, shift = rng.normal(size=(60, 12)) * np.geomspace(0.2, 4, 12), rng.normal(size=60)

    def objective(at):
        z = matrix @ at + shift
        return np.logaddexp(z, -z).sum(), matrix.T @ np.tanh(z)

    expected = optimize.minimize(objective, np.zeros(12), jac=True, tol=1e-12).x
    assert_allclose(lbfgs.minimum(objective, np.zeros(12), 200, 0), expected, atol=1e-4)


@pytest.mark.parametrize("classes", [2, 5])
def test_the_additive_model_is_a_penalised_logistic_regression(classes):
    rng, rows, places = np.random.default_rng(0), 1_500, 8
    coded = Coded(rng.integers(BINS, size=(rows, 3), dtype=np.uint8), rng.integers(-1, places, (rows, 2)))
    counts = (coded.words[:, :, None] == np.arange(places)).sum(axis=1)
    signal = np.column_stack([coded.bins[:, 0] / 20, np.sin(coded.bins[:, 1] / 8), counts])
    y = (signal @ rng.normal(size=(signal.shape[1], classes)) + rng.gumbel(size=(rows, classes))).argmax(axis=1)
    own, weights, start = Inputs(), rng.uniform(0.5, 1.5, rows), outputs_for(np.bincount(y) / rows)
    own.start()
    own.numbers_, own.vocabulary_ = np.arange(2), np.zeros(places)  # the third column is a statistic
    model = additive.Additive(own, coded, weights, start)
    table = model.fit(coded, LogLoss(y, weights, len(start)))
    found = softmax(by_class(start[:, None] + additive.additive_outputs(coded, 2, table, len(start))), axis=0)
    design = np.hstack([model.basis[0, coded.bins[:, 0]], model.basis[1, coded.bins[:, 1]], counts]).astype(float)
    expected = LogisticRegression(alpha=tuning.PENALTY, tol=1e-8, max_iter=1_000).fit(design, y, weights)
    assert np.abs(found.T - expected.predict_proba(design)).mean() < 0.003


def plain_leaves(bins, splits):
    nodes = np.ones(len(bins), int)
    for _ in range(tuning.DEPTH):
        nodes = 2 * nodes + (bins[np.arange(len(bins)), splits[nodes] // BINS] > splits[nodes] % BINS)
    return nodes - trees.LEAVES


def plain_gains(bins, quads):
    """(columns, BINS) for the rows of one node."""
    left = np.einsum("rcb,rq->cbq", bins[:, :, None] <= np.arange(BINS), quads.astype(float))
    right, whole = quads.sum(axis=0, dtype=float) - left, left[0, -1]
    a, b, c = ((own[..., :3] ** 2).sum(axis=-1) / (own[..., 3] + tuning.LEAF_PENALTY) for own in (left, right, whole))
    return np.where(np.minimum(left[..., 3], right[..., 3]) > tuning.LEAST_CURVATURE, a + b - c, 0)


@pytest.mark.parametrize("symmetric", [True, False])
def test_a_tree_takes_the_splits_that_gain_most(symmetric):
    rng, columns = np.random.default_rng(0), np.array([0, 2, 3])
    bins = rng.integers(BINS, size=(900, 5), dtype=np.uint8)
    rows, splits = np.flatnonzero(rng.random(900) < 0.7).astype(np.int32), np.zeros(trees.LEAVES, np.int32)
    work = trees.growth(bins, len(columns))
    work.quads[:, :3] = np.sin(bins[:, :3] / 9) + rng.normal(0, 0.5, (900, 3))
    work.quads[:, 3] = rng.uniform(0.1, 0.3, 900)
    trees.grow_tree(work, rows, columns, symmetric, generator(0), splits)
    leaves = plain_leaves(bins, splits)
    assert_array_equal(work.nodes, leaves + trees.LEAVES)
    is_best = []
    for level in range(tuning.DEPTH):
        nodes, at = np.arange(2**level, 2 ** (level + 1)), (leaves[rows] + trees.LEAVES) >> (tuning.DEPTH - level)
        gains = np.array([plain_gains(bins[rows[at == n]][:, columns], work.quads[rows[at == n]]) for n in nodes])
        for split, own in zip(splits[nodes], [gains.sum(axis=0)] * len(nodes) if symmetric else gains, strict=True):
            gain = 0 if split == trees.NO_SPLIT else own[columns.tolist().index(split // BINS), split % BINS]
            assert gain > 0 or split == trees.NO_SPLIT
            is_best += [gain > own.max() - 1e-3] if own.max() > 0 else []
    # The best column of a free tree's node offers its best threshold only some of the time.
    assert all(is_best) if symmetric else np.mean(is_best) == pytest.approx(1 - tuning.JITTER, abs=0.2)


@pytest.mark.parametrize(("symmetric", "classes"), [(True, 2), (False, 3), (False, 6)])
def test_boosted_trees_answer_as_a_plain_walk_does(symmetric, classes):
    rng = np.random.default_rng(0)
    bins = rng.integers(BINS, size=(1_001, 6), dtype=np.uint8)
    y, outputs = (bins[:, 0] // 11 + (bins[:, 1] > 40)) % classes, 1 if classes == 2 else classes
    start = np.zeros((outputs, len(y)), F)
    grown = boost(bins, LogLoss(y, np.ones(len(y)), outputs), start, 800, 60, symmetric, generator(0))
    expected = sum(own[:, plain_leaves(bins, splits)] for splits, own in zip(grown.splits, grown.leaves, strict=True))
    trees.add_trees(np.ascontiguousarray(bins.T), grown.splits, grown.leaves, np.empty(len(y), np.uint8), start)
    assert_allclose(start, expected, atol=1e-4)
    assert_allclose(grown.left_out, expected[:, 800:], atol=1e-4)
    assert np.mean(by_class(grown.left_out).argmax(axis=0) == y[800:]) > 0.9


def test_boosting_on_noise_stops_early():
    rng = np.random.default_rng(0)
    bins, loss = rng.integers(BINS, size=(1_000, 6), dtype=np.uint8), LogLoss(np.arange(1_000) % 2, np.ones(1_000), 1)
    assert len(boost(bins, loss, np.zeros((1, 1_000), F), 700, 200, False, generator(0)).splits) < 20


@pytest.mark.parametrize(
    ("roles", "owners", "expected"),
    [
        ([WORD, WORD], "aa", [[0, 1]]),
        ([WORD, WORD, WORD, NUMBER, CATEGORY, CATEGORY], "aabcdd", [[0, 1], [2, 2], [4, 4], [5, 5]]),
    ],
)
def test_the_words_of_one_text_are_one_source(roles, owners, expected):
    assert token_sums.sources_of(layout_of(roles, owners))[:, :2].tolist() == expected


def test_token_statistics_as_dicts_give_them():
    rng, sources = np.random.default_rng(0), np.array([[0, 0, -1], [1, 3, -1]])
    x = rng.integers(12, size=(300, 4)).astype(float)
    x[rng.random(300) < 0.1, 0] = np.nan
    x[:, 1:][np.arange(3) >= rng.integers(4, size=(300, 1))] = np.nan
    y, weights, table = rng.integers(3, size=300), rng.uniform(0.5, 2, 300), np.zeros(tuning.TABLE_CELLS)
    cells = [[[str(row[0])], [code for code in row[1:] if code == code] or ["empty"]] for row in x.tolist()]
    sums, expected = Counter(), np.zeros((300, 2, 3))
    met = [(r, s, token) for r in range(300) for s in (0, 1) for token in cells[r][s]]
    for r, source, token in met:
        sums.update({(source, token): weights[r], (source, token, y[r]): weights[r]})
    for r, source, token in met:
        total = sums[source, token]
        rates = [(sums[source, token, label] - usual * total) / (total + 4) for label, usual in ((2, 0.3), (0, 0.4))]
        expected[r, source] += [*rates, total]
    tokens, found = token_sums.tokens_of(x, sources), np.zeros_like(expected)
    token_sums.add_rows(tokens, y, weights, np.ones(len(y)), table)
    rates = token_sums.Rates(np.array([2, 0]), np.array([0.3, 0.4]), 1.0, 4.0, 300.0)
    token_sums.statistics(tokens, sources, table, table[:0], rates, found)
    assert_allclose(found, expected, atol=1e-9)


def test_a_rows_own_label_never_changes_its_statistics():
    rng, layout = np.random.default_rng(0), layout_of([CATEGORY], "a")
    x, y, runs = rng.integers(6, size=(120, 1)).astype(float), np.arange(120) % 2, np.arange(120) // 10

    def statistics(y):
        sample, table, own, found = sample_of(layout), np.zeros(tuning.TABLE_CELLS), Inputs(), []
        sample.append(x, y, np.ones(len(y)))
        sample.admit(len(y))
        token_sums.add_rows(token_sums.tokens_of(x, token_sums.sources_of(layout)), y, *np.ones((2, len(y))), table)
        own.start()
        own._coded = lambda x, derived, tokens: found.append(derived)  # before binning, whose edges all rows move
        own.fit(layout, sample, sample.sampled(), runs, table)
        return found[0]

    swapped = y.copy()
    swapped[[50, 119]] = y[[119, 50]]  # which keeps the usual rates
    before, after = statistics(y), statistics(swapped)
    assert_array_equal(before[:60], after[:60])
    assert (before[60:] != after[60:]).any()


def test_binning_as_searchsorted_does_it():
    rng = np.random.default_rng(0)
    x = np.column_stack(
        [rng.normal(size=999), rng.integers(5, size=999), np.maximum(rng.normal(-1, 1, 999), 0), np.full(999, np.nan)]
    )
    x[::50, 0], x[:2, 1] = np.nan, (1e150, -1e150)
    edges, bins = inputs._edges(x, [inputs.BINS - 1] * x.shape[1]), np.empty(x.shape, np.uint8)
    x[2, 0] = edges[0, 7]
    inputs._bin(x, np.arange(4), edges, 0, bins)
    for own, column, found in zip(edges, x.T, bins.T, strict=True):
        assert_array_equal(found, np.where(np.isnan(column), 0, np.searchsorted(own, column)))
    assert np.bincount(bins[:, 0]).max() < 2 * 999 / BINS
    assert len(set(bins[:, 1])) == len(set(x[:, 1]))
    assert len(set(bins[:, 2])) > 55  # though most of the values are 0


def test_mixing_finds_scipys_minimum_and_drops_a_harmful_part():
    rng, rows = np.random.default_rng(0), 2_000
    one, other, rates = rng.normal(size=(3, rows)), rng.normal(size=(3, rows)), np.log([[0.6], [0.3], [0.1]])
    y, weights = (one + 0.5 * other + rates + rng.gumbel(size=(3, rows))).argmax(axis=0), rng.uniform(0.2, 2, rows)
    logits = {"trees": one, mixing.RIDGE: other, mixing.RATES: np.broadcast_to(rates, one.shape)}
    guess = {"trees": 0.7, mixing.RIDGE: 0.1, mixing.RATES: 1.0}
    worth, start = weights * weights.sum() / (weights**2).sum(), np.array(list(guess.values()))

    def objective(at):
        pull = tuning.PULL * ((at - start) ** 2).sum() + tuning.SUM_PULL * worth.sum() * (at[0] - start[0]) ** 2
        return worth @ plain_losses(at[0] * one + at[1] * other + at[2] * rates, y) + pull / 2

    found = mixing.mix(logits, y, weights, guess)
    assert_allclose(list(found.values()), optimize.minimize(objective, start).x, atol=1e-3)
    assert list(mixing.mix(logits | {mixing.RIDGE: -other}, y, weights, guess)) == ["trees", mixing.RATES]


@given(st.lists(st.lists(st.integers(0, 4), min_size=1, max_size=40), min_size=1, max_size=6), st.integers(0, 60))
def test_the_sample_is_full_fair_and_loses_no_row_unnoticed(lessons, capacity):
    sample, y, gone = sample_of(layout_of([NUMBER], "a", 5)), np.concatenate(lessons), []
    for lesson in lessons:
        sample.append(sample.serial_ + np.arange(len(lesson))[:, None], np.array(lesson), np.ones(len(lesson)))
        gone += sample.admit(capacity).serial.tolist()
        assert sample.size_ == min(capacity, sample.admitted)
    rows = sample.sampled()
    sizes, counts = np.bincount(rows.y, minlength=5), np.bincount(y, minlength=5)
    assert sorted(gone + rows.serial.tolist()) == list(range(len(y)))
    assert_array_equal(rows.x[:, 0], rows.serial)
    assert_array_equal(rows.y, y[rows.serial])
    assert_array_equal(sample.counts_, counts)
    assert (sizes[sizes < counts] >= min(sizes.max() - 1, capacity // 5)).all()
    assert (sample.represented()[(sizes == counts)[rows.y]] == 1).all()


def test_sampled_rows_stand_for_each_part_of_the_stream_without_bias():
    y, stood_for, kept = (np.arange(1_200) % 6 == 0).astype(int), np.zeros(6), np.zeros(6)
    for seed in range(150):
        sample = sample_of(layout_of([], ""), seed)
        for lesson in np.split(y, 6):
            sample.append(np.zeros((len(lesson), 0)), lesson, np.ones(len(lesson)))
            sample.admit(200)
        cells = sample.sampled().y * 3 + sample.sampled().serial // 400
        stood_for += np.bincount(cells, sample.represented(), 6) / 150
        kept += np.bincount(cells, minlength=6)
    assert_allclose(stood_for, np.bincount(y * 3 + np.arange(1_200) // 400), rtol=0.06)
    assert kept[2] > 2 * kept[0]
