"""A real `ctxwatch` process on a free port, and the means to ask it things."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import httpx2

from tests.agents.process import DEADLINE_SECONDS, Process
from tests.support.command import eventually
from tests.support.services import STORE_VARIABLES

CTXWATCH = (sys.executable, "-m", "ctxwatch")
SECRET = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"


def scratch_environment(home: Path, **variables: str) -> dict[str, str]:
    """Built from nothing, as a fixture of a wider scope is made before `home` is."""
    env = {name: os.environ[name] for name in ("SYSTEMROOT", "TEMP") if name in os.environ}
    env |= {"HOME": str(home), "USERPROFILE": str(home), "PATH": str(home / "no-programs")}
    env |= {"CLAUDE_CONFIG_DIR": str(home / ".claude"), "CODEX_HOME": str(home / ".codex")}
    env |= {"CTXWATCH_SYSTEM_ROOT": str(home / "system")}
    env |= {"CTXWATCH_HOME": str(home / "ctxwatch"), "CTXWATCH_PORT": "0"}
    env |= {"CTXWATCH_DESKTOP_NOTIFICATIONS": "false", "CTXWATCH_OPEN_BROWSER": "false"}
    return env | STORE_VARIABLES.get(home, {}) | variables


def transcripts(home: Path) -> Path:
    return home / ".claude/projects/made-up"


def run_ctxwatch(home: Path, *arguments: str, **variables: str) -> subprocess.CompletedProcess:
    env = scratch_environment(home, **variables)
    return subprocess.run(
        [*CTXWATCH, *arguments], env=env, capture_output=True, text=True, timeout=DEADLINE_SECONDS
    )


class Served:
    def __init__(self, home: Path, process: Process, http: httpx2.Client, token=None) -> None:
        self.home, self.process, self._http = home, process, http
        found = process.expect(r"Dashboard: ((http://[\d.]+:(\d+))/(?:\?token=([\w-]+))?)$")
        self.url, self.origin, self.port, printed = found.groups()
        self.token = printed or token
        self.bearer = {"Authorization": f"Bearer {self.token}"} if self.token else {}

    def ask(self, path: str, headers=None, method="GET", **options) -> httpx2.Response:
        """With the token, unless other headers are given."""
        self._http.cookies.clear()
        url = path if "://" in path else self.origin + path
        headers = self.bearer if headers is None else headers
        return self._http.request(method, url, headers=headers, **options)

    def get(self, path: str):
        response = self.ask(path)
        assert response.status_code == 200, response.text
        return response.json()

    def command(self, *arguments: str):
        return json.loads(run_ctxwatch(self.home, *arguments, "--json").stdout)

    def wait_for_sync(self) -> None:
        eventually(lambda: not self.get("/api/v1/overview")["progress"])


@contextmanager
def serving(home: Path, *arguments: str, program=CTXWATCH, **variables: str):
    with (
        Process([*program, *arguments], home, scratch_environment(home, **variables)) as process,
        httpx2.Client(trust_env=False, timeout=DEADLINE_SECONDS) as http,
    ):
        yield Served(home, process, http, variables.get("CTXWATCH_TOKEN"))
    assert not [line for line in process.lines if "Traceback" in line]
