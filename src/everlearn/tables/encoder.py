"""The one way from rows in any container to a matrix, with one number for each cell of the columns that are used."""

import copy
from collections.abc import Collection, Mapping, Sequence
from enum import Enum, auto
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from everlearn.errors import EverlearnError
from everlearn.tables.code_cache import CodeCache
from everlearn.tables.column import BadCells, Change, Column
from everlearn.tables.containers import (
    as_table,
    check_width,
    frame_names,
    is_nameless,
    is_one_dict,
    is_records,
    with_exact_keys,
)
from everlearn.tables.convert import Converter
from everlearn.tables.copying import copy_columns, moves_of
from everlearn.tables.filling import Filling
from everlearn.tables.guess import guess_kind, kinds_of_file
from everlearn.tables.kinds import CATEGORY, IGNORED, NUMBER, TEXT, USED
from everlearn.tables.limits import MAX_CATEGORIES, MAX_WAITING_COLUMNS, RICH_HASHED_CODES
from everlearn.tables.names import find, fold, listed, match, quoted
from everlearn.tables.newcomers import Sightings, admissions, sight
from everlearn.tables.placement import Placement
from everlearn.tables.table import Cells, Table
from everlearn.tables.texts import Texts

_MOST_PLACEMENTS = 256
_MUCH = 0.2  # rows that lack more than this share of the usual columns are more likely a slip than a sparse stream


class Encoded(NamedTuple):
    """A table as numbers. Columns and categories are numbered as they will be once `changes` are applied."""

    values: np.ndarray  # a number, a category's code, a time in seconds or an address's leading bytes; else NaN
    texts: Mapping[int, Texts]  # by slot: the cells of the text columns, which no one number can stand for
    changes: Sequence[Change] = ()
    bad_cells: Sequence[BadCells] = ()


class Need(Enum):
    """How many of the learned columns rows must have."""

    NONE = auto()
    SOME = auto()
    MOST = auto()


