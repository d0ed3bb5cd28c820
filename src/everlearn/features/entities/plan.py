"""Which columns a history follows, and the features that it makes of them. It is settled by the first rows."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

import numpy as np

from everlearn.errors import EverlearnError
from everlearn.features.entities.key_table import NO_KEY
from everlearn.features.entities.keys import keys_of
from everlearn.tables import cells, kinds
from everlearn.tables.distinct import distinct
from everlearn.tables.guess import guess_kind, words_of
from everlearn.tables.limits import ENOUGH_ROWS, LEADING_ROWS, MAX_ENTITIES
from everlearn.tables.names import find, fold, listed, quoted, tidy, unique_names
from everlearn.tables.table import Table, as_list
from everlearn.tables.times import DAY, SHEET_DAYS

# In seconds. A row's weight falls by a factor of e in each span, so a steady stream counts as in a window of that span.
SPANS = {"second": 1, "minute": 60, "hour": 3_600, "day": DAY, "week": 7 * DAY, "month": 30 * DAY, "year": 365 * DAY}
ENTITY_SPANS = "second", "minute", "hour", "day", "week"
PAIR_SPANS = "minute", "hour", "day"
DISTINCT_SPANS = "minute", "hour", "day"
NUMBER_SPAN = "month"
LABEL_SPANS = "day", "week", "month", "year"
_MOST_PAIRS = 6  # two addresses and two ports make five
_MOST_COMPARED = 12  # numbers times entities. A table of 80 numbers would otherwise bury its own columns
_PORT = re.compile(r"(.* )?(port|[sd]port|(src|dst|dest)port|[sd]p|(orig|resp) p)( number)?")
_ADDRESS = re.compile(r"(.* )?(src|dst|dest|destination|ip|[sd]a|(src|dst)(ip|addr)|addr|address|host|(orig|resp) h)")
_KEY = re.compile(r".* id|(user|customer|client|card|account|device|terminal|merchant|machine)( ?(name|number|no))?")
_ADDRESSES = kinds.ADDRESS, kinds.IGNORED_ADDRESS
_LEFT_OUT = kinds.IGNORED, kinds.TARGET, kinds.WEIGHT

KindOf = Callable[[str], str | None]  # the kind that the user has given a column


class Subject(NamedTuple):
    """An entity, or a pair of keys, whose rows are followed."""

    members: tuple[int, ...]  # places in `Plan.keys`
    counts: tuple[str, ...]  # spans
    pairs: tuple[int, ...] = ()  # places in `Plan.pairs`, of those whose other members are counted
    numbers: int = 0  # how many of `Plan.numbers` it compares
    labels: tuple[str, ...] = ()  # spans


@dataclass
class Plan:
    """Its fields are JSON values."""

    time: str
    time_kind: str
    in_seconds: bool  # otherwise its numbers are a spreadsheet's days
    entities: list[str]
    partners: list[str]  # further addresses and ports
    numbers: list[str]

    @property
    def keys(self) -> list[str]:
        """The columns that are read as keys."""
        return self.entities + self.partners

    @cached_property
    def pairs(self) -> list[tuple[int, int]]:
        """An entity and another key. Those with the first entity come first."""
        return [pair for pair in combinations(range(len(self.keys)), 2) if pair[0] < len(self.entities)][:_MOST_PAIRS]

    @cached_property
    def subjects(self) -> list[Subject]:
        """The pairs, and then the entities."""
        entities = range(len(self.entities))
        found = [Subject(pair, PAIR_SPANS, labels=LABEL_SPANS * (pair[1] in entities)) for pair in self.pairs]
        for entity in entities:
            pairs = tuple(place for place, pair in enumerate(self.pairs) if entity in pair)
            found.append(Subject((entity,), ENTITY_SPANS, pairs, len(self.numbers), LABEL_SPANS))
        return found

    def names(self, of_numbers: bool) -> list[str]:
        """The features in words, for a model that predicts classes or numbers."""
        found, label = [], "mean label" if of_numbers else "share of rarer labels"
        for subject in self.subjects:
            own = "this " + " and ".join(self.keys[member] for member in subject.members)
            others = [self.keys[sum(self.pairs[pair]) - subject.members[0]] for pair in subject.pairs]
            found += [f"seconds since the last row of {own}", f"unevenness of the gaps between rows of {own}"]
            found += [f"rows of {own} in the last {span}" for span in subject.counts]
            found += [f"distinct {other} of {own} in the last {span}" for other in others for span in DISTINCT_SPANS]
            found += [f"{number} over the usual of {own}" for number in self.numbers[: subject.numbers]]
            found += [f"{label} of {own} in its last labelled {span}" for span in subject.labels]
        return found

    def follows_no_feature(self, kind_of: KindOf, table: Table) -> bool:
        """Whether it follows a column that the user leaves out, or that so many rows would not lack by chance."""
        names = unique_names(table.names) if len(table) >= ENOUGH_ROWS else self.partners + self.numbers
        return any(kind_of(own) in _LEFT_OUT or not find(own, names) for own in self.partners + self.numbers)


def checked_history(time: object, entities: object) -> tuple[str | None, list[str]]:
    """A user's names of the time column and the entity columns, tidied."""
    given = [] if entities is None else entities if isinstance(entities, list | tuple) else [entities]
    if odd := [name for name in [time, *given] if not isinstance(name, str | int | None)] or given.count(None):
        raise EverlearnError(f"time takes a column's name, and entities a list of names, not {quoted(odd)}.")
    time, names = None if time is None else tidy(str(time)), [tidy(str(name)) for name in given]
    if names and time is None:
        raise EverlearnError("Entities need a time column: give --time COL, or time= in Python.")
    if len(set(map(fold, [time or "", *names]))) <= len(names):
        raise EverlearnError(f"The time and the entities must be different columns, not {listed([time, *names])}.")
    if len(names) > MAX_ENTITIES:
        raise EverlearnError(f"There are {len(names)} entities; the limit is {MAX_ENTITIES}.")
    return time, names


