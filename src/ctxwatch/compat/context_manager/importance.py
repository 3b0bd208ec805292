"""How much a message matters when no query says what is wanted, and why."""

import logging
import re
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import NamedTuple

from ctxwatch.core import events as ev
from ctxwatch.search.cues import any_word
from ctxwatch.search.messages import ChatMessage

# Given a role and a text, it gives pairs of a weight from -1 to 1 and the reason for it.
Rule = Callable[[str, str], Iterable[tuple[float, str]]]

GROUP = "ctxwatch.importance"
_END_CHARS = 4_000  # only so much of each end is read
_KIND_WEIGHTS = {
    ev.USER: (0.3, "from the user"),
    ev.INSTRUCTIONS: (0.4, "a system message"),
    ev.SUMMARY: (0.4, "a summary"),
    ev.ASSISTANT: (0.2, "from the assistant"),
}
_OTHER_KIND = (0.1, "tool traffic or thinking")
_TOOL_SHARE = 0.4  # keywords count for less in tool output than in what someone wrote


_INSTRUCTION = any_word(
    r"must(?:n['’]t)?|never|always|remember|do not|don['’]t(?! (?:know|think|see|understand))"
    r"|make sure|ensure|only use|use only|avoid|from now on|stick to|instead of|required?|rules?"
    r"|should(?:n['’]t| not)|muss|müssen|niemals|immer|merke|debes?|nunca|siempre|recuerda|sempre"
    r"|lembre|doi[st]|jamais|toujours|должен|никогда|всегда|запомни",
    "必须|必須|不要|记住|記住|务必|禁止|必ず|絶対|ないで|覚えて|반드시|절대",
)
# A sentence that starts with one of these imperatives is an instruction too.
_ORDER = re.compile(
    r"(?m)(?:^|[.!?;:,] )[-*\d.) ]{0,6}(?:(?:please|and|but|also|just) ){0,2}"
    r"(?:use|keep|prefer|only|stop|leave|follow|no (?:more|new)"
    r"|(?:answer|reply|respond|write)(?: \w+){0,3} in)\b"
)
_SIGNS = (
    (0.25, "an instruction", _INSTRUCTION),
    (
        0.25,
        "marked as important",
        any_word(
            r"importante?|critical|priority|urgente?|key|wichtig|kritisch|crítico|critique|важно",
            "重要|关键|紧急|緊急|優先|优先|중요",
        ),
    ),
    (
        0.2,
        "a decision",
        any_word(
            r"decisions?|decided?|final|conclusions?|summary|agreed|entscheidung|entschieden"
            r"|decisión|decisão|décision|решение",
            "决定|決定|结论|結論|总结|결정",
        ),
    ),
    (
        0.2,
        "a goal or a task",
        any_word(
            r"goals?|deadlines?|actions?|todo|ziel|frist|objetivo|plazo|prazo|objectif|цель|срок",
            "目标|目標|截止|期限|締め?切|목표",
        ),
    ),
    (
        0.2,
        "an error",
        any_word(
            r"\w{0,30}errors?|fail(?:s|ed|ing|ures?)?|exception|traceback|panic|fatal|fehler|erreur"
            r"|erro|ошибка",
            "错误|錯誤|失败|失敗|エラー|오류",
        ),
    ),
    (0.05, "names a file or holds code", re.compile(r"\w/\w{1,60}\.\w|```")),
)


class Importance(NamedTuple):
    score: float  # from 0 to 1
    reasons: list[str]


def importance_of(message: ChatMessage, rules: Sequence[Rule] = ()) -> Importance:
    if message.pinned:
        return Importance(1.0, ["pinned"])
    found = [_KIND_WEIGHTS.get(message.kind, _OTHER_KIND)]
    text, share = _ends(message.text), _TOOL_SHARE if message.role == "tool" else 1
    for weight, reason, pattern in _SIGNS:
        if words := list(dict.fromkeys(pattern.findall(text)))[:3]:
            named = reason if reason.startswith("names") else f"{reason} ({', '.join(words)})"
            found.append((weight * share * (1 + (len(words) - 1) / 4), named))
    if message.failed:
        found.append((0.2, "the call failed"))
    for rule in rules:
        found += rule(message.role, message.text)
    score = min(1.0, max(0.0, sum(weight for weight, _ in found)))
    return Importance(round(score, 2), [reason for _, reason in found])


def is_instruction(message: ChatMessage) -> bool:
    """Whether the user or the system says here how the work is to be done."""
    if message.kind == ev.USER:
        text = _ends(message.text)
        return bool(_INSTRUCTION.search(text) or _ORDER.search(text))
    return message.kind == ev.INSTRUCTIONS


def _ends(text: str) -> str:
    is_long = len(text) > 2 * _END_CHARS
    return (f"{text[:_END_CHARS]}\n{text[-_END_CHARS:]}" if is_long else text).lower()


@cache
def added_rules() -> tuple[Rule, ...]:
    """The rules that other packages add as entry points."""
    return tuple(map(_guarded, sorted(entry_points(group=GROUP), key=lambda each: each.name)))


def _guarded(entry_point: EntryPoint) -> Rule:
    """A rule that fails scores 0 and is logged once, so the message is still stored."""
    load, has_warned = cache(entry_point.load), False

    def rule(role: str, text: str) -> list[tuple[float, str]]:
        nonlocal has_warned
        try:
            pairs = [(float(weight), str(reason)) for weight, reason in load()(role, text) or ()]
            if not all(-1 <= weight <= 1 for weight, _ in pairs):
                raise ValueError("a weight must be from -1 to 1")
        except Exception as error:
            problem = f"the rule {entry_point.name} failed: {type(error).__name__}"
            if not has_warned:
                logging.getLogger("ctxwatch").warning("%s: %s", problem, error)
            has_warned = True
            return [(0.0, problem)]
        return pairs

    return rule
