"""Made-up agents that write real transcripts, for `ctxwatch demo`."""

import json
import os
import random
import uuid
from collections.abc import Iterator

from ctxwatch.core.events import Json, now
from ctxwatch.core.wording import iso_time

_COMPACTS_AT = 167_000
_BYTES_PER_TOKEN = 3
_WORDS = ["order", "cart", "invoice", "total", "customer", "price", "tax", "refund", "stock"]
_FILES = [f"src/{part}/{word}.py" for part in ("api", "models") for word in _WORDS[:7]]
_FAILURE = (
    "Exit code 1\nFAILED tests/test_invoice.py::test_rounding\n"
    "AssertionError: expected 19.99, got 19.989999999999998\n1 failed, 41 passed"
)


class _Agent:
    """Writes Claude Code's format, with token counts that follow from the text."""

    def __init__(self, folder: str, project: str, startup: int, parent: "_Agent | None" = None):
        self._random = random.Random(f"{project} {startup}")
        self.session: str = parent.session if parent else self._id()
        self.context = self._startup = startup
        self._cached = 0
        self._last: str | None = None
        self._envelope: Json = {"sessionId": self.session, "cwd": f"/demo/{project}"}
        self.path = os.path.join(folder, project, f"{self.session}.jsonl")
        if parent:
            self._envelope.update(isSidechain=True, agentId="a1de3c07")
            stem = os.path.join(folder, project, self.session, "subagents", "agent-a1de3c07")
            os.makedirs(os.path.dirname(stem))
            with open(f"{stem}.meta.json", "w", encoding="utf-8") as meta:
                json.dump({"agentType": "Explore"}, meta)
            self.path = f"{stem}.jsonl"
        os.makedirs(os.path.dirname(self.path), exist_ok=True)

    def prompt(self, text: str, ago_ms: int = 0, **extra: object) -> None:
        self._write("user", ago_ms, message={"role": "user", "content": text}, **extra)
        self.context += len(text) // _BYTES_PER_TOKEN

    def call(
        self, tool: str, arguments: Json, result: str, ago_ms: int, failed: bool = False
    ) -> None:
        if self.context > _COMPACTS_AT:
            self._compact(ago_ms)
        call_id, thought = self._id(), self._code(self._random.randint(2, 30))
        blocks = [
            {"type": "thinking", "thinking": thought},
            {"type": "text", "text": f"Next, {tool}."},
            {"type": "tool_use", "id": call_id, "name": tool, "input": arguments},
        ]
        output = len(json.dumps(blocks)) // _BYTES_PER_TOKEN
        usage = {
            "input_tokens": 3,
            "cache_read_input_tokens": self._cached,
            "cache_creation_input_tokens": self.context - self._cached - 3,
            "output_tokens": output,
        }
        model = "claude-sonnet-4-6"
        message = {"id": self._id(), "model": model, "content": blocks, "usage": usage}
        took_ms = self._random.randint(20, 4_000 if tool == "Bash" else 300)
        self._write("assistant", ago_ms + took_ms, message=message, requestedModel=model)
        answer = {
            "type": "tool_result",
            "tool_use_id": call_id,
            "content": result,
            "is_error": failed,
        }
        self._write("user", ago_ms, message={"role": "user", "content": [answer]})
        self._cached = self.context
        self.context += output + len(result) // _BYTES_PER_TOKEN

    def work(self, ago_ms: int = 0) -> None:
        choose = self._random
        path, word = choose.choice(_FILES), choose.choice(_WORDS)
        lines = min(900, int(choose.lognormvariate(4.7, 0.9)))
        tool, arguments, result = choose.choice(
            [
                *[("Read", {"file_path": path}, self._code(lines * 2))] * 2,
                ("Grep", {"pattern": f"def {word}"}, self._code(lines // 3)),
                ("Bash", {"command": f"pytest -q tests/test_{word}.py"}, self._code(lines // 2)),
                (
                    "Edit",
                    {"file_path": path, "new_string": self._code(25)},
                    "The file was updated.",
                ),
            ]
        )
        self.call(tool, arguments, result, ago_ms)

    def _compact(self, ago_ms: int) -> None:
        details = {"trigger": "auto", "preTokens": self.context}
        self._write("system", ago_ms + 5_000, subtype="compact_boundary", compactMetadata=details)
        self.context, self._cached = self._startup, 0
        summary = f"Moving checkout to the new payment API. Edited {', '.join(_FILES[:9])}.\n"
        self.prompt(summary + self._code(150), isCompactSummary=True, ago_ms=ago_ms + 5_000)

    def _code(self, lines: int) -> str:
        words = self._random.choices
        return "\n".join("    {}_{} = {}.{}({})".format(*words(_WORDS, k=5)) for _ in range(lines))

    def _id(self) -> str:
        return str(uuid.UUID(int=self._random.getrandbits(128), version=4))

    def _write(self, kind: str, ago_ms: int, **fields: object) -> None:
        parent, self._last = self._last, self._id()
        at = iso_time(now() - ago_ms)
        record = {"type": kind, "uuid": self._last, "parentUuid": parent, "timestamp": at}
        with open(self.path, "a", encoding="utf-8") as transcript:
            transcript.write(json.dumps({**record, **self._envelope, **fields}) + "\n")


def play(folder: str) -> Iterator[None]:
    """Write a past, and then one more moment at each step: a warning, a loop, a compaction."""
    shop, billing = _Agent(folder, "shop-api", 24_000), _Agent(folder, "billing", 19_000)
    gap_ms = 12_000
    shop.prompt("Move checkout to the new payment API.", ago_ms=62 * gap_ms)
    shop.prompt("Never touch the migrations folder.", ago_ms=61 * gap_ms)
    billing.prompt("Fix the rounding in invoices.", ago_ms=61 * gap_ms)
    for step in range(60, 0, -1):
        if shop.context < 105_000:
            shop.work(step * gap_ms)
        if step % 3 == 0:
            billing.work(step * gap_ms)
    yield
    explore = _Agent(folder, "shop-api", 14_000, shop)
    explore.prompt("Find every caller of the old payment client.")
    steps_after_compaction = 0
    for step in range(200):
        before = shop.context
        shop.work()
        if step < 10:
            explore.work()
        if 4 <= step < 14 and step % 2 == 0:
            billing.call("Bash", {"command": "pytest -x"}, _FAILURE, 0, failed=True)
        steps_after_compaction += bool(steps_after_compaction or shop.context < before)
        yield
        if steps_after_compaction > 6:
            return
