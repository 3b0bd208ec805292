"""Turns OpenCode's messages into events. A message comes again for as long as it may change."""

import re
from typing import NamedTuple
from zlib import crc32

from ctxwatch.clients.opencode import speakers, tools
from ctxwatch.core import events as ev
from ctxwatch.core.events import Compaction, Item, Json, Removal, Request, Rewind, Round, Run
from ctxwatch.formats.reader import Reader
from ctxwatch.formats.values import count, keyword, mapping, name, string

_UNTITLED = r"(?:New|Child) session - \d{4}-"
_SUBAGENT_SUFFIX = r" \(@\S+ subagent\)$"
_BYTES_PER_TOKEN = 4  # by which OpenCode reckons what a compaction keeps
_MOST_KEPT_MESSAGES = 200
_BLOCKS_PER_PART = 4
_YEAR_MS = 365 * 86_400_000


class Message(NamedTuple):
    id: str
    at: int
    info: Json
    parts: list[tuple[str, Json]]  # each with its id
    is_over: bool  # for a reply: nothing more will come of it
    seen: list[str]  # the pieces that have been passed on; the reader adds to them

    def take(self, piece: str) -> bool:
        """Whether a piece is new. From now on it is not."""
        if is_new := piece not in self.seen:
            self.seen.append(piece)
        return is_new


