"""Writes small Claude Code transcripts."""

import json
import os
from datetime import UTC, datetime, timedelta
from pathlib import Path
from uuid import uuid4


class Conversation:
    def __init__(self, session=None, cwd=None, *, days_ago=0, agent=None):
        self.session = session or str(uuid4())
        folder = Path(os.environ["CLAUDE_CONFIG_DIR"], "projects", "p")
        self.path = folder / f"{self.session}.jsonl"
        self._common = {"sessionId": self.session, "cwd": str(cwd or os.getcwd())}
        if agent:
            self.path = folder / self.session / "subagents" / f"agent-{agent}.jsonl"
            self._common |= {"isSidechain": True, "agentId": agent}
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self._at = datetime.now(UTC) - timedelta(days=days_ago, minutes=5)
        self._parent = None
        self.context_tokens = 20_000

    def user(self, content, **more):
        return self._write("user", message={"role": "user", "content": content}, **more)

    def says(self, text):
        return self._reply({"type": "text", "text": text})

    def calls(self, tool, arguments, call_id):
        return self._reply({"type": "tool_use", "id": call_id, "name": tool, "input": arguments})

    def uses(self, tool, arguments, output):
        call_id = f"toolu_{uuid4().hex}"
        self.calls(tool, arguments, call_id)
        return self.user([{"type": "tool_result", "tool_use_id": call_id, "content": output}])

    def runs(self, command, output):
        return self.uses("Bash", {"command": command}, output)

    def compacts(self, summary):
        self._write("system", subtype="compact_boundary", compactMetadata={"trigger": "manual"})
        return self.user(summary, isCompactSummary=True)

    def _reply(self, block):
        usage = {"input_tokens": self.context_tokens, "output_tokens": 20}
        message = {"id": f"msg_{uuid4().hex}", "model": "claude-sonnet-4-6", "usage": usage}
        return self._write("assistant", message={**message, "content": [block]})

    def _write(self, kind, **fields):
        self._at += timedelta(milliseconds=100)
        uuid = str(uuid4())
        record = {"type": kind, "uuid": uuid, "parentUuid": self._parent, **self._common, **fields}
        with self.path.open("a", encoding="utf-8") as file:
            print(json.dumps({**record, "timestamp": self._at.isoformat()}), file=file)
        self._parent = uuid
        return self
