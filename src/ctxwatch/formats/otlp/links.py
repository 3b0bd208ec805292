"""Which observations must be looked at together. A link may join too many, but never too few."""

from typing import NamedTuple

from ctxwatch.formats.otlp.observation import CALL, Observation

# Two reports of one call end within this many microseconds of each other.
SAME_CALL_US = 2_000_000
# A subagent's first call starts within this time of the reply that gave it its task.
TASK_US = 60_000_000


class Links(NamedTuple):
    """Two observations are linked if one seeks what the other offers."""

    offers: list[str]
    seeks: list[str]

    def add(self, own: str, other: str, at: int = 0, within: int = 0) -> None:
        """With a time, it links only those that are about that close."""
        if not within:
            self.offers.append(own)
            self.seeks.append(other)
            return
        self.offers.append(f"{own} {at // (2 * within)}")
        self.seeks.extend(f"{other} {(at + each) // (2 * within)}" for each in (-within, within))


def links_of(seen: Observation) -> Links:
    links = Links([], [])
    if seen.run:
        session = f"session {seen.client} {seen.conversation}"
        links.add(session, session)
        return links
    if seen.trace:
        links.add(seen.trace, seen.trace)
    for conversation in filter(None, (seen.conversation, seen.parent_conversation)):
        key = f"conversation {seen.service} {conversation}"
        links.add(key, key)
    if seen.kind == CALL:
        _link_reports(seen, links)
        if not seen.conversation:
            _link_by_content(seen, links)
    return links


def _link_reports(call: Observation, links: Links) -> None:
    """To other spans of the same call, which may be in another trace.

    A provider's library may make a "stray" span, with the response's id but no parent, while the
    framework's span is "nameless", without that id. Those two are linked by time and size.
    """
    if call.response_id:
        key = f"response {call.service} {call.response_id}"
        links.add(key, key, call.end, SAME_CALL_US)
    size = call.usage.context_tokens if call.usage else 0
    if call.response_id and not call.parent and not call.conversation:
        for told in {size, 0}:
            key = f"{call.process} {told}"
            links.add(f"stray {key}", f"nameless {key}", call.end, SAME_CALL_US)
    elif not call.response_id and call.parts and (size or call.gap):
        key = f"{call.process} {size}"
        links.add(f"nameless {key}", f"stray {key}", call.end, SAME_CALL_US)


def _link_by_content(call: Observation, links: Links) -> None:
    service = call.service
    if call.said:
        links.add(f"said {service} {call.said}", f"heard {service} {call.said}")
    for mark in call.heard:
        links.add(f"heard {service} {mark}", f"said {service} {mark}")
    if call.parent:  # within a trace, the tool's span tells whose subagent it is
        return
    for task in call.tasks:
        links.add(f"gave {service} {task}", f"took {service} {task}", call.end, TASK_US)
    if task := call.task:
        links.add(f"took {service} {task}", f"gave {service} {task}", call.start, TASK_US)
