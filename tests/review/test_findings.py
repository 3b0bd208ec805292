"""`ctxwatch review` on made-up runs. The expected dollars are Sonnet's list prices, by hand."""

import json
import time

import pytest

from tests.cli.test_spending import send
from tests.support.command import ctxwatch, report
from tests.support.store import stored
from tests.support.transcripts import Claude, prose

READ, WRITE, OUTPUT = 0.30e-6, 3.75e-6, 15e-6
DAY_S = 86_400


class Cached(Claude):
    """Each request reads what the one before it sent, and writes the rest."""

    sent = 0

    def reply(self, context, output=10, **fields):
        read, self.sent = min(self.sent, context), context
        usage = {"cache_read_input_tokens": read, "cache_creation_input_tokens": context - read}
        return super().reply(context, output, usage={"input_tokens": 0, **usage}, **fields)

    def pause(self, seconds):
        self.clock, self.sent = self.clock + seconds, 0
        return self.prompt("Go on.")

    def work(self, requests, tokens=20_000):
        for _ in range(requests):
            self.reply(self.sent or tokens, content="a" * self.count)  # alike, they would be a loop
        return self

    def read(self, path, tokens):
        before = self.sent
        self.call(before, "Read", {"file_path": path}, prose(3 * tokens, f"{self.count}"))
        return self.reply(before + tokens)

    def define(self, **tokens):
        tools = [{"name": name, "description": "abc" * size} for name, size in tokens.items()]
        snapshot = {"type": "prompt_snapshot", "systemPrompt": ["Be brief."], "tools": tools}
        return self.record("attachment", attachment=snapshot)


def session(name="s1", days_ago=2, **fields):
    return Cached(name, start=time.time() - days_ago * DAY_S, **fields)


def paused(seconds, name="s1", **fields):
    return session(name, **fields).prompt().reply(20_000).reply(70_000).pause(seconds).reply(70_000)


def findings(*filters):
    return {each["kind"]: each for each in report("review", *filters)["findings"]}


def test_a_frugal_run_has_no_findings():
    session().prompt().work(30).read("/code/shop/a.py", 3_000).work(30)

    assert report("review")["cost_usd"] == report("usage")["totals"]["cost_usd"] > 0.4
    assert findings() == {}
    assert "little to save" in ctxwatch("review").out


@pytest.mark.parametrize(("seconds", "is_an_hour_enough"), [(600, True), (7_200, False)])
def test_a_pause_costs_the_write_beyond_a_hit(seconds, is_an_hour_enough):
    paused(seconds)

    [idle] = report("review")["findings"]
    assert (idle["kind"], idle["tokens"], idle["runs"]) == ("cache_idle", 70_000, ["s1"])
    assert idle["cost_usd"] == pytest.approx(70_000 * (WRITE - READ))
    assert not idle["is_estimate"]
    assert bool(idle["paste"]) == is_an_hour_enough
    # Writing for an hour costs $6 a million.
    saving = 70_000 * (WRITE - READ) - 70_000 * (6e-6 - WRITE)
    assert (f"${saving:.2f}" in idle["action"]) == is_an_hour_enough


def test_a_file_is_charged_for_every_request_that_carried_it():
    run = session().prompt().work(1)
    for _ in range(3):
        run.read("/code/shop/big.py", 10_000)
    run.work(10).compact(50_000).reply(20_000).work(50)

    large = findings()["large_files"]
    assert large["cost_usd"] == pytest.approx(10_000 * (3 * WRITE + 36 * READ), rel=0.01)
    assert large["paste"]["where"] == "into CLAUDE.md"
    assert "`big.py`" in large["paste"]["text"]


def test_one_habit_in_two_projects_is_one_finding():
    for name in ("shop", "blog"):
        run = session(name, cwd=f"/code/{name}").prompt().work(1)
        run.read(f"/code/{name}/a.py", 10_000).read(f"/code/{name}/b.py", 10_000)

    [large] = report("review")["findings"]
    assert (large["project"], large["paste"]["where"]) == (None, "into ~/.claude/CLAUDE.md")
    assert "a.py in blog: once, about 10k tokens, $0.04" in large["details"]


def test_like_commands_add_up_across_runs():
    for number in range(3):
        run = session(f"s{number}").prompt()
        run.bash(20_000, f"cd /x && CI=1 npm run test -- t{number}", prose(36_000)).reply(32_000)

    large = findings()["large_commands"]
    assert sorted(large["runs"]) == ["s0", "s1", "s2"]
    assert large["details"][0].startswith("npm run test: 3 times")


