"""A project's identity: which one a folder belongs to, and what it is called."""

import os
import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from ctxwatch.core.files import MAX_SETTINGS_BYTES, read_text
from ctxwatch.core.wording import Redact, one_line

NO_PROJECT = "(no project)"  # shown for runs without a folder, and accepted by filters
# Where agents and people usually put worktrees. The path alone tells, even after they are removed.
_NESTED_WORKTREE = r"(.+?)[/\\]\.(?:\w+[/\\])?worktrees[/\\][^/\\]+"


class Place(NamedTuple):
    project: str | None = None  # a repository's main folder, else the folder itself
    worktree: str | None = None  # the folder of a linked worktree of that repository


def checkout_of(cwd: str) -> str:
    """The git root of a folder, else the folder itself. Clients look for their settings there."""
    folder = cwd
    while os.path.isabs(folder):
        if os.path.exists(os.path.join(folder, ".git")):
            return folder
        parent = os.path.dirname(folder)
        if parent == folder:
            break
        folder = parent
    return cwd


def project_of(cwd: str) -> str:
    return place_of_folder(cwd).project or cwd


def place_of_folder(cwd: str) -> Place:
    """Asks git's files while the folder exists. Once it is gone, its path has to tell."""
    with suppress(OSError, ValueError):
        if os.path.isabs(cwd) and os.path.exists(cwd):
            cwd = os.fsencode(os.path.realpath(cwd)).decode(errors="replace")
    checkout = checkout_of(cwd)
    worktrees = os.path.dirname(git_folder(checkout))
    if worktrees != checkout and os.path.basename(worktrees) == "worktrees":
        shared = os.path.dirname(worktrees)  # ".git", or a bare repository
        is_hidden = os.path.basename(shared).startswith(".")
        return Place(os.path.dirname(shared) if is_hidden else shared, checkout)
    if is_gone(cwd) and (nested := re.match(_NESTED_WORKTREE, cwd)):
        has_root = checkout != cwd and len(checkout) <= len(nested[1])
        is_in_repository = has_root or is_gone(nested[1])  # not so for ~/.codex/worktrees
        if is_in_repository:
            return Place(project_of(nested[1]), nested[0])
    return Place(checkout)


def is_gone(folder: str) -> bool:
    return not os.path.exists(folder)


def is_inside(folder: str, other: str) -> bool:
    """Whether `folder` is `other`, or lies below it."""
    return _parts(folder)[: len(outer := _parts(other))] == outer


def branch_of(cwd: str) -> str | None:
    """The branch that is checked out in this folder now."""
    head = _first_line(os.path.join(git_folder(checkout_of(cwd)), "HEAD"))
    branch = head.partition("ref: refs/heads/")[2]
    return None if branch in ("", ".invalid") else branch  # git's reftable format puts .invalid


def mark_of(project: str) -> str | None:
    """A repository's fingerprint: it survives a rename, and differs in a copy or a new clone."""
    try:
        status = os.stat(os.path.join(project, ".git", "description"))  # written once, by `init`
    except (OSError, ValueError):
        return None
    return f"{status.st_ino} {status.st_mtime_ns}"


def git_folder(checkout: str) -> str:
    """A checkout's git directory. In a worktree or a submodule, `.git` is a file with its path."""
    own = os.path.join(checkout, ".git")
    named = _first_line(own).partition("gitdir: ")[2]
    return os.path.realpath(os.path.join(checkout, named)) if named else own


def _first_line(path: str) -> str:
    with suppress(OSError, ValueError):
        if os.path.isabs(path):
            return read_text(path, MAX_SETTINGS_BYTES).partition("\n")[0].partition("\0")[0].strip()
    return ""


def is_named(project: str | None, name: str) -> bool:
    """Whether a filter's text means this project: its folder, or the last parts of that."""
    parts, wanted = _parts(project), _parts(name)
    if not parts:
        return name in (NO_PROJECT, project)
    is_whole = name.startswith(("/", "\\"))
    return parts == wanted if is_whole else parts[-len(wanted) :] == wanted


class ProjectNames:
    """Each project goes by its folder's name, with as many parents as tell it from the others."""

    def __init__(self, projects: Iterable[str] = (), redact: Redact = str) -> None:
        self._redact = redact
        self._known = {_parts(project) for project in projects}
        self._endings = Counter(parts[n:] for parts in self._known for n in range(len(parts)))
        self._names: dict[str | None, str] = {}

    def name(self, project: str | None) -> str:
        if project not in self._names:
            parts = _parts(project)
            endings = (parts[n:] for n in reversed(range(len(parts))))
            own = next((e for e in endings if self._endings[e] == (parts in self._known)), None)
            name = "/".join(own) if own else project if parts else None
            self._names[project] = one_line(self._redact(name or NO_PROJECT))
        return self._names[project]

    def worktree(self, place: Place) -> str | None:
        """Its folder's name, or its parent's where the folder is named as the repository is."""
        parts = _parts(place.worktree)
        if len(parts) > 1 and parts[-1:] == _parts(place.project)[-1:]:
            parts = parts[:-1]
        return one_line(self._redact(parts[-1])) if parts else None

    def place(self, place: Place) -> str:
        name, worktree = self.name(place.project), self.worktree(place)
        return f"{name} (worktree {worktree})" if worktree else name


def _parts(path: str | None) -> tuple[str, ...]:
    """Splits at both kinds of slash, as a team's store holds Windows and POSIX paths."""
    return tuple(filter(None, (path or "").replace("\\", "/").split("/")))
