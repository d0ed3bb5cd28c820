"""How well novelty tells an attack that was never learned from known traffic, beside an isolation forest.

Each attack class is left out in turn. The model learns a random 70% of the other rows, in time order.

python benchmarks/novelty.py DATA [--stream NAME] [--method NAME]
"""

import argparse
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.ensemble import IsolationForest
from sklearn.metrics import roc_auc_score

from everlearn.model import Model

_FEWEST_ROWS = 10


def figures(known: np.ndarray, new: np.ndarray) -> list[float]:
    """AUROC, and recall at 1% false alarms."""
    truth = np.r_[np.zeros(len(known)), np.ones(len(new))]
    return [roc_auc_score(truth, np.r_[known, new]), np.mean(new > np.quantile(known, 0.99))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds streams/")
    parser.add_argument("--stream", default="cicids2017_week")
    parser.add_argument("--method", default="ensemble")
    args = parser.parse_args()
    frame = pl.read_parquet(args.data / "streams" / f"{args.stream}.parquet").drop("day", strict=False)
    labels, frame = frame["label"].to_numpy(), frame.drop("label")
    training, table = np.random.default_rng(0).random(len(labels)) < 0.7, []
    print(f"{'left out':32}{'rows':>7}   novelty: AUROC, recall at 1%   isolation forest")
    for attack, rows in zip(*np.unique(labels, return_counts=True), strict=True):
        if attack.lower().startswith(("benign", "normal")) or rows < _FEWEST_ROWS:
            continue
        new = labels == attack
        taught, known, model = training & ~new, ~training & ~new, Model(args.method)
        model.learn(model.encode(frame.filter(taught), labels[taught]))
        batch = model.encode(frame)
        x = np.nan_to_num(batch.x).clip(-1e30, 1e30)
        both = model.novelty(batch), -IsolationForest(random_state=0).fit(x[taught]).score_samples(x)
        table.append([figure for scores in both for figure in figures(scores[known], scores[new])])
        print(f"{attack:32}{rows:7,}", *(f"{figure:12.3f}" for figure in table[-1]))
    print(f"{'mean':39}", *(f"{figure:12.3f}" for figure in np.mean(table, axis=0)))


if __name__ == "__main__":
    main()
