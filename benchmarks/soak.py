"""Keeps a watcher busy for a long time, and samples its memory, threads and open files.

    uv run python -m benchmarks.soak [--minutes 20] [--pause-s 0.2] [--small-caches]

Six clients' sessions grow, compact, end and are followed by new ones. Spans and plain reports
arrive, and a dashboard listens and reads. At the end the store must have every request.
"""

import argparse
import json
import os
import random
import sqlite3
import sys
import tempfile
import threading
import time
from contextlib import closing, suppress
from itertools import count, cycle
from pathlib import Path
from statistics import linear_regression
from urllib.parse import quote

import psutil
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from tests.server.served import CTXWATCH, scratch_environment, serving
from tests.support import opencode
from tests.support.command import eventually
from tests.support.copilot_log import CopilotLog
from tests.support.pi_log import PiLog
from tests.support.spans import Traced, as_json, as_protobuf
from tests.support.transcripts import Claude, Codex, Gemini, Log, iso, prose

CALLS_PER_RUN, COMPACTS_AT = 40, 25
SAMPLE_S = 10
MOST_GROWTH_MB_PER_MINUTE = 0.5  # in the second half
# The caches take long to fill, and until then their growth would hide a leak.
WITH_SMALL_CACHES = """
from importlib import import_module
for module, name in [
    ("sources.discovery", "LIVE_MS"),
    ("store.sqlite", "_ALL_CACHES_BYTES"),
    ("store.sqlite", "_CACHE_KIB"),
    ("store.sqlite", "_SMALL_CACHE_KIB"),
    ("ingest.importer", "_MOST_CACHED"),
    ("ingest.telemetry.groups", "_CACHED_ENTRIES"),
    ("reports.live.cache", "_MOST_KEPT"),
    ("reports.live.cache", "_MOST_IN_REPLAYS"),
]:
    vars(import_module(f"ctxwatch.{module}"))[name] //= 10
import_module("ctxwatch.__main__").main()
"""
PAGES = ("overview", "runs", "alerts", "usage", "tools", "review", "search?q=line", "filters")
PAGES_OF_A_RUN = ("", "/window", "/handoff", "/conversation")


def calls_of(name):
    """For each call of a run: its number, the tokens of its request, its command and its output."""
    for number in range(CALLS_PER_RUN):
        output = prose(random.choice([200, 2_000, 8_000]), f"{name}-{number}")
        yield number, 20_000 + 4_000 * (number % COMPACTS_AT), f"cat file{number}.py", output


# Each of these writes one run, and pauses after each request.


def claude(name, _):
    log = Claude(name).prompt()
    for number, tokens, command, output in calls_of(name):
        if number == COMPACTS_AT:
            log.compact(120_000)
        yield log.bash(tokens, command, output)


def codex(name, _):
    log, total = Codex(name).message("user", "Go on."), 0
    for _, tokens, command, output in calls_of(name):
        total += tokens
        yield log.call("shell", {"command": command}).tokens(tokens, total).result(output)


def gemini(name, _):
    log = Gemini(name).message("prompt", "user", "Go on.")
    for number, tokens, _, output in calls_of(name):
        yield log.message(f"{name}-{number}", "gemini", output, context=tokens)


def pi_or_copilot(kind):
    def write(name, _):
        log = kind(name).prompt()
        for number, tokens, command, output in calls_of(name):
            if number == COMPACTS_AT:
                log.compact()
            yield log.bash(tokens, command, output)

    return write


