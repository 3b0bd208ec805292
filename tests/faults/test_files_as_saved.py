"""The way a file was saved, the locale and the letters in a path change nothing."""

import json
import locale
import os
import subprocess
import sys
import unicodedata
from contextlib import suppress

import pytest

from ctxwatch.compat.praisonai.snapshots.ignore import IgnoredFiles
from ctxwatch.context import MonitorConfig
from tests.hooks import calls
from tests.support.command import COMMAND, contexts, ctxwatch, failure, gauge, report
from tests.support.transcripts import Claude, Codex, Gemini, Log

WAYS = {
    "byte order mark": lambda text: text.encode("utf-8-sig"),
    "UTF-16": lambda text: text.encode("utf-16"),
    "UTF-16, big-endian": lambda text: f"\ufeff{text}".encode("utf-16-be"),
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "blank lines": lambda text: ("\n" + text.replace("\n", "\n\n")).encode(),
    "no last newline": lambda text: text.rstrip().encode(),
}
linux_only = pytest.mark.skipif(
    sys.platform != "linux", reason="elsewhere names are always Unicode"
)


@pytest.fixture(params=WAYS)
def save(request):
    def write(path, text):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(WAYS[request.param](text))
        return path

    return write


def test_config_toml(save, home):
    save(home / "ctxwatch" / "config.toml", '# Zoé\nwindow = "300K"\nloop_rule = "Same-Tool"\n')
    assert ctxwatch("config", "set", "user_name", "Zoé").code == 0

    found = {key: each["value"] for key, each in report("config")["settings"].items()}
    assert (found["window"], found["loop_rule"], found["user_name"]) == (
        300_000,
        "same-tool",
        "Zoé",
    )


def test_config_yaml(save, home):
    text = "context:\n  monitor:\n    enabled: TRUE\n    format: JSON\n    path: é a.txt\n"
    save(home / "config.yaml", text)

    assert MonitorConfig() == MonitorConfig(True, "é a.txt", "json")


@pytest.mark.parametrize("name", [".ctxwatchignore", ".praisonignore"])
@pytest.mark.parametrize("form", ["NFC", "NFD"])
def test_ignore_files(save, home, name, form):
    save(home / name, unicodedata.normalize(form, ".env\n# mine\nclés privées.txt\n"))

    def is_hidden(path):
        block = {"type": "input_file", "filename": path, "file_data": "secret"}
        return "secret" not in str(IgnoredFiles(str(home)).leave_out([block]))

    spellings = [unicodedata.normalize(each, "clés privées.txt") for each in ("NFC", "NFD")]
    assert list(map(is_hidden, [".env", *spellings, "main.py"])) == [True, True, True, False]


def test_the_clients_settings(save, home):
    gemini = {"model": {"compressionThreshold": 0.25}, "note": "é"}
    files = [
        save(home / ".claude" / "settings.json", '{\n"env": {"DISABLE_AUTO_COMPACT": "True"}\n}\n'),
        save(home / ".codex" / "config.toml", "# é\nmodel_auto_compact_token_limit = 90000\n"),
        save(home / ".gemini" / "settings.json", json.dumps(gemini, indent=1) + "\n"),
    ]
    before = [path.read_bytes() for path in files]
    logs = (
        Claude().reply(9_000),
        Codex().tokens(9_000, 9_000),
        Gemini().message("1", "gemini", "", 9),
    )

    assert [gauge(log)["compacts_at"] for log in logs] == [None, 90_000, 262_144]
    assert ctxwatch("install", "claude-code", "codex", "gemini", "--yes").code == 0
    assert [gauge(log)["compacts_at"] for log in logs] == [None, 90_000, 262_144]
    assert ctxwatch("uninstall", "--yes").code == 0
    assert [path.read_bytes() for path in files] == before


def test_exports(save, home, monkeypatch):
    log = Claude().prompt("Voilà.").reply(9_000)
    text = ctxwatch("export").out.replace('"type":"request"', '"type":"Request"')
    log.path.unlink()
    monkeypatch.setenv("CTXWATCH_HOME", str(home / "other"))

    assert report("import", save(home / "mes données" / "é.jsonl", text))["imported"] == ["s1"]
    assert contexts("s1") == [9_000]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_exports_that_were_saved_and_then_joined(encoding, home, monkeypatch):
    logs = [Claude(name).prompt("Voilà.").reply(9_000) for name in ("a", "b")]
    parts = [ctxwatch("export", name).out.encode(encoding) for name in "ab"]
    (home / "both").write_bytes(b"".join(parts))
    for log in logs:
        log.path.unlink()
    monkeypatch.setenv("CTXWATCH_HOME", str(home / "other"))

    assert report("import", home / "both")["imported"] == ["a", "b"]


