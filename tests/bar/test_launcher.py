"""`install bar`, and the files by which each system starts it."""

import plistlib
import subprocess
import sys

import pytest

from ctxwatch.setup.bar_launcher import login_file, menu_files
from ctxwatch.setup.shells import Launcher
from tests.agents.programs import require_program
from tests.support.command import ctxwatch, failure, report

ODD = 'a "b" $c 100% \\ é\'s'
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it runs a Linux desktop's tools")


@pytest.fixture
def launcher(home):
    """A stand-in for ctxwatch at an awkward path, which prints what it was given."""
    program = home / ODD / "ctxwatch"
    program.parent.mkdir()
    program.write_text('#!/bin/sh\nprintf "%s|%s" "$CTXWATCH_HOME" "$*"\n', encoding="utf-8")
    program.chmod(0o700)
    return Launcher((str(program),), {}, {"CTXWATCH_HOME": ODD})


def test_install_adds_a_launcher_and_uninstall_takes_all_away(home, launcher):
    entry = home / ".local/share/applications/ctxwatch-bar.desktop"
    assert "+Terminal=false" in ctxwatch("install", "bar", "--dry-run").out
    assert not entry.exists()
    (outcome,) = report("install", "bar", "--yes")["clients"]
    assert [change["path"] for change in outcome["changes"]] == [str(entry)]
    assert "already installed" in ctxwatch("install", "bar", "--yes").out
    assert "--project" in failure("install", "bar", "--project", "--yes")
    login_file(launcher).write()
    assert "Desktop bar: removed" in ctxwatch("uninstall", "--yes").out
    assert not list(home.rglob("*.desktop"))


def test_a_desktop_entry_is_valid_and_quotes_as_the_format_asks(launcher):
    for file in (*menu_files(launcher), login_file(launcher)):
        file.write()
        command = [require_program("desktop-file-validate"), file.path]
        done = subprocess.run(command, capture_output=True, text=True)
        assert (done.returncode, done.stdout) == (0, "")
        assert r'''"CTXWATCH_HOME=a \\"b\\" \\$c 100%% \\\\ é's"''' in file.text


def test_the_macos_bundle_and_login_agent_run_the_bar(home, launcher):
    files = [*menu_files(launcher, "darwin"), login_file(launcher, "darwin")]
    for file in files:
        file.write()
    contents = home / "Applications/ctxwatch bar.app/Contents"
    info = plistlib.loads((contents / "Info.plist").read_bytes())
    agent = plistlib.loads((home / "Library/LaunchAgents/ctxwatch.bar.plist").read_bytes())
    for command in ([contents / "MacOS" / info["CFBundleExecutable"]], agent["ProgramArguments"]):
        assert subprocess.check_output(command, encoding="utf-8") == f"{ODD}|bar"
    for file in files:
        file.remove()
    assert list((home / "Applications").iterdir()) == []


def test_the_windows_shortcuts_name_the_python_without_a_console(home, launcher, monkeypatch):
    monkeypatch.setenv("APPDATA", str(home / "O'Neil"))
    programs = home / "O'Neil/Microsoft/Windows/Start Menu/Programs"
    (menu,), login = menu_files(launcher, "win32"), login_file(launcher, "win32")
    assert (menu.path.parent, login.path.parent) == (programs, programs / "Startup")
    assert "O''Neil" in menu.text
    assert "pythonw.exe'" in menu.text
