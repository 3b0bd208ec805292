"""Starting a Windows batch file, such as npx.cmd, with its arguments intact.

Windows runs it through cmd.exe, for which `subprocess` escapes nothing: an `&` would end the
command and start another. Rust's standard library quotes by the same rules as here.
"""

import ntpath
import os
import re
from collections.abc import Sequence

from ctxwatch.core.errors import CtxwatchError

# cmd.exe expands %NAME% even within quotes. An empty slice of %cd% after each % breaks that up.
_PERCENT = "%%cd:~,%"


def is_batch_file(program: str) -> bool:
    return program.rstrip(". ").lower().endswith((".bat", ".cmd"))


def command_line(command: Sequence[str]) -> str:
    if any("\n" in word or "\r" in word for word in command):
        raise CtxwatchError(
            f"cannot start the server {command[0]!r}: a batch file's arguments allow no line break"
        )
    shell = ntpath.join(os.environ.get("SYSTEMROOT", r"C:\Windows"), "System32", "cmd.exe")
    # Extensions on, for the slice. No expansion of !NAME!, and no AutoRun commands.
    return f'"{shell}" /e:on /v:off /d /s /c "{" ".join(map(_quoted, command))}"'


def _quoted(word: str) -> str:
    if re.fullmatch(r"[\w#$*+./:?@-]+", word, re.ASCII):
        return word
    # A quote is doubled, since cmd.exe knows no backslash escape. Backslashes before one are too.
    escaped = re.sub(r'(\\+)(?="|\Z)', r"\1\1", word).replace('"', '""')
    return f'"{escaped.replace("%", _PERCENT)}"'
