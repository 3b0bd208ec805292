"""Fuzzing targets that take text: events, the redactor, the handoff and settings files."""

import json
import os
import re
import tomllib
from contextlib import suppress
from functools import partial
from pathlib import Path

from ctxwatch.core import events as ev
from ctxwatch.core.errors import CtxwatchError
from ctxwatch.core.settings.salvage import salvage
from ctxwatch.formats.config_files import parse_jsonc
from ctxwatch.formats.sse import EventStream
from ctxwatch.handoff import Pins, RunLog, compose
from ctxwatch.handoff.note import ALONE_CHARS, BESIDE_SUMMARY_CHARS
from ctxwatch.redact import Redactor
from ctxwatch.setup.documents import TomlDocument
from ctxwatch.setup.json_document import JsonDocument
from ctxwatch.setup.jsonc_document import JsoncDocument
from tests.faults.mutation import spliced
from tests.faults.targets.checks import Target

_CASES = Path(__file__).parents[2] / "fixtures" / "redaction.json"
_TOKEN = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"
_OURS = {"command": "C:\\ctx watch", "args": ["mcp"], "env": {"A": "b"}}
_redact = Redactor()


def sse(data):
    """However a stream is cut into chunks, its events are those that the standard gives."""
    expected, fields = [], {b"data": [], b"event": []}
    for line in re.split(rb"\r\n|\r|\n", data)[:-1]:
        if not line:
            kind = b"".join(fields[b"event"][-1:]) or b"message"
            expected.append((kind, b"\n".join(fields[b"data"])))
            fields = {b"data": [], b"event": []}
        field, _, value = line.removeprefix(b"\xef\xbb\xbf").partition(b":")
        fields.get(field, []).append(value.removeprefix(b" "))
    for size in (1, 3, len(data) + 1):
        stream = EventStream()
        events = [e for at in range(0, len(data), size) for e in stream.feed(data[at : at + size])]
        assert events == [each for each in expected if each[1].strip()]


def redactor(data):
    """Masking again changes nothing, and no text before or after it hides a well-known token."""
    text = data.decode(errors="replace")
    masked = _redact(text)
    assert _redact(masked) == masked, "a second pass masks more"
    assert _TOKEN not in _redact(f"{text} {_TOKEN} {text}"), "a token got through"


def redactor_seeds():
    cases = (each for some in json.loads(_CASES.read_bytes()).values() for each in some)
    return [(each if isinstance(each, str) else each[0]).encode() for each in cases]


def note(data):
    """The input is a prompt, a reply, a command, its output and a summary, with `~~` between."""
    prompt, reply, command, output, summary, *_ = data.decode(errors="replace").split("~~") * 5
    log = RunLog(ev.Run("r", "r", "claude-code", 1, cwd="/work/shop"))
    call = {"tool": "Bash", "label": command, "action": ev.COMMAND}
    for turn, failed in enumerate((True, False, True)):
        texts = [(ev.USER, prompt, {}), (ev.ASSISTANT, reply, {})]
        texts += [(ev.TOOL_INPUTS, command, call), (ev.TOOL_RESULTS, output, {"failed": failed})]
        for block, (kind, text, fields) in enumerate(texts):
            item = ev.Item(f"{turn}{block}" * 6, f"r{turn}{block}", 1, kind, len(text), text)
            log.feed(item._replace(call_id=f"c{turn}", **fields))
        prompt, reply = reply, prompt
    assert len(compose(log, Pins(), "", _redact)) <= ALONE_CHARS
    assert len(compose(log, Pins([prompt[:500]]), summary or "-", _redact)) <= BESIDE_SUMMARY_CHARS


