"""Drift by column, and the trend of a model's scores."""

import asyncio
import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from rare_attacks import day
from sklearn.metrics import log_loss

from everlearn import EverlearnError, Learner, Regressor, load
from everlearn.methods.presets import PRESETS

ROW = pl.int_range(pl.len())
CHANGES = {
    "unit": (pl.col("duration") * 1_000, "shift"),
    "stuck": (pl.col("noise") * 0 + pl.col("noise").median(), "shift"),
    "half a spread": (pl.col("noise") + 0.5, "shift"),
    "gaps": (pl.when(ROW % 10 > 0).then("packets"), "gaps"),
    "category": (pl.when(ROW % 10 > 0).then("service").otherwise(pl.lit("quic")), "new categories"),
    "mix": (pl.when(ROW % 4 > 0).then("service").otherwise(pl.lit("web")), "categories"),
}


@pytest.fixture(scope="module", params=["observed", "number", "few verdicts", *PRESETS])
def model(request):
    rows, labels = day(0, 6_000)
    if request.param == "number":
        return Regressor().fit(rows, rows["bytes"].log())
    if request.param in PRESETS:
        return Learner(request.param, 1_500 if request.param == "ensemble" else None).fit(rows, labels)
    model, odd = Learner().observe(rows), labels != "normal"
    return model if request.param == "observed" else model.partial_fit(rows.filter(odd), labels[odd])


def test_like_rows_have_not_drifted(model):
    assert sum(model.drift(day(seed, 100 * seed)[0])["drifted"].any() for seed in range(1, 21)) <= 1


@pytest.mark.parametrize("name", CHANGES)
def test_a_change_is_found_in_its_column_alone(model, name):
    change, kind = CHANGES[name]
    found = model.drift(day(1)[0].with_columns(change))
    if model.method == "tril3" and not found["drifted"].any():
        assert found["column"][0] == change.meta.output_name()  # it keeps too few real rows to be sure
    else:
        assert found.filter("drifted").select("column", "change").rows() == [(change.meta.output_name(), kind)]


def test_the_columns_that_the_model_leans_on_come_first():
    rows = day(0)[0]
    model = Learner().fit(rows, rows["duration"] > 3)
    found = model.drift(day(1)[0].with_columns(pl.col("duration") * 2, pl.col("noise") + 9).drop("bytes"))
    assert found["column"][0] == "duration" and found["drifted"].to_list() == [True] * 3 + [False] * 2
    assert found.filter(column="bytes")["evidence"].item() == "100.0% of rows have no value, and 0.0% before"
    with pytest.raises(EverlearnError, match="at least 20 rows"):
        model.drift(rows[:5])


def test_rows_that_were_observed_since_the_last_lesson_are_not_what_it_has_learned():
    (rows, labels), later = day(0), day(1, 30_000)[0].with_columns(pl.col("noise") + 1)
    model = Learner().observe(rows).partial_fit(rows[:99], labels[:99]).observe(later)
    assert model.drift(later).filter("drifted")["column"].to_list() == ["noise"]


@pytest.fixture
def worsening(cli):
    """A model of seven runs, whose last three have noisy labels. Gives the log loss of each but the first."""
    losses = []
    for number in range(7):
        rows = day(number, 400)[0]
        noise = np.random.default_rng(number).normal(0, 1 if number > 3 else 0.1, len(rows))
        rows.with_columns(label=(y := rows["noise"] + noise > 0)).write_csv(f"{number}.csv")
        losses += [log_loss(y, load("m<b>").predict_proba(rows).clip(1e-4, 1 - 1e-4))] if number else []
        cli(f"learn {number}.csv -m m<b> --target label --accept-forgetting")
    return losses


def test_each_run_keeps_its_scores_and_inspect_shows_their_trend(cli, worsening):
    scores = json.loads(cli("inspect m<b> --json").out)["scores"]
    assert [run["log_loss"] for run in scores] == pytest.approx(worsening, rel=0.01)
    assert "The model is getting worse" in cli("inspect m<b> --report trend.html").out
    page = Path("trend.html").read_text()
    assert "<svg" in page and "getting worse" in page and "<b>" not in page
    assert "no HTML file" in cli("inspect m<b> --report 0.csv", ok=False).err


def test_the_command_names_the_columns(cli):
    for number in 0, 1:
        day(number)[0].write_csv(f"{number}.csv")
    day(2)[0].with_columns(CHANGES["unit"][0]).write_csv("2.csv")
    cli("observe 0.csv -m m")
    assert cli("drift 1.csv -m m").out == "In 3,000 rows, none of 5 columns drifted.\n"
    assert "1 of 5 columns drifted, the largest change first:\n  duration  shift: " in cli("drift 2.csv -m m").out
    assert json.loads(cli("drift 2.csv -m m --json").out) == load("m").drift(pl.read_csv("2.csv")).to_dicts()


@pytest.mark.extras
def test_the_server_exports_drift_and_the_last_scores(worsening):
    from everlearn.serving.durable import DurableModel
    from everlearn.serving.service import Service

    service = Service(DurableModel(Path("m<b>")), 10)
    for rows in day(9, 600)[0].with_columns(CHANGES["unit"][0]).iter_slices(100):
        asyncio.run(service.predict(json.dumps({"rows": rows.to_dicts()}).encode()))
    value = service.metrics.registry.get_sample_value
    assert value("everlearn_column_drift", {"column": "duration"}) > 1
    assert value("everlearn_column_drift", {"column": "bytes"}) == 0
    assert value("everlearn_last_run_log_loss") == pytest.approx(worsening[-1], rel=0.01)


def test_the_rows_that_were_just_observed_have_not_drifted():
    rows = day(0, 1_900)[0].with_columns(pl.when(ROW < 1_840).then("service").otherwise(pl.lit("quic")))
    assert not Learner().observe(rows).drift(rows)["drifted"].any()
