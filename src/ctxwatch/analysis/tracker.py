"""How full a run is, updated event by event. Its attributes are the checkpoint format."""

from operator import attrgetter

from ctxwatch.analysis.scale import Scale
from ctxwatch.clients import client_named
from ctxwatch.core import events as ev
from ctxwatch.core.events import (
    Compaction,
    End,
    Event,
    Facts,
    Item,
    Json,
    Removal,
    Request,
    Rewind,
    Run,
)

GROWTH_STEPS = 20
# A larger first request is a transcript that begins mid-conversation, not a start-up load.
MAX_STARTUP_TOKENS = 75_000
USUAL_STARTUP_TOKENS = 25_000
MAX_REPORTED_STARTUP_TOKENS = 120_000  # higher, since a heavy load is worth reporting
# Older clients log a reply's output count before it is finished. A count below this share of
# the reply's visible size is one of those.
_FINISHED_OUTPUT_SHARE = 0.6
# No text has this many bytes in a token, so a reply with more was logged before it was finished.
_IMPOSSIBLE_BYTES_PER_TOKEN = 8
_NOTABLE_UNCOUNTED_BYTES = 4_000
_OUT_OF_ORDER_MS = 600_000
_MAX_LATE_ITEMS = 500
_MAX_REWIND_POINTS = 200
_KEPT_COMPACTIONS = 5
# Usage has stalled once this much has been added, over this many replies, without moving it.
_STALL_TOKENS = 5_000
_STALL_REPLIES = 2
_STILL_SHARE = 0.01  # of what was added: a count that changes by less has not moved
_NEW_PART_MARGIN = 300  # tokens by which the estimate of a small step may be off
# A "load" is a list of these six counts, which says what some items add to the window.
_OUTPUT_SIZE, _OUTPUT_ITEMS, _INPUT_SIZE, _INPUT_ITEMS, _MEDIA, _PREAMBLE_SIZE = range(6)
_bearing_on_limits = attrgetter("model", "requested_model", "window", "compacts_at")


