"""The rows that a method keeps, as the background against which other rows are judged."""

from collections.abc import Sequence

import numpy as np

from everlearn.errors import EverlearnError
from everlearn.kernels.jit import kernel
from everlearn.kernels.scalars import squash
from everlearn.kernels.strips import WORD
from everlearn.methods.base import Method

_FRAMING_ROWS = 1_000
_CODE_WIDTH = 4  # coordinates that stand for one category
_CODES = 4_099  # more than a column's named categories; hashed ones may share a place
_HOLE = -2.0  # where a missing number lies


def kept_rows(method: Method, purpose: str) -> np.ndarray:
    """The method's memory, or a refusal that names the `purpose` if it has none."""
    rows = method.memory()[0]
    if not rows.size:
        raise EverlearnError(
            f"{purpose} needs the rows that a model keeps, and this one holds none: it is a shared copy, "
            "has learned too little, or was made with a max_rows or a method that keeps no rows."
        )
    return rows


def labelled_rows(method: Method | None) -> tuple[np.ndarray, np.ndarray]:
    """All that a method keeps, held-out rows included, and their classes."""
    if method is None:
        return np.zeros((0, 0)), np.zeros(0, np.int64)
    (x, y), (held_x, held_y) = method.memory(), method.held_out()
    return np.vstack([x, held_x]), np.append(y, held_y)


def evenly(count: int, most: int) -> np.ndarray:
    """At most `most` of `count` places, evenly spread."""
    return np.arange(min(count, most)) * count // min(count, most)


class Space:
    """Places rows so that distance means something whatever the units: robust scores, logarithmic far out."""

    def __init__(self, rows: np.ndarray, categorical: Sequence[bool], comparable: np.ndarray) -> None:
        rows = rows[evenly(len(rows), _FRAMING_ROWS)]
        self.categorical, self.left_out = np.array(categorical, np.bool_) & comparable, np.flatnonzero(~comparable)
        self.centres = quantile(rows, 0.5)
        deviations = np.abs(rows - self.centres)
        # Rows at the centre are left out, or a column that is mostly one value would have no spread.
        spreads = quantile(np.where(deviations > 1e-9 * np.abs(self.centres) + 1e-100, deviations, np.nan), 0.5)
        self.gains = 1 / np.where(spreads > 0, spreads, 0.1 * np.abs(self.centres) + 0.1)
        self.width = len(categorical) + (_CODE_WIDTH - 1) * int(self.categorical.sum())
        self.codes = np.random.default_rng(0).standard_normal((_CODES, _CODE_WIDTH), np.float32)

    def place(self, x: np.ndarray) -> np.ndarray:
        """Float32 points, padded with zeros to whole words. Coordinate j is column j's, and categories have more."""
        points = np.zeros((len(x), -(-self.width // WORD) * WORD), np.float32)
        _place(x, self.centres, self.gains, self.categorical, self.codes, points)
        points[:, self.left_out] = 0
        return points

    def by_feature(self, coordinates: np.ndarray) -> np.ndarray:
        """(rows, features): the sums of each feature's coordinates."""
        width, categories = len(self.categorical), int(self.categorical.sum())
        sums, further = coordinates[:, :width].copy(), coordinates[:, width : self.width]
        sums[:, self.categorical] += further.reshape(len(sums), categories, _CODE_WIDTH - 1).sum(axis=2)
        return sums


def quantile(rows: np.ndarray, share: float) -> np.ndarray:
    """Of each column, one of its own values; 0 if it has none. Far faster than NumPy's `nanquantile`."""
    places = (share * (np.count_nonzero(rows == rows, axis=0) - 1)).round().astype(np.intp)
    return np.nan_to_num(np.sort(rows, axis=0)[places, np.arange(rows.shape[1])])


@kernel
def _place(
    x: np.ndarray, centres: np.ndarray, gains: np.ndarray, categorical: np.ndarray, codes: np.ndarray, out: np.ndarray
) -> None:
    columns = x.shape[1]
    for r in range(len(x)):
        row, point = x[r], out[r]
        for j in range(columns):
            value = squash(squash((row[j] - centres[j]) * gains[j]))
            point[j] = value if row[j] == row[j] else _HOLE
    extra = columns
    for j in range(columns):
        if categorical[j]:
            for r in range(len(x)):
                code = codes[(int(x[r, j]) + 2 + 7 * j) % _CODES if x[r, j] == x[r, j] else (7 * j) % _CODES]
                out[r, j] = code[0]
                for k in range(1, _CODE_WIDTH):
                    out[r, extra + k - 1] = code[k]
            extra += _CODE_WIDTH - 1
