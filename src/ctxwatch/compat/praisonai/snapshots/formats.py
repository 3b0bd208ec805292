"""A snapshot with its secrets masked, as text for people and as JSON."""

import json
import os
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import takewhile
from typing import Any

from ctxwatch.compat.praisonai.snapshots.assemble import plain_arguments, plain_messages
from ctxwatch.compat.praisonai.snapshots.ignore import IgnoredFiles
from ctxwatch.compat.praisonai.snapshots.models import ContextSnapshot, Format
from ctxwatch.core import events as ev
from ctxwatch.core.events import Json
from ctxwatch.core.settings import load_settings
from ctxwatch.core.wording import Redact, one_line, printable_lines
from ctxwatch.formats.model_api.parts import Part, decoded_arguments, is_system, parts_of, result_in
from ctxwatch.formats.plain import plain
from ctxwatch.formats.values import compact_json, string
from ctxwatch.redact import REDACTED, Redactor

_WIDTH = 80
_ROWS = {
    "system_prompt": "System Prompt",
    "rules": "Rules",
    "skills": "Skills",
    "memory": "Memory",
    "tools_schema": "Tool Schemas",
    "history": "History",
    "tool_outputs": "Tool Outputs",
}
_CONTENTS = ("system_prompt", "rules", "skills", "memory", "tools_schema")
_NAMES = {"Timestamp": "timestamp", "Session ID": "session_id", "Agent": "agent_name"}
_LIMITS = {
    "Model Limit": "model_limit",
    "Output Reserve": "output_reserve",
    "Usable Budget": "usable",
}
# The keys of the APIs' own envelopes, which say nothing about their values.
_PLAIN_KEYS = frozenset(("", "content", "id", "name", "output", "role", "text", "type"))
_redactor_of = lru_cache(maxsize=4)(Redactor)


def format_human_snapshot(snapshot: ContextSnapshot, redact: bool = True) -> str:
    return as_text(document_of(snapshot, redact))


def format_json_snapshot(snapshot: ContextSnapshot, redact: bool = True) -> str:
    return as_json(document_of(snapshot, redact))


def render(document: Json, format: Format) -> str:
    return (as_json if format == "json" else as_text)(document) + "\n"


def document_of(snapshot: ContextSnapshot, redact: bool, cwd: str | None = None) -> Json:
    """All that either format shows, as it may be shown. `cwd` is where the ignore files lie."""
    document = plain(snapshot.to_dict())
    if document["ledger"] and snapshot.ledger:  # PraisonAI's own has no total
        document["ledger"]["total"] = snapshot.ledger.total
    for segment in _CONTENTS:
        if content := getattr(snapshot, f"{segment}_content"):
            document[segment] = plain(decoded_arguments(content))
    messages = plain_messages(snapshot.history_content)
    document["history"] = IgnoredFiles(cwd or os.getcwd()).leave_out(messages)
    if redact:
        mask = redactor()
        document = {key: redact_nested(value, mask) for key, value in document.items()}
    return {**document, "messages": document["history"]}


def as_json(document: Json) -> str:
    # ASCII, so that neither a terminal nor an encoding can touch it.
    return json.dumps(document, indent=2)


def as_text(document: Json) -> str:
    lines = [*_heading("PRAISONAI CONTEXT SNAPSHOT", "=")]
    for title, key in {**_NAMES, "Model": "model_name"}.items():
        lines.append(f"{title}: {one_line(str(document[key]))}")
    if budget := document["budget"]:
        lines += [f"{title}: {budget[key]:,} tokens" for title, key in _LIMITS.items()]
    lines += _section("TOKEN LEDGER", ledger_table(document))
    lines += _section("WARNINGS", [f"⚠ {warning}" for warning in document["warnings"]])
    for segment in _CONTENTS:
        content = document.get(segment, [])
        entries = content if type(content) is list else [content]
        texts = [each if type(each) is str else compact_json(each) for each in entries]
        lines += _section(_ROWS[segment].upper(), texts)
    history = document["history"]
    # The system prompt is turn 0, so that the first thing said is always turn 1.
    opening = len(list(takewhile(is_system, history)))
    turns = [_turn(max(0, index + 1 - opening), each) for index, each in enumerate(history)]
    title = f"CONVERSATION HISTORY ({len(history) - opening} turns)"
    lines += _section(title, ["\n\n".join(turns)] if turns else [])
    lines += ["", *_heading("END CONTEXT SNAPSHOT", "=")]
    return printable_lines("\n".join(lines))


