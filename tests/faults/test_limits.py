"""docs/limits.md states what the source enforces, and enforcing it takes little memory."""

import json
import re
from contextlib import closing
from http.client import HTTPConnection
from importlib import import_module
from pathlib import Path
from typing import get_args

import pytest

from ctxwatch.context import ContextError, MonitorConfig, load_ignore_patterns
from ctxwatch.server.app import api_app
from tests.faults.caps import CTXWATCH, SMALL_STACKS, capped, capped_only, with_caps
from tests.hooks.calls import logged_errors
from tests.mcp_server.support import in_process
from tests.mcp_server.test_transports import OPENING, as_lines
from tests.server.served import serving
from tests.support.command import ctxwatch, report
from tests.support.transcripts import Claude, Codex

SNAPSHOTS = "compat.praisonai.snapshots"
PAGE = Path(__file__).parents[2] / "docs" / "limits.md"
UNITS = {"MB": 1 << 20}
HUGE = 600 << 20  # so that whoever reads it whole fails
TOO_MANY = "over the limit of 1,000,000 JSON values"
DEEP = "[" * 100_000 + "]" * 100_000
PATIENT = "from ctxwatch.hooks import runner; runner.DEADLINE_S = 600\n"  # on a busy machine


def source(name):
    module, _, constant = name.rpartition(".")
    return getattr(import_module(f"ctxwatch.{module}"), constant)


def in_schema(path, parameter, bound="maximum"):
    parameters = api_app().openapi()["paths"][f"/api/v1{path}"]["get"]["parameters"]
    return next(each["schema"][bound] for each in parameters if each["name"] == parameter)


