import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ctxwatch.core.errors import CtxwatchError
from ctxwatch.redact import REDACTED, Redactor

redact = Redactor()


def filler(length, alphabet="aB3dE5gH7jK9"):
    """Fake keys are put together at run time, so that no scanner finds one in this file."""
    return (alphabet * length)[:length]


HEX = filler(64, "0a1b2c3d4e5f")
JWT = "ey" + "J" + filler(20) + ".ey" + "J" + filler(30) + "." + filler(43)
AWS_ID = "AK" + "IA" + filler(16, "Q7X2")
AWS_SECRET = filler(13) + "/" + filler(26)
KEY = "sk-" + "proj-" + filler(48)
BEGIN, END = (f"-----{edge} RSA PRIVATE " + "KEY-----" for edge in ("BEGIN", "END"))
LINE = filler(64)
SLACK_HOOKS = "https://hooks." + "slack.com/services/"

KEYS = [
    KEY,
    JWT,
    AWS_ID,
    *(
        prefix + filler(40)
        for prefix in [
            *("sk-", "sk-ant-api03-", "sk-ant-oat01-", "sk-svcacct-", "sk-or-v1-", "AIza", "ya29."),
            *("GOCSPX-", "1//0", "ghp_", "gho_", "github_pat_", "glpat-", "glrt-", "xoxb-1-"),
            *("xapp-1-", "sk_live_", "rk_test_", "whsec_", "npm_", "pypi-Ag", "hf_", "gsk_"),
            *("xai-", "pplx-", "r8_", "nvapi-", "dckr_pat_", "lin_api_", "ntn_", "ATATT3", "ABSK"),
            *("sntrys_", "glsa_", "tskey-auth-", "hvs.", "sb_secret_", "123456789:AA"),
        ]
    ),
    *(prefix + HEX for prefix in ("dop_v1_", "shpat_", "dapi", "sbp_", "rubygems_")),
    "ghs_" + "12345_" + JWT,
    "ghs_" + "12345_ey" + "J" + filler(40) + "." + filler(40),
    "glpat-" + filler(30) + ".01.1a2b3c4d5",
    "SG." + filler(22) + "." + filler(43),
]
SURROUNDINGS = ["{}", "client({})", "{}, and", "use {}.", "`{}`", "é{}é", "a\\n{}\\n", "\x1b[1m{}"]

