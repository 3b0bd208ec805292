"""Where a run compacts: what its client's settings say, checked against compactions seen."""

from collections.abc import Sequence

from ctxwatch.analysis.tracker import Tracker
from ctxwatch.clients import agent_named
from ctxwatch.core import events as ev
from ctxwatch.core.events import Run, Trigger, Window, blake2b
from ctxwatch.core.projects import checkout_of
from ctxwatch.core.state import SeenCompaction
from ctxwatch.formats.values import version_numbers

LEARN_FROM_LAST = 5
# A compaction this close to the end of the window was forced by the API, logged or not.
FORCED_SHARE = 0.95
# Two sizes agree if the smaller is this share of the larger: a last step overshoots the point.
_AGREEING_SHARE = 0.9
_KNOWN = (ev.REPORTED, ev.DEFAULT)


def agree(one: int | None, other: int | None) -> bool:
    return bool(one and other and min(one, other) >= _AGREEING_SHARE * max(one, other))


def project_key(run: Run) -> str:
    """A run with no folder is a project of its own."""
    project = checkout_of(run.cwd) if run.cwd else run.session_id
    return blake2b(project.encode(errors="replace"), digest_size=8).hexdigest()


def choose_trigger(
    run: Run,
    tracker: Tracker,
    window: Window,
    known: Sequence[Trigger],
    compactions: Sequence[SeenCompaction],
) -> Trigger:
    """The strongest point that the run has not disproved. `known` is strongest first."""
    survived = tracker.survived
    if any(trigger.after_prefix for trigger in known):
        known = [_from_the_start(trigger, tracker, window) for trigger in known]
        survived = min(survived, tracker.used)  # an earlier stretch had another prefix

    def holds(trigger: Trigger) -> bool:
        return trigger.tokens is None or max(1, survived) <= trigger.tokens <= window.tokens

    rivals = [trigger for trigger in known if trigger.doubt and holds(trigger)]
    known = [trigger for trigger in known if not trigger.doubt]
    chosen = [trigger for trigger in known if trigger.source != ev.DEFAULT]
    defaults = [trigger for trigger in known if trigger.source == ev.DEFAULT]
    usual = defaults[0].tokens if defaults else None
    learned = _learned(run, tracker, compactions, window, usual)
    candidates = [*chosen, *([learned] if learned else []), *defaults]
    trigger = next(filter(holds, candidates), Trigger(None, ev.INFERRED))

    sizes = [s for s in tracker.compacted_at_sizes if survived <= s < FORCED_SHARE * window.tokens]
    # A program trims its history when it likes, and a prefix moves the point each time.
    has_fixed_point = agent_named(run.client) and not trigger.after_prefix
    if sizes and has_fixed_point and _is_early(sizes[-1], trigger):
        return _after_early_compaction(sizes, trigger, known[0] if known else trigger)
    if trigger.doubt or (sizes and agree(sizes[-1], trigger.tokens)):
        return trigger
    if trigger.source != ev.LEARNED and known and 0 < (known[0].tokens or 0) < survived:
        doubt = (
            f"The run went on past {known[0].tokens:,} tokens, where it was expected to compact."
        )
        return trigger._replace(doubt=doubt)
    if trigger.source == ev.FROM_SETTINGS:
        return trigger
    if trigger.source == ev.LEARNED:  # perhaps from a run with another profile
        rivals = [*rivals, *(rival._replace(tokens=usual) for rival in rivals)]
    doubts = (rival.doubt for rival in rivals if not agree(rival.tokens, trigger.tokens))
    return trigger._replace(doubt=next(doubts, ""))


def _from_the_start(trigger: Trigger, tracker: Tracker, window: Window) -> Trigger:
    if not trigger.after_prefix or not trigger.tokens:
        return trigger
    prefix = tracker.prefix or (tracker.startup if tracker.measured else tracker.used) or 0
    return trigger._replace(tokens=min(prefix + trigger.tokens, window.tokens))


def _is_early(size: int, trigger: Trigger) -> bool:
    """A late one is no surprise: one large result can carry a run far past the point."""
    return trigger.tokens is None or size < _AGREEING_SHARE * trigger.tokens


def _after_early_compaction(sizes: list[int], trigger: Trigger, expected: Trigger) -> Trigger:
    """The run's own compaction is the best guess, unless the user has named the point."""
    doubt = _surprise("This run", sizes[-1], expected.tokens)
    if trigger.source == ev.FROM_SETTINGS:
        return trigger._replace(doubt=doubt)
    agreeing = [size for size in sizes if agree(size, sizes[-1])]
    return Trigger(min(agreeing), ev.LEARNED, "" if len(agreeing) > 1 else doubt)


def _surprise(who: str, size: int, expected: int | None) -> str:
    belief = f"{expected:,} was expected" if expected else "no compaction was expected"
    return f"{who} compacted at {size:,} tokens, where {belief}. A flag may have moved the point."


def _learned(
    run: Run,
    tracker: Tracker,
    compactions: Sequence[SeenCompaction],
    window: Window,
    usual: int | None,
) -> Trigger | None:
    """The lowest of the latest compactions, since each overshoots the point that triggered it.

    One that the default does not explain counts for other projects only once a second agrees.
    """
    key = (run.client, tracker.facts.model, window.tokens)
    alike = {c.at: c for c in compactions if c[:3] == key}.values()
    if not alike:
        return None

    def seconds(compaction: SeenCompaction) -> list[SeenCompaction]:
        return [c for c in alike if c is not compaction and agree(c.tokens, compaction.tokens)]

    project = project_key(run)
    usable = [c for c in alike if c.project == project]
    usable = usable or [c for c in alike if agree(c.tokens, usual) or seconds(c)]
    if not usable:
        return None
    own = _version_position(tracker.facts.version)
    nearest = min(usable, key=lambda c: (abs(_version_position(c.version) - own), -c.at)).version
    latest = sorted(c for c in usable if c.version == nearest)[-LEARN_FROM_LAST:]
    lowest = min(latest, key=lambda compaction: compaction.tokens)
    if agree(lowest.tokens, usual) and lowest.tokens > (usual or 0):  # it only overshot the default
        if window.source in _KNOWN:
            return None
        if window.source == ev.LISTED:
            return Trigger(usual, ev.LEARNED)
    # Two in one other project may share a cause that is that project's alone.
    is_confirmed = agree(lowest.tokens, usual) or any(
        lowest.project in (project, "") or c.project != lowest.project for c in seconds(lowest)
    )
    who = "This run" if lowest.tokens in tracker.compacted_at_sizes else "An earlier run"
    doubt = "" if is_confirmed else _surprise(who, lowest.tokens, usual)
    return Trigger(lowest.tokens, ev.LEARNED, doubt)


def _version_position(version: str | None) -> int:
    major, minor, patch = (*version_numbers(version), 0, 0, 0)[:3]
    return (major * 10_000 + minor) * 10_000 + patch
