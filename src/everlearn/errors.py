"""The errors that are the user's to fix. The command line prints them without a traceback."""


class EverlearnError(ValueError):
    """Bad input, a bad setting or a bad model file. The message names the place and the cause."""
