"""What is remembered of one entity or pair: sums in which rows fade with age (as in Kitsune, Mirsky et al. 2018).

A tally is a row of floats: the fields below, the counts of rows, those of distinct partners, and then a mean and a
weight for each number and for each span of labels. All but the labels stand as at the time of its last row.
"""

from typing import NamedTuple

import numpy as np

from everlearn.features.entities.plan import DISTINCT_SPANS, NUMBER_SPAN, SPANS, Subject
from everlearn.kernels.jit import inline, kernel

LAST, LABELLED, _COUNTED, _GAP, _UNEVEN, _GAPS, COUNTS = range(7)  # the first three are times
COARSE = 3_600  # a time that is a multiple of this is most likely a bare date or hour, in whatever zone
GAP_FEATURES = 2  # the first: the last gap, and how uneven the gaps are
_RATES = 1 / np.array(list(SPANS.values()))
_PLACES = {span: place for place, span in enumerate(SPANS)}
_DISTINCT, _NUMBER = tuple(_PLACES[span] for span in DISTINCT_SPANS), _PLACES[NUMBER_SPAN]
_GAP_MEMORY = 0.75  # of the weight of earlier gaps at each new one, so that about four decide how even they are
_FADED = 40.0  # spans after which nothing is left
_LARGEST = float(np.finfo(np.float32).max)


class Shape(NamedTuple):
    """A `Subject` for kernels. Spans are places in `SPANS`."""

    counts: np.ndarray
    labels: np.ndarray
    pairs: np.ndarray
    numbers: int

    @classmethod
    def of(cls, subject: Subject) -> Shape:
        """The subject's."""
        counts, labels = (np.fromiter(map(_PLACES.get, own), np.int64) for own in (subject.counts, subject.labels))
        return cls(counts, labels, np.array(subject.pairs, np.int64), subject.numbers)

    @property
    def width(self) -> int:
        """How many features it has, as `Plan.names` lists them."""
        return GAP_FEATURES + self._sums + self.numbers + len(self.labels)

    def blank(self) -> np.ndarray:
        """The tally of a key that has had no row."""
        tally = np.zeros(COUNTS + self._sums + 2 * (self.numbers + len(self.labels)))
        tally[:_GAP], tally[_GAP:_GAPS], tally[COUNTS + self._sums :: 2] = -np.inf, np.nan, np.nan
        return tally

    @property
    def _sums(self) -> int:
        return len(self.counts) + len(self.pairs) * len(_DISTINCT)


class Rows(NamedTuple):
    """Rows in order of time, as one subject sees them."""

    times: np.ndarray
    places: np.ndarray  # of their tallies; below 0 for a row with no key
    numbers: np.ndarray
    labels: np.ndarray
    previous: (
        np.ndarray
    )  # (pairs, rows): when the row's pair was last met. A pair writes its own, and NaN if it is none
    delay: float  # after which a label is known
    outputs: np.ndarray  # for each row, where its features go; below 0 if they are not wanted


@inline
def _fade(age: float, span: int) -> float:
    spans = age * _RATES[span]
    return 1.0 if spans <= 0 else np.exp(-spans) if spans < _FADED else 0.0


@inline
def _average_in(tally: np.ndarray, at: int, value: float, weight: float) -> None:
    if weight > 0:
        tally[at + 1] += weight
        tally[at] = value if tally[at + 1] == weight else tally[at] + (value - tally[at]) * (weight / tally[at + 1])


@inline
def _bounded(value: float) -> float:
    return np.copysign(_LARGEST, value) if abs(value) > _LARGEST else value


@inline
def _means(shape: Shape) -> int:
    return COUNTS + shape.counts.size + shape.pairs.size * len(_DISTINCT)


@inline
def _advance(shape: Shape, tally: np.ndarray, time: float, fades: np.ndarray) -> None:
    """Bring a tally up to the time of a row that is later than its last. `fades` is scratch."""
    gap = time - tally[LAST]
    tally[LAST] = time
    if gap == np.inf:
        return
    if tally[_GAP] > 0:
        tally[_GAPS] *= _GAP_MEMORY
        _average_in(tally, _UNEVEN, abs(gap - tally[_GAP]) / (gap + tally[_GAP]), 1.0)
    tally[_GAP] = gap
    for place in range(shape.counts.size):
        fades[shape.counts[place]] = _fade(gap, shape.counts[place])
        tally[COUNTS + place] *= fades[shape.counts[place]]
    at = COUNTS + shape.counts.size
    for _ in range(shape.pairs.size):
        for span in _DISTINCT:
            tally[at], at = tally[at] * fades[span], at + 1
    fade = _fade(gap, _NUMBER) if shape.numbers else 0.0
    for number in range(shape.numbers):
        tally[at + 2 * number + 1] *= fade


