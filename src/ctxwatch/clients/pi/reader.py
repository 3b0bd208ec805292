"""Reads a pi session. The window is the branch that the latest entry continues."""

from typing import Any

from ctxwatch.clients.pi import content
from ctxwatch.clients.pi.tree import Tree, start_of_window
from ctxwatch.core import events as ev
from ctxwatch.core.events import Compaction, Item, Json, Removal, Rewind, Run, Unmetered
from ctxwatch.formats.content_blocks import blocks_of
from ctxwatch.formats.reader import Reader, cut_label, stem_of
from ctxwatch.formats.side_calls import SideCalls, request_of
from ctxwatch.formats.values import (
    compact_json,
    count,
    keyword,
    mapping,
    mappings,
    name,
    string,
    timestamp,
)

_BYTES_PER_TOKEN = 4  # as in pi's own estimates
_MOST_ENTRIES = 4_000  # remembered of the window
_REPLAYED_BLOCKS = 1 << 32  # times the line's number: an entry that returns gets new handles
_UNSENT = ("error", "aborted")  # pi leaves such a reply out of later requests
# What is remembered of an entry: its tokens, its kind of item or "", and a result's call id.
_TOKENS, _KIND = 0, 1


class PiReader(Reader):
    KEYS = (
        *("cwd", "id", "parentId", "parentSession", "timestamp", "type"),
        *("content", "customType", "firstKeptEntryId", "kind", "message", "model", "modelId"),
        *("name", "provider", "replacement", "summary", "targetId", "tokensBefore", "usage"),
    )

    def __init__(self, path: str, state: Json) -> None:
        super().__init__(path, state)
        self._window: dict[str, list[Any]] = state.setdefault("window", {})  # by id, in order
        self._side_calls = SideCalls(state)
        self._tree = Tree(path)
        self._at = self._first_block = 0
        self._is_inherited = False

    def skip_ahead(self) -> None:
        self.state.pop("leaf", None)
        self._window.clear()
        self._side_calls.window_changed()

    def read(self, record: Json, line: int) -> None:
        self._at = self.advance_clock(record.get("timestamp"))
        if not self.run_id:
            self._open(record if record.get("type") == "session" else {})
        if record.get("type") == "session":
            return
        entry_id = name(record.get("id")) or f"line {line}"  # the first version has no ids
        parent, leaf = name(record.get("parentId")), self.state.get("leaf")
        self.state["leaf"] = entry_id
        if "parentId" in record and leaf not in (None, parent):
            self._change_branch(leaf, parent, line)
        # A fork starts with a copy of its parent's entries, which keep their times.
        self._is_inherited = 0 < timestamp(record.get("timestamp")) < self.state.get("forked_at", 0)
        if not self._is_inherited:
            self.state.pop("forked_at", None)
        self._first_block = 0
        self._read_entry(record, entry_id)

    def _open(self, header: Json) -> None:
        own = name(header.get("id")) or stem_of(self.path).rpartition("_")[2] or stem_of(self.path)
        self.state["run"] = self.run_id = own
        if header.get("parentSession"):
            self.state["forked_at"] = self._at
        self.emit(Run(own, own, "pi", self._at, None, name(header.get("cwd")) or None))

    def _change_branch(self, leaf: str, parent: str, line: int) -> None:
        ids = list(self._window)
        # Back within the window is a mere cut, unless it also undoes a compaction or an edit.
        if parent in self._window:
            later = ids[ids.index(parent) + 1 :]
            if self.state.get("rewritten_by") not in later:
                self._cut(later)
                return
        old, new = self._tree.branch(leaf), self._tree.branch(parent)
        if parent and not new:  # its line is damaged
            return
        shared = sum(one == other for one, other in zip(old, new, strict=False))
        left = (name(each.get("id")) for each in self._tree.entries(old[shared:]) if _speaks(each))
        if first_left := next(left, None):
            self.emit(Rewind(self._at, first_left))
        self.emit(Compaction(f"branch at line {line}", self._at, inherited=True))
        self._window.clear()
        self._side_calls.window_changed()
        self._is_inherited, self._first_block = True, line * _REPLAYED_BLOCKS
        for entry in self._tree.entries(new[min(shared, start_of_window(new)) :]):
            try:
                self._read_entry(entry, name(entry.get("id")))
            except ValueError:
                continue  # it was reported when it was first read

    def _cut(self, entry_ids: list[str]) -> None:
        left = {each: self._window.pop(each) for each in entry_ids}
        if first := next((each for each in left if left[each][_KIND]), None):
            self._side_calls.window_changed()
            self.emit(Rewind(self._at, first))
            if left[first][_KIND] != ev.USER:  # the gauge knows its own size before each prompt
                self.emit(Removal(self._at, tokens=sum(each[_TOKENS] for each in left.values())))

    def _read_entry(self, entry: Json, record: str) -> None:
        kind, before = keyword(entry.get("type")), len(self.events)
        try:
            if kind == "message":
                self._read_message(mapping(entry.get("message")), record)
            elif kind == "custom_message":
                self._read_custom(entry, record)
            elif kind == "compaction":
                self._compact(entry, record)
            elif kind == "branch_summary":
                self._add(
                    record, 0, ev.INSTRUCTIONS, string(entry.get("summary")), label="branch summary"
                )
                self._bill(entry.get("usage"))
            elif kind == "context_edit":
                self._edit(entry, record)
                before = len(self.events)
            elif kind == "usage":
                self._bill(entry.get("usage"), name(entry.get("model")), keyword(entry.get("kind")))
            elif kind == "model_change":
                self._choose_model(entry.get("provider"), name(entry.get("modelId")))
            elif kind == "session_info":
                self.emit_title(entry.get("name"), by_user=True)
        finally:
            self._remember(record, before)

    def _remember(self, record: str, first_event: int) -> None:
        """Note what the events from there on have added to the window."""
        items = [e for _, e in self.events[first_event:] if type(e) is Item and e.record == record]
        tokens = sum(item.size // _BYTES_PER_TOKEN + item.media_tokens for item in items)
        is_prompt = any(item.kind == ev.USER and not item.action for item in items)
        kind = ev.USER if is_prompt else items[0].kind if items else ""
        self._window[record] = [tokens, kind, items[0].call_id if kind == ev.TOOL_RESULTS else ""]
        if len(self._window) > _MOST_ENTRIES:
            del self._window[next(iter(self._window))]

    def _read_message(self, message: Json, record: str) -> None:
        role = keyword(message.get("role"))
        if role == "assistant":
            self._read_reply(message, record)
        elif role == "toolresult":
            self._read_result(message, record)
        elif role == "user":
            self.state["after"] = role
            self._read_prompt(message.get("content"), record)
        elif role == "system":
            self._read_system(message)
        elif role in ("custom", "hookmessage"):
            self._read_custom(message, record)
        elif role == "bashexecution" and not message.get("excludeFromContext"):
            text = f"Ran `{string(message.get('command'))}`\n{string(message.get('output'))}"
            self._add(record, 0, ev.INSTRUCTIONS, text, label="shell command")

    def _read_prompt(self, blocks: Any, record: str) -> None:
        for index, block in enumerate(blocks_of(blocks)):
            text, media = content.flatten([block])
            if media:
                self._add(record, index, ev.USER, text, label="image", media_tokens=media)
            elif text:
                place, speeches = self._first_block + index, content.speeches_in(text)
                self.speeches(record, place, self._at, speeches, inherited=self._is_inherited)

    def _read_custom(self, message: Json, record: str) -> None:
        text, media = content.flatten(message.get("content"))
        label = cut_label(name(message.get("customType")))
        self._add(record, 0, ev.INSTRUCTIONS, text, label=label, media_tokens=media)

    def _read_system(self, message: Json) -> None:
        """It changes the prompt's sections and the tools by name."""
        state, at = self.state, self._at
        sections = {"system prompt": content.flatten(message.get("content"))[0]}
        gone = [
            f"{ev.TOOL_DEFINITIONS}:{name(t.get('name'))}"
            for t in mappings(message.get("toolsRemoved"))
        ]
        for title, text in mapping(message.get("sections")).items():
            sections[name(title).replace("_", " ")] = string(text)
            gone += [f"{ev.SYSTEM_PROMPT}:{name(title).replace('_', ' ')}"] if text is None else []
        defined = state.get("defined", {})
        if records := tuple(defined.pop(slot) for slot in gone if slot in defined):
            self.emit(Removal(at, records))
        for title, text in sections.items():
            self.define(state, at, ev.SYSTEM_PROMPT, title, text)
        for tool in mappings(message.get("toolsAdded")):
            self.define(state, at, ev.TOOL_DEFINITIONS, name(tool.get("name")), compact_json(tool))

    def _read_reply(self, message: Json, record: str) -> None:
        model, at = name(message.get("model")), self._at
        counts = content.counts_in(message.get("usage"), model or None)
        is_sent = keyword(message.get("stopReason")) not in _UNSENT
        self.state["after"] = "assistant" if is_sent else keyword(message.get("stopReason"))
        self._choose_model(message.get("provider"), model)
        is_replayed = self._first_block > 0  # then its request has been billed already
        if counts and not is_replayed:
            unsent = 0 if is_sent else counts.output_tokens
            request = request_of(record, at, counts, inherited=self._is_inherited)
            self.emit(self._side_calls.step(request._replace(unsent_output_tokens=unsent)))
        elif is_sent and not is_replayed:
            self._side_calls.window_changed()
            self.emit(Unmetered(at))
        self._read_output(message.get("content"), record, is_sent)

    def _read_output(self, blocks: Any, record: str, is_sent: bool = True) -> None:
        for index, block in enumerate(blocks_of(blocks)):
            kind = keyword(block.get("type"))
            if kind == "toolcall" and is_sent:
                tool, place = name(block.get("name")), self._first_block + index
                call_id = name(block.get("id")) or f"{record}:{index}"
                action, arguments = content.TOOL_ACTIONS.get(tool, ""), block.get("arguments", {})
                self.call(
                    record, place, self._at, tool, arguments, call_id, action, self._is_inherited
                )
            elif text := string(block.get("thinking" if kind == "thinking" else "text")):
                speaker = ev.THINKING if kind == "thinking" else ev.ASSISTANT
                self._add(record, index, speaker, text, is_sent=is_sent)

    def _read_result(self, message: Json, record: str) -> None:
        self.state["after"] = "tool"
        text, media = content.flatten(message.get("content"))
        self._add(
            record,
            0,
            ev.TOOL_RESULTS,
            text,
            media_tokens=media,
            call_id=name(message.get("toolCallId")),
            failed=message.get("isError") is True,
            inner_calls=content.calls_within(message),
        )
        answers = content.answers_in(message)
        self.quotes(record, self._first_block, self._at, answers, self._is_inherited)
        self._bill(message.get("usage"))

    def _edit(self, entry: Json, record: str) -> None:
        """It takes an earlier message out of the window, or gives it other content."""
        target = name(entry.get("targetId"))
        if target not in self._window or not self._window[target][_KIND]:
            return
        tokens, kind, call_id = self._window[target]
        self.state["rewritten_by"] = record
        if tokens:
            self._side_calls.window_changed()
        self.emit(Removal(self._at, (target,), (call_id,) if call_id else (), tokens))
        replacement = entry.get("replacement")
        text, media = content.flatten(mapping(replacement).get("content", replacement))
        self._window[target][_TOKENS] = len(text) // _BYTES_PER_TOKEN + media
        if text:  # an extension's words, whoever wrote the message
            kind = kind if kind == ev.TOOL_RESULTS else ev.INSTRUCTIONS
            place = self._first_block - 1 - self.state.get("edits", 0)
            self.state["edits"] = self.state.get("edits", 0) + 1
            fields: Json = {"label": "edited message", "media_tokens": media, "inherited": True}
            self.item(target, place, self._at, kind, text, **fields)

    def _compact(self, entry: Json, record: str) -> None:
        before, summary = count(entry.get("tokensBefore")), string(entry.get("summary"))
        self._bill(entry.get("usage"))
        first_kept, window = name(entry.get("firstKeptEntryId")), self._window
        while window and next(iter(window)) != first_kept:
            del window[next(iter(window))]
        # pi does not log the cause, but only an automatic one comes in the middle of a turn.
        after = self.state.pop("after", None)
        self.emit(
            Compaction(
                record,
                self._at,
                "auto" if after in ("tool", "error") else None,
                before or None,
                sum(each[_TOKENS] for each in window.values()) + len(summary) // _BYTES_PER_TOKEN,
                tuple(each for each in window if window[each][_KIND] not in ("", ev.SUMMARY)),
                after_error=after == "error",
                inherited=self._is_inherited,
            )
        )
        self.state["rewritten_by"] = record
        self._side_calls.window_changed()
        self._add(record, 0, ev.SUMMARY, summary)

    def _choose_model(self, provider: Any, model: str) -> None:
        if model:
            self.emit_facts(self.state, model=model, requested_model=f"{name(provider)}/{model}")

    def _bill(self, usage: Any, model: str = "", purpose: str = "") -> None:
        """A call beside the conversation. One that names no model is priced as the run's."""
        counts = content.counts_in(usage, model or self.state.get("model"))
        if counts and not self._is_inherited:
            renewed_at = self._at if purpose == "cache_warm" else None
            if request := self._side_calls.bill(counts, renewed_at):
                self.emit(request)

    def _add(self, record: str, block: int, kind: str, text: str, **fields: Any) -> None:
        place = self._first_block + block
        self.item(record, place, self._at, kind, text, inherited=self._is_inherited, **fields)


def _speaks(entry: Json) -> bool:
    """Whether an entry is read as items under its own id."""
    if keyword(entry.get("type")) != "message":
        return keyword(entry.get("type")) in ("custom_message", "compaction", "branch_summary")
    message = mapping(entry.get("message"))
    return keyword(message.get("role")) != "system" and bool(message.get("content"))
