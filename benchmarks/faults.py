"""Maltreats real ctxwatch processes, and compares the store with one that was left in peace.

    uv run python benchmarks/faults.py [CAMPAIGN ...] [--times N]

For Linux. The full disk is a small tmpfs, mounted in a namespace of its own with `unshare`.
"""

import argparse
import hashlib
import json
import os
import random
import shutil
import signal
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from measure import CTXWATCH, scratch_environment

sys.path.insert(0, str(Path(__file__).parents[1]))
import faults_live

from tests.support import opencode
from tests.support.copilot_log import CopilotLog
from tests.support.pi_log import PiLog
from tests.support.transcripts import LONG_AGO, prose

HERE = Path(__file__).parent
LAB = HERE.parent / "tests" / "fixtures" / "lab" / "transcripts"
PAGE_BYTES = 4_096
PATIENCE_S = 120
ORPHANS_END_WITHIN_S = 5
# As a share of a whole sync, by the stage to come, so that the short stages get their kills too.
KILL_WITHIN = {"numbers": 0.15, "text": 0.15, "index": 1}
OF_RUN = "JOIN runs ON runs.key = run WHERE source IS NOT NULL"
# All that does not depend on the order in which transcripts were read.
CONTENTS = {
    "runs": """SELECT id, session_id, parent_id, client, project, label, source, started_at,
        updated_at, events FROM runs WHERE source IS NOT NULL ORDER BY id""",
    "events": f"""SELECT runs.id, each.value FROM events, json_each(batch) AS each {OF_RUN}
        ORDER BY runs.id, seq, each.key""",
    "requests": f"""SELECT runs.id, requests.id, at, model, context_tokens, output_tokens,
        input_tokens, cache_creation_tokens, cache_read_tokens FROM requests {OF_RUN}
        ORDER BY 1, 2""",
    "texts": f"SELECT runs.id, handle, part, kind, at, body FROM texts {OF_RUN} ORDER BY 1, 2, 3",
    # The moment of an old run's warning depends on which compactions are known by then.
    "alerts": f"""SELECT runs.id, kind, episode, IIF(kind IN ('warning', 'critical'), NULL, at)
        FROM alerts {OF_RUN} ORDER BY 1, 2, 3""",
    "sources": "SELECT path, stamp, read_bytes, text_bytes, problems FROM sources ORDER BY path",
    "index": f"""SELECT runs.id, handle, part, chars FROM other.items
        JOIN texts ON texts.key = text {OF_RUN} ORDER BY 1, 2, 3""",
}
WRITER = """
import sys
from ctxwatch.core.events import Request, Run, now
from ctxwatch.ingest.record import record
from ctxwatch.ingest.workspace import Workspace

name = sys.argv[1]
with Workspace() as w:
    record(w.db, w.settings, w.state, [(name, Run(name, name, "openai", now()))])
    for number in range(int(sys.argv[2])):
        record(w.db, w.settings, w.state, [(name, Request(str(number), now(), None, 1000, 1))])
"""


