import argparse
import json
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctxwatch import (
    BudgetAllocation,
    ContextConfig,
    ContextError,
    ContextLedger,
    ContextMonitor,
    ContextSegment,
    ContextSnapshot,
    ManagerConfig,
    MonitorConfig,
    MultiAgentMonitor,
    add_context_arguments,
    format_human_snapshot,
    format_json_snapshot,
)
from tests.sdk.programs import user, written

TRIGGERS = ("turn", "tool_call", "manual", "overflow")


def text_of(path="context.txt"):
    return Path(path).read_text(encoding="utf-8")


def test_the_text_has_the_documented_form_uncut():
    long = "word " * 2_000 + "end"
    messages = [
        {"role": "system", "content": "Rules."},
        user(long),
        {"role": "assistant", "content": "Hi."},
    ]
    ledger = ContextLedger(system_prompt=1, rules=4, history=89_995, tool_outputs=18_000)
    path = ContextMonitor(True, "a/b/out.txt").snapshot(
        ledger, BudgetAllocation(), messages, "s", "My Agent", "m"
    )
    assert (Path(path), os.listdir("a/b")) == (Path("a/b/out.txt"), ["out.txt"])
    lines = text_of(path).splitlines()
    assert lines[:3] == ["=" * 80, "PRAISONAI CONTEXT SNAPSHOT", "=" * 80]
    assert {
        "Agent: My Agent",
        "Model Limit: 128,000 tokens",
        "Output Reserve: 8,000 tokens",
        "Usable Budget: 120,000 tokens",
        "System Prompt        |          1 |      2,000 |    <0.1%",
        "Rules                |          4 |        500 |    0.80%",
        "History              |     89,995 |     93,000 |    96.8%",
        "TOTAL                |    108,000 |    120,000 |    90.0%",
        "⚠ WARNING: the context takes 90.0% of the usable budget",
        "⚠ Tool outputs take 90.0% of their budget",
        "CONVERSATION HISTORY (2 turns)",
        "[Turn 0] SYSTEM: Rules.",
        f"[Turn 1] USER: {long}",
        "[Turn 2] ASSISTANT: Hi.",
    } <= set(lines)


@pytest.mark.parametrize(
    ("tokens", "levels"),
    [(95_999, []), (96_000, ["NOTICE"]), (108_000, ["WARNING"]), (120_000, ["CRITICAL"])],
)
def test_the_json_satisfies_both_forms(tokens, levels):
    monitor = ContextMonitor(True, "context.json", "json")
    monitor.snapshot(ContextLedger(history=tokens), BudgetAllocation(), [user("Hi.")])
    snapshot = written()
    assert snapshot["history"] == snapshot["messages"] == [user("Hi.")]
    assert (snapshot["ledger"]["total"], snapshot["history_turn_count"]) == (tokens, 1)
    assert (snapshot["budget"]["usable"], snapshot["budget"]["history_budget"]) == (120_000, 93_000)
    assert snapshot["utilization"] == tokens / 120_000
    assert [warning.partition(":")[0] for warning in snapshot["warnings"]] == levels
    assert snapshot["timestamp"] == monitor.get_stats()["last_snapshot"]


@pytest.mark.parametrize(
    ("frequency", "writing"),
    [
        ("turn", {"turn", "manual", "overflow"}),
        ("tool_call", {"tool_call", "manual", "overflow"}),
        ("overflow", {"manual", "overflow"}),
        ("manual", {"manual"}),
    ],
)
def test_which_triggers_write(frequency, writing):
    monitor = ContextMonitor(True, frequency=frequency)
    assert {each for each in TRIGGERS if monitor.snapshot([user("Hi.")], trigger=each)} == writing
    is_written = bool(monitor.snapshot(ContextLedger(history=120_000)))
    assert is_written == (frequency in ("turn", "overflow"))


def test_a_monitor_that_is_off_looks_at_nothing():
    class Untouchable(list):
        def __iter__(self):
            raise AssertionError

    assert [ContextMonitor().snapshot(messages=Untouchable(), trigger=t) for t in TRIGGERS] == [
        None
    ] * 4
    assert not list(Path().glob("context*"))


