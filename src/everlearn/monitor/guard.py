"""The forgetting guard: it stops labels that contradict what the model knows, whichever way they come."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from everlearn.errors import EverlearnError
from everlearn.kernels.random import lots
from everlearn.methods.base import Method
from everlearn.methods.part import State, enlarged
from everlearn.monitor.ground import Ground
from everlearn.monitor.judges import Judges
from everlearn.schema import Schema
from everlearn.tables.limits import ENOUGH_ROWS
from everlearn.tables.names import listed, quoted

_SAMPLED, _LATEST = 200, 30  # witnesses of a class: from all over the update, and from its end
_FEWEST_AGAINST = 12  # a burst of ten like rows is one piece of evidence
# The share of the witnesses that must be against a class, beyond what the model's own doubt explains. Labels drawn at
# random from two classes give 0.5. It rises with the class's overlap, and passes 1 at an AUROC of 0.82.
_DISPUTED, _FOR_OVERLAP = 0.3, 4
# Wrong labels mingle at 0.5. On public streams, right ones reach 0.27, and 0.38 if they are fewer than `ENOUGH_ROWS`.
_MINGLED, _MINGLED_IF_FEW = 0.3, 0.4
# A burst fills only a corner of its class. It counts if nearly all of it is against, and lies far closer to the class
# than to the one that it is given to. On public streams, rows with right labels come no closer than 0.47.
_NEARLY_ALL, _CLOSE = 0.8, 0.35
_POOLED = 12  # classes that are examined together, when wrong labels are spread too thin for any one
DOUBT, _LOT, _LABEL = -3, -2, -1  # what follows a witness's features


class ForgettingError(EverlearnError):
    """An update would erase a class, and was not saved."""

    exit_code = 3


class Dispute(NamedTuple):
    """Classes whose rows an update gives to others."""

    classes: list[int]
    text: str


class Guard:
    """Judges an update by the model as it stood before, which must learn no more.

    Recall also collapses under ordinary drift, when overlapping classes trade places. So only labels are judged. A
    class's witnesses are the new rows that the model takes for it. An update is stopped if many of them have the label
    of another known class, though they lie among the class's kept rows and the class is well known.
    """

    def __init__(self, schema: Schema, method: Method, witnesses: State | None = None) -> None:
        self.schema, self.method = schema, method
        width = len(schema.features)
        self.sampled, self.latest = (
            {int(number): _widened(rows, width) for number, rows in (witnesses or {}).get(part, {}).items()}
            for part in ("sampled", "latest")
        )

    def observe(self, x: np.ndarray, y: np.ndarray, scores: np.ndarray, serials: np.ndarray) -> None:
        """Take in numbered rows of the update, with the scores that the model before it gives them."""
        taken, width = np.where(y < scores.shape[1], scores.argmax(axis=1), -1), len(self.schema.features)
        drawn = lots(serials)
        for number in set(taken.tolist()) - {-1}:
            own = np.flatnonzero(taken == number)
            for rows, kept in (own[np.argsort(drawn[own])[:_SAMPLED]], self.sampled), (own[-_LATEST:], self.latest):
                new = np.column_stack([x[rows, :width], 1 - scores[rows, number], drawn[rows], y[rows]])
                kept[number] = np.vstack([kept[number], new]) if number in kept else new
            self.sampled[number] = self.sampled[number][np.argsort(self.sampled[number][:, _LOT])[:_SAMPLED]]
            self.latest[number] = self.latest[number][-_LATEST:]

    def disputes(self) -> list[Dispute]:
        """What is wrong with the rows since the last call. The latest earlier rows count with them."""
        sampled, self.sampled, found = self.sampled, {}, []
        against = {n: count for n, rows in sampled.items() if (count := np.count_nonzero(rows[:, _LABEL] != n))}
        for number in sorted(against):
            dispute = self._examine({number: sampled[number]}) or self._examine({number: self.latest[number]})
            found += [dispute] if dispute else []
        if not found and len(against) > 1 and _excess(sampled) >= _DISPUTED:
            dispute = self._examine({n: sampled[n] for n in sorted(against, key=lambda n: -against[n])[:_POOLED]})
            found += [dispute] if dispute else []
        for number in sampled:
            if (self.latest[number][:, _LABEL] == number).all():
                del self.latest[number]
        return found

    def state(self) -> State:
        """The witnesses, for another guard to carry on with."""
        parts = {"sampled": self.sampled, "latest": self.latest}
        return {part: {str(number): rows for number, rows in own.items()} for part, own in parts.items()}

    @cached_property
    def _judges(self) -> Judges:
        return Judges(self.schema, self.method)

    @cached_property
    def _ground(self) -> Ground:
        return Ground(self.schema, self.method, self._judges)

    def _examine(self, witnesses: dict[int, np.ndarray]) -> Dispute | None:
        """The cheapest tests come first."""
        against = {number: rows[rows[:, _LABEL] != number] for number, rows in witnesses.items()}
        if sum(map(len, against.values())) < _FEWEST_AGAINST or _excess(witnesses) < _DISPUTED:
            return None
        against = {n: rows for n, rows in against.items() if self._judges.knows(n) and self._ground.overlap(n) < 1}
        # On a night without the class, all that is taken for it are the model's usual false alarms.
        against = {n: rows for n, rows in against.items() if not self._ground.is_fringe(n, rows[:, DOUBT])}
        counts = list(map(len, against.values()))
        if sum(counts) < _FEWEST_AGAINST:
            return None
        ground, witnesses = self._ground, {number: witnesses[number] for number in against}
        room = (_excess(witnesses) - _DISPUTED) / _FOR_OVERLAP
        if np.average([ground.overlap(number) for number in against], weights=counts) > room:
            return None
        rivals = {number: rows[:, _LABEL].astype(np.intp) for number, rows in against.items()}
        mingling = np.average([ground.mingling(n, rows[:, :DOUBT]) for n, rows in against.items()], weights=counts)
        is_burst = min(counts) >= ENOUGH_ROWS and _excess(witnesses) >= _NEARLY_ALL
        if mingling < (_MINGLED if min(counts) >= ENOUGH_ROWS else _MINGLED_IF_FEW) and not (
            is_burst and all(ground.closeness(n, rows[:, :DOUBT], rivals[n]) <= _CLOSE for n, rows in against.items())
        ):
            return None
        if np.average([ground.probed_overlap(n, own) for n, own in rivals.items()], weights=counts) > room:
            return None
        labels, rival = self.schema.classes.met, np.bincount(np.concatenate(list(rivals.values()))).argmax()
        text = (
            f"of {sum(map(len, witnesses.values()))} new rows that look like {listed([labels[n] for n in against])}, "
            f"{sum(counts)} have another label, mostly {quoted(labels[rival])}"
        )
        return Dispute(list(against), text)


def refusal(disputes: list[Dispute], outcome: str, remedy: str) -> ForgettingError:
    """The error for an update that is stopped."""
    return ForgettingError(
        f"{outcome}, as its labels contradict what the model knows: {'; '.join(own.text for own in disputes)}. "
        f"Check the labels. If the change is meant, {remedy}."
    )


def _excess(witnesses: dict[int, np.ndarray]) -> float:
    """The share of the rows that have another label, less the share that the model expected to."""
    surprises = [(rows[:, _LABEL] != number) - rows[:, DOUBT] for number, rows in witnesses.items()]
    return float(np.concatenate(surprises).mean())


def _widened(rows: np.ndarray, width: int) -> np.ndarray:
    return np.hstack([enlarged(rows[:, :DOUBT], (len(rows), width), np.nan), rows[:, DOUBT:]])