class Bench:
    """A scratch HOME, which is also this process's, and the means to run ctxwatch in it."""

    def __init__(self, home):
        self.home, self.folder = home, home / "ctxwatch"
        self.environment = scratch_environment(home, home / ".claude")
        os.environ.clear()
        os.environ.update(self.environment)

    def make_history(self, size_mb):
        """And note what an undisturbed `sync` makes of it."""
        claude = self.home / ".claude"
        make = [sys.executable, HERE / "make_transcripts.py", claude, "--files", "20"]
        made = subprocess.run([*make, "--size-mb", str(size_mb)], capture_output=True, check=True)
        totals = json.loads(made.stdout)["totals"]
        self.run("sync")
        spent = json.loads(self.run("usage", "--json").stdout)["totals"]
        assert spent["output_tokens"] == totals["output_tokens"], "the clean store is wrong"
        self.environment["CTXWATCH_TRANSCRIPTS"] = str(LAB)  # three clients, and subagents
        for number in range(3):
            pi, copilot = (
                PiLog(f"p{number}", start=LONG_AGO),
                CopilotLog(f"c{number}", start=LONG_AGO),
            )
            session = opencode.Session(f"ses_{number}")
            for tokens in range(10_000, 40_000, 1_000):
                pi.bash(tokens, "ls", output := prose(3_000, tokens))
                copilot.bash(tokens, "ls", output)
                session.reply(tokens, "", ("bash", {"command": "ls"}, output))
        self.start_afresh()
        self.run("sync")
        self.clean, self.clean_extent = self.contents(), self.extent()

    def run(self, *arguments, check=True, **variables):
        environment = self.environment | variables
        done = subprocess.run([*CTXWATCH, *arguments], env=environment, capture_output=True)
        assert not (check and done.returncode) and b"Traceback" not in done.stderr, done
        return done

    def start_afresh(self):
        shutil.rmtree(self.folder, ignore_errors=True)

    @contextmanager
    def watcher(self, *arguments, may_end=False, **variables):
        """It is killed at the end, and must leave no process. `self.said` is what it printed."""
        with tempfile.TemporaryFile() as log:
            options = {"env": self.environment | variables, "stdout": log, "stderr": log}
            process = subprocess.Popen([*CTXWATCH, *arguments], process_group=0, **options)
            try:
                yield process
            finally:
                self.had_children = len(_group_of(process)) > 1
                process.send_signal(signal.SIGKILL)
                process.wait()
                try:
                    self.wait_for(lambda: not _group_of(process), ORPHANS_END_WITHIN_S)
                finally:
                    for orphan in _group_of(process):
                        os.kill(orphan, signal.SIGKILL)
                log.seek(0)
                self.said = log.read().decode()
                is_fine = process.returncode in (-signal.SIGKILL, *[0] * may_end)
                assert is_fine and "Traceback" not in self.said, (process.returncode, self.said)

    @contextmanager
    def small_disk(self):
        """The data folder is a tmpfs meanwhile. It yields the function that sets its size."""

        def resize(size):
            subprocess.run(["mount", "-o", f"remount,size={size}", self.folder], check=True)

        self.start_afresh()
        self.folder.mkdir()
        subprocess.run(["mount", "-t", "tmpfs", "tmpfs", self.folder], check=True)
        try:
            yield resize
        finally:
            subprocess.run(["umount", "--lazy", self.folder], check=True)

    @staticmethod
    def wreck(path, chance):
        pages = path.stat().st_size // PAGE_BYTES
        page = chance.choice([0, chance.randrange(1, 30), chance.randrange(pages)])
        if chance.random() < 0.2:
            os.truncate(path, page * PAGE_BYTES + 100)
            return
        with path.open("r+b") as file:
            file.seek(page * PAGE_BYTES)
            size = PAGE_BYTES * chance.choice([1, 1, 50])
            file.write(chance.choice([bytes, chance.randbytes])(size))

    @contextmanager
    def opened(self, folder=None):
        folder = folder or self.folder
        with closing(sqlite3.connect(f"file:{folder}/store.db?mode=rw", uri=True)) as db:
            with suppress(sqlite3.OperationalError):
                db.execute("ATTACH ? AS other", [f"file:{folder}/index.db?mode=rw"])
            yield db

    def contents(self):
        with self.opened() as db:
            assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
            return {
                name: hashlib.sha256(repr(db.execute(query).fetchall()).encode()).hexdigest()
                for name, query in CONTENTS.items()
            }

    def extent(self, folder=None):
        """Bytes read for numbers, bytes read for text, and items indexed."""
        found = [0, 0, 0]
        with suppress(sqlite3.Error), self.opened(folder) as db:
            query = "SELECT TOTAL(read_bytes), TOTAL(text_bytes) FROM sources"
            found[:2] = db.execute(query).fetchone()
            query = f"SELECT COUNT(*) FROM other.items JOIN texts ON texts.key = text {OF_RUN}"
            found[2:] = db.execute(query).fetchone()
        return found

    def stage_left_at(self):
        """From a copy, so that the next watcher meets the files just as the kill left them."""
        with tempfile.TemporaryDirectory() as copy:
            if self.folder.exists():
                shutil.copytree(self.folder, copy, dirs_exist_ok=True)
            extent = self.extent(copy)
        stages = zip(("numbers", "text", "index"), extent, self.clean_extent, strict=True)
        return next((stage for stage, done, whole in stages if done < whole), None)

    def wait_for(self, condition, within_s=PATIENCE_S):
        deadline = time.monotonic() + within_s
        while not condition():
            assert time.monotonic() < deadline, "it never came to pass"
            time.sleep(0.05)

    def wait_until_done(self):
        self.wait_for(lambda: self.extent() == self.clean_extent)

    def alerts(self):
        """The moment of each, by its run, kind and episode."""
        with self.opened() as db:
            query = f"SELECT runs.id, kind, episode, at FROM alerts {OF_RUN}"
            return {row[:3]: row[3] for row in db.execute(query)}

    def assert_clean(self, but=None):
        found = self.contents()
        differing = [name for name in found if name != but and found[name] != self.clean[name]]
        assert not differing, differing


