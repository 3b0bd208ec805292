"""Which request a line of a reply belongs to.

A reply has a line for each block, the early ones with an unfinished output count, and results of
its calls may lie between them. A gateway may give every reply the same id.
"""

from ctxwatch.core.events import Json, Request

_REMEMBERED_REPLIES = 32
_UNIQUE_ID_CHARS = 20  # the providers' ids are longer


def is_unique(reply_id: str) -> bool:
    """Whether an id looks like a provider's, and so names one reply only."""
    return len(reply_id) >= _UNIQUE_ID_CHARS


def note_user_line(run: Json, *, is_prompt: bool) -> None:
    run["user_lines"] = run.get("user_lines", 0) + 1
    if is_prompt:
        run["last_prompt"] = run["user_lines"]


def identify(run: Json, logged: Request, uuid: str, http_id: str) -> Request | None:
    """The request with an id of its own and its first line's time. None if the line adds nothing.

    `http_id` is the `requestId` of the line, where it has one.
    """
    # By the logged id: the time and output count of its latest request.
    replies: dict[str, list[int]] = run.setdefault("replies", {})
    # And that request's own id, context, `requestId`, and the user lines before its latest line.
    details: Json = run.setdefault("reply_details", {})
    request, user_lines = logged, run.get("user_lines", 0)
    if logged.id in replies:
        at, output = replies[logged.id]
        assumed = (logged.id, logged.context_tokens, http_id, user_lines)
        own_id, context, known_http_id, lines_before = details.get(logged.id, assumed)
        is_other_call = http_id != known_http_id
        if context != logged.context_tokens:
            # Within one reply, a gateway may correct the count that its first line had.
            is_new = is_other_call or user_lines > lines_before
        else:
            is_later = is_other_call or run.get("last_prompt", 0) > lines_before
            is_new = is_later and not is_unique(logged.id)
        if is_new:
            request = logged._replace(id=f"{logged.id} {uuid}")
            del replies[logged.id]
        elif logged.output_tokens > output or context != logged.context_tokens:
            request = logged._replace(id=own_id, at=at)
        else:
            return None
    replies[logged.id] = [request.at, request.output_tokens]
    details[logged.id] = [request.id, request.context_tokens, http_id, user_lines]
    if len(replies) > _REMEMBERED_REPLIES:
        oldest = next(iter(replies))
        del replies[oldest]
        details.pop(oldest, None)
    return request
