"""Files as batches for a model: the checks and decisions that every command shares."""

import re
import shlex
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Protocol

import numpy as np
import polars as pl

from everlearn.batch import Batch
from everlearn.errors import EverlearnError
from everlearn.features.entities.history import Entry
from everlearn.features.entities.plan import likely_history
from everlearn.schema import Schema
from everlearn.tables.column import Change
from everlearn.tables.containers import as_table
from everlearn.tables.encoder import Need
from everlearn.tables.files.number_style import plain_writer
from everlearn.tables.files.read import naming, with_leading
from everlearn.tables.files.report import FileReport
from everlearn.tables.files.source import ROW_WEIGHT, Block, ReadOptions, Source, column_of, in_lots, in_steps, names_of
from everlearn.tables.kinds import IGNORED, NUMBER, WEIGHT, why_unused
from everlearn.tables.limits import LEADING_ROWS, MAX_ORDERED_CELLS
from everlearn.tables.names import find, listed, match, quoted, spelling_in, tidy
from everlearn.tables.table import Cells, Table, as_list
from everlearn.targets.labels import Labels, file_labels, label_key, without_fillers, without_placeholders
from everlearn.targets.numbers import Amounts, read_amounts
from everlearn.targets.quantity import is_plainly_a_number, refuse_quantity
from everlearn.targets.target import NO_LABEL
from everlearn.targets.weights import file_weights

STEP = 100  # every lesson but a file's last has a multiple of this many rows, whatever the read block
_SETTLED_ROWS = 20  # after this many, a class that only the very last row has is a surprise
_HISTORY_FEATURES = 25  # about, for each entity
_ANSWER = re.compile(r"(file|row|why|prediction|p_.*|risk|revision|novelty|(?:reason|value)_[123])(?:\.\d)?")
_TELLING_ANSWERS = {"novelty", "revision", "reason_1"}
_REMEDY = "To predict regardless, add --allow-missing."


class FileLesson(NamedTuple):
    """Rows of a file, encoded for learning."""

    batch: Batch  # the rows that were not skipped
    labelled: np.ndarray  # for each row of the block, whether the batch has it with a label
    block: Block  # the rows as they were read
    rows: np.ndarray  # those of the block that the batch has
    table: Table  # the same rows, as they were encoded


class LateLabels(NamedTuple):
    """Labels that come from outside a file, for some of its rows."""

    rows: np.ndarray  # ascending
    cells: np.ndarray
    as_text: bool  # from a format in which numbers are text too
    source: Source

    def between(self, start: int, stop: int) -> list[Any]:
        """A cell for each of these rows, None where there is no label."""
        cells, own = np.full(stop - start, None), slice(*self.rows.searchsorted([start, stop]))
        cells[self.rows[own] - start] = self.cells[own]
        return cells.tolist()


class HasSchema(Protocol):
    """A model, or anything else that rows are encoded for."""

    schema: Schema


