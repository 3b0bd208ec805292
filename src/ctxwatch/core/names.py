"""A run's title and branch, as its events give them. Hooks import this, so it stays light."""

import re
from typing import NamedTuple

from ctxwatch.core import events as ev
from ctxwatch.core.events import Event, Item, Naming, Run
from ctxwatch.core.wording import Redact, one_line, without_colours

TITLE_CHARS = 100
# Much longer than a title, so that redaction sees the whole of a secret that starts in the title.
_PROMPT_CHARS = 8_000
# A shorter prompt, such as "hi" or "go on", is the title only until a longer one comes.
_LEAST_WORDS, _LEAST_UNSPACED_CHARS = 3, 6
_PLACEHOLDERS = r"\[(?:Image|Pasted text) #\d+[^\]\n]{0,40}\]|</?image\b[^>\n]{0,300}>"
_PLAN_OPENING = r"(?s)\A[^#]{0,200}#+ +(?:Plan: *)?([^\n]+).*"


class Names(NamedTuple):
    title: str | None = None
    rank: int = 0  # how good the title's source is: a better one replaces it
    titled_at: int = 0
    branch: str | None = None

    @classmethod
    def of(cls, run: Run) -> "Names":
        return cls(run.label, ev.LABELLED, run.at) if run.label else cls()

    def after(self, event: Event) -> "Names":
        """The names once this event is known. The first prompt stays; a newer title replaces."""
        if type(event) is Item and event.kind == ev.USER and self.rank < ev.FIRST_WORDS:
            event = naming_in(event, event.text or "") or event
        if type(event) is not Naming:
            return self
        names = self if event.branch is None else self._replace(branch=event.branch or None)
        is_better = event.rank > self.rank or event.rank == self.rank >= ev.TITLED
        if is_better and event.title and event.title.strip():
            return Names(event.title, event.rank, event.at, names.branch)
        return names

    def shown(self, redact: Redact) -> "Names":
        """Redacted, on one line, and short."""
        title, branch = (text and _short(redact(text)) for text in (self.title, self.branch))
        return self._replace(title=title, branch=branch)

    def as_event(self) -> Naming:
        return Naming(self.titled_at, self.title, self.rank, self.branch or "")


def naming_in(prompt: Item, text: str) -> Naming | None:
    """The title that a prompt offers. An image, an answer or a parent's prompt has none."""
    if prompt.inherited or prompt.media_tokens or prompt.action not in ("", ev.PLAN):
        return None
    words = re.sub(_PLACEHOLDERS, "", text[:_PROMPT_CHARS]).strip().lstrip("# ")
    if prompt.action == ev.PLAN:
        words = re.sub(_PLAN_OPENING, r"\1", text[:_PROMPT_CHARS])
    # Chinese and Japanese have no spaces to count words by.
    is_unspaced = not words.isascii() and len(words) >= _LEAST_UNSPACED_CHARS
    is_telling = is_unspaced or len(words.split(None, _LEAST_WORDS)) >= _LEAST_WORDS
    return Naming(prompt.at, words, ev.FIRST_WORDS if is_telling else ev.FEW_WORDS)


def without_titles(events: list[tuple[str, Event]]) -> list[tuple[str, Event]]:
    """Each comes with its run id."""
    return [(e[0], e[1]._replace(title=None)) if type(e[1]) is Naming else e for e in events]


def has_words(text: str, words: str) -> bool:
    """Whether it holds each of them, in any order and any case."""
    folded = text.casefold()
    return all(word in folded for word in words.casefold().split())


def _short(text: str) -> str:
    line = one_line(" ".join(without_colours(text).split()))
    if len(line) <= TITLE_CHARS:
        return line
    end = line.rfind(" ", TITLE_CHARS // 2, TITLE_CHARS)
    return line[: end if end > 0 else TITLE_CHARS - 1] + "…"
