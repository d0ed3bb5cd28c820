"""A schema joined to a method: what the estimator and the command line both drive."""

import copy
import os
from collections.abc import Callable, Mapping, Sequence
from numbers import Integral
from operator import itemgetter
from pathlib import Path
from typing import Any, cast

import numpy as np
import polars as pl

from everlearn import model_file
from everlearn.access import Access, changes, reads
from everlearn.batch import Batch
from everlearn.bookkeeping import Bookkeeping
from everlearn.disk.origin import Origin
from everlearn.errors import EverlearnError
from everlearn.features.entities.entities import Entities
from everlearn.features.entities.history import EntityHistory, Entry
from everlearn.methods import presets
from everlearn.methods.base import VALUE, Method
from everlearn.methods.part import State
from everlearn.monitor.alerts import Alerts
from everlearn.monitor.guard import Guard
from everlearn.monitor.leaks import restating_columns
from everlearn.monitor.monitor import Monitor
from everlearn.monitor.review import Review
from everlearn.opening import Opening, Rows
from everlearn.schema import Schema
from everlearn.tables.containers import is_one_dict, is_records
from everlearn.tables.kinds import checked_kinds
from everlearn.tables.limits import LEADING_ROWS
from everlearn.tables.names import find
from everlearn.targets.decision import Threshold, check_threshold
from everlearn.targets.labels import Label, plain_label
from everlearn.targets.numbers import Numbers
from everlearn.targets.target import NUMBER, check_task


