"""Reads a Copilot CLI session. Its subagents' events are in the same file, under an `agentId`."""

import os
from collections.abc import Callable
from itertools import accumulate
from typing import Any, ClassVar

from ctxwatch.clients.copilot import speakers, tools
from ctxwatch.clients.copilot.titles import title_beside
from ctxwatch.core import events as ev
from ctxwatch.core.events import Compaction, End, Item, Json, Removal, Rewind, Round, Run, Unmetered
from ctxwatch.core.tokens import measure
from ctxwatch.formats.reader import Reader, result_digest, stem_of
from ctxwatch.formats.side_calls import SideCalls, request_of
from ctxwatch.formats.values import count, keyword, mapping, mappings, name, string, timestamp

_BYTES_PER_TOKEN = 3.7  # the client's ratio, with which a count of tokens is made a size
_MOST_PROMPTS, _MOST_LATE_RECORDS, _MOST_QUESTIONS = 200, 500, 20
_STEPS = ("", "conversation-agent", "conversation-subagent", "conversation-user")
# The text of these hooks is sent as a message of its own, which is not logged.
_HOOKS_WITH_OWN_MESSAGE = ("sessionstart", "pretooluse", "posttoolusefailure")


class CopilotReader(Reader):
    KEYS = ("agentId", "data", "id", "parentId", "timestamp", "type")

    def __init__(self, path: str, state: Json) -> None:
        super().__init__(path, state)
        self._runs: dict[str, Json] = state.setdefault(
            "runs", {}
        )  # by agent id; "" is the main one
        self._run: Json = {}
        self._at, self._record, self._is_inherited = 0, "", False
        self._has_title = False

    report_in = staticmethod(speakers.report_in)

    def skip_ahead(self) -> None:
        for run in self._runs.values():
            SideCalls(run).window_changed()

    def read(self, record: Json, line: int) -> None:
        kind, data = keyword(record.get("type")), mapping(record.get("data"))
        state, agent = self.state, name(record.get("agentId"))
        self._at = self.advance_clock(record.get("timestamp"))
        if not self._runs:
            self._open(data if kind == "session.start" else {})
        if (handler := self._HANDLERS.get(kind)) is None:
            return
        # A fork starts with a copy of its parent's events, which keep their times.
        self._is_inherited = self._at < state.get("started_at", 0)
        if not self._is_inherited and kind != "session.start":
            state.pop("started_at", None)
        if agent and self._is_inherited:
            return
        self._enter(agent, data if kind == "subagent.started" else {})
        self._record = name(record.get("id")) or f"line {line}"
        handler(self, data)
        if not agent and not self._has_title:
            self._read_title()

    def _open(self, start: Json) -> None:
        state, place = self.state, mapping(start.get("context"))
        own = name(start.get("sessionId")) or stem_of(os.path.dirname(self.path)) or "copilot"
        state.update(run=own, folder=name(place.get("cwd")) or None)
        state["started_at"] = timestamp(start.get("startTime"))
        self.run_id, self._runs[""] = own, {}
        self.emit(Run(own, own, "copilot", self._at, None, state["folder"]))
        self.emit_facts(self._runs[""], version=name(start.get("copilotVersion")))

    def _enter(self, agent: str, start: Json) -> None:
        session = self.state["run"]
        self.run_id = f"{session}:{agent}" if agent else session
        if agent not in self._runs:
            spawner = name(start.get("parentId"))
            parent = f"{session}:{spawner}" if spawner and spawner in self._runs else session
            label = name(start.get("agentDescription")) or name(start.get("agentName")) or None
            self._runs[agent] = {}
            self.emit(
                Run(self.run_id, session, "copilot", self._at, parent, self.state["folder"], label)
            )
        self._run = self._runs[agent]

    def _read_title(self) -> None:
        """Once in each pass over the file."""
        self._has_title = True
        title, by_user = title_beside(self.path)
        if title and self.state.get("title") != (mark := [measure(title)[1], by_user]):
            self.state["title"] = mark
            self.emit_title(title, by_user=by_user)

    def _read_start(self, data: Json) -> None:
        self._read_model(data)
        self._read_place(mapping(data.get("context")))

    def _read_place(self, place: Json) -> None:
        self.emit_place(self._run, branch=place.get("branch"), cwd=place.get("cwd"))

    def _read_model(self, data: Json) -> None:
        model = name(data.get("newModel") or data.get("selectedModel") or data.get("model"))
        if model != "auto":
            self.emit_facts(self._run, model=model)

    def _read_system_prompt(self, data: Json) -> None:
        title = name(data.get("name")) or f"{keyword(data.get('role')) or 'system'} prompt"
        self.define(self._run, self._at, ev.SYSTEM_PROMPT, title, string(data.get("content")))

    def _read_prompt(self, data: Json) -> None:
        """The user's words are a record apart, since a compaction may keep them alone."""
        said, added = speakers.speeches_in(data, is_subagent=self.run_id != self.state["run"])
        self._add(0, said.kind, said.text, label=said.label)
        if said.kind == ev.USER:
            prompts = self._run.setdefault("prompts", [])
            prompts.append([self._record, measure(said.text)[0]])
            del prompts[1:-_MOST_PROMPTS]  # a rewind to the first empties the window
        self._record += " context"
        for index, (kind, text, label, _) in enumerate(added):
            self._add(index, kind, text, label=label)
        if media := tools.media_tokens(data.get("attachments")):
            self._add(-1, ev.USER, "[image]", label="image", media_tokens=media)

    def _read_notice(self, data: Json) -> None:
        if text := string(data.get("content")):
            self._add(0, ev.INSTRUCTIONS, text, label="skill" if "path" in data else "notification")

    def _read_hook(self, data: Json) -> None:
        text = string(mapping(data.get("output")).get("additionalContext"))
        if text and keyword(data.get("hookType")) in _HOOKS_WITH_OWN_MESSAGE:
            self._add(0, ev.INSTRUCTIONS, text, label=speakers.HOOK_LABEL)

    def _read_usage(self, data: Json) -> None:
        usage, run = mapping(data.get("usage")), self._run
        purpose = keyword(usage.get("interactionType"))
        if purpose not in _STEPS:
            if purpose != "conversation-compaction":  # which is billed when it is complete
                self._bill(usage)
            return
        if counts := _counts_in(usage, run.get("model")):
            self.emit_facts(run, model=counts.model, window=count(usage.get("maxPromptTokens")))
            self._define_tools(count(usage.get("toolTokenCount")))
            request = request_of(self._record, self._at, counts, inherited=self._is_inherited)
            self.emit(SideCalls(run).step(request._replace(during_compaction="late" in run)))
            run["is_metered"] = True

    def _define_tools(self, tokens: int) -> None:
        """It logs how many tokens the tools' definitions take, and not their text."""
        known, record = self._run.get("tools"), f"{self._record} tools"
        if tokens and (not known or known[0] != tokens):
            if known:
                self.emit(Removal(self._at, (known[1],)))
            self._run["tools"] = [tokens, record]
            handle, size = ev.handle_of(self.run_id, record, 0), round(tokens * _BYTES_PER_TOKEN)
            self.emit(Item(handle, record, self._at, ev.TOOL_DEFINITIONS, size, None, "all tools"))

    def _read_reply(self, data: Json) -> None:
        run = self._run
        if not data.get("chunkIndex") and not run.pop("is_metered", False):
            self._read_model(data)
            SideCalls(run).window_changed()
            self.emit(Unmetered(self._at))
        for block, (kind, key) in enumerate(
            ((ev.THINKING, "reasoningText"), (ev.ASSISTANT, "content"))
        ):
            if text := string(data.get(key)):
                self._add(block, kind, text)
        for block, call in enumerate(mappings(data.get("toolRequests")), 2):
            tool, arguments = tools.name_of(call), call.get("arguments", {})
            call_id = name(call.get("toolCallId")) or f"{self._record}:{block}"
            if (
                tool in speakers.ASKING_TOOLS
                and len(run.setdefault("asking", {})) < _MOST_QUESTIONS
            ):
                run["asking"][call_id] = tool
            action, label = tools.ACTIONS.get(tool, ""), tools.label_for(tool, arguments)
            self._note_if_late()
            self.call(
                self._record,
                block,
                self._at,
                tool,
                arguments,
                call_id,
                action,
                self._is_inherited,
                label,
            )

    def _read_result(self, data: Json) -> None:
        result, call_id = mapping(data.get("result")), name(data.get("toolCallId"))
        logged = string(result.get("content")) or string(mapping(data.get("error")).get("message"))
        if data.get("isUserRequested"):
            self._add(0, ev.INSTRUCTIONS, logged, label="shell command")
            return
        (text, added), failed = speakers.without_hook_text(logged), tools.has_failed(data)
        was_denied = data.get("success") is False
        action = ev.RUNNING if tools.is_still_running(text) else ""
        self._add(
            0,
            ev.TOOL_RESULTS,
            text,
            media_tokens=tools.media_tokens(result.get("binaryResultsForLlm")),
            call_id=call_id,
            action=ev.REFUSAL if was_denied and text.startswith(speakers.REFUSED) else action,
            digest=result_digest(tools.without_shell_id(text), failed),
            failed=failed,
        )
        tool = self._run.get("asking", {}).pop(call_id, "")
        replies = speakers.replies_in(tool, text, failed=was_denied)
        self.quotes(self._record, 0, self._at, replies, self._is_inherited)
        if added:
            self._add(1, ev.INSTRUCTIONS, added, label=speakers.HOOK_LABEL)

    def _begin_compaction(self, data: Json) -> None:
        """The conversation goes on while the summary is written, and what it adds is kept."""
        self._run.update(late=[], tokens_before=count(data.get("currentTokens")))

    def _compact(self, data: Json) -> None:
        run = self._run
        late, before = run.pop("late", []), run.pop("tokens_before", None)
        self._bill(mapping(data.get("compactionTokensUsed")))
        if data.get("success") is not True or keyword(data.get("outcome")) not in ("", "applied"):
            return
        cause, summary = keyword(data.get("trigger")), string(data.get("summaryContent"))
        after = count(data.get("conversationTokens"))
        room = after * _BYTES_PER_TOKEN - measure(summary)[0]
        run["prompts"] = kept = _quoted_with_summary(run.get("prompts", []), room)
        self.emit(
            Compaction(
                self._record,
                self._at,
                {"threshold": "auto", "context_limit_retry": "auto", "manual": "manual"}.get(cause),
                before or None,
                after or None,
                tuple(dict.fromkeys([*(record for record, _ in kept), *late])),
                after_error=cause == "context_limit_retry",
                inherited=self._is_inherited,
            )
        )
        SideCalls(run).window_changed()
        self._add(0, ev.SUMMARY, summary)

    def _truncate(self, data: Json) -> None:
        if tokens := count(data.get("tokensRemovedDuringTruncation")):
            SideCalls(self._run).window_changed()
            self.emit(Removal(self._at, tokens=tokens))

    def _clear(self, _: Json) -> None:
        if prompts := self._run.pop("prompts", None):
            self.emit(Rewind(self._at, prompts[0][0]))
        SideCalls(self._run).window_changed()
        self.emit(Compaction(self._record, self._at, inherited=True))

    def _end(self, _: Json) -> None:
        self._run.pop("late", None)
        if not self._is_inherited:
            self.emit(End(self._at))

    def _bill(self, usage: Json) -> None:
        counts = None if self._is_inherited else _counts_in(usage, self._run.get("model"))
        if counts and (request := SideCalls(self._run).bill(counts)):
            self.emit(request)

    def _add(self, block: int, kind: str, text: str, **fields: Any) -> None:
        self._note_if_late()
        self.item(self._record, block, self._at, kind, text, inherited=self._is_inherited, **fields)

    def _note_if_late(self) -> None:
        late = self._run.get("late")
        if late is not None and late[-1:] != [self._record] and len(late) < _MOST_LATE_RECORDS:
            late.append(self._record)

    _HANDLERS: ClassVar[dict[str, Callable[["CopilotReader", Json], None]]] = {
        "session.start": _read_start,
        "session.resume": _read_start,
        "session.context_changed": _read_place,
        "session.model_change": _read_model,
        "subagent.started": _read_model,
        "system.message": _read_system_prompt,
        "user.message": _read_prompt,
        "system.notification": _read_notice,
        "skill.invoked": _read_notice,
        "hook.end": _read_hook,
        "session.usage_record": _read_usage,
        "assistant.message": _read_reply,
        "tool.execution_complete": _read_result,
        "session.compaction_start": _begin_compaction,
        "session.compaction_complete": _compact,
        "session.truncation": _truncate,
        "session.context_cleared": _clear,
        "session.shutdown": _end,
        "subagent.completed": _end,
        "subagent.failed": _end,
    }


def _quoted_with_summary(prompts: list[list[Any]], room: float) -> list[list[Any]]:
    """It quotes the first prompt and the latest ones. Only the size that is left tells how many."""
    first, later = prompts[:1], prompts[1:]
    sizes = accumulate(size for _, size in [*first, *reversed(later)])
    fitting = sum(size <= room for size in sizes) - len(first)
    return first + later[-max(1, fitting) :]


def _counts_in(usage: Json, model: str | None) -> Round | None:
    """`inputTokens` includes those that were read from the cache or written to it."""
    context = count(usage.get("inputTokens"))
    read = min(context, count(usage.get("cacheReadTokens")))
    written = min(context - read, count(usage.get("cacheWriteTokens")))
    if not context:
        return None
    return Round(
        model=name(usage.get("model")) or model,
        context_tokens=context,
        output_tokens=count(usage.get("outputTokens")),
        input_tokens=context - read - written,
        cache_creation_tokens=written,
        cache_read_tokens=read,
    )
