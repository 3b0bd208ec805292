"""A fleet of agents recorded by two servers into one PostgreSQL, and the pages of a full store.

python -m benchmarks.team [--agents 200] [--events-per-s 2100] [--items 2000000]

Each server follows the transcripts of half of the agents. The delay runs from the writing of a
line to the frame that shows it on the other server's dashboard socket. PostgreSQL has its default
settings, fsync included. The yardstick for the pages is `/healthz`, which makes one trivial query.
"""

import argparse
import json
import random
import tempfile
import threading
import time
from collections import defaultdict, deque
from contextlib import ExitStack, closing, suppress
from multiprocessing import get_context
from pathlib import Path
from statistics import median

import msgspec
import psutil
from websockets import ConnectionClosed
from websockets.sync.client import connect

from benchmarks.figures import figure
from benchmarks.measure import CTXWATCH, fetch, first_match, p95, running, scratch_environment
from ctxwatch.core import events as ev
from ctxwatch.core.settings import Settings
from ctxwatch.core.state import State
from ctxwatch.ingest.record import record
from ctxwatch.store.opening import Place
from tests.server.session import Session
from tests.support.services import Postgres, query

TOKEN = "the-benchmarks-own-token"
EVENTS_PER_CALL = 3  # a request, the call and its result
LIVE_S = 30
ITEMS_PER_RUN = 500
PAGE_ROUNDS = 60
_WORDS = [f"word{number}" for number in range(5_000)]


class _Gauge(msgspec.Struct):
    used: int


class _Run(msgspec.Struct):
    id: str


class _Entry(msgspec.Struct):
    run: _Run
    gauge: _Gauge


class _Frame(msgspec.Struct):
    runs: list[_Entry]


def output(choose):
    return " ".join(choose.choices(_WORDS, k=40))


def start_server(stack, home, url):
    folder = home / "transcripts"
    folder.mkdir(parents=True, exist_ok=True)
    environment = scratch_environment(home, home / ".claude")
    environment |= {"CTXWATCH_DATABASE_URL": url, "CTXWATCH_TRANSCRIPTS": str(folder)}
    environment["CTXWATCH_HOST_NAME"] = home.name
    process = stack.enter_context(
        running([*CTXWATCH, "serve"], {**environment, "CTXWATCH_TOKEN": TOKEN})
    )
    return int(first_match(process, r"http://.*:(\d+)/")[1]), folder, psutil.Process(process.pid)


def listen(port, unseen, delays, token=TOKEN):
    """`unseen` holds, by run, the tokens and the time of each request that was written."""
    headers = {"Authorization": f"Bearer {token}"}
    url = f"ws://127.0.0.1:{port}/api/v1/live"
    options = {"additional_headers": headers, "max_size": None, "proxy": None}
    with suppress(ConnectionClosed), connect(url, **options) as socket:
        for frame in socket:
            at = time.monotonic()
            for entry in msgspec.json.decode(frame, type=_Frame).runs:
                written = unseen.get(entry.run.id)
                while written and written[0][0] <= entry.gauge.used:
                    delays.append(at - written.popleft()[1])


def stored_events(url):
    return int(query(url, "SELECT COALESCE(SUM(events), 0) FROM runs")[0][0])


def script_of(session, calls, choose):
    """The tokens and the two lines of each call, made beforehand to leave the cores to ctxwatch."""
    tokens = [20_150 + 150 * number for number in range(calls)]
    with tempfile.TemporaryDirectory() as folder:
        real, session.path = session.path, Path(folder, "draft")
        for number, each in enumerate(tokens):
            session.call(f"cat file{number}.py", each, output(choose))
        lines, session.path = session.path.read_bytes().splitlines(keepends=True), real
    return zip(tokens, lines[::2], lines[1::2], strict=True)