def test_the_configs_and_a_snapshot_as_data():
    assert ContextConfig is ManagerConfig
    given = {"enabled": True, "path": "a.json", "format": "json", "frequency": "manual"}
    config = MonitorConfig(**given, redact_sensitive=False)
    assert config.to_dict() == {**given, "redact_sensitive": False, "multi_agent_files": True}
    monitor = ContextMonitor.from_config(config)
    assert (monitor.path, monitor.redact, monitor.frequency) == (Path("a.json"), False, "manual")
    snapshot = ContextSnapshot(
        rules_content="password=hunter2hunter2", history_content=[user("Hi.")]
    )
    assert (snapshot.to_dict()["budget"], snapshot.to_dict()["history_turn_count"]) == (None, 1)
    for render in (format_human_snapshot, format_json_snapshot):
        assert ["hunter2" in render(snapshot, redact) for redact in (True, False)] == [False, True]


def test_segments():
    ledger = ContextLedger(rules=5, turn_count=9)
    twin = ledger.copy()
    twin.add_segment(ContextSegment.RULES, 2)
    twin.set_segment("buffer", 10)
    assert (ledger.total, twin.total) == (5, 17)
    with pytest.raises(ContextError, match="tool_outputs"):
        ledger.get_segment("turn_count")


VALUES = st.recursive(
    st.none() | st.floats() | st.binary(max_size=5) | st.text(st.characters(), max_size=8),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(
            st.sampled_from(["role", "content", "type", "tool_calls", "function", 1]), inner
        )
    ),
    max_leaves=12,
)


@given(st.lists(VALUES, max_size=3))
def test_any_messages_give_valid_json_and_harmless_text(messages):
    Path(".ctxwatchignore").write_text("*.env", encoding="utf-8")
    snapshot = ContextSnapshot(history_content=messages)
    document = json.loads(format_json_snapshot(snapshot), parse_constant=pytest.fail)
    assert len(document["history"]) == len(messages)
    assert not set(format_human_snapshot(snapshot).encode()) & {0, 7, 13, 27}


def test_many_threads_leave_one_whole_private_file():
    monitors = [ContextMonitor(True, "out/context.json", "json") for _ in range(2)]

    def write_and_read(number):
        monitors[number % 2].snapshot([user(f"{number} " * 2_000)])
        return sys.platform == "win32" or len(written("out/context.json")["history"]) == 1

    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(write_and_read, range(64)))
    assert [monitor.get_stats()["turn_count"] for monitor in monitors] == [32, 32]
    assert os.listdir("out") == ["context.json"]
    assert sys.platform == "win32" or os.stat("out/context.json").st_mode & 0o777 == 0o600


def test_similar_agent_names_never_share_a_file():
    names = [
        "My Agent",
        "my_agent",
        "MY AGENT",
        "my/agent",
        "combined",
        "",
        "..",
        "語" * 99,
        "語" * 98,
    ]
    team = MultiAgentMonitor("team", "json")
    monitors = [team.get_agent_monitor(name) for name in names]
    team.enable_all()
    paths = [
        monitor.snapshot([user(f"I am {name}")])
        for name, monitor in zip(names, monitors, strict=True)
    ]
    assert (Path(paths[0]), team.get_agent_ids()) == (Path("team/context_my_agent.json"), names)
    assert [written(path)["history"] for path in paths] == [[user(f"I am {n}")] for n in names]
    assert written("team/context_combined.json")["agents"] == dict(
        zip(names, map(written, paths), strict=True)
    )


def test_monitors_are_switched_and_kept():
    team = MultiAgentMonitor(enabled=True)
    monitor = team.get_agent_monitor("a")
    team.disable_all()
    assert team.get_agent_monitor("a") is monitor and not team.get_agent_monitor("b").enabled
    assert (monitor.snapshot([]), monitor.get_last_snapshot()) == (None, None)
    monitor.enable()
    assert monitor.snapshot([user("Hi.")]) and monitor.get_last_snapshot().agent_name == "a"
    monitor.disable()
    assert not monitor.should_write("manual")


