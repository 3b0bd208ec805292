import io
import json
import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from ctxwatch.clients import client_named
from ctxwatch.clients.claude_desktop import claude_desktop_folder
from ctxwatch.clients.install import hosts
from ctxwatch.setup import shells
from ctxwatch.setup.parts import InstallChoices
from ctxwatch.setup.plans import Plan
from ctxwatch.setup.shells import Launcher
from tests.agents.programs import CHECKOUT
from tests.support.command import ctxwatch, failure, report
from tests.support.transcripts import Claude

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs a POSIX shell")
THEIR_LINE = """read -r json; echo "it's $(echo "$json" | wc -c | tr -d ' ')" # mine"""
THEIRS = {
    "model": "opus",
    "permissions": {"deny": ["Bash(rm:*)"], "allow": []},
    "hooks": {"Stop": [{"hooks": [{"type": "command", "command": "notify ctxwatch hook done"}]}]},
    "statusLine": {"type": "command", "command": THEIR_LINE, "padding": 1},
}


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    text = content if isinstance(content, str | bytes) else json.dumps(content, indent=2) + "\n"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def read(path):
    return json.loads(path.read_bytes())


def done(*arguments):
    outcome = ctxwatch(*arguments, "--yes")
    assert outcome.code == 0, outcome.err
    return outcome.out


def files_of(home):
    found = (p for p in home.rglob("*") if p.is_file() and home / "ctxwatch" not in p.parents)
    return {path: path.read_bytes() for path in found}


def in_shell(command, payload="{}", shell=("sh", "-c")):
    return subprocess.run([*shell, command], input=payload.encode(), capture_output=True)


@pytest.fixture
def settings(home):
    return write(home / ".claude" / "settings.json", THEIRS)


def test_twice_is_once_and_uninstall_gives_back_every_byte(home, settings):
    write(home / ".codex" / "config.toml", '# mine\nmodel = "x"\n\n[mcp_servers.a]\ncommand = "a"')
    write(home / ".gemini" / "settings.json", '{\n\t"hooks": {}, // none yet\n\t"a": 1 /* b */\n}')
    before = files_of(home)
    said = done("install", *hosts())
    once = files_of(home)
    assert "trust the hooks" in said
    assert "Left out: memory, budget, canary" in said
    assert before[settings] in [p.read_bytes() for p in (home / "ctxwatch").rglob("*.bak")]
    assert b"// none yet" in once[home / ".gemini" / "settings.json"]
    assert read(settings)["permissions"] == THEIRS["permissions"]
    assert read(settings)["hooks"]["Stop"][0] == THEIRS["hooks"]["Stop"][0]
    assert done("install", *hosts()).count("already installed") == len(hosts())
    assert files_of(home) == once
    done("uninstall")
    assert files_of(home) == before


def test_uninstall_keeps_what_was_changed_since(home, settings):
    done("install", "claude-code")
    edited = read(settings) | {"model": "sonnet"}
    beside = {"type": "command", "command": "mine"}
    edited["hooks"]["PreCompact"][0]["hooks"].append(beside)
    write(settings, edited)
    done("uninstall")
    hooks = {**THEIRS["hooks"], "PreCompact": [{"hooks": [beside]}]}
    assert read(settings) == THEIRS | {"model": "sonnet", "hooks": hooks}


@pytest.mark.parametrize(("theirs", "then"), [({}, 29), ({"refreshInterval": 2}, 2)])
def test_a_wrapped_status_line_is_refreshed_so_that_it_outlasts_no_clear(home, theirs, then):
    line = THEIRS["statusLine"] | theirs
    path = write(home / ".claude" / "settings.json", {"statusLine": line})
    done("install", "claude-code")
    assert read(path)["statusLine"]["refreshInterval"] == then
    write(path, read(path) | {"model": "sonnet"})
    done("uninstall")
    assert read(path) == {"statusLine": line, "model": "sonnet"}


def test_where_each_client_gets_its_server(home):
    done("install", *hosts())
    codex = tomllib.loads((home / ".codex" / "config.toml").read_text(encoding="utf-8"))
    desktop = Path(claude_desktop_folder(sys.platform), "claude_desktop_config.json")
    for servers, tools in (
        (read(home / ".claude" / ".claude.json")["mcpServers"], "core"),
        (codex["mcp_servers"], "core"),
        (read(home / ".gemini" / "settings.json")["mcpServers"], "core"),
        (read(desktop)["mcpServers"], "all"),
        (read(home / ".cursor" / "mcp.json")["mcpServers"], "all"),
    ):
        entry = servers["ctxwatch"]
        assert os.path.isabs(entry["command"])
        assert shutil.which(entry["command"])
        assert entry["args"][-3:] == ["mcp", "--tools", tools]
        assert entry["env"]["CTXWATCH_HOME"] == os.environ["CTXWATCH_HOME"]
    handler = read(home / ".gemini" / "settings.json")["hooks"]["AfterTool"][0]["hooks"][0]
    assert handler["timeout"] == 15_000
    in_seconds = read(home / ".claude" / "settings.json")["hooks"]["Stop"][0]["hooks"][0]
    assert in_seconds["timeout"] == 15


