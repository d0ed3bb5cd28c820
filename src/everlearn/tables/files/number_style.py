"""What the points and commas in a file's numbers mean."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import cast

import numpy as np
import polars as pl

from everlearn.tables.cells import is_address, is_blank
from everlearn.tables.files.source import Source
from everlearn.tables.names import quoted
from everlearn.tables.number_spellings import DIGITS_AND_COMMAS, GAPS, SIGNS, amount, numeral, spelled_number
from everlearn.tables.table import Cells, as_list

_AMOUNTS = {mark: rf"^\s*{amount(mark)}\s*$" for mark in ".,"}
_USUAL = {mark: rf"^\s*[+-]?(?:[{SIGNS}]\s?)?{numeral(mark)}(?:\s?[{SIGNS}])?\s*$" for mark in ".,"}
_IS_USUAL = {mark: re.compile(pattern).match for mark, pattern in _USUAL.items()}


@dataclass
class Style:
    """How one column writes its numbers."""

    mark: str | None  # for decimals; None if nothing tells
    leading: list[str]  # its first cells

    @cached_property
    def commas(self) -> list[str]:
        """The leading cells such as `64,63`, if they are the lesser part of a column of whole numbers."""
        commas = [cell for cell in self.leading if "," in cell]
        are_few = commas and 2 * len(commas) < len(self.leading) and not any("." in cell for cell in self.leading)
        return commas if are_few and all(map(DIGITS_AND_COMMAS.fullmatch, commas)) else []

    @cached_property
    def are_lists(self) -> bool:
        """Whether every leading cell with a comma reads as several of the whole numbers beside it."""
        return all(self.may_be_several(cell) for cell in self.leading if "," in cell)

    @cached_property
    def span(self) -> tuple[float, float]:
        """The sizes that the column's whole numbers may have, by the leading ones."""
        wholes = [float(cell) for cell in self.leading if cell.isdecimal()]
        return min(wholes, default=0) / 2, 2 * max(wholes, default=0)

    @cached_property
    def has_thousands(self) -> bool:
        """Whether the leading cells show commas that can only stand between thousands."""
        return any("," in cell and _IS_USUAL["."](cell) and not self.may_be_several(cell) for cell in self.leading)

    def may_be_several(self, cell: str, least: float = 0) -> bool:
        """Whether the cell reads as several of the column's values, as tshark joins a field that a packet repeats."""
        if not re.fullmatch(r"[1-9]\d+(,[1-9]\d*)+", cell):
            return False
        return all(least <= float(part) <= self.span[1] for part in cell.split(","))


def is_styled_number(cell: str) -> bool:
    """Whether the cell is a number with either decimal mark."""
    return bool(_IS_USUAL["."](cell) or (_IS_USUAL[","](cell) and not is_address(cell)))


def styles_of(columns: dict[str, list[str]], asked: str | None, usual: str | None) -> dict[str, Style]:
    """For each column of numbers. The user settles the mark, else its own numbers, the file's, or the `usual` one."""
    votes = _votes(columns)
    styles = {name: Style(None, columns[name]) for name in votes}
    has_points = any(own["."] for own in votes.values())
    doubted = {
        name: style
        for name, style in styles.items()
        if votes[name][","] and (style.commas or (has_points and style.are_lists))
    }
    for name, style in doubted.items():
        del votes[name][","]
        if usual == "," and style.commas and all(style.may_be_several(cell, style.span[0]) for cell in style.commas):
            usual = None
    overall = sum(votes.values(), Counter[str]())
    if asked == "," or overall[","] > overall["."]:  # a column that is empty so far may get numbers
        styles |= {name: Style(None, cells) for name, cells in columns.items() if not cells}
    for name, style in styles.items():
        style.mark = asked or next((mark for mark, _ in (votes.get(name) or overall).most_common(1)), None)
        if style.mark is None and any("," in cell for cell in style.leading):
            style.mark = usual
    return styles


def plainly(source: Source, name: str, cells: pl.Series, style: Style, usual: str | None) -> pl.Series:
    """A column's texts with a point for decimals and nothing between thousands. Others stay as they are."""
    if style.mark != "," and cells.cast(pl.Float64, strict=False).null_count() == cells.null_count():
        return cells
    commas, mark = cells.filter(cells.str.contains(",", literal=True)), style.mark
    kept, commas = list[str](), commas.unique(maintain_order=True)
    if mark is None and len(commas) and (mark := usual) != ".":
        kept = [cell for cell in commas if not usual or style.may_be_several(cell, style.span[0])]
        unsure = (cell for cell in kept if _IS_USUAL[","](cell) and spelled_number(cell) is None)
        if (cell := next(unsure, None)) and not source.goes_on:
            raise source.error(
                f"in column {quoted(name)}, the comma of {quoted(cell)} may mark decimals or thousands, or join "
                "several values. Say which mark the decimals have: --decimal comma or --decimal point."
            )
    elif mark == "." and not style.has_thousands:
        kept = list(filter(style.may_be_several, commas))
    mark, text = mark or ".", pl.first()
    plain = text.str.replace_all("," if mark == "." else ".", "", literal=True).str.replace(",", ".", literal=True)
    chosen = (
        pl.when(text.is_in(kept))
        .then(text)
        .when(text.str.contains(_USUAL[mark]))
        .then(plain.str.replace_all(f"[{GAPS}{SIGNS}]", ""))
        .when(text.str.contains(_AMOUNTS[mark]))
        .then(plain)
    )
    return cells.to_frame().select(chosen.otherwise(text)).to_series()


def plain_writer(source: Source, name: str, leading: Cells) -> Callable[[Cells], Cells]:
    """`plainly`, for a column that was read as it is written. It leaves alone cells that are not text."""
    texts = [cell for cell in as_list(leading) if cell and isinstance(cell, str)]
    style = styles_of({name: texts}, source.options.decimal, source.usual_mark).get(name)
    style = Style((style.mark if style else source.options.decimal) or source.decimal_mark, texts)

    def written(cells: Cells) -> Cells:
        if isinstance(cells, list) and {type(cell) for cell in cells} <= {str, type(None)}:
            cells = pl.Series(cells, dtype=pl.String)
        is_text = isinstance(cells, pl.Series) and cells.dtype == pl.String
        return plainly(source, name, cast(pl.Series, cells), style, source.usual_mark) if is_text else cells

    return written


def _votes(columns: dict[str, list[str]]) -> dict[str, Counter[str]]:
    """For each column that is mostly numbers, how many different cells can be read with one decimal mark only."""
    different = [list(set(cells)) for cells in columns.values()]
    cells = pl.Series(list(chain.from_iterable(different)), dtype=pl.String)
    point, comma = (cells.str.contains(_AMOUNTS[mark]).to_numpy(writable=True) for mark in ".,")
    filled, others = np.ones(len(cells), bool), np.flatnonzero(~point)
    texts = cells.gather(others).to_list()
    filled[others] = [text[0].isdigit() or not is_blank(text) for text in texts]
    comma[others] = [fits and not is_address(text) for fits, text in zip(comma[others], texts, strict=True)]
    owners = np.repeat(np.arange(len(columns)), list(map(len, different)))
    sorts = point | comma, filled, point & ~comma, comma & ~point
    counts = zip(columns, *(np.bincount(owners[own], minlength=len(columns)).tolist() for own in sorts), strict=True)
    return {
        name: +Counter({".": points, ",": commas})
        for name, numbers, values, points, commas in counts
        if numbers and 2 * numbers >= values
    }
