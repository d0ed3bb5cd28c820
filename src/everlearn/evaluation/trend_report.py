"""A model's scores, run by run, as a page."""

from collections.abc import Sequence
from html import escape

from matplotlib.ticker import MaxNLocator

from everlearn.evaluation.drawing import COLOURS, panels, styled
from everlearn.evaluation.figures import Chart
from everlearn.evaluation.report import document, html_figure, html_table
from everlearn.evaluation.summary import Section
from everlearn.monitor.trend import NAMES, Run, described, verdict


def page(name: str, runs: Sequence[Run]) -> str:
    """For the model of this name."""
    if not runs:
        return document(
            name, ["<p>There are no scores yet. Each run of everlearn learn adds some, from the second on.</p>"]
        )
    with styled():
        scores = [score for score in NAMES if any(score in run for run in runs)]
        figure, axes = panels(len(scores), 2, 2.6)
        for score, own in zip(scores, axes, strict=True):
            points = [(number, run[score]) for number, run in enumerate(runs, 1) if score in run]
            own.plot(*zip(*points, strict=True), marker="o", markersize=3, color=COLOURS[0])
            own.set(title=NAMES[score], xlabel="run")
            own.xaxis.set_major_locator(MaxNLocator(integer=True))
    chart = Chart("trend", "Scores", "Each run's rows, as the model scored them before it learned them.", figure)
    rows = [[str(number), run["when"], f"{run['rows']:,}", described(run)] for number, run in enumerate(runs, 1)]
    table = Section("Runs", "the latest first.", [["", "when", "rows", "scores"], *reversed(rows)], [])
    return document(name, [f"<p>{escape(verdict(runs))}</p>", html_figure(chart), html_table(table)])
