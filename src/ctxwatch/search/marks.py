"""Where a text matches a query, for showing."""

import re

from ctxwatch.search.terms import MAX_QUERY_CHARS, forms_of, terms_of

_ENDING = "(?:ed|ing|e?s)"
# Within a word only at a hump of camelCase, as the index splits there too.
_WORD_START = r"(?-i:(?<![A-Za-z0-9])|(?<=[a-z0-9])(?=[A-Z]))"
_WORD_END = r"(?-i:(?![a-z0-9]))"


def exact_words(query: str) -> re.Pattern[str] | None:
    """The query as it was typed, in any case and with any spacing. Quotes around it are dropped."""
    words = query[:MAX_QUERY_CHARS].strip().strip("\"'`").removesuffix("…").split()
    return re.compile(r"\s+".join(map(re.escape, words)), re.IGNORECASE) if words else None


def pattern_for(text: str, query: str) -> re.Pattern[str] | None:
    """The exact words if the text has them, else any of them, in any form: search goes by stems."""
    exact = exact_words(query)
    if exact is None or exact.search(text):
        return exact
    words = []
    for term in terms_of(query):
        if not term.words.isascii():
            words.append(re.escape(term.words.replace(" ", "")))
        elif not term.is_phrase:
            stems = (re.sub(f"(?<=.{{4}}){_ENDING}$", "", form) for form in forms_of(term.words))
            words += [f"{_WORD_START}{stem}e?{_ENDING}?{_WORD_END}" for stem in stems]
    return re.compile("|".join(words), re.IGNORECASE) if words else None


def pieces_of(text: str, pattern: re.Pattern[str] | None) -> list[str]:
    """The text in pieces, of which every second one is a match."""
    return re.split(f"({pattern.pattern})", text, flags=pattern.flags) if pattern else [text]
