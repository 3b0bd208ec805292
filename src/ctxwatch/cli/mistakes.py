"""What a person is told of a command line that does not parse."""

import re
from collections.abc import Collection
from difflib import get_close_matches

from cyclopts import UnusedCliTokensError

# What people type for the command that has no name.
_WATCHING = ("watch", "live", "start", "dashboard", "ui", "web", "open", "top")


def mistake_in(arguments: list[str], error: Exception, commands: Collection[str]) -> str:
    first, message = arguments[0] if arguments else "-", str(error)
    if first not in commands and not first.startswith("-"):
        near = get_close_matches(first.lower(), commands, 1)
        hint = f" Did you mean `{near[0]}`?" if near else ""
        if first.lower() in _WATCHING:
            hint = " Run `ctxwatch` alone to watch your agents and open the dashboard."
        message = f"No command is called {first!r}.{hint}"
    elif isinstance(error, UnusedCliTokensError) and error.unused_tokens:
        # The parser says "unused tokens", which reads like one of our own figures.
        message = f"The argument {error.unused_tokens[0]!r} is one too many."
    command = f"ctxwatch {first}" if first in commands else "ctxwatch"
    return f"{_without_passwords(message)} See `{command} --help`."


def _without_passwords(message: str) -> str:
    """A usage error repeats the arguments, and one may be a database's URL."""
    return re.sub(r"(://[^\s:/@]*):\S*@", r"\1@", message)
