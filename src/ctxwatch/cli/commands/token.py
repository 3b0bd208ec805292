from ctxwatch.cli import output
from ctxwatch.cli.options import AsJson
from ctxwatch.server.access import own_token


def token(*, as_json: AsJson = False) -> None:
    """Print the token of the dashboard and its API."""
    if as_json:
        output.print_json({"token": own_token()})
    else:
        print(own_token())
