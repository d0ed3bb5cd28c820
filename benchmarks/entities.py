"""What naming the entities gains.

python benchmarks/entities.py fraud DATA_FOLDER [--seeds N]
python benchmarks/entities.py tables DATA_FOLDER [--names NAME...] [--seeds N] [--periods N]
python benchmarks/entities.py attacks [--seeds N]

`fraud` learns the day eight days back, predicts today and observes it. `tables` cuts each table into periods, and
predicts each but the first whole before it is learned. `attacks` learns three generated days, and scores a fourth.
"""

import argparse
import warnings
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.metrics import average_precision_score

from everlearn import Learner, Regressor
from everlearn.cli.synthetic_hosts import ATTACKS, connections

TABLES = {  # the time, and then the entities
    "handbook_fraud": ["TX_DATETIME", "CUSTOMER_ID", "TERMINAL_ID"],
    "luflow": ["time_start", "src_ip", "dest_ip"],
    "ctu_windows_hosts": ["ts", "id.orig_h", "id.resp_h"],
    "flights_late": ["sched_dep", "tailnum", "flight", "carrier", "origin", "dest"],
    "hotel_cancellations": ["arrival_date", "agent", "company", "country"],
    "kickstarter": ["launched", "sub_category", "country"],
    "chicago_arrests": ["Date", "Block", "IUCR", "Beat", "Description"],
    "bird_strikes": ["date", "operator", "atype", "species"],
    "store_demand": ["week", "store_id", "sku_id"],
    "king_county_houses": ["date", "id", "zipcode"],
    "darpa98_edges": ["time", "src", "dst"],
}
OF_NUMBERS = "store_demand", "king_county_houses"
DELAY, SCORED_DAYS, FALSE_ALARMS = 8, 21, 0.01
FLOOR = 1e-4  # the least probability that is charged


def settings(name: str, named: bool) -> dict:
    return {"time": TABLES[name][0], "entities": TABLES[name][1:]} if named else {}


def fraud(table: pl.DataFrame, seed: int, named: bool) -> float:
    days = table.with_columns(day=pl.col("TX_DATETIME").dt.date()).partition_by("day", include_key=False)
    model, found = Learner(seed=seed, **settings("handbook_fraud", named)), []
    for today, rows in enumerate(day.drop("label") for day in days):
        if today >= DELAY:
            model.partial_fit(days[today - DELAY].drop("label"), days[today - DELAY]["label"])
        if today >= len(days) - SCORED_DAYS:
            found.append(model.predict_proba(rows)[:, 1])
        if named:
            model.observe(rows)
    return average_precision_score(pl.concat(days[-SCORED_DAYS:])["label"], np.concatenate(found))


def loss(name: str, table: pl.DataFrame, periods: int, seed: int, named: bool) -> float:
    """The log loss, or the root of the mean squared error."""
    model, losses = (Regressor if name in OF_NUMBERS else Learner)(seed=seed, **settings(name, named)), []
    parts = [(part.drop("label"), part["label"].to_numpy()) for part in table.iter_slices(-(-len(table) // periods))]
    for before, (rows, y) in pairwise(parts):
        model.partial_fit(*before)
        if name in OF_NUMBERS:
            losses.append((model.predict(rows) - y) ** 2)
        else:
            own = (model.predict_proba(rows) * (y[:, None] == model.classes_)).sum(axis=1)
            losses.append(-np.log(np.maximum(own, FLOOR)))
    return np.concatenate(losses).mean() ** (0.5 if name in OF_NUMBERS else 1)


def attacks(seed: int, named: bool) -> list[float]:
    model = Learner(seed=seed, **{"time": "ts", "entities": ["src"]} if named else {})
    *days, last = (connections(day, seed=100 + seed) for day in range(4))
    for day in days:
        model.partial_fit(day.drop("label"), day["label"])
    normal, y = (
        model.predict_proba(last.drop("label"))[:, list(model.classes_).index("normal")],
        last["label"].to_numpy(),
    )
    return [(normal[y == attack] < np.quantile(normal[y == "normal"], FALSE_ALARMS)).mean() for attack in ATTACKS]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("check", choices=["fraud", "tables", "attacks"])
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--names", nargs="+", default=list(TABLES))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--periods", type=int, default=10)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    for name in {"fraud": ["handbook_fraud"], "tables": args.names, "attacks": [", ".join(ATTACKS)]}[args.check]:
        table = None if args.check == "attacks" else pl.read_parquet(args.folder / f"{name}.parquet")
        score = {
            "fraud": partial(fraud, table),
            "tables": partial(loss, name, table, args.periods),
            "attacks": attacks,
        }[args.check]
        without, named = (np.array([score(seed, own) for seed in range(args.seeds)]) for own in (False, True))
        ratios = f"  ratio {named.mean() / without.mean():.3f}, by seed {(named / without).round(3)}" * (
            args.check == "tables"
        )
        print(f"{name:22} without {without.mean(0).round(4)}  with {named.mean(0).round(4)}{ratios}", flush=True)


if __name__ == "__main__":
    main()
