"""A mistake in the settings costs hooks and the status line that one setting, and no more."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctxwatch.core.settings import Settings, settings_despite_mistakes
from tests.hooks.calls import WINDOW, after_compaction, hook, logged_errors, payload_of, run
from tests.server.served import SECRET
from tests.support.command import ctxwatch, failure
from tests.support.transcripts import Claude

# Each with what `doctor` and other commands call it.
MISTAKES = {
    'loop_count = "many"': "loop_count",
    "loop_cuont = 4": "did you mean loop_count",
    "loop_count =": "line 2",
    "loop_count 4": "line 2",
    "loop_count: 4": "line 2",
    "loop_rule = same-tool": "line 2",
    'loop_rule = "same-tool': "line 2",
    "loop_rule = “same-tool”": "line 2",
    'loop_rule = """same-tool': "not valid TOML",
    "hook_loop = False": "line 2",
    'transcripts = ["/logs"': "not valid TOML",
    'transcripts = ["C:\\Users"]': "line 2",
    "compacts_at = 100000": "line 2",
    "critical_percent = 10": "must be below critical_percent",
    'redact_patterns = ["("]': "not valid RE2",
    'redact_patterns = ["x*"]': "matches the empty string",
    "models = 3": "models",
    "<<<<<<< HEAD": "line 2",
}


def configure(home, text):
    path = home / "ctxwatch" / "config.toml"
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())


def status_line(log, *arguments, **variables):
    payload = payload_of(log, "Status", **WINDOW)
    return run(["statusline", *arguments], payload, NO_COLOR="1", **variables).strip()


def faults():
    checks = json.loads(ctxwatch("doctor", "--json").out)["checks"]
    return [check["finding"] for check in checks if check["status"] == "fault"]


def changed_settings():
    """Apart from those that every test is given."""
    usual = Settings(port=0, open_browser=False, desktop_notifications=False)._asdict()
    settings, mistakes = settings_despite_mistakes()
    assert mistakes
    return {key: value for key, value in settings._asdict().items() if value != usual[key]}


@pytest.mark.parametrize(("line", "named"), MISTAKES.items())
def test_the_lines_around_a_mistake_apply(home, line, named):
    configure(home, f"compacts_at = 100000\n{line}\nwarning_percent = 40\n")
    log = Claude().prompt().reply(50_000)
    assert "filling up: 50k tokens left" in hook(log, **WINDOW).to_user
    assert status_line(log).endswith("compacts in 50k  mistake in config.toml")
    assert named in failure("status")
    assert named in faults()[0]


def test_a_bad_variable_gives_way_to_the_file(home):
    configure(home, "compacts_at = 100000")
    log = Claude().prompt().reply(50_000)
    line = status_line(log, CTXWATCH_COMPACTS_AT="soon", COLUMNS="120")
    assert line.endswith("compacts in 50k  mistake in CTXWATCH_COMPACTS_AT: ctxwatch doctor")
    assert "CTXWATCH_COMPACTS_AT must be" in logged_errors()[0]


