"""Identifies the client's process, so that all the proxies that it started share a run."""

from contextlib import suppress

import psutil

from ctxwatch.core.events import handle_of

# Programs that stay between a client and the command that it runs. `disclaimer` is Claude
# Desktop's on macOS.
_LAUNCHERS = ("ctxwatch", "disclaimer", "pipx", "py", "uv", "uvx")
_SHELLS = ("bash", "cmd", "dash", "fish", "powershell", "pwsh", "sh", "zsh")
_RUN_THIS = frozenset(("-c", "-lc", "/c", "-command"))


def session_of(parent: int) -> str:
    """A session id from the client's pid and start time, so a reused pid gives a new session."""
    pid, started = parent, 0.0
    with suppress(psutil.Error, IndexError):
        process = up_to_client(parent)[-1]
        pid, started = process.pid, process.create_time()
        if psutil.LINUX:  # there, create_time shifts whenever the clock is set
            started -= psutil.boot_time()
    return f"client-{handle_of(str(pid), f'{started:.2f}', 0)}"


def up_to_client(parent: int) -> list[psutil.Process]:
    """Any launchers from `parent` upwards, then the client. Empty if `parent` has gone."""
    chain = []
    with suppress(psutil.Error):
        chain.append(psutil.Process(parent))
        while _is_launcher(chain[-1]) and (above := chain[-1].parent()) and above.pid > 1:
            chain.append(above)
    return chain


def _is_launcher(process: psutil.Process) -> bool:
    try:
        name = process.name().lower().removesuffix(".exe")
        words = [word.lower() for word in process.cmdline()]
    except psutil.Error:
        return False
    if name in _SHELLS:
        return not _RUN_THIS.isdisjoint(words[1:5])
    # A virtual environment's python.exe starts the real one as its child.
    is_own_python = psutil.WINDOWS and "proxy" in words and any("ctxwatch" in w for w in words)
    return name in _LAUNCHERS or is_own_python
