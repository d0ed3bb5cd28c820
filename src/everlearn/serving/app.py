"""The routes."""

from collections.abc import Awaitable, Callable
from time import perf_counter
from typing import Any

import msgspec
from fastapi import FastAPI, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.types import ASGIApp, Receive, Scope, Send

from everlearn import __version__
from everlearn.serving.guard import BODY, Guard
from everlearn.serving.messages import Answer, Empty, Health, Lesson, Question, Receipt, Summary
from everlearn.serving.openapi import complete, described
from everlearn.serving.service import Service

_encode = msgspec.json.Encoder().encode
Handler = Callable[[Request], Awaitable[Response]]


class Shortcut:
    """Hands a POST straight to its route's function. FastAPI's way there costs several times what a prediction does."""

    def __init__(self, app: ASGIApp, handlers: dict[str, Handler]) -> None:
        self._app, self._handlers = app, handlers

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") == "POST" and (handle := self._handlers.get(scope["path"])):
            await (await handle(Request(scope)))(scope, receive, send)
        else:
            await self._app(scope, receive, send)


def create_app(service: Service, token: str | None = None) -> FastAPI:
    """The server's application. Every handler is a coroutine, so that only the event loop touches the model."""
    app = FastAPI(title="everlearn", version=__version__, redoc_url=None, swagger_ui_oauth2_redirect_url=None)
    busy: dict[str, Handler] = {}
    app.add_middleware(Shortcut, handlers=busy)
    app.add_middleware(Guard, token=token, refused=lambda status: service.metrics.refusals.labels(status).inc())

    def add_timed(name: str, work: Callable[[bytes], Awaitable[Any]], bodies: dict[str, Any]) -> None:
        observe = service.metrics.timer(f"/{name}")

        async def handle(request: Request) -> Response:
            start = perf_counter()
            response = _json(await work(request.scope[BODY]))
            observe(perf_counter() - start)
            return response

        busy[f"/{name}"] = app.post(f"/{name}", name=name, operation_id=name, **bodies)(handle)

    add_timed("predict", service.predict, described(Answer, Question))
    add_timed("learn", service.learn, described(Receipt, Lesson))

    @app.post("/checkpoint", operation_id="checkpoint", **described(Summary, Empty))
    async def checkpoint() -> Response:
        """Save the model file now."""
        await service.save()
        return _json(service.summary())

    @app.get("/model", operation_id="model", **described(Summary))
    async def model() -> Response:
        """The rows learned, the classes and the columns."""
        return _json(service.summary())

    @app.get("/health", operation_id="health", **described(Health))
    async def health() -> Response:
        """503 while lessons cannot be logged."""
        service.durable.check_log()
        return _json(Health("ok"))

    @app.get("/metrics", operation_id="metrics", response_class=PlainTextResponse)
    async def metrics() -> Response:
        """In Prometheus's text format."""
        return Response(generate_latest(service.metrics.registry), media_type=CONTENT_TYPE_LATEST)

    complete(app, token is not None)
    return app


def _json(message: Any) -> Response:
    return Response(_encode(message), media_type="application/json")
