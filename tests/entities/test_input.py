"""The same rows, however they are written, have the same history."""

import json
from datetime import UTC, datetime

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from traffic import START, features, learn, learned, learner, traffic

from everlearn import EverlearnError, Learner, evaluate
from everlearn.cli.synthetic_hosts import connections
from everlearn.features.entities.key_table import KeyTable
from everlearn.features.entities.keys import keys_of

pytestmark = pytest.mark.usefixtures("rich_recorder")
MILLISECONDS = (pl.col("ts") * 1_000).round().cast(pl.Int64)
STAMP = MILLISECONDS.cast(pl.Datetime("ms"))
SPELLINGS = {
    "datetime": lambda table: table.with_columns(STAMP.cast(pl.Datetime("ns"))),
    "ISO text": lambda table: table.with_columns(STAMP.dt.strftime("%FT%T%.6fZ")),
    "zones": lambda table: table.with_columns(STAMP.dt.replace_time_zone("UTC").dt.convert_time_zone("Asia/Kolkata")),
    "zones as text": lambda table: SPELLINGS["zones"](table).with_columns(pl.col("ts").dt.strftime("%FT%T%.3f%:z")),
    "zones in dicts": lambda table: SPELLINGS["zones"](table).to_dicts(),
    "zones in pandas": lambda table: SPELLINGS["zones"](table).to_pandas(),
    "Suricata's": lambda table: table.with_columns(
        STAMP.dt.replace_time_zone("UTC").dt.convert_time_zone("America/New_York").dt.strftime("%FT%T%.6f%z")
    ),
    "German text": lambda table: table.with_columns(STAMP.dt.strftime("%d.%m.%Y %T,%3f")),
    "Unix text": lambda table: table.with_columns(pl.col("ts", "port", "bytes").cast(pl.String)),
    "Unix milliseconds": lambda table: table.with_columns(MILLISECONDS),
    "Unix milliseconds as text": lambda table: table.with_columns(MILLISECONDS.cast(pl.String)),
    "narrow types": lambda table: table.cast({"src": pl.Categorical, "port": pl.Float32, "bytes": pl.Float32}),
    "other names": lambda table: table.rename(lambda name: f" {name.upper()}").select(pl.nth(4, 3, 2, 1, 0)),
    "pandas": lambda table: table.with_columns(STAMP).to_pandas(),
    "dicts": lambda table: table.with_columns(STAMP).to_dicts(),
    "JSON": lambda table: [{k: v for k, v in row.items() if v is not None} for row in json.loads(table.write_json())],
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_rows_that_were_observed_in_one_form_are_known_in_another(spelling):
    table = traffic(1_200)
    plain, model = learn(learner().observe(table.drop("label")), table), learner()
    model.observe(SPELLINGS[spelling](table.drop("label")))
    learn(model, table)
    assert model.model_.schema.entities.rows == len(table)
    assert_allclose(learned(model), learned(plain), rtol=1e-3, atol=1e-5)


def test_the_spellings_of_a_key():
    same = [[80, 80.0, "80", " 080", "80.00"], ["Zoë", "ZOË", "zoë"], [-7, "-7"], [0, "0"], [1.5, "1.5"]]
    keys = [set(keys_of("k", cells).tolist()) for cells in same]
    assert [len(own) for own in keys] == [1] * len(same)
    assert set(keys_of("k", np.array([80, -7, 0.0])).tolist()) == keys[0] | keys[2] | keys[3]
    others = ["10.0.0.1", "10.0.01", "100.0.1", "a-b", "a_b", "ab", "4" * 19, "4" * 18 + "5", "😀", "😁", "80.5", "7"]
    assert len(set(keys_of("k", others).tolist()).union(*keys)) == len(others) + len(same)
    assert not keys_of("k", [None, "", " ", "-", "NULL", "(empty)", float("nan")]).any()


def test_keys_never_change():
    """Saved models hold them."""
    assert keys_of("k", ["10.0.0.1", 80]).tolist() == [9028297061822685759, 13663500456917897595]


@given(st.lists(st.lists(st.integers(0, 30), max_size=20), max_size=6))
def test_the_key_table_is_a_dict(lots):
    table, known = KeyTable(np.zeros(1)), {0: -1}
    for lot in lots:
        keys = np.array(lot, np.uint64) << np.uint64(40)  # which all want one cell
        assert table.find(keys).tolist() == [known.get(key, -1) for key in lot]
        assert table.add(keys).tolist() == [known.setdefault(key, len(known) - 1) for key in lot]


def test_seconds_from_the_start_of_a_capture_are_no_days_of_a_spreadsheet():
    table = pl.DataFrame({"t": np.arange(0, 90_000, 1_000), "src": "a"})
    model = Learner("rich", time="t", entities="src").observe(table)
    assert_array_equal(features(model, table.to_dicts())[1:, 0], 1_000)
    days = pl.DataFrame({"date": np.arange(45_000, 45_050), "src": "a"})
    model = Learner("rich", time="date", entities="src").observe(days)
    assert_array_equal(features(model, days.to_dicts())[1:, 0], 86_400)


def test_an_address_is_a_key_and_never_a_feature():
    model = learn(learner(), traffic())
    assert {model.kinds_[name] for name in ("src", "dst")} == {"ignored address"}
    assert model.model_.schema.entities.history.plan.partners == ["port"]


def test_a_label_among_the_observed_rows_is_not_followed():
    table = traffic().with_columns(label=pl.int_range(400) % 7)
    model = learner().observe(table)
    with pytest.warns(UserWarning, match="starts anew"):
        learn(model, table)
    assert_array_equal(learned(model), learned(learn(learner(), table)))


@pytest.mark.parametrize(
    ("settings", "change", "cause"),
    [
        ({"time": None}, {}, "Entities need a time column"),
        ({"entities": ["src", "SRC"]}, {}, "must be different columns"),
        ({"entities": list("abcdefghi")}, {}, "the limit is 8"),
        ({"entities": [["src"]]}, {}, "a list of names"),
        ({"entities": ["host"]}, {}, "'host'.*It has .*'src'"),
        ({"max_rows": 0}, {}, "max_rows cannot be 0"),
        ({}, {"ts": pl.lit("soon")}, "'ts' is to give the time, but holds no date"),
        ({}, {"ts": pl.lit("12:30:00")}, "'ts' has times of day with no date"),
        ({}, {"ts": pl.lit("01/02/2024 10:00")}, "may have the day or the month first"),
        ({}, {"src": pl.lit(2.0**60)}, "'src' is a .*Give the column as text"),
    ],
)
def test_what_cannot_be_followed_is_refused(settings, change, cause):
    model, table = learner(**settings), traffic().with_columns(**change)
    for call in lambda: learn(model, table), lambda: model.observe(table):
        with pytest.raises(EverlearnError, match=cause):
            call()
    assert not hasattr(model, "model_")


def test_a_table_without_its_entities_is_predicted_only_on_request():
    model, rows = learn(learner(), traffic()), traffic(start=START + 10**8).drop("label", "src")
    with pytest.raises(EverlearnError, match="lacks 'src', which history goes by"):
        model.predict(rows)
    assert len(model.set_params(allow_missing=True).predict(rows)) == len(rows)
    assert model.predict_one({"ts": datetime(2030, 1, 1, tzinfo=UTC), "bytes": 7}) in (0, 1)


def test_what_keeps_no_history_says_so():
    with pytest.raises(EverlearnError, match="cannot replay a history"):
        evaluate(traffic(), "label", learner())


@pytest.mark.parametrize("form", [lambda table: table, pl.DataFrame.to_pandas, pl.DataFrame.to_dicts])
def test_long_whole_numbers_are_exact_keys_and_no_amounts(form):
    table = pl.DataFrame({"ts": START + 1 + np.arange(30), "card": 4 * 10**18 + np.arange(30) % 2})
    model = Learner("rich", time="ts", entities=["card"]).partial_fit(form(table), np.arange(30) % 3 > 0)
    assert set(learned(model)[2:, 0]) == {2} and model.kinds_["card"] == "category"


def test_a_few_narrow_first_rows_do_not_settle_what_is_followed():
    model, table = learner(), traffic()
    model.observe(table[0].select("ts", "src", "dst"))
    with pytest.warns(UserWarning, match="starts anew"):
        learn(model, table)
    assert_array_equal(learned(model), learned(learn(learner(), table)))


def test_novelty_does_not_take_a_history_that_is_still_young_for_something_strange():
    model = Learner("quick", time="ts", entities=["src"])
    learn(model, connections(0, []))
    assert (model.novelty(connections(1, []).drop("label")) > 0.99).mean() < 0.03
