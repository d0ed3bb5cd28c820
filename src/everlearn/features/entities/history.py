"""The history itself: tallies of all rows up to some time, and the latest rows one by one.

Those can still be put in order, so a row that comes a little late gets exactly the features of its own time.
"""

from dataclasses import asdict
from typing import Any, NamedTuple

import numpy as np

from everlearn.features.entities.entered import Entered
from everlearn.features.entities.events import Events
from everlearn.features.entities.key_table import ABSENT, KeyTable
from everlearn.features.entities.plan import SPANS, Plan
from everlearn.features.entities.tallies import COARSE
from everlearn.features.entities.tracks import Tracks
from everlearn.tables.limits import LEADING_ROWS, RECENT_ROWS
from everlearn.tables.names import listed, quoted
from everlearn.tables.times import DAY

_SLACK = RECENT_ROWS // 8  # rows are tallied in lots, as a call costs as much as hundreds of rows
_NO_FEATURES = np.empty((0, 0), np.float32)
# The labels of a first lesson are taken to have come this late, or the model could not learn what earlier ones are
# worth. Both are on the slow side, since a model that expects fresher labels than it gets trusts them too much.
_LEAST_DELAY, _DELAY_SHARE = 7 * DAY, 1 / 4  # the second is of the time that the lesson covers
_LEAP = 300 * DAY  # a clock that goes this far ahead may have the wrong year


class Entry(NamedTuple):
    """Rows with their features, ready to be entered."""

    plan: Plan
    events: Events
    features: np.ndarray  # float32, (rows, features)
    late: int = 0  # rows that got only part of their history
    restarts: bool = False  # whether its plan replaces another, whose rows are then lost

    def findings(self) -> list[str]:
        """What the user should hear of these rows."""
        plan, events, found = self.plan, self.events, []
        if timeless := int(np.isnan(events.times).sum()):
            found.append(f"rows with no time in {quoted(plan.time)} have no history ({timeless:,} here)")
        if self.late:
            found.append(
                f"rows that were learned before, or are older than the latest by {quoted(plan.time)}, get only the "
                f"history of the rows that come with them ({self.late:,} here). Observe rows as they come, and join "
                "files that cover the same time"
            )
        if len(events.times) >= LEADING_ROWS:
            filled = [*events.keys.any(axis=1), *~np.isnan(events.numbers).all(axis=1)]
            if empty := [name for name, own in zip(plan.keys + plan.numbers, filled, strict=True) if not own]:
                found.append(f"the history follows {listed(empty)}, in which these rows have no value")
        if self.restarts:
            found.append("the history starts anew, as the rows observed so far had other columns than these")
        return found

    def sentences(self) -> list[str]:
        """The same, each standing alone."""
        return [f"{text[0].upper()}{text[1:]}." for text in self.findings()]


