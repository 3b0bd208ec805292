"""What ctxwatch must know of each source of runs."""

from abc import ABC, abstractmethod
from collections.abc import Iterable

from ctxwatch.core.events import REPORTED, Facts, Json, Run, Trigger, Window
from ctxwatch.core.wording import one_line
from ctxwatch.formats.reader import Reader


class Client(ABC):
    name: str
    title: str
    # Until a run has shown its own.
    bytes_per_token: float
    # What the provider wraps around each tool call and result.
    tokens_per_item: int
    # Unless the settings name one.
    loop_rule = "same-call"
    # Whether a limit that a run states is the user's own choice, and so outranks the settings.
    has_chosen_limit = False
    # What every gauge of its runs must be read with.
    gauge_note: str | None = None

    @abstractmethod
    def windows(self, facts: Facts, cwd: str | None) -> list[Window]:
        """The evidence for a run's window, strongest first, then what it may be instead."""

    @abstractmethod
    def triggers(self, facts: Facts, cwd: str | None, window: Window) -> list[Trigger]:
        """The evidence for where a run with this window compacts, strongest first."""


class UnknownClient(Client):
    """Stands in for a client of a newer ctxwatch. It knows only what the run's events say."""

    bytes_per_token = 4.0
    tokens_per_item = 0
    gauge_note = "This ctxwatch does not know the run's client, and may lack its limits: upgrade."

    def __init__(self, name: str) -> None:
        self.name, self.title = name, one_line(name)

    def windows(self, facts: Facts, cwd: str | None) -> list[Window]:
        return [Window(facts.window, facts.window, REPORTED)] if facts.window else []

    def triggers(self, facts: Facts, cwd: str | None, window: Window) -> list[Trigger]:
        return []


class TranscriptClient(Client):
    """An agent that logs its conversations in files."""

    @property
    def record_keys(self) -> tuple[str, ...]:
        """The top-level keys that its reader looks at. Bulk decoding skips all others."""
        keys: tuple[str, ...] = vars(self.reader_type())["KEYS"]
        return keys

    def reader(self, path: str, state: Json) -> Reader:
        """A reader that starts afresh from an empty state, and otherwise carries on."""
        return self.reader_type()(path, state)

    @abstractmethod
    def folders(self) -> list[str]:
        """Where its transcripts lie, at any depth."""

    @abstractmethod
    def is_transcript(self, path: str) -> bool:
        """Whether a file in one of its folders is meant to be a transcript."""

    @abstractmethod
    def recognises(self, record: Json) -> bool:
        """Whether a record shows that its file is in this client's format."""

    @abstractmethod
    def reader_type(self) -> type[Reader]:
        """Imported here and no sooner: a hook has time for one client's reader only."""

    @abstractmethod
    def subagent_files(self, path: str, run: Run) -> Iterable[str]:
        """The transcripts that may hold children of a run."""

    def running_sessions(self) -> dict[str, str]:
        """The sessions known to be open now, each with what the client says it is doing."""
        return {}
