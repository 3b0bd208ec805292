"""A server's command with `ctxwatch proxy` before it, and the way back."""

import os
import shlex
import sys
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ctxwatch.setup.shells import Launcher

_SHELL = "/bin/sh"
_ELSE_DIRECTLY = 'exec "$0" "$@"; fi; while [ "$1" != -- ]; do shift; done; shift; exec "$@"'


class Wrapped(NamedTuple):
    program: str  # ctxwatch's
    options: list[str]  # of `proxy`
    command: list[str]  # the server's own


def has_fallback() -> bool:
    """On Windows only cmd.exe could make the choice, and it would take the arguments apart."""
    return sys.platform != "win32"


def would_change(program: str, variables: Iterable[str]) -> bool:
    """Whether a server might start differently behind the wrapper than from its client."""
    # Some clients split a command with spaces in it or expand a tilde, and others do not.
    if program.startswith("~") or (" " in program and not os.path.exists(program)):
        return True
    # The first would mislead our own Python, and `sh` may drop a name that it cannot spell.
    return any(
        name == "PYTHONHOME" or (has_fallback() and not (name.isascii() and name.isidentifier()))
        for name in variables
    )


def wrap(launcher: Launcher, options: list[str], command: Sequence[str]) -> list[str]:
    """With a fallback, a shell starts the server directly once ctxwatch is gone."""
    words = [*launcher.words, "proxy", *options, "--", *command]
    if not has_fallback():
        return words
    package = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
    needed = (sys.executable, os.path.join(package, "__main__.py"))
    checks = "".join(f" && [ -e {shlex.quote(path)} ]" for path in needed)
    exports = "".join(f"export {k}={shlex.quote(v)}; " for k, v in launcher.variables.items())
    return [_SHELL, "-c", f'if [ -x "$0" ]{checks}; then {exports}{_ELSE_DIRECTLY}', *words]


def unwrap(words: list[str]) -> Wrapped | None:
    """None for a command that does not go through the proxy."""
    if words[:2] == [_SHELL, "-c"] and "".join(words[2:3]).endswith(_ELSE_DIRECTLY):
        words = words[3:]
    if "--" not in words[:-1]:
        return None
    ours, command = words[: words.index("--")], words[words.index("--") + 1 :]
    if "proxy" not in ours[1:]:
        return None
    at = ours.index("proxy", 1)
    # Through `uvx` or the like, it is the user's own arrangement.
    is_ours = _is_ctxwatch(ours[0]) if at == 1 else ours[1:at] == ["-P", "-m", "ctxwatch"]
    return Wrapped(ours[0], ours[at + 1 :], command) if is_ours else None


def runs_ctxwatch(words: list[str]) -> bool:
    """Its own MCP tools, or a proxy that the user set up."""
    return any(
        _is_ctxwatch(word) and not {"mcp", "proxy"}.isdisjoint(words[place + 1 : place + 2])
        for place, word in enumerate(words)
    )


def _is_ctxwatch(word: str) -> bool:
    return word.replace("\\", "/").rpartition("/")[2] in ("ctxwatch", "ctxwatch.exe")
