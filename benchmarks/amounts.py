"""Numeric targets a period ahead: the error, the intervals, and the guard.

python benchmarks/amounts.py error DATA_FOLDER [--names NAME...] [--seeds N] [--peers FILE]
python benchmarks/amounts.py intervals DATA_FOLDER [--names NAME...]
python benchmarks/amounts.py guard DATA_FOLDER [--names NAME...]

`error` cuts a table into ten periods, and the others into thirty. Each period but the first is predicted whole before
it is learned. The peers' file has JSON lines with `data` and `rmse`.
"""

import argparse
import json
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from everlearn import Regressor

NAMES = ["bike_hourly", "appliances_energy", "king_county_houses", "gas_turbine_nox", "metro_traffic", "store_demand"]
_COVERAGE = 0.9


def ahead(table: pl.DataFrame, y: np.ndarray, periods: int, seed: int = 0) -> Iterator[tuple]:
    """For each period, the model that has learned all before it, and its rows and numbers."""
    model, size = Regressor(seed=seed), -(-len(y) // periods)
    for start in range(size, len(y), size):
        model.partial_fit(table[start - size : start], y[start - size : start])
        yield model, table[start : start + size], y[start : start + size]


def rmse_of(table: pl.DataFrame, y: np.ndarray, seed: int) -> float:
    errors = np.concatenate([model.predict(rows) - own for model, rows, own in ahead(table, y, 10, seed)])
    return float(np.sqrt(np.mean(errors**2)))


def intervals_of(table: pl.DataFrame, y: np.ndarray) -> str:
    """The fixed width is chosen afterwards, to hold as many of the same numbers."""
    found = [
        np.column_stack([model.predict_interval(rows, _COVERAGE), model.predict(rows), own])
        for model, rows, own in ahead(table, y, 30)
    ]
    low, high, values, y = np.vstack(found).T
    covered = np.mean((low <= y) & (y <= high))
    fixed = 2 * np.quantile(np.abs(y - values), covered)
    return f"covers {covered:.1%}, at {np.mean(high - low) / fixed:.2f} of a fixed width"


def stops_of(table: pl.DataFrame, y: np.ndarray) -> str:
    random, stops = np.random.default_rng(0), {}
    for model, rows, own in ahead(table, y, 30):
        changes = {"as they are": own, "x100": own * 100, "/1000": own / 1_000, "shuffled": random.permutation(own)}
        for name, labels in changes.items():
            guard, batch = model.model_.guard(), model.model_.encode(rows, labels)
            guard.observe(batch.x, batch.y, model.model_.scores(batch), np.arange(len(batch)))
            stops.setdefault(name, []).append(bool(guard.disputes()))
    return "stopped: " + ", ".join(f"{name} {sum(own)} of {len(own)}" for name, own in stops.items())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=["error", "intervals", "guard"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--names", nargs="+", default=NAMES)
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--peers", type=Path)
    args, ratios = parser.parse_args(), []
    recorded = [json.loads(line) for line in args.peers.read_text().splitlines()] if args.peers else []
    for name in args.names:
        table, start = pl.read_parquet(args.folder / f"{name}.parquet"), time.process_time()
        y = table.drop_in_place("label").cast(pl.Float64).to_numpy()
        if args.what == "error":
            rmse = np.mean([rmse_of(table, y, seed) for seed in range(args.seeds)])
            ratios.append(rmse / min((own["rmse"] for own in recorded if own["data"] == name), default=np.nan))
            seconds = (time.process_time() - start) / args.seeds
            print(f"{name:20} RMSE {rmse:,.3f}, {ratios[-1]:.3f} of the best peer's, {seconds:.0f} s", flush=True)
        else:
            print(f"{name:20}", (intervals_of if args.what == "intervals" else stops_of)(table, y), flush=True)
    if ratios:
        print(f"ratio {np.exp(np.log(ratios).mean()):.3f}")


if __name__ == "__main__":
    main()
