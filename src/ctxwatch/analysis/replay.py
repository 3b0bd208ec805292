"""A run's whole history, worked out in one pass over its events. No text is kept."""

from ctxwatch.analysis.cache import PromptCache, Rebuild
from ctxwatch.analysis.calls import CallLog
from ctxwatch.analysis.ledger import Entry, Ledger
from ctxwatch.analysis.limits import Evidence
from ctxwatch.analysis.losses import Mention, MentionLog, TextIndex
from ctxwatch.analysis.monitor import Monitor
from ctxwatch.analysis.rereads import Rereads, file_read_by
from ctxwatch.analysis.steps import DROP_TOKENS, Drop, Jumps, Steps
from ctxwatch.core import events as ev
from ctxwatch.core.events import Compaction, Event, Item, Json, Removal, Request, Rewind, Run
from ctxwatch.core.wording import HANDOFF_MARK


class CompactionRecord:
    def __init__(
        self, event: Compaction, after_requests: int, tokens_before: int, before: MentionLog
    ) -> None:
        self.event = event
        self.after_requests = after_requests
        self.tokens_before = tokens_before
        self.tokens_after: int | None = None  # until a request has measured it
        self.summary_handle: str | None = None
        self.lost: list[Mention] | None = None  # stays None when the summary's text is not at hand
        self.handoff_handle: str | None = None
        self.handoff: TextIndex | None = None  # the note that the agent got afterwards
        self.before = before
        self.has_summary = False
        self.texts: list[str] = []  # the summary, and what was kept beside it


class Replay:
    def __init__(self, run: Run, evidence: Evidence) -> None:
        self.monitor = Monitor(run, evidence)
        self.ledger = Ledger(self.monitor.tracker, run.client)
        self.calls = CallLog(self.ledger)
        self.rereads = Rereads(self.ledger)
        self.jumps = Jumps(self.ledger, self.monitor.tracker)
        self.steps = Steps()
        # By request id: how many of the ledger's changes had been made when it was sent.
        self.changes_sent: dict[str, int] = {}
        self.cache = PromptCache()
        self.rebuilds: list[tuple[int, Rebuild]] = []  # each after so many steps
        self.cache_misses: dict[str, int] = {}  # tokens, by request id
        self.compactions: list[CompactionRecord] = []
        self.drops: list[Drop] = []
        self._drop_cause = "unknown"
        self._last_request: Request | None = None  # of the present stretch
        self.loops: list[Json] = []
        self.definitions: dict[str, Entry] = {}
        # All that happened, in order. A string is the id of a request that was paid for.
        self.in_order: list[Entry | CompactionRecord | Drop | Rebuild | str] = []
        self._mentions = MentionLog()
        self._compacting: CompactionRecord | None = None

    def feed(self, event: Event) -> Entry | None:
        """Returns an item's entry in the ledger."""
        entry = None
        if type(event) is Item:
            entry = self._add(event)
        elif type(event) is Request:
            self.jumps.measure(event)
        elif type(event) is Compaction:
            self._compact(event)
        elif type(event) is Rewind or (type(event) is Removal and event.results_of):
            self.rereads.forget()
            self._drop_cause = "rewind" if type(event) is Rewind else "cleared"
        # A late line of an earlier reply tells nothing new of the cache.
        is_known = type(event) is Request and event.id in self.changes_sent
        if not is_known and (rebuild := self.cache.feed(event)):
            self.rebuilds.append((len(self.steps), rebuild))
            self.in_order.append(rebuild)
        if type(event) is Request and self.cache.missed and event.id == self.cache.request_id:
            self.cache_misses[event.id] = self.cache.missed
        self.ledger.feed(event)
        if loop := self.monitor.feed(event):
            self.loops.append(loop)
        if type(event) is Request:
            self._step(event)
        return entry

    def wants_text(self, item: Item) -> bool:
        """Whether the replay needs this item's text. It needs little of a run's."""
        if not item.call_id or item.failed or item.inherited:
            return item.kind not in ev.PREAMBLE
        call = self.calls.call_of(item) if item.kind == ev.TOOL_RESULTS else None
        return call is not None and file_read_by(call) is not None

    @property
    def is_compacting(self) -> bool:
        """Whether a compaction awaits its next request. If so, feed nothing after `finish`."""
        return self._compacting is not None

    def finish(self) -> None:
        """Work out what the latest compaction lost, once all that it kept has been seen."""
        record, self._compacting = self._compacting, None
        if record is None:
            return
        if record.has_summary or record.event.encrypted:
            kept = set(record.event.kept_records)
            record.lost = self._mentions.lost_from(record.before, record.texts, kept)
        record.before, record.texts = MentionLog(), []

    def _add(self, item: Item) -> Entry:
        entry = self.ledger.add(item)
        self.in_order.append(entry)
        call = self.calls.add(entry, item) if item.call_id else None
        if item.kind == ev.TOOL_DEFINITIONS and item.tool:  # else it stands for all tools
            self.definitions[item.tool] = entry
        if call is not None:
            self.rereads.add(entry, item, call)
            self.jumps.add(entry, item)
        is_handoff = item.kind == ev.INSTRUCTIONS and HANDOFF_MARK in (item.text or "")[:200]
        if is_handoff and self.compactions and not item.inherited:
            self.compactions[-1].handoff_handle = item.handle
            self.compactions[-1].handoff = TextIndex(item.text or "")
        record = self._compacting
        if record and item.kind == ev.SUMMARY:
            record.summary_handle = item.handle
            record.has_summary = bool(item.text)
        if record and (item.kind == ev.SUMMARY or item.inherited):
            record.texts += [item.text or "", item.label]
        else:
            self._mentions.add(item, call)
        return entry

    def _step(self, request: Request) -> None:
        if self._compacting:
            self._compacting.tokens_after = request.context_tokens
            self.finish()
        before, self._last_request = self._last_request, request
        if before and before.id != request.id:
            fall = before.context_tokens - request.context_tokens
            if fall >= DROP_TOKENS and not request.inherited:
                self.drops.append(Drop(len(self.steps), fall, self._drop_cause))
                self.in_order.append(self.drops[-1])
            self._drop_cause = "unknown"
        if not request.inherited:
            self.steps.add(request, self.ledger.by_component)
            sent = self.changes_sent
            if request.id not in sent:
                self.in_order.append(request.id)
            if request.id not in sent or request.id == next(reversed(sent)):
                sent[request.id] = len(self.ledger.changes)

    def _compact(self, compaction: Compaction) -> None:
        self.finish()
        self.rereads.forget()
        self._last_request = None
        summarising = self.steps.withdraw(compaction.summarising_request)
        before = summarising.context_tokens if summarising else self.monitor.tracker.expected
        if not compaction.inherited:
            self._compacting = CompactionRecord(
                compaction,
                len(self.steps),
                compaction.tokens_before or before,
                self._mentions.take(),
            )
            self.compactions.append(self._compacting)
            self.in_order.append(self._compacting)
