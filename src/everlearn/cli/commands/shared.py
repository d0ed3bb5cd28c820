"""The application, and the options that several commands share."""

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


class TaskName(StrEnum):
    CLASS = "class"
    NUMBER = "number"


class FigureFormat(StrEnum):
    PNG = "png"
    SVG = "svg"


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
Task = Annotated[
    TaskName | None, Option(case_sensitive=False, help="What the target is. One that plainly measures is a number.")
]
Target = Annotated[str | None, Option("--target", "-t", metavar="COL", help="The column to predict.")]
MethodName = Annotated[str | None, Option(metavar="NAME", help="ensemble (the default), quick, clean or tril3.")]
Ignore = Annotated[list[str] | None, Option(metavar="COL", help="Leave a column out. Repeatable.")]
Kind = Annotated[
    list[str] | None,
    Option(metavar="COL=KIND", help="number, category, text, time, address, identifier or ignored. Repeatable."),
]
MaxRows = Annotated[int | None, Option(metavar="N", help="The most rows that the model keeps.")]
Seed = Annotated[int | None, Option(metavar="N", help="The random seed (default 0).")]
Time = Annotated[str | None, Option(metavar="COL", help="The time of each row, for the history of entities.")]
Entity = Annotated[
    list[str] | None, Option(metavar="COL", help="Keep a history for each value, such as a host or card. Repeatable.")
]
SaveEvery = Annotated[
    float, Option(metavar="SECONDS", min=0, help="How often a pipe is committed, or a long run's progress kept.")
]
Output = Annotated[Path | None, Option("--output", "-o", help="Write here, not to standard output.")]
Form = Annotated[OutputFormat | None, Option("--format", help="By default the output's ending, or csv.")]
AllowMissing = Annotated[bool, Option("--allow-missing", help="Accept files that lack important columns.")]
Ray = Annotated[str | None, Option(metavar="ADDRESS", help="Spread the work over a Ray cluster, or local.")]


def _show_version(asked: bool) -> None:
    if asked:
        print(f"everlearn {__version__}")
        raise typer.Exit


@app.callback()
def everlearn(
    version: Annotated[bool, Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Continual learning on tabular streams. Try: everlearn demo"""


def read_options(
    columns: str | None, encoding: str | None, decimal: DecimalMark | None, sheet: str | None
) -> ReadOptions:
    from everlearn.tables.files.column_names import column_names
    from everlearn.tables.files.source import ReadOptions

    mark = {None: None, DecimalMark.POINT: ".", DecimalMark.COMMA: ","}[decimal]
    return ReadOptions(column_names(columns) if columns else (), encoding, mark, sheet)
