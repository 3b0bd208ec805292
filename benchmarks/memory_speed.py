"""Times the MCP server and search, each beside a yardstick from the same run.

    python -m benchmarks.memory_speed session
    python -m benchmarks.memory_speed history CLAUDE_CONFIG_DIR [--ccusage PATH]

`session` fills 10,000 messages over stdio; its yardstick is a call of an unknown tool, which is
what the SDK and the pipe cost alone. `history` indexes what make_transcripts.py wrote, beside
ccusage's daily report, and searches all of it for lines and words drawn from it.
"""

import argparse
import asyncio
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from itertools import accumulate
from statistics import median, quantiles

import psutil
from mcp import Client, StdioServerParameters

from benchmarks.figures import figure
from ctxwatch.core.filter import Filter
from ctxwatch.ingest.index.update import update_index
from ctxwatch.ingest.workspace import Workspace
from ctxwatch.reports.recall.search import search
from ctxwatch.store import texts

MESSAGES = 10_000
QUERIES = 200


def milliseconds(seconds: list[float]) -> dict[str, float]:
    return {
        "median_ms": round(1000 * median(seconds), 1),
        "p95_ms": round(1000 * quantiles(seconds, n=20)[-1], 1),
    }


def server_cpu() -> float:
    return sum(sum(child.cpu_times()[:2]) for child in psutil.Process().children(recursive=True))


async def session() -> dict[str, object]:
    chance = random.Random(1)
    words = [
        "".join(chance.choices("abdegiklmnoprstu", k=chance.randint(3, 9))) for _ in range(8_000)
    ]
    zipf = list(accumulate(1 / (rank + 3) for rank in range(len(words))))

    def sentence(length: int) -> str:
        return " ".join(chance.choices(words, cum_weights=zipf, k=length))

    async def timed(tool: str, **arguments: object) -> float:
        start = time.perf_counter()
        result = await client.call_tool(tool, {"session_id": "s", **arguments})
        assert result.is_error == (tool == "nothing"), result.content
        return time.perf_counter() - start

    command = ["-m", "ctxwatch", "mcp"]
    server = StdioServerParameters(command=sys.executable, args=command, env=dict(os.environ))
    started = time.perf_counter()
    async with Client(server) as client:
        await client.list_tools()
        listed = time.perf_counter() - started
        adds, idle, cpu = [], [], [server_cpu()]
        for number in range(MESSAGES):
            role, content = ("user", "assistant")[number % 2], sentence(chance.randint(8, 60))
            adds.append(await timed("add_message", role=role, content=content))
            if number >= MESSAGES - 1_000:
                idle.append(await timed("nothing"))
        cpu.append(server_cpu())
        queries = [sentence(chance.randint(2, 8)) for _ in range(QUERIES)]
        searches = [await timed("hybrid_search_context", query=q, top_k=10) for q in queries]
        cpu.append(server_cpu())
        packs = [await timed("get_token_ready_context", query=q) for q in queries[:20]]
    empty = ("an empty call", 1000 * median(idle))
    figure("MCP: from start to `tools/list`", listed, "s", at_most=2)
    figure("MCP: `add_message`, median", 1000 * median(adds[-1_000:]), "ms", empty, at_most=5)
    figure("MCP: search in 10,000 messages", 1000 * median(searches), "ms", empty, at_most=30)
    return {
        "tools_list_s": round(listed, 2),
        "server_cpu": {
            "start_s": round(cpu[0], 2),
            "add_message_ms": round(1000 * (cpu[1] - cpu[0]) / MESSAGES, 1),
            "search_ms": round(1000 * (cpu[2] - cpu[1]) / QUERIES, 1),
        },
        "empty_call": milliseconds(idle),
        "add_message": milliseconds(adds[-1_000:]),
        "search": milliseconds(searches),
        "pack": milliseconds(packs),
    }


def history(ccusage: str | None) -> dict[str, object]:
    report: dict[str, object] = {}
    if ccusage:
        before = sum(os.times()[2:4])
        command = [ccusage, "claude", "daily", "--offline", "--json"]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        report["ccusage_cpu_s"] = round(sum(os.times()[2:4]) - before, 1)
    with Workspace() as workspace:
        db, start = workspace.db, time.process_time()
        workspace.catch_up(with_text=True)
        report["store_cpu_s"], start = round(time.process_time() - start, 1), time.process_time()
        update_index(db)
        report["index_cpu_s"] = round(time.process_time() - start, 1)
        chance, last = random.Random(1), max(texts.last_keys(db, None, Filter()).values())
        wall, cpu = [], []
        for text in texts.by_key(db, chance.sample(range(1, last), QUERIES)).values():
            line = chance.choice(text.body.splitlines()).split()
            query = " ".join(line[: chance.choice((1, 2, 3, 5, 12))])
            start, cpu_start = time.perf_counter(), time.process_time()
            search(workspace, query)
            wall.append(time.perf_counter() - start)
            cpu.append(time.process_time() - cpu_start)
    if ccusage:
        peer = ("ccusage", report["ccusage_cpu_s"])
        figure("Building the text index, CPU", report["index_cpu_s"], "s", peer, most_times_peer=15)
    figure("Search in all history, p95", milliseconds(wall)["p95_ms"], "ms", at_most=150)
    return {**report, "search": milliseconds(wall), "search_cpu": milliseconds(cpu)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=("session", "history"))
    parser.add_argument("folder", nargs="?")
    parser.add_argument("--ccusage")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as home:
        scratch = ("HOME", "USERPROFILE", "CODEX_HOME", "GEMINI_CLI_HOME", "CTXWATCH_HOME")
        os.environ.update(dict.fromkeys(scratch, home), CTXWATCH_DESKTOP_NOTIFICATIONS="false")
        os.environ["CLAUDE_CONFIG_DIR"] = arguments.folder or home
        is_session = arguments.what == "session"
        print(json.dumps(asyncio.run(session()) if is_session else history(arguments.ccusage)))


if __name__ == "__main__":
    main()
