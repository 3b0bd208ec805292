"""What benchmarks/soak.py has found."""

from tests.server.served import CTXWATCH, serving
from tests.support.transcripts import Claude, prose

# Only the sweep collects, and it is due at once. The program says when a handoff's lines are freed.
TELLING = """
import gc
from ctxwatch.__main__ import main
from ctxwatch.handoff.pack import Line
from ctxwatch.server import garbage
gc.disable()
garbage._EVERY_S = 0
Line.__del__ = lambda line: print("freed", flush=True)
main()
"""


def test_a_server_frees_the_cycles_that_a_report_leaves(home):
    Claude().prompt().reply(9_000, content=prose(40_000, "The cause is"))
    with serving(home, "serve", program=(CTXWATCH[0], "-c", TELLING)) as served:
        served.wait_for_sync()
        for _ in range(2):
            assert served.get("/api/v1/runs/s1/handoff")["text"]

        assert served.process.expect("freed")
