"""What the Settings page saves, and that alerts then arrive."""

import json

import pytest

from ctxwatch.actions.settings_form import save_form
from ctxwatch.core.files import write_private
from ctxwatch.core.settings import file_text, load_settings, settings_path
from ctxwatch.reports.settings_form import settings_form
from tests.support.command import ctxwatch, failure

# Apprise's own, as it loads its plugins.
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")

SLACK = "slack://T0MADEUP1/B0MADEUP2/madeUpTokenOfNoWorkspace"
SECRETS = {"webhook_url": "http://127.0.0.1/hook", "webhook_secret": "s3cret", "notify_urls": SLACK}


def field(key):
    return next(each for each in settings_form(is_admin=True)["fields"] if each["key"] == key)


@pytest.mark.parametrize("key", SECRETS)
def test_a_secret_goes_only_when_it_is_removed(key):
    assert save_form(SECRETS, []) == {}
    before = load_settings()
    assert SECRETS[key] not in json.dumps(settings_form(is_admin=True))
    assert save_form({key: "  ", "loop_count": "3"}, []) == {}
    assert load_settings() == before
    (saved,) = field(key)["saved"]
    assert save_form({}, [saved["id"]]) == {}
    assert load_settings() == before._replace(**{key: () if key == "notify_urls" else None})


@pytest.mark.parametrize(
    ("key", "text", "error"),
    [
        ("webhook_url", "hooks.example", "Enter an http:// or https:// address."),
        ("notify_urls", "not a url", "Enter an address that begins with its service"),
        ("notify_urls", "nosuch://topic", "Apprise does not understand the address."),
        ("warning_percent", "95", "Warning (95) must be below Critical (90)."),
        ("critical_percent", "50", "Warning (70) must be below Critical (50)."),
        ("warning_percent", "70,5", "Enter a percentage from 1 to 100."),
        ("window", "20,00", "Enter a number of tokens"),
    ],
)
def test_a_mistake_is_named_at_its_field_and_nothing_is_saved(key, text, error):
    save_form(SECRETS, [])
    before = file_text()
    errors = save_form({"loop_count": "9", key: text}, ["webhook_secret"])
    assert list(errors) == [key]
    assert errors[key].startswith(error)
    assert file_text() == before


@pytest.mark.parametrize("text", ["200,000", "200 000", "200\u202f000", " 200k", "200000"])
def test_a_count_is_taken_as_people_write_it(text):
    assert save_form({"window": text}, []) == {}
    assert (load_settings().window, field("window")["text"]) == (200_000, "200,000")


def test_the_form_opens_on_a_mistaken_file_and_mends_it():
    write_private(settings_path(), 'warning_percent = 99\nnotify_urls = ["not", "a"]\n')
    assert settings_path() in failure("runs")
    assert len(settings_form(is_admin=True)["mistakes"]) == 1
    junk = field("notify_urls")["saved"][0]["id"]
    assert save_form({"warning_percent": "60"}, [junk]) == {}
    assert (load_settings().warning_percent, load_settings().notify_urls) == (60, ("a",))
    assert "begins with its service" in failure("config", "set", "notify_urls", "not a url")


def test_slack_and_ntfy_are_added_one_by_one_and_both_get_the_alert(webhook, monkeypatch):
    monkeypatch.delenv("CTXWATCH_WEBHOOK_URL")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    # Slack's host is no part of its address.
    monkeypatch.setattr("apprise.plugins.slack.NotifySlack.webhook_url", webhook.url)
    webhook.body = b"ok"
    for address in (SLACK, f"ntfy://127.0.0.1:{webhook.server_port}/my-agents?mode=private"):
        assert save_form({"notify_urls": address}, []) == {}
    assert [each["shown"] for each in field("notify_urls")["saved"]] == [
        "slack://…pace",
        "ntfy://…ents",
    ]
    ctxwatch("config", "test-alert")
    slack, ntfy = webhook.taken
    assert "is filling up" in slack["attachments"][0]["title"]
    assert ntfy["topic"] == "my-agents"
    assert "120k tokens in use" in ntfy["message"]
