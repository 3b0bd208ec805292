"""A client's folder can bring a plugin, or hooks and servers in a layout of its own."""

import importlib
import json
import subprocess
import sys

import pytest

from ctxwatch import clients
from ctxwatch.clients.install import hosts
from ctxwatch.core.errors import CtxwatchError
from ctxwatch.setup import plugin_file
from ctxwatch.setup.parts import InstallChoices
from ctxwatch.setup.plans import Plan
from ctxwatch.setup.shells import Launcher
from tests.agents.programs import require_program

CLIENT = """
from ctxwatch.clients.base import Client
from ctxwatch.clients.hooks import STEP, Dialect
from ctxwatch.clients.install import Host, Places
from ctxwatch.formats.config_files import home

class Words(Dialect):
    client, events = "novel", {"afterTool": STEP}

class Settings(Host):
    name, title, to_do = "novel", "Novel", ""
    has_hook_groups, hook_file_fields = False, {"version": 1}
    def folder(self): return home("novel")
    def places(self, project):
        return Places(None, hooks=home("novel", "hooks.json"), plugin=home("novel", "ours.mjs"))
    def hook_entry(self, event, command):
        return {"bash": command.posix, "powershell": command.powershell}

class Novel(Client):
    name, title, hooks, host = "novel", "Novel", Words(), Settings()
"""
ANSWER = {"systemMessage": "Full.", "hookSpecificOutput": {"additionalContext": "Carry on."}}


@pytest.fixture(autouse=True)
def folder(home, tmp_path, monkeypatch):
    (package := tmp_path / "novel").mkdir()
    (package / "__init__.py").write_text(CLIENT, "utf-8")
    call = "console.log(JSON.stringify(await ask({ text: 'é'.repeat(200000) })));\n"
    (package / "plugin.js").write_text(call, "utf-8")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(clients.REGISTRY, "novel", "novel:Novel")
    importlib.import_module("novel")
    (home / "novel").mkdir()
    return home / "novel"


def change(*words):
    """Installs with this command, or with none uninstalls. Returns how many files changed."""
    choices = InstallChoices(Launcher(words, {}, {})) if words else None
    changes = Plan(hosts()["novel"], None, choices).changes
    for each in changes:
        each.apply()
    return len(changes)


def test_both_are_installed_once_brought_up_to_date_and_removed(folder):
    assert [change("/old/ctxwatch"), change("/old/ctxwatch"), change("/new/ctxwatch")] == [2, 0, 2]
    written = json.loads((folder / "hooks.json").read_bytes())
    (hook,) = written["hooks"]["afterTool"]
    assert written["version"] == 1
    assert hook["bash"].startswith("/new/ctxwatch hook novel")
    assert "& '/new/ctxwatch' hook novel" in hook["powershell"]
    with (folder / "ours.mjs").open("a", encoding="utf-8") as plugin:
        plugin.write("// edited\n")
    change()
    assert list(folder.iterdir()) == []


def test_the_users_own_hooks_and_plugin_stay(folder):
    theirs = {"version": 1, "hooks": {"afterTool": [{"bash": "mine"}]}}
    (folder / "hooks.json").write_text(json.dumps(theirs), "utf-8")
    change("/bin/ctxwatch")
    (folder / "ours.mjs").write_text("export default 1;\n", "utf-8")
    with pytest.raises(CtxwatchError, match="is not ctxwatch's plugin"):
        change("/bin/ctxwatch")
    change()
    assert json.loads((folder / "hooks.json").read_bytes()) == theirs
    assert (folder / "ours.mjs").read_text("utf-8") == "export default 1;\n"


@pytest.mark.parametrize(
    ("hook", "heard"),
    [
        (f"print({json.dumps(ANSWER)!r})", {"toUser": "Full.", "toAgent": "Carry on."}),
        ("print('no JSON'); raise SystemExit(2)", {}),
        ("import threading; threading.Event().wait()", {}),
        (None, {}),
    ],
    ids=["answers", "fails", "hangs", "is gone"],
)
def test_a_plugin_goes_on_whatever_the_hook_does(folder, monkeypatch, hook, heard):
    if "wait" in (hook or ""):
        monkeypatch.setattr(plugin_file, "CLIENT_TIMEOUT_S", 1)
    change(*([sys.executable, "-c", hook] if hook else [str(folder / "it's gone" / "ctxwatch")]))
    done = subprocess.run([require_program("node"), folder / "ours.mjs"], capture_output=True)
    assert (done.returncode, done.stderr, json.loads(done.stdout)) == (0, b"", heard)
