"""The overview and the news, for each of several viewers.

Each is made twice at most, with words and without, however many members listen. A member gets the
one without, in which the runs that they may read are replaced.
"""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from ctxwatch.core.events import Json
from ctxwatch.core.viewer import NUMBERS_ONLY, UNRESTRICTED, Viewer
from ctxwatch.ingest.follower import Follower
from ctxwatch.ingest.workspace import Workspace
from ctxwatch.reports.live.feed import Feed, News
from ctxwatch.reports.live.overview import overview
from ctxwatch.reports.plan import plan_limits
from ctxwatch.store import accounts, browse

_OF_RUNS = ("runs", "alerts", "events")  # the overview's lists that hold words


class Edition(NamedTuple):
    viewer: Viewer
    overview: Json
    news: list[News]


class Editions:
    def __init__(self, workspace: Workspace, follower: Follower) -> None:
        self._workspace, self._follower = workspace, follower
        self._feeds: dict[Viewer, Feed] = {}

    def latest(self, viewers: Collection[Viewer], wants_gauges: bool) -> Iterator[Edition]:
        """One for each viewer whose account still exists, with the rights that it has now."""
        workspace = self._workspace
        whole, wordless = self._edition(UNRESTRICTED, wants_gauges), None
        if not all(viewer.is_admin for viewer in viewers):
            wordless = self._edition(NUMBERS_ONLY, wants_gauges)
        if UNRESTRICTED in viewers:
            yield whole
        if not (members := [viewer for viewer in viewers if viewer.user]):
            return
        roster = accounts.roster(workspace.db)  # last, so that nothing newer than a removal is sent
        run_ids = {_names_of(each)[0] for key in _OF_RUNS for each in whole.overview[key]}
        owners = browse.owners(workspace.db, run_ids) if wordless else {}
        for viewer in filter(None, map(roster.renewed, members)):
            edition = wordless if wordless and not viewer.is_admin else whole
            readable = {run_id for run_id, owner in owners.items() if viewer.may_read(*owner)}
            own = {
                key: _merged(edition.overview[key], whole.overview[key], readable)
                for key in _OF_RUNS
            }
            with workspace.viewed_by(viewer):
                own["plan_limits"] = plan_limits(workspace, own["runs"])
            account = {"name": viewer.user, "admin": viewer.is_admin}
            about = {"team_user": viewer.user, "account": account}
            yield Edition(viewer, edition.overview | own | about, edition.news)

    def _edition(self, viewer: Viewer, wants_gauges: bool) -> Edition:
        with self._workspace.viewed_by(viewer):
            if viewer not in self._feeds:
                self._feeds[viewer] = Feed(self._workspace)
            feed = self._feeds[viewer]
            feed.wants_gauges = wants_gauges
            news = feed.news()
            latest = overview(self._workspace, self._follower, feed) | {"account": None}
        return Edition(viewer, latest, news)


def _merged(wordless: list[Json], whole: list[Json], readable: set[str]) -> list[Json]:
    with_words = {names: each for each in whole if (names := _names_of(each))[0] in readable}
    return [with_words.get(_names_of(each), each) for each in wordless]


def _names_of(entry: Json) -> tuple[str, object]:
    """Its run's id, and its own."""
    return (entry["run"]["id"], None) if "run" in entry else (entry["run_id"], entry["id"])
