"""Independent runs, here or on a Ray cluster."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

Job = TypeVar("Job")
Result = TypeVar("Result")


def run_tasks(function: Callable[[Job], Result], jobs: Iterable[Job], ray: str | None = None) -> Iterator[Result]:
    """The function's result for each job, in order."""
    return map(function, jobs)
