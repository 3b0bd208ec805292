"""What the user said after a message of a stored run, which may take that message back."""

from collections.abc import Callable
from functools import cache

from ctxwatch.clients.self_reported import MEMORY
from ctxwatch.core import events as ev
from ctxwatch.core.wording import Redact, snippet
from ctxwatch.formats.values import compact_json
from ctxwatch.search.messages import Message
from ctxwatch.search.reversals import Reversals
from ctxwatch.store import texts
from ctxwatch.store.database import Database
from ctxwatch.store.runs import StoredRun

_CACHED_RUNS = 32
_QUOTED_PROMPTS = 2
_QUOTED_CHARS = 160


class LaterPrompts:
    """For one answer of a tool, in which no prompt is quoted twice."""

    def __init__(self, db: Database, stored: StoredRun, redact: Redact) -> None:
        self.reversals = db.companion(_Cache).reversals(stored)
        self._redact = redact
        self.shown: set[str] = set()

        def read(handle: str) -> Message | None:
            item = texts.stored_item(db, stored, handle)
            return Message(handle, item.kind, item.text or "") if item else None

        self.read: Callable[[str], Message | None] = cache(read)

    def note(self, message: Message) -> str:
        """Quotes those of the likeliest later prompts that the answer lacks, in order."""
        later = [prompt for prompt in self.reversals.after(message) if not prompt.is_routine]
        chain = self.reversals.with_likely([message], self.read)[1:]
        ids = [each.id for each in chain if each.kind == ev.USER]
        ids = ids or [prompt.id for prompt in later[:_QUOTED_PROMPTS]]
        ids.sort(key=self.reversals.place_of)
        # Of a long chain of changes, the first overrides the message, and the last is current.
        ends = dict.fromkeys(ids[:1] + ids[-_QUOTED_PROMPTS:])
        prompts = [found for each in ends if each not in self.shown and (found := self.read(each))]
        self.shown.update(ends)
        quotes = (
            f"{each.id} {compact_json(snippet(each.text, self._redact, _QUOTED_CHARS))}"
            for each in prompts
        )
        return f"Later the user said: {', then '.join(quotes)}" if prompts else ""


class _Cache:
    """Each run is read once, and from then on only what it has added."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self._runs: dict[tuple[int, int], tuple[int, Reversals]] = {}

    def close(self) -> None:
        self._runs.clear()

    def reversals(self, stored: StoredRun) -> Reversals:
        name = (stored.key, stored.text_pruned_before)
        cursor, reversals = self._runs.pop(name, (0, Reversals()))
        is_self_filled = stored.run.client == MEMORY
        last_key = cursor
        for text in texts.after(self._db, stored.key, cursor):
            last_key = text.key
            if text.part:
                continue
            if cursor and text.handle in reversals:  # the transcript was rewritten
                return self.reversals(stored)
            is_oldest = is_self_filled and text.kind == ev.SUMMARY
            reversals.add(Message(text.handle, text.kind, text.body), is_oldest=is_oldest)
        self._runs[name] = (last_key, reversals)
        if len(self._runs) > _CACHED_RUNS:
            del self._runs[next(iter(self._runs))]
        return reversals
