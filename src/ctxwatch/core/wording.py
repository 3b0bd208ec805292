"""Formats times, token counts and untrusted text for display."""

import re
from collections.abc import Callable

from ctxwatch.core.dates import EPOCH, MILLISECOND, datetime

Redact = Callable[[str], str]

HANDOFF_MARK = "[ctxwatch] Handoff"  # opens the note, and so finds it in a transcript

_NEAR_REQUESTS = 30  # a countdown that starts higher is too wide to act on
# Control characters, the marks that reorder text, and halves of surrogate pairs.
_UNPRINTABLE = "[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
_UNPRINTABLE_IN_LINES = "[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]"
# A terminal's code for a colour or the like: as it is, or as JSON spells it at any depth.
COLOUR_CODE = r"(?:\x1b|(?<!\\)\\++u001b)\[[0-9;?]{0,30}[A-Za-z]"


def iso_time(at: int) -> str:
    moment = EPOCH + at * MILLISECOND
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def time_of(iso: str) -> int:
    return (datetime.fromisoformat(iso) - EPOCH) // MILLISECOND


def time_left(ms: int) -> str:
    """Rounded down, so that it never promises more than there is."""
    minutes = ms // 60_000
    if minutes < 60:
        return f"{minutes} min" if minutes > 0 else "<1 min"
    hours = minutes // 60
    return f"{hours} h {minutes % 60} min" if hours < 24 else f"{hours // 24} d {hours % 24} h"


def utc_minute(iso: str) -> str:
    return f"{iso[:16].replace('T', ' ')} UTC"


def short_count(tokens: int) -> str:
    """154k, 8.2k, 640, 1.05M. A half goes up, as on the dashboard: `round` would go to even."""
    size = abs(tokens)
    if size < 1_000:
        return str(tokens)
    step = 100 if size < 10_000 else 1_000 if size < 1_000_000 else 10 ** (len(str(int(size))) - 3)
    size = (size + step // 2) // step * step
    unit, letter = (1e3, "k") if size < 1e6 else (1e6, "M") if size < 1e9 else (1e9, "B")
    return f"{'-' if tokens < 0 else ''}{size / unit:g}{letter}"


def token_count(tokens: int) -> str:
    """As `short_count`. With no "k" it could be minutes or requests, so it gets its unit."""
    return plural(tokens, "token") if tokens < 1_000 else short_count(tokens)


def money(dollars: float) -> str:
    """What cost something never reads as $0.00."""
    return "<$0.01" if 0 < dollars < 0.005 else f"${dollars:,.2f}"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def request_range(low: int, high: int) -> str:
    if low > _NEAR_REQUESTS:
        return "far off"
    return plural(low, "request") if low == high else f"{low}–{high} requests"


def may_have_colours(text: str) -> bool:
    return "\x1b" in text or "\\u001b" in text


def without_colours(text: str) -> str:
    return re.sub(COLOUR_CODE, "", text) if may_have_colours(text) else text


def one_line(text: str) -> str:
    """One line with no control characters or escape codes, safe to print to a terminal."""
    if text.isprintable():
        return text
    return re.sub(_UNPRINTABLE, "\ufffd", " ".join(without_colours(text).split()))


def printable_lines(text: str) -> str:
    """As `one_line`, but line breaks and tabs stay."""
    return re.sub(_UNPRINTABLE_IN_LINES, "\ufffd", without_colours(text).replace("\r\n", "\n"))


def snippet(text: str, redact: Redact, most_chars: int = 200) -> str:
    """Redacted before it is cut, so that no half of a secret slips through."""
    line = one_line(redact(text))
    return line if len(line) <= most_chars else line[: most_chars - 1] + "…"


def bare_command(command: str) -> str:
    """The command without a leading `cd FOLDER &&`, which agents often add."""
    return re.sub(r"^cd \S+ *(?:&&|;) *", "", command)


def short_id(run_id: str) -> str:
    """A prefix that identifies the run. Codex's ids start with the time, so theirs is longer."""
    session, _, agent = one_line(run_id).partition(":")
    is_timed = len(session) == 36 and session[14] == "7"
    return agent[:8] or (session[: 18 if is_timed else 8] if len(session) == 36 else session)
