"""Splits prose into sentences, and scores how informative each of an agent's sentences is.

The word lists here only adjust a ranking. Text in another language is ranked by its shape alone.
"""

import re
from typing import NamedTuple

_LONGEST_SENTENCE = 400  # a longer one is split between words
_LONGEST_CODE_BLOCK = 160
_PARAPHRASED = 0.75
_SENTENCE_END = re.compile(
    r"[.!?।؟](?<!e\.g\.)(?<!i\.e\.)(?<!\bvs\.)(?<!^\d\.)(?<!^\d\d\.)[\"')*]{0,2} +(?![a-z]\))"
    r"|[。！？]+ *"
)
_LIST_ITEM = re.compile(r"(?:[-*•|]|\d{1,2}[.)]|[A-Za-z]\))\s")
_UNSPACED = "\u0e01-\u0e5b\u3041-\u30ff\u3400-\u9fff"  # Thai, kana and Chinese characters
_WORD = rf"[^\W{_UNSPACED}]+"
_CHARACTER_PAIR = f"(?=([{_UNSPACED}]{{2}}))"
# For `translate`: letters go to lower case, and what is no part of a word becomes a space.
_ASCII_WORDS = [c.lower() if c.isalnum() or c == "_" else " " for c in map(chr, range(128))]
_COMMON = """about after again all also and any are because been before being both but can could did
    does doing don done each for from had has have here how into its just let more not now off okay
    once only other our out please should some than that the their them then there these they this
    those too use very was were what when where which while who why will with would yes you your"""
_COMMON_WORDS = frozenset(_COMMON.split())
_NARRATION = re.compile(
    r"(?i)(?:(?:now|next|first|then|ok(?:ay)?|good|great|perfect|right|so|and|finally)\W+)*"
    r"(?:let me|let['’]s|i['’]ll|i will|i['’]m (?:going|now|\w+ing)|i (?:need|should|want) to"
    r"|now (?:i|add|update|run|fix|check)\b|(?:check|runn|look|read|updat|add)ing\b)"
)
_CONCLUSION = re.compile(  # for lower-case text, where it is several times as fast
    r"\b(?:because|cause[ds]?|so that|turns? out|found|issue|problem|bug|actually|instead"
    r"|rather than|decid|decision|chose|recommend|root|fail|pass(?:es|ed|ing)?\b|broken|missing"
    r"|does(?:n['’]t| not)|did(?:n['’]t| not)|can(?:['’]t|not)|won['’]t|isn['’]t|no longer|not yet"
    r"|still|remain|left|blocked|already|only|but|fix|revert|commit|merged|pushed|created|next)"
)
_REFERS_BACK = ("It ", "That ", "This ", "They ", "These ", "So ", "But ")
_SPECIFIC = re.compile(r"`|\d|\w[_/.]\w|[a-z][A-Z]")


class Statement(NamedTuple):
    text: str  # with the space that follows it
    weight: float  # about 1 for a plain statement of fact
    context: int | None  # the index of the statement without which this one may mislead


def sentences(line: str) -> list[str]:
    """Split one line into sentences, which concatenate to that line again."""
    found, start = [], 0
    for end in (*(match.end() for match in _SENTENCE_END.finditer(line)), len(line)):
        while end - start > _LONGEST_SENTENCE:
            stop = line.rfind(" ", start + _LONGEST_SENTENCE // 2, start + _LONGEST_SENTENCE) + 1
            found.append(line[start : stop or start + _LONGEST_SENTENCE])
            start += len(found[-1])
        if end > start:
            found.append(line[start:end])
        start = end
    return found


def terms(text: str, stem_chars: int = 6) -> frozenset[str]:
    """The content words, cut to stems. Scripts without spaces give character pairs."""
    if text.isascii():  # much quicker than a pattern
        words, pairs = text.translate(_ASCII_WORDS).split(), []
    else:
        words, pairs = re.findall(_WORD, text.casefold()), re.findall(_CHARACTER_PAIR, text)
    found = {
        word[:stem_chars] if word.isalpha() else word
        for word in set(words) - _COMMON_WORDS
        if len(word) > 2 or not word.isascii() or word.isdigit()
    }
    return frozenset(found.union(pairs))


def is_paraphrased(own: frozenset[str], known: frozenset[str]) -> bool:
    """Whether most of a sentence's `own` terms are among a text's `known` terms."""
    return len(own & known) >= _PARAPHRASED * len(own)


def plain(text: str) -> str:
    """Normalise case, spacing and markup, for substring matching."""
    return " ".join(text.replace("`", "").replace("**", "").replace('\\"', '"').casefold().split())


def statements(message: str) -> list[Statement]:
    """The sentences of a message in Markdown, without its markup and its longer code blocks."""
    found: list[Statement] = []
    heading = None  # the latest heading, or line that introduces a list
    for line, is_heading in _prose_lines(message):
        is_item = bool(_LIST_ITEM.match(line))
        first = len(found)
        for sentence in sentences(line + " "):
            context = None
            if is_item:
                context = first if len(found) > first else heading
            if found and sentence.startswith(_REFERS_BACK):
                context = len(found) - 1
            found.append(Statement(sentence, 0 if is_heading else _weight(sentence), context))
        if is_heading or (line.endswith(":") and not is_item):
            heading = len(found) - 1
        elif not is_item and heading is not None and found[heading].weight:
            heading = None
    return found


def _prose_lines(message: str) -> list[tuple[str, bool]]:
    def inline(block: re.Match[str]) -> str:
        code = " ".join(block[1].split())
        return f"`{code}`" if 0 < len(code) <= _LONGEST_CODE_BLOCK else "(code)"

    text = re.sub(r"(?s)\n? *```[^\n`]*\n(.*?)(?:```|\Z)", lambda m: " " + inline(m), message)
    text = re.sub(r"(?m)^</?\w+>$", "", text)
    text = re.sub(r"\[([^\]\n]{1,200})\]\((?:/|file:)[^)\n]{1,500}\)", r"\1", text)
    lines = []
    for raw in text.splitlines():
        line = " ".join(raw.replace("**", "").split())
        if line.strip("|-:=_ "):
            is_bold = raw.startswith("**") and raw.rstrip(": ").endswith("**") and len(line) < 50
            is_heading = is_bold or line.startswith(("# ", "## ", "### ", "#### "))
            lines.append((line.lstrip("# ").rstrip(":") + ":" if is_heading else line, is_heading))
    return lines


def _weight(sentence: str) -> float:
    if len(sentence) < 25 and sentence.endswith("! "):  # "Excellent!"
        return 0
    concludes = bool(_CONCLUSION.search(sentence.lower()))
    weight = 1 + 0.5 * concludes + 0.3 * bool(_SPECIFIC.search(sentence))
    if _NARRATION.match(sentence) or sentence.endswith(": "):
        weight *= 0.45 if concludes else 0.25
    return weight * min(1, len(re.sub(r"https?://\S+", "", sentence).encode(errors="ignore")) / 40)
