"""What an evaluation measured. The tables, the charts and the report are all made from this."""

from dataclasses import dataclass, field, fields, is_dataclass
from typing import Any

import numpy as np

from everlearn.evaluation.bootstrap import Comparison
from everlearn.evaluation.metrics import with_nulls
from everlearn.targets.labels import Label

_FOR_FIGURES = {"json": False}  # too bulky for JSON, or made of the user's rows


@dataclass(frozen=True)
class Period:
    """A stretch of the stream. Rows count from 0, without the unlabelled ones."""

    name: str
    first_row: int
    rows: int
    held_out: int  # the rows on which it is scored afterwards


@dataclass(frozen=True)
class Scores:
    """One contestant's figures, as fractions. One that is not defined is None, or NaN in an array."""

    baseline: bool
    # Predicted before learning, on the compared rows:
    accuracy: float | None
    balanced_accuracy: float | None
    macro_f1: float | None
    f1: dict[Label, float | None]
    confusion: np.ndarray  # (true, predicted), in the order of `classes`
    accuracy_with_first_period: float | None
    # On held-out rows, after the last period:
    average_accuracy: float | None
    average_auroc: float | None
    forgetting: float | None  # the mean fall in accuracy on each earlier period, from its best
    class_forgetting: float | None  # the mean fall in recall, from its best, of the classes absent from the last period
    accuracy_matrix: np.ndarray  # (after period, on period)
    auroc_matrix: np.ndarray
    not_defined: dict[str, str]  # why, by the name of the figure
    seconds: float  # spent learning, and predicting the stream
    bytes: int
    timeline: np.ndarray = field(metadata=_FOR_FIGURES)  # (hits | true | predicted, bin, class)
    scale_ranges: np.ndarray | None = field(metadata=_FOR_FIGURES)  # (period, low | high, column)
    memory: tuple[np.ndarray, np.ndarray] | None = field(metadata=_FOR_FIGURES)  # rows, and places in `classes`


@dataclass(frozen=True)
class NumberScores:
    """One contestant's errors, in the target's unit. One that is not defined is None, or NaN in an array."""

    baseline: bool
    # Predicted before learning, on the compared rows:
    rmse: float | None
    mae: float | None
    bias: float | None  # the mean prediction less the mean number
    # On held-out rows, after the last period:
    average_rmse: float | None
    forgetting: float | None  # the mean rise in RMSE on each earlier period, from its best
    rmse_matrix: np.ndarray  # (after period, on period)
    not_defined: dict[str, str]
    seconds: float
    bytes: int
    timeline: np.ndarray = field(metadata=_FOR_FIGURES)  # (the sums of a `NumberTally`, bin, 1)
    scale_ranges: None = field(default=None, metadata=_FOR_FIGURES)


@dataclass(frozen=True, repr=False)
class Measurements:
    """Scores by contestant, methods first, and how they compare."""

    task: str
    rows: int
    compared_rows: int  # the last ones: those predicted once the first period's labels had arrived
    step: int
    delay: int
    classes: list[Label]
    columns: list[str]
    periods: list[Period]
    scores: dict[str, Any]  # `Scores`, or `NumberScores` if the task is a number
    comparisons: list[Comparison]
    leaks: list[str]  # columns that alone give the label away
    notes: list[str]
    bin_rows: int = field(metadata=_FOR_FIGURES)
    categorical: np.ndarray = field(metadata=_FOR_FIGURES)
    comparable: np.ndarray = field(metadata=_FOR_FIGURES)  # the columns that are neither times nor words
    column_ranges: np.ndarray = field(metadata=_FOR_FIGURES)  # (period, lowest | highest, column)
    sample: tuple[np.ndarray, np.ndarray] = field(metadata=_FOR_FIGURES)  # held-out rows, and places in `classes`

    @property
    def methods(self) -> dict[str, Any]:
        """The scores without the baselines."""
        return {name: scores for name, scores in self.scores.items() if not scores.baseline}

    def __getitem__(self, name: str) -> Any:
        return self.scores[name]

    def to_dict(self) -> dict[str, Any]:
        """JSON values, as `--json` writes them."""
        return _plain(self)


def _plain(value: Any) -> Any:
    if is_dataclass(value):
        return {f.name: _plain(getattr(value, f.name)) for f in fields(value) if f.metadata.get("json", True)}
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return with_nulls(value)
    return [_plain(item) for item in value] if isinstance(value, list) else value
