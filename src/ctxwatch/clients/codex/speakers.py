"""Who wrote the text that Codex logs under the user's role: much of it is not the user's."""

from ctxwatch.clients.codex.tools import parse_arguments
from ctxwatch.core import events as ev
from ctxwatch.formats.reader import Speech, tag_of
from ctxwatch.formats.values import mapping, names, string

ASKING_TOOL = "request_user_input"

_CLIENT_TAGS = frozenset(
    (
        "/image",
        "INSTRUCTIONS",
        "agent_message_board_notification",
        "codex_delegation",
        "codex_internal_context",
        "context_window_reminder",
        "current_time_reminder",
        "environment_context",
        "goal_context",
        "heartbeat",
        "hook_prompt",
        "ide_selection",
        "image",
        "image_resize_notice",
        "recommended_plugins",
        "skill",
        "subagent_notification",
        "turn_aborted",
        "user_action",
        "user_instructions",
        "user_shell_command",
    )
)
_CLIENT_OPENINGS = {
    "# AGENTS.md": "AGENTS.md",
    "Continue working toward the active thread goal": "goal",
    "Warning: apply_patch was requested via": "warning",
    "Another language model started to solve this problem": "summary",
}
# The IDE extension and the desktop app put open files and selections before this heading.
_REQUEST_HEADING = "## My request for Codex:"
_APPROVAL = "Implement the plan."


def speeches_in(role: str, text: str, content_kind: str) -> list[Speech]:
    """One block of a message, split by author. Newer versions log each block's `content_kind`."""
    if role == "assistant":
        return [Speech(ev.ASSISTANT, text, action=ev.PLAN if "<proposed_plan>" in text else "")]
    for opening, label in _CLIENT_OPENINGS.items():
        if text.startswith(opening):
            return [Speech(ev.INSTRUCTIONS, text, label)]
    tag = tag_of(text)
    is_clients = content_kind not in ("", "unknown") and not content_kind.startswith("user.")
    if role != "user" or is_clients or tag in _CLIENT_TAGS:
        action = ev.DELEGATE if tag == "subagent_notification" else ""
        return [Speech(ev.INSTRUCTIONS, text, tag.replace("_", " "), action)]
    context, heading, request = text.partition(_REQUEST_HEADING)
    if heading:
        attached = Speech(ev.INSTRUCTIONS, context + heading, "attached context")
        return [attached, Speech(ev.USER, request.strip())]
    return [Speech(ev.USER, text, action=ev.APPROVAL if text.strip() == _APPROVAL else "")]


def answers_in(result: str) -> list[Speech]:
    """The result of the asking tool: `{"answers": {id: {"answers": [label, note]}}}`."""
    by_question = mapping(mapping(parse_arguments(result)).get("answers")).values()
    answers = [
        ", ".join(word.removeprefix("user_note: ") for word in names(mapping(each).get("answers")))
        for each in by_question
    ]
    return [Speech(ev.USER, " | ".join(answers), action=ev.ANSWER)] if any(answers) else []


def is_refusal(result: str) -> bool:
    status = result[:200].partition("Output:")[0]
    return "rejected by user" in status or "aborted by user" in status


def report_in(text: str) -> str:
    """A subagent's conclusion, without the client's frame around it."""
    if text.startswith("Message Type:"):
        return text.partition("\nPayload:\n")[2]
    notification = text.partition("<subagent_notification>")[2].partition("</subagent_")[0]
    return string(mapping(mapping(parse_arguments(notification)).get("status")).get("completed"))
