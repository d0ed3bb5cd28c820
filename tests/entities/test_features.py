"""The features against their definition, and the rule that nothing is known before its time."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from plain_history import plain_features
from recording import WeighingRecorder, frozen
from traffic import DAY, KEYS, START, column, features, learn, learned, learner, traffic

from everlearn import Learner, Regressor, load
from everlearn.features.entities import entered, tracks

pytestmark = pytest.mark.usefixtures("rich_recorder", "short_memory")


def replayed(table, delay, model=None):
    """Each 50 rows are observed, and learned so many lots later. Returns the model, and each row's two calls."""
    model, lots, calls = model or learner(), list(table.iter_slices(50)), []
    for now in range(len(lots) + delay):
        if now < len(lots) and delay:
            model.observe(lots[now].drop("label"))
        if now >= delay:
            learn(model, lots[now - delay])
            calls += [(2 * (now - delay) + (not delay), 2 * now + 1)] * len(lots[now - delay])
    return model, pl.DataFrame(calls, ["entered", "told"], orient="row")


def shuffled(table, reach):
    return table[np.argsort(np.arange(len(table)) + reach * np.random.default_rng(0).random(len(table)))]


SHAPES = {
    "in order": lambda table: table,
    "a little out of order": lambda table: shuffled(table, 30),
    "dates alone": lambda table: table.with_columns(pl.col("ts") // DAY * DAY),
}


@pytest.mark.parametrize("delay", [0, 3])
@pytest.mark.parametrize("shape", SHAPES)
def test_the_features_are_those_of_a_slow_twin(shape, delay):
    table = SHAPES[shape](traffic())
    model, calls = replayed(table, delay)
    expected = plain_features(table.hstack(calls), "share of rarer labels")
    assert model.model_.schema.features.history == list(expected)
    for name, own in expected.items():
        assert_allclose(column(model, learned(model), name), own, rtol=1e-5, atol=1e-6, err_msg=name)
        assert np.nanstd(own) > 0 or shape == "dates alone", name


def test_a_number_to_predict_has_its_means():
    table = traffic().with_columns(label=pl.col("label") * 100 + pl.int_range(400) / 7)
    model, calls = replayed(table, 2, Regressor(**KEYS))
    expected, kept = plain_features(table.hstack(calls), "mean label"), model.prototypes()
    rows = [table["label"].to_list().index(label) for label in kept["label"]]
    for name, own in expected.items():
        assert_allclose(kept[name].to_numpy(), own[rows], rtol=1e-5, atol=1e-6, err_msg=name)


@given(cut=st.integers(1, 399), delay=st.integers(0, 3))
def test_later_rows_change_no_earlier_row(cut, delay):
    table = traffic()
    other = pl.concat([table[:cut], traffic(400 - cut, 1, table["ts"][cut - 1])])
    first, second = (learned(replayed(own, delay)[0]) for own in (table, other))
    assert_array_equal(first[:cut], second[:cut])
    assert cut > 390 or not np.array_equal(first[cut:], second[cut:], equal_nan=True)


@given(lot=st.integers(1, 3), delay=st.integers(0, 3))
def test_a_label_changes_no_row_that_was_entered_before_it_arrived(lot, delay):
    table, row = traffic(), pl.int_range(400)
    other = table.with_columns(label=pl.when(row >= 50 * lot).then(1 - pl.col("label")).otherwise("label"))
    other = other.with_columns(label=pl.when(row >= 50 * lot + 20).then(table["label"]).otherwise("label"))
    first, second = (learned(replayed(own, delay)[0]) for own in (table, other))
    arrival = 50 * (lot + delay + 1)
    assert_array_equal(first[:arrival], second[:arrival])
    assert not np.array_equal(first[arrival:], second[arrival:], equal_nan=True)


def test_a_row_is_learned_with_the_features_that_it_was_predicted_with():
    table, model, asked = traffic(), learner(), []
    learn(model, table[:100])
    for lot in table[100:].iter_slices(60):
        before = frozen(model.model_.state())
        asked.append(features(model, lot))
        model.predict(lot.drop("label"))
        assert frozen(model.model_.state()) == before
        model.observe(lot.drop("label"))
        assert_array_equal(features(model, lot), asked[-1])
    order = np.random.default_rng(0).permutation(300)
    for rows in np.split(order, 10):
        learn(model, table[100:][rows])
    assert_array_equal(learned(model)[100:], np.vstack(asked)[order])
    assert model.model_.schema.entities.rows == 400


@pytest.mark.parametrize("size", [1, 7, 45, 300])
def test_rows_may_be_observed_in_any_lots(size):
    table, model = traffic(), learner()
    model.observe(table[:100].drop("label"))
    whole = features(model, table[100:])
    for lot in table[100:].iter_slices(size):
        model.observe(lot.drop("label").to_dicts())
    assert_array_equal(features(model, table[100:]), whole)


def test_the_order_within_a_call_does_not_matter():
    table, model = traffic().unique("ts", maintain_order=True), learner()
    learn(model, table[:100])
    assert_array_equal(features(model, table[100:].reverse()), features(model, table[100:])[::-1])


def test_rows_that_come_again_count_once_and_rows_that_are_alike_do_not():
    table, once, twice = traffic(), learner(), learner()
    table = pl.concat([table[:200], table[199], table[199], table[200:]])
    learn(once, table[:300])
    twice.observe(table[:300].drop("label")).observe(table[:250].drop("label"))
    learn(learn(twice, table[:300]), table[:300])
    assert once.model_.schema.entities.rows == twice.model_.schema.entities.rows == 300
    assert_array_equal(features(once, table[300:]), features(twice, table[300:]))
    assert_array_equal(*np.split(learned(twice), 2))  # no label is known the second time either


def test_rows_that_are_far_too_late_learn_nothing_of_their_future_and_still_count():
    table, found = traffic(), []
    for seed in 1, 2:
        model = learn(learn(learner(), table[:100]), traffic(100, seed, table["ts"][199]))
        with pytest.warns(UserWarning, match=r"older than the latest by 'ts'.*\(100 here\)"):
            learn(model, table[100:200])
        found.append(learned(model)[200:])
    assert_array_equal(*found)
    assert np.isnan(column(model, found[0], "rows of this src in the last week")[0])  # unknown, and not zero
    in_order = learn(learn(learn(learner(), table[:100]), table[100:200]), middle := traffic(100, 2, table["ts"][199]))
    following = traffic(50, 3, middle["ts"][-1])
    counts = [name.startswith(("rows", "distinct", "share", "bytes")) for name in model.model_.schema.features.history]
    assert_allclose(features(model, following)[:, counts], features(in_order, following)[:, counts], 1e-5, 1e-6)


@pytest.mark.filterwarnings("ignore:Rows that were learned before")
@pytest.mark.parametrize("wrong_rows", [1, 100])
def test_a_clock_that_leaps_and_returns_does_not_stop_the_history(wrong_rows):
    table, strangers = traffic(gaps=False), pl.col("src", "dst") + "0"
    sound, model = learn(learner(), table[:250]), learn(learner(), table[:250])
    learn(model, traffic(wrong_rows, 1, START + 3_000 * DAY, gaps=False).with_columns(strangers))
    for own in sound, model:
        learn(own, table[250:300])
    assert_allclose(features(model, table[300:]), features(sound, table[300:]), 1e-5, 1e-6)


def test_a_long_pause_is_no_fault_of_the_clock():
    table, later = traffic(200), traffic(200, 1, START + 400 * DAY)
    model = learn(learn(learner(), table), later[:150])
    assert not np.isnan(column(model, features(model, later[150:]), "rows of this src in the last week")).all()


def test_a_row_with_no_time_or_key_is_learned_without_that_history():
    table, model = traffic(100, gaps=False), learner()
    table[50, "ts"], table[60, "src"], table[70, "src"] = None, None, "-"
    with pytest.warns(UserWarning, match=r"no time in 'ts' have no history \(1 here\)"):
        learn(model, table)
    found = learned(model)
    assert np.isnan(found[50]).all()
    assert np.isnan(column(model, found, "rows of this src in the last day")[[60, 70]]).all()
    assert (column(model, found, "rows of this dst in the last week")[[60, 70]] > 0).all()


def test_memory_is_bounded_and_a_flood_of_strangers_spares_the_regulars(monkeypatch):
    monkeypatch.setattr(tracks, "MOST_CELLS", 10_000)
    monkeypatch.setattr(entered, "MOST_ROWS", 2_000)
    monkeypatch.setattr(entered, "MOST_WAITING_CELLS", 20_000)
    model, sizes = Learner(WeighingRecorder(), time="ts", entities=["src"]), []
    model.observe(pl.DataFrame({"ts": START + np.arange(1.0, 51), "src": "regular"}))
    for lot in range(1, 41):
        numbers = 1_000 * lot + np.arange(1_000)
        model.observe(pl.DataFrame({"ts": START + numbers / 100, "src": numbers}).with_columns(pl.col("ts") + 50))
        state = model.model_.schema.entities.history.state()
        sizes.append(sum(len(own["keys"]) for own in (state["tracks"]["0"], *list(state["entered"].values())[:2])))
    assert max(sizes[20:]) <= max(sizes[:20]) < 4_500
    asked = features(model, [{"ts": START + 500, "src": name} for name in ("regular", 1_001, 40_900)])
    assert column(model, asked, "rows of this src in the last week").round().tolist() == [50, 0, 1]


def test_a_saved_model_goes_on_exactly(tmp_path):
    table, model = traffic(), learner()
    learn(model, table[:100]).observe(table[100:300].drop("label")).save(tmp_path / "m")
    loaded = load(tmp_path / "m")
    assert loaded.get_params() == model.get_params()
    for own in model, loaded:
        learn(own, table[100:])
    assert frozen(loaded.model_.state()) == frozen(model.model_.state())


@pytest.mark.filterwarnings("ignore:Column 'code'")
def test_a_changed_guess_of_kinds_keeps_the_features():
    table = traffic(60, gaps=False).with_columns(
        code=pl.when(pl.int_range(60) < 3).then(pl.lit("7")).otherwise(pl.lit("x"))
    )
    model, asked = learner(), []
    model.observe(table[0].drop("label"))
    for row in table.iter_slices(1):
        asked.append(features(model, row))
        model.learn_one(row.drop("label").row(0, named=True), row["label"][0])
    assert model.kinds_["code"] == "category"
    assert_array_equal(learned(model), np.vstack(asked))


@pytest.mark.parametrize("teach", ["observe", "learn", "both"])
def test_rows_that_are_alike_within_a_second_are_different_events_also_one_by_one(teach):
    rows = [{"ts": START + 1 + number // 10, "src": "a", "dst": "b"} for number in range(30)]
    model, counts = learner().observe([rows[0] | {"ts": START - DAY}]), []
    for row in rows:
        counts.append(column(model, features(model, [row]), "rows of this src in the last hour")[0])
        if teach != "learn":
            model.observe(row)
        if teach != "observe":
            model.learn_one(row, 0)
    assert np.round(counts).tolist() == list(range(30))
    assert model.observe(rows).model_.schema.entities.rows == 31
    for start in range(0, 30, 4) if teach == "observe" else ():
        model.partial_fit(rows[start : start + 4], [0] * len(rows[start : start + 4]))
    assert_array_equal(column(model, learned(model), "rows of this src in the last hour"), counts)


def test_the_labels_of_a_long_first_lesson_are_taken_to_have_come_late():
    table = traffic(1_000)
    calls = pl.DataFrame({"entered": [0] * len(table), "told": [0] * len(table)})
    model, name = learn(learner(), table), "share of rarer labels of this src in its last labelled week"
    expected = plain_features(table.hstack(calls), "share of rarer labels")[name]
    assert 0.2 < np.isnan(expected).mean() < 0.4
    assert_allclose(column(model, learned(model), name), expected, rtol=1e-5, atol=1e-6)
