"""Reads a Codex rollout."""

from collections.abc import Callable
from itertools import chain
from math import inf
from typing import Any

from ctxwatch.clients.codex import speakers, tools
from ctxwatch.clients.codex.forks import CopiedHistory
from ctxwatch.clients.codex.rate_limits import plan_usage
from ctxwatch.clients.codex.rollouts import earlier_rollouts, find_rollout, header_of
from ctxwatch.core import events as ev
from ctxwatch.core.events import Compaction, InnerCall, Json, Request, Rewind, Run
from ctxwatch.core.tokens import image_tokens
from ctxwatch.formats.jsonl import records_of
from ctxwatch.formats.model_api.usage import tier_of
from ctxwatch.formats.reader import Reader, cut_label, label_of, result_digest, stem_of
from ctxwatch.formats.values import (
    compact_json,
    count,
    keyword,
    mapping,
    mappings,
    name,
    sequence,
    string,
    timestamp,
)

_MAX_FORK_DEPTH = 50
_REMEMBERED_PROMPTS = 200
_MAX_OPEN_SCRIPTS = 32


class CodexReader(Reader):
    KEYS = (
        *("ordinal", "payload", "timestamp", "type"),
        # The first versions have no payload around these.
        *("arguments", "call_id", "content", "id", "instructions", "name", "output", "role"),
    )

    def __init__(self, path: str, state: Json) -> None:
        super().__init__(path, state)
        self._copied = CopiedHistory(path, state)
        # Scripts that have no result yet: call id -> the calls spelled out, and those reported.
        self._scripts: dict[str, list[list[Any]]] = state.setdefault("scripts", {})
        self._at = 0
        self._inherited = False

    def read(self, record: Json, line: int) -> None:
        kind, payload = record.get("type"), mapping(record.get("payload"))
        if "payload" not in record:
            kind, payload = "response_item" if kind else "session_meta", record
        self._at = self.advance_clock(record.get("timestamp"))
        if not self.run_id:
            self._open(payload if kind == "session_meta" else {})
        if kind != "session_meta":  # a later one is the parent's, or marks a resume
            self._inherited = self._copied.covers(record, payload, self._at)
            self._dispatch(kind, payload, f"{self.state.get('rewinds', '')}line {line}")

    report_in = staticmethod(speakers.report_in)

    def mask_state(self, redact: Callable[[str], str]) -> None:
        label = InnerCall._fields.index("label")
        for spelled, reported in self._scripts.values():
            for call in chain(spelled, reported):
                call[label] = redact(call[label])

    def _dispatch(self, kind: Any, payload: Json, record: str) -> None:
        if kind == "response_item":
            self._read_item(payload, record)
        elif kind == "event_msg":
            self._read_event(payload, record)
        elif kind == "token_usage_record":
            usage = mapping(payload.get("usage"))
            self.emit_facts(self.state, model=name(payload.get("model")))
            if payload.get("response_id") != self.state.get("request"):
                self.state["recorded"] = self._read_usage(usage, name(payload.get("response_id")))
        elif kind == "turn_context":
            self.emit_facts(self.state, model=name(payload.get("model")))
            if not self._inherited:
                self.emit_place(self.state, cwd=payload.get("cwd"))
        elif kind == "compacted":
            self._read_compaction(payload, record)

    def _open(self, meta: Json) -> None:
        self.state["run"] = self.run_id = name(meta.get("id")) or stem_of(self.path)[-36:]
        spawn = mapping(mapping(mapping(meta.get("source")).get("subagent")).get("thread_spawn"))
        parent = name(meta.get("parent_thread_id") or spawn.get("parent_thread_id")) or None
        session = name(meta.get("session_id")) or parent or self.run_id
        label = name(meta.get("agent_path") or meta.get("agent_role") or meta.get("agent_nickname"))
        cwd = name(meta.get("cwd")) or None
        earlier = earlier_rollouts(self.path, meta)
        first = header_of(earlier[0]) if earlier else meta
        began = (earlier and timestamp(first.get("timestamp"))) or self._at
        self.emit(Run(self.run_id, session, "codex", began, parent, cwd, label or None))
        self.emit_facts(self.state, version=name(meta.get("cli_version")))
        self.emit_place(self.state, branch=mapping(meta.get("git")).get("branch"))
        self._define_system_prompt(string(mapping(meta.get("base_instructions")).get("text")))
        self._define_tools(meta.get("dynamic_tools"))
        self._copied.begin(first, began, parent)
        self._inherited, at = True, self._at
        prompts: list[tuple[int, str]] = []
        self._read_history_base(first, _MAX_FORK_DEPTH, prompts)
        for path, following in zip(earlier, [*map(header_of, earlier[1:]), meta], strict=False):
            self._read_before_rewind(path, following, prompts)
        self._at = self.state["at"] = at

    def _read_before_rewind(
        self, path: str, following: Json, prompts: list[tuple[int, str]]
    ) -> None:
        """A rewind starts a new file. All of the old one was paid for, so it is read whole first.

        `prompts` has the ordinal and the record of each prompt that is in the window.
        """
        rewinds = self.state.get("rewinds", "")  # a "+" for each, which keeps record ids apart
        for line, record in enumerate(records_of(path), 1):
            payload = mapping(record.get("payload"))
            self._at = self.advance_clock(record.get("timestamp"))
            if record.get("type") != "session_meta":
                self._inherited = self._copied.covers(record, payload, self._at)
                self._read_numbered(record, f"{rewinds}line {line}", prompts)
        self.state["rewinds"] = rewinds + "+"
        kept = count(mapping(following.get("history_base")).get("end_ordinal_exclusive"))
        if undone := [record for ordinal, record in prompts if ordinal >= kept]:
            del prompts[-len(undone) :]
            self.emit(Rewind(timestamp(following.get("timestamp")) or self._at, undone[0]))

    def _read_history_base(
        self, meta: Json, depth: int, prompts: list[tuple[int, str]], most: float = inf
    ) -> None:
        """A newer fork copies nothing: its window starts with lines of another rollout."""
        base = mapping(meta.get("history_base"))
        parent = name(base.get("thread_id") or meta.get("forked_from_id"))
        end = base.get("end_ordinal_exclusive", meta.get("forked_from_ordinal_exclusive"))
        if type(end) is not int or not parent:
            return
        if not depth:
            self.problems.append(
                f"the history from over {_MAX_FORK_DEPTH} forks back is shown as start-up"
            )
            return
        path = find_rollout(self.path, parent)
        if path is None:
            self.problems.append(f"the history inherited from {parent} is gone: shown as start-up")
            return
        for index, record in enumerate(records_of(path)):
            ordinal = record.get("ordinal")
            if index == 0:
                self._read_history_base(mapping(record.get("payload")), depth - 1, prompts, end)
            elif type(ordinal) is int and ordinal < min(end, most):
                self._read_numbered(record, f"{parent} {index}", prompts)
            else:
                break

    def _read_numbered(self, record: Json, record_id: str, prompts: list[tuple[int, str]]) -> None:
        self._dispatch(keyword(record.get("type")), mapping(record.get("payload")), record_id)
        if self.state.get("prompts", [])[-1:] == [record_id]:
            prompts.append((count(record.get("ordinal")), record_id))

    def _read_event(self, event: Json, record: str) -> None:
        kind = keyword(event.get("type"))
        if kind == "token_count":
            self._read_token_count(mapping(event.get("info")), record)
            if not self._inherited:
                for usage in plan_usage(mapping(event.get("rate_limits")), self._at):
                    self.emit(usage)
        elif kind == "task_started":
            self.emit_facts(self.state, window=count(event.get("model_context_window")))
            self.state.update(late=0, usage_comes_first=None, mid_turn=False)
        elif kind == "thread_name_updated":
            if event.get("thread_id", self.run_id) == self.run_id:
                self.emit_title(event.get("thread_name"))
        elif kind == "thread_settings_applied":
            self.state["tier"] = tier_of(mapping(event.get("thread_settings")).get("service_tier"))
        elif kind == "thread_rolled_back":
            prompts: list[str] = self.state.get("prompts", [])
            if undone := prompts[len(prompts) - min(count(event.get("num_turns")), len(prompts)) :]:
                del prompts[-len(undone) :]
                self.emit(Rewind(self._at, undone[0]))
        elif call := tools.call_in_event(
            mapping(event.get("item")) if kind == "item_completed" else event
        ):
            self._read_inner_call(call)

    def _read_token_count(self, info: Json, record: str) -> None:
        """These repeat, both each other and the usage records of newer versions."""
        if not info:
            return
        self.emit_facts(self.state, window=count(info.get("model_context_window")))
        running = mapping(info.get("total_token_usage"))
        total = {key: value for key, value in running.items() if type(value) is int}
        before: Json = self.state.get("total", {})
        if total and total == before:
            return
        self.state["total"] = total
        usage = mapping(info.get("last_token_usage")) or {
            key: max(0, value - before.get(key, 0)) for key, value in total.items()
        }
        if [usage.get("input_tokens"), usage.get("output_tokens")] != self.state.get("recorded"):
            # These have no id. One made of the running total survives a rewrite of the file.
            self._read_usage(
                usage, f"{self.run_id} {total.get('total_tokens') or record} {self._at}"
            )

    def _read_usage(self, usage: Json, request: str) -> list[int]:
        context, output = count(usage.get("input_tokens")), count(usage.get("output_tokens"))
        cached = min(context, count(usage.get("cached_input_tokens")))
        written = min(context - cached, count(usage.get("cache_write_input_tokens")))
        if context:
            state = self.state
            # Usage follows the reply, and in some versions its tools' results too. The first
            # versions logged it before the reply.
            if state.get("usage_comes_first") is None:
                state["usage_comes_first"] = not state.get("late")
            late = 0 if state["usage_comes_first"] else state.get("late", 0)
            request = request or f"at {self._at}"
            state.update(late=0, request=request)
            billed = (context - cached - written, written, cached, 0)
            counted = Request(request, self._at, state.get("model"), context, output, *billed, late)
            self.emit(counted._replace(inherited=self._inherited, tier=state.get("tier", "")))
        return [context, output]

    def _read_compaction(self, payload: Json, record: str) -> None:
        summary = string(payload.get("message"))
        history = mappings(payload.get("replacement_history"))
        self.emit(
            Compaction(
                record,
                self._at,
                trigger="auto" if self.state.get("mid_turn") else None,
                summarising_request=name(payload.get("compaction_response_id")) or None,
                encrypted=not summary,
                inherited=self._inherited,
            )
        )
        self._add(record, 0, ev.SUMMARY, summary, label="" if summary else "encrypted")
        was_inherited, self._inherited = self._inherited, True
        for index, item in enumerate(history):
            if not summary or _flatten(item.get("content"))[0] != summary:
                self._read_item(item, f"{record}.{index}")
        self._inherited = was_inherited
        self.state.update(late=0, usage_comes_first=None, prompts=[])

    def _read_item(self, item: Json, record: str) -> None:
        kind = keyword(item.get("type"))
        if kind == "message":
            self._read_message(item, record)
        elif kind == "reasoning":
            text = _flatten(item.get("content") or item.get("summary"))[0]
            self._add(record, 0, ev.THINKING, text)
        elif kind.endswith("_call"):
            self._read_call(kind, item, record)
        elif kind.endswith("_output"):
            self._read_result(item, record)
        elif kind == "additional_tools":
            self._define_tools(item.get("tools"))
        elif kind == "agent_message":
            text = _flatten(item.get("content"))[0]
            label = "message from another agent"
            self._add(record, 0, ev.INSTRUCTIONS, text, label=label, action=ev.DELEGATE)

    def _read_message(self, message: Json, record: str) -> None:
        role = keyword(message.get("role"))
        passthrough = mapping(message.get("internal_chat_message_metadata_passthrough"))
        kinds = sequence(passthrough.get("content_item_kinds"))
        is_base = len(kinds) == 1 and keyword(kinds[0]) == "model.base_instructions"
        self.state["mid_turn"] = self.state.get("mid_turn") and role == "assistant"
        blocks = message.get("content")
        for index, block in enumerate([blocks] if type(blocks) is str else mappings(blocks)):
            text, media = _flatten(block if type(block) is str else [block])
            if is_base and role != "assistant":
                self._define_system_prompt(text)
                continue
            content_kind = keyword(kinds[index]) if index < len(kinds) else ""
            speeches = speakers.speeches_in(role, text, content_kind)
            if speeches[-1].kind == ev.USER:
                self._begin_prompt(record)
            if media:
                speeches = [speeches[-1]._replace(label="image")]
            for speech in speeches:
                self._count_item(speech.kind)
            fields = {"media_tokens": media, "inherited": self._inherited}
            self.speeches(record, index, self._at, speeches, **fields)

    def _begin_prompt(self, record: str) -> None:
        prompts: list[str] = self.state.setdefault("prompts", [])
        prompts += [record] if record not in prompts[-1:] else []
        del prompts[:-_REMEMBERED_PROMPTS]
        self.state["late"] = 0  # a reply that was interrupted never gets its usage

    def _read_call(self, kind: str, item: Json, record: str) -> None:
        tool = name(item.get("name")) or kind.removesuffix("_call")
        if name(item.get("namespace")).startswith("mcp__"):
            tool = f"{name(item['namespace']).removesuffix('__')}__{tool}"
        call_id = name(item.get("call_id"))
        arguments = item.get("input") or item.get("action") or item.get("arguments") or {}
        if "arguments" in item:
            arguments = tools.parse_arguments(arguments)
        label, action = None, tools.TOOL_ACTIONS.get(tool, "")
        if tool == speakers.ASKING_TOOL:
            self.state["asking"] = call_id
        if tool == "apply_patch":
            label = tools.patched_files(string(arguments) or compact_json(arguments))
        elif tool == "exec" and type(arguments) is str:
            spelled = tools.calls_in_script(call_id, arguments)
            self._scripts[call_id] = [[list(call) for call in spelled], []]
            if len(self._scripts) > _MAX_OPEN_SCRIPTS:
                del self._scripts[next(iter(self._scripts))]
            label, action = _describe_script(arguments, spelled)
        if not call_id:  # the provider ran it, as part of the reply
            self._add(record, 0, ev.TOOL_INPUTS, compact_json(arguments), tool=tool)
            label = f"{tool} {label_of(arguments)}".strip()
            self._add(record, 1, ev.TOOL_RESULTS, "", label=label, tool=tool, unsized=True)
            return
        self._count_item(ev.TOOL_INPUTS)
        self.call(record, 0, self._at, tool, arguments, call_id, action, self._inherited, label)

    def _read_inner_call(self, call: InnerCall) -> None:
        if self._scripts:
            self._scripts[next(reversed(self._scripts))][1].append(list(call))

    def _read_result(self, item: Json, record: str) -> None:
        call_id, output = name(item.get("call_id")), item.get("output", item.get("tools"))
        text, media = _flatten(mapping(output).get("content", output))
        failed = tools.has_failed(text)
        calls: list[InnerCall] = []
        if call_id in self._scripts:
            spelled, reported = (
                [InnerCall(*c) for c in each] for each in self._scripts.pop(call_id)
            )
            unreported = tools.unreported(spelled, reported)
            calls = reported + [call._replace(failed=failed) for call in unreported]
        failed = failed or any(call.failed for call in calls)
        self.state["mid_turn"] = True
        action = ev.RUNNING if tools.is_running(text) else ""
        self._add(
            record,
            0,
            ev.TOOL_RESULTS,
            text,
            media_tokens=media,
            call_id=call_id,
            action=ev.REFUSAL if speakers.is_refusal(text) else action,
            digest=result_digest(tools.without_timings(text), failed),
            failed=failed,
            inner_calls=tuple(calls),
        )
        if call_id == self.state.get("asking"):
            answers = speakers.answers_in(text)
            for answer in answers:
                self._count_item(answer.kind)
            self.quotes(record, 0, self._at, answers, self._inherited)

    def _define_system_prompt(self, text: str) -> None:
        self.define(self.state, self._at, ev.SYSTEM_PROMPT, "system prompt", text)

    def _define_tools(self, definitions: Any) -> None:
        for tool in mappings(definitions):
            kind = keyword(tool.get("type"))
            if kind == "namespace":
                self._define_tools(tool.get("tools"))
            elif not tool.get("deferLoading"):
                title, text = name(tool.get("name") or kind), compact_json(tool)
                self.define(self.state, self._at, ev.TOOL_DEFINITIONS, title, text)

    def _add(self, record: str, block: int, kind: str, text: str, **fields: Any) -> None:
        self._count_item(kind)
        self.item(record, block, self._at, kind, text, inherited=self._inherited, **fields)

    def _count_item(self, kind: str) -> None:
        """Count from the first item of a reply until its usage is logged."""
        if self.state.get("late") or kind in ev.MODEL_OUTPUT:
            self.state["late"] = self.state.get("late", 0) + 1


def _describe_script(script: str, calls: list[InnerCall]) -> tuple[str, str]:
    """Its label and its action."""
    actions = {call.action for call in calls}
    action = ev.EDIT if ev.EDIT in actions else actions.pop() if len(actions) == 1 else ""
    return cut_label("; ".join(call.label or call.tool for call in calls) or script), action


def _flatten(content: Any) -> tuple[str, int]:
    """The text of a message or result, and the tokens of its images."""
    if content is None or type(content) is str:
        return content or "", 0
    texts, media = [], 0
    for block in mappings(content) if type(content) is list else [mapping(content)]:
        if keyword(block.get("type")) == "input_image":
            data = string(block.get("image_url")).partition(",")[2]
            media += image_tokens(data)
            texts.append(f"[image, {len(data) * 3 // 4:,} bytes]")
        elif "encrypted_content" not in block:
            texts.append(string(block["text"]) if "text" in block else compact_json(block))
    return "\n".join(texts), media
