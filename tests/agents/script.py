"""Decide which reply a request gets."""

import re
import threading
from collections.abc import Mapping, Sequence

from tests.agents.protocols import UNCACHED_TOKENS, asks_server_to_compact, last_user_text
from tests.agents.replies import Exchange, Json, Reply

MAIN, SUMMARY, SIDE = "main", "summary", "side"

# Phrases that give away each client's request for a summary.
SUMMARY_REQUEST = re.compile(
    r"detailed summary of|CONTEXT CHECKPOINT COMPACTION|<state_snapshot>"
    r"|</conversation>\s+(Create|Here)"
    r"|\A(<conversation>|# Conversation)\n"
)
# A scripted summary should hold this, which tells a message that quotes it from such a request.
SUMMARY_TEXT = "MOCK-SUMMARY: the user is working on the demo project."


class Script:
    """Sorts requests into lanes, one per conversation, and hands out each lane's next reply."""

    def __init__(self, lanes: Mapping[str, Sequence[Reply]], side_calls: bool = True) -> None:
        self._side_calls = side_calls
        self.exchanges: list[Exchange] = []
        self._replies = {lane: list(replies) for lane, replies in lanes.items()}
        self._context_tokens: dict[str, int] = {}
        self._lock = threading.Lock()

    def answer(self, body: Json) -> Exchange:
        with self._lock:
            lane = self._lane_of(body)
            waiting = self._replies.get(lane)
            reply = waiting.pop(0) if waiting else Reply(_default_text(lane, body))
            before = self._context_tokens.get(MAIN if lane == SUMMARY else lane, 0)
            context = reply.context_tokens or before + 100
            if not reply.error:
                self._context_tokens[lane] = context
            cached = before if before < context - UNCACHED_TOKENS else 0
            exchange = Exchange(len(self.exchanges) + 1, lane, body, reply, context, cached)
            self.exchanges.append(exchange)
            return exchange

    def _lane_of(self, body: Json) -> str:
        text = last_user_text(body)
        quotes_summary = SUMMARY_TEXT in text[:2000]
        if asks_server_to_compact(body) or (SUMMARY_REQUEST.search(text) and not quotes_summary):
            return SUMMARY
        # Calls for a title or a choice of model offer no tools. Codex lists its tools in `input`.
        if self._side_calls and not body.get("tools") and "input" not in body:
            return SIDE
        subagents = (lane for lane in self._replies if lane not in (MAIN, SUMMARY))
        return next((lane for lane in subagents if lane in text), MAIN)


def _default_text(lane: str, body: Json) -> str:
    is_gemini = "contents" in body
    if lane == SUMMARY:
        tag = "state_snapshot" if is_gemini else "summary"
        return f"<{tag}>{SUMMARY_TEXT}</{tag}>"
    if lane == SIDE and is_gemini:
        return '{"complexity_reasoning": "mock", "complexity_score": 90}'
    return '{"title": "Demo"}' if lane == SIDE else "Done."
