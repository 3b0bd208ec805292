"""Starting, listing and stopping the sharing of projects with a team."""

from collections.abc import Callable
from contextlib import closing

from ctxwatch.core.errors import CtxwatchError, NotFoundError
from ctxwatch.core.events import Json, now
from ctxwatch.core.settings import Settings
from ctxwatch.core.wording import iso_time
from ctxwatch.ingest.share import take_backs
from ctxwatch.ingest.share.link import address_of, open_team, shared_project, sync_shares
from ctxwatch.ingest.share.server_team import server_address
from ctxwatch.ingest.share.shares import Share, load_shares, save_shares
from ctxwatch.ingest.workspace import Workspace
from ctxwatch.store import copies, runs
from ctxwatch.store.copies import Extent
from ctxwatch.store.database import Database, StoreError


def start_sharing(
    workspace: Workspace,
    project: str,
    url: str,
    get_token: Callable[[str | None], str],
    *,
    with_text: bool,
    is_open: bool,
    allows_http: bool,
) -> Json:
    """Sharing again with the same team, at any address, carries on where the share stands.

    `get_token` is called for a server only, with the token that is saved for it, if any.
    """
    settings, at = workspace.settings, now()
    if settings.database_url:
        raise CtxwatchError("share forwards from a local store, and database_url is set here")
    share, shares = Share(project, url.strip(), at), {each.project: each for each in load_shares()}
    if share.is_through_server:
        url = server_address(url, allows_http=allows_http)
        saved = next((each.token for each in shares.values() if each.url == url), None)
        share = share._replace(url=url, token=_checked(get_token(saved)))
    with closing(open_team(share, settings)) as team:
        greeting = team.greet()
        joined = team.join(shared_project(share), is_open)
    earlier = shares.get(project)
    is_same_team = earlier and (
        _has_copy_from(earlier, joined.extents, workspace.db)
        or _leads_to(earlier, address_of(share), greeting.store, settings)
    )
    if earlier and (not is_same_team or (earlier.text_since and not with_text)):
        take_backs.note_stop(earlier)  # so that `forget` and `prune` know of what it has sent
    if not earlier or not is_same_team:
        earlier = share
    take_backs.renew_access({address_of(earlier), address_of(share)}, share)
    text_since = (earlier.text_since or at) if with_text else None
    shares[project] = share._replace(since=earlier.since, text_since=text_since)
    # A new token replaces the old one for all of this server's projects.
    save_shares(s._replace(token=share.token) if s.url == share.url else s for s in shares.values())
    return _describe(shares[project]) | {"user": greeting.user, "open": joined.is_open}


def _checked(token: str) -> str:
    token = token.strip()
    if not (token and token.isascii() and token.isprintable()) or " " in token:
        raise CtxwatchError("that is no token: paste just what `ctxwatch user add` printed")
    return token


def _has_copy_from(earlier: Share, theirs: dict[str, Extent], db: Database) -> bool:
    """Whether a team has a run that began under the earlier share, and so is that share's team.

    This needs no access to the earlier address, whose password may have been changed.
    """
    own = copies.originals(db, earlier.project, earlier.since)
    copied = {i for i in own.keys() & theirs.keys() if own[i].generation == theirs[i].generation}
    return any(stored.run.at > earlier.since for stored in runs.by_id(db, copied).values())


def _leads_to(earlier: Share, address: str, store: str, settings: Settings) -> bool:
    try:
        if address_of(earlier) == address:
            return True
        with closing(open_team(earlier, settings)) as team:
            return team.greet().store == store
    except StoreError:
        return False


def stop_sharing(project: str) -> Json:
    """What has been forwarded stays in the team's store."""
    shares = {share.project: share for share in load_shares()}
    if project not in shares:
        raise NotFoundError(f"{project} is not shared: `ctxwatch share` lists what is")
    stopped = shares.pop(project)
    take_backs.note_stop(stopped)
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
        "database": address_of(share),
        "since": iso_time(share.since),
        "text": share.text_since is not None,
    }
