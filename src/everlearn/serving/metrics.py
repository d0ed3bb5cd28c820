"""What Prometheus is told. A request only adds to counts; the rest is worked out when they are collected."""

import math
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress

import numpy as np
from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from everlearn.batch import Batch
from everlearn.errors import EverlearnError
from everlearn.monitor.scorer import LATEST_ROWS, Scorer
from everlearn.monitor.trend import NAMES
from everlearn.serving.durable import DurableModel
from everlearn.serving.ids import WaitingRows

_RECENT_ROWS, _ROWS_A_REQUEST = 1_000, 100  # the sample of the latest rows, for novelty and drift
_SECONDS = (0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)


class Metrics:
    """Everything counts from the server's start, except the model's own rows and classes."""

    def __init__(self, durable: DurableModel, waiting: WaitingRows) -> None:
        self._durable, self._waiting = durable, waiting
        self.predicted = self.learned = self.duplicates = self.unknown = self.checkpoints = self.failed_checkpoints = 0
        self.scorer = Scorer()
        self._recent: deque[Batch] = deque()
        self._recent_rows = 0
        self.registry = registry = CollectorRegistry()
        self.refusals = Counter("everlearn_refusals", "Requests refused", ["status"], registry=registry)
        self._seconds = Histogram(
            "everlearn_request_seconds", "Latency in the server", ["path"], registry=registry, buckets=_SECONDS
        )
        ProcessCollector(registry=registry)
        registry.register(self)

    def timer(self, path: str) -> Callable[[float], None]:
        """A function that takes the seconds of one request."""
        return self._seconds.labels(path).observe

    def saw(self, batch: Batch) -> None:
        """Count predicted rows, and keep a few."""
        self.predicted += (rows := len(batch.x))
        if rows > 1:
            batch = Batch(batch.x[:: math.ceil(rows / _ROWS_A_REQUEST)].copy(), None, batch.revision)
        self._recent.append(batch)
        self._recent_rows += len(batch)
        while self._recent_rows > _RECENT_ROWS:
            self._recent_rows -= len(self._recent.popleft())

    def collect(self) -> Iterator[Metric]:
        """Called by prometheus_client."""
        model = self._durable.model
        for name, meaning, count in (
            ("predicted_rows", "Rows predicted", self.predicted),
            ("learned_rows", "Rows learned", self.learned),
            ("duplicate_rows", "Rows skipped, as their id was learned before", self.duplicates),
            ("unknown_ids", "Labels for which no row was waiting", self.unknown),
            ("evicted_rows", "Rows dropped while they waited for a label", self._waiting.evicted),
            ("checkpoints", "Checkpoints written", self.checkpoints),
            ("failed_checkpoints", "Checkpoints that could not be written", self.failed_checkpoints),
        ):
            yield CounterMetricFamily(f"everlearn_{name}", meaning, count)
        latest = self.scorer.latest_mean
        score = ("rolling_rmse", math.sqrt(latest)) if model.schema.predicts_numbers else ("rolling_accuracy", latest)
        for name, meaning, value in (
            (score[0], f"Of the latest {LATEST_ROWS} labelled rows, predicted before learning", score[1]),
            ("novelty", "Mean novelty, from 0 to 1, of a sample of the latest rows predicted", self._novelty()),
            ("waiting_rows", "Rows that wait for a label", len(self._waiting)),
            ("unsaved_lessons", "Lessons that are in the log but in no checkpoint", self._durable.unsaved),
            ("model_rows", "Rows that the model has learned in all", model.rows),
            ("model_classes", "Classes that the model knows", len(model.classes)),
        ):
            yield GaugeMetricFamily(f"everlearn_{name}", meaning, value)
        for name, value in model.bookkeeping.scores[-1].items() if model.bookkeeping.scores else ():
            if name in NAMES:
                meaning = f"The {NAMES[name]} of the last run of learn, before it learned"
                yield GaugeMetricFamily(f"everlearn_last_run_{name}", meaning, value)
        meaning = "The size of a column's drift in the latest rows predicted, or 0 if it has not drifted"
        drift = GaugeMetricFamily("everlearn_column_drift", meaning, labels=["column"])
        with suppress(EverlearnError):  # too few rows
            for column, drifted, size in model.drift(self._latest()).select("column", "drifted", "size").rows():
                drift.add_metric([column], drifted * size)
        yield drift

    def _latest(self) -> Batch:
        schema = self._durable.model.schema
        recent = [schema.known(batch) for batch in self._recent if batch.revision >= schema.first_revision]
        return Batch(np.concatenate([np.zeros((0, len(schema.features))), *recent]), None, schema.revision)

    def _novelty(self) -> float:
        with suppress(EverlearnError):  # a model that keeps no rows has no measure of novelty
            if len(latest := self._latest()):
                return float(self._durable.model.novelty(latest).mean())
        return math.nan
