"""What watching adds to a call with 100,000 tokens of history, beside the unwatched client.

    python -m benchmarks.sdk

The model is a mock transport that answers at once, and each call follows the last with no pause.
So ctxwatch's threads get no idle time, and the figures include all of their work, the store's too.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from itertools import count
from statistics import median

import anthropic
import httpx2
import openai

import ctxwatch
from benchmarks.figures import figure
from ctxwatch.core.vocabularies import count_tokens

HISTORY_TOKENS = 100_000
MESSAGE_TOKENS = 500
ROUNDS, CALLS = 21, 10
LINE = "Line {} of the report says that the parser handles nested lists correctly.\n"
numbers = count()


def history():
    lines = MESSAGE_TOKENS // count_tokens(LINE.format(1000))
    messages, tokens = [], 0
    while tokens < HISTORY_TOKENS or len(messages) % 2:
        text = "".join(LINE.format(next(numbers)) for _ in range(lines))
        messages.append({"role": ("user", "assistant")[len(messages) % 2], "content": text})
        tokens += count_tokens(text)
    return messages


def answer(request):
    text, tokens = LINE.format(next(numbers)), len(request.content) // 4
    if request.url.path.endswith("messages"):
        usage = {"input_tokens": tokens, "output_tokens": 20}
        body = {"content": [{"type": "text", "text": text}], "usage": usage}
    else:
        usage = {"prompt_tokens": tokens, "completion_tokens": 20}
        body = {"choices": [{"message": {"role": "assistant", "content": text}}], "usage": usage}
    stream = httpx2.ByteStream(json.dumps(body).encode())
    return httpx2.Response(200, headers={"content-type": "application/json"}, stream=stream)


class Chat:
    def __init__(self, library, **watching):
        http = httpx2.Client(transport=httpx2.MockTransport(answer))
        self.client = library(api_key="made-up", base_url="http://127.0.0.1:9", http_client=http)
        self.watcher = (
            ctxwatch.watcher(ctxwatch.watch(self.client, **watching)) if watching else None
        )
        self.messages = history()

    def call(self):
        self.messages.append({"role": "user", "content": LINE.format(next(numbers))})
        if isinstance(self.client, openai.OpenAI):
            reply = self.client.chat.completions.create(model="gpt-4.1", messages=self.messages)
            text = reply.choices[0].message.content
        else:
            request = {"model": "claude-haiku-4-5", "max_tokens": 100, "messages": self.messages}
            text = self.client.messages.create(**request).content[0].text
        self.messages.append({"role": "assistant", "content": text})

    def timed_round(self):
        """Milliseconds for each call: until it returns, and of CPU in all threads."""
        waits, cpu = [], time.process_time()
        for _ in range(CALLS):
            start = time.perf_counter()
            self.call()
            waits.append(time.perf_counter() - start)
        if self.watcher and not self.watcher.flush():
            sys.exit("the calls were not stored")
        return 1e3 * median(waits), 1e3 * (time.process_time() - cpu) / CALLS


def compare(library):
    monitor = ctxwatch.ContextMonitor(enabled=True)
    chats = {
        "unwatched": Chat(library),
        "watched": Chat(library, label="benchmark"),
        "with a snapshot": Chat(library, monitor=monitor),
    }
    # In turns, so that a busy machine slows all alike. The first round is the warm-up.
    rounds = [
        {name: chat.timed_round() for name, chat in chats.items()} for _ in range(ROUNDS + 1)
    ][1:]
    for name in chats:
        wait, cpu = (median(each[name][i] for each in rounds) for i in (0, 1))
        added = [median(each[name][i] - each["unwatched"][i] for each in rounds) for i in (0, 1)]
        print(
            f"{library.__name__:<10} {name:<16} call {wait:6.2f} ms ({added[0]:+6.2f})"
            f"   CPU {cpu:6.2f} ms ({added[1]:+6.2f})"
        )
        if name == "watched":
            peer = ("the call itself", wait - added[0])
            figure(f"SDK: added to a call of {library.__name__}", added[0], "ms", peer, at_most=2)
    for chat in chats.values():
        if chat.watcher:
            chat.watcher.close()


def import_ms():
    code = "import time; t = time.perf_counter(); import ctxwatch; print(time.perf_counter() - t)"
    times = (float(subprocess.check_output([sys.executable, "-c", code])) for _ in range(9))
    return 1e3 * median(times)


def main():
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
        for name in [name for name in os.environ if name.startswith(("CTXWATCH", "PRAISONAI"))]:
            del os.environ[name]
        folders = ("HOME", "USERPROFILE", "CLAUDE_CONFIG_DIR", "CODEX_HOME", "CTXWATCH_HOME")
        os.environ.update(dict.fromkeys(folders, home), CTXWATCH_DESKTOP_NOTIFICATIONS="false")
        os.chdir(home)
        took = import_ms()
        print(f"import ctxwatch: {took:.2f} ms")
        figure("SDK: `import ctxwatch`", took, "ms")
        for library in (openai.OpenAI, anthropic.Anthropic):
            compare(library)


if __name__ == "__main__":
    main()
