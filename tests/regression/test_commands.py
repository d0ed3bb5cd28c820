"""The commands, on a numeric target."""

import io
import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from amounts import hours, prices, rmse
from sklearn.linear_model import SGDRegressor
from sklearn.metrics import mean_absolute_error

from everlearn import Learner, Regressor, evaluate, load
from everlearn.errors import EverlearnError

FRAME, Y, TRUTH = prices(3_000)
TABLE = FRAME.with_columns(price=Y.round(2))
FIRST, SECOND = TABLE[:2_000], TABLE[2_000:]


def written(table, name="a.csv"):
    table.write_csv(name)
    return name


@pytest.fixture
def learned(cli):
    SECOND.write_csv("b.csv")
    return cli(f"learn {written(FIRST)} -t price -m m")


def test_learn_predict_inspect_and_undo(cli, learned):
    assert "Predicts a number: median 5" in learned.out
    before = cli("predict b.csv -m m --interval 0.9 --explain --novelty --keep price").out
    found = pl.read_csv(io.StringIO(before))
    assert found.columns[:5] == ["price", "prediction", "lower", "upper", "novelty"]
    assert rmse(found["prediction"].to_numpy(), TRUTH[2_000:]) < 1
    assert 0.85 < found.select(pl.col("price").is_between("lower", "upper").mean()).item() < 0.96
    assert np.array_equal(found["prediction"], load("m").predict(SECOND))
    assert "Error (RMSE): 1." in cli("learn b.csv -m m").out
    assert len(load("m").model_.monitor.calibration.misses) == 500
    facts = json.loads(cli("inspect m --json").out)
    assert (facts["task"], facts["rows"], facts["classes"]) == ("number", 3_000, [])
    assert 0.8 < facts["number"]["rmse"] < 1.5
    assert "held-out rows" in cli("inspect m").out
    cli("undo m")
    assert cli("predict b.csv -m m --interval 0.9 --explain --novelty --keep price").out == before


def test_options_of_the_other_task_are_refused(cli, learned):
    for option in "--probabilities", "--threshold 1=0.5", "--normal 1 --false-alarms 0.1":
        assert "predicts a number" in cli(f"predict b.csv -m m {option}", ok=False).err
    assert "between 0 and 1" in cli("predict b.csv -m m --interval 90", ok=False).err
    assert "m predicts a number" in cli("learn b.csv -m m --task class", ok=False).err
    cli("learn b.csv -t town -m c")
    assert "no intervals" in cli("predict b.csv -m c --interval 0.9", ok=False).err


@pytest.mark.parametrize("method", ["ensemble", "quick"])
def test_whole_numbers_that_plainly_measure_are_taken_as_such_even_from_a_pipe(cli, method):
    table = FRAME.with_columns(hours(3_000), price=(1_000 * Y).astype(int))
    cli(f"learn - -t price -m m --method {method}", stdin=table.write_csv().encode())
    assert type(load("m")) is Regressor
    assert load("m").kinds_["when"] == "time"


