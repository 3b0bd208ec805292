"""OpenCode's tools: what each does, and what a `tool` part says of its result."""

import re
from typing import NamedTuple

from ctxwatch.clients.opencode import settings
from ctxwatch.clients.proxy import tool_name
from ctxwatch.core import events as ev
from ctxwatch.core.events import Json
from ctxwatch.core.tokens import MAX_IMAGE_TOKENS, image_tokens
from ctxwatch.formats.reader import cut_label, label_of
from ctxwatch.formats.values import mapping, mappings, name, string

ACTIONS = {
    "read": ev.READ,
    **dict.fromkeys(("glob", "grep", "list", "codesearch"), ev.SEARCH),
    **dict.fromkeys(("apply_patch", "edit", "multiedit", "patch", "write"), ev.EDIT),
    "bash": ev.COMMAND,
    "task": ev.DELEGATE,
}
OWN_SERVER = "ctxwatch"
LATEST_TIME = 200_000_000_000_000  # in the year 8307
_PATCHED_FILE = r"(?m)^\*\*\* (?:Add|Update|Delete) File: (.+)"
_CHARS_PER_TOKEN = 4  # by which OpenCode reckons what it prunes


class Result(NamedTuple):
    text: str
    media_tokens: int
    failed: bool
    note: str  # what the plugin appended


class Pruning(NamedTuple):
    at: int
    call_id: str
    tokens: int


def name_of(tool: str, cwd: str | None) -> str:
    """It calls an MCP tool `server_tool`, which only the names of its servers can split."""
    if "_" not in tool or tool in ACTIONS:
        return tool
    for server in sorted({OWN_SERVER, *settings.section(cwd, "mcp")}, key=len, reverse=True):
        if tool.startswith(prefix := f"{sanitised(server)}_"):
            return tool_name(server, tool.removeprefix(prefix))
    return tool


def sanitised(server: str) -> str:
    return re.sub(r"[^a-zA-Z0-9_-]", "_", server)


def label_for(arguments: Json) -> str:
    if patch := string(arguments.get("patchText")):
        return cut_label(", ".join(re.findall(_PATCHED_FILE, patch)))
    return cut_label(string(arguments.get("filePath"))) or label_of(arguments)


def result_of(state: Json) -> Result | None:
    """None while the call is under way. A command that failed is `completed` all the same."""
    if state.get("status") not in ("completed", "error"):
        return None
    metadata, is_error = mapping(state.get("metadata")), state["status"] == "error"
    text, note = string(state.get("error" if is_error else "output")), metadata.get("ctxwatch")
    media = sum(map(media_tokens, mappings(state.get("attachments"))))
    failed = is_error or metadata.get("exit", 0) != 0
    return Result(text.removesuffix(string(note)), media, failed, string(note).strip())


def media_tokens(file: Json) -> int:
    """A text file and a folder are sent as further text parts, and so count nothing here."""
    mime = string(file.get("mime"))
    if mime in ("text/plain", "application/x-directory"):
        return 0
    data = string(file.get("url")).partition("base64,")[2]
    return image_tokens(data) if mime.startswith("image/") else MAX_IMAGE_TOKENS


def time_in(value: object) -> int:
    """Milliseconds since the epoch, or 0."""
    return value if type(value) is int and 0 < value <= LATEST_TIME else 0


def pruning_of(part: Json) -> Pruning | None:
    state = mapping(part.get("state"))
    at = time_in(mapping(state.get("time")).get("compacted"))
    if not at:
        return None
    return Pruning(
        at, name(part.get("callID")), len(string(state.get("output"))) // _CHARS_PER_TOKEN
    )
