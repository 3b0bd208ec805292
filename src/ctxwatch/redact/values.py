"""Whether what follows a telling name is a secret, or code, a term or a message."""

from ctxwatch.redact.matching import JUDGED_BYTES, ORDINARY_WORDS, looks_generated, matches
from ctxwatch.redact.names import FOREIGN_PASSWORD, words_of

NUMBER = r"-?\d+(?:\.\d+)?(?:[eE][+-]?\d+)?"
_PATH = r"(?:~|\.\.?)?/[\w.-]+(?:/(?:[a-z_.-]+\d{0,2})?)+|/(?:tmp|run|var|etc|home|Users)/\S+"
_EXPRESSION = "|".join(
    [
        r"[=:>|\[{(].*",  # the rest of an operator, or a collection
        r"\?[a-z]+",  # as in the shell's ${NAME:?required}
        _PATH,
        r"[&*!]{0,2}(?:[A-Za-z_]+|[A-Za-z]\w*\.\w+)(?:(?:\??\.|::|->)[A-Za-z_]\w*)*(?:[(\[]|<[A-Za-z&])"
        r"(?:[^)\]]|[)\]]+[^\w)\]])*[)\]]*",  # a call, an index or a generic type
        r"[a-z]\w*[(\[][a-z_.]*",  # the same with digits in the name
        r"[&*]?[A-Za-z_]+\d?(?:(?:\??\.|::|->)[A-Za-z_]+\d{0,2})+[!?]?",  # an attribute
        r"[&*][a-z_]\w*|![A-Za-z]+",  # a pointer, or a YAML alias or tag
    ]
)
_TYPE_ENDINGS = (
    "Str|String|Bytes|Type|Field|Input|Token|Key|Client|Provider|Config|Credentials?|Error"
    "|Array|Buffer|Exception|Service|Handler|Scheme|Schema|Options|Manager|Auth|Bearer|Request|Response"
)
# What code calls a secret, or its type.
_CODE_WORD = (
    rf"(?:[A-Z]\w*)?(?:{_TYPE_ENDINGS})[T!?]?|Password|(?:Text|Int|ID|Boolean)[!?]|[iuf]\d{{1,3}}"
    r"|0x[[:xdigit:]]{1,4}|![01]"
    r"|(?:\w+_|new|old|raw|plain)?(?:pass(?:word|wd)?|pwd?|token|secret|key|hash(?:ed)?|plain"
    r"|encrypted|decrypted|digest|creds|result|data|input)\d?"
)
_TERM = "|".join(
    [
        r"(?i:(?:sha|md|aes|rsa|base|utf|argon|pbkdf|[hre]s|oauth|ed|x|erc|iso|rfc|tls|v|u?int"
        r"|python|win|line)[_-]?v?\d+[a-z]{0,3}\d?(?:[_.-]\w{1,6}){0,2})",
        r"[a-z]{2,}\d{0,2}(?:[_.:/-](?:[a-z]{2,}\d?|v?\d{1,2}|\w*(?:32|64|256)))+",
        r"[a-z]+\d?(?:[A-Z][a-z]{2,}\d?)+",  # words in camel case
        r"[\w/-]+\.[a-z]{1,4}(?::\d+)*|[\d.-]+[a-z]{0,10}|\d{4}-\d\d-\d\dT[\d:.]+Z?",
        r"#[[:xdigit:]]{6}|[[:xdigit:]]{1,4}(?::[[:xdigit:]]{0,4})+",  # a colour, an address
        NUMBER,
        _PATH,
        _CODE_WORD,
    ]
)
# A package's version, a form's word, or words in Chinese, Japanese or Korean.
_NO_SECRET = (
    r"[~^]?\d+\.\d+\.\d+|(?i:required|invalid|password|string)"
    r"|(?:[\xe3-\xef][\x80-\xbf]{2}|\\+u[3-9a-cf][[:xdigit:]]{3})+"
)
_ADJECTIVE = (
    r"\w+(?:ed|ing|ble|ly|ive|ory|ent|ant|ous|ful|less)|(?:in)?(?:secure|correct)|weak|strong"
    r"|short|long|blank|safe|fine|right|good|bad|secret|private|public|unique|random|plaintext"
    r"|known|shown|hidden|given|kept|lost|sent|read|gone|there|below|above|what|now|still|okay"
)


def is_expression(value: bytes) -> bool:
    # `Winter(2026)` is no call: a type's length is shorter.
    return matches(_EXPRESSION, value) and not matches(r"[A-Z][a-z]+\(\d{4}\)?\W?", value)


def is_code_word(value: bytes) -> bool:
    return matches(_CODE_WORD, value)


def is_random(value: bytes, min_length: int) -> bool:
    """Whether it looks generated, and is no identifier, file, version or technical term."""
    return looks_generated(value, min_length) and not matches(_TERM, value[:JUDGED_BYTES])


def describes(word: bytes) -> bool:
    """Whether "the password is WORD" says something about it, as "hashed" or "weak" do."""
    return word.lower() in ORDINARY_WORDS or matches(_ADJECTIVE, word.lower())


def is_message(value: bytes, name: bytes) -> bool:
    """Whether a quoted value is a label, a sentence or a route, as in a file of translations."""
    value = value[:JUDGED_BYTES]
    if matches(rf"(?i:[^\d]*(?:{FOREIGN_PASSWORD})[^\d]*)|{_PATH}|{_NO_SECRET}", value):
        return True
    words = words_of(value)
    if words and set(words) <= set(words_of(name)):
        return True
    if not matches(r"[A-Z][a-z']*(?: [^ ]+)+", value):
        return False
    known = (word.encode() in ORDINARY_WORDS or word.startswith("password") for word in words)
    return any(known) or words_of(name)[-1:] == words[-1:]
