import pytest

from tests.bar.desktop import desktop_in
from tests.server.served import serving


@pytest.fixture(scope="session")
def desktop(tmp_path_factory):
    with desktop_in(tmp_path_factory.mktemp("desktop")) as desktop:
        yield desktop


@pytest.fixture
def server(home):
    with serving(home, "serve") as server:
        yield server
