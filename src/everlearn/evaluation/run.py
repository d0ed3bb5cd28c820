"""One contestant's way through the stream, and the record of it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from time import perf_counter

import numpy as np

from everlearn.batch import Batch
from everlearn.evaluation import metrics
from everlearn.evaluation.contestants import Contestant
from everlearn.evaluation.tally import NumberTally, Tally
from everlearn.monitor.scorer import Scorer, tested

_MEMORY_SHOWN = 400


@dataclass
class Record:
    """All that is measured of one contestant."""

    baseline: bool
    late: bool  # whether it has no model until the first period has ended
    tally: Tally = field(default_factory=Tally)
    held_accuracy: list[list[float]] = field(default_factory=list)  # [after period][on period]; a number's RMSE
    held_auroc: list[list[float]] = field(default_factory=list)
    held_hits: list[np.ndarray] = field(default_factory=list)  # [after period]: the class of each row that it got right
    scale_ranges: list[np.ndarray | None] = field(default_factory=list)
    memory: tuple[np.ndarray, np.ndarray] | None = None
    estimated: bool = False
    seconds: float = 0.0
    size: int = 0


class Run:
    """Answers are put off until the contestant is about to change, so one that seldom does answers in bulk."""

    def __init__(self, contestant: Contestant, has_target: bool = False) -> None:
        self.contestant, tally = contestant, NumberTally() if has_target else Tally()
        self.record = Record(contestant.baseline, not contestant.online, tally)
        self._compared = False  # from the first period's end, when every contestant has a model
        self._first_row = self._asked = self._answered = 0
        self._batch = Batch(np.empty((0, 0)), np.empty(0, np.int64), 0)
        self._scorer = Scorer()  # thins the rows of a contestant that no longer changes
        self._held: list[tuple[float, float, np.ndarray]] = []

    def begin(self, batch: Batch, first_row: int, classes: int) -> None:
        """Move on to the next rows."""
        self._answer()
        self.record.tally.make_room(first_row + len(batch), classes)
        self._batch, self._first_row, self._asked, self._answered = batch, first_row, 0, 0

    def ask(self, stop: int) -> None:
        """Have the batch answered up to this row, by what the contestant knows now."""
        self._asked = stop

    def learn(self, batch: Batch) -> None:
        """Hand over labels."""
        if self.contestant.online:
            self._answer()
        self._timed(self.contestant.learn, batch)

    def end_period(self, held: list[Batch]) -> None:
        """Score the held-out rows of every period so far."""
        self._answer()
        self._timed(self.contestant.end_period)
        self._compared, record = True, self.record
        self._held = self._held if self.contestant.fixed else []
        self._held += map(self._held_scores, held[len(self._held) :])
        accuracies, aurocs, hits = zip(*self._held, strict=True)
        record.held_accuracy.append(list(accuracies))
        record.held_auroc.append(list(aurocs))
        record.held_hits.append(np.concatenate(hits))
        record.scale_ranges.append(self.contestant.scale_range())

    def finish(self) -> Record:
        """The record, once the last period has ended."""
        self.record.size, self.record.estimated = self.contestant.size(), self._scorer.is_thinned
        if (memory := self.contestant.memory()) and len(memory[1]):
            keys = np.random.default_rng(0).random(len(memory[1])) * np.bincount(memory[1])[memory[1]]
            shown = np.argsort(keys)[:_MEMORY_SHOWN]  # about as many of each class
            self.record.memory = memory[0][shown], memory[1][shown]
        return self.record

    def _held_scores(self, held: Batch) -> tuple[float, float, np.ndarray]:
        truth = np.asarray(held.y)
        if not len(truth) or (answer := self.contestant.answer(held)) is None:
            return np.nan, np.nan, truth[:0]
        if isinstance(self.record.tally, NumberTally):
            return float(np.sqrt(np.mean((answer.answers - held.x[:, 0]) ** 2))), np.nan, truth[:0]
        auroc = np.nan if answer.probabilities is None else metrics.macro_auroc(truth, answer.probabilities)
        return float(np.mean(answer.answers == truth)), auroc, truth[answer.answers == truth]

    def _answer(self) -> None:
        start, stop, self._answered = self._answered, self._asked, self._asked
        if start < stop:
            weights = self._scorer.draw(stop - start) if self.contestant.fixed and self._compared else None
            found = tested(self._batch.part(start, stop), self._guess, weights)
            self.record.tally.add(self._compared, self._first_row + start, found)

    def _guess(self, batch: Batch) -> np.ndarray | None:
        return answer.answers if (answer := self._timed(self.contestant.answer, batch)) else None

    def _timed[T](self, action: Callable[..., T], *arguments: Batch) -> T:
        start = perf_counter()
        result = action(*arguments)
        self.record.seconds += perf_counter() - start
        return result
