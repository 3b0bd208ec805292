"""Writes a Claude Code transcript whose token counts the test chooses."""

import json
import time
import uuid
from datetime import UTC, datetime
from pathlib import Path


class Session:
    def __init__(self, folder: Path, project: str, ago_s: float = 0, parent=None) -> None:
        self.id = parent.id if parent else str(uuid.uuid4())
        self.path = folder / f"{self.id}.jsonl"
        self._envelope = {"sessionId": self.id, "cwd": f"/made-up/{project}"}
        if parent:
            self._envelope |= {"isSidechain": True, "agentId": "a1b2c3"}
            self.path = folder / self.id / "subagents/agent-a1b2c3.jsonl"
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self._ago_s, self._last, self._tokens = ago_s, None, 0
        self.prompt("Keep the migrations as they are.")

    def prompt(self, text: str, **fields) -> None:
        self._write("user", message={"role": "user", "content": text}, **fields)

    def call(self, command: str, tokens: int, result="done", failed=False, tool="Bash") -> str:
        """A request of so many tokens, whose reply runs a command. Returns the call's id."""
        call_id, self._tokens = f"toolu_{uuid.uuid4().hex}", tokens
        use = {"type": "tool_use", "id": call_id, "name": tool, "input": {"command": command}}
        model, usage = "claude-sonnet-4-6", {"input_tokens": tokens, "output_tokens": 40}
        reply = {"id": f"msg_{call_id}", "model": model, "content": [use], "usage": usage}
        self._write("assistant", message=reply, requestedModel=model)
        answer = {"type": "tool_result", "tool_use_id": call_id, "content": result}
        self._write("user", message={"role": "user", "content": [{**answer, "is_error": failed}]})
        return call_id

    def loop(self, command: str, tokens: int) -> None:
        for step in range(3):
            self.call(command, tokens + 100 * step, "Exit code 1\nAssertionError: " * 3, True)

    def compact(self) -> None:
        details = {"trigger": "manual", "preTokens": self._tokens}
        self._write("system", subtype="compact_boundary", compactMetadata=details)
        self.prompt("The work so far, in short.", isCompactSummary=True)

    def _write(self, kind: str, **fields) -> None:
        parent, self._last = self._last, str(uuid.uuid4())
        at = datetime.fromtimestamp(time.time() - self._ago_s, UTC).isoformat("T", "milliseconds")
        record = {"type": kind, "uuid": self._last, "parentUuid": parent}
        record["timestamp"] = at.replace("+00:00", "Z")
        with self.path.open("a", encoding="utf-8") as file:
            file.write(json.dumps({**record, **self._envelope, **fields}) + "\n")
