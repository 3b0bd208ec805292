"""The sets of MCP tools that `mcp --tools` and `install --tools` choose among."""

TOOL_SETS = ("core", "memory", "budget", "canary")


def tool_sets(names: str) -> str:
    """Names with commas between, checked and in one spelling."""
    chosen = list(dict.fromkeys(filter(None, (name.strip().lower() for name in names.split(",")))))
    for name in chosen or [""]:
        if name not in (*TOOL_SETS, "all"):
            raise ValueError(f"There is no set {name!r}. Choose from {', '.join(TOOL_SETS)}, all.")
    return ",".join(chosen)
