"""From the records of a pass to its result."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from everlearn.evaluation import metrics
from everlearn.evaluation.bootstrap import ERROR_SCORES, compare
from everlearn.evaluation.measurements import NumberScores, Period, Scores
from everlearn.evaluation.protocol import PeriodFacts
from everlearn.evaluation.result import Evaluation
from everlearn.evaluation.run import Record
from everlearn.evaluation.sample import stacked, widened
from everlearn.evaluation.setup import Setup
from everlearn.evaluation.tally import NUMBERS, PREDICTIONS, ROWS, TRUE
from everlearn.methods.part import enlarged
from everlearn.monitor.leaks import restating_columns
from everlearn.monitor.scorer import EXACT_ROWS, THINNING
from everlearn.schema import Schema
from everlearn.tables.names import listed
from everlearn.targets.target import CLASS, NUMBER

_ROWS_SHOWN = 1_200
_FEW_HELD = 30


@dataclass
class Facts:
    """What a pass found out about the data."""

    schema: Schema
    names: list[str]
    periods: list[PeriodFacts]
    step: int  # the longest
    leaks: list[str]
    notes: list[str]

    def __post_init__(self) -> None:
        self.has_target = self.schema.predicts_numbers
        self.classes = [] if self.has_target else self.schema.classes.labels
        self.order = np.zeros(1, np.intp) if self.has_target else self.schema.classes.order
        self.held = [period.sample.rows() for period in self.periods]


def evaluation(setup: Setup, facts: Facts, records: dict[str, Record]) -> Evaluation:
    """Score and compare the contestants."""
    rows, first = sum(period.rows for period in facts.periods), next(iter(records.values())).tally
    for record in records.values():
        record.tally.make_room(rows, len(facts.order))
    phase = int(first.timeline[1].any())  # the warm-up is all there is, if the first period never ended in time
    timelines = {name: record.tally.timeline[phase] for name, record in records.items()}
    pairs = [(own, other) for own, other in combinations(records, 2) if not records[own].baseline]
    x, y = stacked([x for x, _ in facts.held]), np.concatenate([y for _, y in facts.held])
    x, score = widened(x, len(facts.schema.features)), _number_scores if facts.has_target else _scores
    shown = np.random.default_rng(0).permutation(len(y))[:_ROWS_SHOWN]
    return Evaluation(
        task=NUMBER if facts.has_target else CLASS,
        rows=rows,
        compared_rows=int(first.timeline[phase, ROWS if facts.has_target else TRUE].sum()),
        step=int(facts.step),
        delay=int(setup.delay),
        classes=facts.classes,
        columns=list(facts.schema.features.names),
        periods=[
            Period(name, period.first_row, period.rows, len(held[1]))
            for name, period, held in zip(facts.names, facts.periods, facts.held, strict=True)
        ],
        scores={name: score(record, facts, phase) for name, record in records.items()},
        comparisons=[c for a, b in pairs for c in compare(a, b, timelines[a], timelines[b], setup.seed)],
        leaks=restating_columns(facts.schema, x) if facts.has_target else facts.leaks,
        notes=_notes(facts, records),
        bin_rows=first.bin_rows,
        categorical=np.array(facts.schema.features.categorical, bool),
        comparable=facts.schema.features.comparable(),
        column_ranges=np.array([widened(period.extremes, len(facts.schema.features)) for period in facts.periods]),
        sample=(x[shown], facts.order.argsort()[y[shown]]),
    )


def _scores(record: Record, facts: Facts, phase: int) -> Scores:
    order, width, periods = facts.order, len(facts.schema.features), len(facts.periods)
    counts = record.tally.confusion[phase][np.ix_(order, order)]
    accuracies, aurocs = _matrix(record.held_accuracy, periods), _matrix(record.held_auroc, periods)
    figures = {
        "accuracy": metrics.accuracy(counts),
        "balanced_accuracy": metrics.balanced_accuracy(counts),
        "macro_f1": metrics.macro_f1(counts),
        "accuracy_with_first_period": np.nan if record.late else metrics.accuracy(record.tally.confusion.sum(axis=0)),
        "average_accuracy": metrics.average_so_far(accuracies)[-1],
        "average_auroc": metrics.average_so_far(aurocs)[-1],
        "forgetting": metrics.average_forgetting(accuracies)[-1],
        "class_forgetting": _class_forgetting(record, facts),
    }
    ranges = [widened(own, width) for own in record.scale_ranges if own is not None]
    return Scores(
        baseline=record.baseline,
        **{name: _defined(value) for name, value in figures.items()},
        f1=dict(zip(facts.classes, map(_defined, metrics.f1_per_class(counts)), strict=True)),
        confusion=counts,
        accuracy_matrix=accuracies,
        auroc_matrix=aurocs,
        not_defined={name: _why_not(name, facts) for name, value in figures.items() if np.isnan(value)},
        seconds=record.seconds,
        bytes=record.size,
        timeline=record.tally.timeline.sum(axis=0)[..., order],
        scale_ranges=np.array(ranges) if len(ranges) == periods else None,
        memory=record.memory and (widened(record.memory[0], width), order.argsort()[record.memory[1]]),
    )


def _number_scores(record: Record, facts: Facts, phase: int) -> NumberScores:
    totals, errors = record.tally.timeline[phase].sum(axis=1), _matrix(record.held_accuracy, len(facts.periods))
    figures = {name: float(score(totals)) for name, score in ERROR_SCORES.items()} | {
        "bias": float(metrics.ratio((totals[PREDICTIONS] - totals[NUMBERS]).sum(), totals[ROWS].sum())),
        "average_rmse": metrics.average_so_far(errors)[-1],
        "forgetting": metrics.average_forgetting(-errors)[-1],
    }
    return NumberScores(
        baseline=record.baseline,
        **{name: _defined(value) for name, value in figures.items()},  # type: ignore[arg-type]
        rmse_matrix=errors,
        not_defined={name: _why_not(name, facts) for name, value in figures.items() if np.isnan(value)},
        seconds=record.seconds,
        bytes=record.size,
        timeline=record.tally.timeline.sum(axis=0),
    )


def _matrix(rows: list[list[float]], periods: int) -> np.ndarray:
    return np.array([enlarged(np.array(row), (periods,), np.nan) for row in rows])


def _class_forgetting(record: Record, facts: Facts) -> float:
    """Needs no periods that match the tasks: it follows the classes that have gone, wherever their rows lie."""
    classes = len(facts.classes)
    true = np.cumsum([np.bincount(y, minlength=classes) for _, y in facts.held], axis=0)
    recalls = metrics.ratio([np.bincount(hits, minlength=classes) for hits in record.held_hits], true)
    # Recalls compare only on the same rows, so a class's best is taken from when all its held-out rows were in.
    best = np.fmax.reduce(np.where(true == true[-1], recalls, np.nan)[:-1], initial=np.nan)
    absent = [number not in facts.periods[-1].classes for number in range(classes)]
    return metrics.defined_mean((best - recalls[-1])[absent])


def _why_not(figure: str, facts: Facts) -> str:
    if figure in ("accuracy", "balanced_accuracy", "macro_f1", "accuracy_with_first_period", "rmse", "mae", "bias"):
        return "it had no model yet when the rows were predicted"
    if not any(len(y) for _, y in facts.held):
        return "no row was held out"
    if figure == "average_auroc":
        mixed = any(len(set(y)) > 1 for _, y in facts.held)
        return "it gives no probabilities" if mixed else "each period's held-out rows are of one class"
    if len(facts.periods) == 1:
        return "there is only one period"
    if figure == "class_forgetting" and len(facts.periods[-1].classes) == len(facts.classes):
        return "every class occurs in the last period"
    return "no row of the earlier periods or absent classes was held out"


def _notes(facts: Facts, records: dict[str, Record]) -> list[str]:
    notes = list(facts.notes)
    lone = [name for name, (_, y) in zip(facts.names, facts.held, strict=True) if len(set(y)) == 1]
    if lone and not facts.has_target:
        notes.append(f"AUROC leaves out the periods whose held-out rows are of one class: {listed(lone, 6)}.")
    if 0 < (usual := int(np.median([len(y) for _, y in facts.held]))) < _FEW_HELD:
        notes.append(f"With about {usual} held-out rows a period, chance adds to forgetting. Longer periods help.")
    for name in (name for name, record in records.items() if record.estimated):
        notes.append(f"Past {EXACT_ROWS:,} rows, {name} is estimated from one row in {THINNING}.")
    return notes


def _defined(value: float) -> float | None:
    return None if np.isnan(value) else float(value)