class OpenCodeReader(Reader):
    """A reply's usage is written only once its calls have ended, so it follows their items."""

    _is_copy = False  # of the message at hand
    report_in = staticmethod(speakers.report_in)

    def read(self, record: Json, line: int) -> None:
        raise ValueError("OpenCode's sessions are rows of a database")

    def read_session(self, session: Json) -> None:
        state, title = self.state, string(session["title"])
        title = "" if re.match(_UNTITLED, title) else re.sub(_SUBAGENT_SUFFIX, "", title)
        if not self.run_id:
            self.run_id, parent = name(session["id"]), name(session["parent_id"]) or None
            at = tools.time_in(session["time_created"]) or 1
            cwd, label = name(session["directory"]) or None, name(title) if parent else None
            state.update(run=self.run_id, began=at, at=at, cwd=cwd, sizes={}, late=0)
            self.emit(Run(self.run_id, name(session["root"]), "opencode", at, parent, cwd, label))
            self.emit_facts(state, version=name(session["version"]))
        if (checksum := crc32(title.encode())) != state.get("title", 0):
            state["title"] = checksum
            self.emit_title(title)

    def read_message(self, message: Message) -> None:
        start, role = len(self.events), keyword(message.info.get("role"))
        self.state["at"] = max(self.state["at"], message.at)
        # A fork begins with copies, which keep their times.
        self._is_copy = message.at < self.state["began"]
        try:
            if role == "user":
                self._read_prompt(message)
            elif role == "assistant" and message.info.get("summary") is True:
                self._read_summary(message)
                return
            elif role == "assistant":
                self._read_reply(message)
        except (ValueError, RecursionError) as error:
            self.problems.append(str(error))
        self._note_size(message.id, sum(e.size for _, e in self.events[start:] if type(e) is Item))

    def undo(self, message_id: str) -> None:
        self.emit(Rewind(self.state["at"], message_id))

    def prune(self, pruning: tools.Pruning) -> None:
        self.emit(Removal(pruning.at, results_of=(pruning.call_id,), tokens=pruning.tokens))

    def _read_prompt(self, message: Message) -> None:
        # After a request that was too large, the client repeats the prompt below the summary.
        if self.state.pop("repeats_prompt", False):
            message.take("copy")
        fields: Json = {"inherited": self._is_copy or "copy" in message.seen}
        for part_id, part in message.parts:
            kind, place = keyword(part.get("type")), (message.id, _block_of(part_id), message.at)
            if kind == "compaction":
                self.state["compaction"] = {
                    "part": part_id,
                    "auto": part.get("auto") is True,
                    "overflow": part.get("overflow") is True,
                    "tail": name(part.get("tail_start_id")),
                }
            elif not message.take(part_id):
                continue
            elif kind == "text" and part.get("text") and not part.get("ignored"):
                self.speeches(*place, [speakers.speech_in(part)], **fields)
            elif kind == "file" and (media := tools.media_tokens(part)):
                label = name(part.get("filename")) or "image"
                self.item(*place, ev.USER, f"[{label}]", label=label, media_tokens=media, **fields)

    def _read_reply(self, message: Message) -> None:
        info, start = message.info, len(self.events)
        if message.take("model"):
            model, self.state["late"] = name(info.get("modelID")), 0
            chosen = model and f"{name(info.get('providerID'))}/{model}"
            self.emit_facts(self.state, model=model, requested_model=chosen)
        notes = []
        for part_id, part in message.parts:
            kind, times = keyword(part.get("type")), mapping(part.get("time"))
            if kind == "tool":
                notes.append((part_id, self._read_call(message, part_id, part)))
            elif kind in ("text", "reasoning"):
                if not message.is_over and "end" not in times:
                    break  # it is still being written
                if (text := string(part.get("text"))) and message.take(part_id):
                    said = ev.ASSISTANT if kind == "text" else ev.THINKING
                    at = _time(times.get("start"), message.at)
                    self.item(
                        message.id, _block_of(part_id), at, said, text, inherited=self._is_copy
                    )
        self.state["late"] += sum(type(event) is Item for _, event in self.events[start:])
        if message.is_over and message.take("usage"):
            self._read_usage(message)
        at = _time(mapping(info.get("time")).get("completed"), message.at)
        for part_id, note in notes if message.is_over else ():
            if note and message.take(f"{part_id} note"):
                fields: Json = {"label": "hook context", "inherited": self._is_copy}
                self.item(message.id, _block_of(part_id) + 2, at, ev.INSTRUCTIONS, note, **fields)

    def _read_call(self, message: Message, part_id: str, part: Json) -> str:
        """Returns the note that the plugin has appended to its result."""
        state, tool, block = mapping(part.get("state")), name(part.get("tool")), _block_of(part_id)
        if state.get("status") == "pending":  # its arguments are still being written
            return ""
        call_id, times = name(part.get("callID")) or part_id, mapping(state.get("time"))
        if message.take(part_id):
            arguments, at = mapping(state.get("input")), _time(times.get("start"), message.at)
            shown, label = tools.name_of(tool, self.state["cwd"]), tools.label_for(arguments)
            action = tools.ACTIONS.get(tool, "")
            self.call(
                message.id, block, at, shown, arguments, call_id, action, self._is_copy, label
            )
        if not (result := tools.result_of(state)):
            return ""
        if message.take(f"{part_id} result"):
            text, at = result.text, _time(times.get("end"), message.at)
            self.item(
                *(message.id, block + 1, at, ev.TOOL_RESULTS, text),
                media_tokens=result.media_tokens,
                call_id=call_id,
                action=ev.REFUSAL if result.failed and speakers.is_refusal(text) else "",
                failed=result.failed,
                inherited=self._is_copy,
            )
            replies = speakers.replies_in(tool, state, text)
            self.quotes(message.id, block, at, replies, self._is_copy)
        return result.note

    def _read_usage(self, message: Message) -> None:
        billed, error = _round_of(message.info), mapping(message.info.get("error"))
        if billed.context_tokens:
            fields = {**billed._asdict(), "inherited": self._is_copy}
            self.state["request"] = [message.id, message.at, fields]
            self.emit(Request(message.id, message.at, late_items=self.state["late"], **fields))
        elif any(part.get("type") == "step-finish" for _, part in message.parts):
            self.emit(ev.Unmetered(message.at))
        if error and error.get("name") != "MessageAbortedError" and self.state["late"]:
            self.emit(Removal(message.at, records=(message.id,)))  # it is not sent again

    def _read_summary(self, message: Message) -> None:
        info, state = message.info, self.state
        if not message.is_over or not message.take("summary"):
            return
        if not info.get("finish") or info.get("error"):
            return
        at = _time(mapping(info.get("time")).get("completed"), message.at)
        asked = state.pop("compaction", {})
        is_auto, is_overflow = asked.get("auto"), bool(asked.get("overflow"))
        before, summarising = self._bill_summary(message)
        ids = list(state["sizes"]) if asked.get("tail") else []
        tail = ids.index(asked["tail"]) if asked.get("tail") in ids else 0
        kept = state["sizes"] = {each: state["sizes"][each] for each in ids[tail:]}
        texts = (string(p.get("text")) for _, p in message.parts if p.get("type") == "text")
        summary = "\n\n".join(texts)
        kept_bytes = sum(kept.values()) + len(summary)
        self.emit(
            Compaction(
                *(message.id, at, ("auto" if is_auto else "manual") if asked else None),
                tokens_before=before if is_auto and not is_overflow else None,
                tokens_after=kept_bytes // _BYTES_PER_TOKEN if kept else None,
                kept_records=tuple(kept),
                summarising_request=summarising,
                after_error=is_overflow,
                inherited=self._is_copy,
            )
        )
        self.item(message.id, 0, at, ev.SUMMARY, summary, inherited=self._is_copy)
        state.update(compacted_by=asked.get("part"), repeats_prompt=is_auto and is_overflow)

    def _bill_summary(self, message: Message) -> tuple[int | None, str | None]:
        """The summariser gets a digest, so its counts say nothing of the window.

        They become a round of the request before it, and only without one a request of their own.
        Returns the size that the client went by, and the id of such a request.
        """
        billed = _round_of(message.info)
        request_id, at, fields = self.state.pop("request", (None, 0, {}))
        before = fields["context_tokens"] + fields["output_tokens"] if fields else None
        if self._is_copy or not billed.context_tokens:
            return before, None
        if request_id and not fields["inherited"]:
            self.emit(Request(request_id, at, extra_rounds=(billed,), **fields))
            return before, None
        self.emit(Request(message.id, message.at, estimated=True, **billed._asdict()))
        return before, message.id

    def _note_size(self, message_id: str, size: int) -> None:
        """For a compaction, which names only the first of the messages that it keeps."""
        sizes = self.state["sizes"]
        if size:
            sizes[message_id] = sizes.get(message_id, 0) + size
        if len(sizes) > _MOST_KEPT_MESSAGES:
            del sizes[next(iter(sizes))]


def _round_of(info: Json) -> Round:
    """`input` leaves out the cache, and `output` the reasoning."""
    tokens = mapping(info.get("tokens"))
    cache = mapping(tokens.get("cache"))
    fresh, written, read = map(count, (tokens.get("input"), cache.get("write"), cache.get("read")))
    output = count(tokens.get("output")) + count(tokens.get("reasoning"))
    if total := count(tokens.get("total")):  # older versions counted the reasoning in both
        output = min(output, max(count(tokens.get("output")), total - fresh - written - read))
    model = name(info.get("modelID")) or None
    return Round(model, count(fresh + written + read), count(output), fresh, written, read)


def _block_of(part_id: str) -> int:
    return crc32(part_id.encode()) * _BLOCKS_PER_PART


def _time(value: object, fallback: int) -> int:
    """A part's own time, if that is in the year after its message's."""
    return value if type(value) is int and 0 <= value - fallback < _YEAR_MS else fallback
