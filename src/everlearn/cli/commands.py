"""The commands and their options. Each imports its work only when it runs, so that `--help` is instant."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from everlearn import __version__

if TYPE_CHECKING:
    from everlearn.tables.files.source import ReadOptions

app = typer.Typer(no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False)


class DecimalMark(StrEnum):
    POINT = "point"
    COMMA = "comma"


class OutputFormat(StrEnum):
    CSV = "csv"
    TSV = "tsv"
    JSONL = "jsonl"
    PARQUET = "parquet"


Files = Annotated[list[str], Argument(help="Files, folders or patterns; - is standard input.")]
ModelFile = Annotated[Path, Option("--model", "-m", help="The model file.")]
Columns = Annotated[str | None, Option(metavar="NAMES", help="For files with no header: a,b,c or a file of names.")]
Encoding = Annotated[str | None, Option(metavar="NAME", help="The text encoding, if not Unicode or Windows-1252.")]
Decimal = Annotated[DecimalMark | None, Option(help="The decimal mark, for numbers like 1,234.")]
Sheet = Annotated[str | None, Option(metavar="NAME", help="The sheet of a workbook.")]


def _show_version(asked: bool) -> None:
    if asked:
        print(f"everlearn {__version__}")
        raise typer.Exit


@app.callback()
def everlearn(
    version: Annotated[bool, Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Continual learning on tabular streams. Try: everlearn demo"""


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
    run(files, model, settings, _read_options(columns, encoding, decimal, sheet))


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
    run(files, model, request, _read_options(columns, encoding, decimal, sheet))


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


def _read_options(
    columns: str | None, encoding: str | None, decimal: DecimalMark | None, sheet: str | None
) -> "ReadOptions":
    from everlearn.tables.files.column_names import column_names
    from everlearn.tables.files.source import ReadOptions

    mark = {None: None, DecimalMark.POINT: ".", DecimalMark.COMMA: ","}[decimal]
    return ReadOptions(column_names(columns) if columns else (), encoding, mark, sheet)
