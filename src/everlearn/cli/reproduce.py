"""Run a reproduction, with progress on standard error and the tables on standard output."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext
from pathlib import Path

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TaskID, TimeRemainingColumn

from everlearn.cli.terminal import compile_note, note, show
from everlearn.papers.data.dataset import Dataset, Recipe
from everlearn.papers.data.folder import datasets
from everlearn.papers.report import Report
from everlearn.papers.runs import Runner
from everlearn.tasks import connected

_LINES = 10  # of progress for each data set, where there is no terminal to draw a bar on


def reproduce(
    study: Callable[[Iterable[Dataset], Runner], Report],
    recipes: Sequence[Recipe],
    data: Path,
    output: Path,
    seeds: int,
    only: Sequence[str],
    figures: str,
    ray: str | None,
) -> None:
    """Study the data sets that `data` holds, and write the report to `output`."""
    console, tasks = Console(stderr=True, soft_wrap=True), dict[str, TaskID]()
    columns = "{task.description}", BarColumn(), MofNCompleteColumn(), "runs", TimeRemainingColumn()
    bar = Progress(*columns, console=console, redirect_stdout=False, disable=not console.is_terminal)

    def progress(title: str, done: int, total: int) -> None:
        if bar.disable and (title not in tasks or done == total or done % (total // _LINES + 1) == 0):
            note(f"{title}: {done} of {total} runs done.")
        if title not in tasks:
            tasks[title] = bar.add_task(title, total=total, completed=done)
        bar.update(tasks[title], completed=done)

    with compile_note(), bar, connected(ray) if ray else nullcontext():
        report = study(datasets(recipes, data, only, note), Runner(output / "runs", seeds, ray, progress))
    report.save(output, figures)
    show(report.markdown())
    note(f"The tables, scores and figures are in {output}.")
