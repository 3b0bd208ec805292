"""Each recipe of the manual, as it is printed there, and then with tools and streams."""

import re
import subprocess
from textwrap import dedent, indent

import pytest

from tests.agents.programs import CHECKOUT
from tests.agents.replies import Reply
from tests.frameworks.conftest import TOOLS
from tests.frameworks.support import (
    READ,
    check_billing,
    check_conversation,
    contexts,
    labelled,
    runs,
    with_a_tool,
)
from tests.server.served import serving
from tests.support.command import eventually, report

PAGE = (CHECKOUT / "docs/frameworks.md").read_text(encoding="utf-8")
RECIPES = {
    section.partition("\n")[0]: found[1]
    for section in PAGE.split("\n## ")
    if (found := re.search(r"```(?:python|js)\n(.*?)```", section, re.DOTALL))
}
# What each recipe's program goes on to do. The async one streams, and runs in an event loop.
FURTHER = {
    "OpenAI Agents SDK": (
        """
        from agents import function_tool
        agent.tools.append(function_tool(read))
        history = Runner.run_sync(agent, "Read both.").to_input_list()
        Runner.run_sync(agent, [*history, {"role": "user", "content": "Thanks."}])
        """,
        """
        from agents import function_tool
        agent.tools.append(function_tool(read))
        history = []
        for prompt in ("Read both.", "Thanks."):
            result = Runner.run_streamed(agent, [*history, {"role": "user", "content": prompt}])
            [event async for event in result.stream_events()]
            history = result.to_input_list()
        """,
    ),
    "LangGraph and LangChain": (
        """
        agent = create_agent(model, [read])
        history = agent.invoke({"messages": "Read both."})["messages"]
        list(agent.stream({"messages": [*history, "Thanks."]}, stream_mode="messages"))
        """,
        """
        agent = create_agent(model, [read])
        steps = agent.astream({"messages": "Read both."}, stream_mode=["messages", "values"])
        history = [step async for mode, step in steps if mode == "values"][-1]["messages"]
        await agent.ainvoke({"messages": [*history, "Thanks."]})
        """,
    ),
    "pydantic-ai": (
        """
        agent.tool_plain(read)
        agent.run_sync("Thanks.", message_history=agent.run_sync("Read both.").all_messages())
        """,
        """
        agent.tool_plain(read)
        history = (await agent.run("Read both.")).all_messages()
        async with agent.run_stream("Thanks.", message_history=history) as result:
            await result.get_output()
        """,
    ),
}
LITELLM_LOOP = """
schema = {{"type": "object", "properties": {{"path": {{"type": "string"}}}}}}
request["tools"] = [{{"type": "function", "function": {{"name": "read", "parameters": schema}}}}]
request["messages"] = history = []
for prompt in ("Read both.", None, "Thanks."):
    history += [{{"role": "user", "content": prompt}}] if prompt else []
    history.append(message := {answer}.choices[0].message)
    for call in message.tool_calls or ():
        history.append({{"role": "tool", "tool_call_id": call.id, "content": "text"}})
    assert ctxwatch.watcher(litellm).gauge()["used"] >= 900
"""
FURTHER["LiteLLM"] = (
    LITELLM_LOOP.format(
        answer="litellm.stream_chunk_builder(list(litellm.completion(**request, stream=True)))"
    ),
    LITELLM_LOOP.format(
        answer="litellm.stream_chunk_builder("
        "[chunk async for chunk in await litellm.acompletion(**request, stream=True)])"
    ),
)


def test_every_recipe_is_tested():
    assert RECIPES.keys() == {*FURTHER, "Vercel AI SDK"}


@pytest.mark.parametrize("is_async", [False, True], ids=["sync", "async"])
@pytest.mark.parametrize("name", FURTHER)
def test_a_python_recipe(serve, python, name, is_async):
    model = serve(Reply("Hi.", context_tokens=321), *with_a_tool())
    recipe, further = RECIPES[name], dedent(FURTHER[name][is_async])
    if is_async:
        opening, _, awaited = re.fullmatch(r"(?s)(.*\n)(.*)  # or: (await .*)", recipe).groups()
        recipe = f"{opening}\nasync def main():\n    global agent\n{indent(awaited, '    ')}"
        further = f"{indent(further, '    ')}\nimport asyncio\nasyncio.run(main())"

    _, logged = python(model, READ, recipe + further)

    greeting, conversation = runs()
    assert (logged, greeting["run"]["label"], contexts(greeting)) == ([], "support", [321])
    check_conversation(conversation)
    check_billing(model)


VERCEL_STREAM = """
const { streamText, stepCountIs, tool } = await import("ai");
const { z } = await import("zod");
const read = tool({ inputSchema: z.object({ path: z.string() }), execute: async () => "text" });
const messages = [];
for (const content of ["Read both.", "Thanks."]) {
  messages.push({ role: "user", content });
  const model = anthropic("claude-sonnet-4-6");
  const result = streamText({ model, messages, tools: { read }, stopWhen: stepCountIs(3) });
  await result.consumeStream();
  messages.push(...(await result.responseMessages));
}
"""


