from cyclopts import App

from ctxwatch.actions.accounts import add_user, list_users, remove_user
from ctxwatch.cli import output
from ctxwatch.cli.options import AsJson
from ctxwatch.core.wording import one_line, utc_minute
from ctxwatch.ingest.workspace import Workspace

user = App(name="user", help="Manage the accounts of a team's store.")


@user.command
def add(name: str, /, *, admin: bool = False, as_json: AsJson = False) -> None:
    """Add an account, and print its personal token, once.

    Parameters
    ----------
    name
        Runs that are already recorded under this user name become the account's.
    admin
        It may read, change and delete all runs, and change the servers' settings.
    """
    with Workspace() as workspace:
        added = add_user(workspace, name, admin)
    output.print_report(added, as_json, added["token"])


@user.default
@user.command(name="list")
def list_(*, as_json: AsJson = False) -> None:
    """List the accounts."""
    with Workspace() as workspace:
        users = list_users(workspace)
    width = max((len(each["name"]) for each in users), default=0)
    lines = [
        f"{one_line(each['name']):<{width}}  {'admin ' if each['admin'] else 'member'}"
        f"  since {utc_minute(each['added_at'])}"
        for each in users
    ]
    output.print_report(users, as_json, *(lines or ["No accounts. `ctxwatch user add` makes one."]))


@user.command
def remove(name: str, /, *, as_json: AsJson = False) -> None:
    """Revoke an account's token at once. Its runs stay."""
    with Workspace() as workspace:
        removed = remove_user(workspace, name)
    line = f"Removed {one_line(name)}: the token no longer works. The runs stay."
    output.print_report(removed, as_json, line)
