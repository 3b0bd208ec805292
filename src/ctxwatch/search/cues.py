"""What a text's wording hints at: a choice, a change of mind, or mere assent."""

import re
import unicodedata
from itertools import pairwise
from typing import NamedTuple

from ctxwatch.analysis.change_of_mind import RETRACTION
from ctxwatch.search.terms import STOP_WORDS, WORD


def any_word(spaced: str, unspaced: str = "") -> re.Pattern[str]:
    return re.compile(rf"\b(?:{spaced})\b" + (f"|{unspaced}" if unspaced else ""))


# Most verbs count only as an order: "Forget that", and not "I always forget that".
_AS_ORDER = r"(?:^|[.!?;:,—–-]\s+|\n)(?:(?:please|just|so|and|but|ok|okay|now|let's|we're) ){0,2}"
_ORDERS_BACK = re.compile(
    _AS_ORDER + r"(?:ditch|abandon|revert|undo|cancel|disregard|forget|ignore|switch|swap|replace"
    r"|drop (?:that|it)|(?:(?:go|change|move|roll) (?:it )?)?back to|correction)(?:ing)?\b"
)
_ORDERS = re.compile(_AS_ORDER + r"(?:always|never|only|don't|do not)\b")
_RETRACTS = re.compile(RETRACTION)
_OBJECTS = any_word(
    r"no|nope|nah|not|\w+n't|never|wait|actually|rather|wrong|stop|drop|change|sorry|better"
    r"|anymore|forget|switch\w*|swap\w*|replac\w+|revert\w*|cancel\w*|abandon\w*|ditch\w*"
    r"|nein|nicht|kein\w*|doch|lieber|mejor|non|pas|não|melhor|meglio|nee|niet|нет|не|лучше",
    "不|别|还是|いや|違う|ではなく|じゃなく|아니",
)
_CHOOSES = any_word(
    r"use|using|decid\w+|decision|cho(?:o?se|sen|ice)|pick(?:ed)?|go(?:ing)? (?:with|for)|agreed"
    r"|settled?|stick (?:to|with)|adopt|opt(?:ed)? for|it is(?=[.!]|$)|we(?:'ll| will| must)"
    r"|nehmen|nimm|verwende\w*|(?:be)?nutze\w*|entsch[ie]+d\w+|usa(?:r|mos|remos)?|usemos|usiamo"
    r"|utilis\w+|choisi\w*|d[eé]cid\w+|gebruik\w*|использу\w+|решили|бер[её]м",
    "使用|采用|採用|决定|決定|我们用|使い|使う|にします|にしよう|사용|결정",
)
_REPLACES = any_word(r"instead of(?! (?:that|this|it|what)\b)")
# A likely proper name: a capital inside a sentence, or Latin letters after an unspaced script.
_NAME = re.compile(r"[^.!?\s] [A-Z][a-z]|[a-z][A-Z]|[\u0e00-\u0eff\u3040-\ud7a3][A-Za-z]")
_ASSENT = """ok okay k yes yep yeah sure right good great nice fine cool perfect useful helpful
    thanks thank thx please go ahead continue proceed carry keep going next looks sounds lgtm use
    let lets ja danke weiter gut sí si gracias vale oui merci sim obrigado да спасибо"""
_EMPTY = STOP_WORDS | frozenset(_ASSENT.split())
_STEM_CHARS = 5
_SHORTEST_TOPIC = 3
_COUNTED = re.compile(r"\d+")
_FILE = re.compile(r"(?<!\S)\S*\w[/\\]\w\S*|(?<!\S)[\w-]+\.(?!js\b)[a-z]{1,4}\b")


class Cues(NamedTuple):
    retracts: bool  # "scrap that", "instead"
    objects: bool  # "no", "actually": common in prompts that change nothing
    chooses: bool  # "we use", "decided"
    replaces: bool  # "instead of the bar": it says itself what it takes back
    names: bool  # a product, as most choices do
    asks: bool
    is_empty: bool  # "ok, thanks"
    topics: frozenset[str]  # the stems of its other words
    pattern: str  # equal for texts that differ only in numbers and files


def cues_of(text: str) -> Cues:
    as_typed = unicodedata.normalize("NFKC", text).replace("’", "'").strip()
    text = as_typed.lower()
    words = WORD.findall(text)
    retracts = bool(_RETRACTS.search(text) or _ORDERS_BACK.search(text))
    objects = bool(_OBJECTS.search(text))
    return Cues(
        retracts,
        objects,
        chooses=bool(_CHOOSES.search(text) or _ORDERS.search(text)),
        replaces=bool(_REPLACES.search(text)),
        names=bool(_NAME.search(as_typed)),
        asks=text.endswith("?"),
        is_empty=bool(words) and _EMPTY.issuperset(words) and not (retracts or objects),
        topics=_topics(words),
        pattern=" ".join(WORD.findall(_COUNTED.sub("0", _FILE.sub("0", text)))) or text,
    )


def _topics(words: list[str]) -> frozenset[str]:
    """In a script without spaces each character is a word, so two in a row make a topic."""
    stems = {w[:_STEM_CHARS] for w in words if len(w) >= _SHORTEST_TOPIC and w not in _EMPTY}
    pairs = (first + second for first, second in pairwise(words))
    return frozenset(stems.union(pair for pair in pairs if len(pair) == 2 and not pair.isascii()))
