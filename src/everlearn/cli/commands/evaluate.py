"""The evaluate command."""

from pathlib import Path
from typing import Annotated

from typer import Option

from everlearn.cli.commands.shared import (
    Columns,
    Decimal,
    Encoding,
    FigureFormat,
    Files,
    Ray,
    Sheet,
    Task,
    app,
    read_options,
)


@app.command()
def evaluate(
    files: Files,
    target: Annotated[str, Option("--target", "-t", metavar="COL", help="The column to predict.")],
    task: Task = None,
    method: Annotated[
        list[str] | None, Option(metavar="NAME", help="ensemble (the default), quick, clean or tril3. Repeatable.")
    ] = None,
    period: Annotated[
        str | None, Option(metavar="COL|N", help="A column or a row count. By default files, or tenths of one file.")
    ] = None,
    time: Annotated[str | None, Option(metavar="COL", help="Order the rows by this column.")] = None,
    step: Annotated[
        int | None,
        Option(
            metavar="N",
            help="Rows predicted before their labels are handed over; 100, or more on long streams.",
        ),
    ] = None,
    delay: Annotated[int, Option(metavar="N", help="Labels arrive this many rows later still.")] = 0,
    hold_out: Annotated[int, Option(metavar="N", help="The most rows of a period kept to measure forgetting.")] = 500,
    refit: Annotated[bool, Option(help="Run gradient boosting, refitted each period, as a baseline.")] = True,
    report: Annotated[Path | None, Option(metavar="FILE", help="Write an HTML report.")] = None,
    figures: Annotated[Path | None, Option(metavar="FOLDER", help="Write each chart as an image.")] = None,
    figure_format: Annotated[FigureFormat, Option(help="The format of those images.")] = FigureFormat.PNG,
    as_json: Annotated[bool, Option("--json", help="Write JSON in place of the tables.")] = False,
    ignore: Annotated[list[str] | None, Option(metavar="COL", help="As for learn.")] = None,
    kind: Annotated[list[str] | None, Option(metavar="COL=KIND", help="As for learn.")] = None,
    max_rows: Annotated[int | None, Option(metavar="N", help="As for learn.")] = None,
    seed: Annotated[int, Option(metavar="N", help="The seed of the methods and of the samples.")] = 0,
    ray: Ray = None,
    columns: Columns = None,
    encoding: Encoding = None,
    decimal: Decimal = None,
    sheet: Sheet = None,
) -> None:
    """Measure how well methods keep up and what they forget, beside baselines.

    Each row is predicted before it is learned. No model is saved.
    """
    from everlearn.cli.evaluate import Outputs, kinds_from, run

    run(
        files,
        Outputs(as_json, report, figures, figure_format.value),
        target=target,
        task=task and task.value,
        methods=method or None,
        period=int(period) if period and period.removeprefix("-").isdecimal() else period,
        time=time,
        step=step,
        delay=delay,
        hold_out=hold_out,
        refit=refit,
        kinds=kinds_from(ignore or [], kind or []),
        max_rows=max_rows,
        seed=seed,
        ray=ray,
        read_options=read_options(columns, encoding, decimal, sheet),
    )
