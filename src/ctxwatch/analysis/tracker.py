"""How full a run is, kept up to date event by event in a small state that can be saved."""

from typing import Any

from ctxwatch import events as ev
from ctxwatch.analysis.scale import Scale, is_wrapped
from ctxwatch.clients import CLIENTS
from ctxwatch.events import Compaction, Event, Facts, Item, Json, Removal, Request, Rewind, Run

GROWTH_STEPS = 40
# A larger first request is a transcript that begins mid-conversation, not a start-up load.
MAX_STARTUP_TOKENS = 75_000
USUAL_STARTUP_TOKENS = 25_000
# Older clients log a reply's output count before it is finished. A count below this share of
# the reply's visible size is one of those.
_FINISHED_OUTPUT_SHARE = 0.6
_MAX_LATE_ITEMS = 500
_MAX_REWIND_POINTS = 200
# The columns of a load: what some items add to the window.
_OUTPUT_SIZE, _OUTPUT_ITEMS, _INPUT_SIZE, _INPUT_ITEMS, _MEDIA, _PREAMBLE_SIZE = range(6)


class Tracker:
    def __init__(self, run: Run) -> None:
        client = CLIENTS[run.client]
        self.scale = Scale(client.bytes_per_token, client.tokens_per_item)
        self.facts = Facts()
        self.updated_at = run.at
        self.measured = False
        self.base = 0  # the latest request's context, or what stands in for it
        self.floor = 0  # the client's own estimate of the window after a compaction
        self.output = 0
        self.billed = 0  # above `base` when the provider ran several rounds
        self.request_id: str | None = None
        self.added = [0] * 6  # the load of all items since
        self.latest: list[list[int]] = []  # and of each of the latest ones
        self.startup: int | None = None  # what a compaction leaves in place
        # The first request without the prompt. None if the transcript begins mid-conversation.
        self.startup_load: int | None = None
        self.first_prompt: int | None = 0
        self.growth: list[int] = []  # from each request to the next
        self.requests = 0
        self.tool_calls = 0
        self.compactions = 0
        self.peak = 0
        # Evidence against the present model's limits: its largest request, and the most that
        # two in a row both passed.
        self.model_peak = 0
        self.survived = 0
        self.before_request = [0, 0]  # `peak` and `survived` without the latest request
        self.rewind_points: dict[str, int] = {}

    @property
    def used(self) -> int:
        if self.measured:
            return self.base
        return max(self.floor, self.base + self._estimate(self.added))

    @property
    def pending(self) -> int:
        return self._estimate(self.added) if self.measured else 0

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
            self._restart_from(max(self.startup or 0, self.used + self.pending - event.tokens))
        elif type(event) is Rewind:
            self._rewind(event)
        else:
            return
        if event.at > self.updated_at:
            self.updated_at = event.at

    def skip_ahead(self) -> None:
        """Events were left out here, so the next step's growth means nothing."""
        self._restart_from(self.used)
        self.request_id = None

    def save(self) -> Json:
        return {**vars(self), "scale": [self.scale.bytes, self.scale.tokens]}

    def restore(self, saved: Json) -> None:
        scale = self.scale
        scale.bytes, scale.tokens = saved["scale"]
        vars(self).update(saved, scale=scale, facts=Facts(*saved["facts"]))

    def _add(self, item: Item) -> None:
        kind = item.kind
        if self.startup is None and self.first_prompt is not None:
            if kind == ev.USER:
                self.first_prompt += self.scale.of(item)
            elif kind == ev.SUMMARY:
                self.first_prompt = None
        if kind in ev.MODEL_OUTPUT:
            load = [item.size, is_wrapped(item), 0, 0, 0, 0]
            self.tool_calls += is_wrapped(item) and not item.inherited
        elif kind in ev.PREAMBLE:
            # Later on, a definition mostly replaces one of much the same size.
            load = [0, 0, 0, 0, item.media_tokens, item.size if self.startup is None else 0]
        else:
            if kind == ev.USER and item.record not in self.rewind_points:
                self.rewind_points[item.record] = self.used + self.pending
                if len(self.rewind_points) > _MAX_REWIND_POINTS:
                    del self.rewind_points[next(iter(self.rewind_points))]
            load = [0, 0, item.size, is_wrapped(item), item.media_tokens, 0]
        self.added = [a + b for a, b in zip(self.added, load, strict=True)]
        self.latest.append(load)
        if len(self.latest) > _MAX_LATE_ITEMS:
            del self.latest[0]

    def _measure(self, request: Request) -> None:
        context = request.context_tokens
        if request.id != self.request_id:
            self._step(request)
        self.base, self.floor, self.measured = context, 0, True
        self.output = request.output_tokens - request.unsent_output_tokens
        self.billed = (
            request.input_tokens + request.cache_creation_tokens + request.cache_read_tokens
        )
        self.model_peak = max(self.model_peak, context)
        if not request.inherited:
            self.peak = max(self.peak, context)

    def _step(self, request: Request) -> None:
        context = request.context_tokens
        late = self.latest[-request.late_items :] if request.late_items else []
        after = [sum(column) for column in zip(*late, strict=True)] or [0] * 6
        sent = [a - b for a, b in zip(self.added, after, strict=True)] if late else self.added
        same_model = request.model in (None, self.facts.model)
        if not same_model:
            self._learn_facts(Facts(model=request.model))
        self.before_request = [self.peak, self.survived]
        if self.startup is None:
            if self.first_prompt and not sent[_INPUT_ITEMS]:
                self.startup_load = max(0, context - self.first_prompt)
            self.startup = max(0, context - self._estimate([*sent[:_PREAMBLE_SIZE], 0]))
        elif self.measured:
            self._learn_scale(sent, context - self.base)
            self.growth.append(context - self.base)
            del self.growth[:-GROWTH_STEPS]
            if self.model_peak:
                self.survived = max(self.survived, min(context, self.base))
        self.added, self.latest, self.request_id = after, late, request.id
        self.requests += not request.inherited

    def _learn_scale(self, load: list[int], growth: int) -> None:
        size, items = load[_INPUT_SIZE], load[_INPUT_ITEMS]
        if load[_MEDIA]:
            return
        if self._finished_output(load) is not None:
            self.scale.learn(size, items, growth - self.output)
        else:
            self.scale.learn(size + load[_OUTPUT_SIZE], items + load[_OUTPUT_ITEMS], growth)

    def _finished_output(self, load: list[int]) -> int | None:
        visible = self.scale.estimate(load[_OUTPUT_SIZE], load[_OUTPUT_ITEMS])
        return self.output if self.output >= _FINISHED_OUTPUT_SHARE * visible else None

    def _estimate(self, load: list[int]) -> int:
        output = self._finished_output(load)
        if output is None:
            output = self.scale.estimate(load[_OUTPUT_SIZE], load[_OUTPUT_ITEMS])
        size = load[_INPUT_SIZE] + load[_PREAMBLE_SIZE]
        return output + self.scale.estimate(size, load[_INPUT_ITEMS]) + load[_MEDIA]

    def _learn_facts(self, facts: Facts) -> None:
        told: dict[str, Any] = {k: v for k, v in facts._asdict().items() if v is not None}
        known = self.facts
        self.facts = known._replace(**told)
        if any(getattr(known, k) not in (None, v) for k, v in told.items() if k != "version"):
            self.model_peak = self.survived = 0

    def _compact(self, compaction: Compaction) -> None:
        before = compaction.tokens_before or self.used + self.pending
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
        """The window changed unseen: until the next request, its size is an estimate."""
        self.base, self.measured = tokens, False
        self.floor = self.output = self.billed = 0
        self.added, self.latest = [0] * 6, []