class Tracker:
    def __init__(self, run: Run) -> None:
        client = client_named(run.client)
        self.scale = Scale(client.bytes_per_token, client.tokens_per_item)
        self.facts = Facts()
        self.updated_at = run.at
        self.ended_at: int | None = None
        self.measured = False
        self.base = 0  # the latest request's context, or an estimate if not `measured`
        self.floor = 0  # the client's own estimate of the window after a compaction
        self.output = 0
        self.billed = 0  # above `base` when the provider ran several rounds
        self.request_id: str | None = None
        self.added = [0] * 6  # the load of all items since that request
        self.latest: list[list[int]] = []  # the load of each of the latest items
        self.startup: int | None = None  # what a compaction leaves in place
        # The first request without the prompt. None if the transcript begins mid-conversation.
        self.startup_load: int | None = None
        self.first_prompt: int | None = 0
        self.growth: list[int] = []  # from each request to the next
        self.requests = 0
        self.tool_calls = 0
        self.compactions = 0
        self.peak = 0
        # Lower bounds on the current model's limits. Its largest request bounds the window; the
        # largest size that two requests in a row reached bounds the compaction point.
        self.model_peak = 0
        self.survived = 0
        self.before_request = [0, 0]  # `peak` and `survived` without the latest request
        self.rewind_points: dict[str, int] = {}
        self.prefix = 0  # the first request since the last compaction
        self.expected_of_request = 0  # what the latest request was expected to carry
        self.compacted_at_sizes: list[int] = []  # of the current model's automatic compactions
        # Since usage last moved: the requests that repeated it, and an estimate of what they added.
        self.repeats = self.unreported = 0
        # Since the latest request: the replies known to lack usage, and the turns that the model
        # began with words. One that begins with a call may be the rest of a reply's parallel calls.
        self.unmetered = self.spoken_turns = 0
        self.is_models_turn = False
        self.uncounted_output = 0  # bytes of replies that their output counts cannot cover

    @property
    def has_unfinished_output(self) -> bool:
        """Whether so many output counts are unfinished that the cost of output is too low."""
        return self.uncounted_output >= _NOTABLE_UNCOUNTED_BYTES

    @property
    def is_stalled(self) -> bool:
        """Whether the conversation grows while its logged usage stands still."""
        # One turn may be the latest request's own, or one whose usage is still to come.
        replies = self.repeats + max(self.unmetered, self.spoken_turns - 1)
        if replies < _STALL_REPLIES or not (self.measured or self.unmetered):
            return False
        return self.unreported + self._estimate(self.added) >= _STALL_TOKENS

    @property
    def has_usage_moved(self) -> bool:
        """Whether the latest request is known to have counted what was added before it."""
        return bool(self.expected_of_request) and not self.repeats

    @property
    def used(self) -> int:
        return self.base if self.measured else self.expected

    @property
    def pending(self) -> int:
        return self._estimate(self.added) if self.measured else 0

    @property
    def expected(self) -> int:
        """What the next request will carry: `used`, `pending`, and what stalled usage left out."""
        missed = self.unreported if self.unreported and self.is_stalled else 0
        tokens = self.base + missed + self._estimate(self.added)
        return tokens if tokens > self.floor else self.floor

    @property
    def survived_before_compaction(self) -> int:
        """The last request before a compaction may be the one that wrote the summary."""
        return min(self.survived, self.before_request[1])

    def size_that_triggered(self, compaction: Compaction) -> int | None:
        """None unless the client's threshold can have caused it. Call it before feeding it."""
        if compaction.trigger != "auto" or compaction.after_error or compaction.inherited:
            return None
        # After several rounds in one request, the client compacts on their sum.
        if self.billed > self.base:
            return None
        if compaction.tokens_before or not self.measured or self.is_stalled:
            return compaction.tokens_before
        if compaction.summarising_request and compaction.summarising_request == self.request_id:
            return self.expected_of_request or None
        return self.expected

    def feed(self, event: Event) -> None:
        if type(event) is Item:
            self._add(event)
        elif type(event) is Request:
            self._measure(event)
        elif type(event) is Compaction:
            self._compact(event)
        elif type(event) is Facts:
            self._learn_facts(event)
            return
        elif type(event) is Removal:
            if not event.tokens:
                return
            self._restart_from(max(self.startup or 0, self.expected - event.tokens))
        elif type(event) is Rewind:
            self._rewind(event)
        elif type(event) is ev.Unmetered:
            self.unmetered += 1
        elif type(event) is End:
            self.ended_at = event.at
        else:
            return
        # Ignore a slightly earlier time: records come out of order. Accept a much earlier one: the
        # clock was corrected.
        if not self.updated_at - _OUT_OF_ORDER_MS < event.at < self.updated_at:
            self.updated_at = event.at

    def skip_ahead(self) -> None:
        """Note that events were skipped, so that the next request's growth is not learned from."""
        self._restart_from(self.used)
        self.request_id = None

    def save(self) -> Json:
        return {**vars(self), "scale": [self.scale.bytes, self.scale.tokens]}

    def restore(self, saved: Json) -> None:
        scale = self.scale
        scale.bytes, scale.tokens = saved["scale"]
        facts = Facts(*saved["facts"][: len(Facts._fields)])  # a newer ctxwatch may save more
        vars(self).update(saved, scale=scale, facts=facts)

    def _add(self, item: Item) -> None:
        kind = item.kind
        if self.startup is None and self.first_prompt is not None:
            if kind == ev.USER:
                self.first_prompt += self.scale.of(item)
            elif kind == ev.SUMMARY:
                self.first_prompt = None
        if kind == ev.USER and item.record not in self.rewind_points:
            self.rewind_points[item.record] = self.expected
            if len(self.rewind_points) > _MAX_REWIND_POINTS:
                del self.rewind_points[next(iter(self.rewind_points))]
        size, media, wrapped = item.size, item.media_tokens, 1 if item.call_id else 0
        added = self.added = self.added.copy()  # a checkpoint may hold the list
        added[_MEDIA] += media
        if kind in ev.MODEL_OUTPUT:
            if not item.inherited:
                self.tool_calls += wrapped
                self.spoken_turns += not (wrapped or self.is_models_turn)
            self.is_models_turn = True
            added[_OUTPUT_SIZE] += size
            added[_OUTPUT_ITEMS] += wrapped
            self.latest.append([size, wrapped, 0, 0, media, 0])
        elif kind in ev.PREAMBLE:
            # Later on, a definition mostly replaces one of much the same size.
            size = size if self.startup is None else 0
            added[_PREAMBLE_SIZE] += size
            self.latest.append([0, 0, 0, 0, media, size])
        else:
            # A search that the provider runs within a reply has a result without a size.
            if kind == ev.USER or (kind == ev.TOOL_RESULTS and size):
                self.is_models_turn = False
            added[_INPUT_SIZE] += size
            added[_INPUT_ITEMS] += wrapped
            self.latest.append([0, 0, size, wrapped, media, 0])
        if len(self.latest) > _MAX_LATE_ITEMS:
            del self.latest[0]

    def _measure(self, request: Request) -> None:
        context = request.context_tokens
        repeats = self.repeats
        if request.id != self.request_id:
            self._step(request)
        if context != self.base and self.repeats == repeats:
            self.repeats = self.unreported = 0
        self.base, self.floor, self.measured = context, 0, not request.estimated
        self.unmetered = self.spoken_turns = 0
        self.output = request.output_tokens - request.unsent_output_tokens
        self.billed = (
            request.input_tokens + request.cache_creation_tokens + request.cache_read_tokens
        )
        if context > self.model_peak and not request.estimated:
            self.model_peak = context
        if context > self.peak and not request.inherited:
            self.peak = context

    def _step(self, request: Request) -> None:
        context = request.context_tokens
        late = self.latest[-request.late_items :] if request.late_items else []
        after, sent = [0] * 6, self.added
        if late:
            after = [sum(column) for column in zip(*late, strict=True)]
            sent = [a - b for a, b in zip(sent, after, strict=True)]
        same_model = request.model in (None, self.facts.model)
        if not same_model:
            self._learn_facts(Facts(model=request.model))
        self.before_request = [self.peak, self.survived]
        self.expected_of_request = self.base + self._estimate(sent) if self.measured else 0
        if not self.prefix and (self.startup is None or not self.measured):
            self.prefix = context
        if self.startup is None:
            is_start = not sent[_INPUT_ITEMS] and context <= MAX_REPORTED_STARTUP_TOKENS
            if is_start and self.first_prompt is not None:
                self.startup_load = max(0, context - self.first_prompt)
            self.startup = max(0, context - self._estimate([*sent[:_PREAMBLE_SIZE], 0]))
        elif self.measured and not request.estimated:
            uncovered = sent[_OUTPUT_SIZE] - _IMPOSSIBLE_BYTES_PER_TOKEN * self.output
            if uncovered > 0 and not (request.inherited or self.unmetered):
                self.uncounted_output += uncovered
            if self._misses_growth(context):
                self.repeats += 1
                self.unreported += self.expected_of_request - context
            elif not self.is_stalled:
                self._learn_scale(sent, context - self.base)
            self.growth.append(context - self.base)
            del self.growth[:-GROWTH_STEPS]
            if context > self.survived and self.model_peak and not request.during_compaction:
                self.survived = max(self.survived, min(context, self.base))
        self.added, self.latest, self.request_id = after, late, request.id
        self.requests += not request.inherited
        self.ended_at = None

    def _misses_growth(self, context: int) -> bool:
        """Whether a count barely moves, or has only the new part and not the cached rest."""
        if context > self.base and not self.repeats:  # one that keeps rising is believed
            return False
        added = self.expected_of_request - self.base
        barely_moves = abs(context - self.base) <= added * _STILL_SHARE
        is_new_part = abs(context - added) <= max(added // 3, _NEW_PART_MARGIN)
        is_far_short = 2 * context < self.expected_of_request + self.unreported
        return barely_moves or (is_new_part and is_far_short)

    def _learn_scale(self, load: list[int], growth: int) -> None:
        output_size, output_items, input_size, input_items, media, _ = load
        if media:
            return
        if self.output >= _FINISHED_OUTPUT_SHARE * self.scale.estimate(output_size, output_items):
            self.scale.learn(input_size, input_items, growth - self.output)
        else:
            self.scale.learn(input_size + output_size, input_items + output_items, growth)

    def _estimate(self, load: list[int]) -> int:
        output_size, output_items, input_size, input_items, media, preamble_size = load
        estimate, output = self.scale.estimate, self.output
        visible = estimate(output_size, output_items) if output_size else 0
        if output < _FINISHED_OUTPUT_SHARE * visible:
            output = visible
        size = input_size + preamble_size
        return output + media + (estimate(size, input_items) if size or input_items else 0)

    def _learn_facts(self, facts: Facts) -> None:
        known = self.facts
        self.facts = Facts._make(o if n is None else n for o, n in zip(known, facts, strict=True))
        pairs = zip(_bearing_on_limits(known), _bearing_on_limits(self.facts), strict=True)
        if any(old not in (None, new) for old, new in pairs):
            self.model_peak = self.survived = 0
            self.compacted_at_sizes = []

    def _compact(self, compaction: Compaction) -> None:
        before = compaction.tokens_before or self.expected
        if size := self.size_that_triggered(compaction):
            self.compacted_at_sizes = [*self.compacted_at_sizes, size][-_KEPT_COMPACTIONS:]
        self.survived, self.prefix = self.survived_before_compaction, 0
        if compaction.summarising_request and compaction.summarising_request == self.request_id:
            self.peak = self.before_request[0]
            self.requests -= not compaction.inherited
            del self.growth[-1:]
        startup = self.startup
        if startup is None or startup > MAX_STARTUP_TOKENS:
            startup = self.startup = min(USUAL_STARTUP_TOKENS, before // 4)
        self._restart_from(startup)
        self.floor = startup + (compaction.tokens_after or 0)
        self.rewind_points = {}
        self.compactions += not compaction.inherited

    def _rewind(self, rewind: Rewind) -> None:
        if rewind.record in self.rewind_points:
            tokens = self.rewind_points[rewind.record]
            while self.rewind_points.popitem()[0] != rewind.record:
                pass
            self._restart_from(max(tokens, self.startup or 0))

    def _restart_from(self, tokens: int) -> None:
        """Reset the window's size to an estimate, until the next request measures it."""
        self.base, self.measured = tokens, False
        self.floor = self.output = self.billed = self.repeats = self.unreported = 0
        self.added, self.latest = [0] * 6, []
