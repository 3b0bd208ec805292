"""The commands that clients are given, in the shell that will run them.

Each ends well even when ctxwatch is gone: to a client, some exit codes mean "block the agent".
"""

import os
import re
import shlex
import sys
import sysconfig
from abc import ABC, abstractmethod
from typing import NamedTuple

from ctxwatch.clients import all_agents

# These say where ctxwatch's own files lie, on which hooks and MCP servers must agree.
_OWN_VARIABLES = ("CTXWATCH_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME")
_OURS = r"""(?:^|[\s/\\'"])ctxwatch(?:\.exe)?['"]? """
_HOOK = re.compile(
    r"""(?:env (?:'[^']*' |\w+=\S* )+)?"""
    r"""(?:\w+=(?:'[^']*'|"[^"]*"|[^\s'"])* |\$env:\w+ = '(?:[^']|'')*'; )*(?:try \{ )?(?:& )?"""
    r"""(?P<program>(?:'[^']*'|"[^"]*"|[^\s'";&|])+)(?P<module> -P -m ctxwatch)?"""
    r" (?P<command>hook [\w-]+|statusline)"
    r"(?: 2>/dev/null \|\| true| 2>\$null \} catch \{\}; exit 0)?"
)


class Launcher(NamedTuple):
    """How to start this very installation, whatever the client's PATH and folder."""

    words: tuple[str, ...]
    variables: dict[str, str]
    server_variables: dict[str, str]


def own_launcher() -> Launcher:
    script = os.path.join(sysconfig.get_path("scripts"), "ctxwatch")
    script += ".exe" if sys.platform == "win32" else ""
    # Without -P, a json.py in the user's project would be imported in place of Python's.
    words = (script,) if os.path.isfile(script) else (sys.executable, "-P", "-m", "ctxwatch")
    # Some clients start MCP servers with a nearly empty environment.
    of_clients = [agent.folder_variable for agent in all_agents()]
    own, clients = (
        {name: _absolute(os.environ[name]) for name in names if os.environ.get(name)}
        for names in (_OWN_VARIABLES, of_clients)
    )
    return Launcher(words, own, own | clients)


def _absolute(path: str) -> str:
    return os.path.abspath(os.path.expanduser(path))


class Shell(ABC):
    # A status line that feeds two commands is: opening, the other one quoted, middle, ours.
    opening: str
    middle: str

    @abstractmethod
    def quote(self, text: str) -> str: ...

    @abstractmethod
    def unquote(self, text: str) -> str: ...

    @abstractmethod
    def command(self, launcher: Launcher, arguments: str) -> str: ...

    def feeding_both(self, other: str, launcher: Launcher) -> str:
        """It needs no file of ours, so the other status line outlives ctxwatch."""
        return self.opening + self.quote(other) + self.middle + self.command(launcher, "statusline")


class Posix(Shell):
    opening = """ctxwatch_json=$(cat); ctxwatch_other=$(printf '%s\\n' "$ctxwatch_json" | (eval """
    middle = (
        """)); [ -z "$ctxwatch_other" ] || printf '%s\\n' "$ctxwatch_other"; """
        """printf '%s\\n' "$ctxwatch_json" | """
    )

    def quote(self, text: str) -> str:
        return shlex.quote(text)

    def unquote(self, text: str) -> str:
        return " ".join(shlex.split(text))

    def command(self, launcher: Launcher, arguments: str) -> str:
        program, *rest = launcher.words
        if re.match(r"[A-Za-z]:\\|\\\\", program):  # for Git Bash
            program = program.replace("\\", "/")
        variables = [f"{name}={self.quote(value)}" for name, value in launcher.variables.items()]
        return " ".join([*variables, self.quote(program), *rest, arguments, "2>/dev/null || true"])


class PowerShell(Shell):
    opening = (
        "$OutputEncoding = [Console]::InputEncoding = [Console]::OutputEncoding ="
        " New-Object Text.UTF8Encoding; $ctxwatch_json = [Console]::In.ReadToEnd();"
        " try { Invoke-Expression ('$ctxwatch_json | ' + "
    )
    middle = ") } catch {}; "

    def quote(self, text: str) -> str:
        # It takes the curly quotes for straight ones.
        return "'" + re.sub("['‘’‚‛]", r"\g<0>\g<0>", text) + "'"

    def unquote(self, text: str) -> str:
        return re.sub(r"(['‘’‚‛])\1", r"\1", text[1:-1])

    def command(self, launcher: Launcher, arguments: str) -> str:
        program, *rest = launcher.words
        variables = "".join(f"$env:{k} = {self.quote(v)}; " for k, v in launcher.variables.items())
        call = " ".join(["&", self.quote(program), *rest, arguments])
        return f"{variables}try {{ {call} 2>$null }} catch {{}}; exit 0"

    def feeding_both(self, other: str, launcher: Launcher) -> str:
        before, _, call = super().feeding_both(other, launcher).rpartition("try { & ")
        return f"{before}try {{ $ctxwatch_json | & {call}"


POSIX, POWERSHELL = Posix(), PowerShell()


def without_shell(launcher: Launcher, arguments: str) -> str:
    """For a client that only splits a command into words. Windows has no `env` for variables."""
    program, *rest = launcher.words
    if sys.platform == "win32":
        return shlex.join([program.replace("\\", "/"), *rest, arguments])
    variables = [f"{name}={value}" for name, value in launcher.variables.items()]
    return shlex.join([*["env"] * bool(variables), *variables, program, *rest, arguments])


def program_in(command: object) -> str | None:
    """The program of a command that runs ctxwatch's hook or status line, and nothing else."""
    if not isinstance(command, str) or "ctxwatch" not in command:
        return None
    if parts := _wrapped_parts(command):
        command = parts[1].replace("$ctxwatch_json | ", "")
    found = _HOOK.fullmatch(command)
    if not found:
        return None
    program = found["program"]
    if "& " + program in command:
        program = POWERSHELL.unquote(program)
    elif program[0] in "'\"":
        program = POSIX.unquote(program)
    is_ours = found["module"] or re.split(r"[/\\]", program)[-1] in ("ctxwatch", "ctxwatch.exe")
    return program if is_ours else None


def other_status_line(command: str) -> str | None:
    """The command that a wrapper feeds beside ours."""
    parts = _wrapped_parts(command)
    return parts[0] if parts else None


def embeds_status_line(command: str) -> bool:
    """Whether the user's own command asks ctxwatch for its figures."""
    return bool(re.search(_OURS + "statusline", command))


def _wrapped_parts(command: str) -> tuple[str, str] | None:
    for shell in (POSIX, POWERSHELL):
        quoted, middle, ours = command.removeprefix(shell.opening).rpartition(shell.middle)
        if command.startswith(shell.opening) and middle:
            try:
                return shell.unquote(quoted), ours
            except ValueError:  # edited by hand, and so the user's own
                return None
    return None
