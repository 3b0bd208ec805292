"""A real PraisonAI Agent against the scripted model."""

import asyncio
import copy
import json
import os
import re
import sys
from pathlib import Path
from unittest.mock import MagicMock

import openai
import pytest

import ctxwatch
from ctxwatch import ContextMonitor, ManagerConfig, MonitorConfig, MultiAgentMonitor
from tests.agents.replies import Reply, ToolCall
from tests.sdk.programs import (
    PRAISONAI_WARNINGS,
    contexts,
    drained,
    received,
    stored_runs,
    user,
    written,
)

pytestmark = PRAISONAI_WARNINGS

WAYS = {
    "start": lambda agent, prompt: agent.start(prompt),
    "chat": lambda agent, prompt: agent.chat(prompt),
    "achat": lambda agent, prompt: asyncio.run(agent.achat(prompt)),
    "stream": lambda agent, prompt: "".join(agent.start(prompt, stream=True)),
}


def lookup(city: str) -> str:
    """The weather in a city."""
    return f"It is sunny in {city}. " * 3_000  # long enough for PraisonAI to cut it


def agent_with(name="My Agent", llm="gpt-4o-mini", **options):
    from praisonaiagents import Agent

    return Agent(name=name, instructions="Be brief.", llm=llm, **options)


def script():
    return (
        Reply(tools=[ToolCall("lookup", {"city": "Oslo"})], context_tokens=400),
        Reply("Sunny.", context_tokens=5_000),
        Reply("Any time.", context_tokens=600),
    )


@pytest.mark.parametrize("way", WAYS)
def test_manager_config_writes_each_turn_and_changes_nothing(serve, way):
    alone, unwatched = serve(*script()), agent_with(tools=[lookup])
    expected = [WAYS[way](unwatched, prompt) for prompt in ("Weather?", "Thanks.")]
    model = serve(*script())
    config = ManagerConfig(
        monitor_enabled=True, monitor_path="./context.json", monitor_format="json"
    )
    agent = agent_with(tools=[lookup], context=config)
    for prompt, answer in zip(("Weather?", "Thanks."), expected, strict=True):
        assert WAYS[way](agent, prompt) == answer
        assert written()["history"] == received(model.exchanges[-1])

    assert expected == ["Sunny.", "Any time."]
    assert [each.body for each in model.exchanges] == [each.body for each in alone.exchanges]
    assert [path.name for path in Path().glob("context*")] == ["context.json"]
    (run,) = stored_runs(agent)
    assert (run["run"]["client"], run["run"]["label"]) == ("praisonai", "My Agent")
    assert ([call["name"] for call in run["tool_calls"]], run["compactions"]) == (["lookup"], [])
    assert (written()["session_id"], written()["agent_name"]) == (run["run"]["id"], "My Agent")
    if way != "stream":
        assert contexts(run) == [400, 5_000, 600]


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize("stream", [False, True])
def test_calls_on_the_way_to_litellm(serve, monkeypatch, is_async, stream):
    """LiteLLM needs an older `openai` than ours, whose function takes the same arguments."""
    monkeypatch.setitem(sys.modules, "litellm", MagicMock())
    model, monitor = (
        serve(Reply("Hello.", context_tokens=250)),
        ContextMonitor(True, "c.json", "json"),
    )
    agent = ctxwatch.watch(agent_with(llm="openai/gpt-4o-mini"), monitor=monitor)
    request = {"model": "gpt-4o-mini", "messages": [user("Hi.")], "stream": stream}
    request["stream_options"] = {"include_usage": True}

    async def call():
        if is_async:
            create = openai.AsyncOpenAI().chat.completions.create
            response = await agent.llm_instance._call_with_retry_async(create, **request)
        else:
            create = openai.OpenAI().chat.completions.create
            response = agent.llm_instance._call_with_retry(create, **request)
        return (await drained(response))[-1] if stream else response

    assert asyncio.run(call()).usage.prompt_tokens == 250
    assert written("c.json")["history"] == received(model.exchanges[0])
    assert list(map(contexts, stored_runs(agent))) == [[250]]


def test_monitoring_switches_on_no_compaction(serve):
    serve()
    assert agent_with(context=ManagerConfig(monitor_enabled=True)).context_manager is None
    managed = agent_with(context=ManagerConfig(compact_threshold=0.5, strategy="truncate"))
    managed.start("Hi.")
    assert managed.context_manager.config.compact_threshold == 0.5
    assert not list(Path().glob("context*"))
    with pytest.raises(TypeError, match="monitor_enable"):
        ManagerConfig(monitor_enable=True)


