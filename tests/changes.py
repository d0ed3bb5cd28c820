"""Synthetic streams that change for good at row `CHANGE`. Classes 0 to 3 come throughout; 4 and 5 rest early on."""

import numpy as np
import polars as pl

CHANGE, ROWS = 6_000, 8_000


def _rows(count, classes, random, columns, spread):
    centres, y = np.random.default_rng(7).normal(5, 1, (6, columns)), random.choice(classes, count)
    x = centres[y] + random.normal(0, spread, (count, columns))
    return {f"x{j}": x[:, j] for j in range(columns)}, y


def _swap(x, y, after, random):
    y[after] = np.array([1, 0, 2, 3, 4, 5])[y[after]]


def _scale(x, y, after, random):
    x["x0"][after] *= 1_000


def _new_column(x, y, after, random):
    x["new"] = np.where(after, random.random(len(y)), np.nan)
    decided = after & (y < 4)
    y[decided] = (4 * x["new"][decided]).astype(int)


def _takeover(x, y, after, random):
    """Class 1 takes the place of class 0, which lives on where class 3 was."""
    y[after] = np.array([1, 1, 2, 0, 4, 5])[y[after]]


CHANGES = {"swap": _swap, "takeover": _takeover, "scale": _scale, "new column": _new_column}


def changing_stream(change, seed=0, columns=6, spread=0.5):
    """The stream and its labels, then rows of the resting classes as they would come after the change."""
    random = np.random.default_rng(seed)
    spans = (2_000, range(6)), (ROWS - 2_000, range(4)), (500, [4, 5])
    parts = [_rows(count, classes, random, columns, spread) for count, classes in spans]
    x = {name: np.concatenate([part[name] for part, _ in parts]) for name in parts[0][0]}
    y = np.concatenate([labels for _, labels in parts])
    CHANGES[change](x, y, np.arange(len(y)) >= CHANGE, random)
    table = pl.DataFrame(x)
    return table[:ROWS], y[:ROWS], table[ROWS:], y[ROWS:]
