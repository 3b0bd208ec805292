"""What is kept of a span, in any dialect: ids, times, counts and checksums, but no text."""

from hashlib import sha256

from msgspec import Struct

from ctxwatch.core.events import Round
from ctxwatch.formats.model_api.parts import Part

# The kinds of observation. Any other span is kept only as a link to its ancestors.
CALL = "call"  # to a model
TOOL = "tool"
AGENT = "agent"  # one invocation of an agent
WORDS = "words"  # a prompt or a reply that is reported by itself
COMPACTION = "compaction"
FACTS = "facts"
END = "end"

GENERIC_CLIENT = "opentelemetry"


class Observation(Struct, omit_defaults=True, gc=False):
    """Stored as JSON, so no field is ever renamed. Times are microseconds since the epoch."""

    id: str
    start: int
    end: int
    kind: str = ""
    trace: str = ""
    parent: str = ""

    # Who sent it.
    client: str = GENERIC_CLIENT
    service: str = ""
    process: str = ""
    scope: str = ""
    cwd: str = ""
    rank: int = 0  # of several reports of one thing, the highest is believed

    # Where it belongs, as far as it says so itself.
    conversation: str = ""
    parent_conversation: str = ""
    agent: str = ""
    run: str = ""  # for a client that names its runs; `conversation` is then the session
    delegation: str = ""  # what all calls of one subagent share, where no tool's span is needed

    model: str = ""
    version: str = ""
    window: int = 0
    response_id: str = ""  # on a tool: that of the reply which called it
    usage: Round | None = None
    gap: str = ""  # see `Facts.gap`
    is_summariser: bool = False
    is_compacted: bool = False  # at any earlier time
    may_follow_summariser: bool = False  # for a client that does not mark that call

    # Its content, with a digest in place of each text: see content.py.
    preamble: str = ""
    history: str = ""
    added: tuple[Part, ...] = ()  # since the last reply, where the rest of the history was lost
    parts: tuple[Part, ...] = ()  # a call's reply, a tool's call and result, or the words

    # Checksums that tie a call to others without an id.
    said: str = ""  # its reply
    heard: tuple[str, ...] = ()  # the last reply in its history, and all that came before that
    task: str = ""  # its first prompt, if it opens a conversation
    tasks: tuple[str, ...] = ()  # the arguments of its tool calls that may be such prompts

    # Of a compaction.
    trigger: str = ""
    tokens_before: int = 0
    tokens_after: int = 0


def digest_of(*texts: str) -> str:
    return sha256("\0".join(texts).encode(errors="replace")).hexdigest()[:16]


def usage_of(context: int, output: int, read: int, written: int, tier: str = "") -> Round | None:
    """None without input. `context` should include the cache; if it cannot, that is added."""
    if read + written > context:
        context += read + written
    fresh = context - read - written
    if not context:
        return None
    return Round(
        model=None,
        context_tokens=context,
        output_tokens=output,
        input_tokens=fresh,
        cache_creation_tokens=written,
        cache_read_tokens=read,
        tier=tier,
    )
