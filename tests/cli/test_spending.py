"""Cost of runs, rebuilds and items, against a script that shares no code with ctxwatch."""

import random
import re
import time
from datetime import datetime

import pytest

from tests.support.command import ctxwatch, report
from tests.support.cost_oracle import reckon
from tests.support.transcripts import LONG_AGO, Claude, Codex, prose

SONNET, OPUS = "claude-sonnet-4-5", "claude-opus-4-5"


def near(dollars):
    return pytest.approx(dollars, abs=2e-5)


def send(log, read, written, *, hour=False, output=50, **fields):
    usage = {
        "input_tokens": 4,
        "cache_read_input_tokens": read,
        "cache_creation_input_tokens": written,
        "cache_creation": {"ephemeral_1h_input_tokens": written if hour else 0},
    }
    return log.reply(read + written + 4, output, usage=usage, **fields)


def made_up_claude(log, seed):
    dice, size, cached = random.Random(seed), 20_000, 0
    for _ in range(40):
        log.clock += dice.choice([1, 1, 1, 200, 400, 4_000])
        chance = dice.random()
        if chance < 0.06:
            log.compact(size)
            size, cached = 30_000, 9_000
        elif chance < 0.15:
            log.model, cached = OPUS if log.model == SONNET else SONNET, 0
        elif chance < 0.4:
            cached = dice.randrange(cached + 1)
        growth = dice.randrange(-900, 20_000)
        log.prompt(prose(max(9, 2 * growth)))
        size += growth
        cached, reply = min(cached, size), f"msg_{seed:020d}{log.prefix}{log.count}"
        for output in (1, dice.randrange(2, 900)):
            send(log, cached, size - cached, hour=seed % 2, output=output, id=reply)
        cached = size
    return log


def made_up_codex(seed):
    dice, size, total, log = random.Random(seed), 9_000, 0, Codex("s1", start=LONG_AGO)
    log.record("turn_context", model="gpt-5")
    for number in range(30):
        log.clock += dice.choice([1, 1, 900])
        read = dice.choice([size - 500, size - 500, 3_000]) if number else 1_000
        size += dice.randrange(5_000)
        total += size
        usage = {"input_tokens": size, "cached_input_tokens": read, "output_tokens": 40}
        totals = {**usage, "input_tokens": total, "total_tokens": total + 40}
        log.message("user", "Go on.").message("assistant", "Done.")
        log.event("token_count", info={"last_token_usage": usage, "total_token_usage": totals})
    return log


@pytest.mark.parametrize("seed", range(6))
def test_cost_and_rebuilds_agree_with_the_oracle(seed):
    claude = seed < 4 and made_up_claude(Claude(start=LONG_AGO, model=SONNET), seed)
    log = claude or made_up_codex(seed)
    expected = reckon(log.path)

    assert len(expected["rebuilds"]) > 3
    for detail in (report("show", "s1"), report("show", log)):
        assert detail["run"]["cost_usd"] == near(expected["cost_usd"])
        assert sum(detail["cost"]["own"]["cost_parts"].values()) == near(expected["cost_usd"])
        for found, right in zip(detail["cache"]["rebuilds"], expected["rebuilds"], strict=True):
            assert datetime.fromisoformat(found["at"]).timestamp() == right["at"]
            assert (found["tokens"], found["cause"]) == (
                right["tokens"],
                right["cause"] or "unknown",
            )
            assert found["cost_usd"] == near(right["cost_usd"])
        items = detail["input_cost"]
        assert sum(items["by_component"].values()) == near(expected["input_usd"])
        listed = sum(item["cost_usd"] for item in items["dearest"])
        assert listed + items["others_usd"] == near(expected["input_usd"])
        assert min(items["by_component"].values()) >= 0


def test_subagents_stand_apart_and_in_the_total_and_all_adds_up_to_usage():
    main = made_up_claude(Claude(model=SONNET), 1)
    helper = made_up_claude(main.subagent("helper"), 2)
    own, delegated = (reckon(log.path)["cost_usd"] for log in (main, helper))
    right = {"s1": near(own), "s1:helper": near(delegated)}

    for command in ("runs", "status"):
        runs = {entry["run"]["id"]: entry["run"] for entry in report(command)}
        assert {name: run["cost_usd"] for name, run in runs.items()} == right
        assert runs["s1"]["with_subagents"]["cost_usd"] == near(own + delegated)
        assert f"${own + delegated:,.2f}" in ctxwatch(command).out
    usage = report("usage", "--by", "run")
    assert {row["run"]: row["cost_usd"] for row in usage["rows"]} == right
    for name in ("s1", main):
        cost = report("show", name)["cost"]
        assert cost["subagents"]["cost_usd"] == near(delegated)
        assert (cost["total"], cost["left_out"]) == (usage["totals"], usage["left_out"])


