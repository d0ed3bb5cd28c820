"""The default method: boosted trees, an additive model, networks and a ridge, refitted to a sample and to sums."""

from dataclasses import dataclass

import numpy as np

from everlearn.methods.base import Layout, Method
from everlearn.methods.ensemble import tuning
from everlearn.methods.ensemble.fitted import Fitted
from everlearn.methods.ensemble.fitting import Fitting
from everlearn.methods.ensemble.history import History
from everlearn.methods.ensemble.numbers.method import NumberEnsemble
from everlearn.methods.ensemble.refitting import Refitting
from everlearn.methods.ensemble.sample import Kept
from everlearn.methods.part import State


@dataclass
class Ensemble(Refitting[Fitted]):
    """For labels that come in batches, late and in any order. It gives no special trust to its last rows.

    `without` names parts to leave out, to measure what each adds: "symmetric trees", "additive", "ridge" or "network".
    The last learns from the trees which columns matter, so it needs one of the first two. For a number, it may
    also name the "outlier check".
    """

    def for_numbers(self) -> Method:
        return self.as_a(NumberEnsemble)

    def start(self, seed: int, max_rows: int | None) -> None:
        super().start(seed, max_rows)
        self.history, self.fitted, is_few = History(), Fitted(), self._budget < tuning.LARGE_BUDGET
        self.history.start(tuning.RIDGE_FEATURES_ALONE if is_few else tuning.RIDGE_FEATURES, self._spare_rng)
        self.fitted.start()

    def grow(self, layout: Layout) -> None:
        super().grow(layout)
        self.history.grow(self._layout(layout.n_classes))

    def scores(self, x: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(self._fit().probabilities(x, self.table_, self.history).T)

    def restore(self, state: State) -> None:
        """A state may lack the table and the fit, which are then made from its rows."""
        super().restore(state | {"fitted": state["fitted"] or self.fitted.state()})
        if state["fitted"] is None:
            self._count(self.sample.sampled())
            self._trim()
            self._is_stale = bool(len(self.sample.counts_))

    def _meet(self, new: Kept) -> None:
        self.history.meet(new, self.sample.ranks())
        super()._meet(new)

    def _trim(self) -> Kept:
        gone = super()._trim()
        self.history.add(gone, np.ones(len(gone.y), bool), self.history.departed)
        return gone

    def _refitted(self, layout: Layout) -> Fitted:
        return Fitting(layout, self.sample, self.table_, self.history, self._seed).run(self.without)
