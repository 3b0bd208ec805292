"""Where Claude Code keeps its files."""

from ctxwatch.formats.config_files import folders_from, home


def config_folders() -> list[str]:
    """The folder in use first."""
    folders = [*folders_from("CLAUDE_CONFIG_DIR"), home(".claude"), home(".config", "claude")]
    return list(dict.fromkeys(folders))
