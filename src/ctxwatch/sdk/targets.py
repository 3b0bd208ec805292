"""Finds what to tap in an object that is given to `watch`, or else says what to give it."""

import sys
from collections.abc import Callable
from functools import partial
from types import ModuleType
from typing import Any, NamedTuple

from ctxwatch.clients import programs
from ctxwatch.core.errors import CtxwatchError
from ctxwatch.sdk import boto_tap, genai_tap, litellm_tap, tap
from ctxwatch.sdk.background import at_exit, complain
from ctxwatch.sdk.watcher import unused_watchers

_MANUAL = "See docs/frameworks.md"


class Tappable(NamedTuple):
    client: str  # the name that its runs are recorded under
    owner: object  # what carries the watcher
    tap: Callable[[], None]


class _Framework(NamedTuple):
    title: str
    packages: tuple[str, ...]
    holders: tuple[str, ...]  # the attributes that lead from its objects to their clients
    recipe: str


_FRAMEWORKS = (
    _Framework(
        "LangChain and LangGraph",
        ("langchain_core", "langgraph"),
        ("bound", "root_client", "root_async_client", "_client", "_async_client", "client"),
        "watch the chat model, as in `create_agent(ctxwatch.watch(ChatAnthropic(...)))`",
    ),
    _Framework(
        "the OpenAI Agents SDK",
        ("agents",),
        ("model", "_client"),
        "call `agents.set_default_openai_client(ctxwatch.watch(AsyncOpenAI()))`",
    ),
    _Framework(
        "pydantic-ai",
        ("pydantic_ai",),
        ("model", "models", "wrapped", "client"),
        "watch the model, as in `Agent(ctxwatch.watch(AnthropicModel(...)))`",
    ),
    _Framework("LiteLLM", ("litellm",), (), "watch the module: `ctxwatch.watch(litellm)`"),
)


def tappables_in(target: object) -> list[Tappable]:
    """Empty unless all of the target's calls would be seen."""
    if found := _as_client(target):
        return [found]
    framework = _framework_of(target)
    tappables = []
    for name in framework.holders if framework else ():
        held = getattr(target, name, None)
        if type(held) is list:  # models to fall back on
            of_each = list(map(tappables_in, held))
            if not all(of_each):
                return []
            tappables += [tappable for found_in_one in of_each for tappable in found_in_one]
        else:
            tappables += tappables_in(held)
    return list({id(each.owner): each for each in tappables}.values())


def refusal_of(target: object) -> str:
    name = getattr(target, "__name__", type(target).__name__)
    if framework := _framework_of(target):
        return (
            f"watch finds no client in this {name} that it can record."
            f" With {framework.title}, {framework.recipe}."
            f" {_MANUAL} for the providers, and for OpenTelemetry, which takes any other"
        )
    return (
        "watch takes a client of `openai` or `anthropic`, of google-genai or of boto3's"
        " `bedrock-runtime`, the module `litellm`, a framework's model or a PraisonAI Agent,"
        f" not {name}. {_MANUAL}"
    )


def _as_client(target: Any) -> Tappable | None:
    if isinstance(target, ModuleType):
        is_litellm = target.__name__ == "litellm"
        lite = Tappable(programs.LiteLLMProgram.name, target, partial(litellm_tap.tap, target))
        return lite if is_litellm else None
    packages = _packages_of(target)
    for name in (programs.OpenAIProgram.name, programs.AnthropicProgram.name):
        if name in packages and tap.http_client_of(target):
            return Tappable(name, target, partial(tap.tap, target))
    if any(each.__module__ == "google.genai.client" for each in type(target).__mro__):
        api = getattr(target, "_api_client", None)
        return api and Tappable(programs.GenAIProgram.name, api, partial(genai_tap.tap, target))
    if "botocore" in packages and "aiobotocore" not in packages:
        service = getattr(getattr(target, "meta", None), "service_model", None)
        if service and service.service_name == boto_tap.SERVICE:
            return Tappable(programs.BedrockProgram.name, target, partial(boto_tap.tap, target))
    return None


def _packages_of(target: object) -> set[str]:
    modules = [each.__module__ for each in type(target).__mro__]
    own = target.__name__ if isinstance(target, ModuleType) else getattr(target, "__module__", "")
    return {str(module).partition(".")[0] for module in (*modules, own)}


def _framework_of(target: object) -> _Framework | None:
    packages = _packages_of(target)
    return next((each for each in _FRAMEWORKS if packages.intersection(each.packages)), None)


@at_exit
def _say_if_bypassed() -> None:
    """A framework may take a client and then make its calls through another."""
    loaded = [each for each in _FRAMEWORKS if sys.modules.keys() & each.packages]
    if loaded and unused_watchers():
        advice = " ".join(f"With {each.title}, {each.recipe}." for each in loaded)
        complain(CtxwatchError(f"a watched client made no call. {advice} {_MANUAL}"))
