"""What the server does with a question and with a lesson. Nothing here knows of HTTP, but for status numbers."""

from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np

from everlearn.batch import Batch
from everlearn.errors import EverlearnError
from everlearn.methods.base import VALUE
from everlearn.model import Model
from everlearn.monitor.scorer import LATEST_ROWS, Tested, tested
from everlearn.serving.durable import DurableModel
from everlearn.serving.guarding import LessonGuard
from everlearn.serving.ids import Waiting, WaitingRows, digest
from everlearn.serving.limits import MAX_NEW_CLASSES_ON_END, MAX_TEXT, Refusal
from everlearn.serving.messages import Answer, Lesson, Question, Receipt, Row, Summary, check_paired, parser
from everlearn.serving.metrics import Metrics
from everlearn.serving.rows import check_cells, check_columns, check_values, encoded, flat
from everlearn.serving.uniform import Shape, shape_of
from everlearn.tables.column import BadCells
from everlearn.tables.kinds import USED
from everlearn.tables.names import listed, quoted, spelling_in
from everlearn.targets.labels import Label, read_labels
from everlearn.targets.target import CLASS, NO_LABEL

_MANY_ROWS = 20  # from here on, a request's shape is worth remembering
_MANY_BYTES = 8 << 10
_MOST_NOTES = 10
_question, _lesson = parser(Question), parser(Lesson)


