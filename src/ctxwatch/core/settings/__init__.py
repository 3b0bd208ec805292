"""Settings: a flag, then a CTXWATCH_* variable, then config.toml, then the default."""

import os
from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from ctxwatch.core.errors import CtxwatchError
from ctxwatch.core.events import Json
from ctxwatch.core.files import MAX_SETTINGS_BYTES, config_folder, read_text, write_private
from ctxwatch.core.settings import values


class Settings(NamedTuple):
    window: int | None = None
    compacts_at: int | None = None
    models: tuple[tuple[str, Json], ...] = ()
    warning_percent: float = 70
    critical_percent: float = 90
    loop_rule: str | None = None
    loop_count: int = 3
    transcripts: tuple[str, ...] = ()
    redact_patterns: tuple[str, ...] = ()
    webhook_url: str | None = None
    webhook_secret: str | None = None
    notify_urls: tuple[str, ...] = ()
    desktop_notifications: bool = True
    hook_warning: bool = True
    hook_critical: bool = True
    hook_loop: bool = True
    hook_handoff: bool = True
    port: int = 19532
    open_browser: bool = True
    auto_compress_below: float | None = None
    context_limit: int = 200_000
    proxy_idle_minutes: float = 30
    database_url: str | None = None
    redis_url: str | None = None
    user_name: str | None = None
    host_name: str | None = None
    token: str | None = None
    public_host: str | None = None
    hook_break: bool = True
    cache_alert_tokens: int | None = None
    alert_titles: bool = False

    def for_model(self, model: str | None, key: str) -> int | None:
        """`window` or `compacts_at`: from the first table of `models` that fits, else for all."""
        for pattern, table in self.models:
            if key in table and fnmatchcase((model or "").lower(), pattern.lower()):
                return int(table[key])
        tokens: int | None = getattr(self, key)
        return tokens


class Option(NamedTuple):
    parse: Callable[[Any], Any]
    help: str
    secret: bool = False


class Mistake(NamedTuple):
    place: str  # config.toml, or a variable's name
    message: str


