"""Day one, alerts that hold, and what to review."""

import io
import json
import warnings
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from rare_attacks import day
from recording import frozen
from scipy.spatial.distance import cdist
from scipy.stats import norm, rankdata
from sklearn.exceptions import NotFittedError
from sklearn.metrics import average_precision_score, roc_auc_score

from everlearn import EverlearnError, Learner, Regressor, load
from everlearn.methods.presets import PRESETS
from everlearn.model import Model
from everlearn.monitor import outliers, traffic
from everlearn.monitor.risk import Rated
from everlearn.monitor.whitening import Whitened


def table_of(result):
    return pl.read_csv(io.StringIO(result.out), infer_schema_length=None)


def test_novelty_finds_the_attacks_that_are_in_the_traffic_it_starts_from():
    model, (rows, labels) = Learner().observe(day(0)[0]), day(1)
    novelty = model.novelty(rows)
    for attack in "flood", "probe":
        own = np.isin(labels, ["normal", attack])
        assert roc_auc_score(labels[own] == attack, novelty[own]) > 0.97
    assert 0.07 < np.mean(novelty > 0.9) < 0.13
    assert np.isin(model.explain(rows)[labels == "probe", :2], ["bytes", "packets"]).any(axis=1).mean() > 0.9
    assert_array_equal(model.novelty(rows[:7]), novelty[:7])
    with pytest.raises(NotFittedError):
        model.predict(rows)


def test_the_distance_to_groups_is_that_of_a_plain_version():
    points = np.zeros((300, 64), np.float32)
    points[:, :5] = np.random.default_rng(0).normal(size=(300, 5))
    expected = cdist(points[256:], points[:256]).reshape(-1, 32, 8).min(axis=2).mean(axis=1)
    assert_allclose(outliers._Groups(points[:256], 5, 32, 8).distances(points[256:]), expected, rtol=1e-4)


def test_whitened_points_go_by_ranks_too_and_have_no_direction_that_stands_out():
    model = Learner().observe(rows := day(0)[0].drop("service")).model_
    x, space = model.encode(rows).x, Whitened(model.encode(rows).x, model.schema.features)
    assert_allclose(norm.cdf(space._unwhitened(x)[:, 4:8]), rankdata(x, axis=0) / len(x), atol=0.02)
    variances = np.cov(space.place(x)[:, : space.width].T)
    assert np.abs(variances - np.diag(np.diag(variances))).max() < 1e-3 and variances.max() < 1


@pytest.mark.parametrize("size", [1, 137, 1_100])
def test_rows_may_be_observed_in_any_lots_and_with_a_save_between(size, tmp_path, monkeypatch):
    monkeypatch.setattr(traffic, "_ALL_TAKEN", 1_200)
    rows = day(0, 2_200)[0].with_columns(code=pl.when(pl.int_range(2_200) < 3).then(pl.lit("7")).otherwise("service"))
    whole, model = Learner(max_rows=1_100).observe(rows), Learner(max_rows=1_100)
    with warnings.catch_warnings(action="ignore"):
        for number, lot in enumerate(rows.iter_slices(size)):
            model.observe(lot)
            if number == 1:
                model.save(tmp_path / "m")
                model = load(tmp_path / "m")
    assert frozen(model.model_.state()) == frozen(whole.model_.state())
    assert 900 < whole.model_.kept_rows <= 1_100


def test_the_sample_is_bounded_and_leans_to_recent_rows():
    model = Learner()
    for lot in range(10):
        model.observe(pl.DataFrame({"when": lot + np.random.default_rng(lot).random(100_000)}))
    kept = model.model_.monitor.traffic.rows(model.model_.schema.features)[:, 0]
    assert len(kept) == 30_000 and np.mean(kept > 5) > 0.8 and np.mean(kept > 9) < 0.5


def test_a_threshold_leaves_room_for_the_attacks_that_are_believed():
    risk = np.linspace(1, 0, 1_000)
    assert (risk > Rated(risk, np.zeros(1_000)).threshold(0.01)).sum() == 10
    assert (risk > Rated(risk, 1.0 * (np.arange(1_000) < 100)).threshold(0.01)).sum() == 109


