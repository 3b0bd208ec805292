"""How many spans a second a server takes over OTLP, and its memory as resent histories grow.

    python -m benchmarks.telemetry [--conversations N] [--steps N] [--json]

Conversations run side by side and send batches of 512 spans. Each step is a model call with the
whole history so far, a tool call with a result of 1 KB, and a span around the two. Each tenth step
ends a prompt, whose agent span follows its children. Bodies are made between requests, untimed.
"""

import argparse
import json
import tempfile
import time
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from itertools import islice
from pathlib import Path

import psutil

from benchmarks.figures import figure
from benchmarks.measure import CTXWATCH, fetch, first_match, running, scratch_environment
from ctxwatch.formats.otlp.wire import JSON, PROTOBUF
from tests.support.spans import Traced, as_json, as_protobuf, said

BATCH_SPANS = 512
BATCH_BYTES = 16 << 20
STEPS_IN_PROMPT = 10
RESULT = "Line {} of the report says that the parser handles nested lists correctly.\n" * 13


def steps_of(agent, count, has_content=True):
    """Each step's spans, in the order in which they end."""
    for step in range(count):
        if step % STEPS_IN_PROMPT == 0:
            agent.trace, root = f"{id(agent):016x}{step:016x}", f"{step + 1:016x}"
            agent.history.append(said("user", f"Go on with part {step} of {agent.trace}."))
        tokens, result = 1000 + 300 * step, RESULT.replace("{}", str(step))
        call = (
            agent.call(tokens, "read", {"page": step}, result)
            if has_content
            else agent.chat(tokens)
        )
        tool = agent.tool("read", *(({"page": step}, result) if has_content else ()))
        around = agent.span({}, parentSpanId=root, startTimeUnixNano=call["startTimeUnixNano"])
        call["parentSpanId"] = tool["parentSpanId"] = around["spanId"]
        if step % STEPS_IN_PROMPT == STEPS_IN_PROMPT - 1:
            own = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": "reader"}
            agent.span(own, spanId=root)
        spans, agent.spans = agent.spans, []
        yield spans


def batches(conversations, steps, has_content=True):
    """Half of the conversations have no id."""
    agents = [Traced(None if n % 2 and has_content else f"c{n}") for n in range(conversations)]
    rounds = zip(*(steps_of(agent, steps, has_content) for agent in agents), strict=True)
    spans = (span for each in rounds for step in each for span in step)
    for first in spans:
        batch, size = [first], 0
        for span in islice(spans, BATCH_SPANS - 1):
            batch.append(span)
            if (
                size := size + len(span["attributes"].get("gen_ai.input.messages", ""))
            ) > BATCH_BYTES:
                break
        yield batch


@contextmanager
def server():
    with tempfile.TemporaryDirectory() as folder:
        environment = scratch_environment(Path(folder), Path(folder, ".claude"))
        with running([*CTXWATCH, "serve", "--no-auth"], environment) as process:
            yield psutil.Process(process.pid), int(first_match(process, r"Dashboard: .*:(\d+)")[1])


def send(port, body, media_type):
    with closing(HTTPConnection("127.0.0.1", port)) as connection:
        began = time.perf_counter()
        connection.request("POST", "/v1/traces", body, {"Content-Type": media_type})
        response = connection.getresponse()
        assert response.status == 200, response.read()
        return time.perf_counter() - began


def measure(name, conversations, steps, media_type, has_content=True):
    """Returns the spans a second, and the server's memory in MB after each batch."""
    encode = as_json if media_type == JSON else as_protobuf
    with server() as (process, port):
        send(port, encode([Traced("warm").turn(10, "Hello.", "Hi.")]), media_type)
        spans, sent, wall_s, memory, cpu_s = 0, 0, 0.0, [], -sum(process.cpu_times()[:2])
        for batch in batches(conversations, steps, has_content):
            wall_s += send(port, body := encode(batch), media_type)
            spans, sent = spans + len(batch), sent + len(body)
            memory.append(process.memory_info().rss / 1e6)
        cpu_s += sum(process.cpu_times()[:2])
        found = json.loads(fetch(port, "/api/v1/runs?limit=1000")[1])
    counts = sorted(entry["run"]["request_count"] for entry in found)
    assert counts == [1] + [steps] * conversations, counts
    print(
        f"{name}: {spans:,} spans, {sent / 1e6:,.0f} MB; {spans / wall_s:,.0f} a second,"
        f" {spans / cpu_s:,.0f} a CPU second; memory {max(memory[: len(memory) // 2 + 1]):.0f} MB"
        f" at most in the first half, {max(memory):.0f} MB in all"
    )
    return spans / wall_s, memory


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--conversations", type=int, default=50)
    parser.add_argument("--steps", type=int, default=40)
    parser.add_argument("--json", action="store_true", help="in place of protobuf")
    options = parser.parse_args()
    shape = (options.conversations, options.steps, JSON if options.json else PROTOBUF)
    for name, has_content in (("with content", True), ("without content", False)):
        rate, _ = measure(name, *shape, has_content)
        figure(f"OpenTelemetry spans a second, {name}", rate, "", at_least=2000)
    _, memory = measure("long conversations", 2, 25 * options.steps, shape[2])
    growth = max(memory) - max(memory[: len(memory) // 2 + 1])
    figure("Memory added by the second half of two long traced conversations", growth, "MB")


if __name__ == "__main__":
    main()