OPTIONS = {
    "window": Option(
        values.as_tokens,
        "The size of every run's context window, in tokens. It overrides what ctxwatch detects.",
    ),
    "compacts_at": Option(
        values.as_tokens,
        "The token count at which every run compacts. It overrides what ctxwatch detects.",
    ),
    "models": Option(
        values.as_models,
        "`window` and `compacts_at` for each model name or pattern. In config.toml only.",
    ),
    "warning_percent": Option(
        values.as_percent, "A run's status is `warning` from this percentage of its limit."
    ),
    "critical_percent": Option(
        values.as_percent, "A run's status is `critical` from this percentage of its limit."
    ),
    "loop_rule": Option(
        values.as_loop_rule,
        "`same-call` applies the usual rules. `same-tool` counts consecutive calls of one tool.",
    ),
    "loop_count": Option(
        values.in_range(2, 100, "a whole number from 2 to 100"), "How many repeats make a loop."
    ),
    "transcripts": Option(values.as_texts(os.pathsep), "More folders to search for transcripts."),
    "redact_patterns": Option(
        values.as_patterns, "Regular expressions (RE2) for more secrets to mask."
    ),
    "webhook_url": Option(
        values.as_web_address, "The URL that alerts are posted to, as JSON.", secret=True
    ),
    "webhook_secret": Option(
        values.as_text, "The key that signs each webhook request.", secret=True
    ),
    "notify_urls": Option(
        values.as_texts(None),
        "Apprise URLs that alerts are sent to, for Slack, ntfy and other services.",
        secret=True,
    ),
    "desktop_notifications": Option(values.as_switch, "Whether alerts show on the desktop."),
    "alert_titles": Option(
        values.as_switch, "Whether alerts include the run's title, which can quote your prompt."
    ),
    "cache_alert_tokens": Option(
        values.as_tokens,
        "Alert before a waiting agent's prompt cache expires, if it has this many tokens or more.",
    ),
    "hook_warning": Option(values.as_switch, "Whether hooks tell you when a run is `warning`."),
    "hook_critical": Option(
        values.as_switch, "Whether hooks tell you and the agent when a run is `critical`."
    ),
    "hook_loop": Option(
        values.as_switch, "Whether hooks tell you and the agent when it is looping."
    ),
    "hook_break": Option(
        values.as_switch, "Whether hooks tell you of a good moment to compact, between turns."
    ),
    "hook_handoff": Option(
        values.as_switch, "Whether hooks give the agent the handoff note after a compaction."
    ),
    "port": Option(
        values.in_range(0, 65535, "a port from 0 to 65535"),
        "The dashboard's port. 0 picks a free one.",
    ),
    "open_browser": Option(
        values.as_switch, "Whether `ctxwatch` opens the dashboard when it starts."
    ),
    "auto_compress_below": Option(
        values.in_range(1, 100, "a health score from 1 to 100", whole=False),
        "The MCP tool `add_message` compresses a session whose health score is below this.",
    ),
    "proxy_idle_minutes": Option(
        values.in_range(0.001, 10_080, "a number of minutes above 0, up to a week's", whole=False),
        "A proxy's run ends after this many minutes without a call.",
    ),
    "context_limit": Option(
        values.in_range(1, 1e9, "a number of tokens from 1 up, such as 200k", k=1000, m=10**6),
        "The default `contextLimit` of the MCP tool `cp_start_session`, in tokens.",
    ),
    "database_url": Option(
        values.as_text,
        "The URL of a team's PostgreSQL database, to use instead of the local store.",
        secret=True,
    ),
    "redis_url": Option(
        values.as_text,
        "The URL of a Redis server that queues alerts for `ctxwatch worker`.",
        secret=True,
    ),
    "user_name": Option(
        values.as_text, "The user name that runs are recorded under, instead of your login name."
    ),
    "host_name": Option(
        values.as_text, "The host name that runs are recorded under, instead of this machine's."
    ),
    "token": Option(
        values.as_token,
        "The token for the dashboard and API, instead of a generated one.",
        secret=True,
    ),
    "public_host": Option(values.as_host, "The server's host name behind a TLS proxy."),
}


def settings_path() -> str:
    return os.path.join(config_folder(), "config.toml")


def variable_of(key: str) -> str:
    return f"CTXWATCH_{key.upper()}"


def is_list(key: str) -> bool:
    return Settings._field_defaults[key] == () and key != "models"


def load_settings() -> Settings:
    return settings_with_sources()[0]


def settings_despite_mistakes(
    parse: Callable[[str], Json] | None = None,
) -> tuple[Settings, list[Mistake]]:
    """The valid settings and the mistakes, for hooks, where an error would show nothing at all.

    `parse` stands in for `parse_file`.
    """
    try:
        return _combine((parse or parse_file)(file_text()))[0], []
    except CtxwatchError:
        from ctxwatch.core.settings.salvage import salvage

        return salvage()


def settings_with_sources() -> tuple[Settings, dict[str, str]]:
    """The settings, and for each one that is set, the variable or file that set it."""
    return _combine(parse_file(file_text()))


class SettingsWatch:
    """Reloads the settings of a long-running process when config.toml has a valid edit."""

    def __init__(self) -> None:
        self._path = settings_path()
        self._stamp = self._file_stamp()
        self._settings = load_settings()
        self.error: str | None = None  # why the latest edit does not apply

    def current(self) -> Settings:
        if (stamp := self._file_stamp()) != self._stamp:
            try:
                # A new store needs a restart: it decides what is read and who can see it.
                store = self._settings.database_url
                self._settings, self.error = load_settings()._replace(database_url=store), None
            except CtxwatchError as error:
                self.error = str(error)
            self._stamp = stamp
        return self._settings

    def _file_stamp(self) -> tuple[int, ...]:
        try:
            status = os.stat(self._path)
        except OSError:
            return ()
        return status.st_ino, status.st_size, status.st_mtime_ns


