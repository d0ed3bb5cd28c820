"""`everlearn predict`."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import IO

import polars as pl

from everlearn.checkpoint import is_model, replacing
from everlearn.cli.answers import Request, answers, answers_to, class_named
from everlearn.cli.options import pair
from everlearn.cli.terminal import compile_note, note, progress_bar
from everlearn.errors import EverlearnError
from everlearn.feed import Feed
from everlearn.model import Model
from everlearn.tables.files.paths import expand
from everlearn.tables.files.source import ReadOptions
from everlearn.tables.files.write import format_of, write_frames
from everlearn.tables.names import listed, quoted
from everlearn.targets.decision import check_threshold
from everlearn.targets.labels import Label


def run(files: list[str], path: Path, request: Request, options: ReadOptions) -> None:
    """Predict the files in order. An output file appears only once it is whole."""
    paths = expand(files)
    with compile_note(), destination(request, [*paths, str(path)]) as (file, form):
        feed = Feed(model := prepared(path, request), replace(options, eager=True), note)
        write_frames(_answers(model, feed, paths, request, not file.isatty()), file, form)


def prepared(path: Path, request: Request) -> Model:
    """The model, with the request's thresholds. A request that it cannot meet is refused before any row is read."""
    model = Model.load(path)
    if (request.normal is None) != (request.false_alarms is None) and (model.has_learned or request.normal is not None):
        raise EverlearnError("--normal LABEL and --false-alarms RATE go together.")
    if request.alerts_only and request.false_alarms is None:
        raise EverlearnError("--alerts-only needs --false-alarms RATE.")
    check_normal(model, request.normal)
    request.revision = model.origins[path.resolve()].revision
    if request.thresholds:
        model.threshold = _thresholds(model, request.thresholds)
    next(answers(model, [], model.encode([]), request))
    return model


def check_normal(model: Model, name: str | None) -> None:
    """Refuse a --normal that is no class, or say so if the model may have yet to meet it."""
    try:
        if model.monitor.normal_class(model.schema, name) is None and name is not None and model.classes:
            note(f"No verdict so far is {quoted(name)}, so {listed(model.classes)} all count as attacks.")
    except EverlearnError as error:
        raise EverlearnError(f"--normal: {error}") from None


@contextmanager
def destination(request: Request, inputs: list[str]) -> Iterator[tuple[IO[bytes], str]]:
    """Where the answers go, and in which format."""
    output = None if request.output == Path("-") else request.output
    if output and output.is_file() and any(file != "-" and output.samefile(file) for file in inputs):
        raise EverlearnError(f"--output {output} would overwrite a file that is being read.")
    if output and output.is_file() and is_model(output):
        raise EverlearnError(f"--output {output} would overwrite a model.")
    with ExitStack() as stack:
        file: IO[bytes] = sys.stdout.buffer
        if output:
            is_device = output.exists() and not output.is_file()
            file = stack.enter_context((output if is_device else stack.enter_context(replacing(output))).open("wb"))
        yield file, request.form or format_of(output)


def _answers(model: Model, feed: Feed, paths: list[str], request: Request, with_bar: bool) -> Iterator[pl.DataFrame]:
    for path in paths:
        source, done = feed.source(path, request.keep), 0
        with progress_bar(source.name, with_bar) as advance:
            for frame in answers_to(model, feed, source, request):
                yield frame
                done += len(frame)
                advance(done, source.progress())


def _thresholds(model: Model, texts: list[str]) -> dict[Label, float]:
    thresholds = {}
    for name, level in (pair(text, "--threshold", "LABEL=P") for text in texts):
        label = class_named(model, name, "--threshold")
        try:
            thresholds[label] = float(level.replace(",", "."))
            check_threshold(thresholds)
        except ValueError:
            raise EverlearnError(f"--threshold takes a probability from 0 to 1, not {quoted(level)}.") from None
    return thresholds
