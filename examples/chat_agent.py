"""A chat agent that reads files, watched by ctxwatch. Type /context to see its window.

    python examples/chat_agent.py --context-monitor --max-chars 2000

It needs the `openai` package, and OPENAI_API_KEY or a local server at OPENAI_BASE_URL.
"""

import argparse
import json
import sys
from pathlib import Path

from openai import OpenAI

import ctxwatch

READ_FILE = {
    "name": "read_file",
    "description": "Read a text file in the working folder.",
    "parameters": {"type": "object", "properties": {"path": {"type": "string"}}},
}


def read_file(path, max_chars):
    file = Path(path).resolve()
    if not file.is_relative_to(Path.cwd().resolve()) or not file.is_file():
        return f"There is no {path} in the working folder."
    return file.read_text(encoding="utf-8", errors="replace")[:max_chars]


def answer(client, messages, options):
    while True:
        tools = [{"type": "function", "function": READ_FILE}]
        reply = client.chat.completions.create(model=options.model, messages=messages, tools=tools)
        message = reply.choices[0].message
        messages.append(message)
        if not message.tool_calls:
            return message.content
        for call in message.tool_calls:
            text = read_file(json.loads(call.function.arguments).get("path", ""), options.max_chars)
            messages.append({"role": "tool", "tool_call_id": call.id, "content": text})


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--model", default="gpt-4o-mini")
    parser.add_argument("--max-chars", type=int, help="cut files to this length")
    ctxwatch.add_context_arguments(parser)
    options = parser.parse_args()
    try:
        monitor = ctxwatch.ContextMonitor.from_args(options)
    except ctxwatch.ContextError as error:
        parser.error(str(error))

    client = ctxwatch.watch(
        OpenAI(), label="chat agent", monitor=monitor, on_alert=lambda alert: print(alert.message)
    )
    messages = [{"role": "system", "content": "You answer questions about the user's files."}]
    for line in filter(None, map(str.strip, sys.stdin)):
        if (output := monitor.command(line)) is None:
            messages.append({"role": "user", "content": line})
            output = answer(client, messages, options)
        print(output, flush=True)
    for run_id in ctxwatch.watcher(client).run_ids():
        print(f"Run: {run_id}")


if __name__ == "__main__":
    main()
