"""The contract for one thing that `install` puts into a client."""

from abc import ABC, abstractmethod
from typing import NamedTuple

from ctxwatch.clients.install import Host
from ctxwatch.setup import shells
from ctxwatch.setup.documents import Document
from ctxwatch.setup.shells import Launcher, Shell


class InstallChoices(NamedTuple):
    launcher: Launcher
    tools: str | None = None  # None keeps an earlier choice, or takes the client's usual one
    proxy: bool = False


class InstallPart(ABC):
    """One thing, in one client's settings for the user or for a project."""

    title: str
    runs_hooks = False

    def __init__(self, host: Host, project: str | None) -> None:
        self.host = host
        self.places = host.places(project)
        self.shell: Shell = shells.POWERSHELL if host.uses_powershell() else shells.POSIX

    @property
    @abstractmethod
    def path(self) -> str | None:
        """The file that holds it; None if the client has no such thing."""

    @abstractmethod
    def add(self, document: Document, choices: InstallChoices) -> None:
        """Put it in, or bring it up to date."""

    @abstractmethod
    def remove(self, document: Document) -> None: ...

    @abstractmethod
    def program(self, document: Document) -> str | None:
        """The program that it runs; None if it is not installed."""

    def remarks(self, document: Document) -> list[str]:
        """What the user should know once it has been added."""
        return []
