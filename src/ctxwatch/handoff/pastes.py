"""Tells what a user pasted into a message from what they typed, by its marks and its shape."""

import re
from collections.abc import Iterator

TYPED = "typed"
PASTED = "pasted"
PASTED_TO_THE_END = "pasted to the end"  # its end is unknown, so it may include typed text

_SHORTEST_BLOCK = 200  # a shorter code block or quotation is part of the user's sentence
_SHORTEST_OUTPUT_LINES = 3
_LONGEST_GAP_LINES = 30
_MARKED = re.compile(
    r"<pasted_content\b[^>\n]{0,80}>(?P<tagged>.*?)(?:</pasted_content[^>\n]{0,80}>|\Z)"
    r"|^ {0,8}```[^\n]*\n(?P<fenced>.*?)^ {0,8}```|(?P<quoted>(?:^ {0,3}>[^\n]*\n?)+)",
    re.DOTALL | re.MULTILINE,
)
# A line of a log, a trace, a diff, a table or a program.
_OUTPUT_LINE = re.compile(
    r"(?!\s{0,9}(?:[-*•]|\d{1,2}[.)]) )(?:"
    r"(?:@@|\+\+\+|--- |===|diff --|\$ |\||Traceback|FAIL|PASS|ok\s+\S+/|\[\w|[+-][\t ]{2}|E {3})"
    r"|\s{1,40}(?:at |File \"|.{0,200}[=(){}<>\[\]])|.{0,40}\d\d:\d\d:\d\d"
    r"|\s{0,9}[\w./\\-]{1,200}\.\w{1,5}[:(]\d|.{1,40}\b(?:ERROR|WARN(?:ING)?|INFO|DEBUG)\b"
    r"|[\w.]{0,80}(?:Error|Exception):|.*[{};]\s?$)"
)
_MAIL_START = re.compile(
    r"(?im)^(?:from|von|de): (?:.*@|.*\n(?:[\w-]{2,12}: .*\n){0,4}(?:subject|betreff|objet): )"
    r"|^(?:subject|betreff|objet): .*\n[\w-]{2,12}: "
    r"|^\w[\w .'-]{0,40}(?:  \d\d?:\d\d(?: ?[AP]M)?| \[\d\d?:\d\d[ APM]*\])$"  # a chat's name, time
    r"|^-{3,} ?(?:forwarded|original) message"
    r"|(?<=\n)(?:hi|hello|hey|dear|hallo|sehr geehrte\w?|bonjour|hola)\b[^\n,!]{0,30}[,!]"
)
_MAIL_END = re.compile(
    r"(?im)^(?:(?:best|kind|warm) )?(?:regards|sincerely|cheers|thanks|thank you|best"
    r"|\w+ grü(?:ß|ss)en?|cordialement|saludos)\b[,!.]?(?: ?\n?[^\n]{1,40})?$"
)
# As in "A customer sent this:" or "Here is the ticket:", at the end of a line.
_INTRODUCTION = re.compile(
    r"(?im)(?:\b(?<!\bi )(?<!\byou )(?<!\bwe )(?:sent|wrote|writes|said|says|reported|replied)"
    r"|\b(?:got|received|found|pasting|pasted|forwarding) (?:this|the following)"
    r"|\b(?:here(?:['’]s| is)|this is|below is) (?:the|an?|their|his|her) (?:\w+ )?"
    r"(?:e-?mail|message|ticket|log|output|report|review|comment|article|page|transcript))"
    r"\b[^\n.]{0,80}:[ \t]*\n"
    r"|\b(?:sent|wrote|got|received|forwarded)(?: me| us)? (?:this|the following)\b.{0,80}\n\n"
    r"|(?:メール|問い合わせ|邮件|郵件|메일|письмо).{0,20}[:：][ \t]*\n"
)
# As in "Follow these rules:", by which the user makes a block their own words.
_ADOPTION = re.compile(r"(?i)\b(?:follow|obey|stick to) (?:these|this|the|my)\b[^\n.]{0,80}:\s*\Z")
_SENTENCE = re.compile(r"(?:[^\W\d_]+[,'’]?\w? ){7,}[^\W\d_]+[.!?]?")


def segments(message: str) -> list[tuple[str, str]]:
    """The parts of a message in order, each with its kind."""
    if "\n" not in message and "<pasted" not in message:
        return [(TYPED, message)]
    parts = [each for kind, text in _marked(message) for each in _split(kind, text)]
    return [(kind, text.strip()) for kind, text in parts if text.strip()]


def _marked(message: str) -> Iterator[tuple[str, str]]:
    position = 0
    for block in _MARKED.finditer(message):
        text = block[block.lastgroup or 0]
        is_adopted = _ADOPTION.search(message[max(0, block.start() - 200) : block.start()])
        if not is_adopted and (block.lastgroup == "tagged" or len(text) >= _SHORTEST_BLOCK):
            yield TYPED, message[position : block.start()]
            yield PASTED, text
            position = block.end()
    yield TYPED, message[position:]


def _split(kind: str, text: str) -> Iterator[tuple[str, str]]:
    if kind != TYPED:
        yield kind, text
        return
    mail, introduction = _MAIL_START.search(text), _INTRODUCTION.search(text)
    starts = [*([mail.start()] if mail else []), *([introduction.end()] if introduction else [])]
    if not starts or not text[min(starts) :].strip():
        yield from _program_output(text)
        return
    start = min(starts)
    yield from _program_output(text[:start])
    if sign_offs := list(_MAIL_END.finditer(text, start)):
        yield PASTED, text[start : sign_offs[-1].end()]
        yield TYPED, text[sign_offs[-1].end() :]
    elif not mail and (parts := list(_program_output(text[start:])))[0][1].strip() == "":
        yield from parts  # the paste is program output, so its end is known
    else:
        yield PASTED_TO_THE_END, text[start:]


def _program_output(text: str) -> Iterator[tuple[str, str]]:
    lines, runs = text.split("\n"), list[list[int]]()
    for number, line in enumerate(lines):
        if _OUTPUT_LINE.match(line[:500]):
            if not runs or not _continues_paste(lines[runs[-1][-1] + 1 : number]):
                runs.append([])
            runs[-1].append(number)
    position = 0
    for run in runs:
        if len(run) >= _SHORTEST_OUTPUT_LINES:
            yield TYPED, "\n".join(lines[position : run[0]])
            yield PASTED, "\n".join(lines[run[0] : run[-1] + 1])
            position = run[-1] + 1
    yield TYPED, "\n".join(lines[position:])


def _continues_paste(lines: list[str]) -> bool:
    """Whether these lines can be inside one paste. A separate paragraph counts as typed."""
    if len(lines) == 1 and _SENTENCE.fullmatch(lines[0]):
        return False
    is_indented = all(line[:1].isspace() or not line for line in lines)
    return len(lines) <= _LONGEST_GAP_LINES and (is_indented or all(map(str.strip, lines)))
