import json
import os
from pathlib import Path

import pytest

from ctxwatch.hooks.statusline import status_line
from tests.hooks.calls import after_compaction, run
from tests.support.command import gauge
from tests.support.transcripts import LAB, Claude, prose


def told(log, used, percent=None, size=200_000):
    usage = None if used is None else {"input_tokens": used, "cache_read_input_tokens": 0}
    context = {"context_window_size": size, "current_usage": usage, "used_percentage": percent}
    return {
        "session_id": log.session,
        "transcript_path": str(log),
        "model": {"id": log.model},
        "context_window": context,
    }


def line(payload, **variables):
    return run(["statusline"], payload, **{"NO_COLOR": "1", "COLUMNS": "100", **variables})


def figures(payload):
    return json.loads(run(["statusline", "--json"], payload))


def test_the_line():
    log = Claude().prompt().reply(130_000, 0, content=[])
    assert line(told(log, 130_000, 65)) == "████████░░│░  65%  130k/200k  compacts in 37k\n"
    assert "\x1b[33m65%" in line(told(log, 130_000, 65), NO_COLOR="")
    assert line(told(log, 130_000, 65), COLUMNS="20") == "65%  37k left\n"
    assert "█" in line(told(log, 130_000, 65), PYTHONIOENCODING="cp1252", LC_ALL="C")


def test_it_fits_every_width_and_keeps_the_loop_flag():
    log = Claude().prompt()
    for _ in range(3):
        log.bash(30_000, "make", "No rule to make target", failed=True)
    state = figures(told(log, 30_000, 15))
    assert (state["loop"]["label"], state["loop"]["count"]) == ("make", 3)
    for width in range(1, 90):
        shown = status_line(state, width, has_colour=False)
        assert 0 < len(shown) <= width
        assert "loop" in shown or width < 13


def test_a_plain_model_name_does_not_hide_a_large_window():
    log = Claude().prompt().reply(150_000)
    state = figures(told(log, 150_000, 15, size=10**6))
    assert (state["percent"], state["status"]) == (15, "ok")
    assert gauge(log)["percent"] == 15


def test_a_request_that_succeeded_disproves_the_window_that_the_client_tells():
    state = figures(told(Claude().prompt().reply(260_000), 260_000, 100))
    assert (state["used"], state["window_source"], state["status"]) == (260_000, "inferred", "ok")


@pytest.mark.parametrize(
    ("percent", "window"), [(25, 400_000), (10, 10**6), (33, 300_000)], ids=["auto", "1m", "300k"]
)
def test_the_clients_percentage_gives_away_the_window_that_it_works_to(percent, window):
    log = Claude(model="claude-opus-5-6", version="2.1.358").prompt().reply(100_000)
    assert f" {percent}% " in line(told(log, 100_000, percent, size=10**6))
    line(told(log, 0, 0, size=10**6))  # tells nothing new, and must not undo that
    shown = gauge("s1")
    assert (shown["window"], shown["compacts_at"]) == (window, window - 33_000)


@pytest.mark.parametrize("sign", ["the client's zeros", "the boundary", "a hook"])
def test_no_stale_figure_after_a_compaction(sign):
    log = Claude().prompt().reply(20_000).reply(160_000)
    assert "80%" in line(told(log, 160_000, 80))
    if sign == "the boundary":
        log.compact(160_000)
    elif sign == "a hook":
        after_compaction(log)
    state = figures(told(log, 0 if sign == "the client's zeros" else 160_000))
    assert (state["measured"], state["status"]) == (False, "ok")
    assert state["used"] < 30_000


def test_no_stale_figure_in_a_new_session():
    log = Claude().prompt().reply(160_000)
    line(told(log, 160_000, 80))
    for path in (log.path, log.path.with_name("s2.jsonl")):
        payload = told(log, None) | {"session_id": "s2", "transcript_path": str(path)}
        assert " 0%  0/200k " in line(payload)


def test_with_no_transcript_it_takes_the_clients_figure():
    log = Claude()
    log.path.unlink()
    assert " 25%  50k/200k " in line(told(log, 50_000, 25))


def test_carrying_on_line_by_line_equals_reading_the_whole(home):
    source = next((LAB / "transcripts" / "claude-auto-compact").rglob("*.jsonl"))
    log, lines = Claude(source.stem), source.read_bytes().splitlines(keepends=True)
    payload = {"session_id": source.stem, "transcript_path": str(log)}
    for start in range(0, len(lines), 25):
        piece = b"".join(lines[start : start + 25])
        log.raw(piece[:-9])  # the last line is half written
        figures(payload)
        log.raw(piece[-9:])
    assert figures(payload) == gauge(log)


def test_it_reads_only_its_own_new_bytes():
    log = Claude().prompt().reply(20_000)
    for index in range(20):
        log.bash(30_000 + index, f"step {index}", prose(100_000))
    assert figures(told(log, 30_019))["used"] == 30_019
    # Were any of this read again, it would be no conversation.
    with log.path.open("r+b") as file:
        file.seek(5_000)
        file.write(b"x" * (log.path.stat().st_size - 10_000))
    assert figures(told(log.reply(40_000), 40_000))["requests_left"]


@pytest.mark.parametrize("damage", ["replaced transcript", "{", '{"path": PATH, "position": 3}'])
def test_a_checkpoint_that_does_not_fit_is_dropped(damage):
    log = Claude().prompt().reply(160_000)
    line(told(log, 160_000))
    if damage == "replaced transcript":
        log.path.unlink()
        log = Claude().prompt("Something else, and longer.").reply(70_000)
    else:
        (saved,) = Path(os.environ["CTXWATCH_HOME"]).rglob("checkpoint.json")
        saved.write_text(damage.replace("PATH", json.dumps(str(log))), encoding="utf-8")
        log.reply(70_000)
    assert figures(told(log, 70_000))["used"] == 70_000