def change_settings(changes: Json) -> None:
    """Set values in config.toml, or with None remove them. Its comments and order stay."""
    import tomlkit

    text = file_text()
    in_file = parse_file(text)
    document = tomlkit.parse(text)
    for key, value in changes.items():
        if value is None:
            if key not in document:
                check_key(key)
            document.pop(key, None)
        elif key == "models":
            raise CtxwatchError(f"edit the [models] tables in {settings_path()}")
        else:
            parsed = parse_value(key, value, None)
            if key == "notify_urls":
                _check_new_addresses(parsed, in_file.get(key))
            document[key] = list(parsed) if isinstance(parsed, tuple) else parsed
    # Validate the result only if the file was valid, so that mistakes can be fixed one at a time.
    try:
        _combine(in_file, use_variables=False)
    except CtxwatchError:
        pass
    else:
        _combine(document.unwrap(), use_variables=False)
    write_private(settings_path(), tomlkit.dumps(document))


def _check_new_addresses(addresses: tuple[str, ...], saved: Any) -> None:
    """Not a part of loading, where a bad one that was saved earlier would stop every command."""
    try:
        for address in addresses:
            if address not in (saved if isinstance(saved, list) else str(saved or "").split()):
                values.as_service_address(address)
    except ValueError as expected:
        raise CtxwatchError(f"each of notify_urls must be {expected}") from None


def file_text() -> str:
    path = settings_path()
    try:
        return read_text(path, MAX_SETTINGS_BYTES)
    except (FileNotFoundError, NotADirectoryError):
        return ""
    except OSError as error:
        raise CtxwatchError(f"cannot read {path}: {error.strerror}") from error
    except UnicodeError as error:
        raise CtxwatchError(f"{path} is not UTF-8 text: save it as that") from error


def parse_file(text: str) -> Json:
    if not text:
        return {}
    import tomllib

    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise CtxwatchError(f"{settings_path()} is not valid TOML: {error}") from error


def _combine(in_file: Json, use_variables: bool = True) -> tuple[Settings, dict[str, str]]:
    path = settings_path() if in_file else ""
    given = {key: (value, path) for key, value in in_file.items() if value != ""}
    for key in OPTIONS if use_variables else ():
        if value := os.environ.get(variable_of(key)):
            given[key] = (value, variable_of(key))
    settings = Settings(**{key: parse_value(key, *found) for key, found in given.items()})
    for keys, message in conflicts_in(settings):
        places = dict.fromkeys(given[key][1] for key in keys if key in given)
        raise CtxwatchError(f"{message} in {' and '.join(places)}")
    return settings, {key: source for key, (_, source) in given.items()}


def conflicts_in(
    settings: Settings, name: Callable[[str], str] = str
) -> Iterator[tuple[tuple[str, str], str]]:
    """Each pair of keys whose values contradict each other, with the reason."""

    def conflict(key: str, rule: str, other: str) -> tuple[tuple[str, str], str]:
        first, second = (f"{name(each)} ({getattr(settings, each):,})" for each in (key, other))
        return (key, other), f"{first} {rule} {second}"

    if settings.warning_percent >= settings.critical_percent:
        yield conflict("warning_percent", "must be below", "critical_percent")
    if settings.window and settings.compacts_at and settings.compacts_at > settings.window:
        yield conflict("compacts_at", "must not be above", "window")


def check_key(key: str, source: str | None = None) -> Option:
    if key not in OPTIONS:
        from difflib import get_close_matches

        close = get_close_matches(key.lower(), OPTIONS, n=1)
        hint = f"did you mean {close[0]}?" if close else f"there are {', '.join(OPTIONS)}"
        raise CtxwatchError(f"unknown setting {key!r}{f' in {source}' if source else ''}: {hint}")
    return OPTIONS[key]


def parse_value(key: str, value: Any, source: str | None) -> Any:
    option = check_key(key, source)
    try:
        return option.parse(value)
    except ValueError as expected:
        place = f" in {source}" if source else ""
        found = "" if option.secret else f", not {str(value)[:60]!r}"
        raise CtxwatchError(f"{key}{place} must be {expected}{found}") from None
