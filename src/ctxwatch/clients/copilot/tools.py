"""Copilot CLI's tools: what each does, and how its result tells the outcome."""

import re
from typing import Any

from ctxwatch.core import events as ev
from ctxwatch.core.events import Json
from ctxwatch.core.tokens import image_tokens
from ctxwatch.formats.reader import cut_label, label_of
from ctxwatch.formats.values import mapping, mappings, name, string

ACTIONS = {
    "view": ev.READ,
    "glob": ev.SEARCH,
    "grep": ev.SEARCH,
    "rg": ev.SEARCH,
    "apply_patch": ev.EDIT,
    "create": ev.EDIT,
    "edit": ev.EDIT,
    "bash": ev.COMMAND,
    "powershell": ev.COMMAND,
    "list_agents": ev.POLL,
    "list_bash": ev.POLL,
    "list_powershell": ev.POLL,
    "read_agent": ev.POLL,
    "read_bash": ev.POLL,
    "read_powershell": ev.POLL,
    "task": ev.DELEGATE,
    "exit_plan_mode": ev.PLAN,
}
_LABEL_ARGUMENTS = {"ask_user": ("message", "question"), "exit_plan_mode": ("summary",)}
_STATUS_CHARS = 400


def name_of(call: Json) -> str:
    """An MCP tool is named as in other clients, since its own "SERVER-TOOL" cannot be split."""
    server, tool = name(call.get("mcpServerName")), name(call.get("mcpToolName"))
    return f"mcp__{server}__{tool}" if server and tool else name(call.get("name"))


def label_for(tool: str, arguments: Any) -> str:
    if tool == "apply_patch":
        patch = string(arguments) or string(mapping(arguments).get("input"))
        return cut_label("\n".join(re.findall(r"(?m)^\*\*\* \w+ File: (.+)", patch)))
    own = (string(mapping(arguments).get(key)) for key in _LABEL_ARGUMENTS.get(tool, ()))
    return cut_label(next(filter(None, own), "")) or label_of(arguments)


def has_failed(completion: Json) -> bool:
    """A command that exits with an error counts as a success for the client."""
    code = mapping(completion.get("shellExecution")).get("exitCode")
    return completion.get("success") is False or (type(code) is int and code != 0)


def is_still_running(result: str) -> bool:
    status = result[-_STATUS_CHARS:].rpartition("\n")[2]
    return status.startswith("<") and ("is still running" in status or "in background" in status)


def without_shell_id(result: str) -> str:
    """Each command gets a new id, which would make the same result look like another."""
    head, found, status = result.rpartition("<shellId: ")
    return head + status.partition(" ")[2] if found else result


def media_tokens(blobs: Any) -> int:
    images = (each for each in mappings(blobs) if string(each.get("mimeType")).startswith("image/"))
    return sum(image_tokens(string(each.get("data"))) for each in images)