class Feed:
    """Reads files for one model."""

    def __init__(
        self,
        model: HasSchema,
        options: ReadOptions,
        note: Callable[[str], None],
        predict_numbers: Callable[[], None] | None = None,
        suggests: bool = False,
    ) -> None:
        """`predict_numbers` is called if nobody has named the task, and the first labels plainly measure something.

        If it `suggests`, it tells a new model's user which options would keep a history.
        """
        self._predict_numbers, self._suggests = predict_numbers, suggests
        self.schema, self.encoder, self.options, self._say = model.schema, model.schema.encoder, options, note
        self._said: set[str] = set()
        self._asked: Entry | None = None  # the last rows that were asked about, which the next ones follow

    def source(self, path: str, keep: Sequence[str] = ()) -> Source:
        """A file to be read with what the model knows of its columns. Cells of `keep` stay as they are written."""
        kinds = {name: column.kind for name, column in self.encoder.columns.items()} | self.encoder.asked
        as_text = [name for name, kind in kinds.items() if kind not in (None, NUMBER, WEIGHT)]
        as_text += self.schema.entities.names
        names, target = self.encoder.headerless, self.schema.target_column or ""
        layouts = [names, [name for name in names if not find(name, [target])]] if names else []
        if layouts and (weight := self.schema.weight_column):
            layouts.append([name for name in layouts[-1] if not find(name, [weight])])
        kept = [name for name in keep if kinds.get(find(name, kinds) or name) == NUMBER]
        as_text += [name for name in keep if name not in kept]
        expected = [*kinds, *self.schema.entities.columns]
        options = replace(self.options, expected=expected, as_text=as_text, kept=kept, layouts=layouts)
        return Source(path, options, say=self._say)

    def lessons(
        self,
        source: Source,
        must_have: Sequence[str] = (),
        skip: Callable[[int, int], np.ndarray] | None = None,
        late: LateLabels | None = None,
    ) -> Iterator[FileLesson]:
        """A file's rows with their labels. Each lesson must be learned before the next is asked for.

        `skip` tells, for the rows from one number up to another, which to leave out.
        `late` labels take the place of the target column.
        """
        target = self.schema.target_column or ""
        with naming(source):
            leading, blocks = with_leading(source)
            leading, had = _without_weights(leading), self._with_a_kind()
            require_columns(source, leading, must_have)
            blocks = self._for_history(source, leading, blocks)
            if not late:
                blocks = _requiring(source, leading, blocks, [target], source.goes_on and len(self.schema.target) > 0)
            as_text = late.as_text if late else source.typeless and not source.is_sparse
            first = late.cells[:LEADING_ROWS].tolist() if late else column_of(leading[:LEADING_ROWS], target)
            plain = plain_writer(late.source if late else source, target, first)
            is_open = self.schema.task is None and not len(self.schema.target)
            if self._predict_numbers and is_open and suggests_number(plain, first, leading, target, late):
                self._predict_numbers()
            if not self.schema.predicts_numbers:
                self.schema.classes.check_target(file_labels(first, as_text))
            self._settle(source, leading)
            report, weight = FileReport(source), self.schema.weight_column
            weight = (weight and spelling_in(names_of(leading), weight)) or None
            live = source.is_pipe and source.keep_waiting  # saved while it is silent, so no row may be held back
            for block in in_steps(blocks, 1 if live or self.schema.entities else STEP):
                span = report.rows, report.rows + len(block)
                rows = np.flatnonzero(~skip(*span)) if skip else np.arange(len(block))
                own_weight = weight or (ROW_WEIGHT if _has_weights(block) else None)
                weights = file_weights(column_of(block, own_weight), own_weight, span[0])[rows] if own_weight else None
                block, labelled = _without_weights(block), np.zeros(len(block), bool)
                table = self.encoder.as_table(block)
                cells = late.between(*span) if late else column_of(block, target)
                labels: Labels | Amounts
                if self.schema.predicts_numbers:
                    labels = read_amounts(
                        plain(cells if late else self._without_cut_number(source, cells, span)), span[0], target
                    )
                else:
                    labels = without_fillers(file_labels(cells, as_text), table, target)
                    labels = without_placeholders(labels, self.schema.classes.met)
                    labels = labels if late else self._without_cut_class(source, labels, span)
                table = table if len(rows) == len(block) else table.take(rows)
                batch = self.schema.encode(table, labels.take(rows), weights)
                if not self.schema.predicts_numbers:
                    brought = [change.value for change in batch.changes if change.what == "class"]
                    refuse_quantity(self.schema.classes, brought, np.asarray(batch.y), batch.x)
                report.add(block, [bad._replace(row=int(rows[bad.row])) for bad in batch.bad_cells])
                labelled[rows] = batch.y != NO_LABEL
                had_rows = self.schema.target.rows > 0
                self._tell_of(source, batch.entry)
                yield FileLesson(batch, labelled, block, rows, table)
                self._remember(source, block, batch.changes, had_rows)
                had = self._name_unused(source, had)
            report.tell(self._say)

    def questions(
        self, source: Source, keep: Sequence[str] = (), insist: bool = False, leaks: Sequence[str] = ()
    ) -> Iterator[tuple[Block, Batch]]:
        """A file's rows, each block beside its encoding. `insist` accepts one that lacks `leaks`, or many columns.

        Rows enter the history, so that later blocks and files follow them. The model must not be saved afterwards.
        """
        with naming(source):
            leading, blocks = with_leading(source)
            leading, blocks = _without_weights(leading), map(_without_weights, blocks)
            known = self.encoder.columns if source.is_sparse else ()  # which any number of records may leave out
            blocks = _requiring(source, leading, blocks, [name for name in keep if not find(name, known)])
            blocks = self._for_history(source, leading, blocks, insist)
            self._check_columns(source, leading, Need.NONE if insist else Need.MOST, () if insist else leaks)
            extra = [name for name in self._unmet(leading) if not find(name, keep)]
            if isinstance(leading, list):  # a null may stand for a whole group of fields
                valued = {tidy(name) for row in leading for name, cell in row.items() if cell is not None}
                extra = [name for name in extra if name in valued]
            if extra:
                self._once(source, f"columns that the model never learned are not used: {listed(extra)}")
            report = FileReport(source)
            for block in blocks:
                self.schema.entities.enter(self._asked)
                batch = self.schema.encode(self.encoder.as_table(block))
                report.add(block, batch.bad_cells)
                self._asked = batch.entry
                self._tell_of(source, batch.entry)
                yield block, batch
            report.tell(self._say)

    def observations(
        self, source: Source, observe: Callable[[Table], Entry | None], must_have: Sequence[str] = (), skipped: int = 0
    ) -> int:
        """Hand a file's rows to `observe`, but for the first so many. Returns how many rows it has."""
        with naming(source):
            leading, blocks = with_leading(source)
            leading, had = _without_weights(leading), self._with_a_kind()
            require_columns(source, leading, must_have)
            blocks = self._for_history(source, leading, map(_without_weights, blocks))
            self._settle(source, leading)
            report = FileReport(source)
            for block in blocks:
                new = block[max(skipped - report.rows, 0) :]
                report.add(block, ())
                self._tell_of(source, observe(self.encoder.as_table(new)))
                self._remember(source, new, (), False)
                had = self._name_unused(source, had)
            report.tell(self._say)
            return report.rows

    def _settle(self, source: Source, leading: Block) -> None:
        had_columns = bool(self.encoder.used)
        self._check_columns(source, leading, Need.SOME)
        answers = _answers_among(unmet := self._unmet(leading) if had_columns else [])
        if extra := [name for name in unmet if name not in answers]:
            self._once(source, f"new columns: {listed(extra)}")
        self.encoder.settle(leading[:LEADING_ROWS], source.kinds | dict.fromkeys(answers, IGNORED))
        if self._suggests and not (had_columns or self.schema.entities):
            self._suggest_history(source, leading)

    def _for_history(
        self, source: Source, leading: Block, blocks: Iterator[Block], insist: bool = False
    ) -> Iterator[Block]:
        """A history sorts each block by time, and keeps its labels from its rows, so blocks had best be large."""
        if not self.schema.entities:
            return blocks
        blocks = blocks if insist else _requiring(source, leading, blocks, self.schema.entities.columns)
        is_live = source.is_pipe and (source.keep_waiting or source.options.eager)
        return (
            blocks
            if is_live
            else in_lots(blocks, MAX_ORDERED_CELLS, _HISTORY_FEATURES * len(self.schema.entities.names))
        )

    def _tell_of(self, source: Source, entry: Entry | None) -> None:
        for text in entry.findings() if entry else ():
            self._once(source, text, text.partition("(")[0])

    def _suggest_history(self, source: Source, leading: Block) -> None:
        if found := likely_history(as_table(leading[:LEADING_ROWS]), lambda name: self.encoder.column(name).kind):
            options = f"--time {shlex.quote(found[0])}" + "".join(f" --entity {shlex.quote(own)}" for own in found[1])
            self._once(
                source, f"to see what happens across rows, such as a scan or a burst, start a model with {options}"
            )

    def _check_columns(self, source: Source, leading: Block, need: Need, leaks: Sequence[str] = ()) -> None:
        names, optional = tuple(names_of(leading)), set(self.encoder.optional if source.is_sparse else ())
        if lost := [name for name in self.encoder.lacking(names, Need.NONE, "it", optional) if name in leaks]:
            raise source.error(
                f"it lacks {listed(lost)}, which gave the label away in training, so the model leans on it. "
                f"Learn a new model with --ignore {quoted(lost[0])}. {_REMEDY}"
            )
        if lacking := self.encoder.lacking(names, need, "it", optional, _REMEDY):
            self._once(source, f"lacking columns count as missing: {listed(lacking)}")

    def _with_a_kind(self) -> set[str]:
        return {name for name, own in self.encoder.columns.items() if own.kind}

    def _unmet(self, leading: Block) -> list[str]:
        """The file's columns that the model has never met or been told of."""
        names = match(names_of(leading), self.encoder.columns)
        return [name for name in names if name not in self.encoder.columns and not self.encoder.asked_kind(name)]

    def _once(self, source: Source, text: str, topic: str = "") -> None:
        if (topic or text) not in self._said:
            self._said.add(topic or text)
            self._say(f"{source.name}: {text}.")

    def _name_unused(self, source: Source, had: set[str]) -> set[str]:
        """Tell of the columns that were met or settled since, and are left out. Returns those that have a kind now."""
        encoder = self.encoder
        new = {name: own.kind for name, own in encoder.columns.items() if own.kind and name not in had}
        keys = (
            [plan.time, *plan.keys]
            if (plan := self.schema.entities.history and self.schema.entities.history.plan)
            else []
        )
        guessed = {name: kind for name, kind in new.items() if not (encoder.asked_kind(name) or find(name, keys))}
        for text in why_unused(guessed, encoder.rich, lambda name, kind: f"--kind {shlex.quote(f'{name}={kind}')}"):
            self._once(source, text)
        return had.union(new) if new else had

    def _ends_in_label(self, source: Source, span: tuple[int, int]) -> bool:
        """Whether the last label of these rows is the end of the file, with no line end behind it."""
        row, column = source.unended_cell or (-1, "")
        return row == span[1] - 1 and bool(find(column, [self.schema.target_column or ""]))

    def _without_cut_number(self, source: Source, cells: Cells, span: tuple[int, int]) -> Cells:
        """A label with no line end behind it has probably lost digits if it is shorter than those before it."""
        if not self._ends_in_label(source, span):
            return cells
        *earlier, last = as_list(cells)
        if not last or len(last) >= min((len(own) for own in earlier[-STEP:] if own), default=0):
            return cells
        self._say(f"{source.name}: the last line has no line end, and its label may be cut, so it is not learned.")
        return [*earlier, None]

    def _without_cut_class(self, source: Source, labels: Labels, span: tuple[int, int]) -> Labels:
        """A label with no line end behind it may be the start of another, so it brings no class."""
        if not self._ends_in_label(source, span):
            return labels
        row, target = span[1] - 1, self.schema.classes
        if (label := labels.values[labels.places[-1]]) is None or target.number(label) is not None:
            return labels
        earlier = {label_key(own) for own in (*target.met, *labels.take(slice(-1)).cells()) if own is not None}
        is_suspect = target.rows + row - span[0] >= _SETTLED_ROWS or any(
            own.startswith(label_key(label)) for own in earlier
        )
        if label_key(label) in earlier or not is_suspect:
            return labels
        self._say(
            f"{source.name}: the last line has no line end, and its label {quoted(label)} is new, so it may be cut. "
            "The row counts as unlabelled until the line is ended."
        )
        return labels.without([-1])

    def _remember(self, source: Source, block: Block, changes: Sequence[Change], had_rows: bool) -> None:
        encoder = self.encoder
        encoder.headerless = list(self.options.columns or encoder.headerless)
        if source.is_sparse and len(block):  # in JSON a field that is left out is just a missing value
            always = set(match(_always_filled(block), encoder.columns))
            optional = {column.name for column in encoder.used if column.name not in always}
            if had_rows:  # which did without the fields that arrive here
                optional.update(change.column for change in changes if change.what == "feature")
            encoder.optional = sorted(optional.union(encoder.optional))


