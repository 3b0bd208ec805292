"""The built-in rules that know a secret by its own shape, or by that of the text around it.

RE2 makes one search linear. To keep a series of searches linear too, no pattern may look far
beyond the end of its match.
"""

from collections.abc import Iterator

from ctxwatch.redact.logins import LOGIN_RULES
from ctxwatch.redact.matching import (
    LINE_BREAK,
    NEXT_LINE,
    ORDINARY_WORDS,
    QUOTE,
    VALUE_CHARACTER,
    Match,
    Rule,
    Span,
    compiled,
    end_of,
    is_placeholder,
    looks_generated,
)

# \b would miss a key after an escape, a URL-encoded byte or a terminal colour.
_WORD_START = r"(?:^|[^A-Za-z0-9]|\\[bfnrt]|\\u[[:xdigit:]]{4}|%[[:xdigit:]]{2}|\[[\d;]{0,12}m)"
_ELLIPSIS = r"(?:\.\.\.|\xe2\x80\xa6)"

# Lengths are lower bounds: providers lengthen their keys, and half a key should go too.
_KEY_FORMATS = {
    "Anthropic, OpenAI, OpenRouter": r"sk-(?:ant|proj|svcacct|admin|or-v1)-[\w-]{6,}",
    "Google API key": r"AIza(?:[\w-]{16,}|[\w-]{6,}\.\.\.)",
    "Google OAuth": r"ya29\.(?:[a-z]\.)?[\w-]{10,}(?:\.[\w-]+)*|GOCSPX-[\w-]{10,}|1//0[\w-]{30,}",
    "Google service token": r"goog-[A-Za-z0-9]{20}[\w-]*",
    "AWS key id": r"(?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16}[A-Za-z0-9]*",
    "Amazon Bedrock": r"(?:ABSK|bedrock-api-key-)[A-Za-z0-9+/]{40,}=*",
    "GitHub": r"ghs_\d+_eyJ[\w-]+(?:\.[\w-]+)*|gh[pousr]_\w{20,}|github_pat_\w{20,}",
    "GitLab": (
        r"gl(?:pat|oas|dt|rtr?|cbt|ptt|ft|imt|agent|soat|ffct|wt)-[\w-]{16,}"
        r"(?:\.[0-9a-z]{2}\.?[0-9a-z]{7,})?"
    ),
    "Slack": r"(?:xoxe\.)?(?:xox[abceoprs]|xapp|xwfp)-\d[\w-]{8,}|xoxd-[\w%+/=-]{20,}",
    "Stripe": r"[sr]k_(?:live|test|org)_\w{10,}|whsec_[A-Za-z0-9+/]{20,}=*",
    "npm": r"npm_[A-Za-z0-9]{30,}",
    "PyPI": r"pypi-Ag[\w-]{20,}",
    "RubyGems": r"rubygems_[0-9a-f]{32,}",
    "Docker Hub": r"dckr_[po]at_[\w-]{20,}",
    "Hugging Face": r"hf_[A-Za-z0-9]{30,}",
    "Groq, xAI, Perplexity, Replicate": r"(?:gsk_|xai-|pplx-|r8_)[A-Za-z0-9]{30,}",
    "NVIDIA, Tavily, LangSmith, Pinecone": r"(?:nvapi-|tvly-|lsv2_[ps][tk]_|pcsk_)[\w-]{30,}",
    "SendGrid": r"SG\.[\w-]{20,}\.[\w-]{20,}",
    "Twilio": r"SK[0-9a-f]{32}[A-Za-z0-9]*",
    "DigitalOcean": r"do[opr]_v1_[0-9a-f]{32,}",
    "Shopify": r"shp(?:at|ca|pa|ss)_[[:xdigit:]]{32,}",
    "Databricks": r"dapi[0-9a-f]{32,}(?:-\d)?",
    "Supabase": r"sbp_[0-9a-f]{32,}|sb_secret_[\w-]{20,}",
    "Linear, Notion, Netlify": r"(?:lin_api_|ntn_|nfp_)[A-Za-z0-9]{30,}",
    "Atlassian": r"ATATT3[\w=-]{30,}",
    "Sentry": r"sntry[su]_[\w+/=]{30,}",
    "Grafana": r"gl(?:sa|c)_[\w+/=]{30,}",
    "Tailscale": r"tskey-[a-z]+-[\w-]{20,}",
    "Vault": r"hv[sbr]\.[\w-]{24,}",
    "age": r"AGE-SECRET-KEY-1[A-Z0-9]{30,}",
    "Telegram bot": r"(?:bot)?\d{8,10}:AA[\w-]{30,}",
    "ctxwatch's personal tokens": r"ctxw_[0-9a-f]{16,}",
    "JWT, JWE": r"eyJ[\w-]{8,}\.(?:\.?[\w-]{2,})(?:\.[\w-]+){0,3}",
}
_PROVIDER_KEY = rf"(?:{'|'.join(_KEY_FORMATS.values())}){_ELLIPSIS}?"
# Many providers use a bare `sk-`, and so do CSS classes and locale names.
_GENERIC_KEY = rf"sk-(?:(?:[A-Za-z0-9]{{8}}[\w-]*|[\w-]{{32,}}){_ELLIPSIS}?|\w{{6,}}{_ELLIPSIS})"