def open_code(name, _):
    session = opencode.Session(f"ses_{name}")
    session.prompt("Go on.")
    for _, tokens, command, output in calls_of(name):
        session.now = max(session.now, time.time_ns() // 10**6 - 3_000)
        yield session.reply(tokens, "", ("bash", {"command": command}, output))


def spans(name, served):
    agent = Traced(name)
    for number, tokens, command, output in calls_of(name):
        agent.clock = time.time_ns() - 10**9
        span = agent.call(tokens, "bash", {"command": command}, output[:1_000])
        encode, kind = (as_json, "json") if number % 2 else (as_protobuf, "x-protobuf")
        yield post(served, "/v1/traces", encode([span]), kind)


def reports(name, served):
    for _, tokens, _, _ in calls_of(name):
        report = {"model": "gpt-5", "usage": {"input_tokens": tokens}, "conversation": name}
        yield post(served, "/api/v1/requests", json.dumps(report), "json")


WRITERS = (claude, codex, gemini, *map(pi_or_copilot, (PiLog, CopilotLog)), open_code)
WRITERS += (spans, reports)


def post(served, path, body, kind):
    headers = served.bearer | {"Content-Type": f"application/{kind}"}
    served.ask(path, headers, "POST", content=body).raise_for_status()


def one_run_after_another(place, served):
    for number in count():
        yield from WRITERS[place](f"w{place}-run{number}", served)


def reads(served):
    for page, page_of_run in zip(cycle(PAGES), cycle(PAGES_OF_A_RUN)):
        yield served.get(f"/api/v1/{page}")
        run = random.choice(served.get("/api/v1/runs?limit=30"))["run"]["id"]
        yield served.ask(f"/api/v1/runs/{quote(run)}{page_of_run}")


def listen(served):
    """It connects anew now and then, as a page does that is reloaded."""
    address = f"ws://127.0.0.1:{served.port}/api/v1/live"
    options = {"additional_headers": served.bearer, "max_size": None, "proxy": None}
    with suppress(ConnectionClosed, OSError):
        while True:
            with connect(address, **options) as socket:
                for _ in range(100):
                    socket.recv()


def stored(home):
    with closing(sqlite3.connect(home / "ctxwatch" / "store.db")) as db:
        return db.execute("SELECT COUNT(*), COUNT(DISTINCT run) FROM requests").fetchone()


def soak(served, minutes, pause_s):
    """Returns the memory by minute."""
    (server,) = psutil.Process().children()
    writers = cycle([one_run_after_another(place, served) for place in range(len(WRITERS))])
    reader, started, memory, written = reads(served), time.monotonic(), [], 0
    threading.Thread(target=listen, args=[served], daemon=True).start()
    while (elapsed := time.monotonic() - started) < 60 * minutes:
        next(next(writers))
        if (written := written + 1) % len(WRITERS) == 0:
            next(reader)
        if elapsed >= SAMPLE_S * len(memory):
            memory.append((elapsed / 60, server.memory_info().rss / 1e6))
            if len(memory) % 6 == 1:
                held = f"{server.num_threads()} threads, {server.num_fds()} open files"
                print(f"minute {elapsed / 60:2.0f}: {memory[-1][1]:.1f} MB, {held}", flush=True)
        time.sleep(max(0, started + written * pause_s - time.monotonic()))
    load = sum(server.cpu_times()[:2]) / elapsed
    eventually(lambda: stored(served.home)[0] == written)
    print(
        f"All {written:,} requests stored, in {stored(served.home)[1]} runs; {load:.0%} of a core"
    )
    return memory


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--minutes", type=float, default=20)
    parser.add_argument("--pause-s", type=float, default=0.2, help="between two requests")
    parser.add_argument("--small-caches", action="store_true", help="a tenth of their size")
    options = parser.parse_args()
    program = (sys.executable, "-c", WITH_SMALL_CACHES) if options.small_caches else CTXWATCH
    random.seed(1)
    Log.tick = lambda _: iso(time.time())  # the tests' logs have a clock of their own
    with tempfile.TemporaryDirectory() as folder:
        environment = scratch_environment(home := Path(folder))
        os.environ.clear()
        os.environ.update(environment)
        with serving(home, "serve", program=program) as served:
            memory = soak(served, options.minutes, options.pause_s)
    half = memory[len(memory) // 2 :]
    growth = linear_regression(*zip(*half, strict=True)).slope
    print(f"Second half: {half[0][1]:.0f} to {half[-1][1]:.0f} MB, {growth:+.2f} MB a minute")
    return growth > MOST_GROWTH_MB_PER_MINUTE


if __name__ == "__main__":
    sys.exit(main())
