"""Texts as the hashes of their words. Models hold these, so nothing here may ever change its result."""

from functools import cache
from unicodedata import ucd_3_2_0

import numpy as np

from everlearn.kernels.jit import inline, kernel
from everlearn.kernels.random import scramble
from everlearn.tables.texts import Texts

MOST_WORDS = 24  # a title or a short remark fits, and a row stays narrow
_SHIFT = np.uint64(64 - 23)  # leaves a whole number that float32 holds exactly
FNV_PRIME = np.uint64(0x100000001B3)
_TABLED = 0x3100  # the alphabets and most signs lie below this character
_PICTURES, _FORMS = (0x1F000, 0x20000), (0xFE00, 0xFF10)  # the signs above it: emoji, and wide punctuation


def write_words(texts: Texts, x: np.ndarray, start: int) -> None:
    """From feature `start` on: the number of words, then the first different ones. A word is letters and digits."""
    _write(texts.data, texts.sizes, small_letters(), x, start)


@cache
def small_letters() -> np.ndarray:
    """Each character's lower case, or 0 if it parts words. By a frozen Unicode, so that no upgrade changes a word."""
    table = np.zeros(_TABLED, np.int64)
    for code in range(_TABLED):
        if ucd_3_2_0.category(letter := chr(code))[0] in "LMN":
            small = letter.lower()[0].replace("ς", "\N{GREEK SMALL LETTER SIGMA}")
            table[code] = code if ucd_3_2_0.category(small) == "Cn" else ord(small)
    return table


@inline
def letter_at(data: np.ndarray, at: int, table: np.ndarray) -> tuple[int, int]:
    """The character that starts here, as the table has it, and where the next one starts."""
    code = int(np.int64(data[at]))
    if code < 0x80:
        return table[code], at + 1
    size = 2 if code < 0xE0 else 3 if code < 0xF0 else 4
    code &= 0x7F >> size
    for more in range(at + 1, at + size):
        code = code << 6 | data[more] & 0x3F
    is_sign = _PICTURES[0] <= code < _PICTURES[1] or _FORMS[0] <= code < _FORMS[1]
    return table[code] if code < _TABLED else 0 if is_sign else code, at + size


@kernel
def _write(data: np.ndarray, sizes: np.ndarray, table: np.ndarray, x: np.ndarray, start: int) -> None:
    at = 0
    for row in range(sizes.size):
        words, end, count, kept = x[row, start + 1 : start + 1 + MOST_WORDS], at + sizes[row], 0, 0
        while at < end:
            state, length = np.uint64(0), 0
            while at < end:
                letter, at = letter_at(data, at, table)
                if not letter:
                    break
                state, length = (state ^ np.uint64(letter)) * FNV_PRIME, length + 1
            count += length > 0
            if length and kept < MOST_WORDS:
                words[kept], first = scramble(state) >> _SHIFT, 0
                while words[first] != words[kept]:
                    first += 1
                kept += first == kept
        x[row, start] = count if sizes[row] else np.nan
        for place in range(kept, MOST_WORDS):
            words[place] = np.nan
