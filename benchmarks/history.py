"""Speed and memory on a generated history, beside ccusage in the same run.

python -m benchmarks.history [--size-mb 500] [--rounds 3] [--keep FOLDER]
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
import time
from datetime import UTC, datetime
from pathlib import Path
from statistics import median

import psutil

from benchmarks.figures import figure
from benchmarks.measure import CTXWATCH, PEERS, finish, run, scratch_environment, typical

CCUSAGE = [PEERS / "ccusage", "claude", "daily", "--offline", "--json"]
TOTALS = {
    "input_tokens": "inputTokens",
    "output_tokens": "outputTokens",
    "cache_creation_tokens": "cacheCreationTokens",
    "cache_read_tokens": "cacheReadTokens",
}
IDLE_S = 30
APPENDS = 20


def generate(folder, size_mb, files):
    # In a process of its own, since a child's peak memory starts at its parent's.
    if not (folder / "projects").exists():
        options = ["--size-mb", str(size_mb), "--files", str(files), "--seed", "4"]
        script = Path(__file__).with_name("make_transcripts.py")
        subprocess.run([sys.executable, script, folder, *options], check=True, capture_output=True)


def append_reply(path, tokens):
    message = {"id": f"m{tokens}", "model": "claude-sonnet-4-6", "usage": {"input_tokens": tokens}}
    record = {"type": "assistant", "sessionId": "live", "cwd": "/live", "message": message}
    with path.open("a", encoding="utf-8") as file:
        file.write(json.dumps({**record, "timestamp": datetime.now(UTC).isoformat()}) + "\n")


def commands(environment, rounds):
    """Interleaved, so that a busy moment falls on both."""
    names = ("ccusage", "sync --no-text, cold", "usage, warm", "status, warm", "review, first")
    costs = {name: [] for name in names}
    for _ in range(rounds):
        shutil.rmtree(environment["CTXWATCH_HOME"], ignore_errors=True)
        outputs = []
        ours = (["sync", "--no-text"], ["usage", "--json"], ["status"], ["review"])
        for name, command in zip(costs, [CCUSAGE, *([*CTXWATCH, *c] for c in ours)], strict=True):
            cost, output = run(command, environment)
            costs[name].append(cost)
            outputs.append(output)
        theirs, totals = json.loads(outputs[0])["totals"], json.loads(outputs[2])["totals"]
        if any(totals[ours] != theirs[peer] for ours, peer in TOTALS.items()):
            sys.exit(f"the totals differ: {totals} against {theirs}")
    costs["sync, the text"] = [run([*CTXWATCH, "sync"], environment)[0]]
    costs["review, warm"] = [run([*CTXWATCH, "review"], environment)[0] for _ in range(rounds)]

    peer = typical(costs["ccusage"])
    print(f"{'':24}{'CPU s':>8}{'wall s':>8}{'peak MB':>9}{'× ccusage':>11}")
    for name, measured in costs.items():
        cpu, wall, peak = typical(measured)
        print(f"{name:24}{cpu:8.2f}{wall:8.2f}{peak:9.0f}{cpu / peer.cpu_s:11.2f}")
    for name, title, times in (
        ("sync --no-text, cold", "Cold `sync --no-text`", 2.5),
        ("usage, warm", "Warm `usage`", 0.5),
    ):
        own = typical(costs[name]).cpu_s
        figure(f"{title}, CPU", own, "s", ("ccusage", peer.cpu_s), most_times_peer=times)
    cpu_s, wall_s, _ = typical(costs["sync --no-text, cold"])
    figure("Cold `sync --no-text`, wait", wall_s, "s", ("its CPU", cpu_s), most_times_peer=0.65)
    figure("`review`, once synced", typical(costs["review, warm"])[1], "s", at_most=2)
    most_mb = max(cost.peak_mb for name in costs.keys() - {"ccusage"} for cost in costs[name])
    figure("Peak memory of a sync", most_mb, "MB", ("ccusage", peer.peak_mb), at_most=200)
    print(
        f"Totals equal ccusage's; cost ${totals['cost_usd']:.2f} against ${theirs['totalCost']:.2f}"
    )


def watching(environment, live):
    shutil.rmtree(environment["CTXWATCH_HOME"])
    append_reply(live, 20_000)
    started = time.monotonic()
    with subprocess.Popen(CTXWATCH, env=environment, stdout=subprocess.PIPE) as watcher:

        def delay_until(tokens, since):
            next(line for line in watcher.stdout if f" {tokens // 1000}k / ".encode() in line)
            return time.monotonic() - since

        def append_delays(first):
            for tokens in range(first, first + 1_000 * APPENDS, 1_000):
                time.sleep(0.3)
                append_reply(live, tokens)
                yield delay_until(tokens, time.monotonic())

        def cpu_share(seconds):
            before = sum(process.cpu_times()[:2])
            time.sleep(seconds)
            return (sum(process.cpu_times()[:2]) - before) / seconds

        process = psutil.Process(watcher.pid)
        first_s = delay_until(20_000, started)
        print(f"First gauge after a cold start: {first_s:.2f} s")
        figure("First gauge after a cold start", first_s, "s", at_most=1.5)
        busy = list(append_delays(21_000))
        while cpu_share(3) > 0.05:
            pass
        for name, delays in (
            ("during the first sync", busy),
            ("later", list(append_delays(50_000))),
        ):
            print(f"A new line shows, {name}: {median(delays):.2f} s, at worst {max(delays):.2f} s")
        figure("A new line shows during the first sync, at worst", max(busy), "s", at_most=1)
        idle = 100 * cpu_share(IDLE_S)
        watcher.terminate()
        peak_mb = finish(watcher, started).peak_mb
        print(f"Idle: {idle:.2f}% of a core. Peak while watching: {peak_mb:.0f} MB")
        figure("Idle watcher and server, of a core", idle, "%", at_most=1)
        figure("Their peak memory, through the first sync and index", peak_mb, "MB", at_most=200)


def one_huge_file(home, history):
    """All sessions in one file, with a 50 MB line near its end. Its emoji quadruples its memory."""
    path = home / "huge" / "projects" / "p" / "huge.jsonl"
    path.parent.mkdir(parents=True)
    with path.open("wb") as huge:
        for transcript in sorted(history.glob("projects/*/*.jsonl")):
            with transcript.open("rb") as part:
                shutil.copyfileobj(part, huge)
        huge.write(b'{"type":"user","message":{"content":"')
        huge.writelines(b"a long line " * 1_000 for _ in range(4_200))
        huge.write('🎉"}}\n'.encode())
    append_reply(path, 20_000)
    environment = scratch_environment(home / "huge", home / "huge")
    for command in (["status"], ["show", path], ["sync"]):
        _, wall, peak = run([*CTXWATCH, *command], environment)[0]
        size_mb = path.stat().st_size / 1e6
        print(f"One file of {size_mb:.0f} MB, {command[0]}: {wall:.1f} s, {peak:.0f} MB")
    figure("Peak memory of a sync with a line of 50 MB", peak, "MB", at_most=400)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--size-mb", type=int, default=500)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--keep", type=Path, help="where to generate the history, or find it")
    options = parser.parse_args()
    if not CCUSAGE[0].exists():
        sys.exit("ccusage is not installed: scripts/test installs it")
    with tempfile.TemporaryDirectory() as scratch:
        home = Path(scratch)
        history = (options.keep or home / "history").resolve()
        generate(history, options.size_mb, max(1, options.size_mb * 2 // 5))
        environment = scratch_environment(home, history)
        commands(environment, options.rounds)
        (home / "live").mkdir()
        watching({**environment, "CTXWATCH_TRANSCRIPTS": str(home / "live")}, home / "live/a.jsonl")
        one_huge_file(home, history)


if __name__ == "__main__":
    main()
