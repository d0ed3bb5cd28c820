"""One run of `observe`."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from everlearn.disk.history import OBSERVE
from everlearn.feed import Feed
from everlearn.model import Model
from everlearn.operation.ledger import Ledger
from everlearn.operation.stopping import stop_requests
from everlearn.operation.update import Plan, is_file
from everlearn.tables.files.fingerprint import fingerprint


def observe(model: Model, path: Path, plan: Plan, note: Callable[[str], None]) -> tuple[int, int]:
    """Enter the files' rows, and commit if any was new. Returns how many were read, and how many were new.

    The caller holds the model's `turn`. A pipe is also committed as it goes on, and when the run is told to stop.
    """
    feed, ledger, read = Feed(model, plan.options, note, suggests=True), Ledger(model.bookkeeping), 0
    model.settle()
    model.opening = None  # a file's leading rows settle its kinds
    before = saved = model.observed_rows
    due = time.monotonic() + plan.save_every

    def commit() -> None:
        nonlocal saved, due
        if model.observed_rows > saved:
            model.commit(path, OBSERVE if saved == before else None)
        saved, due = model.observed_rows, time.monotonic() + plan.save_every

    def keep_waiting() -> bool:
        if time.monotonic() >= due:
            commit()
        return not stop.is_set()

    must_have: Sequence[str] = plan.must_have
    for file in plan.files:
        source = feed.source(file)
        if is_file(file):
            content = fingerprint(source, ledger.contents())
            source = replace(feed.source(file), limit=content.size)
            read += (rows := feed.observations(source, model.observe, must_have, ledger.observed_rows(content)))
            ledger.record_observed(content, rows)
        else:
            with stop_requests() as stop:
                source.keep_waiting, source.options = keep_waiting, replace(source.options, eager=model.has_rows)
                read += feed.observations(source, model.observe, must_have)
            if stop.is_set():
                break
        must_have = ()
    commit()
    return read, saved - before
