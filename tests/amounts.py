"""Generated tables whose target is a number."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl


def prices(rows, seed=0, noise=1.0):
    """A frame, its noisy numbers, and the true ones. `noise` may differ by row. Column d tells nothing."""
    rng = np.random.default_rng(seed)
    x, town = rng.normal(size=(rows, 3)), rng.choice(["north", "south", "west"], rows)
    truth = 50 + 10 * np.sin(x[:, 0]) + 4 * x[:, 1] + 6 * (town == "west")
    frame = pl.DataFrame({"a": x[:, 0], "b": x[:, 1], "d": x[:, 2], "town": town})
    return frame, truth + noise * rng.normal(size=rows), truth


def hours(rows):
    return pl.Series("when", [datetime(2024, 1, 1) + timedelta(hours=row) for row in range(rows)])


def rmse(found, wanted):
    return float(np.sqrt(np.mean(np.square(found - wanted))))
