"""What a compaction's summary no longer mentions. Plain text matching: a paraphrase is a loss."""

import re
from typing import NamedTuple

from ctxwatch import events as ev
from ctxwatch.clients.reader import cut_label
from ctxwatch.events import Item
from ctxwatch.wording import bare_command

_MATCHED_CHARS = 40
_SEARCHED_CHARS = 20_000
_ERROR_LINE = (
    r"(?im)^.{0,200}?(?:error|exception|\bfail(?:ed)?|fatal|panic|not found|denied|no such)\b.*"
)
_STATUS_LINE = (
    r"(?m)^(?:Exit [cC]ode|Chunk ID|Wall time|Process|Original token count|Output:$|Command:"
    r"|Script (?:completed|failed|error)|</?untrusted_context>).*\n?|</?tool_use_error>"
)


class Mention(NamedTuple):
    kind: str  # prompt, command, error or file
    text: str
    handle: str
    record: str


class Mentionables:
    """Collects what a summary should mention. What one does mention, the next one should too."""

    def __init__(self) -> None:
        self._by_words: dict[tuple[str, str], Mention] = {}

    def add(self, item: Item, call: Item | None) -> None:
        if item.kind == ev.USER and item.text and not item.media_tokens:
            self._note("prompt", item.text, item.text, item)
        elif call is not None:
            if item.failed and item.text:
                line = error_line(item.text)
                self._note("error", line, line, item)
            for made in item.inner_calls or (call,):
                if made.action == ev.COMMAND:
                    self._note("command", made.label, bare_command(made.label), call)
                elif made.action in (ev.READ, ev.EDIT) and not made.failed and not item.failed:
                    for path in made.label.split(", "):
                        holder = item if made.action == ev.READ else call
                        self._note("file", path, re.split(r"[/\\]", path)[-1], holder)

    def take(self) -> "Mentionables":
        """Hand over all that was collected, and start again."""
        taken = Mentionables()
        taken._by_words, self._by_words = self._by_words, {}
        return taken

    def lost_from(self, before: "Mentionables", texts: list[str], kept: set[str]) -> list[Mention]:
        """Those of `before` that are in none of the texts, nor among the kept records."""
        summary = _plain("\n".join(texts))
        lost, carried = [], {}
        for key, mention in before._by_words.items():
            if mention.record in kept or key[1] in summary:
                carried[key] = mention
            else:
                lost.append(mention)
        self._by_words = carried | self._by_words
        return lost

    def _note(self, kind: str, text: str, words: str, item: Item) -> None:
        sought = _plain(words[: _MATCHED_CHARS * 4])[:_MATCHED_CHARS]
        if sought:
            mention = Mention(kind, cut_label(text), item.handle, item.record)
            # Two things that open alike are sought by the same words, but are listed apart.
            self._by_words[f"{kind} {mention.text}", sought] = mention


def error_line(result: str) -> str:
    """The line by which a person would know a failure."""
    text = re.sub(_STATUS_LINE, "", result[:_SEARCHED_CHARS]).strip()
    found = re.search(_ERROR_LINE, text)
    line = found[0] if found else text.partition("\n")[0]
    # A line that the cut went through may end in half a secret.
    is_cut = len(result) > _SEARCHED_CHARS and text.endswith(line)
    return (line.rpartition(" ")[0] if is_cut else line).strip()


def _plain(text: str) -> str:
    return " ".join(text.replace("`", "").replace('\\"', '"').casefold().split())
