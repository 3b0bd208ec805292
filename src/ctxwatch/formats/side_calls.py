"""Bills the calls that a client makes beside the conversation, such as one for a summary.

They are no steps of the run, so each becomes an extra round of the request before it. Where the
window has changed since that request, it waits for the next one.
"""

from ctxwatch.core.events import Json, Request, Round

_MOST_ROUNDS = 64  # of one request, which is passed on again with each


class SideCalls:
    """Keeps what it remembers of one run in `memory`, a part of a reader's state."""

    def __init__(self, memory: Json) -> None:
        self._memory = memory

    def step(self, request: Request) -> Request:
        """Take a request of the conversation. Returns it with the calls that waited for it."""
        memory = self._memory
        waiting = [] if memory.get("request") else memory.get("rounds", [])
        # A fork's copy of a request is billed to its parent, and so can carry nothing.
        memory.update(request=None if request.inherited else list(request), rounds=waiting)
        return self._latest() if waiting and not request.inherited else request

    def bill(self, call: Round, at: int | None = None) -> Request | None:
        """Returns the request to pass on again, if any. `at` is given if it renewed the cache."""
        memory = self._memory
        rounds = memory.setdefault("rounds", [])
        if len(rounds) == _MOST_ROUNDS:
            last = Round(*rounds.pop())
            sums = {k: v + getattr(last, k) for k, v in call._asdict().items() if type(v) is int}
            call = call._replace(**sums)
        rounds.append(list(call))
        if not memory.get("request"):
            return None
        if at:
            memory["request"][Request._fields.index("at")] = at
        return self._latest()

    def window_changed(self) -> None:
        """From here on, the latest request would measure the window wrongly if it came again."""
        if self._memory.pop("request", None):
            self._memory["rounds"] = []

    def _latest(self) -> Request:
        rounds = tuple(Round(*each) for each in self._memory["rounds"])
        return Request(*self._memory["request"])._replace(extra_rounds=rounds)


def request_of(request_id: str, at: int, counts: Round, *, inherited: bool) -> Request:
    return Request(request_id, at, inherited=inherited, **counts._asdict())
