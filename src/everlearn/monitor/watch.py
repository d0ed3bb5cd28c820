"""What is built on the sample of traffic: novelty with no labels, alerts, rows to review, and drift."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from everlearn.errors import EverlearnError
from everlearn.methods.base import Method
from everlearn.monitor.alerts import FEWEST_ABOVE
from everlearn.monitor.drift import Sample
from everlearn.monitor.kept import kept_rows, labelled_rows
from everlearn.monitor.outliers import Outliers
from everlearn.monitor.review import Review, Reviewer
from everlearn.monitor.risk import Risk
from everlearn.monitor.traffic import Traffic
from everlearn.schema import Schema
from everlearn.tables.limits import LEADING_ROWS

_ABOVE = 100  # rows above the threshold, if there are as many, which set the rate to about a tenth
_LATEST_SHARE = 5  # the threshold rests on at least one in so many of the sample's rows, which span a while

Cache = Callable[[Any, Any, Callable[[], Any]], Any]  # by a name, what is built, until its key changes


class Watch:
    """A model as it stands. What is costly to make goes through the `cache`."""

    def __init__(self, schema: Schema, method: Method, traffic: Traffic, cache: Cache) -> None:
        self._schema, self._traffic, self._cache = schema, traffic, cache
        self._method, self._learned = method, method if len(schema.target) else None
        self._key = traffic.renewed, tuple(schema.features.names), schema.first_revision
        self._full_key = *self._key, schema.target.rows

    @property
    def goes_by_traffic(self) -> bool:
        """Whether enough rows have been observed to show what is usual better than the labelled ones do."""
        return self._traffic.renewed > min(self._schema.target.rows, LEADING_ROWS) // 2

    @property
    def outliers(self) -> Outliers:
        """Of the traffic, or else of the rows that the method keeps."""
        features = self._schema.features
        if not len(features.reasons()[0]):
            raise EverlearnError("No column is left to judge rows by. Giving one a kind makes it a feature.")
        if self.goes_by_traffic:
            return self._cache(Outliers, self._key, lambda: Outliers(self._traffic.rows(features), features))
        return self._cache(Outliers, self._full_key, lambda: Outliers(kept_rows(self._method, "A review"), features))

    def risk(self, normal: int | None) -> Risk:
        """With this class as the normal one."""
        return self._cache(Risk, (self._full_key, normal), lambda: Risk(self.outliers, self._learned, normal))

    def can_alert(self, rate: float) -> bool:
        """Whether the traffic has the rows that it takes."""
        return self.goes_by_traffic and len(self._traffic) * rate >= FEWEST_ABOVE

    def threshold(self, normal: int | None, rate: float) -> float:
        """The risk that a share `rate` of the latest normal rows exceed."""

        def find() -> float:
            rows = self._traffic.rows(self._schema.features)
            latest = rows[-max(math.ceil(_ABOVE / rate), len(rows) // _LATEST_SHARE) :]
            return self.risk(normal).rate(latest).threshold(rate)

        return self._cache("threshold", (self._full_key, normal, rate), find)

    def review(self, x: np.ndarray, count: int, normal: int | None) -> Review:
        """Unless the `normal` class is given, it is that of usual traffic, or else the commonest."""
        has_target = self._schema.predicts_numbers
        reviewer = self._cache(Reviewer, self._full_key, lambda: Reviewer(self.outliers, self._learned, has_target))
        if normal is None and self._learned:
            by_traffic = self.goes_by_traffic and self._method.kept_rows()
            normal = reviewer.usual_class() if by_traffic else int(self._schema.target.counts[:-1].argmax())
        return reviewer.review(x, count, normal)

    def reference(self) -> Sample:
        """What drift is measured from: the rows learned, or if those are a few chosen ones, the traffic up to them."""
        traffic, schema, method = self._traffic, self._schema, self._method
        if traffic.seen > 2 * schema.target.rows or not method.kept_rows():
            before = traffic.rows(schema.features, traffic.taught)
            return Sample(before if len(before) >= LEADING_ROWS // 2 else traffic.rows(schema.features, traffic.taken))
        x, y = method.held_out() if method.keeps_prototypes else labelled_rows(method)
        return Sample(x, schema.target.counts[y] / np.bincount(y)[y])  # a method keeps more of a rare class