_SLASH = r"\\{0,3}/"
_URL_CHARACTER = r"""(?:[^\s\x00/"`\\]|\\+u)"""
_TYPED_PASSWORD = r"\w+=#!$%^&*~-"
_HEADER_VALUE = rf"(?:(?:{QUOTE})?\]?[ \t]*[:=]|{QUOTE},)[ \t]*(?:{QUOTE})?"
_CREDENTIAL = r"[\w.~+/=:|%-]*[\w~+/=-](?:\\+/[\w+/=]*)*(?:\.\.\.)?"
_QUOTED_COOKIE = "|".join(rf'\\{{{count}}}"\w[\w%+/=.:|-]*\\{{{count}}}"' for count in (0, 1, 3))
_COOKIE = rf"[\w.%-]+=(?:{_QUOTED_COOKIE}|{VALUE_CHARACTER}+)"
_COOKIES = rf"{_COOKIE}(?:; ?(?:{_COOKIE}|[\w.%-]+=|(?i:secure|httponly)\b))*"

# The one group that takes part in a match is the secret.
_SECRETS_IN_CONTEXT = {
    "password in a URL": (
        rf""":{_SLASH}{_SLASH}[^\s\x00:/"'`\\?#\[]*:({_URL_CHARACTER}+)@"""
        # An unescaped slash, and no port before it.
        rf"|://\w+:(\d*[A-Za-z+][{_TYPED_PASSWORD}]*/[/{_TYPED_PASSWORD}]*)@"
        rf"|:{_SLASH}{_SLASH}([A-Za-z0-9]{{32,}})@"
    ),
    "password in a Go or Oracle connection string": (
        r"""\w:([^\s:/"'`\\]+)@(?:tcp|unix)\(|:thin:\w+/([^\s@/"'`\\]+)@"""
    ),
    "webhook": (
        rf"hooks\.slack\.com{_SLASH}(?:services|workflows|triggers){_SLASH}"
        rf"(\w+(?:{_SLASH}\w+)+)"
        rf"|discord(?:app)?\.com{_SLASH}api{_SLASH}webhooks{_SLASH}\d+{_SLASH}([\w-]{{20,}})"
    ),
    "AWS secret key after its id or a loose label": (
        r"(?:A[KS]IA[A-Z0-9]{16}|(?i:secret[ _]?(?:access[ _]?)?key)(?: \[\w+\])?)"
        r"""(?:[\s,:;|"']|\\+[nrt"]){1,8}([A-Za-z0-9+/]{40,})"""
    ),
    "cookies": rf"(?:(?i:cookie){_HEADER_VALUE}|(?: -b|--cookie) (?:{QUOTE})?)({_COOKIES})",
    "XML element": r"""(?i:<[\w:-]*(?:password|passphrase|secret|api_?key)>)([^<>"\r\n]+)<\\?/""",
    "SQL": (
        r"(?:(?i:identified (?:with \w+ )?by|(?:with|encrypted|login) password)|PASSWORD)"
        r""" '([^\s'"\\][^'"\r\n]*)'"""
    ),
    "AWS parameter": (
        rf"SecureString{QUOTE},(?:{NEXT_LINE}| )?{QUOTE}Value{QUOTE}: ?{QUOTE}({VALUE_CHARACTER}+)"
    ),
    "netrc": rf"machine \S+(?:\s|\\+n)+login \S+(?:\s|\\+n)+password ({VALUE_CHARACTER}+)",
}

_AUTHORIZATION = (
    rf"(?i:authorization){_HEADER_VALUE}"
    rf"(?i:bearer|basic|token|bot|api-?key|negotiate|ntlm) +({_CREDENTIAL})"
)
_BARE_SCHEME = rf"(?:[Bb]earer|BEARER) +({_CREDENTIAL})|Basic ([A-Za-z0-9+/]{{8,}}==?)"

