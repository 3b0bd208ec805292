"""Who wrote the text that Gemini CLI logs under the user's role: much of it is not the user's."""

from ctxwatch.core import events as ev
from ctxwatch.core.events import Json
from ctxwatch.formats.reader import Speech, split_tagged, tag_of
from ctxwatch.formats.value_limit import loads
from ctxwatch.formats.values import mapping, string

# Tools whose result is the user's reply.
ASKING_TOOLS = ("ask_user", "exit_plan_mode")
# The files that a prompt names follow it, from this line to the end of the message.
ATTACHED_FILES = "--- Content from referenced files ---"

_CLIENT_TAGS = ("session_context", "hook_context")
_CLIENT_OPENINGS = {
    "Here is the user's editor context": "editor context",
    "Here is a summary of changes in the user's editor context": "editor context",
    "I ran the following shell command:": "shell command",
    "This is the Gemini CLI. We are setting up the context": "session context",
    "System: ": "note",
    "Background execution update:": "note",
}
_CONTINUATION = "Please continue."
_STEERING = "User steering update:"


def speeches_in(text: str) -> list[Speech]:
    """One part of a user message, split by author."""
    for opening, label in _CLIENT_OPENINGS.items():
        if text.startswith(opening):
            return [Speech(ev.INSTRUCTIONS, text, label)]
    if text == _CONTINUATION:
        return [Speech(ev.INSTRUCTIONS, text, "note")]
    if text.startswith(_STEERING) and "<user_input>" in text:
        before, _, rest = text.partition("<user_input>")
        hint, _, after = rest.rpartition("</user_input>")
        return [Speech(ev.INSTRUCTIONS, before + after, "note"), Speech(ev.USER, hint.strip())]
    prompt, start, files = text.partition(ATTACHED_FILES)
    speeches = split_tagged(prompt, _CLIENT_TAGS) if prompt.strip() else []
    speeches += [Speech(ev.INSTRUCTIONS, start + files, "attached files")] if start else []
    return [each._replace(label=each.label.replace("_", " ")) for each in speeches]


def is_session_context(text: str) -> bool:
    return tag_of(text) == "session_context"


def replies_in(tool: str, result: str) -> list[Speech]:
    """What the user said within the result of a tool that asked them."""
    if tool == "ask_user":
        answers = [string(each) for each in mapping(_object_in(result).get("answers")).values()]
        return [Speech(ev.USER, " | ".join(answers), action=ev.ANSWER)] if any(answers) else []
    if feedback := result.partition("Plan rejected. User feedback: ")[2]:
        words = feedback.partition("\n\nThe plan is stored at")[0]
        return [Speech(ev.USER, words, action=ev.REFUSAL)]
    if path := result.partition("The approved implementation plan is stored at: ")[2]:
        return [Speech(ev.USER, path.partition("\n")[0], action=ev.PLAN)]
    return []


def is_refusal(result: str) -> bool:
    return "[Operation Cancelled]" in result[:100]


def report_in(text: str) -> str:
    """A subagent's conclusion, without the client's frame around it."""
    result = text.partition("\nResult:\n")[2]
    return string(_object_in(result).get("response")) or result


def _object_in(text: str) -> Json:
    try:
        return mapping(loads(text[text.find("{") : text.rfind("}") + 1]))
    except (ValueError, RecursionError):
        return {}
