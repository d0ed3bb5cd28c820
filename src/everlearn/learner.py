"""The classifier, and reading a model file."""

import os
from collections.abc import Mapping, Sequence, Set
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin

from everlearn.estimator import Estimator, ask, ask_one
from everlearn.methods import presets
from everlearn.methods.base import Method
from everlearn.model import Model
from everlearn.regressor import Regressor
from everlearn.targets.decision import Threshold
from everlearn.targets.labels import Label, label_array


class Learner(ClassifierMixin, Estimator):
    """A classifier that keeps learning. Columns, categories and classes may arrive at any time, undeclared.

    Parameters
    ----------
    method : a preset's name, or a method object whose settings are copied.
    max_rows : the most rows that the model keeps; None is the method's own budget.
    seed : the same rows and seed give the same model, in any chunking.
    kinds : kinds by column name, such as `{"port": "category", "ticket": "ignored"}`. Other columns go by the
        first 1,000 rows.
    threshold : predict a class when its probability exceeds this: `{label: p}`, or one number for the second of two
        classes. It may be changed after training; the other settings take effect at the next `fit`.
    allow_missing : predict even for a table in which important columns are lacking or empty. It too may be changed
        at any time, and is not saved.
    time, entities : the time column, and columns such as a host or a card. Each row then also gets features of its
        entities' earlier rows. Give `observe` the rows that have no label yet.

    Attributes
    ----------
    classes_ : the labels met or declared so far, sorted. They order the columns of `predict_proba`.
    kinds_ : the kind of each column met so far.
    model_ : the `everlearn.model.Model` that holds all state.

    Examples
    --------
    >>> model = Learner()
    >>> model.learn_one({"bytes": 120, "proto": "tcp"}, "benign")
    >>> model.predict_one({"bytes": 90})
    'benign'
    """

    def __init__(
        self,
        method: str | Method = presets.DEFAULT,
        max_rows: int | None = None,
        seed: int = 0,
        kinds: Mapping[Any, str] | None = None,
        threshold: Threshold = None,
        allow_missing: bool = False,
        time: str | None = None,
        entities: Sequence[str] | None = None,
    ) -> None:
        self.method = method
        self.max_rows = max_rows
        self.seed = seed
        self.kinds = kinds
        self.threshold = threshold
        self.allow_missing = allow_missing
        self.time = time
        self.entities = entities

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Learn further rows in order. `classes` need not be given; each that is gets a column of probabilities.

        `sample_weight` has a number from 0 up for each row. A method that cannot weigh rows refuses it.
        """
        return self._partial_fit(X, y, sample_weight, list(classes) if isinstance(classes, Set) else classes)

    def predict(self, X: Any) -> np.ndarray:
        """One label for each row."""
        model = self._fitted()
        with model.access.reading:
            return model.class_array[ask(model, X, model.predict, self.allow_missing)]

    def predict_proba(self, X: Any) -> np.ndarray:
        """Probabilities, (rows, classes), in the order of `classes_`."""
        model = self._fitted()
        with model.access.reading:
            return _with_declared(model, ask(model, X, model.probabilities, self.allow_missing))[1]

    def alerts(self, X: Any, false_alarms: float, normal: Label | None = None) -> np.ndarray:
        """For each row, whether it raises an alert, so that a share `false_alarms` of the `normal` rows do.

        The threshold comes from observed rows. Until there are labels, no class need be named.
        """
        model = self._fitted(labelled=False)
        with model.access.reading:
            return ask(model, X, lambda batch: model.risks(batch, normal, false_alarms).flags, self.allow_missing)

    def predict_one(self, x: Mapping[Any, Any]) -> Label | None:
        """The label of one row, or None if nothing has been learned."""
        with (model := self._model()).access.reading:
            if not (target := model.schema.classes).labels:
                return None
            return target.labels[target.decide(target.sorted(ask_one(model, x)), model.threshold)[0]]

    def predict_proba_one(self, x: Mapping[Any, Any]) -> dict[Label, float]:
        """The probability of each label; empty if nothing has been learned."""
        with (model := self._model()).access.reading:
            if not (target := model.schema.classes).labels:
                return {}
            labels, probabilities = _with_declared(model, target.sorted(ask_one(model, x)))
            return dict(zip(labels, probabilities[0].tolist(), strict=True))

    @property
    def classes_(self) -> np.ndarray:
        with (model := self._fitted()).access.reading:
            return label_array(model.schema.classes.with_declared()[0])

    def _new_model(self) -> Model:
        return Model(
            self.method, self.max_rows, self.seed, self.kinds, self.threshold, time=self.time, entities=self.entities
        )

    def _model(self) -> Model:
        model = super()._model()
        model.threshold = self.threshold
        return model


def load(path: str | os.PathLike[str], method: Method | None = None) -> Any:
    """Read a model file, as a `Learner` or a `Regressor`.

    No code is run from it, so a method with parts of your own must be given again.
    """
    model = Model.load(path, method)
    settings = model.preset or model.method.untrained(), model.max_rows, model.seed, dict(model.kinds) or None
    estimator = Regressor(*settings) if model.schema.predicts_numbers else Learner(*settings, model.threshold)
    estimator.time, estimator.entities = model.schema.entities.time, list(model.schema.entities.names) or None
    estimator.model_ = model
    return estimator


def _with_declared(model: Model, probabilities: np.ndarray) -> tuple[list[Label], np.ndarray]:
    """The labels and their probabilities, with zeros for the declared classes that have no row yet."""
    if not (target := model.schema.classes).declared:
        return target.labels, probabilities
    labels, places = target.with_declared()
    widened = np.zeros((len(probabilities), len(labels)))
    widened[:, places] = probabilities
    return labels, widened
