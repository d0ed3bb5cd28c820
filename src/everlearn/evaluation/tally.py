"""Counts of right and wrong answers, in a size that does not grow with the rows."""

import numpy as np

from everlearn.methods.part import enlarged
from everlearn.monitor.scorer import Tested

HITS, TRUE, PREDICTED = range(3)
ROWS, SQUARED_ERRORS, ERRORS, NUMBERS, PREDICTIONS = _SUMS = range(5)
_BINS = 256


class Tally:
    """Counts by pair of classes, and by stretch of the stream. The first axis is (warm-up, compared)."""

    def __init__(self) -> None:
        self.confusion = np.zeros((2, 0, 0), np.int64)
        self.timeline: np.ndarray = np.zeros((2, 3, _BINS, 0), np.int64)  # (phase, HITS | TRUE | PREDICTED, bin, class)
        self.bin_rows = 1  # doubles whenever the bins are full

    def make_room(self, rows: int, classes: int) -> None:
        """Be ready for a stream this long, and this many classes."""
        self.confusion = enlarged(self.confusion, (2, classes, classes))
        self.timeline = enlarged(self.timeline, (*self.timeline.shape[:3], classes))
        while rows > _BINS * self.bin_rows:
            self.timeline = enlarged(self.timeline[:, :, ::2] + self.timeline[:, :, 1::2], self.timeline.shape)
            self.bin_rows *= 2

    def add(self, compared: bool, first_row: int, found: Tested) -> None:
        """Count the answers for a batch that starts at this row of the stream."""
        (rows, truth, guesses, weights), classes = found, self.confusion.shape[1]
        timeline, bins = self.timeline[int(compared)].reshape(3, -1), (first_row + rows) // self.bin_rows * classes
        # Flat views, as `add.at` is many times faster with one index.
        np.add.at(self.confusion[int(compared)].reshape(-1), truth * classes + guesses, weights)
        np.add.at(timeline[HITS], bins + truth, weights * (truth == guesses))
        np.add.at(timeline[TRUE], bins + truth, weights)
        np.add.at(timeline[PREDICTED], bins + guesses, weights)


class NumberTally(Tally):
    """Its timeline has sums in place of the counts of classes."""

    def __init__(self) -> None:
        super().__init__()
        self.timeline = np.zeros((2, len(_SUMS), _BINS, 1))

    def add(self, compared: bool, first_row: int, found: Tested) -> None:
        (rows, truth, guesses, weights), errors = found, found.guesses - found.truth
        terms = 1, errors**2, np.abs(errors), truth, guesses
        for sums, term in zip(self.timeline[int(compared), :, :, 0], terms, strict=True):
            sums += np.bincount((first_row + rows) // self.bin_rows, weights * term, _BINS)
