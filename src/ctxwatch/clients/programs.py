"""Programs that call a provider's API themselves, and have no transcript."""

from ctxwatch.clients.base import Client
from ctxwatch.core.events import CONFIGURED, DEFAULT, Facts, Trigger, Window


class _Program(Client):
    bytes_per_token = 3.7
    tokens_per_item = 10

    def windows(self, facts: Facts, cwd: str | None) -> list[Window]:
        return [Window(facts.window, facts.window, CONFIGURED)] if facts.window else []

    def triggers(self, facts: Facts, cwd: str | None, window: Window) -> list[Trigger]:
        asked = [Trigger(facts.compacts_at, CONFIGURED)] if facts.compacts_at else []
        return [*asked, Trigger(None, DEFAULT)]


class OpenAIProgram(_Program):
    name = "openai"
    title = "OpenAI SDK"


class AnthropicProgram(_Program):
    name = "anthropic"
    title = "Anthropic SDK"
    bytes_per_token = 3.0
    tokens_per_item = 30


class TracedProgram(_Program):
    name = "opentelemetry"
    title = "OpenTelemetry"


class ReportingProgram(_Program):
    """It calls `ctxwatch.record`, or the route that does the same."""

    name = "custom"
    title = "Custom agent"


class PraisonAgent(_Program):
    name = "praisonai"
    title = "PraisonAI"


class GenAIProgram(_Program):
    name = "google-genai"
    title = "Google Gen AI SDK"


class BedrockProgram(_Program):
    name = "bedrock"
    title = "Bedrock"


class LiteLLMProgram(_Program):
    name = "litellm"
    title = "LiteLLM"
