"""History by entity through the commands and the server."""

import asyncio
import io
import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from recording import frozen
from traffic import column, learn, learned, learner, traffic

from everlearn import Learner, load
from everlearn.cli.synthetic_hosts import ATTACKS, connections
from everlearn.model import Model

NEW = "-m m --time ts --entity src --entity dst"


@pytest.fixture
def days(cli, rich_recorder, short_memory):
    """Three files with their labels, and the same without."""
    table = traffic(600).with_row_index("id")
    for number, day in enumerate(table.iter_slices(200)):
        day.write_csv(f"{number}.csv")
        day.drop("label").write_ndjson(f"{number}.json")
    return list(table.drop("id").iter_slices(200))


def test_files_give_the_features_that_frames_do(cli, days):
    assert "Observed 200 rows." in cli(f"observe 0.json {NEW}").out
    cli("observe 1.json -m m")
    cli("learn 0.csv -m m --target label")
    cli("observe 2.json -m m --entity DST --entity src")
    assert "Entities by 'ts': 55 features, from 600 rows so far" in cli("learn 2.csv 1.csv -m m").out
    twin = learner().observe(days[0].drop("label")).observe(days[1].drop("label"))
    learn(twin, days[0]).observe(days[2].drop("label"))
    assert_array_equal(learned(load("m")), learned(learn(learn(twin, days[2]), days[1])))


def test_verdicts_observe_the_other_rows(cli, days):
    rows = pl.read_csv("1.csv").select("id", "label")
    rows[::2].write_csv("early.csv")
    rows.write_csv("all.csv")
    cli(f"learn 0.csv {NEW} --target label")
    cli("learn 1.json -m m --labels early.csv --on id")
    assert Model.load("m").schema.entities.rows == 400
    cli("observe 2.json -m m")
    cli("learn 1.json -m m --labels all.csv --on id")
    twin = learn(learn(learner(), days[0]), days[1])
    assert_array_equal(learned(load("m"))[200:], learned(twin)[[*range(200, 400, 2), *range(201, 400, 2)]])


def test_a_file_again_adds_nothing_and_undo_takes_an_observation_back(cli, days):
    cli(f"learn 0.csv {NEW} --target label")
    before = Path("m").read_bytes()
    assert "Nothing new to observe in 200 rows" in cli("observe 0.json -m m").out
    assert "Observed 200 rows, and skipped 200" in cli("observe 0.json 1.json -m m").out
    assert "Took back 200 observed rows" in cli("undo m").out
    assert Path("m").read_bytes() == before
    cli("learn 0.csv -m m --again")
    model = load("m")
    assert model.model_.schema.entities.rows == 200
    assert_array_equal(*np.split(column(model, learned(model), "rows of this src in the last day"), 2))


def test_a_large_file_is_put_in_order_across_its_blocks(cli, rich_recorder, monkeypatch):
    from everlearn.tables.files.source import ReadOptions

    monkeypatch.setattr("everlearn.cli.commands.daily.read_options", lambda *_: ReadOptions(block_bytes=20_000))
    table = traffic(5_000).unique("ts", maintain_order=True)
    table.reverse().write_csv("newest-first.csv")
    cli(f"learn newest-first.csv {NEW} --target label")
    assert_array_equal(learned(load("m"))[::-1], learned(learn(learner(), table)))


def test_predict_follows_the_rows_through_its_files_and_changes_nothing(cli, days):
    cli(f"learn 0.csv {NEW} --target label")
    before = Path("m").read_bytes()
    found = pl.read_csv(io.StringIO(cli("predict 1.json 2.json -m m").out))["prediction"]
    assert found.to_list() == load("m").predict(pl.concat(days[1:]).drop("label")).tolist()
    assert Path("m").read_bytes() == before
    assert "history runs through them" in cli("predict 1.json 2.json -m m --ray local", ok=False).err


def test_a_pipe_is_observed(cli, days):
    assert "Observed 200 rows" in cli(f"observe - {NEW}", stdin=Path("0.csv").read_bytes()).out


def test_long_card_numbers_stay_apart(cli, rich_recorder):
    rows = [f"{1_700_000_000 + row},{4 * 10**18 + row % 2},{row % 3 > 0}" for row in range(30)]
    Path("cards.csv").write_text("\n".join(["ts,card,label", *rows, ""]))
    cli("learn cards.csv -m m --target label --time ts --entity card --ignore card")
    assert set(learned(load("m"))[2:, 0]) == {2}


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("learn 1.csv -m m --entity port", "was made with --entity src --entity dst"),
        ("learn 1.csv -m n --target label --time ts", "--time COL goes with --entity COL"),
        ("learn 1.csv -m n --target label --time ts --entity label", "'label' is the target"),
        ("observe 1.json -m n --time when --entity src", "1.json: there is no column 'when'"),
        ("observe 1.json lacking.csv -m m", "lacking.csv: there is no column 'dst'"),
        ("predict lacking.csv -m m", "lacking.csv: there is no column 'dst'"),
    ],
)
def test_refusals_leave_the_model_whole(cli, days, command, cause):
    days[2].drop("dst").write_csv("lacking.csv")
    cli(f"learn 0.csv {NEW} --target label")
    before = Path("m").read_bytes()
    assert cause in cli(command, ok=False).err
    assert Path("m").read_bytes() == before and not Path("n").exists()


