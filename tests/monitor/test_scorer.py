import numpy as np
import pytest

from everlearn.batch import Batch
from everlearn.monitor.scorer import EXACT_ROWS, Scorer


def scored(y, cut):
    """A learner that answers with the last label it has, and the rows that it was taught."""
    scorer, taught, whole = Scorer(100), [], Batch(np.zeros((len(y), 1)), y, 0)

    def guess(batch):
        return np.full(len(batch), taught[-1]) if taught else None

    for start in range(0, len(y), cut):
        scorer.test_then_train(whole.part(start, start + cut), guess, lambda batch: taught.extend(batch.y))
    return scorer, taught


def test_each_step_is_scored_by_what_came_before_it_and_every_row_is_learned_once():
    y = np.random.default_rng(0).integers(-1, 2, 1_050)
    scorer, taught = scored(y, 300)
    hits = (y[100:] == y[np.arange(100, len(y)) // 100 * 100 - 1])[y[100:] >= 0]
    assert taught == y.tolist()
    assert (scorer.scored, scorer.mean, scorer.latest_mean) == (len(hits), hits.mean(), hits.mean())


def test_a_long_stream_is_thinned_without_bias():
    y = np.concatenate([np.zeros(EXACT_ROWS, np.int64), np.arange(4 * EXACT_ROWS) % 2])
    scorer, taught = scored(y, 7_000)
    assert len(taught) == len(y) and scorer.scored < 0.3 * len(y)
    assert scorer.mean == pytest.approx(0.6, abs=0.01) and scorer.latest_mean == 0.5
