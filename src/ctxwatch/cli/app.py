"""Which commands there are, and how every one of them ends."""

import errno
import gc
import io
import os
import stat
import sys
from contextlib import suppress
from keyword import iskeyword

from cyclopts import App, CycloptsError, Group, Parameter

from ctxwatch.core.errors import CtxwatchError, UsageError
from ctxwatch.core.wording import one_line
from ctxwatch.store import damage
from ctxwatch.store.database import RebuiltError
from ctxwatch.store.waiting import person_waiting

FAILED, USAGE, INTERRUPTED = 1, 2, 130
# Reading makes millions of short-lived objects and no cycles; the usual 700 only costs time.
_GC_THRESHOLD = 100_000
_IS_WINDOWS = sys.platform == "win32"
_FILES_TO_REBUILD = 2  # the store and the text index
# The sections of `--help`.
START = "Set up"
WATCH = "Watch"
STUDY = "See where the tokens went"
RECALL = "Find and keep what was said"
STORE = "Look after the store"
TEAM = "Work in a team"
CLIENTS = "Run by agents' clients"
# Each with its section and its summary, in the order of `--help`.
COMMANDS = {
    "install": (START, "Give agents the status line, warnings and a memory."),
    "demo": (START, "Watch a scripted run in a throw-away store."),
    "doctor": (START, "Check the set-up, and name the fix for each fault."),
    "config": (START, "Show and change settings."),
    "uninstall": (START, "Take ctxwatch out of your agents' settings."),
    "status": (WATCH, "Show the gauges of live runs."),
    "serve": (WATCH, "Watch and serve the dashboard, with no terminal view."),
    "bar": (WATCH, "Show a small gauge that stays on top of all windows."),
    "token": (WATCH, "Print the token of the dashboard and its API."),
    "runs": (STUDY, "List all runs, the latest first."),
    "show": (STUDY, "Show everything about one run."),
    "usage": (STUDY, "Add up tokens and cost."),
    "review": (STUDY, "Find the few changes that would save the most."),
    "tools": (STUDY, "Show what MCP servers cost, and which are used."),
    "diff": (STUDY, "Compare two runs, or two sets of runs."),
    "search": (RECALL, "Find what was said or printed earlier."),
    "expand": (RECALL, "Print one item in full."),
    "handoff": (RECALL, "Print the note that the agent would get after compacting."),
    "pin": (RECALL, "Give an agent a standing note, for a run or a project."),
    "snapshot": (RECALL, "Write out all that a run's window holds."),
    "semantic": (RECALL, "Set up search by meaning."),
    "sync": (STORE, "Catch up with all transcripts once."),
    "export": (STORE, "Write whole sessions to a file."),
    "import": (STORE, "Read sessions from an export."),
    "forget": (STORE, "Delete a run from the store for good."),
    "prune": (STORE, "Drop old text from the store."),
    "share": (TEAM, "Send this project's runs to a team."),
    "user": (TEAM, "Manage the accounts of a team's store."),
    "redact": (TEAM, "Apply new redaction patterns to a team's store."),
    "worker": (TEAM, "Deliver a team's alerts from its queue."),
    "mcp": (CLIENTS, "Serve the MCP tools on stdio."),
    "proxy": (CLIENTS, "Pass an MCP server through, and record its calls."),
    "statusline": (CLIENTS, "Print a client's status line."),
    "hook": (CLIENTS, "Answer one of a client's hooks."),
}
# These answer from what is stored, if another process keeps them from catching up.
_REPORTS = {name for name, (section, _) in COMMANDS.items() if section == STUDY}
_REPORTS |= {"status", "search", "expand", "handoff", "snapshot", "export"}
# The module of each command that is not in the one of its own name.
_MODULES = {
    **dict.fromkeys(("sync", "forget", "prune"), "upkeep"),
    **dict.fromkeys(("export", "import"), "transfer"),
    **dict.fromkeys(("statusline", "hook", "proxy"), "for_clients"),
    "uninstall": "install",
    "status": "runs",
    "diff": "show",
    "expand": "search",
}


