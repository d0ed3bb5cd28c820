from pathlib import Path

import polars as pl
import pytest

from everlearn import load

NAMES = ["^a$", "^b.*$", "*"]


@pytest.mark.parametrize("form", ["csv", "semicolons", "parquet", "jsonl"])
def test_names_that_polars_takes_for_patterns(cli, form):
    rows = [(row % 7 + 0.5, f"t{row % 3}", row % 5, f"c{row % 2}") for row in range(60)]
    frame = pl.DataFrame(rows, [*NAMES, "^y$"], orient="row")
    if form == "semicolons":
        Path("f").write_text(frame.write_csv(separator=";", decimal_comma=True) + ";;;\n")
    else:
        {"csv": frame.write_csv, "parquet": frame.write_parquet, "jsonl": frame.write_ndjson}[form]("f")
    cli("learn f -t ^y$ -m m --kind *=number")
    assert [load("m").kinds_[name] for name in NAMES] == ["number", "category", "number"]
    assert len(load("m").predict(frame)) == 60
    keep = "predict f -m m --explain --keep ^a$ --keep ^b.*$ --keep *"
    assert cli(keep).out.startswith("^a$,^b.*$,*,prediction,") and "^b.*$" in cli("inspect m --prototypes").out
    cli(keep, "-o", "out.parquet")
    assert pl.read_parquet("out.parquet").get_column("^b.*$").to_list()[:2] == ["t0", "t1"]
    assert cli(keep, "--format", "jsonl").out.startswith('{"^a$":')
