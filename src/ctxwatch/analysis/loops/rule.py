"""What a loop rule is given, and what it answers."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from ctxwatch.core import events as ev
from ctxwatch.core.events import Compaction, Item, Json

# A call that succeeds after this long, with little to say, was waiting for something.
_BLOCKING_MS = 10_000
_BRIEF_RESULT_BYTES = 400

_POLLING_TOOL = r"(?i)(?:^|_)(?:a?wait|poll|sleep)"
_POLLING_COMMAND = (
    r"(?:^|[;&|(\n]|\bdo\b)\s{0,9}(?:sleep|watch|Start-Sleep)\b|(?:^|[\s;&|(]|--)a?wait\b"
    r"|\bgh (?:run (?:view|watch|list)|pr checks)\b|\btail (?:-\S{1,9} ){0,3}\S{1,300}\.(?:log|out)"
)
_CHANGING_TOOL = r"(?i)__.*(?:edit|write|replace|insert|create|update|delete|move|click|navigate)"
_CHANGING_COMMAND = (
    r"\b(?:sed|perl) -\w{0,3}i|\b(?:tee|mv|cp|rm|patch|apply_patch|install) |<<"
    r"|[^-=2&>]>>? ?(?!/dev/|&)[\w./~\"'$]"
    r"|\bgit (?:add|apply|checkout|cherry-pick|commit|merge|pull|rebase|reset|restore|stash|switch)"
)
_STATUS_CHECK = r"(?i)(?:^|[ /_])(?:status|health(?:z|check)?|(?:is)?readyz?|ping|ps)(?![\w.])"


class Step(NamedTuple):
    """A finished call. A reply or a compaction is a step without an `id`."""

    id: str
    handle: str
    label: str = ""
    action: str = ""
    reply: str | None = None
    tool: str = ""
    arguments: int = 0  # a digest, like `result`
    result: int = 0
    failed: bool = False
    result_size: int = 0
    tokens: int = 0
    at: int = 0
    duration_ms: int = 0
    likeness: int = 0
    trait: str = ""
    result_likeness: int = 0
    result_trait: str = ""

    @property
    def signature(self) -> tuple[str, int, int]:
        return self.tool, self.arguments, self.result

    @property
    def is_edit(self) -> bool:
        return self.action == ev.EDIT and not self.failed

    @property
    def waits(self) -> bool:
        is_brief = not self.failed and self.result_size <= _BRIEF_RESULT_BYTES
        return (is_brief and self.duration_ms >= _BLOCKING_MS) or self.does(ev.WAITS)

    def does(self, trait: str) -> bool:
        """Slow, so rules ask only about the few calls that already look like a loop."""
        return trait in (self.trait, trait_of(self.action, self.tool, self.label))

    def brief(self) -> list[Any]:
        """What a rule saves of a step, when a later one can give its tool and label."""
        return [self.id, self.handle, self.tokens, self.at]

    def earlier(self, briefs: Sequence[Sequence[Any]]) -> list["Step"]:
        return [self._replace(id=b[0], handle=b[1], tokens=b[2], at=b[3]) for b in briefs]


class Finding(NamedTuple):
    rule: str
    steps: Sequence[Step]
    continues: bool = False  # the steps belong to the rule's present episode


class Rule:
    """One shape of loop. All that it remembers is in `state`, which is small, plain JSON.

    `episode` is the latest loop if this rule found it, and else None.
    """

    names: tuple[str, ...]  # of its findings; the first also names its state in a checkpoint
    calls_to_recover = 3  # its loop is over once this many other calls have followed
    reads_messages = False  # if so, other replies count as such calls too
    outlasts_compaction = False

    def __init__(self, count: int) -> None:
        self.count = count
        self.state: Json = {}

    def after_call(self, call: Step, recent: list[Step], episode: Json | None) -> Finding | None:
        """`recent` is the latest calls since an edit, ending with this one."""
        return None

    def after_message(self, item: Item, tokens: int, episode: Json | None) -> Finding | None:
        """For a reply, or text from the client. `tokens` is its size."""
        return None

    def after_compaction(self, event: Compaction, episode: Json | None) -> Finding | None:
        return None

    def is_ended_by(self, call: Step) -> bool:
        """Whether the call shows at once that this rule's loop is over."""
        return call.is_edit


@lru_cache(maxsize=64)  # several rules ask about the same few calls
def trait_of(action: str, tool: str, label: str) -> str:
    """What a call's name or command says that it does."""
    if action == ev.COMMAND:
        waiting, changing, name = _POLLING_COMMAND, _CHANGING_COMMAND, label
    else:
        waiting, changing, name = _POLLING_TOOL, _CHANGING_TOOL, tool
    if action == ev.POLL or re.search(waiting, name):
        return ev.WAITS
    if re.search(changing, name):
        return ev.CHANGES
    return ev.CHECKS if re.search(_STATUS_CHECK, name) else ""
