"""The page that `show` prints."""

from collections import Counter
from collections.abc import Iterator

from rich.console import RenderableType
from rich.text import Text

from ctxwatch.analysis.ledger import UNITEMISED_STARTUP
from ctxwatch.cli.views import costs, gauges, style
from ctxwatch.cli.views.chart import growth_chart
from ctxwatch.cli.views.style import COMPONENT_COLOURS, STATUS_COLOURS, heading, prose, text
from ctxwatch.clients import client_named
from ctxwatch.core.events import Json
from ctxwatch.core.gauge import Loop
from ctxwatch.core.gauge_words import (
    SOURCE_WORDS,
    countdown,
    figure,
    loop_words,
    percent,
    waiting_words,
)
from ctxwatch.core.projects import NO_PROJECT
from ctxwatch.core.wording import money, one_line, plural, short_count
from ctxwatch.reports.urgency import is_waiting

_COMPONENTS = {"startup": "start-up, not itemised", "user": "your prompts", "assistant": "replies"}
_LOSS_NAMES = {"prompt": "instruction"} | {
    kind: kind for kind in ("decision", "finding", "error", "file", "command")
}
_FOLDED_LOSSES = ("file", "command")
_NOTABLE_SHARE = 0.02  # of a jump; the calls that asked for its results fall below this
_UNEXPLAINED_SHARE = 0.25  # of a jump; less may be the error of the estimates
_CENT = 0.005  # what rounds to one
_SHOWN = {"items": 8, "compactions": 3, "losses": 3, "loops": 5, "rebuilds": 5, "problems": 10}


def detail_page(
    detail: Json, source: str | None, width: int, everything: bool
) -> Iterator[RenderableType]:
    shown = dict.fromkeys(_SHOWN, 1 << 30) if everything else _SHOWN
    yield from _gauge(detail, width)
    yield from _evidence(detail, source)
    if detail["requests"]:
        yield heading("Growth", _growth_note(detail))
        yield growth_chart(detail, width)
    yield from _latest_jump(detail, shown["items"])
    if detail["gauge"]["used"]:
        yield from _ledger(detail, width)
    yield from _startup(detail)
    yield from _largest(detail, shown["items"])
    yield from costs.cost_table(detail)
    yield from costs.rebuilds(detail, shown["rebuilds"])
    yield from _dearest(detail, shown["items"])
    yield from _loops(detail["loops"], shown["loops"])
    yield from _advice(detail["advice"], detail["run"]["project"])
    yield from _compactions(detail, shown["compactions"], shown["losses"], folds=not everything)
    if detail["children"]:
        yield heading("Subagents", "each has a window of its own")
        yield gauges.gauge_table(detail["children"], min(width, 100))
    if problems := detail["problems"]:
        yield heading("Problems")
        yield from (prose(problem, "yellow") for problem in problems[: shown["problems"]])
        yield from _more(len(problems) - shown["problems"])


def _more(count: int) -> Iterator[Text]:
    if count > 0:
        yield text(f"and {count:,} more (--full lists them)", "dim")


