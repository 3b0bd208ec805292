"""Cost and cache rebuilds, from raw transcripts and genai-prices. It imports nothing of ctxwatch.

    python tests/support/cost_oracle.py TRANSCRIPT...

It reads the main agent of Claude Code and Codex, at standard prices, and knows no forks.
"""

import json
import sys
from datetime import datetime
from pathlib import Path

from genai_prices import Usage, calc_price


def records(path):
    for line in Path(path).read_text("utf-8").splitlines():
        if line.startswith("{"):
            yield json.JSONDecoder().raw_decode(line)[0]


def requests(path):
    found, model, stretch, is_subagent = {}, None, 0, "subagents" in Path(path).parts
    for record in records(path):
        message, payload = record.get("message") or {}, record.get("payload") or {}
        if record.get("isSidechain") and not is_subagent:
            continue
        stretch += record.get("subtype") == "compact_boundary" or record["type"] == "compacted"
        model = payload["model"] if record["type"] == "turn_context" else model
        if record["type"] == "assistant" and (usage := message.get("usage")):
            key, model = message["id"], message["model"]
            read = usage.get("cache_read_input_tokens", 0)
            written = usage.get("cache_creation_input_tokens", 0)
            prompt, cached = usage["input_tokens"] + read + written, read + written
        elif payload.get("type") == "token_count" and payload.get("info"):
            key, usage = (
                str(payload["info"]["total_token_usage"]),
                payload["info"]["last_token_usage"],
            )
            read, written = usage["cached_input_tokens"], 0
            prompt = cached = usage["input_tokens"]
        else:
            continue
        if prompt:
            hour = (usage.get("cache_creation") or {}).get("ephemeral_1h_input_tokens", 0)
            request = {"prompt": prompt, "cached": cached, "read": read, "written": written}
            request |= {"hour": hour, "model": model, "stretch": stretch, "output": 0}
            request["at"] = datetime.fromisoformat(record["timestamp"])
            known = found.setdefault(key, request)
            known["output"] = max(known["output"], usage["output_tokens"])
    return list(found.values())


def price(request, hit=0):
    """With `hit` more tokens read from the cache."""
    usage = Usage(
        input_tokens=request["prompt"],
        output_tokens=request["output"],
        cache_read_tokens=request["read"] + hit,
        cache_write_tokens=max(0, request["written"] - hit),
        cache_write_1h_tokens=max(0, request["hour"] - hit),
    )
    return calc_price(usage, request["model"], genai_request_timestamp=request["at"])


def reckon(path):
    every, rebuilds, lifetime_s = requests(path), [], 600
    for before, request in zip(every, every[1:], strict=False):  # noqa: RUF007
        if before["written"]:
            lifetime_s = 3600 if before["hour"] else 300
        tokens = min(before["cached"], request["cached"]) - request["read"]
        if before["stretch"] == request["stretch"] and tokens >= max(2000, before["cached"] / 20):
            is_idle = (request["at"] - before["at"]).total_seconds() > lifetime_s
            cause = "model" if before["model"] != request["model"] else "idle" if is_idle else None
            extra = price(request).total_price - price(request, tokens).total_price
            at = request["at"].timestamp()
            rebuilds.append({"at": at, "tokens": tokens, "cost_usd": float(extra), "cause": cause})
    prices = [price(request) for request in every]
    return {
        "cost_usd": float(sum(each.total_price for each in prices)),
        "input_usd": float(sum(each.input_price for each in prices)),
        "rebuilds": rebuilds,
    }


if __name__ == "__main__":
    print(json.dumps({path: reckon(path) for path in sys.argv[1:]}, indent=2))
