"""How wrong the estimates, the countdown and the loop rules are on a folder of transcripts.

python -m benchmarks.accuracy FOLDER

Every figure is worked out from the events before it, as it would have been live.
"""

import argparse
import os
import tempfile
from collections import defaultdict
from statistics import median
from typing import NamedTuple

from ctxwatch.analysis.forecast import requests_left
from ctxwatch.analysis.ledger import totals_of
from ctxwatch.analysis.limits import Evidence
from ctxwatch.analysis.replay import Replay
from ctxwatch.core import events as ev
from ctxwatch.core.wording import one_line
from ctxwatch.sources.discovery import named_folders, scan
from ctxwatch.sources.transcript import Transcript

MIN_STEP_CHARS = 2_000
NEAR_TOKENS = 60_000
TRIAL_LIMITS = range(60_000, 400_000, 10_000)
WARNED_AHEAD = 3


class Moment(NamedTuple):
    """Just before a request or a compaction."""

    gauge: dict
    growth: list


class Figures:
    def __init__(self):
        self.growth_errors = []
        self.unattributed = []
        self.held = []
        self.held_at_trial_limits = []
        self.warned = []
        self.calls = 0
        self.loops = []


def holds(countdown, truth, requests_so_far):
    """No countdown is a miss after a stretch's fifth request, and is left out before."""
    if countdown is None:
        return [False] if requests_so_far > 5 else []
    return [countdown[0] <= truth <= countdown[1]]


def score_stretch(figures, moments, ends_in_compaction):
    if ends_in_compaction and moments:
        for index, moment in enumerate(moments):
            if moment.gauge["tokens_left"] <= NEAR_TOKENS:
                truth = len(moments) - 1 - index
                figures.held += holds(moment.gauge["requests_left"], truth, index + 1)
        if len(moments) > WARNED_AHEAD:
            figures.warned.append(moments[-1 - WARNED_AHEAD].gauge["status"] != "ok")
    # Real compactions are few, so also count down to each round figure that the stretch passed.
    sizes = [moment.gauge["used"] + moment.gauge["pending"] for moment in moments]
    for limit in TRIAL_LIMITS:
        end = next((index for index, size in enumerate(sizes) if size >= limit), 0)
        for index in range(end):
            if limit - sizes[index] <= NEAR_TOKENS:
                countdown = requests_left(limit - sizes[index], moments[index].growth)
                figures.held_at_trial_limits += holds(countdown, end - index, index + 1)


def score_run(figures, path, run, events):
    replay = Replay(run, Evidence())
    tracker = replay.monitor.tracker
    summarising = {e.summarising_request for e in events if isinstance(e, ev.Compaction)}
    moments, chars = [], 0
    for event in events:
        is_step = isinstance(event, ev.Request) and event.id != tracker.request_id
        is_end = isinstance(event, ev.Compaction)
        if (is_step or is_end) and tracker.measured and not event.inherited:
            gauge = replay.monitor.gauge()
            if tracker.request_id not in summarising:
                moments.append(Moment(gauge, list(tracker.growth)))
            growth = event.context_tokens - gauge["used"] if is_step else 0
            # Codex logs usage after the reply, when `pending` holds part of the next step too.
            if chars >= MIN_STEP_CHARS and growth > 0 and not event.late_items:
                figures.growth_errors.append(abs(gauge["pending"] - growth) / growth)
        if is_end:
            score_stretch(figures, moments, event.trigger == "auto")
            moments = []
        chars = 0 if is_step else chars + len(getattr(event, "text", None) or "")
        replay.feed(event)
    score_stretch(figures, moments, ends_in_compaction=False)
    if tracker.used:
        unattributed = totals_of(replay.ledger.contents())[ev.UNATTRIBUTED]
        figures.unattributed.append(unattributed / tracker.used)
    figures.calls += sum(1 for _ in replay.calls)
    figures.loops += [(path, loop) for loop in replay.loops]


def runs_in(path):
    by_run = defaultdict(list)
    with Transcript(path) as source:
        for run_id, event in source.events():
            by_run[run_id].append(event)
    return [(events[0], events[1:]) for events in by_run.values()]


def share(outcomes, unit):
    return (
        f"{sum(outcomes) / len(outcomes):.0%} of {len(outcomes):,} {unit}"
        if outcomes
        else "no sample"
    )


def report(client, figures):
    errors = figures.growth_errors
    error = f"{median(errors):.1%} over {len(errors):,} steps" if errors else "no sample"
    print(f"{client}: {len(figures.unattributed):,} runs")
    print(f"  median error of the next request's growth: {error}")
    print(f"  unattributed at the end of a run: at most {max(figures.unattributed, default=0):.1%}")
    print(f"  countdown held, to automatic compactions: {share(figures.held, 'moments')}")
    print(f"  countdown held, to trial limits: {share(figures.held_at_trial_limits, 'moments')}")
    print(f"  warned {WARNED_AHEAD} requests ahead: {share(figures.warned, 'compactions')}")
    print(f"  loop alerts: {len(figures.loops):,} in {figures.calls:,} calls")
    for path, loop in figures.loops:
        print(
            one_line(
                f"  - {os.path.basename(path)}: {loop['rule']}, {loop['count']} × {loop['tool']}"
            )
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder")
    found = scan(named_folders(parser.parse_args().folder))
    by_client = defaultdict(Figures)
    with tempfile.TemporaryDirectory() as home:  # so that no client's settings move a limit
        os.environ.clear()
        os.environ.update(HOME=home, USERPROFILE=home)
        for path in sorted(each.path for each in found):
            for run, events in runs_in(path):
                score_run(by_client[run.client], path, run, events)
    if not by_client:
        parser.error("the folder holds no transcripts")
    for client, figures in sorted(by_client.items()):
        report(client, figures)


if __name__ == "__main__":
    main()
