"""What the trees and the additive model see of a row: numbers in bins, and the places of its categories and words."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from everlearn.kernels.jit import kernel
from everlearn.kernels.octets import OCTET, count_below
from everlearn.methods.base import CATEGORY, HISTORY, SEASON, TARGET, TIME, WORD, Layout
from everlearn.methods.ensemble import absence, token_sums, tuning
from everlearn.methods.ensemble.sample import Kept, Sample
from everlearn.methods.part import Part

BINS = 64  # the first is for missing values
_LARGEST = np.finfo(np.float64).max


class Coded(NamedTuple):
    """Rows, ready for the parts."""

    bins: np.ndarray  # (rows, columns) bytes: the numbers, then the gaps between times, then the tokens' statistics
    words: np.ndarray  # for each category and word its place in the vocabulary, or -1

    def take(self, rows: np.ndarray | slice) -> Coded:
        """Some of the rows."""
        return Coded(self.bins[rows], self.words[rows])

    def blanked(self, columns: int) -> Coded:
        """With the first so many columns missing."""
        return self._replace(bins=self.bins * (np.arange(self.bins.shape[1]) >= columns)) if columns else self


@dataclass
class Inputs(Part):
    """Chooses columns, bins and vocabulary by the kept rows."""

    def start(self) -> None:
        """Know no column."""
        self.numbers_ = np.zeros(0, np.int64)  # the features that are binned as they are
        self.gaps_ = np.zeros((0, 2), np.int64)  # pairs of times
        self.sources_ = np.zeros((0, 3), np.int64)
        self.classes_, self.rates_, self.row_weight_ = np.zeros(0, np.int64), np.zeros(0), 1.0
        self.edges_ = np.zeros((0, BINS))  # a value's bin is how many of its column's edges it lies above
        self.vocabulary_ = np.full(1, token_sums.NO_TOKEN)  # a hash table of tokens

    @property
    def plain_columns(self) -> int:
        """How many of the binned columns are no statistics."""
        return len(self.numbers_) + len(self.gaps_)

    def fit(
        self,
        layout: Layout,
        sample: Sample,
        rows: Kept,
        runs: np.ndarray,
        table: np.ndarray,
        shares: np.ndarray | None = None,
        left_out: Sequence[int] = (),
    ) -> Coded:
        """Returns the sample's `rows`, coded. A row's statistics leave out its own run and all later ones.

        `shares` are those with which rows that have a number were counted. Features that are `left_out` get no bins.
        """
        totals = sample.totals_
        times = [feature for feature, role in enumerate(layout.roles) if role == TIME]
        self.numbers_ = np.setdiff1d(usable_numbers(layout, rows.x), left_out).astype(np.int64)
        dates = [time for time in times if _span(rows.x[:, time]) >= tuning.DAYS_FOR_DATES]
        self.sources_ = token_sums.sources_of(layout, dates)
        self.gaps_ = np.array([(time, times[0]) for time in times[1:]], np.int64).reshape(-1, 2)
        commonest = np.argsort(-totals, kind="stable")
        self.classes_ = commonest[1:] if len(totals) <= 2 else commonest[: tuning.RATE_CLASSES]
        self.rates_, self.row_weight_ = totals[self.classes_] / totals.sum(), sample.mean_weight
        if shares is None:
            shares = np.ones(len(runs))
        else:
            self.classes_, self.rates_ = commonest, np.average(shares, weights=rows.weight, keepdims=True)
        tokens, later = token_sums.tokens_of(rows.x, self.sources_), np.zeros_like(table)
        found = self._no_statistics(len(tokens))
        for run in np.unique(runs)[::-1] if len(self.sources_) else ():
            own = np.flatnonzero(runs == run)
            token_sums.add_rows(tokens[own], rows.y[own], rows.weight[own], shares[own], later)
            found[own] = self._statistics(tokens[own], table, later)
        derived, picks = self._derived(rows.x, found), slice(None, None, -(-len(tokens) // tuning.BIN_ROWS))
        season_bins = BINS - 1 if layout.has_target else tuning.SEASON_BINS
        most = [season_bins if layout.roles[j] == SEASON else BINS - 1 for j in self.numbers_]
        values = np.hstack([rows.x[picks][:, self.numbers_], derived[picks]])
        for place in np.flatnonzero(np.isin(self.numbers_, times)):
            values[:, place] = _with_a_long_present(values[:, place])
        self.edges_ = _edges(values, most + [BINS - 1] * derived.shape[1])
        met, counts = np.unique(tokens[tokens != token_sums.NO_TOKEN], return_counts=True)
        frequent = np.argsort(-counts, kind="stable")[: min(tuning.MOST_TOKENS, np.count_nonzero(counts > 1))]
        self.vocabulary_ = np.full(2 << len(frequent).bit_length(), token_sums.NO_TOKEN)
        _insert(met[frequent], self.vocabulary_)
        coded = self._coded(rows.x, derived, tokens)
        for time in times:
            calendar = np.flatnonzero([layout.owners[j] == layout.owners[time] for j in self.numbers_])
            absence.lend_calendar(rows.x[:, time], rows.y, calendar, coded.bins)
        return coded

    def code(self, x: np.ndarray, table: np.ndarray) -> Coded:
        """Rows that are not in the table."""
        tokens = token_sums.tokens_of(x, self.sources_)
        return self._coded(x, self._derived(x, self._statistics(tokens, table, table[:0])), tokens)

    def _no_statistics(self, rows: int) -> np.ndarray:
        return np.zeros((rows, len(self.sources_), len(self.classes_) + 1))

    def _statistics(self, tokens: np.ndarray, table: np.ndarray, later: np.ndarray) -> np.ndarray:
        found, row = self._no_statistics(len(tokens)), self.row_weight_
        rates = token_sums.Rates(self.classes_, self.rates_, row, tuning.SHRINKAGE * row, tuning.COMMON_ROWS * row)
        token_sums.statistics(tokens, self.sources_, table, later, rates, found)
        return found

    def _derived(self, x: np.ndarray, found: np.ndarray) -> np.ndarray:
        flat = found.reshape(len(x), -1)
        return np.hstack([x[:, self.gaps_[:, 0]] - x[:, self.gaps_[:, 1]], flat]) if len(self.gaps_) else flat

    def _coded(self, x: np.ndarray, derived: np.ndarray, tokens: np.ndarray) -> Coded:
        bins = np.empty((len(x), len(self.edges_)), np.uint8)
        _bin(x, self.numbers_, self.edges_, 0, bins)
        _bin(derived, np.arange(derived.shape[1]), self.edges_, len(self.numbers_), bins)
        _look_up(self.vocabulary_, tokens.reshape(-1))
        return Coded(bins, tokens)


def history_among(layout: Layout, features: np.ndarray) -> int:
    """How many of these features are of history, which come first."""
    return sum(layout.roles[feature] == HISTORY for feature in features)


def bin_shares(bins: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(columns, BINS): how much of the rows' weight lies in each bin."""
    return np.array([np.bincount(column, weights, BINS) for column in bins.T]).reshape(-1, BINS) / weights.sum()