def test_a_server_is_unused_only_if_no_run_calls_it():
    tools = {"mcp__jira__find": 3_000, "mcp__jira__edit": 3_000, "mcp__db__ask": 3_000}
    session().define(**tools).prompt().work(100)
    session("s2").define(**tools).prompt().call(20_000, "mcp__db__ask", {})

    [unused] = report("review")["findings"]
    assert json.loads(unused["paste"]["text"]) == {"permissions": {"deny": ["mcp__jira"]}}
    assert unused["cost_usd"] == pytest.approx(6_000 * (2 * WRITE + 99 * READ), rel=0.03)


def test_a_long_instruction_file():
    memory = {"type": "instructions", "content": prose(18_000)}
    session().record("attachment", attachment=memory).prompt().work(100)

    cost = 6_000 * (WRITE + 99 * READ)
    assert findings()["instructions"]["cost_usd"] == pytest.approx(cost, rel=0.01)


def test_start_up_growth_names_what_is_on_disk_and_changes_none_of_it(tmp_path):
    files = {"CLAUDE.md": "x" * 30_000, ".mcp.json": '{"mcpServers": {"jira": {}}}'}
    for name, text in files.items():
        (tmp_path / name).write_text(text, encoding="utf-8")
    session("old", days_ago=20, cwd=str(tmp_path)).prompt().work(5, 12_000)
    session("new", cwd=str(tmp_path)).prompt().work(100, 22_000)

    grown = findings("--since", "7d")["startup_grown"]
    assert grown["is_estimate"]
    assert grown["cost_usd"] == pytest.approx(10_000 * (WRITE + 99 * READ), rel=0.01)
    assert grown["details"][0].endswith("CLAUDE.md: about 10k tokens")
    assert "jira" in grown["details"][1]
    assert "/context" in grown["action"]
    assert {p.name: p.read_text(encoding="utf-8") for p in tmp_path.iterdir()} == files
    assert f"~${grown['cost_usd']:.2f}" in ctxwatch("review", "--since", "7d").out


def test_a_loop_costs_its_requests_from_the_third_repeat_on():
    run = session().prompt()
    for _ in range(32):
        run.bash(20_000, "make", "Error: no rule to make the target all", failed=True)
    run.reply(20_000)

    loops = findings()["loops"]
    assert loops["cost_usd"] == pytest.approx(30 * (20_000 * READ + 10 * OUTPUT))


@pytest.mark.parametrize("later", [100, 3])
def test_history_counts_where_a_compaction_would_have_paid(later):
    session().prompt().reply(20_000).reply(140_000).prompt("Next task.").work(1 + later)

    compaction = 140_000 * READ + 20_000 * WRITE + 4_000 * OUTPUT
    saving = 100_000 * later * READ - compaction
    found = {kind: each["cost_usd"] for kind, each in findings().items() if each["is_estimate"]}
    assert found == ({"dead_history": pytest.approx(saving, rel=0.01)} if saving > 0 else {})


def test_a_period_takes_only_its_part_of_a_run():
    paused(600, days_ago=12).pause(10 * DAY_S).reply(70_000)
    ctxwatch("sync")

    assert len(stored("SELECT run FROM charges")) == 1
    assert findings()["cache_idle"]["tokens"] == 140_000
    assert findings("--since", "7d")["cache_idle"]["tokens"] == 70_000
    assert findings("--until", "7d")["cache_idle"]["tokens"] == 70_000
    assert findings("--project", "other") == findings("--client", "codex") == {}


def test_replies_copied_into_a_resumed_session_count_once():
    first = paused(600)
    copy = first.path.read_text(encoding="utf-8").replace('"s1"', '"s2"')
    first.path.with_name("s2.jsonl").write_text(copy, encoding="utf-8")

    assert findings()["cache_idle"]["tokens"] == 70_000


def test_saved_charges_follow_the_run_and_go_with_it():
    run = paused(600).read("/code/shop/private-name.py", 5_000)
    ctxwatch("sync", "--no-text")
    assert findings()["cache_idle"]["tokens"] == 70_000
    assert len(stored("SELECT run FROM charges")) == 1
    run.pause(600).reply(75_000)
    numbers_alone = report("review")

    assert numbers_alone["findings"][0]["tokens"] == 145_000
    ctxwatch("sync")
    with_text = report("review")
    for review in (numbers_alone, with_text):  # a run's title is the one thing that needs text
        for named in review["dearest_runs"] + [
            r for f in review["findings"] for r in f["evidence"]
        ]:
            del named["title"]
    assert with_text == numbers_alone
    ctxwatch("forget", "s1")
    assert stored("SELECT run FROM charges") == []


def test_an_unpriced_model_is_named_and_not_called_frugal():
    paused(600, model="home-made-1")

    printed = ctxwatch("review").out
    assert "home-made-1" in printed
    assert "little to save" not in printed
    assert "$0.00" not in printed


def test_names_from_transcripts_are_redacted_and_stay_text():
    secret, run = "ghp_" + "a1B2" * 9, session().prompt().work(1)
    for _ in range(3):
        run.read(f"/code/shop/[red]\x1b[31m/{secret}", 10_000)

    printed = ctxwatch("review").out
    assert "[red]" in printed
    assert secret not in printed
    assert "\x1b" not in printed


