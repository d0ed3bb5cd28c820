"""The time and entity columns that a user has named, and the history that is kept by them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from everlearn.errors import EverlearnError
from everlearn.features.entities.events import Events, events_of
from everlearn.features.entities.history import EntityHistory, Entry
from everlearn.features.entities.plan import Plan, checked_history, plan_for
from everlearn.tables.encoder import Encoder
from everlearn.tables.limits import LEADING_ROWS
from everlearn.tables.names import find, listed, quoted, unique_names
from everlearn.tables.table import Table


class Entities:
    """False if none are named. While it `is_open`, no label has been learned, and the history may start anew."""

    def __init__(self, time: object = None, names: object = None) -> None:
        self.time, self.names = checked_history(time, names)
        self.history: EntityHistory | None = None  # from its first rows on

    def __bool__(self) -> bool:
        return bool(self.names)

    @property
    def columns(self) -> list[str]:
        """The time and the entities, if a history is kept."""
        return [self.time, *self.names] if self.time is not None and self.names else []

    @property
    def rows(self) -> int:
        """How many rows the history has had."""
        return self.history.rows if self.history else 0

    def require_columns(self, names: Sequence[Any], remedy: str = "") -> None:
        """Refuse a table with these names if it lacks the time or an entity."""
        own = unique_names(names) if self else []
        if lacking := [name for name in self.columns if not find(name, own)]:
            text = f"X lacks {listed(lacking)}, which history goes by. It has {listed(own)}. {remedy}"
            raise EverlearnError(text.strip())

    def read(
        self, table: Table, encoder: Encoder, is_open: bool, labels: np.ndarray | None = None, are_classes: bool = False
    ) -> Entry:
        """The rows with their features. Changes nothing."""
        history, events = self._events(table, encoder, is_open)
        return history.read(events, labels, are_classes)._replace(restarts=self.history not in (None, history))

    def observe(self, table: Table, encoder: Encoder, is_open: bool) -> Entry:
        """Enter rows that have no label."""
        earlier, (self.history, events) = self.history, self._events(table, encoder, is_open)
        return self.history.observe(events)._replace(restarts=earlier not in (None, self.history))

    def start(self, plan: Plan) -> None:
        """Follow this plan from now on."""
        if not (self.history and self.history.plan == plan):
            self.history = EntityHistory(plan)

    def enter(self, entry: Entry | None, are_classes: bool = False) -> None:
        """Add rows that were read."""
        if entry and self.history:
            self.history.enter(entry, are_classes)

    def _events(self, table: Table, encoder: Encoder, is_open: bool) -> tuple[EntityHistory, Events]:
        """A history starts anew if it follows the label, or began with a few rows that had fewer columns."""
        history, kind_of = self.history, encoder.asked_kind
        if history is None or (is_open and history.plan.follows_no_feature(kind_of, table)):
            history = EntityHistory(plan_for(table, self.time or "", self.names, kind_of))
        elif is_open and history.rows < min(len(table), LEADING_ROWS):
            plan = plan_for(table, self.time or "", self.names, kind_of)
            if len(plan.keys + plan.numbers) > len(history.plan.keys + history.plan.numbers):
                history = EntityHistory(plan)
        events = events_of(table, history.plan, encoder)
        if history is not self.history and np.isnan(events.times).all():
            raise EverlearnError(f"Column {quoted(self.time)} is to give the time, but holds no date or number.")
        return history, events
