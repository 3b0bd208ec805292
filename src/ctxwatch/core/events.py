"""The vocabulary: what every source of runs produces, in the order in which it happened.

Times are milliseconds since the epoch. Hooks import this module, so it stays light.
"""

import time
from operator import attrgetter
from typing import Any, NamedTuple

try:
    from _blake2 import blake2b as blake2b  # the same as hashlib's, without loading OpenSSL
except ImportError:
    from hashlib import blake2b as blake2b

Json = dict[str, Any]

# The components of a ledger. All but STARTUP and UNATTRIBUTED are also kinds of item.
SYSTEM_PROMPT = "system_prompt"
TOOL_DEFINITIONS = "tool_definitions"
INSTRUCTIONS = "instructions"
STARTUP = "startup"
SUMMARY = "summary"
USER = "user"  # the user's own words; what a client adds to them is INSTRUCTIONS
ASSISTANT = "assistant"
THINKING = "thinking"
TOOL_INPUTS = "tool_inputs"
TOOL_RESULTS = "tool_results"
UNATTRIBUTED = "unattributed"
COMPONENTS = (
    SYSTEM_PROMPT,
    TOOL_DEFINITIONS,
    INSTRUCTIONS,
    STARTUP,
    SUMMARY,
    USER,
    ASSISTANT,
    THINKING,
    TOOL_INPUTS,
    TOOL_RESULTS,
    UNATTRIBUTED,
)
MODEL_OUTPUT = frozenset((ASSISTANT, THINKING, TOOL_INPUTS))
# Sent with every request, so a compaction leaves them in place.
PREAMBLE = frozenset((SYSTEM_PROMPT, TOOL_DEFINITIONS))

# What a tool call does, whatever its client names the tool.
READ = "read"
SEARCH = "search"
EDIT = "edit"
COMMAND = "command"
POLL = "poll"
DELEGATE = "delegate"  # also on a message that holds a subagent's report
PLAN = "plan"  # proposes a plan; on the user's words, the plan that they approved
# The kinds of user input other than a prompt.
ANSWER = "answer"  # to a question, which is the item's label or else that of the call before it
APPROVAL = "approval"  # of the plan that was last proposed
REFUSAL = "refusal"  # of a call; also on that call's result
# On a result: the command goes on in the background, so its outcome is unknown.
RUNNING = "running"

# An item's trait: what the loop rules would otherwise need its words for.
PRINTS = "prints"  # a command that does nothing else
ASKS = "asks"  # a call that the user must answer or allow
NAMES_ERROR = "error"  # a result
# These three follow from a call's label, so they are set only where that is dropped.
WAITS = "waits"
CHANGES = "changes"
CHECKS = "checks"  # looks at a status

SHORT_LIFETIME_MS, LONG_LIFETIME_MS = 300_000, 3_600_000  # of a prompt cache


class Run(NamedTuple):
    """Starts a run. A second `Run` with the same id discards the history, which is read again."""

    id: str
    session_id: str
    client: str
    at: int
    parent_id: str | None = None
    cwd: str | None = None
    label: str | None = None


class Facts(NamedTuple):
    """What the client reported about its set-up. None keeps the earlier value."""

    version: str | None = None
    model: str | None = None
    requested_model: str | None = None  # as the user chose it, with any "[1m]"
    window: int | None = None
    compacts_at: int | None = None  # where the provider was asked to compact; 0 for nowhere
    gap: str | None = None  # why the latest request was reported in part; "" if it was whole


# The gaps in telemetry.
DROPPED_ATTRIBUTES, CUT_VALUES, NO_USAGE = "attribute_count", "value_length", "no_usage"


# How good a title is. A better one replaces it, and from TITLED on so does a later equal.
FEW_WORDS, FIRST_WORDS, LABELLED, TITLED, USER_TITLED = 1, 2, 3, 4, 5


class Naming(NamedTuple):
    """What a person knows the run by, and where it works now. None keeps the earlier value.

    It is no part of the run's history: the store keeps only the outcome, beside the run.
    """

    at: int
    title: str | None = None
    rank: int = TITLED  # by the client, unless the user chose it
    branch: str | None = None  # "" for none
    cwd: str | None = None  # where the user prompts it, which changes if it is resumed elsewhere
    works_in: str | None = None  # the agent's own folder, which also follows its `cd`


class Round(NamedTuple):
    """What was billed at one price. The fields mean what they do in a request."""

    model: str | None
    context_tokens: int
    output_tokens: int
    input_tokens: int = 0
    cache_creation_tokens: int = 0
    cache_read_tokens: int = 0
    cache_creation_1h_tokens: int = 0
    tier: str = ""


_own_round = attrgetter(*Round._fields)


