from ctxwatch.actions.redacting import redact_store
from ctxwatch.cli import output
from ctxwatch.cli.options import AsJson
from ctxwatch.core.wording import plural
from ctxwatch.ingest.workspace import Workspace


def redact(*, as_json: AsJson = False) -> None:
    """Mask secrets in what a team's store already holds, by today's rules and your patterns."""
    with Workspace() as workspace:
        report = redact_store(workspace)
    line = f"Masked more in {report['changed_runs']:,} of {plural(report['runs'], 'run')}."
    output.print_report(report, as_json, line)