MASKED = [
    ("API key: sk-proj-abc123...", "API key: [REDACTED]"),
    ("use sk-proj-abc123... here", "use [REDACTED] here"),
    (f"OPENAI_API_KEY={KEY}", "OPENAI_API_KEY=[REDACTED]"),
    (f"{AWS_ID},{AWS_SECRET}", "[REDACTED],[REDACTED]"),
    (f"aws_secret_access_key = {AWS_SECRET}", "aws_secret_access_key = [REDACTED]"),
    (f"set aws_secret_access_key {AWS_SECRET}", "set aws_secret_access_key [REDACTED]"),
    (f"{SLACK_HOOKS}T0001/B0001/{filler(24)} ok", f"{SLACK_HOOKS}[REDACTED] ok"),
    # Private keys
    (f"a\n{BEGIN}\n{LINE}\nAb==\n{END}\nb", "a\n[REDACTED]\nb"),
    (f"{BEGIN}\n{LINE}\n{LINE}\naB3d\nThe rest was cut.", "[REDACTED]\nThe rest was cut."),
    (f"  1→{BEGIN}\n  2→{LINE}\n  3→{LINE}", "  1→[REDACTED]"),
    (f"{BEGIN}\nProc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,0A\n\n{LINE}", "[REDACTED]"),
    (f'{{"k": "{BEGIN}\\n{LINE}\\n{END}\\n", "n": 1}}', '{"k": "[REDACTED]\\n", "n": 1}'),
    (f'{{"k": "{BEGIN}\\n{LINE}", "n": 1}}', '{"k": "[REDACTED]", "n": 1}'),
    (f'["{BEGIN}", "{LINE}", "{END}"]', '["[REDACTED]", "[REDACTED]", "[REDACTED]"]'),
    # Headers
    ("Authorization: Bearer abcdef", "Authorization: Bearer [REDACTED]"),
    ("-H 'authorization: basic dTpw' x", "-H 'authorization: basic [REDACTED]' x"),
    ('{"Authorization": "Bearer a.b-1"}', '{"Authorization": "Bearer [REDACTED]"}'),
    (f"Authorization: {HEX}", "Authorization: [REDACTED]"),
    (f"send Bearer {filler(20)}.", "send Bearer [REDACTED]."),
    ("X-Api-Key: abc123", "X-Api-Key: [REDACTED]"),
    ("Cookie: sid=abc; theme=dark\nHost: x", "Cookie: [REDACTED]\nHost: x"),
    ('{"Set-Cookie": "sid=abc; Path=/; Secure"}', '{"Set-Cookie": "[REDACTED]"}'),
    # URLs and connection strings
    ("postgres://app:" + "p@ss:1@db:5432/x", "postgres://app:[REDACTED]@db:5432/x"),
    ("redis://:" + "hunter2@cache", "redis://:[REDACTED]@cache"),
    ("app:hunter2@tcp(db)/x", "app:[REDACTED]@tcp(db)/x"),
    ("Server=db;Password=a1b;User Id=sa", "Server=db;Password=[REDACTED];User Id=sa"),
    ("Uid=sa;Pwd=swordfish;", "Uid=sa;Pwd=[REDACTED];"),
    (f"AccountKey={LINE}==;Suffix=x", "AccountKey=[REDACTED];Suffix=x"),
    ("/a?page=2&token=abc&b=1#top", "/a?page=2&token=[REDACTED]&b=1#top"),
    (f"/a?key={HEX}&X-Amz-Signature={HEX}", "/a?key=[REDACTED]&X-Amz-Signature=[REDACTED]"),
    ("[![b](/b?token=A1)](/c)", "[![b](/b?token=[REDACTED])](/c)"),
    ("postgres://app:" + "ab/cd1@db/x", "postgres://app:[REDACTED]@db/x"),
    ("postgres://app:" + "7a#b/c!d-1@db/x", "postgres://app:[REDACTED]@db/x"),
    ("/a?b=1&amp;token=abc", "/a?b=1&amp;token=[REDACTED]"),
    # Commands
    ("curl -s -u bob:hunter2 example.org", "curl -s -u bob:[REDACTED] example.org"),
    ("curl \\\n  --user 'bob:a b' x", "curl \\\n  --user 'bob:[REDACTED]' x"),
    ("login --password x --verbose", "login --password [REDACTED] --verbose"),
    ('login --db-password "a b"', 'login --db-password "[REDACTED]"'),
    ("login --api-key=abc", "login --api-key=[REDACTED]"),
    ('["--password", "x"]', '["--password", "[REDACTED]"]'),
    ("mysql -u root -phunter2 db", "mysql -u root -p[REDACTED] db"),
    ("sshpass -p 'a b' ssh x", "sshpass -p '[REDACTED]' ssh x"),
    ("CREATE USER a IDENTIFIED BY 'b c';", "CREATE USER a IDENTIFIED BY '[REDACTED]';"),
    ("machine x login a password b", "machine x login a password [REDACTED]"),
    # Pairs
    ("password: SuperSecret", "password: [REDACTED]"),
    ("password: Pass(word)1", "password: [REDACTED]"),
    ("token=aBcDeFgHiJ/kLmNoPqRs", "token=[REDACTED]"),
    ("password=hunter2", "password=[REDACTED]"),
    ("password=swordfish user=bob", "password=[REDACTED] user=bob"),
    ("with password=hunter2, and", "with password=[REDACTED], and"),
    ("with password=swordfish, and", "with password=[REDACTED], and"),
    ("DB_PASS=p&s;s,w(0)rd!\nA=1", "DB_PASS=[REDACTED]\nA=1"),
    ("DB_PASSWORD=blue.horse", "DB_PASSWORD=[REDACTED]"),
    ("password=pässwörd", "password=[REDACTED]"),
    ("GITHUB_TOKEN=abcdef", "GITHUB_TOKEN=[REDACTED]"),
    (f"MAPS_KEY={HEX}", "MAPS_KEY=[REDACTED]"),
    ("token: abc123def", "token: [REDACTED]"),
    ('password = "correct horse"  # old', 'password = "[REDACTED]"  # old'),
    ('password = """a b"""', 'password = """[REDACTED]"""'),
    ("password: 'it''s \"x\" y'", "password: '[REDACTED]'"),
    ('password="cut off', 'password="[REDACTED]'),
    ("db:\n  password: swordfish\n  port: 1", "db:\n  password: [REDACTED]\n  port: 1"),
    ("password: correct horse battery\n", "password: [REDACTED]\n"),
    ("password: |\n  hunter2\n", "password: |\n  [REDACTED]\n"),
    ("- name: DB_PASSWORD\n  value: hunter2", "- name: DB_PASSWORD\n  value: [REDACTED]"),
    ('api_key: str = "abc"', 'api_key: str = "[REDACTED]"'),
    ('env["API_KEY"] = "abc"', 'env["API_KEY"] = "[REDACTED]"'),
    ('auth=login(password="x")', 'auth=login(password="[REDACTED]")'),
    ("**Password:** `hunter2`", "**Password:** `[REDACTED]`"),
    ("my password is hunter2.", "my password is [REDACTED]."),
    ("<password>a b</password>", "<password>[REDACTED]</password>"),
    ('{"password": "a \\" b\\\\", "n": 1}', '{"password": "[REDACTED]", "n": 1}'),
    ('{"password":123456,"n":1}', '{"password":"[REDACTED]","n":1}'),
    (r'"{\"clientSecret\": \"a \\\" b\"}"', r'"{\"clientSecret\": \"[REDACTED]\"}"'),
    (r'"A=1\nPASSWORD=abc\nB=2"', r'"A=1\nPASSWORD=[REDACTED]\nB=2"'),
    ("\ud800 password=a\udfff1\0 \0", "\ud800 password=[REDACTED]\0 \0"),
]

