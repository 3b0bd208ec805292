"""Where ctxwatch keeps its files, and how it writes them: privately and atomically."""

import os

from ctxwatch.errors import CtxwatchError


def config_folder() -> str:
    return _home() or _platform_folder("user_config_dir")


def data_folder() -> str:
    return _home() or _platform_folder("user_data_dir")


def _home() -> str | None:
    home = os.environ.get("CTXWATCH_HOME")
    return os.path.abspath(os.path.expanduser(home)) if home else None


def _platform_folder(kind: str) -> str:
    import platformdirs

    return str(getattr(platformdirs, kind)("ctxwatch", appauthor=False))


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
    """Replace a file in one step, so that no reader and no crash sees half of it."""
    target = os.path.realpath(path)
    make_private_folder(os.path.dirname(target))
    temporary = f"{target}.{os.urandom(4).hex()}.tmp"
    try:
        descriptor = os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
        with open(descriptor, "w", encoding="utf-8", newline="") as file:
            file.write(text)
        os.replace(temporary, target)
    except OSError as error:
        if os.path.exists(temporary):
            os.unlink(temporary)
        raise CtxwatchError(f"cannot write {path}: {error.strerror}") from error


def read_text(path: str) -> str:
    """A small text file as editors save it: UTF-8 or UTF-16, with or without a byte order mark."""
    with open(path, "rb") as file:
        data = file.read()
    return data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")


def project_of(cwd: str) -> str:
    """The git root of a folder, else the folder itself."""
    folder = cwd
    while os.path.isabs(folder):
        if os.path.exists(os.path.join(folder, ".git")):
            return folder
        parent = os.path.dirname(folder)
        if parent == folder:
            break
        folder = parent
    return cwd
