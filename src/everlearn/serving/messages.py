"""The bodies of requests and answers. The same classes validate them and describe them in OpenAPI."""

import json
from collections.abc import Callable
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from everlearn.serving.limits import MAX_ROWS, MAX_TEXT, Refusal
from everlearn.tables.records import TOO_DEEP

Row = dict[str, Any]
Text = Annotated[str, Meta(min_length=1, max_length=MAX_TEXT)]
Id = Text | int
Label = Text | int | float | bool


class Question(Struct, forbid_unknown_fields=True):
    """Rows to predict. With `ids`, one for each row, the rows wait on the server for their labels.

    If the model keeps a history of entities, or has observed rows before, rows with `ids` are also observed.

    `probabilities` are for classes. `interval`, such as 0.9, is for a number: the share that its ends are to hold.
    """

    rows: Annotated[list[Row], Meta(max_length=MAX_ROWS)]
    ids: list[Id] | None = None
    probabilities: bool = False
    interval: Annotated[float, Meta(gt=0, lt=1)] | None = None


class Answer(Struct, omit_defaults=True):
    """One prediction for each row, null while nothing is learned. `classes` orders each row of `probabilities`."""

    predictions: list[str | int | float | bool | None]
    classes: list[str | int | float | bool] | None = None
    probabilities: list[list[float]] | None = None
    intervals: list[list[float]] | None = None
    notes: list[str] = []


class Lesson(Struct, forbid_unknown_fields=True):
    """Rows to learn. Without `labels`, each row holds its own in the model's target column.

    Without `rows`, `ids` name rows that were predicted earlier. An id that was learned before is skipped.
    Labels that contradict what the model knows are refused with 409, unless `accept_forgetting` is true.
    """

    rows: Annotated[list[Row], Meta(max_length=MAX_ROWS)] | None = None
    labels: Annotated[list[Label], Meta(max_length=MAX_ROWS)] | None = None
    ids: list[Id] | None = None
    accept_forgetting: bool = False


class Receipt(Struct, omit_defaults=True):
    """What became of a lesson, which is now on disk. `unknown` lists the ids for which no row was waiting."""

    learned: int
    duplicates: int
    unknown: list[str | int]
    notes: list[str] = []


class Empty(Struct):
    """Nothing to say."""


class Health(Struct):
    """The server answers, and can log lessons."""

    status: str


class Summary(Struct):
    """The model as it stands. `rows` is how many it has learned."""

    rows: int
    target: str | None
    classes: list[str | int | float | bool]
    columns: dict[str, str]
    task: str


class Problem(Struct):
    """Why the request was refused."""

    detail: str


def parser[Message](kind: type[Message]) -> Callable[[bytes], Message]:
    """A function from a body to the message, which refuses a body that is not one."""
    decode = msgspec.json.Decoder(kind).decode
    fields = ", ".join(field.name for field in msgspec.structs.fields(kind))  # type: ignore[arg-type]

    def parse(body: bytes) -> Message:
        try:
            try:
                return decode(body)
            except ValueError:  # Python writes NaN and Infinity, which JSON lacks. Rewritten, they are null
                return decode(msgspec.json.encode(json.loads(body)))
        except msgspec.ValidationError as error:
            raise Refusal(422, f"{str(error)[:300]}. The body is an object with the fields {fields}.") from None
        except RecursionError:
            raise Refusal(422, f"The {TOO_DEEP}.") from None
        except ValueError as error:
            raise Refusal(400, f"The body is not valid JSON: {error}.") from None

    return parse


def check_paired(rows: list[Any], **others: list[Any] | None) -> None:
    """Refuse lists that do not have one entry for each row."""
    for name, entries in others.items():
        if entries is not None and len(entries) != len(rows):
            raise Refusal(422, f"There are {len(rows):,} rows but {len(entries):,} {name}.")
