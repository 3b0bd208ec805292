"""Checks on the set-up, each with the fix for what it finds. One fault never hides another."""

import os
import shutil
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, suppress
from statistics import median
from typing import NamedTuple

from ctxwatch.analysis.limits import Evidence
from ctxwatch.clients.install import Host, hosts
from ctxwatch.core import hook_log
from ctxwatch.core.errors import CtxwatchError
from ctxwatch.core.events import Json, now
from ctxwatch.core.files import data_folder
from ctxwatch.core.projects import checkout_of
from ctxwatch.core.settings import Settings, settings_despite_mistakes, settings_path
from ctxwatch.core.wording import iso_time, plural, snippet, utc_minute
from ctxwatch.formats.values import version_numbers
from ctxwatch.ingest.share import take_backs
from ctxwatch.ingest.share.link import address_of, how_to_renew, open_team
from ctxwatch.ingest.share.shares import load_shares
from ctxwatch.ingest.workspace import Workspace
from ctxwatch.redact import Redactor
from ctxwatch.reports.problems import transcript_problems
from ctxwatch.setup.documents import Document
from ctxwatch.setup.parts import Hooks, InstallPart, Server, parts_by_file
from ctxwatch.setup.settings_file import SettingsFile
from ctxwatch.sources.discovery import folders_of, scan
from ctxwatch.sources.tail import monitors_from_ends
from ctxwatch.store import damage
from ctxwatch.store.database import DeniedError, RebuiltError
from ctxwatch.store.index import index_of
from ctxwatch.store.opening import place_of

OK, ABSENT, WARNING, FAULT = "ok", "absent", "warning", "fault"

_RECENT_MS = 7 * 24 * 3_600_000
_SLOW_MS = 500
_FEWEST_CALLS = 3  # to judge speed by: the first call after an install compiles the code
_MOST_ERRORS = 5
_LATEST_TRANSCRIPTS = 3
_LEAST_FREE_BYTES = 10 << 20
_STATUS_LINE = "statusline"
# By what an error says.
_FIXES = {
    "config.toml": "Mend the setting that `ctxwatch config` names.",
    "CTXWATCH_": "Mend that variable where the client is started.",
    "Redaction pattern": "Mend it in redact_patterns, or in its variable where the client starts.",
    "_percent (": "Mend one of the two, or its variable where the client is started.",
    "compacts_at (": "Mend one of the two, or its variable where the client is started.",
    " takes ": "Run `ctxwatch install` to write the command anew.",
    "cannot write": "Free some space, or make that folder writable.",
    "cannot create": "Free some space, or make that folder writable.",
    "gave up": "Nothing, if it is rare: the machine was busy, or the transcript is huge.",
    "transcript": "Check that the client saves its sessions, and that ctxwatch is up to date.",
    "the input": "Run `ctxwatch install`: the command must get the client's JSON on stdin.",
}
_SETTING_FIX = "Mend it. Until then, hooks and the status line go on with the other settings."
_STORE_FIX = "Free some space, make its folder writable, or end the program that holds it."
_USUAL_FIX = "Upgrade ctxwatch. If it goes on, report it with this line."

Entries = list[tuple[int, str, str, str]]


class Diagnosis(NamedTuple):
    subject: str
    status: str
    finding: str
    fix: str | None = None


def diagnose() -> Json:
    settings, mistakes = settings_despite_mistakes()
    checks = [Diagnosis("Settings", FAULT, each.message, _SETTING_FIX) for each in mistakes]
    checks = checks[:_MOST_ERRORS] or [Diagnosis("Settings", OK, _settings_place())]
    calls, errors, added = (
        [entry for entry in hook_log.entries(book) if entry[0] > now() - _RECENT_MS]
        for book in (hook_log.CALLS, hook_log.ERRORS, hook_log.ADDED)
    )
    timings = _timings(calls)
    for host in hosts().values():
        checks += _check_host(host, [each for each in timings if each["client"] == host.name])
        checks += _check_version(host, settings)
    named = {" ".join(each.message.split()) for each in mistakes}  # as the log spells them
    checks += _check_errors([entry for entry in errors if entry[3] not in named])
    tokens = sum(int(entry[3]) for entry in added if entry[3].isdecimal())
    said = f"about {plural(tokens, 'token')} in {plural(len(added), 'hook answer')}, in 7 days"
    checks += [
        Diagnosis("Added to contexts", OK, said),
        *_check_store(settings),
        *_check_queue(settings),
        *_check_shares(settings),
    ]
    redact = Redactor(settings.redact_patterns)
    return {
        "checks": [c._replace(finding=snippet(c.finding, redact, 600))._asdict() for c in checks],
        "hooks": timings,
        "tokens_added": tokens,
    }


