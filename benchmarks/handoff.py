"""What the handoff gives back at each compaction in your own transcripts, beside the summary.

python -m benchmarks.handoff FOLDER

A prompt or command counts as mentioned if its first 40 characters are there. Only commands that
the agent ran both before the compaction and after it are counted.
"""

import sys
from collections import Counter
from pathlib import Path

from ctxwatch import events as ev
from ctxwatch.clients.transcript import Transcript
from ctxwatch.memory.handoff import Recollection, compose


def plain(text):
    return " ".join(text.split())


def items(events):
    return (event for event in events if type(event) is ev.Item)


def prompts(events):
    said = (item.text for item in items(events) if item.kind == ev.USER and not item.media_tokens)
    return {plain(text)[:40] for text in said if text.strip()}


def commands(events):
    own = (item for item in items(events) if not item.inherited and item.tool != "exec")
    calls = (call for item in own for call in item.inner_calls or (item,))
    return {plain(call.label)[:40] for call in calls if call.action == ev.COMMAND}


def score(run, events, cut, counts):
    before, after = events[:cut], events[cut:]
    summary = next((item.text for item in items(after) if item.kind == ev.SUMMARY), "")
    recollection = Recollection(run)
    for event in before:
        recollection.feed(event)
    texts = {"summary": plain(summary), "note": plain(compose(recollection, [], summary, str))}
    counts["compactions"] += 1
    wanted = {"prompts": prompts(before), "commands": commands(before) & commands(after)}
    for kind, openings in wanted.items():
        counts[kind] += len(openings)
        for name, text in texts.items():
            counts[f"{kind} in the {name}"] += sum(opening in text for opening in openings)


def main():
    by_client = {}
    for path in sorted(Path(sys.argv[1]).rglob("*.jsonl")):
        with path.open("rb") as file:
            found = list(Transcript(str(path)).read(file))
        if not found:
            continue
        run, *events = (event for run_id, event in found if run_id == found[0][0])
        for cut, event in enumerate(events):
            if type(event) is ev.Compaction and not event.inherited:
                score(run, events, cut, by_client.setdefault(run.client, Counter()))
    for client, counts in by_client.items():
        print(f"{client}:", ", ".join(f"{count} {name}" for name, count in counts.items()))


if __name__ == "__main__":
    main()
