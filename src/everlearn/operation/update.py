"""One run of `learn`, from the model on disk to the single rename that replaces it."""

import hashlib
import os
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from everlearn.disk.history import LEARN, History
from everlearn.feed import STEP, Feed, LateLabels
from everlearn.methods.part import State
from everlearn.model import Model
from everlearn.monitor.guard import Dispute, refusal
from everlearn.monitor.judges import Judges
from everlearn.monitor.scorer import Scorer
from everlearn.monitor.trend import RunScores
from everlearn.operation.ledger import Coverage, Ledger, PipeCoverage
from everlearn.operation.reading import Reading
from everlearn.operation.stopping import stop_requests
from everlearn.operation.unlabelled import Unlabelled
from everlearn.operation.verdicts import Verdicts
from everlearn.tables.files.fingerprint import Fingerprint, fingerprint
from everlearn.tables.files.source import ReadOptions, Source
from everlearn.tables.kinds import IDENTIFIER
from everlearn.tables.names import find
from everlearn.targets.target import NUMBER

Advance = Callable[[int, float | None], None]


@dataclass(frozen=True)
class Plan:
    """What to learn, and how carefully."""

    files: Sequence[str]
    options: ReadOptions = ReadOptions()  # noqa: RUF009 (frozen)
    must_have: Sequence[str] = ()  # columns that the user named
    labels: str | None = None  # a file of verdicts
    on: Sequence[str] = ()  # the key that joins them to the rows
    again: bool = False
    accept_forgetting: bool = False
    kept_states: int | None = None  # for undo; None leaves it as it is
    save_every: float = 60  # seconds between commits of a pipe, and between saves of a file's progress
    otherwise: str | None = None  # the label of rows that have none