KEPT = [
    "",
    "550e8400-e29b-41d4-a716-446655440000",
    f"commit {HEX[:40]} sha256:{HEX}",
    "the token count is 12; token count: 123456",
    "max_tokens=4096",
    "password: SecretStr\nsecret: Option<String>\napi_key = load(a)[0].strip()",
    '{"input_tokens": 12, "token": 5, "password": null, "secret": {"a": true}, "api_key": ""}',
    '{"prompt": "password=", "next": "x"}',
    r'{"password\\": 1234, "password\" = ": null}',
    "def seek(self, cookie, whence=0):",
    'CONFIG_KEY = "__validator_config_name__"',
    "password=$DB_PASSWORD",
    'password: "${DB_PASSWORD}"',
    "token: ${{ secrets.TOKEN }}",
    "token = get_token()",
    'password = os.environ["DB_PASSWORD"]',
    "apiKey: process.env.API_KEY,",
    "connect(password=password, secret=args.secret, api_key=key)",
    "def login(password: str, api_key: str | None = None):",
    'input("Password: ") + prompt("Again: ")',
    'print("password="+pw+"!")',
    "if password == other:",
    "password_file=/run/secrets/db",
    "API_KEY=<your key>",
    "API_KEY=your-api-key",
    "password: ********",
    "Invalid password: too short",
    "--password PASSWORD  the --password option, --password-stdin, --tokenizer x",
    'token = "identifier"',
    f"next_page_token={HEX} CACHE_KEY={HEX}",
    "PWD=/home/dev1/project",
    "--- PASS: TestUtf8Input (0.00s)",
    "<task-notification> risk-assessment-2024-final sk-learn sk-spinner-double-bounce",
    "keys start with sk-ant-oat01- or ghp_",
    "npm_config_registry hf_hub_download",
    "Bearer tokens and Basic authentication",
    "Authorization: Bearer $TOKEN",
    "https://example.org:8080/a@b ssh://git@example.org:22/x",
    "postgres://app:${PASSWORD}@db",
    "curl example.org && docker run -u 1000:1000 x",
    "mysql -u root -p db",
    f'line.startswith("{BEGIN}")',
    "-----BEGIN PUBLIC KEY-----\n" + LINE,
    "\ud800\0",
]


