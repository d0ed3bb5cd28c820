"""What the commands and the server write down in a model, so that it is saved in the same step as what they teach."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

_MOST_RUNS = 100  # a run's log goes with the next commit, so only one that is put back by hand can be older


@dataclass
class Bookkeeping:
    """`disk/`, `operation/` and `serving/` keep these fields; the model only carries them."""

    identity: str | None = None  # which its copies and descendants share; None until the first commit
    files: list[dict[str, Any]] = field(default_factory=list)  # the ledger's entries, oldest first
    waiting_rows: dict[str, str] = field(default_factory=dict)  # by log: a mask of the rows that lack a label
    observed: list[list[Any]] = field(default_factory=list)  # the bytes, digest and rows of files, oldest first
    scores: list[dict[str, Any]] = field(default_factory=list)  # of each run of `learn` before it learned, likewise
    row_marks: np.ndarray = field(default_factory=lambda: np.zeros(0, np.uint16))  # of the latest rows of files
    used_verdicts: np.ndarray = field(default_factory=lambda: np.zeros(0, np.uint64))  # digests, of the latest list
    undo_steps: int | None = None  # how many earlier states to keep; None until the first commit
    undo_states: list[str] = field(default_factory=list)  # their file names, latest first
    last_step: str | None = None  # what made the step that `undo` would take back
    served_lessons: int = 0
    served_runs: dict[str, int] = field(default_factory=dict)  # the last lesson of each; their names sort by age
    served_ids: np.ndarray = field(default_factory=lambda: np.zeros(0, np.uint64))  # digests, oldest first

    def count_served(self, run: str, number: int) -> None:
        """Note a lesson that has been learned."""
        if run not in self.served_runs:
            self.served_runs = dict(sorted(self.served_runs.items())[-_MOST_RUNS:])
        self.served_runs[run] = number
        self.served_lessons += 1

    def follow(self, committed: Bookkeeping) -> None:
        """Take over what a commit has written down."""
        self.identity, self.last_step = committed.identity, committed.last_step
        self.undo_steps, self.undo_states = committed.undo_steps, committed.undo_states
