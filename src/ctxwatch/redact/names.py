"""Whether a name announces a secret, by the words in it: `DB_PASSWORD_PROD`, `apiKey`, `密码`."""

import re
from enum import Enum, auto
from functools import lru_cache

from ctxwatch.redact.matching import any_of


class Strength(Enum):
    """How surely a name announces a secret."""

    PASSWORD = auto()  # any literal, a number too
    KEY = auto()  # any literal but a short number
    AMBIGUOUS = auto()  # only a value that looks generated: a `token` may be a parser's
    WEAK = auto()  # only a long value that looks generated


FOREIGN_PASSWORD = any_of(
    "passwort,kennwort,mot de passe,contraseña,contrasena,senha,wachtwoord,hasło,heslo,lösenord,"
    "salasana,şifre,Şifre,mật khẩu,пароль,Пароль,密码,密碼,口令,パスワード,暗証番号,비밀번호,암호,"
    "كلمة المرور,पासवर्ड"
)
_FOREIGN_KEY = any_of(
    "schlüssel,clé,clave,chave,chiave,ключ,Ключ,токен,Токен,密钥,秘钥,金鑰,令牌,キー,トークン,토큰"
)
_KEY_KINDS = "api|secret|access|private|account|signing|encryption|master|license|subscription"

# These two find candidates in a text, and `strength_of` then judges the whole name.
_MORE_WORDS = r"(?:[A-Z_\d-][\w-]*|\.(?:prod|stag|dev|test)\w*)?"
NAME = (
    r"(?i:(?:pass(?:word|wd|[_-]?phrase|code)|secret|credential"
    rf"|(?:{_KEY_KINDS})[_ -]?key)s?|pass|pwd?|psk|bearer|token|auth(?:orization)?|client-key-data"
    rf"|{FOREIGN_PASSWORD}){_MORE_WORDS}"
)
# So common that a pattern should ask for a likely value too.
WEAK_NAME = (
    r"(?:(?i:\w[_ -]?keys?|[_-](?:pat|salt|signature)|tokens"
    rf"|[?&](?:key|sig|signature|code|sessionid|appid)|{_FOREIGN_KEY})){_MORE_WORDS}"
)

_WORD = rb"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+"
# The rest is matched against a name's words, in lower case, each followed by a space.
_TELLING_WORDS = {
    Strength.PASSWORD: (
        r"pass ?(?:word|wd|phrase|code)s? |\w pwd? "
        r"|\b(?:db|admin|root|user|mysql|pg|redis|smtp|mail|ssh|ftp|store|require) ?(?:pass|pwd?) "
    ),
    Strength.KEY: (
        rf"(?:{_KEY_KINDS}) ?keys? (?:base )?"
        r"|(?:access|auth|api|refresh|bearer|session|security|private|secret|bot) ?token "
        r"|secrets? "  # last, or it would take the first word of `secret key`
    ),
    Strength.AMBIGUOUS: (
        r"token |bearer |auth |authorization |credentials? |\b(?:pwd?|pass|psk) |key data "
    ),
    Strength.WEAK: r"\w ?keys? |\w (?:pat|salt) |tokens |signature |^(?:sig|code|sessionid|appid) ",
}
_WHICH_ONE = (
    r"(?:\d+|prod|production|live|stag(?:e|ing)|dev|development|test|qa|uat|ci|local|old|new"
    r"|previous|current|primary|secondary|backup|admin|root|ro|rw|value|plain|b|base|hex|v) "
)
# After the telling word: `password_file` is about a password, and holds none.
_PROPERTY = (
    r"(?:name|file|filename|path|dir|url|uri|endpoint|host|port|arn|ref|id|ids|type|kind|format"
    r"|length|len|size|count|index|limit|min|max|ttl|timeout|expiry|expires|expiration|lifetime"
    r"|seconds|minutes|hours|days|ms|at|age|field|input|label|text|title|hint|placeholder|message"
    r"|msg|error|policy|regex|re|pattern|prefix|suffix|header|param|env|var|enabled|required|mode"
    r"|method|provider|backend|class|algorithm|alg|hash|hasher|digest|version|region|address"
    r"|sock|socket|stdin|template|command|cmd|prompt"
    r"|user|username|email|domain|scope|issuer|audience) $"
)
_MOST_LATER_WORDS = 4  # with more, the telling word is part of a sentence or of a random string
# Before it: `resetPassword` is an action, and `test_wrong_password` a test.
_ACTION = r"\b(?:is|has|show|hide|forgot|reset|change|update|enter|invalid|wrong|missing|use) "
_HARMLESS = (
    r"(?:page|next|continuation|sync|cancel|pad|eos|bos|unk|sep|cls|mask) ?token $"
    r"|(?:cache|public|pub|primary|foreign|sort|partition|idempotency|storage|object|row|host"
    r"|publishable|query|mon|hot) ?keys? $|^(?:old ?pwd|by ?pass) $"
)


@lru_cache(maxsize=4096)
def strength_of(name: bytes) -> Strength | None:
    if re.search(FOREIGN_PASSWORD.encode(), name, re.IGNORECASE):
        return Strength.PASSWORD
    if re.search(_FOREIGN_KEY.encode(), name, re.IGNORECASE):
        return Strength.WEAK
    if name in (b"PWD", b"PASS"):  # the shell's folder, and a test's verdict
        return None
    words = "".join(f"{word} " for word in words_of(name))
    found = [
        (match.end(), -strength.value, match.start(), strength)
        for strength, pattern in _TELLING_WORDS.items()
        for match in re.finditer(pattern, words)
    ]
    if not found:
        return Strength.WEAK if words == "key " else None
    end, _, start, strength = max(found)
    is_variable = name.isupper()
    rest = re.sub(rf"\b{_WHICH_ONE}", "", words[end:])
    if re.search(_HARMLESS, words[:end]) or re.search(rf"\b{_PROPERTY}", rest):
        return None
    if rest.count(" ") > (1 if strength is Strength.WEAK else _MOST_LATER_WORDS):
        return None
    if is_variable and words[:end].endswith(" pass ") and not rest:
        strength = Strength.PASSWORD
    elif is_variable and words[:end].endswith("token ") and not rest:
        strength = Strength.KEY
    is_test = words.startswith("test ") and not is_variable
    if is_test or re.search(_ACTION, words[: start + 2]) or (rest and not (is_variable and start)):
        is_certain = strength in (Strength.PASSWORD, Strength.KEY)
        return Strength.AMBIGUOUS if is_certain else Strength.WEAK
    return strength


def words_of(name: bytes) -> list[str]:
    return [word.lower().decode() for word in re.findall(_WORD, name)]
