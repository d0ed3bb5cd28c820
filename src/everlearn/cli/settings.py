"""The model that a command works on: the stored one, which its options must not contradict, or a new one."""

from dataclasses import dataclass, field
from pathlib import Path

from everlearn.cli.options import pair
from everlearn.errors import EverlearnError
from everlearn.methods import presets
from everlearn.model import Model
from everlearn.tables.kinds import IGNORED
from everlearn.tables.names import fold
from everlearn.targets.target import CLASS


@dataclass
class Settings:
    """What the user gave. None leaves a setting to the model, or to its default."""

    target: str | None = None
    method: str | None = None
    max_rows: int | None = None
    seed: int | None = None
    ignore: list[str] = field(default_factory=list)
    kinds: list[str] = field(default_factory=list)  # COL=KIND
    weight: str | None = None
    task: str | None = None
    time: str | None = None
    entities: list[str] = field(default_factory=list)


def opened(path: Path, settings: Settings) -> tuple[Model, list[str]]:
    """The stored model or a new one, and the columns that this call's options name."""
    if path.exists():
        schema = (model := Model.load(path)).schema
        if settings.method is not None:
            presets.untrained(settings.method)
        if settings.task and schema.task is None and not model.has_learned:
            model.choose_task(settings.task)
        if settings.task not in (None, task := model.schema.task or CLASS):
            raise EverlearnError(f"{path} predicts a {task}. For --task {settings.task}, start a new model.")
        names = schema.entities.names
        method = settings.method and settings.method.lower()
        for flag, given, stored in (
            ("--method", method, model.preset),
            ("--max-rows", settings.max_rows, model.max_rows),
            ("--seed", settings.seed, model.seed),
            (
                "--time",
                _as_known([settings.time] if settings.time else [], [schema.entities.time or ""]),
                schema.entities.time,
            ),
            ("--entity", _as_known(settings.entities, names), " --entity ".join(names) or None),
        ):
            if given is not None and given != stored:
                how = f"without {flag}" if stored is None else f"with {flag} {stored}"
                raise EverlearnError(f"{path} was made {how}, and cannot go on with {given}. Start a new model.")
    else:
        if settings.time is not None and not settings.entities:
            raise EverlearnError("--time COL goes with --entity COL, which names the host, card or customer.")
        made = settings.method or presets.DEFAULT, settings.max_rows, settings.seed or 0
        model = Model(*made, task=settings.task, time=settings.time, entities=settings.entities)
    if settings.target is not None:
        model.schema.name_target(settings.target)
    if settings.weight is not None:
        model.name_weight(settings.weight)
    kinds = [(name, IGNORED) for name in settings.ignore] + [
        pair(text, "--kind", "COL=KIND") for text in settings.kinds
    ]
    for name, kind in kinds:
        model.add_kinds({name: kind})
    return model, [name for name, _ in kinds] + ([] if settings.weight is None else [settings.weight])


def _as_known(given: list[str], known: list[str]) -> str | None:
    """Names as one option's value, spelled and ordered as the known ones if they are the same."""
    return " --entity ".join(known if set(map(fold, given)) == set(map(fold, known)) else given) or None
