"""Follows the messages between a client and one server, in any revision of the protocol."""

import os
import re
from typing import Any, NamedTuple

from ctxwatch.core import events as ev
from ctxwatch.core.events import Item, Json
from ctxwatch.core.tokens import measure
from ctxwatch.formats.jsonl import TOO_DEEP, parse
from ctxwatch.formats.mcp import content
from ctxwatch.formats.reader import label_of, result_digest
from ctxwatch.formats.value_limit import TOO_MANY_VALUES
from ctxwatch.formats.values import compact_json, mapping, mappings, name, string

CLIENT_INFO = "io.modelcontextprotocol/clientInfo"
SERVER_INFO = "io.modelcontextprotocol/serverInfo"
_MAX_OPEN = 10_000
_NO_SUCH_TASK = -32602
_CANCELLED = "Cancelled by the client."
EDGE_BYTES = 2_048
# No possessive repeats: before Python 3.11.5, they keep what a failed last round has consumed.
_STRING = rb'"(?:[^"\\]|\\.)*"'
_PLAIN_MEMBER = rb"\s*%b\s*:\s*(?:%b|[-+.\w]+)\s*" % (_STRING, _STRING)
_OPENING = rb"\s*\{((?:%b,)*)" % _PLAIN_MEMBER
_CLOSING = rb"((?:,%b)+)\}\s*\Z" % _PLAIN_MEMBER


class _Open(NamedTuple):
    """A request of the client that has no answer yet."""

    method: str
    call: Item | None = None  # without its text
    is_first_page: bool = True
    task: str = ""  # the id of the task that it asks about


class Parsed(NamedTuple):
    messages: list[Json]
    is_batch: bool
    # The limit that the line exceeds; its message is then only an envelope.
    limit: str | None = None


def messages_in(line: bytes) -> Parsed:
    """Parse a line of JSON-RPC. A line that is not JSON has no messages."""
    is_batch = line[:64].lstrip()[:1] == b"["
    records, problem = parse(b'{"batch":%b}' % line if is_batch else line)
    if problem in (TOO_DEEP, TOO_MANY_VALUES):
        envelope = envelope_of(line, line)
        return Parsed([envelope] if envelope else [], is_batch, problem)
    if is_batch:
        return Parsed([each for record in records for each in mappings(record["batch"])], True)
    return Parsed(records, len(records) > 1 or problem is not None)


