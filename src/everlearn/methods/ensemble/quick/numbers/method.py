"""`quick` for a number: the same store and forest, put right by what they have lately got wrong."""

from dataclasses import dataclass
from threading import local

import numpy as np

from everlearn.kernels.random import generator
from everlearn.kernels.strips import STRIP, WORD
from everlearn.kernels.threads import in_parallel
from everlearn.methods.base import CATEGORY, HISTORY, HOUR, NUMBER, TIME, WEEKDAY, Layout, Method
from everlearn.methods.ensemble import token_sums, tuning
from everlearn.methods.ensemble.features import Features
from everlearn.methods.ensemble.quick.forest import TREES
from everlearn.methods.ensemble.quick.numbers.evidence import (
    CATEGORIES,
    EVIDENCE,
    FIGURES,
    LOWEST,
    REMEMBERED,
    SCALE,
    Scratch,
    Sources,
)
from everlearn.methods.ensemble.quick.numbers.steps import Predicting, learn_rows, predict_rows
from everlearn.methods.ensemble.quick.steps import flattened
from everlearn.methods.ensemble.quick.stepwise import Stepwise
from everlearn.methods.ensemble.quick.store import StoreArrays
from everlearn.methods.part import aligned
from everlearn.methods.scale import Scale

_SETS = 2 * (len(tuning.NUMBER_PROXIMITY_STEPS) + 1)  # of weights: by proximity, for later rows and for the next ones
_FIRST_WEIGHTS = np.eye(len(EVIDENCE))[CATEGORIES]


@dataclass
class NumberQuick(Stepwise):
    """What `Quick.for_numbers` gives. It weighs the evidence by least squares over the last few thousand rows."""

    type_name = "Quick"
    takes_all_kinds = True

    def for_numbers(self) -> Method:
        return self.untrained()

    def start(self, seed: int, max_rows: int | None) -> None:
        self.require("without", set(self.without) <= set(EVIDENCE), f"a tuple of some of {EVIDENCE}")
        self.require_room(max_rows)
        self.rng_, forest_rng, features_rng = generator(seed, streams=3)[:, None]
        self._plant(tuning.QUICK_ROWS if max_rows is None else max_rows, forest_rng)
        self.features = Features()
        self.features.start(STRIP, features_rng)
        self.columns_, self.time_, self.sources_ = np.zeros(0, np.int64), 0, np.zeros((0, 3), np.int64)
        self.effects_, self.correction_ = np.zeros((1, 2), np.float32), aligned(np.zeros((1, STRIP), np.float32))
        self.latest_, self.figures_ = np.zeros((tuning.HISTORY, len(REMEMBERED))), np.zeros(len(FIGURES))
        self.weights_, self.sums_ = (
            np.zeros((_SETS, len(EVIDENCE))),
            np.zeros((_SETS, len(EVIDENCE), len(EVIDENCE) + 1)),
        )

    def grow(self, layout: Layout) -> None:
        roles = np.array(layout.roles)
        self.columns_ = np.flatnonzero(np.isin(roles, (NUMBER, CATEGORY, HOUR, WEEKDAY, HISTORY)))
        self.time_, self.sources_ = int(np.argmax(roles == TIME)), token_sums.sources_of(layout)
        if len(self.sources_) and len(self.effects_) == 1:
            self.effects_ = np.zeros((tuning.EFFECT_CELLS, 2), np.float32)
        self.store.grow(layout)
        self.features.grow(layout)
        self._local = None

    def _learn_rows(self, x: np.ndarray, y: np.ndarray) -> None:
        arguments = self._arguments()
        learn_rows(arguments.predicting, arguments.stored, self.sums_, self.rng_, self.now_, x)

    def scores(self, x: np.ndarray) -> np.ndarray:
        out = np.empty((len(x), 2))
        predict_rows(self._arguments().predicting, self.now_, x, out)
        return out

    def flush(self) -> None:
        """Regrow every tree, if all rows fit the window."""
        if self.now_ > self.reviewed_:
            self._review()
        self._regrow(everything=self.now_ <= self.store.window)

    def _stored(self) -> StoreArrays:
        return self.store.arrays()._replace(columns=self.columns_, limits=self.figures_[LOWEST:])

    def _arguments(self) -> local:
        """The kernels' arguments, `predicting` and `stored`, with scratch of this thread's own."""
        own = self._local = self._local or local()
        if not hasattr(own, "stored"):
            width, parts = len(self.store.categorical_), (self.forest.arrays(), self.features.arrays())
            learned = self.effects_, self.correction_, self.latest_, self.figures_
            work = Scratch(
                leaves=aligned(np.zeros(WORD, np.uint32))[:TREES],
                seen=np.zeros(width),
                squashed=np.zeros(width, np.float32),
                features=aligned(np.zeros(STRIP, np.float32)),
                tokens=token_sums.tokens_of(np.zeros((1, width)), self.sources_),
                corrected=np.zeros(1, np.float32),
                evidence=np.zeros(len(EVIDENCE)),
            )
            sources = Sources(*parts, self.columns_, self.time_, self.sources_, *learned)
            own.predicting, own.stored = flattened((Predicting(sources, self.weights_, work), self._stored()))
        return own

    def _review(self) -> None:
        store, now = self.store, self.now_
        seen = np.zeros((now - self.reviewed_, len(store.categorical_)))
        seen[:, self.columns_] = store.take(store.latest(len(seen), now))[:, self.columns_]
        self.features.observe(seen)
        if now <= tuning.SCALE_ROWS or now // tuning.SCALE_INTERVAL > self.reviewed_ // tuning.SCALE_INTERVAL:
            numbers = store.rows_[store.latest(tuning.SCALE_ROWS, now), 0]
            self.figures_[SCALE] = Scale.of(numbers).spread if np.ptp(numbers) else 0
        self._plan_review()
        self.sums_ *= np.exp(-len(seen) / tuning.MIXER_HORIZON)
        self._weigh()
        if self._has_waited():
            self._regrow(everything=False)

    def _weigh(self) -> None:
        """Each set's sums are joined by a little of all the others', so that one with few rows is sensible too."""
        used = np.array([kind not in self.without for kind in EVIDENCE])
        sums = (self.sums_ + tuning.MIXER_SHARING * self.sums_.sum(axis=0)) * used[:, None]
        squares = np.einsum("skk->sk", sums[..., :-1])
        pulls = tuning.MIXER_PULL + tuning.MIXER_RIDGE * squares
        squares += pulls
        self.weights_[:] = np.linalg.solve(sums[..., :-1], (sums[..., -1] + pulls * _FIRST_WEIGHTS * used)[..., None])[
            ..., 0
        ]

    def _regrow(self, everything: bool) -> None:
        now, stored = self.now_, self._stored()
        trees, self.consolidated_ = self.forest.due(now - self.consolidated_, now, 1, everything), now
        in_parallel(lambda job: self.forest.regrow(trees[job], stored, now, 0), len(trees))
