"""The commands of daily work."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from everlearn.cli.commands.shared import (
    Columns,
    Decimal,
    Encoding,
    Files,
    ModelFile,
    OutputFormat,
    Sheet,
    app,
    read_options,
)


@app.command()
def learn(
    files: Files,
    model: ModelFile,
    target: Annotated[str | None, Option("--target", "-t", metavar="COL", help="The column to predict.")] = None,
    method: Annotated[str | None, Option(metavar="NAME", help="ensemble (the default), clean or tril3.")] = None,
    ignore: Annotated[list[str] | None, Option(metavar="COL", help="Leave a column out. Repeatable.")] = None,
    kind: Annotated[
        list[str] | None,
        Option(metavar="COL=KIND", help="number, category, time, address, identifier or ignored. Repeatable."),
    ] = None,
    max_rows: Annotated[int | None, Option(metavar="N", help="The most rows that the model keeps.")] = None,
    seed: Annotated[int | None, Option(metavar="N", help="The random seed (default 0).")] = None,
    columns: Columns = None,
    encoding: Encoding = None,
    decimal: Decimal = None,
    sheet: Sheet = None,
) -> None:
    """Create a model, or continue one, from labelled files.

    The target and settings are saved, so later calls need only files and --model.
    """
    from everlearn.cli.learn import Settings, run

    settings = Settings(target, method, max_rows, seed, ignore or [], kind or [])
    run(files, model, settings, read_options(columns, encoding, decimal, sheet))


@app.command()
def predict(
    files: Files,
    model: ModelFile,
    keep: Annotated[list[str] | None, Option(metavar="COL", help="Copy a column to the output. Repeatable.")] = None,
    output: Annotated[Path | None, Option("--output", "-o", help="Write here, not to standard output.")] = None,
    form: Annotated[OutputFormat | None, Option("--format", help="By default the output's ending, or csv.")] = None,
    threshold: Annotated[
        list[str] | None,
        Option(metavar="LABEL=P", help="Predict LABEL exactly when its probability exceeds P. Repeatable."),
    ] = None,
    allow_missing: Annotated[bool, Option("--allow-missing", help="Accept files that lack important columns.")] = False,
    columns: Columns = None,
    encoding: Encoding = None,
    decimal: Decimal = None,
    sheet: Sheet = None,
) -> None:
    """Write one prediction for each row, in order."""
    from everlearn.cli.predict import Request, run

    request = Request(keep or [], threshold or [], allow_missing, output, form)
    run(files, model, request, read_options(columns, encoding, decimal, sheet))


@app.command()
def inspect(
    model: Annotated[Path, Argument(help="The model file.")],
    as_json: Annotated[bool, Option("--json", help="Write JSON.")] = False,
    prototypes: Annotated[bool, Option("--prototypes", help="Write the rows kept for rehearsal, as CSV.")] = False,
) -> None:
    """Show a model's settings, classes and columns."""
    from everlearn.cli.inspect import run

    run(model, as_json, prototypes)


@app.command()
def demo(
    folder: Annotated[Path | None, Option(help="Keep the files and the model in this new folder.")] = None,
    method: Annotated[str | None, Option(metavar="NAME", help="As for learn.")] = None,
) -> None:
    """Learn three days of synthetic traffic, then score a fourth."""
    from everlearn.cli.demo import run

    run(folder, method)
