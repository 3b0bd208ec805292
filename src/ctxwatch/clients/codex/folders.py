"""Where Codex keeps its files."""

from ctxwatch.formats.config_files import folders_from, home


def homes() -> list[str]:
    """The folder in use first."""
    return list(dict.fromkeys([*folders_from("CODEX_HOME"), home(".codex")]))
