"""Where ctxwatch keeps its files, how it decodes them, and how it writes them atomically."""

import errno
import os
import sys
import time
from collections.abc import Callable, Iterable, Iterator

import webencodings

from ctxwatch.core.errors import CtxwatchError

MAX_SETTINGS_BYTES = 1 << 20  # of a file that a person writes
MAX_CLIENT_SETTINGS_BYTES = 256 << 20  # Claude Code has kept whole prompts in its own
_IN_USE_WAIT_S, _IN_USE_STEP_S = 1, 0.01


def config_folder() -> str:
    return _home() or _platform_folder("XDG_CONFIG_HOME", ".config")


def data_folder() -> str:
    return _home() or _platform_folder("XDG_DATA_HOME", ".local/share")


def _home() -> str | None:
    home = os.environ.get("CTXWATCH_HOME")
    return os.path.abspath(os.path.expanduser(home)) if home else None


def _platform_folder(variable: str, usual: str) -> str:
    """The same folders as platformdirs, whose import alone would use up a hook's time budget."""
    if sys.platform == "win32":
        variable, usual = "LOCALAPPDATA", r"AppData\Local"
    elif sys.platform == "darwin":
        usual = "Library/Application Support"
    base = os.environ.get(variable, "")
    if not os.path.isabs(base):
        base = os.path.join(os.path.expanduser("~"), usual)
    return os.path.join(base, "ctxwatch")


def make_private_folder(path: str) -> None:
    """Create a folder, and any missing parents, for the owner alone."""
    if os.path.isdir(path):
        return
    parent = os.path.dirname(path)
    if parent != path:
        make_private_folder(parent)
    try:
        os.mkdir(path, 0o700)
    except OSError as error:
        if not os.path.isdir(path):  # else another process was quicker
            raise CtxwatchError(f"cannot create the folder {path}: {error.strerror}") from error


def write_private(path: str, text: str) -> None:
    """Replace a file atomically, readable by its owner only."""
    target = os.path.realpath(path)
    make_private_folder(os.path.dirname(target))
    temporary = f"{target}.{os.urandom(4).hex()}.tmp"
    try:
        descriptor = os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
        with open(descriptor, "w", encoding="utf-8", newline="") as file:
            file.write(text)
        replace_file(temporary, target)
    except OSError as error:
        if os.path.exists(temporary):
            os.unlink(temporary)
        raise CtxwatchError(f"cannot write {path}: {error.strerror}") from error


def replace_file(source: str, target: str) -> None:
    retry_while_in_use(lambda: os.replace(source, target))


def retry_while_in_use(change: Callable[[], bool | None]) -> bool | None:
    """Windows refuses to replace or delete a file while any process has it open."""
    deadline = time.monotonic() + _IN_USE_WAIT_S
    while True:
        try:
            return change()
        except PermissionError:
            if time.monotonic() > deadline:
                raise
            time.sleep(_IN_USE_STEP_S)


def read_bytes(path: str, most_bytes: int) -> bytes:
    """Raises OSError above `most_bytes`. A file with no size, such as a pipe, reads as empty."""
    size = os.stat(path).st_size
    if size > most_bytes:
        raise OSError(errno.EFBIG, f"it is larger than the limit of {most_bytes >> 20} MB", path)
    if not size:
        return b""
    with open(path, "rb") as file:
        return file.read()


def read_text(path: str, most_bytes: int = MAX_CLIENT_SETTINGS_BYTES) -> str:
    return decode(read_bytes(path, most_bytes))[0]


def decode(data: bytes, errors: str = "strict") -> tuple[str, str]:
    """The text and its encoding: the one that a byte order mark names, else UTF-8."""
    text, encoding = webencodings.decode(data, webencodings.UTF8, errors)
    return text, encoding.name


def decode_stream(blocks: Iterable[bytes], errors: str) -> Iterator[str]:
    """As `decode`, for a file that is too large to hold."""
    pieces: Iterator[str] = webencodings.iter_decode(blocks, webencodings.UTF8, errors)[0]
    return pieces


def working_folder() -> str:
    """The current folder as a client logs it: decoded as UTF-8, whatever the locale."""
    return os.fsencode(os.getcwd()).decode(errors="replace")
