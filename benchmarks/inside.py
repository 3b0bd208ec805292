"""What the status line, a hook and the handoff cost the agent, beside two other status lines.

python -m benchmarks.inside [--rounds 15]

Needs npm, with which it installs ccstatusline into a scratch folder.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from benchmarks.figures import figure
from benchmarks.history import generate
from benchmarks.measure import PEERS, finish, scratch_environment

CCSTATUSLINE = "ccstatusline@2.2.30"
CCUSAGE = [PEERS / "ccusage", "claude", "statusline", "--offline", "--no-cache"]
CTXWATCH = Path(sys.executable).with_name("ctxwatch")  # as `install` writes it
HOOK = [CTXWATCH, "hook", "claude-code"]
SIZES_MB = (1, 20, 200)
PEER_ROUNDS = 3


def run(command, environment, payload):
    started, pipe = time.monotonic(), subprocess.PIPE
    with subprocess.Popen(command, env=environment, stdin=pipe, stdout=pipe) as process:
        process.stdin.write(json.dumps(payload).encode() if payload else b"")
        process.stdin.close()
        output = process.stdout.read()
        return finish(process, started), output.decode()


def append_reply(path, tokens):
    """So that every call has something new to read, as it has in use."""
    usage = {"input_tokens": tokens, "output_tokens": 50}
    message = {"id": f"m{tokens}", "model": "claude-sonnet-4-6", "usage": usage, "content": []}
    record = {"type": "assistant", "uuid": f"u{tokens}", "sessionId": path.stem, "message": message}
    with path.open("a", encoding="utf-8") as file:
        file.write(json.dumps({**record, "timestamp": "2099-01-01T00:00:00Z"}) + "\n")


def measure(folder, size_mb, rounds, ccstatusline):
    """The costs by name. Interleaved, so that a busy moment falls on all."""
    generate(folder / "claude", size_mb, 1)
    (path,) = folder.rglob("*.jsonl")
    environment = scratch_environment(folder, folder / "claude")
    del environment["CTXWATCH_HOME"]
    environment["XDG_DATA_HOME"] = str(folder / "data")
    payload = {
        "session_id": path.stem,
        "transcript_path": str(path),
        "cwd": str(folder),
        "hook_event_name": "PostToolBatch",
        "exceeds_200k_tokens": False,
        "model": {"id": "claude-sonnet-4-6", "display_name": "Sonnet 4.6"},
        "workspace": {"current_dir": str(folder), "project_dir": str(folder)},
    }
    compacted = payload | {"hook_event_name": "SessionStart", "source": "compact"}
    settings = folder / "config" / "ctxwatch" / "config.toml"
    settings.parent.mkdir(parents=True)
    environment["XDG_CONFIG_HOME"] = str(folder / "config")
    tokens, costs = 20_000, {}

    def once(name, command, expected="", given=payload):
        nonlocal tokens
        append_reply(path, tokens := tokens + 1_000)
        cost, output = run(command, environment, given)
        if expected.format(tokens // 1000) not in output:
            sys.exit(f"{name} printed {output!r}")
        costs.setdefault(name, []).append(cost)

    for number in range(rounds):
        once("python -c pass", [sys.executable, "-c", "pass"], given=None)
        shutil.rmtree(folder / "data", ignore_errors=True)
        once("statusline, first call", [CTXWATCH, "statusline"], "{}k/")
        once("statusline", [CTXWATCH, "statusline"], "{}k/")
        once("hook", HOOK)
        settings.write_text("warning_percent = 60\n", encoding="utf-8")
        once("hook, after an edit of config.toml", HOOK)
        once("hook, with a config.toml", HOOK)
        settings.unlink()
        if number < PEER_ROUNDS:
            once("handoff hook", HOOK, "Handoff", compacted)
            once("ccstatusline", [ccstatusline], "Sonnet")
            once("ccusage, uncached", CCUSAGE, "Sonnet")
    return costs


def peak_with_giant_prompt(folder, size_mb, ending):
    """The most memory of any hook that has the prompt in its transcript and on its input."""
    folder.mkdir()
    path, given = folder / "s.jsonl", folder / "input"
    payload = {"session_id": "s", "transcript_path": str(path), "source": "compact"}

    def append_with_prompt(target, record):
        """In pieces, as a child's peak memory starts from this process's."""
        before, after = json.dumps(record).encode().split(b"PROMPT")
        with target.open("ab") as file:
            file.write(before)
            file.writelines(b"a line of prompt" * 63 + b"and its ending\\n" for _ in range(lines))
            file.write(ending.encode() + after + b"\n")

    lines, peaks = size_mb * 1024 - 1, []
    environment = scratch_environment(folder, folder) | {"CTXWATCH_WINDOW": "200000"}
    append_reply(path, 160_000)
    append_with_prompt(path, {"type": "user", "uuid": "p", "message": {"content": "PROMPT"}})
    for event in ("UserPromptSubmit", "SessionStart"):
        given.unlink(missing_ok=True)
        append_with_prompt(given, payload | {"hook_event_name": event, "prompt": "PROMPT"})
        options = {"env": environment, "stdout": subprocess.PIPE}
        with given.open("rb") as stdin, subprocess.Popen(HOOK, stdin=stdin, **options) as process:
            if not process.stdout.read() and event == "UserPromptSubmit":
                sys.exit("the hook gave no warning")
            peaks.append(finish(process, time.monotonic()).peak_mb)
    return max(peaks)


def giant_prompts():
    """8 MB is the longest line that a hook reads whole."""
    for size_mb in (8, 32):
        with tempfile.TemporaryDirectory() as scratch:
            endings = enumerate(["", "🎉", "🎉\\ud83c"])
            peaks = [peak_with_giant_prompt(Path(scratch, str(n)), size_mb, e) for n, e in endings]
        print(f"A prompt of {size_mb} MB: plain, emoji, half an emoji too:", *map(round, peaks))
        figure(f"Hook with a prompt of {size_mb} MB, memory", max(peaks), "MB", at_most=200)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=15)
    rounds = parser.parse_args().rounds
    giant_prompts()
    with tempfile.TemporaryDirectory() as scratch:
        install = ["npm", "install", "--silent", "--ignore-scripts", "--prefix", scratch]
        subprocess.run([*install, CCSTATUSLINE], check=True)
        peer = Path(scratch, "node_modules", ".bin", "ccstatusline")
        by_size = [measure(Path(scratch, str(size)), size, rounds, peer) for size in SIZES_MB]
    print("| CPU ms (times `python -c pass`) |", *(f"{size} MB |" for size in SIZES_MB))
    print("|---|" + "--:|" * len(SIZES_MB))
    for name in by_size[0]:
        cells = []
        for costs in by_size:
            own, bare = (median(c.cpu_s for c in costs[key]) for key in (name, "python -c pass"))
            cells.append(f"{own * 1000:,.0f} ({own / bare:.1f}) |")
        print(f"| {name} |", *cells)
    small, medium, large = (
        {name: 1000 * median(cost.cpu_s for cost in each) for name, each in costs.items()}
        for costs in by_size
    )
    for name in ("statusline", "hook", "hook, with a config.toml"):
        bare = ("`python -c pass`", small["python -c pass"])
        figure(f"{name.capitalize()}, CPU", small[name], "ms", bare, most_times_peer=2.5)
    for peer in ("ccstatusline", "ccusage, uncached"):
        figure("Statusline on 200 MB, CPU", large["statusline"], "ms", (peer, large[peer]))
    figure("Handoff on 20 MB, CPU", medium["handoff hook"], "ms", at_most=500)


if __name__ == "__main__":
    main()
