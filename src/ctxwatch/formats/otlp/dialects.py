"""Reads a span in the GenAI conventions, OpenInference, OpenLLMetry or the AI SDK's own dialect."""

from contextlib import suppress
from typing import Any

from msgspec import Raw

from ctxwatch.core import events as ev
from ctxwatch.core.events import Json, Round
from ctxwatch.formats.model_api.parts import Part, decoded_arguments
from ctxwatch.formats.model_api.requests import decode, encode
from ctxwatch.formats.model_api.usage import messages_request, tier_of
from ctxwatch.formats.otlp import messages
from ctxwatch.formats.otlp.content import NO_CHAIN, Sighting
from ctxwatch.formats.otlp.observation import AGENT, CALL, TOOL, Observation, digest_of, usage_of
from ctxwatch.formats.otlp.span import Span
from ctxwatch.formats.values import mapping, mappings, name, sequence

_OPERATIONS = {
    **dict.fromkeys(("chat", "generate_content", "text_completion", "completion"), CALL),
    "execute_tool": TOOL,
    "invoke_agent": AGENT,
}
_OPENINFERENCE_KINDS = {"LLM": CALL, "TOOL": TOOL, "AGENT": AGENT}
_DETAILS_EVENT = "gen_ai.client.inference.operation.details"

# The names that each figure goes by, the conventions' own first.
_CONVERSATION = (
    "gen_ai.conversation.id",
    "session.id",
    "traceloop.association.properties.thread_id",
    "traceloop.association.properties.session_id",
    "ai.telemetry.metadata.sessionId",
)
_AGENT_NAME = (
    "gen_ai.agent.name",
    "agent.name",
    "traceloop.association.properties.lc_agent_name",
    "ai.telemetry.functionId",
)
_MODEL = ("gen_ai.response.model", "llm.model_name", "gen_ai.request.model", "ai.model.id")
_INPUT = (
    "gen_ai.usage.input_tokens",
    "llm.token_count.prompt",
    "gen_ai.usage.prompt_tokens",
    "ai.usage.inputTokens",
    "ai.usage.promptTokens",
)
_OUTPUT = (
    "gen_ai.usage.output_tokens",
    "llm.token_count.completion",
    "gen_ai.usage.completion_tokens",
    "ai.usage.outputTokens",
    "ai.usage.completionTokens",
)
_CACHE_READ = (
    "gen_ai.usage.cache_read.input_tokens",
    "llm.token_count.prompt_details.cache_read",
    "gen_ai.usage.cache_read_input_tokens",
    "ai.usage.cachedInputTokens",
)
_CACHE_WRITE = (
    "gen_ai.usage.cache_creation.input_tokens",
    "gen_ai.usage.cache_write.input_tokens",
    "llm.token_count.prompt_details.cache_write",
    "gen_ai.usage.cache_creation_input_tokens",
    "ai.usage.inputTokenDetails.cacheWriteTokens",
)


class Dialect:
    """How a client's own telemetry is read."""

    def claims(self, span: Span) -> bool:
        raise NotImplementedError

    def read(self, span: Span) -> list[Sighting]:
        raise NotImplementedError

    def action_of(self, tool: str) -> str:
        """What a call of this tool does: see `Item.action`."""
        return ""


def read_span(span: Span) -> list[Sighting]:
    """Nothing for a log record that is no call. Any span may turn out to be a call's ancestor."""
    kind = _kind_of(span)
    if span.is_log and kind != CALL:
        return []
    own = Observation(span.id, span.start, span.end, kind, span.trace, span.parent)
    sighting, metadata = Sighting(own), _json_in(span, "metadata")
    own.conversation = span.text(*_CONVERSATION)
    own.agent = span.text(*_AGENT_NAME) or name(metadata.get("lc_agent_name"))
    if kind == CALL or own.conversation:
        own.service = name(span.resource.get("service.name"))
    if kind == CALL:
        _read_call(span, sighting)
    elif kind == TOOL:
        _read_tool(span, sighting)
    return [sighting]


def _kind_of(span: Span) -> str:
    """Only a model call's own span is a call: its ancestors hold sums under the same names."""
    if kind := _OPENINFERENCE_KINDS.get(span.text("openinference.span.kind")):
        return kind
    if operation := span.text("gen_ai.operation.name", "llm.request.type"):
        return _OPERATIONS.get(operation, "")
    if operation := span.text("ai.operationId"):
        if operation.endswith((".doGenerate", ".doStream")):
            return CALL
        if operation == "ai.toolCall":
            return TOOL
        return AGENT if operation.endswith(("Text", "Object")) else ""
    # Before the conventions named operations, and in hand-written spans.
    is_unnamed_call = span.count(*_INPUT) and span.count(*_OUTPUT) and span.text(*_MODEL)
    return CALL if is_unnamed_call and "openinference.span.kind" not in span.attributes else ""


def _read_call(span: Span, sighting: Sighting) -> None:
    for event in span.events:
        if event.name == _DETAILS_EVENT:
            span = span._replace(attributes=event.attributes | span.attributes)
    call, resource = sighting.observation, span.resource
    call.usage = _usage_in(span)
    if span.failed and not call.usage:  # nothing entered the window, and it is tried again or not
        call.kind = ""
        return
    call.scope = name(span.scope) + (" log" if span.is_log else "")
    call.process = digest_of(ascii(resource.get("service.instance.id")), call.service)
    call.cwd = name(resource.get("process.working_directory"))
    call.model = span.text(*_MODEL)
    call.response_id = span.text("gen_ai.response.id", "ai.response.id") or _id_in_output(span)
    call.parent_conversation = span.text("pydantic_ai.root_conversation_id")
    call.is_compacted = span.attributes.get("gen_ai.conversation.compacted") is True
    call.gap = _read_content(span, sighting)
    if not call.usage:
        call.gap = ev.DROPPED_ATTRIBUTES if span.dropped else ev.NO_USAGE