def _settings_place() -> str:
    path = settings_path()
    return path if os.path.exists(path) else f"no file yet; it will be {path}"


def _timings(calls: Entries) -> list[Json]:
    groups: dict[tuple[str, str], list[tuple[int, int]]] = {}
    for at, client, event, took in calls:
        if took.isdecimal():
            groups.setdefault((client, event), []).append((at, int(took)))
    return [
        {
            "client": client,
            "event": event,
            "calls": len(each),
            "last_at": iso_time(each[-1][0]),
            "median_ms": round(median(took for _, took in each)),
            "slowest_ms": max(took for _, took in each),
        }
        for (client, event), each in sorted(groups.items())
    ]


def _check_host(host: Host, timings: list[Json]) -> Iterator[Diagnosis]:
    project = checkout_of(os.getcwd())
    installed: list[tuple[InstallPart, Document]] = []
    places, is_readable = [], True
    for scope in (None, project) if host.has_projects else (None,):
        for path, parts in parts_by_file(host, scope).items():
            if scope and parts[0].places == host.places(None):  # the project is the home folder
                continue
            try:
                document = SettingsFile(path).document(host)
            except CtxwatchError as error:
                if is_readable:
                    yield Diagnosis(host.title, FAULT, str(error), "Mend that file.")
                is_readable = False
                continue
            if found := [part for part in parts if part.program(document)]:
                installed += [(part, document) for part in found]
                places.append(f"{' and '.join(part.title for part in found)} in {path}")
    places += ["the plugin"] if host.has_plugin() else []
    install = f"Run `ctxwatch install {host.name}`."
    if places:
        yield Diagnosis(host.title, OK, "installed: " + "; ".join(places))
    elif not host.is_found():
        yield Diagnosis(host.title, ABSENT, "not found")
    elif is_readable:
        yield Diagnosis(
            host.title,
            WARNING,
            f"found in {host.folder()}, without ctxwatch installed in it",
            install,
        )
    yield from _check_parts(host, installed, install)
    if host.has_plugin() or any(part.runs_hooks for part, _ in installed):
        for key, path in host.hook_blockers(os.getcwd()):
            fix = "Remove that setting, or ask the administrator who manages the file."
            yield Diagnosis(host.title, WARNING, f"hooks are switched off by {key} in {path}", fix)
        yield from _check_firing(host, timings)


def _check_version(host: Host, settings: Settings) -> Iterator[Diagnosis]:
    """By its latest transcripts, which also covers the copies in editors and desktop apps."""
    if not host.tested_version:
        return
    folders = [each for each in folders_of(settings) if each.agent and each.agent.name == host.name]
    versions = [host.installed_version()] + [
        monitor.tracker.facts.version
        for found in scan(folders)[:_LATEST_TRANSCRIPTS]
        for monitor in monitors_from_ends(found.path, Evidence())
    ]
    newest = max(versions, key=version_numbers)
    if version_numbers(newest) > version_numbers(host.tested_version):
        finding = f"version {newest} is newer than any that was tested ({host.tested_version})"
        fix = "Upgrade ctxwatch. Until then, set compacts_at if the gauge disagrees with it."
        yield Diagnosis(host.title, WARNING, finding, fix)


def _check_parts(
    host: Host, installed: list[tuple[InstallPart, Document]], install: str
) -> Iterator[Diagnosis]:
    programs = {part.program(document) or "" for part, document in installed}
    for program in sorted(programs):
        if not shutil.which(os.path.expanduser(program)):
            yield Diagnosis(host.title, FAULT, f"it runs {program}, which does not exist", install)
    if host.has_plugin() and not shutil.which("ctxwatch"):
        yield Diagnosis(
            host.title, WARNING, "the plugin cannot find ctxwatch", "Put it on the PATH."
        )
    for part, document in installed:
        if isinstance(part, Hooks) and (missing := part.missing_events(document)):
            yield Diagnosis(host.title, WARNING, f"no hook for {', '.join(missing)}", install)
        if isinstance(part, Server) and host.has_plugin():
            fix = f"Run `ctxwatch uninstall {host.name}`, then install again."
            yield Diagnosis(
                host.title, WARNING, "the plugin brings the MCP tools a second time", fix
            )
    has_server = host.has_plugin() or any(isinstance(part, Server) for part, _ in installed)
    if installed and not has_server and host.places(None).servers:
        yield Diagnosis(host.title, WARNING, "no MCP tools, so the agent cannot recall", install)


