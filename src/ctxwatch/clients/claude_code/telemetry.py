"""Claude Code's OpenTelemetry: log events, and spans that report the same calls with less."""

from ctxwatch.clients.claude_code.content import TOOL_ACTIONS
from ctxwatch.core import events as ev
from ctxwatch.core.events import Round
from ctxwatch.formats.model_api.parts import Part
from ctxwatch.formats.model_api.usage import tier_of
from ctxwatch.formats.otlp import observation as kinds
from ctxwatch.formats.otlp.content import Sighting
from ctxwatch.formats.otlp.dialects import Dialect
from ctxwatch.formats.otlp.messages import as_text
from ctxwatch.formats.otlp.observation import Observation
from ctxwatch.formats.otlp.span import Span
from ctxwatch.formats.values import name, string

_KINDS = {
    "api_request": kinds.CALL,
    "llm_request": kinds.CALL,
    "tool_result": kinds.TOOL,
    "tool": kinds.TOOL,
    "user_prompt": kinds.WORDS,
    "assistant_response": kinds.WORDS,
    "compaction": kinds.COMPACTION,
    "subagent_completed": kinds.END,
}
_SUMMARISER = "compact"
# A call from any other source, as for a title or a web page, has a window of its own.
_CONVERSATION_SOURCES = ("repl_main_thread", "sdk", "agent", _SUMMARISER)
_WITHHELD = "<REDACTED>"


class ClaudeTelemetry(Dialect):
    def claims(self, span: Span) -> bool:
        return span.scope.startswith("com.anthropic.claude_code")

    def action_of(self, tool: str) -> str:
        return TOOL_ACTIONS.get(tool, "")

    def read(self, span: Span) -> list[Sighting]:
        event, session = span.name.removeprefix("claude_code."), span.text("session.id")
        kind, source = _KINDS.get(event), span.text("query_source", "query_source_safe")
        has_failed = span.attributes.get("success") in (False, "false")
        if not kind or not session or (has_failed and kind != kinds.TOOL):
            return []
        start = span.end - 1000 * span.count("duration_ms") if span.is_log else span.start
        seen = Observation(span.id, max(0, start), span.end, kind, client="claude-code")
        agent = span.text("agent_id")
        seen.conversation, seen.run = session, f"{session}:{agent}" if agent else session
        seen.scope, seen.rank = span.scope, int(span.is_log)
        seen.response_id = span.text("request_id")
        if source and not source.startswith(_CONVERSATION_SOURCES):
            seen.run, seen.agent = f"{session}:{source}", source
        sighting = Sighting(seen)
        if kind == kinds.CALL:
            _read_call(span, seen, source)
        elif kind == kinds.TOOL:
            _read_tool(span, sighting, has_failed)
        elif kind == kinds.WORDS and source != _SUMMARISER:
            key, author = (
                ("prompt", ev.USER) if event == "user_prompt" else ("response", ev.ASSISTANT)
            )
            text = string(span.attributes.get(key))
            part = Part(author, "" if text == _WITHHELD else text)
            sighting.add_part(part, span.count(f"{key}_length"))
        elif kind == kinds.COMPACTION:
            seen.trigger = span.text("trigger")
            seen.tokens_before, seen.tokens_after = (
                span.count("pre_tokens"),
                span.count("post_tokens"),
            )
        return [sighting]


def _read_call(span: Span, call: Observation, source: str) -> None:
    """The bare `input_tokens` leaves out the cache."""
    fresh, output = span.count("input_tokens"), span.count("output_tokens")
    written, read = span.count("cache_creation_tokens"), span.count("cache_read_tokens")
    long_lived, speed = span.count("cache_creation_1h_tokens"), span.text("speed")
    tier = "" if speed == "normal" else tier_of(speed)
    if context := fresh + written + read:
        call.usage = Round(
            model=None,
            context_tokens=context,
            output_tokens=output,
            input_tokens=fresh,
            cache_creation_tokens=written,
            cache_read_tokens=read,
            cache_creation_1h_tokens=long_lived,
            tier=tier,
        )
    call.model, call.version = span.text("model"), name(span.resource.get("service.version"))
    call.window = span.count("context_window_size")
    call.is_summariser = source == _SUMMARISER
    if call.run != call.conversation:
        call.agent = call.agent or span.text("agent.name") or source.rpartition(".")[2]


def _read_tool(span: Span, sighting: Sighting, has_failed: bool) -> None:
    tool, call_id = span.text("tool_name"), span.text("tool_use_id") or span.id[-16:]
    call = Part(ev.TOOL_INPUTS, as_text(span.attributes.get("tool_input")), tool, call_id)
    result = Part(ev.TOOL_RESULTS, "", "", call_id, failed=has_failed)
    for part, key in ((call, "tool_input_size_bytes"), (result, "tool_result_size_bytes")):
        sighting.add_part(part, span.count(key) if key in span.attributes else None)
