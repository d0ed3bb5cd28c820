"""The errors that are the user's to fix. The command line prints them without a traceback."""

import os
import warnings
from collections.abc import Iterable


class EverlearnError(ValueError):
    """Bad input, a bad setting or a bad model file. The message names the place and the cause."""


class Notice(UserWarning):
    """Something about a model's files that its user must hear. The command line prints it as a note."""


def warn_of(findings: Iterable[object], category: type[Warning] = UserWarning) -> None:
    """Warn at the user's line."""
    for finding in findings:
        warnings.warn(str(finding), category, skip_file_prefixes=(os.path.dirname(__file__) + os.sep,))  # noqa: PTH120
