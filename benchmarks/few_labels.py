"""Alerts, review and drift, on traffic in which 3% of the rows are attacks.

python benchmarks/few_labels.py alerts DATA [--names NAME...] [--seeds N] [--rates RATE...] [--in-order] [--otherwise]
python benchmarks/few_labels.py review DATA [--names NAME...] [--seeds N]
python benchmarks/few_labels.py drift DATA [--names NAME...] [--splits N]

A table is cut into eight days. For `alerts`, the first is only observed, and on each other day the rows that raise an
alert get verdicts, through the commands. For `review`, 50 rows get verdicts on each of five days, and the classifier is
scored on the other three. `drift` compares two random halves, as they are and with one column changed.
"""

import argparse
import contextlib
import tempfile
import warnings
from pathlib import Path

import numpy as np
import polars as pl
from rare import NORMAL, thinned
from sklearn.metrics import average_precision_score

from everlearn import Learner
from everlearn.cli import main as everlearn

DAYS, REVIEW_DAYS, VERDICTS = 8, 5, 50


def command(text: str) -> int:
    with tempfile.TemporaryFile("w") as file, contextlib.redirect_stdout(file), contextlib.redirect_stderr(file):
        try:
            everlearn(text.split())
        except SystemExit as ended:
            return int(ended.code or 0)
    return 0


def alerts(table: pl.DataFrame, labels: np.ndarray, rate: float, otherwise: bool) -> list[float]:
    """False alarms over the rate, the same on the last day, recall, what the classifier flags, and guard stops."""
    days, found, stops = list(table.with_row_index("id").iter_slices(-(-len(table) // DAYS))), [], 0
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for number, day in enumerate(days):
            day.write_parquet(file := f"{number}.parquet")
            if number:
                asked = f"predict {file} -m m --normal normal --false-alarms {rate} -o out.parquet"
                assert command(asked) == 0
                found.append(pl.read_parquet("out.parquet").with_columns(day["id"], truth=labels[day["id"]]))
                found[-1].filter("alert").select("id", label="truth").write_csv("verdicts.csv")
            if not (number and found[-1]["alert"].any()):
                assert command(f"observe {file} -m m --target label") == 0
                continue
            lesson = f"learn {file} -m m --labels verdicts.csv --on id" + " --otherwise normal" * otherwise
            if status := command(lesson):
                assert status == 3 and command(f"{lesson} --accept-forgetting") == 0
                stops += 1
    every, is_normal = pl.concat(found, how="diagonal"), pl.col("truth") == "normal"
    last = found[-1].filter(is_normal)
    flagged = (last["prediction"] != "normal").mean()
    shares = every.filter(is_normal)["alert"].mean() / rate, last["alert"].mean() / rate
    return [*shares, every.filter(~is_normal)["alert"].mean(), flagged, stops]


def picked(model: Learner, rows: pl.DataFrame, how: str, rng: np.random.Generator) -> np.ndarray:
    """Until there are two classes, the top score and the doubt are both the novelty."""
    if how in ("review", "random"):
        return model.review(rows, VERDICTS) if how == "review" else rng.permutation(len(rows))[:VERDICTS]
    if len(model.model_.classes) < 2:
        return np.argsort(-model.novelty(rows))[:VERDICTS]
    return np.argsort(-suspicion(model, rows) if how == "top score" else model.predict_proba(rows).max(axis=1))[
        :VERDICTS
    ]


def suspicion(model: Learner, rows: pl.DataFrame) -> np.ndarray:
    return model.predict_proba(rows) @ (model.classes_ != "normal")


def shortfall(table: pl.DataFrame, labels: np.ndarray, how: str, seed: int) -> float:
    model, rng, size = Learner(seed=seed), np.random.default_rng(seed), len(table) // DAYS
    for start in range(0, REVIEW_DAYS * size, size):
        rows = start + picked(model.observe(day := table[start : start + size]), day, how, rng)
        model.partial_fit(table[rows], labels[rows])
    rest = slice(REVIEW_DAYS * size, None)
    return 1 - average_precision_score(labels[rest] != "normal", suspicion(model, table[rest]))


def changes(rows: pl.DataFrame, kinds: dict[str, str], rng: np.random.Generator) -> dict[str, pl.Expr]:
    """Each of a column drawn at random. A number must have no one value in nine rows of ten."""
    numbers = [
        name
        for name, kind in kinds.items()
        if kind == "number" and rows[name].dtype.is_numeric() and rows[name].unique_counts().max() < 0.9 * len(rows)
    ]
    unit, stuck, shifted = (pl.col(name) for name in rng.choice(numbers, 3))
    found = {"unit": unit * 1_000, "stuck": stuck.fill_null(stuck.max()) * 0 + stuck.median()}
    found["shift"] = shifted + shifted.filter(shifted.is_finite()).std() / 2
    if categories := [name for name, kind in kinds.items() if kind == "category"]:
        name = rng.choice(categories)
        found["category"] = (
            pl.when(pl.int_range(len(rows)) % 10 > 0).then(pl.col(name).cast(pl.String)).otherwise(pl.lit("new"))
        )
    return found


def drifts(table: pl.DataFrame, labels: np.ndarray, splits: int) -> str:
    """Half the models have learned their rows, and half have only observed them."""
    clean, named = 0, dict[str, list[bool]]()
    for split in range(splits):
        rng = np.random.default_rng(split)
        first, second = np.array_split(rng.permutation(len(table))[: rng.integers(2_000, 12_000)], 2)
        model = Learner().observe(table[first]) if split % 2 else Learner().partial_fit(table[first], labels[first])
        clean += not model.drift(rows := table[second])["drifted"].any()
        for name, change in changes(rows, model.kinds_, rng).items():
            found = model.drift(rows.with_columns(change)).filter("drifted")["column"].to_list()
            named.setdefault(name, []).append(found == [change.meta.output_name()])
    return f"no column in {clean / splits:.0%}; " + ", ".join(
        f"{name} {np.mean(own):.0%}" for name, own in named.items()
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("check", choices=["alerts", "review", "drift"])
    parser.add_argument("data", type=Path)
    parser.add_argument("--names", nargs="+", default=list(NORMAL))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--splits", type=int, default=20)
    parser.add_argument("--rates", nargs="+", type=float, default=[0.01, 0.05])
    parser.add_argument("--in-order", action="store_true")
    parser.add_argument("--otherwise", action="store_true")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    for name in args.names:
        tables = [thinned(args.data.resolve(), name, seed, not args.in_order) for seed in range(args.seeds)]
        if args.check == "drift":
            print(f"{name:28}{drifts(*tables[0], args.splits)}", flush=True)
        for rate in args.rates if args.check == "alerts" else ():
            found = np.mean([alerts(*own, rate, args.otherwise) for own in tables], axis=0)
            text = "false alarms {:.2f}x, last day {:.2f}x, recall {:.0%}, classifier flags {:.1%}, guard stops {:g}"
            print(f"{name:28}{rate:5.1%}: {text.format(*found)}", flush=True)
        if args.check == "review":
            ways = "review", "random", "top score", "doubt"
            found = [np.mean([shortfall(*own, how, seed) for seed, own in enumerate(tables)]) for how in ways]
            print(f"{name:28}", *(f"{how} {own:.4f} " for how, own in zip(ways, found, strict=True)), flush=True)


if __name__ == "__main__":
    main()