def enforced():
    named = {
        "A line, a Gemini document, or a row of OpenCode's database": (
            "formats.jsonl.MAX_LINE_BYTES"
        ),
        "[JSON values](#values) in such a line, document or row": "formats.value_limit.MAX_VALUES",
        "A transcript line that a hook reads whole": "formats.jsonl.MAX_HOOK_LINE_BYTES",
        "An id, a name or a path": "formats.values._MAX_NAME_CHARS",
        "The label of a tool call": "formats.reader._MAX_LABEL_CHARS",
        "Problems that are listed for one file": "sources.transcript.MAX_NAMED_PROBLEMS",
        "A compressed transcript, unpacked": "formats.compressed.MAX_UNPACKED_BYTES",
        "A chain of Codex forks": "clients.codex.reader._MAX_FORK_DEPTH",
        "A tool result that is checked for re-reads": "analysis.rereads._MAX_TEXT_CHARS",
        "A failed result that is searched for its error": "analysis.losses._SEARCHED_CHARS",
        "Each end of a message, for a handoff": "handoff.log._MESSAGE_END_CHARS",
        "Calls listed for one loop": "analysis.loops._MAX_EVIDENCE",
        "The agent's latest words, for a handoff": "handoff.conversation._READ_CHARS",
        "Recent calls and messages in which a handoff looks for failures": (
            "handoff.log.RECENT_STEPS"
        ),
        "`config.toml`, `config.yaml` or an ignore file": "core.files.MAX_SETTINGS_BYTES",
        "Values in `config.yaml`, with aliases expanded": f"{SNAPSHOTS}.config.MAX_YAML_VALUES",
        "A client's settings file": "core.files.MAX_CLIENT_SETTINGS_BYTES",
        "A line of an export": "actions.export_reader.MAX_EXPORT_LINE_BYTES",
        "Waiting for a locked store": "store.database.BUSY_TIMEOUT_S",
        "Rebuilds of a [damaged store](faults.md#a-damaged-store) in an hour": (
            "store.damage.MAX_REBUILDS_PER_HOUR"
        ),
        "Waiting to replace a file that another program has open": "core.files._IN_USE_WAIT_S",
        "The input of a hook or the status line": "hooks.payload.MAX_LINE_BYTES",
        "The running time of a hook or the status line": "hooks.runner.DEADLINE_S",
        "The running time of a hook that writes a handoff": "hooks.runner.HANDOFF_DEADLINE_S",
        "A handoff that stands alone": "handoff.note.ALONE_CHARS",
        "A handoff beside the client's summary": "handoff.note.BESIDE_SUMMARY_CHARS",
        "The text of all your pins": "actions.user_pins.MAX_CHARS",
        "The number of your pins": "actions.user_pins.MAX_PINS",
        "The body of an export, as sent and as unpacked": "formats.otlp.wire.MAX_BODY_BYTES",
        "Spans or log records in an export": "formats.otlp.span.MAX_SPANS",
        "The time to upload a body": "server.otlp._UPLOAD_S",
        "Bodies that are read at the same time": "server.otlp._BODIES_AT_ONCE",
        "Spans that one trace, conversation or message history links": (
            "ingest.telemetry.groups.MAX_GROUP_SPANS"
        ),
        "A text argument": "mcp.tool.MAX_MESSAGE_BYTES",
        "An id": "mcp.tool._NAME_BYTES",
        "A number of tokens": "mcp.tool._MOST_TOKENS",
        "An agent's pin": "actions.agent.own_run.PIN_CHARS",
        "An agent's pins for one run": "actions.agent.own_run.MOST_PINS",
        "The `label` of a session": "compat.contextpulse.tools._LABEL_BYTES",
        "`top_k`": "compat.context_manager.tools.MOST_RESULTS",
        "Hits from which a token budget is filled": "compat.context_manager.queries._MOST_HITS",
        "An MCP request": "mcp.tool.MAX_REQUEST_BYTES",
        "Waiting for open calls after stdin has closed": "mcp.stdio._LAST_CALLS_S",
        "A page of `expand`": "mcp.core_tools.PAGE_BYTES",
        "A message in a list": "compat.context_manager.queries._OWN_CHARS",
        "A watched run's message in a list": "compat.context_manager.queries._WATCHED_CHARS",
        "Runs in ContextPulse's `/api/runs`": "compat.contextpulse.routes.MOST_RUNS",
        "Alerts in ContextPulse's `/api/alerts`": "compat.contextpulse.routes.MOST_ALERTS",
        "A query": "search.terms.MAX_QUERY_CHARS",
        "Words of a query": "search.terms._MAX_WORDS",
        "Phrases of a query": "search.terms._MAX_PHRASES",
        "Words of a phrase": "search.terms._MAX_PHRASE_WORDS",
        "A message, for semantic search": "ingest.index.embeddings._MOST_TOKENS",
        "Sessions in ContextPulse's `/api/sessions`": "compat.contextpulse.shapes._SESSIONS",
        "A request's body, or a WebSocket message": "server.guard.MAX_REQUEST_BYTES",
        "The body of a share's request": "ingest.share.wire.MAX_BODY_BYTES",
        "Runs in one request of a share": "ingest.share.wire.MAX_PARCELS",
        "An item's text in a share over HTTP": "ingest.share.wire.MAX_TEXT_CHARS",
        "A Context Canary message": "compat.canary.updates._MOST_CHARS",
        "Messages that wait to be recorded": "proxy.tap.MAX_QUEUED_BYTES",
        "Events in the memory of one process": "ingest.buffer.MAX_BUFFERED_BYTES",
        "The size of the spool": "core.spool_files.MAX_SPOOL_BYTES",
        "Waiting for a store that does not answer": "ingest.buffer.STALLED_AFTER_S",
        "Waiting for such a store at exit": "ingest.buffer.EXIT_WAIT_S",
        "Waiting for a locked store at exit": "ingest.buffer.EXIT_RETRY_S",
        "The delay between two attempts at the store": "sdk.recorder._LONGEST_RETRY_S",
        "Requests without an answer": "formats.mcp.traffic._MAX_OPEN",
        "Unfinished tasks": "formats.mcp.traffic._MAX_OPEN",
        "Shortened results that are recognised when sent again": "proxy.shortening._MAX_SAVED",
        "Waiting for the recorder at exit": "proxy.tap._FLUSH_WITHIN_S",
        "Connecting to an MCP server": "proxy.http_session._CONNECT_S",
        "Failed attempts to resume a stream": "proxy.http_session._MAX_FAILED_RESUMES",
        "Redirects": "proxy.http_session._MAX_REDIRECTS",
        "Pages of a tool list, in `ctxwatch tools`": "proxy.probe._MAX_PAGES",
        "Conversations that one watcher follows": "ingest.conversations.MAX_RUNS",
        "The total size of those conversations": "ingest.conversations._MAX_BYTES",
        "Calls that wait to be recorded": "sdk.background._MAX_WAITING_JOBS",
        "The total size of those calls' requests": "sdk.background._MAX_WAITING_BYTES",
        "Waiting in `flush()` and `close()`": "sdk.background.WAIT_S",
        "Nesting of an object in a snapshot": "formats.plain._MAX_DEPTH",
        "A pause that `Retry-After` asks for": "store.outbox.LONGEST_PAUSE_S",
        "Waiting for a webhook's answer": "alerts.destinations.TIMEOUT_S",
        "A run's title": "core.names.TITLE_CHARS",
        "Messages queued while Claude Code works": "clients.claude_code.queued._MAX_MESSAGES",
        "Such a queued message": "clients.claude_code.queued._MAX_CHARS",
        "Levels of OpenCode's subagents": "clients.opencode.database.MOST_DEPTH",
        "Waiting for OpenCode's locked database": "clients.opencode.database._WAIT_S",
        "Entries of a pi session that are remembered": "clients.pi.reader._MOST_ENTRIES",
        "Each end of a command's output, for a handoff": "handoff.log._OUTPUT_END_CHARS",
        "Copilot CLI's to-dos": "clients.copilot.todos._MOST_TODOS",
        "The SQL of one call that changes those to-dos": "clients.copilot.todos._MOST_QUERY_CHARS",
        "One such to-do": "clients.copilot.todos._MOST_VALUE_BYTES",
        "Lines that hooks still use of an invalid `config.toml`": "core.settings.salvage.MAX_LINES",
        "Waiting for a locked store, in a report": "store.waiting._REPORT_WAITS_S",
        "Waiting for readers before deleted text is wiped": "store.database.WIPE_WAITS_S",
        "A laptop's wait for a connection to the server": "ingest.share.server_team._CONNECT_S",
        "A laptop's wait for the server's answer": "ingest.share.server_team._ANSWER_S",
        "The name of an account": "actions.accounts.MAX_NAME_CHARS",
        "Protobuf messages in an export": "formats.otlp.protobuf_limit.MAX_MESSAGES",
        "Waiting for a locked store in `record()`": "sdk.reporting._LOCK_WAIT_S",
    }
    return {what: source(name) for what, name in named.items()} | {
        "A token count": source("formats.values.MAX_COUNT") - 1,
        "Connecting to PostgreSQL": int(source("store.postgres_link._DEFAULTS")["connect_timeout"]),
        "A path that is checked against ignore patterns": source(
            f"{SNAPSHOTS}.ignore._MAX_PATH_CHARS"
        )
        - 1,
        "Hits of `recall`": source("mcp.core_tools.MOST_HITS"),
        "Time that `recall` spends on other runs": source("actions.agent.own_run._READING_S")
        + source("actions.agent.own_run._INDEXING_S"),
        "The `words` filter": in_schema("/runs", "words", "anyOf")[0]["maxLength"],
        "A name or id in the plain way in": get_args(source("formats.otlp.plain._Name"))[
            1
        ].max_length,
        "Rows in a page": in_schema("/runs", "limit"),
        "Characters of an item in one answer": in_schema("/runs/{run}/items/{handle}", "limit"),
        "Runs in `/captions`": in_schema("/captions", "run", "maxItems"),
        "Waiting for a result to be shortened": source("proxy.frames.ANSWER_WITHIN_MS") / 1000,
        "The time that spans wait for a model call to give them a run": (
            source("store.runs.RUNLESS_SPANS_MS") / 1000
        ),
        "The age of an alert's cause": source("alerts.causes.FRESH_MS") / 1000,
        "The delay between two attempts at a destination": source("alerts.sender.LONGEST_RETRY_MS")
        / 1000,
    }


