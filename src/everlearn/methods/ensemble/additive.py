"""An additive model: a broken line for each number, and one weight for each category and word.

It is kept as a table with a row for each bin of each column, then for each place of the vocabulary, then for the bias.
The table has a column for each output, and is padded to whole quads.
"""

import numpy as np

from everlearn.kernels.jit import kernel
from everlearn.kernels.quads import QUAD, add_quad
from everlearn.methods.ensemble import lbfgs, tuning
from everlearn.methods.ensemble.inputs import BINS, Coded, Inputs, bin_shares
from everlearn.methods.ensemble.loss import Loss

_F = np.float32
_BIAS_PENALTY = 0.1  # only so that a class which the rows lack has an optimum


class Additive:
    """Fits tables to rows, from the `start` outputs on. It leaves the statistics to the trees."""

    def __init__(self, inputs: Inputs, coded: Coded, weights: np.ndarray, start: np.ndarray) -> None:
        self.start, self.basis = start, _basis(coded.bins[:, : inputs.plain_columns], weights)
        self.bin_rows = inputs.plain_columns * BINS
        self.shape = self.bin_rows + len(inputs.vocabulary_) + 1, -(-len(start) // QUAD) * QUAD

    def fit(self, coded: Coded, loss: Loss, offsets: np.ndarray | float = 0) -> np.ndarray:
        """The table, whose outputs add to `start` and to the rows' own `offsets`."""
        outputs, (columns, _, functions), start = len(self.start), self.basis.shape, self.start[:, None] + offsets
        table, by_row = np.zeros(self.shape, _F), np.zeros((len(coded.bins), self.shape[1]), _F)
        met = np.flatnonzero(np.bincount(coded.words[coded.words >= 0]))
        direct = np.append(self.bin_rows + met, len(table) - 1)  # the rows that are parameters themselves
        penalties = np.full((columns * functions + len(direct), 1), tuning.PENALTY, _F)
        penalties[-1] = _BIAS_PENALTY

        def by_parameter(values: np.ndarray, basis: np.ndarray) -> np.ndarray:
            sums, by_row[:, :outputs] = np.zeros_like(table), values.T
            _scatter(coded.bins, columns, coded.words, by_row, sums)
            by_bin = sums[: self.bin_rows, :outputs].reshape(columns, BINS, outputs)
            return np.vstack([(basis.transpose(0, 2, 1) @ by_bin).reshape(-1, outputs), sums[direct, :outputs]])

        def fill(scaled: np.ndarray) -> np.ndarray:
            parameters = scaled.reshape(-1, outputs) * scales
            lines, table[direct, :outputs] = np.split(parameters, [columns * functions])
            by_bin = self.basis @ lines.reshape(columns, functions, outputs)
            table[: self.bin_rows, :outputs] = by_bin.reshape(-1, outputs)
            return parameters

        def objective(scaled: np.ndarray) -> tuple[float, np.ndarray]:
            parameters = fill(scaled)
            loss.derive(start + additive_outputs(coded, columns, table, outputs))
            value = loss.total() + float((penalties * parameters**2).sum(dtype=np.float64)) / 2
            return value, ((by_parameter(loss.slopes, self.basis) + penalties * parameters) * scales).ravel()

        loss.derive(start + np.zeros((1, len(by_row)), _F))
        scales = 1 / np.sqrt(by_parameter(loss.curvatures, self.basis**2) + penalties + 1)  # all about as steep
        fill(lbfgs.minimum(objective, np.zeros(scales.size, _F), tuning.ITERATIONS, tuning.TOLERANCE))
        return table


def additive_outputs(coded: Coded, columns: int, table: np.ndarray, outputs: int) -> np.ndarray:
    """(outputs, rows), from the first `columns` of the bins."""
    by_row = np.repeat(table[-1:], len(coded.bins), axis=0)
    _gather(coded.bins, columns, coded.words, table, by_row)
    return np.ascontiguousarray(by_row[:, :outputs].T)


def _basis(bins: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(columns, BINS, functions), centred: a bin's rank, whether it is missing, and hats over the rank."""
    shares = bin_shares(bins, weights)
    missing = np.broadcast_to(np.arange(BINS) == 0, shares.shape)
    known = np.where(missing, 0, shares) / np.maximum(1 - shares[:, :1], 1e-9)
    ranks = np.where(missing, 0, 2 * known.cumsum(axis=1) - known - 1)[..., None]  # from -1 to 1
    knots, spacing = np.linspace(-1, 1, tuning.KNOTS, retstep=True)
    hats = np.maximum(1 - np.abs(ranks - knots) / spacing, 0) * ~missing[..., None]
    basis = np.concatenate([tuning.LINE * ranks, missing[..., None], tuning.HAT * hats], axis=2)
    return (basis - np.einsum("cb,cbf->cf", shares, basis)[:, None]).astype(_F)


@kernel
def _gather(bins: np.ndarray, columns: int, words: np.ndarray, table: np.ndarray, by_row: np.ndarray) -> None:
    lanes = table.shape[1]
    for r in range(len(bins)):
        for lane in range(0, lanes, QUAD):
            for j in range(columns):
                add_quad(by_row, r * lanes + lane, table, (j * BINS + bins[r, j]) * lanes + lane)
            for word in words[r]:
                if word >= 0:
                    add_quad(by_row, r * lanes + lane, table, (columns * BINS + word) * lanes + lane)


@kernel
def _scatter(bins: np.ndarray, columns: int, words: np.ndarray, by_row: np.ndarray, sums: np.ndarray) -> None:
    lanes = sums.shape[1]
    for r in range(len(bins)):
        for lane in range(0, lanes, QUAD):
            add_quad(sums, sums.size - lanes + lane, by_row, r * lanes + lane)
            for j in range(columns):
                add_quad(sums, (j * BINS + bins[r, j]) * lanes + lane, by_row, r * lanes + lane)
            for word in words[r]:
                if word >= 0:
                    add_quad(sums, (columns * BINS + word) * lanes + lane, by_row, r * lanes + lane)
