"""Tells which conversation a request belongs to, by what it sends again."""

from collections.abc import Collection

from ctxwatch import events as ev
from ctxwatch.clients.api.conversation import Conversation
from ctxwatch.clients.api.parts import Part
from ctxwatch.clients.api.requests import Prompt

# A shorter reply, such as "Done.", may be given in any number of conversations.
_TELLING_CHARS = 40


def match(prompt: Prompt, known: Collection[Conversation]) -> tuple[Prompt, Conversation | None]:
    """The prompt with any history that the provider keeps, and its conversation if it has one.

    Of equally good ones, the last in `known` wins.
    """
    if prompt.continues:
        return _kept_by_provider(prompt, known)
    best, best_fit = None, (0, 0, False)
    for conversation in known:
        if (last := conversation.prompt) and (fit := _fit(prompt, last, conversation)) >= best_fit:
            best, best_fit = (conversation, fit) if fit[0] else (best, best_fit)
    return prompt, best


def _kept_by_provider(
    prompt: Prompt, known: Collection[Conversation]
) -> tuple[Prompt, Conversation | None]:
    for conversation in known:
        if (last := conversation.prompt) and prompt.continues in conversation.kept_under:
            message_count, part_count = conversation.kept_under[prompt.continues]
            messages = [*last.messages, *conversation.reply_messages]
            history = [*last.history, *conversation.reply]
            whole = prompt._replace(
                messages=messages[:message_count] + prompt.messages,
                history=history[:part_count] + prompt.history,
            )
            is_branch = part_count < len(history) and not conversation.answer.failed
            return whole, None if is_branch else conversation
    return prompt, None


def _fit(prompt: Prompt, last: Prompt, conversation: Conversation) -> tuple[int, int, bool]:
    """How surely the prompt carries on from the last one, and how many parts it has of it."""
    history, before, reply = prompt.history, last.history, conversation.reply
    said = next((part for part in reversed(reply) if part.kind != ev.THINKING), None)
    same_setup = prompt.preamble == last.preamble
    if before and history[:1] == before[:1] and history[: len(before)] == before:
        added = history[len(before) :]
        if said and any(_same(part, said) for part in added):
            return 3, len(before), same_setup
        # The same opening again is another conversation. Later on, it is a second try.
        is_under_way = conversation.steps > 1 or any(p.kind in ev.MODEL_OUTPUT for p in before)
        if added or conversation.answer.failed or is_under_way:
            return 1, len(before), same_setup
        return 0, 0, False
    if said:
        is_trimmed = _keeps_reply(history, before, said)
    else:  # after an error, as when the provider found it too long
        is_trimmed = bool(before) and same_setup and history[-1:] == before[-1:]
    if is_trimmed:
        return 2, len(set(history).intersection(before)), same_setup
    is_summary = (
        said is not None
        and conversation.steps > 1
        and len(history) < len(before)
        and len(said.text) >= _TELLING_CHARS
        and any(said.text.strip() in part.text for part in history[:2])
    )
    return int(is_summary and same_setup), 0, same_setup


def _keeps_reply(history: list[Part], before: list[Part], said: Part) -> bool:
    try:
        place = len(history) - 1 - history[::-1].index(said)
    except ValueError:
        return False
    if (said.call_id or len(said.text) >= _TELLING_CHARS) and said not in before:
        return True
    cause = next((p for p in reversed(history[:place]) if p.kind not in ev.MODEL_OUTPUT), None)
    question = next((part for part in reversed(before) if part.kind == ev.USER), None)
    return cause is None or cause in (question, *before[-1:])


def _same(part: Part, other: Part) -> bool:
    return part.kind == other.kind and part.text.strip() == other.text.strip()