def test_large_files_count_by_their_cost_though_each_was_read_once():
    run = session().prompt().work(1)
    for number in range(19):
        run.read(f"/code/shop/f{number}.py", 7_000)

    large = findings()["large_files"]
    carried = 2 * sum(range(19))  # each later read takes two requests
    assert large["cost_usd"] == pytest.approx(7_000 * (19 * WRITE + carried * READ), rel=0.01)
    assert "again" not in large["title"]
    assert "Above all" not in large["paste"]["text"]


def test_an_hours_cache_is_not_advised_to_one_who_has_switched_to_it():
    paused(600, days_ago=9)
    assert findings()["cache_idle"]["paste"]
    send(Claude("new").prompt(), 0, 20_000, hour=True)

    idle = findings()["cache_idle"]
    assert idle["paste"] is None
    assert "already" in idle["action"]


def test_a_slow_command_is_not_called_a_break():
    run = session().prompt()
    run.reply(70_000, content=[{"type": "tool_use", "id": "c", "name": "Bash", "input": {}}])
    run.clock, run.sent = run.clock + 400, 0
    run.prompt([{"type": "tool_result", "tool_use_id": "c", "content": "ok"}]).reply(70_000)

    found = findings()
    slow = found["cache_slow_tool"]
    assert "cache_idle" not in found
    assert slow["cost_usd"] == pytest.approx(70_000 * (WRITE - READ))
    assert "break" not in slow["action"]
    assert "promptCacheTtl" in slow["paste"]["text"]
    assert "a tool call took 7 min" in ctxwatch("show", "s1").out


def test_the_opening_says_where_the_money_went():
    main = session().prompt().reply(70_000)
    main.sent = 0  # a miss with no cause
    main.reply(70_000)
    send(main.subagent("helper"), 0, 100_000, output=0)
    send(Claude("small", model="claude-haiku-4-5"), 0, 8_000, output=0)

    review = report("review")
    sonnet = pytest.approx(240_000 * WRITE + 20 * OUTPUT, abs=1e-4)
    assert review["cost_parts"]["cache_write"] == pytest.approx(240_000 * WRITE + 0.01)
    assert [each["cost_usd"] for each in review["models"]] == [
        sonnet,
        pytest.approx(0.01, abs=1e-4),
    ]
    assert [run["run_id"] for run in review["dearest_runs"]] == ["s1", "small"]
    assert review["dearest_runs"][0]["cost_usd"] == sonnet
    assert review["unexplained_rebuilds_usd"] == pytest.approx(70_000 * (WRITE - READ))
    assert "cache_unknown" not in findings()
    printed = ctxwatch("review").out
    for words in ("cache writes $0.91", "claude-haiku-4-5 $0.01", "$0.90  s1 with subagents"):
        assert words in printed


def test_a_findings_cost_does_not_depend_on_which_others_are_shown():
    memory = {"type": "instructions", "content": prose(9_000)}
    session().record("attachment", attachment=memory).prompt().work(100, 60_000)
    alone = findings()
    send(Claude("dear", cwd="/code/other").prompt(), 0, 5_000, output=2_000_000)
    beside_a_dear_run = findings()

    assert ("instructions" in alone, "instructions" in beside_a_dear_run) == (True, False)
    cost = (60_000 - 25_000 - 3_000) * (WRITE + 99 * READ)
    for found in (alone, beside_a_dear_run):
        assert found["startup_large"]["cost_usd"] == pytest.approx(cost, rel=0.01)
        assert "explain 3k of the difference" in found["startup_large"]["finding"]


def test_a_compaction_too_late_to_pay_does_not_cancel_one_that_would_have():
    run = session().prompt().reply(20_000).reply(110_000).prompt("Next task.").work(101)
    run.reply(190_000).prompt("Thanks.").work(1)

    compaction = 110_000 * READ + 20_000 * WRITE + 4_000 * OUTPUT
    saving = 70_000 * 102 * READ - compaction
    assert findings()["dead_history"]["cost_usd"] == pytest.approx(saving, rel=0.01)


def test_at_80_columns_findings_keep_their_indent_and_a_run_stays_with_its_cost(monkeypatch):
    names = [f"{letter * 24}" for letter in "abc"]
    for name in names:
        paused(7_200, name, cwd="/code/" + "a-long-name-" * 4)
    monkeypatch.setenv("COLUMNS", "80")

    printed = ctxwatch("review").out
    heading, *rest = printed.split("\n\n")[2].splitlines()
    assert heading.startswith("1. ")
    assert all(line.startswith("   ") and len(line) <= 80 for line in rest)
    assert all(f"{name} $0.24" in printed for name in names)