def plan_for(table: Table, time: str, entities: Sequence[str], kind_of: KindOf) -> Plan:
    """By a model's first rows."""
    table, names = table.part(slice(LEADING_ROWS)), unique_names(table.names)
    if lacking := [name for name in (time, *entities) if not find(name, names)]:
        raise EverlearnError(f"There is no column {listed(lacking)}. The columns are {listed(names, 200)}.")
    if taken := [name for name in (time, *entities) if kind_of(name) in (kinds.TARGET, kinds.WEIGHT)]:
        raise EverlearnError(f"Column {quoted(taken[0])} is the {kind_of(taken[0])}, so history cannot go by it.")
    places, named = {name: at for at, name in enumerate(names)}, [find(own, names) or own for own in (time, *entities)]
    guessed = {name: guess_kind(name, table, at, rich=True) for name, at in places.items()}
    others = {name: kind_of(name) or guessed[name] for name in sorted(names, key=fold) if name not in named}
    others = {name: kind for name, kind in others.items() if kind not in _LEFT_OUT}
    partners = [name for name, kind in others.items() if _is_address(name, kind)]
    partners += [name for name in others if _PORT.fullmatch(words_of(name)) and name not in partners]
    numbers = [name for name, kind in others.items() if kind == kinds.NUMBER and name not in partners]
    partners = [
        name for name in partners if len(table) < ENOUGH_ROWS or _is_telling(keys_of(name, table.cells(places[name])))
    ]
    variety = {name: len(distinct(table.cells(places[name]))[0]) for name in numbers}
    numbers = [name for name in numbers if variety[name] > 2 or len(table) < ENOUGH_ROWS]  # a flag has no usual size
    numbers = sorted(numbers, key=lambda name: -variety[name])[: _MOST_COMPARED // len(entities)]
    kind = next((own for own in (kind_of(time), guessed[named[0]]) if own in kinds.TIMES), None)
    in_days = kind is not None and _are_sheet_days(table, places[named[0]])
    room = max(_MOST_PAIRS + 1 - len(entities), 0)
    return Plan(time, kind or kinds.TIME, not in_days, list(entities), partners[:room], numbers)


def likely_history(table: Table, kind_of: KindOf) -> tuple[str, list[str]] | None:
    """A time column, and the addresses and keys whose values recur, if the table has both."""
    table, names = table.part(slice(LEADING_ROWS)), unique_names(table.names)
    guessed = {name: kind_of(name) or guess_kind(name, table, at, rich=True) for at, name in enumerate(names)}
    times, entities = [name for name, kind in guessed.items() if kind in (*kinds.TIMES, kinds.IGNORED_TIME)], []
    for at, name in enumerate(names) if times else ():
        is_key = guessed[name] in (kinds.CATEGORY, kinds.IDENTIFIER, kinds.NUMBER) and _KEY.fullmatch(words_of(name))
        if guessed[name] in _ADDRESSES or (is_key and 1 < len(distinct(table.cells(at))[0]) < len(table)):
            entities.append(name)
    return (times[0], entities[:MAX_ENTITIES]) if entities else None


def is_steady(feature: str) -> bool:
    """Whether a feature of this name is about the same from a history's second hour on, and needs no label."""
    return not feature.endswith(LABEL_SPANS)


def counts_rows(feature: str) -> bool:
    """Whether a feature of this name does."""
    return feature.startswith("rows of")


def suspicious_side(feature: str) -> int:
    """1 if only high values of a feature of this name suggest an attack, -1 if only low ones do, and else 0."""
    return (
        1 if feature.startswith(("rows of", "distinct")) else -1 if feature.startswith(("seconds", "unevenness")) else 0
    )


def _is_telling(keys: np.ndarray) -> bool:
    """Whether a partner is there in a fair share of the rows, and not always the same."""
    return len(np.unique(given := keys[keys != NO_KEY])) > 1 and 4 * len(given) >= len(keys)


def _is_address(name: str, kind: str | None) -> bool:
    return kind in _ADDRESSES or bool(_ADDRESS.fullmatch(words_of(name)))


def _are_sheet_days(table: Table, position: int) -> bool:
    numbers = [cells.number(own) for own in as_list(table.cells(position)) if kinds.kind_of(own) == kinds.NUMBER]
    return 2 * sum(SHEET_DAYS[0] <= number <= SHEET_DAYS[1] for number in numbers) > len(table)
