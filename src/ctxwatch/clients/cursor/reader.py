"""Reads a Cursor transcript: a role and a message on each line, with no ids and few times."""

import os
import re
from datetime import datetime, timedelta, timezone
from typing import Any

from ctxwatch.clients.cursor import SUBAGENTS
from ctxwatch.clients.cursor.workspace import workspace_of
from ctxwatch.clients.proxy import tool_name
from ctxwatch.core import events as ev
from ctxwatch.core.events import Json, Run
from ctxwatch.formats.content_blocks import blocks_of, flatten
from ctxwatch.formats.reader import Reader, split_tagged, stem_of
from ctxwatch.formats.values import keyword, mapping, name, string, timestamp

TOOL_ACTIONS = {
    **dict.fromkeys(("Read", "ReadFile"), ev.READ),
    **dict.fromkeys(("Glob", "Grep", "LS", "SemanticSearch", "rg"), ev.SEARCH),
    **dict.fromkeys(("ApplyPatch", "Delete", "EditNotebook", "StrReplace", "Write"), ev.EDIT),
    **dict.fromkeys(("Await", "AwaitShell"), ev.POLL),
    **dict.fromkeys(("Subagent", "Task"), ev.DELEGATE),
    "Shell": ev.COMMAND,
}
# The tools through which it calls others, and the argument that says whose they are.
_SERVER_KEYS = {"CallMcpTool": "server", "CallDynamicTool": "namespace"}
_BUILT_IN = "cursor"
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
# As in "<timestamp>Sunday, Jul 26, 2026, 1:06 PM (UTC+3)</timestamp>".
_STAMP = re.compile(
    r"<timestamp>\w+, (\w{3})\w* (\d\d?), (\d{4}), (\d\d?):(\d\d)\s([AP])M"
    r" \(UTC(?:([+-])(\d\d?)(?::(\d\d))?)?\)</timestamp>"
)
# What Cursor attaches, in a message that has no <user_query>.
_CLIENT_TAGS = (
    "additional_data",
    "attached_files",
    "cursor_commands",
    "git_status",
    "open_and_recently_viewed_files",
    "rules",
    "system_notification",
    "system_reminder",
    "timestamp",
    "user_info",
)
_HIDDEN_THINKING = "[REDACTED]"
_LONGEST_TURN_MS = 6 * 3_600_000


class CursorReader(Reader):
    KEYS = ("message", "role", "timestamp", "type")

    def read(self, record: Json, line: int) -> None:
        role = keyword(record.get("role"))
        if role not in ("user", "assistant", "tool"):
            return
        blocks = blocks_of(mapping(record.get("message")).get("content"))
        texts = [string(block.get("text")) for block in blocks]
        at = self._time_of(record, texts if role == "user" else [])
        if not self.run_id:
            self._open(at)
        place = f"line {line}"
        for index, block in enumerate(blocks):
            kind = keyword(block.get("type"))
            if kind == "tool_use":
                self._read_call(block, place, index, at)
            elif kind == "thinking":
                self.item(place, index, at, ev.THINKING, string(block.get("thinking")))
            elif kind == "tool_result" or role == "tool":
                text, media = flatten(block.get("content", [block]))
                call_id, failed = name(block.get("tool_use_id")), block.get("is_error") is True
                fields: Json = {"media_tokens": media, "call_id": call_id, "failed": failed}
                self.item(place, index, at, ev.TOOL_RESULTS, text, **fields)
            elif role == "user":
                self._read_prompt(block, place, 2 * index, at)
            elif text := texts[index].rstrip().removesuffix(_HIDDEN_THINKING).rstrip():
                self.item(place, index, at, ev.ASSISTANT, text)

    def _time_of(self, record: Json, prompts: list[str]) -> int:
        """Only prompts are dated. A reply is dated by the file, if that can be of the same turn."""
        if at := timestamp(record.get("timestamp")) or next(filter(None, map(_stamp, prompts)), 0):
            self.state["dated"] = at
            return at
        dated: int = self.state.get("dated", 0)
        try:
            written = max(1, round(os.path.getmtime(self.path) * 1000))
        except OSError:
            return dated or 1
        is_last_turn = dated <= written < dated + _LONGEST_TURN_MS
        return written if not dated or is_last_turn else dated

    def _open(self, at: int) -> None:
        folder, own = os.path.dirname(self.path), stem_of(self.path)
        parent = stem_of(os.path.dirname(folder)) if os.path.basename(folder) == SUBAGENTS else None
        self.state["run"] = self.run_id = f"{parent}:{own}" if parent else own
        self.emit(Run(self.run_id, parent or own, "cursor", at, parent, workspace_of(self.path)))

    def _read_prompt(self, block: Json, place: str, index: int, at: int) -> None:
        """The user's own words lie in a tag, among what Cursor attaches."""
        text, media = flatten([block])
        before, opening, rest = text.partition("<user_query>")
        query, closing, after = rest.rpartition("</user_query>")
        if not opening or not closing:
            self.speeches(place, index, at, split_tagged(text, _CLIENT_TAGS), media_tokens=media)
            return
        if attached := (before + after).strip():
            self.item(place, index + 1, at, ev.INSTRUCTIONS, attached, label="attached context")
        self.item(place, index, at, ev.USER, query.strip())

    def _read_call(self, block: Json, place: str, index: int, at: int) -> None:
        tool = name(block.get("name"))
        arguments: Any = block.get("input", {})
        inner = mapping(arguments)
        server = name(inner.get(_SERVER_KEYS.get(tool, "")))
        if tool in _SERVER_KEYS and server and (called := name(inner.get("toolName"))):
            # Cursor puts the scope before the name that a server has in mcp.json.
            tool = (
                called if server == _BUILT_IN else tool_name(server.removeprefix("user-"), called)
            )
            arguments = inner.get("arguments", {})
        call_id = name(block.get("id")) or f"{place}:{index}"
        self.call(place, index, at, tool, arguments, call_id, TOOL_ACTIONS.get(tool, ""), False)


def _stamp(prompt: str) -> int:
    attached = prompt.partition("<user_query>")[0]
    found = _STAMP.search(attached)
    if not found:  # it may be in ISO 8601
        return timestamp(attached.partition("<timestamp>")[2].partition("</timestamp>")[0])
    month, day, year, hour, minute, half, sign, hours, minutes = found.groups()
    offset = timedelta(hours=int(hours or 0), minutes=int(minutes or 0))
    try:
        zone = timezone(-offset if sign == "-" else offset)
        clock = int(hour) % 12 + (12 if half == "P" else 0), int(minute)
        moment = datetime(int(year), _MONTHS.index(month) + 1, int(day), *clock, tzinfo=zone)
    except ValueError:
        return 0
    return timestamp(moment.isoformat())
