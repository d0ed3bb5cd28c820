"""Whether two contestants differ by more than luck."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from scipy.special import ndtr, stdtrit

from everlearn.evaluation import metrics
from everlearn.evaluation.tally import ERRORS, HITS, ROWS, SQUARED_ERRORS, TRUE

_BLOCKS, _FEWEST_BLOCKS, _RESAMPLES = 20, 10, 2_000
_SCORES: dict[str, Callable[[np.ndarray], Any]] = {  # from (HITS | TRUE | PREDICTED, ..., class)
    "accuracy": lambda totals: metrics.ratio(totals[HITS].sum(-1), totals[TRUE].sum(-1)),
    "macro_f1": lambda totals: metrics.defined_mean(metrics.f1_from_totals(*totals)),
}
ERROR_SCORES: dict[str, Callable[[np.ndarray], Any]] = {  # from the sums of a `NumberTally`
    "rmse": lambda totals: np.sqrt(metrics.ratio(totals[SQUARED_ERRORS].sum(-1), totals[ROWS].sum(-1))),
    "mae": lambda totals: metrics.ratio(totals[ERRORS].sum(-1), totals[ROWS].sum(-1)),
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
    """One comparison a metric, from the timelines of two tallies.

    Errors on a stream come in runs, so whole stretches of it are resampled, the same ones for both.
    """
    are_errors = own.dtype.kind == "f"
    scores, bins = (
        ERROR_SCORES if are_errors else _SCORES,
        np.flatnonzero(own[ROWS if are_errors else TRUE].any(axis=1)),
    )
    if len(bins) < _FEWEST_BLOCKS or not others.any():
        return [Comparison(method, other, metric, None, None, None, "not defined") for metric in scores]
    count = min(_BLOCKS, len(bins))
    starts = [block[0] for block in np.array_split(bins, count)]
    pair = [np.add.reduceat(timeline, starts, axis=1).astype(np.float64) for timeline in (own, others)]
    draws = np.random.default_rng(seed).multinomial(count, np.full(count, 1 / count), _RESAMPLES)
    resampled = [draws @ blocks for blocks in pair]
    # Plain percentiles are too narrow for so few blocks, so they are moved out as far as Student's t would be.
    tail = ndtr(stdtrit(count - 1, 0.025) * np.sqrt(count / (count - 1)))
    comparisons = []
    for metric, score in scores.items():
        difference = float(score(pair[0].sum(axis=1)) - score(pair[1].sum(axis=1)))
        low, high = np.nanquantile(score(resampled[0]) - score(resampled[1]), [tail, 1 - tail]).tolist()
        above, below = ("worse", "better") if are_errors else ("better", "worse")
        verdict: Any = above if low > 0 else below if high < 0 else "no difference"
        comparisons.append(Comparison(method, other, metric, difference, low, high, verdict))
    return comparisons
