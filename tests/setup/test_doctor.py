import json
import sys

import pytest

from ctxwatch.core import hook_log
from tests.hooks.calls import WINDOW, hook
from tests.support.command import ctxwatch, report
from tests.support.transcripts import Claude, prose


@pytest.fixture(autouse=True)
def no_programs(monkeypatch):
    monkeypatch.setenv("PATH", "")


def troubles(code=0):
    outcome = ctxwatch("doctor", "--json")
    assert outcome.code == code
    checks = json.loads(outcome.out)["checks"]
    return [f"{c['finding']} -> {c['fix']}" for c in checks if c["status"] in ("warning", "fault")]


def test_from_found_to_installed_to_firing():
    assert troubles() == []
    log = Claude().prompt().reply(155_000)
    assert "installed in it -> Run `ctxwatch install claude-code`" in troubles()[0]
    ctxwatch("install", "--yes")
    assert "no hook has fired" in troubles()[0]
    warning = hook(log, **WINDOW).to_agent
    assert troubles() == []
    found = report("doctor")
    assert [(each["event"], each["calls"]) for each in found["hooks"]] == [("PostToolBatch", 1)]
    assert len(warning) / 5 < found["tokens_added"] < len(warning) / 2
    assert "PostToolBatch: 1 call" in ctxwatch("doctor").out


def test_hooks_are_called_slow_only_after_several_slow_calls():
    ctxwatch("install", "claude-code", "--yes")
    hook_log.log(hook_log.CALLS, "claude-code", "Stop", 900)
    assert troubles() == []
    for _ in range(2):
        hook_log.log(hook_log.CALLS, "claude-code", "Stop", 900)
    assert "on a local disk" in troubles()[0]


def test_each_fault_is_named_with_its_fix_and_hides_no_other(home):
    Claude().prompt(prose(100_000)).reply(9_000)
    ctxwatch("sync")
    ctxwatch("install", "claude-code", "cursor", "--yes")
    settings = home / ".claude" / "settings.json"
    edited = json.loads(settings.read_bytes()) | {"disableAllHooks": True}
    del edited["hooks"]["PreCompact"]
    edited["statusLine"]["command"] = "/gone/ctxwatch statusline"
    settings.write_text(json.dumps(edited), encoding="utf-8")
    (home / ".cursor" / "mcp.json").write_text("{,}", encoding="utf-8")
    (home / "ctxwatch" / "config.toml").write_text("windw = 1", encoding="utf-8")
    with (home / "ctxwatch" / "store.db").open("r+b") as store:
        store.seek(40_000)
        store.write(b"\xff" * 100_000)
    found = "\n".join(troubles(code=1))
    for words in ("windw", "switched off", "PreCompact", "/gone/", "column 2", "ctxwatch sync"):
        assert words in found
    assert "-> None" not in found


@pytest.mark.skipif(sys.platform != "linux", reason="these are the places on Linux")
@pytest.mark.parametrize(
    ("client", "file", "text"),
    [
        ("claude-code", "claude-code/managed-settings.json", '{"allowManagedHooksOnly": true}'),
        ("claude-code", "claude-code/managed-settings.d/a.json", '{"disableAllHooks": true}'),
        (
            "claude-code",
            "claude-code/managed-settings.json",
            '{"strictPluginOnlyCustomization": ["hooks"]}',
        ),
        ("codex", "codex/requirements.toml", "allow_managed_hooks_only = true"),
        ("codex", "codex/managed_config.toml", "features.hooks = false"),
        ("gemini", "gemini-cli/settings.json", '{"hooksConfig": {"enabled": false}}'),
    ],
)
def test_a_policy_that_switches_hooks_off_is_named(home, client, file, text):
    ctxwatch("install", client, "--yes")
    assert "switched off" not in "".join(troubles())
    path = home / "system" / "etc" / file
    path.parent.mkdir(parents=True)
    path.write_text(text, encoding="utf-8")
    assert any("switched off" in each and str(path) in each for each in troubles())


def test_a_version_newer_than_any_tested_is_named():
    Claude("old", version="2.1.99").reply(9_000)
    assert "newer" not in "".join(troubles())
    Claude("new", version="2.10.0").reply(9_000)
    assert "version 2.10.0 is newer than any that was tested" in "".join(troubles())


@pytest.mark.skipif(sys.platform == "win32", reason="npm makes no links there")
def test_geminis_version_comes_from_its_package(home, monkeypatch):
    program = home / "package" / "bundle" / "gemini.js"
    program.parent.mkdir(parents=True)
    program.touch(0o700)
    package = {"name": "@google/gemini-cli", "version": "9.0.0"}
    (home / "package" / "package.json").write_text(json.dumps(package), encoding="utf-8")
    (home / "gemini").symlink_to(program)
    monkeypatch.setenv("PATH", str(home))
    assert "version 9.0.0 is newer" in "".join(troubles())
