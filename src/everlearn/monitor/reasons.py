"""The columns that most drove an answer: those whose change would move its odds, or its number, the most."""

from collections.abc import Sequence

import numpy as np

from everlearn.methods.base import VALUE, Method
from everlearn.monitor.kept import Space, evenly, kept_rows, quantile
from everlearn.schema import Schema

REASONS = 3
_TRIED = 6  # columns of each row; a trial costs two predictions
_SURVEY_CELLS = 20_000_000  # about what the survey may pass through the method, however wide the table
_SURVEY_ROWS = 24  # of each class, and at least `_FEWEST_ROWS` in all
_FEWEST_ROWS = 200
_USUAL_SHARE = 0.25  # of a column's usual effect that counts beside its effect on this row, where answers saturate
_PIECE_CELLS = 1 << 20


class Reasons:
    """Surveys once which columns matter to each class. A row then tries the likeliest few at a low and a high value."""

    def __init__(self, method: Method, schema: Schema) -> None:
        rows, features = kept_rows(method, "An explanation"), schema.features
        self.method, self.space = method, Space(rows, features.categorical, features.comparable())
        self.has_target = features.has_target
        self.starts = features.reasons()[1]  # the features of one column change together
        self.widths = np.diff(self.starts, append=len(features))
        self.probes = _probes(rows[evenly(len(rows), 2_000)], features.categorical)
        self.usual = self._survey(rows, method.memory()[1])

    def columns(self, x: np.ndarray, answers: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
        """(rows, 3) column numbers, strongest first, given each row's predicted class and its probability.

        For a number, they are `VALUE` and the prediction.
        """
        found = np.empty((len(x), min(REASONS, len(self.widths))), np.intp)
        piece = max(1, _PIECE_CELLS // x.shape[1])
        for start in range(0, len(x), piece):
            rows = slice(start, start + piece)
            usual, tried = self.usual[answers[rows]], min(_TRIED, len(self.widths))
            oddness = np.where(self.space.categorical, 1, np.abs(self.space.place(x[rows])[:, : x.shape[1]]))
            oddness[:, self.space.left_out] = 1
            promise = usual * (1 + np.maximum.reduceat(oddness, self.starts, axis=1))
            candidates = np.argpartition(-promise, tried - 1, axis=1)[:, :tried]
            effects = self._effects(x[rows], answers[rows], probabilities[rows], candidates)
            effects += _USUAL_SHARE * np.take_along_axis(usual, candidates, axis=1)
            found[rows] = np.take_along_axis(candidates, np.argsort(-effects, axis=1)[:, :REASONS], axis=1)
        return found

    def _survey(self, rows: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """(classes, columns): the mean effect of each column on kept rows with that answer."""
        present, columns = np.unique(labels), len(self.widths)
        each = max(_SURVEY_ROWS, _FEWEST_ROWS // len(present))
        picks = np.concatenate([own[evenly(len(own), each)] for own in (np.flatnonzero(labels == c) for c in present)])
        x = rows[picks[evenly(len(picks), max(4, _SURVEY_CELLS // (2 * columns * rows.shape[1])))]]
        scores = self.method.scores_by_pieces(x)
        answers = np.full(len(x), VALUE) if self.has_target else scores.argmax(axis=1)
        every = np.broadcast_to(np.arange(columns), (len(x), columns))
        effects = self._effects(x, answers, scores[np.arange(len(x)), answers], every)
        sums = np.tile(effects.mean(axis=0), (scores.shape[1], 1))  # counts as one row, for classes that have none
        np.add.at(sums, answers, effects)
        return sums / (1 + np.bincount(answers, minlength=len(sums)))[:, None]

    def _effects(self, x: np.ndarray, answers: np.ndarray, before: np.ndarray, candidates: np.ndarray) -> np.ndarray:
        """For each row and candidate column, the larger move of the answer's log-odds under the two probes."""
        measure = np.asarray if self.has_target else _log_odds
        x, every, odds = x.copy(), np.arange(len(x)), measure(before)
        effects = np.zeros(candidates.shape)
        for place, column in enumerate(candidates.T):
            slots = self.starts[column] + np.minimum(np.arange(self.widths.max())[:, None], self.widths[column] - 1)
            own = x[every, slots]
            for probe in self.probes:
                x[every, slots] = probe[slots]
                moved = np.abs(measure(self.method.scores_by_pieces(x)[every, answers]) - odds)
                effects[:, place] = np.maximum(effects[:, place], moved)
            x[every, slots] = own
        return effects


def _probes(rows: np.ndarray, categorical: Sequence[bool]) -> np.ndarray:
    """(2, features): a low and a high value of each number, and the two commonest values of each category."""
    probes = np.array([quantile(rows, 0.05), quantile(rows, 0.95)])
    for slot in np.flatnonzero(categorical):
        values, counts = np.unique(rows[:, slot].round(), return_counts=True)
        probes[:, slot] = np.resize(values[np.argsort(-counts, kind="stable")], 2)
    return probes


def _log_odds(probability: np.ndarray) -> np.ndarray:
    return np.log((probability + 1e-6) / np.maximum(1 + 1e-6 - probability, 1e-6))
