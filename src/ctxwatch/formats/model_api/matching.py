"""Tells which conversation a request belongs to, by what it sends again."""

import re
from collections.abc import Collection

from ctxwatch.core import events as ev
from ctxwatch.formats.model_api.conversation import Conversation
from ctxwatch.formats.model_api.parts import Part
from ctxwatch.formats.model_api.requests import Prompt

# A shorter reply, such as "Done.", may be given in any number of conversations.
_DISTINCTIVE_CHARS = 40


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
    return prompt, best or _summarised_separately(prompt, known)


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
            if prompt.kept_as == "thread":
                whole = _with_preamble_of(last, whole)
            is_branch = part_count < len(history) and not conversation.answer.failed
            return whole, None if is_branch else conversation
    return prompt, None


def _with_preamble_of(last: Prompt, prompt: Prompt) -> Prompt:
    """The system prompt and the tools stay as they were, unless they are sent anew."""
    system, tools = prompt if prompt.system else last, prompt if prompt.tools else last
    preamble = [part for part in system.preamble if part.kind == ev.SYSTEM_PROMPT]
    preamble += [part for part in tools.preamble if part.kind != ev.SYSTEM_PROMPT]
    return prompt._replace(system=system.system, tools=tools.tools, preamble=preamble)


def _fit(prompt: Prompt, last: Prompt, conversation: Conversation) -> tuple[int, int, bool]:
    """A sort key for the match: confidence (0 to 3), shared parts, and an equal preamble."""
    history, before, said = prompt.history, last.history, _last_reply(conversation)
    same_setup = prompt.preamble == last.preamble
    if before and history[:1] == before[:1] and history[: len(before)] == before:
        added = history[len(before) :]
        if said and any(_same(part, said) for part in added):
            return 3, len(before), same_setup
        # An identical first request starts another conversation. An identical later one is a retry.
        is_under_way = conversation.steps > 1 or any(p.kind in ev.MODEL_OUTPUT for p in before)
        if added or conversation.answer.failed or is_under_way:
            return 1, len(before), same_setup
        return 0, 0, False
    if said:
        is_trimmed = _keeps_reply(history, before, said)
    else:  # after an error, as when the provider found it too long
        is_trimmed = bool(before) and same_setup and history[-1:] == before[-1:]
    if is_trimmed or (same_setup and _is_compacted_by_provider(history, before)):
        return 2, len(set(history).intersection(before)), same_setup
    is_summary = _could_be_summary(prompt, conversation) and _opens_with(prompt, said)
    return int(is_summary), 0, same_setup


def _summarised_separately(prompt: Prompt, known: Collection[Conversation]) -> Conversation | None:
    """Find the conversation that a separate request summarised.

    That request quoted the conversation's last reply, and its answer opens this prompt.
    """
    for helper in known:
        if helper.steps == 1 and helper.prompt and _opens_with(prompt, _last_reply(helper)):
            asked = "".join(part.text for part in helper.prompt.preamble + helper.prompt.history)
            for conversation in reversed(list(known)):
                said = _last_reply(conversation)
                if said and _could_be_summary(prompt, conversation) and _quotes(asked, said.text):
                    return conversation
    return None


def _last_reply(conversation: Conversation) -> Part | None:
    return next((part for part in reversed(conversation.reply) if part.kind != ev.THINKING), None)


def _could_be_summary(prompt: Prompt, conversation: Conversation) -> bool:
    """The request for a summary may have had other instructions, or no tools."""
    last = conversation.prompt
    return (
        last is not None
        and conversation.steps > 1
        and len(prompt.history) < len(last.history)
        and prompt.preamble in (last.preamble, conversation.earlier_preamble)
    )


def _opens_with(prompt: Prompt, said: Part | None) -> bool:
    text = said.text.strip() if said else ""
    return len(text) >= _DISTINCTIVE_CHARS and any(text in part.text for part in prompt.history[:2])


def _quotes(text: str, reply: str) -> bool:
    """Whether `text` has the reply, or its longest part that neither JSON nor repr escapes."""
    plain = max(re.findall(r"[\w ,.]+", reply, re.ASCII), key=len, default="").strip()
    stretches = (reply.strip(), plain)
    return any(len(each) >= _DISTINCTIVE_CHARS // 2 and each in text for each in stretches)


def _is_compacted_by_provider(history: list[Part], before: list[Part]) -> bool:
    """OpenAI's `responses.compact` keeps what the user said, and puts its summary after that."""
    places = (i for i, part in enumerate(history) if part.is_summary and part not in before)
    place = next(places, 0)
    return place > 0 and history[place - 1] == _question_in(before)


def _question_in(history: list[Part]) -> Part | None:
    return next((part for part in reversed(history) if part.kind == ev.USER), None)


def _keeps_reply(history: list[Part], before: list[Part], said: Part) -> bool:
    try:
        place = len(history) - 1 - history[::-1].index(said)
    except ValueError:
        return False
    if (said.call_id or len(said.text) >= _DISTINCTIVE_CHARS) and said not in before:
        return True
    cause = next((p for p in reversed(history[:place]) if p.kind not in ev.MODEL_OUTPUT), None)
    return cause is None or cause in (_question_in(before), *before[-1:])


def _same(part: Part, other: Part) -> bool:
    return part.kind == other.kind and part.text.strip() == other.text.strip()
