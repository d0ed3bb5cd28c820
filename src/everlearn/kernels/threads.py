"""Run kernels side by side. Callers fix how work is cut, so results never depend on the number of threads."""

import os
from collections.abc import Callable, Sequence
from functools import cache
from queue import SimpleQueue
from threading import Thread

from everlearn.errors import EverlearnError


@cache
def thread_count() -> int:
    """`EVERLEARN_THREADS`, or else the cores that this process may use."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    asked = os.environ.get("EVERLEARN_THREADS") or str(cores)
    if not asked.isdecimal() or int(asked) < 1:
        raise EverlearnError(f"EVERLEARN_THREADS must be a whole number from 1 up, not {asked!r}.")
    return int(asked)


@cache
def _requests() -> SimpleQueue[Callable[[], None]]:
    """The queue that the other threads serve. An executor's futures would cost as much as a small task."""
    requests: SimpleQueue[Callable[[], None]] = SimpleQueue()

    def serve() -> None:
        while True:
            requests.get()()

    for _ in range(thread_count() - 1):
        Thread(target=serve, name="everlearn", daemon=True).start()
    return requests


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_requests.cache_clear)  # a child inherits the queue but not its threads


def in_parallel(task: Callable[[int], None], count: int) -> None:
    """Call `task(0)` to `task(count - 1)`, each on whichever thread is free, this one included."""
    waiting = iter(range(count))
    outcomes: SimpleQueue[BaseException | None] = SimpleQueue()

    def work() -> None:
        for number in waiting:
            try:
                task(number)
                outcomes.put(None)
            except BaseException as error:
                outcomes.put(error)

    for _ in range(min(count, thread_count()) - 1):
        _requests().put(work)
    work()
    for error in [outcomes.get() for _ in range(count)]:
        if error:
            raise error


def side_by_side[Result](tasks: Sequence[Callable[[], Result]]) -> list[Result]:
    """The results of tasks that may run at the same time."""
    results: dict[int, Result] = {}
    in_parallel(lambda place: results.update({place: tasks[place]()}), len(tasks))
    return [results[place] for place in range(len(tasks))]


def over_rows(task: Callable[[slice], None], rows: int, piece: int) -> None:
    """Call `task` on each run of `piece` rows."""
    if rows <= piece:
        task(slice(0, rows))
    else:
        in_parallel(lambda number: task(slice(number * piece, min(rows, (number + 1) * piece))), -(-rows // piece))
