"""What a hook tells the user and the agent. Each thing is said once, whichever process is first.

Hooks import this module, so it stays light.
"""

from collections.abc import Callable

from ctxwatch.analysis.forecast import LIKELY_TO_FIT
from ctxwatch.analysis.monitor import Monitor
from ctxwatch.clients import hooks
from ctxwatch.clients.hooks import HookCall
from ctxwatch.core.errors import CtxwatchError
from ctxwatch.core.gauge import Gauge
from ctxwatch.core.gauge_words import chance
from ctxwatch.core.loop_words import loop_summary, wording_of
from ctxwatch.core.projects import project_of
from ctxwatch.core.wording import HANDOFF_MARK, short_count
from ctxwatch.hooks.run_state import LiveRun, OnError
from ctxwatch.sources import questions

Words = tuple[str, str]  # for the user, and for the agent

_SILENCE = ("", "")
_CALL_BYTES = 48  # of a looping call's name: even at a token a byte, the nudge stays under 100
_TO_THE_SUMMARISER = (
    "Keep in the summary, word for word and in order: what the user typed, with their answers to"
    " your questions and their words on refusing a call, from before earlier summaries too, and"
    " any later change of mind; and the commands that build and test. Mark pasted text as such."
    " Also keep the approved plan, decisions, findings, dead ends, what is done, what still fails,"
    " the files that were changed, and where the work stopped."
)


def words_for(call: HookCall, on_error: OnError, before_handoff: Callable[[], None]) -> Words:
    live = LiveRun(call, on_error)
    if live.is_forgotten:
        return _SILENCE
    if not call.run_id:
        raise CtxwatchError("the input has no session_id")
    if call.moment == hooks.ASKING:
        questions.note(call.client, call.run_id, call.transcript)
        return _SILENCE
    questions.drop(call.run_id)
    live.keep_report()
    if call.moment == hooks.REPORTING:
        return _SILENCE
    if call.moment == hooks.SUMMARISED:
        if live.settings.hook_handoff:
            live.leave_note("summary", {"text": call.summary})
        return _SILENCE
    if call.moment == hooks.STARTED:
        return "", _new_pins(live)
    to_user, to_agent = _words_on_the_run(live, before_handoff)
    pins = _new_pins(live) if call.moment in (hooks.STEP, hooks.COMPACTED) else ""
    # A handoff has them already.
    return to_user, to_agent if HANDOFF_MARK in to_agent else f"{pins}\n{to_agent}".strip()


def _new_pins(live: LiveRun) -> str:
    """The user's pins that this run has not been given yet."""
    call, state = live.call, live.state
    if not live.settings.hook_handoff:
        return ""
    pins = state.user_pins(call.run_id, project_of(call.cwd) if call.cwd else None)
    new = [pin.text for pin in pins if state.claim(call.run_id, f"pin {pin.id} {pin.at}")]
    if not new:
        return ""
    from ctxwatch.handoff import pins_notice
    from ctxwatch.redact import Redactor

    return pins_notice(list(map(Redactor(live.settings.redact_patterns), new)))


def _words_on_the_run(live: LiveRun, before_handoff: Callable[[], None]) -> Words:
    call = live.call
    live.report_window()
    monitor = live.read()
    if monitor is None:
        # A new session has no transcript until its first prompt has passed the hooks.
        if call.transcript and (call.follows_tool or call.moment in (hooks.STOP, hooks.COMPACTING)):
            raise CtxwatchError(f"no conversation in the transcript {call.transcript}")
        if call.moment == hooks.COMPACTED:
            raise CtxwatchError(f"no handoff: cannot read the transcript {call.transcript}")
        return _SILENCE
    if live.state.is_forgotten(monitor.run.id):
        return _SILENCE
    if call.moment == hooks.COMPACTING:
        return "", _brief_the_summariser(live, monitor)
    if call.moment == hooks.COMPACTED and monitor.tracker.measured:
        live.leave_note("compacted", {"after_request": monitor.tracker.request_id})
    if _is_owed_a_handoff(live, monitor):
        before_handoff()
        return "", _handoff(live, monitor)
    if call.moment == hooks.COMPACTED or live.is_outdated(monitor):
        return _SILENCE
    said = [_warning(live, monitor), _loop_nudge(live, monitor)]
    if call.moment == hooks.STOP and not monitor.run.parent_id:
        live.state.learn_turns(call.client, monitor.turns.finished())
        said.append((_moment_to_compact(live, monitor), ""))
    to_user, to_agent = zip(*said, strict=True)
    return "\n".join(filter(None, to_user)), "\n".join(filter(None, to_agent))


def _brief_the_summariser(live: LiveRun, monitor: Monitor) -> str:
    live.state.drop_note(live.call.session_id, "summary")
    live.leave_note("compacting", {"stretch": live.compacted_at})
    key = f"summariser {live.compacted_at} {monitor.tracker.request_id}"
    is_due = live.settings.hook_handoff and live.state.claim(monitor.run.id, key)
    return _TO_THE_SUMMARISER if is_due else ""


