"""The OpenAPI description of the messages, which FastAPI cannot derive as it does not parse them."""

from typing import Any

import msgspec
from fastapi import FastAPI

from everlearn.serving.guard import OPEN_PATHS
from everlearn.serving.messages import Answer, Empty, Health, Lesson, Problem, Question, Receipt, Summary

_KINDS = (Question, Answer, Lesson, Receipt, Empty, Health, Summary, Problem)
_ROW = {"bytes": 120, "proto": "tcp"}
_EXAMPLES: dict[type, Any] = {Question: {"rows": [_ROW]}, Lesson: {"rows": [_ROW], "labels": ["benign"]}}
_REFERENCE = "#/components/schemas/{name}"


def described(answer: type, request: type | None = None) -> dict[str, Any]:
    """The arguments that document a route's bodies."""
    refusal = {"description": "Refused, and nothing was learned"} | _content(Problem)
    busy = {"description": "Overloaded, or the disk cannot be written"} | _content(Problem)
    extra = {"requestBody": {"required": True} | _content(request)} if request else {}
    return {"responses": {200: _content(answer), "4XX": refusal, 503: busy}, "openapi_extra": extra}


def complete(app: FastAPI, with_token: bool) -> None:
    """Add the messages' schemas, and the token, to the description that FastAPI has cached."""
    spec = app.openapi()
    _, schemas = msgspec.json.schema_components(_KINDS, ref_template=_REFERENCE)
    spec["components"] = {"schemas": schemas}
    if with_token:
        spec["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        for path in spec["paths"].keys() - OPEN_PATHS:
            for operation in spec["paths"][path].values():
                operation["security"] = [{"token": []}]


def _content(kind: type) -> dict[str, Any]:
    example = {"example": _EXAMPLES[kind]} if kind in _EXAMPLES else {}
    return {"content": {"application/json": {"schema": {"$ref": _REFERENCE.format(name=kind.__name__)}} | example}}
