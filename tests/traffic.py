"""Small tables with a time and entities, and the features of history that a model gives them."""

import numpy as np
import polars as pl

from everlearn import Learner

DAY, START = 86_400, 1_700_006_400  # a midnight
KEYS = {"time": "ts", "entities": ["src", "dst"]}


def traffic(rows=400, seed=0, start=START, gaps=True):
    """In order of time, with gaps from a millisecond to a day, ties, and some cells missing."""
    rng = np.random.default_rng(seed)
    steps = (10 ** rng.uniform(-3, 5, rows)).round(3) * (rng.random(rows) > 0.1)
    table = pl.DataFrame(
        {
            "ts": (start + 1 + steps.cumsum()).round(3),
            "src": [f"10.0.0.{host}" for host in rng.integers(6, size=rows)],
            "dst": [f"10.1.0.{host}" for host in rng.integers(9, size=rows)],
            "port": rng.choice([22, 80, 443], rows),
            "bytes": rng.integers(-20, 5_000, rows) + 0.5,
            "label": (rng.random(rows) < 0.2).astype(np.int64),
        }
    )
    blanks = {name: pl.when(pl.lit(rng.random(rows) > 0.05)).then(name) for name in ("src", "dst", "port", "bytes")}
    return table.with_columns(**blanks) if gaps else table


def learner(**more):
    return Learner("rich", **KEYS | more)


def learn(model, table):
    return model.partial_fit(table.drop("label"), table["label"])


def features(model, rows):
    """Those that predicting gives."""
    return model.model_.schema.past(model.model_.encode(rows.drop("label") if hasattr(rows, "drop") else rows))


def learned(model):
    """Those that reached the recording method."""
    stage = model.model_.schema.features
    return model.model_.method.x_[:, stage.has_target : stage.first_column]


def column(model, found, name):
    return found[:, model.model_.schema.features.history.index(name)]
