"""Made-up agents that write their clients' real formats, with token counts that follow the text."""

import json
import os
import random
import uuid
from abc import ABC, abstractmethod

from ctxwatch.core.events import Json, now
from ctxwatch.core.wording import iso_time
from ctxwatch.handoff import Pins, compose
from ctxwatch.sources.opening import read_log

_BYTES_PER_TOKEN = 3
_CACHE_LIFETIME_MS = 300_000
_WORDS = ["order", "cart", "invoice", "total", "customer", "price", "tax", "refund", "stock"]
_FILES = [f"src/{part}/{word}.py" for part in ("api", "models") for word in _WORDS[:7]]
_REMARKS = {
    "Read": "Let me see how {} is put together.",
    "Grep": "Looking for other uses of `{}`.",
    "Bash": "Running `{}` to see where we stand.",
    "Edit": "Now the change to {}.",
}


class DemoAgent(ABC):
    def __init__(self, folder: str, cwd: str, startup: int) -> None:
        self._random = random.Random(f"{cwd} {startup}")
        self.session = self._id()
        self.context = self._startup = startup
        self.ago_ms = 0  # how far in the past its next record lies
        self._cwd, self._cached, self._cached_at = cwd, 0, 0
        self.path = os.path.join(folder, f"{self.session}.jsonl")

    @abstractmethod
    def prompt(self, text: str) -> None: ...

    @abstractmethod
    def call(self, tool: str, arguments: Json, result: str, failed: bool = False) -> None:
        """`tool` is Claude Code's name for it."""

    def work(self) -> None:
        choose = self._random
        path, word = choose.choice(_FILES), choose.choice(_WORDS)
        lines = min(900, int(choose.lognormvariate(4.7, 0.9)))
        edit = {"file_path": path, "old_string": self._code(3), "new_string": self._code(8)}
        tool, arguments, result = choose.choice(
            [
                *[("Read", {"file_path": path}, self._code(lines * 2))] * 2,
                ("Grep", {"pattern": f"def {word}"}, self._code(lines // 3)),
                ("Bash", {"command": f"pytest -q tests/test_{word}.py"}, _passed(lines)),
                ("Edit", edit, "The file was updated."),
            ]
        )
        self.call(tool, arguments, result)

    def _request(self) -> tuple[int, int]:
        """The context, and how much of it is still cached."""
        at = now() - self.ago_ms
        cached = self._cached if at - self._cached_at < _CACHE_LIFETIME_MS else 0
        self._cached, self._cached_at = self.context - 3, at
        return self.context, cached

    def _grow(self, text: str) -> int:
        self.context += (tokens := len(text) // _BYTES_PER_TOKEN)
        return tokens

    def _code(self, lines: int) -> str:
        words = self._random.choices
        return "\n".join("    {}_{} = {}.{}({})".format(*words(_WORDS, k=5)) for _ in range(lines))

    def _id(self) -> str:
        return str(uuid.UUID(int=self._random.getrandbits(128), version=4))

    def _append(self, record: Json, earlier_ms: int = 0) -> None:
        stamped = {**record, "timestamp": iso_time(now() - self.ago_ms - earlier_ms)}
        os.makedirs(os.path.dirname(self.path), exist_ok=True)
        with open(self.path, "a", encoding="utf-8") as transcript:
            transcript.write(json.dumps(stamped) + "\n")


def _passed(count: int) -> str:
    lines = (f"tests/test_shop.py::test_case_{number} PASSED" for number in range(count // 2))
    return "\n".join([*lines, f"{count // 2} passed"])


class DemoClaude(DemoAgent):
    COMPACTS_AT = 167_000

    def __init__(self, folder: str, cwd: str, startup: int, branch: str) -> None:
        super().__init__(folder, cwd, startup)
        self._last: str | None = None
        self._envelope: Json = {"sessionId": self.session, "cwd": cwd, "gitBranch": branch}

    def subagent(self, description: str, startup: int) -> "DemoClaude":
        child = DemoClaude("", self._cwd, startup, "")
        child._envelope = {**self._envelope, "isSidechain": True, "agentId": "a1de3c07"}
        stem = os.path.join(self.path.removesuffix(".jsonl"), "subagents", "agent-a1de3c07")
        child.path = f"{stem}.jsonl"
        os.makedirs(os.path.dirname(stem))
        with open(f"{stem}.meta.json", "w", encoding="utf-8") as meta:
            json.dump({"agentType": "Explore", "description": description}, meta)
        return child

    def name(self, title: str) -> None:
        self._append({"type": "ai-title", "aiTitle": title, "sessionId": self.session})

    def prompt(self, text: str) -> None:
        self._write("user", message={"role": "user", "content": text})
        self._grow(text)

    def say(self, text: str) -> None:
        self._reply([{"type": "text", "text": text}])

    def ask(self, question: str) -> None:
        arguments = {"questions": [{"question": question}]}
        use = {"type": "tool_use", "id": self._id(), "name": "AskUserQuestion", "input": arguments}
        self._reply([use])

    def call(self, tool: str, arguments: Json, result: str, failed: bool = False) -> None:
        call_id, remark = self._id(), _REMARKS[tool].format(next(iter(arguments.values())))
        use = {"type": "tool_use", "id": call_id, "name": tool, "input": arguments}
        took_ms = self._random.randint(20, 900 if tool == "Bash" else 300)
        self._reply([{"type": "text", "text": remark}, use], took_ms)
        answer = {"type": "tool_result", "tool_use_id": call_id, "content": result}
        self._write("user", message={"role": "user", "content": [{**answer, "is_error": failed}]})
        self._grow(result)

    def compact(self, summary: str) -> None:
        """The note is the real one: what the hook would hand back at this point."""
        log = read_log(self.path)
        note = compose(log, Pins(), summary, str)
        details = {"trigger": "auto", "preTokens": self.context}
        self._write("system", subtype="compact_boundary", compactMetadata=details)
        self.context, self._cached = self._startup, self._startup
        self._write("user", message={"role": "user", "content": summary}, isCompactSummary=True)
        added = {"type": "hook_additional_context", "hookEvent": "SessionStart", "content": [note]}
        self._write("attachment", attachment=added)
        self._grow(summary + note)

    def _reply(self, blocks: list[Json], earlier_ms: int = 0) -> None:
        context, cached = self._request()
        written = context - cached - 3
        usage = {
            "input_tokens": 3,
            "cache_read_input_tokens": cached,
            "cache_creation_input_tokens": written,
            "cache_creation": {"ephemeral_5m_input_tokens": written},
            "output_tokens": self._grow(json.dumps(blocks)),
        }
        model = "claude-sonnet-4-6"
        message = {"id": self._id(), "model": model, "content": blocks, "usage": usage}
        self._write("assistant", earlier_ms, message=message, requestedModel=model)

    def _write(self, kind: str, earlier_ms: int = 0, **fields: object) -> None:
        parent, self._last = self._last, self._id()
        record = {"type": kind, "uuid": self._last, "parentUuid": parent}
        self._append({**record, **self._envelope, **fields}, earlier_ms)


class DemoCodex(DemoAgent):
    def begin(self, branch: str) -> None:
        self._write("session_meta", id=self.session, cwd=self._cwd, git={"branch": branch})
        self._write("turn_context", model="gpt-5.2-codex")

    def prompt(self, text: str) -> None:
        self._write("event_msg", type="task_started", model_context_window=258_400)
        content = [{"type": "input_text", "text": text}]
        self._write("response_item", type="message", role="user", content=content)
        self._grow(text)

    def call(self, tool: str, arguments: Json, result: str, failed: bool = False) -> None:
        """It does everything in a shell."""
        form = {"Read": "cat {}", "Grep": "rg '{}'", "Edit": "ruff format {}"}.get(tool, "{}")
        command = json.dumps({"cmd": form.format(next(iter(arguments.values())))})
        call: Json = {"type": "function_call", "name": "exec_command", "call_id": self._id()}
        self._write("response_item", **call, arguments=command)
        context, cached = self._request()
        usage = {"input_tokens": context, "cached_input_tokens": cached}
        usage["output_tokens"] = self._grow(command)
        self._write("token_usage_record", response_id=self._id(), usage=usage)
        output = f"Process exited with code {int(failed)}\nOutput:\n{result}"
        answer = {"type": "function_call_output", "call_id": call["call_id"], "output": output}
        self._write("response_item", **answer)
        self._grow(output)

    def _write(self, kind: str, /, **payload: object) -> None:
        self._append({"type": kind, "payload": payload})
