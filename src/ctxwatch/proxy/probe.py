"""Asks one server for its tools, as a client would, and ends it again."""

import json
import queue
import subprocess
import tempfile
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import IO

from ctxwatch.core.errors import CtxwatchError
from ctxwatch.core.events import Json, now
from ctxwatch.formats.mcp.traffic import CLIENT_INFO, Traffic, messages_in
from ctxwatch.formats.values import mapping, string
from ctxwatch.proxy import pipes, processes
from ctxwatch.proxy.stdio import usual_name

_HANDSHAKE_VERSION, _STATELESS_VERSION = "2025-11-25", "2026-07-28"
_METHOD_NOT_FOUND = -32601
_MAX_PAGES = 1_000
_CLIENT = {"name": "ctxwatch", "version": "1"}


def list_tools(command: Sequence[str], timeout_s: float) -> Traffic:
    with tempfile.TemporaryFile() as log, processes.start_server(command, log.fileno()) as server:
        probe = _Probe(server, command, timeout_s, log)
        try:
            probe.list_tools()
        finally:
            assert server.stdin
            with suppress(OSError, subprocess.TimeoutExpired):
                server.stdin.close()
                server.wait(0.5)
            processes.stop_group(server.pid)
    return probe.traffic


class _Probe:
    def __init__(
        self,
        server: "subprocess.Popen[bytes]",
        command: Sequence[str],
        timeout_s: float,
        log: IO[bytes],
    ) -> None:
        self.traffic = Traffic("", usual_name(command), {})
        self._server, self._program, self._log = server, command[0], log
        self._timeout_s, self._deadline = timeout_s, time.monotonic() + timeout_s
        self._messages: queue.SimpleQueue[Json | None] = queue.SimpleQueue()
        self._requests = 0
        threading.Thread(target=self._read, daemon=True).start()

    def list_tools(self) -> None:
        hello = {"protocolVersion": _HANDSHAKE_VERSION, "capabilities": {}, "clientInfo": _CLIENT}
        params: Json = {}
        if "result" in self._ask("initialize", hello):
            self._send({"method": "notifications/initialized"})
        else:
            params["_meta"] = {
                "io.modelcontextprotocol/protocolVersion": _STATELESS_VERSION,
                "io.modelcontextprotocol/clientCapabilities": {},
                CLIENT_INFO: _CLIENT,
            }
        for _ in range(_MAX_PAGES):
            known = len(self.traffic.tools)
            answer = self._ask("tools/list", params)
            # An empty cursor must be followed. Servers that mean "no more" by it then refuse it,
            # or start again.
            if known and params.get("cursor") == "" and len(self.traffic.tools) == known:
                return
            if (error := mapping(answer.get("error"))) and error.get("code") != _METHOD_NOT_FOUND:
                raise self._failure(f"refused to list its tools: {string(error.get('message'))}")
            if (cursor := mapping(answer.get("result")).get("nextCursor")) is None:
                return
            params = {**params, "cursor": cursor}
        raise self._failure("has a list of tools that never ends")

    def _ask(self, method: str, params: Json) -> Json:
        self._requests += 1
        self._send({"id": self._requests, "method": method, "params": params})
        while True:
            try:
                if (left_s := self._deadline - time.monotonic()) < 0:
                    raise queue.Empty
                message = self._messages.get(timeout=left_s)
            except queue.Empty:
                raise self._failure(f"did not answer within {self._timeout_s:g} s") from None
            if message is None:
                raise self._failure("ended without listing its tools")
            self.traffic.from_server(message, now())
            if "method" not in message and message.get("id") == self._requests:
                return message
            if "method" in message and "id" in message:
                refusal = {"error": {"code": _METHOD_NOT_FOUND, "message": "Method not found"}}
                is_ping = message["method"] == "ping"
                self._send({"id": message["id"], **({"result": {}} if is_ping else refusal)})

    def _send(self, message: Json) -> None:
        assert self._server.stdin
        self.traffic.from_client(message, now())
        line = json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n"
        with suppress(OSError):  # its output closes too, and that is reported
            pipes.write_all(self._server.stdin.fileno(), line)

    def _read(self) -> None:
        assert self._server.stdout
        for line in pipes.lines_of(self._server.stdout.fileno()):
            for message in messages_in(line).messages:
                self._messages.put(message)
        self._messages.put(None)

    def _failure(self, what: str) -> CtxwatchError:
        self._log.seek(0)
        said = self._log.read(1 << 20).decode(errors="replace").strip().splitlines()
        last_line = f"; it last said: {said[-1]}" if said else ""
        return CtxwatchError(f"the server {self._program!r} {what}{last_line}")