def test_a_run_without_a_price_is_never_free():
    send(send(Claude("odd", model="claude-homemade"), 0, 60_000), 0, 61_000)
    send(Claude("known"), 0, 60_000)

    detail, diff = report("show", "odd"), report("diff", "odd", "known")
    assert (detail["run"]["cost_usd"], detail["input_cost"]) == (None, None)
    assert [(r["tokens"], r["cost_usd"]) for r in detail["cache"]["rebuilds"]] == [(60_000, None)]
    assert (diff["cheaper"], diff["cost_change_usd"], diff["cost_summary"]) == (None, None, "")
    for command in ("runs", "status", "show odd", "usage --by run", "diff odd known"):
        out = ctxwatch(*command.split()).out
        assert "no price" in out
        assert not [line for line in out.splitlines() if "$0.00" in line and "cost" not in line]


def test_an_early_small_item_outweighs_a_late_large_one():
    log = send(Claude(model=SONNET).prompt(), 0, 5_000, output=0, content=[])
    send(log.prompt("early " + prose(30_000)), 5_000, 10_000, output=0, content=[])
    for _ in range(49):
        send(log, 15_000, 0, output=0, content=[])
    send(log.prompt("late " + prose(90_000, "b")), 15_000, 30_000, output=0, content=[])

    early, late, *_ = report("show", "s1")["input_cost"]["dearest"]

    assert (early["label"][:5], early["tokens"], early["requests"]) == ("early", 10_000, 51)
    assert early["cost_usd"] == pytest.approx(0.01 * (3.75 + 50 * 0.3), rel=0.01)
    assert (late["label"][:4], late["tokens"], late["requests"]) == ("late", 30_000, 1)
    assert late["cost_usd"] == pytest.approx(0.03 * 3.75, rel=0.01)


def test_show_marks_a_rebuild_names_its_cause_and_advises():
    log = send(Claude(start=LONG_AGO), 0, 80_000)
    log.clock += 1_200
    send(log, 0, 81_000)
    send(log, 0, 82_000, id="m")
    stated = '"id": "m", "diagnostics": {"cache_miss_reason": {"type": "tools_changed"}}'
    log.path.write_text(log.path.read_text().replace('"id": "m"', stated))

    out = ctxwatch("show", "s1").out

    assert "\n" + " " * 11 + "◆   ◆\n" in out
    for words in ("idle for 20 min", "the tools changed", "was rebuilt once after a pause"):
        assert words in out


@pytest.mark.parametrize(
    ("reason", "model", "first", "read", "output"),
    [
        ("cache", SONNET, 50_000, 0, 50),
        ("model", OPUS, 50_000, 50_000, 50),
        ("output", SONNET, 50_000, 50_000, 9_000),
        ("context", SONNET, 90_000, 90_000, 50),
    ],
)
def test_diff_says_why_a_run_was_cheaper(reason, model, first, read, output):
    a = send(send(Claude("a", model=SONNET), 0, 50_000), 50_000, 1_000)
    b = send(send(Claude("b", model=model), 0, first), read, first + 1_000 - read, output=output)
    change = reckon(b.path)["cost_usd"] - reckon(a.path)["cost_usd"]

    diff = report("diff", "a", "b")

    assert (diff["cheaper"], diff["cost_change_usd"]) == ("a", near(change))
    reasons = dict.fromkeys(("cache", "model", "output", "context"), near(0))
    assert diff["cost_reasons"] == reasons | {reason: near(change)}
    assert diff["cost_summary"].startswith(f"Run A cost ${change:.2f} less")
    assert diff["left_out"] == report("usage")["left_out"]
    assert report("diff", "b", "a")["cheaper"] == "b"


def test_diff_counts_subagents_in_every_sum():
    Claude("a").reply(9_000)
    b = Claude("b").reply(9_000)
    b.subagent("helper").bash(9_000, "ls").compact(9_000).reply(5_000)

    for name in ("b", b):
        diff = report("diff", "a", name)
        assert [diff["b"][key] for key in ("requests", "tool_calls", "compactions")] == [3, 1, 1]
        assert [tool["name"] for tool in diff["tools"]] == ["Bash"]