def note_seeds():
    trace = 'Traceback (most recent call last):\n  File "a.py", line 1, in b\nKeyError: 1\n'
    prompts = [
        "Never push to main. Actually, use tabs instead.\n\n1. Fix `a.py`.\n2. Why? E.g. this.",
        f"It fails:\n\n```py\n{trace * 4}```\n> quoted\n\n$ ls\n{trace}\n[Pasted text #1]",
    ]
    reply = "## Result\n\nThe cause is **a race**.\n\n| a | b |\n|---|---|\n- Next: shall I go on?"
    steps = [
        ("cd web && A=1 uv run pytest -k 'a b' tests/a.py::b 2>&1 | tail", f"FAILED a::b\n{trace}"),
        ('git checkout -b x; git commit -m "$(cat <<EOF\nA\nEOF\n)"', "[x 1a2b3c4] A\n 1 file"),
        ("rm -rf build || npm test -- --run", "\x1b[31merror\x1b[0m TS1: a.ts(1,2)\r\n3 passed"),
    ]
    return ["~~".join([p, reply, *step, reply]).encode() for p in prompts for step in steps]


def _edit(kind, parse, data):
    """An edit is refused with its cause, or else changes what it should and no more."""
    with suppress(UnicodeError, CtxwatchError):
        document = kind("file", text := data.decode())
        before = parse(text) if document.data else {}
        document.original = kind("file", text)
        for keys, value in [
            (("servers", "ctxwatch"), _OURS),
            (("servers", "a", "args"), ["proxy", "--", "a", "-x"]),
            (("hooks", "Stop", 0), _OURS),
        ]:
            if kind is TomlDocument and keys[0] == "hooks":  # hooks are only ever in JSON
                continue
            document.set(keys, value)
            found = parse(document.text)
            for key in keys:
                found = found[key]
            assert found == value, "the value was not set"
            document.remove(keys)
        after = parse(document.text)
        for each in (before, after):
            each.pop("servers", None), each.pop("hooks", None)
        assert json.dumps(after, default=str) == json.dumps(before, default=str), "more changed"


def json_editor(data):
    for kind in (JsonDocument, JsoncDocument):
        _edit(kind, parse_jsonc, data)


def json_seeds():
    settings = {"a": [1.5, None, "//"], "servers": {"a": {"args": ["-x"]}}, "hooks": {"Stop": []}}
    commented = b'// a\r\n{ /* b, */ "servers": {"a": {"args": [ // c\r\n"-x",],},}, "x": "\\"",}'
    return [commented, b"{}", *(json.dumps(settings, indent=n).encode() for n in (None, 2, "\t"))]


def toml_seeds():
    return [
        b'a = 1 # b\r\n[servers.a]\r\nargs = [ # c\r\n  "-x",\r\n]\r\n\r\n# d\r\n[b]\r\nc = 1\r\n',
        b"servers = { a = { command = \"a\", args = ['''-x'''] } }\nb = 2026-01-05\n",
        b'servers.a.args = ["""-x"""]\n"m.n" = "\\u00e9"\n',
        b'[servers.a]\nargs = []\n[[b]]\n[servers.c]\nd = "c"\n[servers.ctxwatch.env]\nA = "c"',
    ]


def config(data):
    """Hooks make do with the valid lines of any `config.toml`."""
    path = Path(os.environ["CTXWATCH_HOME"], "config.toml")
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(data)
    settings, _ = salvage()
    Redactor(settings.redact_patterns)


def config_seeds():
    return [
        b"warning_percent = 60\ncritical_percent = 80\nredact_patterns = [\n \"a+\",\n '(',\n]\n",
        b'port = "x\nwebhook_url = "http://[::1]:1/"\n[models."a*"]\nwindow = 9000\ninput = 1.5\n',
    ]


def sse_seeds():
    return [
        b'\xef\xbb\xbfevent: a\r\nid: 1\r\ndata: {"a":\r\ndata: 1}\r\n\r\n: b\nretry: 9\ndata\r\r'
    ]


TARGETS = {
    "sse": Target(sse, sse_seeds, spliced),
    "redactor": Target(redactor, redactor_seeds, spliced),
    "note": Target(note, note_seeds, spliced),
    "json_editor": Target(json_editor, json_seeds, spliced),
    "toml_editor": Target(partial(_edit, TomlDocument, tomllib.loads), toml_seeds, spliced),
    "config": Target(config, config_seeds, spliced),
}
