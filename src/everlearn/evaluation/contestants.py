"""What the protocol asks of anything that it scores, and everlearn's own methods in that form."""

import pickle
from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np

from everlearn.batch import Batch
from everlearn.methods.ensemble.method import Ensemble
from everlearn.methods.ensemble.quick.method import Quick
from everlearn.methods.neural.loop import Neural
from everlearn.methods.neural.normalizers import ContinualNorm, Standardizer, Unscaled
from everlearn.methods.neural.scaling import unscale
from everlearn.model import Model


class Guesses(NamedTuple):
    """Floats for a number. Or class numbers and, if the contestant has them, probabilities with a column for each."""

    answers: np.ndarray
    probabilities: np.ndarray | None = None


class Contestant(ABC):
    """Sees encoded rows, in order."""

    baseline = False
    online = True  # whether `learn` changes its answers; otherwise only `end_period` does
    fixed = False  # whether its answers stay the same once it has any
    withdrawn = ""  # why it gave up, and is left out of the result

    @abstractmethod
    def learn(self, batch: Batch) -> None:
        """Take in labelled rows."""

    @abstractmethod
    def answer(self, batch: Batch) -> Guesses | None:
        """Predict rows, or None while it cannot."""

    @abstractmethod
    def knowledge(self) -> Any:
        """All that it needs to go on."""

    def size(self) -> int:
        """The bytes of its knowledge."""
        return len(pickle.dumps(self.knowledge()))

    def end_period(self) -> None:  # noqa: B027
        """Hear that a period's last label has arrived."""

    def scale_range(self) -> np.ndarray | None:
        """(2, columns): the low and high values that its scaling treats as ordinary."""
        return None

    def memory(self) -> tuple[np.ndarray, np.ndarray] | None:
        """The rows or prototypes that it rehearses, and their classes."""
        return None


class OwnMethod(Contestant):
    """A model, driven as `everlearn learn` drives it."""

    def __init__(self, model: Model) -> None:
        self.model = model

    def learn(self, batch: Batch) -> None:
        self.model.learn(batch, is_judged=True)  # no interval is asked for

    def answer(self, batch: Batch) -> Guesses | None:
        model = self.model
        if not model.has_learned:
            return None
        if model.schema.predicts_numbers:
            return Guesses(model.predict(batch))
        probabilities, order = model.probabilities(batch), model.schema.classes.order
        return Guesses(order[model.decide(probabilities)], probabilities.take(order.argsort(), axis=1))

    def knowledge(self) -> Any:
        return self.model.state()

    def end_period(self) -> None:
        if self.model.method.by_experiences:
            self.model.flush()
        elif self.model.method.refits:
            self.model.method.state()  # which refits, here where the time is counted

    def scale_range(self) -> np.ndarray | None:
        method = self.model.method
        if isinstance(method, Quick):
            return method.features.usual_ranges()
        if isinstance(method, Ensemble):
            ranges = np.full((2, len(method.roles_)), np.nan)
            ranges[:, method.history.columns_] = method.history.features.usual_ranges()
            return ranges
        if isinstance(method, Neural) and not isinstance(scaler := method.normalizer, Unscaled):
            ends = [-2.0, 2.0] if isinstance(scaler, Standardizer | ContinualNorm) else [0.0, 1.0]
            rows = np.outer(ends, scaler.spans_ > 0)
            unscale(rows, scaler.frame_, scaler.robust, scaler.categorical_)
            return rows
        return None

    def memory(self) -> tuple[np.ndarray, np.ndarray] | None:
        return self.model.method.memory() if self.model.has_learned else None
