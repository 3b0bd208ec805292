"""The contract for a client's hooks: what they say, and how they are answered."""

import json
import os
from typing import ClassVar

from ctxwatch.core.events import Json, PlanUsage
from ctxwatch.formats.values import MAX_COUNT, mapping, name

# The moments at which a hook runs.
STARTED = "started"  # a session begins or resumes
STEP = "step"  # a request follows, and the agent can be told something
STOP = "stop"  # the turn is over: text for the agent would start it again
ASKING = "asking"  # the user is asked for permission: any answer would be taken as a decision
COMPACTING = "compacting"
SUMMARISED = "summarised"
COMPACTED = "compacted"
REPORTING = "reporting"  # the client only tells something: nobody can be answered

CLIENT_TIMEOUT_S = 15  # what `install` asks a client to allow; hooks give up sooner by themselves


class HookCall:
    """What a client hands to a hook or to the status line."""

    def __init__(self, dialect: "Dialect", payload: Json) -> None:
        self.dialect, self.client = dialect, dialect.client
        self.event = name(payload.get("hook_event_name"))
        self.moment: str | None = None  # None where ctxwatch has nothing to do
        self.session_id = self.run_id = name(payload.get("session_id"))
        self.transcript = os.path.expanduser(name(payload.get("transcript_path")))
        self.cwd = name(payload.get("cwd")) or None
        model = payload.get("model")
        self.requested_model = name(mapping(model).get("id", model))
        self.model = self.requested_model.partition("[")[0]  # without a variant such as "[1m]"
        size = mapping(payload.get("context_window")).get("context_window_size")
        self.window = size if type(size) is int and 0 < size < MAX_COUNT else None
        self.compacts_at: int | None = None  # where the client tells it; 0 for nowhere
        # The latest request's context: 0 just after a compaction, None where it is not told.
        self.used: int | None = None
        self.compaction = ""  # "auto" or "manual", for one that begins now and will not be logged
        self.summary = ""
        self.follows_tool = "Tool" in self.event  # in every client's names for its events


class StatusCall(HookCall):
    version: str | None = None
    is_before_first_request = False
    columns: int | None = None  # that the line may take, where the client says
    works_to: list[int] | None = None  # the range of windows that fit the client's own percentage
    # When the prompt cache goes cold (0 if there is none) and its lifetime, where the client says.
    cache: tuple[int, int] | None = None
    plan: tuple[PlanUsage, ...] = ()


class Dialect:
    client: str
    events: ClassVar[dict[str, str]]  # those that `install` asks for, with their moments
    other_events: ClassVar[dict[str, str]] = {}  # understood too, for hooks written by hand
    compact_command = "/compact"  # what the user types
    units_per_second = 1  # of a hook's `timeout`
    # Whether a hook announces each compaction before the transcript shows it.
    announces_compaction = False
    most_bytes: int | None = None  # of a hook's text for the agent, where the client caps them

    def read(self, payload: Json) -> HookCall:
        call = HookCall(self, payload)
        call.moment = self.events.get(call.event) or self.other_events.get(call.event)
        return call

    def recognises_status(self, payload: Json) -> bool:
        """Whether the input has a sure sign of this client's status line. Their formats overlap."""
        return False

    def read_status(self, payload: Json) -> StatusCall:
        return StatusCall(self, payload)

    def answer(self, call: HookCall, to_user: str, to_agent: str) -> str:
        reply: Json = {"systemMessage": to_user} if to_user else {}
        if to_agent:
            reply["hookSpecificOutput"] = {
                "hookEventName": call.event,
                "additionalContext": to_agent,
            }
        return json.dumps(reply) if reply else ""
