from playwright.sync_api import expect

from tests.cli.test_spending import SONNET, send
from tests.support.transcripts import Claude


def test_cost_and_rebuilds_show_on_the_run_history_and_compare_pages(fresh, page):
    slow = send(Claude("slow", model=SONNET, start=1_767_600_000).prompt(), 0, 100_000, output=0)
    slow.clock += 1_200
    send(slow, 0, 100_000, output=0)
    send(send(Claude("quick", model=SONNET), 0, 100_000, output=0), 100_000, 0, output=0)
    send(Claude("odd", model="homemade"), 0, 9_000)
    page.goto(fresh.url)

    page.goto(f"{fresh.origin}/history")
    expect(page.get_by_role("row").filter(has_text="slow")).to_contain_text("$0.75")
    expect(page.get_by_role("row").filter(has_text="homemade")).to_contain_text("no price")
    expect(page.get_by_role("row").filter(has_text="quick")).to_be_visible()

    page.goto(f"{fresh.origin}/runs/slow")
    expect(page.get_by_role("region", name="Cache rebuilds")).to_contain_text("Idle for 20 min")
    expect(page.get_by_role("region", name="Costliest items")).to_contain_text("$0.75 of input")
    page.get_by_label("Size items by").select_option("cost")
    expect(page.get_by_text("these items cost $0.75")).to_be_visible()

    page.goto(f"{fresh.origin}/compare?a=slow&b=quick")
    expect(page.locator(".verdict")).to_contain_text("It saved $0.34 on cache misses")
    page.goto(f"{fresh.origin}/compare?a=slow&b=odd")
    expect(page.get_by_role("region", name="Figures of run B")).not_to_contain_text("$")