def kills(bench, chance, times=200):
    """Each watcher takes over from the last. A kill counts if it left work undone."""
    bench.start_afresh()
    with bench.watcher():
        bench.wait_for(bench.folder.exists)
        started = time.monotonic()
        bench.wait_until_done()
        whole_s = time.monotonic() - started
    stages, stores = Counter(), 0
    while stages.total() < times:
        bench.start_afresh()
        stage = "numbers"
        while stages.total() < times:
            opened = bench.folder / "store.db-shm"
            before = opened.exists() and opened.stat().st_mtime_ns
            with bench.watcher():
                bench.wait_for(lambda: opened.exists() and opened.stat().st_mtime_ns != before)  # noqa: B023
                time.sleep(chance.uniform(0, whole_s * KILL_WITHIN[stage]))
            if not (stage := bench.stage_left_at()):
                break
            stages[stage] += 1
        else:
            with bench.watcher():
                bench.wait_until_done()
        bench.assert_clean()
        assert not (bench.folder / "damaged").exists(), "a kill was taken for damage"
        stores += 1
    return f"{times} kills, with these left to do: {dict(stages)}; all {stores} stores equal"


def sync_kills(bench, chance, times=20):
    """A first `sync` is killed, and the next one finishes its work."""
    bench.start_afresh()
    started = time.monotonic()
    bench.run("sync")
    whole_s, stages, with_children = time.monotonic() - started, Counter(), 0
    while stages.total() < times:
        bench.start_afresh()
        with bench.watcher("sync", may_end=True):
            bench.wait_for(bench.folder.exists)
            time.sleep(whole_s * chance.random() ** 2)  # mostly early, while it has its children
        if stage := bench.stage_left_at():
            stages[stage] += 1
            with_children += bench.had_children
            bench.run("sync")
            bench.assert_clean()
    bench.start_afresh()
    with bench.watcher("sync", may_end=True) as process:
        bench.wait_for(lambda: bench.extent()[0] > bench.clean_extent[0] / 4)
        child = min(set(_group_of(process)) - {process.pid})
        os.kill(child, signal.SIGKILL)
        process.wait()
    bench.assert_clean()
    killed = f"{times} kills, {with_children} of them with child processes, which ended"
    return f"{killed}; left to do: {dict(stages)}; all stores equal, also if a child was killed"


def writers(bench, _, times=16):
    """So many syncs on a new store, and then so many programs that record at once."""
    requests = 200
    bench.start_afresh()
    for commands in (
        [[*CTXWATCH, "sync"]] * times,
        [[sys.executable, "-c", WRITER, f"writer{n}", str(requests)] for n in range(times)],
    ):
        options = {"env": bench.environment, "stdout": subprocess.DEVNULL}
        processes = [subprocess.Popen(command, **options) for command in commands]
        assert [process.wait() for process in processes] == [0] * times
    bench.assert_clean()
    with bench.opened() as db:
        query = "SELECT COUNT(*) FROM requests JOIN runs ON key = run WHERE source IS NULL"
        assert db.execute(query).fetchone() == (times * requests,)
    return f"{times} syncs at once gave an equal store; {times} recorders kept all their requests"


