from ctxwatch.cli.options import AsJson
from ctxwatch.cli.setup_dialogue import DryRun, ForProject, HostName, Yes, change_clients


def uninstall(
    *clients: HostName,
    project: ForProject = False,
    yes: Yes = False,
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Take ctxwatch out of your agents' settings. The store and all else stay.

    Parameters
    ----------
    clients
        claude-code, codex, gemini, claude-desktop, cursor or bar. Left out: all.
    """
    change_clients(clients, None, for_project=project, yes=yes, dry_run=dry_run, as_json=as_json)
