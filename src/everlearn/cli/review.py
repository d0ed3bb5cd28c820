"""`everlearn review`."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from everlearn.batch import Batch
from everlearn.cli.answers import Request, answers, rows_of, whole_rows
from everlearn.cli.gaps import without_gaps
from everlearn.cli.predict import check_normal, destination
from everlearn.cli.terminal import compile_note, note
from everlearn.feed import Feed
from everlearn.model import Model
from everlearn.monitor.review import DOUBTFUL, LIKELY, NOVEL, TYPICAL
from everlearn.tables.files.paths import expand
from everlearn.tables.files.source import Block, ReadOptions, joined
from everlearn.tables.files.write import write_frames

_SHORTLIST = 4  # times the rows wanted, which are held over from one block to the next
_WHY = {
    LIKELY: "likely: the model takes it for no normal row",
    DOUBTFUL: "doubtful: the model cannot tell",
    NOVEL: "novel: unlike the usual traffic",
    TYPICAL: "typical: stands for usual rows",
}


def run(files: list[str], path: Path, count: int, request: Request, options: ReadOptions) -> None:
    """Write the rows whole, the most worthwhile first, each with its place, why it was picked, and the model's view."""
    paths = expand(files)
    with compile_note(), destination(request, [*paths, str(path)]) as (file, form):
        feed = Feed(model := Model.load(path), options, note)
        check_normal(model, request.normal)
        held: Block = []
        x, places = model.encode([]).x, pl.DataFrame(schema={"file": pl.String, "row": pl.Int64})

        def narrowed(most: int) -> tuple[Block, np.ndarray, pl.DataFrame, list[str]]:
            rows, reasons = model.review(Batch(x, None, model.schema.revision), most, request.normal)
            return rows_of(held, rows), x[rows], places[rows], reasons

        for name in paths:
            source, done = feed.source(name), 0
            for block, batch in without_gaps(
                feed.questions(source, (), request.allow_missing), model, source, request.allow_missing
            ):
                if len(x) > _SHORTLIST * count:
                    held, x, places, _ = narrowed(_SHORTLIST * count)
                held, x = joined([held, block]) if len(held) else block, np.vstack([x, batch.x])
                own = pl.DataFrame({"row": done + 1 + np.arange(len(block))}).select(
                    file=pl.lit(source.name), row="row"
                )
                places, done = pl.concat([places, own]), done + len(block)
        held, x, places, reasons = narrowed(count)
        view = pl.concat(
            answers(model, held, Batch(x, None, model.schema.revision), replace(request, novelty=True, normal=None))
        )
        why = pl.Series("why", [_WHY[reason] for reason in reasons], pl.String)
        write_frames([whole_rows(held, [(own.name, own) for own in (*places, why, *view)])], file, form)
