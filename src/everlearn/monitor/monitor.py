"""The part of a model that watches it."""

import copy
import math
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import polars as pl

from everlearn.batch import Batch
from everlearn.errors import EverlearnError
from everlearn.methods.base import SPREAD, VALUE, Method
from everlearn.methods.part import State
from everlearn.monitor.alerts import FEWEST_ABOVE, Alerts, AlertScores, check_rate
from everlearn.monitor.drift import drift
from everlearn.monitor.guard import Guard
from everlearn.monitor.intervals import A_LESSON, Calibration, check_coverage, misses_of, without_shock
from everlearn.monitor.kept import evenly
from everlearn.monitor.leaks import LeakWatch
from everlearn.monitor.novelty import Novelty
from everlearn.monitor.number_guard import NumberGuard
from everlearn.monitor.reasons import REASONS, Reasons
from everlearn.monitor.reliance import Reliance
from everlearn.monitor.traffic import Traffic
from everlearn.monitor.watch import Watch
from everlearn.schema import Schema
from everlearn.tables.limits import ENOUGH_ROWS, LEADING_ROWS
from everlearn.tables.names import listed
from everlearn.targets.labels import Label
from everlearn.targets.target import NO_LABEL

_FEW_ROWS = 100  # below which an interval also goes by how much the labels vary
_JUDGED_EVERY = 5  # of the rows that come alone; it shares no factor with the hours of a day or the days of a week
_JUDGED_SHARE = 16  # a method that refits is asked again once one in so many of its rows are new


