import pytest

from tests.support.command import ctxwatch, failure, gauge, report
from tests.support.transcripts import Claude


@pytest.fixture
def file(home):
    (home / "ctxwatch").mkdir()
    return home / "ctxwatch" / "config.toml"


def setting(name):
    found = report("config")["settings"][name]
    return found["value"], found["source"]


def test_a_variable_beats_the_file_and_the_file_the_default(monkeypatch):
    log = Claude().reply(100_000)
    assert (setting("warning_percent"), gauge(log)["status"]) == ((70, "default"), "ok")

    ctxwatch("config", "set", "warning_percent", "50%")
    assert (setting("warning_percent"), gauge(log)["status"]) == ((50, "config.toml"), "warning")

    monkeypatch.setenv("CTXWATCH_WARNING_PERCENT", "65")
    assert setting("warning_percent") == (65, "CTXWATCH_WARNING_PERCENT")
    assert ctxwatch("config", "get", "warning-percent").out == "65\n"


def test_an_edit_keeps_comments_and_tables(file):
    text = '# mine\nloop_count = 4  # patient\n\n[models."gpt-*"]\nwindow = 100000\n'
    file.write_text(text, encoding="utf-8")

    ctxwatch("config", "set", "window", "300k")
    assert setting("window") == (300_000, "config.toml")
    ctxwatch("config", "unset", "window")
    assert file.read_text(encoding="utf-8") == text


@pytest.mark.parametrize(
    ("name", "value", "said"),
    [
        ("warning_percent", "90", "must be below critical_percent"),
        ("critical_percent", "70", "must be below critical_percent"),
        ("warning_percent", "0.7", "from 1 to 100"),
        ("window", "nan", "number of tokens"),
        ("loop_count", "2.5", "whole number"),
        ("loop_rule", "any", "same-call or same-tool"),
        ("webhook_url", "file:///etc/passwd", "http://"),
        ("windw", "1", "did you mean window?"),
    ],
)
def test_a_bad_value_is_refused_and_not_saved(name, value, said, file):
    assert said in failure("config", "set", name, value)
    assert not file.exists()


@pytest.mark.parametrize(
    ("text", "said"),
    [("window = ", "line 1"), ("window = true", "window in"), ("colour = 1", "unknown setting")],
)
def test_a_bad_file_stops_every_command_with_its_name(text, said, file):
    file.write_text(text + "\n", encoding="utf-8")

    for command in ("status", "usage", "config"):
        assert said in failure(command)
        assert str(file) in failure(command)


def test_a_bad_file_can_be_mended_with_config(file):
    file.write_text("colour = 1\nloop_count = 0\n", encoding="utf-8")
    ctxwatch("config", "unset", "colour")
    ctxwatch("config", "set", "loop_count", "5")

    assert setting("loop_count") == (5, "config.toml")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_as_windows_saves_it(encoding, file):
    file.write_bytes('loop_rule = "Same-Tool"\r\n\r\nloop_count = 4'.encode(encoding))

    assert (setting("loop_rule")[0], setting("loop_count")[0]) == ("same-tool", 4)


def test_secrets_are_not_listed():
    ctxwatch("config", "set", "webhook_url", "https://me:hunter2@example.com/hook/t0ken")
    ctxwatch("config", "set", "webhook_secret", "s3cret")
    ctxwatch("config", "set", "notify_urls", "slack://t0ken/channel", "ntfy://t0ken")

    listed = ctxwatch("config").out + ctxwatch("config", "--json").out
    assert "example.com" in listed
    assert not any(secret in listed for secret in ("hunter2", "t0ken", "s3cret"))
    assert ctxwatch("config", "get", "webhook_secret", "--no-redact").out == "s3cret\n"
