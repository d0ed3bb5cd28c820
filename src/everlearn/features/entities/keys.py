"""Cells as 64-bit keys. Models hold these, so nothing here may ever change its result."""

from functools import cache

import numpy as np

from everlearn.errors import EverlearnError
from everlearn.features.entities.key_table import NO_KEY
from everlearn.features.words import FNV_PRIME, letter_at, small_letters
from everlearn.kernels.jit import inline, kernel
from everlearn.kernels.random import scramble
from everlearn.tables.cells import PLACEHOLDERS
from everlearn.tables.limits import EXACT_WHOLES
from everlearn.tables.names import quoted
from everlearn.tables.table import Cells
from everlearn.tables.texts import texts_of

_WHOLE = np.uint64(0x9E3779B97F4A7C15)  # added to a whole number, so that zero has a key too
_MOST_DIGITS = 18
_LONGEST_PLACEHOLDER = max(len(text.encode()) for text in PLACEHOLDERS)
_MINUS, _POINT, _ZERO, _NINE = b"-.09"


def keys_of(name: str, cells: Cells) -> np.ndarray:
    """A key for each cell, or `NO_KEY` for a blank one. Letter case does not count, and 80, 80.0 and "080" are one."""
    if isinstance(cells, np.ndarray):
        keys = np.empty(len(cells), np.uint64)
        if (odd := _hash_wholes(np.ascontiguousarray(cells), keys)) == 0:
            return keys
        if abs(odd) >= EXACT_WHOLES:
            raise EverlearnError(
                f"Column {quoted(name)} is a key, but {odd:.3g} is too large a number to be told from its neighbours. "
                "Give the column as text."
            )
    return _hashed(cells, _placeholders())


@cache
def _placeholders() -> np.ndarray:
    return _hashed(list(PLACEHOLDERS), np.zeros(0, np.uint64))


def _hashed(cells: Cells, blanks: np.ndarray) -> np.ndarray:
    texts, keys = texts_of(cells), np.empty(len(cells), np.uint64)
    _hash_texts(texts.data, texts.sizes, small_letters(), blanks, keys)
    return keys


@kernel
def _hash_wholes(numbers: np.ndarray, keys: np.ndarray) -> float:
    """Returns the largest number that is no exact whole one, or 0."""
    odd = 0.0
    for row in range(numbers.size):
        number, keys[row] = numbers[row], NO_KEY
        if abs(number) < EXACT_WHOLES and number == np.floor(number):
            keys[row] = scramble(np.uint64(np.int64(number)) + _WHOLE)
        elif abs(odd) < abs(number) < np.inf:
            odd = number
    return odd


@inline
def _whole_number(text: np.ndarray) -> tuple[bool, int]:
    at = first = int(text[0] == _MINUS)
    number = 0
    while at < text.size and _ZERO <= text[at] <= _NINE and number < 10 ** (_MOST_DIGITS - 1):
        number, at = 10 * number + int(np.int64(text[at])) - _ZERO, at + 1
    has_digits = at > first
    if at < text.size and text[at] == _POINT:
        at += 1
        while at < text.size and text[at] == _ZERO:
            at += 1
    return has_digits and at == text.size, -number if first else number


@kernel
def _hash_texts(data: np.ndarray, sizes: np.ndarray, letters: np.ndarray, blanks: np.ndarray, keys: np.ndarray) -> None:
    end = 0
    for row in range(sizes.size):
        at, end, keys[row] = end, end + sizes[row], NO_KEY
        if at == end:
            continue
        is_whole, number = _whole_number(data[at:end])
        if is_whole:
            keys[row] = scramble(np.uint64(number) + _WHOLE)
            continue
        state = _WHOLE
        while at < end:
            letter, following = letter_at(data, at, letters)
            for byte in range(at, at if letter else following):  # a sign, which the table leaves out
                letter = letter << 8 | data[byte]
            state, at = (state ^ np.uint64(letter)) * FNV_PRIME, following
        keys[row] = scramble(state)
        for blank in blanks[: blanks.size * (sizes[row] <= _LONGEST_PLACEHOLDER)]:
            keys[row] = NO_KEY if keys[row] == blank else keys[row]
