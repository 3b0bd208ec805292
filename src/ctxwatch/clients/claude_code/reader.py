"""Reads a Claude Code transcript."""

import os
from collections.abc import Callable

from ctxwatch.clients.claude_code import content, speakers
from ctxwatch.clients.claude_code.lineage import Lineage
from ctxwatch.clients.claude_code.queued import MessageQueue
from ctxwatch.clients.claude_code.replies import identify, note_user_line
from ctxwatch.core import events as ev
from ctxwatch.core.events import Compaction, Json, Removal, Rewind, Run
from ctxwatch.formats.config_files import load_json
from ctxwatch.formats.content_blocks import blocks_of, blocks_of_type, flatten
from ctxwatch.formats.model_api.usage import messages_request
from ctxwatch.formats.reader import Reader, cut_label
from ctxwatch.formats.values import (
    count,
    keyword,
    mapping,
    name,
    names,
    sequence,
    string,
    timestamp,
)

_CONVERSATION = frozenset(("user", "assistant", "system", "attachment"))
_TITLE_KEYS = {"custom-title": "customTitle", "ai-title": "aiTitle", "summary": "summary"}
_REMEMBERED_PROMPTS = 200
_BACKGROUND_RESULTS = ("Command running in background", "Command was manually backgrounded")


class ClaudeReader(Reader):
    KEYS = (
        "agentId",
        "aiTitle",
        "attachment",
        "compactMetadata",
        "content",
        "customTitle",
        "cwd",
        "forkedFrom",
        "gitBranch",
        "isApiErrorMessage",
        "isCompactSummary",
        "isMeta",
        "isSidechain",
        "leafUuid",
        "message",
        "microcompactMetadata",
        "operation",
        "origin",
        "parentUuid",
        "rendered",
        "requestId",
        "requestSessionId",
        "requestedModel",
        "sessionId",
        "shape",
        "subtype",
        "summary",
        "timestamp",
        "type",
        "uuid",
        "version",
    )

    def __init__(self, path: str, state: Json) -> None:
        super().__init__(path, state)
        self._runs: dict[str, Json] = state.setdefault("runs", {})
        self._lineage = Lineage(path, state)
        self._queue = MessageQueue(state)
        self._envelope: tuple[object, ...] = ()  # the last record's run, version, branch and folder
        self._last_usage: tuple[object, ...] = ()  # with all else that decides what it means

    report_in = staticmethod(speakers.report_in)

    def mask_state(self, redact: Callable[[str], str]) -> None:
        self._queue.mask(redact)
        for kind, title in self.state.get("titles", {}).items():
            self.state["titles"][kind] = redact(title)

    def read(self, record: Json, line: int) -> None:
        kind = record.get("type")
        if type(kind) is not str:
            return
        if kind not in _CONVERSATION:
            self._read_bookkeeping(kind, record, line)
            return
        uuid = name(record.get("uuid")) or f"line {line}"
        parent = name(record.get("parentUuid"))
        at = self.advance_clock(record.get("timestamp"))
        if self._lineage.is_repeat(uuid, parent, at):
            return
        inherited = self._lineage.is_inherited(kind, record, at)
        self.run_id = self._lineage.place(kind, record, uuid, parent, at)
        if self.run_id not in self._runs:
            self._begin_run(record, at)
        run = self._runs[self.run_id]
        envelope = (self.run_id, record.get("version"), record.get("gitBranch"), record.get("cwd"))
        if envelope != self._envelope:
            self._envelope = envelope
            self._read_envelope(run, record, at)
        previous, run["last"] = run.get("last"), uuid
        if "removed" in self.state and self.run_id == self.state["session"]:
            self._read_queued(kind, record, at)
        if kind == "assistant":
            self._read_reply(run, record, uuid, at, inherited)
        elif kind == "user":
            self._read_user(run, record, uuid, at, inherited, parent, previous)
        elif kind == "attachment":
            self._read_attachment(run, record, uuid, at, inherited)
        else:
            self._read_system(run, record, uuid, at, inherited)

    def _read_envelope(self, run: Json, record: Json, at: int) -> None:
        self.emit_facts(run, version=name(record.get("version")))
        self.emit_place(run, branch=record.get("gitBranch"))
        if (folder := name(record.get("cwd"))) and folder != run.get("works_in"):
            run["works_in"] = folder
            self.emit(ev.Naming(at, works_in=folder))

    def _read_bookkeeping(self, kind: str, record: Json, line: int) -> None:
        if kind == "queue-operation":
            if not self._runs:
                self.state.setdefault("copied_before", timestamp(record.get("timestamp")))
            self._queue.apply(record, f"line {line}", keeps_text=self.keeps_text)
        elif kind in _TITLE_KEYS:
            self._read_title(kind, record)
        elif kind == "api-request-shape" and self.run_id:
            run, shape = self._runs[self.run_id], mapping(record.get("shape"))
            run["has_shape"] = True
            system = flatten(shape.get("system"))[0]
            self.define(run, self.state["at"], ev.SYSTEM_PROMPT, "system prompt", system)
            self.define_only(run, self.state["at"], content.tool_definitions(shape.get("tools")))

    def _read_title(self, kind: str, record: Json) -> None:
        """A title may come before the first message, and then waits for it."""
        session = self.state.get("session", "")
        main = self._runs.get(session)
        if kind == "summary" and not (main and main.get("last") == record.get("leafUuid")):
            return  # older versions put the summaries of other sessions into a file too
        title = cut_label(string(record.get(_TITLE_KEYS[kind])))
        if main is None:
            self.state.setdefault("titles", {})[kind] = title
            return
        current, self.run_id = self.run_id, session
        self.emit_title(title, by_user=kind == "custom-title")
        self.run_id = current

    def _read_queued(self, kind: str, record: Json, at: int) -> None:
        """If no attachment has shown them by the next reply, this version logs none."""
        if content.queued_prompt(mapping(record.get("attachment"))):
            self._queue.take_removed()
        elif kind in ("assistant", "system"):
            for place, text in self._queue.take_removed():
                # Without a size or digest, which a sync that keeps no text could not know.
                self.item(place, 0, at, ev.USER, text, digest=0, is_sent=False)

    def _begin_run(self, record: Json, at: int) -> None:
        run_id, session = self.run_id, self.state["session"]
        self._runs[run_id] = {}
        cwd = name(record.get("cwd")) or None
        if run_id == session:
            self.emit(Run(run_id, session, "claude-code", at, cwd=cwd))
            for kind, title in self.state.pop("titles", {}).items():
                self.emit_title(title, by_user=kind == "custom-title")
        else:
            meta = load_json(os.path.splitext(self.path)[0] + ".meta.json")
            label = name(meta.get("description") or meta.get("agentType")) or None
            self.emit(Run(run_id, session, "claude-code", at, session, cwd, label))

    def _read_reply(self, run: Json, record: Json, uuid: str, at: int, inherited: bool) -> None:
        message = mapping(record.get("message"))
        if message.get("model") == "<synthetic>" or record.get("isApiErrorMessage"):
            run["after_error"] = bool(record.get("isApiErrorMessage") or run.get("after_error"))
            return
        if record.get("requestedModel") != run.get("requested_model"):
            self.emit_facts(run, requested_model=name(record.get("requestedModel")))
        # Each block of a reply has a line, and most of those only repeat the usage.
        ids = (self.run_id, message.get("id") or uuid, record.get("requestId"))
        usage = (message.get("usage"), ids, run.get("user_lines"), inherited)
        if usage != self._last_usage:
            self._read_usage(run, record, message, uuid, at, inherited)
            self._last_usage = usage
        for index, block in enumerate(blocks_of(message.get("content"))):
            kind = keyword(block.get("type"))
            if kind == "text":
                text = string(block.get("text"))
                self.item(uuid, index, at, ev.ASSISTANT, text, inherited=inherited)
            elif kind.endswith("tool_use"):
                tool, call_id = name(block.get("name")), name(block.get("id")) or f"{uuid}:{index}"
                action = content.TOOL_ACTIONS.get(tool, "")
                if tool in speakers.ASKING_TOOLS:
                    self.state.setdefault("asking", {})[call_id] = tool
                self.call(uuid, index, at, tool, block.get("input", {}), call_id, action, inherited)
            elif kind.endswith("thinking"):
                text = string(block.get("thinking"))
                self.item(uuid, index, at, ev.THINKING, text, inherited=inherited)
            elif kind.endswith("tool_result"):  # of a tool that the provider ran
                self._read_result(block, uuid, index, at, inherited)

    def _read_usage(
        self, run: Json, record: Json, message: Json, uuid: str, at: int, inherited: bool
    ) -> None:
        reply, model = name(message.get("id")) or uuid, name(message.get("model")) or None
        logged = messages_request(mapping(message.get("usage")), reply, at, model)
        if logged and (request := identify(run, logged, uuid, name(record.get("requestId")))):
            run["after_error"] = False
            if miss := mapping(mapping(message.get("diagnostics")).get("cache_miss_reason")):
                request = request._replace(cache_miss=keyword(miss.get("type")))
            self.emit(request._replace(inherited=True) if inherited else request)
        elif not logged and not inherited and run.get("unmetered") != reply:
            run["unmetered"] = reply
            self.emit(ev.Unmetered(at))

    def _read_user(
        self,
        run: Json,
        record: Json,
        uuid: str,
        at: int,
        inherited: bool,
        parent: str,
        previous: str | None,
    ) -> None:
        blocks = blocks_of(mapping(record.get("message")).get("content"))
        is_result = bool(blocks) and keyword(blocks[0].get("type")) == "tool_result"
        if is_result:  # after the agent's own `cd`, the next prompt is no sign of a resume
            run["cwd"] = name(record.get("cwd"))
        else:
            self.emit_place(run, cwd=record.get("cwd"))
        note_user_line(run, is_prompt=not is_result and not record.get("isMeta"))
        for index, block in enumerate(blocks):
            if block.get("type") == "tool_result" or keyword(block.get("type")) == "tool_result":
                self._read_result(block, uuid, index, at, inherited)
                continue
            if parent and index == 0:
                self._notice_rewind(run, uuid, at, parent, previous)
            text, media = flatten([block])
            speeches, fields = speakers.speeches_in(record, text), {}
            if media:
                label = keyword(block.get("type"))
                speeches = [speeches[0]._replace(label=label)]
                fields = {"media_tokens": media, "unsized": label == "document"}
            self.speeches(uuid, index, at, speeches, inherited=inherited, **fields)

    def _notice_rewind(
        self, run: Json, uuid: str, at: int, parent: str, previous: str | None
    ) -> None:
        """A rewind shows only as a prompt that has the same parent as an earlier one."""
        prompts: dict[str, str] = run.setdefault("prompts", {})
        if parent in prompts and parent != previous:
            self.emit(Rewind(at, prompts[parent]))
            while prompts.popitem()[0] != parent:
                pass
        elif parent != previous:
            return
        prompts[parent] = uuid
        if len(prompts) > _REMEMBERED_PROMPTS:
            del prompts[next(iter(prompts))]

    def _read_result(self, block: Json, uuid: str, index: int, at: int, inherited: bool) -> None:
        result = block.get("content")
        text, media = (result, 0) if type(result) is str else flatten(result)
        call_id, failed = name(block.get("tool_use_id")), block.get("is_error") is True
        action = ev.RUNNING if text.startswith(_BACKGROUND_RESULTS) else ""
        self.item(
            uuid,
            index,
            at,
            ev.TOOL_RESULTS,
            text,
            media_tokens=media,
            call_id=call_id,
            action=ev.REFUSAL if failed and speakers.is_refusal(text) else action,
            failed=failed,
            inherited=inherited,
            unsized=bool(media and blocks_of_type("document", result)),
        )
        asking_tool = self.state["asking"].pop(call_id, "") if "asking" in self.state else ""
        if asking_tool or failed:
            self.quotes(uuid, index, at, speakers.replies_in(asking_tool, text, failed), inherited)
        if type(result) is list and "has_shape" not in self._runs[self.run_id]:
            # A tool search answers with names, which the provider replaces with definitions.
            for reference in blocks_of_type("tool_reference", result):
                tool = name(reference.get("tool_name"))
                guess: Json = {"media_tokens": content.USUAL_DEFINITION_TOKENS, "unsized": True}
                record = f"{uuid}:{index}:{tool}"
                self.item(record, 0, at, ev.TOOL_DEFINITIONS, "", label=tool, tool=tool, **guess)

    def _read_attachment(
        self, run: Json, record: Json, uuid: str, at: int, inherited: bool
    ) -> None:
        attachment = mapping(record.get("attachment"))
        subtype = keyword(attachment.get("type"))
        if subtype == "prompt_snapshot":
            if "has_shape" not in run:  # which has the same, as it was sent
                system = "\n".join(map(string, sequence(attachment.get("systemPrompt"))))
                self.define(run, at, ev.SYSTEM_PROMPT, "system prompt", system)
                if "tools" in attachment:
                    self.define_only(run, at, content.tool_definitions(attachment["tools"]))
            return
        if subtype == "model":
            chosen = name(mapping(attachment.get("identity")).get("modelId"))
            self.emit_facts(run, requested_model=chosen)
        if prompt := content.queued_prompt(attachment):
            speeches = speakers.speeches_in(attachment, prompt)
            self.speeches(uuid, 0, at, speeches, inherited=inherited)
            return
        label, text = content.attachment_text(record)
        if text:
            action = ev.DELEGATE if attachment.get("commandMode") == "task-notification" else ""
            fields: Json = {"label": label, "action": action, "inherited": inherited}
            self.item(uuid, 0, at, ev.INSTRUCTIONS, text, **fields)

    def _read_system(self, run: Json, record: Json, uuid: str, at: int, inherited: bool) -> None:
        subtype = keyword(record.get("subtype"))
        if subtype == "api_error":
            run["after_error"] = True
        elif subtype == "microcompact_boundary":
            details = mapping(record.get("microcompactMetadata"))
            records, calls = details.get("clearedAttachmentUUIDs"), details.get("compactedToolIds")
            self.emit(Removal(at, names(records), names(calls), count(details.get("tokensSaved"))))
        elif subtype == "compact_boundary":
            details = mapping(record.get("compactMetadata"))
            run.pop("prompts", None)
            self.emit(
                Compaction(
                    uuid,
                    at,
                    trigger=name(details.get("trigger")).lower() or None,
                    tokens_before=count(details.get("preTokens")) or None,
                    tokens_after=count(details.get("postTokens")) or None,
                    kept_records=names(mapping(details.get("preservedMessages")).get("uuids")),
                    after_error=bool(run.get("after_error")),
                    inherited=inherited,
                )
            )