def test_diff_gives_the_same_reasons_in_either_order():
    send(Claude("a", model=OPUS), 0, 100_000, output=0)
    send(Claude("b", model=SONNET), 0, 150_000, output=0)

    forth, back = report("diff", "a", "b"), report("diff", "b", "a")

    # A million written tokens cost $6.25 on Opus, and $3.75 on Sonnet.
    reasons = {"model": -0.1 * (6.25 - 3.75), "context": 0.05 * 3.75, "cache": 0, "output": 0}
    assert forth["cost_reasons"] == {key: near(usd) for key, usd in reasons.items()}
    assert back["cost_reasons"] == {key: near(-usd) for key, usd in reasons.items()}
    why = "It saved $0.25 on model prices, but spent $0.19 more on carrying its context."
    assert forth["cost_summary"] == f"Run B cost $0.06 less (10%). {why}"
    assert back["cost_summary"] == f"Run A cost $0.06 less (10%). {why}"


def test_diff_blames_the_cache_where_caching_is_off():
    send(send(Claude("on", model=SONNET), 0, 50_000), 50_000, 0)
    usage = {"input_tokens": 50_000, "cache_read_input_tokens": 0, "cache_creation_input_tokens": 0}
    Claude("off", model=SONNET).reply(50_000, usage=usage).reply(50_000, usage=usage)

    assert report("diff", "on", "off")["cost_reasons"]["cache"] == near(0.05 * (3 - 0.3))
    assert report("show", "off")["cache"]["rebuilds"] == []


def test_unfinished_output_counts_are_named_and_are_no_reason_in_diff():
    for name, output in (("old", 3), ("new", 1_000)):
        log = Claude(name, model=SONNET).prompt()
        for number in range(4):
            send(log, 0, 9_000 + 1_000 * number, output=output, content=prose(3_000, str(number)))

    rows = report("usage", "--by", "run")["rows"]
    assert {row["run"]: row["unfinished_output_runs"] for row in rows} == {"old": 1, "new": 0}
    for command in ("usage", "usage --by run", "show old", "review", "diff old new"):
        assert "logged too few" in " ".join(ctxwatch(*command.split()).out.split())
    assert "4,012+" in ctxwatch("usage").out
    assert "logged too few" not in " ".join(ctxwatch("show", "new").out.split())
    assert report("show", log.path.with_name("old.jsonl"))["cost"]["own"]["unfinished_output_runs"]
    assert "on output" not in report("diff", "old", "new")["cost_summary"]


def test_usage_ranks_a_run_with_its_subagents_and_still_adds_up(monkeypatch):
    title = "Move the checkout page to the new payment provider"
    main = send(Claude("main", model=SONNET).prompt(title), 0, 8_000, output=0)
    send(main.subagent("helper"), 0, 160_000, output=0)
    send(Claude("alone", model=SONNET), 0, 80_000, output=0)
    monkeypatch.setenv("COLUMNS", "80")

    usage = report("usage", "--by", "run")

    assert [(row["run"], row["parent_id"], row["cost_usd"]) for row in usage["rows"]] == [
        ("main", None, near(0.03)),
        ("main:helper", "main", near(0.60)),
        ("alone", None, near(0.30)),
    ]
    assert sum(row["cost_usd"] for row in usage["rows"]) == near(usage["totals"]["cost_usd"])
    lines = ctxwatch("usage", "--by", "run").out.splitlines()
    assert lines[1].startswith(title)
    assert lines[1].endswith("$0.63 with subagents")
    assert lines[3].startswith("└ ")


def test_a_transcript_that_starts_midway_has_no_huge_start_up():
    send(Claude(model=SONNET).prompt("Go on."), 0, 150_000)

    earlier, startup, *_ = report("show", "s1")["input_cost"]["dearest"]

    assert earlier["label"] == "earlier conversation"
    assert earlier["tokens"] == pytest.approx(125_000, abs=20)
    assert (startup["kind"], startup["tokens"]) == ("startup", 25_000)


def test_the_items_that_are_not_listed_are_summed_by_kind():
    log = send(Claude(model=SONNET).prompt(), 0, 5_000, output=0, content=[])
    for number in range(21):
        log.prompt(prose(12_000, str(number)))
    send(log, 5_000, 84_000, output=0, content=[])

    rows = [line.split() for line in ctxwatch("show", "s1").out.splitlines()]

    # The start-up load and seven prompts are listed. Fourteen of 4,000 tokens remain.
    assert ["$0.21", "your", "prompts", "all", "others"] in rows


def test_status_and_show_say_whether_the_next_turn_fits_and_when_the_cache_goes_cold(monkeypatch):
    send(Claude(start=time.time() - 600, model=SONNET).prompt(), 0, 80_000, hour=True, output=0)
    monkeypatch.setenv("COLUMNS", "80")

    for command in ("status", "show s1"):
        out = ctxwatch(*command.split()).out
        assert re.search(r"ext turn fits: (over|about) 9\d% likely", out)
        assert re.search(r"ache cold in (49|50) min, then next prompt \$0\.48", out)
        assert max(map(len, out.splitlines())) <= 80
