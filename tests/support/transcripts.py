"""Small transcripts in each client's format, written record by record."""

import json
import os
import time
from datetime import UTC, datetime
from pathlib import Path

LAB = Path(__file__).parents[1] / "fixtures" / "lab"
LONG_AGO = 1_767_600_000  # 2026-01-05


def iso(seconds):
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds")[:-6] + "Z"


def prose(chars, seed="a"):
    """Lines that all differ, also from those of another seed."""
    lines = (f"{seed} line {number:05d} of some text\n" for number in range(chars // 20 + 1))
    return "".join(lines)[:chars]


class Log:
    """Each record is a second after the last. By default the run is live."""

    def __init__(self, path, start=None):
        self.path = Path(path)
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.path.touch()
        self.clock = start or time.time() - 300

    def tick(self):
        self.clock += 1
        return iso(self.clock)

    def write(self, record):
        return self.raw(json.dumps(record).encode() + b"\n")

    def raw(self, data):
        with self.path.open("ab") as file:
            file.write(data)
        return self

    def __str__(self):
        return str(self.path)


class Claude(Log):
    def __init__(self, session="s1", *, path=None, start=None, model="claude-sonnet-4-6", **common):
        path = path or Path(os.environ["CLAUDE_CONFIG_DIR"], "projects/-shop", f"{session}.jsonl")
        super().__init__(path, start)
        self.session, self.model = session, model
        self.common = {"sessionId": session, "cwd": "/code/shop", "version": "2.1.100", **common}
        self.prefix = f"{self.path.stem}-"
        self.count = 0
        self.last = None

    def subagent(self, agent):
        path = self.path.parent / self.session / "subagents" / f"agent-{agent}.jsonl"
        own = {"cwd": self.common["cwd"], "isSidechain": True, "agentId": agent}
        return Claude(self.session, path=path, start=self.clock, **own)

    def record(self, kind, **fields):
        self.count += 1
        parent, self.last = self.last, f"{self.prefix}{self.count}"
        envelope = {"type": kind, "uuid": self.last, "parentUuid": parent, "timestamp": self.tick()}
        return self.write({**envelope, **self.common, **fields})

    def prompt(self, content="Do the work.", **fields):
        return self.record("user", message={"role": "user", "content": content}, **fields)

    def reply(self, context, output=10, *, content="Done.", id=None, usage=(), **fields):
        cached = context // 2
        counts = {
            "input_tokens": context - cached,
            "cache_read_input_tokens": cached,
            "output_tokens": output,
            **dict(usage),
        }
        blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
        message = {"id": id or f"msg-{self.prefix}{self.count}", "content": blocks, "usage": counts}
        message["model"] = fields.pop("model", self.model)
        return self.record("assistant", message=message, **fields)

    def call(self, context, tool, arguments, result="ok", *, failed=False, **fields):
        call_id = f"call-{self.prefix}{self.count}"
        use = {"type": "tool_use", "id": call_id, "name": tool, "input": arguments}
        self.reply(context, content=[use])
        answer = {"type": "tool_result", "tool_use_id": call_id, "content": result}
        self.call_id = call_id
        return self.prompt([{**answer, "is_error": failed}], **fields)

    def bash(self, context, command, result="ok", **fields):
        return self.call(context, "Bash", {"command": command}, result, **fields)

    def boundary(self, before, trigger="auto", **details):
        metadata = {"trigger": trigger, "preTokens": before, **details}
        return self.record("system", subtype="compact_boundary", compactMetadata=metadata)

    def compact(self, before, summary="Summary.", trigger="auto", **details):
        return self.boundary(before, trigger, **details).prompt(summary, isCompactSummary=True)


class Codex(Log):
    def __init__(self, thread="t1", *, start=None, **meta):
        day = Path(os.environ["CODEX_HOME"], "sessions", "2026", "01", "05")
        super().__init__(day / f"rollout-2026-01-05T10-00-00-{thread}.jsonl", start)
        self.calls = 0
        self.record("session_meta", id=thread, cwd="/code/billing", cli_version="0.140.0", **meta)

    def record(self, kind, /, **payload):
        return self.write({"timestamp": self.tick(), "type": kind, "payload": payload})

    def event(self, kind, **payload):
        return self.record("event_msg", type=kind, **payload)

    def item(self, kind, **payload):
        return self.record("response_item", type=kind, **payload)

    def message(self, role, text):
        return self.item("message", role=role, content=[{"type": "input_text", "text": text}])

    def call(self, name, arguments):
        self.calls += 1
        call_id = f"call{self.calls}"
        if isinstance(arguments, str):
            return self.item("custom_tool_call", name=name, input=arguments, call_id=call_id)
        return self.item(
            "function_call", name=name, arguments=json.dumps(arguments), call_id=call_id
        )

    def result(self, output):
        return self.item("function_call_output", call_id=f"call{self.calls}", output=output)

    def tokens(self, last, total, output=0, window=258_400):
        def usage(tokens):
            return {
                "input_tokens": tokens,
                "output_tokens": output,
                "total_tokens": tokens + output,
            }

        info = {"last_token_usage": usage(last), "total_token_usage": usage(total)}
        return self.event("token_count", info={**info, "model_context_window": window})


class Gemini(Log):
    def __init__(self, session="g1", *, start=None):
        chats = Path.home() / ".gemini" / "tmp" / "docs" / "chats"
        super().__init__(chats / f"session-{session}.jsonl", start)
        self.write({"sessionId": session, "projectHash": "abc", "startTime": self.tick()})

    def message(self, message_id, kind, content="", context=None, **fields):
        if context is not None:
            fields["tokens"] = {"input": context, "output": 20, "cached": 0}
        record = {"id": message_id, "timestamp": self.tick(), "type": kind, "content": content}
        return self.write({**record, **fields})
