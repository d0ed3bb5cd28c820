"""What to evaluate on, and by which protocol."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

from everlearn.errors import EverlearnError
from everlearn.tables.files.source import ReadOptions
from everlearn.tables.names import quoted

MAX_PERIODS = 50


@dataclass(frozen=True)
class Setup:
    """The settings of `evaluate` that all contestants share. Equal setups give equal rows, periods and samples."""

    files: Sequence[str]
    frames: Sequence[Any]  # in place of files
    target: Any  # a column's name, or the labels of one frame
    kinds: Mapping[str, str]
    options: ReadOptions
    period: str | int | None
    time: str | None
    step: int
    delay: int
    hold_out: int
    seed: int
    task: str | None = None
    rich: bool = False  # see `Schema`
    step_grows: bool = False  # on a long stream, so that a method which refits does so seldom

    def __post_init__(self) -> None:
        counts = [("step", 1), ("delay", 0), ("hold_out", 0), ("seed", 0)]
        for name, least in counts if isinstance(self.period, str | None) else [*counts, ("period", 1)]:
            value = getattr(self, name)
            if isinstance(value, bool) or not isinstance(value, Integral) or not least <= int(value) < 2**62:
                raise EverlearnError(f"{name} must be a whole number from {least} up, not {value!r}.")
        if not isinstance(self.time, str | None):
            raise EverlearnError(f"time must be the name of a column, not {quoted(self.time)}.")
        if not isinstance(self.target, str) and len(self.frames) != 1:
            raise EverlearnError("With files or several frames, target must be the name of a column.")

    @property
    def ordering_columns(self) -> list[str]:
        """The columns that tell a row's period and time."""
        return list(dict.fromkeys(name for name in (self.period, self.time) if isinstance(name, str)))
