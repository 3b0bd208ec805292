"""The gauge's figures, and the evidence for window and compaction point."""

import json
import os
from pathlib import Path
from unittest.mock import Mock

import pytest

from ctxwatch.analysis.limits import Evidence
from ctxwatch.analysis.monitor import Monitor
from ctxwatch.clients.self_reported import BudgetRun
from ctxwatch.core.events import Facts, Run
from ctxwatch.core.settings import Settings
from tests.support.command import ctxwatch, gauge
from tests.support.transcripts import LONG_AGO, Claude, Codex, Gemini, prose


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content), encoding="utf-8")


def claude_settings(**settings):
    write(Path(os.environ["CLAUDE_CONFIG_DIR"], "settings.json"), settings)


def limits(run):
    found = gauge(run)
    return found["window"], found["compacts_at"], found["compacts_at_source"]


@pytest.mark.parametrize(
    ("tokens", "status"),
    [(116_899, "ok"), (116_900, "warning"), (150_300, "critical"), (200_000, "overflow")],
)
def test_status_goes_by_the_limit_and_not_by_the_window(tokens, status):
    found = gauge(Claude().reply(tokens - 100, 100, requestedModel="claude-sonnet-4-6"))

    assert (found["status"], found["tokens_left"]) == (status, 167_000 - tokens)