class Encoder:
    """Knows the columns met so far, which are appended and never renumbered.

    Encoding changes nothing, so bad input leaves a model as it was. It lists what the rows bring, for `apply`.
    """

    def __init__(self, asked: Mapping[str, str], rich: bool = False) -> None:
        self.rich = rich  # see `Schema`
        self.asked = dict(asked)  # kinds that the user gave, also for columns not yet met
        self.keys: list[str] = []  # columns whose numbers name things
        self.columns: dict[str, Column] = {}
        self.used: list[Column] = []  # the columns that have a slot, in its order
        self.headerless: list[str] = []  # the names given to files that have no header
        self.optional: list[str] = []  # fields that the records of some file did without
        self.filling, self.sightings = Filling(), Sightings()
        self.veiled = False  # see `Column`
        self._placements: dict[tuple[Any, ...], Placement] = {}

    def table(self, data: Any, learning: bool, insist: bool = False) -> Table:
        """Rows in any container. A frame or array must have the model's columns; dicts may have any keys."""
        table = self.as_table(data)
        if data is not table and not is_records(data):
            if is_nameless(data):
                self._check_positions(table, learning)
            need = Need.SOME if learning or insist else Need.MOST
            if len(table) or table.names:  # nested columns with no rows flatten to nothing
                remedy = "To predict regardless, set allow_missing=True."
                self.lacking(table.names, need, "X", self.unfilled_fields(table, data), remedy)
        return table

    def as_table(self, data: Any) -> Table:
        """Rows in any container, unchecked."""
        return as_table(with_exact_keys(data, self.keys) if self.keys else data, self.columns)

    def encode(self, data: Any, teaching: np.ndarray | bool = False) -> Encoded:
        """Encode rows. Only those that are `teaching` bring new columns and categories: all, none or some."""
        if isinstance(teaching, np.ndarray) and not teaching.any():
            teaching = False
        if is_one_dict(data) and (row := self.known_row(data[0], bool(teaching))) is not None:
            return Encoded(row, self.texts(data[0]))
        table = self.table(data, learning=teaching is not False)
        placement = self.placement(table.names, table.numbers.shape[1])
        converter = Converter(self._code_cache, np.broadcast_to(teaching, len(table)), self.asked_kind)
        blocks, copied, width = converter.blocks(table, placement.converted), placement.copied, len(self.used)
        if placement.waiting and converter.teaching.any():
            arrivals = list(enumerate(self._arrivals(table, placement.waiting, converter), width))
            copied = np.vstack([copied, moves_of((own, slot) for slot, own in arrivals if isinstance(own, int))])
            blocks += [(own[:, None], [slot]) for slot, own in arrivals if not isinstance(own, int)]
            width += len(arrivals)
        values = np.empty((len(table), width))
        if placement.absent:
            values[:, placement.absent] = np.nan
        copy_columns(table.numbers, copied, values)
        for block, slots in blocks:
            copy_columns(block, moves_of(enumerate(slots)), values)
        changes, texts = sorted(converter.changes, key=lambda change: change.row), converter.texts
        names = [*(c.name for c in self.used), *(c.column for c in changes if c.what == "feature")] if texts else []
        by_slot = {slot: texts[name] for slot, name in enumerate(names) if name in texts}
        return Encoded(values, by_slot, changes, converter.bad_cells)

    def known_row(self, row: dict[Any, Any], learning: bool) -> np.ndarray | None:
        """The quick part of `encode`, for one dict. None if it brings anything new, or has an odd cell."""
        names = tuple(row)
        return (self._placements.get((names, 0)) or self.placement(names)).one_row(row, learning)

    def texts(self, row: dict[Any, Any]) -> dict[int, Texts]:
        """The texts that go with `known_row`."""
        return self.placement(tuple(row)).texts(row)

    def read(self, column: Column, cells: Cells) -> np.ndarray:
        """Cells as the numbers or times that the `column` says, whatever kind the model has given them."""
        converter = Converter(self._code_cache, np.zeros(len(cells), bool), lambda _: column.kind)
        return converter.values(column, cells, [])

    def apply(self, change: Change) -> None:
        """Take in one change."""
        if change.what == "category":
            self.columns[change.column].add(change.value)
        elif change.what == "sighting":
            sight(self.sightings, change.column)
        else:
            self._put(self._new(change.column, change.value, len(self.used) if change.what == "feature" else None))

    def settle(self, leading: Any, declared: Mapping[str, str]) -> None:
        """Give the columns that have no kind the one that a file declares, or else that its leading rows suggest."""
        kinds = kinds_of_file(leading, declared, self.rich)
        for name, kind in zip(match(kinds, self.columns), kinds.values(), strict=True):
            if not self.column(name).kind and (name in self.columns or self._spare_names() > 0):
                self._put(Column(name, self._as_key(name, kind)))

    def declare(self, name: str, kind: str) -> None:
        """Take a kind from the user. Repeating one is harmless; contradicting what is learned is refused."""
        column, kind = self.columns.get(find(name, self.columns) or name), self._usable(kind)
        settled = self.asked_kind(name) or (column.kind if column and column.slot is not None else None)
        if settled not in (None, kind):
            remedy = "Start a new model to change that." if settled in USED else "Leave that setting out."
            raise EverlearnError(f"Column {quoted(name)} has the kind {settled}, and cannot become {kind}. {remedy}")
        self.asked[find(name, self.asked) or name] = kind
        self._placements.clear()
        if column and column.slot is None:
            self._put(Column(column.name, kind))

    def drop(self, column: Column) -> None:
        """Forget a used column, which renumbers the others. No labelled row may have been counted."""
        others = [own for own in self.used if own is not column]
        del self.columns[column.name]
        self.used, self.filling = [], Filling()
        vars(self).pop("_code_cache", None)
        self._put(Column(column.name))
        for slot, own in enumerate(others):
            self._put(self._new(own.name, own.kind, slot, own.categories))

    def asked_kind(self, name: str) -> str | None:
        """The kind that the user gave a column."""
        kind = self.asked.get(find(name, self.asked) or name) if self.asked else None
        return kind and self._usable(kind)

    def column(self, name: str) -> Column:
        """The column of exactly this name, which need not have been met."""
        return self.columns.get(name) or Column(name, self.asked_kind(name))

    def lacking(
        self, names: tuple[Any, ...], need: Need, subject: str, optional: Collection[str] = (), remedy: str = ""
    ) -> list[str]:
        """The used columns that rows with these names lack. If that is too many, the `subject` is refused."""
        lacking = [name for slot in self.placement(names).absent if (name := self.used[slot].name) not in optional]
        if need is not Need.NONE and 0 < len(lacking) == len(self.used):
            raise EverlearnError(
                f"{subject} has none of the model's columns, which are {listed(lacking)}. "
                f"It has {listed(names) or 'no column'}. Columns are matched by name."
            )
        if need is Need.MOST and self.is_much(lacking):
            raise EverlearnError(
                f"{subject} lacks {len(lacking)} of the model's {len(self.used)} columns: {listed(lacking)}. {remedy}"
            )
        return lacking

    def is_much(self, lacking: Sequence[str]) -> bool:
        """Whether these are too many columns to do without."""
        usual = self.filling.usual.tolist()
        return sum(usual[self.columns[name].slot or 0] for name in lacking) > _MUCH * sum(usual)

    def shown_kinds(self) -> dict[str, str]:
        """Each column's kind, or else whether it is "empty", or too "rare" to be used yet."""
        return {name: "rare" if name in self.sightings else own.shown_kind for name, own in self.columns.items()}

    def veil(self) -> None:
        """Hold categories as digests from now on. Their codes stay the same."""
        self.veiled = True
        self.used[:] = [self._new(own.name, own.kind, own.slot, own.categories) for own in self.used]
        self.columns |= {column.name: column for column in self.used}
        self._placements.clear()

    def still_bad(self, bad_cells: Sequence[BadCells]) -> list[BadCells]:
        """The bad cells of a batch that has been learned, but for those that changed their column's kind."""
        return [bad for bad in bad_cells if self.column(bad.column).kind in (bad.kind, None)]

    def placement(self, names: tuple[Any, ...], n_numeric: int = 0) -> Placement:
        """Where columns of these names go, the first `n_numeric` being of a numeric type."""
        if (placement := self._placements.get((names, n_numeric))) is None:
            check_width(len(names))
            columns = list(map(self.column, match(names, self.columns)))
            if len(self._placements) >= _MOST_PLACEMENTS:
                self._placements.clear()
            placement = Placement(columns, n_numeric, self.columns, len(self.used))
            self._placements[names, n_numeric] = placement
        return placement

    def state(self) -> dict[str, Any]:
        """JSON values that do not depend on the order in which columns were given."""
        unused = [column for _, column in sorted(self.columns.items()) if column.slot is None]
        columns = [
            {"name": c.name, "kind": c.kind, "slot": c.slot, "categories": list(c.categories)}
            for c in self.used + unused
        ]
        files = {"headerless": list(self.headerless), "optional": list(self.optional)}
        counts = {"filling": self.filling.state(), "sightings": list(map(list, self.sightings.items()))}
        return {"rich": self.rich, "columns": columns} | files | counts

    def restore(self, state: Mapping[str, Any]) -> None:
        """Take over a state. This encoder must be new."""
        self.rich = state["rich"]
        for saved in state["columns"]:
            self._put(self._new(saved["name"], saved["kind"], saved["slot"], saved["categories"]))
        self.headerless, self.optional = list(state["headerless"]), list(state["optional"])
        self.filling.restore(state["filling"])
        self.sightings = dict(state["sightings"])

    def __getstate__(self) -> dict[str, Any]:
        return {name: own for name, own in vars(self).items() if name != "_code_cache"} | {"_placements": {}}

    @cached_property
    def _code_cache(self) -> CodeCache:
        return CodeCache()

    def _as_key(self, name: str, guess: str | None) -> str | None:
        return CATEGORY if guess == NUMBER and find(name, self.keys) else guess

    def _usable(self, kind: str) -> str:
        return IGNORED if kind == TEXT and not self.rich else kind

    def _new(self, name: str, kind: str | None, slot: int | None = None, categories: Sequence[str] = ()) -> Column:
        hashed_codes = RICH_HASHED_CODES if self.rich else MAX_CATEGORIES
        return Column(name, kind, slot, list(categories), hashed_codes, self.veiled)

    def _put(self, column: Column) -> None:
        self.columns[column.name] = column
        self._placements.clear()
        if column.slot is not None:
            self.used.append(column)
            self.filling.widen()
            self.sightings.pop(column.name, None)

    def _spare_names(self) -> int:
        return MAX_WAITING_COLUMNS - len(self.columns) + len(self.used)

    def unfilled_fields(self, table: Table, data: Any) -> set[str]:
        """The absent fields of nested columns that the frame has. They are missing values, as in a dict."""
        dotted = [name for slot in self.placement(table.names).absent if "." in (name := self.used[slot].name)]
        groups = tuple(f"{fold(str(name))}." for name in frame_names(data)) if dotted else ()
        return {name for name in dotted if fold(name).startswith(groups)}

    def _check_positions(self, table: Table, learning: bool) -> None:
        """An array may gain columns, but nobody can tell which it lacks."""
        lacking, width = len(self.placement(table.names).absent), len(table.names)
        transposed = not learning and width > 2 * len(self.columns) + 2
        if lacking < len(self.used) and (lacking or transposed):
            raise EverlearnError(
                f"X has {width} features, but everlearn is expecting {len(self.columns)} features "
                "as input. Fill the lacking columns with NaN, or pass a frame with names."
            )

    def _arrivals(self, table: Table, waiting: list[tuple[int, Column]], into: Converter) -> list[int | np.ndarray]:
        """The columns that become features here, ordered by that row and then by name.

        Each comes as its values, or as its place in `Table.numbers`. What they bring is added to the converter's.
        """
        kinds, values, categories = dict[str, str | None](), dict[str, np.ndarray](), dict[str, list[Change]]()
        positions = {column.name: position for position, column in waiting}
        for position, column in waiting:
            name, own = column.name, table.cells(position)
            kind = kinds[name] = column.kind or self._as_key(name, guess_kind(name, table, position, self.rich))
            if kind == NUMBER and isinstance(own, np.ndarray):
                values[name] = own
            elif kind in USED:
                values[name] = into.values(self._new(name, kind), own, categories.setdefault(name, []))
        asked = {name for name in kinds if self.asked_kind(name)}
        found = list(admissions(values, into.teaching, asked, self.sightings, len(self.used), self.filling.rows))
        self._name(kinds, asked.union(name for _, name, admitted in found if admitted), into)
        sources: list[int | np.ndarray] = []
        for row, name, admitted in found:
            into.changes.append(Change(row, "feature" if admitted else "sighting", name, kinds[name]))
            if admitted:
                if categories.get(name) and categories[name][0].row < row:  # the rows before are learned without it
                    later, categories[name] = copy.copy(into), []
                    later.teaching = into.teaching & (np.arange(len(table)) >= row)
                    column = self._new(name, kinds[name])
                    values[name] = later.values(column, table.cells(positions[name]), categories[name])
                into.changes += categories.get(name, [])
                sources.append(values[name] if name in categories else positions[name])
        return sources

    def _name(self, kinds: Mapping[str, str | None], wanted: Collection[str], into: Converter) -> None:
        """Bring the columns' names and kinds. Of new ones that are not `wanted`, only as many as there is room for."""
        new = [name for name in kinds if name not in self.columns]
        left_out = set([name for name in new if name not in wanted][max(self._spare_names(), 0) :])
        check_width(len(self.columns) + len(new) - len(left_out))
        row = int(into.teaching.argmax())
        for name, kind in kinds.items():
            if name not in left_out and (name not in self.columns or kind != self.columns[name].kind):
                into.changes.append(Change(row, "column", name, kind))