def test_a_file_that_cannot_be_read_leaves_the_variables(home):
    (home / "ctxwatch" / "config.toml").mkdir(parents=True)
    line = status_line(Claude().prompt().reply(50_000), CTXWATCH_COMPACTS_AT="100k")
    assert line.endswith("compacts in 50k  mistake in config.toml")
    assert "cannot read" in faults()[0]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("# Zoé\nloop_count = 5".encode("latin-1"), {"loop_count": 5}),
        ("loop_count = 4\r\nloop_count = 5\r\n", {"loop_count": 5}),
        ("window = 50000\ncompacts_at = 60000", {"window": 50_000}),
        ("warning_percent = 99\ncritical_percent = 95", {"critical_percent": 95}),
        ("warning_percent = 95\ncritical_percent = 20", {}),
        ('loop_count = 5\n[models."a"\nwindow = 9000', {"loop_count": 5}),
        ('loop_count = 5\nmodels."a"]\nwindow = 9000', {"loop_count": 5}),
        (
            '[models."a"\nwindow = 9000\n[models."b"]\nwindow = 8000\ncompacts_at = ?',
            {"models": (("b", {"window": 8_000}),)},
        ),
        ('[models."a"]\nwindow = 9000\nhook_loop = false', {"models": (("a", {"window": 9_000}),)}),
        ('redact_patterns = ["a+", "(", 3, "b+"]', {"redact_patterns": ("a+", "b+")}),
        (
            'redact_patterns = [\n  "a+"\n  "id-\\d+",\n  \'k=[b]\', # c\n  "d.e"]\nloop_count = 5',
            {"redact_patterns": ("a+", "k=[b]", "d.e"), "loop_count": 5},
        ),
        (
            "oops\nredact_patterns = '''\nkey=\\w+\n[a-c]{9}\n'''\nloop_count = 5",
            {"redact_patterns": ("key=\\w+", "[a-c]{9}"), "loop_count": 5},
        ),
    ],
)
def test_what_is_kept(home, text, expected):
    configure(home, text)
    assert changed_settings() == expected


@given(st.text(max_size=40).filter(lambda line: line.isprintable()), st.integers(0, 2))
def test_no_line_but_a_header_affects_another(home, line, place):
    lines = ["loop_count = 5", "hook_loop = false"]
    lines.insert(place, line)
    configure(home, "\n".join(lines))
    settings, _ = settings_despite_mistakes()
    if not line.lstrip().startswith("["):
        assert (settings.loop_count, settings.hook_loop) == (5, False)


@pytest.mark.parametrize("bad", ['"(",', '"id-\\d+",'])
def test_a_bad_pattern_leaves_the_note_redacted_by_all_others(home, bad):
    configure(home, f'redact_patterns = [\n{bad}\n"ACME-[0-9]+",\n]')
    log = Claude().prompt(f"Always deploy with {SECRET} as ACME-4711 on Fridays.").reply(90_000)
    note = after_compaction(log.compact(90_000))
    assert "Always deploy with [REDACTED] as [REDACTED] on Fridays." in note


@pytest.mark.parametrize("columns", [20, 30, 45, 60, 80, 200])
def test_the_status_line_says_so_at_any_width(home, columns):
    configure(home, "windw = 1")
    line = status_line(Claude().prompt().reply(50_000), COLUMNS=str(columns))
    assert "25%" in line and "config" in line and len(line) <= columns


def test_a_status_line_of_ones_own_finds_it_in_the_note(home):
    configure(home, "windw = 1")
    gauge = json.loads(status_line(Claude().prompt().reply(50_000), "--json"))
    assert gauge["used"] == 50_000 and "mistake in config.toml" in gauge["note"]


def test_doctor_names_each_mistake_once(home):
    configure(home, 'windw = 1\nloop_count = "many"')
    status_line(Claude().prompt().reply(50_000))
    printed = ctxwatch("doctor", "--json").out
    assert (printed.count("windw"), printed.count("'many'")) == (1, 1)


def test_the_cached_settings_follow_each_edit_and_hold_no_secret(home):
    log, cache = Claude().prompt().reply(40_000), home / "ctxwatch" / "state" / "settings.json"
    for percent, status in ((10, "warning"), (10, "warning"), (80, "ok"), (10, "warning")):
        configure(home, f'warning_percent = {percent}\nwebhook_secret = "okapi-okapi"\n')
        assert json.loads(status_line(log, "--json"))["status"] == status
        assert "okapi" not in cache.read_text(encoding="utf-8")
    cache.write_text("[", encoding="utf-8")
    assert json.loads(status_line(log, "--json"))["status"] == "warning"

    configure(home, 'webhook_url = "no address"\n')
    assert ["mistake" in status_line(log) for _ in range(2)] == [True, True]