def bin_centres(edges: np.ndarray) -> np.ndarray:
    """(columns, BINS - 1): a typical value of each bin but the first. Outer ones are as wide as the next."""
    centres = np.zeros((len(edges), BINS - 1))
    for own, column in zip(centres, edges[:, 1:], strict=True):
        inner = column[column < _LARGEST]
        bounds = np.pad(inner, 1, "reflect", reflect_type="odd") if len(inner) > 1 else np.arange(3.0)
        own[:] = np.pad(bounds[1:] / 2 + bounds[:-1] / 2, (0, BINS - len(bounds)), "edge")
    return centres


def usable_numbers(layout: Layout, x: np.ndarray) -> np.ndarray:
    """The numbers that vary. A short stream's calendar would only tell when each class happened to come."""
    days = {layout.owners[time]: _span(x[:, time]) for time, role in enumerate(layout.roles) if role == TIME}
    missing = np.isnan(x).sum(axis=0)
    varies = (np.fmax.reduce(x) > np.fmin.reduce(x)) | ((missing > 0) & (missing < len(x)))
    trusted = [
        role not in (CATEGORY, WORD, TARGET) and days.get(owner, np.inf) >= tuning.DAYS_NEEDED.get(role, 0)
        for role, owner in zip(layout.roles, layout.owners, strict=True)
    ]
    return np.flatnonzero(varies & np.array(trusted, bool))


