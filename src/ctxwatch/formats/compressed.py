"""Opens a transcript that its client may have compressed with Zstandard."""

import io
from typing import BinaryIO

SUFFIX = ".zst"
MAX_UNPACKED_BYTES = 512 << 20
_BUFFER_BYTES = 1 << 17  # lines are long: the usual 8 KB makes reading them three times as slow


def open_unpacked(path: str) -> BinaryIO:
    """A compressed file is unpacked into memory, since readers seek in it."""
    if not path.endswith(SUFFIX):
        return open(path, "rb", buffering=_BUFFER_BYTES)
    import zstandard

    unpacked = io.BytesIO()
    try:
        with open(path, "rb") as file:
            stream = zstandard.ZstdDecompressor().stream_reader(file, read_across_frames=True)
            while unpacked.tell() <= MAX_UNPACKED_BYTES and (block := stream.read(1 << 20)):
                unpacked.write(block)
    except zstandard.ZstdError as error:
        raise OSError(0, f"it is not valid Zstandard ({error})") from error
    if unpacked.tell() > MAX_UNPACKED_BYTES:
        raise OSError(0, f"it unpacks to over the limit of {MAX_UNPACKED_BYTES >> 20} MB")
    unpacked.seek(0)
    return unpacked
