"""From the command line's files, folders and patterns to a list of files."""

import glob
import re
from collections.abc import Iterable
from pathlib import Path

from everlearn.errors import EverlearnError

_DATA = re.compile(r".*\.(csv|tsv|tab|txt|data|parquet|pq|jsonl|ndjson|json|log|labeled|arff|xlsx)(\.gz|\.zst)?", re.I)


def expand(arguments: Iterable[str]) -> list[str]:
    """Files in the order given. Those of a folder or pattern are sorted by name, with day2 before day10."""
    files: list[str] = []
    for argument in arguments:
        exists = argument == "-" or Path(argument).exists()
        matches = [argument] if exists else sorted(glob.glob(argument, recursive=True), key=_natural)  # noqa: PTH207
        if not matches:
            raise EverlearnError(f"{argument}: there is no such file.")
        files += dict.fromkeys(file for found in matches for file in _files_in(found))
    return files


def _files_in(found: str) -> list[str]:
    folder = Path(found)
    if found == "-" or not folder.is_dir():
        return [found]
    files = [
        str(path)
        for path in folder.rglob("*")
        if path.is_file()
        and _DATA.fullmatch(path.name)
        and not any(part.startswith((".", "_", "~$")) for part in path.relative_to(folder).parts)
    ]
    if not files:
        raise EverlearnError(f"{found}: the folder holds no data files, such as .csv, .parquet, .jsonl or .log.")
    return sorted(files, key=_natural)


def _natural(path: str) -> list[tuple[str, int]]:
    return [(text, int(digits or -1)) for text, digits in re.findall(r"(\D*)(\d*)", path)]
