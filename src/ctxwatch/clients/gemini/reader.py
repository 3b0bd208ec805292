"""Reads a Gemini CLI chat. A document is read as one record that holds all the messages."""

import os
import re
from typing import Any

from ctxwatch.clients.gemini import speakers
from ctxwatch.core import events as ev
from ctxwatch.core.events import Compaction, Json, Removal, Request, Rewind, Run
from ctxwatch.core.files import read_text
from ctxwatch.core.tokens import image_tokens
from ctxwatch.formats.config_files import load_json
from ctxwatch.formats.reader import Reader, Speech, result_digest, stem_of
from ctxwatch.formats.values import (
    compact_json,
    count,
    keyword,
    mapping,
    mappings,
    name,
    names,
    string,
    timestamp,
)

TOOL_ACTIONS = {
    "read_file": ev.READ,
    "read_many_files": ev.READ,
    "glob": ev.SEARCH,
    "grep_search": ev.SEARCH,
    "search_file_content": ev.SEARCH,
    "list_directory": ev.SEARCH,
    "replace": ev.EDIT,
    "write_file": ev.EDIT,
    "run_shell_command": ev.COMMAND,
    "read_background_output": ev.POLL,
    "list_background_processes": ev.POLL,
    "invoke_agent": ev.DELEGATE,
}
_FAILED_COMMAND = re.compile(r"^Exit Code: -?[1-9]", re.MULTILINE)
_PROCESS_IDS = re.compile(r"^(?:Process Group PGID|Background PIDs): .*", re.MULTILINE)
_STATUS_CHARS = 400
_LEAST_CUT_CHARS, _CHARS_PER_TOKEN = 500, 4
_CUT = "what is left of a result that the client cut"
# What has been passed on of a message or a call, as it is written again and again.
_USAGE, _CONTENT, _CALL, _RESULT = 1, 2, 1, 2


