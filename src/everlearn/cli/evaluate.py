"""`everlearn evaluate`."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from everlearn.cli.options import pair
from everlearn.cli.reports import check_report
from everlearn.cli.terminal import compile_note, note, progress_bar, show
from everlearn.evaluation.evaluate import evaluate
from everlearn.evaluation.summary import tables_as_text, warnings_and_notes
from everlearn.tables.encoder import Encoder
from everlearn.tables.files.paths import expand
from everlearn.tables.kinds import IGNORED, checked_kinds


@dataclass
class Outputs:
    """Where the result goes."""

    as_json: bool
    report: Path | None
    figures: Path | None
    figure_format: str


def run(files: list[str], outputs: Outputs, **settings: Any) -> None:
    """Evaluate the files with the settings of `everlearn.evaluate`."""
    _check(outputs, expand(files))
    with compile_note(), progress_bar("Evaluating") as advance:
        result = evaluate(files, progress=advance, **settings)
    for line in warnings_and_notes(result):
        note(line)
    show(json.dumps(result.to_dict(), allow_nan=False) if outputs.as_json else tables_as_text(result))
    if outputs.report:
        result.save_report(outputs.report)
        note(f"Wrote {outputs.report}.")
    if outputs.figures:
        note(f"Wrote {len(result.save_figures(outputs.figures, outputs.figure_format))} figures to {outputs.figures}.")


def kinds_from(ignore: list[str], kinds: list[str]) -> dict[str, str]:
    """The kinds that `--ignore` and `--kind` give. Contradictions are refused."""
    encoder = Encoder({}, rich=True)
    for name, kind in [(name, IGNORED) for name in ignore] + [pair(text, "--kind", "COL=KIND") for text in kinds]:
        encoder.declare(*checked_kinds({name: kind}).popitem())
    return encoder.asked


def _check(outputs: Outputs, inputs: list[str]) -> None:
    """Fail before the work rather than after it."""
    if outputs.report:
        check_report(outputs.report, inputs)
    if outputs.figures:
        outputs.figures.mkdir(parents=True, exist_ok=True)
