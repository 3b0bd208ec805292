"""A webhook on loopback, as the fixture `webhook`."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest


class Receiver(ThreadingHTTPServer):
    """It answers with `statuses` in turn, and then with 200."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/hook"
        self.statuses = []
        self.headers = {}  # of every answer
        self.body = b""  # of every answer
        self.attempts = []  # each its headers and body
        self.taken = []
        self.may_answer = threading.Event()
        self.may_answer.set()

    @property
    def types(self):
        return [body["type"] for body in self.taken]


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.attempts.append((self.headers, body))
        self.server.may_answer.wait()
        status = self.server.statuses.pop(0) if self.server.statuses else 200
        if status == 200:
            self.server.taken.append(json.loads(body))
        self.send_response_only(status)
        for header in {"Content-Length": str(len(self.server.body)), **self.server.headers}.items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(self.server.body)

    def log_message(self, *_):
        pass


@pytest.fixture
def webhook(monkeypatch):
    with Receiver() as receiver:
        threading.Thread(target=receiver.serve_forever, args=[0.02], daemon=True).start()
        monkeypatch.setenv("CTXWATCH_WEBHOOK_URL", receiver.url)
        yield receiver
        receiver.may_answer.set()
        receiver.shutdown()
