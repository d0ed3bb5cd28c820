"""The normalisers as scikit-learn transformers. `Learner` itself needs no adapter."""

from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags, check_scalar
from sklearn.utils.validation import check_is_fitted, validate_data

from everlearn.errors import EverlearnError
from everlearn.integrations.standalone import as_numbers, observe, started
from everlearn.methods.neural.normalizers import Clean, Normalizer
from everlearn.methods.neural.scaling import unscale


class StreamScaler(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Scale numeric columns with one of everlearn's normalisers. Each `partial_fit` is one batch to it.

    NaN and infinities come out as NaN and move no statistic.

    Parameters
    ----------
    normalizer : its settings are copied; None is `Clean()`, CLeAN's moving range.
    min_rows : calls with fewer rows are gathered into a batch of this many, since a single row has no range.

    Attributes
    ----------
    normalizer_ : the fitted normaliser.
    n_samples_seen_ : the rows given so far.

    Examples
    --------
    >>> StreamScaler(Clean(robust=False)).partial_fit([[10], [30]]).transform([[15]])
    array([[0.25]])
    """

    def __init__(self, normalizer: Normalizer | None = None, min_rows: int = 16) -> None:
        self.normalizer = normalizer
        self.min_rows = min_rows

    def fit(self, X: Any, y: Any = None) -> Self:
        """Start afresh, with these rows as the first batch."""
        return self._learn(X, afresh=True)

    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Move the statistics toward these rows."""
        return self._learn(X, afresh=not hasattr(self, "normalizer_"))

    def transform(self, X: Any) -> np.ndarray:
        """The rows scaled by the current statistics."""
        check_is_fitted(self, "normalizer_")
        return self.normalizer_.transform(self._validated(X, reset=False))

    def inverse_transform(self, X: Any) -> np.ndarray:
        """Scaled rows in their own units again. A value that was held to the bound stays there."""
        check_is_fitted(self, "normalizer_")
        fitted, rows = self.normalizer_, as_numbers(X, self.n_features_in_)
        unscale(rows, fitted.frame_, fitted.robust, fitted.categorical_)
        return rows

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _validated(self, X: Any, reset: bool) -> np.ndarray:
        x = validate_data(self, X, reset=reset, dtype=np.float64, ensure_all_finite=False)
        return as_numbers(x, self.n_features_in_)

    def _learn(self, X: Any, afresh: bool) -> Self:
        check_scalar(self.min_rows, "min_rows", Integral, min_val=1)
        normalizer = Clean() if self.normalizer is None else self.normalizer
        if not isinstance(normalizer, Normalizer):
            raise EverlearnError(f"normalizer must be a normaliser such as Clean(), not {normalizer!r}.")
        x = self._validated(X, reset=afresh)
        seen = 0 if afresh else self.n_samples_seen_
        batch: np.ndarray = x if afresh else np.concatenate([self._waiting, x])
        provisional, full = seen < self.min_rows, len(batch) >= self.min_rows
        if provisional:  # until the first batch is full, the statistics are those of all rows so far
            self.normalizer_ = started(normalizer, getattr(self, "feature_names_in_", range(x.shape[1])))
        if provisional or full:
            observe(self.normalizer_, batch)
        self._waiting: np.ndarray = batch[:0].copy() if full else batch
        self.n_samples_seen_: int = seen + len(x)
        return self
