"""How a delimited file separates and quotes its fields, and an exact reader for it."""

import csv
from collections.abc import Iterator
from dataclasses import dataclass

from everlearn.tables.files.lines import Lines
from everlearn.tables.files.source import Source
from everlearn.tables.limits import MAX_LINE_BYTES

_SNIFFED_LINES, _SNIFFED_CHARACTERS = 60, 100_000


@dataclass(frozen=True)
class Dialect:
    """The defaults are those of plain CSV."""

    separator: str = ","
    quote: str | None = '"'
    escape: str | None = None


def sniff(head: Lines) -> Dialect:
    """The dialect of a file's leading lines."""
    import clevercsv

    sample = "\n".join([line for line in head.texts() if line.strip()][:_SNIFFED_LINES])[:_SNIFFED_CHARACTERS]
    found = clevercsv.Sniffer().sniff(sample, delimiters=",;\t| ")
    if found is None:
        return Dialect()
    # A backslash may escape quotes, as Spark writes them. Elsewhere it is text, as in Windows paths.
    escape = "\\" if found.escapechar == "\\" and found.quotechar else None
    return Dialect(found.delimiter or ",", "'" if found.quotechar == "'" else '"', escape)


def split_rows(source: Source, lines: Lines, dialect: Dialect) -> Iterator[tuple[int, list[str] | None]]:
    """Each row's first line and its trimmed fields. The last has None if its quotes are still open."""
    csv.field_size_limit(max(csv.field_size_limit(), 2 * MAX_LINE_BYTES))
    texts = lines.texts()
    padding = " " if dialect.separator == " " else ""  # aligned columns have no empty field at either end
    reader = csv.reader(
        [f"{text.strip(padding)}\n" for text in texts] + ["\n"],  # an open quote swallows the extra line, and so shows
        delimiter=dialect.separator,
        quotechar=dialect.quote,
        quoting=csv.QUOTE_MINIMAL if dialect.quote else csv.QUOTE_NONE,
        escapechar=dialect.escape,
        skipinitialspace=True,
    )
    while (done := reader.line_num) < len(texts):
        try:
            row = next(reader)
        except csv.Error as error:
            raise source.error(f"the row cannot be read ({error}).", lines.first + done) from None
        yield lines.first + done, [cell.strip() for cell in row] if reader.line_num <= len(texts) else None
