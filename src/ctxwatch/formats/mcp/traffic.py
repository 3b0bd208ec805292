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
        # Calls that go on in a later request: after more input, or as a task.
        self._suspended: dict[object, Item] = {}
        self._id_prefix, self._calls = os.urandom(4).hex(), 0

    @property
    def is_client_waiting(self) -> bool:
        return any(each.method != "subscriptions/listen" for each in self._open.values())

    def from_client(self, message: Json, at: int) -> list[Item]:
        method, params = string(message.get("method")), mapping(message.get("params"))
        if method == "notifications/cancelled":
            begun = self._open.pop(_key(params.get("requestId")), None)
            text = f"Cancelled by the client. {string(params.get('reason'))}".strip()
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
            call = self._suspended.pop(string(params.get("taskId")), None)
        _put(self._open, key, _Open(method, call, not params.get("cursor")))
        return items

    def from_server(self, message: Json, at: int) -> list[Item]:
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
            self.has_listed = True
        if call is None:
            return []
        if message.get("error") is not None:
            error = message["error"]
            text = string(mapping(error).get("message")) or compact_json(error)
            return [_result(call, at, text, failed=True)]
        if result.get("resultType") == "input_required":
            _put(self._suspended, (call.tool, call.digest), call)
        elif task := string(mapping(result.get("task")).get("taskId")):
            _put(self._suspended, task, call)
        else:
            text, media = content.result_text(result)
            return [_result(call, at, text, result.get("isError") is True, media)]
        return []

    def pass_over(self, envelope: Json) -> None:
        """Close the request that an unreadable message of the server answers."""
        if "method" not in envelope:
            self._open.pop(_key(envelope.get("id")), None)

    def unanswered(self, at: int) -> list[Item]:
        """The failures of the calls that are open when the connection ends."""
        text = "The connection closed before the server answered."
        return [_result(each.call, at, text, True) for each in self._open.values() if each.call]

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
