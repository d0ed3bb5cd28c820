"""`everlearn demo`: the real commands, on synthetic traffic."""

import contextlib
import tempfile
from pathlib import Path

import polars as pl

from everlearn.cli import learn, predict
from everlearn.cli.answers import Request
from everlearn.cli.settings import Settings
from everlearn.cli.synthetic import flows
from everlearn.cli.synthetic_hosts import connections
from everlearn.cli.terminal import show
from everlearn.errors import EverlearnError
from everlearn.operation.update import Plan
from everlearn.tables.files.source import ReadOptions

_ATTACKS = {"monday": "PortScan", "tuesday": "DoS", "wednesday": "BruteForce"}
_MODEL = Path("ids.everlearn")


def run(folder: Path | None, method: str | None) -> None:
    """Show both parts, in a new folder."""
    if folder and folder.exists() and any(folder.iterdir()):
        raise EverlearnError(f"{folder} is not empty. Name a new folder.")
    if folder:
        folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(folder or scratch):
        _classes_that_leave(method)
        _scan_across_rows(method)


def _classes_that_leave(method: str | None) -> None:
    """Each day brings one attack that never returns in training. The last day has them all."""
    show("Synthetic network flows: one file a day, each with an attack that is never taught again.")
    for number, (day, attack) in enumerate(_ATTACKS.items()):
        flows(number, [attack]).write_csv(f"{day}.csv")
        first = " --target Label" + (f" --method {method}" if method else "")
        show(f"\n$ everlearn learn {day}.csv --model {_MODEL}{'' if number else first}")
        learn.run(Plan([f"{day}.csv"]), _MODEL, Settings("Label", method))
    flows(len(_ATTACKS), list(_ATTACKS.values())).write_csv("thursday.csv")
    show(f"\n$ everlearn predict thursday.csv --model {_MODEL} --keep Label --output scores.csv")
    predict.run(["thursday.csv"], _MODEL, Request(["Label"], output=Path("scores.csv")), ReadOptions())
    right = (pl.col("Label") == pl.col("prediction")).mean()
    recalls = pl.read_csv("scores.csv").group_by("Label").agg(right.alias("recall"), pl.len())
    taught = {"BENIGN": "every day"} | {attack: f"on {day.title()} only" for day, attack in _ATTACKS.items()}
    show("\nThursday's flows, recognised:")
    for label, recall, rows in sorted(recalls.rows(), key=lambda row: list(taught).index(row[0])):
        show(f"  {label:10}  {recall:6.1%} of {rows:5,}  (taught {taught[label]})")


def _scan_across_rows(method: str | None) -> None:
    """The same two days go to a model that keeps no history, and to one that does."""
    show("\nA scan in which every single connection looks normal, from hosts that are new each day.")
    for day in 1, 2:
        connections(day, ["scan"]).write_csv(f"connections-{day}.csv")
    found = {}
    for name, time, entities in ("rows", None, []), ("hosts", "ts", ["src"]):
        model, options = Path(f"{name}.everlearn"), " --time ts --entity src" * bool(entities)
        options += f" --method {method}" if method else ""
        show(f"\n$ everlearn learn connections-1.csv --model {model} --target label{options}")
        learn.run(Plan(["connections-1.csv"]), model, Settings("label", method, time=time, entities=entities))
        request = Request(["label"], output=(scores := Path(f"{name}-scores.csv")), explain=True)
        show(f"\n$ everlearn predict connections-2.csv --model {model} --keep label --explain --output {scores}")
        predict.run(["connections-2.csv"], model, request, ReadOptions())
        found[name] = pl.read_csv(scores, infer_schema=False).filter(label="scan")
    show("\nThe second day's scans, recognised:")
    for name, how in ("rows", "row by row"), ("hosts", "with the history of src"):
        show(f"  {how:24}  {(found[name]['prediction'] == 'scan').sum() / len(found[name]):6.1%}")
    example = found["hosts"].row(-1, named=True)
    show(f"The first reason for the last of them is {example['reason_1']}: {example['value_1']}")