class Traffic:
    """Turns messages into items. The caller, which knows the run, adds handles and prefixes."""

    def __init__(self, given_name: str, usual_name: str, greetings: dict[str, str]) -> None:
        """`greetings` names clients by a key in `_meta` that gives them away under any name."""
        self._greetings = greetings
        self.server = _server_name(given_name or usual_name)
        self.has_name = bool(given_name)
        self.client = ""  # its name and version
        self.tools: dict[str, Json] = {}  # replaced, never changed in place
        self.has_listed = False
        self._open: dict[object, _Open] = {}
        self._suspended: dict[object, Item] = {}  # calls that go on after more input
        self._tasks: dict[object, Item] = {}  # calls that go on as a task, by its id
        self._next_cursor: object = None
        self._id_prefix, self._calls = os.urandom(4).hex(), 0

    @property
    def is_client_waiting(self) -> bool:
        return any(each.method != "subscriptions/listen" for each in self._open.values())

    def from_client(self, message: Json, at: int) -> list[Item]:
        method, params = string(message.get("method")), mapping(message.get("params"))
        if method == "notifications/cancelled":
            begun = self._open.pop(_key(params.get("requestId")), None)
            text = f"{_CANCELLED} {string(params.get('reason'))}".strip()
            return [_result(begun.call, at, text, failed=True)] if begun and begun.call else []
        key = _key(message.get("id"))
        if not method or key is None:  # a notification, or an answer to the server
            return []
        self._identify_client(params)
        call, items = None, []
        if method == "tools/call":
            call = self._call(params, at)
            is_resumed = "inputResponses" in params or "requestState" in params
            earlier = self._suspended.pop((call.tool, call.digest), None) if is_resumed else None
            items = [] if earlier else [call]
            call = earlier or call._replace(text=None)
        elif method == "tasks/result":
            call = self._tasks.pop(string(params.get("taskId")), None)
        # An empty cursor is a cursor if the server gave it. Some clients send one for none.
        cursor = params.get("cursor")
        is_first_page = cursor is None or (cursor == "" and self._next_cursor != "")
        _put(self._open, key, _Open(method, call, is_first_page, string(params.get("taskId"))))
        return items

    def from_server(self, message: Json, at: int) -> list[Item]:
        if message.get("method") == content.TASK_NOTIFICATION:
            return self._task_status(mapping(message.get("params")), at)
        begun = None if "method" in message else self._open.pop(_key(message.get("id")), None)
        if begun is None:
            return []
        result, call = mapping(message.get("result")), begun.call
        if not self.has_name and (result or call):
            info = result.get("serverInfo") or mapping(result.get("_meta")).get(SERVER_INFO)
            self.server = _server_name(name(mapping(info).get("name")) or self.server)
            self.has_name = True
        if begun.method == "tools/list" and "tools" in result:
            self.tools = ({} if begun.is_first_page else self.tools) | content.tools_in(result)
            self.has_listed, self._next_cursor = True, result.get("nextCursor")
        if call is None:
            return self._task_answer(begun, message, at) if begun.task in self._tasks else []
        if message.get("error") is not None:
            return [_failure(call, at, message["error"])]
        if result.get("resultType") == "input_required":
            _put(self._suspended, (call.tool, call.digest), call)
            return []
        # The Tasks extension has the task's fields in the result; revision 2025-11-25 nests them.
        task = result if result.get("resultType") == "task" else mapping(result.get("task"))
        if task_id := string(task.get("taskId")):
            _put(self._tasks, task_id, call)
            return self._task_status(task, at)
        return [_tool_result(call, at, result)]

    def pass_over(self, envelope: Json) -> None:
        """Close the request that an unreadable message of the server answers."""
        if "method" not in envelope:
            self._open.pop(_key(envelope.get("id")), None)

    def unanswered(self, at: int) -> list[Item]:
        """The failures of the calls that are open when the connection ends."""
        text = "The connection closed before the server answered."
        return [_result(each.call, at, text, True) for each in self._open.values() if each.call]

    def _task_answer(self, request: _Open, answer: Json, at: int) -> list[Item]:
        call, error = self._tasks[request.task], answer.get("error")
        if error is not None:
            # After any other error the task goes on, and the client may poll again.
            if request.method == "tasks/get" and mapping(error).get("code") == _NO_SUCH_TASK:
                return self._fail_task(request.task, at, error)
        elif request.method == "tasks/get":
            return self._task_status(mapping(answer.get("result")), at)
        elif request.method == "tasks/cancel" and call.call_id:
            # The call ends here. The task may still finish, and its result then counts by itself.
            self._tasks[request.task] = call._replace(record=f"{call.record}:late", call_id="")
            return [_result(call, at, _CANCELLED, failed=True)]
        return []

    def _task_status(self, task: Json, at: int) -> list[Item]:
        """A status of 2025-11-25 has neither result nor error: `tasks/result` brings them."""
        task_id, status = string(task.get("taskId")), task.get("status")
        if task_id not in self._tasks:
            return []
        if status == "completed" and "result" in task:
            return [_tool_result(self._tasks.pop(task_id), at, mapping(task["result"]))]
        if status == "failed" and "error" in task:
            return self._fail_task(task_id, at, task["error"])
        if status == "cancelled":
            text = f"The task was cancelled. {string(task.get('statusMessage'))}".strip()
            return self._fail_task(task_id, at, {"message": text})
        return []

    def _fail_task(self, task_id: str, at: int, error: Any) -> list[Item]:
        call = self._tasks.pop(task_id)
        return [_failure(call, at, error)] if call.call_id else []  # else it was cancelled before

    def _identify_client(self, params: Json) -> None:
        meta = mapping(params.get("_meta"))
        info = mapping(params.get("clientInfo") or meta.get(CLIENT_INFO))
        if name(info.get("name")) and not self.client:
            self.client = f"{name(info['name'])} {name(info.get('version'))}".strip()
        for mark, client in self._greetings.items():
            if mark in meta and not self.client.startswith(client):
                self.client = client

    def _call(self, params: Json, at: int) -> Item:
        self._calls += 1
        call_id, arguments = f"{self._id_prefix}-{self._calls}", params.get("arguments") or {}
        text = compact_json(arguments)
        size, digest = measure(text)
        item = Item("", call_id, at, ev.TOOL_INPUTS, size, text, label_of(arguments))
        return item._replace(tool=name(params.get("name")), call_id=call_id, digest=digest)


def _tool_result(call: Item, at: int, result: Json) -> Item:
    text, media = content.result_text(result)
    return _result(call, at, text, result.get("isError") is True, media)


def _failure(call: Item, at: int, error: Any) -> Item:
    text = string(mapping(error).get("message")) or compact_json(error)
    return _result(call, at, text, failed=True)


def _result(call: Item, at: int, text: str, failed: bool, media_tokens: int = 0) -> Item:
    size, checksum = measure(text)
    return call._replace(
        record=f"{call.record}:result",
        at=at,
        kind=ev.TOOL_RESULTS,
        size=size,
        text=text,
        media_tokens=media_tokens,
        digest=result_digest(text, True) if failed else checksum,
        failed=failed,
    )


def _key(request_id: Any) -> object:
    return request_id if type(request_id) in (str, int, float) else None


def _put(table: dict[object, Any], key: object, value: object) -> None:
    table[key] = value
    if len(table) > _MAX_OPEN:
        del table[next(iter(table))]


def _server_name(text: str) -> str:
    """The name without double underscores, which separate the parts of `mcp__SERVER__TOOL`."""
    plain = name(text).encode(errors="replace").decode()
    return re.sub("_{2,}", "_", plain).strip("_") or "server"


def envelope_of(start: bytes, end: bytes) -> Json:
    """The `id` and `method` of a message that cannot be parsed whole, from its two ends."""
    opening = re.match(_OPENING, start[:EDGE_BYTES])
    if opening is None:
        return {}
    closing = re.search(_CLOSING, end[-EDGE_BYTES:])
    members = opening[1] + (closing[1][1:] if closing else b"")
    records, _ = parse(b"{%b}" % members.rstrip(b","))
    return records[0] if records else {}
