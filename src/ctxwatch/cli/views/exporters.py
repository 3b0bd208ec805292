"""What to set for an agent that sends OpenTelemetry."""

_HEADER = '  export OTEL_EXPORTER_OTLP_HEADERS="Authorization=Bearer $(ctxwatch token)"'


def exporter_lines(dashboard_url: str, *, needs_token: bool = True) -> list[str]:
    """The token itself is left out, since a server's output goes to logs."""
    address = dashboard_url.partition("?")[0].rstrip("/")
    return [
        "For an agent that sends OpenTelemetry:",
        f"  export OTEL_EXPORTER_OTLP_ENDPOINT={address}",
        *([_HEADER] if needs_token else []),
    ]
