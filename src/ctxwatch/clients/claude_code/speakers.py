"""Who wrote the text that Claude Code logs under the user's role: much of it is not the user's."""

import re

from ctxwatch.core import events as ev
from ctxwatch.core.events import Json
from ctxwatch.formats.reader import Speech, split_tagged, tag_of
from ctxwatch.formats.values import mapping, name

# Tools whose result is the user's reply.
ASKING_TOOLS = ("AskUserQuestion", "ExitPlanMode")

_CLIENT_TAGS = (
    "bash-input",
    "bash-stderr",
    "bash-stdout",
    "channel",
    "ide_diagnostics",
    "ide_opened_file",
    "ide_selection",
    "local-command-caveat",
    "local-command-stderr",
    "local-command-stdout",
    "system-reminder",
    "task-notification",
    "teammate-message",
    "user-prompt-submit-hook",
)
_REPORT_TAGS = ("task-notification", "teammate-message")
_COMMAND_TAGS = ("command-name", "command-message")
_HOOK_FEEDBACK = r"\w{1,30} hook feedback:"
# Opens a fresh conversation when the user approves a plan and clears the context.
_PLAN_PROMPT = "Implement the following plan:"
_AFTER_PLAN_PROMPT = "If you need specific details from before exiting plan mode"
_REFUSALS = ("The user doesn't want to", "[Request interrupted by user")
_ANSWER = r'(?s)"(.{1,2000}?)"="(.*?)(?:, (?="(?:(?!", ").){1,2000}?"=")|\Z)'


def speeches_in(record: Json, text: str) -> list[Speech]:
    """One block of a user record, split by author."""
    if record.get("isCompactSummary"):
        return [Speech(ev.SUMMARY, text)]
    tag = tag_of(text)
    if tag in _COMMAND_TAGS:
        return [_slash_command(tag, text)]
    if label := _client_label(record, text):
        is_report = tag in _REPORT_TAGS or label in _REPORT_TAGS
        return [Speech(ev.INSTRUCTIONS, text, label, ev.DELEGATE if is_report else "")]
    if text.startswith(_PLAN_PROMPT):
        plan, start, rest = text.partition(_AFTER_PLAN_PROMPT)
        after = [Speech(ev.INSTRUCTIONS, start + rest, "note")] if start else []
        return [Speech(ev.USER, plan, action=ev.PLAN), *after]
    return split_tagged(text, _CLIENT_TAGS)


def replies_in(tool: str, result: str, failed: bool) -> list[Speech]:
    """What the user said within a tool's result. `tool` is "" unless the call asked them."""
    if failed:
        words = result.partition("the user said:\n")[2] if is_refusal(result) else ""
        return [Speech(ev.USER, _own(words), action=ev.REFUSAL)] if words.strip() else []
    if tool == "ExitPlanMode" and result.startswith("User has approved"):
        plan = _own(result.partition("## Approved Plan")[2].partition("\n")[2])
        return [Speech(ev.USER, plan, action=ev.PLAN if plan else ev.APPROVAL)]
    if tool == "AskUserQuestion":
        # As in: …answered: "Which?"="This", "When?"="Now". You can now continue…
        pairs = _own(result).rpartition('"')[0] + '"'
        pairs = result.rpartition(". You can now continue")[0] or pairs
        return [
            Speech(ev.USER, answer.removesuffix('"'), question, ev.ANSWER)
            for question, answer in re.findall(_ANSWER, pairs[:100_000])
        ]
    return []


def is_refusal(result: str) -> bool:
    return result.startswith(_REFUSALS)


def report_in(text: str) -> str:
    """A subagent's conclusion, without the client's frame around it."""
    if "<task-notification>" in text:
        return text.partition("<result>")[2].rpartition("</result>")[0]
    if text.startswith(("Async agent launched", "Spawned successfully")):
        return ""
    if "[Subagent hand-back]" in text:
        text = text.partition("[Subagent hand-back]")[2].partition("\n")[2]
    return re.sub(r"</?teammate-message[^>]{0,300}>", "", text.partition("\nagentId: ")[0])


def _client_label(record: Json, text: str) -> str:
    """A name for text that the client wrote all by itself; else ""."""
    tag = tag_of(text)
    if tag in _REPORT_TAGS or (tag in _CLIENT_TAGS and record.get("isMeta")):
        return tag
    if text.startswith("[Request interrupted"):
        return "interruption"
    if record.get("isMeta"):
        return "skill" if text.startswith("Base directory for") else "note"
    if " hook feedback:" in text[:50] and re.match(_HOOK_FEEDBACK, text):
        return "hook feedback"
    origin = name(mapping(record.get("origin")).get("kind")).lower()
    return "" if origin == "human" else origin


def _slash_command(tag: str, text: str) -> Speech:
    """A command that prompts the model opens with its message, and a local one with its name."""
    command, arguments = (
        text.partition(f"<{part}>")[2].partition(f"</{part}>")[0].strip()
        for part in ("command-name", "command-args")
    )
    if arguments or (command and tag == "command-message"):
        return Speech(ev.USER, f"{command} {arguments}".strip())
    return Speech(ev.INSTRUCTIONS, text, "slash command")


def _own(text: str) -> str:
    """Without the reminders that the client appends to a result."""
    return text.partition("<system-reminder>")[0].strip()
