"""The default method's sample and sums, with a number in each row."""

from dataclasses import dataclass

import numpy as np

from everlearn.methods.base import Layout, Method
from everlearn.methods.ensemble import tuning
from everlearn.methods.ensemble.numbers.fitted import NumberFitted
from everlearn.methods.ensemble.numbers.fitting import OUTLIER_CHECK, NumberFitting
from everlearn.methods.ensemble.refitting import Refitting
from everlearn.methods.ensemble.sample import Kept
from everlearn.methods.scale import Scale


@dataclass
class NumberEnsemble(Refitting[NumberFitted]):
    """What `Ensemble.for_numbers` gives. It has no ridge and no network."""

    type_name = "Ensemble"
    parts = (*Refitting.parts, OUTLIER_CHECK)

    def for_numbers(self) -> Method:
        return self.untrained()

    def start(self, seed: int, max_rows: int | None) -> None:
        self.require_room(max_rows)
        super().start(seed, max_rows)
        self.fitted = NumberFitted()
        self.fitted.start()
        self.scale_, self.scaled_rows_ = [0.0, 1.0], 0  # of the sums by category; and the rows that it was taken from

    def scores(self, x: np.ndarray) -> np.ndarray:
        return self._fit().scores(x, self.table_)

    def _shares(self, rows: Kept) -> np.ndarray:
        return np.clip(Scale(*self.scale_).tamed(rows.x[:, 0]) / (2 * tuning.MOST_TAMED) + 0.5, 0, 1)

    def _meet(self, new: Kept) -> None:
        """The scale of the sums is taken anew as the rows double, for as long as all of them are still at hand."""
        rows = self.sample.kept()
        if len(rows.y) == self.sample.serial_ >= 2 * self.scaled_rows_:
            self.scale_, self.scaled_rows_, self.table_[:] = list(Scale.of(rows.x[:, 0])), len(rows.y), 0
            new = rows
        self._count(new)

    def _refitted(self, layout: Layout) -> NumberFitted:
        if not self.sample.size_:
            return self.fitted
        shares = self._shares(self.sample.sampled())
        return NumberFitting(layout, self.sample, self.table_, shares, self._seed, self.without).run()
