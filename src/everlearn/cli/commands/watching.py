"""The commands that look at rows with no label."""

from typing import Annotated

from typer import Option

from everlearn.cli.commands.shared import (
    AllowMissing,
    Columns,
    Decimal,
    Encoding,
    Files,
    Form,
    ModelFile,
    Output,
    Sheet,
    app,
    read_options,
)


@app.command()
def review(
    files: Files,
    model: ModelFile,
    rows: Annotated[int, Option(metavar="N", min=1, help="How many rows to pick.")] = 50,
    normal: Annotated[str | None, Option(metavar="LABEL", help="The normal class, if not that of usual rows.")] = None,
    output: Output = None,
    form: Form = None,
    allow_missing: AllowMissing = False,
    columns: Columns = None,
    encoding: Encoding = None,
    decimal: Decimal = None,
    sheet: Sheet = None,
) -> None:
    """Pick the rows most worth a verdict, and say why."""
    from everlearn.cli.answers import Request
    from everlearn.cli.review import run

    request = Request(allow_missing=allow_missing, output=output, form=form, explain=True, normal=normal)
    run(files, model, rows, request, read_options(columns, encoding, decimal, sheet))


@app.command()
def drift(
    files: Files,
    model: ModelFile,
    as_json: Annotated[bool, Option("--json", help="Write JSON, with every column.")] = False,
    columns: Columns = None,
    encoding: Encoding = None,
    decimal: Decimal = None,
    sheet: Sheet = None,
) -> None:
    """Compare rows with what the model has learned, column by column."""
    from everlearn.cli.drift import run

    run(files, model, as_json, read_options(columns, encoding, decimal, sheet))
