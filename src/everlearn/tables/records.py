"""Nested records as flat rows."""

from collections.abc import Mapping
from typing import Any

from everlearn.errors import EverlearnError
from everlearn.tables.limits import MAX_JSON_DEPTH

NESTED = (dict, list, tuple)
TOO_DEEP = f"fields are nested more than {MAX_JSON_DEPTH} deep, which is the limit"


def flatten(record: Mapping[Any, Any], prefix: str = "", depth: int = 1) -> dict[str, Any]:
    """Inner fields get dotted names. A list of plain values becomes one text, and any other list its length."""
    if depth > MAX_JSON_DEPTH:
        raise EverlearnError(TOO_DEEP)
    row = {}
    for key, value in record.items():
        if isinstance(value, dict):
            row.update(flatten(value, f"{prefix}{key}.", depth + 1))
        elif isinstance(value, NESTED):
            plain = not any(isinstance(item, NESTED) for item in value)
            row[f"{prefix}{key}"] = ",".join(map(str, value)) or None if plain else len(value)
        else:
            row[f"{prefix}{key}"] = value
    return row