def test_pending_holds_the_output_and_what_came_since():
    found = gauge(Claude().reply(20_000, 500).prompt(prose(30_000)))

    assert (found["used"], found["pending"]) == (20_000, 500 + 30_000 // 3)


@pytest.mark.parametrize("chars_per_token", [2.2, 4])
def test_the_size_of_a_token_is_learned_from_the_run(chars_per_token):
    log, growth = Claude(), round(8_000 / chars_per_token)
    for step in range(10):
        log.reply(20_000 + step * growth, 0, content=[]).prompt(prose(8_000))

    assert gauge(log)["pending"] == pytest.approx(growth, rel=0.02)


def test_a_plain_model_name_with_the_large_variant_in_the_settings():
    log = Claude().reply(150_000)
    assert (gauge(log)["window_source"], gauge(log)["limit_is_guess"]) == ("assumed", True)
    assert "150k / 200k?" in ctxwatch("status").out

    claude_settings(model="opus[1m]")  # another family's
    assert gauge(log)["window"] == 200_000

    claude_settings(model="sonnet[1m]")
    assert [gauge(log)[key] for key in ("percent", "status", "window_source")] == [
        15,
        "ok",
        "configured",
    ]


def test_a_request_that_succeeded_disproves_a_smaller_window(monkeypatch):
    monkeypatch.setenv("CLAUDE_CODE_DISABLE_1M_CONTEXT", "1")
    found = gauge(Claude().reply(260_000))

    assert (found["used"], found["window"], found["status"]) == (260_000, 1_000_000, "ok")
    assert (found["window_source"], found["limit_is_guess"]) == ("inferred", True)


def test_two_requests_in_a_row_above_the_trigger_disprove_it():
    log = Claude().reply(160_000).reply(170_000)
    assert limits(log) == (200_000, 167_000, "default")
    assert limits(log.reply(171_000)) == (200_000, None, "inferred")


def test_percent_is_the_same_with_auto_compaction_on_and_off():
    log = Claude().reply(40_000, 0, content=[])
    assert (gauge(log)["percent"], gauge(log)["tokens_left"]) == (20, 127_000)

    claude_settings(autoCompactEnabled=False)
    assert (gauge(log)["percent"], limits(log)) == (20, (200_000, None, "configured"))
    assert "compacts in" not in ctxwatch("status").out


@pytest.mark.parametrize(("details", "least"), [({"postTokens": 12_000}, 32_000), ({}, 20_000)])
def test_after_a_compaction_the_old_figure_goes_at_once(details, least):
    log = Claude().reply(20_000).reply(160_000).boundary(160_000, **details)

    assert (gauge(log)["used"], gauge(log)["measured"], gauge(log)["status"]) == (
        least,
        False,
        "ok",
    )
    assert (gauge(log.reply(33_000))["used"], gauge(log)["measured"]) == (33_000, True)


def test_a_transcript_that_begins_full_does_not_take_that_for_its_start_up_load():
    found = gauge(Claude().reply(160_000).boundary(160_000, postTokens=12_000))

    assert 12_000 < found["used"] < 60_000


# Each row was observed on Claude Code 2.1.358.
@pytest.mark.parametrize(
    ("model", "settings", "model_window", "compacts_at"),
    [
        ("claude-opus-5-6", {}, 1_000_000, 367_000),
        ("claude-opus-5-6[1m]", {}, 1_000_000, 367_000),
        ("claude-opus-4-6", {}, 200_000, 167_000),
        ("claude-haiku-4-5", {}, 200_000, None),
        ("claude-sonnet-4-6[1m]", {}, 1_000_000, None),
        ("unknown-model", {}, 1_000_000, 967_000),
        ("claude-opus-5-6", {"autoCompactWindow": 300_000}, 1_000_000, 267_000),
        (
            "claude-opus-5-6",
            {"modelSettings": {"claude-opus-5-6": {"autoCompactWindow": 300_000}}},
            1_000_000,
            267_000,
        ),
        ("claude-sonnet-4-5", {"CLAUDE_CODE_AUTO_COMPACT_WINDOW": "120000"}, 200_000, 87_000),
        ("claude-opus-4-6", {"CLAUDE_AUTOCOMPACT_PCT_OVERRIDE": "50"}, 200_000, 90_000),
        ("claude-opus-4-6", {"CLAUDE_AUTOCOMPACT_PCT_OVERRIDE": "99"}, 200_000, 167_000),
        ("claude-opus-5-6", {"CLAUDE_AUTOCOMPACT_PCT_OVERRIDE": "50"}, 1_000_000, 490_000),
        ("claude-opus-5-6", {"CLAUDE_CODE_DISABLE_1M_CONTEXT": "1"}, 200_000, 167_000),
        ("unknown-model", {"CLAUDE_CODE_MAX_CONTEXT_TOKENS": "128000"}, 128_000, 95_000),
        ("claude-opus-4-6", {"CLAUDE_CODE_MAX_OUTPUT_TOKENS": "8000"}, 200_000, 179_000),
        ("claude-opus-4-6", {"DISABLE_AUTO_COMPACT": "1"}, 200_000, None),
    ],
)
def test_claude_codes_own_settings(model, settings, model_window, compacts_at):
    claude_settings(**({"env": settings} if str(*settings).isupper() else settings))
    log = Claude(model=model.removesuffix("[1m]"), version="2.1.358")

    found = gauge(log.reply(30_000, requestedModel=model))
    assert (found["model_window"], found["compacts_at"]) == (model_window, compacts_at)


def test_early_versions_compact_sooner():
    assert limits(Claude(version="2.1.7").reply(30_000)) == (200_000, 155_000, "default")


def test_the_other_clients_settings(home):
    write(home / ".codex" / "config.toml", "model_auto_compact_token_limit = 100000")
    write(home / ".gemini" / "settings.json", '{"model": {"compressionThreshold": 0.25}} // mine')

    assert limits(Codex().tokens(9_000, 9_000)) == (258_400, 100_000, "configured")
    assert limits(Gemini().message("r", "gemini", "", 9_000)) == (1_048_576, 262_144, "configured")


def test_the_price_table_is_the_last_evidence():
    log = Codex().record("turn_context", model="gpt-4o").tokens(9_000, 9_000, window=None)

    assert (gauge(log)["window"], gauge(log)["window_source"]) == (128_000, "listed")


def test_the_users_settings_come_first(home):
    claude_settings(autoCompactWindow=150_000)
    tables = 'window = 300000\n[models."claude-sonnet-*"]\ncompacts_at = "120k"'
    write(home / "ctxwatch" / "config.toml", tables)

    assert limits(Claude().reply(30_000)) == (300_000, 120_000, "settings")


def compacted(session, *sizes, start=LONG_AGO, **options):
    log = Claude(session, start=start, **options)
    for size in sizes:
        log.reply(20_000).reply(size - 1_000).compact(size)
    return log


def test_the_trigger_is_the_lowest_of_the_last_five_compactions():
    compacted("past", 90_000, 124_000, 121_000, 123_000, 126_000, 125_000)
    Claude().reply(30_000)

    assert limits("s1") == (200_000, 121_000, "learned")
    assert not gauge("s1")["limit_is_guess"]


def test_the_nearest_version_and_the_same_model_count():
    compacted("near", 130_000, version="2.1.98")
    compacted("far", 110_000, version="2.1.40", start=LONG_AGO + 1_000)
    compacted("other", 100_000, model="claude-opus-4-6")
    Claude().reply(30_000)

    assert limits("s1") == (200_000, 130_000, "learned")


def test_manual_and_forced_compactions_teach_nothing():
    past = Claude("past").reply(20_000).reply(99_000).compact(100_000, trigger="manual")
    past.reply(109_000).record("system", subtype="api_error").compact(110_000)
    past.reply(198_000).compact(199_000)
    Claude().reply(30_000)

    assert limits("s1") == (200_000, 167_000, "default")


def test_one_projects_own_setting_teaches_the_others_nothing(home):
    override = {"env": {"CLAUDE_AUTOCOMPACT_PCT_OVERRIDE": "30"}}
    write(home / "eager" / ".claude" / "settings.json", override)
    compacted("past", 54_500, cwd=str(home / "eager"))
    Claude().reply(50_000)

    assert limits("s1") == (200_000, 167_000, "default")


def test_older_versions_keep_the_switch_in_their_state_file(home):
    write(home / ".claude.json", {"autoCompactEnabled": False})

    assert limits(Claude().reply(30_000)) == (200_000, None, "configured")


def test_a_limit_chosen_for_a_session_outranks_the_settings():
    monitor = Monitor(Run("r", "r", BudgetRun.name, 1), Evidence(Settings(500_000, 9_000)))
    monitor.feed(Facts(window=10_000))

    assert (monitor.gauge()["window"], monitor.gauge()["tokens_left"]) == (10_000, 10_000)


def test_a_learned_trigger_gives_way_when_it_is_outlived():
    compacted("past", 120_000)
    Claude().reply(125_000).reply(126_000)

    assert limits("s1") == (200_000, 167_000, "default")


def test_the_countdown_needs_history_and_holds_steady_growth():
    log = Claude().reply(100_000).reply(102_000)
    assert gauge(log)["requests_left"] is None

    low, high = gauge(log.reply(104_000).reply(106_000).reply(108_000))["requests_left"]
    assert low <= (167_000 - 108_000) / 2_000 <= high <= 5 * low
    assert f"({low}–{high} requests)" in ctxwatch("status").out


@pytest.mark.parametrize(
    ("platform", "folder"),
    [("linux", "etc/claude-code"), ("darwin", "Library/Application Support/ClaudeCode")],
)
def test_managed_settings_outrank_the_users(home, monkeypatch, platform, folder):
    monkeypatch.setattr("ctxwatch.clients.claude_code.settings.sys", Mock(platform=platform))
    claude_settings(autoCompactWindow=190_000)
    log, managed = Claude().reply(30_000), home / "system" / folder
    for name, tokens in [
        ("managed-settings.json", 150_000),
        ("managed-settings.d/10-all.json", 160_000),
        ("managed-settings.d/20-team.json", 140_000),
    ]:
        write(managed / name, {"autoCompactWindow": tokens})
        assert limits(log) == (tokens, tokens - 33_000, "configured")


def test_geminis_system_settings_come_first_and_its_system_defaults_last(home, monkeypatch):
    monkeypatch.setenv("GEMINI_CLI_SYSTEM_SETTINGS_PATH", str(home / "org" / "settings.json"))
    log = Gemini().message("r", "gemini", "", 9_000)
    for name, share in [
        ("org/system-defaults.json", 0.25),
        (".gemini/settings.json", 0.75),
        ("org/settings.json", 0.125),
    ]:
        write(home / name, {"model": {"compressionThreshold": share}})
        assert limits(log)[1] == 1_048_576 * share
