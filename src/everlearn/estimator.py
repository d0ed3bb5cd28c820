"""What the classifier and the regressor share: scikit-learn's and River's verbs over a model."""

import os
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, Self

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator
from sklearn.exceptions import DataConversionWarning, NotFittedError
from sklearn.utils import Tags

from everlearn.batch import Batch
from everlearn.errors import EverlearnError, warn_of
from everlearn.features.entities.history import Entry
from everlearn.methods import presets
from everlearn.methods.base import Method
from everlearn.model import Model
from everlearn.monitor.gaps import GapWatch
from everlearn.tables.column import BadCells, add_up
from everlearn.tables.containers import in_pieces, is_records, one_record
from everlearn.tables.kinds import UNUSED
from everlearn.tables.names import find, listed, quoted

_REMEDY = "To predict regardless, set allow_missing=True."


class Estimator(BaseEstimator):
    """A subclass takes the settings, makes the model, and gives the answers."""

    model_: Model
    method: str | Method
    allow_missing: bool

    def fit(self, X: Any, y: Any) -> Self:
        """Start afresh, learn the rows, and flush. Rows sorted by label are shuffled for a method that minds."""
        model = self._new_model()
        table, labels = model.schema.encoder.table(X, learning=True), self._required(model, y)
        order = None
        if model.method.follows_last_rows and labels.are_sorted() and labels.rows == len(table):
            model.schema.encoder.settle(table, {})  # by the leading rows as they came
            order = np.random.default_rng(model.seed).permutation(len(table))
            table, labels = table.take(order), labels.take(order)
        _learn(model, table, labels, order=order)
        if not model.has_learned:
            raise EverlearnError("There is nothing to learn: no row has a label.")
        if not model.schema.encoder.columns:
            raise EverlearnError(f"Found 0 feature(s) (shape=({model.rows}, 0)) while a minimum of 1 is required.")
        if complaint := _complaint(model):
            raise EverlearnError(complaint)
        model.flush()
        self.model_ = model
        return self

    def learn_one(self, x: Mapping[Any, Any], y: Any) -> None:
        """Learn one row."""
        model = self._model()
        if not model.learn_known(x, y):
            _learn(model, one_record(x), [y])
        if not self._keep(model):
            self.learn_one(x, y)

    def observe(self, X: Any) -> Self:
        """Take in rows that have no label yet. They show what usual traffic is, and enter their entities' history."""
        is_kept, X = False, one_record(X) if isinstance(X, Mapping) else X
        while not is_kept:
            entry = (model := self._model()).observe(X)
            is_kept = self._keep(model)
        _warn_of_history(entry)
        return self

    def flush(self) -> Self:
        """Settle the kinds, and learn now the rows that wait for a full step, or end an experience."""
        self._model().flush()
        return self

    def prototypes(self) -> pl.DataFrame:
        """The rows or prototypes kept for rehearsal, in the user's columns, categories and labels."""
        return self._fitted().prototypes()

    def novelty(self, X: Any) -> np.ndarray:
        """For each row, from 0 to 1, how unlike anything learned it is: 0.99 is stranger than 99% of known rows."""
        model = self._fitted(labelled=False)
        with model.access.reading:
            return ask(model, X, model.novelty, self.allow_missing)

    def explain(self, X: Any) -> np.ndarray:
        """For each row the names of the three columns that most drove its prediction, strongest first."""
        model = self._fitted(labelled=False)
        with model.access.reading:
            names = np.array(model.schema.features.reasons()[0], object)
            return names[ask(model, X, model.reasons, self.allow_missing)]

    def review(self, X: Any, rows: int = 50) -> np.ndarray:
        """The numbers of the rows most worth a label, the most worthwhile first: likely, doubtful, novel or typical."""
        model = self._fitted(labelled=False)
        with model.access.reading:
            return model.review(_as_one_batch(model, X, self.allow_missing), rows).rows

    def drift(self, X: Any) -> pl.DataFrame:
        """How the rows differ from those learned: for each `column`, whether it has `drifted`, and the evidence."""
        model = self._fitted(labelled=False)
        with model.access.reading:
            return model.drift(model.encode(model.schema.encoder.table(X, learning=False, insist=True)))

    def save(self, path: str | os.PathLike[str], rows: bool = True) -> None:
        """Write one file from which `everlearn.load` resumes exactly.

        With `rows=False` it is a copy for sharing, which predicts the same, holds no stored row and cannot learn.
        """
        self._model().save(path, rows)

    def set_params(self, **params: Any) -> Self:
        """Change settings. `method__batch_size` and the like reach into the method, also a preset's."""
        if any(name.startswith("method__") for name in params):
            params["method"] = presets.untrained(params.get("method", self.method))
        return super().set_params(**params)

    @property
    def kinds_(self) -> dict[str, str]:
        with (model := self._fitted(labelled=False)).access.reading:
            return model.schema.encoder.shown_kinds()

    @property
    def n_features_in_(self) -> int:
        return len(self._fitted().schema.encoder.columns)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_") and self.model_.has_learned

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _new_model(self) -> Model:
        raise NotImplementedError

    def _model(self) -> Model:
        """The model, or a new one that is kept only once it has learned without an error."""
        try:
            return self.model_
        except AttributeError:
            return self._new_model()

    def _partial_fit(self, X: Any, y: Any, weights: Any, classes: Any = None) -> Self:
        with (model := self._model()).access.reading:
            table, labels = model.schema.encoder.table(X, learning=True), self._required(model, y)
            if len(table) and not is_records(X):
                model.schema.entities.require_columns(table.names)
        is_kept = False
        while not is_kept:
            model = self._model()
            with model.access.changing:
                was_new = not model.has_learned
                declared = None if classes is None else model.schema.classes.declaring(classes)
                _learn(model, table, labels, weights)
                if declared is not None:
                    model.schema.classes.declared = declared
                complaint = was_new and model.has_learned and _complaint(model)
            is_kept = self._keep(model)
        warn_of([complaint] if complaint else [])  # no error, as the column may be yet to come
        return self

    def _required(self, model: Model, y: Any) -> Any:
        if y is None:
            raise EverlearnError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        if isinstance(y, np.ndarray) and y.shape[1:] == (1,):
            text = "A column-vector y was passed when a 1d array was expected."
            warn_of([text], DataConversionWarning)
        return model.schema.target.read(y)

    def _keep(self, model: Model) -> bool:
        """False if another thread's model has become this learner's meanwhile, which must then learn the rows."""
        return self.__dict__.setdefault("model_", model) is model

    def _fitted(self, labelled: bool = True) -> Model:
        """Observed rows are enough, unless it needs `labelled` ones."""
        with (model := self._model()).access.reading:
            if not (model.has_learned if labelled else model.has_rows):
                name = type(self).__name__
                raise NotFittedError(f"This {name} is not fitted yet: call fit, partial_fit or learn_one first.")
        return model


