"""The regressor."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin

from everlearn.estimator import Estimator, ask, ask_one
from everlearn.methods import presets
from everlearn.methods.base import VALUE, Method
from everlearn.model import Model
from everlearn.monitor.intervals import check_coverage
from everlearn.targets.numbers import read_amounts
from everlearn.targets.target import NUMBER
from everlearn.targets.weights import checked_weights


class Regressor(RegressorMixin, Estimator):
    """Predicts a number, and keeps learning. Its settings and attributes are those of `Learner`, without classes.

    Examples
    --------
    >>> model = Regressor()
    >>> model.learn_one({"rooms": 3, "town": "Leeds"}, 250_000)
    >>> model.predict_one({"rooms": 2})
    250000.0
    """

    def __init__(
        self,
        method: str | Method = presets.DEFAULT,
        max_rows: int | None = None,
        seed: int = 0,
        kinds: Mapping[Any, str] | None = None,
        allow_missing: bool = False,
        time: str | None = None,
        entities: Sequence[str] | None = None,
    ) -> None:
        self.method = method
        self.max_rows = max_rows
        self.seed = seed
        self.kinds = kinds
        self.allow_missing = allow_missing
        self.time = time
        self.entities = entities

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn further rows in order. They are predicted first, which keeps the intervals true.

        `sample_weight` has a number from 0 up for each row. A method that cannot weigh rows refuses it.
        """
        return self._partial_fit(X, y, sample_weight)

    def predict(self, X: Any) -> np.ndarray:
        """One number for each row."""
        model = self._fitted()
        with model.access.reading:
            return ask(model, X, model.predict, self.allow_missing)

    def predict_interval(self, X: Any, coverage: float = 0.9) -> np.ndarray:
        """(rows, 2): the lower and upper ends between which a share `coverage` of the true numbers are to lie."""
        check_coverage(coverage)
        model = self._fitted()
        with model.access.reading:
            return model.intervals(ask(model, X, model.scores, self.allow_missing), coverage)

    def predict_one(self, x: Mapping[Any, Any]) -> float | None:
        """The number of one row, or None if nothing has been learned."""
        with (model := self._model()).access.reading:
            return ask_one(model, x).item(VALUE) if model.has_learned else None

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R², of the rows that have a label."""
        numbers = read_amounts(y).values
        weights = checked_weights(sample_weight, len(numbers)) * ~np.isnan(numbers)
        return super().score(X, np.nan_to_num(numbers), weights)

    def _new_model(self) -> Model:
        return Model(
            self.method, self.max_rows, self.seed, self.kinds, task=NUMBER, time=self.time, entities=self.entities
        )
