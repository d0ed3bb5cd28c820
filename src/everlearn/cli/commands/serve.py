"""The serve command."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from everlearn.cli.commands.shared import Entity, TaskName, Time, app


@app.command()
def serve(
    model: Annotated[Path, Argument(help="The model file.")],
    port: Annotated[int, Option(metavar="N", min=0, max=65_535, help="0 takes any free port.")] = 8000,
    host: Annotated[str, Option(metavar="ADDRESS", help="Any but loopback needs a token.")] = "127.0.0.1",
    token_file: Annotated[Path | None, Option(help="A file with the token; or set EVERLEARN_TOKEN.")] = None,
    checkpoint_every: Annotated[float, Option(metavar="SECONDS", min=0.1, help="How often to save the model.")] = 60,
    max_waiting: Annotated[int, Option(metavar="N", min=0, help="The most rows that wait for a label.")] = 100_000,
    create: Annotated[bool, Option("--create", help="Start an empty model if the file does not exist.")] = False,
    method: Annotated[str | None, Option(metavar="NAME", help="The method of a model that --create makes.")] = None,
    task: Annotated[TaskName | None, Option(case_sensitive=False, help="What that model predicts.")] = None,
    time: Time = None,
    entity: Entity = None,
    adopt_lessons: Annotated[
        bool, Option("--adopt-lessons", help="Also learn the lessons that were logged for another model.")
    ] = False,
) -> None:
    """Predict and keep learning over HTTP."""
    from everlearn.cli.serve import run
    from everlearn.cli.settings import Settings

    settings = Settings(method=method, task=task and task.value, time=time, entities=entity or [])
    run(model, host, port, token_file, checkpoint_every, max_waiting, create, settings, adopt_lessons)
