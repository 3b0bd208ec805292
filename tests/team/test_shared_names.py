"""A run's title and branch are text, and go to a team only with the rest of it."""

import time

import pytest

from tests.support.command import report
from tests.support.services import everything_in
from tests.support.transcripts import Claude


@pytest.mark.parametrize("options", [(), ("--text",)])
def test_names_go_only_with_all_of_a_runs_text(url, options):
    earlier = Claude("earlier", gitBranch="zebrafish").prompt("Feed the zebrafish.").reply(900)
    report("share", url, "--project", "/code/shop", *options)
    earlier.clock = time.time()
    earlier.reply(1_000).write({"type": "ai-title", "aiTitle": "Zebrafish food"})
    later = Claude("later", start=time.time(), gitBranch="quokka").prompt().reply(900)
    later.write({"type": "ai-title", "aiTitle": "Okapi food"})
    report("sync")

    held = everything_in(url).lower()
    assert "earlier" in held and "zebrafish" not in held
    assert ("okapi" in held, "quokka" in held) == (bool(options),) * 2
