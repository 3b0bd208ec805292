"""What `install` or `uninstall` would do to the clients' files, and doing it.

One client's broken file holds up no other.
"""

import difflib
import json
import os

from ctxwatch.clients.install import Host, hosts
from ctxwatch.core.errors import CtxwatchError
from ctxwatch.setup.bar_launcher import BAR, BarPlan
from ctxwatch.setup.documents import Document
from ctxwatch.setup.jsonc_document import JsoncDocument
from ctxwatch.setup.parts import InstallChoices, InstallPart, parts_by_file
from ctxwatch.setup.plugin_file import PluginDocument
from ctxwatch.setup.settings_file import SettingsFile

_TRIES = 5
_UV_CACHE = "archive-v0"  # where `uvx` unpacks what it runs


class Change:
    """To one file. Without choices, it takes ctxwatch out."""

    def __init__(self, path: str, parts: list[InstallPart], choices: InstallChoices | None) -> None:
        self.path = path
        self.backup: str | None = None
        self._parts, self._host = parts, parts[0].host
        self._choices = choices
        self._work_out()

    @property
    def is_needed(self) -> bool:
        return self._text != self._file.text

    def diff(self) -> list[str]:
        texts = [self._file.text or "", self._text or ""]
        if not self.path.endswith(".toml") and any(
            t.strip() and "\n" not in t.strip() for t in texts
        ):
            # All on one line, the change could not be made out.
            data = (JsoncDocument(self.path, text).data for text in texts)
            texts = [json.dumps(each, indent=2, ensure_ascii=False) for each in data]
        before, after = (text.splitlines() for text in texts)
        return list(difflib.unified_diff(before, after, n=1, lineterm=""))[2:]

    def apply(self) -> None:
        """A running client may write its file at any moment: then the change is made to that."""
        for _ in range(_TRIES):
            if not self._file.is_current():
                self._work_out()
            if not self.is_needed:
                return
            self.backup = self._file.back_up()
            if self._choices and self._text is not None:
                self._file.remember(self._without_us, self._text)
            if self._file.replace(self._text):
                return
        raise CtxwatchError(f"{self.path} keeps changing: close the client, and try again")

    def _work_out(self) -> None:
        self._file = file = SettingsFile(self.path)
        removed = file.document(self._host)
        removed.original = _parsed_like(removed, file.original())
        for part in self._parts:
            part.remove(removed)
        is_void = isinstance(removed, PluginDocument) and removed.text != file.text
        self._without_us = None if file.text is None or is_void else removed.text
        is_as_left, before = file.undone()
        undone = _parsed_like(removed, before or "") if is_as_left else None
        # What the file needs for our hooks' sake is no sign of the user's own content.
        ignored = dict.fromkeys(self._host.hook_file_fields)
        # One file can hold several installs, such as the user's and a project's.
        if undone and _filled(removed.data | ignored) == _filled(undone.data | ignored):
            self._without_us = before
        self._text, self.remarks = self._without_us, []
        if self._choices:
            document = file.document(self._host)
            for part in self._parts:
                part.add(document, self._choices)
                self.remarks += part.remarks(document)
            self._text = document.text or file.text


class Plan:
    """For one client. All its files are read first, so that a broken one stops the whole."""

    def __init__(self, host: Host, project: str | None, choices: InstallChoices | None) -> None:
        self.host = host
        files = parts_by_file(host, project)
        every = [Change(path, parts, choices) for path, parts in files.items()]
        self.changes = [change for change in every if change.is_needed]
        self.remarks = [remark for change in every for remark in change.remarks]
        if not choices:
            return
        inside = [os.path.relpath(p, project) for p in files if project and p.startswith(project)]
        if inside:
            self.remarks.append(
                f"Keep {' and '.join(inside)} out of version control: the paths are this machine's."
            )
        if _UV_CACHE in choices.launcher.words[0]:
            self.remarks.append(
                "This ctxwatch lies in uv's cache, which is not for good:"
                " run `uv tool install ctxwatch`, and then install again."
            )


def _parsed_like(document: Document, text: str) -> Document | None:
    try:
        return type(document)(document.path, text)
    except CtxwatchError:
        return None


def _filled(value: object) -> object:
    """Without empty objects and lists, which mean the same as none."""
    if not isinstance(value, dict):
        return value
    inner = {key: _filled(each) for key, each in value.items()}
    return {key: each for key, each in inner.items() if each not in ({}, [], None)}


Plans = list[Plan | BarPlan]


def make_plans(
    names: tuple[str, ...], project: str | None, choices: InstallChoices | None
) -> tuple[Plans, list[str]]:
    """With the reasons why some could not be made. Without choices, they uninstall."""
    plans: Plans = []
    failures = []
    if BAR.name in names or not (names or choices or project):
        plans.append(BarPlan(project, installs=choices is not None))
    agents = tuple(name for name in names if name != BAR.name)
    chosen = _hosts_named(agents, project, only_found=bool(choices)) if agents or not names else []
    for host in chosen:
        try:
            plans.append(Plan(host, project, choices))
        except CtxwatchError as error:
            failures.append(str(error))
    return plans, failures


def carry_out(plans: Plans) -> tuple[Plans, list[str]]:
    """Returns those that were carried out, and why the others were not."""
    done: Plans = []
    failures = []
    for plan in plans:
        try:
            for change in plan.changes:
                change.apply()
        except CtxwatchError as error:
            failures.append(str(error))
        else:
            done.append(plan)
    return done, failures


def _hosts_named(names: tuple[str, ...], project: str | None, *, only_found: bool) -> list[Host]:
    """Those named, or else all that can be meant."""
    named = [hosts()[name] for name in dict.fromkeys(names)]
    for host in named:
        if project and not host.has_projects:
            raise CtxwatchError(f"{host.title} has no settings per project: leave out --project")
    fitting = [host for host in hosts().values() if host.has_projects or not project]
    chosen = named or [host for host in fitting if host.is_found() or not only_found]
    if not chosen:
        raise CtxwatchError(f"found no agent to install into: name one of {', '.join(hosts())}")
    return chosen
