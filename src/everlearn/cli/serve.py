"""`everlearn serve`."""

import os
from pathlib import Path

from everlearn.cli.settings import Settings, opened
from everlearn.cli.terminal import compile_note, note
from everlearn.disk.locking import turn
from everlearn.errors import EverlearnError
from everlearn.extras import require

_TOKEN = "EVERLEARN_TOKEN"


def run(
    path: Path,
    host: str,
    port: int,
    token_file: Path | None,
    checkpoint_every: float,
    max_waiting: int,
    create: bool,
    made: Settings,
    adopt_lessons: bool,
) -> None:
    """Serve until stopped."""
    for module in "starlette", "uvicorn", "prometheus_client":
        require(module)
    from everlearn.serving.server import ServerSettings, serve

    settings = ServerSettings(host, port, _token(token_file), checkpoint_every, max_waiting, adopt_lessons)
    if not (create or path.exists()):
        raise EverlearnError(f"{path}: there is no such model. Make one with everlearn learn, or add --create.")
    if made != Settings() or not path.exists():
        with turn(path, note):
            if not (model := opened(path, made)[0]).has_learned and (made.task or not path.exists()):
                model.commit(path, None)
    with compile_note():
        serve(path, settings, note)


def _token(file: Path | None) -> str | None:
    """Never an option's value, which other users could read in the list of processes."""
    token = file.read_text("latin-1") if file else os.environ.get(_TOKEN)
    if token is None:
        return None
    if not ((token := token.strip()) and token.isascii() and token.isprintable()):
        raise EverlearnError(f"{file or _TOKEN} must hold a token: one line of ASCII text.")
    return token
