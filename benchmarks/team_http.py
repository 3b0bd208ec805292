"""Laptops that share over HTTP with two servers on one PostgreSQL, each with an account.

python -m benchmarks.team_http [--agents 200] [--events-per-s 2100] [--seconds 30]

Each agent has a laptop of its own: a token, a connection, and one request at each pause of the
share's thread, with text. The bodies are made beforehand, by the share's own code from a local
store, to leave the cores to the servers. A member's dashboard listens on each server. PostgreSQL
has its default settings, fsync included.
"""

import argparse
import asyncio
import json
import os
import random
import tempfile
import threading
import time
from collections import deque
from contextlib import ExitStack, closing
from pathlib import Path
from statistics import median

from benchmarks.figures import figure
from benchmarks.measure import p95, scratch_environment
from benchmarks.team import EVENTS_PER_CALL, listen, output, start_server, stored_events
from ctxwatch.core import events as ev
from ctxwatch.ingest.share import wire
from ctxwatch.ingest.share.packing import Packer
from ctxwatch.ingest.share.shares import Share
from ctxwatch.ingest.share.thread import SERVER_PAUSE_S
from ctxwatch.ingest.workspace import Workspace
from ctxwatch.store import accounts, runs
from ctxwatch.store.copies import Extent
from ctxwatch.store.opening import Place
from tests.support.services import Postgres, query


def events_of_call(run_id, number, at, choose):
    command, call = f"cat file{number}.py", f"toolu_{run_id}_{number}"
    tokens = 20_000 + 150 * number
    yield ev.Request(f"msg_{call}", at, "claude-sonnet-4-6", tokens, 40, tokens)
    for block, kind, text in (0, ev.TOOL_INPUTS, command), (1, ev.TOOL_RESULTS, output(choose)):
        item = ev.Item(ev.handle_of(run_id, call, block), call, at, kind, len(text), text)
        yield item._replace(label=command, tool="Bash", call_id=call, digest=choose.getrandbits(32))


def deliveries_of(laptop, agent, rounds, calls_per_round):
    """For the run's start and each round: the body, and the tokens of its latest request."""
    run_id, folder, at = f"run-{agent}", f"/made-up/project-{agent % 20}", ev.now()
    packer, choose = Packer(laptop.db, Share(folder, "", 1, 1)), random.Random(agent)
    events, base, calls = [ev.Run(run_id, run_id, "claude-code", at, cwd=folder)], None, 0
    for number in range(rounds + 1):
        first, calls = calls, 1 + int(number * calls_per_round + agent % 2 / 2)
        for call in range(first, calls):
            events += events_of_call(run_id, call, at + 1_000 * number, choose)
        laptop.recorder.write(run_id, events)
        stored, events = runs.get(laptop.db, run_id), []
        parcel = packer.parcel(stored, base, laptop.evidence())
        base = Extent(stored.generation, stored.events, parcel.last_text)
        body = {"folder": folder, "parcels": [wire.parcel_as_json(parcel)]}
        yield json.dumps(body).encode(), 20_000 + 150 * (calls - 1), base


class Laptop:
    """Speaks HTTP by hand: a client library would take as much of the cores as a server does."""

    def __init__(self, port, token, deliveries, unseen):
        self.port, self.token, self.deliveries, self.unseen = port, token, deliveries, unseen
        self.waits = []

    async def connect(self):
        self._reader, self._writer = await asyncio.open_connection("127.0.0.1", self.port)

    async def post(self, body, expected):
        head = f"POST {wire.PREFIX}/deliver HTTP/1.1\r\nHost: 127.0.0.1\r\n"
        head += f"Authorization: Bearer {self.token}\r\nContent-Length: {len(body)}\r\n\r\n"
        self._writer.write(head.encode() + body)
        headers = await self._reader.readuntil(b"\r\n\r\n")
        length = int(headers.lower().partition(b"content-length:")[2].split()[0])
        if json.loads(answer := await self._reader.readexactly(length)) != [[[*expected], None]]:
            raise SystemExit(f"a delivery was not stored: {answer}")

    async def begin(self):
        await self.connect()
        await self.post(self.deliveries[0][0], self.deliveries[0][2])
        self._writer.close()

    async def share(self, began):
        await self.connect()
        for number, (body, tokens, expected) in enumerate(self.deliveries[1:]):
            due = began + number * SERVER_PAUSE_S
            await asyncio.sleep(due - time.monotonic())
            self.unseen.append((tokens, due))
            await self.post(body, expected)
            self.waits.append(time.monotonic() - due)
        self._writer.close()