@pytest.mark.parametrize("method", PRESETS)
def test_the_rate_holds_with_verdicts_on_alerted_rows_only(method):
    model, found = Learner(method).observe(day(0)[0]), []
    for rows, labels in map(day, range(1, 8)):
        flags = model.alerts(rows, 0.02, "normal")
        model.observe(rows).partial_fit(rows.filter(flags), labels[flags])
        found.append([flags[labels == "normal"].mean(), flags[labels != "normal"].mean()])
    assert 0.02 / 1.5 < np.mean(found, axis=0)[0] < 0.02 * 1.5
    assert found[-1][1] > 0.9


def test_review_teaches_more_than_random_rows_and_passes_over_copies():
    (later, truth), shortfalls = day(9), []
    for is_random in False, True:
        model = Learner()
        for rows, labels in map(day, range(3)):
            picked = np.arange(20) if is_random else model.observe(rows).review(rows, 20)
            assert len(set(picked)) == 20 and np.count_nonzero(labels[picked] == "flood") <= 5
            model.partial_fit(rows[picked], labels[picked])
        suspicion = model.predict_proba(later) @ (model.classes_ != "normal")
        shortfalls.append(1 - average_precision_score(truth != "normal", suspicion))
    assert shortfalls[0] < shortfalls[1] / 2


def test_review_needs_no_traffic_and_suits_a_number():
    rows, labels = day(0, 500)
    for model in Learner().fit(rows, labels), Regressor().fit(rows.drop("bytes"), rows["bytes"]):
        assert sorted(model.review(rows[:30].select(*model.kinds_), 50)) == list(range(30))
    assert len(model.review(rows[:0], 5)) == 0


@pytest.mark.parametrize("rows", [1, 2, 5, 40])
def test_a_handful_of_rows_gives_answers_or_a_refusal(rows):
    model, later = Learner().observe(day(0, rows)[0]), day(1, 50)[0]
    assert np.isfinite(model.novelty(later)).all() and model.explain(later).shape == (50, 3)
    assert len(model.review(later, 5)) == 5
    with pytest.raises(EverlearnError, match="needs 300 observed rows"):
        model.alerts(later, 0.01)


def test_what_is_to_keep_no_rows_observes_none(tmp_path):
    rows, labels = day(0)
    with pytest.raises(EverlearnError, match="max_rows=0"):
        Learner(max_rows=0).observe(rows)
    Learner().observe(rows).partial_fit(rows[:100], labels[:100]).save(tmp_path / "m", rows=False)
    assert Model.load(tmp_path / "m").kept_rows == 0


@pytest.fixture
def days(cli):
    """Files with an id and no label."""
    found = [day(seed) for seed in range(3)]
    for number, (rows, _) in enumerate(found):
        rows.with_row_index("id", number * len(rows)).write_csv(f"{number}.csv")
    return np.concatenate([labels for _, labels in found])


def test_a_model_goes_from_no_label_to_a_classifier(cli, days):
    assert "Observed 3,000 rows" in cli("observe 0.csv -m m").out
    assert "Nothing new" in cli("observe 0.csv -m m").out
    assert table_of(cli("predict 1.csv -m m --explain")).columns[:2] == ["novelty", "reason_1"]
    assert "only novelty" in cli("predict 1.csv -m m --probabilities", ok=False).err
    alerts = table_of(cli("predict 1.csv -m m --false-alarms 0.04 --alerts-only"))
    assert alerts.columns == [*pl.read_csv("1.csv").columns, "risk", "revision", "novelty"]
    assert (
        90 < len(alerts) < 150 and (days[alerts["id"]] != "normal").sum() > 0.9 * (days[3_000:6_000] != "normal").sum()
    )
    alerts.select("id", verdict=days[alerts["id"]]).write_csv("verdicts.csv")

    said = cli("learn 1.csv -m m --target label --labels verdicts.csv --on id --otherwise normal").out
    assert "had no verdict and count as 'normal'" in said
    assert "Nothing new" in cli("learn 1.csv -m m --labels verdicts.csv --on id --otherwise normal").out
    assert json.loads(cli("inspect m --json").out)["observed"] == 6_000
    found = table_of(cli("predict 2.csv -m m --normal normal --false-alarms 0.01"))
    assert (found["prediction"] == days[6_000:]).mean() > 0.99
    assert 0.005 < found["alert"].filter(days[6_000:] == "normal").mean() < 0.02
    later = table_of(cli("predict 2.csv -m m --normal normal --false-alarms 0.01 --alerts-only"))
    assert (later["id"] - 6_000).to_list() == found["alert"].arg_true().to_list()
    assert later["revision"][0] != alerts["revision"][0]