@inline
def _describe(shape: Shape, tally: np.ndarray, rows: Rows, row: int, out: np.ndarray) -> None:
    out[0], out[1] = tally[_GAP], tally[_UNEVEN]
    at = _means(shape)
    for field in range(COUNTS, at):
        out[GAP_FEATURES + field - COUNTS] = tally[field]
    place = GAP_FEATURES + at - COUNTS
    for number in range(shape.numbers):
        value = np.float64(rows.numbers[number, row])
        ratio = 1.0 if value == tally[at] else value / tally[at]
        out[place], at, place = _bounded(ratio), at + 2, place + 1
    for span in range(shape.labels.size):
        out[place + span] = _bounded(tally[at + 2 * span])


@inline
def _count(shape: Shape, tally: np.ndarray, rows: Rows, row: int) -> None:
    """A row that is older than the tally's last has faded already."""
    time, now = rows.times[row], tally[LAST]
    for place in range(shape.counts.size):
        tally[COUNTS + place] += _fade(now - time, shape.counts[place])
    at = COUNTS + shape.counts.size
    for pair in shape.pairs:
        previous = rows.previous[pair, row]
        for span in _DISTINCT:
            if previous < time:  # a partner counts as much as its last row
                tally[at] += _fade(now - time, span) - _fade(now - previous, span)
            at += 1
    for number in range(shape.numbers):
        value = np.float64(rows.numbers[number, row])
        if value == value:
            _average_in(tally, at + 2 * number, abs(value), _fade(now - time, _NUMBER))
    tally[_COUNTED] = max(tally[_COUNTED], time)


@inline
def _count_label(shape: Shape, tally: np.ndarray, time: float, label: float) -> None:
    """Labels fade against the latest of them, so a mean says the same however late they come."""
    if label != label or not shape.labels.size:
        return
    first, ahead = _means(shape) + 2 * shape.numbers, time - tally[LABELLED]
    for place in range(shape.labels.size):
        tally[first + 2 * place + 1] *= _fade(ahead, shape.labels[place])
        _average_in(tally, first + 2 * place, label, _fade(-ahead, shape.labels[place]))
    tally[LABELLED] = max(tally[LABELLED], time)


@kernel
def count_labels(shape: Shape, tallies: np.ndarray, times: np.ndarray, places: np.ndarray, labels: np.ndarray) -> None:
    """Count labels, in any order. NaN stands for none."""
    for row in range(times.size):
        if places[row] >= 0:
            _count_label(shape, tallies[places[row]], times[row], labels[row])


@kernel
def follow(
    shape: Shape, tallies: np.ndarray, rows: Rows, met: np.ndarray, fades: np.ndarray, out: np.ndarray, first: int
) -> None:
    """Write each row's features from column `first` on, and then count it. `met` gets when its key was last counted.

    Rows with the same time follow one another, but not if it is `COARSE`. Their order may well be that of their labels.
    """
    start = told = 0
    while start < rows.times.size:
        time, stop = rows.times[start], start + 1
        while stop < rows.times.size and rows.times[stop] == time and time % COARSE == 0:
            stop += 1
        for row in range(start, stop):
            if rows.places[row] >= 0:
                tally = tallies[rows.places[row]]
                if time > tally[LAST]:
                    _advance(shape, tally, time, fades)
                if rows.outputs[row] >= 0:
                    _describe(shape, tally, rows, row, out[rows.outputs[row], first:])
        for row in range(start, stop):
            met[row] = np.nan
            if rows.places[row] >= 0:
                tally = tallies[rows.places[row]]
                met[row] = tally[_COUNTED]
                _count(shape, tally, rows, row)
        start, following = stop, rows.times[stop] if stop < rows.times.size else np.inf
        while told < stop and rows.times[told] + rows.delay <= following:
            if rows.places[told] >= 0:
                _count_label(shape, tallies[rows.places[told]], rows.times[told], rows.labels[told])
            told += 1
