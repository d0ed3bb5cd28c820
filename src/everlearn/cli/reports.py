"""Reports that the commands write."""

import os
from collections.abc import Sequence
from pathlib import Path

from everlearn.errors import EverlearnError
from everlearn.monitor.trend import Run


def check_report(report: Path, inputs: Sequence[str]) -> None:
    """Refuse a path that cannot be written, or that holds something else."""
    folder = report.resolve().parent
    if report.is_dir() or not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise EverlearnError(f"Cannot write {report}: it is a folder, or its folder is missing or read-only.")
    if report.suffix.lower() not in (".html", ".htm") and report.exists():
        raise EverlearnError(f"{report} exists and is no HTML file, so the report will not replace it.")
    if report.resolve() in {Path(path).resolve() for path in inputs}:
        raise EverlearnError(f"{report} is an input, so the report will not replace it.")


def trend_page(name: str, runs: Sequence[Run]) -> str:
    """The page that `inspect --report` writes."""
    from everlearn.evaluation.trend_report import page  # which loads Matplotlib

    return page(name, runs)
