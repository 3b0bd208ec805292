"""Which clients an `install` or `uninstall` concerns. One's broken file holds up no other."""

from ctxwatch.clients.install import Host, hosts
from ctxwatch.core.errors import CtxwatchError
from ctxwatch.setup.bar_plan import BAR, BarPlan
from ctxwatch.setup.changes import Plan
from ctxwatch.setup.parts import Choices

Plans = list[Plan | BarPlan]


def make_plans(
    names: tuple[str, ...], project: str | None, choices: Choices | None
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