def _gauge(detail: Json, width: int) -> Iterator[RenderableType]:
    run, gauge = detail["run"], detail["gauge"]
    client = " ".join(filter(None, (client_named(run["client"]).title, run["client_version"])))
    if run["title"]:
        yield style.Hanging("", prose(run["title"], "bold"), further_indent=2)
    place = None if run["title"] and run["place"] == NO_PROJECT else run["place"]
    if facts := list(filter(None, (place, run["parent_id"] and "subagent", style.branch_of(run)))):
        first = prose(facts[0], "" if run["title"] else "bold")
        yield first.append(prose("".join(f" · {each}" for each in facts[1:]), "not bold"))
    yield prose(" · ".join(filter(None, (client, run["model"]))), "dim")
    state = "waiting for you" if is_waiting(run) else "live"
    activity = f"{state}, {gauges.activity(run)}" if run["live"] else None
    when = activity or style.local_time(run["updated_at"])
    yield text(f"{one_line(run['id'])} · {when}", "dim")
    figures = text(f"  {figure(gauge)}  ", "bold")
    figures.append(f"{percent(gauge)}  {gauge['status']}", STATUS_COLOURS[gauge["status"]])
    yield Text.assemble("\n", gauges.bar(gauge, max(10, width - len(figures))), figures)
    outlook = run["ending"] or countdown(gauge)
    if run["live"] and gauge["pending"]:
        outlook += f"; the next request adds about {short_count(gauge['pending'])}"
    yield prose(f"{outlook[0].upper()}{outlook[1:]}.")
    for sentence in gauges.next_prompt(run, gauge):
        yield prose(f"{sentence[0].upper()}{sentence[1:]}.")
    if gauge["loop"]:
        looping = "Looping" if run["live"] else "Was looping"
        yield prose(f"{looping}: {loop_words(gauge['loop'])}.", "bold red")
    if run["waiting_on"]:
        yield prose(f"Waiting: {waiting_words(run['waiting_on'])}.", "bold yellow")
    trigger = (
        f"Compacts at {gauge['compacts_at']:,}" if gauge["compacts_at"] else "No compaction point"
    )
    if saved := detail["saved_tokens"]:
        yield prose(f"Shortening large results saved {plural(saved, 'token')}.")
    estimated = "estimated until the next request" if run["request_count"] else "estimated"
    used = "measured" if gauge["measured"] else estimated
    if gauge["note"] and gauge["note"] not in detail["problems"]:
        yield prose(gauge["note"], "dim")
    yield prose(
        f"{gauge['used']:,} in use: {used}."
        f" Window {gauge['window']:,}: {_source_words(gauge['window_source'])}."
        f" {trigger}: {_source_words(gauge['compacts_at_source'])}.",
        "dim",
    )


def _source_words(source: str) -> str:
    """A source that a newer ctxwatch stored goes by its stored name."""
    return SOURCE_WORDS.get(source) or one_line(source)


def _evidence(detail: Json, source: str | None) -> Iterator[Text]:
    """Enough to find the record behind the figure, and to check it."""
    for last in detail["requests"][-1:]:
        # An id with spaces is our own, for a client that gives its requests none.
        record = "the record" if " " in last["id"] else f"request {one_line(last['id'])}"
        yield prose(
            f"Last measured {style.age(last['at'])}: {last['context_tokens']:,} in {record},"
            f" at {last['at']}.",
            "dim",
        )
    if source:
        yield Text(f"Read from {source}", "dim", overflow="fold")


def _latest_jump(detail: Json, most: int) -> Iterator[RenderableType]:
    if not (jump := detail["latest_jump"]):
        return
    size = f"{'' if jump['measured'] else 'about '}{jump['tokens']:,} tokens"
    yield heading("Latest jump", f"{size}, {style.age(jump['at'])}")
    items = [item for item in jump["items"] if item["tokens"] >= _NOTABLE_SHARE * jump["tokens"]]
    if not items:
        yield prose("No item in the transcript explains it.")
        return
    yield _item_table([(item, "") for item in items[:most]], detail["run"]["project"])
    yield from _more(len(items) - most)
    rest = jump["tokens"] - sum(item["tokens"] for item in jump["items"])
    if rest >= _UNEXPLAINED_SHARE * jump["tokens"]:
        yield prose(f"No item in the transcript explains the other {rest:,} tokens.", "dim")


def _startup(detail: Json) -> Iterator[Text]:
    load, before = detail["startup_tokens"], detail["startup_before"]
    if not load:
        return
    yield heading("Start-up load", f"about {load:,} tokens before the first prompt")
    names = {kind: _component_name(kind) for kind in detail["startup_parts"]}
    names["startup"] = "not itemised by the client"
    parts = (f"{names[kind]} {tokens:,}" for kind, tokens in detail["startup_parts"].items())
    yield prose(" · ".join(parts))
    if before:
        change = load - before["tokens"]
        moved = (
            f"{abs(change):,} {'more' if change > 0 else 'less'} than" if change else "The same as"
        )
        runs = "run of" if before["runs"] == 1 else f"median of {before['runs']} runs up to"
        day = style.local_time(before["until"])[:10]
        yield prose(f"{moved} this project's {runs} {day} ({before['tokens']:,}).")


