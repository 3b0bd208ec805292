"""The settings as a person may see them."""

from ctxwatch.alerts.destinations import target_of
from ctxwatch.core.events import Json
from ctxwatch.core.settings import OPTIONS, Settings, settings_path, settings_with_sources
from ctxwatch.redact import REDACTED
from ctxwatch.store.outbox import Destination

_TELLING_CHARS = 4


def settings_report(*, redact: bool = True) -> Json:
    settings, sources = settings_with_sources()
    path = settings_path()
    listed = {}
    for key, option in OPTIONS.items():
        value = getattr(settings, key)
        if key == "models":
            value = dict(value)
        elif isinstance(value, tuple):
            value = [masked(each) if option.secret and redact else each for each in value]
        elif value and option.secret and redact:
            value = masked(value)
        source = {None: "default", path: "config.toml"}.get(sources.get(key)) or sources[key]
        listed[key] = {"value": value, "source": source, "help": option.help}
    return {"path": path, "settings": listed}


def masked(secret: str) -> str:
    """Mask a secret setting. A web address keeps its host, and any other URL its scheme."""
    scheme, is_address, rest = secret.partition("://")
    if not is_address:
        return REDACTED
    if scheme not in ("http", "https"):
        return f"{scheme}://{REDACTED}"
    host = rest.split("/")[0].split("?")[0].split("#")[0].rpartition("@")[2]
    return secret if rest.rstrip("/") == host else f"{scheme}://{host}/{REDACTED}"


def short_address(url: str) -> str:
    """Masked but for its last few characters, which tell it from others of its service."""
    scheme, separator, rest = url.partition("://") if "://" in url else ("", "", url)
    path = rest.partition("?")[0].rstrip("/")
    shown = min(_TELLING_CHARS, len(path) // 3)
    return f"{scheme}{separator}…{path[len(path) - shown :]}"


def name_of(destination: Destination, settings: Settings) -> str:
    """For a person, who may have several of one channel."""
    urls = (url for url in settings.notify_urls if target_of(url) == destination.target)
    return next(map(short_address, urls), destination.channel)
