"""Codex's OpenTelemetry log events. Its spans name no conversation, and add nothing to them."""

from ctxwatch.clients.codex.tools import TOOL_ACTIONS
from ctxwatch.core import events as ev
from ctxwatch.formats.model_api.parts import Part
from ctxwatch.formats.otlp.content import Sighting
from ctxwatch.formats.otlp.dialects import Dialect
from ctxwatch.formats.otlp.messages import as_text
from ctxwatch.formats.otlp.observation import CALL, TOOL, WORDS, Observation, usage_of
from ctxwatch.formats.otlp.span import Span
from ctxwatch.formats.values import name, string

_KINDS = {"codex.sse_event": CALL, "codex.tool_result": TOOL, "codex.user_prompt": WORDS}
_COUNTS = ("input", "output", "cached", "cache_write")
_INNER_CALL = "exec-"  # made by a script, whose own result is what enters the window
_WITHHELD = "[REDACTED]"


class CodexTelemetry(Dialect):
    def claims(self, span: Span) -> bool:
        if span.is_log:
            return span.name.startswith("codex.")
        is_rust = span.resource.get("telemetry.sdk.language") == "rust"
        return is_rust and name(span.resource.get("service.name")).startswith("codex")

    def action_of(self, tool: str) -> str:
        return TOOL_ACTIONS.get(tool, "")

    def read(self, span: Span) -> list[Sighting]:
        kind, thread = _KINDS.get(span.name), span.text("conversation.id")
        if not span.is_log or not kind or not thread:
            return []
        seen = Observation(span.id, span.end, span.end, kind, client="codex")
        seen.conversation = seen.run = thread
        sighting, values = Sighting(seen), span.attributes
        if kind == CALL:
            context, output, read, written = (span.count(f"{n}_token_count") for n in _COUNTS)
            seen.usage = usage_of(context, output, read, written)
            seen.model, seen.version = span.text("model"), span.text("app.version")
            # No event tells of a compaction, and nothing else makes its window fall by much.
            seen.is_compacted = seen.may_follow_summariser = True
            return [sighting] if seen.usage else []  # the stream's other events have no counts
        if kind == WORDS:
            text = string(values.get("prompt"))
            prompt = Part(ev.USER, "" if text == _WITHHELD else text)
            return [sighting.add_part(prompt, span.count("prompt_length"))]
        seen.start = max(0, span.end - 1000 * span.count("duration_ms"))
        tool, call_id = span.text("tool_name"), span.text("call_id") or span.id
        if call_id.startswith(_INNER_CALL):
            return []
        failed = values.get("success") in (False, "false")
        sighting.add_part(Part(ev.TOOL_INPUTS, as_text(values.get("arguments")), tool, call_id))
        result = Part(ev.TOOL_RESULTS, string(values.get("output")), "", call_id, failed=failed)
        return [sighting.add_part(result)]