def test_the_ledger_counts_each_thing_once(serve):
    model = serve(*script())
    config = ManagerConfig(
        monitor=MonitorConfig(True, "context.json", "json", "tool_call"), output_reserve=500
    )
    agent = agent_with(tools=[lookup], context=config)
    agent.chat("Weather?")
    from praisonaiagents.context import estimate_messages_tokens

    sent, snapshot = model.exchanges[1].body, written()
    ledger = snapshot["ledger"]
    assert snapshot["history"] == sent["messages"] and snapshot["budget"]["output_reserve"] == 500
    assert ledger["system_prompt"] == estimate_messages_tokens(sent["messages"][:1]) - 3
    assert ledger["tool_outputs"] == estimate_messages_tokens(sent["messages"][-1:]) - 3
    assert ledger["tools_schema"] == len(json.dumps(sent["tools"][0], separators=",:")) // 4
    assert ctxwatch.watcher(agent).monitor.get_stats()["tool_call_count"] == 2


def test_an_agent_overflows(serve):
    model = serve(Reply("Fine.", context_tokens=500), Reply("Full.", context_tokens=120_000))
    config = ManagerConfig(monitor_enabled=True, monitor_frequency="overflow")
    agent = agent_with(context=config.merge(monitor_format="json", monitor_path=None))
    agent.chat("One.")
    assert not Path("context.txt").exists()
    agent.chat("Two.")
    assert written("context.txt")["history"] == received(model.exchanges[1])


def test_a_workflow_hands_the_config_to_its_agents(serve):
    from praisonaiagents import AgentFlow

    alone = serve(Reply("Hello."))
    AgentFlow(steps=[agent_with()]).run("Hi.")
    model, config = (
        serve(Reply("Hello.")),
        ManagerConfig(monitor_enabled=True, monitor_format="json"),
    )
    AgentFlow(steps=[agent_with()], context=config).run("Hi.")
    assert [each.body for each in model.exchanges] == [each.body for each in alone.exchanges]
    assert written("context.txt")["history"] == received(model.exchanges[-1])


def test_manager_config_has_its_defaults_and_variables(monkeypatch):
    from praisonaiagents import ManagerConfig as Theirs

    def differences(ours, theirs):
        return {k for k, v in ours.to_dict().items() if v != theirs.to_dict()[k]}

    assert len(ManagerConfig().to_dict()) == 12 and not differences(ManagerConfig(), Theirs())
    variables = (
        "MONITOR=ON MONITOR_PATH=A.json MONITOR_FORMAT=json MONITOR_FREQUENCY=manual REDACT=0"
        " MONITOR_WRITE_MODE=async OUTPUT_RESERVE=9 AUTO_COMPACT=no THRESHOLD=0.5 STRATEGY=truncate"
    )
    for name, value in (each.split("=") for each in variables.split()):
        monkeypatch.setenv(f"PRAISONAI_CONTEXT_{name}", value)
    assert len(differences(ManagerConfig.from_env(), Theirs())) == 10
    assert not differences(ManagerConfig.from_env(), Theirs.from_env())
    with pytest.raises(ValueError, match="pre_optimization, post_optimization, both"):
        ManagerConfig(snapshot_timing="never")
    with pytest.raises(ValueError, match=r"strategy must be one of .*truncate"):
        ManagerConfig(strategy="magic")


@pytest.mark.parametrize("model", ["gpt-4o-mini", "gpt-5", "claude-3-5-haiku", "made-up"])
def test_budgets_are_praisonais(model):
    from praisonaiagents import context

    for more in ({}, {"output_reserve": 1_000, "history_ratio": 0.5, "rules_budget": 7}):
        options = {"model_limit": 400_000, **more}
        ours, theirs = (
            each.ContextBudgeter(model, **options).allocate() for each in (ctxwatch, context)
        )
        assert (ours.to_dict(), ours.fixed_total) == (theirs.to_dict(), theirs.fixed_total)
        for segment in context.ContextSegment:
            assert ours.get_segment_budget(segment) == theirs.get_segment_budget(segment)
    assert ctxwatch.ContextBudgeter("made-up").model_limit == 128_000


