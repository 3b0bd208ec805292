"""The contract for a client: all that ctxwatch knows of one program whose runs it watches."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Any

from ctxwatch.core.events import REPORTED, Facts, Json, Naming, Run, Trigger, Window
from ctxwatch.core.wording import one_line
from ctxwatch.formats.reader import Reader
from ctxwatch.formats.source import Found, Source
from ctxwatch.formats.values import name

if TYPE_CHECKING:
    from ctxwatch.clients.calls import CallFormat
    from ctxwatch.clients.hooks import Dialect
    from ctxwatch.clients.install import Host
    from ctxwatch.clients.remedies import Remedies
    from ctxwatch.clients.todos import TodoTool
    from ctxwatch.formats.otlp.dialects import Dialect as Telemetry


def load(place: str) -> Any:
    """Import and return the object that "module:name" stands for."""
    module, _, name = place.partition(":")
    return getattr(__import__(module, fromlist=[name]), name)


def part(place: str) -> Any:
    """An attribute that is made on first use, from "module:Class" in its client's folder."""
    return cached_property(lambda client: load(f"{client.__module__}.{place}")())


class McpIdentity:
    """How a client shows itself to an MCP server."""

    # The label of its list of the tools that it has not loaded, and the tool that loads one.
    deferred_list = tool_loader = ""

    def __init__(
        self, greeting: str, *, call_key: str = "", run_key: str = "", loads_on_demand: bool = False
    ) -> None:
        """Its name starts with `greeting`. The keys are of a call's `_meta`, and hold ids."""
        self.greeting = greeting
        self.call_key, self.run_key = call_key, run_key
        self.mark = call_key or run_key  # gives the client away even under another name
        self.loads_on_demand = loads_on_demand

    def has_started_this_process(self) -> bool:
        return False

    def project_folder(self) -> str | None:
        return None

    def session_of(self, meta: Json, *, is_parent_process: bool) -> tuple[str, str | None]:
        """The id of the calling run or "", and why it may be the wrong one."""
        return name(meta.get(self.run_key)), None


class Client:
    name: str
    title: str
    has_runs = True  # whether runs are stored under its name
    bytes_per_token = 4.0  # until a run has shown its own ratio
    tokens_per_item = 0  # what the provider wraps around each tool call and result
    # Unless the settings name one.
    loop_rule = "same-call"
    # Whether a limit that a run states is the user's own choice, and so outranks the settings.
    has_chosen_limit = False
    # Whether its agent stores its messages itself, and so gets them back unredacted.
    is_self_filled = False
    # Whether its gauge counts all that was ever said, and not only what is in the window.
    counts_whole_history = False
    # A caveat that is shown on its gauges.
    gauge_note: str | None = None
    tells_usage = False  # to its hooks, and not in its log: the caveat is then for estimates only
    # The calls that it pays for and logs no usage of, in words. They are named beside a cost.
    unlogged_calls = ""

    # The kinds of item that it may take out of the window without logging it, in that order.
    silently_clears: tuple[str, ...] = ()
    script_tool = ""  # the tool whose script makes the real calls
    # The arguments that hold an edit's old text, its new text, and the text of a whole file.
    edit_keys = ("old_string", "new_string", "content")

    calls: "CallFormat | None" = None  # where `edit_keys` is not enough to show its calls
    hooks: "Dialect | None" = None
    host: "Host | None" = None
    mcp: McpIdentity | None = None
    remedies: "Remedies | None" = None
    telemetry: "Telemetry | None" = None
    todos: "TodoTool | None" = None

    def windows(self, facts: Facts, cwd: str | None) -> list[Window]:
        """The evidence for a run's window, strongest first, then the fallbacks."""
        return [Window(facts.window, facts.window, REPORTED)] if facts.window else []

    def triggers(self, facts: Facts, cwd: str | None, window: Window) -> list[Trigger]:
        """The evidence for where a run with this window compacts, strongest first."""
        return []


class UnknownClient(Client):
    """Stands in for a client of a newer ctxwatch. It knows only what the run's events say."""

    gauge_note = "This ctxwatch does not know the run's client, and may lack its limits: upgrade."

    def __init__(self, name: str) -> None:
        self.name, self.title = name, one_line(name)


class Agent(Client, ABC):
    """A client that logs its sessions: as JSON files, unless it opens them itself."""

    reader: str  # as "module:Class" in its folder
    folder_variable = ""  # the environment variable that moves its folder
    logs_tool_results = True
    side_files: tuple[str, ...] = ()  # other JSON among its transcripts: endings, or folder names

    @abstractmethod
    def folders(self) -> list[str]:
        """Where its sessions lie, at any depth. A database is named itself."""

    @abstractmethod
    def is_transcript(self, path: str) -> bool:
        """Whether a file in one of its folders is meant to hold sessions."""

    def recognises(self, record: Json) -> bool:
        """Whether a record shows that its file is in this client's format."""
        return False

    def reader_type(self) -> type[Reader]:
        reader: type[Reader] = load(f"{self.__module__}.{self.reader}")
        return reader

    def is_database(self, path: str) -> bool:
        """Whether a file, wherever it lies, is a SQLite database of this client's sessions."""
        return False

    def sessions_in(self, file: Found) -> Iterable[Found]:
        """A database holds several, each with a key of the form "PATH#SESSION"."""
        return (file,)

    def open_session(self, key: str, cursor: Json | None, *, keeps_text: bool) -> Source | None:
        """One that `sessions_in` found in a database. None for any other key."""
        return None

    def told_run_of(self, path: str) -> str | None:
        """For a client that `tells_usage`: the run whose reports belong in this transcript."""
        return None

    def subagent_files(self, path: str, run: Run) -> Iterable[str]:
        """The keys of the sessions that may hold children of a run."""
        return ()

    def supersedes(self, path: str, other: str) -> bool:
        """Whether one file carries on the run of another, whichever is longer."""
        return False

    def parent_file(self, path: str) -> str | None:
        """That of a subagent's parent, where the path tells it."""
        return None

    def titles(self) -> dict[str, Naming]:
        """By run id, those that it keeps outside the sessions. A `Reader` emits the others."""
        return {}

    def running_sessions(self) -> dict[str, str]:
        """The sessions known to be open now, each "busy", "idle" or "waiting" for the user.

        A watcher asks several times a second.
        """
        return {}
