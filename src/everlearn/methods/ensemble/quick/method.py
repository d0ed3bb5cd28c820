"""The preset `quick`: an online forest that adapts, a ridge that cannot forget, and a mixer that weighs them."""

from dataclasses import dataclass
from threading import local

import numpy as np

from everlearn.kernels.random import generator, numpy_generator
from everlearn.kernels.strips import WORD
from everlearn.kernels.threads import in_parallel
from everlearn.methods.base import Layout, Method
from everlearn.methods.ensemble import tuning
from everlearn.methods.ensemble.features import Features
from everlearn.methods.ensemble.quick.correction import Correction
from everlearn.methods.ensemble.quick.drift import Drift
from everlearn.methods.ensemble.quick.evidence import Scratch, Sources
from everlearn.methods.ensemble.quick.history import History
from everlearn.methods.ensemble.quick.mixer import EVIDENCE, Mixer
from everlearn.methods.ensemble.quick.numbers.method import NumberQuick
from everlearn.methods.ensemble.quick.presence import Presence
from everlearn.methods.ensemble.quick.ridge_policy import RidgePolicy
from everlearn.methods.ensemble.quick.steps import Learning, Predicting, flattened, learn_rows, predict_rows
from everlearn.methods.ensemble.quick.stepwise import Stepwise
from everlearn.methods.ensemble.ridge import Ridge
from everlearn.methods.part import aligned


