"""Which words a text is found by, and which words a query asks for.

The index splits at everything but letters and digits, which covers paths, flags and snake_case.
Here camelCase is taken apart too, and scripts without spaces are split into characters.
"""

import re
import unicodedata
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from ctxwatch.core.wording import without_colours

_STOP_WORDS = """a about after again all also am an and any are as at be because been before being
    both but by can could d did do does doing done during each for from had has have having he her
    here hers herself him himself his how i if in into is it its itself just ll m me might more most
    my no nor not of on once only or other our ours out over own re s same shall she should so some
    such t than that the their theirs them themselves then there these they this those through to
    too up us ve very was we were what when where which while who whom whose why will with would
    you your yours"""
STOP_WORDS = frozenset(_STOP_WORDS.split())
MAX_QUERY_CHARS = 2_000
_MAX_WORDS = 24
_MAX_PHRASES = 8
_MAX_PHRASE_WORDS = 16
_MAX_NAME_CHARS = 80  # a longer mix of cases is base64
_PART_WEIGHT = 0.5
_PAIR_WEIGHT = 0.3

# Thai, Lao, kana, Chinese characters and Hangul.
_UNSPACED = (
    "\u0e01-\u0e30\u0e40-\u0e46\u0e81-\u0eb0\u3041-\u3096\u30a1-\u30fa\u30fc\u3400-\u9fff"
    "\uac00-\ud7a3\uf900-\ufaff\U00020000-\U0003134f"
)
_CHARACTER = re.compile(f"([{_UNSPACED}])")
WORD = re.compile(f"[{_UNSPACED}]|[^\\W_{_UNSPACED}]+")
_HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")
# Irregular English forms, which no stemmer joins: a question says "buy", its answer "bought".
_GROUPS = """
    become became,begin began begun,break broke broken,bring brought,build built,buy bought,
    catch caught,child children,choose chose chosen,come came,draw drew drawn,drive drove driven,
    eat ate eaten,fall fell fallen,feel felt,find found,fly flew flown,forget forgot forgotten,
    freeze froze frozen,get got gotten,give gave given,go going goes went gone,grow grew grown,
    hang hung,hear heard,hide hid hidden,hold held,index indices,keep kept,know knew known,lead led,
    leave left,lose lost,make made,man men,mean meant,meet met,overwrite overwrote overwritten,
    pay paid,person people,rebuild rebuilt,rewrite rewrote rewritten,ride rode ridden,run ran,
    say said,see saw seen,sell sold,send sent,shoot shot,show shown,sing sang sung,sit sat,
    sleep slept,speak spoke spoken,spend spent,stand stood,stick stuck,swim swam,take took taken,
    teach taught,tell told,think thought,throw threw thrown,understand understood,wake woke,
    wear wore worn,win won,woman women,write wrote written"""
_FORMS = {word: tuple(group.split()) for group in _GROUPS.split(",") for word in group.split()}


def _class_of(byte: int) -> str:
    if byte < 128 and chr(byte).isalnum():
        return "A" if chr(byte).isupper() else "a"
    return "*" if byte in (0xE0, 0xEF, 0xF0) or 0xE3 <= byte <= 0xED else " "


# A translation table from byte to character class. `find` on the result is far faster than a regex.
_CLASSES = "".join(map(_class_of, range(256))).encode()


class Term(NamedTuple):
    words: str  # lower case; several make a phrase
    weight: float = 1.0

    @property
    def is_phrase(self) -> bool:
        return " " in self.words


def plain(text: str) -> str:
    """Without the colour codes and JSON escapes that would stick to the word after them."""
    text = without_colours(text)
    if "\\" in text and ('":' in text or ':"' in text):  # elsewhere, it may be a Windows path
        text = text.replace("\\\\", "\0").replace("\\n", "\n")
        text = text.replace("\\t", "\t").replace('\\"', '"').replace("\0", "\\")
    return text


def indexable(text: str) -> str:
    """The text, followed by the parts of its camelCase names."""
    text = plain(text).replace("\0", " ")
    data = text.encode(errors="replace")
    classes = data.translate(_CLASSES)
    if b"*" in classes:
        text = " ".join(_CHARACTER.split(unicodedata.normalize("NFKC", text)))
        classes = classes.replace(b"*", b" ")
    classes = classes.replace(b"AAa", b"aAa") + b" "
    names, end = {}, 0
    while (hump := classes.find(b"aA", end)) >= 0:
        start, end = classes.rfind(b" ", end, hump) + 1, classes.find(b" ", hump)
        if end - start <= _MAX_NAME_CHARS:
            names[data[start:end]] = True
    return " ".join([text, *map(_parts_of, names)])


@lru_cache(maxsize=1 << 16)
def _parts_of(name: bytes) -> str:
    return _HUMP.sub(" ", name.decode())


def terms_of(query: str) -> list[Term]:
    """Any string is a query: only its letters and digits reach the index."""
    query = unicodedata.normalize("NFKC", plain(query[:MAX_QUERY_CHARS]))
    found = WORD.findall(query)
    words = [word.lower() for word in found]
    singles = {w: 1.0 for w in words if w not in STOP_WORDS} or dict.fromkeys(words, 1.0)
    phrases = {" ".join(words[:_MAX_PHRASE_WORDS]): 1.0}
    for word in found:
        if len(word) <= _MAX_NAME_CHARS and len(parts := _HUMP.split(word)) > 1:
            phrases[" ".join(parts).lower()] = 1.0
            for part in map(str.lower, parts):
                if part not in STOP_WORDS:
                    singles.setdefault(part, _PART_WEIGHT)
    for chunk in query.lower().split():  # a path, a flag, a snake_case name
        if not STOP_WORDS.issuperset(parts := WORD.findall(chunk)) and "'" not in chunk[-3:]:
            phrases[" ".join(parts[:_MAX_PHRASE_WORDS])] = 1.0
    pairs = {}
    for first, second in pairwise(words):
        if _CHARACTER.match(first) and _CHARACTER.match(second):
            # In scripts without spaces, search by character pairs: single characters match too
            # much.
            singles[f"{first} {second}"] = 1.0
            singles.pop(first, None)
            singles.pop(second, None)
        elif STOP_WORDS.isdisjoint((first, second)):
            pairs[f"{first} {second}"] = _PAIR_WEIGHT
    longest = sorted(singles.items(), key=lambda term: -len(term[0]))[:_MAX_WORDS]
    several = [(p, w) for p, w in {**phrases, **pairs, **phrases}.items() if " " in p]
    return [Term(*term) for term in dict([*longest, *several[:_MAX_PHRASES]]).items()]


def longest_phrase(query: str) -> str:
    """The query's first words as one phrase, which every item with the exact query holds."""
    words = WORD.findall(unicodedata.normalize("NFKC", plain(query[:MAX_QUERY_CHARS])))
    return " ".join(words[:_MAX_PHRASE_WORDS]).lower()


def forms_of(word: str) -> tuple[str, ...]:
    return _FORMS.get(word) or (word,)