def _growth_note(detail: Json) -> str:
    notes = [
        plural(len(detail["requests"]), "request"),
        plural(len(detail["tool_calls"]), "tool call"),
        f"peak {short_count(detail['run']['peak_tokens'])}",
    ]
    if detail["compactions"]:
        notes.append(f"▼ {plural(len(detail['compactions']), 'compaction')}")
    if detail["drops"]:
        notes.append(f"▽ {plural(len(detail['drops']), 'other drop')}")
    if rebuilds := detail["cache"]["rebuilds"]:
        notes.append(f"◆ {plural(len(rebuilds), 'rebuild')}")
    return " · ".join(notes)


def _ledger(detail: Json, width: int) -> Iterator[RenderableType]:
    used = detail["gauge"]["used"]
    parts = sorted(detail["ledger"].items(), key=lambda part: -part[1])
    yield heading("What fills it", f"{used:,} tokens, shared out by estimated size")
    grid = style.table("", ">", ">", "", header=False)
    for component, tokens in parts:
        if tokens:
            blocks = style.blocks(max(0.125, max(10, width - 42) * tokens / parts[0][1]))
            grid.add_row(
                text(_component_name(component)),
                text(f"{tokens:,}"),
                text(f"{tokens / used:.0%}" if 200 * tokens > used else "<1%", "dim"),
                text(blocks, COMPONENT_COLOURS[component]),
            )
    yield grid


def _component_name(component: str) -> str:
    return _COMPONENTS.get(component, component.replace("_", " "))


def _largest(detail: Json, most: int) -> Iterator[RenderableType]:
    items = [(item, "") for item in detail["largest"]]
    items += [(item, "not sent yet: ") for item in detail["largest_pending"]]
    items.sort(key=lambda pair: -pair[0]["tokens"])
    if not items:
        return
    yield heading("Largest items")
    yield _item_table(items[:most], detail["run"]["project"])


def _item_table(items: list[tuple[Json, str]], project: str | None) -> RenderableType:
    """Each item comes with a note to put before its label."""
    grid = style.table(">", "", "*", header=False)
    grid.columns[1].max_width = 30
    for item, note in items:
        grid.add_row(
            text(f"{item['tokens']:,}"),
            _item_kind(item),
            text(note + style.within_project(item["label"], project)),
        )
    return grid


def _item_kind(item: Json) -> Text:
    kind = {"tool_inputs": "input", "tool_results": "result"}.get(item["kind"])
    what = f"{item['tool'] or 'tool'} {kind}" if kind else _component_name(item["kind"])
    times = f" ×{item['count']}" if item["count"] > 1 else ""
    return text(what + times, COMPONENT_COLOURS[item["kind"]])


def _dearest(detail: Json, most: int) -> Iterator[RenderableType]:
    if not (spent := detail["input_cost"]) or not spent["cost_usd"]:
        return
    yield heading(
        "Costliest items", f"{money(spent['cost_usd'])} of input, shared out by estimated size"
    )
    grid = style.table(">cost", ">tokens", ">requests", "kind", "*item")
    grid.columns[3].max_width = 24
    others = Counter(spent["by_component"])
    for item in spent["dearest"][:most]:
        label = style.within_project(item["label"], detail["run"]["project"])
        label = "" if label == UNITEMISED_STARTUP else label  # its kind says so
        figures = (money(item["cost_usd"]), short_count(item["tokens"]), f"{item['requests']:,}")
        grid.add_row(*map(text, figures), _item_kind(item), text(label))
        others[item["kind"]] -= item["cost_usd"]
    for kind, dollars in others.most_common():
        if dollars >= _CENT:
            cells = (money(dollars), "", "", _component_name(kind), "all others")
            grid.add_row(*map(text, cells), style="dim")
    yield grid


