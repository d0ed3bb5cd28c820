"""What the default method predicts a number with."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from everlearn.methods.ensemble import tuning
from everlearn.methods.ensemble.fitted import boosted_outputs
from everlearn.methods.ensemble.inputs import Coded, Inputs
from everlearn.methods.ensemble.numbers.line import Ruler, along
from everlearn.methods.ensemble.trees import LEAVES
from everlearn.methods.part import Part

_F = np.float32


class Seen(NamedTuple):
    """Rows, as the parts see them."""

    coded: Coded
    measures: np.ndarray  # for the line
    moments: np.ndarray  # for the level

    def take(self, rows: np.ndarray | slice) -> Seen:
        """Some of the rows."""
        return Seen(self.coded.take(rows), self.measures[rows], self.moments[rows])


@dataclass
class Sum(Part):
    """A line, an additive model, a level that moves with time, and trees. Any may be empty."""

    def start(self) -> None:
        """Add up to zero."""
        self.line_, self.additive_ = np.zeros(1), np.zeros((0, 0), _F)
        self.levels_ = np.zeros((2, 1))  # moments, and the level at each
        self.splits_, self.leaves_ = np.zeros((0, LEAVES), np.int32), np.zeros((0, 1, LEAVES), _F)

    def of(self, inputs: Inputs, rows: Seen) -> np.ndarray:
        """Float64, by row."""
        outputs = boosted_outputs(inputs, rows.coded, self.additive_, self.splits_, self.leaves_)[0]
        line = along(rows.measures, self.line_) if len(self.line_) > 1 else self.line_
        return np.interp(rows.moments, *self.levels_) + outputs + line

    def straight_part(self) -> Sum:
        """The line and the level alone."""
        part = Sum()
        part.start()
        part.line_, part.levels_ = self.line_, self.levels_
        return part


def mean_of(sums: list[Sum], weights: np.ndarray) -> Sum:
    """One sum that gives the weighted mean of these."""
    mean, shares = Sum(), (weights / weights.sum()).tolist()
    mean.start()
    if sums:
        pairs, width = list(zip(shares, sums, strict=True)), max(len(own.line_) for own in sums)
        mean.line_ = np.sum([share * np.pad(own.line_, (width - len(own.line_), 0)) for share, own in pairs], axis=0)
        if tables := [share * own.additive_ for share, own in pairs if len(own.additive_)]:
            mean.additive_ = np.sum(tables, axis=0)
        moments = np.unique(np.concatenate([own.levels_[0] for own in sums]))
        mean.levels_ = np.array([moments, sum(share * np.interp(moments, *own.levels_) for share, own in pairs)])
        mean.splits_ = np.vstack([own.splits_ for own in sums])
        mean.leaves_ = np.vstack([share * own.leaves_ for share, own in pairs])
    return mean


@dataclass
class NumberFitted(Part):
    """The prediction is a constant, a `plain` sum, and the exponential of a `log` sum, whose parts thus multiply."""

    def start(self) -> None:
        """Predict zero."""
        self.inputs, self.ruler, self.plain, self.log, self.spread = Inputs(), Ruler(), Sum(), Sum(), Sum()
        for part in self.inputs, self.ruler, self.plain, self.log, self.spread:
            part.start()
        self.factors_ = np.zeros(3)  # of 1, the plain sum and the exponential, in the target's unit
        self.levels_ = np.zeros((2, 1))  # moments, and what is added at each to make up for the sums' errors then
        self.least_: float | None = None  # below which no prediction lies
        self.most_log_ = 0.0  # past which the exponential goes on as a straight line
        self.time_: int | None = None  # the feature that dates the rows
        self.spreads_ = np.array([[0.0], [1.0]])  # predictions, and the mean error at each, which `spread` refines

    def for_log(self, rows: Seen) -> Seen:
        """With the measures held in, as a few far-out numbers would multiply to an absurd answer."""
        return rows._replace(measures=rows.measures.clip(-self.ruler.reach_, self.ruler.reach_))

    def values(self, rows: Seen) -> np.ndarray:
        """The predictions."""
        constant, plain, log = self.factors_
        values = constant + np.interp(rows.moments, *self.levels_)
        if plain:
            values += plain * self.plain.of(self.inputs, rows)
        if log:
            values += log * grown(self.log.of(self.inputs, self.for_log(rows)), self.most_log_)
        return values if self.least_ is None else np.maximum(values, self.least_)

    def scores(self, x: np.ndarray, table: np.ndarray) -> np.ndarray:
        """(rows, VALUE | SPREAD)."""
        moments = np.full(len(x), np.inf) if self.time_ is None else np.nan_to_num(x[:, self.time_], nan=np.inf)
        values = self.values(rows := Seen(self.inputs.code(x, table), self.ruler.of(x), moments))
        factors = np.exp(self.spread.of(self.inputs, rows).clip(-tuning.MOST_STEP, tuning.MOST_STEP))
        return np.column_stack([values, factors * usual_errors(self.spreads_, values)])


def grown(outputs: np.ndarray, most: float) -> np.ndarray:
    """The exponential, but straight past `most`, as it would otherwise carry a slight trend to any height."""
    return np.exp(np.minimum(outputs, most)) * (1 + np.maximum(outputs - most, 0))


def usual_errors(spreads: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Those of predictions of this size. Beyond the ones that were tried, they grow with the distance."""
    beyond = np.abs(values - values.clip(spreads[0, 0], spreads[0, -1]))
    return np.interp(values, *spreads) + tuning.ERROR_BEYOND * beyond
