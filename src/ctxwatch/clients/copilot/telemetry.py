"""Copilot CLI's OpenTelemetry: the GenAI conventions, with its limit and compactions as events."""

from ctxwatch.clients.copilot.tools import ACTIONS
from ctxwatch.formats.otlp.content import Sighting
from ctxwatch.formats.otlp.dialects import Dialect, read_span
from ctxwatch.formats.otlp.observation import CALL, COMPACTION, FACTS, Observation
from ctxwatch.formats.otlp.span import Span, count_in
from ctxwatch.formats.values import name

_USAGE_EVENT = "github.copilot.session.usage_info"
_COMPACTION_EVENT = "github.copilot.session.compaction_complete"


class CopilotTelemetry(Dialect):
    def claims(self, span: Span) -> bool:
        return span.scope == "github.copilot"

    def action_of(self, tool: str) -> str:
        return ACTIONS.get(tool, "")

    def read(self, span: Span) -> list[Sighting]:
        if span.count("process.exit.code"):  # a command that fails is a success for the client
            span = span._replace(failed=True)
        sightings = read_span(span)
        for seen in (each.observation for each in sightings if each.observation.kind == CALL):
            seen.client, seen.version = "copilot", name(span.resource.get("service.version"))
            # A subagent has its parent's conversation id, and its own span comes only at its end.
            if span.text("github.copilot.initiator") == "sub-agent":
                seen.delegation = span.parent
        return sightings + list(map(Sighting, _events_of(span)))


def _events_of(span: Span) -> list[Observation]:
    """Only the first limit counts: the later ones may be a subagent's."""
    found: list[Observation] = []
    has_limit = False
    for number, (event, at, values) in enumerate(span.events):
        seen = Observation(f"{span.id} {number}", at, at, "", span.trace, span.id, "copilot")
        if event == _USAGE_EVENT and not has_limit:
            seen.kind, seen.window = FACTS, count_in(values.get("github.copilot.token_limit"))
            has_limit = True
        elif event == _COMPACTION_EVENT and values.get("github.copilot.success") is not False:
            seen.kind = COMPACTION
        if seen.kind:
            found.append(seen)
    return found
