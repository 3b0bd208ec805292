"""A session's title, which is not among its events but in `workspace.yaml` beside them."""

import json
import os
import re

from ctxwatch.core.files import MAX_SETTINGS_BYTES, read_text


def title_beside(transcript: str) -> tuple[str, bool]:
    """The title or "", and whether the user chose it."""
    try:
        path = os.path.join(os.path.dirname(transcript), "workspace.yaml")
        fields = dict(re.findall(r"(?m)^(\w+): (.*?)\r?$", read_text(path, MAX_SETTINGS_BYTES)))
        title = _scalar(fields.get("name", ""))
    except (OSError, ValueError):
        return "", False
    by_user = fields.get("user_named") == "true"
    # One that was cut from a prompt may end in half a secret, which would pass the redaction.
    return title if by_user or not title.endswith(("...", "…")) else "", by_user


def _scalar(value: str) -> str:
    """A YAML string on one line. One of several lines is a mere copy of the first prompt."""
    if value.startswith('"'):
        return str(json.loads(value)).encode(errors="replace").decode()
    if value.startswith("'"):
        return value[1:-1].replace("''", "'")
    return "" if value.startswith(("|", ">")) or value in ("null", "~") else value
