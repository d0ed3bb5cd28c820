"""Writing tables as CSV, JSON Lines or Parquet, a frame at a time."""

import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import IO

import polars as pl

from everlearn.errors import EverlearnError
from everlearn.tables.names import listed
from everlearn.tables.table import numbered

_FORMULA = r"(?s)^\s*[=+\-@]."
_NUMBER = r"^\s*[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?\s*$"
_UNWRITTEN = (".xlsx", ".xls", ".ods", ".gz", ".zst", ".bz2", ".xz", ".zip", ".feather", ".arrow", ".arff")
_CONTROL = r"[\x00-\x08\x0b-\x1f\x7f-\x9f]"


def format_of(path: Path | None) -> str:
    """The format that a file's name asks for."""
    suffix = path.suffix.lower() if path else ""
    if suffix in _UNWRITTEN:
        raise EverlearnError(f"{path}: everlearn does not write {suffix} files. Use .csv, .tsv, .jsonl or .parquet.")
    known = {".parquet": "parquet", ".pq": "parquet", ".jsonl": "jsonl", ".ndjson": "jsonl", ".json": "jsonl"}
    return (known | {".tsv": "tsv"}).get(suffix, "csv")


def write_frames(frames: Iterable[pl.DataFrame], file: IO[bytes], form: str) -> None:
    """CSV and JSON Lines are flushed after each frame, so that a pipe's reader need not wait."""
    try:
        if form == "parquet":
            _write_parquet(frames, file)
        else:
            _write_text(frames, file, form)
    except pl.exceptions.PolarsError as error:  # such as a kept column of bytes
        raise EverlearnError(f"The result cannot be written as {form}: {str(error).splitlines()[0]}") from None


def _write_text(frames: Iterable[pl.DataFrame], file: IO[bytes], form: str) -> None:
    header = pl.DataFrame()
    for number, frame in enumerate(frames):
        if form == "jsonl":
            text = frame.write_ndjson()
        else:
            frame = _under(header, frame) if number and frame.columns != header.columns else frame
            header = frame.clear()
            names = pl.DataFrame([frame.columns], orient="row").head(0 if number else 1)
            parts = [_harmless(numbered(part), file.isatty()) for part in (names, frame)]
            separator, gap = (
                "\t" if form == "tsv" else ",",
                '""' if frame.width == 1 else "",
            )  # readers skip a blank line
            text = "".join(part.write_csv(include_header=False, separator=separator, null_value=gap) for part in parts)
        file.write(text.encode())
        file.flush()


def _under(header: pl.DataFrame, frame: pl.DataFrame) -> pl.DataFrame:
    """The frame with the columns that have been written already."""
    if new := [name for name in frame.columns if name not in header.columns]:
        if len(frame):
            raise EverlearnError(
                f"Later rows have the column {listed(new)}, which the header lacks. Use --format jsonl."
            )
        return header
    return pl.concat([header, frame], how="diagonal_relaxed")


def _harmless(frame: pl.DataFrame, terminal: bool) -> pl.DataFrame:
    """A spreadsheet takes text that starts with = + - or @ for a formula, unless an apostrophe comes first."""
    cells = pl.col(pl.String, pl.Categorical, pl.Enum).cast(pl.String)
    if terminal:
        cells = cells.str.replace_all(_CONTROL, "\N{REPLACEMENT CHARACTER}")
    elif not any(column.any() for column in frame.select(cells.str.contains(_FORMULA))):
        return frame
    formula = cells.str.contains(_FORMULA) & ~cells.str.contains(_NUMBER)
    return frame.with_columns(pl.when(formula).then(cells.str.replace("^", "'")).otherwise(cells).name.keep())


def _write_parquet(frames: Iterable[pl.DataFrame], file: IO[bytes]) -> None:
    """Polars cannot append to a Parquet file, so the frames wait on disk."""
    with tempfile.TemporaryDirectory() as folder:
        parts = []
        for number, frame in enumerate(frames):
            frame.write_parquet(path := Path(folder, f"{number}.parquet"))
            parts.append(pl.scan_parquet(path, glob=False))
        pl.concat(parts, how="diagonal_relaxed").sink_parquet(file)