def suggests_number(
    plain: Callable[[Cells], Cells], first: Cells, leading: Any, target: str, late: LateLabels | None = None
) -> bool:
    """Whether the `first` labels plainly measure something. They are those of the `leading` rows, or `late` ones."""

    def features() -> np.ndarray:
        schema, table = Schema({target: IGNORED} if target else {}), as_table(leading).part(slice(LEADING_ROWS))
        x = schema.encode(table, np.zeros(len(table))).x
        rows = late.rows[: len(first)] if late else np.arange(len(first))
        return np.vstack([x, np.full(x.shape[1], np.nan)])[np.minimum(rows, len(x))]

    try:
        return is_plainly_a_number(plain(first), features)
    except EverlearnError:  # as for commas that may mean anything, which as classes need not be understood
        return False


def _answers_among(names: list[str]) -> list[str]:
    """The columns that `review` or `predict --alerts-only` added, if these are its rows with verdicts filled in."""
    found = {name: own[1] for name in names if (own := _ANSWER.fullmatch(name))}
    return list(found) if len(found) > 1 and _TELLING_ANSWERS.intersection(found.values()) else []


def _has_weights(block: Block) -> bool:
    return isinstance(block, pl.DataFrame) and ROW_WEIGHT in block.columns and not _are_ones(block[ROW_WEIGHT])


