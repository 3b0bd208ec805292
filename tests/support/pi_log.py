"""A small pi session, written entry by entry."""

import json
from pathlib import Path

from tests.support.transcripts import Log


def usage(fresh, *, read=0, written=0, output=50):
    return {"input": fresh, "output": output, "cacheRead": read, "cacheWrite": written}


def set_pi(file, settings, folder=None):
    path = (folder or Path.home() / ".pi" / "agent") / file
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(settings), encoding="utf-8")


class PiLog(Log):
    """Set `leaf` to an earlier entry's id to start a branch there."""

    def __init__(
        self,
        session="p1",
        *,
        cwd="/work/shop",
        model="anthropic/claude-haiku-4-5",
        start=None,
        **header,
    ):
        sessions = Path.home() / ".pi" / "agent" / "sessions" / "--work-shop--"
        super().__init__(sessions / f"2026-01-05_{session}.jsonl", start)
        self.session, self.leaf, self.entries = session, None, 0
        self.provider, _, self.model = model.partition("/")
        self.write(
            {
                "type": "session",
                "version": 3,
                "id": session,
                "timestamp": self.tick(),
                "cwd": str(cwd),
                **header,
            }
        )

    def entry(self, kind_of_entry, **fields):
        self.entries += 1
        parent, self.leaf = self.leaf, f"{self.session}-{self.entries}"
        ids = {"id": self.leaf, "parentId": parent}
        return self.write({"type": kind_of_entry, **ids, "timestamp": self.tick(), **fields})

    def message(self, role, content="", **fields):
        return self.entry("message", message={"role": role, "content": content, **fields})

    def prompt(self, text="Go on."):
        return self.message("user", [{"type": "text", "text": text}])

    def reply(self, context, content="Done.", **fields):
        blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
        usual = {"provider": self.provider, "model": self.model, "usage": usage(context)}
        return self.message("assistant", blocks, **usual | fields)

    def call(self, context, tool, arguments, output="ok", **fields):
        call_id = f"call {self.entries}"
        self.reply(
            context, [{"type": "toolCall", "id": call_id, "name": tool, "arguments": arguments}]
        )
        blocks = [{"type": "text", "text": output}]
        return self.message("toolResult", blocks, toolCallId=call_id, toolName=tool, **fields)

    def bash(self, context, command, output="ok", **fields):
        return self.call(context, "bash", {"command": command}, output, **fields)

    def compact(self, first_kept="none", summary="The summary.", **fields):
        return self.entry("compaction", summary=summary, firstKeptEntryId=first_kept, **fields)