def _span(days: np.ndarray) -> float:
    """Without the odd wrong date. Bare times of day have no span to wait for."""
    known = days[~np.isnan(days)]
    return float(np.ptp(np.quantile(known, [0.01, 0.99]))) if len(known) else np.inf


def _with_a_long_present(days: np.ndarray) -> np.ndarray:
    """The future falls into the last bin of a time. If that were short, a stormy week would pass for the new normal."""
    known = days[~np.isnan(days)]
    return np.minimum(days, np.quantile(known, 1 - tuning.PRESENT_SHARE, method="higher")) if len(known) else days


def _edges(values: np.ndarray, most_bins: list[int]) -> np.ndarray:
    """Quantiles, except that a frequent value leaves its bins to the others."""
    edges = np.full((values.shape[1], BINS), _LARGEST)
    edges[:, 0] = -_LARGEST
    for own, column, bins in zip(edges, np.sort(values.T, axis=1), most_bins, strict=True):
        ends = np.flatnonzero(column[1:] > column[:-1])  # of the runs of one value; NaN, which is last, ends none
        if len(ends) >= bins:
            mass = np.cumsum(np.minimum(np.diff(ends, prepend=-1), ends[-1] / (4 * bins)))
            ends = np.unique(ends[np.searchsorted(mass, np.arange(1, bins) * mass[-1] / bins)])
        own[1 : 1 + len(ends)] = column[ends] / 2 + column[ends + 1] / 2
    return edges


@kernel
def _insert(tokens: np.ndarray, table: np.ndarray) -> None:
    for token in tokens:
        at = token & (table.size - 1)
        while table[at] >= 0:
            at = (at + 1) & (table.size - 1)
        table[at] = token


@kernel
def _look_up(table: np.ndarray, tokens: np.ndarray) -> None:
    """Replaces each token by its place."""
    for i in range(tokens.size):
        if tokens[i] >= 0:
            at = tokens[i] & (table.size - 1)
            while table[at] >= 0 and table[at] != tokens[i]:
                at = (at + 1) & (table.size - 1)
            tokens[i] = at if table[at] >= 0 else -1


def _bin(values: np.ndarray, columns: np.ndarray, edges: np.ndarray, first: int, bins: np.ndarray) -> None:
    """Writes `bins[:, first + j]` for each of the columns."""
    if columns.size:
        _search(values, columns, edges, np.ascontiguousarray(edges[:, OCTET - 1 :: OCTET]), first, bins)


@kernel
def _search(
    values: np.ndarray, columns: np.ndarray, edges: np.ndarray, eighths: np.ndarray, first: int, bins: np.ndarray
) -> None:
    """In two steps with no branch: among every eighth edge, and then among the eight up to the one found."""
    for top in range(0, len(values), BINS):  # a few rows' cache lines stay at hand while the columns go by
        for j in range(first, first + columns.size):
            column = np.uint64(columns[j - first])
            for r in range(top, min(top + BINS, len(values))):
                value = values[np.uint64(r), column]
                start = OCTET * min(count_below(eighths, OCTET * j, value), OCTET - 1)
                bins[np.uint64(r), np.uint64(j)] = min(start + count_below(edges, BINS * j + start, value), BINS - 1)
