"""A scripted model that the real clients can talk to, served on a free loopback port."""

import json
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Self

from tests.agents.protocols import anthropic_answer, chat_answer, gemini_answer, openai_answer
from tests.agents.replies import Exchange, Json, Reply
from tests.agents.script import MAIN, SUMMARY, Script


class ScriptedModel(ThreadingHTTPServer):
    """Serves inside a `with` block. When its replies run out it says "Done.".

    `summaries` answer requests to compact, in place of a stock summary. `subagents` maps a phrase
    in a subagent's task to the replies that it gets. Without `side_calls`, a request that offers
    no tools is part of the conversation like any other.
    """

    def __init__(
        self,
        replies: Sequence[Reply] = (),
        *,
        summaries: Sequence[Reply] = (),
        subagents: Mapping[str, Sequence[Reply]] | None = None,
        side_calls: bool = True,
    ) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self._lanes = {MAIN: replies, SUMMARY: summaries, **(subagents or {})}
        self.script = Script(self._lanes, side_calls)

    @property
    def exchanges(self) -> list[Exchange]:
        """Every request so far, in order, those still held included."""
        return self.script.exchanges

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        for replies in self._lanes.values():
            for reply in replies:
                reply.release()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    """Refuses all but POST, and so also the CONNECT of a client that takes it for its proxy."""

    server: ScriptedModel

    def log_message(self, *_: object) -> None:
        pass

    def handle(self) -> None:
        with suppress(ConnectionError):  # a test may end its client in the middle of a request
            super().handle()

    def do_POST(self) -> None:
        raw = self.rfile.read(int(self.headers.get("content-length", 0)))
        endpoint = self.path.partition("?")[0].rpartition("/")[2]
        if endpoint.endswith(("count_tokens", ":countTokens")):
            self._send_json({"input_tokens": len(raw) // 4, "totalTokens": len(raw) // 4})
        elif endpoint.lower().endswith(("messages", "responses", "completions", "generatecontent")):
            self._answer(endpoint, self.server.script.answer(json.loads(raw)))
        else:
            self._send_json({"error": {"message": "not found"}}, 404)

    def _answer(self, endpoint: str, exchange: Exchange) -> None:
        reply, request_id = exchange.reply, exchange.id("req")
        if reply.held:
            reply.released.wait()
        if error := reply.error:
            details = {"code": error.status, "type": error.type, "message": error.message}
            self._send_json({"type": "error", "error": details}, error.status, request_id)
            return
        if endpoint == "messages":
            whole, events = anthropic_answer(exchange)
        elif endpoint == "responses":
            whole, events = openai_answer(exchange)
        elif endpoint == "completions":
            whole, events = chat_answer(exchange)
        else:
            whole, events = gemini_answer(exchange, model=endpoint.partition(":")[0])
        if exchange.body.get("stream") or ":stream" in endpoint:
            end = "data: [DONE]\n\n" if endpoint == "completions" else ""
            self._send("".join(map(_frame, events)) + end, "text/event-stream", 200, request_id)
        else:
            self._send_json(whole, 200, request_id)

    def _send_json(self, data: Json, status: int = 200, request_id: str = "") -> None:
        self._send(json.dumps(data), "application/json", status, request_id)

    def _send(self, text: str, content_type: str, status: int, request_id: str) -> None:
        self.send_response(status)
        self.send_header("content-type", content_type)
        self.send_header("request-id", request_id)
        self.end_headers()
        self.wfile.write(text.encode())


def _frame(event: Json) -> str:
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n"
