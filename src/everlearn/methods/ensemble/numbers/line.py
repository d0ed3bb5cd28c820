"""A straight line in the numbers, from which trees can start. Unlike them, it goes on past the rows it has seen."""

from dataclasses import dataclass

import numpy as np

from everlearn.kernels.blas import one_blas_thread
from everlearn.kernels.jit import kernel
from everlearn.kernels.scalars import squash
from everlearn.methods.ensemble import tuning
from everlearn.methods.ensemble.loss import Loss
from everlearn.methods.part import Part

_F = np.float32


@dataclass
class Ruler(Part):
    """Puts numbers on a common scale: straight within reach of their usual range, and logarithmic beyond."""

    def start(self) -> None:
        """Know no column."""
        self.columns_, self.frame_ = (
            np.zeros(0, np.int64),
            np.zeros((3, 0)),
        )  # centres, inverse ranges, what a gap counts as
        self.reach_ = np.zeros(0, _F)  # how far a line in the logarithm follows each

    def fit(self, x: np.ndarray, columns: np.ndarray, times: list[int]) -> None:
        """Take these columns. One that is nearly always the same has no range to go past."""
        values = np.sort(x[:: -(-len(x) // tuning.BIN_ROWS), columns], axis=0)
        known = np.count_nonzero(values == values, axis=0)
        places = (np.outer([tuning.RANGE_TAIL, 1 - tuning.RANGE_TAIL], known - 1)).round().astype(np.intp)
        low, high = np.take_along_axis(values, places, axis=0)
        used = high - low > 1e-100
        self.columns_, is_time = columns[used], np.isin(columns[used], times)
        self.frame_ = np.array([(low + high)[used] / 2, 1 / (high - low)[used], is_time / 2])
        self.reach_ = np.where(is_time, np.inf, tuning.LOG_REACH).astype(_F)

    def of(self, x: np.ndarray) -> np.ndarray:
        """(rows, columns), with a missing number at its centre, and a missing time at its end."""
        out = np.empty((len(x), len(self.columns_)), _F)
        _measure(x, self.columns_, self.frame_, out)
        return out


def fitted_line(measures: np.ndarray, loss: Loss) -> np.ndarray:
    """A slope for each measure and then the bias, by Newton's method."""
    design = np.column_stack([measures, np.ones(len(measures), _F)])
    line, penalties = np.zeros(design.shape[1]), np.append(np.ones(measures.shape[1]), 1e-6)
    penalties *= tuning.LINE_PENALTY * loss.weights.mean()
    with one_blas_thread():
        for _ in range(tuning.LINE_STEPS):
            loss.derive(along(measures, line)[None])
            bend = (design.T * loss.curvatures[0]) @ design + np.diag(penalties)
            step = np.linalg.solve(bend + 1e-6 * np.diag(np.diag(bend)), loss.slopes[0] @ design + penalties * line)
            longest = np.abs(along(measures, step)).max()
            line -= step / max(longest / tuning.MOST_STEP, 1)
            if longest < tuning.LINE_TOLERANCE:
                break
    return line


def along(measures: np.ndarray, line: np.ndarray) -> np.ndarray:
    """Each row's output, the same however many rows there are."""
    out = np.empty(len(measures), _F)
    _along(measures, line, out)
    return out


@kernel
def _along(measures: np.ndarray, line: np.ndarray, out: np.ndarray) -> None:
    for r in range(out.size):
        total = line[-1]
        for j in range(measures.shape[1]):
            total += line[j] * measures[r, j]
        out[r] = total


@kernel
def _measure(x: np.ndarray, columns: np.ndarray, frame: np.ndarray, out: np.ndarray) -> None:
    for r in range(len(x)):
        for j in range(columns.size):
            value = (x[r, columns[j]] - frame[0, j]) * frame[1, j]
            out[r, j] = squash(squash(value)) if value == value else frame[2, j]
