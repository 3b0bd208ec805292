"""What the proxy adds to a call and to start-up, beside a direct connection and fastmcp's proxy.

Usage: python -m benchmarks.proxy [--fastmcp PYTHON]

PYTHON is the interpreter of an environment with fastmcp. All paths lead to server-everything, and
take turns call by call, so that a busy machine slows them alike.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median, quantiles

import psutil

from benchmarks.figures import figure
from benchmarks.measure import CTXWATCH, PEERS, run, scratch_environment

SERVER = [str(PEERS / "mcp-server-everything"), "stdio"]
FASTMCP = """
import sys
from fastmcp.server import create_proxy
server = {"command": sys.argv[1], "args": sys.argv[2:]}
create_proxy({"mcpServers": {"everything": server}}).run(show_banner=False)
"""
STARTS, SMALL_CALLS, LARGE_CALLS = 9, 2_000, 100


class Connection:
    def __init__(self, command, environment):
        started, self.requests = time.perf_counter(), 0
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        self.process = subprocess.Popen(command, env=environment, **pipes)
        we = {"name": "benchmark", "version": "1"}
        self.ask("initialize", protocolVersion="2025-11-25", capabilities={}, clientInfo=we)
        self.process.stdin.write(b'{"jsonrpc":"2.0","method":"notifications/initialized"}\n')
        self.ask("tools/list")
        self.start_s = time.perf_counter() - started

    def ask(self, method, **params):
        """Milliseconds until the answer."""
        self.requests += 1
        request = {"jsonrpc": "2.0", "id": self.requests, "method": method, "params": params}
        line = json.dumps(request).encode() + b"\n"
        started = time.perf_counter()
        self.process.stdin.write(line)
        self.process.stdin.flush()
        while True:
            line, took = self.process.stdout.readline(), time.perf_counter() - started
            if (answer := json.loads(line)).get("id") == self.requests:
                if "error" in answer or answer["result"].get("isError"):
                    sys.exit(f"{self.process.args}: {answer}")
                return took * 1000

    def own_mb(self):
        """Without the server's."""
        front = psutil.Process(self.process.pid)
        own = [
            p for p in (front, *front.children(recursive=True)) if p.cmdline()[1:2] != SERVER[:1]
        ]
        return sum(process.memory_info().rss for process in own) / 1e6

    def close(self):
        self.process.stdin.close()
        self.process.wait()


def time_calls(connections, count, size):
    times = {name: [] for name in connections}
    for number in range(count):
        for name, connection in connections.items():
            message = f"{number} ".ljust(size, "x")
            times[name].append(
                connection.ask("tools/call", name="echo", arguments={"message": message})
            )
    return times


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fastmcp", metavar="PYTHON")
    options = parser.parse_args()
    paths = {"direct": SERVER, "ctxwatch": [*CTXWATCH, "proxy", "--", *SERVER]}
    if options.fastmcp:
        paths["fastmcp"] = [options.fastmcp, "-c", FASTMCP, *SERVER]
    with tempfile.TemporaryDirectory() as folder:
        environment = scratch_environment(Path(folder), Path(folder, ".claude"))
        starts = {name: [] for name in paths}
        for _ in range(STARTS):
            for name, command in paths.items():
                connection = Connection(command, environment)
                starts[name].append(connection.start_s)
                connection.close()
        connections = {name: Connection(command, environment) for name, command in paths.items()}
        small = time_calls(connections, SMALL_CALLS, 100)
        memory = {name: connection.own_mb() for name, connection in connections.items()}
        large = time_calls(connections, LARGE_CALLS, 100_000)
        for connection in connections.values():
            connection.close()
        costs = json.loads(run([*CTXWATCH, "tools", "--json"], environment)[1])
    print("| Path | Start to `tools/list` | 100 B: median | 100 B: p95 | 100 kB: median | Memory |")
    print("|---|--:|--:|--:|--:|--:|")
    for name in paths:
        calls = (median(small[name]), quantiles(small[name], n=20)[-1], median(large[name]))
        cells = [f"{median(starts[name]):.2f} s", *(f"{ms:.2f} ms" for ms in calls)]
        print(f"| {name} | {' | '.join(cells)} | {memory[name]:.0f} MB |")
    for title, times, unit, most in ("a call", small, "ms", 0.5), ("start-up", starts, "s", 0.15):
        added = {name: median(each) - median(times["direct"]) for name, each in times.items()}
        peer = ("fastmcp's", added["fastmcp"]) if options.fastmcp else None
        figure(f"Proxy: added to {title}, median", added["ctxwatch"], unit, peer, at_most=most)
    print(f"Recorded: {costs['servers'][0]['calls']} of {SMALL_CALLS + LARGE_CALLS} calls")


if __name__ == "__main__":
    main()
