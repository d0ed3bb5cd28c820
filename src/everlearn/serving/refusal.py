"""Errors with an HTTP status."""

from everlearn.errors import EverlearnError


class Refusal(EverlearnError):
    """A request that is turned down. Any other `EverlearnError` is answered with 422."""

    def __init__(self, status: int, cause: str) -> None:
        super().__init__(cause)
        self.status = status