class EntityHistory:
    """`read` gives rows their features and changes nothing. `enter` adds them, each once."""

    def __init__(self, plan: Plan) -> None:
        self.plan, self._tracks, self._recent = plan, Tracks(plan), Events.none(plan)
        self._entered = Entered(self._tracks.width)
        self.rows = self._label_rows = 0  # that have been entered, and that have been with a label
        self._latest = -np.inf  # the time of the last row that was entered
        self._first, self._settled = np.inf, -np.inf  # the times of the first row, and of the last in the tallies
        self._leap = [-np.inf, 0]  # the time from which the clock last leapt, and the rows up to then
        self._class_rows: list[int] = []  # among the first labels
        self._usual: int | None = None  # the class that labels are compared with; None for numbers

    def read(self, events: Events, labels: np.ndarray | None = None, are_classes: bool = False) -> Entry:
        """Each row's features, from earlier rows and the labels that have been entered. A row that waits keeps its.

        `labels` make the rows a lesson, with NaN for a row that has none.
        """
        events = self._told_apart(events, is_lesson=labels is not None)
        entry = self._read(events, labels if not self._label_rows else None, are_classes)
        return entry if labels is None else entry._replace(events=events._replace(labels=labels))

    def enter(self, entry: Entry, are_classes: bool = False) -> None:
        """Add the rows that are new, and the labels that are."""
        events, features = entry.events, entry.features
        if len(timed := np.flatnonzero(~np.isnan(events.times))) < len(features):
            events, features = events.take(timed), features[timed]
        if not len(timed):
            return
        self._take_back_leap(events.times)
        is_new = ~self._entered.known(events, self._settled)
        is_told = self._entered.add(events, features)
        self._label_rows += int(is_told.sum())
        if are_classes:
            self._choose_usual(events.labels[is_told].astype(np.intp))
        if (is_told & ~is_new).any():
            self._label(events.take(np.flatnonzero(is_told & ~is_new)))
        if is_new.any():
            self._add(events if is_new.all() else events.take(np.flatnonzero(is_new)))

    def observe(self, events: Events) -> Entry:
        """`enter(read(events))`. Where many rows are all new and on time, one pass does both."""
        events = self._told_apart(events)
        is_plain = len(events.times) > RECENT_ROWS and (events.times >= self._settled).all()
        if not is_plain or self._entered.known(events, self._settled).any():
            self.enter(entry := self._read(events))
            return entry
        features = np.full((len(events.times), self._tracks.width), np.nan, np.float32)
        self._add(events, features)
        self._entered.add(events, features)
        return Entry(self.plan, events, features)

    def state(self) -> dict[str, Any]:
        """Plain data."""
        clock = np.array([self._first, self._latest, self._settled, *self._leap])
        parts = {"tracks": self._tracks.state(), "recent": self._recent._asdict(), "entered": self._entered.state()}
        counts = {
            "rows": self.rows,
            "label_rows": self._label_rows,
            "class_rows": self._class_rows,
            "usual": self._usual,
        }
        return {"plan": asdict(self.plan), "clock": clock} | parts | counts

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> EntityHistory:
        """One that shares nothing with the state."""
        history = cls(Plan(**state["plan"]))
        history._first, history._latest, history._settled, *history._leap = state["clock"].tolist()
        history._tracks.restore(state["tracks"])
        history._recent = Events(**{name: np.array(own) for name, own in state["recent"].items()})
        history._entered.restore(state["entered"])
        history.rows, history._class_rows, history._usual = state["rows"], list(state["class_rows"]), state["usual"]
        history._label_rows = state["label_rows"]
        return history

    def emptied(self) -> EntityHistory:
        """One that makes the same features, and has had no row."""
        twin = EntityHistory(self.plan)
        twin._class_rows, twin._usual = list(self._class_rows), self._usual
        return twin

    def _read(self, events: Events, first_labels: np.ndarray | None = None, are_classes: bool = False) -> Entry:
        features = np.full((len(events.times), self._tracks.width), np.nan, np.float32)
        is_timed = ~np.isnan(events.times)
        is_new = is_timed & ~self._entered.known(events, self._settled)
        is_open = is_timed & ~self._entered.recall(events, features)
        is_on_time = is_new & (events.times >= self._settled)
        if is_on_time.any():
            own, delay = (events, 0.0) if first_labels is None else _as_if_told(events, first_labels, are_classes)
            known = _valued(self._concerning(events), self._usual)
            _describe(self._tracks, known, own, is_new, is_on_time, features, delay)
        if not (is_alone := is_open & ~is_on_time).any():
            return Entry(self.plan, events, features)
        _describe(Tracks(self.plan), Events.none(self.plan), events, is_timed, is_alone, features)
        if (start := np.nanmin(events.times)) <= self._first:
            return Entry(self.plan, events, features)
        for column, span in self._tracks.spans():  # what reaches back before these rows is unknown, rather than small
            features[is_alone & (events.times < start + span), column] = np.nan
        return Entry(self.plan, events, features, int(is_alone.sum()))

    def _told_apart(self, events: Events, is_lesson: bool = False) -> Events:
        start = np.fmin.reduce(events.times)
        goes_on = start == self._latest and start % 1 == 0 and start % COARSE != 0
        return self._entered.told_apart(events, goes_on, is_lesson)

    def _concerning(self, events: Events) -> Events:
        """The recent rows that share an entity with these."""
        recent = self._recent
        if len(events.times) > _SLACK:
            return recent
        (wanted := KeyTable(np.zeros(0))).add(events.keys[: len(self.plan.entities)].ravel())
        places = wanted.find((own := recent.keys[: len(self.plan.entities)]).ravel())
        return recent.take(np.flatnonzero((places != ABSENT).reshape(own.shape).any(axis=0)))

    def _choose_usual(self, classes: np.ndarray) -> None:
        """It is soon fixed, and changes only for a clear lead, since the features that were made keep the old one."""
        if len(classes) and sum(self._class_rows) < LEADING_ROWS:
            rows = np.bincount(classes, minlength=len(self._class_rows))
            rows[: len(self._class_rows)] += np.array(self._class_rows, np.int64)
            self._class_rows = rows.tolist()
            if self._usual is None or rows.max() > 2 * rows[self._usual]:
                self._usual = int(rows.argmax())

    def _label(self, events: Events) -> None:
        (recent := KeyTable(np.zeros(0))).add(self._recent.digests)
        is_recent = (places := recent.find(events.digests)) != ABSENT
        self._recent.labels[places[is_recent]] = events.labels[is_recent]
        if not is_recent.all():
            self._tracks.count_labels(_valued(events.take(np.flatnonzero(~is_recent)), self._usual))

    def _add(self, events: Events, features: np.ndarray = _NO_FEATURES) -> None:
        """If there is room for the rows' `features`, they are written too."""
        recent, order = self._recent.merged(events)
        outputs = order - len(self._recent.times) if len(features) else np.full(len(order), -1)
        times, self.rows = recent.times, self.rows + len(events.times)
        cut = len(times) - RECENT_ROWS if len(times) > RECENT_ROWS + _SLACK else 0
        cut, self._first = max(cut, int(times.searchsorted(self._settled))), min(self._first, float(times[0]))
        self._latest = float(events.times[-1])
        if cut:
            if times[cut - 1] % COARSE == 0:  # such rows must not see each other
                cut = int(times.searchsorted(times[cut - 1], "right"))
            moments = np.maximum(np.append(self._settled, times[:cut]), self._settled)
            if len(leaps := np.flatnonzero(moments[1:] > moments[:-1] + _LEAP)):
                self._leap = [moments[leaps[-1]], self.rows - len(times) + leaps[-1]]
            self._tracks.count(_valued(recent.part(slice(cut)), self._usual), outputs[:cut], features)
            recent, self._settled = recent.part(slice(cut, None)), float(moments[-1])
        if len(features):
            self._tracks.describe(_valued(recent, self._usual), outputs[cut:], features)
        self._recent = recent

    def _take_back_leap(self, times: np.ndarray) -> None:
        """If rows go on from where the clock leapt, the leap was a fault. Unless it is undone, all would be late."""
        before, rows = self._leap
        if self.rows < 2 * rows and before < np.median(times) < (end := before + SPANS["month"]):
            self._tracks.drop_after(end)
            self._entered.drop_after(end)
            self._recent, self._settled, self._leap = Events.none(self.plan), before, [-np.inf, 0]


