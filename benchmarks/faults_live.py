"""The campaigns of faults.py in which data keeps arriving: spans, the spool, a share, OpenCode.

Each knows what it has sent, and compares the store with that.
"""

import json
import shutil
import socket
import sqlite3
import subprocess
import sys
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from itertools import count, cycle, islice
from threading import Event

import httpx2

from tests.support import opencode
from tests.support.services import Postgres, free_port, query
from tests.support.spans import Traced, as_json, as_protobuf
from tests.support.transcripts import Claude, prose

TOKEN = "a-made-up-token-of-the-campaign"
CALLS_PER_RUN = 30
REQUESTS = "SELECT runs.id, context_tokens FROM requests JOIN runs ON key = run ORDER BY 1, 2"
EVENTS = "SELECT id, events FROM runs ORDER BY id"
TEXTS = "SELECT runs.id, handle, part, body FROM texts JOIN runs ON runs.key = run"
# It prints how many requests it has handed to the SDK's recorder, and waits to be told to end.
PROGRAM = """
import sys, time
from ctxwatch.core.events import Request, Run, now
from ctxwatch.core.settings import load_settings
from ctxwatch.sdk.recorder import recorder_for

name, recorder = sys.argv[1], recorder_for(load_settings())
recorder.add(name, [Run(name, name, "openai", now())])
for number in range(int(sys.argv[2])):
    recorder.add(name, [Request(str(number), now(), None, 1000 + number, 1)])
    print(number + 1, flush=True)
    time.sleep(0.03)
sys.stdin.read()
"""


def stored(bench, sql=REQUESTS):
    with bench.opened() as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        return sorted(db.execute(sql))


@contextmanager
def meanwhile(*jobs):
    """Runs each job on a thread. The function that it yields sets their event, and waits."""
    with ThreadPoolExecutor(len(jobs)) as pool:
        enough = Event()
        futures = [pool.submit(job, enough) for job in jobs]

        def finish():
            enough.set()
            for each in futures:
                each.result()

        try:
            yield finish
        finally:
            enough.set()


class Senders:
    """Each repeats a request until it is accepted, as an exporter does, and never after that."""

    def __init__(self, bench):
        self.bench, self.port, self.sent, self.failures = bench, free_port(), [], Counter()
        self._names, self.begun = count(), 0
        self.jobs = [self._sender(way) for way in (as_json, as_protobuf, as_protobuf, None)]

    def server(self):
        return self.bench.watcher("serve", CTXWATCH_PORT=str(self.port), CTXWATCH_TOKEN=TOKEN)

    def wait_for_more(self, requests=1):
        before = len(self.sent)
        self.bench.wait_for(lambda: len(self.sent) >= before + requests)

    def stored(self):
        """As `sent`. A request's model is named for its conversation, as a run's id is not."""
        return stored(self.bench, "SELECT model, context_tokens FROM requests")

    def assert_all_stored(self):
        assert self.stored() == sorted(self.sent)
        assert len(stored(self.bench, EVENTS)) == len(dict(self.sent)), "a conversation was split"

    def _sender(self, encode):
        def send(enough):
            with httpx2.Client(trust_env=False, timeout=60) as http:
                while not enough.is_set():
                    self.begun = number = next(self._names)
                    agent = Traced(f"conversation{number}")
                    for tokens in range(1_000, 1_000 + 100 * CALLS_PER_RUN, 100):
                        self._post(http, *self._request(agent, tokens, encode))
                        self.sent.append((agent.conversation, tokens))

        return send

    def _request(self, agent, tokens, encode):
        if not encode:
            report = {"usage": {"input_tokens": tokens}, "id": str(tokens)}
            report |= dict.fromkeys(("model", "conversation"), agent.conversation)
            return "/api/v1/requests", json.dumps(report), "json"
        span = agent.call(tokens, "read", {"page": tokens}, prose(300, tokens))
        span["attributes"]["gen_ai.request.model"] = agent.conversation
        return "/v1/traces", encode([span]), "json" if encode is as_json else "x-protobuf"

    def _post(self, http, path, body, kind):
        headers = {"Authorization": f"Bearer {TOKEN}", "Content-Type": f"application/{kind}"}
        url, deadline = f"http://127.0.0.1:{self.port}{path}", time.monotonic() + 120
        while time.monotonic() < deadline:
            try:
                answer = http.post(url, content=body, headers=headers)
                if answer.status_code == 200:
                    return
                assert answer.status_code == 503, (answer.status_code, answer.text)
                self.failures["503"] += 1
            except httpx2.ConnectError:
                pass
            except httpx2.TransportError:
                self.failures["cut off"] += 1
            time.sleep(0.05)
        raise AssertionError("a request was never accepted")


