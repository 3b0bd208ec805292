"""Who wrote the text that OpenCode keeps under the user's role, and in its tools' results."""

import re

from ctxwatch.core import events as ev
from ctxwatch.core.events import Json
from ctxwatch.formats.reader import Speech, tag_of
from ctxwatch.formats.values import mapping, mappings, name, sequence, string

_REFUSAL = "The user rejected permission to use this specific tool call"
_APPROVAL = r"The plan at .+ has been approved"


def speech_in(part: Json) -> Speech:
    """A text part of a user's message. All that the client adds is marked `synthetic`."""
    text, metadata = string(part.get("text")), mapping(part.get("metadata"))
    if not part.get("synthetic"):
        return Speech(ev.USER, text)
    if comment := string(mapping(metadata.get("opencodeComment")).get("comment")):
        return Speech(ev.USER, text if comment in text else comment)  # on a line, in the app
    if re.match(_APPROVAL, text):
        return Speech(ev.USER, text, action=ev.PLAN)
    if text.startswith("[ctxwatch]"):
        return Speech(ev.INSTRUCTIONS, text, "hook context")
    if (tag := tag_of(text)) == "task":  # one that ran in the background
        return Speech(ev.INSTRUCTIONS, text, "task result", ev.DELEGATE)
    label = "attached file" if tag == "path" else name(metadata.get("kind")) or tag
    return Speech(ev.INSTRUCTIONS, text, label or "note")


def replies_in(tool: str, state: Json, result: str) -> list[Speech]:
    """What the user said within a tool's result."""
    if state.get("status") == "error" and is_refusal(result):
        words = result.partition(" with the following feedback: ")[2]
        return [Speech(ev.USER, words, action=ev.REFUSAL)] if words else []
    if tool != "question":
        return []
    questions = mappings(mapping(state.get("input")).get("questions"))
    answers = sequence(mapping(state.get("metadata")).get("answers"))
    return [
        Speech(ev.USER, words, string(question.get("question")), ev.ANSWER)
        for question, chosen in zip(questions, answers, strict=False)
        if (words := ", ".join(map(string, sequence(chosen))))
    ]


def is_refusal(result: str) -> bool:
    return result.startswith(_REFUSAL)


def report_in(text: str) -> str:
    """A subagent's conclusion, without the client's frame around it."""
    if 'state="running"' in text.partition(">")[0]:
        return ""
    _, opening, rest = text.partition("<task_result>")
    return rest.rpartition("</task_result>")[0].strip() if opening else text
