"""The lines that describe a model."""

import shlex
from typing import Any

import numpy as np

from everlearn.model import Model
from everlearn.tables.kinds import IGNORED, TARGET, USED, WEIGHT
from everlearn.tables.names import figure, listed, quoted

_MOST_CLASSES = 20


def counted(number: int, noun: str) -> str:
    """`1 row`, `1,200 rows`."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def class_rows(model: Model) -> list[tuple[object, int]]:
    """Each label, sorted, with the rows learned of it."""
    return [(label, int(model.schema.target.counts[model.schema.classes.numbers[label]])) for label in model.classes]


def usual_numbers(model: Model) -> list[float]:
    """The tenth, the median and the ninth tenth of the targets of the rows that a model of a number keeps."""
    x = model.method.memory()[0]
    return np.quantile(x[:, 0], [0.1, 0.5, 0.9]).tolist() if len(x) else []


def target_line(model: Model) -> str:
    """The largest classes, or the usual numbers."""
    if model.schema.predicts_numbers:
        usual = list(map(figure, usual_numbers(model)))
        return (
            f"Predicts a number: median {usual[1]}, mostly from {usual[0]} to {usual[2]}."
            if usual
            else "Predicts a number."
        )
    largest = sorted(class_rows(model), key=lambda pair: -pair[1])
    shown = ", ".join(f"{quoted(label)} {rows:,}" for label, rows in largest[:_MOST_CLASSES])
    return f"Classes ({len(largest)}): {shown}{', ...' if len(largest) > _MOST_CLASSES else ''}"


def columns_lines(model: Model) -> list[str]:
    """The columns by kind, features first."""
    by_kind: dict[str, list[str]] = {}
    for name, kind in sorted(model.schema.encoder.shown_kinds().items()):
        by_kind.setdefault(kind, []).append(name)
    by_kind.pop(TARGET, None)
    lines = ["Columns:"]
    for kind, names in sorted(by_kind.items(), key=lambda pair: (pair[0] not in USED, -len(pair[1]), pair[0])):
        role = "" if kind in (*USED, WEIGHT) or kind.startswith(IGNORED) else ", not used"
        lines.append(f"  {kind}{role} ({len(names)}): {listed(names, 5 if kind in USED else 12)}")
    return lines


def history_lines(model: Model) -> list[str]:
    """What the history by entity follows, if there is one."""
    if not (history := model.schema.entities.history):
        return []
    plan, features = history.plan, len(model.schema.features.history)
    followed = {"keys": plan.entities, "partners": plan.partners, "numbers": plan.numbers}
    lines = [f"  {role}: {listed(names)}" for role, names in followed.items() if names]
    return [f"Entities by {quoted(plan.time)}: {features} features, from {counted(history.rows, 'row')} so far", *lines]


def leak_lines(leaks: list[str]) -> list[str]:
    """A warning that names the columns, and the flags that drop them."""
    if not leaks:
        return []
    flags = " ".join(f"--ignore {shlex.quote(name)}" for name in leaks)
    subject = f"{listed(leaks)} alone gives" if len(leaks) == 1 else f"each of {listed(leaks)} alone gives"
    return [f"Warning: {subject} the label away. Unless that is known when predicting, start anew with: {flags}"]


def aligned(pairs: list[Any], indent: str) -> list[str]:
    """Names, each with its value, in two columns."""
    names = [str(name).replace("\n", "\\n") for name, _ in pairs]
    width = min(40, max(map(len, names), default=0))
    return [f"{indent}{name:{width}}  {value}" for name, (_, value) in zip(names, pairs, strict=True)]
