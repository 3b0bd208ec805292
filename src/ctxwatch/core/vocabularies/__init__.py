"""Exact token counts with no network: tiktoken, and the two rank tables that it would download.

The tables are tiktoken's own (see NOTICE). Neither is Claude's or Gemini's.
"""

import os
from functools import cache
from typing import TYPE_CHECKING

from ctxwatch.core.errors import CtxwatchError

if TYPE_CHECKING:
    from tiktoken import Encoding

CL100K, O200K = "cl100k_base", "o200k_base"
_SHA256 = {
    CL100K: "223921b76ee99bde995b7ff738513eef100fb51d18c93597a113bcffe865b2a7",
    O200K: "446a9538cb6c348e3516120d7c08b09f57c36495e2acfffe59a5bf8b0cfb1a2d",
}
_UPPER, _LOWER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_LEAD, _CLITIC = r"[^\r\n\p{L}\p{N}]?", r"(?i:'s|'t|'re|'ve|'m|'ll|'d)?"
# The pre-tokenisation pattern of each vocabulary, which its table is only valid with.
_PATTERNS = {
    CL100K: (
        r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}++|\p{N}{1,3}+"
        r"| ?[^\s\p{L}\p{N}]++[\r\n]*+|\s++$|\s*[\r\n]|\s+(?!\S)|\s"
    ),
    O200K: (
        rf"{_LEAD}{_UPPER}*{_LOWER}+{_CLITIC}|{_LEAD}{_UPPER}+{_LOWER}*{_CLITIC}"
        r"|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+"
    ),
}
_SLICE_CHARS = 100_000  # tiktoken panics on a far longer run of spaces


def count_tokens(text: str, vocabulary: str = CL100K) -> int:
    encode = _encoding(vocabulary).encode_ordinary
    total = start = 0
    while len(text) - start > _SLICE_CHARS:
        end = _boundary(text, start, start + _SLICE_CHARS)
        total += len(encode(text[start:end]))
        start = end
    return total + len(encode(text[start:]))


def _boundary(text: str, start: int, end: int) -> int:
    """No token spans a letter and the space after it, so a cut there changes no count."""
    space = end
    while (space := text.rfind(" ", start + 1, space)) > end - 1_000:
        if text[space - 1].isalnum():
            return space
    return end


@cache
def _encoding(name: str) -> "Encoding":
    import gzip
    from binascii import a2b_base64
    from hashlib import sha256

    from tiktoken import Encoding

    path = os.path.join(os.path.dirname(__file__), f"{name}.tiktoken.gz")
    with gzip.open(path) as file:
        table = file.read()
    if sha256(table).hexdigest() != _SHA256[name]:
        raise CtxwatchError(f"the vocabulary {path} is damaged: install ctxwatch again")
    fields = table.split()
    ranks = dict(zip(map(a2b_base64, fields[::2]), map(int, fields[1::2]), strict=True))
    return Encoding(name, pat_str=_PATTERNS[name], mergeable_ranks=ranks, special_tokens={})
