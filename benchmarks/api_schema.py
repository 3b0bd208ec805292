"""Runs schemathesis against a server of its own, on loopback, with the tests' transcripts.

uv run --with schemathesis python benchmarks/api_schema.py [OPTIONS OF schemathesis run]
"""

import os
import shutil
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.server.served import scratch_environment, serving
from tests.support.transcripts import LAB
from tests.support.webhook import Receiver

# So that most requests name something that exists.
CONFIG = """
[dictionaries.runs]
values = {runs}

[parameters]
{parameters}

# These refuse, with the cause, what a schema cannot rule out: a run of the wrong kind, the same
# run twice, one threshold above another, a blank name or pin, usage that has no counts.
[[operations]]
include-path = [
    "/api/diff", "/api/v1/runs/{{run}}/reset", "/api/v1/settings", "/api/v1/settings/form",
    "/api/v1/picked", "/api/v1/runs/{{run}}/pins", "/api/v1/requests",
]
checks.positive_data_acceptance.expected-statuses = ["2xx", "400", "401", "404"]
"""
NAMES_OF_RUNS = ("path.run", "path.run_id", "path.session_id", "query.a", "query.b")
NAMES_OF_RUNS += ("query.runA", "query.runB")


def check_pinned(served, receiver):
    """Saved destinations, both at the receiver, must have no effect."""
    saved = f'webhook_url = "{receiver.url}/saved"\n'
    saved += f'notify_urls = ["{receiver.url.replace("http", "json")}"]\n'
    (served.home / "ctxwatch" / "config.toml").write_text(saved, encoding="utf-8")
    program = "from ctxwatch.core.settings import load_settings as l; s = l()\n"
    program += "print(s.webhook_url, *s.notify_urls)"
    environment = scratch_environment(served.home, **pinned_to(receiver))
    found = subprocess.check_output([sys.executable, "-c", program], env=environment, text=True)
    assert found.split() == [receiver.url], found


def pinned_to(receiver):
    return {"CTXWATCH_WEBHOOK_URL": receiver.url, "CTXWATCH_NOTIFY_URLS": '[""]'}


def main():
    # A made-up address that is saved in the settings must never be called: variables outrank it,
    # and the route that sends a test alert is left out.
    with tempfile.TemporaryDirectory() as home, Receiver() as receiver:
        threading.Thread(target=receiver.serve_forever, daemon=True).start()
        pinned = pinned_to(receiver)
        folder = shutil.copytree(LAB / "transcripts", Path(home, "transcripts"))
        with serving(Path(home), "serve", CTXWATCH_TRANSCRIPTS=str(folder), **pinned) as served:
            served.wait_for_sync()
            check_pinned(served, receiver)
            runs = [entry["run"]["id"] for entry in served.get("/api/v1/runs")]
            bindings = (
                f'"{name}" = {{ dictionary = "runs", probability = 0.7 }}' for name in NAMES_OF_RUNS
            )
            config = CONFIG.format(runs=runs, parameters="\n".join(bindings))
            Path(home, "schemathesis.toml").write_text(config, encoding="utf-8")
            command = [
                *("schemathesis", "run", f"{served.origin}/api/v1/openapi.json"),
                *("--header", f"Authorization: Bearer {served.token}"),
                *("--exclude-path", "/api/v1/settings/test-alert"),
                *("--seed", "1", "--max-redirects", "0", "--continue-on-failure", *sys.argv[1:]),
            ]
            environment = {"PATH": os.environ["PATH"], "HOME": home}
            return subprocess.run(command, cwd=home, env=environment, check=False).returncode


if __name__ == "__main__":
    sys.exit(main())