def _valued(events: Events, usual: int | None) -> Events:
    """With each class as 0 if it is the usual one, and else as 1."""
    return events if usual is None else events._replace(labels=np.minimum(np.abs(events.labels - usual), 1))


def _as_if_told(events: Events, labels: np.ndarray, are_classes: bool) -> tuple[Events, float]:
    """A first lesson with its labels, and the delay after which they count."""
    told = labels[~np.isnan(labels + events.times)]
    usual = int(np.bincount(told.astype(np.intp)).argmax()) if are_classes and len(told) else None
    first, last = np.nanquantile(events.times, [0.01, 0.99])  # without the odd wrong date
    return _valued(events._replace(labels=labels), usual), max(_DELAY_SHARE * (last - first), _LEAST_DELAY)


def _describe(
    tracks: Tracks,
    known: Events,
    events: Events,
    counted: np.ndarray,
    wanted: np.ndarray,
    features: np.ndarray,
    delay: float = 0,
) -> None:
    """Write the features of the `wanted` rows, which come after the tracks, among the `known` and `counted` ones."""
    rows = np.flatnonzero(counted)
    run, order = known.merged(events if len(rows) == len(counted) else events.take(rows))
    outputs = np.concatenate([np.full(len(known.times), -1), np.where(wanted[rows], rows, -1)])
    tracks.describe(run, outputs[order], features, delay)
