"""One run of `observe`."""

import time
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

from everlearn.disk.history import OBSERVE
from everlearn.feed import Feed
from everlearn.model import Model
from everlearn.operation.stopping import stop_requests
from everlearn.operation.update import Plan, is_file


def observe(model: Model, path: Path, plan: Plan, note: Callable[[str], None]) -> tuple[int, int]:
    """Enter the files' rows, and commit if any was new. Returns how many were read, and how many were new.

    The caller holds the model's `turn`. A pipe is also committed as it goes on, and when the run is told to stop.
    """
    schema, feed, read = model.schema, Feed(model, plan.options, note), 0
    before = saved = schema.entered_rows
    due = time.monotonic() + plan.save_every

    def commit() -> None:
        nonlocal saved, due
        if schema.entered_rows > saved:
            model.commit(path, OBSERVE if saved == before else None)
        saved, due = schema.entered_rows, time.monotonic() + plan.save_every

    def keep_waiting() -> bool:
        if time.monotonic() >= due:
            commit()
        return not (stop and stop.is_set())

    must_have: Sequence[str] = plan.must_have
    for file in plan.files:
        source = feed.source(file)
        with nullcontext() if is_file(file) else stop_requests() as stop:
            if stop:
                source.keep_waiting, source.options = keep_waiting, replace(source.options, eager=bool(schema.history))
            read += feed.observe(source, must_have)
        if stop and stop.is_set():
            break
        must_have = ()
    commit()
    return read, saved - before
