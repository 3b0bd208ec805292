"""What was deleted here and must go from a team's store too: at once, or at the next chance.

Each debt is a file, written before the local rows go. It holds its share, so it outlives
`share --stop`.
"""

import os
from contextlib import closing, suppress
from typing import NamedTuple

import msgspec

from ctxwatch.core.errors import CtxwatchError
from ctxwatch.core.events import now
from ctxwatch.core.files import config_folder, read_text, write_private
from ctxwatch.core.settings import Settings
from ctxwatch.formats.config_files import files_in
from ctxwatch.ingest.share.link import address_of, open_team, shared_project
from ctxwatch.ingest.share.shares import Share


class TakeBack(NamedTuple):
    share: Share
    run_ids: tuple[str, ...] = ()
    text_before: int = 0


class Stopped(NamedTuple):
    """A share that was stopped, without its password or token. Its copies stay with the team."""

    project: str
    address: str
    since: int
    until: int


def note_stop(share: Share) -> None:
    stopped = [*stopped_shares(), Stopped(share.project, address_of(share), share.since, now())]
    write_private(_stopped_file(), msgspec.json.encode(stopped).decode())


def stopped_shares() -> list[Stopped]:
    try:
        return msgspec.json.decode(read_text(_stopped_file()), type=list[Stopped])
    except (OSError, ValueError, msgspec.MsgspecError):
        return []


def owe(debt: TakeBack) -> None:
    path = os.path.join(_folder(), f"{os.urandom(8).hex()}.json")
    write_private(path, msgspec.json.encode(debt).decode())


def settle(settings: Settings) -> list[str]:
    """Returns what remains with a team, and why."""
    remains: dict[Share, str] = {}
    for path in files_in(_folder(), ".json"):
        with suppress(FileNotFoundError):  # another process has settled it
            try:
                debt = msgspec.json.decode(read_text(path), type=TakeBack)
            except msgspec.MsgspecError:
                raise CtxwatchError(f"cannot read {path}: delete it") from None
            if debt.share in remains:  # each try may wait for a timeout
                continue
            try:
                _take_back(debt, settings)
            except CtxwatchError as error:
                remains[debt.share] = f"the copy in {address_of(debt.share)} ({error})"
            else:
                os.unlink(path)
    return list(remains.values())


def _take_back(debt: TakeBack, settings: Settings) -> None:
    with closing(open_team(debt.share, settings)) as team:
        if debt.run_ids:
            team.take_back(debt.run_ids)
        if debt.text_before:
            team.take_back_text(shared_project(debt.share), debt.text_before)


def _folder() -> str:
    return os.path.join(config_folder(), "take-backs")


def _stopped_file() -> str:
    return os.path.join(config_folder(), "stopped-shares.json")
