"""What `quick` does with each row that has a number: predict it, or learn it."""

from typing import NamedTuple

import numpy as np

from everlearn.kernels.jit import inline, kernel
from everlearn.methods.base import SPREAD, VALUE
from everlearn.methods.ensemble import tuning
from everlearn.methods.ensemble.features import FeatureArrays
from everlearn.methods.ensemble.quick.forest import TREES, ForestArrays
from everlearn.methods.ensemble.quick.nodes import average_in
from everlearn.methods.ensemble.quick.numbers import evidence as at
from everlearn.methods.ensemble.quick.numbers.evidence import Scratch, Sources, size_of, weigh_latest, weigh_row
from everlearn.methods.ensemble.quick.store import StoreArrays, keep
from everlearn.methods.ensemble.token_sums import NO_TOKEN


class Predicting(NamedTuple):
    """What it takes to predict."""

    sources: Sources
    weights: np.ndarray  # (nearness, kind of evidence)
    work: Scratch


@inline
def _named(predicting: tuple) -> Predicting:
    sources, weights, work = predicting
    parts = ForestArrays(*sources[0]), FeatureArrays(*sources[1])
    return Predicting(Sources(*(parts + sources[2:])), weights, Scratch(*work))


@inline
def _mixed(known: Predicting, base: float, nearness: int) -> float:
    for kind in range(known.work.evidence.size):
        base += known.weights[nearness, kind] * known.work.evidence[kind]
    return max(base, 0.0) if known.sources.figures[at.LOWEST] >= 0 else base


@kernel
def predict_rows(predicting: tuple, now: int, x: np.ndarray, out: np.ndarray) -> None:
    """Writes the scores, after `now` rows have been learned."""
    known = _named(predicting)
    figures = known.sources.figures
    for r in range(len(x)):
        base, apart = weigh_row(known.sources, known.work, x, r)
        out[r, VALUE] = _mixed(known, base, weigh_latest(known.sources, known.work, x[r], base, now))
        doubt = min(apart / figures[at.DISAGREEMENT], tuning.MOST_DOUBT) if figures[at.DISAGREEMENT] else 1.0
        out[r, SPREAD] = figures[at.MISS] * (tuning.EVEN_DOUBT + (1 - tuning.EVEN_DOUBT) * doubt)


@inline
def _add_to_sums(sums: np.ndarray, evidence: np.ndarray, wanted: float, scale: float) -> None:
    """Those of least squares: each kind of evidence times each, and then times what is wanted."""
    for i in range(evidence.size):
        own, row = evidence[i] * scale, sums[i]
        for j in range(evidence.size):
            row[j] += own * (evidence[j] * scale)
        row[evidence.size] += own * (wanted * scale)


@inline
def _follow(figures: np.ndarray, place: int, value: float, horizon: int, now: int) -> None:
    figures[place] += (value - figures[place]) / min(now + 1, horizon)


@inline
def _tamed(number: float, value: float, figures: np.ndarray) -> float:
    """A wild number counts only once so many have come that they set the scale."""
    if not figures[at.SCALE]:
        return number
    spread = figures[at.SCALE] + abs(value - figures[at.MEAN]) / 2
    if abs(number - value) > tuning.WILD * spread:
        return value
    return min(max(number, value - tuning.MOST_SURPRISE * spread), value + tuning.MOST_SURPRISE * spread)


@inline
def _learn_effects(sources: Sources, tokens: np.ndarray, error: float) -> None:
    """The error is shared among the row's categories and words, the more to one the less it has been seen."""
    count = 0
    for token in tokens:
        count += token != NO_TOKEN
    for token in tokens:
        if token != NO_TOKEN:
            own = sources.effects[token % len(sources.effects)]
            own[1] = min(own[1] + 1, tuning.EFFECT_ROWS * count)
            own[0] += error / (own[1] + count)


@inline
def _remember(sources: Sources, row: np.ndarray, number: float, error: float, size: float, now: int) -> None:
    own, last = sources.latest[now % tuning.HISTORY], sources.latest[(now - 1) % tuning.HISTORY]
    own[at.NUMBER], own[at.ERROR], own[at.RELATIVE_ERROR] = number, error, min(error / size, tuning.MOST_RATIO)
    own[at.RECENT_ERROR] = last[at.RECENT_ERROR] + (error - last[at.RECENT_ERROR]) / tuning.RECENT_ERROR_ROWS
    own[at.LONG_ERROR] = last[at.LONG_ERROR] + (error - last[at.LONG_ERROR]) / tuning.LONG_ERROR_ROWS
    own[at.MOMENT] = row[sources.time] if sources.time else 0.0
    gap = abs(own[at.MOMENT] - last[at.MOMENT])
    if now > 0 and gap > 0:
        pace = sources.figures[at.PACE] if sources.figures[at.PACE] else gap
        sources.figures[at.PACE] = pace + (min(gap, tuning.SOON * pace) - pace) / tuning.LONG_ERROR_ROWS


@kernel
def learn_rows(predicting: tuple, stored: tuple, sums: np.ndarray, rng: np.ndarray, first: int, x: np.ndarray) -> None:
    """Learn the rows numbered from `first` on."""
    known, store = _named(predicting), StoreArrays(*stored)
    sources, work, figures = known.sources, known.work, known.sources.figures
    for r in range(len(x)):
        now, row, number = first + r, x[r], x[r, 0]
        base, apart = weigh_row(sources, work, x, r)
        nearness = weigh_latest(sources, work, row, base, now)
        value, deviation = _mixed(known, base, nearness) if now else number, figures[at.DEVIATION]
        if deviation > 0:
            number = _tamed(number, value, figures)
            unit = max(figures[at.MISS], tuning.LEAST_MISS * deviation)
            _add_to_sums(sums[nearness], work.evidence, number - base, 1 / unit)
            if now > tuning.DELAY and now % tuning.DELAYED_EVERY == 0:  # many users predict well ahead of their labels
                nearness = weigh_latest(sources, work, row, base, now - now // tuning.DELAYED_EVERY % tuning.DELAY)
                _add_to_sums(sums[nearness], work.evidence, number - base, tuning.DELAYED_SHARE / unit)
            error, size = number - base - work.evidence[at.CATEGORIES], size_of(sources, base)
            _learn_effects(sources, work.tokens[0], min(error / size, tuning.MOST_RATIO))
            step = np.float32((error - work.evidence[at.CORRECTION]) / deviation * tuning.NUMBER_CORRECTION_STEP)
            for i in range(work.features.size):
                sources.correction[0, i] += step * work.features[i]
            _remember(sources, row, number, error, size, now)
        else:
            _remember(sources, row, number, 0.0, 1.0, now)
        keep(store, row, 0, now, rng)
        for tree in range(TREES):
            sources.forest.recent_leaves[now % tuning.HISTORY, tree] = work.leaves[tree]
            if store.labels[now % store.window] >= 0:
                average_in(sources.forest.nodes[work.leaves[tree]], number, tuning.LEAF_COUNT_LIMIT)
        figures[at.LOWEST] = min(figures[at.LOWEST], number) if now else number
        figures[at.HIGHEST] = max(figures[at.HIGHEST], number) if now else number
        _follow(figures, at.MEAN, number, tuning.NUMBER_HORIZON, now)
        _follow(figures, at.DEVIATION, abs(number - figures[at.MEAN]), tuning.NUMBER_HORIZON, now)
        _follow(figures, at.DISAGREEMENT, apart, tuning.MISS_HORIZON, now)
        _follow(figures, at.MISS, abs(number - value), tuning.MISS_HORIZON, now)
