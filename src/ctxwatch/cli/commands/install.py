"""`install` and `uninstall`: show the change, ask, make it, say what is left to do."""

import os
import sys
from typing import Annotated

from cyclopts import Parameter

from ctxwatch.cli import output
from ctxwatch.cli.options import AsJson, are_tool_sets
from ctxwatch.clients.install import hosts
from ctxwatch.core.errors import CtxwatchError
from ctxwatch.core.events import Json
from ctxwatch.core.projects import checkout_of
from ctxwatch.core.settings.tool_sets import tool_sets
from ctxwatch.core.wording import one_line, plural
from ctxwatch.redact import Redactor
from ctxwatch.setup.bar_launcher import BAR, BarPlan, LauncherChange
from ctxwatch.setup.parts import InstallChoices
from ctxwatch.setup.plans import Change, Plan, carry_out, make_plans
from ctxwatch.setup.shells import own_launcher

_COLOURS = {"+": "green", "-": "red", "@": "dim"}
_TITLES = {**{name: host.title for name, host in hosts().items()}, BAR.name: BAR.title}


def _are_hosts(_: object, names: tuple[str, ...] | str) -> None:
    if not set([names] if isinstance(names, str) else names) <= _TITLES.keys():
        raise ValueError(f"Choose from {', '.join(_TITLES)}.")


_NAMES = ", ".join(hosts())
_TO_INSTALL = f"{_NAMES}. By default, all found. `bar` adds a launcher of the desktop bar."
_TO_REMOVE = f"{_NAMES} or bar. By default, all."
Yes = Annotated[bool, Parameter(name=("--yes", "-y"), help="Do not ask.")]
DryRun = Annotated[bool, Parameter(help="Show the change, and make none.")]
ForProject = Annotated[bool, Parameter(help="For this project alone, not for all of yours.")]


def change_clients(
    names: tuple[str, ...],
    choices: InstallChoices | None,
    *,
    for_project: bool,
    yes: bool,
    dry_run: bool,
    as_json: bool,
) -> None:
    """Without choices, it uninstalls."""
    project = checkout_of(os.getcwd()) if for_project else None
    plans, failures = make_plans(names, project, choices)
    changes = [change for plan in plans for change in plan.changes]
    diffs = {change.path: _diff(change) for change in changes}
    if not as_json or not (yes or dry_run):
        _show(plans, diffs, stderr=as_json)
    if changes and not dry_run:
        if not yes:
            _recap(plans)
            _ask(f"Change {plural(len(changes), 'file')}?")
        plans, refusals = carry_out(plans)
        failures += refusals
    clients = [_outcome(plan, diffs, choices is not None) for plan in plans]
    if as_json:
        output.print_json({"dry_run": dry_run, "clients": clients, "failures": failures})
    elif choices or changes or not failures:
        _tell(clients, installs=choices is not None, dry_run=dry_run)
    if failures:
        raise CtxwatchError("; ".join(failures))


def _diff(change: Change | LauncherChange) -> list[str]:
    """Settings often hold keys."""
    lines = Redactor()("\n".join(change.diff()).expandtabs(2)).split("\n")
    return list(map(one_line, lines))


def _show(plans: list[Plan | BarPlan], diffs: dict[str, list[str]], stderr: bool) -> None:
    console = output.console(stderr=stderr)
    for plan in plans:
        for change in plan.changes:
            console.print(
                one_line(f"{plan.host.title}: {change.path}"), style="bold", soft_wrap=True
            )
            for line in diffs[change.path]:
                console.print(line, style=_COLOURS.get(line[:1]), soft_wrap=True)
            console.print()


def _recap(plans: list[Plan | BarPlan]) -> None:
    """The diffs run to hundreds of lines, so the question comes with what it is about."""
    for plan in plans:
        if plan.changes:
            output.remark(f"{plan.host.title}: {', '.join(each.path for each in plan.changes)}")


def _ask(question: str) -> None:
    print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
    answer = sys.stdin.readline() if sys.stdin else ""
    if answer.strip().lower() not in ("y", "yes"):
        raise CtxwatchError("nothing was changed" + ("" if answer else ": pass --yes to agree"))


def _outcome(plan: Plan | BarPlan, diffs: dict[str, list[str]], installs: bool) -> Json:
    after_removal = "Restart it to let go of the MCP tools." if isinstance(plan, Plan) else None
    to_do = plan.host.to_do if installs else after_removal
    return {
        "client": plan.host.name,
        "changes": [
            {"path": change.path, "diff": "\n".join(diffs[change.path]), "backup": change.backup}
            for change in plan.changes
        ],
        "remarks": plan.remarks,
        "to_do": to_do if plan.changes else None,
    }


def _tell(clients: list[Json], *, installs: bool, dry_run: bool) -> None:
    changed = [client for client in clients if client["changes"]]
    if not installs and not changed:
        print("ctxwatch is not installed there. For one project's settings, pass --project.")
    for client in clients if installs else changed:
        state = "installed" if installs else "removed"
        if not client["changes"]:
            state = "already installed"
        elif dry_run:
            state = f"would be {state}; nothing was changed"
        lines = [*client["remarks"]]
        lines += [f"Backup: {each['backup']}" for each in client["changes"] if each["backup"]]
        if client["to_do"] and not dry_run:
            lines.append(f"To do: {client['to_do']}")
        print(f"{_TITLES[client['client']]}: {state}.", *map(one_line, lines), sep="\n  ")


def install(
    *clients: Annotated[str, Parameter(validator=_are_hosts, help=_TO_INSTALL)],
    project: ForProject = False,
    tools: Annotated[str | None, Parameter(validator=are_tool_sets)] = None,
    proxy: bool = False,
    yes: Yes = False,
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Give your agents the status line, warnings and memory across compaction.

    Parameters
    ----------
    tools
        The sets of MCP tools, with commas between: core, memory, budget, canary or all.
    proxy
        Also put `ctxwatch proxy` before each local MCP server, to record its calls.
    """
    choices = InstallChoices(own_launcher(), tools and tool_sets(tools), proxy)
    change_clients(clients, choices, for_project=project, yes=yes, dry_run=dry_run, as_json=as_json)


def uninstall(
    *clients: Annotated[str, Parameter(validator=_are_hosts, help=_TO_REMOVE)],
    project: ForProject = False,
    yes: Yes = False,
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Take ctxwatch out of your agents' settings. The store and all else stay."""
    change_clients(clients, None, for_project=project, yes=yes, dry_run=dry_run, as_json=as_json)
