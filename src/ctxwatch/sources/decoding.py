"""Fast decoding: msgspec builds only the top-level values that a client's reader looks at."""

from functools import cache
from typing import Any, BinaryIO, TypedDict

from ctxwatch.formats.jsonl import Decoder

_BUFFER_BYTES = 1 << 17  # lines are long: the usual 8 KB makes reading them three times as slow


@cache
def fast_decoder(keys: tuple[str, ...]) -> Decoder:
    import msgspec

    record: Any = TypedDict("record", dict.fromkeys(keys, Any), total=False)  # type: ignore[misc]
    return msgspec.json.Decoder(record).decode


def open_transcript(path: str) -> BinaryIO:
    return open(path, "rb", buffering=_BUFFER_BYTES)
