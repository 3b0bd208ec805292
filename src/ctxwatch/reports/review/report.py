"""The review: the few changes that would save the most, the dearest first."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice

from ctxwatch.analysis.advice import MOST_OF_A_KIND
from ctxwatch.analysis.charges import Breakdown
from ctxwatch.clients import client_named
from ctxwatch.core.events import Json
from ctxwatch.core.filter import Filter
from ctxwatch.core.wording import iso_time
from ctxwatch.ingest.workspace import Workspace
from ctxwatch.reports.names import names_of
from ctxwatch.reports.review import habits, set_up
from ctxwatch.reports.review.breakdowns import RunsUnderReview
from ctxwatch.reports.review.findings import Proposal, Scope, cost_by_run, cost_of, tokens_of
from ctxwatch.reports.usage import priced, summed
from ctxwatch.store.runs import StoredRun

# Below either of these, a change is not worth a person's time.
MIN_COST_USD, MIN_SHARE = 0.10, 0.01
MOST_FINDINGS = 7
_MOST_EVIDENCE = 5
_DEAREST_RUNS = 3


def review_of(workspace: Workspace, where: Filter) -> Json:
    by_client: dict[str, list[tuple[StoredRun, Breakdown]]] = {}
    for stored, breakdown in RunsUnderReview(workspace, where):
        if breakdown.requests:
            by_client.setdefault(stored.run.client, []).append((stored, breakdown))
    # After the breakdowns, so that the bill has every request that they have.
    spendings = priced(workspace.db, where)
    by_model = summed(workspace, "model", spendings)
    bill = by_model["totals"]
    least = max(MIN_COST_USD, MIN_SHARE * bill["cost_usd"])
    scopes = [Scope(workspace, client, runs) for client, runs in by_client.items()]
    proposals = [p for scope in scopes for p in _proposals(scope) if cost_of(p.charges) >= least]
    proposals.sort(key=lambda proposal: -cost_of(proposal.charges))
    findings = [_as_json(workspace, each) for each in islice(_varied(proposals), MOST_FINDINGS)]
    unexplained = sum(cost_of(habits.unexplained_rebuilds(scope)) for scope in scopes)
    models = sorted(by_model["rows"], key=lambda row: -row["cost_usd"])
    return {
        "cost_usd": bill["cost_usd"],
        "cost_parts": bill["cost_parts"],
        "unpriced_models": bill["unpriced_models"],
        "unfinished_output_runs": bill["unfinished_output_runs"],
        "run_count": sum(map(len, by_client.values())),
        "models": [
            {"model": m["model"], "cost_usd": m["cost_usd"]} for m in models if m["cost_usd"]
        ],
        "dearest_runs": _dearest_runs(summed(workspace, "run", spendings)["rows"]),
        "unexplained_rebuilds_usd": round(unexplained, 6),
        "findings_cost_usd": round(sum(finding["cost_usd"] for finding in findings), 6),
        "findings": findings,
    }


def _dearest_runs(rows: list[Json]) -> list[Json]:
    """From the rows of `usage --by run`. Each counts with its subagents."""
    listed = {row["run"] for row in rows}
    heads = (row for row in rows if row["parent_id"] not in listed)
    return [
        {
            "run_id": row["run"],
            **{key: row[key] for key in ("title", "place")},
            "cost_usd": cost,
            "has_subagents": bool(row["with_subagents"]),
        }
        for row in islice(heads, _DEAREST_RUNS)
        if (cost := (row["with_subagents"] or row)["cost_usd"])
    ]


def _proposals(scope: Scope) -> Iterator[Proposal]:
    itemised = [*set_up.unused_tools(scope), *set_up.instructions(scope)]
    yield from itemised
    yield from set_up.startup(scope, itemised)
    yield from habits.cache_rebuilds(scope)
    yield from habits.large_results(scope)
    yield from habits.loops(scope)
    yield from habits.dead_history(scope)


def _varied(proposals: list[Proposal]) -> Iterator[Proposal]:
    """So that one habit in many projects does not crowd out the rest."""
    seen: Counter[str] = Counter()
    for proposal in proposals:
        seen[proposal.kind] += 1
        if seen[proposal.kind] <= MOST_OF_A_KIND:
            yield proposal


def _as_json(workspace: Workspace, proposal: Proposal) -> Json:
    def project_of(stored: StoredRun) -> str | None:
        return stored.project and workspace.redact(stored.project)

    projects = workspace.project_names()
    runs = {each.stored.run.id: each.stored for each in proposal.charges}
    costs, first = cost_by_run(proposal.charges), proposal.charges[0].stored
    is_one_project = all(stored.project == first.project for stored in runs.values())
    return {
        "kind": proposal.kind,
        "title": proposal.title,
        "client": workspace.show(first.run.client),
        "client_title": workspace.show(client_named(first.run.client).title),
        "project": project_of(first) if is_one_project else None,
        "project_name": projects.name(first.project) if is_one_project and first.project else None,
        "tokens": tokens_of(proposal.charges),
        "cost_usd": round(cost_of(proposal.charges), 6),
        "is_estimate": proposal.is_estimate,
        "finding": proposal.finding,
        "details": list(proposal.details),
        "action": proposal.action,
        "paste": proposal.paste and proposal.paste._asdict(),
        "runs": list(costs),
        "evidence": [
            {
                "run_id": run_id,
                **names_of(workspace, runs[run_id].names, runs[run_id].place, projects),
                "started_at": iso_time(runs[run_id].run.at),
                "cost_usd": round(cost, 6),
            }
            for run_id, cost in list(costs.items())[:_MOST_EVIDENCE]
        ],
    }
