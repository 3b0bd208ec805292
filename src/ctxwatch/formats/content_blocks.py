"""Message content as a list of typed blocks, in the form of Anthropic's API."""

from typing import Any

from ctxwatch.core.events import Json
from ctxwatch.core.tokens import MAX_IMAGE_TOKENS, image_tokens
from ctxwatch.formats.values import compact_json, keyword, mapping, mappings, string


def blocks_of(content: Any) -> list[Json]:
    return [{"type": "text", "text": content}] if type(content) is str else mappings(content)


def flatten(content: Any) -> tuple[str, int]:
    """The text of a tool result or prompt, and the tokens of its images and documents."""
    if type(content) is str:
        return content, 0
    texts, media = [], 0
    for block in mappings(content):
        kind = keyword(block.get("type"))
        if kind == "text":
            texts.append(string(block.get("text")))
        elif kind in ("image", "document"):
            source = mapping(block.get("source"))
            if keyword(source.get("type")) == "text":
                texts.append(string(source.get("data")))
                continue
            data = string(source.get("data"))
            media += image_tokens(data) if kind == "image" else MAX_IMAGE_TOKENS
            # Its length tells one screenshot from the next.
            texts.append(f"[{kind}, {len(data) * 3 // 4:,} bytes]")
        else:
            texts.append(compact_json(block))
    return "\n".join(texts), media


def blocks_of_type(kind: str, content: Any) -> list[Json]:
    return [block for block in mappings(content) if keyword(block.get("type")) == kind]
