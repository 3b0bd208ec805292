"""The proxy on Windows, whose behaviour is simulated."""

import re
import subprocess
import sys

import psutil
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from ctxwatch.core.errors import CtxwatchError
from ctxwatch.proxy import processes
from tests.proxy.support import TOY, Wire, is_running, posix_only
from tests.support.command import eventually

VARIABLES = {"cd": r"C:\work", "path": r"C:\bin & more", "a": "expanded"}
AS_ON_WINDOWS = """
import os
from ctxwatch.__main__ import main
from ctxwatch.proxy import pipes, processes
parent = os.getppid()
os.getppid, pipes.has_reader, processes._IS_WINDOWS = lambda: parent, lambda _: True, True
main()
"""


def expanded(line):
    """As cmd.exe expands a command line: a % that opens no known variable stays."""
    names = "|".join(VARIABLES)
    return re.sub(
        rf"(?i)%({names})(:~,)?%", lambda m: "" if m[2] else VARIABLES[m[1].lower()], line
    )


def arguments_in(line):
    """By Microsoft's "Parsing C command-line arguments"."""
    words, word, is_quoted = [], None, False
    while line:
        if found := re.match(r'(\\*)"', line):
            pairs, is_escaped = divmod(len(found[1]), 2)
            word, line = (word or "") + "\\" * pairs, line[found.end() :]
            if is_escaped:
                word += '"'
            elif is_quoted and line.startswith('"'):
                word, line = word + '"', line[1:]
            else:
                is_quoted = not is_quoted
        elif line[0] in " \t" and not is_quoted:
            words, word, line = [*words, word], None, line[1:]
        else:
            word, line = (word or "") + line[0], line[1:]
    return [each for each in (*words, word) if each is not None]


def started(command):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(processes, "_IS_WINDOWS", True)
        patch.setattr("shutil.which", {"npx": r"C:\Program Files (x86)\node\npx.CMD"}.get)
        patch.setattr(subprocess, "Popen", lambda line, **_: line)
        return processes.start_server(command)


@given(st.lists(st.text('a &|<>^()%!"\\,;=é', max_size=8), max_size=4))
@example(
    ["-y", "postgresql://db/shop?ssl=1&user=me%40x", "%PATH%", '{"a": "b&c"}', "C:\\dir\\", ""]
)
def test_a_batch_file_gets_its_arguments_as_they_are(arguments):
    given_to_cmd = re.fullmatch(r'".+\\cmd\.exe" .*?/c "(.*)"', started(["npx", *arguments]))[1]
    line = expanded(given_to_cmd)

    outside_quotes = "".join(line.split('"')[::2])
    assert not set(outside_quotes) & set("&|<>^()")
    assert arguments_in(line) == [r"C:\Program Files (x86)\node\npx.CMD", *arguments]


def test_only_a_batch_file_refuses_a_line_break():
    assert started(["node.exe", "a&b\n"]) == ["node.exe", "a&b\n"]
    with pytest.raises(CtxwatchError, match="line break"):
        started(["npx", "a\nb"])


@posix_only
@pytest.mark.parametrize("launcher", [[], ["sh", "-c", '"$@"; exit', "sh"]])
def test_a_server_with_an_open_call_ends_with_its_killed_client(launcher):
    client = [sys.executable, "-c", "import subprocess, sys; subprocess.run(sys.argv[1:])"]
    proxy = [sys.executable, "-c", AS_ON_WINDOWS, "proxy", "--", *TOY]
    with Wire([*client, *launcher, *proxy]) as wire:
        wire.begin("tools/call", name="say", arguments={"after": 100})
        wire.greet()
        descendants = wire.descendants()
        psutil.Process(wire.process.pid).kill()
        wire.process.wait()
        eventually(lambda: not any(map(is_running, descendants)), 60)