def ledger_table(document: Json) -> list[str]:
    ledger, budget = document["ledger"], document["budget"]
    if not ledger:
        return []
    allowed = {**budget, "history": budget["history_budget"]} if budget else {}
    rows = _ROWS | ({"buffer": "Buffer"} if ledger["buffer"] else {})
    rule = "-+-".join("-" * width for width in (20, 10, 10, 8))
    return [
        f"{'Component':<20} | {'Tokens':>10} | {'Budget':>10} | {'% Used':>8}",
        rule,
        *(_row(title, ledger[key], allowed.get(key, 0)) for key, title in rows.items()),
        rule,
        _row("TOTAL", ledger["total"], allowed.get("usable", 0)),
        "The provider counted the total; its split is estimated."
        if document.get("measured")
        else "These figures are estimates.",
    ]


def _row(title: str, tokens: int, budget: int) -> str:
    percent = 100 * tokens / budget if budget > 0 else 0
    used = "<0.1%" if 0 < percent < 0.1 else f"{percent:.{2 if percent < 1 else 1}f}%"
    return f"{title:<20} | {tokens:>10,} | {budget:>10,} | {used:>8}"


def _heading(title: str, rule: str) -> tuple[str, str, str]:
    return rule * _WIDTH, title, rule * _WIDTH


def _section(title: str, lines: list[str]) -> Iterable[str]:
    return ["", *_heading(title, "-"), *lines] if lines else []


def _turn(number: int, message: Json) -> str:
    role = string(message.get("role")) or ("tool" if result_in(message) else "assistant")
    text = "\n".join(line for part in parts_of(message) for line in _lines_of(part, role))
    return f"[Turn {number}] {one_line(role).upper()}: {text}"


def _lines_of(part: Part, role: str) -> Iterator[str]:
    if part.kind == ev.TOOL_INPUTS:
        yield f"[call {part.tool}] {part.text}"
    elif part.kind == ev.THINKING:
        yield f"[thinking] {part.text}"
    elif part.kind == ev.TOOL_RESULTS and role == "user" and not part.failed:
        yield f"[result] {part.text}"
    else:
        yield f"[failed] {part.text}" if part.failed else part.text


def redactor() -> Redact:
    """With the patterns in the user's settings."""
    return _redactor_of(load_settings().redact_patterns)


def redact_sensitive(text: str) -> str:
    """The text with `[REDACTED]` in place of each secret."""
    return redactor()(text) if text else text


def redact_nested(value: Any, redact: Redact, key: str = "") -> Any:
    """A value is judged with its key, which alone tells that "hunter2" is a password."""
    if type(value) is dict:
        return {
            name if name in _PLAIN_KEYS else redact(name): redact_nested(each, redact, name)
            for name, each in value.items()
        }
    if type(value) is list:
        return [redact_nested(each, redact, key) for each in value]
    if type(value) is str:
        if key == "arguments" and (decoded := plain_arguments(value)) is not value:
            cleaned = redact_nested(decoded, redact)
            return value if cleaned == decoded else compact_json(cleaned)
        value = redact(value)
    elif type(value) is not int:
        return value
    if key in _PLAIN_KEYS or (masked := redact(pair := compact_json({key: value}))) == pair:
        return value
    try:
        return next(iter(json.loads(masked).values()))
    except ValueError:
        return REDACTED
