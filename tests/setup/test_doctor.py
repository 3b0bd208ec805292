import json

import pytest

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
    assert "not installed -> Run `ctxwatch install claude-code`" in troubles()[0]
    ctxwatch("install", "--yes")
    assert "no hook has fired" in troubles()[0]
    warning = hook(log, **WINDOW).to_agent
    assert troubles() == []
    found = report("doctor")
    assert [(each["event"], each["calls"]) for each in found["hooks"]] == [("PostToolBatch", 1)]
    assert len(warning) / 5 < found["tokens_added"] < len(warning) / 2
    assert "PostToolBatch: 1 call" in ctxwatch("doctor").out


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
