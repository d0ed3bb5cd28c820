"""The learner as a River classifier, and the regressor as a River regressor."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from everlearn.extras import require
from everlearn.learner import Learner
from everlearn.methods.base import Method
from everlearn.regressor import Regressor
from everlearn.targets.decision import Threshold
from everlearn.targets.labels import Label

if TYPE_CHECKING:
    from river import base
else:
    base = require("river.base")


class RiverClassifier(base.Classifier):
    """An `everlearn.Learner` for River's pipelines, ensembles and evaluation. It takes the same settings.

    River gives each label at once, so the method is `quick` unless another is named.

    Attributes
    ----------
    learner : the `Learner` that does the work; `learner.save(path)` writes the model file.

    Examples
    --------
    >>> model = RiverClassifier()
    >>> model.learn_one({"bytes": 120, "proto": "tcp"}, "benign")
    >>> model.predict_proba_one({"bytes": 90})
    {'benign': 1.0}
    """

    def __init__(
        self,
        method: str | Method = "quick",
        max_rows: int | None = None,
        seed: int = 0,
        kinds: Mapping[Any, str] | None = None,
        threshold: Threshold = None,
        time: str | None = None,
        entities: Sequence[str] | None = None,
    ) -> None:
        self.method = method
        self.max_rows = max_rows
        self.seed = seed
        self.kinds = kinds
        self.threshold = threshold
        self.time = time
        self.entities = entities
        self.learner = Learner(method, max_rows, seed, kinds, threshold, time=time, entities=entities)

    @classmethod
    def from_learner(cls, learner: Learner) -> RiverClassifier:
        """Carry on with a learner, such as one from `everlearn.load`. It is shared, not copied."""
        classifier = cls(
            learner.method,
            learner.max_rows,
            learner.seed,
            learner.kinds,
            learner.threshold,
            learner.time,
            learner.entities,
        )
        classifier.learner = learner
        return classifier

    def learn_one(self, x: Mapping[Any, Any], y: Label) -> None:
        self.learner.learn_one(x, y)

    def predict_one(self, x: Mapping[Any, Any]) -> Label | None:
        self.learner.threshold = self.threshold
        return self.learner.predict_one(x)

    def predict_proba_one(self, x: Mapping[Any, Any]) -> dict[Label, float]:
        return self.learner.predict_proba_one(x)

    @property
    def _multiclass(self) -> bool:
        return True


class RiverRegressor(base.Regressor):
    """An `everlearn.Regressor` for River, in the same way. It is the attribute `learner`.

    Examples
    --------
    >>> model = RiverRegressor()
    >>> model.learn_one({"rooms": 3}, 250)
    >>> model.predict_one({"rooms": 2})
    250.0
    """

    def __init__(
        self,
        method: str | Method = "quick",
        max_rows: int | None = None,
        seed: int = 0,
        kinds: Mapping[Any, str] | None = None,
        time: str | None = None,
        entities: Sequence[str] | None = None,
    ) -> None:
        self.method = method
        self.max_rows = max_rows
        self.seed = seed
        self.kinds = kinds
        self.time = time
        self.entities = entities
        self.learner = Regressor(method, max_rows, seed, kinds, time=time, entities=entities)

    @classmethod
    def from_learner(cls, learner: Regressor) -> RiverRegressor:
        """Carry on with a regressor, such as one from `everlearn.load`. It is shared, not copied."""
        regressor = cls(learner.method, learner.max_rows, learner.seed, learner.kinds, learner.time, learner.entities)
        regressor.learner = learner
        return regressor

    def learn_one(self, x: Mapping[Any, Any], y: float) -> None:
        self.learner.learn_one(x, y)

    def predict_one(self, x: Mapping[Any, Any]) -> float:
        return self.learner.predict_one(x) or 0.0  # River's regressors begin at zero
