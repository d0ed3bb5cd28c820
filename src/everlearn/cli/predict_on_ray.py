"""`everlearn predict --ray`: each file is read and scored by a worker, and the answers are written here, in order."""

import json
import logging
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from everlearn.cli.answers import Request, answers_to
from everlearn.cli.predict import destination, prepared
from everlearn.cli.terminal import note, progress_bar
from everlearn.errors import EverlearnError
from everlearn.extras import require
from everlearn.feed import Feed
from everlearn.tables.files.paths import expand
from everlearn.tables.files.source import ReadOptions
from everlearn.tables.files.write import write_frames
from everlearn.tasks import Parcel, connected

Part = dict[str, Any]  # a row of Ray Data: a block's answers, or a file's end or error, and the notes so far
_BLOCK_BYTES = 16 << 20  # of answers, after which a worker hands them over


def run(files: list[str], path: Path, request: Request, options: ReadOptions, address: str) -> None:
    """Write what `predict` writes. Workers are sent the model, and must see the files under the same paths."""
    paths = expand(files)
    if pipes := [file for file in paths if file == "-" or not Path(file).is_file()]:
        raise EverlearnError(f"--ray needs files that workers can open and read again, which {pipes[0]} is not.")
    with destination(request, [*paths, str(path)]) as (file, form):
        work = prepared(path, request), request, replace(options, eager=True)
        if work[0].schema.entities and len(paths) > 1:
            raise EverlearnError("--ray scores files apart, but this model's history runs through them. Leave it out.")
        with connected(address):
            write_frames(_frames(_parts(paths, Parcel(work)), len(paths), not file.isatty()), file, form)


def _parts(paths: list[str], work: Parcel) -> Iterable[Part]:
    """Ray Data keeps the order, holds workers back while writing lags, and runs a lost file again."""
    data = require("ray.data")
    logging.getLogger("ray.data").setLevel(logging.ERROR)
    jobs = data.from_items([{"path": path} for path in paths], override_num_blocks=len(paths))
    context = jobs.context
    context.execution_options.preserve_order = True
    context.target_max_block_size = _BLOCK_BYTES
    context.enable_progress_bars = context.print_on_execution_start = False
    return jobs.flat_map(_score_file, fn_args=(work,)).iter_rows()


def _score_file(job: Part, work: Parcel) -> Iterator[Part]:
    """On a worker. Answers travel as bytes, since a kept column's type may differ from file to file."""
    notes: list[str] = []

    def part(packed: bytes = b"", error: str = "") -> Part:
        said, notes[:] = json.dumps(notes), []
        return {"path": job["path"], "answers": packed, "notes": said, "error": error}

    try:
        with work.opened() as (model, request, options):
            feed = Feed(model, options, notes.append)
            for frame in answers_to(model, feed, feed.source(job["path"], request.keep), request):
                yield part(frame.write_ipc(None, compression="lz4").getvalue())
        yield part()
    except EverlearnError as error:
        yield part(error=str(error))
    except OSError as error:
        yield part(error=f"{job['path']}: a worker cannot read it: {error.strerror or error}.")


def _frames(parts: Iterable[Part], files: int, with_bar: bool) -> Iterator[pl.DataFrame]:
    said: set[str] = set()
    rows = done = 0
    with progress_bar("On Ray", with_bar) as advance:
        for part in parts:
            for text in json.loads(part["notes"]):
                # Notes on columns come with a file's first answers, and are said once for all files.
                if not part["answers"] or text.removeprefix(part["path"]) not in said:
                    said.add(text.removeprefix(part["path"]))
                    note(text)
            if part["error"]:
                raise EverlearnError(part["error"])
            if part["answers"]:
                yield (frame := pl.read_ipc(part["answers"]))
                rows += len(frame)
            else:
                done += 1
            advance(rows, done / files)
