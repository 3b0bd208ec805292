"""A monitor's settings: an argument, then a variable, then `config.yaml`, then the default."""

import functools
import inspect
import os
from argparse import ArgumentParser, BooleanOptionalAction
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple, ParamSpec, TypeVar, get_args

from ctxwatch.compat.praisonai.snapshots.models import ContextError, Format, Frequency, WriteMode
from ctxwatch.core.events import Json
from ctxwatch.core.files import MAX_SETTINGS_BYTES, read_text

CONFIG_FILE = "config.yaml"
MAX_YAML_VALUES = 100_000
_PREFIXES = ("CTXWATCH_", "PRAISONAI_CONTEXT_")
_TRUE, _FALSE = ("true", "1", "yes", "on"), ("false", "0", "no", "off")

_P = ParamSpec("_P")
_T = TypeVar("_T")


class _Option(NamedTuple):
    variable: str | None  # after either prefix
    parse: Callable[[Any], Any]  # raises ValueError with what it expects


def one_of(allowed: Iterable[str]) -> Callable[[Any], str]:
    def parse(value: Any) -> str:
        word = str(getattr(value, "value", value)).strip().lower()
        if word not in allowed:
            raise ValueError(f"one of {', '.join(allowed)}")
        return word

    return parse


def _switch(value: Any) -> bool:
    return one_of(_TRUE + _FALSE)(value) in _TRUE


def _path(value: Any) -> str:
    if not isinstance(value, str | os.PathLike) or not str(value).strip():
        raise ValueError("a file's path")
    return str(os.fspath(value))


def _tokens(value: Any) -> int:
    if not (text := str(value).strip()).isdecimal() or len(text) > 9:
        raise ValueError("a whole number of tokens, 0 or more")
    return int(text)


_OPTIONS = {
    "enabled": _Option("MONITOR", _switch),
    "path": _Option("MONITOR_PATH", _path),
    "format": _Option("MONITOR_FORMAT", one_of(get_args(Format))),
    "frequency": _Option("MONITOR_FREQUENCY", one_of(get_args(Frequency))),
    "redact_sensitive": _Option("REDACT", _switch),
    "multi_agent_files": _Option(None, _switch),
    "write_mode": _Option("MONITOR_WRITE_MODE", one_of(get_args(WriteMode))),
    "output_reserve": _Option("OUTPUT_RESERVE", _tokens),
}


def parse_setting(key: str, value: Any, source: str = "") -> Any:
    try:
        return _OPTIONS[key].parse(value)
    except ValueError as expected:
        place = f" in {source}" if source else ""
        raise ContextError(f"{key}{place} must be {expected}, not {str(value)[:60]!r}") from None


def resolve_settings(given: Json) -> Json:
    """Each key's given value, or if that is None, the one in a variable or in `config.yaml`."""
    in_file = _file_settings() if None in given.values() else {}
    resolved = {}
    for key, value in given.items():
        ending = _OPTIONS[key].variable
        variables = [prefix + ending for prefix in _PREFIXES] if ending else []
        candidates = [
            (value, ""),
            *((os.environ.get(each) or None, each) for each in variables),
            (in_file.get(key), os.path.abspath(CONFIG_FILE) if in_file else ""),
        ]
        if found := next((each for each in candidates if each[0] is not None), None):
            resolved[key] = parse_setting(key, *found)
    return resolved


def with_settings(function: Callable[_P, _T]) -> Callable[_P, _T]:
    """Checks the arguments that are settings, and looks up those that were left out.

    So the signature keeps its real defaults, and a default given by hand still wins.
    """
    signature = inspect.signature(function)
    keys = {name: name.removeprefix("monitor_") for name in signature.parameters}
    keys = {name: key for name, key in keys.items() if key in _OPTIONS}

    @functools.wraps(function)
    def call(*args: _P.args, **kwargs: _P.kwargs) -> _T:
        bound = signature.bind(*args, **kwargs)
        found = resolve_settings({key: bound.arguments.pop(n, None) for n, key in keys.items()})
        bound.arguments.update({name: found[key] for name, key in keys.items() if key in found})
        return function(*bound.args, **bound.kwargs)

    return call


