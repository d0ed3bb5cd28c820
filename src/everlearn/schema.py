"""The encoder, the features and the target as one: all that it takes to turn rows into batches, with no method."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import compress, groupby
from operator import is_
from typing import Any

import numpy as np
import polars as pl

from everlearn.batch import Batch
from everlearn.errors import EverlearnError
from everlearn.features.entities.entities import Entities
from everlearn.features.entities.history import Entry
from everlearn.features.stage import FeatureStage
from everlearn.tables.column import UNSEEN, Change
from everlearn.tables.containers import is_one_dict
from everlearn.tables.encoder import Encoded, Encoder
from everlearn.tables.kinds import CATEGORY, TARGET, WEIGHT
from everlearn.tables.limits import MAX_CATEGORIES
from everlearn.tables.names import find, quoted, unique_names
from everlearn.tables.table import Table
from everlearn.tables.texts import Texts
from everlearn.targets.classes import Classes
from everlearn.targets.labels import label_series
from everlearn.targets.numbers import Numbers
from everlearn.targets.target import CLASS, NO_LABEL, NUMBER
from everlearn.targets.weights import checked_weights


class Schema:
    """Encoding only reads a schema. A batch lists the changes that its rows bring, and learning it applies them.

    A rich schema is for methods that take all kinds. It uses times and text unasked, and has more codes for categories.
    """

    def __init__(
        self,
        kinds: Mapping[str, str],
        rich: bool = False,
        first_revision: int = 0,
        task: str | None = None,
        entities: Entities | None = None,
    ) -> None:
        self.encoder, self.features = Encoder(kinds), FeatureStage()
        self.entities = Entities() if entities is None else entities
        self.encoder.keys = self.entities.names
        self.choose(task, rich)
        self.target_column: str | None = None  # where files have their labels
        self.weight_column: str | None = None  # and their weights, if they have any
        self.revision = self.first_revision = first_revision  # goes up with each change; it is not saved
        self._predicted: tuple[int, tuple[Any, ...], np.ndarray | None] = -1, (), None  # the last dict's, and its x

    def choose(self, task: str | None, rich: bool) -> None:
        """Say what is predicted, before any label is learned. None stands for classes that nobody has asked for."""
        self.task, self.encoder.rich = task, rich
        self.target: Classes | Numbers = Numbers() if task == NUMBER else Classes(insisted=task == CLASS)
        self._lay_out()

    @property
    def starts(self) -> np.ndarray:
        """The first feature of each used column, for kernels."""
        return self.features.start_array

    @property
    def predicts_numbers(self) -> bool:
        """Whether the target is a number."""
        return self.task == NUMBER

    @property
    def classes(self) -> Classes:
        """The target, for what only makes sense of classes."""
        if isinstance(target := self.target, Classes):
            return target
        raise EverlearnError("This model predicts a number, so it has no classes, probabilities or alerts.")

    @property
    def numbers(self) -> Numbers:
        """The target, for what only makes sense of a number."""
        if isinstance(target := self.target, Numbers):
            return target
        raise EverlearnError("This model predicts classes, so it has no intervals. It has probabilities.")

    def name_target(self, name: str) -> None:
        """Name the column that holds the labels in files. It is never a feature."""
        self.target_column = self._named(TARGET, self.target_column, name)

    def name_weight(self, name: str) -> None:
        """Name the column that holds the rows' weights in files. It is never a feature."""
        self.weight_column = self._named(WEIGHT, self.weight_column, name)

    def declare(self, name: str, kind: str) -> None:
        """Take a kind from the user. Until a label is learned, it may overrule what observed rows have settled."""
        column = self.encoder.column(find(name, self.encoder.columns) or name)
        if column.slot is not None and column.kind != kind and not (len(self.target) or self.encoder.asked_kind(name)):
            self.encoder.drop(column)
            self.revision = self.first_revision = self.revision + 1
            self._lay_out()
        self.encoder.declare(name, kind)

    def encode(
        self,
        data: Any,
        labels: Any = None,
        weights: Any = None,
        past: np.ndarray | None = None,
        observed: np.ndarray | None = None,
    ) -> Batch:
        """Rows in any container, to be scored or, given labels, also learned.

        A row with no label brings nothing, unless it is among the `observed`. `past` has the rows' features of history,
        if they have been entered already.
        """
        if labels is None:
            data = self.encoder.table(data, learning=False) if self.entities else data
            values, texts, _, bad_cells = self.encoder.encode(data)
            entry = self.entities.read(data, self.encoder, False) if self.entities.history and len(data) else None
            x = self._features(values, texts, (), entry.features if entry else None)
            return Batch(x, None, self.revision, (), bad_cells, None, None, entry)
        data = data if is_one_dict(data) and not self.entities else self.encoder.table(data, learning=True)
        labels = self.target.read(labels)
        y, classes = self.target.encode(labels)
        if len(y) != len(data):
            raise EverlearnError(f"There are {len(data):,} rows but {len(y):,} labels.")
        plain, entry = weights is None and NO_LABEL not in y, None
        teaching = plain or (y != NO_LABEL) | (False if observed is None else observed)
        values, texts, changes, bad_cells = self.encoder.encode(data, teaching)
        changes = sorted([*classes, *changes], key=lambda change: change.row) if classes else changes
        weights = None if plain else checked_weights(weights, len(y))
        if self.entities and past is None and len(y):
            counts = (y != NO_LABEL) & (True if weights is None else weights > 0)
            told = np.where(counts, labels.values if self.predicts_numbers else y, np.nan)
            entry = self.entities.read(data, self.encoder, not len(self.target), told, not self.predicts_numbers)
            is_new = entry.restarts or not self.entities.history
            changes, past = [Change(0, "history", "", entry.plan)] * is_new + [*changes], entry.features
        x = self._features(values, texts, changes, past)
        if self.predicts_numbers:
            x[:, 0] = labels.values
        return Batch(x, y, self.revision, changes, bad_cells, weights, None, entry, observed)

    def observe(self, table: Table) -> Entry:
        """Add rows to the history of their entities, without labels."""
        earlier = self.entities.history
        entry = self.entities.observe(table, self.encoder, not len(self.target))
        if self.entities.history is not earlier:
            self.apply(Change(0, "history", "", entry.plan))
        return entry

    def observed(self, encoded: Encoded, past: np.ndarray | None) -> Batch:
        """Rows that teach the encoder, and go to the sample of traffic. `past` has their features of history."""
        values, texts, changes, bad_cells = encoded
        x, y = self._features(values, texts, changes, past), np.full(len(values), NO_LABEL)
        return Batch(x, y, self.revision, changes, bad_cells, np.ones(len(y)), None, None, np.ones(len(y), bool))

    def known_row(self, row: Any, learning: bool) -> np.ndarray | None:
        """The `x` of one dict, if the encoder's shortcut takes it. One that was just predicted is not encoded again."""
        if type(row) is not dict or self.entities:
            return None
        cells, (revision, last_cells, x) = (*row, *row.values()), self._predicted
        is_current = learning and revision == self.revision and len(cells) == len(last_cells)
        if is_current and all(map(is_, cells, last_cells, strict=True)):
            return x
        if (x := self._one_row(row, learning=True)) is not None:
            self._predicted = self._predicted if learning else (self.revision, cells, x)
            return x
        return None if learning else self._one_row(row, learning=False)

    def apply(self, change: Change) -> None:
        """Take in one change."""
        self.revision += 1
        if change.what == "history":
            self.entities.start(change.value)
            return self._lay_out()
        for part in (self.target,) if change.what == "class" else (self.encoder, self.features):
            part.apply(change)

    def learn(self, batch: Batch) -> None:
        """Take in all that a batch brings."""
        for _ in self.learning(batch):
            pass

    def learning(self, batch: Batch) -> Iterator[Batch | None]:
        """Take in a batch in steps. Yields its rows, cut where a column or class arrives, and None at each cut."""
        start = 0
        for row, together in groupby(batch.changes, lambda change: change.row) if batch.changes else ():
            brought = list(together)
            if grows := any(change.what in ("feature", "class", "history") for change in brought):
                yield from self._counting(batch.part(start, row))
                start = row
            for change in brought:
                self.apply(change)
            if grows:
                yield None
        yield from self._counting(batch.part(start, len(batch)) if start else batch)
        self.entities.enter(batch.entry, not self.predicts_numbers)

    def known(self, batch: Batch) -> np.ndarray:
        """A batch's `x` without the columns and categories that have yet to be learned."""
        if batch.revision < self.first_revision:
            raise EverlearnError("The model has changed a column's kind since this batch was made. Encode it again.")
        width = len(self.features.names)
        if batch.x.shape[1] == width and batch.revision + len(batch.changes) <= self.revision:
            return batch.x
        x, shared = np.full((len(batch), width), np.nan), min(width, batch.x.shape[1])
        x[:, :shared] = batch.x[:, :shared]
        for column, at in zip(self.encoder.used, self.features.starts, strict=True):
            if column.kind == CATEGORY and len(column.categories) < MAX_CATEGORIES:
                x[x[:, at] >= len(column.categories), at] = UNSEEN
        return x

    def past(self, batch: Batch) -> np.ndarray:
        """A batch's features of history."""
        return batch.x[:, self.features.has_target : self.features.first_column].astype(np.float32)

    def decode(self, x: np.ndarray, y: np.ndarray) -> pl.DataFrame:
        """One column for each feature but words, then the labels. A hashed category has no name, and is missing."""
        columns = [pl.Series(values, dtype=pl.Float64, nan_to_null=True) for values in x.T]
        for column, at in zip(self.encoder.used, self.features.starts, strict=True):
            if column.kind == CATEGORY:
                texts = dict(enumerate(column.categories))
                columns[at] = pl.Series([texts.get(code) for code in x[:, at].round()], dtype=pl.String)
        shown = self.features.plain()
        names = unique_names([*compress(self.features.names, shown), self.target_column or "label"])
        labels = columns[0] if self.predicts_numbers else label_series(self.classes.met).gather(y)
        return pl.DataFrame(dict(zip(names, [*compress(columns, shown), labels], strict=True)))

    def state(self) -> dict[str, Any]:
        """JSON values."""
        target = self.target.state() | {"weight_column": self.weight_column}
        return {"encoder": self.encoder.state(), "features": self.features.state(), "target": target}

    def restore(self, state: Mapping[str, Any]) -> None:
        """Take over a state. This schema must have learned nothing."""
        self.encoder.restore(state["encoder"])
        self.features.rich = self.encoder.rich
        self.features.restore(state["features"])
        self.target.restore(state["target"])
        if (weight := state["target"]["weight_column"]) is not None:
            self.name_weight(weight)

    def _lay_out(self) -> None:
        """Number the features anew."""
        used, history = {column.name for column in self.encoder.used}, self.entities.history
        sources = [own for own in self.features.state()["sources"] if own["column"] in used]
        self.features = FeatureStage(self.encoder.rich, self.predicts_numbers)
        self.features.restore(
            {"history": history.plan.names(self.predicts_numbers) if history else [], "sources": sources}
        )

    def _features(
        self, values: np.ndarray, texts: Mapping[int, Texts], changes: Sequence[Change], past: np.ndarray | None
    ) -> np.ndarray:
        x = self.features.of(values, texts, changes)
        if past is not None and len(past):
            x[:, (first := int(self.predicts_numbers)) : first + past.shape[1]] = past
        return x

    def _one_row(self, row: dict[Any, Any], learning: bool) -> np.ndarray | None:
        values, features = self.encoder.known_row(row, learning), self.features
        if values is None or not (features.derived or features.has_target):
            return values
        return features.of(values, self.encoder.texts(row) if features.derived else {})

    def _counting(self, rows: Batch) -> Iterator[Batch]:
        if rows.y is not None and len(rows):
            yield rows
            self.target.count(rows.y if rows.observed is None else rows.y[~rows.observed])
            if self.predicts_numbers:
                self.numbers.has_negatives |= bool((rows.x[:, 0] < 0).any())
            self.encoder.filling.add(rows.x, rows.y, self.starts)

    def _named(self, kind: str, known: str | None, name: str) -> str:
        if known is None:
            self.declare(name, kind)
        elif not find(name, [known]):
            raise EverlearnError(f"The model's {kind} is {quoted(known)}, and cannot become {quoted(name)}.")
        return name if known is None else known