def _are_ones(cells: pl.Series) -> bool:
    return cells.cast(pl.Float64, strict=False).eq_missing(1).all()


def _without_weights(block: Block) -> Block:
    return block.drop(ROW_WEIGHT) if isinstance(block, pl.DataFrame) and ROW_WEIGHT in block.columns else block


def _always_filled(block: Block) -> list[str]:
    if isinstance(block, pl.DataFrame):
        return [column.name for column in block if not column.null_count()]
    return [name for name in set(block[0]).intersection(*block) if all(row[name] is not None for row in block)]


def _requiring(
    source: Source, leading: Block, blocks: Iterator[Block], wanted: Sequence[str], may_wait: bool = True
) -> Iterator[Block]:
    """The same blocks. Records may bring a wanted field late, so they are refused only if none ever does."""
    if not (source.is_sparse and may_wait):
        require_columns(source, leading, wanted)
        return blocks

    def watched(wanted: Sequence[str]) -> Iterator[Block]:
        for block in blocks:
            names = names_of(block) if wanted else []
            wanted = [name for name in wanted if spelling_in(names, name) is None]
            yield block
        if wanted and source.goes_on:
            source.note(f"no row had the field {listed(wanted)}")
        else:
            require_columns(source, leading, wanted)

    return watched(wanted)


def require_columns(source: Source, leading: Block, wanted: Sequence[str]) -> None:
    """Refuse a file that lacks one of these columns."""
    names = names_of(leading)
    if unknown := [name for name in wanted if spelling_in(names, name) is None]:
        raise source.error(f"there is no column {listed(unknown)}. The columns are {listed(names, 200)}.")