def test_the_vercel_recipe(serve, environment, home):
    model = serve(Reply("Hi.", context_tokens=321), *with_a_tool())
    *recipe, last = RECIPES["Vercel AI SDK"].splitlines()
    (home / "node_modules").symlink_to(TOOLS / "node/node_modules", target_is_directory=True)
    (home / "agent.mjs").write_text("\n".join([*recipe, VERCEL_STREAM, last]), encoding="utf-8")
    with serving(home) as served:
        env = environment(
            model,
            ANTHROPIC_BASE_URL=f"{model.url}/v1",
            OTEL_EXPORTER_OTLP_ENDPOINT=served.origin,
            OTEL_EXPORTER_OTLP_HEADERS=f"Authorization=Bearer {served.token}",
        )
        command = [TOOLS / "node/node_modules/node/bin/node", "agent.mjs"]
        subprocess.run(command, env=env, check=True, timeout=600)
        eventually(lambda: report("usage")["totals"]["requests"] == 4)

    greeting, conversation = runs()
    assert (greeting["run"]["label"], contexts(greeting)) == ("support", [321])
    check_conversation(conversation)
    check_billing(model)


def test_langchains_models_keep_their_labels_and_a_graph_names_the_recipe(serve, python):
    model = serve(*(Reply("Hi.", context_tokens=100 * n) for n in range(1, 10)))
    refusal, logged = python(
        model,
        """
        import asyncio, json, ctxwatch
        from langchain.agents import create_agent
        from langchain_anthropic import ChatAnthropic
        from langchain_openai import ChatOpenAI

        for kind, name in ((ChatAnthropic, "claude-haiku-4-5"), (ChatOpenAI, "gpt-4o")):
            make = lambda: kind(model=name)
            first, second = ctxwatch.watch(make(), "first"), ctxwatch.watch(make().bind(), "second")
            for each in (first, second, make()):
                each.invoke("Hello.")
            asyncio.run(first.ainvoke("Hello."))
        ctxwatch.watch(ChatAnthropic(model="claude-haiku-4-5")._client)
        try:
            ctxwatch.watch(create_agent(first))
        except ValueError as error:
            print(json.dumps(str(error)))
        """,
    )

    labels = ["first", "second", None, "first"] * 2
    assert labelled() == [(each, [100 * n]) for n, each in enumerate(labels, 1) if each]
    assert "watch the chat model" in refusal
    (line,) = logged
    assert "a watched client made no call" in line and "watch the chat model" in line


def test_agents_are_watched_through_their_models_or_name_the_recipe(serve, python):
    model = serve(*(Reply("Hi.", context_tokens=n) for n in (100, 200, 300)))
    refusals, logged = python(
        model,
        """
        import json, agents, ctxwatch, openai, pydantic_ai

        chat = agents.OpenAIChatCompletionsModel("gpt-4o", openai.AsyncOpenAI())
        agents.Runner.run_sync(ctxwatch.watch(agents.Agent("a", model=chat), "agents"), "Hello.")
        first = ctxwatch.watch(pydantic_ai.Agent("openai:gpt-4o"), "first")
        second = ctxwatch.watch(pydantic_ai.Agent(first.model), "second")
        for agent in (first, second):
            agent.run_sync("Hello.")
        refusals = []
        for agent in (agents.Agent("b", model="gpt-4o"), pydantic_ai.Agent("test")):
            try:
                ctxwatch.watch(agent)
            except ValueError as error:
                refusals.append(str(error))
        print(json.dumps(refusals))
        """,
    )

    assert labelled() == [("agents", [100]), ("first", [200]), ("first", [300])]
    assert "set_default_openai_client" in refusals[0] and "AnthropicModel" in refusals[1]
    (line,) = logged
    assert "'second' has the same client as 'first'" in line


def test_litellm_whichever_way_it_is_called(serve, python):
    model = serve(*(Reply("Hi.", context_tokens=100 * n) for n in range(1, 12)))
    _, logged = python(
        model,
        """
        import asyncio, ctxwatch, litellm, openai
        from litellm import completion

        ctxwatch.watch(litellm, "lite")
        claude, hello = "anthropic/claude-haiku-4-5", [{"role": "user", "content": "Hello."}]
        completion(claude, hello)
        completion("gpt-4o", hello, client=ctxwatch.watch(openai.OpenAI(), "inner"))
        list(completion("gpt-4o", hello, stream=True, stream_options={"include_usage": True}))
        litellm.responses("Hello.", "gpt-4o")
        litellm.responses("Hello.", claude)
        list(litellm.responses("Hello.", claude, stream=True))
        router = litellm.Router([{"model_name": "m", "litellm_params": {"model": claude}}])

        async def main():
            [each async for each in await router.acompletion("m", hello, stream=True)]
            await litellm.aresponses("Hello.", "gpt-4o")
            await litellm.anthropic.messages.acreate(model=claude, messages=hello, max_tokens=9)

        asyncio.run(main())
        """,
    )

    assert labelled() == [("lite", [100 * n]) for n in range(1, 9)]
    (line,) = logged
    assert "`anthropic.messages.acreate` cannot be recorded" in line
