import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest


@pytest.fixture
def data(tmp_path):
    """Synthetic stand-ins for one data set of each paper."""
    folder = tmp_path / "data"
    folder.mkdir()
    table = pl.DataFrame(np.random.default_rng(0).normal(size=(600, 3)), ["a", "b", "quality"])
    label = pl.when(pl.col("a") > 0)
    table.with_columns(label=label.then(pl.lit("white")).otherwise(pl.lit("red"))).write_csv(folder / "wine.csv")
    days = pl.Series(np.repeat(["Monday", "Tuesday", "Wednesday", "Thursday", "Friday"], 120))
    flows = table.with_columns(day=days, label=label.then(pl.lit("DDoS")).otherwise(pl.lit("BENIGN")))
    flows.write_parquet(folder / "cicids2017_days.parquet")
    return folder


def test_clean_reports_a_sample_as_one_and_names_what_is_missing(cli, data):
    result = cli("reproduce clean --data data --seeds 1 --epochs 1 --figures svg")
    assert "CICIDS-2017 (sample)" in result.out and "eta 0.99, once an experience" in result.out
    assert "UNSW-NB15_1.csv" in result.err and "https://" in result.err and "25 of 25 runs done" in result.err
    report = json.loads(Path("reproduction/clean.json").read_text())
    assert [claim["verdict"] for claim in report["claims"] if claim["number"] in ("C6", "C9")] == ["not testable"] * 2
    assert report["scores"]["CICIDS-2017 (sample)"]["CLeAN + replay"][0]["forgetting"][0] == [None]
    assert {path.name for path in Path("reproduction").glob("*.svg")} == {"clean-cicids.svg", "clean-cicids-eta.svg"}


def test_tril3_gives_the_same_report_from_saved_runs(cli, data):
    first, second = (cli("reproduce tril3 --data data --only wine --seeds 2 --output out") for _ in range(2))
    assert first.out == second.out == Path("out/tril3.md").read_text(encoding="utf-8")
    assert "Table IV" in first.out and ": 0 of" in first.err and ": 0 of" not in second.err
    assert len(list(Path("out").glob("tril3-wine-*.png"))) == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("clean --data nowhere", "nowhere is not a folder"),
        ("tril3 --data data --only credit", "archive.ics.uci.edu"),
        ("tril3 --data data --only beer", "no data set 'beer'"),
    ],
)
def test_missing_data_is_refused_with_advice(cli, data, arguments, message):
    assert message in cli(f"reproduce {arguments}", ok=False).err
    assert not Path("reproduction").exists()


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("a,quality,label\n1,5,red\n2,5,rosé\n", "wine.csv: row 2 of column 'label' holds 'rosé'"),
        ("a,label\n1,red\n2,white\n", "no column 'quality'"),
        ("a,quality,label\n1,5,red\n2,5,white\n", "200 usable rows"),
        ("a,quality,label\n", "200 usable rows"),
    ],
)
def test_a_wrong_file_is_refused(cli, data, rows, message):
    (data / "wine.csv").write_text(rows, encoding="utf-8")
    assert message in cli("reproduce tril3 --data data --only wine", ok=False).err
