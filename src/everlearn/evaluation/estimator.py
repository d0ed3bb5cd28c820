"""Any estimator with `partial_fit`, as a contestant."""

import inspect
import pickle
from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils import get_tags

from everlearn.batch import Batch
from everlearn.errors import EverlearnError
from everlearn.evaluation.contestants import Contestant, Guesses
from everlearn.evaluation.sample import widened
from everlearn.schema import Schema
from everlearn.tables.names import quoted
from everlearn.targets.labels import label_array


class Estimator(Contestant):
    """Gives a copy of the estimator the user's labels, and a float matrix with categories as codes and no words.

    scikit-learn's estimators must know every class and column at the first call, so `schema` is the final one.
    """

    def __init__(self, estimator: Any, schema: Schema, column_order: Sequence[str]) -> None:
        self.estimator = clone(estimator, safe=False)
        self.has_target, met = schema.predicts_numbers, [] if schema.predicts_numbers else schema.classes.met
        self.labels, self.numbers = label_array(met), {label: number for number, label in enumerate(met)}
        places = {name: place for place, name in enumerate(column_order)}
        owners = [places.get(name, len(places)) for name in schema.features.owners]
        order = np.argsort(owners, kind="stable")
        self.width, self.columns = len(order), order[schema.features.plain()[order]]
        self.takes_gaps = hasattr(estimator, "__sklearn_tags__") and get_tags(estimator).input_tags.allow_nan
        self.takes_classes = bool(met) and "classes" in inspect.signature(estimator.partial_fit).parameters
        self.fitted = False

    def learn(self, batch: Batch) -> None:
        first = {"classes": self.labels.copy()} if self.takes_classes and not self.fitted else {}
        labels = batch.x[:, 0].copy() if self.has_target else self.labels[np.asarray(batch.y)]
        self.estimator.partial_fit(self._matrix(batch), labels, **first)
        self.fitted = True

    def answer(self, batch: Batch) -> Guesses | None:
        if not self.fitted:
            return None
        x, probabilities = self._matrix(batch), None
        if self.has_target:
            return Guesses(np.asarray(self.estimator.predict(x), np.float64).reshape(-1))
        if hasattr(self.estimator, "predict_proba") and hasattr(self.estimator, "classes_"):
            probabilities = np.zeros((len(x), len(self.labels)))
            probabilities[:, self._numbered(self.estimator.classes_)] = np.nan_to_num(self.estimator.predict_proba(x))
        return Guesses(self._numbered(self.estimator.predict(x)), probabilities)

    def knowledge(self) -> Any:
        try:
            return pickle.dumps(self.estimator)
        except pickle.PicklingError, AttributeError, TypeError:
            return None

    def _matrix(self, batch: Batch) -> np.ndarray:
        x = widened(batch.x, self.width)[:, self.columns]
        return x if self.takes_gaps else np.nan_to_num(x, copy=False)

    def _numbered(self, labels: Any) -> np.ndarray:
        try:
            return np.array([self.numbers[label] for label in labels], np.int64)
        except KeyError as error:
            name = type(self.estimator).__name__
            raise EverlearnError(f"{name} answered {quoted(error.args[0])}, which is no label of the data.") from None