class GeminiReader(Reader):
    KEYS = (
        *("directories", "kind", "messages", "projectHash", "sessionId", "startTime", "summary"),
        *("content", "id", "model", "thoughts", "timestamp", "tokens", "toolCalls", "type"),
        *("$patch", "$rewindTo", "$set"),
    )

    def __init__(self, path: str, state: Json) -> None:
        super().__init__(path, state)
        # Both hold only what is in the window, in order.
        self._messages: dict[str, int] = state.setdefault("messages", {})
        self._calls: dict[str, int] = state.setdefault("calls", {})

    report_in = staticmethod(speakers.report_in)

    def read(self, record: Json, line: int) -> None:
        if not self.run_id:
            self._open(record)
        if "$rewindTo" in record:
            self._rewind(name(record["$rewindTo"]))
        elif "$patch" in record:
            self.state["copying"] = False
            self._remove(names(mapping(record["$patch"]).get("removeIds")))
            self._read_cut_results(mappings(mapping(record["$patch"]).get("updates")), line)
        elif "type" in record:
            self._read_message(record, name(record.get("id")) or f"line {line}")
        elif "messages" in (holder := mapping(record.get("$set")) or record):
            self._replace_history(mappings(holder["messages"]))
        self.emit_title((mapping(record.get("$set")) or record).get("summary"))

    def _open(self, header: Json) -> None:
        self.state["run"] = self.run_id = name(header.get("sessionId")) or stem_of(self.path)
        folder = os.path.dirname(self.path)
        parent = None
        if keyword(header.get("kind")) == "subagent" and os.path.basename(folder) != "chats":
            parent = stem_of(folder)
            folder = os.path.dirname(folder)
        cwd = _project_folder(os.path.dirname(folder)) or next(
            iter(names(header.get("directories"))), None
        )
        at = self.advance_clock(header.get("startTime"))
        self.emit(Run(self.run_id, parent or self.run_id, "gemini", at, parent, cwd))

    def _replace_history(self, messages: list[Json]) -> None:
        ids = [name(m.get("id")) or f"message {index}" for index, m in enumerate(messages)]
        self._remove(tuple(sorted(self._messages.keys() - ids)))
        for message, message_id in zip(messages, ids, strict=True):
            try:
                self._read_message(message, message_id)
            except ValueError as error:
                self.problems.append(f"skipped message {message_id}, {error}")
        self.state["copying"] = False

    def _remove(self, message_ids: tuple[str, ...]) -> None:
        if known := tuple(m for m in message_ids if self._messages.pop(m, None) is not None):
            self.emit(Removal(self.state["at"], records=known))

    def _read_cut_results(self, updates: list[Json], line: int) -> None:
        """The client cuts old results short, and logs their messages again."""
        lengths, at = self.state.get("result_chars", {}), self.state["at"]
        for update in updates:
            results = [
                p
                for call in mappings(update.get("toolCalls"))
                for p in _parts_of(call.get("result"))
            ]
            for part in [*_parts_of(update.get("content")), *results]:
                call_id = name(mapping(part.get("functionResponse")).get("id"))
                text = _flatten([part])[0]
                if (saved := lengths.get(call_id, 0) - len(text)) >= _LEAST_CUT_CHARS:
                    lengths[call_id] = len(text)
                    record = f"cut {call_id}"
                    self.emit(Removal(at, (record,), (call_id,), saved // _CHARS_PER_TOKEN))
                    self.item(record, line, at, ev.TOOL_RESULTS, text, label=_CUT, inherited=True)

    def _rewind(self, message_id: str) -> None:
        # The client takes an unknown id to mean everything.
        first = message_id if message_id in self._messages else next(iter(self._messages), None)
        if first is not None:
            while self._messages.popitem()[0] != first:
                pass
            self.emit(Rewind(self.state["at"], first))

    def _read_message(self, message: Json, record: str) -> None:
        kind = keyword(message.get("type"))
        if kind not in ("user", "gemini"):  # the others are shown to the user alone
            if message.get("tokens"):
                raise ValueError("usage in a message of unknown type")
            return
        at = self.advance_clock(message.get("timestamp"))
        parts = _parts_of(message.get("content"))
        done = self._messages.get(record, 0)
        # The latest reply's counts may yet change.
        may_count = not done & _USAGE or self.state["usage"][0] == record
        if kind == "gemini" and may_count and self._read_usage(message, record, at, done):
            done |= _USAGE
        if not done & _CONTENT:
            if (
                kind == "user"
                and "<state_snapshot>" in string(next(iter(parts), {}).get("text"))[:999]
            ):
                self._compact(record, at)
                kind = "summary"
            thoughts = "\n".join(
                f"{string(thought.get('subject'))}: {string(thought.get('description'))}"
                for thought in mappings(message.get("thoughts"))
            )
            self.state["late"] = 0
            if thoughts:  # kept for the reader: they are not sent to the model again
                self._add(record, -1, at, ev.THINKING, thoughts, is_sent=False)
            for index, part in enumerate(parts):
                self._read_part(kind, part, record, index, at)
                if kind == "user" and speakers.ATTACHED_FILES in string(part.get("text")):
                    kind = "files"
        self._messages[record] = done | _CONTENT
        for index, call in enumerate(mappings(message.get("toolCalls"))):
            self._read_tool_call(call, record, len(parts) + 2 * index, at)

    def _read_usage(self, message: Json, record: str, at: int, done: int) -> bool:
        tokens = mapping(message.get("tokens"))
        context = count(tokens.get("input"))
        if not context:
            return False
        cached = min(context, count(tokens.get("cached")))
        thoughts = count(tokens.get("thoughts"))
        output = count(tokens.get("output")) + thoughts
        if self.state.get("usage") == [record, context, output]:
            return True
        self.state["usage"] = [record, context, output]
        late = self.state.get("late", 0) if done else 0
        self.state["copying"] = False
        model = name(message.get("model")) or None
        billed = (context - cached, 0, cached, 0)
        self.emit(Request(record, at, model, context, output, *billed, late, False, thoughts))
        return True

    def _compact(self, record: str, at: int) -> None:
        """The kept messages follow under new ids, until a patch removes the old ones."""
        kept = (self.state["session_context"],) if "session_context" in self.state else ()
        trigger = "auto" if self.state.get("mid_turn") else None
        self.emit(Compaction(record, at, trigger, kept_records=kept))
        self._messages.clear()
        self._messages.update(dict.fromkeys(kept, _CONTENT))
        self._calls.clear()
        self.state.pop("result_chars", None)
        self.state["copying"] = True

    def _read_part(self, author: str, part: Json, record: str, index: int, at: int) -> None:
        if call := mapping(part.get("functionCall")):
            self._read_tool_call(call, record, index, at)
        elif response := mapping(part.get("functionResponse")):
            self._read_result([part], name(response.get("id")), record, index, at, failed=False)
        else:
            self._read_text(author, part, record, index, at)

    def _read_text(self, author: str, part: Json, record: str, index: int, at: int) -> None:
        text, media = _flatten([part])
        if not text:
            return
        label = "image" if media else ""
        if author == "summary":
            speeches = [Speech(ev.SUMMARY, text, label)]
        elif author == "gemini":
            speeches = [Speech(ev.THINKING if part.get("thought") else ev.ASSISTANT, text, label)]
        elif author == "files":
            speeches = [Speech(ev.INSTRUCTIONS, text, label or "attached files")]
        else:
            speeches = [Speech(ev.USER, text, label)] if media else speakers.speeches_in(text)
            if speakers.is_session_context(text):
                self.state["session_context"] = record
        self.state["mid_turn"] = False
        self.state["late"] = self.state.get("late", 0) + len(speeches)
        copy = bool(self.state.get("copying")) and author != "summary"
        self.speeches(record, index, at, speeches, media_tokens=media, inherited=copy)

    def _read_tool_call(self, call: Json, record: str, block: int, at: int) -> None:
        call_id = name(call.get("id")) or f"{record}:{block}"
        if not self._calls.get(call_id, 0) & _CALL:
            self._calls[call_id] = self._calls.get(call_id, 0) | _CALL
            self.state["late"] = self.state.get("late", 0) + 1
            tool, arguments = name(call.get("name")), call.get("args", {})
            if tool in speakers.ASKING_TOOLS:
                self.state["asking"] = [call_id, tool]
            copy = bool(self.state.get("copying"))
            self.call(record, block, at, tool, arguments, call_id, TOOL_ACTIONS.get(tool, ""), copy)
        if call.get("result"):
            ended = timestamp(call.get("timestamp")) or at
            failed = keyword(call.get("status")) in ("error", "cancelled")
            self._read_result(_parts_of(call["result"]), call_id, record, block + 1, ended, failed)

    def _read_result(
        self, parts: list[Json], call_id: str, record: str, block: int, at: int, failed: bool
    ) -> None:
        """Newer versions log a result twice: with its call, and as the next message."""
        if self._calls.get(call_id, 0) & _RESULT:
            return
        if call_id:
            self._calls[call_id] = self._calls.get(call_id, 0) | _RESULT
        text, media = _flatten(parts)
        # What a hook says after a tool is appended to that tool's result.
        added = ""
        if text.endswith("</hook_context>") and (start := text.rfind("<hook_context>")) >= 0:
            text, added = text[:start].rstrip(), text[start:]
        if len(text) >= _LEAST_CUT_CHARS:
            self.state.setdefault("result_chars", {})[call_id] = len(text)
        self.state["mid_turn"] = True
        failed = failed or bool(_FAILED_COMMAND.search(text[-_STATUS_CHARS:]))
        digest = result_digest(_PROCESS_IDS.sub("", text), failed)
        fields = {"media_tokens": media, "call_id": call_id, "digest": digest, "failed": failed}
        action = ev.REFUSAL if speakers.is_refusal(text) else ""
        self._add(record, block, at, ev.TOOL_RESULTS, text, action=action, **fields)
        asked_in, tool = self.state.get("asking", (None, ""))
        if asked_in == call_id:
            replies = speakers.replies_in(tool, text)
            self.state["late"] += len(replies)
            self.quotes(record, block, at, replies, bool(self.state.get("copying")))
        if added:
            self._add(record, -2 - block, at, ev.INSTRUCTIONS, added, label="hook context")

    def _add(self, record: str, block: int, at: int, kind: str, text: str, **fields: Any) -> None:
        self.state["late"] = self.state.get("late", 0) + 1
        copy = bool(self.state.get("copying")) and kind != ev.SUMMARY
        self.item(record, block, at, kind, text, inherited=copy, **fields)


def _parts_of(content: Any) -> list[Json]:
    parts = content if type(content) is list else [content]
    return [{"text": part} if type(part) is str else mapping(part) for part in parts]


def _flatten(parts: list[Json]) -> tuple[str, int]:
    """The text of some parts, and the tokens of their images."""
    texts, media = [], 0
    for part in parts:
        if "functionResponse" in part:
            response = mapping(mapping(part["functionResponse"]).get("response"))
            plain = string(response.get("output") or response.get("error"))
            texts.append(plain or compact_json(response))
        elif "inlineData" in part:
            data = string(mapping(part["inlineData"]).get("data"))
            media += image_tokens(data)
            texts.append(f"[image, {len(data) * 3 // 4:,} bytes]")
        else:
            texts.append(string(part.get("text")))
    return "\n".join(texts), media


def _project_folder(project_data: str) -> str | None:
    """The folder that a project's data belongs to. Chats hold only its hash."""
    try:
        return name(read_text(os.path.join(project_data, ".project_root")).strip()) or None
    except (OSError, ValueError):
        index = os.path.join(os.path.dirname(os.path.dirname(project_data)), "projects.json")
        projects = mapping(load_json(index).get("projects"))
        short_name = os.path.basename(project_data)
        return next((name(path) for path, short in projects.items() if short == short_name), None)
