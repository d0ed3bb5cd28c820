"""Whether two contestants differ by more than luck."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from scipy.special import ndtr, stdtrit

from everlearn.evaluation import metrics
from everlearn.evaluation.tally import HITS, TRUE

_BLOCKS, _FEWEST_BLOCKS, _RESAMPLES = 20, 10, 2_000
_SCORES: dict[str, Callable[[np.ndarray], Any]] = {  # from (HITS | TRUE | PREDICTED, ..., class)
    "accuracy": lambda totals: metrics.ratio(totals[HITS].sum(-1), totals[TRUE].sum(-1)),
    "macro_f1": lambda totals: metrics.defined_mean(metrics.f1_from_totals(*totals)),
}


@dataclass(frozen=True)
class Comparison:
    """A method's score less another contestant's, with a 95% interval. None where there are too few rows."""

    method: str
    other: str
    metric: str
    difference: float | None
    low: float | None
    high: float | None
    verdict: Literal["better", "worse", "no difference", "not defined"]


def compare(method: str, other: str, own: np.ndarray, others: np.ndarray, seed: int) -> list[Comparison]:
    """One comparison a metric, from two timelines, (HITS | TRUE | PREDICTED, bin, class).

    Errors on a stream come in runs, so whole stretches of it are resampled, the same ones for both.
    """
    bins = np.flatnonzero(own[TRUE].any(axis=1))
    if len(bins) < _FEWEST_BLOCKS or not others.any():
        return [Comparison(method, other, metric, None, None, None, "not defined") for metric in _SCORES]
    count = min(_BLOCKS, len(bins))
    starts = [block[0] for block in np.array_split(bins, count)]
    pair = [np.add.reduceat(timeline, starts, axis=1).astype(np.float64) for timeline in (own, others)]
    draws = np.random.default_rng(seed).multinomial(count, np.full(count, 1 / count), _RESAMPLES)
    resampled = [draws @ blocks for blocks in pair]
    # Plain percentiles are too narrow for so few blocks, so they are moved out as far as Student's t would be.
    tail = ndtr(stdtrit(count - 1, 0.025) * np.sqrt(count / (count - 1)))
    comparisons = []
    for metric, score in _SCORES.items():
        difference = float(score(pair[0].sum(axis=1)) - score(pair[1].sum(axis=1)))
        low, high = np.nanquantile(score(resampled[0]) - score(resampled[1]), [tail, 1 - tail]).tolist()
        verdict: Any = "better" if low > 0 else "worse" if high < 0 else "no difference"
        comparisons.append(Comparison(method, other, metric, difference, low, high, verdict))
    return comparisons
