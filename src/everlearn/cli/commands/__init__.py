"""The commands and their options. Each imports its work only when it runs, so that `--help` is instant."""

from everlearn.cli.commands import daily, evaluate, reproduce, serve, watching
from everlearn.cli.commands.shared import app

__all__ = ["app", "daily", "evaluate", "reproduce", "serve", "watching"]