async def together(jobs):
    await asyncio.gather(*jobs)


def fleet(url, servers, scripts):
    tokens = [os.urandom(24).hex() for _ in scripts]
    with closing(Place(url=url).open()) as db:
        for number, token in enumerate(tokens):
            accounts.add(db, accounts.Account(f"member-{number}", False, ev.now()), token)
    unseen, laptops, delays = [{}, {}], [], []  # by the server that does not record them
    for n, script in enumerate(scripts):
        waiting = unseen[1 - n % 2][f"run-{n}"] = deque()
        laptops.append(Laptop(servers[n % 2][0], tokens[n], script, waiting))
    asyncio.run(together(laptop.begin() for laptop in laptops))
    for n in range(2):
        arguments = [servers[n][0], unseen[n], delays, tokens[n]]
        threading.Thread(target=listen, args=arguments, daemon=True).start()
    time.sleep(3)
    before, began = stored_events(url), time.monotonic()
    cpu = [sum(process.cpu_times()[:2]) for *_, process in servers]
    spread = SERVER_PAUSE_S / len(laptops)
    asyncio.run(together(each.share(began + n * spread) for n, each in enumerate(laptops)))
    took, added = time.monotonic() - began, stored_events(url) - before
    used = sum(sum(s[2].cpu_times()[:2]) - was for s, was in zip(servers, cpu, strict=True))
    waits = [wait for laptop in laptops for wait in laptop.waits]
    while len(delays) < len(waits):
        time.sleep(0.05)
    texts = query(url, "SELECT COUNT(*) FROM texts")[0][0]
    if texts != (before + added) * 2 // EVENTS_PER_CALL:
        raise SystemExit(f"{before + added} events were stored, with {texts} texts")
    print(f"{len(laptops)} agents: {added} events in {took:.1f} s, {added / took:.0f} a second")
    print(f"Until a request is answered: median {median(waits):.2f} s, p95 {p95(waits):.2f} s")
    print(f"To the other dashboard: median {median(delays):.2f} s, p95 {p95(delays):.2f} s")
    print(f"Both servers: {used / took:.0%} of a core, {1e6 * used / added:.0f} µs for an event")
    name = f"Team over HTTP: events stored from {len(laptops)} agents"
    figure(name, added / took, "a second", at_least=2_000)
    figure("Team over HTTP: to the other server's dashboard, p95", p95(delays), "s")


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--agents", type=int, default=200)
    parser.add_argument("--events-per-s", type=int, default=2_100)
    parser.add_argument("--seconds", type=int, default=30)
    options = parser.parse_args()
    calls = options.events_per_s * SERVER_PAUSE_S / options.agents / EVENTS_PER_CALL
    rounds = round(options.seconds / SERVER_PAUSE_S)
    with tempfile.TemporaryDirectory() as scratch, Postgres(durable=True) as postgres:
        home, url = Path(scratch), postgres.new_database()
        own = scratch_environment(home / "laptop", home / "laptop/.claude")
        os.environ.clear()
        os.environ.update(own)
        with Workspace() as laptop:
            scripts = [[*deliveries_of(laptop, n, rounds, calls)] for n in range(options.agents)]
        with ExitStack() as stack:
            fleet(url, [start_server(stack, home / name, url) for name in "ab"], scripts)


if __name__ == "__main__":
    main()