def _usage_in(span: Span) -> Round | None:
    # Version 5 of the AI SDK leaves Anthropic's cache out of every count but the provider's own.
    told = mapping(
        mapping(_json_in(span, "ai.response.providerMetadata").get("anthropic")).get("usage")
    )
    with suppress(ValueError):
        if told and (request := messages_request(told, "", 0, None)):
            billed = request.rounds()[0]
            return billed._replace(output_tokens=span.count(*_OUTPUT) or billed.output_tokens)
    tier = tier_of(span.text("openai.response.service_tier", "gen_ai.openai.response.service_tier"))
    counts = (span.count(*keys) for keys in (_INPUT, _OUTPUT, _CACHE_READ, _CACHE_WRITE))
    context, output, read, written = counts
    return usage_of(context, output, read, written, tier)


def _id_in_output(span: Span) -> str:
    """OpenInference has it only within the provider's response, or LangChain's."""
    output = _json_in(span, "output.value")
    for generations in sequence(output.get("generations"))[:1]:
        for generation in mappings(generations)[:1]:
            message = mapping(mapping(generation.get("message")).get("kwargs"))
            output = mapping(message.get("response_metadata"))
    return name(output.get("id"))


def _read_content(span: Span, sighting: Sighting) -> str:
    """Returns what kept it from being read whole, if anything did."""
    gap, preamble, history = "", NO_CHAIN, NO_CHAIN
    try:
        if sent := _history_in(span):
            system = span.attributes.get("gen_ai.system_instructions")
            preamble, history = messages.chains(system, _tools_in(span), sent)
        elif sent is None:
            gap = ev.DROPPED_ATTRIBUTES
            sighting.set_added(_since_last_reply(span))
    except (ValueError, RecursionError):
        gap = ev.CUT_VALUES
    try:
        reply = _reply_in(span)
    except (ValueError, RecursionError):
        gap, reply = ev.CUT_VALUES, []
    sighting.set_call(preamble, history, reply)
    return gap


def _history_in(span: Span) -> list[Raw] | None:
    """None if the limit on attributes has taken some of it."""
    attributes = span.attributes
    if listed := attributes.get("gen_ai.input.messages") or attributes.get("ai.prompt.messages"):
        return messages.entries(listed)
    flat = _flat(attributes, "llm.input_messages.", "gen_ai.prompt.")
    # Python's SDK drops the first attributes, and JavaScript's the last.
    if span.dropped and flat:
        has_start = any(key.endswith("role") for key in flat.get(0, ()))
        if not has_start or not _flat(attributes, "llm.output_messages.", "gen_ai.completion."):
            return None
    return list(map(encode, flat.values()))


def _since_last_reply(span: Span) -> list[Part]:
    """Of a history that has lost its start. One that has lost its end gives nothing."""
    flat = _flat(span.attributes, "llm.input_messages.", "gen_ai.prompt.")
    if not _flat(span.attributes, "llm.output_messages.", "gen_ai.completion."):
        return []
    added: list[Part] = []
    for message in reversed(flat.values()):
        parts = messages.parts_of(message)
        if any(part.kind in ev.MODEL_OUTPUT for part in parts):
            return added
        added[:0] = parts
    return []


def _reply_in(span: Span) -> list[Part]:
    attributes = span.attributes
    if listed := attributes.get("gen_ai.output.messages"):
        return messages.reply_in(map(decode, messages.entries(listed)))
    if "ai.operationId" in attributes:
        calls = map(decode, messages.entries(attributes.get("ai.response.toolCalls")))
        words = attributes.get("ai.response.text") or attributes.get("ai.response.object")
        blocks = [
            {"type": "reasoning", "text": attributes.get("ai.response.reasoning")},
            {"type": "text", "text": words},
            *({**mapping(call), "type": "tool-call"} for call in calls),
        ]
        return messages.parts_of({"role": "assistant", "parts": blocks})
    flat = _flat(attributes, "llm.output_messages.", "gen_ai.completion.")
    return messages.reply_in({"message.role": "assistant", **each} for each in flat.values())


def _tools_in(span: Span) -> Any:
    attributes = span.attributes
    if listed := attributes.get("gen_ai.tool.definitions") or attributes.get("ai.prompt.tools"):
        return listed
    flat = _flat(attributes, "llm.tools.", "llm.request.functions.")
    return [each.get("tool.json_schema", each) for each in flat.values()]


def _read_tool(span: Span, sighting: Sighting) -> None:
    values = span.attributes
    tool = span.text("gen_ai.tool.name", "ai.toolCall.name", "tool.name") or name(span.name)
    call_id = span.text("gen_ai.tool.call.id", "ai.toolCall.id") or span.id[-16:]
    arguments = values.get("gen_ai.tool.call.arguments", values.get("ai.toolCall.args"))
    result = values.get("gen_ai.tool.call.result", values.get("ai.toolCall.result"))
    failed = span.failed or "error.type" in values
    sighting.add_part(Part(ev.TOOL_INPUTS, messages.as_text(arguments), tool, call_id))
    sighting.add_part(Part(ev.TOOL_RESULTS, messages.as_text(result), "", call_id, failed=failed))


def _flat(attributes: Json, prefix: str, older_prefix: str) -> dict[int, Json]:
    return messages.numbered(attributes, prefix) or messages.numbered(attributes, older_prefix)


def _json_in(span: Span, key: str) -> Json:
    return mapping(decoded_arguments(span.attributes.get(key)))