def _loops(loops: list[Loop], most: int) -> Iterator[RenderableType]:
    if loops:
        yield heading("Loops")
    for loop in loops[-most:]:
        cost = f"  {loop['tokens']:,} tokens, from {style.local_time(loop['started_at'])}"
        yield prose(loop_words(loop), "red").append(cost, "dim default")
    yield from _more(len(loops) - most)


def _advice(advice: list[Json], project: str | None) -> Iterator[RenderableType]:
    if not advice:
        return
    yield heading("Advice")
    grid = style.table(">", "*", header=False)
    for index, each in enumerate(advice):
        item = style.within_project(each["item"], project)
        item = item if len(item) <= 60 else f"{item[:25]}…{item[-34:]}"
        words = Text.assemble(prose(item, "bold"), f" {each['finding']}.")
        grid.add_row(text(f"{each['tokens']:,}"), words)
        if [later["action"] for later in advice[index + 1 : index + 2]] != [each["action"]]:
            grid.add_row("", prose(f"→ {each['action']}", "cyan"))
    yield grid


def _compactions(
    detail: Json, most: int, most_lost: int, *, folds: bool
) -> Iterator[RenderableType]:
    compactions = detail["compactions"]
    for number, each in list(enumerate(compactions, 1))[-most:]:
        after = short_count(each["tokens_after"]) if each["tokens_after"] else "not measured yet"
        facts = [f"{short_count(each['tokens_before'])} → {after}", each["trigger"]]
        note = " · ".join(filter(None, [*facts, style.local_time(each["at"])]))
        yield heading(f"Compaction {number}", note)
        yield from _losses(each, detail["run"]["project"], most_lost, folds=folds)
    if len(compactions) > most:
        yield text(f"\nand {plural(len(compactions) - most, 'earlier compaction')}", "dim")


def _losses(
    compaction: Json, project: str | None, most: int, *, folds: bool
) -> Iterator[RenderableType]:
    losses, handoff = list(compaction["lost"]), compaction["handoff_handle"]
    if compaction["note"] or not losses:
        yield prose(compaction["note"] or "Nothing that ctxwatch looks for was lost.")
    folded = [lost for lost in losses if folds and lost["kind"] in _FOLDED_LOSSES]
    listed = [lost for lost in losses if not (folds and lost["kind"] in _FOLDED_LOSSES)]
    opening = (
        "Gone from the window:" if compaction["encrypted"] else "Its summary no longer mentions"
    )
    if listed:
        yield prose(f"{opening} {_tally(listed)}{'.' if compaction['encrypted'] else ':'}")
        grid = style.table("", "", *([""] if handoff else []), "*", header=False)
        for lost in _most_missed(listed, most):
            fate = text("given back", "green") if lost["given_back"] else text("lost", "yellow")
            grid.add_row(
                text(lost["handle"], "dim"),
                text(_LOSS_NAMES[lost["kind"]]),
                *([fate] if handoff else []),
                text(style.within_project(lost["text"], project)),
            )
        yield grid
        yield from _more(len(listed) - grid.row_count)
    if folded:
        line = f"{'Also' if listed else opening} {_tally(folded)} (--full lists them)."
        yield prose(line, "dim" if listed else "")
    if handoff:
        back = [lost for lost in losses if lost["given_back"]]
        gave = f"gave back {_tally(back) or 'none of this'}" if losses else "followed"
        yield prose(f"The handoff note {gave}. To read it: ctxwatch expand {handoff}")
    elif listed:
        yield prose(f"To read one in full: ctxwatch expand {listed[0]['handle']}", "dim")


def _tally(losses: list[Json]) -> str:
    counts = Counter(lost["kind"] for lost in losses)
    return ", ".join(
        plural(counts[kind], name) for kind, name in _LOSS_NAMES.items() if counts[kind]
    )


def _most_missed(losses: list[Json], most: int) -> Iterator[Json]:
    """Of each kind the latest, in their order. What was given back yields to what was not."""
    for kind in _LOSS_NAMES:
        own = [lost for lost in losses if lost["kind"] == kind]
        places = sorted(range(len(own)), key=lambda place: not own[place]["given_back"])
        yield from (own[place] for place in sorted(places[-most:]))