def span_kills(bench, chance, times=15):
    """Four senders go on while their server is killed again and again."""
    senders = Senders(bench)
    with meanwhile(*senders.jobs) as finish:
        for _ in range(times):
            with senders.server():
                senders.wait_for_more()
                time.sleep(chance.uniform(0, 1))
        with senders.server():
            finish()
    senders.assert_all_stored()
    cut = senders.failures["cut off"]
    return f"{times} kills cut off {cut} requests; all {len(senders.sent)} are stored once"


def fill_up(folder, resize):
    resize(shutil.disk_usage(folder).used + (1 << 20))
    with open(folder / "filler", "ab", buffering=0) as filler, suppress(OSError):
        while True:
            filler.write(bytes(1 << 16))


def span_full_disk(bench, _, times=4):
    """The disk fills under the server. Its senders must be told to try again."""
    senders = Senders(bench)
    with bench.small_disk() as resize:
        with senders.server(), meanwhile(*senders.jobs) as finish:
            for _ in range(times):
                senders.wait_for_more(20)
                enough = senders.failures["503"] + 8
                fill_up(bench.folder, resize)
                bench.wait_for(lambda: senders.failures["503"] >= enough)  # noqa: B023
                resize(1 << 30)
            finish()
        senders.assert_all_stored()
        assert not (bench.folder / "damaged").exists(), "a full disk was taken for damage"
    return f"{senders.failures['503']} answers of 503; all {len(senders.sent)} requests stored once"


def span_damage(bench, chance, times=5):
    """Only the store has these runs, so what was on a damaged page is gone. Nothing else may be."""
    lost, sent = [], 0
    for _ in range(times):
        bench.start_afresh()
        senders = Senders(bench)
        with senders.server(), meanwhile(*senders.jobs) as finish:
            senders.wait_for_more(150)
            with bench.opened() as db:
                db.execute("PRAGMA wal_checkpoint")
            bench.wreck(bench.folder / "store.db", chance)
            bench.run("doctor", check=False)
            begun = senders.begun
            senders.wait_for_more(150)
            finish()
        bench.run("doctor", check=False)
        found = senders.stored()
        later = {f"conversation{n}" for n in range(begun + 1, senders.begun)}
        assert len(set(found)) == len(found), "a request was stored twice"
        missing = set(senders.sent) - set(found)
        assert not [run for run, _ in missing if run in later], "a later conversation is not whole"
        lost.append(len(missing))
        sent += len(senders.sent)
    return f"{times} damaged stores went on taking requests; of {sent}, they lost {lost}"


