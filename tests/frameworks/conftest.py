"""Programs on the real frameworks, in the environment that `scripts/test --frameworks` makes."""

import json
import os
import re
import subprocess
import sys
from contextlib import ExitStack
from textwrap import dedent

import pytest

from tests.agents.programs import CHECKOUT
from tests.frameworks.bedrock import ModelWithBedrock
from tests.server.served import scratch_environment

TOOLS = CHECKOUT / ".tools/frameworks"
PYTHON = TOOLS / "python" / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")
# No tracing, telemetry, download, or search for credentials.
OFFLINE = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "DO_NOT_TRACK": "true",
    "LANGSMITH_TRACING": "false",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_MODE": "PRODUCTION",  # else it loads a .env file
    "NO_GCE_CHECK": "true",
    "OPENAI_AGENTS_DISABLE_TRACING": "true",
    "PYDANTIC_AI_NO_BANNER": "1",
}


@pytest.fixture(autouse=True)
def _only_when_asked():
    if not os.environ.get("TEST_FRAMEWORKS"):
        pytest.skip("`scripts/test --frameworks` installs and tests the frameworks")


@pytest.fixture
def serve():
    with ExitStack() as stack:
        yield lambda *replies: stack.enter_context(ModelWithBedrock(replies))


@pytest.fixture
def environment(home):
    def environment(model, **variables):
        keys = ("ANTHROPIC_API_KEY", "OPENAI_API_KEY", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")
        urls = ("ANTHROPIC_BASE_URL", "ANTHROPIC_API_BASE", "AWS_ENDPOINT_URL", "MODEL_URL")
        own = dict.fromkeys(keys, "made-up") | dict.fromkeys(urls, model.url)
        own |= {"OPENAI_BASE_URL": f"{model.url}/v1", "AWS_DEFAULT_REGION": "us-east-1"}
        # The model refuses to be a proxy, so whatever else is tried ends there.
        own |= {"HTTP_PROXY": model.url, "HTTPS_PROXY": model.url, "NO_PROXY": "127.0.0.1"}
        return scratch_environment(home, **OFFLINE | own | variables)

    return environment


@pytest.fixture
def python(environment):
    """Runs a program. Returns the JSON that it prints, if any, and what ctxwatch logged."""

    def run(model, *code):
        env = environment(model, PYTHONPATH=str(CHECKOUT / "src"))
        command = [PYTHON, "-X", "utf8", "-c", "\n".join(map(dedent, code))]
        done = subprocess.run(command, env=env, capture_output=True, encoding="utf-8", timeout=600)
        assert done.returncode == 0, done.stderr
        printed = [json.loads(line) for line in re.findall(r'(?m)^[\d"{[].*', done.stdout)]
        logged = [line for line in done.stderr.splitlines() if "ctxwatch" in line]
        return next(iter(printed), None), logged

    return run
