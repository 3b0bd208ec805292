"""Where a snapshot may be written."""

import os
import re
import tempfile
import threading
from collections.abc import Sequence

from ctxwatch.compat.praisonai.snapshots.models import ContextError
from ctxwatch.core.files import write_private

StrPath = str | os.PathLike[str]

_POSIX_SYSTEM = (
    *("/bin", "/boot", "/dev", "/etc", "/lib", "/lib32", "/lib64", "/proc", "/root", "/run"),
    *("/sbin", "/sys", "/usr", "/var", "/library", "/private/etc", "/private/var", "/system"),
)
# Inside those, but meant for scratch files or for applications, as in most containers.
_POSIX_OPEN = (
    *("/run/media", "/run/user", "/usr/src", "/var/home", "/var/tmp", "/var/www"),
    *("/private/var/folders", "/private/var/tmp", "/system/volumes/data/users", "/var/folders"),
)
_WINDOWS_SYSTEM = re.compile(
    r"(?:(?://[?.]/)?[a-z]:|//[^/]+/[a-z]\$|/mnt/[a-z])?"
    r"/(?:windows|system32|program files(?: \(x86\))?|progra~\d|programdata)[. ]*(?:/|$)"
)
# Windows refuses to replace a file that another thread is replacing.
_writing = threading.Lock()


def validate_monitor_path(
    path: StrPath, allow_absolute: bool = False, base_dir: StrPath | None = None
) -> tuple[bool, str]:
    """Whether a snapshot may be written there, and if not, why."""
    text = os.fspath(path)
    if ".." in re.split(r"[/\\]", text.strip()):
        return False, "path traversal (..) is not allowed"
    if text.lstrip().startswith("~"):
        return False, "a path that starts with ~ must be expanded first"
    if _is_absolute(text) and not allow_absolute:
        return False, "absolute paths are not allowed unless allow_absolute is set"
    if base_dir is not None and "\0" not in text:
        is_foreign = _is_absolute(text) and not os.path.isabs(text)
        text = text if is_foreign else os.path.join(base_dir, text)
        if is_foreign or not _is_within(os.path.realpath(text), os.path.realpath(base_dir)):
            return False, f"the path must lie within {os.fspath(base_dir)}"
    fault = _fault_of(text)
    return not fault, fault


def checked_path(path: StrPath, *, anywhere: bool = True) -> str:
    """A monitor's path, with `~` expanded. Unless `anywhere`, only in the user's own folders."""
    text = os.path.expanduser(path)
    is_valid, fault = validate_monitor_path(text, allow_absolute=True)
    if is_valid and not anywhere and _is_absolute(text):
        own = (os.path.realpath(each) for each in (*_own_folders(), "/tmp", os.getcwd()))
        if not any(_is_within(os.path.realpath(text), folder) for folder in own):
            fault = (
                "it lies outside the home, temporary and working folders;"
                " set allow_absolute_paths=True"
            )
    if fault:
        raise ContextError(f"cannot write snapshots to {text!r}: {fault}")
    return text


def write_snapshot(path: StrPath, text: str) -> None:
    """Checked at each write, as a link or the working folder may have changed."""
    target = os.fspath(path)
    fault = _fault_of(target)
    if not fault and os.path.exists(target) and not os.path.isfile(target):
        fault = "it is not a regular file"
    if fault:
        raise ContextError(f"cannot write snapshots to {target!r}: {fault}")
    with _writing:
        write_private(target, text)


def _fault_of(path: str) -> str:
    if not path.strip() or "\0" in path:
        return "the path is empty or holds NUL"
    real = os.path.realpath(path)
    if _is_system(real) or (_is_absolute(path) and _is_system(path.strip())):
        return "it lies in a system folder" + ("" if real == path else f" ({real})")
    return ""


def _is_system(path: str) -> bool:
    """The innermost known folder decides, so a home in /root or /var is fine."""
    own = [f(each) for each in _own_folders() for f in (os.path.abspath, os.path.realpath)]
    path, allowed = _spelled(path), [*map(_spelled, own), *_POSIX_OPEN]
    windows = _WINDOWS_SYSTEM.match(path)
    refused = [windows[0].rstrip("/")] if windows else []
    posix = "/" + path.lstrip("/") if path.startswith("/") else path

    def depth(inner: str, folders: Sequence[str]) -> int:
        return max((len(f) for f in folders if f"{inner}/".startswith(f"{f}/")), default=0)

    system = max(depth(path, refused), depth(posix, _POSIX_SYSTEM))
    return system > max(depth(path, allowed), depth(posix, allowed))


def _spelled(path: str) -> str:
    """One spelling for both systems: lower case, with single forward slashes."""
    return re.sub(r"(?<=.)/(?:\.?/)+", "/", path.replace("\\", "/").lower()).rstrip("/")


def _own_folders() -> tuple[str, str]:
    return os.path.expanduser("~"), tempfile.gettempdir()


def _is_absolute(path: str) -> bool:
    return bool(re.match(r"\s*(?:[/\\]|[A-Za-z]:[/\\])", path))


def _is_within(path: str, folder: str) -> bool:
    return os.path.normcase(path + os.sep).startswith(os.path.normcase(os.path.join(folder, "")))
