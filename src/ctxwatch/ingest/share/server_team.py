"""A team that is reached through one of its servers, with a token and no database password."""

import json
from collections.abc import Sequence
from typing import Any, TypeVar
from urllib.parse import urlsplit

import msgspec

from ctxwatch.core.addresses import is_loopback
from ctxwatch.core.errors import CtxwatchError
from ctxwatch.core.events import Item
from ctxwatch.core.wording import Redact, one_line
from ctxwatch.ingest.masking import without_secrets
from ctxwatch.ingest.share import wire
from ctxwatch.ingest.share.team import Greeting, Joined, Parcel, Project, Receipt
from ctxwatch.store.database import DeniedError, RefusedError, StoreError

T = TypeVar("T")
_CONNECT_S, _ANSWER_S = 5, 90
_FORM = "https://HOST[:PORT], with no path, token or password in it"


def server_address(url: str, *, allows_http: bool) -> str:
    """Validates and normalises a URL. Errors never quote it, since it may hold a secret."""
    try:
        parts = urlsplit(url.strip())
        if not parts.hostname or parts.port == 0 or "@" in parts.netloc:
            raise ValueError
        if parts.path.strip("/") or parts.query or parts.fragment:
            raise ValueError
    except ValueError:
        raise CtxwatchError(f"a server's address has the form {_FORM}") from None
    if parts.scheme == "http" and not (allows_http or is_loopback(parts.hostname)):
        raise CtxwatchError(
            "over plain HTTP, the network sees your token and all that is shared:"
            " use https://, or add --allow-http"
        )
    return f"{parts.scheme}://{parts.netloc.lower()}"


class ServerTeam:
    """A `Team`. Text is redacted before it leaves, and the server redacts it again."""

    def __init__(self, address: str, token: str, user: str, redact: Redact) -> None:
        import httpx2

        self._address, self._user, self._redact = address, user, redact
        parts = urlsplit(address)
        self._http = httpx2.Client(
            headers={"Authorization": f"Bearer {token}", "Content-Type": "application/json"},
            timeout=httpx2.Timeout(_ANSWER_S, connect=_CONNECT_S),
            # For plain HTTP on loopback, ignore HTTP_PROXY: that proxy would see the token.
            trust_env=parts.scheme == "https" or not is_loopback(parts.hostname or ""),
        )

    def close(self) -> None:
        self._http.close()

    def greet(self) -> Greeting:
        return self._ask("greet", Greeting)

    def join(self, project: Project, should_be_open: bool | None = None) -> Joined:
        return self._ask("join", Joined, **project._asdict(), open=should_be_open)

    def deliver(self, project: Project, parcels: Sequence[Parcel]) -> list[Receipt]:
        listed = [wire.parcel_as_json(self._without_secrets(parcel)) for parcel in parcels]
        receipts = self._ask("deliver", list[Receipt], **project._asdict(), parcels=listed)
        if len(receipts) != len(parcels):
            raise self._no_team_server()
        return receipts

    def take_back(self, run_ids: Sequence[str], generations: Sequence[str] = ()) -> list[str]:
        return self._ask("take-back", list[str], run_ids=[*run_ids], generations=[*generations])

    def take_back_text(self, project: Project, before: int) -> None:
        self._ask("take-back-text", dict, **project._asdict(), before=before)

    def _without_secrets(self, parcel: Parcel) -> Parcel:
        events = [without_secrets(event, self._redact) for event in parcel.events]
        return parcel._replace(events=events, texts=list(map(self._as_sent, parcel.texts)))

    def _as_sent(self, item: Item) -> Item:
        text = self._redact(item.text or "")
        if len(text) > wire.MAX_TEXT_CHARS:
            text = text[: wire.MAX_TEXT_CHARS] + "\n[cut: too long to share]"
        return item._replace(text=text)

    def _ask(self, action: str, shape: type[T], **fields: Any) -> T:
        import httpx2

        body = json.dumps({"user": self._user, **fields}, ensure_ascii=False, separators=(",", ":"))
        try:
            answer = self._http.post(
                f"{self._address}{wire.PREFIX}/{action}", content=body.encode(errors="replace")
            )
        except (httpx2.HTTPError, httpx2.InvalidURL, OSError, UnicodeError) as error:
            reason = one_line(str(error)) or type(error).__name__
            raise StoreError(f"cannot reach {self._address}: {reason}") from None
        if answer.status_code != httpx2.codes.OK:
            raise self._failure(answer.status_code, answer.content)
        try:
            return msgspec.json.decode(answer.content, type=shape)
        except msgspec.MsgspecError:
            raise self._no_team_server() from None

    def _failure(self, status: int, body: bytes) -> StoreError:
        address = self._address
        try:
            reason = one_line(msgspec.json.decode(body, type=dict[str, str])["error"][:500])
        except (msgspec.MsgspecError, KeyError):
            reason = f"HTTP {status}"
        if status == 401:
            return DeniedError(f"{address} does not know this token: it is wrong, or was revoked")
        if status == 413:
            return RefusedError(f"{address}, or a proxy before it, takes no request this large")
        if status in (404, 405):
            return self._no_team_server()
        return (RefusedError if status == 422 else StoreError)(f"{address} answers: {reason}")

    def _no_team_server(self) -> StoreError:
        return StoreError(f"{self._address} is no ctxwatch server, or one too old to take a share")
