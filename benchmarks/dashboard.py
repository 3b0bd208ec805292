"""The dashboard's speed and cost, in real Chromium, with a large history in the store.

Usage: python -m benchmarks.dashboard HISTORY
HISTORY comes from `make_transcripts.py HISTORY --size-mb 500 --files 200`. It is only read.
The peer for reads is a bare file server of the standard library, asked in the same loop.
"""

import json
import os
import random
import shutil
import sys
import tempfile
import threading
import time
from collections import defaultdict
from pathlib import Path
from statistics import median

import psutil
from playwright.sync_api import Page, sync_playwright

from benchmarks.figures import figure
from benchmarks.measure import fetch, first_match, p95, running
from tests.server.session import Session

LONG_RUN_CALLS = 5_000
IDLE_S = 10
MOST_SYNC_S = 240
SCROLL = """async (name) => {
  const list = document.querySelector(`[role=listbox][aria-label="${name}"]`), frames = [];
  list.scrollIntoView();
  for (let last, step = 0; step < 200; step++) {
    list.scrollTop += 200;
    const now = await new Promise(requestAnimationFrame);
    if (last) frames.push(now - last);
    last = now;
  }
  return frames;
}"""
WATCH_FOR = """text => { window.seen = new Promise((done) => {
  new MutationObserver((_, observer) => {
    if (document.body.textContent.includes(text)) observer.disconnect(), done(Date.now());
  }).observe(document.body, {subtree: true, childList: true, characterData: true});
}) }"""


def reads(port: int, token: str, peer_port: int, session: Session, *, during_sync: bool) -> None:
    """A round of reads every half second: until the sync has ended, or 25 of them."""
    times: dict[str, list[float]] = defaultdict(list)
    choose, began = random.Random(1), time.monotonic()
    while time.monotonic() < began + MOST_SYNC_S:
        is_syncing = json.loads(fetch(port, "/api/v1/overview", token)[1])["progress"]
        if (not is_syncing) if during_sync else len(times["peer"]) >= 25:
            break
        runs = json.loads(fetch(port, "/api/v1/runs?limit=200", token)[1])
        run = choose.choice(runs)["run"]["id"]
        paths = ["/api/v1/status", "/api/v1/runs", "/api/v1/usage", "/api/v1/alerts"]
        session.call(f"ls {len(times['peer'])}", 20_000)  # an agent is at work meanwhile
        for path in [*paths, "/api/v1/runs/RUN", "/api/v1/runs/RUN/window", "/api/runs"]:
            times[path].append(fetch(port, path.replace("RUN", run), token)[0])
        times["peer"].append(fetch(peer_port, "/")[0])
        time.sleep(0.5)
    print(
        f"Reads {'during' if during_sync else 'after'} the sync, {time.monotonic() - began:.0f} s"
    )
    times["all of ours"] = [t for path, each in times.items() if path != "peer" for t in each]
    for path, each in times.items():
        print(f"  {path:<26} median {median(each):6.1f} ms   p95 {p95(each):6.1f} ms")
    title = f"API reads {'during' if during_sync else 'after'} the sync, p95"
    peer = ("a file server", p95(times["peer"]))
    figure(title, p95(times["all of ours"]), "ms", peer, at_most=100)


def appended_lines(page: Page, url: str, session: Session) -> None:
    page.goto(url)
    page.wait_for_selector(".live-run")
    delays = []
    for number in range(30):
        page.evaluate(WATCH_FOR, f"echo mark-{number}.")
        began = time.time()
        session.call(f"echo mark-{number}.", 20_000 + 100 * number)
        delays.append(page.evaluate("window.seen") - 1000 * began)
        time.sleep(0.3)
    print(f"Line to page: median {median(delays):.0f} ms, p95 {p95(delays):.0f} ms")
    figure("From a line to the page, median", median(delays), "ms", at_most=300)


