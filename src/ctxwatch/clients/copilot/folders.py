"""Where Copilot CLI keeps its files."""

import os

from ctxwatch.formats.config_files import folders_from, home

FOLDER_VARIABLE = "COPILOT_HOME"
SESSIONS, TRANSCRIPT = "session-state", "events.jsonl"


def homes() -> list[str]:
    """The folder in use first."""
    return list(dict.fromkeys([*folders_from(FOLDER_VARIABLE), home(".copilot")]))


def transcript_of(session_id: str) -> str:
    """Empty if the session has no folder. The file itself comes only with the first prompt."""
    own = os.path.basename(session_id)
    folders = (os.path.join(folder, SESSIONS, own) for folder in homes() if own)
    return next((os.path.join(each, TRANSCRIPT) for each in folders if os.path.isdir(each)), "")
