"""Passwords known by their place in a command or a call: `mysql -px`, `login("bob", "x")`."""

from collections.abc import Iterator

from ctxwatch.redact.matching import (
    MASK,
    NEXT_LINE,
    QUOTE,
    Match,
    Rule,
    Span,
    bare_value_end,
    compiled,
    is_placeholder,
    matches,
    quoted_value_end,
)
from ctxwatch.redact.values import is_random

_GAP = rf"(?: +| *\\+{NEXT_LINE})"  # between arguments, also across a continued line
_ARGUMENT = r"""(?:[^\s"\\|;&]|\\*"[\w$@.-]+\\*")+"""
# Programs, and what comes right before the password among their arguments.
_PASSWORD_OPTIONS = {
    r"mysql\w*|mariadb[\w-]*|7za?|rar": r"-p",
    r"sshpass|mongo\w*|cqlsh|influx|(?:docker|podman|registry|az|oc|cf) login": r"-p[ =]?",
    r"sqlcmd|bcp|[io]sql|mosquitto_[ps]ub|(?:un)?zip|ipmitool": r"-P ?",
    r"redis-cli|valkey-cli": r"-a ",
    r"ldap[a-z]+|add-(?:generic|internet)-password": r"-w ",
    r"openssl": r"(?:-pass\w* pass:|-k )",
    r"ssh-keygen": r"-[NP] ",
    r"keytool|jarsigner": r"-\w*(?:store|key)pass ",
    r"smbclient|rpcclient": r"-U [\w.-]+%",
    r"lftp": r"-u [\w.@-]+,",
    r"sqlplus": r"\w+/",
    r"htpasswd": r"-\w*b\w* \S+ \w+ ",
    r"rabbitmqctl": r"(?:add_user|change_password) \S+ ",
    r"ConvertTo-SecureString": r"(?:-String )?",
}
_OPTION = "|".join(
    rf"(?:\b|\\n)(?:{programs})(?:{_GAP}{_ARGUMENT}){{0,10}}?{_GAP}{option}"
    for programs, option in _PASSWORD_OPTIONS.items()
)
_CURL_USER = rf" (?:-[a-zA-Z]{{0,4}}u ?|--(?:proxy-)?user[ =])({QUOTE})?[\w.@${{}}-]*:"

_TEXT = r"""[^\s"'\\]+"""
_PIPED = (
    rf"(?:echo|printf)(?: -n)? (?:{QUOTE})?(?:\w+:)?({_TEXT})(?:{QUOTE})? \| (?:sudo )?"
    r"(?:[^|\n\"]{0,80}--(?:password-stdin|with-token)|sudo -S|chpasswd)"
)
_ARGUMENTS = r"(?:[^()\r\n,]{1,80}, ?){1,3}"
_LITERAL = rf"{QUOTE}({_TEXT}){QUOTE}"
_SIGN_IN = r"(?i:log_?in|sign_?in\w*|auth(?:enticate)?|credentials?|connect(?:ion)?|bind\w*)"
# In each, group 1 is a secret if it looks generated. The first is a line of .pgpass.
_PLACES = (
    rf"(?:[\w.-]+|\*):(?:\d{{4,5}}|\*):(?:[A-Za-z_][\w-]*|\*):[A-Za-z_][\w.@-]*:({_TEXT})",
    rf"{_SIGN_IN}(?: ?= ?)?\({_ARGUMENTS}{_LITERAL}\)",
    rf"{_SIGN_IN}\({_ARGUMENTS}{_LITERAL}, ?{QUOTE}\w+{QUOTE}\)",  # before a database's name
    rf"(?:jwt\.(?:sign|verify|encode|decode)|createHmac)\([^\r\n]{{1,80}}?, {_LITERAL}",
    r"""(?i:log ?in|sign ?in|credentials|creds):? (?:\w+ ){0,3}[\w.@-]+ ?/ ?([^\s"'\\/]+)""",
    rf"(?i:use|try|with) (?:{QUOTE})?({_TEXT})(?:{QUOTE})? (?:as|for) (?:\w+ ){{0,2}}password",
)


def _command_passwords(data: bytes, options: Iterator[Match]) -> Iterator[Span]:
    """The argument that follows each match, whose group 1 is its opening quote, if any."""
    resume = 0
    for option in options:
        start, quote = option.end(), option.group(1)
        if start < resume or data.startswith(b"-", start):
            continue
        if quote and compiled(r"[\s,:\]}]|\\+[nr]").match(data, start):
            continue  # the quote closes a string around the command
        resume = quoted_value_end(data, start, quote) if quote else bare_value_end(data, start)
        value = data[start:resume]
        is_port = matches(r"[\d.]+(?::\d+)+", value)  # as in `docker run --name mysql -p 1:2`
        if not (is_port or is_placeholder(value) or data.startswith(MASK, start)):
            yield Span(start, resume)


def _curl_passwords(data: bytes, options: Iterator[Match]) -> Iterator[Span]:
    def belongs_to_curl(option: Match) -> bool:
        # Other commands take `-u user:group`.
        command = data.rfind(b"curl", max(0, option.start() - 1000), option.start())
        return command != -1 and not matches(
            r"(?s).*(?:[^\\]\n|[^\\]\\n|&&| \| )[^\"']*", data[command : option.start()]
        )

    return _command_passwords(data, filter(belongs_to_curl, options))


def _literals(data: bytes, found: Iterator[Match]) -> Iterator[Span]:
    return (Span(*match.span(1)) for match in found if not is_placeholder(match.group(1)))


def _random_literals(data: bytes, found: Iterator[Match]) -> Iterator[Span]:
    return (span for span in _literals(data, found) if is_random(data[span.start : span.end], 6))


LOGIN_RULES = (
    Rule(_CURL_USER, _curl_passwords),
    Rule(rf"(?:{_OPTION})({QUOTE})?", _command_passwords),
    Rule(_PIPED, _literals),
    *(Rule(place, _random_literals) for place in _PLACES),
)