def full_disk(bench, chance, times=10):
    """The disk fills at a random point, under a command and then under the watcher."""
    needed = sum(path.stat().st_size for path in bench.folder.glob("*.db"))
    messages, told = Counter(), 0
    with bench.small_disk() as resize:
        for trial in range(times):
            for path in bench.folder.iterdir():
                shutil.rmtree(path) if path.is_dir() else path.unlink()
            resize(size := chance.randrange(8_192, needed if trial else 16_384))
            failed = bench.run("sync", check=False)
            (line,) = failed.stderr.decode().splitlines()
            assert failed.returncode == 1
            messages[line.rpartition(": ")[2]] += 1
            resize(size + (1 << 20))  # enough for the watcher to start
            with bench.watcher():
                time.sleep(3)
                resize(10 * needed)
                bench.wait_until_done()
            told += "disk" in bench.said
            bench.assert_clean()
            assert not (bench.folder / "damaged").exists(), "a full disk was taken for damage"
    said = f"`sync` said {dict(messages)}, and the watcher told of it {told} times"
    return f"{times} full disks, all equal once there was room; {said}"


def damage(bench, chance, times=40):
    """Under a running watcher, while four commands go for the store at once."""
    bench.start_afresh()
    bench.run("sync")
    sound = shutil.copytree(bench.folder, bench.home / "sound")
    first = bench.alerts()
    # Learned compaction points outlive the store, so lost alerts come back judged by all of them.
    for path in bench.folder.glob("*.db*"):
        path.unlink()
    bench.run("sync")
    with_hindsight = bench.alerts()
    rebuilds, rejudged = 0, 0
    for _ in range(times):
        bench.start_afresh()
        shutil.copytree(sound, bench.folder)
        path = bench.folder / chance.choice(["store.db"] * 3 + ["index.db"])
        with bench.watcher():
            time.sleep(chance.uniform(0, 2))
            bench.wreck(path, chance)
            commands = [["sync"], ["doctor"], ["usage"], ["search", "the", "--all-projects"]]
            pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
            processes = [
                subprocess.Popen([*CTXWATCH, *command], env=bench.environment, **pipes)
                for command in commands
            ]
            for process in processes:
                said = process.communicate()[0].decode()
                assert process.returncode == 0, (process.args, said)
            bench.wait_until_done()
        bench.assert_clean(but="alerts")
        if (alerts := bench.alerts()) != first:
            assert alerts.keys() >= with_hindsight.keys(), "an alert is missing"
            assert alerts.items() <= first.items() | with_hindsight.items(), "an alert is wrong"
            rejudged += 1
        kept = list(bench.folder.glob("damaged/*/*.db"))
        assert [each.name for each in kept] in ([], [path.name]), kept
        rebuilds += len(kept)
    rebuilt = f"{times} files damaged, {rebuilds} rebuilt once and kept"
    return f"{rebuilt}; all stores equal, {rejudged} of them with alerts judged anew"


def _group_of(process):
    """The ids of the living processes in the group that it began."""
    found = []
    for path in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            state, _, group = path.read_bytes().rpartition(b")")[2].split()[:3]
            found += [int(path.parent.name)] * (state != b"Z" and int(group) == process.pid)
    return found


ON_HISTORY = {"kills": kills, "sync-kills": sync_kills, "writers": writers}
ON_HISTORY |= {"full-disk": full_disk, "damage": damage}
CAMPAIGNS = ON_HISTORY | faults_live.CAMPAIGNS


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("campaigns", nargs="*", help=", ".join(CAMPAIGNS))
    parser.add_argument("--times", type=int)
    parser.add_argument("--size-mb", type=float, default=70, help="from 68 on, `sync` has children")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--unshared", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    names = options.campaigns or list(CAMPAIGNS)
    times = [options.times] if options.times else []
    for name in names:
        if name.endswith("full-disk") and not options.unshared:
            again = [sys.executable, __file__, name, "--unshared", f"--seed={options.seed}"]
            again += [f"--size-mb={options.size_mb}", *(f"--times={each}" for each in times)]
            subprocess.run(["unshare", "--map-root-user", "--mount", *again], check=True)
            continue
        with tempfile.TemporaryDirectory() as home:
            bench = Bench(Path(home))
            if name in ON_HISTORY:
                bench.make_history(options.size_mb)
            outcome = CAMPAIGNS[name](bench, random.Random(options.seed), *times)
            print(f"{name}: {outcome}", flush=True)


if __name__ == "__main__":
    main()
