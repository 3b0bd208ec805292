"""What a compaction's summary no longer mentions, found by matching text."""

import re
from typing import NamedTuple

from ctxwatch.analysis.statements import is_paraphrased, plain, sentences, statements, terms
from ctxwatch.core import events as ev
from ctxwatch.core.events import Item
from ctxwatch.core.wording import bare_command
from ctxwatch.formats.reader import cut_label

# The most important first.
KINDS = ("prompt", "decision", "finding", "error", "file", "command")

_MATCHED_CHARS = 40
_SEARCHED_CHARS = 20_000
_STATED_CHARS = 2_000  # how much of a message is searched for its main sentence
_FINDING_WEIGHT = 1.5  # the least weight of a finding: a sentence with a conclusion
_ERROR_LINE = (
    r"(?im)^.{0,200}?(?:error|exception|\bfail(?:ed)?|fatal|panic|not found|denied|no such)\b.*"
)
_STATUS_LINE = (
    r"(?m)^(?:Exit [cC]ode|Chunk ID|Wall time|Process|Original token count|Output:$|Command:"
    r"|Script (?:completed|failed|error)|</?untrusted_context>).*\n?|</?tool_use_error>"
)


class Mention(NamedTuple):
    kind: str
    text: str
    handle: str
    record: str
    words: str  # what a summary is searched for
    is_read: bool = False  # the handle is of a file's text


class TextIndex:
    """A summary or a handoff, prepared for looking things up in it."""

    def __init__(self, text: str) -> None:
        self._plain, self._terms = plain(text), terms(text)

    def holds(self, mention: Mention) -> bool:
        """Whether it has each sentence of the user's, or a paraphrase of the agent's finding."""
        if mention.kind == "finding":
            return is_paraphrased(terms(mention.words), self._terms)
        if mention.kind in ("prompt", "decision"):
            said = (each for line in mention.words.splitlines() for each in sentences(line))
            return all(_opening(each).rstrip(".") in self._plain for each in said)
        return _opening(mention.words) in self._plain


class MentionLog:
    """Collects what a summary should mention. Those that it does carry over to the next."""

    def __init__(self) -> None:
        self._mentions: dict[tuple[str, str], Mention] = {}

    def add(self, item: Item, call: Item | None) -> None:
        if item.kind == ev.USER and item.text and not item.media_tokens:
            words = cut_label(item.text)
            if item.action in (ev.ANSWER, ev.APPROVAL, ev.PLAN):
                self._note("decision", f"{item.label} {words}".strip(), words, item)
            else:
                self._note("prompt", words, words, item)
        elif item.kind == ev.ASSISTANT and item.text:
            # Its main sentence is chosen lazily, at a compaction.
            self._note("finding", item.text[:_STATED_CHARS], "", item)
        elif call is not None:
            if item.failed and item.text and item.action != ev.REFUSAL:
                line = cut_label(error_line(item.text))
                self._note("error", line, line, item)
            for made in item.inner_calls or (call,):
                if made.action == ev.COMMAND:
                    self._note("command", made.label, bare_command(made.label), call)
                elif made.action in (ev.READ, ev.EDIT) and not made.failed and not item.failed:
                    for path in made.label.split(", "):
                        self._note_file(path, item if made.action == ev.READ else call)

    def take(self) -> "MentionLog":
        """Hand over all that was collected, and start again."""
        taken = MentionLog()
        taken._mentions, self._mentions = self._mentions, {}
        return taken

    def lost_from(self, before: "MentionLog", texts: list[str], kept: set[str]) -> list[Mention]:
        """Those of `before` that are in none of the texts, nor among the kept records."""
        summary = TextIndex("\n".join(texts))
        lost, carried = [], {}
        for key, collected in before._mentions.items():
            mention = _with_main_sentence(collected)
            if mention and (mention.record in kept or summary.holds(mention)):
                carried[key] = mention
            elif mention:
                lost.append(mention)
        self._mentions = carried | self._mentions
        return sorted(lost, key=lambda mention: KINDS.index(mention.kind))

    def _note_file(self, path: str, holder: Item) -> None:
        """It leads to the file's text as last read. An edit shows only a part, so it is second."""
        is_read = holder.kind == ev.TOOL_RESULTS
        known = self._mentions.get(("file", path))
        handle = known.handle if known and known.is_read and not is_read else holder.handle
        if path.strip():
            name, was_read = re.split(r"[/\\]", path)[-1], bool(known and known.is_read)
            mention = Mention("file", path, handle, holder.record, name, is_read or was_read)
            self._mentions["file", path] = mention

    def _note(self, kind: str, text: str, words: str, item: Item) -> None:
        if text.strip():
            self._mentions[kind, text] = Mention(kind, text, item.handle, item.record, words)


def error_line(result: str) -> str:
    """The line of a failed result that best identifies the error."""
    text = re.sub(_STATUS_LINE, "", result[:_SEARCHED_CHARS]).strip()
    found = re.search(_ERROR_LINE, text)
    line = found[0] if found else text.partition("\n")[0]
    # Drop the last word of a truncated line: half a secret would escape redaction.
    is_cut = len(result) > _SEARCHED_CHARS and text.endswith(line)
    return (line.rpartition(" ")[0] if is_cut else line).strip()


def _with_main_sentence(mention: Mention) -> Mention | None:
    """Reduce an agent's message to its highest-weighted sentence; None if it only narrates."""
    if mention.kind != "finding" or mention.words:
        return mention
    found = statements(mention.text)
    if len(mention.text) == _STATED_CHARS:
        del found[-1:]  # it was cut, perhaps through a secret
    best = max(found, key=lambda each: each.weight, default=None)
    if best is None or best.weight < _FINDING_WEIGHT:
        return None
    return mention._replace(text=best.text.strip(), words=best.text)


def _opening(text: str) -> str:
    return plain(text[: _MATCHED_CHARS * 4])[:_MATCHED_CHARS]