@dataclass
class Quick(Stepwise):
    """For labels that come at once. It learns every row as it comes, and regrows the oldest trees every few hundred.

    `without` names kinds of evidence for the mixer to ignore, to measure what each adds: "recent trees", "long trees",
    "ridge", "neighbours", "correction", "recent rates", "long rates" or "runs".
    """

    def for_numbers(self) -> Method:
        return self.as_a(NumberQuick)

    def start(self, seed: int, max_rows: int | None) -> None:
        self.require("without", set(self.without) <= set(EVIDENCE), f"a tuple of some of {EVIDENCE}")
        budget = tuning.QUICK_ROWS if max_rows is None else max_rows if max_rows >= tuning.FEWEST_ROWS else 0
        large = budget >= tuning.LARGE_BUDGET
        size = tuning.FEATURES_LARGE_BUDGET if large else tuning.FEATURES_SMALL_BUDGET
        self.rng_, forest_rng, features_rng, ridge_rng = generator(seed, streams=4)[:, None]
        self.features, self.correction = Features(), Correction()
        self.ridge, self.ridge_policy, self.mixer = Ridge(), RidgePolicy(), Mixer()
        self.history, self.presence, self.drift = History(), Presence(), Drift()
        self._plant(budget, forest_rng)
        self.features.start(size, features_rng)
        self.ridge.start(size)
        self.ridge_policy.start(ridge_rng)
        self.mixer.start(large)
        for part in self.correction, self.history, self.presence, self.drift:
            part.start()
        self.new_columns_: list[dict[str, int]] = []  # that wait for `_impute`

    def grow(self, layout: Layout) -> None:
        if self.now_ and self.store.capacity:
            arrival = {"row": self.now_, "classes": len(self.ridge.weights_)}
            new = range(len(self.store.categorical_), len(layout.names))
            self.new_columns_ = self.new_columns_ + [{"column": column} | arrival for column in new]
        self.store.grow(layout)
        self.features.grow(layout)
        for part in self.ridge, self.ridge_policy, self.correction, self.history, self.presence, self.drift:
            part.grow(layout.n_classes)
        self._local = None

    def _learn_rows(self, x: np.ndarray, y: np.ndarray) -> None:
        arguments = self._arguments()
        learn_rows(arguments.predicting, arguments.learning, self.now_, x, y)

    def scores(self, x: np.ndarray) -> np.ndarray:
        out = np.empty((len(x), len(self.ridge.weights_)))
        predict_rows(self._arguments().predicting, self.now_, x, out)
        return out

    def flush(self) -> None:
        """Bring the ridge up to date, and every tree too while all rows fit the window.

        Later the mixer is calibrated to trees of mixed ages, and a forest of new ones would overrate rare classes.
        """
        if self.now_ > self.reviewed_:
            self._review()
        self._consolidate(refit=self.now_ > self.ridge_policy.fitted_at_, all_trees=self.now_ <= self.store.window)

    def _arguments(self) -> local:
        """The kernels' arguments, `predicting` and `learning`, with scratch of this thread's own."""
        own = self._local = self._local or local()
        if not hasattr(own, "learning"):
            columns, (classes, size) = len(self.store.categorical_), self.ridge.weights_.shape
            # With no trees, nothing tells the rows that are like the latest ones, and the correction would take all.
            unused = (*self.without, *(() if self.store.capacity else ("correction",)))
            sources = Sources(
                forest=self.forest.arrays(),
                features=self.features.arrays(),
                history=self.history.arrays(),
                ridge=self.ridge.weights_,
                correction=self.correction.weights_,
                used=np.array([kind not in unused for kind in EVIDENCE], np.float32),
            )
            work = Scratch(
                leaves=aligned(np.zeros(WORD, np.uint32))[: len(self.forest.roots)],
                squashed=np.zeros(columns, np.float32),
                features=aligned(np.zeros(size, np.float32)),
                ridge_scores=np.zeros(classes, np.float32),
                evidence=np.zeros((len(EVIDENCE), classes), np.float32),
                probabilities=np.zeros(classes, np.float32),
            )
            rivals = np.zeros(tuning.RIVALS, np.int64)
            learning = Learning(self.store.arrays(), self.drift.arrays(), self.ridge_policy.missed_, rivals, self.rng_)
            own.predicting = flattened(Predicting(sources, self.mixer.arrays(), self.presence.arrays(), work))
            own.learning = flattened(learning)
        return own

    def _review(self) -> None:
        """Look over the last few rows for signs of change, and consolidate if that or their number calls for it."""
        store, now = self.store, self.now_
        self.features.observe(store.take(store.latest(now - self.reviewed_, now)))
        due = self._plan_review()
        drifted, imputed = due and self._follow_drift(), self._impute()
        refit = drifted or (due and self.ridge_policy.stale(now))
        if refit or imputed or self._has_waited():
            self._consolidate(refit, all_trees=drifted or imputed)
        if not store.capacity:
            store.wipe()

    def _consolidate(self, refit: bool, all_trees: bool) -> None:
        """The heavy work, gathered so that it can run on all cores."""
        store, now = self.store, self.now_
        slots, noise = store.latest(now - self.consolidated_, now), self.ridge_policy.miss_rate()
        trees = self.forest.due(len(slots), now, len(self.ridge.weights_), all_trees)
        self.consolidated_ = now

        def run(job: int) -> None:
            if job:
                self.forest.regrow(trees[job - 1], store.arrays(), now, noise)
            else:
                self._teach_ridge(slots, refit)

        in_parallel(run, 1 + len(trees))

    def _teach_ridge(self, slots: np.ndarray, refit: bool) -> None:
        if refit and self.now_ <= min(self.store.in_window_, tuning.RIDGE_REDO_UNTIL):
            self.ridge_policy.empty(self.ridge)
            slots = self.store.latest(self.now_, self.now_)
        weights = self.ridge_policy.sample(self.store.labels_[slots])
        if len(taken := slots[weights > 0]):
            self.ridge.add(self.features.of(self.store.take(taken)), self.store.labels_[taken], weights[weights > 0])
        if refit:
            self.ridge_policy.refit(self.ridge, self.now_)

    def _follow_drift(self) -> bool:
        """Forget the old rows of classes that have changed their meaning. Returns whether there were any."""
        if not (change := self.drift.changed(self.now_, self.presence.present(self.now_))):
            return False
        classes, since = change
        self.ridge_policy.forget(self.ridge, classes)
        self.store.drop(classes, spared=self.store.latest(self.now_ - since, self.now_))
        return True

    def _impute(self) -> bool:
        """Impute the new columns that known classes now always carry. Returns whether there were any.

        Otherwise the trees would learn that having a value there rules out every absent class.
        """
        store, imputed = self.store, False
        while self.new_columns_ and self.now_ >= self.new_columns_[0]["row"] + tuning.NEW_COLUMN_ROWS:
            new, *self.new_columns_ = self.new_columns_
            slots = store.latest(self.now_ - new["row"], self.now_)
            values = store.rows_[slots[store.labels_[slots] < new["classes"]], new["column"]]
            if len(values) > len(slots) / 2 and not np.isnan(values).any():
                store.impute(new["column"], values, numpy_generator(self.rng_))
                imputed = True
        return imputed
