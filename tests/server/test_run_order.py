"""The orders of History's list."""

from tests.server.served import serving
from tests.support.command import eventually
from tests.support.transcripts import LONG_AGO, Claude


def test_runs_are_sorted_by_each_column_over_all_pages(home):
    long = Claude("long", start=LONG_AGO).prompt("banana boats need paint")
    long.reply(10_000).reply(90_000).compact(90_000).reply(11_000)
    Claude("dear", start=LONG_AGO + 60, model="claude-opus-4-6").prompt(
        "Cherry trees need water"
    ).reply(80_000, 50_000)
    free = Claude("free", start=LONG_AGO + 120, model="homemade").prompt("Apple pies need sugar")
    free.reply(20_000).reply(30_000)
    with serving(home, "serve") as server:

        def order(query):
            return " ".join(each["run"]["id"] for each in server.get(f"/api/v1/runs?{query}"))

        server.wait_for_sync()
        for query, expected in {
            "sort=title&ascending=1": "free long dear",
            "sort=active&ascending=1": "long dear free",
            "sort=window": "dear free long",
            "sort=peak": "long dear free",
            "sort=peak&limit=1&offset=1": "dear",
            "sort=requests": "long free dear",
            "sort=compactions": "long free dear",
            "sort=cost": "dear long free",
            "sort=cost&ascending=1": "long dear free",  # no price is not the cheapest
        }.items():
            assert order(query) == expected, query
        free.reply(100_000)
        eventually(lambda: order("sort=peak") == "free long dear")
