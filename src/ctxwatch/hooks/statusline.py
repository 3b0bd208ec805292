"""`ctxwatch statusline`: one line for the client, as much of it as fits."""

import json
import os

from ctxwatch.clients import all_clients
from ctxwatch.clients.hooks import Dialect
from ctxwatch.core import gauge_words
from ctxwatch.core.errors import CtxwatchError
from ctxwatch.core.events import Json, now
from ctxwatch.core.gauge import CacheClock, Gauge
from ctxwatch.core.loop_words import loop_badge
from ctxwatch.core.wording import short_count, token_count
from ctxwatch.hooks.payload import read_payload
from ctxwatch.hooks.run_state import status_gauge
from ctxwatch.hooks.runner import Job

_COLOURS = {"ok": "32", "warning": "33", "critical": "31", "overflow": "35"}
_DIM, _ALARM = "2", "1;31"
_BAR_CELLS = 12
_MARGIN = 4  # the client indents the line

Part = tuple[str, str]  # a text and its colour


def answer(job: Job) -> str:
    payload = read_payload()
    call = _dialect_of(payload).read_status(payload)
    job.client = call.client
    if job.arguments not in ([], ["--json"]):
        raise CtxwatchError(f"statusline takes only --json, not {' '.join(job.arguments)!r}")
    gauge, clock, mistakes = status_gauge(call, job.log_error, names_loop=bool(job.arguments))
    mistake_in = mistakes[0].place if mistakes else ""
    if job.arguments:
        if mistake_in:
            told = f"There is a mistake in {mistake_in}: run `ctxwatch doctor`."
            gauge["note"] = f"{gauge['note'] or ''} {told}".strip()
        return json.dumps(gauge)
    columns = os.environ.get("COLUMNS", "")
    width = int(columns) if columns.isdecimal() and int(columns) else 80
    width = call.columns + _MARGIN if call.columns else width
    return status_line(
        gauge, width, has_colour=not os.environ.get("NO_COLOR"), mistake_in=mistake_in, clock=clock
    )


def _dialect_of(payload: Json) -> Dialect:
    """The others follow the first client's format, so it takes what none of them recognises."""
    dialects = []
    for dialect in filter(None, (client.hooks for client in all_clients())):
        if dialect.recognises_status(payload):
            return dialect
        dialects.append(dialect)
    return dialects[0]


def status_line(
    gauge: Gauge,
    width: int,
    *,
    has_colour: bool,
    mistake_in: str = "",
    clock: CacheClock | None = None,
) -> str:
    """`~` marks an estimate, and `?` a limit or a window that is a guess."""
    colour = _COLOURS[gauge["status"]]
    about = "~" if gauge["used"] and not gauge["measured"] else ""
    doubt = "?" if gauge["limit_is_guess"] else ""
    bar = (_bar(gauge), colour)
    percent = (f"{about}{gauge_words.percent(gauge)}{doubt}", colour)
    window = short_count(gauge["window"]) + ("?" if gauge["window_is_guess"] else "")
    figure = (f"{about}{short_count(gauge['used'])}/{window}", _DIM)
    words = gauge_words.countdown(gauge, with_requests=False)
    countdown = (words, "" if gauge["status"] == "ok" else colour)
    brief = (f"{token_count(max(0, gauge['tokens_left']))} left", countdown[1])
    episode = gauge["loop"]
    loop = [(loop_badge(episode["rule"], episode["count"]), _ALARM)] if episode else []
    layouts: list[list[Part]] = [
        [bar, percent, figure, countdown, *loop],
        [bar, percent, countdown, *loop],
        [bar, percent, brief, *loop],
        [percent, brief, *loop],
        [percent, *[("loop", _ALARM) for _ in loop]],
    ]
    if mistake_in:
        named = f"mistake in {mistake_in}"
        hint, plain, short = (
            (words, _COLOURS["warning"])
            for words in (f"{named}: ctxwatch doctor", named, "config!")
        )
        layouts = [
            [*layouts[0], hint],
            *([*parts, plain] for parts in layouts[:4]),
            *([*parts, short] for parts in layouts[3:]),
        ]
    if clock:  # only in the room that all the rest leaves
        told = (gauge_words.cache_words(clock, now(), brief=short) for short in (False, True))
        layouts = [*([*layouts[0], (words, _DIM)] for words in told), *layouts]
    fitting = (p for p in layouts if len("  ".join(text for text, _ in p)) <= width - _MARGIN)
    parts = next(fitting, [(percent[0][:width], colour)])
    return "  ".join(f"\x1b[{c}m{text}\x1b[0m" if c and has_colour else text for text, c in parts)


def _bar(gauge: Gauge) -> str:
    used = round(_BAR_CELLS * gauge["used"] / gauge["window"]) or int(gauge["used"] > 0)
    cells = ["█" if cell < used else "░" for cell in range(_BAR_CELLS)]
    if gauge["compacts_at"]:
        cells[min(_BAR_CELLS - 1, _BAR_CELLS * gauge["compacts_at"] // gauge["window"])] = "│"
    return "".join(cells)
