"""One refit for a number: try four kinds of sum on rows that they do not see, weigh them by that, and fit them anew."""

from collections.abc import Sequence
from functools import partial
from itertools import batched, compress
from typing import NamedTuple

import numpy as np

from everlearn.kernels.random import generator
from everlearn.kernels.threads import side_by_side
from everlearn.methods.base import TIME, Layout
from everlearn.methods.ensemble import tuning
from everlearn.methods.ensemble.additive import Additive, additive_outputs
from everlearn.methods.ensemble.boosting import boost
from everlearn.methods.ensemble.fitted import tree_outputs
from everlearn.methods.ensemble.fitting import ADDITIVE, SYMMETRIC
from everlearn.methods.ensemble.folds import folds_to_try
from everlearn.methods.ensemble.inputs import history_among, usable_numbers
from everlearn.methods.ensemble.numbers.fitted import NumberFitted, Seen, Sum, grown, mean_of
from everlearn.methods.ensemble.numbers.level import levels_by_run, with_future
from everlearn.methods.ensemble.numbers.line import along, fitted_line
from everlearn.methods.ensemble.numbers.loss import Deviance
from everlearn.methods.ensemble.numbers.outliers import without_outliers
from everlearn.methods.ensemble.numbers.spread import fit_spread
from everlearn.methods.ensemble.numbers.timeline import timeline_of
from everlearn.methods.ensemble.sample import Sample

OUTLIER_CHECK = "outlier check"
_F = np.float32
_FOR_OUTLIERS, _FOR_SPREAD, _FOR_LEVELS, _FOR_TREES = range(4)  # streams of random numbers


class _Recipe(NamedTuple):
    is_log: bool  # for a target that is never negative
    has_line: bool
    trees: str
    has_history: bool = True  # as for classes, each has a twin that does without


_STRAIGHT = _Recipe(False, True, ADDITIVE)
_RECIPES = (
    _Recipe(False, False, SYMMETRIC),
    _STRAIGHT,
    _Recipe(True, False, ADDITIVE),
    _Recipe(True, True, SYMMETRIC),
)


