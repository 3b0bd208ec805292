"""Real Chromium, against the built wheel, installed outside the checkout and with no Node."""

import os
import subprocess
import sys
import sysconfig

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.agents.programs import CHECKOUT, require_program
from tests.server.served import serving

WAIT_MS = 60_000
expect.set_options(timeout=WAIT_MS)


@pytest.fixture(scope="session")
def installed(tmp_path_factory):
    """The command of the wheel's ctxwatch. Its dependencies are those of this environment."""
    folder, uv = tmp_path_factory.mktemp("wheel"), require_program("uv")
    env = {"UV_SYSTEM_CERTS": "1", **os.environ, "UV_PYTHON": sys.executable}
    # By way of the source distribution, so that a file missing from that shows too.
    subprocess.run([uv, "build", "-q", "-o", folder, CHECKOUT], env=env, check=True)
    wheel, site = next(folder.glob("*.whl")), folder / "site"
    subprocess.run(
        [uv, "pip", "install", "-q", "--no-deps", "-t", site, wheel], env=env, check=True
    )
    # With -S, no .pth file leads back to the checkout.
    paths = [str(site), sysconfig.get_path("purelib")]
    start = f"import sys; sys.path += {paths!r}; from ctxwatch.__main__ import main; main()"
    return [sys.executable, "-I", "-S", "-c", start]


@pytest.fixture(scope="module")
def browser():
    # Of this scope only: while Playwright runs, no other test could start an event loop.
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=require_program("chromium"))


@pytest.fixture
def page(browser):
    """Fails its test on any error in the console."""
    page = browser.new_page(viewport={"width": 1280, "height": 900})
    page.set_default_timeout(WAIT_MS)
    page.errors = []
    page.on("console", lambda line: line.type == "error" and page.errors.append(line.text))
    page.on("pageerror", lambda error: page.errors.append(str(error)))
    yield page
    errors = list(page.errors)
    page.close()
    assert errors == []


@pytest.fixture
def fresh(home, installed, page):
    """A server with no runs yet."""
    with serving(home, "serve", program=installed) as server:
        yield server
        page.goto("about:blank")  # or it would complain that the server has gone
