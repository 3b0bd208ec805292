"""How full a run is, updated event by event. Its attributes are the checkpoint format."""

from operator import add
from typing import Any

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
_MAX_REPORTED_STARTUP_TOKENS = 120_000  # higher, since a heavy load is worth reporting
# Older clients log a reply's output count before it is finished. A count below this share of
# the reply's visible size is one of those.
_FINISHED_OUTPUT_SHARE = 0.6
_OUT_OF_ORDER_MS = 600_000
_MAX_LATE_ITEMS = 500
_MAX_REWIND_POINTS = 200
# A "load" is a list of six counts that says what some items add to the window: output size,
# output items, input size, input items, media tokens and preamble size.
_INPUT_ITEMS, _PREAMBLE_SIZE = 3, 5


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

    @property
    def used(self) -> int:
        return self.base if self.measured else self.expected

    @property
    def pending(self) -> int:
        return self._estimate(self.added) if self.measured else 0

    @property
    def expected(self) -> int:
        """What the next request will carry: `used` and `pending` together."""
        return max(self.floor, self.base + self._estimate(self.added))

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
        wrapped = 1 if item.call_id else 0
        if kind in ev.MODEL_OUTPUT:
            load = [item.size, wrapped, 0, 0, item.media_tokens, 0]
            self.tool_calls += 0 if item.inherited else wrapped
        elif kind in ev.PREAMBLE:
            # Later on, a definition mostly replaces one of much the same size.
            load = [0, 0, 0, 0, item.media_tokens, item.size if self.startup is None else 0]
        else:
            if kind == ev.USER and item.record not in self.rewind_points:
                self.rewind_points[item.record] = self.expected
                if len(self.rewind_points) > _MAX_REWIND_POINTS:
                    del self.rewind_points[next(iter(self.rewind_points))]
            load = [0, 0, item.size, wrapped, item.media_tokens, 0]
        self.added = list(map(add, self.added, load))
        self.latest.append(load)
        if len(self.latest) > _MAX_LATE_ITEMS:
            del self.latest[0]

    def _measure(self, request: Request) -> None:
        context = request.context_tokens
        if request.id != self.request_id:
            self._step(request)
        self.base, self.floor, self.measured = context, 0, not request.estimated
        self.output = request.output_tokens - request.unsent_output_tokens
        self.billed = (
            request.input_tokens + request.cache_creation_tokens + request.cache_read_tokens
        )
        if not request.estimated:
            self.model_peak = max(self.model_peak, context)
        if not request.inherited:
            self.peak = max(self.peak, context)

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
        if self.startup is None:
            is_start = not sent[_INPUT_ITEMS] and context <= _MAX_REPORTED_STARTUP_TOKENS
            if is_start and self.first_prompt is not None:
                self.startup_load = max(0, context - self.first_prompt)
            self.startup = max(0, context - self._estimate([*sent[:_PREAMBLE_SIZE], 0]))
        elif self.measured and not request.estimated:
            self._learn_scale(sent, context - self.base)
            self.growth.append(context - self.base)
            del self.growth[:-GROWTH_STEPS]
            if self.model_peak:
                self.survived = max(self.survived, min(context, self.base))
        self.added, self.latest, self.request_id = after, late, request.id
        self.requests += not request.inherited
        self.ended_at = None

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
        told: dict[str, Any] = {k: v for k, v in facts._asdict().items() if v is not None}
        known = self.facts
        self.facts = known._replace(**told)
        if any(getattr(known, k) not in (None, v) for k, v in told.items() if k != "version"):
            self.model_peak = self.survived = 0

    def _compact(self, compaction: Compaction) -> None:
        before = compaction.tokens_before or self.expected
        # The last request before a compaction may be the one that wrote the summary.
        self.survived = min(self.survived, self.before_request[1])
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
        self.floor = self.output = self.billed = 0
        self.added, self.latest = [0] * 6, []