def test_where_it_could_be_either_both_options_are_named(cli):
    grades = written(FRAME.with_columns(price=(Y // 6).astype(int)))
    codes = written(FRAME[:30].with_columns(price=np.arange(30) * 7 + 100), "codes.csv")
    for said in cli(f"learn {grades} -t price -m m").err, cli(f"learn {codes} -t price -m n", ok=False).err:
        assert "--task number" in said
        assert "--task class" in said
    assert type(load("m")) is Learner
    for task, kind in ("class", Learner), ("number", Regressor):
        assert "--task" not in cli(f"learn {codes} -t price -m {task} --task {task}").err
        assert type(load(task)) is kind


def test_a_file_as_people_save_it_gives_the_same_model(cli, learned):
    FIRST.write_csv("comma.csv", separator=";", decimal_comma=True)
    FIRST.with_columns(price=pl.format("${}", "price")).write_csv("dollars.csv")
    FIRST.write_ndjson("lines.jsonl")
    for name in "comma.csv", "dollars.csv", "lines.jsonl":
        cli(f"learn {name} -t PRICE -m {name}.m")
        assert cli(f"predict b.csv -m {name}.m").out == cli("predict b.csv -m m").out


def test_points_between_thousands_go_by_the_other_columns(cli):
    FIRST.with_columns(price=pl.format("{}.500", pl.col("price").round().cast(int))).write_csv(
        "a.csv", separator=";", decimal_comma=True
    )
    assert "median 52,500" in cli("learn a.csv -t price --task number -m m").out


def test_a_label_that_a_pipe_has_cut_short_is_left_out(cli, learned):
    ended = cli("learn - -m m", stdin=SECOND.write_csv(float_precision=2).encode()[:-5])
    assert "may be cut" in ended.err
    assert "Learned 999 rows" in ended.out


def test_a_label_that_is_no_number_is_refused_and_a_placeholder_skipped(cli, learned):
    texts = SECOND.with_columns(pl.col("price").cast(pl.String))
    texts[6, "price"] = "n/a"
    texts[40, "price"] = "ask"
    said = cli(f"learn {written(texts, 'c.csv')} -m m", ok=False).err
    assert "c.csv: the target 'price' must be a finite number, but row 41 has 'ask'" in said
    assert "39 rows from 1 file, and skipped 1 unlabelled" in cli(f"learn {written(texts[:40])} -m m").out


def test_late_labels_and_weights(cli):
    keyed = TABLE.with_row_index("ticket").with_columns(w=2)
    keyed.drop("price").write_csv("rows.csv")
    keyed.select("ticket", "price")[::2].reverse().write_csv("late.csv", separator=";", decimal_comma=True)
    assert "Learned 1,500 rows" in cli("learn rows.csv -t price -m m --labels late.csv --on ticket --weight w").out
    assert rmse(load("m").predict(FRAME), TRUTH) < 1


def test_an_overlapping_export_teaches_only_what_is_new(cli):
    waiting = FIRST.with_columns(price=pl.when(pl.int_range(2_000) % 10 > 0).then("price"))
    cli(f"learn {written(waiting)} -t price -m m")
    assert "Learned 1,100 rows" in cli(f"learn {written(TABLE[1_000:], 'b.csv')} -m m").out


@pytest.mark.parametrize(
    ("price", "cause"),
    [
        (pl.col("price") * 100, "times what it expects"),
        (pl.col("price") / 1_000, "times what it expects"),
        (-pl.col("price"), "times what it expects"),
        (pl.col("price") * (1 + 99 * (pl.int_range(1_000) < 300)), "of another size"),
        (pl.col("price") / (1 + 99 * (pl.int_range(1_000) < 300)), "of another size"),
        (pl.col("price") + 100, "where it expects"),
        (pl.col("price").shuffle(0), "no longer rise and fall"),
    ],
)
def test_the_guard_stops_labels_that_are_far_off(cli, learned, price, cause):
    stopped = cli(f"learn {written(SECOND.with_columns(price), 'c.csv')} -m m", ok=False)
    assert (stopped.code, load("m").model_.rows) == (3, 2_000)
    assert cause in stopped.err
    assert "Accepted" in cli("learn c.csv -m m --accept-forgetting").err


@pytest.mark.parametrize(
    "change",
    [{"price": pl.col("price") * 1.3}, {"price": pl.col("price") * 20, "town": pl.lit("city")}],
    ids=["drift", "new kind of row"],
)
def test_the_guard_lets_change_through(cli, learned, change):
    cli(f"learn {written(SECOND.with_columns(**change), 'c.csv')} -m m")


def test_a_column_that_restates_the_target_is_named(cli):
    said = cli(f"learn {written(FIRST.with_columns(cents=pl.col('price') * 100))} -t price -m m").out
    assert "'cents' alone gives the label away" in said


def test_evaluate_and_its_report(cli):
    written(TABLE.with_columns(hours(3_000)).reverse())
    found = json.loads(cli("evaluate a.csv -t price --time when --period 1000 --step 500 --report r.html --json").out)
    assert (found["task"], list(found["scores"])[-1]) == ("number", "mean")
    assert found["scores"]["ensemble"]["rmse"] < 1.5 < 7 < found["scores"]["mean"]["rmse"]
    assert {own["verdict"] for own in found["comparisons"] if own["other"] == "mean"} == {"better"}
    assert all(words in Path("r.html").read_text() for words in ("Error over time", "RMSE", "Forgetting matrix"))


def test_evaluate_scores_as_a_plain_loop_does():
    methods = {"own": Regressor("quick"), "sgd": SGDRegressor(shuffle=False)}
    result = evaluate(FRAME, Y, methods, period=1_000, step=1_000, hold_out=0, refit=False)
    model, found = Regressor("quick"), []
    for start in 0, 1_000:
        model.partial_fit(FRAME.slice(start, 1_000), Y[start : start + 1_000])
        found += list(model.predict(FRAME.slice(start + 1_000, 1_000)))
    assert result["own"].rmse == pytest.approx(rmse(np.array(found), Y[1_000:]))
    assert result["own"].mae == pytest.approx(mean_absolute_error(Y[1_000:], found))
    assert 2 * result["own"].rmse < result["sgd"].rmse  # which a column that held the target would undo
    assert "lower is better" in repr(result)
    with pytest.raises(EverlearnError, match="one task"):
        evaluate(FRAME, Y, [Regressor(), Learner()])