def test_the_page_states_what_the_source_enforces():
    rows = re.findall(r"(?m)^\| (.+?) \| ([\d,]+) ?(\w*) \|", PAGE.read_text(encoding="utf-8"))
    stated = {what: int(n.replace(",", "")) * UNITS.get(unit, 1) for what, n, unit in rows}

    assert stated == enforced()


def huge(path, start=b"", end=b""):
    """Its middle is a hole, which takes no room on the disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("ab") as file:
        file.write(start)
        file.truncate(HUGE)
        file.write(end)
    return path


def tiny_values():
    """30 MB, which take over 600 MB when parsed."""
    return b"[" + b"[]," * 10_000_000 + b"0]"


@capped_only
def test_the_cap_stops_a_program_that_reads_it_all(home):
    assert "MemoryError" in capped(program=f"open('{huge(home / 'file')}', 'rb').read()").stderr
    parsing = "import gc, json; gc.disable(); json.loads(input())"
    assert "MemoryError" in capped(program=parsing, input=tiny_values().decode()).stderr


@capped_only
def test_a_huge_line_and_a_huge_document(home):
    log = Claude().reply(9_000)
    huge(log.path, b'{"text": "', b'"}\n')
    huge(log.reply(10_000).path.with_name("document.jsonl"), b'{\n "sessionId": "g"')

    problems = json.loads(capped("sync", "--json").stdout)["problems"]

    assert [each["problems"] for each in problems] == [
        [f"{place}: skipped, longer than the limit of 64 MB"]
        for place in ("the document", "line 2")
    ]
    assert report("show", "s1")["gauge"]["used"] == 10_000


@capped_only
@pytest.mark.parametrize(
    ("name", "command", "cause"),
    [
        ("ctxwatch/config.toml", "status", "config.toml: it is larger than the limit of 1 MB"),
        (".claude/settings.json", "install claude-code --yes", "larger than the limit of 256 MB"),
        ("export", "import export", "line 1: longer than the limit of 256 MB"),
    ],
)
def test_a_huge_file(home, name, command, cause):
    huge(home / name)
    done = capped(*command.split())

    assert done.returncode == 1 and cause in done.stderr and "Traceback" not in done.stderr


@capped_only
def test_a_huge_hook_input(home):
    with huge(home / "input").open("rb") as file:
        done = capped("hook", "claude-code", program=PATIENT + CTXWATCH, stdin=file)

    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    assert "longer than the limit of 64 MB" in " ".join(logged_errors())


@capped_only
def test_tiny_values_in_a_line_a_document_and_a_string():
    log = Claude().reply(9_000)
    log.raw(b'{"type": "user", "message": {"content": %b}}\n' % tiny_values())
    document = log.reply(10_000).path.with_name("document.jsonl")
    document.write_bytes(b'{\n "sessionId": "g", "messages": %b}' % tiny_values())
    Codex().item("function_call", name="a", call_id="c", arguments=tiny_values().decode())

    problems = json.loads(capped("sync", "--json").stdout)["problems"]

    assert sorted(each["problems"] for each in problems) == [
        [f"{place}: skipped, {TOO_MANY}"] for place in ("line 2", "the document")
    ]
    assert report("show", "s1")["gauge"]["used"] == 10_000
    assert [call["name"] for call in report("show", "t1")["tool_calls"]] == ["a"]


@capped_only
def test_the_costliest_values_within_the_limit_are_read():
    nest = "".join(f'{{"%(n)d-{level}":' for level in range(10)) + "0" + "}" * 10
    values = ",".join(nest % {"n": n} for n in range(90_900))  # each has 11
    log = Claude().raw(f'{{"type": "user", "message": {{"unknown": [{values}]}}}}\n'.encode())
    log.reply(10_000)

    assert json.loads(capped("sync", "--json").stdout)["problems"] == []


@capped_only
def test_tiny_values_in_a_hook_input_and_an_export(home):
    (home / "input").write_bytes(b'{"a": %b}' % tiny_values())
    with (home / "input").open("rb") as file:
        hook = capped("hook", "claude-code", program=PATIENT + CTXWATCH, stdin=file)
    export = capped("import", "input")

    assert (hook.returncode, hook.stdout, hook.stderr) == (0, "", "")
    assert f"the input is {TOO_MANY}" in " ".join(logged_errors())
    assert export.returncode == 1 and f"line 1: {TOO_MANY}" in export.stderr


@capped_only
def test_tiny_values_pass_the_proxy_unrecorded(home):
    line = '{"jsonrpc": "2.0", "id": 1, "result": %s}\n' % tiny_values().decode()  # noqa: UP031
    done = capped("proxy", "--", "cat", program=SMALL_STACKS + CTXWATCH, input=line)

    assert done.returncode == 0 and len(done.stdout) == len(line)
    assert "2 messages without recording" in done.stderr and TOO_MANY in done.stderr


@capped_only
def test_a_giant_string_of_quotes_that_is_cut_short():
    log = Claude().reply(9_000).raw(b'{"text": "' + b'\\"word' * 1_500_000 + b"\n").reply(10_000)

    (entry,) = json.loads(capped("sync", "--json").stdout)["problems"]

    assert entry["problems"] == ["line 2: skipped, not valid JSON"]
    assert report("show", log.session)["gauge"]["used"] == 10_000


@capped_only
def test_mcp_on_stdio_refuses_a_line_and_goes_on(home):
    def ping(request_id, size):
        line = b'{"jsonrpc": "2.0", "id": "%b", "method": "ping", "params": {}}' % request_id
        return line.ljust(size) + b"\n"

    start = as_lines(OPENING) + b'{"method": "tools/call", "params": {"id": 0, "text": "'
    with huge(home / "input", start, b'"}, "jsonrpc": "2.0", "id": 7}\n').open("ab") as file:
        file.write(ping(b"fits", 70_000_000))
        file.write(ping(b"past", 70_000_001))
        file.write(b'{"jsonrpc": "2.0", "id": 8, "method": "ping", "params": %b}\n' % tiny_values())
        file.write(tiny_values() + b"\n" + ping(b"last", 0))
    with (home / "input").open("rb") as file:
        done = capped("mcp", program=SMALL_STACKS + CTXWATCH, stdin=file)

    answers = {each["id"]: each for each in map(json.loads, done.stdout.splitlines())}
    too_long = "the message is longer than the limit of 70,000,000 bytes"
    assert {key: each.get("error", {}).get("message") for key, each in answers.items()} == {
        **dict.fromkeys(["opening", "fits", "last"]),
        **dict.fromkeys([7, "past"], too_long),
        **dict.fromkeys([8, None], f"the message is {TOO_MANY}"),
    }
    assert (done.returncode, done.stderr) == (0, "")


@capped_only
def test_huge_files_of_the_sdk_and_a_yaml_bomb(home):
    huge(home / ".ctxwatchignore")
    levels = "".join(f"a{n + 1}: &a{n + 1} {{<<: [*a{n}, *a{n}]}}\n" for n in range(40))
    bomb = f"a0: &a0 {{x: 1}}\n{levels}context: {{monitor: {{format: *a40}}}}\n"
    (home / "config.yaml").write_text(bomb, encoding="utf-8")
    program = (
        "from ctxwatch.context import *\n"
        "for read in (load_ignore_patterns, MonitorConfig):\n"
        "    try: read()\n"
        "    except ContextError as error: print(error)"
    )

    first, second = capped(program=program).stdout.splitlines()

    assert "larger than the limit of 1 MB" in first and "more than 100,000 values" in second


def test_a_file_at_the_limit_is_read_and_one_past_it_is_not(home):
    path, text = home / "config.yaml", "context: {monitor: true}\n#"
    path.write_text(text.ljust(1 << 20), encoding="utf-8", newline="")
    (home / ".ctxwatchignore").write_text(".env".ljust(1 << 20), encoding="utf-8")
    assert MonitorConfig().enabled and load_ignore_patterns()[0] == [".env"]

    path.write_text(text.ljust((1 << 20) + 1), encoding="utf-8", newline="")
    with pytest.raises(ContextError, match="limit of 1 MB"):
        MonitorConfig()


@capped_only
def test_the_servers_limits(home):
    from websockets.exceptions import ConnectionClosed
    from websockets.sync.client import connect

    program = with_caps(SMALL_STACKS + CTXWATCH)
    with serving(home, "serve", program=program) as served:

        def refusal(path, method="GET", **options):
            answer = served.ask(f"/api/v1{path}", method=method, **options)
            return answer.status_code, answer.json()["error"]

        with closing(HTTPConnection("127.0.0.1", int(served.port), timeout=60)) as http:
            promise = served.bearer | {"Content-Length": str(HUGE)}  # it must not wait for the rest
            http.request("PATCH", "/api/v1/settings", bytes(2 << 20), promise)
            answer = http.getresponse()
            assert answer.status == 413 and b"larger than the limit of 1 MB" in answer.read()
        headers = served.bearer | {"Content-Type": "application/json"}
        with closing(HTTPConnection("127.0.0.1", int(served.port), timeout=60)) as http:
            http.request("POST", "/mcp", b"{", headers | {"Content-Length": "70000001"})
            assert http.getresponse().status == 413
        answer = served.ask("/mcp", method="POST", content=tiny_values(), headers=headers)
        assert answer.status_code == 413 and TOO_MANY in answer.text
        assert refusal("/settings", "PATCH", content=DEEP, headers=headers)[0] == 400
        for path, cause in {
            "/runs?limit=1001": "1000",
            "/runs/a/items/b?limit=1000001": "1000000",
            "/captions?" + "run=a&" * 201: "200",
        }.items():
            status, error = refusal(path)
            assert status == 400 and cause in error
        address = f"ws://127.0.0.1:{served.port}/"
        with connect(address, proxy=None) as socket, pytest.raises(ConnectionClosed):
            socket.send("x" * ((1 << 20) + 1))
            for _ in range(3):  # past the gauge that it is sent first
                socket.recv(60)
        assert served.get("/healthz") == {"status": "ok"}


def test_the_limits_of_mcp_arguments():
    with in_process() as agent:
        message = {"session_id": "s", "role": "user", "content": "a"}
        assert "10 MB" in agent.error("add_message", **message | {"content": "a" * 10_000_001})
        assert "256 bytes" in agent.error("add_message", **message | {"session_id": "s" * 257})
        assert "1,000,000,000" in agent.error("cp_start_session", contextLimit=10**9 + 1)
        assert "2,000 bytes" in agent.error("cp_start_session", label="a" * 2_001)
        search = {"session_id": "s", "query": "a", "top_k": 1_001}
        assert "1 to 1,000," in agent.error("hybrid_search_context", **search)
    assert report("runs") == []


@pytest.mark.parametrize(
    ("name", "text", "command"),
    [
        ("ctxwatch/config.toml", f"a = {DEEP}", "status"),
        (".codex/config.toml", f"a = {DEEP}", "install codex --yes"),
        (".claude/settings.json", f'{{"a": {DEEP}}}', "install claude-code --yes"),
        ("export", f'{{"a": {DEEP}}}', "import export"),
    ],
    ids=["config.toml", "a client's TOML", "a client's JSON", "an export"],
)
def test_a_file_that_is_nested_too_deeply(home, name, text, command):
    (home / name).parent.mkdir(exist_ok=True)
    (home / name).write_text(text, encoding="utf-8")
    outcome = ctxwatch(*command.split())

    assert outcome.code == 1 and re.search("nested too deeply|recursion", outcome.err)


def test_yaml_that_is_nested_too_deeply(home):
    (home / "config.yaml").write_text("context:\n monitor:\n  " + "- " * 2_000, encoding="utf-8")
    with pytest.raises(ContextError, match="nested too deeply"):
        MonitorConfig()


@pytest.mark.parametrize("depth", [200, 400, 800])
def test_nesting_that_the_parser_takes_breaks_nothing_later(depth):
    arguments = json.loads('{"a":' * depth + "1" + "}" * depth)
    log = Claude().call(9_000, "Deep", arguments).reply(10_000)

    for command in (["show"], ["handoff"], ["export"], ["snapshot"], ["snapshot", "--json"]):
        assert ctxwatch(*command, log).code == 0
    assert len(report("show", log)["tool_calls"]) == 1
