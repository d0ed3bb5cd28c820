"""What each part says about one row's number, as a change to the mean of the trees."""

from typing import NamedTuple

import numpy as np

from everlearn.kernels.jit import as_row, inline
from everlearn.methods.ensemble import tuning
from everlearn.methods.ensemble.features import FeatureArrays, featurize
from everlearn.methods.ensemble.quick.forest import TREES, ForestArrays, descend, shared_leaves
from everlearn.methods.ensemble.quick.nodes import mean_at
from everlearn.methods.ensemble.ridge import score
from everlearn.methods.ensemble.token_sums import NO_TOKEN, hash_tokens

EVIDENCE = (
    "recent trees",
    "stretch",
    "categories",
    "correction",
    "neighbours",
    "last number",
    "last step",
    "last error",
    "last ratio",
    "recent errors",
    "long errors",
)
RECENT_TREES, STRETCH, CATEGORIES, CORRECTION, NEIGHBOURS, LAST_NUMBER = range(6)
LAST_STEP, LAST_ERROR, LAST_RATIO, RECENT_ERRORS, LONG_ERRORS = range(6, len(EVIDENCE))
# What is remembered of each of the latest rows. The errors are those of the trees and the categories together.
NUMBER, ERROR, RELATIVE_ERROR, RECENT_ERROR, LONG_ERROR, MOMENT = REMEMBERED = range(6)
# Running figures: of the numbers, of the trees' disagreement, of the errors, and of the time between rows.
MEAN, DEVIATION, SCALE, DISAGREEMENT, MISS, PACE, LOWEST, HIGHEST = FIGURES = range(8)
_AGE_WEIGHTS = np.arange(tuning.NEIGHBOURS, 0, -1) ** -tuning.NUMBER_AGE_POWER / TREES**2  # oldest first


class Sources(NamedTuple):
    """The parts that give evidence."""

    forest: ForestArrays
    features: FeatureArrays
    columns: np.ndarray  # that the trees and the features see
    time: int  # the feature that dates the rows, or 0
    token_sources: np.ndarray
    effects: np.ndarray  # (hashed token, effect | rows)
    correction: np.ndarray
    latest: np.ndarray  # (row number % HISTORY, REMEMBERED)
    figures: np.ndarray


class Scratch(NamedTuple):
    """What is known of the row at hand."""

    leaves: np.ndarray
    seen: np.ndarray  # its values in `columns`, and zeros
    squashed: np.ndarray
    features: np.ndarray
    tokens: np.ndarray
    corrected: np.ndarray
    evidence: np.ndarray


@inline
def size_of(sources: Sources, base: float) -> float:
    """What effects are shares of: the prediction itself if no number has been negative, so that they multiply."""
    figures = sources.figures
    return max(base, tuning.LEAST_SIZE * figures[DEVIATION]) if figures[LOWEST] >= 0 else figures[DEVIATION]


@inline
def weigh_row(sources: Sources, work: Scratch, x: np.ndarray, r: int) -> tuple[float, float]:
    """Writes the evidence that needs no latest rows. Returns the trees' mean, and how far they lie from it."""
    row, nodes, evidence, recent, base, apart = x[r], as_row(sources.forest.nodes), work.evidence, 0.0, 0.0, 0.0
    descend(sources.forest, row, work.leaves)
    for tree in range(TREES):
        base += mean_at(nodes, work.leaves[tree]) / TREES
        recent = base * (TREES / tuning.GROUP) if tree == tuning.GROUP - 1 else recent
    for tree in range(TREES):
        apart += abs(mean_at(nodes, work.leaves[tree]) - base) / TREES
    for j in sources.columns:
        work.seen[j] = row[j]
    featurize(sources.features, work.seen, work.squashed, work.features)
    score(sources.correction, work.features, np.float32(1), work.corrected)
    hash_tokens(x[r : r + 1], sources.token_sources, work.tokens)
    effect = 0.0
    for token in work.tokens[0]:
        effect += sources.effects[token % len(sources.effects), 0] if token != NO_TOKEN else 0.0
    evidence[RECENT_TREES], evidence[STRETCH] = recent - base, base - sources.figures[MEAN]
    evidence[CATEGORIES] = effect * size_of(sources, base)
    evidence[CORRECTION] = work.corrected[0] * sources.figures[DEVIATION]
    return base, apart


@inline
def weigh_latest(sources: Sources, work: Scratch, row: np.ndarray, base: float, known: int) -> int:
    """After `weigh_row`, writes the evidence of the `known` rows' latest. Returns how near to them the row is.

    That goes by the time since, or else by the leaves that they share.
    """
    evidence, last, total, weight = work.evidence, sources.latest[(known - 1) % tuning.HISTORY], 0.0, 0.0
    for i in range(max(tuning.NEIGHBOURS - known, 0), tuning.NEIGHBOURS):
        time = known - tuning.NEIGHBOURS + i
        own = shared_leaves(sources.forest, work.leaves, time) ** 2 * _AGE_WEIGHTS[i]
        total, weight = total + own * sources.latest[time % tuning.HISTORY, ERROR], weight + own
    evidence[NEIGHBOURS] = total / (weight + tuning.NEIGHBOUR_DOUBT)
    evidence[LAST_NUMBER] = last[NUMBER] - base
    evidence[LAST_STEP] = last[NUMBER] - sources.latest[max(known - 2, 0) % tuning.HISTORY, NUMBER]
    evidence[LAST_ERROR], evidence[LAST_RATIO] = last[ERROR], last[RELATIVE_ERROR] * size_of(sources, base)
    evidence[RECENT_ERRORS], evidence[LONG_ERRORS] = last[RECENT_ERROR], last[LONG_ERROR]
    nearness = 0
    for step in tuning.NUMBER_PROXIMITY_STEPS:
        nearness += weight > step
    if sources.time and 0 < abs(row[sources.time] - last[MOMENT]) <= tuning.SOON * sources.figures[PACE]:
        return nearness + len(tuning.NUMBER_PROXIMITY_STEPS) + 1
    return nearness