def test_otherwise_leaves_out_rows_that_are_like_a_verdict(cli, days):
    floods = np.flatnonzero(days[:3_000] == "flood")
    pl.DataFrame({"id": floods[:5], "label": "flood"}).write_csv("verdicts.csv")
    cli("learn 0.csv -m m --target label --labels verdicts.csv --on id")
    cli("learn 0.csv -m m --labels verdicts.csv --on id --otherwise normal")
    kept = load("m").prototypes()
    assert kept.filter(service="echo")["label"].to_list() == ["flood"] * 5 and len(kept) > 2_000
    pl.DataFrame({"id": floods, "label": "flood"}).write_csv("verdicts.csv")
    assert f"Learned {len(floods) - 5} rows" in cli("learn 0.csv -m m --labels verdicts.csv --on id").out


def test_a_label_among_the_observed_rows_stops_being_a_feature(cli):
    rows, labels = day(0)
    rows.with_columns(label=labels).write_csv("0.csv")
    cli("observe 0.csv -m m")
    cli("learn 0.csv -m m --target label --ignore noise")
    model = load("m")
    assert model.model_.schema.features.names == ["bytes", "duration", "packets", "service"]
    assert model.score(*day(1)) > 0.99
    assert roc_auc_score(labels != "normal", model.model_.risks(model.model_.encode(rows), "normal", 0.01).risk) > 0.99


def test_review_writes_whole_rows_and_says_why(cli, days):
    cli("observe 0.csv -m m")
    picked = table_of(cli("review 1.csv 2.csv -m m --rows 30"))
    assert len(picked) == 30 and {why.partition(":")[0] for why in picked["why"]} == {"novel", "typical"}
    assert (picked["id"] == 3_000 * picked["file"].str.head(1).cast(pl.Int64) + picked["row"] - 1).all()
    pl.read_csv("1.csv").with_columns(label=days[3_000:6_000])[::10].write_csv("some.csv")
    cli("learn some.csv -m m --target label")
    picked = table_of(cli("review 2.csv -m m --rows 8"))
    assert [why.partition(":")[0] for why in picked["why"]][:4] == ["likely", "doubtful", "novel", "typical"]
    assert (picked.filter(pl.col("why").str.starts_with("novel"))["novelty"] >= 0.9).all()
    assert picked["row"].to_list() == (load("m").review(pl.read_csv("2.csv"), 8) + 1).tolist()
    assert picked["prediction"][0] != "normal"


def test_alerts_of_records_with_changing_fields_stay_under_their_header(cli, days):
    cli("observe 0.csv -m m")
    pl.read_csv("2.csv").with_columns(site=pl.lit("north")).write_ndjson("2.json")
    assert "Use --format jsonl" in cli("predict 1.csv 2.json -m m --false-alarms 0.05 --alerts-only", ok=False).err
    cli("predict 2.json 1.csv -m m --false-alarms 0.05 --alerts-only -o out.csv")
    found = pl.read_csv(Path("out.csv"))
    assert (found["site"].is_null() == (found["id"] < 6_000)).all() and found["risk"].null_count() == 0


@pytest.mark.parametrize("command", ["review 1.csv", "predict 1.csv --false-alarms 0.04 --alerts-only --explain"])
def test_the_columns_that_were_added_to_rows_are_not_learned_with_their_verdicts(cli, days, command):
    cli("observe 0.csv -m m")
    rows, before = (
        table_of(cli(f"{command} -m m")).drop("why", "file", strict=False),
        Model.load("m").schema.features.names,
    )
    rows.with_columns(label=days[rows["id"]]).write_csv("verdicts.csv")
    cli("learn verdicts.csv -m m --target label")
    assert Model.load("m").schema.features.names == before


def test_whole_rows_keep_their_names_and_whole_numbers(cli):
    day(0)[0].with_columns(risk=pl.int_range(3_000) % 7, port=443).write_ndjson("0.json")
    cli("observe 0.json -m m")
    row = json.loads(cli("predict 0.json -m m --false-alarms 0.01 --alerts-only --format jsonl").out.splitlines()[0])
    assert [type(row[name]) for name in ("port", "risk", "risk.1")] == [int, int, float]


def test_in_traffic_that_never_varies_any_other_row_is_novel():
    model = Learner().observe(np.ones((500, 3)))
    assert model.novelty(np.array([[1, 1, 1], [1, 1, 900.0]])).round(1).tolist() == [0, 1]
