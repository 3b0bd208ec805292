"""Reading and replacing a file that belongs to another program, with a way back."""

import json
import os
import stat
import sys
import time
from collections.abc import Callable
from contextlib import suppress

from ctxwatch.clients.install import Host
from ctxwatch.core.errors import CtxwatchError
from ctxwatch.core.events import blake2b
from ctxwatch.core.files import (
    MAX_CLIENT_SETTINGS_BYTES,
    data_folder,
    decode,
    make_private_folder,
    read_bytes,
    retry_while_in_use,
    write_private,
)
from ctxwatch.formats.config_files import load_json
from ctxwatch.formats.values import string
from ctxwatch.setup import plugin_file
from ctxwatch.setup.documents import Document, TomlDocument
from ctxwatch.setup.json_document import JsonDocument
from ctxwatch.setup.jsonc_document import JsoncDocument
from ctxwatch.setup.text_edits import without_changes


class SettingsFile:
    """A file as it was at one moment. It need not exist."""

    def __init__(self, path: str) -> None:
        self.path = path
        self._target = os.path.realpath(path)  # so that a symbolic link stays one
        self._data = self._read()
        data = self._data or b""
        try:
            text, self._encoding = decode(data)
        except UnicodeDecodeError as error:
            byte = len(data) - len(error.object) + error.start
            raise CtxwatchError(f"{path} is not UTF-8 text at byte {byte}; left as it is") from None
        # Any byte order mark, to be written back with the text.
        self._mark = data.removesuffix(text.encode(self._encoding))
        self.text = None if self._data is None else text
        name = blake2b(os.fsencode(self._target), digest_size=4).hexdigest()
        stem = f"{os.path.basename(path).lstrip('.')}-{name}"
        self._kept_at = os.path.join(data_folder(), "backups", stem)

    def document(self, host: Host) -> Document:
        if self.path.endswith(plugin_file.ENDINGS):
            return plugin_file.PluginDocument(self.path, self.text or "")
        of_json = JsoncDocument if host.allows_trailing_commas else JsonDocument
        kind = TomlDocument if self.path.endswith(".toml") else of_json
        return kind(self.path, self.text or "")

    def is_current(self) -> bool:
        return self._read() == self._data

    def back_up(self) -> str | None:
        """Outside the client's folder, which may be under version control."""
        if self._data is None:
            return None
        stamp = f"{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(2).hex()}"
        backup = f"{self._kept_at}-{stamp}.bak"
        make_private_folder(os.path.dirname(backup))
        _write_new(backup, self._data, None, backup)
        return backup

    def replace(self, text: str | None) -> bool:
        """None deletes it. Returns False, and does nothing, if its owner has written meanwhile."""
        if self._data is not None and not os.access(self._target, os.W_OK):
            raise CtxwatchError(f"cannot write {self.path}: it is read-only")
        if text is None:
            return self._if_current(lambda: os.unlink(self._target))
        make_private_folder(os.path.dirname(self._target))
        temporary = f"{self._target}.{os.urandom(4).hex()}.tmp"
        like = None if self._data is None else os.stat(self._target)
        try:
            _write_new(temporary, self._mark + text.encode(self._encoding), like, self.path)
            return self._if_current(lambda: os.replace(temporary, self._target))
        finally:
            with suppress(FileNotFoundError):
                os.unlink(temporary)

    def remember(self, without_us: str | None, with_us: str) -> None:
        """So that `uninstall` can put back to the byte what `install` changed."""
        receipt = {"without_us": without_us, "with_us": _digest(with_us), "text": with_us}
        write_private(f"{self._kept_at}.receipt", json.dumps(receipt))

    def original(self) -> str:
        """Its text before `install`, if that is known."""
        return string(load_json(f"{self._kept_at}.receipt").get("without_us"))

    def undone(self) -> tuple[bool, str | None]:
        """Whether the lines that `install` changed are as it left them, and the text without."""
        receipt = load_json(f"{self._kept_at}.receipt")
        before = receipt.get("without_us", 0)
        if self.text is None or not isinstance(before, str | None):
            return False, None
        if receipt.get("with_us") == _digest(self.text):
            return True, before
        after = string(receipt.get("text"))
        text = without_changes(before, after, self.text) if before and after else None
        return text is not None, text

    def _if_current(self, change: Callable[[], None]) -> bool:
        def attempt() -> bool:
            if is_current := self.is_current():  # each time: whoever has it open may write
                change()
            return is_current

        try:
            return bool(retry_while_in_use(attempt))
        except PermissionError as error:
            raise CtxwatchError(f"cannot write {self.path}: {error.strerror}") from error

    def _read(self) -> bytes | None:
        if os.path.exists(self._target) and not os.path.isfile(self._target):
            raise CtxwatchError(f"cannot read {self.path}: not a regular file")
        try:
            return read_bytes(self._target, MAX_CLIENT_SETTINGS_BYTES)
        except FileNotFoundError:
            return None
        except OSError as error:
            raise CtxwatchError(f"cannot read {self.path}: {error.strerror}") from error


def _write_new(path: str, data: bytes, like: os.stat_result | None, named: str) -> None:
    try:
        with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if like:
            os.chmod(path, stat.S_IMODE(like.st_mode))
            if sys.platform != "win32":
                with suppress(PermissionError):
                    os.chown(path, like.st_uid, like.st_gid)
    except OSError as error:
        raise CtxwatchError(f"cannot write {named}: {error.strerror}") from error


def _digest(text: str) -> str:
    return blake2b(text.encode(), digest_size=16).hexdigest()
