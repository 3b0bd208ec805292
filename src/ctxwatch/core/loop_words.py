"""What each kind of loop is called, wherever it is shown."""

from typing import NamedTuple

REPEATS = "looping ×{n}"  # the badge of every rule that counts one call


class Wording(NamedTuple):
    """In each text, {n} is the loop's count and {call} the call that it repeats."""

    summary: str  # follows the call's name, where the loop has one
    badge: str  # for the status line
    nudge: str  # tells the agent what it did
    advice: str = "Repeating it is unlikely to help: read the last result and try another approach."


_WORDINGS = {
    "same-call": Wording(
        "{n} times, same result",
        REPEATS,
        "You have called `{call}` {n} times with the same result.",
    ),
    "same-failure": Wording(
        "{n} times, same error",
        REPEATS,
        "You have called `{call}` {n} times with the same error.",
    ),
    "same-tool": Wording(
        "{n} times, in a row", REPEATS, "You have called `{call}` {n} times in a row."
    ),
    "alternating": Wording(
        "{n} times, back and forth",
        REPEATS,
        "You have called `{call}` in turn with another call, {n} calls with nothing new.",
    ),
    "cycle": Wording(
        "{n} calls of a series that goes round",
        REPEATS,
        "Your last {n} calls, `{call}` among them, repeat earlier ones with the same results.",
    ),
    "probes": Wording(
        "{n} probes that do no work",
        "probing ×{n}",
        "You have made {n} probes like `{call}`.",
        "The tool answers: go back to the task, or tell the user what blocks it.",
    ),
    "edit-revert": Wording(
        "{n} edits that undo each other",
        "undoing edits ×{n}",
        "Your last {n} edits with `{call}` undo each other.",
        "You have tried these versions already: look for the cause elsewhere.",
    ),
    "failed-fixes": Wording(
        "same error after {n} rounds of edits",
        "same error ×{n}",
        "`{call}` gave the same error after {n} rounds of edits.",
        "Find its cause before you edit again, and check that your edits take effect.",
    ),
    "same-reply": Wording(
        "the same reply {n} times, with no prompt from you",
        "same reply ×{n}",
        "You have given the same reply {n} times.",
        "Take the next step, or tell the user what blocks it.",
    ),
    "compaction-thrash": Wording(
        "{n} compactions, the same calls and no edit between",
        "thrashing ×{n}",
        "Your context was compacted {n} times, with the same calls and no edit between.",
        "Read less at once, and finish one piece before you read the next.",
    ),
}
_OF_A_NEWER_RULE = Wording("{n} times", REPEATS, "You have repeated `{call}` {n} times.")


def wording_of(rule: str) -> Wording:
    return _WORDINGS.get(rule, _OF_A_NEWER_RULE)


def loop_summary(rule: str, count: int, call: str = "") -> str:
    summary = wording_of(rule).summary.format(n=count)
    return f"{call}, {summary}" if call else summary


def loop_badge(rule: str, count: int) -> str:
    return wording_of(rule).badge.format(n=count)
