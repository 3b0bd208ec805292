import signal
import time
from contextlib import suppress
from functools import partial
from typing import Annotated, Literal

from cyclopts import Parameter, validators

from ctxwatch.actions.accounts import has_accounts
from ctxwatch.cli import output
from ctxwatch.cli.assembly import web_app
from ctxwatch.cli.options import NoRedact
from ctxwatch.cli.views.exporters import exporter_lines
from ctxwatch.core.addresses import is_loopback
from ctxwatch.core.errors import CtxwatchError
from ctxwatch.core.settings import SettingsWatch
from ctxwatch.core.settings.contextpulse import adopt_environment
from ctxwatch.ingest.follower import Follower
from ctxwatch.ingest.workspace import Workspace
from ctxwatch.server.access import LOOPBACK, Access, own_token
from ctxwatch.server.hosting import Dashboard, ExtraPort

_CHECK_S = 1.0
_PULSE_PORT_TAKEN = "stop ContextPulse's API, or set API_PORT"


def serve(
    *,
    host: str = LOOPBACK,
    port: Annotated[int | None, Parameter(validator=validators.Number(gte=0, lte=65535))] = None,
    no_auth: bool = False,
    compat: Literal["contextpulse"] | None = None,
    no_redact: NoRedact = False,
) -> None:
    """Watch all agents and serve the dashboard and its API, with no terminal view.

    Parameters
    ----------
    host
        The address to listen on. On any but loopback, the network sees all traffic in the clear.
    port
        The port to listen on, instead of the setting `port`. 0 picks a free one.
    no_auth
        Ask for no token, so that every user of this machine can read all runs. Loopback only.
    compat
        Stand in for ContextPulse: its variables, its port, and its routes without a token.
    """
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    pulse_port, pulse_origin = adopt_environment() if compat else (None, None)
    settings = SettingsWatch()
    if no_auth and settings.current().database_url:
        _refuse_if_accounts()
    token = None if no_auth else own_token(settings.current())
    access = Access(host or LOOPBACK, token, settings.current().public_host)
    port = settings.current().port if port is None else port
    app = partial(web_app, redact=not no_redact, pulse_origin=pulse_origin)
    extra_port = None if pulse_port is None else ExtraPort(pulse_port, _PULSE_PORT_TAKEN)
    with (
        suppress(KeyboardInterrupt),
        Dashboard(access, port, app, extra_port=extra_port) as dashboard,
        Follower(settings, subscribes=True) as follower,
    ):
        dashboard.keep_serving(follower)
        while not dashboard.ready.wait(_CHECK_S):
            dashboard.keep_serving(follower)
        if not is_loopback(access.host) and not access.public_host:
            output.remark(f"Listening on {access.host}: traffic, the token too, is not encrypted.")
        # Whoever has chosen the token knows it, and a server's output goes to logs.
        url = dashboard.url.partition("?")[0] if settings.current().token else dashboard.url
        print(f"Dashboard: {url}", flush=True)
        if access.public_host:
            print(f"Behind its proxy: https://{access.public_host}/", flush=True)
        if compat:
            print(f"ContextPulse API: http://localhost:{dashboard.ports[-1]}", flush=True)
        address = f"https://{access.public_host}" if access.public_host else url
        print(*exporter_lines(address, needs_token=not no_auth), sep="\n", flush=True)
        _keep_going(dashboard, follower)


def _refuse_if_accounts() -> None:
    """The server would answer 401 to every request that has no personal token."""
    with Workspace() as workspace:
        if has_accounts(workspace):
            raise CtxwatchError("a store with accounts always needs a token: leave out --no-auth")


def _keep_going(dashboard: Dashboard, follower: Follower) -> None:
    said: set[str] = set()
    while follower.is_running:
        dashboard.keep_serving(follower)
        errors = set(follower.errors)
        for error in errors - said:
            output.remark(error)
        said = errors
        time.sleep(_CHECK_S)
    raise CtxwatchError("the follower stopped unexpectedly")
