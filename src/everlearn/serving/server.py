"""The server's life: recover, listen, save now and then, and save once more at the end."""

import asyncio
import copy
import gc
import signal
import socket
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import uvicorn
from starlette.types import ASGIApp

from everlearn.disk.locking import serving
from everlearn.errors import EverlearnError
from everlearn.model import Model
from everlearn.serving.admission import is_loopback
from everlearn.serving.app import create_app
from everlearn.serving.durable import DurableModel
from everlearn.serving.limits import MAX_CONNECTIONS, MAX_LOG_BYTES
from everlearn.serving.service import Service

_GRACE_SECONDS = 5  # for the requests in hand, at shutdown
_WARM_UP_ROWS = 300


@dataclass(frozen=True)
class ServerSettings:
    """What the user gave."""

    host: str
    port: int
    token: str | None
    checkpoint_seconds: float
    max_waiting: int
    adopt_lessons: bool = False


def serve(path: Path, settings: ServerSettings, note: Callable[[str], None]) -> None:
    """Serve the model until SIGINT or SIGTERM."""
    if not (settings.token or is_loopback(settings.host)):
        raise EverlearnError(
            f"Listening on {settings.host} lets other machines teach the model, so it needs a token. "
            "Set EVERLEARN_TOKEN, or name a file with --token-file."
        )
    with serving(path, note), listen(settings.host, settings.port) as listener:
        service = Service(DurableModel(path, settings.adopt_lessons), settings.max_waiting)
        config = configure(create_app(service, settings.token))
        _warm_up(service.durable.model)
        gc.freeze()  # a full collection would walk all the imported modules, in the middle of some request
        with asyncio.Runner(loop_factory=config.get_loop_factory()) as runner:
            runner.run(_run(service, uvicorn.Server(config), listener, settings, note))


def configure(app: ASGIApp) -> uvicorn.Config:
    """How uvicorn runs an application."""
    return uvicorn.Config(
        app,
        ws="none",
        log_level="error",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        limit_concurrency=MAX_CONNECTIONS,
        timeout_graceful_shutdown=_GRACE_SECONDS,
    )


def listen(host: str, port: int) -> socket.socket:
    """A bound socket. Port 0 takes any that is free."""
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise EverlearnError(f"Cannot listen on {host}, port {port}: {error.strerror}.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


async def _run(
    service: Service,
    server: uvicorn.Server,
    listener: socket.socket,
    settings: ServerSettings,
    note: Callable[[str], None],
) -> None:
    durable = service.durable
    folder = durable.journal.folder
    if replayed := durable.unsaved:
        note(f"Replayed {replayed:,} lesson{'s' * (replayed > 1)} from {folder}.")
        await service.save()
    service.waiting.take_over(folder / "waiting")
    for number in signal.SIGINT, signal.SIGTERM:  # uvicorn raises its signal again, which would skip the last save
        signal.signal(number, server.handle_exit)
    host, port = listener.getsockname()[:2]
    note(f"Serving {durable.path} at http://{f'[{host}]' if ':' in host else host}:{port} (described at /docs).")
    running = asyncio.create_task(server.serve([listener]))
    await _save_while(running, service, settings.checkpoint_seconds, note)
    try:
        await service.save()
    finally:
        if len(service.waiting):
            service.waiting.put_away(durable.journal.made_folder() / "waiting")
    with suppress(OSError):
        folder.rmdir()  # if it is empty
    await running
    note(f"Stopped. The model has learned {durable.model.rows:,} rows in all.")


async def _save_while(running: asyncio.Task[None], service: Service, every: float, note: Callable[[str], None]) -> None:
    durable, due = service.durable, time.monotonic() + every
    while not (await asyncio.wait([running], timeout=min(1, every)))[0]:
        if durable.fault or durable.journal.size > MAX_LOG_BYTES or (durable.unsaved and time.monotonic() >= due):
            try:
                await service.save()
            except EverlearnError as error:
                note(f"Warning: {error}")
            due = time.monotonic() + every


def _warm_up(model: Model) -> None:
    """Have a copy load the kernels, or compile them, so that no request waits for that."""
    twin, rows = copy.deepcopy(model), [{"warm-up": number / 7} for number in range(_WARM_UP_ROWS)]
    for number, row in enumerate(rows):
        row |= dict.fromkeys(model.schema.entities.columns, number)
    with suppress(EverlearnError):  # a model that cannot learn, or has no room for the column
        twin.learn(twin.encode(rows, [number % 2 for number in range(_WARM_UP_ROWS)]))
    with suppress(EverlearnError):
        twin.scores(batch := twin.encode(rows))
        twin.novelty(batch)
