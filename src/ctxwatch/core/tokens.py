"""Sizes of text and images, from which token counts are estimated."""

import zlib

# Providers scale larger images down to about this.
MAX_IMAGE_TOKENS = 1_600
PIXELS_PER_TOKEN = 750
_SLICE = 1 << 20
_IMAGE_HEADER_CHARS = 1 << 16


def measure(text: str) -> tuple[int, int]:
    """The size and checksum of a text.

    Size counts UTF-8 bytes, which follow tokens across scripts far better than characters do.
    """
    if len(text) <= _SLICE:
        return len(data := text.encode()), zlib.crc32(data)
    size = checksum = 0
    for start in range(0, len(text), _SLICE):  # so that a huge result is never copied whole
        data = text[start : start + _SLICE].encode()
        size += len(data)
        checksum = zlib.crc32(data, checksum)
    return size, checksum


def image_tokens(base64_data: str) -> int:
    """What an image costs: by its pixels, never by the length of its encoding."""
    import binascii  # few hooks meet an image
    import struct

    try:
        width, height = _dimensions(binascii.a2b_base64(base64_data[:_IMAGE_HEADER_CHARS]))
    except (ValueError, struct.error):
        return MAX_IMAGE_TOKENS
    return max(1, min(MAX_IMAGE_TOKENS, width * height // PIXELS_PER_TOKEN))


def _dimensions(header: bytes) -> tuple[int, int]:
    import struct

    if header.startswith(b"\x89PNG"):
        return struct.unpack_from(">II", header, 16)
    if header.startswith(b"GIF8"):
        return struct.unpack_from("<HH", header, 6)
    if header.startswith(b"\xff\xd8"):
        position = 2
        while True:  # ends in struct.error when the header runs out
            marker, length = struct.unpack_from(">HH", header, position)
            if marker in (0xFFC0, 0xFFC1, 0xFFC2):
                height, width = struct.unpack_from(">HH", header, position + 5)
                return width, height
            position += 2 + length
    raise ValueError("unknown image format")