_PEM_LABEL = r"[A-Z0-9 ]{0,24}PRIVATE KEY(?: BLOCK)?-----"
_PEM_BEGIN = rf"-----BEGIN {_PEM_LABEL}"
# Tools put line numbers, arrows and diff marks before each line.
_PEM_GAP = r"(?:\s|\\+[nrt])+(?:\d{1,7}(?:\xe2\x86\x92|\\+u2192|\\+t|[\t:|]) *|[#>-] ?)?"
_PEM_DATA = r"(?:[A-Za-z0-9+/=]|\\+/)"
_PEM_LINE = (
    rf"(?:{_PEM_DATA}{{20,}}|(?:MI[GHI]|MC4|MHc|b3Bl){_PEM_DATA}*|{_PEM_DATA}+="
    rf"|-----END {_PEM_LABEL}|Proc-Type: 4,ENCRYPTED|DEK-Info: [\w,-]+)"
)
_PEM_LINES = rf"(?:(?:{_PEM_GAP})?{_PEM_LINE})*"
_PEM_CUT_LINE = rf"{LINE_BREAK}[A-Za-z0-9]*(?:[0-9+/]|[A-Za-z][A-Z]){_PEM_DATA}*"
_BETWEEN_STRINGS = rf"(?:\\+[nr])*{QUOTE}(?:[\s,+]|\\+n){{0,80}}b?{QUOTE}"


def _secret_group(match: Match) -> Span:
    return Span(*match.span(match.lastindex))


def _without_word_start(key_pattern: str, data: bytes, match: Match) -> Span:
    # A second search is much faster on a long key than a capture group.
    return Span(compiled(key_pattern).search(data, *match.span()).start(), match.end())


def _provider_keys(data: bytes, found: Iterator[Match]) -> Iterator[Span]:
    for match in found:
        key = _without_word_start(_PROVIDER_KEY, data, match)
        is_only_a_prefix = key.end - key.start < 16 and data.endswith(b"-", 0, key.end)
        if not is_only_a_prefix:
            yield key


def _generic_keys(data: bytes, found: Iterator[Match]) -> Iterator[Span]:
    for match in found:
        key = _without_word_start(_GENERIC_KEY, data, match)
        body = data[key.start : key.end].removeprefix(b"sk-").removesuffix("…".encode())
        if looks_generated(body, 6):
            yield key


def _unless_placeholder(data: bytes, found: Iterator[Match]) -> Iterator[Span]:
    for match in found:
        if not is_placeholder(match.group(match.lastindex)):
            yield _secret_group(match)


def _header_credentials(data: bytes, found: Iterator[Match]) -> Iterator[Span]:
    for match in found:
        value = match.group(1)
        is_a_word = value.lower() in ORDINARY_WORDS or value.lower() in (b"token", b"header")
        if not is_a_word and not is_placeholder(value):
            yield _secret_group(match)


def _generated_credentials(data: bytes, found: Iterator[Match]) -> Iterator[Span]:
    for match in found:
        is_padded_base64 = match.lastindex == 2
        if is_padded_base64 or looks_generated(match.group(1), 8):
            yield _secret_group(match)


def _private_keys(data: bytes, headers: Iterator[Match]) -> Iterator[Span]:
    for header in headers:
        stop = compiled(rf'(-----END {_PEM_LABEL})|-----BEGIN |"|$').search(data, header.end())
        if stop.group(1):
            yield Span(header.start(), stop.end())
        else:
            yield from _broken_private_key(data, header)


def _broken_private_key(data: bytes, header: Match) -> Iterator[Span]:
    """A key that was cut off, or is spread over several strings, which are masked one by one."""
    end = end_of(_PEM_LINES, data, header.end())
    spans = [Span(header.start(), end)]
    while (start := end_of(_BETWEEN_STRINGS, data, end)) > end:
        end = end_of(_PEM_LINES, data, start)
        if end == start:
            break
        spans.append(Span(start, end))
    start, end, _ = spans.pop()
    # A header with no key after it is code or prose about keys.
    if end > header.end():
        yield from spans
        is_complete = data.endswith(b"-----", 0, end)
        yield Span(start, end if is_complete else end_of(_PEM_CUT_LINE, data, end))


SHAPE_RULES = (
    Rule(_WORD_START + _PROVIDER_KEY, _provider_keys),
    Rule(_WORD_START + _GENERIC_KEY, _generic_keys),
    Rule(_PEM_BEGIN, _private_keys),
    Rule(_AUTHORIZATION, _header_credentials),
    Rule(_BARE_SCHEME, _generated_credentials),
    *LOGIN_RULES,
    *(Rule(pattern, _unless_placeholder) for pattern in _SECRETS_IN_CONTEXT.values()),
)