def long_run(page: Page, port: int, token: str, folder: Path) -> None:
    with tempfile.TemporaryDirectory() as draft:
        session = Session(Path(draft), "long")
        for number in range(LONG_RUN_CALLS):
            if number % 500 == 499:
                session.compact()
            if number % 10 == 9:
                session.prompt(f"Now step {number}. " + "Some more words of it. " * (number % 37))
            session.call(f"cat {number}.txt", 20_000 + 280 * ((number + 1) % 500), "word " * 150)
        session.path = Path(shutil.move(session.path, folder))
    while not any(
        entry["run"]["request_count"] == LONG_RUN_CALLS
        for entry in json.loads(fetch(port, "/api/v1/runs?project=long", token)[1])
    ):
        time.sleep(0.5)
    time.sleep(5)
    opens = []
    for number in range(4):
        page.goto("about:blank")
        session.call(f"echo {number}", 20_100 + 100 * number)  # so that no kept answer will do
        time.sleep(0.5)
        page.goto(f"http://127.0.0.1:{port}/runs/{session.id}", wait_until="commit")
        page.wait_for_function("() => document.querySelector('.row.call[role=option]')")
        opens.append(page.evaluate("() => new Promise(requestAnimationFrame)"))
        page.wait_for_selector(".contents canvas")
    first, *later = (f"{each:.0f}" for each in opens)
    print(f"A live run of {LONG_RUN_CALLS} calls opens in {first} ms, then in {', '.join(later)}")
    figure("Opening a run of 5,000 calls for the first time", opens[0], "ms", at_most=1_500)
    figure("Again, after it has grown", max(opens[1:]), "ms", at_most=1_000)
    frames = page.evaluate(SCROLL, "Tool calls")
    print(f"Scrolling it: median {median(frames):.1f} ms a frame, p95 {p95(frames):.1f} ms")
    figure("A frame while scrolling it, p95", p95(frames), "ms")
    conversation(page, f"http://127.0.0.1:{port}/runs/{session.id}?view=conversation")


def conversation(page: Page, url: str) -> None:
    """Scrolls through rows that were never drawn, so each is measured on the way."""
    page.goto(f"{url}&at=request-{LONG_RUN_CALLS // 2}", wait_until="commit")
    page.wait_for_function("() => document.querySelector('.said')")
    opened = page.evaluate("() => new Promise(requestAnimationFrame)")
    tools = page.context.new_cdp_session(page)
    tools.send("Performance.enable", {"timeDomain": "threadTicks"})
    frames = page.evaluate(SCROLL, "Messages and calls")
    metrics = {
        each["name"]: each["value"] for each in tools.send("Performance.getMetrics")["metrics"]
    }
    work_ms = 1000 * metrics["TaskDuration"] / len(frames)
    print(
        f"Its conversation opens in {opened:.0f} ms. Scrolling: median {median(frames):.1f} ms"
        f" a frame, p95 {p95(frames):.1f} ms, longest {max(frames):.1f} ms; CPU {work_ms:.1f} ms"
    )
    figure("Opening its conversation", opened, "ms", at_most=1_500)
    figure("A frame while scrolling that, p95", p95(frames), "ms", at_most=20)
    figure("The page's CPU time for each of those frames", work_ms, "ms", at_most=16)


def idle(process: psutil.Process, name: str) -> None:
    before = sum(process.cpu_times()[:2])
    time.sleep(IDLE_S)
    share = 100 * (sum(process.cpu_times()[:2]) - before) / IDLE_S
    print(f"Idle, {name}: {share:.2f}% of a core, {process.memory_info().rss / 1e6:.0f} MB")


def main(history: str, home: Path) -> None:
    session = Session(home / "live", "shop-api")
    session.call("echo start", 20_000)
    env = {name: os.environ[name] for name in ("PATH", "SYSTEMROOT") if name in os.environ}
    env |= dict.fromkeys(("HOME", "USERPROFILE", "CODEX_HOME", "CTXWATCH_HOME"), str(home))
    env |= {"CLAUDE_CONFIG_DIR": history, "CTXWATCH_TRANSCRIPTS": str(home / "live")}
    env |= {"CTXWATCH_PORT": "0", "CTXWATCH_DESKTOP_NOTIFICATIONS": "false"}
    peer_command = [sys.executable, "-um", "http.server", "-b", "127.0.0.1", "-d", str(home), "0"]
    with running(peer_command, env) as peer:
        peer_port = int(first_match(peer, r"port (\d+)")[1])
        began = time.monotonic()
        with running([sys.executable, "-m", "ctxwatch"], env) as watcher:
            url, port, token = first_match(watcher, r"http://.*:(\d+)/\?token=(\w+)").group(0, 1, 2)
            first_match(watcher, "shop-api")
            print(f"First gauge in the terminal: {time.monotonic() - began:.2f} s")
            threading.Thread(target=watcher.stdout.read, daemon=True).start()
            measure(psutil.Process(watcher.pid), url, int(port), token, peer_port, session)


def measure(
    process: psutil.Process, url: str, port: int, token: str, peer_port: int, session: Session
) -> None:
    reads(port, token, peer_port, session, during_sync=True)
    began = time.monotonic()
    while process.cpu_percent(interval=2) > 10:  # the search index is being built
        pass
    print(f"Indexing took another {time.monotonic() - began:.0f} s")
    reads(port, token, peer_port, session, during_sync=False)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1360, "height": 900})
        appended_lines(page, url, session)
        long_run(page, port, token, session.path.parent)
        page.goto(url)
        time.sleep(3)
        idle(process, "with the page open")
    idle(process, "with no page open")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(os.path.abspath(sys.argv[1]), Path(scratch))
