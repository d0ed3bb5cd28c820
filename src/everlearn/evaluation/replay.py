"""Encoding rows anew from their features, for when they are taken in another order than they were read."""

import numpy as np

from everlearn.batch import Batch
from everlearn.methods import base
from everlearn.schema import Schema
from everlearn.tables.kinds import CATEGORY, NUMBER
from everlearn.tables.names import unique_names
from everlearn.tables.table import Table
from everlearn.targets.labels import Labels
from everlearn.targets.numbers import Amounts

_KINDS = {base.NUMBER: NUMBER, base.CATEGORY: CATEGORY}


class Replay:
    """A new schema, to which columns, categories and classes come in the new order.

    Each feature becomes a column. But features with roles of their own stay together, under their column's kind.
    """

    def __init__(self, read: Schema) -> None:
        features, columns = read.features, list[tuple[str, str, slice]]()
        stops = [*features.starts[1:], len(features)]
        for column, start, stop in zip(read.encoder.used, features.starts, stops, strict=True):
            if set(features.roles[start:stop]) <= set(_KINDS):
                columns += [(features.names[j], _KINDS[features.roles[j]], slice(j, j + 1)) for j in range(start, stop)]
            else:
                columns.append((column.name, column.kind or NUMBER, slice(start, stop)))
        names, kinds, spans = zip(*columns, strict=True)
        self._spans = dict(zip(unique_names(names), spans, strict=True))
        self.schema = Schema(dict(zip(self._spans, kinds, strict=True)), read.encoder.rich, task=read.task)

    def learn(self, x: np.ndarray, labels: Labels | Amounts) -> Batch:
        """The next rows as a batch, which the schema has taken in."""
        values = x[:, [span.start for span in self._spans.values()]]
        for place, span in enumerate(self._spans.values()):
            if span.stop > span.start + 1:  # a stand-in says where there is a value; the features are copied below
                values[:, place] = np.where(np.isnan(x[:, span]).all(axis=1), np.nan, 0)
        self.schema.learn(batch := self.schema.encode(Table(tuple(self._spans), values, []), labels))
        for slot, derivation in self.schema.features.derived.items():
            start, name = self.schema.features.starts[slot], self.schema.encoder.used[slot].name
            batch.x[:, start : start + len(derivation.roles)] = x[:, self._spans[name]]
        return batch