class Model:
    """Settings, schema and method. Encoding does all validation, before anything changes.

    Rows are encoded once, and the batch can then be scored and learned:

        batch = model.encode(frame, labels)
        guesses = model.predict(batch)
        model.learn(batch)

    Threads may share it. Calls that belong together, as these three do, go inside `with model.access.changing`.
    """

    def __init__(
        self,
        method: str | Method = presets.DEFAULT,
        max_rows: int | None = None,
        seed: int = 0,
        kinds: Mapping[Any, str] | None = None,
        threshold: Threshold = None,
        target: str | None = None,
        task: str | None = None,
        time: str | None = None,
        entities: Sequence[str] | None = None,
    ) -> None:
        check_threshold(threshold)
        check_task(task)
        self.method = presets.untrained(method, task == NUMBER)
        self.preset = method.lower() if isinstance(method, str) else None
        self.max_rows = None if max_rows is None else _count("max_rows", max_rows)
        self.seed = _count("seed", seed)
        self.kinds = checked_kinds(kinds)
        self.threshold = threshold
        self.schema = Schema(self.kinds, self.method.takes_all_kinds, task=task, entities=Entities(time, entities))
        self.schema.encoder.veiled = self.max_rows == 0  # it is to keep nothing of its rows
        if self.schema.entities and self.max_rows == 0:
            raise EverlearnError("A history of entities keeps parts of rows, so max_rows cannot be 0.")
        self.monitor, self.bookkeeping = Monitor(self.max_rows), Bookkeeping()
        self.access, self.origins = Access(), dict[Path, Origin]()
        self.opening: Opening | None = Opening()
        self.shared = False  # a copy without rows, which predicts but cannot learn
        self.method.start(self.seed, self.max_rows)
        if target is not None:
            self.schema.name_target(target)

    @property
    def rows(self) -> int:
        """How many rows have been learned."""
        return self.schema.target.rows

    @property
    @reads
    def kept_rows(self) -> int:
        """How many rows the model holds, copies included."""
        copies = len(self.monitor.traffic) + (len(self.opening.labels) if self.opening else 0)
        return int(self.method.kept_rows()) + copies

    @property
    def classes(self) -> list[Label]:
        """The labels met so far, sorted; none if it predicts a number."""
        return [] if self.schema.predicts_numbers else self.schema.classes.labels

    @property
    def has_learned(self) -> bool:
        """Whether any row has had a label."""
        return len(self.schema.target) > 0

    @property
    def has_rows(self) -> bool:
        """Whether any row has been learned or observed."""
        return self.has_learned or self.monitor.traffic.renewed > 0

    @property
    def observed_rows(self) -> int:
        """How many rows have been observed; with a history, how many that has had."""
        return self.schema.entities.rows if self.schema.entities else self.monitor.traffic.seen

    @property
    def keeps_traffic(self) -> bool:
        """Whether it may keep a sample of the rows that it observes."""
        return not self.shared and self.max_rows != 0

    @property
    def class_array(self) -> np.ndarray:
        """`classes` as an array."""
        return self.schema.classes.array

    @reads
    def encode(self, data: Any, labels: Any = None, weights: Any = None) -> Batch:
        """Rows in any container, to be scored or, given labels, also learned. Changes nothing."""
        given = None
        if self.opening and labels is not None:
            given = table, labels = self.schema.encoder.table(data, learning=True), self.schema.target.read(labels)
            data = data if is_one_dict(data) else table  # some containers give their rows only once
        batch = self.schema.encode(data, labels, weights)
        if weights is not None:
            self.method.check_weights(np.asarray(batch.weights))
        batch.given = given
        return batch

    @changes
    def choose_task(self, task: str) -> None:
        """Say what a model that has learned nothing is to predict."""
        self.method = self.method.for_numbers() if task == NUMBER else self.method
        self.method.start(self.seed, self.max_rows)
        self.schema.choose(task, self.method.takes_all_kinds)

    @changes
    def learn(self, batch: Batch, is_judged: bool = False) -> None:
        """Learn a batch in order. Numbers are first predicted, for the intervals, unless the caller sees to that."""
        self.require_rows()
        if batch.y is None or batch.revision != self.schema.revision:
            raise EverlearnError("A batch needs labels, and must be learned before rows that were encoded after it.")
        if self.schema.predicts_numbers and not is_judged:
            self.monitor.judge(self.schema, self.method, batch)
        if self.opening and batch.given:
            self._learn_opening(self.opening, batch, *batch.given)
        else:
            self.opening = None  # the kinds are those of a file, or of a batch whose other parts are still to come
            self._learn(batch)
        self.monitor.traffic.taught = self.monitor.traffic.taken

    @changes
    def observe(self, data: Any, past: np.ndarray | None = None) -> Entry | None:
        """Take in rows that have no label yet, for the sample of traffic and for the history of their entities.

        Returns them as the history has them. If they are in that already, `past` has their features of it.
        """
        schema, traffic, entry = self.schema, self.monitor.traffic, None
        if not (table := schema.encoder.table(data, learning=True)):
            return None
        if not (is_records(data) or data is table):
            schema.entities.require_columns(table.names)
        if not (self.keeps_traffic or schema.entities):
            raise EverlearnError("To observe rows is to keep some, which a shared copy and max_rows=0 do not do.")
        rows, entered = traffic.picks(len(table) if self.keeps_traffic else 0), schema.entities.rows
        part = table if len(rows) == len(table) else table.take(rows)
        encoded = schema.encoder.encode(part, teaching=True)  # which may refuse them, so it comes first
        if schema.entities and past is None:
            past = (entry := schema.observe(table)).features
            if schema.entities.rows == entered and not entry.restarts:  # they have all been here before
                return entry
        batch = schema.observed(encoded, None if past is None else past[rows])
        traffic.seen += len(table)
        if self.opening:
            self._learn_opening(self.opening, batch, part, schema.target.read([None] * len(rows)))
        else:
            self._learn(batch)
        return entry

    def learn_known(self, row: Any, label: Any) -> bool:
        """Learn one dict without making a batch, which would double its cost. False if it takes `encode` after all."""
        with self.access.changing:
            schema, target = self.schema, self.schema.target
            if self.opening or self.shared or (number := target.known(label)) is None:
                return False
            if (x := schema.known_row(row, learning=True)) is None:
                return False
            if isinstance(target, Numbers):
                x[0, 0], target.has_negatives = label, target.has_negatives or bool(label < 0)
                self.monitor.judge_one(self.method, x)
            self.method.learn(x, y := np.array([number], np.int64))
            schema.encoder.filling.add(x, y, schema.starts)
            target.counts[number] += 1
            return True

    @changes
    def settle(self) -> None:
        """Guess the kinds a last time from the rows so far. It may replace `schema` and `method`."""
        if self.opening and self.has_rows:
            self._guess_again(self.opening)
            self.opening = None

    @changes
    def flush(self) -> None:
        """Settle the kinds, and end the method's current step or experience early."""
        if self.has_learned and not self.shared:
            self.settle()
            self.method.flush()
            self.monitor.refresh()

    @reads
    def probabilities(self, batch: Batch) -> np.ndarray:
        """(rows, classes), in the order of `classes`. What the batch brings and is not yet learned counts as unseen."""
        return self._answer(batch, self.schema.classes.sorted)

    @reads
    def scores(self, batch: Batch) -> np.ndarray:
        """The `probabilities`; or for a number, (rows, VALUE | SPREAD)."""
        return self._answer(batch, np.asarray) if self.schema.predicts_numbers else self.probabilities(batch)

    @reads
    def intervals(self, scores: np.ndarray, coverage: float) -> np.ndarray:
        """(rows, 2): the ends between which a share `coverage` of the numbers are to lie, given their `scores`."""
        return self.monitor.intervals(self.schema, self.method, scores, coverage)

    @reads
    def predict(self, batch: Batch) -> np.ndarray:
        """`decide(probabilities(batch))`, without holding all the probabilities at once; or the numbers."""
        if self.schema.predicts_numbers:
            return self.scores(batch)[:, VALUE].copy()
        target, threshold = self.schema.classes, self.threshold  # other threads conclude, which must not ask for access
        return self._answer(batch, lambda scores: target.decide(target.sorted(scores), threshold))

    @reads
    def decide(self, probabilities: np.ndarray) -> np.ndarray:
        """For each row the place of its predicted label in `classes`."""
        return self.schema.classes.decide(probabilities, self.threshold)

    @reads
    def novelty(self, batch: Batch, probabilities: np.ndarray | None = None) -> np.ndarray:
        """For each row, from 0 to 1, how unlike anything learned or observed it is. It needs kept rows."""
        return self.monitor.novelty(self.schema, self.method, batch, self._scorer(batch, probabilities))

    @reads
    def reasons(self, batch: Batch, probabilities: np.ndarray | None = None) -> np.ndarray:
        """For each row, the places in `schema.features.reasons()` of the three that most drove its answer."""
        if not self.has_learned and self.has_rows:
            return self.monitor.odd_columns(self.schema, self.method, batch)
        probabilities = self._scorer(batch, probabilities)()
        places = np.full(len(batch), VALUE) if self.schema.predicts_numbers else self.decide(probabilities)
        return self.monitor.reasons(self.schema, self.method, batch, probabilities, places)

    @reads
    def alerts(
        self, probabilities: np.ndarray, normal: Label, false_alarms: float, batch: Batch | None = None
    ) -> np.ndarray:
        """For each row, whether it looks less `normal` than all but a share `false_alarms` of the latest such rows.

        It needs the `batch` to go by observed traffic, or by novelty if it has known no other class.
        """
        return self.monitor.raised(self.schema, self.method, batch, lambda: probabilities, normal, false_alarms).flags

    @reads
    def risks(
        self, batch: Batch, normal: Label | None, false_alarms: float, scores: np.ndarray | None = None
    ) -> Alerts:
        """Each row's risk from 0 to 1, beside its `alerts`. With no labels, it needs no `normal` class."""
        return self.monitor.raised(self.schema, self.method, batch, self._scorer(batch, scores), normal, false_alarms)

    @reads
    def review(self, batch: Batch, count: int, normal: Label | None = None) -> Review:
        """The rows most worth a verdict, and why."""
        self._require_any()
        number = self.monitor.normal_class(self.schema, normal)
        return self.monitor.watch(self.schema, self.method).review(
            self.schema.known(batch), _count("rows", count), number
        )

    @reads
    def drift(self, batch: Batch) -> pl.DataFrame:
        """For each used column, whether and how these rows differ from those learned."""
        self._require_any()
        return self.monitor.drift(self.schema, self.method, self.schema.known(batch))

    @reads
    def leaks(self) -> list[str]:
        """The columns that alone give the label away."""
        if self.schema.predicts_numbers:
            return restating_columns(self.schema, self.method.memory()[0])
        return self.monitor.leaks.columns(self.schema)

    def guard(self, witnesses: State | None = None) -> Guard:
        """One that judges updates by this model, which must learn no more."""
        return self.monitor.guard(self.schema, self.method, witnesses)

    @reads
    def leans_on(self, columns: Sequence[str]) -> bool:
        """Whether its answers would be other ones without these used columns."""
        slots = [self.schema.encoder.columns[name].slot or 0 for name in columns]
        return self.monitor.leans_on(self.schema, self.method, slots)

    @reads
    def prototypes(self) -> pl.DataFrame:
        """The rows or prototypes that the method keeps, in the user's columns, categories and labels."""
        return self.schema.decode(*self.method.memory())

    @changes
    def add_kinds(self, kinds: Mapping[str, str]) -> None:
        """Take further kinds from the user. Repeating one is harmless; contradicting what is settled is refused."""
        for name, kind in checked_kinds(kinds).items():
            self.schema.declare(name, kind)
            self.monitor.traffic.align(self.schema.features)
            self.kinds = checked_kinds(self.kinds | {find(name, self.kinds) or name: kind})

    @changes
    def name_weight(self, name: str) -> None:
        """Name the column that holds the rows' weights in files. Refused if the method cannot weigh rows."""
        self.method.check_weights(np.array([2.0]))
        self.schema.name_weight(name)

    @reads
    def settings(self) -> dict[str, Any]:
        """JSON values from which `from_settings` makes an equal, untrained model."""
        schema, threshold = self.schema, cast(Any, self.threshold)
        if isinstance(threshold, Mapping):  # as pairs, since JSON's keys would all become text
            threshold = [[plain_label(label), float(level)] for label, level in threshold.items()]
        optional = {"task": schema.task, "time": schema.entities.time, "entities": list(schema.entities.names)}
        return {
            "method": self.method.settings(),
            "preset": self.preset,
            "max_rows": self.max_rows,
            "seed": self.seed,
            "kinds": dict(self.kinds),
            "threshold": threshold,
            "target": self.schema.target_column,
        } | {name: own for name, own in optional.items() if own}

    @reads
    def state(self) -> State:
        """Everything that is saved, as nested dicts of arrays and JSON values. The arrays are not copies."""
        return self._scoring_state() | {
            "opening": self.opening and self.opening.state(),
            "history": self.schema.entities.history and self.schema.entities.history.state(),
            "traffic": self.monitor.traffic.state(),
            "bookkeeping": dict(vars(self.bookkeeping)),
        }

    @reads
    def save(self, path: str | os.PathLike[str], rows: bool = True) -> None:
        """Write the model file. Refused if this model came from it, and it has changed since."""
        check_threshold(self.threshold)
        model_file.save(self if rows else self.without_rows(), Path(path))

    @reads
    def commit(self, path: Path, step: str | None, kept: int | None = None) -> None:
        """Replace the file in a `turn`. A `step` names the kind of change, which `undo` can then take back."""
        model_file.commit(self, path, step, kept)

    @reads
    def without_rows(self) -> Model:
        """A copy that predicts the same, but holds no row, no cell's text and no record of files, and cannot learn."""
        if self.has_rows and not self.has_learned:
            raise EverlearnError("This model has had no label, so it has nothing but rows, and cannot be shared.")
        twin = copy.deepcopy(self)
        twin.monitor.shed_rows(twin.schema, twin.method)
        twin.method.shed_rows()
        twin.schema.encoder.veil()
        twin.schema.entities.history = twin.schema.entities.history and twin.schema.entities.history.emptied()
        twin.shared, twin.opening, twin.bookkeeping = True, None, Bookkeeping()
        twin.origins = {path: origin._replace(replayed=0) for path, origin in twin.origins.items()}
        return twin

    @reads
    def snapshot(self) -> Model:
        """A copy to score batches with. Its cost does not grow with the history, or with the record of files."""
        left_out: State = {"bookkeeping": {}, "opening": None, "history": None, "traffic": None}
        twin = self.from_state(copy.deepcopy(self._scoring_state()) | left_out, self.method)
        twin.schema.revision = self.schema.revision
        return twin

    def require_rows(self) -> None:
        """Refuse to go on learning without them."""
        if self.shared:
            raise EverlearnError(
                "This model is a copy without rows, made for sharing. It cannot learn, as it has nothing to rehearse "
                "and would forget. Teach the original, and share it again."
            )

    @classmethod
    def from_settings(cls, settings: Mapping[str, Any], method: Method | None = None) -> Model:
        """An untrained model. A method with parts from outside everlearn must be given."""
        threshold = dict(own) if isinstance(own := settings["threshold"], list) else own
        method = presets.rebuild(settings["method"]) if method is None else presets.untrained(method)
        if method.settings() != settings["method"]:
            raise EverlearnError(f"The model was made with {settings['method']}, not with {method.settings()}.")
        max_rows, seed, kinds, target = itemgetter("max_rows", "seed", "kinds", "target")(settings)
        model = cls(method, max_rows, seed, kinds, threshold, target, *map(settings.get, ("task", "time", "entities")))
        model.preset = settings["preset"]
        return model

    @classmethod
    def from_state(cls, state: State, method: Method | None = None) -> Model:
        """A model that carries on exactly where `state` was taken."""
        model = cls.from_settings(state["settings"], method)
        model.schema.encoder.veiled |= state["shared"]
        model.schema.restore(state)
        model.schema.entities.history = state["history"] and EntityHistory.from_state(state["history"])
        model.method.restore(state["method"])
        model.monitor.restore(state["monitor"])
        if state["traffic"]:
            model.monitor.traffic.restore(state["traffic"])
        model.opening = None if state["opening"] is None else Opening(**copy.deepcopy(state["opening"]))
        model.bookkeeping, model.shared = Bookkeeping(**state["bookkeeping"]), state["shared"]
        return model

    @classmethod
    def load(cls, path: str | os.PathLike[str], method: Method | None = None, adopt: bool = False) -> Model:
        """Read a model file and its server's log. To `adopt` is to take the lessons logged for other models too."""
        return model_file.load(cls, Path(path), method, adopt)

    @reads
    def __reduce__(self) -> tuple[Any, ...]:
        # Copies go through the saved state, so they never carry scratch space. It is read once the lock is gone.
        state = copy.deepcopy(self.state())
        return type(self).from_state, (state, self.method.untrained()), {"origins": dict(self.origins)}

    @reads
    def __deepcopy__(self, memo: dict[int, Any]) -> Model:
        twin = self.from_state(copy.deepcopy(self.state()), self.method)
        twin.origins = dict(self.origins)
        return twin

    def _require_any(self) -> None:
        if not self.has_rows:
            raise EverlearnError("The model has learned and observed nothing yet.")

    def _scorer(self, batch: Batch, scores: np.ndarray | None) -> Callable[[], np.ndarray]:
        return lambda: self.scores(batch) if scores is None else scores

    def _scoring_state(self) -> State:
        parts = {"method": self.method.state(), "monitor": self.monitor.state()}
        return self.schema.state() | parts | {"settings": self.settings(), "shared": self.shared}

    def _answer(self, batch: Batch, conclude: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        if not self.has_learned:
            why = ", so it gives only novelty, reasons and alerts" if self.has_rows else ""
            raise EverlearnError(f"The model has learned nothing yet{why}.")
        x, width = self.schema.known(batch), len(self.classes) or 2
        return self.method.scores_by_pieces(x, conclude) if len(x) else conclude(np.empty((0, width)))

    def _learn(self, batch: Batch) -> None:
        """The method hears of each new column and class just before its row."""
        schema = self.schema
        for rows in schema.learning(batch):
            if rows is None:
                if self.has_learned:
                    self.method.grow(schema.features.layout(len(schema.target)))
                continue
            x, y, width = rows.x, np.asarray(rows.y), len(schema.features.names)
            x = x if x.shape[1] == width else np.ascontiguousarray(x[:, :width])
            if rows.observed is not None and rows.observed.any():
                self.monitor.traffic.add(x if rows.observed.all() else x[rows.observed], schema.features)
            if rows.weights is None:
                self.method.learn(x, y)
            elif self.has_learned:
                self.method.learn_weighted(x, y, rows.weights)

    def _learn_opening(self, opening: Opening, batch: Batch, table: Any, labels: Any) -> None:
        if not len(batch):
            return None
        if not opening.labels and not opening.has_room(self.max_rows, len(table), len(table.names)):
            self.opening = None  # the first guess had all the rows that there is room for
            return self._learn(batch)
        schema, cut = self.schema, LEADING_ROWS - len(opening.labels)
        self._learn(head := batch.part(0, cut))
        due = opening.add(schema, table.part(slice(cut)), labels.take(slice(cut)), head)
        if not opening.has_room(self.max_rows):
            self.opening, due = None, True
        if cut < len(batch):
            rest = batch.part(cut, len(batch))
            later = slice(cut, None)
            self._guess_again(
                opening, (table.part(later), labels.take(later), rest.weights, schema.past(rest), rest.observed)
            )
            if self.schema is schema:
                self._learn(rest)
        elif due:
            self._guess_again(opening)

    def _guess_again(self, opening: Opening, later: Rows | None = None) -> None:
        """If the guess changes, learn the kept rows anew, and then the `later` ones."""
        if revised := opening.second_guess(self.schema, later):
            self.schema, batches = revised
            self.method, self.monitor.traffic = self.method.untrained(), self.monitor.traffic.emptied()
            self.method.start(self.seed, self.max_rows)
            for batch in batches:
                self._learn(batch)


def _count(name: str, value: Any) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not 0 <= int(value) < 2**63:
        raise EverlearnError(f"{name} must be a whole number from 0 up, not {value!r}.")
    return int(value)
