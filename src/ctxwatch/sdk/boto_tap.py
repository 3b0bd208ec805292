"""Listens to boto3's `bedrock-runtime` client, through the events that botocore offers."""

import re
import weakref
from collections.abc import Iterator
from functools import partial
from typing import Any, Self
from urllib.parse import unquote

from ctxwatch.core.events import Json, now
from ctxwatch.formats.model_api.answers import CONVERSE, MESSAGES
from ctxwatch.sdk.background import harmless, reader
from ctxwatch.sdk.calls import Call, say_unrecorded, watcher_for_call
from ctxwatch.sdk.watcher import Exchange

SERVICE = "bedrock-runtime"
_PATH = re.compile(r"/model/(.+)/(converse|invoke)(?:-stream|-with-response-stream)?$")
_KEY = "ctxwatch"  # in the context that botocore keeps for one call


def tap(client: Any) -> None:
    """Each client has its own copy of its session's handlers."""
    events = client.meta.events
    before = partial(_before_call, weakref.ref(client))
    events.register(f"before-call.{SERVICE}", before, unique_id="ctxwatch-before")
    events.register(f"after-call.{SERVICE}", _after_call, unique_id="ctxwatch-after")


def _before_call(client: "weakref.ref[Any]", params: Json, context: Json, **_: Any) -> None:
    with harmless():
        watcher, found = watcher_for_call(client()), _PATH.search(params["url_path"])
        if not watcher or not found:
            return
        model, body = unquote(found[1]), params["body"]
        endpoint = CONVERSE if found[2] == "converse" else MESSAGES
        if not isinstance(body, bytes | bytearray):
            say_unrecorded("calls of `invoke_model` whose body is a file")
        elif endpoint == CONVERSE or (b'"anthropic_version"' in body and b'"messages"' in body):
            exchange = Exchange(endpoint, bytes(body), now(), 0, bytes, model)
            context[_KEY] = (watcher, exchange)
            if watcher._sending(exchange.request, model, endpoint):
                reader.wait()
        elif not re.search("embed|rerank|image|canvas|stab", model):  # these have no conversation
            say_unrecorded(f"calls of `invoke_model` for {model}, unlike those of `converse`,")


def _after_call(http_response: Any, parsed: Json, context: Json, **_: Any) -> None:
    with harmless():
        if _KEY not in context:
            return
        watcher, exchange = context.pop(_KEY)
        chunks: list[bytes] = []
        read = partial(b"".join, chunks)
        exchange = exchange._replace(status=http_response.status_code, read_body=read)
        if (body := parsed.get("stream") or parsed.get("body")) is not None:
            body._raw_stream = _Tee(body._raw_stream, chunks, Call(watcher, exchange))
        else:
            chunks.append(http_response.content)
            Call(watcher, exchange).end()


class _Tee:
    """urllib3's response, which keeps a copy of what the caller reads."""

    def __init__(self, raw: Any, chunks: list[bytes], call: Call) -> None:
        self._raw, self._chunks, self._call = raw, chunks, call

    def __getattr__(self, name: str) -> Any:
        return getattr(vars(self).get("_raw"), name)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __iter__(self) -> Iterator[bytes]:
        return self._copied(self._raw)

    def stream(self, *args: Any, **kwargs: Any) -> Iterator[bytes]:
        return self._copied(self._raw.stream(*args, **kwargs))

    def read(self, amt: int | None = None, *args: Any, **kwargs: Any) -> bytes:
        data: bytes = self._raw.read(amt, *args, **kwargs)
        self._chunks.append(data)
        if amt is None or amt < 0 or (amt and not data):
            self._call.end()
        return data

    def readinto(self, buffer: Any) -> int:
        data = self.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def readlines(self) -> list[bytes]:
        return list(self._copied(self._raw.readlines()))

    def close(self) -> None:
        self._raw.close()
        self._call.end()

    def _copied(self, chunks: Any) -> Iterator[bytes]:
        for chunk in chunks:
            self._chunks.append(chunk)
            yield chunk
        self._call.end()