class NumberFitting:
    """The same sample, sums and seed give the same fit, on any number of threads.

    The trees never see the time that dates the rows, or they would put a winter down to its date, and not know the
    next one. What the columns leave unexplained goes to a level, and to the line.
    """

    def __init__(
        self, layout: Layout, sample: Sample, table: np.ndarray, shares: np.ndarray, seed: int, without: Sequence[str]
    ) -> None:
        self.without = without
        self.seed, self.fitted, rows = [seed, sample.admitted], NumberFitted(), sample.sampled()
        fitted = self.fitted
        fitted.start()
        self.timeline = timeline = timeline_of(sample, [j for j, role in enumerate(layout.roles) if role == TIME])
        coded = fitted.inputs.fit(layout, sample, rows, timeline.runs, table, shares, timeline.dating)
        fitted.ruler.fit(rows.x, usable_numbers(layout, rows.x), timeline.dating)
        fitted.time_ = next(iter(timeline.dating), None)
        self.history_columns = history_among(layout, fitted.inputs.numbers_)
        self.history_measures = history_among(layout, fitted.ruler.columns_)
        self.rows = Seen(coded, fitted.ruler.of(rows.x), timeline.moments)
        y, rng = rows.x[:, 0], self._rng(_FOR_OUTLIERS)
        self.y = y = y if OUTLIER_CHECK in without else without_outliers(y, self.rows, timeline.runs, rng)
        self.mean = float(y[0] + np.average(y - y[0], weights=timeline.weights))
        self.unit = float(np.sqrt(np.average((y - self.mean) ** 2, weights=timeline.weights)))
        fitted.factors_[0], fitted.spreads_[1] = self.mean, self.unit
        if y.min() >= 0 < self.mean:
            fitted.least_, fitted.most_log_ = 0.0, float(np.log(y.max() / self.mean))

    def run(self) -> NumberFitted:
        """Fit all parts but those named in `without`."""
        fitted, timeline = self.fitted, self.timeline
        has_logs = fitted.least_ == 0 and self.unit > tuning.LEAST_VARIATION * self.mean
        recipes = [own for own in _RECIPES if own.trees not in self.without and (has_logs or not own.is_log)]
        recipes += [own._replace(has_history=False) for own in recipes if self.history_columns]
        tried = folds_to_try(timeline.folds, tuning.NUMBER_COST)
        if not (recipes and tried and self.unit):
            return fitted
        trials = side_by_side([partial(self._fit, recipe, tuning.ROUNDS, fold) for recipe in recipes for fold in tried])
        by_recipe = list(batched(trials, len(tried), strict=True))
        rows = np.concatenate([np.flatnonzero(timeline.folds == fold) for fold in tried])
        answers = np.array([self._answers(*own, tried) for own in zip(recipes, by_recipe, strict=True)])
        y, weights = (self.y[rows] - self.mean) / self.unit, timeline.weights[rows]
        if _STRAIGHT in recipes:
            place = recipes.index(_STRAIGHT)
            line = self._answers(_STRAIGHT, [own.straight_part() for own in by_recipe[place]], tried)
            line_error, *errors = ((np.vstack([line, answers]) - y) ** 2 * weights).sum(axis=1)
            if line_error <= tuning.AS_GOOD * min(errors):  # the others would only keep it from going past its range
                recipes, by_recipe, answers = [_STRAIGHT], [by_recipe[place]], answers[place : place + 1]
        weights = _mix(answers, y, weights)
        rounds = [round(tuning.MORE_ROUNDS * np.mean([len(one.splits_) for one in own])) for own in by_recipe]
        kept = weights > 0
        self._keep(list(compress(recipes, kept)), list(compress(rounds, kept)), weights[kept])
        if timeline.is_ordered:
            loss = Deviance((self.y - fitted.values(self.rows)) / self.unit, timeline.weights, False)
            loss.derive(np.zeros((1, len(self.y)), _F))
            levels = levels_by_run(loss, timeline.runs, timeline.moments)
            fitted.levels_ = with_future(levels, timeline.moments.max()) * [[1], [self.unit]]
        values, rng = self.mean + self.unit * np.einsum("p,pr", weights, answers), self._rng(_FOR_SPREAD)
        fit_spread(fitted, self.rows.take(rows), values, self.y[rows], timeline.runs[rows], rng)
        return fitted

    def _keep(self, recipes: list[_Recipe], rounds: list[int], weights: np.ndarray) -> None:
        sums = side_by_side([partial(self._fit, *own, tuning.FOLDS) for own in zip(recipes, rounds, strict=True)])
        fitted, is_log = self.fitted, np.array([recipe.is_log for recipe in recipes], bool)
        fitted.plain, fitted.log = (mean_of(list(compress(sums, own)), weights[own]) for own in (~is_log, is_log))
        plain, log = weights[~is_log].sum(), weights[is_log].sum()
        fitted.factors_[:] = self.mean * (1 - log), self.unit * plain, self.mean * log

    def _rng(self, *stream: int) -> np.ndarray:
        return generator([*self.seed, *stream])

    def _rows_for(self, recipe: _Recipe) -> Seen:
        return self.fitted.for_log(self.rows) if recipe.is_log else self.rows

    def _answers(self, recipe: _Recipe, sums: Sequence[Sum], folds: list[int]) -> np.ndarray:
        """Those of each sum for its fold, in deviations from the mean."""
        rows, inputs, pairs = self._rows_for(recipe), self.fitted.inputs, zip(sums, folds, strict=True)
        outputs = np.concatenate([own.of(inputs, rows.take(self.timeline.folds == fold)) for own, fold in pairs])
        return (grown(outputs, self.fitted.most_log_) - 1) * self.mean / self.unit if recipe.is_log else outputs

    def _loss(self, recipe: _Recipe, rows: np.ndarray) -> Deviance:
        """Weighted so that near the mean a row is as steep under either link, whatever the unit."""
        y, weights = self.y[rows], tuning.NUMBER_WEIGHT * self.timeline.weights[rows]
        if recipe.is_log:
            return Deviance(y / self.mean, weights * (self.mean / self.unit) ** 2, True)
        return Deviance((y - self.mean) / self.unit, weights, False)

    def _fit(self, recipe: _Recipe, rounds: int, fold: int) -> Sum:
        """Without the rows of one fold. A number past the folds leaves none out."""
        left_out, inputs, found = self.timeline.folds == fold, self.fitted.inputs, Sum()
        order, learned = np.argsort(left_out, kind="stable"), int(np.count_nonzero(~left_out))
        rows, loss, outputs = self._rows_for(recipe).take(order), self._loss(recipe, order), np.zeros(len(order), _F)
        if first := 0 if recipe.has_history else self.history_columns:
            rows.measures[:, : self.history_measures] = 0
            rows = rows._replace(coded=rows.coded.blanked(first))
        own, own_loss, bins = rows.take(slice(learned)), self._loss(recipe, order[:learned]), rows.coded.bins
        found.start()
        if recipe.has_line:
            found.line_ = fitted_line(own.measures, own_loss)
            outputs += along(rows.measures, found.line_)
        if self.timeline.is_ordered:
            start, runs, rng = outputs[None].copy(), self.timeline.runs[order], self._rng(_FOR_LEVELS)
            rough = boost(bins[:learned], own_loss, start[:, :learned], learned, tuning.ROUGH_TREES, True, rng, first)
            loss.derive(tree_outputs(bins, rough.splits, rough.leaves, start))
            levels = levels_by_run(loss, runs, rows.moments)
            found.levels_ = with_future(levels[:, np.isin(np.unique(runs), runs[:learned])], own.moments.max())
            outputs += np.interp(rows.moments, *levels)  # the fold's own too, or its shift would stop the trees
        if recipe.trees == ADDITIVE:
            additive = Additive(inputs, own.coded, own_loss.weights, np.zeros(1, _F))
            found.additive_ = additive.fit(own.coded, own_loss, outputs[:learned])
            outputs += additive_outputs(rows.coded, inputs.plain_columns, found.additive_, 1)[0]
        rng = self._rng(_FOR_TREES + _RECIPES.index(recipe._replace(has_history=True)), fold)
        trees = boost(bins, loss, outputs[None], learned, rounds, recipe.trees == SYMMETRIC, rng, first)
        found.splits_, found.leaves_ = trees.splits, trees.leaves
        return found


def _mix(answers: np.ndarray, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The weights of least squared error, drawn toward equal ones. What they lack of 1 goes to the mean, which is 0."""
    from scipy.optimize import nnls  # slow to load, and most commands never need it

    count, weights = len(answers), weights / weights.sum()
    error = ((answers - y) ** 2 * weights).sum(axis=1).min() + 1e-9
    pull, sum_pull = error * (tuning.EVEN_PULL + tuning.EVEN_PULL_ROWS / len(y)), error * tuning.WHOLE_PULL
    gram = np.einsum("pr,qr->pq", answers * weights, answers) + pull * np.eye(count) + sum_pull
    sums = np.einsum("pr,r", answers * weights, y) + pull / count + sum_pull
    root = np.linalg.cholesky(gram + 1e-12 * np.diag(np.diag(gram)))
    found = nnls(root.T, np.linalg.solve(root, sums))[0]
    kept = found * (found >= tuning.LEAST_WEIGHT)
    return kept * min(found.sum(), 1) / max(kept.sum(), 1e-9)
