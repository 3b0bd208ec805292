"""What pi's messages hold: text and images, who wrote them, token counts and nested calls."""

from typing import Any

from ctxwatch.core import events as ev
from ctxwatch.core.events import InnerCall, Json, Round
from ctxwatch.core.tokens import image_tokens
from ctxwatch.formats.content_blocks import blocks_of
from ctxwatch.formats.reader import Speech, label_of, split_tagged, tag_of
from ctxwatch.formats.values import amount, count, keyword, mapping, mappings, name, string

TOOL_ACTIONS = {
    "read": ev.READ,
    "grep": ev.SEARCH,
    "find": ev.SEARCH,
    "ls": ev.SEARCH,
    "edit": ev.EDIT,
    "write": ev.EDIT,
    "bash": ev.COMMAND,
    "powershell": ev.COMMAND,
    "subagent": ev.DELEGATE,  # from an extension
}
# What `/skill:name` and `@file` put before the user's words.
_CLIENT_TAGS = ("skill", "file")


def flatten(content: Any) -> tuple[str, int]:
    """The text of a message, and the tokens of its images."""
    texts, media = [], 0
    for block in blocks_of(content):
        if keyword(block.get("type")) == "image":
            data = string(block.get("data"))
            media += image_tokens(data)
            texts.append(f"[image, {len(data) * 3 // 4:,} bytes]")
        else:
            texts.append(string(block.get("text")))
    return "\n".join(texts), media


def speeches_in(prompt: str) -> list[Speech]:
    is_expanded = tag_of(prompt) in _CLIENT_TAGS
    return split_tagged(prompt, _CLIENT_TAGS) if is_expanded else [Speech(ev.USER, prompt)]


def answers_in(result: Json) -> list[Speech]:
    """The user's reply to the `question` extension among pi's examples."""
    details = mapping(result.get("details")) if result.get("toolName") == "question" else {}
    answer, question = string(details.get("answer")), string(details.get("question"))
    return [Speech(ev.USER, answer, question, ev.ANSWER)] if answer else []


def counts_in(usage: Any, model: str | None) -> Round | None:
    """None where there are none, as in a reply that failed. `input` leaves out cached tokens."""
    keys = ("input", "output", "cacheWrite", "cacheRead", "cacheWrite1h")
    fresh, output, written, read, long_lived = (count(mapping(usage).get(key)) for key in keys)
    context = count(fresh + written + read)
    if not context:
        return None
    return Round(
        model=model,
        context_tokens=context,
        output_tokens=output,
        input_tokens=fresh,
        cache_creation_tokens=written,
        cache_read_tokens=read,
        cache_creation_1h_tokens=min(written, long_lived),
    )


def calls_within(result: Json) -> tuple[InnerCall, ...]:
    """Those that a `codemode` script made."""
    return tuple(
        InnerCall(
            name(call.get("id")),
            name(call.get("name")),
            label_of(call.get("arguments")),
            TOOL_ACTIONS.get(name(call.get("name")), ""),
            failed=keyword(call.get("status")) == "error",
            duration_ms=None if (took := amount(call.get("durationMs"))) is None else round(took),
        )
        for call in mappings(mapping(result.get("nestedCalls")).get("calls"))
    )