def _programs(bench, names, requests):
    options = {"env": bench.environment, "stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    command = [sys.executable, "-c", PROGRAM]
    return {
        name: subprocess.Popen([*command, name, str(requests)], stderr=subprocess.PIPE, **options)
        for name in names
    }


def _end(program):
    said = program.communicate()[1].decode()
    assert program.returncode == 0 and "Traceback" not in said, said


def _requests_by_program(bench):
    """Each program's are its first ones, without a gap, and each is there once."""
    found = defaultdict(list)
    for name, tokens in stored(bench):
        found[name].append(tokens)
    assert all(each == [*range(1_000, 1_000 + len(each))] for each in found.values()), "a gap"
    counts = {name: len(each) for name, each in found.items()}
    assert counts == {name: events for name, events in stored(bench, EVENTS) if events}
    return counts


def spool_kills(bench, chance, times=12):
    """Programs record while the store is locked, and half are killed. So are those who deliver."""
    requests, handed = 150, {}
    bench.run("sync")
    with bench.opened() as db:
        db.execute("BEGIN IMMEDIATE")
        programs = _programs(bench, [f"program{n}" for n in range(6)], requests)
        for name, program in list(programs.items())[:3]:
            lines = [program.stdout.readline() for _ in range(chance.randrange(60, requests))]
            program.kill()
            handed[name] = len(lines + program.stdout.readlines())
            program.communicate()
        for name, program in programs.items():
            if name not in handed:
                _end(program)

    def waiting():
        return len(list(bench.folder.glob("spool/*.json")))

    files, kills = waiting(), 0
    while kills < times and (left := waiting()):
        with bench.watcher("sync", may_end=True), bench.watcher("sync", may_end=True):
            while waiting() == left:
                time.sleep(0.002)
        kills += 2 * bool(waiting())
    bench.run("sync")
    counts = _requests_by_program(bench)
    assert not waiting() and all(counts[name] == requests for name in programs.keys() - handed)
    lost = [number - counts.get(name, 0) for name, number in handed.items()]
    delivered = f"{files} files delivered once and in order, through {kills} kills"
    return f"{delivered}; the killed programs lost their last {lost} requests"


def spool_full_disk(bench, _, times=4):
    """Neither the store nor the spool has room, so the programs keep their requests in memory."""
    requests = 100
    with bench.small_disk() as resize:
        bench.run("sync")
        fill_up(bench.folder, resize)
        programs = _programs(bench, [f"program{n}" for n in range(times)], requests)
        for program in programs.values():
            while int(program.stdout.readline()) < requests:
                pass
        resize(1 << 30)
        for program in programs.values():
            _end(program)
        bench.run("sync")
        assert _requests_by_program(bench) == dict.fromkeys(programs, requests)
    return f"{times} programs kept all {times * requests} requests until there was room"


def share_kills(bench, chance, times=15):
    """Sessions grow while the laptop's watcher, the team's server or PostgreSQL is killed."""
    sent, project, port = [], bench.home / "shop", free_port()
    project.mkdir()

    def work(enough):
        for number in count():
            log = Claude(f"session{number}", cwd=str(project), start=time.time()).prompt()
            for tokens in range(1_000, 1_000 + 100 * CALLS_PER_RUN, 100):
                log.bash(tokens, f"cat {tokens}.py", prose(2_000, tokens))
                sent.append((log.session, tokens))
                time.sleep(0.05)
            if enough.is_set():
                return

    with Postgres(durable=True) as postgres, ExitStack() as server, ExitStack() as laptop:
        url = postgres.new_database()
        team = {"CTXWATCH_DATABASE_URL": url, "CTXWATCH_HOME": str(bench.home / "team")}
        team |= {"CTXWATCH_PORT": str(port), "CTXWATCH_TOKEN": TOKEN}
        token = bench.run("user", "add", "ann", **team).stdout.decode().strip()

        def start_server():
            server.enter_context(bench.watcher("serve", **team))
            bench.wait_for(lambda: _is_listening(port))

        def start_laptop():
            laptop.enter_context(bench.watcher("serve"))

        def events():
            return query(url, "SELECT COALESCE(SUM(events), 0) FROM runs")

        start_server()
        address = f"http://127.0.0.1:{port}"
        bench.run("share", address, "--text", "--project", project, CTXWATCH_SHARE_TOKEN=token)
        start_laptop()
        victims = [(laptop.close, start_laptop), (server.close, start_server)]
        victims.append((postgres.kill, postgres.start))
        with meanwhile(work) as finish:
            for kill, start in islice(cycle(victims), times):
                before = events()
                bench.wait_for(lambda: events() != before)  # noqa: B023
                time.sleep(chance.uniform(0, 1.2))
                kill()
                start()
            finish()
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(bench.run, ["sync"] * 4))
        bench.run("sync")
        assert sorted(query(url, REQUESTS)) == sorted(sent)
        for sql in (EVENTS, TEXTS):
            assert sorted(query(url, sql)) == stored(bench, sql)
    return f"{times} kills; the team has all {len(sent)} requests once, with their events and text"


def _is_listening(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
        return True


def opencode_kills(bench, chance, times=15):
    """OpenCode's rows change while watchers are killed. Then its own database is damaged."""
    sent, path = [], opencode.Session("ses_empty").path

    def work(enough):
        with closing(sqlite3.connect(path)) as db:  # held open, as OpenCode does
            db.execute("SELECT 1 FROM session").fetchall()
            for number in count():
                session = opencode.Session(f"ses_{number}")
                session.after_write = lambda: time.sleep(0.01)
                session.prompt("Go on.")
                for tokens in range(1_000, 1_000 + 100 * CALLS_PER_RUN, 100):
                    session.reply(tokens, "Next.", ("bash", {"command": "ls"}, prose(900, tokens)))
                    sent.append((session.id, tokens))
                if enough.is_set():
                    return

    def events():
        with suppress(sqlite3.Error), bench.opened() as db:
            return db.execute(EVENTS).fetchall()

    with meanwhile(work) as finish:
        for _ in range(times):
            before = events()
            with bench.watcher():
                bench.wait_for(lambda: events() not in (None, [], before))  # noqa: B023
                time.sleep(chance.uniform(0, 1))
        finish()
    bench.run("sync")
    requests, texts = stored(bench), stored(bench, TEXTS)
    assert requests == sorted(sent)
    bench.start_afresh()
    bench.run("sync")
    assert texts == stored(bench, TEXTS)
    sound, named = path.read_bytes(), 0
    for _ in range(times):
        path.write_bytes(sound)
        bench.wreck(path, chance)
        bench.start_afresh()
        named += bool(json.loads(bench.run("sync", "--json").stdout)["problems"])
        assert not (bench.folder / "damaged").exists(), "ctxwatch's own store was set aside"
        path.write_bytes(sound)
        bench.run("sync")
        assert stored(bench) == requests, "it did not recover with OpenCode's database"
    killed = f"{times} kills; all {len(sent)} requests stored once, with the text of a fresh sync"
    return f"{killed}; {times} damaged databases, {named} named as problems, all read once restored"


CAMPAIGNS = {
    "span-kills": span_kills,
    "span-full-disk": span_full_disk,
    "span-damage": span_damage,
    "spool-kills": spool_kills,
    "spool-full-disk": spool_full_disk,
    "share-kills": share_kills,
    "opencode": opencode_kills,
}
