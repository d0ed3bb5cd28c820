"""everlearn and its peers behind one interface.

everlearn gets the table as it is. The peers get help: text coded, gaps filled, every column scaled by its range over
the whole table, and all classes declared. Against that, they see categories as ordered codes.
"""

from collections import defaultdict
from functools import partial

import numpy as np
import polars as pl
from protocols import BLOCK

from everlearn import Learner

KEPT_ROWS = 500


def prepared(table: pl.DataFrame) -> np.ndarray:
    x = table.with_columns(pl.col(pl.String).fill_null("").rank("dense")).cast(pl.Float64).to_numpy()
    x = np.nan_to_num(x, posinf=0, neginf=0)
    return np.ascontiguousarray((x - x.min(axis=0)) / np.maximum(np.ptp(x, axis=0), 1e-300))


class Everlearn:
    def __init__(self, table: pl.DataFrame, labels: np.ndarray, **settings) -> None:
        self.table, self.model = table, Learner(**settings)

    def learn(self, rows: np.ndarray, labels: np.ndarray) -> None:
        if len(rows) == 1:
            self.model.learn_one(self.table.row(rows[0], named=True), int(labels[0]))
        else:
            self.model.partial_fit(self.table[rows], labels)

    def predict(self, rows: np.ndarray) -> np.ndarray:
        if len(rows) == 1:
            return np.array([self.model.predict_one(self.table.row(rows[0], named=True))])
        return self.model.predict(self.table[rows])

    def second_class_chances(self, rows: np.ndarray) -> np.ndarray:
        return self.model.predict_proba(self.table[rows])[:, 1]


class Moa:
    """A MOA classifier with CapyMOA's defaults: 100 trees in each ensemble."""

    def __init__(self, name: str, table: pl.DataFrame, labels: np.ndarray, **settings) -> None:
        from capymoa import classifier
        from capymoa.core import LabeledInstance
        from capymoa.stream import NumpyStream

        self.x = prepared(table)
        schema = NumpyStream(self.x, labels, target_type="categorical").get_schema()
        self.model = getattr(classifier, name)(schema=schema, **settings)
        self.instance = partial(LabeledInstance.from_array, schema)

    def learn(self, rows: np.ndarray, labels: np.ndarray) -> None:
        for row, label in zip(self.x[rows], labels.tolist(), strict=True):
            self.model.train(self.instance(row, label))

    def predict(self, rows: np.ndarray) -> np.ndarray:
        return np.array([self.model.predict(self.instance(row, 0)) or 0 for row in self.x[rows]])


class RiverForest:
    """River's adaptive random forest at its defaults: 10 trees."""

    def __init__(self, table: pl.DataFrame, labels: np.ndarray) -> None:
        from river.forest import ARFClassifier

        self.x, self.model = prepared(table), ARFClassifier(seed=0)

    def learn(self, rows: np.ndarray, labels: np.ndarray) -> None:
        for row, label in zip(self.x[rows].tolist(), labels.tolist(), strict=True):
            self.model.learn_one(dict(enumerate(row)), label)

    def predict(self, rows: np.ndarray) -> np.ndarray:
        return np.array([self.model.predict_one(dict(enumerate(row))) or 0 for row in self.x[rows].tolist()])


class Buffer:
    """A class-balanced reservoir of row numbers."""

    def __init__(self, size: int) -> None:
        self.size, self.random = size, np.random.default_rng(0)
        self.by_class, self.offered = defaultdict(list), defaultdict(int)

    def offer(self, rows: np.ndarray, labels: np.ndarray) -> None:
        for row, label in zip(rows, labels, strict=True) if self.size else ():
            own = self.by_class[label]
            self.offered[label] += 1
            own.append(row)
            if sum(map(len, self.by_class.values())) > self.size:
                largest = max(self.by_class.values(), key=len)
                if len(largest) >= len(own) and largest is not own:
                    largest.pop(self.random.integers(len(largest)))
                else:
                    own.pop(min(self.random.integers(self.offered[label]), len(own) - 1))

    def rows(self) -> np.ndarray:
        return np.array([row for own in self.by_class.values() for row in own], np.int64)


