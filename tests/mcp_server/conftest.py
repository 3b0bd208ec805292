import pytest

from tests.mcp_server.support import in_process


@pytest.fixture
def agent(home):
    with in_process() as connected:
        yield connected