def _file_settings() -> Json:
    try:
        text = read_text(CONFIG_FILE)
    except (OSError, UnicodeError) as error:
        if not os.path.isfile(CONFIG_FILE):
            return {}
        reason = error.strerror if isinstance(error, OSError) else "it is not UTF-8 text"
        raise ContextError(f"cannot read {os.path.abspath(CONFIG_FILE)}: {reason}") from error
    # The name is a common one, and another program's file need not even be plain YAML.
    if "context" not in text or "monitor" not in text:
        return {}
    import yaml

    path = os.path.abspath(CONFIG_FILE)
    if os.path.getsize(path) > MAX_SETTINGS_BYTES:
        raise ContextError(f"{path} is larger than the limit of {MAX_SETTINGS_BYTES >> 20} MB")
    try:
        loader = yaml.SafeLoader(text)
        root = loader.get_node() if loader.check_node() else None
        is_too_large = root and _count_values(root, {}) > MAX_YAML_VALUES
        section = loader.construct_document(root) if root and not is_too_large else None
    except RecursionError:
        raise ContextError(f"{path} is nested too deeply") from None
    except (yaml.YAMLError, ValueError) as error:
        mark = getattr(error, "problem_mark", None)  # the error's own text quotes the file
        place = f": see line {mark.line + 1}" if mark else ""
        raise ContextError(f"{path} is not valid YAML{place}") from None
    if is_too_large:
        raise ContextError(f"{path} has more than {MAX_YAML_VALUES:,} values, aliases written out")
    for key in ("context", "monitor"):
        section = section.get(key) if isinstance(section, dict) else None
    if section is None or isinstance(section, bool):
        return {"enabled": section}
    if not isinstance(section, dict) or section.keys() - _OPTIONS.keys():
        wrong = next(k for k in section if k not in _OPTIONS) if type(section) is dict else section
        raise ContextError(
            f"context.monitor in {path} takes {', '.join(_OPTIONS)}, not {str(wrong)[:60]!r}"
        )
    return section


def _count_values(node: Any, known: dict[int, int]) -> int:
    """Counts with aliases expanded, to refuse a "billion laughs" file before it is built."""
    if id(node) not in known:
        known[id(node)] = 1  # for one that holds itself
        inner = node.value if isinstance(node.value, list) else []
        parts = (part for each in inner for part in (each if type(each) is tuple else [each]))
        known[id(node)] += sum(_count_values(part, known) for part in parts)
    return known[id(node)]


@dataclass
class MonitorConfig:
    """The settings of a ContextMonitor."""

    enabled: bool = False
    path: str = "./context.txt"
    format: Format = "human"
    frequency: Frequency = "turn"
    redact_sensitive: bool = True
    multi_agent_files: bool = True

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


MonitorConfig.__init__ = with_settings(MonitorConfig.__init__)  # type: ignore[method-assign]


# The monitor's argument that each flag sets.
DESTINATIONS = {
    "enabled": "context_monitor",
    "path": "context_monitor_path",
    "format": "context_monitor_format",
    "frequency": "context_monitor_frequency",
    "redact_sensitive": "context_redact",
    "output_reserve": "context_output_reserve",
}


def add_context_arguments(parser: ArgumentParser) -> None:
    """Add the `--context-monitor` flags. `ContextMonitor.from_args` takes what they parse to."""
    add = parser.add_argument_group("context monitor").add_argument
    add("--context-monitor", action=BooleanOptionalAction, help="write context snapshots")
    add("--context-monitor-path", metavar="PATH", help="where to (default: ./context.txt)")
    add("--context-monitor-format", choices=get_args(Format), help="in which form")
    add("--context-monitor-frequency", choices=get_args(Frequency), help="when")
    add("--context-redact", action=BooleanOptionalAction, help="hide secrets (default: yes)")
    add("--context-output-reserve", type=int, metavar="TOKENS", help="keep free for the reply")
