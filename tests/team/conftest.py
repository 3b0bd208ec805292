import pytest

from tests.support.services import Postgres, store_in


@pytest.fixture
def url(postgres):
    """An empty database, which is not the store of this test's HOME."""
    url = postgres.new_database()
    yield url
    postgres.drop(url)


@pytest.fixture
def join(home, monkeypatch):
    """From then on, the store of this test's HOME is the database at a URL."""

    def join(url):
        for name, value in store_in(url, home).items():
            monkeypatch.setenv(name, value)
        return url

    return join


@pytest.fixture
def team(url, join):
    return join(url)


@pytest.fixture(scope="session")
def _fragile_server():
    with Postgres() as server:
        yield server


@pytest.fixture
def fragile(_fragile_server):
    """A server that the test may kill."""
    yield _fragile_server
    _fragile_server.revive()
