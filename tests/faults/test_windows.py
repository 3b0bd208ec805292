"""Output and open files on Windows, whose behaviour is simulated."""

import errno
import os
import subprocess
import sys

import pytest

from ctxwatch.core import files
from ctxwatch.core.errors import CtxwatchError
from ctxwatch.setup.settings_file import SettingsFile
from tests.support.command import in_own_process, report
from tests.support.transcripts import Claude

RULE = "Never touch the folder 请求/данные."
CLOSED_PIPE = """
import errno, io, sys
from ctxwatch.cli import app
class Closed(io.FileIO):
    def write(self, data):
        if not app.stat.S_ISFIFO(app.os.fstat(1).st_mode):
            return super().write(data)
        raise OSError(errno.EINVAL, "Invalid argument", *sys.argv[2:])
sys.stdout, app._IS_WINDOWS = io.TextIOWrapper(Closed(1, "w")), True
sys.exit(app.run(sys.argv[1].split()))
"""


@pytest.mark.parametrize("command", ["handoff", "snapshot"])
def test_piped_output_keeps_every_script(command):
    Claude().prompt(RULE).reply(20_000)
    done = in_own_process(command, "s1", PYTHONIOENCODING="cp1252")

    assert RULE in done.stdout.decode(), done.stderr


def test_a_closed_pipe_is_no_error_but_an_invalid_file_name_is():
    Claude().reply(20_000)

    def run(*arguments):
        command = [sys.executable, "-c", CLOSED_PIPE, *arguments]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        return done.returncode, done.stderr

    assert run("runs") == run("export s1") == (0, "")
    assert run("runs", "a?b") == (1, "ctxwatch: a?b: Invalid argument\n")


@pytest.fixture
def hold_open(monkeypatch):
    """Makes the next tries to replace or delete a file fail, as when a reader has it open."""

    def hold(path, tries, meanwhile=lambda: None):
        refusals = iter(range(tries))

        def refusing(change):
            def refuse_or_change(*paths):
                if paths[-1] == os.path.realpath(path) and next(refusals, None) is not None:
                    meanwhile()
                    raise PermissionError(errno.EACCES, "Access is denied")
                change(*paths)

            return refuse_or_change

        monkeypatch.setattr(os, "replace", refusing(os.replace))
        monkeypatch.setattr(os, "unlink", refusing(os.unlink))

    return hold


def test_a_file_is_replaced_once_its_reader_has_closed_it(home, hold_open):
    path = home / "held.json"
    Claude().reply(20_000)
    for write, start in (
        (lambda: report("export", "s1", "--output", path), '{"'),
        (lambda: files.write_private(str(path), "note"), "note"),
        (lambda: SettingsFile(str(path)).replace("{}"), "{}"),
    ):
        hold_open(path, 3)
        write()
        assert path.read_text("utf-8").startswith(start)
    hold_open(path, 3)
    assert SettingsFile(str(path)).replace(None) and not path.exists()


def test_what_its_owner_writes_meanwhile_is_kept(home, hold_open):
    path = home / "settings.json"
    path.write_text("{}", "utf-8")
    hold_open(path, 1, lambda: path.write_text('{"theme": "dark"}', "utf-8"))

    assert not SettingsFile(str(path)).replace('{"hooks": {}}')
    assert path.read_text("utf-8") == '{"theme": "dark"}'


def test_a_file_that_stays_open_is_named_and_left_whole(tmp_path, hold_open):
    path = tmp_path / "held.json"
    path.write_text("old", "utf-8")
    hold_open(path, 10**9)
    for write in (
        SettingsFile(str(path)).replace,
        lambda text: files.write_private(str(path), text),
    ):
        with pytest.raises(CtxwatchError, match=r"held\.json: Access is denied"):
            write("new")
    assert [each.read_text("utf-8") for each in tmp_path.iterdir()] == ["old"]
