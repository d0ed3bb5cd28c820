"""`everlearn predict`."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO

import polars as pl

from everlearn.checkpoint import replacing
from everlearn.cli.options import pair
from everlearn.cli.terminal import compile_note, note, progress_bar
from everlearn.decision import check_threshold
from everlearn.errors import EverlearnError
from everlearn.feed import Feed
from everlearn.model import Model
from everlearn.tables.decode import label_series
from everlearn.tables.files.file_labels import FileLabels
from everlearn.tables.files.paths import expand
from everlearn.tables.files.source import ReadOptions, column_of
from everlearn.tables.files.write import format_of, write_frames
from everlearn.tables.labels import Label
from everlearn.tables.names import listed, quoted, unique_names


@dataclass
class Request:
    """What to write, and where."""

    keep: list[str] = field(default_factory=list)
    thresholds: list[str] = field(default_factory=list)  # LABEL=P
    allow_missing: bool = False
    output: Path | None = None
    form: str | None = None


def run(files: list[str], path: Path, request: Request, options: ReadOptions) -> None:
    """Predict the files in order. An output file appears only once it is whole."""
    paths = expand(files)
    output = None if request.output == Path("-") else request.output
    if output and output.is_file() and any(file != "-" and output.samefile(file) for file in (*paths, str(path))):
        raise EverlearnError(f"--output {output} would overwrite a file that is being read.")
    with compile_note(), ExitStack() as stack:
        model = Model.load(path)
        if request.thresholds:
            model.threshold = _thresholds(model, request.thresholds)
        file: IO[bytes] = sys.stdout.buffer
        if output:
            is_device = output.exists() and not output.is_file()
            file = stack.enter_context((output if is_device else stack.enter_context(replacing(output))).open("wb"))
        feed = Feed(model, replace(options, eager=True), note)
        write_frames(_answers(feed, paths, request, not file.isatty()), file, request.form or format_of(output))


def _answers(feed: Feed, paths: list[str], request: Request, with_bar: bool) -> Iterator[pl.DataFrame]:
    model, labels = feed.model, label_series(feed.model.classes)
    prediction, *kept_names = unique_names(["prediction", *request.keep])
    kept = list(zip(kept_names, request.keep, strict=True))
    for path in paths:
        source, done = feed.source(path, request.keep), 0
        with progress_bar(source.name, with_bar) as advance:
            for block, batch in feed.questions(source, request.keep, request.allow_missing):
                columns = {shown: pl.Series(column_of(block, name), strict=False) for shown, name in kept}
                yield pl.DataFrame(columns | {prediction: labels.gather(model.decide(model.probabilities(batch)))})
                done += len(batch)
                advance(done, source.progress())


def _thresholds(model: Model, texts: list[str]) -> dict[Label, float]:
    thresholds, labels = {}, FileLabels(model.classes)
    for name, level in (pair(text, "--threshold", "LABEL=P") for text in texts):
        if (label := labels.find(name)) is None:
            raise EverlearnError(f"--threshold: no class is called {quoted(name)}. They are {listed(model.classes)}.")
        try:
            thresholds[label] = float(level.replace(",", "."))
            check_threshold(thresholds)
        except ValueError:
            raise EverlearnError(f"--threshold takes a probability from 0 to 1, not {quoted(level)}.") from None
    return thresholds