def _version() -> str:
    from importlib.metadata import version

    return version("ctxwatch")


def _unless_off(default: object) -> str | None:
    """A flag is off unless it is given, so its help need not say so."""
    return None if default is None or default is False else str(default)


def build_app() -> App:
    app = App(
        name="ctxwatch",
        help="See how full your agents' context windows are, and what fills them."
        " With no command, it watches them live and opens the dashboard."
        " `ctxwatch COMMAND --help` explains a command."
        "\n\nTo watch an agent of your own, wrap its client in Python:"
        " `ctxwatch.watch(OpenAI())`.",
        version=_version,
        default_parameter=Parameter(negative=(), show_default=_unless_off),
        group_parameters=Group("Parameters", sort_key=len(COMMANDS)),
        result_action="return_value",
    )

    @app.default
    def watch(*, no_redact: bool = False) -> None:
        """Watch all agents, live.

        Parameters
        ----------
        no_redact
            Show secrets as they are.
        """
        from ctxwatch.cli.commands.watch import watch

        watch(redact=not no_redact)

    titles = dict.fromkeys(section for section, _ in COMMANDS.values())
    sections = {title: Group(title, sort_key=order) for order, title in enumerate(titles)}
    app["--help"].group = app["--version"].group = app.group_parameters
    for order, (name, (section, summary)) in enumerate(COMMANDS.items()):
        function = f"{name}_" if iskeyword(name) else name
        path = f"ctxwatch.cli.commands.{_MODULES.get(name, name)}:{function}"
        app.command(path, name=name, help=summary, group=sections[section], sort_key=order)
    return app


def run(arguments: list[str]) -> int:
    gc.set_threshold(_GC_THRESHOLD)
    if arguments[:1] == ["help"]:
        arguments = [*arguments[1:], "--help"]
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # its encoding may lack what a transcript holds
            stream.reconfigure(errors="replace")
    try:
        with person_waiting(_remark, is_report=bool(_REPORTS.intersection(arguments[:1]))):
            code = _despite_damage(arguments)
        sys.stdout.flush()
    except (CycloptsError, UsageError) as error:
        from ctxwatch.cli.mistakes import mistake_in

        return _fail(mistake_in(arguments, error, COMMANDS), USAGE)
    except CtxwatchError as error:
        return _fail(str(error), FAILED)
    except KeyboardInterrupt:
        return INTERRUPTED
    except OSError as error:
        if _is_closed_pipe(error):  # the reader has seen enough, as `head` does
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return 0
        return _fail(f"{error.filename or 'a system call failed'}: {error.strerror}", FAILED)
    return code if type(code) is int else 0


def _is_closed_pipe(error: OSError) -> bool:
    """Windows reports one as EINVAL, with neither a file's name nor an error code of its own."""
    is_bare = not error.filename and not getattr(error, "winerror", None)
    if _IS_WINDOWS and error.errno == errno.EINVAL and is_bare:
        with suppress(OSError):
            return stat.S_ISFIFO(os.fstat(sys.stdout.fileno()).st_mode)
    return isinstance(error, BrokenPipeError)


def _despite_damage(arguments: list[str]) -> object:
    """Retry a command after a repair of the store. So none may print before it has read all."""
    try:
        for _ in range(_FILES_TO_REBUILD):
            with suppress(RebuiltError):
                return build_app()(arguments, exit_on_error=False, print_error=False)
        return build_app()(arguments, exit_on_error=False, print_error=False)
    finally:
        for note in damage.take_untold():
            _remark(note)


def _remark(message: str) -> None:
    print(f"ctxwatch: {one_line(message)}", file=sys.stderr, flush=True)


def _fail(message: str, code: int) -> int:
    _remark(message)
    return code