def test_claude_desktops_folder(home, monkeypatch):
    monkeypatch.setenv("APPDATA", str(home / "Roaming"))
    monkeypatch.setenv("LOCALAPPDATA", str(home / "Local [1]"))
    assert Path(claude_desktop_folder("darwin")) == home / "Library/Application Support/Claude"
    assert Path(claude_desktop_folder("win32")) == home / "Roaming/Claude"
    packaged = home / "Local [1]/Packages/Claude_abc/LocalCache/Roaming/Claude"
    packaged.mkdir(parents=True)
    assert Path(claude_desktop_folder("win32")) == packaged


def test_a_choice_of_tools_lasts(home):
    assert "Left out: budget, canary" in done("install", "cursor", "--tools", "core,memory")
    assert "already installed" in done("install", "cursor")
    assert "no set 'x'" in failure("install", "--tools", "x", code=2)
    assert "Choose from" in failure("install", "emacs", code=2)


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ('{\n  "model": "opus",\n}', "at line "),
        ('{\n  /* a\n b */ "a": x}', "line 3, column 12"),
        ("[]", "should hold a JSON object"),
        ('{"hooks": {"Stop": "x"}}', "hooks.Stop should be a list"),
        (b'{"a": "\xe9"}', "not UTF-8 text at byte 7"),
        ('{"a":' * 50_000, "nested too deeply"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_a_file_that_does_not_parse_is_left_byte_for_byte(home, settings, content, complaint):
    write(settings, content)
    before = files_of(home)
    outcome = ctxwatch("install", "claude-code", "--yes")
    assert outcome.code == 1
    assert str(settings) in outcome.err
    assert complaint in outcome.err
    assert files_of(home) == before


def test_one_broken_client_does_not_hold_up_another(home):
    write(home / ".codex" / "config.toml", "a = \n")
    outcome = ctxwatch("install", "codex", "cursor", "--yes")
    assert (outcome.code, "line 1, column 5" in outcome.err) == (1, True)
    assert (home / ".cursor" / "mcp.json").exists()
    assert not (home / ".codex" / "hooks.json").exists()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_encoding_and_line_ends_stay(home, encoding):
    path = write(home / ".cursor" / "mcp.json", '{\r\n  "a": "é"\r\n}\r\n'.encode(encoding))
    done("install", "cursor")
    text = path.read_bytes().decode(encoding)
    assert text.encode(encoding) == path.read_bytes()
    assert text.count("\n") == text.count("\r\n")
    assert list(json.loads(text)) == ["a", "mcpServers"]


@posix_only
def test_a_link_and_the_mode_stay(home):
    target = write(home / "dotfiles" / "mcp.json", {"a": 1})
    target.chmod(0o640)
    link = home / ".cursor" / "mcp.json"
    link.parent.mkdir()
    link.symlink_to(target)
    done("install", "cursor")
    assert link.is_symlink()
    assert "mcpServers" in read(target)
    assert target.stat().st_mode & 0o777 == 0o640


@pytest.mark.parametrize(("answer", "code"), [("y\n", 0), ("n\n", 1), ("", 1)])
def test_it_shows_the_change_and_asks(home, monkeypatch, answer, code):
    key = "ghp_" + "a1B2" * 9
    path = write(home / ".cursor" / "mcp.json", {"key": key})
    monkeypatch.setattr(sys, "stdin", io.StringIO(answer))
    outcome = ctxwatch("install", "cursor")
    assert '+  "mcpServers": {' in outcome.out
    assert key not in outcome.out
    assert (outcome.code, "mcpServers" in read(path)) == (code, code == 0)


def test_a_dry_run_writes_nothing(home, settings, monkeypatch):
    monkeypatch.setenv("PATH", "")
    before = sorted(home.rglob("*")), files_of(home)
    (client,) = report("install", "--dry-run")["clients"]
    assert "PostToolBatch" in client["changes"][0]["diff"]
    assert (sorted(home.rglob("*")), files_of(home)) == before


def test_what_the_client_writes_while_we_ask_is_kept(home):
    path = write(home / ".cursor" / "mcp.json", {"a": 1})
    change = Plan(hosts()["cursor"], None, InstallChoices(shells.own_launcher())).changes[-1]
    write(path, {"a": 2})
    change.apply()
    assert (read(path)["a"], "mcpServers" in read(path)) == (2, True)


def test_a_project_gets_the_local_settings_and_keeps_the_users_status_line(
    home, settings, monkeypatch
):
    project = home / "my shop"
    (project / ".git").mkdir(parents=True)
    monkeypatch.chdir(project)
    before = files_of(home)
    done("install", "claude-code", "--project")
    local = read(project / ".claude" / "settings.local.json")
    assert shells.other_status_line(local["statusLine"]["command"]) == THEIR_LINE
    assert settings.read_bytes() == before[settings]
    state = home / ".claude" / ".claude.json"
    assert "ctxwatch" in read(state)["projects"][project.resolve().as_posix()]["mcpServers"]
    done("install", "claude-code")
    done("uninstall", "--project")
    assert list(read(state)) == ["mcpServers"]
    assert not (project / ".claude" / "settings.local.json").exists()
    assert "no settings per project" in failure("install", "claude-desktop", "--project")


def test_a_status_line_that_embeds_ours_is_left_alone(home):
    own = {"type": "command", "command": "ctxwatch statusline --json | jq .percent"}
    path = write(home / ".claude" / "settings.json", {"statusLine": own})
    done("install", "claude-code")
    assert read(path)["statusLine"] == own


def install_from(program, client):
    for change in Plan(
        hosts()[client], None, InstallChoices(Launcher((str(program),), {}, {}))
    ).changes:
        change.apply()


@posix_only
def test_from_an_awkward_path_it_works_and_once_deleted_it_blocks_nothing(home, settings):
    program = home / "my 'odd' $HOME (é)" / "ctxwatch"
    program.parent.mkdir()
    program.symlink_to(shells.own_launcher().words[0])
    install_from(program, "claude-code")
    install_from(program, "gemini")
    log = Claude().prompt().reply(155_000)
    told = {"session_id": "s1", "transcript_path": str(log), "hook_event_name": "PostToolBatch"}
    payload = json.dumps(told)
    line = read(settings)["statusLine"]["command"]
    hook = read(settings)["hooks"]["PostToolBatch"][0]["hooks"][0]["command"]
    gemini = read(home / ".gemini" / "settings.json")["hooks"]["AfterTool"][0]["hooks"][0][
        "command"
    ]
    theirs, ours = in_shell(line, payload).stdout.decode().splitlines()
    assert theirs == f"it's {len(payload) + 1}"
    assert "155k" in ours
    assert b"nearly full" in in_shell(hook, payload).stdout
    program.unlink()
    shutil.rmtree(home / "ctxwatch")
    for command, output in ((line, f"{theirs}\n".encode()), (hook, b""), (gemini, b"")):
        ended = in_shell(command, payload)
        assert (ended.returncode, ended.stdout, ended.stderr) == (0, output, b"")
    done("install", "claude-code")  # from its new place
    assert "odd" not in settings.read_text(encoding="utf-8")
    done("uninstall", "claude-code")
    assert read(settings) == THEIRS


@pytest.mark.parametrize(
    ("shell", "expected"),
    [
        (shells.POSIX, """'C:/Users/J O'"'"'Neil/ctxwatch.exe' hook codex 2>/dev/null || true"""),
        (
            shells.POWERSHELL,
            r"try { & 'C:\Users\J O''Neil\ctxwatch.exe' hook codex 2>$null } catch {}; exit 0",
        ),
    ],
    ids=["Git Bash", "PowerShell"],
)
def test_windows_paths(shell, expected):
    program = r"C:\Users\J O'Neil\ctxwatch.exe"
    assert shell.command(Launcher((program,), {}, {}), "hook codex") == expected
    wrapper = shell.feeding_both(THEIR_LINE, Launcher((program,), {"CTXWATCH_HOME": "D:\\a b"}, {}))
    assert shells.other_status_line(wrapper) == THEIR_LINE
    for command in (expected, wrapper):
        assert shells.program_in(command).replace("/", "\\") == program


def test_the_plugin_asks_for_the_same_hooks_as_install():
    hooks = read(CHECKOUT / "plugin" / "hooks" / "hooks.json")["hooks"]
    assert list(hooks) == list(client_named("claude-code").hooks.events)
