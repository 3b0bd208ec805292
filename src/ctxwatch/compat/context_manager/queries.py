"""Searching one session, walking its graph, and packing it into a budget."""

from collections.abc import Callable

from ctxwatch.compat.context_manager import graph
from ctxwatch.compat.context_manager.importance import added_rules, importance_of
from ctxwatch.compat.context_manager.selection import (
    CHARS_PER_TOKEN,
    Selection,
    Slots,
    TokenBudget,
    by_value,
)
from ctxwatch.compat.context_manager.session import Session
from ctxwatch.core.events import SUMMARY, Json
from ctxwatch.core.wording import without_colours
from ctxwatch.ingest.index.update import index_for_search
from ctxwatch.reports.recall.ranking import best_hits
from ctxwatch.reports.recall.search import LaterPrompts, text_of_hit
from ctxwatch.search.messages import ChatMessage
from ctxwatch.search.own_answers import QUOTING
from ctxwatch.search.passages import excerpt
from ctxwatch.search.terms import terms_of
from ctxwatch.store import texts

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
    found = [(message, {"score": score, "reason": reason}) for message, score, reason in ranked]

    def about_later(origin: str) -> Json:
        return {"score": 0.0, "reason": f"may change {origin}"}

    return _listed(session, found, limit, about_later, query)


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
    visits = {each.message.id: each for each in _walk(session, messages, start_id, depth, limit)}

    def about(visit: graph.Visit) -> Json:
        edge = {"from_message_id": visit.origin, "edge": visit.edge, "via": visit.via}
        return {"depth": visit.depth, **edge}

    def about_later(origin: str) -> Json:
        return about(visits[origin]._replace(origin=origin, edge=graph.MAY_CHANGE, via=None))

    found = [(visit.message, about(visit)) for visit in visits.values()]
    return _listed(session, found, limit, about_later)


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
    room = TokenBudget(budget, "" if session.is_self_filled else QUOTING, session.redact)
    later = _later_prompts(session)
    # Without a query, a pack does not undo a compression for prompts that show no sign of a change.
    live = None if hits else {item.handle for item, _ in session.live_items}
    selection = Selection(room, later.reversals, later.read, live)
    for message in _each_once(session.pinned() + wanted):
        if not selection.offer(message) and mode == "recent" and not room.is_too_large(message):
            break
    packed = room.pack(_places(session, room.taken))
    return {
        "session_id": session.id,
        "token_budget": budget,
        "used_tokens": packed.tokens,
        "message_count": len(packed.messages),
        "context_text": packed.text,
        "source": mode,
        "message_ids": [message.id for message in packed.messages if message.id],
    }


def _hits(session: Session, query: str, limit: int) -> list[tuple[ChatMessage, float, str]]:
    workspace, key = session.workspace, session.stored.key
    index_for_search(workspace.db, key)
    return [
        (
            ChatMessage(hit.text.handle, hit.text.kind, text_of_hit(workspace, hit)),
            hit.score,
            hit.reason,
        )
        for hit in best_hits(workspace.db, query, [key], limit, with_neighbours=True)
    ]


def _by_worth(messages: list[ChatMessage], recency_share: float) -> list[tuple[ChatMessage, float]]:
    """Ranked by importance and recency. Of two with equal scores, the later comes first."""
    rules, ranked = added_rules(), []
    for place, message in enumerate(messages):
        worth = recency_share * (place + 1) / len(messages)
        if recency_share < 1:
            worth += (1 - recency_share) * importance_of(message, rules).score
        ranked.append((message, 1.0 if message.pinned else round(worth, 6)))
    ranked.reverse()
    return sorted(ranked, key=lambda each: -each[1])


def _walk(
    session: Session, messages: list[ChatMessage], start_id: str | None, depth: int, limit: int
) -> list[graph.Visit]:
    messages = [message._replace(text=session.redact(message.text)) for message in messages]
    places = {message.id: place for place, message in enumerate(messages)}
    if not messages:
        return []
    start = places[start_id or _by_worth(messages, 0)[0][0].id]
    return graph.walk(messages, start, depth, limit)


def _later_prompts(session: Session) -> LaterPrompts:
    return LaterPrompts(session.workspace.db, session.stored, session.redact)


def _listed(
    session: Session,
    found: list[tuple[ChatMessage, Json]],
    limit: int,
    about_later: Callable[[str], Json],
    query: str = "",
) -> list[Json]:
    """What was found, in its order; then the prompts that may change it, in the order of time."""
    later, room = _later_prompts(session), Slots(limit)
    selection = Selection(room, later.reversals, later.read)
    for message, _ in found:
        selection.offer(message)
    added = {message.id: message for message in room.taken}
    later.shown.update(added)
    rows = [(message, about) for message, about in found if added.pop(message.id, None)]
    for handle in sorted(added, key=later.reversals.place_of):
        rows.append((added[handle], about_later(selection.origins[handle])))
    results = []
    for message, about in rows:
        results.append({**_describe(session, message, about.get("via") or query), **about})
        if note := later.note(message):
            results[-1]["later"] = note
    return results


def _each_once(wanted: list[ChatMessage]) -> list[ChatMessage]:
    unique: dict[str, ChatMessage] = {}
    for message in wanted:
        if message.text:
            unique.setdefault(message.id or message.text, message)
    return list(unique.values())


def _places(session: Session, messages: list[ChatMessage]) -> Callable[[ChatMessage], int]:
    """A message's place in time. A summary stands for the oldest."""
    places = texts.places(session.workspace.db, session.stored, [each.id for each in messages])
    return lambda message: 0 if message.kind == SUMMARY else places.get(message.id, -1)


def _describe(session: Session, message: ChatMessage, query: str) -> Json:
    text = message.text if session.is_self_filled else without_colours(session.redact(message.text))
    most = _OWN_CHARS if session.is_self_filled else _WATCHED_CHARS
    content = text if len(text) <= most else excerpt(text, query, terms_of(query), most)
    return {"message_id": message.id, "role": message.role, "content": content}
