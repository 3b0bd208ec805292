"""`ctxwatch hook CLIENT`."""

from ctxwatch.clients import all_clients, client_named
from ctxwatch.core import hook_log
from ctxwatch.core.errors import CtxwatchError
from ctxwatch.hooks.messages import words_for
from ctxwatch.hooks.payload import read_payload
from ctxwatch.hooks.runner import Job


def answer(job: Job) -> str:
    payload = read_payload()  # first, or the client's write would fail
    client = client_named(" ".join(job.arguments))
    if (dialect := client.hooks) is None:
        hooked = ", ".join(each.name for each in all_clients() if each.hooks)
        raise CtxwatchError(f"hook takes one of {hooked}, not {client.name!r}")
    call = dialect.read(payload)
    job.client, job.event = call.client, call.event
    if call.moment is None:
        return ""
    to_user, to_agent = words_for(call, job.log_error, job.allow_for_handoff)
    if to_agent:
        size = len(to_agent.encode(errors="replace"))
        job.log(hook_log.ADDED, round(size / client.bytes_per_token))
    return dialect.answer(call, to_user, to_agent)
