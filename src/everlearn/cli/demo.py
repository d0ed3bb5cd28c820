"""`everlearn demo`: the real commands, on synthetic traffic."""

import contextlib
import tempfile
from pathlib import Path

import polars as pl

from everlearn.cli import learn, predict
from everlearn.cli.answers import Request
from everlearn.cli.synthetic import flows
from everlearn.cli.terminal import show
from everlearn.errors import EverlearnError
from everlearn.operation.update import Plan
from everlearn.tables.files.source import ReadOptions

_ATTACKS = {"monday": "PortScan", "tuesday": "DoS", "wednesday": "BruteForce"}
_MODEL = Path("ids.everlearn")


def run(folder: Path | None, method: str | None) -> None:
    """Each day brings one attack that never returns in training. The last day has them all."""
    if folder and folder.exists() and any(folder.iterdir()):
        raise EverlearnError(f"{folder} is not empty. Name a new folder.")
    if folder:
        folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(folder or scratch):
        show("Synthetic network flows: one file a day, each with an attack that is never taught again.")
        for number, (day, attack) in enumerate(_ATTACKS.items()):
            flows(number, [attack]).write_csv(f"{day}.csv")
            first = " --target Label" + (f" --method {method}" if method else "")
            show(f"\n$ everlearn learn {day}.csv --model {_MODEL}{'' if number else first}")
            learn.run(Plan([f"{day}.csv"]), _MODEL, learn.Settings("Label", method))
        flows(len(_ATTACKS), list(_ATTACKS.values())).write_csv("thursday.csv")
        show(f"\n$ everlearn predict thursday.csv --model {_MODEL} --keep Label --output scores.csv")
        predict.run(["thursday.csv"], _MODEL, Request(["Label"], output=Path("scores.csv")), ReadOptions())
        right = (pl.col("Label") == pl.col("prediction")).mean()
        recalls = pl.read_csv("scores.csv").group_by("Label").agg(right.alias("recall"), pl.len())
    taught = {"BENIGN": "every day"} | {attack: f"on {day.title()} only" for day, attack in _ATTACKS.items()}
    show("\nThursday's flows, recognised:")
    for label, recall, rows in sorted(recalls.rows(), key=lambda row: list(taught).index(row[0])):
        show(f"  {label:10}  {recall:6.1%} of {rows:5,}  (taught {taught[label]})")