class Update:
    """Learns a plan into `model`, which was loaded from `path` or is new. The caller holds the model's `turn`."""

    def __init__(
        self,
        model: Model,
        path: Path,
        plan: Plan,
        note: Callable[[str], None] = lambda text: None,
        check: Callable[[Model], None] = lambda model: None,
        progress: Callable[[str], AbstractContextManager[Advance]] = lambda name: nullcontext(lambda *_: None),
    ) -> None:
        """`check` may refuse a model before it is saved, and `progress` makes a bar for a file."""
        model.require_rows()
        model.settle()
        self.plan, self.note, self._check, self._progress = plan, note, check, progress
        self.history, self._judges = History(path), _judges_of(model)
        self.accepted: list[Dispute] = []  # what the guard would have stopped
        self.rows_before, self.unlabelled_before = model.rows, model.schema.target.unlabelled
        self._observes = bool(plan.labels or plan.otherwise is not None) and model.keeps_traffic
        self.files_learned, self.commits, self._entered_before = 0, 0, model.observed_rows
        self._key = _key(model, path, plan)
        self._resumed: State | None = self.history.progress(self._key) if self._key else None
        if self._resumed:
            origins, model = model.origins, Model.from_state(self._resumed["model"], model.method)
            model.origins, self.files_learned = origins, self._resumed["files"]
            note(f"Carrying on from an interrupted run, after {model.rows - self.rows_before:,} rows.")
        self.model, self.ledger, self.scorer = model, Ledger(model.bookkeeping), Scorer(STEP)
        self.unlabelled, self._scores = Unlabelled(model, plan.otherwise, note), RunScores(model.bookkeeping.scores)
        self.feed = Feed(model, plan.options, note, partial(model.choose_task, NUMBER), suggests=True)
        target = model.schema.target_column or ""
        used = model.bookkeeping.used_verdicts[: 0 if plan.again else None]
        self.verdicts = Verdicts(plan.labels, plan.on, target, plan.options, used) if plan.labels else None
        self._due, self._unsaved, self._stopped = time.monotonic() + plan.save_every, bool(self.files_learned), False

    def run(self) -> None:
        """Learn the files in order, and commit if anything was new."""
        if len(self.plan.on) == 1:  # a lone key names its row, so it can teach nothing
            self.model.schema.encoder.settle([], {self.plan.on[0]: IDENTIFIER})
        for place, path in enumerate(self.plan.files):
            if is_file(path):
                self._learn_file(path, place)
            else:
                self._learn_stream(path)
            if self._stopped:
                break
        if self.verdicts:
            self.model.bookkeeping.used_verdicts = self.verdicts.remembered()
            if unused := self.verdicts.unused():
                self.note(unused)
        kept = self.model.bookkeeping.undo_steps
        if self._unsaved or not self.model.has_learned or self.plan.kept_states not in (None, kept):
            self._commit()

    def _learn_file(self, path: str, place: int) -> None:
        content = fingerprint(self.feed.source(path), self.ledger.contents())
        if content.unfinished:
            self.note(f"{path}: the last line has no line end and looks half-written, so it is left for a later run.")
        earlier = None if self.plan.again else self.ledger.earlier(content, path)
        reading = Reading(self.model, self.ledger.coverage(earlier), not self.plan.again)
        same = earlier and earlier["bytes"] == content.size
        late = self._late_labels(path, content, reading.coverage, place)
        presumed = earlier.get("presumed", 0) if earlier else 0
        wants = late or (self.plan.otherwise is not None and presumed < reading.coverage.rows)
        if self._resumed and place <= self._resumed["place"]:
            if place < self._resumed["place"]:
                return
            reading = Reading.from_state(self.model, self._resumed["reading"], not self.plan.again)
        elif earlier and same and not (self._unmet() or ((wants or earlier["labels"]) and reading.coverage.mask())):
            self.note(
                f"{path}: skipped, as this was learned on {earlier['when']} ({earlier['file']}). --again insists."
            )
            return
        elif earlier and not same:
            self.note(
                f"{path}: its first {earlier['rows']:,} rows were read on {earlier['when']}, and are not repeated."
            )

        def between_lessons() -> None:
            if self._key and self._is_due():
                state = {"model": self.model.state(), "reading": reading.state()}
                self.history.save_progress(self._key, state | {"place": place, "files": self.files_learned})
                self._due = time.monotonic() + self.plan.save_every

        observed, before = max(self.ledger.observed_rows(content), reading.coverage.rows), self.unlabelled.presumed
        if self._resumed and place == self._resumed["place"] and self.plan.otherwise is not None:
            presumed = reading.coverage.rows
        self._read(self._source(path, content), reading, between_lessons, late, observed, presumed)
        presumed = reading.coverage.rows if self.unlabelled.presumed > before else presumed
        if self._observes:
            self.ledger.record_observed(content, reading.coverage.rows)
        if repeated := reading.repeats.skipped:
            self.note(f"{path}: skipped {repeated:,} rows that repeat a run learned before. --again insists.")
        if (
            reading.learned
            or repeated
            or self.unlabelled.presumed > before
            or reading.coverage.rows > reading.known_rows
        ):
            facts = self._facts(os.path.abspath(path), reading)  # noqa: PTH100
            self.ledger.record(facts | ({"presumed": presumed} if presumed else {}), content, earlier, reading.coverage)
            self.files_learned, self._unsaved = self.files_learned + 1, True
        elif late:
            self.note(f"{path}: no row has a new verdict.")

    def _late_labels(self, path: str, content: Fingerprint, coverage: Coverage, place: int) -> LateLabels | None:
        if not self.verdicts:
            return None
        is_done = self._resumed and place < self._resumed["place"]  # and so its rows are in the ledger already
        source, learned = self._source(path, content, self.plan.on), coverage.learned(0, coverage.rows)
        return self.verdicts.for_file(source, learned, (lambda text: None) if is_done else self.note)

    def _learn_stream(self, path: str) -> None:
        source, reading, recorded = self.feed.source(path), Reading(self.model, PipeCoverage()), 0
        if self.verdicts:
            raise source.error("with --labels the rows must come from a file, so that a later run can know them again.")

        def record() -> None:
            nonlocal recorded
            if recorded:
                self.ledger.withdraw()
            self.ledger.record(self._facts(source.name, reading), None, None, reading.coverage)
            recorded, self._unsaved = reading.coverage.rows, True

        def keep_waiting() -> bool:
            if self._is_due():
                source.options = replace(source.options, eager=True)  # a slow pipe has waited long enough
                if reading.learned and reading.coverage.rows > recorded:
                    self._close(reading, source)
                    record()
                    self._commit()
                    self._judges = _judges_of(self.model)  # an endless stream drifts
                    self.note(f"Saved after {reading.learned:,} rows of {source.name}.")
            return not stop.is_set()

        source.keep_waiting = keep_waiting
        source.options = replace(source.options, eager=self.model.has_learned)
        if path == "-" and sys.stdin.buffer.seekable():
            self._read(source, reading)
        else:
            with stop_requests() as stop:
                self._read(source, reading)
            self._stopped = stop.is_set()
        if reading.coverage.rows > recorded or (recorded and self.model.method.by_experiences):
            record()
        self.files_learned += 1

    def _read(
        self,
        source: Source,
        reading: Reading,
        pause: Callable[[], None] = lambda: None,
        late: LateLabels | None = None,
        observed: int = 0,
        presumed: int = 0,
    ) -> None:
        """The last two say how many of its first rows have been observed, and have had `otherwise` applied."""
        model, row, self.scorer.drawn = self.model, 0, 0  # each file's first rows are all scored
        with self._progress(source.name) as advance:
            for lesson in self.feed.lessons(source, self._unmet(), reading.coverage.learned, late):
                pause()
                reading.learn(lesson, row, self.scorer)
                if self._observes:
                    self.unlabelled.take(lesson, observed - row, presumed - row)
                row += len(lesson.labelled)
                advance(row, source.progress())
        self._close(reading, source)
        if model.method.by_experiences and reading.learned:
            model.flush()

    def _close(self, reading: Reading, source: Source) -> None:
        if not self.model.schema.predicts_numbers:
            self._scores.add(reading.scores)
        if (disputes := reading.close()) and not self.plan.accept_forgetting:
            raise refusal(disputes, f"{source.name}: the update was not saved", "run again with --accept-forgetting")
        while reading.gaps:
            self.note(f"Warning: {source.name} {reading.gaps.pop(0)}. `everlearn undo` takes it back.")
        self.accepted += disputes
        for dispute in disputes:
            self.note(f"Accepted: {dispute.text}.")

    def _commit(self) -> None:
        self._check(self.model)
        cause = "" if self.accepted else "That looks like drift or a new class rather than wrong labels. "
        for text in self._judges.losses(self.model.schema, self.model.method) if self._judges else ():
            self.note(f"Note: {text}. {cause}`everlearn undo` takes it back.")
        if self.scorer.scored and self.rows_before:
            self.model.bookkeeping.scores = self._scores.with_this_run(self.scorer, self.model.schema.predicts_numbers)
        has_grown = self.model.rows > self.rows_before or self.model.observed_rows > self._entered_before
        is_new_step = not self.commits and has_grown
        self.model.commit(self.history.path, LEARN if is_new_step else None, self.plan.kept_states)
        self.commits, self._unsaved = self.commits + 1, False
        self._due = time.monotonic() + self.plan.save_every

    def _source(self, path: str, content: Fingerprint, keep: Sequence[str] = ()) -> Source:
        """Ends where the fingerprint did, though the file may have grown meanwhile."""
        return replace(self.feed.source(path, keep), limit=content.size)

    def _facts(self, name: str, reading: Reading) -> State:
        return {"file": name, "learned": reading.learned, "labels": self.plan.labels}

    def _unmet(self) -> list[str]:
        return [name for name in self.plan.must_have if not find(name, self.model.schema.encoder.columns)]

    def _is_due(self) -> bool:
        return time.monotonic() >= self._due


def _judges_of(model: Model) -> Judges | None:
    return Judges(model.schema, model.method) if model.classes else None


def is_file(path: str) -> bool:
    """Whether it can be read twice. /dev/stdin may lead to a file, but is standard input all the same."""
    return path not in ("-", "/dev/stdin") and Path(path).is_file()


def _key(model: Model, path: Path, plan: Plan) -> str | None:
    """Equal for two runs only if they start from one model and read the same files in the same way."""
    inputs = [*plan.files, *([plan.labels] if plan.labels else [])]
    if not all(map(is_file, inputs)):
        return None
    files = [file.resolve() for file in (*map(Path, inputs), path) if file.exists()]
    stamps = [(file, (own := file.stat()).st_size, own.st_mtime_ns, own.st_ino) for file in files]
    settings = model.settings(), model.schema.weight_column, model.bookkeeping.served_lessons
    return hashlib.sha256(
        repr((stamps, settings, plan.options, plan.on, plan.again, plan.otherwise)).encode()
    ).hexdigest()
