"""Driving a normaliser outside the training loop."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from everlearn.errors import EverlearnError
from everlearn.methods.base import Layout
from everlearn.methods.neural.normalizers import Normalizer
from everlearn.tables.limits import MAX_MAGNITUDE


def started(normalizer: Normalizer, columns: Iterable[Any]) -> Normalizer:
    """An untrained copy, ready for these numeric columns."""
    fresh, names = normalizer.untrained(), tuple(map(str, columns))
    fresh.start()
    fresh.grow(Layout(names, (False,) * len(names), 0))
    return fresh


def observe(normalizer: Normalizer, x: np.ndarray) -> None:
    """Show it rows that are one experience and one batch; each normaliser heeds one of the two."""
    normalizer.observe_experience(x)
    normalizer.observe_batch(x)


def as_numbers(rows: Any, columns: int) -> np.ndarray:
    """A copy in the form that kernels take on trust: C-ordered float64 of the right width, with infinities missing."""
    x = np.array(rows, np.float64, order="C")
    if x.shape[1:] != (columns,):
        raise EverlearnError(f"Expected an array of shape (rows, {columns}), not {x.shape}.")
    x[np.isinf(x)] = np.nan
    return x.clip(-MAX_MAGNITUDE, MAX_MAGNITUDE, out=x)