def fleet(url, servers, agents, events_per_s):
    sessions = [Session(servers[n % 2][1], f"project-{n % 20}") for n in range(agents)]
    for session in sessions:
        session.call("git status", 20_000)
    while query(url, "SELECT COUNT(*) FROM requests")[0][0] < agents:
        time.sleep(0.2)
    # By the server that must show them: the one that does not record them.
    unseen = [{each.id: deque() for each in sessions[1 - n :: 2]} for n in range(2)]
    delays, choose, calls = [], random.Random(1), LIVE_S * events_per_s // EVENTS_PER_CALL
    scripts = [script_of(each, calls // agents + 1, choose) for each in sessions]
    listeners = [
        threading.Thread(target=listen, args=[servers[n][0], unseen[n], delays], daemon=True)
        for n in range(2)
    ]
    for listener in listeners:
        listener.start()
    time.sleep(2)
    before, began = stored_events(url), time.monotonic()
    cpu = [sum(process.cpu_times()[:2]) for *_, process in servers]
    for number in range(calls):
        time.sleep(max(0, began + LIVE_S * number / calls - time.monotonic()))
        session, (tokens, *lines) = sessions[number % agents], next(scripts[number % agents])
        unseen[1 - number % agents % 2][session.id].append((tokens, time.monotonic()))
        with session.path.open("ab", buffering=0) as transcript:
            transcript.writelines(lines)
    while (added := stored_events(url) - before) < calls * EVENTS_PER_CALL:
        time.sleep(0.05)
    took = time.monotonic() - began
    shares = [(sum(s[2].cpu_times()[:2]) - was) / took for s, was in zip(servers, cpu, strict=True)]
    while len(delays) < calls:
        time.sleep(0.05)
    if added != calls * EVENTS_PER_CALL:
        raise SystemExit(f"{calls * EVENTS_PER_CALL} events were written, and {added} stored")
    print(f"{agents} agents: {added} events in {took:.1f} s, {added / took:.0f} a second")
    print(f"To the other dashboard: median {median(delays):.2f} s, p95 {p95(delays):.2f} s")
    print(
        f"Each server: {max(shares):.0%} of a core, {servers[0][2].memory_info().rss / 1e6:.0f} MB"
    )
    figure(f"Team: events stored from {agents} agents", added / took, "a second", at_least=2_000)
    figure("Team: to the other server's dashboard, p95", p95(delays), "s", at_most=1)


def old_run(number):
    choose, run_id = random.Random(number), f"old-{number}"
    at = ev.now() - 86_400_000 - 600_000 * number
    yield ev.Run(run_id, run_id, "claude-code", at, cwd=f"/made-up/project-{number % 20}")
    for call in range(ITEMS_PER_RUN // 2):
        at, tokens, command = at + 1_000, 20_000 + 150 * call, f"cat file{call}.py"
        yield ev.Request(f"{run_id}-{call}", at, "claude-sonnet-4-6", tokens, 40, tokens)
        for block, kind, text in (0, ev.TOOL_INPUTS, command), (1, ev.TOOL_RESULTS, output(choose)):
            item = ev.Item(ev.handle_of(run_id, str(call), block), str(call), at, kind, len(text))
            yield item._replace(
                text=text, label=command, tool="Bash", call_id=str(call), digest=hash(text)
            )


def store_old_runs(url, folder, numbers):
    with closing(Place(url=url).open()) as db:
        for number in numbers:
            pairs = ((f"old-{number}", event) for event in old_run(number))
            record(db, Settings(database_url=url), State(folder), pairs)


def fill(url, home, items):
    """Through the write path that every source uses, from two processes."""
    began, numbers = time.monotonic(), range(items // ITEMS_PER_RUN)
    with get_context("spawn").Pool(2) as pool:
        pool.starmap(store_old_runs, [(url, str(home), numbers[n::2]) for n in range(2)])
    took, stored = time.monotonic() - began, query(url, "SELECT COUNT(*) FROM texts")[0][0]
    rate = len(numbers) * ITEMS_PER_RUN * 3 / 2 / took
    print(f"In whole runs, {rate:.0f} events a second. The store holds {stored} items")


def pages(port):
    """While the servers index all that text, and with the fleet's runs still live."""
    times, choose = defaultdict(list), random.Random(2)
    total = json.loads(fetch(port, "/api/v1/overview", TOKEN)[1])["run_count"]
    for _ in range(PAGE_ROUNDS):
        offset = choose.randrange(total)
        took, body = fetch(port, f"/api/v1/runs?limit=25&offset={offset}", TOKEN)
        times["a page of runs"].append(took)
        run = json.loads(body)[0]["run"]["id"]
        for name, path in {
            "a project's runs": f"/api/v1/runs?limit=25&project=project-{offset % 20}",
            "a run": f"/api/v1/runs/{run}",
            "its window": f"/api/v1/runs/{run}/window",
            "live runs": "/api/v1/status",
            "usage by day": "/api/v1/usage",
            "/healthz": "/healthz",
        }.items():
            times[name].append(fetch(port, path, TOKEN)[0])
    for name, each in times.items():
        print(f"  {name:<18} median {median(each):6.1f} ms   p95 {p95(each):6.1f} ms")
    for name in ("a page of runs", "a run"):
        peer = ("`/healthz`", p95(times["/healthz"]))
        figure(f"Team: {name} in the full store, p95", p95(times[name]), "ms", peer, at_most=200)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--agents", type=int, default=200)
    parser.add_argument("--events-per-s", type=int, default=2_100)
    parser.add_argument("--items", type=int, default=2_000_000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, Postgres(durable=True) as postgres:
        home, url = Path(scratch), postgres.new_database()
        with ExitStack() as stack:
            servers = [start_server(stack, home / name, url) for name in "ab"]
            fleet(url, servers, options.agents, options.events_per_s)
        if options.items:
            fill(url, home, options.items)
            with ExitStack() as stack:
                servers = [start_server(stack, home / name, url) for name in "ab"]
                pages(servers[0][0])


if __name__ == "__main__":
    main()
