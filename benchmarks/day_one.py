"""Novelty with no label at all, beside four other detectors.

python benchmarks/day_one.py DATA [--names NAME...] [--detectors NAME...] [--shuffle] [--seeds N] [--rows N]
python benchmarks/day_one.py DATA --edges

Each tenth of a table but the first is scored, and then observed. The streaming peers do so row by row. `--edges` does
the same with darpa98_edges as it is, in a hundred parts, and with its addresses as entities.
"""

import argparse
import time
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import polars as pl
from rare import MOST_NORMAL, NORMAL, thinned
from sklearn.metrics import roc_auc_score

from everlearn import Learner

PARTS = 10


def ours(table: pl.DataFrame, seed: int, parts: int = PARTS, **settings: object) -> np.ndarray:
    model, found = Learner(seed=seed, **settings), []
    for number, part in enumerate(table.iter_slices(-(-len(table) // parts))):
        found.append(model.novelty(part) if number else np.zeros(len(part)))
        model.observe(part)
    return np.concatenate(found)


def matrix(table: pl.DataFrame) -> np.ndarray:
    """For the peers: categories as codes, no times, and each column from 0 to 1 by the range of the whole table."""
    table = table.drop(pl.selectors.temporal()).with_columns(pl.col(pl.String).rank("dense"))
    x = np.nan_to_num(table.cast(pl.Float64).to_numpy(), posinf=0, neginf=0)
    return (x - x.min(axis=0)) / np.maximum(np.ptp(x, axis=0), 1e-300)


def isolation_forest(table: pl.DataFrame, seed: int) -> np.ndarray:
    from sklearn.ensemble import IsolationForest

    x, size = matrix(table), -(-len(table) // PARTS)
    fits = ((IsolationForest(random_state=seed).fit(x[:start]), start) for start in range(size, len(x), size))
    return np.concatenate([np.zeros(size), *(-forest.score_samples(x[at : at + size]) for forest, at in fits)])


def half_space_trees(table: pl.DataFrame, seed: int) -> np.ndarray:
    from river.anomaly import HalfSpaceTrees

    trees, found = HalfSpaceTrees(seed=seed), []
    for row in map(dict, map(enumerate, matrix(table).tolist())):
        found.append(trees.score_one(row))
        trees.learn_one(row)
    return np.array(found)


def of_capymoa(name: str) -> Callable[[pl.DataFrame, int], np.ndarray]:
    def run(table: pl.DataFrame, seed: int) -> np.ndarray:
        from capymoa import anomaly
        from capymoa.stream import NumpyStream

        stream, found = NumpyStream(matrix(table), np.arange(len(table)) % 2, target_type="categorical"), []
        detector = getattr(anomaly, name)(stream.get_schema())
        for instance in stream:
            found.append(detector.score_instance(instance))
            detector.train(instance)
        return np.nan_to_num(np.array(found, float))

    return run


DETECTORS = {
    "everlearn": ours,
    "isolation forest": isolation_forest,
    "half-space trees": half_space_trees,
    "online forest": of_capymoa("OnlineIsolationForest"),
    "adaptive forest": of_capymoa("AdaptiveIsolationForest"),
}


def report(name: str, detector: str, runs: list[tuple[np.ndarray, np.ndarray, float]], parts: int = PARTS) -> None:
    skipped = -(-len(runs[0][0]) // parts)
    auroc = np.mean([roc_auc_score(truth[skipped:], found[skipped:]) for truth, found, _ in runs])
    rate = len(runs[0][0]) / min(seconds for *_, seconds in runs)
    print(f"{name:28}{detector:18} AUROC {auroc:.4f}{rate:12,.0f} rows/s", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--names", nargs="+", default=list(NORMAL))
    parser.add_argument("--detectors", nargs="+", default=list(DETECTORS))
    parser.add_argument("--shuffle", action="store_true")
    parser.add_argument("--edges", action="store_true")
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--rows", type=int, default=MOST_NORMAL, help="normal ones, as the online forest is slow")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    if args.edges:
        table, start = pl.read_parquet(args.data / "tables/darpa98_edges.parquet"), time.perf_counter()
        found = ours(table.drop("label"), 0, 100, time="time", entities=["src", "dst"])
        run = (table["label"] != "normal").to_numpy(), found, time.perf_counter() - start
        return report("darpa98_edges", "everlearn", [run], 100)
    for name in args.names:
        for detector in args.detectors:
            runs = []
            for seed in range(args.seeds):
                (table, labels), start = thinned(args.data, name, seed, args.shuffle, args.rows), time.perf_counter()
                runs.append((labels != "normal", DETECTORS[detector](table, seed), time.perf_counter() - start))
            report(name, detector, runs)


if __name__ == "__main__":
    main()
