"""The result in words and tables, for the terminal and the report alike."""

from collections.abc import Callable
from typing import NamedTuple

from everlearn.evaluation.bootstrap import Comparison
from everlearn.evaluation.measurements import Measurements
from everlearn.tables.names import figure, listed, quoted
from everlearn.targets.target import NUMBER

NOT_DEFINED = "not defined"
_MOST_CLASSES = 30


class _Words(NamedTuple):
    """The titles of a task's figures, and how they are written."""

    keeping_up: dict[str, str]
    compared: tuple[str, str]
    retaining: dict[str, str]
    unit: str  # of differences
    write: Callable[[float], str]
    write_difference: Callable[[float], str]

    def cell(self, value: float | None) -> str:
        return NOT_DEFINED if value is None else self.write(value)


_OF_CLASSES = _Words(
    {"accuracy": "accuracy", "balanced_accuracy": "balanced acc.", "macro_f1": "macro F1"},
    ("accuracy", "macro F1"),
    {
        "average_accuracy": "avg. accuracy",
        "average_auroc": "avg. AUROC",
        "forgetting": "forgetting",
        "class_forgetting": "absent-class forgetting",
    },
    "points",
    "{:z.1%}".format,
    lambda value: f"{100 * value:+.1f}",
)
_OF_NUMBERS = _Words(
    {"rmse": "RMSE", "mae": "MAE", "bias": "bias"},
    ("RMSE", "MAE"),
    {"average_rmse": "avg. RMSE", "forgetting": "forgetting"},
    "the target's unit",
    figure,
    lambda value: "+" * (value > 0) + figure(value),
)


class Section(NamedTuple):
    """A table whose first row is its header."""

    title: str
    caption: str
    rows: list[list[str]]
    notes: list[str]


def headline(result: Measurements) -> str:
    """What was evaluated."""
    counts = f"Rows: {result.rows:,}, periods: {len(result.periods):,}"
    if result.task == NUMBER:
        return f"{counts}, features: {len(result.columns) - 1:,}. The target is a number, so lower is better."
    return f"{counts}, classes: {len(result.classes):,}, features: {len(result.columns):,}."


def warnings_and_notes(result: Measurements) -> list[str]:
    """What a reader must know before trusting the figures."""
    leak = f"Warning: the label is given away by {listed(result.leaks)}. Ignore what is unknown when predicting."
    return [leak, *result.notes] if result.leaks else result.notes


def sections(result: Measurements) -> list[Section]:
    """The tables, in reading order."""
    words = _OF_NUMBERS if result.task == NUMBER else _OF_CLASSES
    tables = [section(result, words) for section in (_keeping_up, _differences, _retaining)]
    return tables if result.task == NUMBER else [*tables, _by_class(result)]


def tables_as_text(result: Measurements) -> str:
    """Plain text, with aligned columns."""
    from rich.cells import cell_len

    lines = [headline(result)]
    for section in sections(result):
        lines += ["", f"{section.title}: {section.caption}"]
        widths = [max(map(cell_len, column)) for column in zip(*section.rows, strict=True)]
        for row in section.rows:
            gaps = [" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)]
            lines.append("  ".join(["", row[0] + gaps[0], *map(str.__add__, gaps[1:], row[1:], strict=True)]))
        lines += [f"  {note}" for note in section.notes]
    return "\n".join(lines)


def shown(label: object, most: int = 40) -> str:
    """A user's name or label: short, on one line, and with control characters spelled out."""
    return quoted(str(label), most)[1:-1]


def _keeping_up(result: Measurements, words: _Words) -> Section:
    rows = [["", *words.keeping_up.values(), "time", "size"]]
    for name, scores in result.scores.items():
        figures = [words.cell(getattr(scores, own)) for own in words.keeping_up]
        rows.append([shown(name), *figures, f"{scores.seconds:.1f} s", _size(scores.bytes)])
    late = f", with labels {result.delay:,} rows late" if result.delay else ""
    step = min(result.step, max(period.rows for period in result.periods))
    caption = f"the last {result.compared_rows:,} rows, predicted up to {step:,} at a time before learning{late}."
    frozen = f"frozen is {shown(next(iter(result.scores)))} as it was after the first period."
    return Section(
        "Keeping up", caption, rows, [frozen, *_reasons(result, dict([next(iter(words.keeping_up.items()))]))]
    )


def _differences(result: Measurements, words: _Words) -> Section:
    pairs: dict[str, list[str]] = {}
    for one in result.comparisons:
        pairs.setdefault(f"{shown(one.method)} vs {shown(one.other)}", []).extend([_interval(one, words), one.verdict])
    header = ["", words.compared[0], "verdict", words.compared[1], "verdict"]
    rows = [header, *([pair, *cells] for pair, cells in pairs.items())]
    lacking = any(one.difference is None for one in result.comparisons)
    notes = [f"A difference is {NOT_DEFINED} where the two predicted too few of the same rows."] if lacking else []
    return Section("Differences", f"in {words.unit}, with 95% block-bootstrap intervals.", rows, notes)


def _retaining(result: Measurements, words: _Words) -> Section:
    rows = [["", *words.retaining.values()]]
    rows += [[shown(name), *(words.cell(getattr(s, f)) for f in words.retaining)] for name, s in result.scores.items()]
    held = sum(period.held_out for period in result.periods)
    caption = f"{held:,} rows held out of all periods and never learned, predicted at the end."
    caution = f"What learns nothing forgets nothing, so read forgetting beside {words.compared[0]}."
    return Section("Retaining", caption, rows, [caution, *_reasons(result, words.retaining)])


def _by_class(result: Measurements) -> Section:
    true = next(iter(result.scores.values())).confusion.sum(axis=1)
    largest = sorted(zip(result.classes, true.tolist(), strict=True), key=lambda pair: -pair[1])
    rows = [["", "rows", *map(shown, result.scores)]]
    for label, count in largest[:_MOST_CLASSES]:
        rows.append(
            [shown(label), f"{count:,}", *(_OF_CLASSES.cell(scores.f1[label]) for scores in result.scores.values())]
        )
    notes = [f"{len(largest) - _MOST_CLASSES:,} smaller classes are left out."] if len(largest) > _MOST_CLASSES else []
    if any(NOT_DEFINED in row[2:] for row in rows):
        notes.append(f"F1 is {NOT_DEFINED} for a class that is neither true nor predicted in these rows.")
    return Section("F1 by class", "on the rows of the first table.", rows, notes)


def _reasons(result: Measurements, figures: dict[str, str]) -> list[str]:
    lines = []
    for key, title in figures.items():
        by_reason: dict[str, list[str]] = {}
        for name, scores in result.scores.items():
            if key in scores.not_defined:
                by_reason.setdefault(scores.not_defined[key], []).append(shown(name))
        for reason, names in by_reason.items():
            whose = "" if len(names) == len(result.scores) else f" for {' or '.join(names)}"
            lines.append(f"{title} is {NOT_DEFINED}{whose}: {reason}.")
    return lines


def _interval(one: Comparison, words: _Words) -> str:
    if one.difference is None or one.low is None or one.high is None:
        return "-"
    return "{} ({} to {})".format(*map(words.write_difference, (one.difference, one.low, one.high)))


def _size(size: int) -> str:
    return f"{size / 1e6:.1f} MB" if size >= 1e6 else f"{size / 1e3:.0f} kB" if size >= 1e3 else "< 1 kB"