def test_an_export_in_a_legacy_encoding_is_refused_at_its_line(home):
    Claude().prompt("Voilà.").reply(9_000)
    lines = [json.loads(line) for line in ctxwatch("export").out.splitlines()]
    number = 1 + ["Voilà" in str(line) for line in lines].index(True)
    text = "\n".join(json.dumps(line, ensure_ascii=False) for line in lines)
    (home / "old").write_bytes(text.encode("cp1252"))

    assert f"line {number}: Invalid UTF-8" in failure("import", home / "old")


def test_the_transcripts_of_every_client(save, home):
    cursor = Log(home / "cursor.jsonl")
    for role in ("user", "assistant"):
        cursor.write({"role": role, "message": {"content": [{"type": "text", "text": "Voilà."}]}})
    codex, gemini = Codex().tokens(9_000, 9_000), Gemini().message("1", "gemini", "é", 9_000)
    for log in (Claude().prompt("é").reply(9_000), codex, gemini, cursor):
        before, text = report("show", log), log.path.read_text(encoding="utf-8")
        for kind in ("assistant", "event_msg", "gemini"):
            text = text.replace(f'"type": "{kind}"', f'"type": "{kind.upper()}"')
        written = log.path.stat().st_mtime_ns  # Cursor's only clock
        os.utime(save(log.path, text), ns=(written, written))

        if b"\0" in log.path.read_bytes():
            assert "UTF-16" in failure("show", log)
        else:
            # Without the items' handles, which Cursor's get from their line numbers.
            assert report("show", log) | {"largest": None} == before | {"largest": None}


def locales():
    """Latin-1 joins in where it is installed."""
    found, usual = ["C"], locale.setlocale(locale.LC_CTYPE)
    with suppress(locale.Error):
        found.append(locale.setlocale(locale.LC_CTYPE, "en_US.ISO-8859-1"))
    locale.setlocale(locale.LC_CTYPE, usual)
    return found


@linux_only
@pytest.mark.parametrize("name", locales())
def test_accents_and_spaces_in_every_path_under_a_legacy_locale(name, home, monkeypatch):
    house = home / "Zoé 語"
    project = house / "mon café"
    (project / ".git").mkdir(parents=True)
    (project / "src").mkdir()
    monkeypatch.chdir(project / "src")
    for variable, path in {"CLAUDE_CONFIG_DIR": ".claude", "CTXWATCH_HOME": "données"}.items():
        monkeypatch.setenv(variable, str(house / path))
    log = Claude(cwd=str(project / "src")).prompt("Une crème brûlée.").reply(160_000)
    legacy = {"LC_ALL": name, "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    encoding = "utf-8" if name == "C" else "latin-1"  # of what is typed

    def printed(*words):
        done = subprocess.run([*COMMAND, *words], env=os.environ | legacy, capture_output=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    assert json.loads(printed("show", "--json"))["run"]["project"] == str(project)
    hit = printed("search", "brûlée".encode(encoding))
    assert (b"cr?me" if name == "C" else b"cr\xe8me") in hit
    said = calls.run(["hook", "claude-code"], calls.payload_of(log, "PostToolBatch"), **legacy)
    assert "systemMessage" in said
    printed("install", "claude-code", "--yes")
    assert " hook " in (house / ".claude" / "settings.json").read_text(encoding="utf-8")
    assert not calls.logged_errors()


@linux_only
def test_a_working_folder_whose_name_is_not_utf8(home, monkeypatch):
    folder = home / os.fsdecode(b"caf\xe9")
    folder.mkdir()
    monkeypatch.chdir(folder)
    Claude(cwd=f"{home}/caf\ufffd").prompt("A walrus.").reply(9_000)  # as Node logs it

    assert report("show")["run"]["id"] == report("search", "walrus")[0]["run_id"] == "s1"
    assert "not valid UTF-8" in failure("runs", "--user", folder.name)
