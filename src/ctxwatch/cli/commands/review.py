from ctxwatch.actions.review import catch_up_charges
from ctxwatch.cli import options, output
from ctxwatch.ingest.workspace import Workspace
from ctxwatch.reports.problems import trouble_lines
from ctxwatch.reports.review.report import review_of
from ctxwatch.reports.usage import filter_of


def review(
    *,
    project: options.Project = None,
    client: options.ClientName = None,
    since: options.Since = None,
    until: options.Until = None,
    user: options.User = None,
    host: options.Host = None,
    as_json: options.AsJson = False,
) -> None:
    """Find the few changes that would save the most, each with its cost and what to do."""
    where = filter_of(options.project_named(project), client, since, until, user, host)
    with Workspace() as workspace:
        output.catch_up(workspace)
        catch_up_charges(workspace, where)
        report = review_of(workspace, where)
        if as_json:
            output.print_json(report)
        elif report["run_count"]:
            from ctxwatch.cli.views.review import print_review

            print_review(output.console(), report)
        elif any(where):
            print("No usage fits these filters.")
        else:
            print("No usage found. `ctxwatch status` says where ctxwatch looks.")
        for line in trouble_lines(workspace):
            output.remark(line)
