"""The user's own words in a prompt, and the sentences among them that set a rule."""

import re
from collections.abc import Iterator

MAX_SENTENCE_CHARS = 600
_LEAD_CHARS = 80  # kept before the telling word of a sentence that has to be cut
_EDGE_CHARS = 500  # people put their own words before and after what they paste
_LONG_PROMPT_CHARS = 1_500
_SEARCHED_CHARS = 40_000  # at each end of a prompt; beyond that it is a pasted file

# What a client or a tool put into a prompt.
_NOT_THE_USERS = re.compile(
    r"<(system-reminder|hook_context|ide_\w+|bash-std\w+|local-command-\w+|task-notification"
    r"|tool_result|function_results|command-message)\b[^>]{0,200}>.*?</\1>"
    r"|</?(?:command-name|command-args|bash-input)>",
    re.DOTALL,
)
_QUOTED = re.compile(r"^ {0,8}```.*?^ {0,8}```|^ {0,3}>[^\n]*", re.DOTALL | re.MULTILINE)
# A line that goes on in lower case was only wrapped.
_BREAK = re.compile(
    r"(?<=[.!?])(?<!e\.g\.)(?<!i\.e\.)(?<!\d\.)[ \t\r\n]+|(?<=[a-z]\d\.)\s+|(?<=\d\.) +(?=[A-Z])"
    r"|(?<=[。！？])|\n(?![ \t]{0,8}[a-z])"
)
_FIRM = re.compile(
    # "It never closes" and "never tested" describe; they ask for nothing.
    r"\b(?:^never|^always|(?:never|always)(?! \w{2,}(?:[^e\W]ed|[^su\W]s)\b)"
    r"|must(?:n['’]t)?|do not|(?<!\bi )(?<!they )don['’]?t|under no|forbidden"
    r"|not allowed|off.limits|make sure|be sure|from now on|remember|important|constraints?"
    r"|nie(?:mals)?|immer|jamais|toujours|nunca|siempre|sempre|никогда|всегда|нельзя)\b"
    r"|不要|不能|不得|必须|禁止|务必|ないで|必ず|絶対|하지 마|반드시|절대"
)
_MILD = re.compile(
    r"\b(?:never|always|only|avoid|without|should(?: not|n['’]t)|instead|rather than"
    r"|prefer|keep|stop|ensure|leave|stick to|at (?:most|least)|ha(?:s|ve) to"
    r"|requires?d?|don['’]?t(?! (?:know|understand|mind|care|see|get)\b)|may not)\b"
    r"|^(?:please )?(?:no|use) "
)


def own_words(prompt: str) -> str:
    return (_NOT_THE_USERS.sub(" ", prompt) if "<" in prompt else prompt).strip()


def constraints_in(prompt: str) -> Iterator[tuple[int, str, bool]]:
    """Each with how surely it is one (1 to 4), and whether the sentence is whole."""
    text = _QUOTED.sub("\n\n", prompt)
    if len(text) > 2 * _SEARCHED_CHARS:
        head, tail = text[:_SEARCHED_CHARS], text[-_SEARCHED_CHARS:]
        text = f"{head}…\n\n…{tail}"
    position = 0
    for piece in _BREAK.split(text):
        start, position = position, position + len(piece) + 1
        sentence = " ".join(piece.split()).removeprefix("- ").removeprefix("* ")
        lower = sentence.lower()
        firm = list(_FIRM.finditer(lower))
        mild = None if firm or sentence.endswith("?") else _MILD.search(lower)
        if not firm and not mild:
            continue
        at_an_edge = start < _EDGE_CHARS or piece[-40:].strip() in text[-_EDGE_CHARS:]
        weight = (3 if firm else 1) + (len(text) < _LONG_PROMPT_CHARS or at_an_edge)
        if len(sentence) <= MAX_SENTENCE_CHARS:
            yield weight, sentence, True
            continue
        for found in dict.fromkeys(firm[:1] + firm[-1:]):
            begin = sentence.rfind(" ", 0, max(0, found.start() - _LEAD_CHARS)) + 1
            begin = max(begin, found.start() - 2 * _LEAD_CHARS)
            end = begin + MAX_SENTENCE_CHARS
            yield (
                weight,
                "…" * (begin > 0) + sentence[begin:end] + "…" * (end < len(sentence)),
                False,
            )
