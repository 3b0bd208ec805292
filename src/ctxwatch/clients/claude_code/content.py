"""What Claude Code's tools and attachments put before the model."""

from typing import Any

from ctxwatch.core import events as ev
from ctxwatch.core.events import Json
from ctxwatch.formats.content_blocks import flatten
from ctxwatch.formats.values import compact_json, keyword, mapping, mappings, name, sequence

TOOL_ACTIONS = {
    "Read": ev.READ,
    "NotebookRead": ev.READ,
    "Grep": ev.SEARCH,
    "Glob": ev.SEARCH,
    "LS": ev.SEARCH,
    "Edit": ev.EDIT,
    "MultiEdit": ev.EDIT,
    "Write": ev.EDIT,
    "NotebookEdit": ev.EDIT,
    "Bash": ev.COMMAND,
    "PowerShell": ev.COMMAND,
    "BashOutput": ev.POLL,
    "TaskOutput": ev.POLL,
    "TaskList": ev.POLL,
    "TaskGet": ev.POLL,
    "ListAgents": ev.POLL,
    "Monitor": ev.POLL,
    "ScheduleWakeup": ev.POLL,
    "Sleep": ev.POLL,
    "Task": ev.DELEGATE,
    "Agent": ev.DELEGATE,
    "ExitPlanMode": ev.PLAN,
}
USUAL_DEFINITION_TOKENS = 700
# Where attachments hold their text in versions that do not log it as rendered.
_ATTACHMENT_FIELDS = ("addedLines", "addedBlocks", "content", "snippet", "prompt", "text")
_UNSENT_ATTACHMENTS = frozenset(
    ("hook_system_message", "hook_error_during_execution", "hook_non_blocking_error")
)
# The hooks whose plain output reaches the model.
_HEARD_HOOKS = ("sessionstart", "userpromptsubmit")


def queued_prompt(attachment: Json) -> str:
    """What was sent to the agent in the middle of a turn, if the attachment holds that."""
    is_prompt = keyword(attachment.get("commandMode")) in ("", "prompt")
    is_queued = keyword(attachment.get("type")) == "queued_command"
    return flatten(attachment.get("prompt"))[0] if is_queued and is_prompt else ""


def attachment_text(record: Json) -> tuple[str, str]:
    """The label and text of an attachment; no text if the model did not get it."""
    attachment = mapping(record.get("attachment"))
    kind = name(attachment.get("type")).lower()
    label = name(attachment.get("filename") or attachment.get("path")) or kind.replace("_", " ")
    if "rendered" in record:
        parts = [flatten(part.get("content"))[0] for part in mappings(record["rendered"])]
    elif kind in _UNSENT_ATTACHMENTS or (
        kind == "hook_success" and keyword(attachment.get("hookEvent")) not in _HEARD_HOOKS
    ):
        parts = []
    else:
        parts = [text for key in _ATTACHMENT_FIELDS for text in _texts(attachment.get(key))]
    return label, "\n".join(parts)


def _texts(value: Any) -> list[str]:
    if type(value) is str:
        return [value] if value else []
    if type(value) is dict:  # a file, a memory file or a to-do
        inner = value.get("file") or value.get("content") or value.get("subject")
        return _texts(inner or value.get("text"))
    return [text for each in sequence(value) for text in _texts(each)]


def tool_definitions(tools: Any) -> dict[str, str]:
    return {
        name(tool.get("name")): compact_json(tool.get("schema") or tool)
        for tool in mappings(tools)
        if tool.get("name") != "DeferredToolPlaceholder"
    }