@pytest.mark.parametrize("key", KEYS, ids=lambda key: key[:9])
def test_keys_go_whole_wherever_they_stand(key):
    for surrounding in SURROUNDINGS:
        assert redact(surrounding.format(key)) == surrounding.format("[REDACTED]")


@pytest.mark.parametrize(("text", "expected"), MASKED, ids=[ascii(row[1]) for row in MASKED])
def test_secret_goes_and_label_stays(text, expected):
    assert redact(text) == expected
    assert redact(expected) == expected


@pytest.mark.parametrize(("text", "expected"), MASKED, ids=[ascii(row[1]) for row in MASKED])
def test_same_result_inside_json_strings(text, expected):
    text, expected = text.replace("\0", ""), expected.replace("\0", "")
    for _ in range(2):
        text, expected = json.dumps(text), json.dumps(expected)
        assert redact(text) == expected


@pytest.mark.parametrize("text", KEPT, ids=ascii)
def test_harmless_text_stays(text):
    assert redact(text) == text
    assert redact(json.dumps(text)) == json.dumps(text)


FORMS = json.loads((Path(__file__).parent / "fixtures/redaction.json").read_text(encoding="utf-8"))


@pytest.mark.parametrize("write", [str, json.dumps], ids=["plain", "in JSON"])
def test_secrets_in_the_forms_that_people_write_go_and_ordinary_lines_stay(write):
    assert [text for text, secret in FORMS["secrets"] if secret in redact(write(text))] == []
    assert [text for text in FORMS["ordinary"] if redact(write(text)) != write(text)] == []


@pytest.mark.parametrize(
    "name",
    ["secret key", "jwt secret key", "secret key base", "secret token", "secret access key"],
)
def test_a_second_telling_word_does_not_weaken_a_name(name):
    first, *rest = words = name.split()
    spellings = ("_".join(words).upper(), "-".join(words), first + "".join(map(str.title, rest)))
    for spelled in spellings:
        assert redact(f"{spelled}=hunter2") == f"{spelled}={REDACTED}"
        assert redact(f"{spelled} = 'django-insecure-k(2)z'") == f"{spelled} = '{REDACTED}'"


def test_line_numbers_hide_no_secret():
    def numbered(text, mark):
        return "\n".join(f"{n:6}{mark}{line}" for n, line in enumerate(text.split("\n"), 9))

    forms = [(text, secret) for text, secret in FORMS["secrets"] if not text.lstrip()[0].isdigit()]
    for mark in ("→", "\t"):
        assert [t for t, secret in forms if secret in redact(numbered(t, mark))] == []


def test_every_key_of_a_list_goes():
    keys = [filler(20, f"k{n}Zq7x") for n in range(9)]
    assert json.loads(redact(json.dumps({"api_keys": keys}, indent=1))) == {
        "api_keys": [REDACTED] * 9
    }


def test_long_secret_goes_whole():
    assert redact("password=" + filler(100_000) + " x") == "password=[REDACTED] x"