def test_its_snapshot_is_part_of_ours():
    from praisonaiagents import context

    def both(package, format):
        monitor = package.ContextMonitor(True, "c.txt", format, multi_agent_files=False)
        ledger = package.ContextLedger(rules=4, memory=900, history=97_000, tools_schema=1)
        path = monitor.snapshot(ledger, package.BudgetAllocation(), [user("Hi.")], "s", "a", "m")
        return Path(path).read_text(encoding="utf-8"), monitor

    (ours, monitor), (theirs, their_monitor) = both(ctxwatch, "json"), both(context, "json")
    ours, theirs = json.loads(ours), json.loads(theirs)
    assert {k for k in theirs if ours[k] != theirs[k]} == {"timestamp", "ledger", "warnings"}
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{6}Z", ours["timestamp"])
    stats = [each.get_stats() | {"last_snapshot": None} for each in (monitor, their_monitor)]
    assert stats[0] == stats[1]
    assert {name for name in dir(their_monitor) if name[0] != "_"} <= set(dir(monitor))
    assert (
        monitor.get_last_snapshot().to_dict().keys()
        >= their_monitor._last_snapshot.to_dict().keys()
    )
    ours, theirs = (both(each, "human")[0].splitlines() for each in (ctxwatch, context))
    reworded = [line.split()[0] for line in theirs if line not in ours]
    assert reworded == ["Timestamp:", "⚠", "CONVERSATION", "[1]"]


def test_variables_switch_on_one_monitor(serve, monkeypatch):
    serve(Reply("Hello."))
    monkeypatch.setenv("PRAISONAI_CONTEXT_MONITOR", "true")
    agent_with(tools=[lookup], context=ManagerConfig()).start("Hi.")
    assert [path.name for path in Path().glob("context*")] == ["context.txt"]
    assert "[Turn 1] USER: Hi." in Path("context.txt").read_text(encoding="utf-8")


def test_only_the_watched_agents_are_recorded(serve):
    serve(*(Reply(f"Answer {n}.", context_tokens=n) for n in (100, 200, 300, 400, 500)))
    monitors = MultiAgentMonitor("team", "json", enabled=True)
    first, second, bystander = map(agent_with, ("First", "Second", "Bystander"))
    first.chat("Before it was watched.")
    for agent in (first, second):
        ctxwatch.watch(agent, monitor=monitors)
    twin = copy.deepcopy(second)
    for agent in (first, bystander, second, twin):
        agent.chat(f"Hello, {agent.name}.")
    assert list(map(contexts, stored_runs(first))) == [[200]]
    assert list(map(contexts, stored_runs(second))) == [[400], [500]]
    names = ["context_combined.json", "context_first.json", "context_second.json"]
    assert sorted(os.listdir("team")) == names


def test_its_own_ledger_budget_and_config_are_taken():
    from praisonaiagents import context

    ledger = context.ContextLedger(system_prompt=120, history=3_000, turn_count=2)
    budget = context.ContextBudgeter("gpt-4o").allocate()
    config = context.MonitorConfig(enabled=True, path="context.json", format="json")
    ContextMonitor.from_config(config).snapshot(ledger, budget, [])
    assert written()["ledger"] == {**ledger.to_dict(), "total": ledger.total}
    assert written()["budget"] == budget.to_dict()
    assert (
        ctxwatch.ContextBudgeter("gpt-4o").to_dict() == context.ContextBudgeter("gpt-4o").to_dict()
    )


@pytest.mark.parametrize("name", sorted(set(ctxwatch.__all__) - {"ContextConfig", "ManagerConfig"}))
def test_signatures_are_praisonais(name):
    from inspect import signature

    from praisonaiagents import context
    from praisonaiagents.context import monitor

    def positional(function):
        parameters = signature(function).parameters.values()
        return [(p.name, repr(p.default)) for p in parameters if p.kind is p.POSITIONAL_OR_KEYWORD]

    if name in (
        "Alert",
        "ContextError",
        "Watcher",
        "add_context_arguments",
        "record",
        "watch",
        "watcher",
    ):
        assert not hasattr(context, name)
    elif name == "ContextSegment":
        assert {s.name: s.value for s in ctxwatch.ContextSegment} == {
            s.name: s.value for s in context.ContextSegment
        }
    else:
        theirs = getattr(context, name, None) or getattr(monitor, name)
        assert positional(getattr(ctxwatch, name)) == positional(theirs)


def test_the_estimate_is_praisonais():
    from praisonaiagents.context import estimate_messages_tokens

    picture = {"type": "image_url", "image_url": {"url": "https://example.com/cat.png"}}
    call = {"id": "c1", "function": {"name": "lookup", "arguments": '{"city":"Oslo"}'}}
    messages = [
        {"role": "system", "content": "Be brief. " * 30},
        {"role": "user", "content": [{"type": "text", "text": "天気はどうですか"}, picture]},
        {"role": "assistant", "content": "", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c1", "content": "Sunny. " * 100},
    ]
    ContextMonitor(True, "context.json", "json").snapshot(messages)
    assert written()["ledger"]["total"] == estimate_messages_tokens(messages)
