"""The settings as a person may see them."""

from ctxwatch.core.events import Json
from ctxwatch.core.settings import OPTIONS, settings_path, settings_with_sources
from ctxwatch.redact import REDACTED


def settings_report(*, redact: bool = True) -> Json:
    settings, sources = settings_with_sources()
    path = settings_path()
    listed = {}
    for key, option in OPTIONS.items():
        value = getattr(settings, key)
        if key == "models":
            value = dict(value)
        elif isinstance(value, tuple):
            value = [_masked(each) if option.secret and redact else each for each in value]
        elif value and option.secret and redact:
            value = _masked(value)
        source = {None: "default", path: "config.toml"}.get(sources.get(key)) or sources[key]
        listed[key] = {"value": value, "source": source, "help": option.help}
    return {"path": path, "settings": listed}


def _masked(secret: str) -> str:
    """Mask a secret setting. A web address keeps its host, and any other URL its scheme."""
    scheme, is_address, rest = secret.partition("://")
    if not is_address:
        return REDACTED
    if scheme not in ("http", "https"):
        return f"{scheme}://{REDACTED}"
    host = rest.split("/")[0].split("?")[0].split("#")[0].rpartition("@")[2]
    return secret if rest.rstrip("/") == host else f"{scheme}://{host}/{REDACTED}"
