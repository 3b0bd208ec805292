"""Who wrote the text in Copilot CLI's prompts and tool results: much of it is not the user's."""

import re

from ctxwatch.core import events as ev
from ctxwatch.core.events import Json
from ctxwatch.formats.reader import Speech, tag_of
from ctxwatch.formats.values import name, string

ASKING_TOOLS = ("ask_user", "exit_plan_mode")
REFUSED = "The user rejected this tool call"
HOOK_LABEL = "hook context"

_AFTER_TOOL = '" succeeded. Additional guidance from postToolUse hooks:\n'
_TIME_END, _REMINDER = "</current_datetime>", "<system_reminder>"
_ANSWER_OPENINGS = ("User responded:", "User selected:")
_FEEDBACK = "User feedback:"


def speeches_in(message: Json, *, is_subagent: bool) -> tuple[Speech, list[Speech]]:
    """A message under the user's role, and what the client sent with it."""
    typed, source = string(message.get("content")), name(message.get("source"))
    time, end, sent = string(message.get("transformedContent")).partition(_TIME_END)
    time, sent = (
        (time + end, sent) if tag_of(time) == "current_datetime" else ("", time + end + sent)
    )
    # Each reminder apart, so that a handoff is an item of its own.
    pieces = [time, *re.split(f"(?={_REMINDER})", sent.replace(typed, "", 1))]
    added = [
        Speech(
            ev.INSTRUCTIONS, piece.strip(), tag_of(piece).replace("_", " ") or "attached context"
        )
        for piece in pieces
        if piece.strip()
    ]
    # To a subagent, its parent stands in for the user.
    is_users = source in ("", "user") or (is_subagent and source.startswith("agent-"))
    if is_users and not message.get("isAutopilotContinuation"):
        return Speech(ev.USER, typed), added
    return Speech(ev.INSTRUCTIONS, typed, source.partition("-")[0] or "autopilot"), added


def without_hook_text(result: str) -> tuple[str, str]:
    """A tool's own result, and what hooks have appended to it."""
    head, found, added = result.rpartition(_AFTER_TOOL)
    own, opening, tool = head.rpartition('\n\nTool "')
    return (own, added) if found and opening and "\n" not in tool else (result, "")


def replies_in(tool: str, result: str, *, failed: bool) -> list[Speech]:
    """What the user said within a result: on refusing a call, or to a tool that asked them."""
    is_refusal = failed and result.startswith(REFUSED)
    if is_refusal or (tool == "exit_plan_mode" and result.startswith("Plan not approved")):
        feedback = result.partition(_FEEDBACK)[2].strip()
        return [Speech(ev.USER, feedback, action=ev.REFUSAL)] if feedback else []
    if tool == "exit_plan_mode" and result.startswith("Plan approved"):
        return [Speech(ev.USER, "Plan approved", action=ev.APPROVAL)]
    if tool == "ask_user" and result.startswith(_ANSWER_OPENINGS):
        return [Speech(ev.USER, result.partition(":")[2].strip(), action=ev.ANSWER)]
    return []


def report_in(text: str) -> str:
    """A subagent's conclusion. One that runs in the background has none yet."""
    return "" if text.startswith("Agent started in background") else text
