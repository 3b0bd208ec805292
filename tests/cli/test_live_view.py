"""The live view, in a real terminal."""

import shlex
import subprocess
from itertools import pairwise

import pytest

from tests.agents.programs import require_program
from tests.server.served import CTXWATCH, scratch_environment
from tests.support.command import eventually
from tests.support.transcripts import Claude


@pytest.mark.sqlite_only
def test_it_draws_the_most_urgent_first_and_only_ever_shows_text(home, tmp_path_factory):
    socket = tmp_path_factory.mktemp("t") / "s"
    calm = Claude("calm", cwd="/code/caf\u00e9\x1b]0;title\x07").prompt().reply(20_000)
    busy = Claude("busy").prompt().reply(130_000)
    busy.subagent("a").prompt().reply(9_000)

    def tmux(*arguments):
        command = [require_program("tmux"), "-u", "-S", socket, *arguments]
        env = scratch_environment(home, LANG="C.UTF-8", SHELL="/bin/sh")
        return subprocess.run(command, env=env, capture_output=True).stdout.decode()

    def gauges_with(text):
        def whole_frame():
            screen = tmux("capture-pane", "-p")
            pairs = pairwise(screen.splitlines())  # a run's name is above its gauge
            gauges = [above + line for above, line in pairs if "k / " in line]
            return text in screen and len(gauges) == 3 and gauges

        return eventually(whole_frame)

    tmux("new-session", "-d", "-x", "120", "-y", "30", shlex.join(CTXWATCH))
    try:
        first, child, last = gauges_with("9k / ")
        assert "130k / 200k" in first and "█" in first and "└" in child and "café" in last
        calm.reply(160_000)
        assert "café" in gauges_with("160k / ")[0]
        assert "title" not in tmux("display-message", "-p", "#{pane_title}")
    finally:
        print(tmux("capture-pane", "-p"))
        tmux("kill-server")
