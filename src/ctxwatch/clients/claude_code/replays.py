"""Finds the records at the start of a subagent's file that replay its parent's conversation.

A side question (`/btw`) opens so, with new times and no mark.
"""

import os
from collections.abc import Callable
from contextlib import suppress

from ctxwatch.clients.claude_code.replies import is_unique
from ctxwatch.core.events import Json
from ctxwatch.formats.config_files import load_json
from ctxwatch.formats.jsonl import MAX_LINE_BYTES, parse
from ctxwatch.formats.values import keyword, mapping, name

_BUFFER_BYTES = 1 << 17


class ParentReplay:
    """Looks each record up in the parent's file, from the last match on, until a reply is new."""

    def __init__(self, path: str, state: Json) -> None:
        self._path = path
        if "replay" not in state:  # which is the offset of the last match, or None once it is over
            state["replay"] = 0 if not state["runs"] and self._may_replay() else None
        self._state = state

    def covers(self, kind: str, record: Json, session: str) -> bool:
        state = self._state
        if state["replay"] is None:
            return False
        uuid, reply = name(record.get("uuid")), _reply_of(record)
        if kind != "assistant":
            # After one miss the records have new ids, and only the replies can be recognised.
            if "replay_renamed" not in state and self._find(session, uuid, _has_uuid(uuid)):
                return True
            state["replay_renamed"] = True
            return False
        if is_unique(reply[0]):
            is_found = self._find(session, reply[0], lambda other: _reply_of(other) == reply)
        else:
            is_found = self._find(session, uuid, _has_uuid(uuid))
        if not is_found:
            state["replay"] = None
        return is_found

    def _may_replay(self) -> bool:
        """An agent of a named type starts afresh, which saves searching for nearly all."""
        stem = os.path.splitext(self._path)[0]
        if not os.path.basename(stem).startswith("agent-"):
            return False
        agent_type = keyword(load_json(f"{stem}.meta.json").get("agentType"))
        return agent_type in ("", "fork") or "aside" in os.path.basename(stem)

    def _find(self, session: str, needle: str, matches: Callable[[Json], bool]) -> bool:
        folder = os.path.dirname(self._path)
        if os.path.basename(folder) == "subagents":
            parent = f"{os.path.dirname(folder)}.jsonl"
        else:
            parent = os.path.join(folder, f"{os.path.basename(session)}.jsonl")
        if not needle or not os.path.isfile(parent):
            return False
        wanted, offset = needle.encode(), self._state["replay"]
        with suppress(OSError), open(parent, "rb", buffering=_BUFFER_BYTES) as file:
            file.seek(offset)
            while line := file.readline(MAX_LINE_BYTES):
                # A subagent's own records are also quoted in its parent's file, so parse the line.
                if wanted in line and any(
                    not other.get("isSidechain") and matches(other) for other in parse(line)[0]
                ):
                    self._state["replay"] = offset
                    return True
                offset += len(line)
        return False


def _has_uuid(uuid: str) -> Callable[[Json], bool]:
    return lambda record: record.get("uuid") == uuid


def _reply_of(record: Json) -> tuple[str, list[object]]:
    """Its id, and the input counts that tell apart two replies to which a gateway gave one id."""
    message = mapping(record.get("message"))
    usage = mapping(message.get("usage"))
    counts = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
    return name(message.get("id")), [usage.get(each) for each in counts]
