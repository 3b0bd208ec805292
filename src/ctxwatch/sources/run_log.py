"""The handoff of a run, read from its transcript. Hooks import this, so it has no store."""

from ctxwatch.core.errors import CtxwatchError, NotFoundError
from ctxwatch.core.events import Run
from ctxwatch.core.files import project_of
from ctxwatch.core.state import State
from ctxwatch.formats.jsonl import MAX_HOOK_LINE_BYTES
from ctxwatch.handoff import Pins, RunLog
from ctxwatch.sources.decoding import fast_decoder, open_transcript
from ctxwatch.sources.transcript import Transcript


def pins_for(state: State, run: Run) -> Pins:
    users = state.user_pins(run.id, project_of(run.cwd) if run.cwd else None)
    return Pins([pin.text for pin in users], [pin.text for pin in state.pins(run.id)])


def read_log(path: str, run_id: str | None = None) -> RunLog:
    """Of one run in a transcript: the one named, else its main one."""
    transcript = Transcript(path, None, fast_decoder, most_line_bytes=MAX_HOOK_LINE_BYTES)
    runs: dict[str, RunLog] = {}
    try:
        with open_transcript(path) as file:
            for each_id, event in transcript.read(file):
                if type(event) is Run:
                    runs[each_id] = RunLog(event)
                else:
                    runs[each_id].feed(event)
    except OSError as error:
        raise NotFoundError(f"cannot read {path}: {error.strerror}") from error
    fitting = [each for each in runs.values() if run_id in (None, each.run.id)]
    if not fitting:
        raise CtxwatchError(f"{path}: {next(iter(transcript.problems), 'holds no conversation')}")
    return min(fitting, key=lambda each: each.run.parent_id is not None)
