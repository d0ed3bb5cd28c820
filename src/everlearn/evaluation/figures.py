"""The charts of an evaluation."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import EngFormatter, MaxNLocator, NullLocator, PercentFormatter

from everlearn.evaluation import metrics
from everlearn.evaluation.baselines import FROZEN, LAST_LABEL, MAJORITY, MEAN, REFITTED
from everlearn.evaluation.bootstrap import ERROR_SCORES
from everlearn.evaluation.drawing import COLOURS, SHADE, legend, panels, styled
from everlearn.evaluation.measurements import Measurements
from everlearn.evaluation.projection import project
from everlearn.evaluation.summary import shown
from everlearn.evaluation.tally import HITS, NUMBERS, PREDICTIONS, ROWS, TRUE
from everlearn.targets.target import NUMBER

_POINTS, _FEWEST_ROWS = 64, 25  # of a curve, and behind each point
_MOST_CLASSES, _MOST_COLUMNS, _MOST_NUMBERED = 20, 6, 12
_BASELINES = {  # they often coincide, so each must show through the others
    MAJORITY: {"color": "#d5d5d5", "lw": 4, "zorder": 1.5},
    MEAN: {"color": "#d5d5d5", "lw": 4, "zorder": 1.5},
    FROZEN: {"color": "#777777", "lw": 2, "ls": (0, (2, 3))},
    REFITTED: {"color": "#111111", "lw": 0.8},
    LAST_LABEL: {"color": "#777777", "lw": 1, "ls": ":"},
}


class Chart(NamedTuple):
    """A figure with the words that explain it."""

    name: str
    title: str
    caption: str
    figure: Figure


def charts(result: Measurements) -> list[Chart]:
    """Every chart for which the result has something to show."""
    with styled():
        of_classes = _accuracy, _forgetting, _f1, _confusion, _ranges, _map
        kinds = (_errors, _forgetting, _means, _ranges) if result.task == NUMBER else of_classes
        return [chart for kind in kinds for chart in kind(result)]


def _accuracy(result: Measurements) -> Iterator[Chart]:
    figure = _curves(result, result.scores, "accuracy", _mean_of(HITS, TRUE))
    yield Chart("accuracy", "Accuracy over time", "Each row is predicted before it is learned.", figure)


def _errors(result: Measurements) -> Iterator[Chart]:
    figure = _curves(result, result.scores, "RMSE", ERROR_SCORES["rmse"])
    figure.axes[0].set_ylim(bottom=0)
    yield Chart("error", "Error over time", "Each row is predicted before it is learned.", figure)


def _means(result: Measurements) -> Iterator[Chart]:
    figure = _curves(result, result.methods, "mean prediction; dots are true", _mean_of(PREDICTIONS, ROWS))
    edges, totals = _over_time(result, next(iter(result.scores)))
    figure.axes[0].plot(_middles(edges), _mean_of(NUMBERS, ROWS)(totals), "k.", zorder=4)
    caption = "The dots are the means of the true numbers. A line that stays on one side of them lags behind a change."
    yield Chart("means", "Predicted and true numbers", caption, figure)


def _mean_of(sums: int, counts: int) -> Callable[[np.ndarray], Any]:
    return lambda totals: metrics.ratio(totals[sums].sum(-1), totals[counts].sum(-1))


def _curves(
    result: Measurements, shown_scores: dict[str, Any], label: str, score: Callable[[np.ndarray], Any]
) -> Figure:
    figure, (axes,) = panels(1, 1, 3.0)
    lines = {}
    for number, (name, scores) in enumerate(shown_scores.items()):
        edges, totals = _over_time(result, name)
        style = _BASELINES[name] if scores.baseline else {"color": _colour(number), "lw": 2, "zorder": 3}
        (lines[shown(name)],) = axes.plot(_middles(edges), score(totals), **style)
    _time_axis(axes, result)
    starts = [period.first_row for period in result.periods]
    axes.vlines(starts[1:], 0, 1, color=SHADE, lw=1, zorder=1, transform=axes.get_xaxis_transform())
    top = axes.secondary_xaxis("top")
    _name_periods(top.xaxis, result, _middles(np.array([*starts, result.rows])), "left")
    top.tick_params(length=0)
    top.set_xlabel("period")
    axes.set(xlabel="row", ylabel=label)
    legend(figure, lines)
    return figure


def _forgetting(result: Measurements) -> Iterator[Chart]:
    if not any(period.held_out for period in result.periods):
        return
    named = {name: s for name, s in result.scores.items() if not s.baseline or name == REFITTED}
    figure, grid = panels(len(named), 2, 3.6) if len(named) in (1, 2, 4) else panels(len(named), 3, 2.6)
    label, matrices = "accuracy", [getattr(scores, "accuracy_matrix", None) for scores in named.values()]
    if result.task == NUMBER:
        errors = np.array([scores.rmse_matrix for scores in named.values()]) + 1e-300
        label, matrices = "least error as a share of this one", list(np.fmin.reduce(errors, axis=(0, 1)) / errors)
    for axes, name, matrix in zip(grid, named, matrices, strict=True):
        cells = _heat_map(axes, np.asarray(matrix), shown(name))
        _name_periods(axes.xaxis, result, np.arange(len(result.periods)) + 0.5, "right")
        _name_periods(axes.yaxis, result, np.arange(len(result.periods)) + 0.5, None)
        axes.set(xlabel="held-out rows of period", ylabel="after learning period")
    figure.colorbar(cells, ax=grid, format=PercentFormatter(1), label=label, fraction=0.03)
    caption = "How well each period's held-out rows are predicted. A column that fades downwards is being forgotten."
    yield Chart("forgetting", "Forgetting matrix", caption, figure)


def _f1(result: Measurements) -> Iterator[Chart]:
    classes, rest = _largest_classes(result, _MOST_CLASSES)
    figure, grid = panels(len(classes), 4, 1.5, sharex=True, sharey=True)
    handles: dict[str, Any] = {}
    for number, name in enumerate(result.methods):
        edges, totals = _over_time(result, name)
        f1 = np.where(totals[TRUE] > 0, metrics.f1_from_totals(*totals), np.nan)
        for axes, place in zip(grid, classes, strict=True):
            (handles[shown(name)],) = axes.plot(_middles(edges), f1[:, place], ".-", color=_colour(number), lw=1, ms=3)
    for axes, place in zip(grid, classes, strict=True):
        absent = (totals[TRUE, :, place] == 0) & totals[TRUE].any(axis=1)
        axes.stairs(np.where(absent, 2, -1), edges, baseline=-1, fill=True, color=SHADE, zorder=0)
        axes.set_title(shown(result.classes[place], 26))
        _time_axis(axes, result, ticks=4)
    figure.supxlabel("row", size="medium")
    figure.supylabel("F1", size="medium")
    legend(figure, handles | {"class absent": Patch(color=SHADE)})
    caption = f"F1 on rows predicted before learning. See how a class does when it returns after a grey stretch.{rest}"
    yield Chart("f1", "F1 of each class over time", caption, figure)


def _confusion(result: Measurements) -> Iterator[Chart]:
    classes, rest = _largest_classes(result, _MOST_CLASSES)
    few = len(classes) <= 13
    figure, grid = panels(len(result.methods), 2 if few else 1, 3.8 if few else 7.0)
    names, middles = [shown(result.classes[place], 26) for place in classes], np.arange(len(classes)) + 0.5
    for axes, (name, scores) in zip(grid, result.methods.items(), strict=True):
        shares = metrics.ratio(scores.confusion[np.ix_(classes, classes)], scores.confusion[classes].sum(1)[:, None])
        cells = _heat_map(axes, shares, shown(name), _MOST_CLASSES, zeros=False)
        axes.set_xticks(middles, names, rotation=35, ha="right", rotation_mode="anchor")
        axes.set_yticks(middles, names)
        axes.set(xlabel="predicted", ylabel="true")
    figure.colorbar(cells, ax=grid, format=PercentFormatter(1), label="share of the true class", fraction=0.03)
    caption = f"Where each class's rows went, in percent, over the last {result.compared_rows:,} rows.{rest}"
    yield Chart("confusion", "Confusion matrix", caption, figure)


def _ranges(result: Measurements) -> Iterator[Chart]:
    ranges = result.column_ranges
    spans = np.log(ranges[:, 1] - ranges[:, 0] + 1e-3 * np.fmax.reduce(ranges[:, 1] - ranges[:, 0]) + 1e-300)
    movement = np.fmax.reduce(spans) - np.fmin.reduce(spans) + 1e-3 * np.nan_to_num(np.fmax.reduce(spans))
    typical = [len(np.unique(values)) > 10 for values in result.sample[0].T]  # flags would crowd out the rest
    numbers = result.comparable & ~result.categorical
    ranked = [j for j in np.lexsort((-movement, np.logical_not(typical))) if numbers[j]]
    columns = list({ranges[:, :, j].tobytes(): j for j in ranked}.values())[:_MOST_COLUMNS]  # exports repeat columns
    if not columns:
        return
    figure, grid = panels(len(columns), 3, 2.0, sharex=True)
    edges = [*(period.first_row for period in result.periods), result.rows]
    handles: dict[str, Any] = {"values in the period": Patch(color=SHADE)}
    for axes, column in zip(grid, columns, strict=True):
        low, high = (np.append(ends, ends[-1]) for ends in ranges[:, :, column].T)
        axes.fill_between(edges, low, high, step="post", facecolor=SHADE, edgecolor="#aaaaaa", lw=0.6)
        for number, (name, scores) in enumerate(result.methods.items()):
            if scores.scale_ranges is not None:
                lines = axes.plot(edges[1:], scores.scale_ranges[:, :, column], ".-", color=_colour(number), lw=1, ms=3)
                handles[f"scale of {shown(name)}"] = lines[0]
        _value_axis(axes, ranges[:, :, column])
        axes.set_title(shown(result.columns[column], 32))
        axes.xaxis.set(major_formatter=EngFormatter(sep=""), major_locator=MaxNLocator(4))
    figure.supxlabel("row", size="medium")
    legend(figure, handles)
    caption = (
        "The numeric columns whose range moved most. Each pair of lines is a normaliser at the periods' ends: the "
        "ends of a min-max range, two deviations about a mean, or three spreads about the ensemble's centre."
    )
    yield Chart("ranges", "Column ranges", caption, figure)


def _map(result: Measurements) -> Iterator[Chart]:
    memories = {name: scores.memory for name, scores in result.methods.items() if scores.memory}
    x, y = result.sample
    if not memories or len(y) < 3:
        return
    rows = np.vstack([x, *(memory[0] for memory in memories.values())])
    points, projection = project(rows[:, result.comparable], result.categorical[result.comparable])
    rows, *kept = np.split(points, np.cumsum([len(y), *(len(memory[1]) for memory in memories.values())])[:-1])
    largest = _largest_classes(result, len(COLOURS))[0]
    colours = np.full(len(result.classes), "#aaaaaa")
    colours[largest] = COLOURS[: len(largest)]
    figure, grid = panels(len(memories), 2, 4.2)
    for axes, own, (name, memory) in zip(grid, kept, memories.items(), strict=True):
        axes.scatter(*rows.T, c=colours[y], s=9, alpha=0.45, lw=0)
        axes.scatter(*own.T, c=colours[memory[1]], s=18, marker="s", edgecolors="black", lw=0.5)
        axes.set(title=shown(name), xticks=[], yticks=[], xlabel=f"{projection} 1", ylabel=f"{projection} 2")
    handles = {shown(result.classes[p], 22): Line2D([], [], color=colours[p], marker="o", ls="") for p in largest}
    if len(largest) < len(colours):
        handles["(other classes)"] = Line2D([], [], color="#aaaaaa", marker="o", ls="")
    legend(figure, handles)
    caption = (
        f"A {projection} projection. Dots are held-out rows of all periods; squares are a sample of the rows or "
        "prototypes kept at the end. Dots with no square of their colour nearby are not being rehearsed."
    )
    yield Chart("map", "What is kept in memory", caption, figure)


def _over_time(result: Measurements, name: str) -> tuple[np.ndarray, np.ndarray]:
    """The edges of a curve's stretches, and a contestant's totals in each."""
    merged = -(-max(result.rows // _POINTS, _FEWEST_ROWS) // result.bin_rows)
    starts = np.arange(0, max(round(result.rows / result.bin_rows / merged), 1)) * merged
    return np.append(starts * result.bin_rows, result.rows), np.add.reduceat(result[name].timeline, starts, axis=1)


def _middles(edges: np.ndarray) -> np.ndarray:
    return (edges[:-1] + edges[1:]) / 2


def _colour(number: int) -> str:
    return COLOURS[number % len(COLOURS)]


def _largest_classes(result: Measurements, most: int) -> tuple[list[int], str]:
    """Their places in `classes`, and a sentence about the rest."""
    rows = next(iter(result.scores.values())).timeline[TRUE].sum(axis=0)
    rest = f" Only the {most} largest of {len(rows):,} classes are shown." if len(rows) > most else ""
    return sorted(np.argsort(-rows, kind="stable")[:most].tolist()), rest


def _time_axis(axes: Any, result: Measurements, ticks: int = 8) -> None:
    axes.set_xlim(0, result.rows)
    axes.xaxis.set(major_formatter=EngFormatter(sep=""), major_locator=MaxNLocator(ticks, steps=[1, 2, 5, 10]))
    if result.task != NUMBER:
        axes.set_ylim(-0.04, 1.04)
        axes.yaxis.set_major_formatter(PercentFormatter(1))


def _value_axis(axes: Any, ranges: np.ndarray) -> None:
    """Logarithmic away from zero, where the values span several orders of magnitude."""
    largest, usual = np.fmax.reduce(abs(ranges), None), np.fmin.reduce(ranges[:, 1] - ranges[:, 0])
    if largest > 100 * max(usual, 1) and np.fmin.reduce(abs(ranges), None) < largest / 100:
        every = int(np.log10(largest) // 4 + 1)
        axes.set_yscale("symlog", linthresh=10.0**every, linscale=every)
        axes.autoscale_view()
        (low, high), powers = axes.get_ylim(), 10.0 ** (every * np.arange(1, 6))
        axes.set_yticks([tick for tick in (*-powers, 0, *powers) if low <= tick <= high])
        axes.yaxis.set_minor_locator(NullLocator())
    axes.yaxis.set_major_formatter(EngFormatter(sep="") if 1e3 <= largest < 1e15 else lambda value, _: f"{value:.4g}")


def _name_periods(axis: Any, result: Measurements, places: np.ndarray, slant: str | None) -> None:
    every = -(-len(places) // _MOST_NUMBERED)
    names = [shown(period.name, 22) for period in result.periods][::every]
    slanted = slant and sum(map(len, names)) > 30
    axis.set_ticks(places[::every], names, **({"rotation": 30, "ha": slant} if slanted else {}))


def _heat_map(axes: Any, shares: np.ndarray, title: str, numbered: int = _MOST_NUMBERED, zeros: bool = True) -> Any:
    size = len(shares)
    cells = axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, extent=(0, size, size, 0), interpolation="none")
    for (row, column), share in np.ndenumerate(shares if size <= numbered else shares[:0]):
        if share >= (0 if zeros else 0.005):
            colour = "white" if share > 0.6 else "black"
            axes.text(
                column + 0.5,
                row + 0.5,
                f"{100 * share:.0f}",
                ha="center",
                va="center",
                size=8 if size < 9 else 6.5,
                color=colour,
            )
    axes.set_title(title)
    return cells
