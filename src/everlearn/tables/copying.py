"""Copying columns into the matrix that methods learn from."""

from collections.abc import Iterable

import numpy as np

from everlearn.kernels.jit import kernel
from everlearn.kernels.threads import over_rows
from everlearn.tables.limits import MAX_MAGNITUDE

_PIECE_CELLS = 1 << 18
_TILE = 256  # rows whose cache lines stay at hand while the columns go by


def moves_of(pairs: Iterable[tuple[int, int]]) -> np.ndarray:
    """Pairs of a column and its slot, as `copy_columns` takes them."""
    return np.array(list(pairs), np.int64).reshape(-1, 2)


def copy_columns(matrix: np.ndarray, moves: np.ndarray, x: np.ndarray) -> None:
    """Write `x[:, slot] = matrix[:, column]` for each (column, slot) of `moves`, bounded as `cells.number` does."""
    if len(x) == 1 and matrix.flags.carray:
        return _copy(matrix, moves, 0, 1, x)
    matrix, piece = matrix.view(), _PIECE_CELLS // (len(moves) + 1)
    matrix.flags.writeable = False  # as some containers' are, which spares compiling the kernel for both
    over_rows(lambda rows: _copy(matrix, moves, rows.start, rows.stop, x), len(x), piece)


@kernel
def bounded(value: float) -> float:
    """The value within the limit, or NaN if it is not finite."""
    return min(max(value, -MAX_MAGNITUDE), MAX_MAGNITUDE) if abs(value) < np.inf else np.nan


@kernel
def _copy(matrix: np.ndarray, moves: np.ndarray, start: int, stop: int, x: np.ndarray) -> None:
    for top in range(start, stop, _TILE):
        for move in range(len(moves)):
            column, slot = np.uint64(moves[move, 0]), np.uint64(moves[move, 1])
            for r in range(top, min(top + _TILE, stop)):
                value = matrix[np.uint64(r), column]
                x[np.uint64(r), slot] = bounded(value) if abs(value) > MAX_MAGNITUDE else value


@kernel
def bound_row(row: np.ndarray) -> None:
    """Bound one row in place."""
    for j in range(row.size):
        row[j] = bounded(row[j])
