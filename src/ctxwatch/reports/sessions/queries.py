"""Searching one session, walking its graph, and packing it into a budget."""

from collections.abc import Iterable

from ctxwatch.events import SUMMARY, Json
from ctxwatch.ingest.indexing import update_index
from ctxwatch.memory import graph
from ctxwatch.memory.importance import importance_of
from ctxwatch.memory.messages import Message
from ctxwatch.memory.own_answers import QUOTING
from ctxwatch.memory.pack import CHARS_PER_TOKEN, by_value, pack
from ctxwatch.memory.passages import excerpt
from ctxwatch.memory.terms import terms_of
from ctxwatch.reports.recall.ranking import best_hits
from ctxwatch.reports.recall.search import text_of_hit
from ctxwatch.reports.sessions.importance_rules import added_rules
from ctxwatch.reports.sessions.session import Session
from ctxwatch.store import texts
from ctxwatch.wording import without_colours

MODES = ("hybrid", "recent", "important", "graph")
_OWN_CHARS, _WATCHED_CHARS = 8_000, 1_500  # of one result; `expand` has the rest
_TOKENS_PER_HIT = 15  # so few that a pack has more hits to choose from than it can hold
_MOST_HITS = 2_000
_GRAPH_DEPTH = 4
_RECENCY_SHARE = 0.5


def search_session(session: Session, query: str, limit: int) -> list[Json]:
    """With no words to look for, the important and recent messages."""
    if terms_of(query):
        ranked = _hits(session, query, limit)
    else:
        readable = [message for message in session.messages() if message.text]
        best = _by_worth(readable, _RECENCY_SHARE)[:limit]
        ranked = [(message, worth, "important or recent") for message, worth in best]
    return [
        {**_describe(session, message, query), "score": score, "reason": reason}
        for message, score, reason in ranked
    ]


def message_importance(session: Session, message_id: str) -> Json:
    message = session.message(message_id)
    score, reasons = importance_of(
        message._replace(text=session.redact(message.text)), added_rules()
    )
    return {"message_id": message.id, "importance": score, "reasons": reasons}


def related_messages(session: Session, start_id: str | None, depth: int, limit: int) -> list[Json]:
    """From a message, or else from the most important one."""
    messages = session.all_messages()
    if start_id and all(message.id != start_id for message in messages):
        messages.insert(0, session.message(start_id))  # a summary
    return [
        {
            **_describe(session, visit.message, visit.via or ""),
            "depth": visit.depth,
            "from_message_id": visit.origin,
            "edge": visit.edge,
            "via": visit.via,
        }
        for visit in _walk(session, messages, start_id, depth, limit)
    ]


def token_ready(session: Session, budget: int, mode: str, query: str) -> Json:
    """Pins come first. A query also reaches what has left the window."""
    hits = []
    if mode in ("hybrid", "graph") and terms_of(query):
        hits = _hits(session, query, min(_MOST_HITS, 20 + budget // _TOKENS_PER_HIT))
    wanted = by_value([(message, score) for message, score, _ in hits])
    if mode == "graph":
        messages = session.all_messages() if hits else session.messages()
        known = {message.id for message in messages}
        start = next((message.id for message in wanted if message.id in known), None)
        visits = _walk(session, messages, start, _GRAPH_DEPTH, _MOST_HITS)
        wanted = [visit.message for visit in visits]
    elif sum(len(message.text) for message in wanted) < budget * CHARS_PER_TOKEN:
        share = {"recent": 1.0, "important": 0.0}.get(mode, _RECENCY_SHARE)
        wanted += (message for message, _ in _by_worth(session.messages(), share))
    heading = "" if session.is_self_filled else QUOTING
    placed = _placed(session, session.pinned() + wanted)
    packed = pack(placed, budget, heading, unbroken=mode == "recent")
    return {
        "session_id": session.id,
        "token_budget": budget,
        "used_tokens": packed.tokens,
        "message_count": len(packed.messages),
        "context_text": packed.text,
        "source": mode,
        "message_ids": [message.id for message in packed.messages if message.id],
    }


def _hits(session: Session, query: str, limit: int) -> list[tuple[Message, float, str]]:
    workspace, key = session.workspace, session.stored.key
    update_index(workspace.db, key)
    return [
        (
            Message(hit.text.handle, hit.text.kind, text_of_hit(workspace, hit)),
            hit.score,
            hit.reason,
        )
        for hit in best_hits(workspace.db, query, [key], limit, with_neighbours=True)
    ]


def _by_worth(messages: list[Message], recency_share: float) -> list[tuple[Message, float]]:
    """The later of two equals first."""
    rules, ranked = added_rules(), []
    for place, message in enumerate(messages):
        worth = recency_share * (place + 1) / len(messages)
        if recency_share < 1:
            worth += (1 - recency_share) * importance_of(message, rules).score
        ranked.append((message, 1.0 if message.pinned else round(worth, 6)))
    ranked.reverse()
    return sorted(ranked, key=lambda each: -each[1])


def _walk(
    session: Session, messages: list[Message], start_id: str | None, depth: int, limit: int
) -> list[graph.Visit]:
    messages = [message._replace(text=session.redact(message.text)) for message in messages]
    places = {message.id: place for place, message in enumerate(messages)}
    if not messages:
        return []
    start = places[start_id or _by_worth(messages, 0)[0][0].id]
    return graph.walk(messages, start, depth, limit)


def _placed(session: Session, wanted: list[Message]) -> Iterable[tuple[int, Message]]:
    """Each once, redacted, with its place in time. A summary stands for the oldest."""
    places = texts.places(session.workspace.db, session.stored, [each.id for each in wanted])
    seen = set()
    for message in wanted:
        if message.text and (message.id or message.text) not in seen:
            seen.add(message.id or message.text)
            place = 0 if message.kind == SUMMARY else places.get(message.id, -1)
            yield place, message._replace(text=session.redact(message.text))


def _describe(session: Session, message: Message, query: str) -> Json:
    text = message.text if session.is_self_filled else without_colours(session.redact(message.text))
    most = _OWN_CHARS if session.is_self_filled else _WATCHED_CHARS
    content = text if len(text) <= most else excerpt(text, query, terms_of(query), most)
    return {"message_id": message.id, "role": message.role, "content": content}
