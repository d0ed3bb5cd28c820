"""The commands of daily work."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from everlearn.cli.commands.shared import (
    AllowMissing,
    Columns,
    Decimal,
    Encoding,
    Entity,
    Files,
    Form,
    Ignore,
    Kind,
    MaxRows,
    MethodName,
    ModelFile,
    Output,
    Ray,
    SaveEvery,
    Seed,
    Sheet,
    Target,
    Task,
    Time,
    app,
    read_options,
)


@app.command()
def learn(
    files: Files,
    model: ModelFile,
    target: Target = None,
    task: Task = None,
    method: MethodName = None,
    ignore: Ignore = None,
    kind: Kind = None,
    time: Time = None,
    entity: Entity = None,
    weight: Annotated[str | None, Option(metavar="COL", help="The column that says how much each row counts.")] = None,
    max_rows: MaxRows = None,
    seed: Seed = None,
    labels: Annotated[str | None, Option(metavar="FILE", help="Take the labels from this file of verdicts.")] = None,
    on: Annotated[list[str] | None, Option(metavar="KEY", help="The column that joins --labels. Repeatable.")] = None,
    otherwise: Annotated[
        str | None, Option(metavar="LABEL", help="Learn rows with no verdict as this, unless they look suspect.")
    ] = None,
    again: Annotated[bool, Option("--again", help="Learn files even if they were learned before.")] = False,
    accept_forgetting: Annotated[bool, Option("--accept-forgetting", help="Save even if the guard objects.")] = False,
    keep_undo: Annotated[int | None, Option(metavar="N", min=0, help="Earlier states to keep (at first 3).")] = None,
    save_every: SaveEvery = 60,
    columns: Columns = None,
    encoding: Encoding = None,
    decimal: Decimal = None,
    sheet: Sheet = None,
) -> None:
    """Create a model, or continue one, from labelled files.

    The target and settings are saved, so later calls need only files and --model. Runs on one model take turns, what
    was learned before is skipped, and an update that contradicts the model is refused with exit status 3.
    """
    from everlearn.cli.learn import run
    from everlearn.cli.settings import Settings
    from everlearn.operation.update import Plan

    settings = Settings(
        target, method, max_rows, seed, ignore or [], kind or [], weight, task and task.value, time, entity or []
    )
    options = read_options(columns, encoding, decimal, sheet)
    run(
        Plan(files, options, (), labels, on or (), again, accept_forgetting, keep_undo, save_every, otherwise),
        model,
        settings,
    )


@app.command()
def observe(
    files: Files,
    model: ModelFile,
    time: Time = None,
    entity: Entity = None,
    target: Target = None,
    task: Task = None,
    method: MethodName = None,
    ignore: Ignore = None,
    kind: Kind = None,
    max_rows: MaxRows = None,
    seed: Seed = None,
    save_every: SaveEvery = 60,
    columns: Columns = None,
    encoding: Encoding = None,
    decimal: Decimal = None,
    sheet: Sheet = None,
) -> None:
    """Take in rows that have no label yet, which show what usual traffic is and enter their entities' history.

    This creates the model if there is none, with learn's settings. It can then alert before it has had any label.
    """
    from everlearn.cli.observe import run
    from everlearn.cli.settings import Settings
    from everlearn.operation.update import Plan

    settings = Settings(
        target, method, max_rows, seed, ignore or [], kind or [], None, task and task.value, time, entity or []
    )
    run(Plan(files, read_options(columns, encoding, decimal, sheet), save_every=save_every), model, settings)


@app.command()
def predict(
    files: Files,
    model: ModelFile,
    keep: Annotated[list[str] | None, Option(metavar="COL", help="Copy a column to the output. Repeatable.")] = None,
    output: Output = None,
    form: Form = None,
    threshold: Annotated[
        list[str] | None,
        Option(metavar="LABEL=P", help="Predict LABEL exactly when its probability exceeds P. Repeatable."),
    ] = None,
    allow_missing: AllowMissing = False,
    probabilities: Annotated[bool, Option("--probabilities", help="Add each class's probability.")] = False,
    interval: Annotated[
        float | None, Option(metavar="SHARE", help="Add the ends that hold this share of true numbers, as in 0.9.")
    ] = None,
    novelty: Annotated[bool, Option("--novelty", help="Add how unlike anything learned a row is, 0 to 1.")] = False,
    explain: Annotated[bool, Option("--explain", help="Add the three columns that most drove the answer.")] = False,
    normal: Annotated[str | None, Option(metavar="LABEL", help="Add an alert flag for rows unlike this class.")] = None,
    false_alarms: Annotated[
        float | None, Option(metavar="RATE", help="The share of --normal rows that may raise an alert, as in 0.001.")
    ] = None,
    alerts_only: Annotated[
        bool, Option("--alerts-only", help="Write only the alerts: whole rows, with a risk and the model's revision.")
    ] = False,
    ray: Ray = None,
    columns: Columns = None,
    encoding: Encoding = None,
    decimal: Decimal = None,
    sheet: Sheet = None,
) -> None:
    """Write one prediction for each row, in order."""
    from everlearn.cli.answers import Request
    from everlearn.cli.predict import run

    extras = probabilities, novelty, explain, normal, false_alarms, interval, alerts_only
    request = Request(keep or [], threshold or [], allow_missing, output, form, *extras)
    options = read_options(columns, encoding, decimal, sheet)
    if ray:
        from everlearn.cli import predict_on_ray

        predict_on_ray.run(files, model, request, options, ray)
    else:
        run(files, model, request, options)


@app.command()
def inspect(
    model: Annotated[Path, Argument(help="The model file.")],
    as_json: Annotated[bool, Option("--json", help="Write JSON.")] = False,
    prototypes: Annotated[bool, Option("--prototypes", help="Write the rows kept for rehearsal, as CSV.")] = False,
    report: Annotated[Path | None, Option(metavar="FILE", help="Draw the trend of the scores, as HTML.")] = None,
) -> None:
    """Show a model's settings, classes with their recall, columns, and what it learned when."""
    from everlearn.cli.inspect import run

    run(model, as_json, prototypes, report)


@app.command()
def undo(
    model: Annotated[Path, Argument(help="The model file.")],
    served_too: Annotated[bool, Option("--served-too", help="Go back to before the last learn.")] = False,
) -> None:
    """Return a model to its state before the last learn, observe, run of a server, or save."""
    from everlearn.cli.undo import run

    run(model, served_too)


@app.command()
def share(
    model: Annotated[Path, Argument(help="The model file.")],
    copy: Annotated[Path, Argument(help="The file to write.")],
) -> None:
    """Write a copy that predicts the same, holds no stored row, and cannot learn."""
    from everlearn.cli.share import run

    run(model, copy)


@app.command()
def demo(
    folder: Annotated[Path | None, Option(help="Keep the files and the model in this new folder.")] = None,
    method: Annotated[str | None, Option(metavar="NAME", help="As for learn.")] = None,
) -> None:
    """Learn three days of synthetic traffic, score a fourth, and then find a scan that no single row shows."""
    from everlearn.cli.demo import run

    run(folder, method)
