"""Alerts at a chosen rate of false alarms, from how each class's rows were scored before their file was learned."""

import math
from collections.abc import Callable

import numpy as np

from everlearn.errors import EverlearnError
from everlearn.methods.part import State, enlarged

SECTION = "alerts"
_MOST = 100_000  # scores in a model; the largest classes give way
_A_FILE = 20_000  # scores of one class from one file
_FEWEST_ABOVE, _ENOUGH_ABOVE = 3, 30  # scores above the threshold: to set one at all, and to need no older file


def suspicion(probability: np.ndarray) -> np.ndarray:
    """The score of rows that have this probability of being normal."""
    return (1 - probability).astype(np.float32)


class FileScores:
    """An even sample of each class in one file, thinned by half whenever it fills up, so long files cost little."""

    def __init__(self, state: State | None = None) -> None:
        state = state or {"seen": np.zeros(0, np.int64), "picks": np.zeros((0, 3))}
        self.seen, self.picks = state["seen"], [state["picks"]]  # a pick is a class, a rank within it and a score

    def add(self, y: np.ndarray, classes: int, scores: Callable[[np.ndarray], np.ndarray]) -> None:
        """Take in rows. `scores` gives, for row numbers, the probabilities of the first `classes` classes."""
        counts = np.bincount(y, minlength=len(self.seen))
        seen, order, ranks = enlarged(self.seen, counts.shape), np.argsort(y, kind="stable"), np.empty_like(y)
        ranks[order] = np.arange(len(y)) + np.repeat(seen - counts.cumsum() + counts, counts)
        self.seen = seen + counts
        if len(rows := np.flatnonzero((y < classes) & self._picked(y, ranks))):
            own = suspicion(scores(rows)[np.arange(len(rows)), y[rows]])
            self.picks.append(np.column_stack([y[rows], ranks[rows], own]))

    def state(self) -> State:
        """Plain arrays."""
        picks = np.vstack(self.picks)
        return {"seen": self.seen, "picks": picks[self._picked(*picks[:, :2].T.astype(np.int64))]}

    def joined(self, section: State) -> State:
        """A model's section with these scores added as the newest file's."""
        picks = self.state()["picks"]
        number = section["files"].max(initial=0) + 1 if section else 1
        new = {"classes": picks[:, 0].astype(np.int16), "scores": picks[:, 2].astype(np.float32)}
        new["files"] = np.full(len(picks), number, np.int32)
        both = {name: np.concatenate([section.get(name, own[:0]), own]) for name, own in new.items()}
        counts = np.bincount(both["classes"])
        sizes = np.sort(counts)
        room = ((_MOST - sizes.cumsum() + sizes) // np.arange(len(sizes), 0, -1)).max(initial=0)  # for any one class
        kept = np.ones(len(both["classes"]), bool)
        for label in np.flatnonzero(counts > room):
            kept[np.flatnonzero(both["classes"] == label)[:-room]] = False
        return {name: values[kept] for name, values in both.items()}

    def _picked(self, y: np.ndarray, ranks: np.ndarray) -> np.ndarray:
        strides = 1 << np.ceil(np.log2(np.maximum(self.seen / _A_FILE, 1))).astype(np.int64)
        return ranks % strides[y] == 0


def alert_threshold(section: State, normal: int, name: str, rate: float) -> float:
    """The suspicion that a share `rate` of normal rows exceeded, in as few of the latest files as can show that."""
    if not 0 < rate < 1:
        raise EverlearnError(f"The rate of false alarms must lie between 0 and 1, such as 0.001, not {rate}.")
    if rate * _MOST < _FEWEST_ABOVE:
        raise EverlearnError(
            f"A false-alarm rate of {rate:g} needs {_FEWEST_ABOVE / rate:,.0f} rows of {name}, but a model keeps the "
            f"scores of at most {_MOST:,}. Ask for a higher rate."
        )
    own = np.flatnonzero(section.get("classes", np.zeros(0)) == normal)
    if len(own) < (needed := math.ceil(_FEWEST_ABOVE / rate)):
        raise EverlearnError(
            f"A false-alarm rate of {rate:g} needs {needed:,} rows of {name} that were scored before their file was "
            f"learned, and the model has {len(own):,}. Its first file gives none. Learn more files with "
            "`everlearn learn`, or ask for a higher rate."
        )
    files = section["files"][own]
    scores = np.sort(section["scores"][own[files >= files[-min(len(own), math.ceil(_ENOUGH_ABOVE / rate))]]])
    return float(scores[-int(rate * (len(scores) + 1))])
