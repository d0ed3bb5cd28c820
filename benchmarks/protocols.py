"""The data and the protocols that the default method and its peers are scored under.

A data folder holds one Parquet file a data set, with the class in a column `label`.
"""

from pathlib import Path
from typing import Protocol

import numpy as np
import polars as pl
from sklearn.metrics import f1_score

STREAMS = ["electricity", "noaa_weather", "outdoor", "cicids2017_week", "unsw_nb15", "kdd99"]
DATA_SETS = {
    "rows": STREAMS,
    "blocks": STREAMS,
    "files": STREAMS,
    "classes": ["letter", "pendigits", "outdoor", "cicids2017_week", "unsw_nb15"],
    "order": ["cicids2017_week", "kdd99"],
}
BLOCK = 100
MOST_ROWS = 100_000  # a longer stream is thinned evenly, so that slow peers finish


class Contestant(Protocol):
    """Is told which rows of its table to learn or predict."""

    def learn(self, rows: np.ndarray, labels: np.ndarray) -> None: ...

    def predict(self, rows: np.ndarray) -> np.ndarray: ...


def load(folder: Path, name: str) -> tuple[pl.DataFrame, np.ndarray]:
    """The columns, and the classes numbered in the order of their names. CICIDS's `day` gives attacks away."""
    table = pl.read_parquet(folder / f"{name}.parquet").drop(["day"] if "cicids" in name else [], strict=False)
    table = table.gather_every(-(-table.height // MOST_ROWS))
    return table.drop("label"), np.unique(table["label"].cast(pl.String).to_numpy(), return_inverse=True)[1]


def mislabelled(labels: np.ndarray, share: float) -> np.ndarray:
    """The labels with a share of them changed to another class at random."""
    random, classes = np.random.default_rng(1), labels.max() + 1
    wrong = random.random(len(labels)) < share
    return (labels + wrong * random.integers(1, classes, len(labels))) % classes


def run(suite: str, contestant: Contestant, labels: np.ndarray, noise: float = 0.0) -> dict[str, float]:
    """The suite's scores against the true labels, when a share `noise` of the taught ones is wrong."""
    taught = mislabelled(labels, noise)
    if suite in ("classes", "order"):
        return _retention(contestant, labels, taught, by_class=suite == "classes")
    delay = {"rows": 1, "blocks": BLOCK, "files": -(-len(labels) // (10 * BLOCK)) * BLOCK}[suite]
    first = max(delay, BLOCK)
    truth, predicted = labels[first:], test_then_train(contestant, taught, delay, first)
    return {"accuracy": float(np.mean(truth == predicted)), "macro_f1": _macro_f1(truth, predicted, 1)}


def test_then_train(contestant: Contestant, labels: np.ndarray, delay: int, first: int) -> np.ndarray:
    """The predictions for the rows from `first` on, each run of `delay` rows predicted before it is learned."""
    predicted = []
    for rows in np.split(np.arange(len(labels)), range(first, len(labels), delay)):
        if rows[0]:
            predicted.append(contestant.predict(rows))
        contestant.learn(rows, labels[rows])
    return np.concatenate(predicted)


def _retention(contestant: Contestant, labels: np.ndarray, taught: np.ndarray, by_class: bool) -> dict[str, float]:
    random = np.random.default_rng(0)
    held = random.random(len(labels)) < 0.2
    train = np.flatnonzero(~held)
    if by_class:
        groups = np.array_split(random.permutation(np.unique(labels)), 5)
        train = np.concatenate([random.permutation(train[np.isin(labels[train], group)]) for group in groups])
    contestant.learn(train, taught[train])
    return {"macro_f1": _macro_f1(labels[held], contestant.predict(np.flatnonzero(held)), 5)}


def _macro_f1(truth: np.ndarray, predicted: np.ndarray, fewest: int) -> float:
    classes = np.flatnonzero(np.bincount(truth) >= fewest)
    return float(f1_score(truth, predicted, labels=classes, average="macro", zero_division=0))
