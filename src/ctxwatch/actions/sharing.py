"""Starting, listing and stopping the sharing of projects with a team."""

from contextlib import closing

from ctxwatch.core.errors import CtxwatchError, NotFoundError
from ctxwatch.core.events import Json, now
from ctxwatch.core.wording import iso_time
from ctxwatch.ingest.share import Share, load_shares, save_shares, sync_shares
from ctxwatch.ingest.workspace import Workspace
from ctxwatch.store import copies
from ctxwatch.store.opening import Place


def start_sharing(workspace: Workspace, project: str, url: str, with_text: bool) -> Json:
    """Sharing again with the same database only changes whether text goes too, from now on."""
    if workspace.settings.database_url:
        raise CtxwatchError("share forwards from a local store, and database_url is set here")
    with closing(Place(url=url).open()) as team:
        copies.check_rights(team)
        name = team.name
    shares, at = {share.project: share for share in load_shares()}, now()
    earlier = shares.get(project)
    if not earlier or Place(url=earlier.url).name != name:
        earlier = Share(project, url, at)
    shares[project] = Share(
        project, url, earlier.since, (earlier.text_since or at) if with_text else None
    )
    save_shares(shares.values())
    return _describe(shares[project])


def stop_sharing(project: str) -> Json:
    """What has been forwarded stays in the team's store."""
    shares = {share.project: share for share in load_shares()}
    if project not in shares:
        raise NotFoundError(f"{project} is not shared: `ctxwatch share` lists what is")
    stopped = shares.pop(project)
    save_shares(shares.values())
    return _describe(stopped)


def list_shares(workspace: Workspace) -> list[Json]:
    """Each is brought up to date first."""
    if not (shares := load_shares()):
        return []
    workspace.catch_up(with_text=any(share.text_since for share in shares))
    outcomes = {each["project"]: each for each in sync_shares(workspace.db, workspace.settings)}
    return [_describe(share) | outcomes.get(share.project, {}) for share in shares]


def _describe(share: Share) -> Json:
    return {
        "project": share.project,
        "database": Place(url=share.url).name,
        "since": iso_time(share.since),
        "text": share.text_since is not None,
    }