class Service:
    """Runs on the event loop, and touches the model only between awaits: a prediction sees all of a lesson or none."""

    def __init__(self, durable: DurableModel, max_waiting: int) -> None:
        self.durable, self.waiting = durable, WaitingRows(max_waiting)
        self.metrics = Metrics(durable, self.waiting)
        self._shape: Shape | None = None  # of the latest question with many rows
        self._guard = LessonGuard()
        self._new_classes = 0  # how many of the latest rows on end have each brought a class

    async def predict(self, body: bytes) -> Answer:
        """Answer a `Question`."""
        model = self.durable.model
        question, batch, notes = self._read(body)
        if question.ids is not None:
            check_paired(question.rows, ids=question.ids)
        if question.probabilities:
            _ = model.schema.classes  # each refuses a model of the other task
        if question.interval:
            _ = model.schema.numbers
        if model.has_learned and question.rows:
            check_cells(len(question.rows), len(model.classes), "classes")
            answer = _answer(model, question, model.scores(batch), notes)
            self.metrics.saw(batch)
        else:
            if model.has_rows and question.rows:
                self.metrics.saw(batch)
            answer, nothing = Answer([None] * len(question.rows)), [list[float]() for _ in question.rows]
            if question.probabilities:
                answer.classes, answer.probabilities = model.classes, nothing
            answer.intervals = nothing if question.interval else None
        if question.ids and (model.schema.entities or model.monitor.traffic.seen):
            pairs = zip(map(digest, question.ids), question.rows, strict=True)
            if new := [row for key, row in pairs if not (self.waiting.get(key) or key in self.durable.ids)]:
                self.durable.observe(new)
        if question.ids:
            for id_, row, prediction in zip(question.ids, question.rows, answer.predictions, strict=True):
                self.waiting.put(digest(id_), Waiting(msgspec.json.encode(row), prediction))
        return answer

    async def learn(self, body: bytes) -> Receipt:
        """Take a `Lesson`, and return once it is on the disk."""
        lesson, receipt = _lesson(body), Receipt(0, 0, [])
        rows, labels, keys = self._new_rows(lesson, receipt)
        if rows:
            batch = encoded(self.durable.model, rows, labels)
            _check_threshold(self.durable.model, batch)
            new_classes = self._check_labels(batch, labels)
            self.durable.model.require_rows()
            receipt.notes += self._guard.check(self.durable.model, batch, lesson.accept_forgetting)
            scored = self._tested(batch, keys)
            self.durable.learn(batch, rows, labels, keys)
            self._new_classes = new_classes
            for key in keys:
                self.waiting.discard(key)
            self.metrics.scorer.count(scored)
            receipt.learned = len(rows)
            receipt.notes += _notes(self.durable.model.schema.encoder.still_bad(batch.bad_cells), batch)
        self.metrics.learned += receipt.learned
        self.metrics.duplicates += receipt.duplicates
        self.metrics.unknown += len(receipt.unknown)
        if receipt.unknown and not receipt.learned + receipt.duplicates:
            raise Refusal(404, f"No row waits under the id {listed(receipt.unknown)}. Send the row with its label.")
        await self.durable.synced()  # also for a duplicate, whose first copy may still be on its way to the disk
        return receipt

    async def save(self) -> None:
        """Write a checkpoint."""
        try:
            await self.durable.save()
        except (OSError, EverlearnError) as error:
            self.metrics.failed_checkpoints += 1
            raise Refusal(503, f"The checkpoint was not written, and the log keeps its lessons. {error}") from None
        self.metrics.checkpoints += 1

    def summary(self) -> Summary:
        """The model as it stands."""
        model = self.durable.model
        columns = {name: c.shown_kind for name, c in model.schema.encoder.columns.items() if c.shown_kind in USED}
        return Summary(model.rows, model.schema.target_column, model.classes, columns, model.schema.task or CLASS)

    def _read(self, body: bytes) -> tuple[Question, Batch, list[str]]:
        """The question, its rows encoded, and notes on them. Many rows of one shape are parsed without dicts."""
        model, encoder = self.durable.model, self.durable.model.schema.encoder
        if len(body) > _MANY_BYTES and self._shape and (question := self._shape.parse(body)):
            check_cells(len(question.rows), len(model.schema.features), "columns")
            notes = check_columns(encoder, [self._shape.names])
            batch = model.encode(self._shape.table(question.rows))
        else:
            rows = flat((question := _question(body)).rows)
            notes = check_columns(encoder, map(tuple, rows))
            batch = encoded(model, rows)
            if len(rows) >= _MANY_ROWS and rows is question.rows:
                self._shape = shape_of(rows[0])
        return question, batch, (notes or check_values(model.schema, batch)) + _notes(batch.bad_cells, batch)

    def _new_rows(self, lesson: Lesson, receipt: Receipt) -> tuple[list[Row], list[Label], list[int]]:
        """The rows that are still to be learned, their labels, and their ids' digests. The receipt counts the rest."""
        given: list[Any]
        if lesson.rows is not None:
            given = flat(lesson.rows)
            receipt.notes += check_columns(self.durable.model.schema.encoder, map(tuple, given))
        elif lesson.ids is not None and lesson.labels is not None:
            given = [None] * len(lesson.ids)
        else:
            raise Refusal(422, "A lesson needs rows, or else the ids and labels of rows that were predicted earlier.")
        check_paired(given, labels=lesson.labels, ids=lesson.ids)
        labels = self._labels_in(given) if lesson.labels is None else lesson.labels
        target = self.durable.model.schema.target
        if None in map(target.known, labels) and None in (read := target.read(labels).cells()):
            raise Refusal(422, f"The label of row {read.index(None) + 1} is empty.")
        if lesson.ids is None:
            return given, labels, []
        new: dict[int, tuple[Row, Label]] = {}
        for id_, row, label in zip(lesson.ids, given, labels, strict=True):
            if (key := digest(id_)) in new or key in self.durable.ids:
                receipt.duplicates += 1
            elif row is not None:
                new[key] = row, label
            elif waiting := self.waiting.get(key):
                new[key] = flat([msgspec.json.decode(waiting.row)])[0], label
            else:
                receipt.unknown.append(id_)
        return [row for row, _ in new.values()], [label for _, label in new.values()], list(new)

    def _labels_in(self, rows: list[Row]) -> list[Any]:
        target = self.durable.model.schema.target_column
        if target is None and rows:
            raise Refusal(422, "The lesson needs labels, as the model has no target column to find them in.")
        labels = [row.get(target if target in row else spelling_in(list(row), target or "") or "") for row in rows]
        for number, label in enumerate(labels, 1):
            if label is None or len(str(label)) > MAX_TEXT:
                cause = "no label" if label is None else f"a label of over {MAX_TEXT} characters"
                raise Refusal(422, f"Row {number} has {cause} in the column {quoted(target)}, and labels is not given.")
        return labels

    def _check_labels(self, batch: Batch, labels: list[Label]) -> int:
        """Refuse identifiers, in a lesson of any size or in many. Returns the new count of classes on end."""
        rows, schema = [change.row for change in batch.changes if change.what == "class"], self.durable.model.schema
        if not rows or schema.predicts_numbers:
            return 0
        schema.classes.check_target(read_labels(labels))
        count, last = self._new_classes, -1
        for row in rows:
            count, last = count + 1 if row == last + 1 else 1, row
            if count > MAX_NEW_CLASSES_ON_END:
                cause = f"each of the last {MAX_NEW_CLASSES_ON_END} rows has brought a new class"
                raise Refusal(422, f"The labels look like identifiers: {cause}, and so does {quoted(labels[row])}.")
        return count if last == len(batch) - 1 else 0

    def _tested(self, batch: Batch, keys: list[int]) -> Tested:
        """The latest rows beside their predictions: the answer that they were given, or else one now."""
        model, start = self.durable.model, max(0, len(batch) - LATEST_ROWS)

        def guess(latest: Batch) -> np.ndarray:
            guesses = model.predict(latest)
            given = [(place, waiting) for place, key in enumerate(keys[start:]) if (waiting := self.waiting.get(key))]
            if model.schema.predicts_numbers:
                for place, waiting in given:
                    guesses[place] = guesses[place] if waiting.prediction is None else waiting.prediction
            else:
                guesses = (target := model.schema.classes).order[guesses]
                for place, waiting in given:
                    number = None if waiting.prediction is None else target.number(waiting.prediction)
                    guesses[place] = NO_LABEL if number is None else number
            return guesses

        latest = batch.part(start, len(batch)) if start else batch
        return tested(latest, guess if model.has_learned else lambda _: None)


def _answer(model: Model, question: Question, scores: np.ndarray, notes: list[str]) -> Answer:
    if model.schema.predicts_numbers:
        intervals = model.intervals(scores, question.interval).tolist() if question.interval else None
        return Answer(scores[:, VALUE].tolist(), intervals=intervals, notes=notes)
    labels = model.classes
    answer = Answer([labels[place] for place in model.decide(scores).tolist()], notes=notes)
    if question.probabilities:
        answer.classes, answer.probabilities = labels, scores.tolist()
    return answer


def _check_threshold(model: Model, batch: Batch) -> None:
    """A lone threshold suits two classes. Learning a third would leave the server unable to predict."""
    if isinstance(model.threshold, int | float):
        classes = len(model.classes) + sum(change.what == "class" for change in batch.changes)
        if classes > 2:
            raise Refusal(422, "The lesson brings a third class, but the model's threshold is one number, for two.")


def _notes(bad_cells: Sequence[BadCells], batch: Batch) -> list[str]:
    return [str(bad) for bad in bad_cells[:_MOST_NOTES]] + (batch.entry.sentences() if batch.entry else [])
