"""The costs that grow with the number of runs: a first sync of tiny ones, and a watcher's writes.

python -m benchmarks.many_runs [--seconds 60]

For Linux, whose kernel counts the bytes that a process sends to the disk.
"""

import argparse
import json
import random
import subprocess
import tempfile
import time
import uuid
from datetime import UTC, datetime, timedelta
from pathlib import Path

import psutil

from benchmarks.figures import figure
from benchmarks.history import CCUSAGE, generate
from benchmarks.measure import CTXWATCH, run, scratch_environment

TINY_RUNS = 20_000
LIVE_RUNS, LIVE_MB = 40, 32
TICK_S = 0.1


def write_tiny_transcripts(folder, count):
    """Each is a prompt and its reply, in about a kilobyte."""
    chance, start = random.Random(4), datetime(2026, 1, 1, tzinfo=UTC)
    words = [f"{chance.getrandbits(24):x}" for _ in range(5_000)]
    for number in range(count):
        session, prompt, reply = (str(uuid.UUID(int=chance.getrandbits(128))) for _ in range(3))
        at = (start + timedelta(minutes=number)).isoformat().replace("+00:00", ".000Z")
        common = {"sessionId": session, "cwd": f"/work/p{number % 50}", "version": "2.1.200"}
        asked, answered = (" ".join(chance.choices(words, k=25)) for _ in range(2))
        message = {
            "id": f"msg_{reply}",
            "model": "claude-sonnet-4-6",
            "content": [{"type": "text", "text": answered}],
            "usage": {"input_tokens": 20_000 + number, "output_tokens": 60},
        }
        records = (
            {"type": "user", "uuid": prompt, "message": {"role": "user", "content": asked}},
            {"type": "assistant", "uuid": reply, "parentUuid": prompt, "message": message},
        )
        path = folder / "projects" / f"p{number % 50}" / f"{session}.jsonl"
        path.parent.mkdir(parents=True, exist_ok=True)
        lines = (json.dumps({**r, **common, "timestamp": at}, separators=",:") for r in records)
        path.write_text("\n".join(lines) + "\n", encoding="utf-8")


def tiny_transcripts(home):
    write_tiny_transcripts(home / "claude", TINY_RUNS)
    environment = scratch_environment(home, home / "claude")
    peer = run(CCUSAGE, environment)[0]
    cost, output = run([*CTXWATCH, "sync", "--json"], environment)
    assert json.loads(output)["runs"] == TINY_RUNS
    title = f"First `sync` of {TINY_RUNS:,} tiny transcripts"
    figure(f"{title}, CPU", cost.cpu_s, "s", ("ccusage", peer.cpu_s), at_most=12)
    figure(f"{title}, wait", cost.wall_s, "s", ("ccusage", peer.wall_s), at_most=12)


def bytes_written(home, seconds):
    """Generated sessions are played back side by side, each at an even pace."""
    generate(home / "recorded", LIVE_MB, LIVE_RUNS)
    live = home / "claude" / "projects" / "p"
    live.mkdir(parents=True)
    recorded = (home / "recorded").glob("projects/*/*.jsonl")
    sessions = {live / path.name: path.read_bytes().splitlines() for path in recorded}
    environment = scratch_environment(home, home / "claude")
    with subprocess.Popen(CTXWATCH, env=environment, stdout=subprocess.DEVNULL) as watcher:
        try:
            time.sleep(3)
            process, ticks, started = (
                psutil.Process(watcher.pid),
                seconds / TICK_S,
                time.monotonic(),
            )
            before = process.io_counters().write_bytes
            for tick in range(round(ticks)):
                for path, lines in sessions.items():
                    first, last = (round(len(lines) * t / ticks) for t in (tick, tick + 1))
                    append_as_new(path, lines[first:last])
                time.sleep(max(0, started + (tick + 1) * TICK_S - time.monotonic()))
            written = None
            while written != (written := process.io_counters().write_bytes):
                time.sleep(15)  # until the text and its index have followed
        finally:
            watcher.terminate()
    size = sum(path.stat().st_size for path in sessions)
    title = f"Bytes to disk for each of transcript, with {LIVE_RUNS} live runs"
    print(f"{title}: {(written - before) / size:.1f}")
    figure(title, (written - before) / size, "", at_most=5)


def append_as_new(path, lines):
    now = {"timestamp": datetime.now(UTC).isoformat()}
    with path.open("a", encoding="utf-8") as file:
        for line in lines:
            file.write(json.dumps(json.loads(line) | now, separators=",:") + "\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--seconds", type=float, default=60, help="how long the live runs take")
    options = parser.parse_args()
    # Not in the system's temporary folder, which may be in memory.
    with tempfile.TemporaryDirectory(dir=".", prefix=".benchmark") as scratch:
        tiny_transcripts(Path(scratch, "tiny").resolve())
        bytes_written(Path(scratch, "live").resolve(), options.seconds)


if __name__ == "__main__":
    main()
