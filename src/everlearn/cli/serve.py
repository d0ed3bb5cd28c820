"""`everlearn serve`."""

import os
from pathlib import Path

from everlearn.cli.terminal import compile_note, note
from everlearn.disk.locking import turn
from everlearn.errors import EverlearnError
from everlearn.extras import require
from everlearn.methods import presets
from everlearn.model import Model
from everlearn.targets.target import CLASS

_TOKEN = "EVERLEARN_TOKEN"


def run(
    path: Path,
    host: str,
    port: int,
    token_file: Path | None,
    checkpoint_every: float,
    max_waiting: int,
    create: bool,
    method: str | None,
    task: str | None,
    adopt_lessons: bool,
) -> None:
    """Serve until stopped."""
    for module in "starlette", "uvicorn", "prometheus_client":
        require(module)
    from everlearn.serving.server import ServerSettings, serve

    settings = ServerSettings(host, port, _token(token_file), checkpoint_every, max_waiting, adopt_lessons)
    if not path.exists():
        if not create:
            raise EverlearnError(f"{path}: there is no such model. Make one with everlearn learn, or add --create.")
        with turn(path, note):
            if not path.exists():
                Model(method or presets.DEFAULT, task=task).commit(path, None)
    elif method or task:
        model = Model.load(path)
        for name, given, own in ("method", method, model.preset), ("task", task, model.schema.task or CLASS):
            if given and given.lower() != own:
                raise EverlearnError(f"{path} was made with the {name} {own}, and cannot go on with {given}.")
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
