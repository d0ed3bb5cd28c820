"""One file being learned: the rows that are new, and the scores that the model gave them beforehand."""

from dataclasses import replace
from functools import partial

import numpy as np

from everlearn.batch import Batch
from everlearn.feed import FileLesson
from everlearn.methods.part import State
from everlearn.model import Model
from everlearn.monitor.alerts import FileScores, own_suspicion
from everlearn.monitor.gaps import GapWatch
from everlearn.monitor.guard import Dispute, Guard
from everlearn.monitor.intervals import misses_of
from everlearn.monitor.scorer import Scorer
from everlearn.operation.ledger import Coverage
from everlearn.operation.repeats import Repeats
from everlearn.tables.files.source import absent_from
from everlearn.targets.target import NO_LABEL

_JUDGE_GROWTH = 8  # a method that refits is scored as it was before the file, until it has this many times the rows


class Reading:
    """Everything about a file in progress, so that a later run can take it up between two lessons."""

    def __init__(self, model: Model, coverage: Coverage, skip_repeats: bool = False) -> None:
        self.model, self.coverage, self.known_rows, self.learned = model, coverage, coverage.rows, 0
        self.before: Model | None = None
        self.scores, self.repeats = FileScores(), Repeats(model.bookkeeping.row_marks, skip_repeats)
        self._guard: Guard | None = None
        self._judge: Model | None = None
        self._watch: GapWatch | None = None
        self.gaps: list[str] = []  # on columns that the file has, but leaves empty

    def learn(self, lesson: FileLesson, row: int, scorer: Scorer) -> None:
        """Learn a lesson that starts at this row of the file."""
        has_target = self.model.schema.predicts_numbers
        model, batch = self.model, self.repeats.without(lesson.batch, has_target)
        labelled = batch.labelled()
        if batch.weights is not None:
            model.method.check_weights(batch.weights)
        if len(y := np.asarray(labelled.y)):
            before, guard = self._before_and_guard()

            def scores(rows: np.ndarray) -> np.ndarray:
                x = labelled.x[rows]
                found = before.method.scores_by_pieces(before.schema.known(replace(labelled, x=x)))
                guard.observe(x, y[rows], found, model.rows + rows)
                return np.column_stack([found, x[:, 0]]) if has_target else own_suspicion(found, y[rows])

            self.scores.add(y, len(before.schema.target), scores)
            if not has_target:
                model.monitor.leaks.watch(labelled.x, y)
            self._watch = self._watch or GapWatch(before.schema, before.leans_on)
            known = before.schema.encoder
            if gap := self._watch.empty(batch, lambda: {*known.optional, *absent_from(lesson.block, known.columns)}):
                self.gaps.append(gap.text)
        scorer.test_then_train(batch, self._guess, partial(model.learn, is_judged=True))
        # A row with no label counts once however often its file is read, and no longer once it has one.
        model.schema.target.counts[NO_LABEL] += self.coverage.mark(row, lesson.labelled) - (len(batch) - len(y))
        self.learned += len(y)

    def close(self) -> list[Dispute]:
        """Hand the scores to the model, and give what the guard has against the rows. Further ones count as a file."""
        if self.before and self.model.schema.predicts_numbers:
            if len(picks := self.scores.state()["picks"]):
                self.model.monitor.calibration.add(misses_of(picks[:, 2:-1], picks[:, -1]))
        elif self.before:
            self.model.monitor.alerts.add(self.scores)
        disputes = self._guard.disputes() if self._guard else []
        self.model.bookkeeping.row_marks = self.repeats.remembered()
        self.before, self._judge, self._watch, self.scores = None, None, None, FileScores()
        return disputes

    def state(self) -> State:
        """Plain data."""
        return {
            "coverage": [self.coverage.rows, self.coverage.mask()],
            "known_rows": self.known_rows,
            "learned": self.learned,
            "before": self.before and self.before.state(),
            "scores": self.scores.state(),
            "witnesses": self._guard and self._guard.state(),
            "repeats": self.repeats.state(),
        }

    @classmethod
    def from_state(cls, model: Model, state: State, skip_repeats: bool) -> Reading:
        """Carry on where `state` was taken."""
        reading = cls(model, Coverage(*state["coverage"]))
        reading.known_rows, reading.learned = state["known_rows"], state["learned"]
        reading.before = state["before"] and Model.from_state(state["before"], model.method)
        reading.scores = FileScores(state["scores"])
        reading.repeats = Repeats(model.bookkeeping.row_marks, skip_repeats, state["repeats"])
        if reading.before:
            reading._guard = reading.before.guard(state["witnesses"])
        return reading

    def _before_and_guard(self) -> tuple[Model, Guard]:
        """On a pipe, the latest witnesses count on after a commit."""
        if not (self.before and self._guard):
            self.before = self.model.snapshot()
            self._guard = self.before.guard(self._guard.state() if self._guard else None)
        return self.before, self._guard

    def _guess(self, batch: Batch) -> np.ndarray | None:
        model = self.model
        if model.method.refits:
            self._judge = self._judge or self.before
            if not self._judge or model.rows > _JUDGE_GROWTH * self._judge.rows:
                self._judge = model.snapshot()
            model = self._judge
        if not model.has_learned:
            return None
        if model.schema.predicts_numbers:
            return model.predict(batch)
        return model.schema.classes.order[model.probabilities(batch).argmax(axis=1)]
