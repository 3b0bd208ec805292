"""Small files beside the store: what hooks need, and what must outlive a rebuild of the store."""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from ctxwatch.core.errors import CtxwatchError
from ctxwatch.core.events import Json, blake2b, now
from ctxwatch.core.files import data_folder, make_private_folder, write_private

# Only the last five are used. Twelve are kept, since a retried batch ignores its own.
_KEPT_PER_VERSION = 12
_CACHED_WINDOWS = 500
KEPT_TURNS = 200  # for each client


class SeenCompaction(NamedTuple):
    """An automatic compaction, as evidence of where the next one will strike."""

    client: str
    model: str
    window: int
    version: str
    at: int
    tokens: int
    project: str = ""  # a hash of its folder; unknown in the rows of older versions


class ToldUsage(NamedTuple):
    """What a client that logs no usage told a hook or the status line. 0 and "" are unknown."""

    at: int
    transcript_bytes: int
    used: int
    window: int
    model: str
    compaction: str  # its trigger, if one began


class Pin(NamedTuple):
    """A note that is given back after every compaction."""

    at: int
    id: str
    text: str


class PinOwner(NamedTuple):
    """What a user's pin applies to."""

    scope: str  # "run" or "project"
    name: str  # the run's id, or the project's folder


class State:
    def __init__(self, folder: str | None = None) -> None:
        self._folder = os.path.join(folder or data_folder(), "state")

    def compactions(self) -> list[SeenCompaction]:
        rows = self._read("compactions.json")
        rows = rows if isinstance(rows, list) else []
        types = (str, str, int, str, int, int)
        return [
            SeenCompaction(*r) for r in rows if has_types(r, *types) or has_types(r, *types, str)
        ]

    def learn(self, seen: Iterable[SeenCompaction]) -> None:
        """Add evidence. Callers hold the store's write lock, so that no update is lost."""
        known = set(self.compactions())
        groups: dict[tuple[object, ...], list[SeenCompaction]] = {}
        # One that is read again replaces its row without a project, and so cannot confirm itself.
        for compaction in {c[:5]: c for c in sorted(known.union(seen), key=_by_time)}.values():
            groups.setdefault(compaction[:4], []).append(compaction)
        kept = [each for group in groups.values() for each in group[-_KEPT_PER_VERSION:]]
        if set(kept) != known:
            write_private(os.path.join(self._folder, "compactions.json"), json.dumps(kept))

    def turns(self, client: str) -> dict[int, int]:
        """The tokens that the user's latest turns added, by when each began."""
        rows = self._read(os.path.join("turns", f"{_name_for(client)}.json"))
        try:
            return {int(at): int(size) for at, size in rows}
        except (TypeError, ValueError, OverflowError):
            return {}

    def learn_turns(self, client: str, turns: list[list[int]]) -> None:
        """It takes no lock: a turn that is lost in a race is one of many."""
        known = self.turns(client)
        kept = sorted((known | {turn[0]: turn[1] for turn in turns}).items())[-KEPT_TURNS:]
        if dict(kept) != known:
            path = os.path.join(self._folder, "turns", f"{_name_for(client)}.json")
            with suppress(CtxwatchError):
                write_private(path, json.dumps(kept))

    def listed_window(self, model: str) -> int | None:
        """A model's window in the price table, cached because a hook has no time to import that.

        The cache holds until the table's file changes.
        """
        from ctxwatch.core import prices

        windows: dict[str, int | None] = {}
        match self._read("windows.json"):
            case {
                "table": [str(path), int(changed_at)],
                "lookup": prices.LOOKUP_VERSION,
                "windows": dict(cached),
            }:
                with suppress(OSError, ValueError):
                    windows = cached if os.stat(path).st_mtime_ns == changed_at else {}
        if model in windows and isinstance(windows[model], int | None):
            return windows[model]
        windows[model] = prices.listed_window(model)
        latest = dict(list(windows.items())[-_CACHED_WINDOWS:])
        key = {"table": prices.table_file(), "lookup": prices.LOOKUP_VERSION}
        saved = json.dumps({**key, "windows": latest})
        with suppress(CtxwatchError):  # a full disk costs only time
            write_private(os.path.join(self._folder, "windows.json"), saved)
        return windows[model]

    def prompt_prices(self, model: str, tier: str) -> list[list[float]]:
        """The `steps` of core/prompt_prices.py, cached as `listed_window` is."""
        name = os.path.join("prices", f"{_name_for(f'{model} {tier}')}.json")
        match self._read(name):
            case {"table": [str(path), int(changed_at)], "until": int(until), "steps": list(steps)}:
                is_whole = all(has_types(step, int, float, float, float) for step in steps)
                with suppress(OSError, ValueError):
                    if is_whole and now() < until and os.stat(path).st_mtime_ns == changed_at:
                        return steps
        from ctxwatch.core.prompt_prices import prompt_prices

        found = prompt_prices(model, tier, now())
        with suppress(CtxwatchError):
            write_private(os.path.join(self._folder, name), json.dumps(found))
        return list(found["steps"])

    def pins(self, run_id: str) -> list[Pin]:
        """The agent's own, the oldest first."""
        rows = self._rows_in(os.path.join(self._run_folder(run_id), "pins"))
        return sorted(Pin(*row) for row in rows if has_types(row, int, str, str))

    def pin(self, run_id: str, text: str) -> Pin:
        """Each pin is a file of its own, so concurrent processes need no lock."""
        pin = Pin(now(), _name_for(text)[:8], text)
        path = os.path.join(self._run_folder(run_id), "pins", f"{pin.id}.json")
        write_private(path, json.dumps(pin))
        return pin

    def unpin(self, run_id: str, pin_id: str) -> bool:
        """Returns whether there was such a pin."""
        if pin_id not in {pin.id for pin in self.pins(run_id)}:
            return False
        with suppress(FileNotFoundError):
            os.unlink(os.path.join(self._run_folder(run_id), "pins", f"{pin_id}.json"))
        return True

    def user_pins(self, run_id: str, project: str | None) -> list[Pin]:
        """The user's pins for a project and then for a run, each the oldest first."""
        owners = (PinOwner("project", project or ""), PinOwner("run", run_id))
        return [pin for owner in owners if owner.name for pin in self.user_pins_of(owner)]

    def user_pins_of(self, owner: PinOwner) -> list[Pin]:
        return [pin for pin, _ in self._user_pins_in(self._user_pin_folder(owner))]

    def all_user_pins(self) -> list[tuple[Pin, PinOwner]]:
        root = os.path.join(self._folder, "user-pins")
        names = os.listdir(root) if os.path.isdir(root) else []
        return sorted(each for n in names for each in self._user_pins_in(os.path.join(root, n)))

    def add_user_pin(self, owner: PinOwner, text: str) -> Pin:
        """It sorts last even if the clock went back, since later pins override earlier ones."""
        folder = self._user_pin_folder(owner)
        at = max([now(), *(pin.at + 1 for pin in self.user_pins_of(owner))])
        pin = Pin(at, _name_for(os.path.basename(folder) + text)[:8], text)
        write_private(os.path.join(folder, f"{pin.id}.json"), json.dumps([*pin, *owner]))
        return pin

    def remove_user_pin(self, owner: PinOwner, pin: Pin) -> None:
        with suppress(FileNotFoundError):
            os.unlink(os.path.join(self._user_pin_folder(owner), f"{pin.id}.json"))

    def note(self, run_id: str, topic: str) -> Json:
        """State that hooks keep between calls, such as the window that the client reported."""
        note = self._read(os.path.join(self._run_folder(run_id), f"{topic}.json"))
        return note if isinstance(note, dict) else {}

    def leave_note(self, run_id: str, topic: str, note: Json) -> None:
        write_private(os.path.join(self._run_folder(run_id), f"{topic}.json"), json.dumps(note))

    def drop_note(self, run_id: str, topic: str) -> None:
        with suppress(FileNotFoundError):
            os.unlink(os.path.join(self._run_folder(run_id), f"{topic}.json"))

    def drop_notes_before(self, at: int, topics: Iterable[str]) -> None:
        """Of all runs."""
        from pathlib import Path

        for topic in topics:
            for path in Path(self._folder, "runs").glob(f"*/{topic}.json"):
                with suppress(FileNotFoundError):
                    if path.stat().st_mtime * 1000 < at:
                        path.unlink()

    def reported(self, run_id: str) -> Json:
        """What the client has told a hook or the status line about a run's window."""
        return self.note(run_id, "reported")

    def told_usage_file(self, run_id: str) -> str:
        return os.path.join(self._run_folder(run_id), "usage.jsonl")

    def add_told_usage(self, run_id: str, told: ToldUsage) -> None:
        """One short write at the end, so that concurrent processes need no lock."""
        make_private_folder(self._run_folder(run_id))
        flags = os.O_WRONLY | os.O_CREAT | os.O_APPEND
        with open(os.open(self.told_usage_file(run_id), flags, 0o600), "wb") as file:
            file.write(f"{json.dumps(told)}\n".encode())

    def told_usage(self, run_id: str, offset: int) -> Iterator[tuple[int, ToldUsage]]:
        """From a byte offset on, each with the offset after it."""
        with suppress(FileNotFoundError), open(self.told_usage_file(run_id), "rb") as file:
            file.seek(offset)
            for line in file:
                offset += len(line)
                try:
                    row = json.loads(line)
                except (ValueError, RecursionError):
                    continue
                if has_types(row, int, int, int, int, str, str):
                    yield offset, ToldUsage(*row)

    def claim(self, run_id: str, key: str) -> bool:
        """True for the first caller with this key, in whichever process, and never again."""
        folder = os.path.join(self._run_folder(run_id), "said")
        make_private_folder(folder)
        flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
        try:
            os.close(os.open(os.path.join(folder, _name_for(key)), flags, 0o600))
        except FileExistsError:
            return False
        return True

    def clear(self, run_id: str) -> None:
        """Remove all that is kept about a run but the user's pins: an agent can ask for this."""
        import shutil

        shutil.rmtree(self._run_folder(run_id), ignore_errors=True)

    def forget(self, run_id: str) -> None:
        import shutil

        write_private(os.path.join(self._folder, "forgotten", _name_for(run_id)), "")
        self.clear(run_id)
        shutil.rmtree(self._user_pin_folder(PinOwner("run", run_id)), ignore_errors=True)

    def is_any_forgotten(self, *run_ids: str) -> bool:
        return any(map(self.is_forgotten, set(run_ids)))

    def is_forgotten(self, run_id: str) -> bool:
        return os.path.exists(os.path.join(self._folder, "forgotten", _name_for(run_id)))

    def _run_folder(self, run_id: str) -> str:
        return os.path.join(self._folder, "runs", _name_for(run_id))

    def _user_pin_folder(self, owner: PinOwner) -> str:
        name = owner.name
        if owner.scope == "project":  # a client and a shell may spell one folder differently
            name = os.path.normcase(os.path.realpath(name) if os.path.isdir(name) else name)
        return os.path.join(self._folder, "user-pins", f"{owner.scope}-{_name_for(name)}")

    def _user_pins_in(self, folder: str) -> list[tuple[Pin, PinOwner]]:
        rows = [row for row in self._rows_in(folder) if has_types(row, int, str, str, str, str)]
        return sorted((Pin(*row[:3]), PinOwner(*row[3:])) for row in rows)

    def _rows_in(self, folder: str) -> list[Any]:
        names = os.listdir(folder) if os.path.isdir(folder) else []
        return [self._read(os.path.join(folder, n)) for n in names if n.endswith(".json")]

    def _read(self, name: str) -> Any:
        """A file's JSON. These files only refine a figure, so a damaged one counts as absent."""
        try:
            with open(os.path.join(self._folder, name), encoding="utf-8") as file:
                return json.load(file)
        except (OSError, ValueError, RecursionError):
            return None


def _by_time(compaction: SeenCompaction) -> tuple[int, str, int]:
    return compaction.at, compaction.project, compaction.tokens


def _name_for(text: str) -> str:
    """A hash to use as a file name: a run id is untrusted, and could hold `..` or a slash."""
    return blake2b(text.encode(errors="replace"), digest_size=16).hexdigest()


def has_types(row: Any, *types: type) -> bool:
    return isinstance(row, list) and tuple(type(value) for value in row) == types