@pytest.mark.parametrize(
    ("pattern", "text", "expected"),
    [
        (r"acme-\d+", "é acme-12, password=a1", "é [REDACTED], password=[REDACTED]"),
        (r"pin (?P<secret>\d+)", "pin 1234", "pin [REDACTED]"),
        (r"pin(?P<secret>\d+)?", "pin", "pin"),
        (r"(?i)ü.", "Üß!", "[REDACTED]!"),
        (r"x\C", "xé!", "[REDACTED]!"),
        (r"[A-Z]{4,}", "ABCD password=a1", "[REDACTED] password=[REDACTED]"),
        (r"id=\S+", "id=7 x", "[REDACTED] x"),
        (r"pin=(?P<secret>\S+)", "pin=7 x", "pin=[REDACTED] x"),
    ],
)
def test_own_patterns(pattern, text, expected):
    redactor = Redactor([pattern])
    assert redactor(text) == expected
    assert redactor(expected) == expected


@pytest.mark.parametrize("pattern", ["(", r"(a)\1", "(?=a)", "", "a*", r"\b", "x|"])
def test_bad_pattern_is_named_and_nothing_is_logged(pattern, capfd):
    with pytest.raises(CtxwatchError) as raised:
        Redactor(["fine", pattern])
    assert f"'{pattern}'" in str(raised.value)
    assert capfd.readouterr().err == ""


def test_error_is_one_line():
    with pytest.raises(CtxwatchError) as raised:
        Redactor(["(\n"])
    assert str(raised.value) == r"Redaction pattern '(\n' is not valid RE2: missing )"


FRAGMENTS = [
    *("password", "token", "API_KEY", "secret", "value", "--password", "curl -u a:", "mysql -p"),
    *("Authorization: Bearer ", "Cookie: a=", "x://u:", "<password>", "</", "PASSWORD '", " is "),
    *("password=", 'password="', "password='", "password: ", "hunter2", "word", "1234", "null"),
    *("_PROD", " for ", "密码", "：", "“", "login(", "echo ", "   7→", "api_keys", "Tr0ub4dor9"),
    *"=:\"'`\\ \n\t,;&?@/.$(){}[]né\0\ud800",
    *(KEY, JWT, AWS_ID, "pm_" + filler(36), BEGIN, END, LINE, REDACTED),
]
texts = st.lists(st.sampled_from(FRAGMENTS), max_size=10).map("".join)
documents = st.recursive(
    texts | st.integers() | st.booleans() | st.none(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
    max_leaves=6,
)


@settings(max_examples=300)
@given(texts | st.text())
def test_redacting_twice_changes_nothing(text):
    once = redact(text)
    assert redact(once) == once


@settings(max_examples=200)
@given(documents, st.sampled_from([None, 1]), st.booleans())
def test_json_stays_valid(document, indent, ensure_ascii):
    json.loads(redact(json.dumps(document, indent=indent, ensure_ascii=ensure_ascii)))


@given(texts, st.sampled_from(KEYS), texts)
def test_no_context_hides_a_key(before, key, after):
    assert key not in redact(f"{before} {key} {after}")


@given(st.text(), st.integers(0, 2))
def test_any_json_password_goes_whole(tail, depth):
    text, expected = json.dumps({"password": "a1" + tail}), '{"password": "[REDACTED]"}'
    for _ in range(depth):
        text, expected = json.dumps(text), json.dumps(expected)
    assert redact(text) == expected


@given(st.sampled_from(KEYS), st.sets(st.integers(0, 20), min_size=1, max_size=3))
def test_colour_codes_hide_no_secret_and_those_around_it_stay(key, places):
    for place in sorted(places, reverse=True):
        key = f"{key[:place]}\x1b[01;31m{key[place:]}"
    text = f"\x1b[1mfound\x1b[0m {key} word\x1b[1m{KEY} é"
    for depth in range(3):
        masked = redact(text)
        assert redact(masked) == masked
        for _ in range(depth):
            masked = json.loads(masked)
        assert masked.replace("\x1b[01;31m", "") == (
            "\x1b[1mfound\x1b[0m [REDACTED] word\x1b[1m[REDACTED] é"
        )
        text = json.dumps(text)
