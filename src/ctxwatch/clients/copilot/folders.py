"""Where Copilot CLI keeps its files."""

import os
import re
from contextlib import suppress

from ctxwatch.formats.config_files import files_in, folders_from, home

FOLDER_VARIABLE = "COPILOT_HOME"
SESSIONS, TRANSCRIPT = "session-state", "events.jsonl"
_LATEST_SESSIONS, _TAIL_BYTES = 8, 1 << 18


def homes() -> list[str]:
    """The folder in use first."""
    return list(dict.fromkeys([*folders_from(FOLDER_VARIABLE), home(".copilot")]))


def transcript_of(session_id: str) -> str:
    """Empty if the session has no folder. The file itself comes only with the first prompt."""
    own = os.path.basename(session_id)
    folders = (os.path.join(folder, SESSIONS, own) for folder in homes() if own)
    return next((os.path.join(each, TRANSCRIPT) for each in folders if os.path.isdir(each)), "")


def has_begun(transcript: str) -> bool:
    return os.path.isfile(transcript) and os.path.getsize(transcript) > 0


def ending_of(transcript: str) -> bytes:
    with suppress(OSError), open(transcript, "rb") as file:
        file.seek(max(0, os.path.getsize(transcript) - _TAIL_BYTES))
        return file.read(_TAIL_BYTES)
    return b""


def session_with(agent_id: str) -> str:
    """The session whose latest events include a subagent's, or ""."""
    changed_at, sessions = {}, os.path.join(homes()[0], SESSIONS)
    for folder in files_in(sessions, ""):
        with suppress(OSError):
            changed_at[folder] = os.path.getmtime(os.path.join(folder, TRANSCRIPT))
    mark = agent_id.encode(errors="replace")
    for folder in sorted(changed_at, key=changed_at.__getitem__)[: -_LATEST_SESSIONS - 1 : -1]:
        if re.search(
            rb'"agentId": ?"%b"' % re.escape(mark), ending_of(os.path.join(folder, TRANSCRIPT))
        ):
            return os.path.basename(folder)
    return ""