class Monitor:
    """Holds what is saved for alerts, leaks and intervals. Novelty and reasons are derived on first use."""

    def __init__(self, max_rows: int | None = None) -> None:
        self.alerts, self.leaks, self.calibration = AlertScores(), LeakWatch(), Calibration()
        self.traffic = Traffic(max_rows)
        self.reliance: list[float] = []  # by slot; only in a shared copy, which has no rows to measure it on
        self._views: dict[Any, tuple[Any, Any]] = {}  # each beside what it was made of

    def watch(self, schema: Schema, method: Method) -> Watch:
        """For what goes by the traffic."""
        return Watch(schema, method, self.traffic, self._cached)

    def novelty(self, schema: Schema, method: Method, batch: Batch, scores: Callable[[], np.ndarray]) -> np.ndarray:
        """See `Model.novelty`. A few labelled rows say little of what is usual."""
        x, watch = schema.known(batch), self.watch(schema, method)
        found = [watch.outliers.scores(x)] if watch.goes_by_traffic else []
        if not found or (schema.target.rows >= LEADING_ROWS and len(method.memory()[1])):
            answers = scores()
            found.append(self._view(Novelty, schema, method).scores(x, answers))
        return np.min(found, axis=0)

    def odd_columns(self, schema: Schema, method: Method, batch: Batch) -> np.ndarray:
        """For each row, the columns in which it is most unusual."""
        watch = self.watch(schema, method)
        usual = watch.outliers if watch.goes_by_traffic else self._view(Novelty, schema, method)
        return usual.odd_columns(schema.known(batch), schema.features.reasons()[1], REASONS)

    def normal_class(self, schema: Schema, label: Label | None) -> int | None:
        """Its number. A model may have yet to meet it, if its few verdicts on traffic are all attacks."""
        if label is None:
            return None
        is_young = self.traffic.seen and schema.target.rows < LEADING_ROWS
        return schema.classes.number(label) if is_young else schema.classes.named(label)

    def raised(
        self,
        schema: Schema,
        method: Method,
        batch: Batch | None,
        scores: Callable[[], np.ndarray],
        normal: Label | None,
        rate: float,
    ) -> Alerts:
        """See `Model.risks`."""
        check_rate(rate)
        watch, classes = self.watch(schema, method), schema.classes
        if normal is None and len(classes):
            raise EverlearnError(
                f"Alerts need to know which class is normal. The classes are {listed(classes.labels)}."
            )
        if batch is not None and watch.can_alert(rate):
            number = self.normal_class(schema, normal)
            risk = watch.risk(number).rate(schema.known(batch)).risk
            return Alerts(risk, risk > watch.threshold(number, rate))
        if normal is None or not len(classes):
            raise EverlearnError(
                f"A false-alarm rate of {rate:g} needs {math.ceil(FEWEST_ABOVE / rate):,} observed rows, and the model "
                f"keeps {len(self.traffic):,}. Observe more, or ask for a higher rate."
            )

        def novelty() -> np.ndarray:
            if batch is None:
                raise EverlearnError("The model has known only one class, so its alerts need the rows: pass `batch`.")
            return self.novelty(schema, method, batch, scores)

        return self.alerts.flags(classes, scores(), normal, rate, novelty)

    def drift(self, schema: Schema, method: Method, x: np.ndarray) -> pl.DataFrame:
        """See `Model.drift`."""
        reliance = self._view(_reliance, schema, method) if len(schema.target) else [0.0] * len(schema.encoder.used)
        return drift(self.watch(schema, method).reference(), x, schema, reliance)

    def reasons(
        self, schema: Schema, method: Method, batch: Batch, probabilities: np.ndarray, places: np.ndarray
    ) -> np.ndarray:
        """See `Model.reasons`. `places` are those of the rows' answers."""
        if schema.predicts_numbers:
            return self._view(Reasons, schema, method).columns(schema.known(batch), places, probabilities[:, VALUE])
        if len(schema.target) == 1:  # its answer never moves, so all that can be said of a row is what is odd about it
            return self.odd_columns(schema, method, batch)
        own = probabilities[np.arange(len(places)), places]
        return self._view(Reasons, schema, method).columns(schema.known(batch), schema.classes.order[places], own)

    def intervals(self, schema: Schema, method: Method, scores: np.ndarray, coverage: float) -> np.ndarray:
        """See `Model.intervals`."""
        floor = schema.numbers.floor
        check_coverage(coverage)
        known = self.calibration.misses
        first = known if len(known) else self._view(_held_misses, schema, method)
        rows, spreads = schema.target.rows, scores[:, SPREAD]
        if rows < _FEW_ROWS and len(numbers := method.memory()[0][:, 0]):  # which a method may know by heart
            spreads = np.maximum(spreads, numbers.std() / 2 if rows > 2 else np.abs(scores[:, VALUE]))
        ends = scores[:, VALUE, None] + self.calibration.reaches(spreads, coverage, first, rows)
        ends[:, 0] = np.maximum(ends[:, 0], np.minimum(scores[:, VALUE], floor))
        return ends

    def judge(self, schema: Schema, method: Method, batch: Batch) -> None:
        """Predict some of the rows with numbers that are about to be learned. Where that takes a refit, it is rare."""
        calibration, known, rows = self.calibration, schema.target.rows, np.flatnonzero(np.asarray(batch.y) != NO_LABEL)
        rows = rows if batch.weights is None else rows[batch.weights[rows] > 0]
        if len(rows) == 1 and known and not method.refits:
            return self.judge_one(method, schema.known(batch)[rows])
        calibration.unjudged += len(rows)
        is_due = calibration.unjudged * _JUDGED_SHARE >= known and (len(rows) >= ENOUGH_ROWS or known >= LEADING_ROWS)
        if len(rows) and known and (is_due or not method.refits):
            x = schema.known(replace(batch, x=batch.x[rows[evenly(len(rows), A_LESSON)]]))
            calibration.add(misses_of(method.scores(x), x[:, 0]))
            calibration.unjudged *= len(rows) < ENOUGH_ROWS and bool(calibration.waiting)

    def judge_one(self, method: Method, x: np.ndarray) -> None:
        """The same for a row that comes alone. Only some are worth the time, and none is worth a refit."""
        calibration = self.calibration
        calibration.unjudged += 1
        if calibration.unjudged >= _JUDGED_EVERY and not method.refits:
            value, spread = method.scores(x)[0].tolist()
            calibration.add_one(x.item(0) - value, spread)
            calibration.unjudged = 0

    def guard(self, schema: Schema, method: Method, witnesses: State | None = None) -> Guard:
        """One that judges updates by this model, which must learn no more."""
        if schema.predicts_numbers:
            return NumberGuard(schema, method, witnesses, self.calibration.usual_error())
        return Guard(schema, method, witnesses)

    def leans_on(self, schema: Schema, method: Method, slots: Sequence[int]) -> bool:
        """See `Model.leans_on`."""
        if not len(schema.target):  # its novelty goes by all columns alike
            return False
        if self.reliance:
            return sum(self.reliance[slot] for slot in slots) >= 1
        return self._view(Reliance, schema, method).on(slots) >= 1

    def shed_rows(self, schema: Schema, method: Method) -> None:
        """Drop all cells, and work out what needs the method's rows while it still has them."""
        self.leaks.shed_cells(schema)
        self.traffic = Traffic()
        if schema.predicts_numbers and not len(self.calibration.misses):
            self.calibration.misses = _held_misses(method, schema)
        self.reliance = self.reliance or _reliance(method, schema)

    def refresh(self) -> None:
        """Hear that the method has changed without a new row."""
        self._views.clear()

    def state(self) -> State:
        """Plain data."""
        kept = {"alerts": dict(vars(self.alerts)), "calibration": asdict(self.calibration)}
        return kept | {"leaks": self.leaks.state(), "reliance": self.reliance}

    def restore(self, state: State) -> None:
        """Take over a state."""
        self.alerts, self.leaks = AlertScores(**state["alerts"]), LeakWatch(**state["leaks"])
        self.reliance, self.calibration = list(state["reliance"]), Calibration(**copy.deepcopy(state["calibration"]))

    def _view[View](self, build: Callable[..., View], schema: Schema, method: Method) -> View:
        key = int(schema.target.counts.sum()), len(schema.features), schema.first_revision
        return self._cached(build, key, lambda: build(method, schema))

    def _cached[View](self, name: Any, key: Any, build: Callable[[], View]) -> View:
        if (found := self._views.get(name)) is None or found[0] != key:
            found = self._views[name] = key, build()
        return found[1]


def _reliance(method: Method, schema: Schema) -> list[float]:
    return Reliance(method, schema).on_each()


def _held_misses(method: Method, schema: Schema) -> np.ndarray:
    """A method that follows its last rows may be far off for old ones, which says little about the next."""
    x = np.array(method.held_out()[0])
    misses = misses_of(method.scores(x), x[:, 0]) if len(x) else np.zeros((0, 2), np.float32)
    return without_shock(misses) if schema.target.rows >= LEADING_ROWS else misses
