"""Where a Claude Code record belongs: in which run, and whether it is a repeat or a copy."""

import os
import re

from ctxwatch.clients.claude_code.replays import ParentReplay
from ctxwatch.core.events import Json
from ctxwatch.formats.reader import stem_of
from ctxwatch.formats.values import keyword, mapping, name

_UUID = r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_REMEMBERED_RECORDS = 128
_TAIL_BYTES = 1 << 18


class Lineage:
    """Keeps what it remembers in its reader's `state`."""

    def __init__(self, path: str, state: Json) -> None:
        self._path = path
        self._state = state
        self._runs: dict[str, Json] = state["runs"]
        # The latest records: by id, the subagent's run that each is in, or "".
        self._recent: dict[str, str] = state.setdefault("recent", {})
        self._is_in_subagents = os.path.basename(os.path.dirname(path)) == "subagents"
        self._roots: list[str] = state.setdefault("roots", [])
        self._replay = ParentReplay(path, state)

    def is_repeat(self, uuid: str, parent: str, at: int) -> bool:
        """The client sometimes writes history again.

        Only the latest ids are kept. A record from further back is known by being no newer than
        they are while continuing none of them, which a clock that was set back does not cause.
        """
        if uuid in self._recent:
            return True
        if not parent:
            return uuid in self._roots
        return parent not in self._recent and at < self._state.get("forgotten_until", 0)

    def is_inherited(self, kind: str, record: Json, at: int) -> bool:
        """Whether a fork copied this record from the session that it came from."""
        state = self._state
        if "session" not in state:
            state["session"] = self._own_session(name(record.get("sessionId")))
        session = state["session"]
        if "forkedFrom" in record or record.get("requestSessionId", session) != session:
            return True
        if self._replay.covers(kind, record, session):
            return True
        if "copy_ended" in state:
            return False
        if record.get("sessionId", session) != session or at < state.get("copied_before", 0):
            return True
        if kind in ("user", "assistant") and not record.get("isCompactSummary"):
            state["copy_ended"] = True
        # A boundary with no conversation before it compacted another file's history.
        return keyword(record.get("subtype")) == "compact_boundary" and not self._runs

    def place(self, kind: str, record: Json, uuid: str, parent: str, at: int) -> str:
        """The id of the record's run. Call `is_inherited` first: it finds the session."""
        run_id: str = self._state["session"]
        if record.get("isSidechain") or self._is_in_subagents:
            run_id = self._subagent_run(kind, record, uuid, parent)
        self._state["run"] = run_id
        self._remember(run_id, uuid, parent, at)
        return run_id

    def _remember(self, run_id: str, uuid: str, parent: str, at: int) -> None:
        recent = self._recent
        recent[uuid] = run_id if run_id != self._state["session"] else ""
        if len(recent) == 2 * _REMEMBERED_RECORDS:
            for older in list(recent)[:_REMEMBERED_RECORDS]:
                del recent[older]
            self._state["forgotten_until"] = self._state["older_half_ends"] + 1
        if len(recent) == _REMEMBERED_RECORDS:
            self._state["older_half_ends"] = at
        if not parent:
            self._roots.append(uuid)
            del self._roots[:-_REMEMBERED_RECORDS]

    def _own_session(self, logged: str) -> str:
        """Older versions open a resumed session with lines that carry the old session's id."""
        folder, stem = os.path.dirname(self._path), stem_of(self._path)
        if not logged:
            return stem_of(os.path.dirname(folder)) if self._is_in_subagents else stem
        if stem == logged or not re.fullmatch(_UUID, stem):
            return logged
        if re.fullmatch(_UUID, logged) and os.path.exists(os.path.join(folder, f"{logged}.jsonl")):
            return stem
        try:
            with open(self._path, "rb") as transcript:
                transcript.seek(max(0, os.path.getsize(self._path) - _TAIL_BYTES))
                return stem if f'"sessionId":"{stem}"'.encode() in transcript.read() else logged
        except OSError:
            return logged

    def _subagent_run(self, kind: str, record: Json, uuid: str, parent: str) -> str:
        session = self._state["session"]
        file = os.path.basename(self._path)
        if not self._runs and (file.startswith("agent-") or self._is_in_subagents):
            in_file_name = stem_of(file).removeprefix("agent-")
            self._state["agent"] = name(record.get("agentId")) or in_file_name
        if agent := self._state.get("agent") or name(record.get("agentId")):
            return f"{session}:{agent}"
        # Version 1 wrote subagents into the session's file, told apart only by their chains.
        if of_parent := self._recent.get(parent):
            return of_parent
        reply = name(mapping(record.get("message")).get("id"))
        for run_id, run in self._runs.items():
            continues = (parent and run.get("last") == parent) or reply in run.get("replies", ())
            if continues and run_id != session:
                return run_id
        latest: str = self._state.get("run", "")
        awaits_reply = latest not in ("", session) and "replies" not in self._runs[latest]
        return latest if awaits_reply and kind != "user" else f"{session}:{uuid}"
