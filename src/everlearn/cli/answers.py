"""What `everlearn predict` writes for one block of rows."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import polars as pl

from everlearn.batch import Batch
from everlearn.cli.gaps import without_gaps
from everlearn.errors import EverlearnError
from everlearn.feed import Feed
from everlearn.methods.base import VALUE
from everlearn.model import Model
from everlearn.tables.files.source import Block, Source, column_of, names_of
from everlearn.tables.limits import EXACT_WHOLES
from everlearn.tables.names import match, unique_names
from everlearn.tables.table import as_list, nameless_column, numbered, renamed
from everlearn.targets.labels import Label, label_series

_MOST_PROBABILITIES = 2_000_000  # held at a time


@dataclass
class Request:
    """What to write, and where."""

    keep: list[str] = field(default_factory=list)
    thresholds: list[str] = field(default_factory=list)  # LABEL=P
    allow_missing: bool = False
    output: Path | None = None
    form: str | None = None
    probabilities: bool = False
    novelty: bool = False
    explain: bool = False
    normal: str | None = None
    false_alarms: float | None = None
    interval: float | None = None
    alerts_only: bool = False
    revision: str = ""  # of the model, for those


def answers(model: Model, block: Block, batch: Batch, request: Request) -> Iterator[pl.DataFrame]:
    """One frame or more with the kept columns, the prediction, and the columns asked for."""
    size = _MOST_PROBABILITIES // max(len(model.classes), 1)
    for start in range(0, max(len(batch), 1), size):
        yield _answer(model, block[start : start + size], batch.part(start, start + size), request)


def answers_to(model: Model, feed: Feed, source: Source, request: Request) -> Iterator[pl.DataFrame]:
    """The answers to a whole file. A row that was left out gets an empty one, so that the two stay side by side."""
    leaks, done = model.leaks(), 0
    skipped = source.skipped = deque[int]()
    questions = feed.questions(source, request.keep, request.allow_missing, leaks)
    for block, batch in without_gaps(questions, model, source, request.allow_missing):
        for frame in answers(model, block, batch, request):
            gaps = []
            if request.alerts_only:
                skipped.clear()
            while skipped and skipped[0] <= done + len(frame):
                gaps.append(skipped.popleft() - done)
            done += len(frame)
            rows = pl.Series(np.insert(np.arange(len(frame)), gaps, -1)).replace(-1, None) if gaps else None
            yield frame if rows is None else renamed(numbered(frame).select(pl.all().gather(rows)), frame.columns)


def _answer(model: Model, block: Block, batch: Batch, request: Request) -> pl.DataFrame:
    is_day_one = model.has_rows and not (model.has_learned or request.probabilities or request.interval)
    scores = None if is_day_one else model.probabilities(batch) if request.probabilities else model.scores(batch)
    alerts: list[tuple[str, pl.Series]] = []
    if request.false_alarms is not None:
        risk, flags = model.risks(batch, request.normal, request.false_alarms, scores)
        alerts = [("alert", pl.Series(flags))]
        if request.alerts_only:
            block, batch, scores = (
                rows_of(block, np.flatnonzero(flags)),
                batch.only(flags),
                None if scores is None else scores[flags],
            )
            alerts = [
                ("risk", pl.Series(risk[flags].round(6))),
                ("revision", pl.repeat(request.revision, len(batch), eager=True)),
            ]
    own = [*([] if scores is None else _predictions(model, scores, request)), *alerts]
    if request.novelty or is_day_one:
        own.append(("novelty", pl.Series(model.novelty(batch, scores).round(6))))
    if request.explain:
        own += _reasons(model, block, batch, model.reasons(batch, scores))
    if request.alerts_only:
        return whole_rows(block, own)
    named = _named([*own, *_cells(block, request.keep)])
    return pl.DataFrame(dict(named[len(own) :] + named[: len(own)]))


def whole_rows(block: Block, own: list[tuple[str, pl.Series]]) -> pl.DataFrame:
    """A block's columns under their own names, and then these. Readers make floats of whole numbers, such as ports."""
    columns = _cells(block, names_of(block))
    for place, (name, cells) in enumerate(columns):
        if cells.dtype.is_float() and ((cells % 1 == 0) & (cells.abs() < EXACT_WHOLES)).all():
            columns[place] = name, cells.cast(pl.Int64)
    return pl.DataFrame(dict(_named([*columns, *own])))