class Refit:
    """A batch model, fitted again before each prediction on the last `window` rows and a balanced buffer."""

    def __init__(self, model: str, window: int, buffer: int, table: pl.DataFrame, labels: np.ndarray) -> None:
        from lightgbm import LGBMClassifier
        from sklearn.ensemble import RandomForestClassifier

        boosted = LGBMClassifier(n_jobs=1, verbose=-1, min_child_samples=5, reg_lambda=1.0)
        self.model = boosted if model == "lightgbm" else RandomForestClassifier(random_state=0)
        self.x, self.y = prepared(table), np.zeros_like(labels)
        self.window, self.buffer, self.recent = window, Buffer(buffer), np.zeros(0, np.int64)

    def learn(self, rows: np.ndarray, labels: np.ndarray) -> None:
        self.y[rows], recent = labels, np.r_[self.recent, rows]
        self.recent = recent[max(len(recent) - self.window, 0) :]
        self.buffer.offer(rows, labels)

    def predict(self, rows: np.ndarray) -> np.ndarray:
        kept = np.r_[self.recent, self.buffer.rows()]
        if np.ptp(self.y[kept]) == 0:
            return np.full(len(rows), self.y[kept[0]])
        return self.model.fit(self.x[kept], self.y[kept]).predict(self.x[rows])

    def second_class_chances(self, rows: np.ndarray) -> np.ndarray:
        Refit.predict(self, rows[:1])
        return self.model.predict_proba(self.x[rows])[:, 1]


class ReplayNetwork:
    """Experience replay in PyTorch: 2 x 128 units, Adam, 10 new and 54 remembered rows a step."""

    def __init__(self, table: pl.DataFrame, labels: np.ndarray) -> None:
        import torch
        from torch import nn

        torch.manual_seed(0)
        torch.set_num_threads(1)
        x = prepared(table)
        self.x = torch.tensor((x - x.mean(axis=0)) / (x.std(axis=0) + 1e-9), dtype=torch.float32)
        self.y, self.buffer, self.loss = (
            torch.zeros(len(x), dtype=torch.int64),
            Buffer(KEPT_ROWS),
            nn.CrossEntropyLoss(),
        )
        hidden = nn.Linear(x.shape[1], 128), nn.ReLU(), nn.Linear(128, 128), nn.ReLU()
        self.network = nn.Sequential(*hidden, nn.Linear(128, labels.max() + 1))
        self.optimizer = torch.optim.Adam(self.network.parameters(), 3e-3)

    def learn(self, rows: np.ndarray, labels: np.ndarray) -> None:
        self.y.numpy()[rows] = labels
        for start in range(0, len(rows), 10):
            if start % BLOCK == 0:
                self.buffer.offer(rows[start : start + BLOCK], labels[start : start + BLOCK])
                kept = self.buffer.rows()
            step = np.r_[rows[start : start + 10], self.buffer.random.choice(kept, 54)]
            self.optimizer.zero_grad()
            self.loss(self.network(self.x[step]), self.y[step]).backward()
            self.optimizer.step()

    def predict(self, rows: np.ndarray) -> np.ndarray:
        return self.network(self.x[rows]).argmax(dim=1).numpy()


PEERS = {
    "arf": partial(Moa, "AdaptiveRandomForestClassifier"),
    "srp": partial(Moa, "StreamingRandomPatches"),
    "samknn": partial(Moa, "SAMkNN"),
    "hoeffding": partial(Moa, "HoeffdingTree"),
    "no_change": partial(Moa, "NoChange"),
    "river": RiverForest,
    "replay": ReplayNetwork,
    "lightgbm_buffer": partial(Refit, "lightgbm", 0, KEPT_ROWS),
    "lightgbm": partial(Refit, "lightgbm", 5_000, KEPT_ROWS),
    "lightgbm_all": partial(Refit, "lightgbm", 10**9, 0),
    "offline": partial(Refit, "forest", 10**9, 0),  # the ceiling, not a rival
}
