"""Whether a model is getting worse, by how it scored each run's rows before it learned them."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

import numpy as np

from everlearn.monitor.alerts import FileScores
from everlearn.monitor.scorer import Scorer
from everlearn.tables.names import figure

NAMES = {"log_loss": "log loss", "accuracy": "accuracy", "rmse": "RMSE"}
_MOST_RUNS = 1_000
_LATEST, _EARLIER = 3, 10  # runs, whose medians are compared
_CHANGE = 1.25  # a factor in the error that is more than the usual ups and downs

Run = dict[str, Any]


class RunScores:
    """Those of one run of `learn`. A pipe's commits each bring its entry up to date."""

    def __init__(self, earlier: Sequence[Run]) -> None:
        self._earlier, self._losses = earlier, np.zeros(2)  # the log loss, and the rows that it is of

    def add(self, file: FileScores) -> None:
        """Take in a file of classes."""
        self._losses += file.log_loss()

    def with_this_run(self, scorer: Scorer, is_number: bool) -> list[Run]:
        """The latest runs, oldest first."""
        run: Run = {"when": datetime.now(UTC).isoformat(timespec="seconds"), "rows": scorer.scored}
        run |= {"rmse": scorer.mean**0.5} if is_number else {"accuracy": scorer.mean}
        loss, rows = self._losses.tolist()
        return [*self._earlier, run | ({"log_loss": loss / rows} if rows else {})][-_MOST_RUNS:]


def described(run: Run) -> str:
    """A run's scores in words."""
    shown = {name: f"{run[name]:.1%}" if name == "accuracy" else figure(run[name]) for name in NAMES if name in run}
    return ", ".join(f"{NAMES[name]} {value}" for name, value in shown.items())


def verdict(runs: Sequence[Run]) -> str:
    """A sentence on the latest runs against those before them."""
    errors = [run[name] for run in runs for name in ("log_loss", "rmse") if name in run]
    if len(errors) < _LATEST + 2:
        return "There are too few for a trend."
    before, now = np.median(errors[-_LATEST - _EARLIER : -_LATEST]), np.median(errors[-_LATEST:])
    how = "getting worse" if now > _CHANGE * before else "getting better" if _CHANGE * now < before else "steady"
    name = NAMES["rmse" if "rmse" in runs[-1] else "log_loss"]
    return f"The model is {how}: its {name} is {figure(now)} in the last {_LATEST}, and was {figure(before)}."
