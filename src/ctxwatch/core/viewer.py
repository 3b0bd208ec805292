"""Who is asking, and so whose words they may read and whose runs they may change.

The store enforces it: see `Database.viewer`.
"""

from typing import NamedTuple

from ctxwatch.core.errors import ForbiddenError


class Viewer(NamedTuple):
    user: str | None  # an account's name; None for whoever has the store itself
    is_admin: bool
    opened: frozenset[tuple[str, str]] = frozenset()  # each an owner and a project open to all
    token_hash: str = ""  # by which an account is looked up again, while a socket stays open

    def may_read(self, owner: str | None, project: str | None) -> bool:
        """A run's text, titles, labels and pins. Its numbers are for everyone."""
        return self.may_change(owner) or (owner, project) in self.opened

    def may_change(self, owner: str | None) -> bool:
        return self.is_admin or (owner is not None and owner == self.user)

    def check_change(self, owner: str | None, subject: str) -> None:
        if not self.may_change(owner):
            raise ForbiddenError(
                f"{subject!r} belongs to {owner or 'someone else'}:"
                " only its owner or an admin can change it"
            )

    def check_admin(self, what: str) -> None:
        if not self.is_admin:
            raise ForbiddenError(f"only an admin can {what}")


UNRESTRICTED = Viewer(None, is_admin=True)
NUMBERS_ONLY = Viewer(None, is_admin=False)
