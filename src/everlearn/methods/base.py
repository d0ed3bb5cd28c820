"""What the learner asks of a method."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from everlearn.errors import EverlearnError
from everlearn.kernels.threads import over_rows
from everlearn.methods.part import Part

_SMALL_PIECE, _PIECE = 512, 2_048  # rows: enough to be worth a thread, and few enough to stay in cache
_MANY_PIECES = 16  # so that the threads end at about the same time
_FEWEST_FOR_NUMBERS = 45  # kept rows, as no method has sums alone to predict a number from

# The roles of features. A method that does not take all kinds meets only the first two.
NUMBER, CATEGORY = "number", "category"
WORD = "word"  # the hash of one of a text's words; a word means the same in each such feature of its column
TIME = "time"  # days since 1970, with their fraction
HOUR, WEEKDAY = "hour", "weekday"  # from 0 up to 24, with its fraction; from 0 for Monday to 6
SEASON = "season"  # the sine and then the cosine of the time of year
HISTORY = "history"  # a number from the earlier rows of an entity; other methods meet it as a plain number
TARGET = "target"  # the number to predict, which is the first feature of the rows that `for_numbers` learns

VALUE, SPREAD = range(2)  # the scores of a number: the prediction, and the error that is to be expected of it


@dataclass(frozen=True)
class Layout:
    """The columns and classes met so far. Both are only ever appended to."""

    names: tuple[str, ...]  # only for settings that are given by column
    categorical: tuple[bool, ...]
    n_classes: int
    roles: tuple[str, ...] = ()
    owners: tuple[str, ...] = ()  # the user's column that each feature comes from; its features lie side by side

    @property
    def has_target(self) -> bool:
        """Whether the rows carry a number to predict."""
        return self.roles[:1] == (TARGET,)


@dataclass
class Method(Part, ABC):
    """Learns from arrays.

    `x` is a writable, C-ordered float64 matrix with one column for each in the layout, which a method neither changes
    nor keeps. A value is NaN (missing) or within ±1e150. A category is a whole number from 0 up, in order of first
    appearance; -1 is one never learned. `y` holds int64 class numbers, also in order of first appearance.

    A method acts at fixed row counts, never at call boundaries, so the same rows in any chunking give the same state.
    """

    # Whether new models use times and text unasked, and hash a column's further categories into codes up to 2**24.
    takes_all_kinds: ClassVar[bool] = False
    # Whether the first answer after learning costs a refit, so that it pays to ask seldom.
    refits: ClassVar[bool] = False
    # Whether it leans toward its last rows, so that `fit` must not hand it rows that are sorted by label.
    follows_last_rows: ClassVar[bool] = False

    def for_numbers(self) -> Method:
        """An untrained method with these settings that predicts a number.

        Its rows are all of class 0, and carry their number as feature 0, so whatever keeps a row keeps its number too.
        Its `scores` are (rows, VALUE | SPREAD), and never look at that feature.
        """
        raise EverlearnError(f"The method {self.type_name} cannot predict numbers.")

    def require_room(self, max_rows: int | None) -> None:
        """Refuse a budget that is too small for predicting numbers."""
        if max_rows is not None and max_rows < _FEWEST_FOR_NUMBERS:
            raise EverlearnError(
                f"To predict a number, max_rows must be at least {_FEWEST_FOR_NUMBERS}, not {max_rows}."
            )

    @abstractmethod
    def start(self, seed: int, max_rows: int | None) -> None:
        """Check the settings and create every attribute of the state, empty. `None` is the method's own budget."""

    @abstractmethod
    def grow(self, layout: Layout) -> None:
        """Make room, just before the row that brings a new column or class."""

    @abstractmethod
    def learn(self, x: np.ndarray, y: np.ndarray) -> None:
        """Learn the rows in order."""

    def learn_weighted(self, x: np.ndarray, y: np.ndarray, weights: np.ndarray) -> None:
        """Like `learn`, for rows that have weights, or -1 for no label. By default the latter are passed over."""
        if (kept := y >= 0).any():
            self.learn(x[kept], y[kept])

    def check_weights(self, weights: np.ndarray) -> None:
        """Refuse weights that `learn_weighted` would not heed."""
        if (weights != 1).any():
            raise EverlearnError(f"The method {self.type_name} cannot weigh rows.")

    @abstractmethod
    def scores(self, x: np.ndarray) -> np.ndarray:
        """Float64 probabilities, (rows, classes), once a row is learned. Changes nothing, and may run in threads."""

    def scores_by_pieces(self, x: np.ndarray, conclude: Callable[[np.ndarray], np.ndarray] = np.asarray) -> np.ndarray:
        """`conclude(scores(x))`, on all threads. This is the one place where rows to be scored are split."""
        if len(x) <= _SMALL_PIECE:
            return conclude(self.scores(x))
        first = conclude(self.scores(x[:1]))
        out = np.empty((len(x), *first.shape[1:]), first.dtype)

        def run(rows: slice) -> None:
            out[rows] = conclude(self.scores(x[rows]))

        over_rows(run, len(x), _PIECE if len(x) > _MANY_PIECES * _PIECE else _SMALL_PIECE)
        return out

    @abstractmethod
    def memory(self) -> tuple[np.ndarray, np.ndarray]:
        """The rows or prototypes kept for rehearsal, and their classes, coded like `x` and `y`."""

    def held_out(self) -> tuple[np.ndarray, np.ndarray]:
        """A small sample of each class that is kept but not learned, so that it shows what the method still knows."""
        x, y = self.memory()
        return x[:0], y[:0]

    def shed_rows(self) -> None:
        """Drop every kept row. Predictions stay the same, but the method must not learn again."""
        raise EverlearnError(f"{self.type_name} cannot predict without its rows.")

    @abstractmethod
    def kept_rows(self) -> int:
        """How many rows and prototypes the state holds in all, waiting ones included."""

    def flush(self) -> None:
        """End the current step or experience early."""

    @property
    def keeps_prototypes(self) -> bool:
        """Whether its `memory` is made up, and so no sample of the rows."""
        return False

    @property
    def by_experiences(self) -> bool:
        """Whether rows wait for the end of an experience, so that the end of a file should flush."""
        return False