def test_the_options_are_suggested_once(cli, days):
    assert "start a model with --time ts --entity src --entity dst" in cli("learn 0.csv -m m --target label").err
    assert "--entity" not in cli("learn 1.csv -m m").err + cli(f"learn 0.csv {NEW} -m n --target label").err
    days[0].drop("ts").write_csv("timeless.csv")
    assert "--entity" not in cli("learn timeless.csv -m o --target label").err
    days[0].select("ts", "label", customer_id=pl.int_range(200) % 150, order_id=pl.int_range(200)).write_csv("keys.csv")
    assert "--time ts --entity customer_id." in cli("learn keys.csv -m p --target label").err


def test_an_observed_model_can_go_on_to_predict_a_number(cli, short_memory):
    table = traffic(300).with_columns(label=pl.col("bytes").fill_null(0) * 1.37)
    table.write_csv("rows.csv")
    cli(f"observe rows.csv {NEW} --target label")
    assert "Predicts a number" in cli("learn rows.csv -m m").out
    assert "mean label of this src in its last labelled day" in load("m").prototypes().columns


def test_a_shared_copy_holds_no_history_and_builds_its_own(cli, short_memory):
    traffic(300).write_csv("rows.csv")
    cli(f"learn rows.csv {NEW} --target label")
    cli("share m copy")
    state = Model.load("copy").schema.entities.history.state()
    assert not state["recent"]["times"].size and not any(own["keys"].size for own in state["tracks"].values())
    assert "Observed 300 rows" in cli("observe rows.csv -m copy").out


@pytest.mark.parametrize("method", ["ensemble", "quick"])
def test_attacks_of_new_hosts_that_no_single_row_shows_are_found_and_explained(cli, method):
    for day in range(3):
        connections(day, seed=7).write_csv(f"{day}.csv")
    recalls = {}
    for name, options in ("plain", ""), ("m", "--time ts --entity src"):
        cli(f"learn 0.csv 1.csv -m {name} --target label --method {method} {options}")
        found = pl.read_csv(io.StringIO(cli(f"predict 2.csv -m {name} --keep label --probabilities --explain").out))
        limit = found.filter(label="normal")["p_normal"].quantile(0.01)
        recalls[name] = [(found.filter(label=attack)["p_normal"] < limit).mean() for attack in ATTACKS]
    assert max(recalls["plain"]) < 0.2 and min(recalls["m"]) >= 0.9
    scans, reason = found.filter(label="scan"), "distinct dst of this src in the last minute"
    values = pl.concat(scans.filter(pl.col(f"reason_{n}") == reason)[f"value_{n}"].cast(pl.Float64) for n in (1, 2, 3))
    assert len(values) > len(scans) / 10 and values.median() > 10
    assert "rows of this src and dst in the last minute" in load("m").explain(pl.read_csv("2.csv"))


@pytest.mark.extras
def test_the_server_observes_rows_with_ids_and_recovers_them(tmp_path, short_memory):
    from everlearn.serving.durable import DurableModel
    from everlearn.serving.service import Service

    table, path = traffic(gaps=False), tmp_path / "m"
    twin = learn(Learner("quick", time="ts", entities=["src", "dst"]), table[:100]).flush()
    twin.save(path)
    service, rows, labels = Service(DurableModel(path), 1_000), table.drop("label").to_dicts(), table["label"].to_list()

    def post(route, **body):
        return asyncio.run(route(json.dumps(body).encode()))

    post(service.predict, rows=rows[100:200])
    assert service.durable.model.schema.entities.rows == 100
    for start, stop in (100, 101), (101, 250), (250, 400), (250, 400):
        answer = post(service.predict, rows=rows[start:stop], ids=list(range(start, stop)))
        assert answer.predictions == twin.predict(rows[start:stop]).tolist()
        twin.observe(rows[start:stop])
    post(service.learn, ids=list(range(100, 300)), labels=labels[100:300])
    twin.partial_fit(rows[100:300], labels[100:300])
    for model in service.durable.model, Model.load(path):
        assert frozen(model.state() | {"bookkeeping": None}) == frozen(twin.model_.state() | {"bookkeeping": None})
