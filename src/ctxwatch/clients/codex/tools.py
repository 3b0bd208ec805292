"""Codex's tool calls, and the real calls inside the JavaScript that its `exec` tool runs."""

import re
from collections import Counter
from typing import Any

from ctxwatch.core import events as ev
from ctxwatch.core.events import InnerCall, Json
from ctxwatch.formats.reader import command_line, cut_label, label_of
from ctxwatch.formats.value_limit import loads
from ctxwatch.formats.values import compact_json, keyword, mapping, name, sequence, string

TOOL_ACTIONS = {
    "exec_command": ev.COMMAND,
    "shell": ev.COMMAND,
    "shell_command": ev.COMMAND,
    "local_shell": ev.COMMAND,
    "apply_patch": ev.EDIT,
    "read_file": ev.READ,
    "view_image": ev.READ,
    "write_stdin": ev.POLL,
    "wait": ev.POLL,
    "wait_agent": ev.POLL,
    "list_agents": ev.POLL,
    "sleep": ev.POLL,
    "spawn_agent": ev.DELEGATE,
}
_SCRIPT_CALL = re.compile(r"\btools\.(\w{1,200})\s*\(")
_SCRIPT_LABEL = re.compile(
    r"""\b(?:cmd|command|path|query)["']?\s*:\s*("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|`[^`]*`)"""
)
_SCRIPT_ARGUMENT_CHARS = 8_000
_PATCHED_FILE = re.compile(r"\*\*\* (?:Add|Update|Delete) File: ((?:[^\n\\]|\\[^n]){1,500})")
_FAILURE = re.compile(
    r"^(?:Process exited with code|Exit code:) -?[1-9]|\A(?:Script|\w+(?: \w+)?) failed", re.M
)
_FAILURE_IN_JSON = re.compile(r'"exit_code":\s*-?[1-9]')
_TIMING = re.compile(
    r'(?:Chunk ID:|Wall time).*|"(?:chunk_id|wall_time_seconds|duration_seconds)":[^,}]*'
)
_STATUS_CHARS = 600


def parse_arguments(text: Any) -> Any:
    try:
        return loads(text) if type(text) is str and "\\ud" not in text.lower() else text
    except ValueError:
        return text


def patched_files(patch: str) -> str:
    return cut_label(", ".join(_PATCHED_FILE.findall(patch)))


def has_failed(output: str) -> bool:
    """Whether the status that Codex puts before or around a result says so."""
    if output.startswith('{"output":'):
        return bool(_FAILURE_IN_JSON.search(output[-_STATUS_CHARS:]))
    return bool(_FAILURE.search(output.partition("\nOutput:")[0][-_STATUS_CHARS * 8 :]))


def is_running(output: str) -> bool:
    """Whether Codex answered before the command had ended."""
    head = output[:_STATUS_CHARS]
    in_script = '"chunk_id"' in head and '"session_id"' in head and '"exit_code"' not in head
    return in_script or "Process running with session ID" in head


def without_timings(output: str) -> str:
    return _TIMING.sub("", output)


def calls_in_script(call_id: str, script: str) -> list[InnerCall]:
    """The calls that a script spells out. One in a loop counts once."""
    calls = []
    found = list(_SCRIPT_CALL.finditer(script))
    for index, match in enumerate(found):
        end = found[index + 1].start() if index + 1 < len(found) else len(script)
        arguments = script[match.end() : min(end, match.end() + _SCRIPT_ARGUMENT_CHARS)]
        tool, literal = match[1], _SCRIPT_LABEL.search(arguments)
        if tool == "apply_patch":
            label = patched_files(script)
        elif literal:
            value = parse_arguments(literal[1])
            label = cut_label(value if value != literal[1] else literal[1][1:-1])
        else:  # a command that the script builds as it runs is known by the script
            label = cut_label(script) if tool == "exec_command" else ""
        calls.append(InnerCall(f"{call_id}:{index}", tool, label, TOOL_ACTIONS.get(tool, "")))
    return calls


def call_in_event(event: Json) -> InnerCall | None:
    """The call that an event reports as finished, in the forms of every version."""
    kind = keyword(event.get("type"))
    failed = keyword(event.get("status")) in ("failed", "declined")
    if kind in ("commandexecution", "exec_command_end"):
        tool, label = "exec_command", cut_label(command_line(sequence(event.get("command"))))
        size = len(string(event.get("aggregated_output")))
        failed = failed or event.get("exit_code") not in (0, None)
    elif kind in ("mcptoolcall", "mcp_tool_call_end"):
        call, result = mapping(event.get("invocation")) or event, mapping(event.get("result"))
        tool = re.sub(r"\W", "_", f"mcp__{name(call.get('server'))}__{name(call.get('tool'))}")
        label, size = label_of(call.get("arguments")), len(compact_json(result))
        failed = failed or "Err" in result or bool(mapping(result.get("Ok", result)).get("isError"))
    elif kind in ("filechange", "patch_apply_end"):
        tool, label = "apply_patch", cut_label(", ".join(mapping(event.get("changes"))))
        size, failed = len(string(event.get("stdout"))), failed or event.get("success") is False
    else:
        return None
    call_id = name(event.get("call_id") or event.get("id"))
    action = TOOL_ACTIONS.get(tool, "")
    return InnerCall(call_id, tool, label, action, size, failed, _duration_ms(event))


def _duration_ms(event: Json) -> int | None:
    duration = mapping(event.get("duration"))
    seconds, nanos = duration.get("secs"), duration.get("nanos")
    if type(seconds) is int and type(nanos) is int and 0 <= seconds < 1e9 and 0 <= nanos < 1e9:
        return seconds * 1000 + nanos // 1_000_000
    return None


def unreported(spelled: list[InnerCall], reported: list[InnerCall]) -> list[InnerCall]:
    """The calls of a script that no event covers: some versions report only some tools."""
    covered = Counter(call.tool for call in reported)
    missing = []
    for call in spelled:
        covered[call.tool] -= 1
        if covered[call.tool] < 0:
            missing.append(call)
    return missing