def _cells(block: Block, names: list[str]) -> list[tuple[str, pl.Series]]:
    return [(name, pl.Series(column_of(block, name), strict=False)) for name in names]


def _named(columns: list[tuple[str, pl.Series]]) -> list[tuple[str, pl.Series]]:
    """Of two with one name, the first keeps it."""
    return list(zip(unique_names(name for name, _ in columns), (cells for _, cells in columns), strict=True))


def rows_of(block: Block, rows: np.ndarray) -> Block:
    """Those with these numbers."""
    return block[rows] if isinstance(block, pl.DataFrame) else [block[row] for row in rows]


def _predictions(model: Model, scores: np.ndarray, request: Request) -> list[tuple[str, pl.Series]]:
    if model.schema.predicts_numbers:
        own = [("prediction", pl.Series(scores[:, VALUE]))]
    else:
        own = [("prediction", label_series(model.classes).gather(model.decide(scores)))]
    if request.interval is not None:
        own += zip(("lower", "upper"), map(pl.Series, model.intervals(scores, request.interval).T), strict=True)
    if request.probabilities:
        own += [(f"p_{label}", pl.Series(p)) for label, p in zip(model.classes, scores.T, strict=True)]
    return own


def class_named(model: Model, name: str, flag: str) -> Label:
    """The class that an option's text names."""
    try:
        return model.schema.classes.met[model.schema.classes.named(name)]
    except EverlearnError as error:
        raise EverlearnError(f"{flag}: {error}") from None


def _reasons(model: Model, block: Block, batch: Batch, found: np.ndarray) -> list[tuple[str, pl.Series]]:
    """For each reason, the column's name and the row's own cell, as text; or a feature of history and its value."""
    names, past = pl.Series(model.schema.features.reasons()[0], dtype=pl.String), model.schema.past(batch)
    spelled = dict(zip(match(names_of(block), model.schema.encoder.columns), names_of(block), strict=True))
    flat, texts = found.T.ravel(), [pl.Series(dtype=pl.String)]
    order = np.argsort(flat, kind="stable")
    for place, start, count in zip(*np.unique(flat[order], return_index=True, return_counts=True), strict=True):
        rows = order[start : start + count] % len(found)
        if place < past.shape[1]:
            texts.append(_plain(pl.Series(past[rows, place], nan_to_null=True).cast(pl.Float64).round_sig_figs(3)))
        else:
            texts.append(_texts(block, spelled.get(names[int(place)]), rows))
    values, columns = pl.concat(texts).gather(np.argsort(order)), []
    for rank, places in enumerate(found.T):
        cells = values.slice(rank * len(found), len(found))
        columns += [(f"reason_{rank + 1}", names.gather(places)), (f"value_{rank + 1}", cells)]
    return columns


def _texts(block: Block, name: str | None, rows: np.ndarray) -> pl.Series:
    if name is None:
        return pl.Series([None] * len(rows), dtype=pl.String)
    if isinstance(block, list):
        cells = [block[row].get(name) for row in rows]
        cells = [repr(cell).removesuffix(".0") if isinstance(cell, float) else cell for cell in cells]
    elif (own := nameless_column(block, name).gather(rows)).dtype.is_numeric():
        return _plain(own)
    else:
        cells = as_list(own)
    return pl.Series([None if cell is None else str(cell) for cell in cells], dtype=pl.String)


def _plain(numbers: pl.Series) -> pl.Series:
    return numbers.cast(pl.String).str.strip_suffix(".0")
