from ctxwatch.cli import output
from ctxwatch.cli.options import AsJson
from ctxwatch.core.settings import load_settings
from ctxwatch.server.access import own_token


def token(*, as_json: AsJson = False) -> None:
    """Print the token of the dashboard and its API."""
    secret = own_token(load_settings())
    output.print_report({"token": secret}, as_json, secret)