def _learn(model: Model, X: Any, y: Any, weights: Any = None, order: np.ndarray | None = None) -> None:
    """`order` has the rows' numbers as the user gave them, if they were shuffled."""
    with model.access.changing:
        model.learn(batch := model.encode(X, y, weights))
        _warn_of_history(batch.entry)
        bad_cells = model.schema.encoder.still_bad(batch.bad_cells)
        warn_of(bad if order is None else bad._replace(row=int(order[bad.row])) for bad in bad_cells)
        if model.schema.predicts_numbers:
            return
        target = model.schema.classes
        for label in y if type(y) is list else y.values:
            if isinstance(label, str) and label not in target.numbers and (known := target.number(label)) is not None:
                warn_of([f"The label {quoted(label)} is learned as {quoted(target.met[known])}, spelled another way."])


def ask(model: Model, X: Any, answer: Callable[[Batch], np.ndarray], insist: bool) -> np.ndarray:
    """`answer(model.encode(X))`, a piece at a time so that memory stays small. Warns of what looks amiss."""
    answers, bad_cells, rows = [], dict[str, BadCells](), 0
    encoder, watch, is_table = model.schema.encoder, GapWatch(model.schema, model.leans_on), not is_records(X)
    to_table = partial(encoder.table, learning=False, insist=insist)
    for table in [to_table(X)] if model.schema.entities else in_pieces(X, to_table):  # a row's history may be anywhere
        if not insist and is_table and len(table):
            model.schema.entities.require_columns(table.names, _REMEDY)
        batch, unfilled = model.encode(table), encoder.unfilled_fields(table, X) if is_table else set()
        if not insist and is_table and len(table) and (text := watch.lacking(table.names, unfilled)):
            raise EverlearnError(f"X {text}. {_REMEDY}")
        if not insist and (gap := watch.empty(batch, unfilled.copy)):
            if is_table and gap.is_whole:
                raise EverlearnError(f"X {gap.text}. {_REMEDY}")
            warn_of([f"X {gap.text}."])
        _warn_of_history(None if insist else batch.entry)
        answers.append(answer(batch))
        add_up(bad_cells, batch.bad_cells, rows)
        rows += len(batch)
    warn_of(bad_cells.values())
    named = model.threshold if isinstance(model.threshold, Mapping) else ()
    if unknown := [label for label in named if model.schema.classes.number(label) is None]:
        warn_of([f"The threshold names {listed(unknown)}, but the classes are {listed(model.classes)}."])
    return answers[0] if len(answers) == 1 else np.concatenate(answers)


def _as_one_batch(model: Model, X: Any, insist: bool) -> Batch:
    return Batch(ask(model, X, model.schema.known, insist), None, model.schema.revision)


def ask_one(model: Model, x: Any) -> np.ndarray:
    """The method's scores for one dict."""
    if (row := model.schema.known_row(x, learning=False)) is None:
        warn_of((batch := model.encode(one_record(x))).bad_cells)
        row = model.schema.known(batch)
    return model.method.scores(row)


def _warn_of_history(entry: Entry | None) -> None:
    warn_of(entry.sentences() if entry else ())


def _complaint(model: Model) -> str | None:
    """What is wrong with the kinds of a model's first rows."""
    columns = model.schema.encoder.columns
    if unmet := [name for name in model.kinds if find(name, columns) is None]:
        return f"kinds names {listed(unmet)}, but the columns are {listed(list(columns))}."
    unused = [f"{name} ({column.kind})" for name, column in columns.items() if column.kind in UNUSED]
    if unused and not (model.schema.encoder.used or model.schema.entities.history):
        return f"No column is left to learn from: {listed(unused)}. Giving one a kind in kinds makes it a feature."
    return None
