"""Everything that a table's leading rows settle."""

import re
from dataclasses import dataclass, field

import polars as pl

from everlearn.tables.containers import check_width
from everlearn.tables.files.dialect import Dialect, Quotes, Row
from everlearn.tables.files.header import find_header
from everlearn.tables.files.lines import Lines
from everlearn.tables.files.number_style import Style, styles_of
from everlearn.tables.files.source import Source
from everlearn.tables.guess import ZERO_PADDED
from everlearn.tables.names import find, fold

_USUAL_MARK = {",": ".", ";": ","}  # by separator, when the numbers themselves do not tell
_NO_TEXT_OF_R = re.compile(rb'"(?:[^"\\]|\\.)*"|\b(?:NA|NaN|Inf|TRUE|FALSE)\b|\de[+-]')


@dataclass
class FileLayout:
    """How to parse the rows of one file."""

    dialect: Dialect
    names: list[str]
    first_line: int  # of the data
    missing: tuple[str, ...] = ()  # the format's own words for no value
    comment: str | None = None
    headings: list[Row] = field(default_factory=list)  # rows above the data, which return where files were joined
    floats: set[str] = field(default_factory=set)  # columns that Polars can parse as numbers straight away
    styles: dict[str, Style] = field(default_factory=dict)  # of the columns of numbers
    quotes_all_text: bool = False  # as R does, so that a bare NA is no text

    @property
    def usual_mark(self) -> str | None:
        """The decimal mark that goes with the separator."""
        return _USUAL_MARK.get(self.dialect.separator)


def csv_layout(source: Source, head: Lines, dialect: Dialect) -> FileLayout:
    """The layout of a file that says nothing about itself."""
    if not (numbered := _filled_rows(head, dialect)):
        raise source.error("the file is empty, or a quote in its first row is never closed.")
    layout, rows = headed(source, numbered, dialect)
    columns = columns_of(source, layout, rows)
    layout.styles = styles_of(columns, source.options.decimal, layout.usual_mark)
    source.decimal_mark = next(filter(None, (style.mark for style in layout.styles.values())), None)
    source.usual_mark = source.decimal_mark or layout.usual_mark
    if head.data.startswith(b'"') and not re.search(rb"[A-Za-z]", _NO_TEXT_OF_R.sub(b"", head.data)):
        layout.quotes_all_text = True
    _find_floats(layout, {name: cells for name, cells in columns.items() if not find(name, source.options.kept)})
    return layout


def headed(source: Source, numbered: list[tuple[int, Row]], dialect: Dialect) -> tuple[FileLayout, list[Row]]:
    """The layout as far as the header settles it, and the rows below that. `numbered` has no blank row."""
    rows = [row for _, row in numbered]
    check_width(max(map(len, rows)))
    header = find_header(source, rows)
    has_data = header.skipped < len(rows)
    last_heading = numbered[header.skipped - 1] if header.skipped else (0, [])
    first_line = last_heading[0] + 1 + sum(cell.count("\n") for cell in last_heading[1])
    for line, row in numbered[: header.skipped] if has_data and header.skipped > 1 else ():
        if not any(cell in header.names for cell in row):
            source.note("skipped a title or a further header row", line)
    headings = [*rows[: header.skipped], header.names]
    return FileLayout(dialect, header.names, first_line, headings=headings), rows[header.skipped :]


def typed(source: Source, head: Lines, layout: FileLayout) -> FileLayout:
    """Complete the layout of a format that declares its names and writes numbers plainly."""
    check_width(len(layout.names))
    rows = [row for _, row in _filled_rows(head.after(layout.first_line - 1), layout.dialect)]
    _find_floats(layout, columns_of(source, layout, rows))
    return layout


def columns_of(source: Source, layout: FileLayout, rows: list[Row]) -> dict[str, list[str]]:
    """The cells of each column that may be read as numbers."""
    whole = [row for row in rows if len(row) == len(layout.names) and row not in layout.headings]
    columns, as_text = zip(*whole, strict=True), set(map(fold, source.options.as_text))
    return {
        name: [cell for cell in cells if cell and cell not in layout.missing]
        for name, cells in zip(layout.names, columns, strict=False)
        if fold(name) not in as_text
    }


def _filled_rows(lines: Lines, dialect: Dialect) -> list[tuple[int, Row]]:
    return [(line, row) for line, row, quotes in dialect.rows(lines) if any(row) and quotes is not Quotes.OPEN]


def _find_floats(layout: FileLayout, columns: dict[str, list[str]]) -> None:
    for name, cells in columns.items():
        if cells and (name not in layout.styles or layout.styles[name].mark != ","):
            texts = pl.Series(cells)
            if (
                not texts.cast(pl.Float64, strict=False).null_count()
                and not texts.str.contains(f"^{ZERO_PADDED}$").any()
            ):
                layout.floats.add(name)
