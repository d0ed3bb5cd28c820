"""Option values with a form of their own."""

from everlearn.errors import EverlearnError
from everlearn.tables.names import quoted


def pair(text: str, flag: str, form: str) -> tuple[str, str]:
    """The two sides of an option's NAME=VALUE."""
    name, equals, value = text.rpartition("=")
    if not equals:
        raise EverlearnError(f"{flag} takes {form}, not {quoted(text)}.")
    return name, value