def _is_owed_a_handoff(live: LiveRun, monitor: Monitor) -> bool:
    call = live.call
    if not live.settings.hook_handoff:
        return False
    if call.dialect.announces_compaction:
        if call.moment != hooks.COMPACTED:
            return False
        # The boundary may or may not be in the transcript yet, so the key is the request before it.
        ended = live.state.note(call.run_id, "compacting").get("stretch")
        return live.state.claim(monitor.run.id, f"handoff {ended} {monitor.tracker.request_id}")
    if call.moment != hooks.STEP or not live.compacted_at:
        return False
    return live.state.claim(monitor.run.id, f"handoff {live.compacted_at}")


def _handoff(live: LiveRun, monitor: Monitor) -> str:
    from ctxwatch.handoff import Pins, compose
    from ctxwatch.redact import Redactor
    from ctxwatch.sources.opening import read_log

    call, run = live.call, monitor.run
    log = read_log(call.transcript, run.id, call.client)
    summary = log.summary
    if call.dialect.announces_compaction and monitor.tracker.measured:
        summary = ""  # the one in the transcript is of the compaction before
    summary = str(live.state.note(call.session_id, "summary").get("text") or summary)
    live.state.drop_note(call.session_id, "summary")
    pins = Pins.of(log, live.state)
    return compose(log, pins, summary, Redactor(live.settings.redact_patterns))


def _warning(live: LiveRun, monitor: Monitor) -> Words:
    gauge, settings = monitor.gauge(), live.settings
    if gauge["status"] == "ok" or not (monitor.tracker.measured or monitor.tracker.is_stalled):
        return _SILENCE

    def is_first(what: str) -> bool:
        # A false alarm on a guess must not use up the true one.
        key = f"{what} {live.compacted_at} {gauge['limit_is_guess'] or not gauge['measured']}"
        return live.state.claim(monitor.run.id, key)

    is_new, outlook = is_first("warning"), _outlook(gauge)
    whose = "a subagent's context" if monitor.run.parent_id else "the context"
    doubt = " The limit is a guess." if gauge["limit_is_guess"] else ""
    if not gauge["measured"]:
        doubt += " The size is an estimate: the logged usage stands still."
    if gauge["status"] == "warning" or not settings.hook_critical:
        is_due = is_new and settings.hook_warning
        return f"ctxwatch: {whose} is filling up: {outlook}.{doubt}" if is_due else "", ""
    to_user = to_agent = ""
    if is_first("critical"):
        to_user = f"ctxwatch: {whose} is nearly full: {outlook}.{doubt}"
    if live.call.moment == hooks.STEP and not doubt and is_first("critical, to the agent"):
        to_agent = (
            f"[ctxwatch] Your context is nearly full: {outlook}. Finish the current step, and"
            " save what matters (decisions, next steps) with ctxwatch's pin tool or in a file."
            " Then carry on: do not stop or cut the task short."
        )
    return to_user, to_agent


def _moment_to_compact(live: LiveRun, monitor: Monitor) -> str:
    gauge = monitor.gauge()
    fits, is_sure = gauge["next_turn_fits"], gauge["measured"] and not gauge["limit_is_guess"]
    if not (live.settings.hook_break and is_sure) or fits is None or fits >= LIKELY_TO_FIT:
        return ""
    # In a small window, or after very large turns, the odds are poor however little is in it.
    if gauge["used"] - (monitor.tracker.startup_load or 0) < gauge["tokens_left"]:
        return ""
    if not live.state.claim(monitor.run.id, f"break {live.compacted_at}"):
        return ""
    return (
        f"ctxwatch: now is a good moment to {live.call.dialect.compact_command}: the chance that"
        f" a compaction interrupts your next task is {chance(1 - fits)}."
    )


def _outlook(gauge: Gauge) -> str:
    left = gauge["tokens_left"]
    if left <= 0:
        return "it is about to be compacted" if gauge["compacts_at"] else "no room is left"
    return f"{short_count(left)} tokens left{' until compaction' if gauge['compacts_at'] else ''}"


def _loop_nudge(live: LiveRun, monitor: Monitor) -> Words:
    loop = monitor.loops.current
    if not (loop and live.settings.hook_loop):
        return _SILENCE
    # A new prompt ends a loop, but is not in the transcript yet. A loop of replies makes no call,
    # so the user hears of it at the end of a turn, where text for the agent would start another.
    is_turn_over = live.call.moment == hooks.STOP and loop["rule"] == "same-reply"
    if not (live.call.follows_tool or is_turn_over):
        return _SILENCE
    first = loop["calls"][0]["id"] if loop["calls"] else loop["id"]
    if not live.state.claim(monitor.run.id, f"loop {loop['started_at']} {first}"):
        return _SILENCE
    named = live.show(f"{loop['tool']} {loop['label']}".strip()).encode()
    call = named[:_CALL_BYTES].decode(errors="ignore") + "…" * (len(named) > _CALL_BYTES)
    wording = wording_of(loop["rule"])
    did = wording.nudge.format(call=call, n=loop["count"])
    nudge = f"[ctxwatch] {did} {wording.advice}"
    summary = loop_summary(loop["rule"], loop["count"], call and f"`{call}`")
    return f"ctxwatch: the agent is looping: {summary}.", "" if is_turn_over else nudge
