"""A run's conversation: its turns in order, what each cost, and what has left the window."""

from collections.abc import Callable
from functools import cache

from ctxwatch.analysis import ledger
from ctxwatch.analysis.cache import Rebuild
from ctxwatch.analysis.conversation import Exchange, Landmark, Turn, turns_of
from ctxwatch.analysis.replay import Replay
from ctxwatch.analysis.steps import JUMP_TOKENS, Drop
from ctxwatch.core import events as ev
from ctxwatch.core.events import Item, Json
from ctxwatch.core.prices import cost_of
from ctxwatch.core.wording import iso_time, money, printable_lines, short_count
from ctxwatch.ingest.workspace import Workspace
from ctxwatch.search.terms import plain
from ctxwatch.store import texts
from ctxwatch.store.runs import StoredRun

_PREVIEW_CHARS = 700
_TITLE_CHARS = 120
SPEAKERS = {
    ev.SYSTEM_PROMPT: "System prompt",
    ev.TOOL_DEFINITIONS: "Tool definition",
    ev.INSTRUCTIONS: "Client",
    ev.SUMMARY: "Summary",
    ev.USER: "You",
    ev.ASSISTANT: "Agent",
    ev.THINKING: "Thinking",
    ev.TOOL_INPUTS: "Call",
    ev.TOOL_RESULTS: "Result",
}
_SPOKEN = (ev.USER, ev.ASSISTANT, ev.SUMMARY)  # shown as several lines; all else as one
_ABSENCES = {
    ledger.COMPACTED: "compacted",
    ledger.REMOVED: "cleared",
    ledger.REWOUND: "rewound",
    ledger.DROPPED: "likely cleared",
}
_DROPS = {
    "rewind": "A rewind took {} tokens out of the window",
    "cleared": "The client cleared {} tokens from the window",
    "unknown": "The window shrank by {} tokens, and the transcript does not say why",
}


def conversation_of(workspace: Workspace, replay: Replay, is_withheld: bool = False) -> Json:
    """Without the items' text, but for the start of each message."""
    writer = _Writer(workspace, replay, "Text withheld" if is_withheld else "No text is kept")
    turns = turns_of(replay)
    first = 1 if turns and turns[0].prompt else 0
    return {"turns": [writer.turn(number, turn) for number, turn in enumerate(turns, first)]}


def handles_holding(workspace: Workspace, stored: StoredRun, words: str) -> list[str]:
    """The run's items whose text holds these words, in any case. What is redacted is not found."""
    wanted = words.strip().casefold()
    found = (
        text.handle
        for text in texts.after(workspace.db, stored.key)
        if wanted in plain(text.body).casefold()
        and wanted in plain(workspace.redact(text.body)).casefold()
    )
    return list(dict.fromkeys(found))


class _Writer:
    def __init__(self, workspace: Workspace, replay: Replay, untitled: str) -> None:
        self._untitled = untitled
        self._redact = workspace.redact
        self._show: Callable[..., str] = cache(workspace.show)
        self._rates_for = cache(workspace.rates_of)
        self._replay = replay
        self._handoffs = {each.handoff_handle for each in replay.compactions}
        self._is_subagent = replay.monitor.run.parent_id is not None

    def turn(self, number: int, turn: Turn) -> Json:
        rows = [
            self._exchange(row) if isinstance(row, Exchange) else self._landmark(row)
            for row in turn.rows
        ]
        prices = [cost_of(request, self._rates_for) for request in turn.paid]
        dollars = [price.total for price in prices if price]
        if turn.prompt:
            title = self._show(turn.prompt.entry.label, _TITLE_CHARS) or self._untitled
        else:
            title = "Before any prompt"
        times = [row.item.at for row in turn.rows if isinstance(row, Exchange)]
        return {
            "number": number,
            "title": title,
            "at": iso_time(times[0] if times else self._replay.monitor.run.at),
            "requests": len(turn.steps),
            "added_tokens": sum(row["tokens"] for row in rows),
            "window_tokens": turn.steps[-1].context_tokens if turn.steps else None,
            "cost_usd": round(sum(dollars), 6) if dollars else None,
            "unpriced_models": sorted(
                {
                    self._show(request.model or "unknown")
                    for request, price in zip(turn.paid, prices, strict=True)
                    if price is None
                }
            ),
            "rows": rows,
        }

    def _exchange(self, row: Exchange) -> Json:
        item, result = row.item, row.result and row.result.item
        tokens = sum(map(self._replay.ledger.tokens_of, row.entries))
        absence = _ABSENCES.get(row.entry.absence)
        if row.result and row.result.absence not in ("", row.entry.absence):
            absence = f"result {_ABSENCES[row.result.absence]}"
        text = self._preview(row.entry.label) if item.kind in _SPOKEN else None
        return {
            "id": item.handle,
            "kind": item.kind,
            "who": self._speaker(item, row.entry.tool),
            "text": self._show(row.entry.label) if text is None else text,
            "action": item.action,
            "result": result.handle if result else None,
            "tokens": tokens,
            "after_requests": row.after_requests,
            "failed": (result or item).failed,
            "is_jump": tokens >= JUMP_TOKENS,
            "is_copy": item.inherited,
            "absence": absence,
        }

    def _speaker(self, item: Item, tool: str) -> str:
        if item.kind == ev.TOOL_INPUTS and tool:
            return self._show(tool)
        if item.handle in self._handoffs:
            return "Handoff note"
        if item.kind == ev.USER and self._is_subagent:
            return "Parent"
        if item.kind != ev.TOOL_RESULTS and item.action == ev.DELEGATE:
            return "Subagent"
        return SPEAKERS.get(item.kind, "Other")

    def _preview(self, text: str) -> str:
        shown = "\n".join(filter(str.strip, printable_lines(self._redact(text)).split("\n")))
        return shown if len(shown) <= _PREVIEW_CHARS else shown[: _PREVIEW_CHARS - 1] + "…"

    def _landmark(self, landmark: Landmark) -> Json:
        event, place = landmark.event, landmark.after_requests
        if isinstance(event, Drop):
            kind, text = "drop", _DROPS[event.cause].format(short_count(event.tokens))
        elif isinstance(event, Rebuild):
            kind = "rebuild"
            text = f"The cache was rebuilt: {short_count(event.tokens)} tokens were paid for again"
            if dollars := event.cost(self._rates_for):
                text += f", {money(dollars)} extra"
        else:
            kind, place = "compaction", self._replay.compactions.index(event) + 1
            after = event.tokens_after
            text = f"Compaction {place}: ~{short_count(event.tokens_before)} → "
            text += "not yet measured" if after is None else short_count(after)
        return {
            "id": f"{kind}-{place}",
            "kind": kind,
            "who": "",
            "text": text,
            "action": "",
            "result": None,
            "tokens": 0,
            "after_requests": landmark.after_requests,
            "failed": False,
            "is_jump": False,
            "is_copy": False,
            "absence": None,
        }
