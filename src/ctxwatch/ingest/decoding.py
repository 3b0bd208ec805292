"""Fast decoding: msgspec builds only the top-level values that some reader looks at."""

from functools import cache
from typing import Any, TypedDict

from ctxwatch.clients import CLIENTS
from ctxwatch.clients.lines import Decoder


@cache
def fast_decoder() -> Decoder:
    import msgspec

    fields = {key: Any for client in CLIENTS.values() for key in client.record_keys}
    record: Any = TypedDict("record", fields, total=False)  # type: ignore[misc]
    return msgspec.json.Decoder(record).decode