def _check_firing(host: Host, timings: list[Json]) -> Iterator[Diagnosis]:
    if all(each["event"] == _STATUS_LINE for each in timings):
        finding = "no hook has fired yet, or none in the last 7 days"
        fix = f"{host.to_do} Look here again after your next prompt."
        yield Diagnosis(host.title, WARNING, finding, fix)
    for each in timings:
        finding = (
            f"{each['event']}: {plural(each['calls'], 'call')}, the last at"
            f" {utc_minute(each['last_at'])};"
            f" median {each['median_ms']} ms, slowest {each['slowest_ms']} ms"
        )
        is_slow = each["median_ms"] > _SLOW_MS and each["calls"] >= _FEWEST_CALLS
        if is_slow and each["event"] != "SessionStart":
            folders = " and ".join([data_folder(), host.folder()])
            yield Diagnosis(host.title, WARNING, finding, f"Keep {folders} on a local disk.")
        else:
            yield Diagnosis(host.title, OK, finding)


def _check_errors(errors: Entries) -> Iterator[Diagnosis]:
    if not errors:
        yield Diagnosis("Hook errors", OK, "none in 7 days")
    times = Counter(entry[1:] for entry in errors)
    latest = {entry[1:]: entry[0] for entry in errors}
    for key in sorted(latest, key=lambda each: -latest[each])[:_MOST_ERRORS]:
        client, event, message = key
        when = utc_minute(iso_time(latest[key]))
        finding = f"{client} {event}: {message} ({plural(times[key], 'time')}, last at {when})"
        fix = next((fix for words, fix in _FIXES.items() if words in message), _USUAL_FIX)
        yield Diagnosis("Hook errors", WARNING, finding.strip(), fix)


def _check_store(settings: Settings) -> Iterator[Diagnosis]:
    (path, url), folder = place_of(settings), data_folder()
    while not os.path.exists(folder):
        folder = os.path.dirname(folder)
    is_writable = os.path.isdir(folder) and os.access(folder, os.W_OK)
    if not is_writable or shutil.disk_usage(folder).free < _LEAST_FREE_BYTES:
        yield Diagnosis("Store", FAULT, f"cannot write to {folder}", _FIXES["cannot write"])
    if path and not os.path.exists(path):
        yield Diagnosis("Store", OK, f"none yet; it will be {path}")
        return
    try:
        with Workspace(settings) as workspace:
            with suppress(RebuiltError):
                workspace.db.check()
            with suppress(RebuiltError):
                index_of(workspace.db).check()
            unread = [each for each in transcript_problems(workspace) if each["unread"]]
            finding = f"{workspace.db.name} is sound ({workspace.db.describe()})"
    except CtxwatchError as error:
        fix = "Check the setting database_url, and that its server runs." if url else _STORE_FIX
        yield Diagnosis(
            "Store", FAULT, str(error), "Upgrade ctxwatch." if "newer" in str(error) else fix
        )
        return
    yield Diagnosis("Store", OK, finding)
    for kept, note in damage.notes().items():
        fix = f"Run `ctxwatch sync`. Delete {kept} once you miss nothing: `forget` leaves it alone."
        yield Diagnosis("Store", WARNING, note, fix)
    if unread:
        finding = f"{plural(len(unread), 'file')} could not be read, such as {unread[0]['path']}"
        yield Diagnosis(
            "Transcripts", WARNING, finding, "`ctxwatch sync` names each with its reason."
        )


def _check_queue(settings: Settings) -> Iterator[Diagnosis]:
    if not settings.redis_url:
        return
    from ctxwatch.alerts.queue import check_reachable, name_of

    try:
        check_reachable(settings.redis_url)
    except CtxwatchError as error:
        fix = "Check redis_url, and that its server runs. Until then, alerts go directly."
        yield Diagnosis("Alert queue", WARNING, str(error), fix)
    else:
        yield Diagnosis("Alert queue", OK, f"{name_of(settings.redis_url)} answers")


def _check_shares(settings: Settings) -> Iterator[Diagnosis]:
    try:
        shares = () if settings.database_url else load_shares()
        pending = take_backs.pending_addresses()
    except CtxwatchError as error:
        yield Diagnosis("Share", FAULT, str(error), "Do that: until then, nothing is shared.")
        return
    for address in pending:
        fix = (
            "Run `ctxwatch sync`. If this stays, first share the project there again,"
            " repeating --text and --open if you want to keep them."
        )
        yield Diagnosis("Share", WARNING, f"{address} still has what was deleted here", fix)
    for share in shares:
        try:
            with closing(open_team(share, settings)) as team:
                whose = f"{address_of(share)} takes it as {team.greet().user}"
        except DeniedError as error:
            fix = f"Ask an admin for access, and {how_to_renew(share)}."
            yield Diagnosis("Share", FAULT, f"{share.project}: {error}", fix)
        except CtxwatchError as error:
            fix = "Check the network, and that it runs. What waits here is sent once it answers."
            yield Diagnosis("Share", WARNING, f"{share.project}: {error}", fix)
        else:
            yield Diagnosis("Share", OK, f"{share.project}: {whose}")
