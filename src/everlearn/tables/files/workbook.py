"""Excel workbooks. A sheet becomes CSV, so that titles, totals and numbers stored as text are handled alike."""

import csv
import io
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from everlearn.tables.files.source import Source
from everlearn.tables.limits import MAX_WORKBOOK_BYTES
from everlearn.tables.names import find, fold, listed, quoted

_TOP_ROWS, _CHUNK_ROWS = 50, 5_000


def sheet_as_csv(source: Source, path: Path) -> Iterator[bytes]:
    """Chunks of CSV in which each line is the sheet's row of that number."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with zipfile.ZipFile(path) as archive:
            if "xl/workbook.xml" not in archive.namelist():
                raise source.error("this is a zip archive, not an xlsx workbook. Unpack it first.")
            if sum(part.file_size for part in archive.infolist()) > MAX_WORKBOOK_BYTES:
                raise source.error(f"the workbook unpacks to over {MAX_WORKBOOK_BYTES >> 30} GiB. Save it as CSV.")
        with path.open("rb") as file:
            sheet = _chosen(source, CalamineWorkbook.from_filelike(file))
    except (zipfile.BadZipFile, CalamineError) as error:
        raise source.error(f"the workbook is truncated or damaged ({error}).") from None
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    for number, row in enumerate(sheet.iter_rows(), 1):
        writer.writerow(map(_as_written, row))
        if number % _CHUNK_ROWS == 0:
            yield text.getvalue().encode()
            text.seek(0)
            text.truncate()
    yield text.getvalue().encode()


def _chosen(source: Source, workbook: Any) -> Any:
    """The sheet asked for, else the only one with the expected columns, else the only one with cells."""
    if source.options.sheet:
        if not (name := find(source.options.sheet, workbook.sheet_names)):
            raise source.error(f"no sheet is called {quoted(source.options.sheet)}: {listed(workbook.sheet_names)}.")
        names = [name]
    else:
        names = [sheet.name for sheet in workbook.sheets_metadata if str(sheet.visible).endswith(".Visible")]
    sheets = [workbook.get_sheet_by_name(name, load_merged_cells=False) for name in names]
    if not (sheets := [sheet for sheet in sheets if sheet.height]):
        raise source.error("the sheet is empty.")
    expected = set(map(fold, source.options.expected))
    tops = [{fold(str(cell)) for row in sheet.to_python(nrows=_TOP_ROWS) for cell in row} for sheet in sheets]
    matches = [len(expected & top) for top in tops]
    best = [sheet for sheet, found in zip(sheets, matches, strict=True) if 2 * found > max(matches)] or sheets
    if len(best) > 1:
        raise source.error(f"the table could be on {listed([sheet.name for sheet in best])}. Name one with --sheet.")
    if len(sheets) > 1:
        source.note(f"read only the sheet {quoted(best[0].name)}; --sheet names another")
    return best[0]


def _as_written(cell: Any) -> Any:
    """Excel stores every number as a float."""
    return int(cell) if isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**53 else cell
