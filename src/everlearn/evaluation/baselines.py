"""The baselines that a method must beat to be worth running."""

import copy
from typing import Any

import numpy as np

from everlearn.batch import Batch
from everlearn.evaluation.contestants import Contestant, Guesses
from everlearn.evaluation.sample import Sample, widened
from everlearn.methods.part import enlarged
from everlearn.schema import Schema

FROZEN, REFITTED, LAST_LABEL, MAJORITY, MEAN = "frozen", "boosted refit", "last label", "majority", "mean"
BASELINES = FROZEN, REFITTED, LAST_LABEL, MAJORITY
NUMBER_BASELINES = FROZEN, REFITTED, LAST_LABEL, MEAN
REFIT_ROWS = 50_000
REFIT_CLASSES = 100  # boosting grows a tree for each class in each round
_CATEGORY_BINS = 255


class Majority(Contestant):
    """Answers with the commonest class so far."""

    baseline = True

    def __init__(self) -> None:
        self.counts = np.zeros(0, np.int64)

    def learn(self, batch: Batch) -> None:
        counts = np.bincount(np.asarray(batch.y), minlength=len(self.counts))
        self.counts = enlarged(self.counts, counts.shape) + counts

    def answer(self, batch: Batch) -> Guesses | None:
        return Guesses(np.full(len(batch), self.counts.argmax())) if len(self.counts) else None

    def knowledge(self) -> Any:
        return self.counts.tolist()


class Mean(Contestant):
    """Answers with the mean of the numbers so far."""

    baseline = True

    def __init__(self) -> None:
        self.rows, self.total = 0, 0.0

    def learn(self, batch: Batch) -> None:
        self.rows, self.total = self.rows + len(batch), self.total + float(batch.x[:, 0].sum())

    def answer(self, batch: Batch) -> Guesses | None:
        return Guesses(np.full(len(batch), self.total / self.rows)) if self.rows else None

    def knowledge(self) -> Any:
        return self.rows, self.total


class LastLabel(Contestant):
    """Answers with the latest label that has arrived."""

    baseline = True

    def __init__(self, has_target: bool = False) -> None:
        self.has_target = has_target
        self.last: float | None = None

    def learn(self, batch: Batch) -> None:
        self.last = float(batch.x[-1, 0]) if self.has_target else int(np.asarray(batch.y)[-1])

    def answer(self, batch: Batch) -> Guesses | None:
        return None if self.last is None else Guesses(np.full(len(batch), self.last))

    def knowledge(self) -> Any:
        return self.last


class Frozen(Contestant):
    """Another contestant, as it was after the first period. That one must hear of the period's end first."""

    baseline, online, fixed = True, False, True

    def __init__(self, original: Contestant) -> None:
        self.original = original
        self.copy: Contestant | None = None

    def learn(self, batch: Batch) -> None:
        pass

    def end_period(self) -> None:
        self.copy = self.copy or copy.deepcopy(self.original)

    def answer(self, batch: Batch) -> Guesses | None:
        # A copy counts revisions anew, so the rows are marked as later than anything it knows.
        return self.copy.answer(Batch(batch.x, None, revision=2**62)) if self.copy else None

    def knowledge(self) -> Any:
        return self.copy and self.copy.knowledge()


class Refitted(Contestant):
    """scikit-learn's gradient boosting, fitted afresh after each period on a uniform sample of all rows so far."""

    baseline, online = True, False

    def __init__(self, seed: int, rich: bool = False, task: str | None = None) -> None:
        self.seed, self.rng = seed, np.random.default_rng([seed, 1])
        self.sample, self.schema = Sample(REFIT_ROWS), Schema({}, rich, task=task)
        self.trees: Any = None
        self.met = self.columns = np.zeros(0, np.int64)

    def learn(self, batch: Batch) -> None:
        self.schema.learn(batch)
        if len(self.schema.target) > REFIT_CLASSES:
            self.withdrawn = f"The boosted refit is left out, as it takes at most {REFIT_CLASSES} classes."
            self.sample, self.met = Sample(0), self.met[:0]
        else:
            self.sample.offer(self.rng.random(len(batch)), batch.x, np.asarray(batch.y))

    def end_period(self) -> None:
        from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

        if self.withdrawn:
            return
        x, y = self.sample.rows()
        x = widened(x, len(self.schema.features))
        highest = np.fmax.reduce(x)
        self.met, self.trees = np.unique(y), None
        self.columns = np.flatnonzero(~np.isnan(highest) & self.schema.features.plain())
        has_target = self.schema.predicts_numbers
        if (has_target or len(self.met) > 1) and len(self.columns):
            categorical = np.array(self.schema.features.categorical) & (highest < _CATEGORY_BINS)
            # Without the penalty, boosting diverges on rare classes; early stopping refuses a class of one row.
            self.trees = (HistGradientBoostingRegressor if has_target else HistGradientBoostingClassifier)(
                categorical_features=categorical[self.columns],
                l2_regularization=1.0,
                early_stopping=False,
                random_state=self.seed % 2**32,
            ).fit(x[:, self.columns], x[:, 0] if has_target else y)

    def answer(self, batch: Batch) -> Guesses | None:
        if not len(self.met):
            return None
        x = widened(batch.x, int(self.columns.max(initial=0)) + 1)[:, self.columns]
        if self.schema.predicts_numbers:
            return Guesses(self.trees.predict(x)) if self.trees else None
        probabilities = np.zeros((len(batch), self.met[-1] + 1))
        if self.trees is None:
            probabilities[:, self.met] = 1 / len(self.met)
        else:
            probabilities[:, self.met] = self.trees.predict_proba(x)
        return Guesses(probabilities.argmax(axis=1), probabilities)

    def knowledge(self) -> Any:
        return self.trees, self.sample.rows()
