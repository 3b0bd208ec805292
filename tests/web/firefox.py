"""Debian's Firefox, over WebDriver BiDi. Playwright's driver needs commands that it lacks."""

import json
from contextlib import contextmanager
from itertools import count

from websockets.sync.client import connect

from tests.agents.process import DEADLINE_SECONDS, Process
from tests.agents.programs import require_program
from tests.server.served import scratch_environment
from tests.support.command import eventually

ENTER, ESCAPE = "\ue007", "\ue00c"
# Remote control itself switches off updates and telemetry. Without DNS, only loopback is left.
_PREFERENCES = {
    "app.normandy.enabled": False,
    "app.shield.optoutstudies.enabled": False,
    "services.settings.server": "data:,#remote-settings-dummy/v1",
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
}


class Firefox:
    def __init__(self, socket):
        self._socket, self._ids = socket, count(1)
        self.errors = []  # of scripts
        self._ask("session.new", capabilities={})
        self._ask("session.subscribe", events=["log.entryAdded"])
        self._tab = {"context": self._ask("browsingContext.create", type="tab")["context"]}

    def open(self, url):
        self._ask("browsingContext.navigate", **self._tab, url=url, wait="complete")

    def evaluate(self, expression):
        answer = self._ask(
            "script.evaluate", expression=expression, target=self._tab, awaitPromise=True
        )
        assert answer["type"] == "success", answer
        return answer["result"]

    def find(self, selector, text=""):
        """Waits for an element that holds the text, and scrolls it into view."""
        script = f"""(element => (element?.scrollIntoView({{block: "center"}}), element))(
            [...document.querySelectorAll({json.dumps(selector)})]
                .find(element => element.textContent.includes({json.dumps(text)})))"""
        return eventually(lambda: self.evaluate(script).get("sharedId"))

    def click(self, selector, text=""):
        origin = {"type": "element", "element": {"sharedId": self.find(selector, text)}}
        move = {"type": "pointerMove", "x": 0, "y": 0, "origin": origin}
        press = ({"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp"))
        self._perform("pointer", [move, *press])

    def type(self, keys):
        kinds = ("keyDown", "keyUp")
        self._perform("key", [{"type": kind, "value": key} for key in keys for kind in kinds])

    def _perform(self, device, actions):
        source = {"type": device, "id": device, "actions": actions}
        self._ask("input.performActions", **self._tab, actions=[source])

    def _ask(self, method, **params):
        number = next(self._ids)
        self._socket.send(json.dumps({"id": number, "method": method, "params": params}))
        while (message := json.loads(self._socket.recv(DEADLINE_SECONDS))).get("id") != number:
            if message["params"].get("level") == "error":
                self.errors.append(message["params"]["text"])
        assert message["type"] == "success", message
        return message["result"]


@contextmanager
def firefox(home):
    profile = home / "firefox"
    profile.mkdir()
    lines = (f'user_pref("{name}", {json.dumps(value)});\n' for name, value in _PREFERENCES.items())
    (profile / "user.js").write_text("".join(lines), "utf-8")
    options = ["--headless", "--profile", str(profile), "--remote-debugging-port", "0"]
    # A release takes another server of settings only with this variable.
    env = scratch_environment(home, PATH="/usr/bin:/bin", MOZ_REMOTE_SETTINGS_DEVTOOLS="1")
    with Process([require_program("firefox-esr"), *options], home, env) as process:
        address = process.expect(r"WebDriver BiDi listening on (ws://\S+)")[1]
        with connect(f"{address}/session", proxy=None, open_timeout=DEADLINE_SECONDS) as socket:
            yield Firefox(socket)
