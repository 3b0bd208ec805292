"""One conversation for every framework, and what the store must make of it."""

from tests.agents.replies import Reply, ToolCall
from tests.support.command import report

READ = '''
def read(path: str) -> str:
    """Read a file."""
    return f"text of {path}"
'''


def with_a_tool(first=900):
    """For two prompts. Each conversation of a test starts at another size."""
    calls = [ToolCall("read", {"path": name}) for name in ("a.txt", "b.txt")]
    return [
        Reply(f"Looking, at {first}.", calls, context_tokens=first),
        Reply("Both are short.", context_tokens=first + 200),
        Reply("You are welcome.", context_tokens=first + 300),
    ]


def runs():
    """All that `show` knows of each, the smallest first."""
    shown = [report("show", entry["run"]["id"]) for entry in report("runs")]
    return sorted(shown, key=contexts)


def contexts(run):
    return [request["context_tokens"] for request in run["requests"]]


def labelled():
    return [(run["run"]["label"], contexts(run)) for run in runs()]


def check_conversation(run, first=900):
    assert contexts(run) == [first, first + 200, first + 300]
    calls = [
        (call["name"], call["label"], bool(call["result_tokens"])) for call in run["tool_calls"]
    ]
    assert calls == [("read", "a.txt", True), ("read", "b.txt", True)]
    assert (run["compactions"], run["drops"]) == ([], [])
    assert all(run["ledger"][part] for part in ("tool_definitions", "tool_results", "user"))
    assert run["run"]["cost_usd"]


def check_billing(model):
    totals, answered = report("usage")["totals"], [e for e in model.exchanges if not e.reply.error]
    billed = sum(totals[f"{kind}_tokens"] for kind in ("input", "cache_creation", "cache_read"))
    assert billed == sum(each.context_tokens for each in answered)
    assert totals["cache_read_tokens"] == sum(each.cached_tokens for each in answered)
    assert totals["output_tokens"] == sum(each.reply.output_tokens for each in answered)