class Request(NamedTuple):
    """One call to the model. It comes again, under the same id, when its counts grow."""

    id: str
    at: int
    model: str | None
    context_tokens: int
    output_tokens: int  # thinking included
    # What was billed: more than the context when the provider ran several rounds.
    input_tokens: int = 0  # without cached ones
    cache_creation_tokens: int = 0
    cache_read_tokens: int = 0
    cache_creation_1h_tokens: int = 0  # the part of cache_creation_tokens at the 1-hour price
    late_items: int = 0  # how many of the items logged so far came after it was sent
    inherited: bool = False
    unsent_output_tokens: int = 0  # the part of the output that no later request carries
    tier: str = ""  # a speed or service tier other than the standard one: "fast", "priority", …
    # Billed on top of the counts above: an advisor's round, or a compaction by the provider.
    extra_rounds: tuple[Round, ...] = ()
    estimated: bool = False  # the provider's counts do not tell the context, so that is a guess
    cache_miss: str = ""  # why the cache missed, where the provider says so: "tools_changed", …
    during_compaction: bool = False  # sent while a summary was being written in the background

    @property
    def cache_lifetime_ms(self) -> int | None:
        """Of most of what it wrote to the cache. None if it was billed for no write."""
        if not (written := self.cache_creation_tokens):
            return None
        is_long = 2 * self.cache_creation_1h_tokens > written
        return LONG_LIFETIME_MS if is_long else SHORT_LIFETIME_MS

    def rounds(self) -> tuple[Round, ...]:
        """All that was billed: its own counts, then the extra rounds."""
        return Round._make(_own_round(self)), *self.extra_rounds


class InnerCall(NamedTuple):
    """A real tool call, made by a script that the model ran as one call."""

    id: str
    tool: str
    label: str
    action: str = ""
    size: int = 0  # of its output, where known: its share of the script's result
    failed: bool = False
    duration_ms: int | None = None


class Item(NamedTuple):
    """One thing that entered the window."""

    handle: str
    record: str  # the id of the record that holds it, by which a client removes it
    at: int
    kind: str
    size: int  # in bytes of UTF-8
    text: str | None = None  # None where the store has none
    label: str = ""  # the file, command or name that a person knows it by
    media_tokens: int = 0  # of what it holds besides text
    tool: str = ""
    call_id: str = ""
    action: str = ""
    digest: int = 0  # a checksum of the arguments or the result, ignoring timings
    failed: bool = False
    inner_calls: tuple[InnerCall, ...] = ()
    inherited: bool = False  # a copy: of a parent's history, or of what a compaction kept
    unsized: bool = False  # the transcript lacks its content, so media_tokens is a mere guess
    likeness: int = 0  # a loose checksum, for the loop rules: see formats/likeness.py
    trait: str = ""


class Compaction(NamedTuple):
    """The client replaced the history. The summary follows as an item."""

    id: str
    at: int
    trigger: str | None = None  # "auto" or "manual", where known
    tokens_before: int | None = None
    tokens_after: int | None = None  # the client's estimate, without the start-up load
    kept_records: tuple[str, ...] = ()
    summarising_request: str | None = None  # billed, but not a step of the conversation
    encrypted: bool = False
    after_error: bool = False
    inherited: bool = False


class Removal(NamedTuple):
    """Items left the window with no compaction: cleared tool results, replaced definitions."""

    at: int
    records: tuple[str, ...] = ()
    results_of: tuple[str, ...] = ()  # call ids
    tokens: int = 0  # the saving, where the client states it


class Rewind(NamedTuple):
    """A record and everything after it left the window."""

    at: int
    record: str


class Unmetered(NamedTuple):
    """A reply came without token counts, so there is no `Request` for it."""

    at: int


class PlanUsage(NamedTuple):
    """The client reported how much of one of its subscription's limits is used."""

    at: int
    name: str  # where the length of its window does not tell it from the others
    minutes: int  # that length; 0 if unknown
    used_percent: float
    resets_at: int


class End(NamedTuple):
    """The run is over, unless another request follows."""

    at: int


Event = (
    Run
    | Naming
    | Facts
    | Request
    | Item
    | Compaction
    | Removal
    | Rewind
    | Unmetered
    | PlanUsage
    | End
)


class Window(NamedTuple):
    """One piece of evidence about the size of a run's window."""

    tokens: int
    model_tokens: int
    source: str


class Trigger(NamedTuple):
    """One piece of evidence about where the client compacts; None says that it does not."""

    tokens: int | None
    source: str
    # Why it may be wrong, for the user. From a client, it marks a point that only may apply.
    doubt: str = ""
    after_prefix: bool = False  # `tokens` counts from the first request since the last compaction


# Where a window or a trigger comes from, strongest first.
FROM_SETTINGS = "settings"  # the user's ctxwatch settings
REPORTED = "reported"  # by the client
CONFIGURED = "configured"  # in the client's settings or environment
LEARNED = "learned"  # from earlier automatic compactions
DEFAULT = "default"  # the client's known default for this model
LISTED = "listed"  # in the price table
INFERRED = "inferred"  # the requests disproved everything stronger
ASSUMED = "assumed"  # a guess


def now() -> int:
    return time.time_ns() // 1_000_000


def handle_of(run_id: str, record_id: str, block: int) -> str:
    """The short name of an item, the same in every process that reads its transcript."""
    return blake2b(f"{run_id}\n{record_id}\n{block}".encode(), digest_size=6).hexdigest()