def test_every_flag_reaches_the_monitor():
    parser = argparse.ArgumentParser()
    add_context_arguments(parser)
    flags = (
        "--context-monitor --context-monitor-path A.json --context-monitor-format json"
        " --context-monitor-frequency manual --no-context-redact --context-output-reserve 28000"
    )
    monitor = ContextMonitor.from_args(parser.parse_args(flags.split()))
    messages = [user("password=hunter2hunter2")]
    assert (monitor.snapshot(messages), monitor.snapshot(messages, trigger="manual")) == (
        None,
        "A.json",
    )
    assert (written("A.json")["history"], written("A.json")["budget"]["usable"]) == (
        messages,
        100_000,
    )


def test_the_combined_text_holds_each_agents_latest():
    team = MultiAgentMonitor(enabled=True)
    for name, said in (("a", "old"), ("b", "other"), ("a", "new")):
        team.get_agent_monitor(name).snapshot([user(said)])
    files = [text_of(f"context/context_{name}.txt") for name in ("a", "b")]
    assert text_of("context/context_combined.txt") == "\n".join(files)


def test_arguments_win_then_variables_then_the_file(monkeypatch):
    settings = (
        "{enabled: yes, path: file.txt, format: json, frequency: manual, redact_sensitive: off}"
    )
    Path("config.yaml").write_text(f"context:\n  monitor: {settings}\n", encoding="utf-16")
    assert MonitorConfig() == MonitorConfig(True, "file.txt", "json", "manual", False)
    monkeypatch.setenv("PRAISONAI_CONTEXT_MONITOR_PATH", "Praison.txt")
    monkeypatch.setenv("PRAISONAI_CONTEXT_MONITOR_FREQUENCY", "overflow")
    monkeypatch.setenv("CTXWATCH_MONITOR_FREQUENCY", "TOOL_CALL")
    parser = argparse.ArgumentParser()
    add_context_arguments(parser)
    flags = parser.parse_args(["--no-context-monitor", "--context-redact"])
    for monitor in (ContextMonitor(False, redact_sensitive=True), ContextMonitor.from_args(flags)):
        assert (monitor.enabled, monitor.redact, monitor.format) == (False, True, "json")
        assert (monitor.path, monitor.frequency) == (Path("Praison.txt"), "tool_call")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            "context: {monitor: {format: xml}}",
            r"format in .*config.yaml must be one of human, json",
        ),
        ("context: {monitor: {enable: true}}", r"takes enabled, path, .* not 'enable'"),
        ("context: {monitor: [}", r"config.yaml is not valid YAML: see line 1"),
    ],
)
def test_a_wrong_file_is_named(content, message):
    Path("config.yaml").write_text(content, encoding="utf-8")
    with pytest.raises(ContextError, match=message):
        ContextMonitor()


def test_a_wrong_value_names_the_allowed_ones(monkeypatch):
    Path("config.yaml").write_text("{{ another program's template", encoding="utf-8")
    with pytest.raises(ValueError, match="one of turn, tool_call, manual, overflow, not 'often'"):
        ContextMonitor(frequency="often")
    monkeypatch.setenv("PRAISONAI_CONTEXT_REDACT", "ture")
    with pytest.raises(ValueError, match="PRAISONAI_CONTEXT_REDACT must be one of true"):
        ContextMonitor()


def test_commands():
    monitor = ContextMonitor()
    command = monitor.command
    assert [command(line) for line in ("hello", "", "/contextual")] == [None] * 3
    monitor.snapshot(ContextLedger(history=60_000), messages=[user("Hi.")])
    assert command("/context") == command(" /Context SHOW\n")
    assert "60,000 of 120,000" in command("/context") and "is off" in command("/context")
    assert "|     60,000 |     93,000 |" in command("/context stats")
    assert "output_reserve    8,000" in command("/context budget")
    command('/context path "My Logs/Now.json"')
    command("/context format json")
    command("/context frequency manual")
    assert "Now.json" in command("/context dump")
    assert written("My Logs/Now.json")["history"] == [user("Hi.")]
    assert command("/context on") and monitor.enabled
    assert "frequency         manual" in command("/context config")
    assert command("/context off") and not monitor.enabled
    assert "human, json" in command("/context format xml") and monitor.format == "json"
    for name in ("nonsense", "compact", "history"):
        assert "show, stats" in command(f"/context {name}")
    assert "(..)" in command("/context path ../up.txt")
    command("/context path My Logs")
    assert "not a regular file" in command("/context dump")
