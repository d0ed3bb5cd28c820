"""Alerts at a chosen rate of false alarms, from how each class's rows were scored before their file was learned."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from numbers import Real
from typing import NamedTuple

import numpy as np

from everlearn.errors import EverlearnError
from everlearn.methods.groups import equal_room, ranks_within
from everlearn.methods.part import State, enlarged
from everlearn.tables.names import quoted
from everlearn.targets.classes import Classes
from everlearn.targets.labels import Label

_MOST = 100_000  # scores in a model; the largest classes give way
_LEAST_PROBABILITY = 1e-4  # that a log loss charges
_A_FILE = 20_000  # scores of one class from one file
FEWEST_ABOVE, _ENOUGH_ABOVE = 3, 30  # scores above a threshold: to set one at all, and to need no older ones


class Alerts(NamedTuple):
    """By row."""

    risk: np.ndarray
    flags: np.ndarray


def check_rate(rate: float) -> None:
    """Refuse a rate of false alarms that is none."""
    if not (isinstance(rate, Real) and 0 < float(rate) < 1):
        raise EverlearnError(f"The rate of false alarms must lie between 0 and 1, such as 0.001, not {quoted(rate)}.")


def suspicion(probability: np.ndarray) -> np.ndarray:
    """The score of rows that have this probability of being normal."""
    return (1 - probability).astype(np.float32)


def own_suspicion(probabilities: np.ndarray, y: np.ndarray) -> np.ndarray:
    """That of rows, were their own class the normal one. A model with one class suspects nothing."""
    return suspicion(probabilities[np.arange(len(y)), y]) if probabilities.shape[1] > 1 else np.full(len(y), np.nan)


class FileScores:
    """An even sample of each class in one file, thinned by half whenever it fills up, so long files cost little."""

    def __init__(self, state: State | None = None) -> None:
        state = state or {"seen": np.zeros(0, np.int64), "picks": np.zeros((0, 3))}
        self.seen, self.picks = state["seen"], [state["picks"]]  # a pick is a class, a rank within it and scores

    def add(self, y: np.ndarray, classes: int, scores: Callable[[np.ndarray], np.ndarray]) -> None:
        """Take in rows of which the first `classes` classes are known. `scores` gives those of some, by row number."""
        counts = np.bincount(y, minlength=len(self.seen))
        seen = enlarged(self.seen, counts.shape)
        ranks, self.seen = seen[y] + ranks_within(y), seen + counts
        if len(rows := np.flatnonzero((y < classes) & self._picked(y, ranks))):
            self.picks.append(np.column_stack([y[rows], ranks[rows], scores(rows)]))

    def state(self) -> State:
        """Plain arrays."""
        picks = np.vstack([own for own in self.picks if len(own)] or self.picks)
        return {"seen": self.seen, "picks": picks[self._picked(*picks[:, :2].T.astype(np.int64))]}

    def log_loss(self) -> tuple[float, int]:
        """Its sum over the rows of known classes, as the picks show it, and their number."""
        y, suspicions = (picks := self.state()["picks"])[:, 0].astype(np.intp), picks[:, 2]
        weights = np.where(np.isnan(suspicions), 0, self.seen[y] / np.bincount(y)[y])
        losses = -np.log(np.maximum(1 - np.nan_to_num(suspicions), _LEAST_PROBABILITY))
        return float(weights @ losses), round(weights.sum())

    def _picked(self, y: np.ndarray, ranks: np.ndarray) -> np.ndarray:
        strides = 1 << np.ceil(np.log2(np.maximum(self.seen / _A_FILE, 1))).astype(np.int64)
        return ranks % strides[y] == 0


@dataclass
class AlertScores:
    """The suspicion of learned rows, oldest first, beside each one's class number and the number of its file."""

    classes: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int16))
    scores: np.ndarray = field(default_factory=lambda: np.zeros(0, np.float32))
    files: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int32))

    def add(self, file: FileScores) -> None:
        """Take in the newest file's scores."""
        picks = file.state()["picks"]
        classes = np.append(self.classes, picks[:, 0].astype(np.int16))
        scores = np.append(self.scores, picks[:, 2].astype(np.float32))
        files = np.append(self.files, np.full(len(picks), self.files.max(initial=0) + 1, np.int32))
        counts = np.bincount(classes)
        room, kept = equal_room(counts, _MOST), np.ones(len(classes), bool)
        for label in np.flatnonzero(counts > room):
            kept[np.flatnonzero(classes == label)[:-room]] = False
        self.classes, self.scores, self.files = classes[kept], scores[kept], files[kept]

    def flags(
        self, target: Classes, probabilities: np.ndarray, normal: Label, rate: float, novelty: Callable[[], np.ndarray]
    ) -> Alerts:
        """Those of a model that has observed no traffic."""
        label = target.met[number := target.named(normal)]
        suspicions = suspicion(probabilities[:, target.labels.index(label)])
        is_blind = np.isnan(self.scores[self.classes == number])
        if len(target) == 1 or (is_blind.any() and np.count_nonzero(~is_blind) < FEWEST_ABOVE / rate):
            return Alerts(np.maximum(strange := novelty(), suspicions), (strange > 1 - rate) | (suspicions > 0.5))
        return Alerts(suspicions, suspicions > self.threshold(number, quoted(label), rate))

    def threshold(self, normal: int, name: str, rate: float) -> float:
        """The suspicion that a share `rate` of normal rows exceeded, in as few of the latest files as can show that."""
        if rate * _MOST < FEWEST_ABOVE:
            raise EverlearnError(
                f"A false-alarm rate of {rate:g} needs {FEWEST_ABOVE / rate:,.0f} rows of {name}, but a model keeps "
                f"the scores of at most {_MOST:,}. Ask for a higher rate."
            )
        own = np.flatnonzero((self.classes == normal) & ~np.isnan(self.scores))
        if len(own) < (needed := math.ceil(FEWEST_ABOVE / rate)):
            raise EverlearnError(
                f"A false-alarm rate of {rate:g} needs {needed:,} rows of {name} that were scored before their file "
                f"was learned, and the model has {len(own):,}. Its first file gives none. Learn more files with "
                "`everlearn learn`, observe rows, or ask for a higher rate."
            )
        files = self.files[own]
        scores = np.sort(self.scores[own[files >= files[-min(len(own), math.ceil(_ENOUGH_ABOVE / rate))]]])
        return float(scores[-int(rate * (len(scores) + 1))])
