"""The Settings page. What a form saves is tested in alerts/test_settings_form.py."""

import re
from pathlib import Path

from playwright.sync_api import expect

from tests.web.test_pages import visit


def test_settings_are_refused_at_their_field_and_nothing_is_lost(page, fresh, webhook):
    def saved(key):
        return fresh.command("config", "--no-redact")["settings"][key]["value"]

    def save(label, text, outcome="Saved."):
        page.get_by_label(label, exact=True).fill(text)
        page.get_by_role("button", name="Save").press("Enter")
        expect(page.get_by_text(outcome)).to_be_visible()

    visit(page, fresh, "/settings")
    expect(page.get_by_label("Desktop notifications")).to_be_disabled()
    save("Webhook", webhook.url)
    expect(page.get_by_role("button", name="Save")).to_be_focused()
    save("Webhook", "nonsense", "Nothing was saved")
    box = page.get_by_label("Webhook", exact=True)
    expect(box).to_be_focused()
    expect(box).to_have_accessible_description(
        "Each alert is posted here as JSON. Enter an http:// or https:// address."
    )
    box.fill("")
    page.get_by_label("Context window").fill("200,000")
    page.get_by_role("link", name="Tools").click()
    expect(page.get_by_role("heading", name="Tools", exact=True)).to_be_visible()
    page.go_back()
    expect(page.get_by_label("Context window")).to_have_value("200,000")
    topics = [f"ntfy://127.0.0.1:{webhook.server_port}/{n}?mode=private" for n in ("desk", "home")]
    for topic in topics:
        save("Slack, ntfy and others", topic)
    page.get_by_role("button", name="Send a test alert").click()
    expect(page.get_by_text("ntfy://…home: sent")).to_be_visible()
    assert [body.get("topic") for body in webhook.taken] == [None, "desk", "home"]

    page.get_by_role("button", name="Remove ntfy://…desk").press("Enter")
    expect(page.get_by_role("button", name="Keep ntfy://…desk")).to_be_focused()
    save("Warning", "60")
    assert [saved(key) for key in ("webhook_url", "window", "notify_urls")] == [
        webhook.url,
        200_000,
        topics[1:],
    ]

    file = Path(fresh.command("config")["path"])
    file.write_text("warning_percent = 99\n", "utf-8")
    mistake = page.get_by_text("must be below critical_percent")
    expect(mistake).to_have_text([re.compile(re.escape(str(file)))])
    save("Warning", "65")
    expect(mistake).to_have_count(0)
