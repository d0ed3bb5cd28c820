"""`everlearn drift`."""

import json
from pathlib import Path

import numpy as np

from everlearn.batch import Batch
from everlearn.cli.summary import aligned, counted
from everlearn.cli.terminal import compile_note, note, show
from everlearn.feed import Feed
from everlearn.kernels.random import lots
from everlearn.model import Model
from everlearn.monitor.drift import MOST_ROWS
from everlearn.tables.files.paths import expand
from everlearn.tables.files.source import ReadOptions


def run(files: list[str], path: Path, as_json: bool, options: ReadOptions) -> None:
    """Compare an even sample of the files' rows with the model's."""
    with compile_note():
        feed, read = Feed(model := Model.load(path), options, note), 0
        x, drawn = model.encode([]).x, np.zeros(0)
        for name in expand(files):
            for _, batch in feed.questions(feed.source(name), insist=True):
                x, drawn = np.vstack([x, batch.x]), np.append(drawn, lots(read + np.arange(len(batch))))
                kept, read = np.sort(np.argsort(drawn)[:MOST_ROWS]), read + len(batch)
                x, drawn = x[kept], drawn[kept]
        found = model.drift(Batch(x, None, model.schema.revision))
    if as_json:
        return show(json.dumps(found.to_dicts(), indent=2))
    drifted = found.filter("drifted")
    order = ", those that the model leans on most first:" if model.has_learned else ", the largest change first:"
    lines = aligned([(row["column"], f"{row['change']}: {row['evidence']}") for row in drifted.to_dicts()], "  ")
    head = f"In {counted(read, 'row')}, {len(drifted) or 'none'} of {counted(len(found), 'column')} drifted"
    show("\n".join([head + (order if lines else "."), *lines]))
