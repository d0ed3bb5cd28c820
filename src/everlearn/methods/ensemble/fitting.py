"""One refit: try the parts on folds that they do not see, weigh them by that, and fit the useful ones to all rows."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from everlearn.kernels.random import generator
from everlearn.kernels.threads import side_by_side
from everlearn.methods.base import TIME, Layout
from everlearn.methods.ensemble import mixing, tuning
from everlearn.methods.ensemble.absence import with_late_columns
from everlearn.methods.ensemble.additive import Additive, additive_outputs
from everlearn.methods.ensemble.boosting import Boosted, boost
from everlearn.methods.ensemble.fitted import Fitted
from everlearn.methods.ensemble.folds import folds_to_try, weigh
from everlearn.methods.ensemble.history import History
from everlearn.methods.ensemble.inputs import history_among
from everlearn.methods.ensemble.loss import LogLoss, by_class, outputs_for
from everlearn.methods.ensemble.mixing import RATES, RIDGE
from everlearn.methods.ensemble.network_training import NetworkTraining
from everlearn.methods.ensemble.readings import readings_of
from everlearn.methods.ensemble.sample import Sample
from everlearn.methods.part import aligned

SYMMETRIC, ADDITIVE = "symmetric trees", "additive"  # the second with the free trees that start from it
NETWORK = "network"
PARTS = SYMMETRIC, ADDITIVE, RIDGE, NETWORK
# Features of history are many, and can tell when a row came. So each boosted part has a twin that does without them.
_WITHOUT_HISTORY = {f"{name} without history": name for name in (SYMMETRIC, ADDITIVE)}


class _Booster(NamedTuple):
    table: np.ndarray | None  # of the additive model that the trees start from
    trees: Boosted


class _Trial(NamedTuple):
    logits: np.ndarray  # (classes, the rows of the fold), beyond those of the class rates
    rounds: int
    gains: np.ndarray  # by column


class _Mix(NamedTuple):
    weights: dict[str, float]
    loss: float


class Fitting:
    """The same sample, sums and seed give the same fit, on any number of threads."""

    def __init__(self, layout: Layout, sample: Sample, table: np.ndarray, history: History, seed: int) -> None:
        self.sample, self.history, self.seed = sample, history, seed
        self.rows = with_late_columns(sample.sampled(), layout.owners)
        self.weighing = weighing = weigh(sample, self.rows.x[:, [role == TIME for role in layout.roles]])
        self.fitted, self.classes = Fitted(), layout.n_classes
        self.fitted.start()
        self.log_rates = np.log(weighing.rates)[:, None]
        self.tried = folds_to_try(weighing.folds, max(self.classes / tuning.FOLD_CLASSES, 1))
        self.can_boost = bool(self.tried) and 1 < self.classes <= tuning.BOOSTED_CLASSES
        if self.can_boost:
            self.start = outputs_for(weighing.rates)
            self.most_trees = tuning.MOST_TREE_OUTPUTS // len(self.start)
            self.coded = self.fitted.inputs.fit(layout, sample, self.rows, weighing.runs, table)
            self.history_columns = history_among(layout, self.fitted.inputs.numbers_)
            self.loss = LogLoss(self.rows.y, weighing.weights, len(self.start))

    def run(self, without: Sequence[str]) -> Fitted:
        """Fit all parts but those named."""
        boosted = [name for name in (SYMMETRIC, ADDITIVE) if name not in without and self.can_boost]
        boosted += [twin for twin, name in _WITHOUT_HISTORY.items() if name in boosted and self.history_columns]
        tasks: list[Callable[[], Any]] = [partial(self._try, name, fold) for name in boosted for fold in self.tried]
        has_ridge = RIDGE not in without and self.classes > 1
        results: Iterator[Any] = iter(side_by_side([*tasks, self._try_ridge] if has_ridge else tasks))
        trials = {name: [next(results) for _ in self.tried] for name in boosted}
        logits = {name: [trial.logits for trial in own] for name, own in trials.items()}
        if has_ridge:
            logits[RIDGE] = next(results)
        networks: list[NetworkTraining] = []
        if boosted and NETWORK not in without:
            networks, own = self._try_networks(logits, [trial.gains for trial in trials[boosted[0]]])
            logits |= {NETWORK: own} if networks else {}
        weights = self._mix(logits, len(networks or self.tried)).weights
        weights = {name: tuning.CAUTION * own + (1 - tuning.CAUTION) * (name == RATES) for name, own in weights.items()}
        self._keep_boosted({name: trials[name] for name in boosted if name in weights}, weights)
        self.fitted.bias_ = (weights[RATES] - tuning.RIDGE_RATES * weights.get(RIDGE, 0)) * self.log_rates[:, 0]
        if NETWORK in weights:
            parameters = side_by_side([own.finish for own in networks])
            self.fitted.networks.keep([own.readings for own in networks], parameters, weights[NETWORK])
            self.fitted.bias_ -= weights[NETWORK] * networks[0].log_shares
        if RIDGE in weights:
            self.fitted.ridge_ = aligned(np.float32(weights[RIDGE] * tuning.RIDGE_GAIN) * self._ridge_weights)
        return self.fitted

    def _mix(self, by_fold: dict[str, list[np.ndarray]], folds: int) -> _Mix:
        """On the first so many of the folds tried."""
        count = len(self.rows.y)
        scarcity = (1 - count / max(self.sample.admitted, 1)) * np.exp(-count / tuning.SCARCE_ROWS)
        guess = mixing.first_guess(list(by_fold), scarcity if by_fold.keys() - {RIDGE} else 1)
        if not (folds and by_fold):
            return _Mix(guess, 0)
        rows = np.concatenate([np.flatnonzero(self.weighing.folds == fold) for fold in self.tried[:folds]])
        logits = {name: np.hstack(own[:folds]) for name, own in by_fold.items()}
        logits[RATES] = np.broadcast_to(self.log_rates, (self.classes, len(rows)))
        y, weights = self.rows.y[rows], self.weighing.weights[rows]
        found = mixing.mix(logits, y, weights, guess)
        mixed = np.sum([own * logits[name] for name, own in found.items()], axis=0)
        return _Mix(found, mixing.log_loss(mixed, y, weights))

    def _try_networks(
        self, others: dict[str, list[np.ndarray]], gains: list[np.ndarray]
    ) -> tuple[list[NetworkTraining], list[np.ndarray]]:
        """One for each of some folds, and their logits; or none, as soon as they add too little to the other parts."""
        readings, weighing = readings_of(self.coded.bins, self.fitted.inputs.edges_), self.weighing

        def tried(place: int) -> tuple[NetworkTraining, np.ndarray]:
            rng = generator([self.seed, self.sample.admitted, PARTS.index(NETWORK), fold := self.tried[place]])
            network = NetworkTraining(readings, gains[place], self.coded.bins, self.rows.y, self.classes, rng)
            return network, network.trial(weighing.weights, weighing.folds == fold, self.log_rates)

        found: list[tuple[NetworkTraining, np.ndarray]] = []
        for folds in sorted({1, min(len(self.tried), tuning.MOST_NETWORKS)}) if len(readings.columns) else ():
            found += side_by_side([partial(tried, place) for place in range(len(found), folds)])
            before = self._mix(others, folds).loss
            after = self._mix(others | {NETWORK: [logits for _, logits in found]}, folds).loss
            if before - after < max(tuning.NETWORK_GAIN * before, tuning.NETWORK_EVIDENCE):
                return [], []
        return [network for network, _ in found], [logits for _, logits in found]

    def _boost(self, name: str, fold: int, rounds: int) -> _Booster:
        """Without the rows of one fold. A number past the folds leaves none out."""
        left_out = self.weighing.folds == fold
        order, learned = np.argsort(left_out, kind="stable"), int(np.count_nonzero(~left_out))
        coded, table, inputs = self.coded.take(order), None, self.fitted.inputs
        start = np.repeat(self.start[:, None], len(order), axis=1)
        name, first = (_WITHOUT_HISTORY[name], self.history_columns) if name in _WITHOUT_HISTORY else (name, 0)
        if name == ADDITIVE and self.classes <= tuning.ADDITIVE_CLASSES:
            own, loss = coded.take(slice(learned)).blanked(first), self.loss.of(order[:learned])
            table = Additive(inputs, own, loss.weights, self.start).fit(own, loss)
            start += additive_outputs(coded, inputs.plain_columns, table, len(start))
        rng = generator([self.seed, self.sample.admitted, PARTS.index(name), fold])
        trees = boost(coded.bins, self.loss.of(order), start, learned, rounds, name == SYMMETRIC, rng, first)
        return _Booster(table, trees)

    def _try(self, name: str, fold: int) -> _Trial:
        trees = self._boost(name, fold, min(tuning.ROUNDS, self.most_trees // 2)).trees
        return _Trial(by_class(trees.left_out - self.start[:, None]), len(trees.splits), trees.gains)

    def _keep_boosted(self, trials: dict[str, list[_Trial]], weights: dict[str, float]) -> None:
        """Where rows are few enough for several trials, the mean of as many last fits is cheap, and steadier."""
        rounds = {name: round(tuning.MORE_ROUNDS * np.mean([t.rounds for t in own])) for name, own in trials.items()}
        room = self.most_trees // max(sum(rounds.values()), 1) if rounds else 0
        fitted, copies = self.fitted, max(min(len(self.tried), tuning.MOST_COPIES, room), 1)
        jobs = [(name, tuning.FOLDS + copy) for name in rounds for copy in range(copies)]
        boosters = side_by_side([partial(self._boost, name, no_fold, rounds[name]) for name, no_fold in jobs])
        if boosters:
            fitted.splits_ = np.vstack([own.trees.splits for own in boosters])
            shares = [np.float32(weights[name] / copies) for name, _ in jobs]
            fitted.leaves_ = np.vstack([share * own.trees.leaves for share, own in zip(shares, boosters, strict=True)])
            tables = {name: own.table for (name, _), own in zip(jobs, boosters, strict=True)}  # alike in each copy
            if weighted := [np.float32(weights[name]) * table for name, table in tables.items() if table is not None]:
                fitted.additive_ = np.sum(weighted, axis=0)

    def _try_ridge(self) -> list[np.ndarray]:
        """Its logits by fold, whose sums are taken off those of all rows to leave it out. Also solves it on all."""
        history, rows, folds = self.history, self.rows, self.weighing.folds
        pieces = [history.add(rows, folds == fold, history.empty_ridge()) for fold in self.tried]
        whole = history.add(rows, ~np.isin(folds, self.tried), history.empty_ridge())
        for piece in history.departed, *pieces:
            whole.gram_ += piece.gram_
            whole.targets_ += piece.targets_
        penalty, scores = tuning.HISTORY_PENALTY * self.sample.mean_weight, []
        for fold, piece in zip(self.tried, pieces, strict=True):
            piece.gram_, piece.targets_ = whole.gram_ - piece.gram_, whole.targets_ - piece.targets_
            piece.refit(penalty)
            scores.append(history.scores(rows.x[folds == fold], piece.weights_))
        whole.refit(penalty)
        self._ridge_weights = whole.weights_
        return [tuning.RIDGE_GAIN * own - tuning.RIDGE_RATES * self.log_rates for own in scores]
