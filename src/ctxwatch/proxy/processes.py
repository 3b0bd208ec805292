"""The proxy's child processes: their environment, their start, and their clean shutdown."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

from ctxwatch.core.errors import CtxwatchError

_PASSED_ON = ("SIGHUP", "SIGINT", "SIGQUIT", "SIGTERM", "SIGUSR1", "SIGUSR2", "SIGBREAK")
_TIME_TO_STOP_S = 1.0
_LOCALE = "LC_CTYPE"
_IS_WINDOWS = sys.platform == "win32"


def start_server(command: Sequence[str], stderr: int | None = None) -> "subprocess.Popen[bytes]":
    """Start the server in its own process group, so that its descendants can be stopped too."""
    try:
        return subprocess.Popen(
            _for_windows(command) if _IS_WINDOWS else command,
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=stderr,
            env=_server_environment(),
            start_new_session=True,
        )
    except OSError as error:
        is_missing = isinstance(error, FileNotFoundError) or not command[0]
        reason = "command not found" if is_missing else error.strerror
        raise CtxwatchError(f"cannot start the server {command[0]!r}: {reason}") from error


def _for_windows(command: Sequence[str]) -> str | list[str]:
    import shutil

    from ctxwatch.proxy import batch_files

    words = [shutil.which(command[0]) or command[0], *command[1:]]  # `npx` is npx.cmd there
    return batch_files.command_line(words) if batch_files.is_batch_file(words[0]) else words


def watch_client() -> Callable[[], bool]:
    """A check of whether the client that started this process still runs."""
    parent = os.getppid()
    if not _IS_WINDOWS:
        return lambda: os.getppid() == parent
    # There the id never changes, and the parent may be a launcher that outlives the client.
    from ctxwatch.proxy.ancestry import up_to_client

    ancestors = up_to_client(parent)
    return lambda: all(process.is_running() for process in ancestors)


def stop_group(leader: int) -> None:
    """Stop a server and its descendants: with SIGTERM, then SIGKILL."""
    if sys.platform == "win32":
        import psutil

        with suppress(psutil.Error):
            root = psutil.Process(leader)
            for process in [*root.children(recursive=True), root]:
                with suppress(psutil.Error):
                    process.kill()
    else:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(leader, signal.SIGTERM)
            deadline = time.monotonic() + _TIME_TO_STOP_S
            while time.monotonic() < deadline:
                time.sleep(0.01)
                os.killpg(leader, 0)
            os.killpg(leader, signal.SIGKILL)


def on_signals(handle: Callable[[int], object]) -> None:
    """Install the handler for every signal that a client may send to its server."""
    for name in _PASSED_ON:
        if number := getattr(signal, name, None):
            signal.signal(number, lambda number, _: handle(number))


def die_by(number: int) -> None:
    """Exit by the signal that ended the server, so that the client sees the same status."""
    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # the crash was not ours
        with suppress(OSError):  # SIGKILL has no handler to take away
            signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)


def _server_environment() -> dict[str, str]:
    """The environment as the client gave it. On Linux, undo Python's coercion of LC_CTYPE."""
    variables = dict(os.environ)
    with suppress(OSError), open("/proc/self/environ", "rb") as file:
        given = dict(each.partition("=")[::2] for each in os.fsdecode(file.read()).split("\0"))
        if _LOCALE in given:
            variables[_LOCALE] = given[_LOCALE]
        else:
            variables.pop(_LOCALE, None)
    return variables


def recorder_environment() -> dict[str, str]:
    """Drop the server's PYTHONPATH, which could shadow our packages, unless ctxwatch is on it."""
    variables = dict(os.environ)
    own = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
    folders = variables.get("PYTHONPATH", "").split(os.pathsep)
    if own not in map(os.path.abspath, folders):
        variables.pop("PYTHONPATH", None)
    return variables
