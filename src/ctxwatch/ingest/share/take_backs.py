"""Deletions that must reach a team's store too: at once, or at the next chance.

Each pending take-back is a file, written before the local rows go. It holds its share's address
and token or password, so it outlives `share --stop`.
"""

import os
from collections.abc import Collection, Iterator
from contextlib import closing, suppress
from typing import NamedTuple

import msgspec

from ctxwatch.core.errors import CtxwatchError
from ctxwatch.core.events import now
from ctxwatch.core.files import config_folder, read_text, write_private
from ctxwatch.core.settings import Settings
from ctxwatch.formats.config_files import files_in
from ctxwatch.ingest.share.link import address_of, how_to_renew, open_team, shared_project
from ctxwatch.ingest.share.shares import Share, load_shares

NEXT_SYNC = "The next `ctxwatch sync`, or a running watcher, finishes this."


class TakeBack(NamedTuple):
    share: Share
    run_ids: tuple[str, ...] = ()
    generations: tuple[str, ...] = ()  # of those runs
    text_before: int = 0
    needs_access: bool = False  # its share was stopped earlier, so it has no token or password


class Stopped(NamedTuple):
    """A share that was stopped or replaced, without its password or token. Its copies remain."""

    project: str
    address: str
    since: int
    until: int
    text_since: int | None = None


def note_stop(share: Share) -> None:
    stopped = Stopped(share.project, address_of(share), share.since, now(), share.text_since)
    _save_stopped([*stopped_shares(), stopped])


def stopped_shares() -> list[Stopped]:
    try:
        return msgspec.json.decode(read_text(_stopped_file()), type=list[Stopped])
    except (OSError, ValueError, msgspec.MsgspecError):
        return []


def owe(take_back: TakeBack) -> None:
    _save(os.path.join(_folder(), f"{os.urandom(8).hex()}.json"), take_back)


def renew_access(addresses: Collection[str], share: Share) -> None:
    """Give the pending take-backs for these addresses this share's URL and token.

    Without this, a take-back would keep failing with a token or password that was replaced.
    """
    for path, pending in _pending():
        if address_of(pending.share) in addresses:
            renewed = pending.share._replace(url=share.url, token=share.token)
            _save(path, pending._replace(share=renewed, needs_access=False))
    if stopped := stopped_shares():
        address = address_of(share)
        _save_stopped(
            [s._replace(address=address) if s.address in addresses else s for s in stopped]
        )


def settle(settings: Settings) -> list[str]:
    """Try each pending take-back. Returns, for each team, what remains, why, and what to do."""
    failed: dict[tuple[str, str | None], str] = {}
    for path, pending in _pending():
        access = (pending.share.url, pending.share.token)
        if pending.needs_access or access in failed:  # another try might wait for a timeout
            continue
        try:
            _take_back(pending, settings)
        except CtxwatchError as error:
            remedy = f"{NEXT_SYNC} {_if_access_changed(pending.share)}"
            failed[access] = f"the copy in {address_of(pending.share)} ({error}). {remedy}"
        else:
            with suppress(FileNotFoundError):  # another process has settled it too
                os.unlink(path)
    return list(dict.fromkeys(failed.values()))


def pending_addresses() -> list[str]:
    """The addresses of the teams that still have something that was deleted here."""
    return sorted({address_of(pending.share) for _, pending in _pending()})


def _if_access_changed(earlier: Share) -> str:
    """The hint has today's flags: following it must not send text that is no longer shared."""
    share = earlier._replace(text_since=None)
    with suppress(CtxwatchError):  # `sync` and `doctor` report an unreadable list of shares
        same = (s for s in load_shares() if (s.project, s.url) == (share.project, share.url))
        share = next(same, share)
    return f"If your token or password has changed, first {how_to_renew(share)}."


def _take_back(pending: TakeBack, settings: Settings) -> None:
    with closing(open_team(pending.share, settings)) as team:
        if pending.run_ids:
            team.take_back(pending.run_ids, pending.generations)
        if pending.text_before:
            team.take_back_text(shared_project(pending.share), pending.text_before)


def _pending() -> Iterator[tuple[str, TakeBack]]:
    for path in files_in(_folder(), ".json"):
        try:
            yield path, msgspec.json.decode(read_text(path), type=TakeBack)
        except FileNotFoundError:  # another process has settled it
            continue
        except msgspec.MsgspecError:
            raise CtxwatchError(f"cannot read {path}: delete it") from None


def _save(path: str, take_back: TakeBack) -> None:
    write_private(path, msgspec.json.encode(take_back).decode())


def _save_stopped(stopped: list[Stopped]) -> None:
    write_private(_stopped_file(), msgspec.json.encode(stopped).decode())


def _folder() -> str:
    return os.path.join(config_folder(), "take-backs")


def _stopped_file() -> str:
    return os.path.join(config_folder(), "stopped-shares.json")
