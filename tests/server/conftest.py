import pytest

from tests.server.served import SECRET, serving, transcripts
from tests.server.session import Session
from tests.support.services import store_in


@pytest.fixture(scope="session")
def served(tmp_path_factory, engine, request):
    """One server for the tests that change nothing, with a calm, a troubled and an old run."""
    home = tmp_path_factory.mktemp("served")
    if engine == "postgres":
        store_in(request.getfixturevalue("postgres").new_database(), home)
    old = Session(transcripts(home), "archive", ago_s=3 * 86_400)
    old.call("cat notes.txt", 20_000, f"the key is {SECRET} " + "and so on " * 200)
    old.call("ls", 21_000)
    old.compact()
    old.call("pwd", 20_500)
    calm = Session(transcripts(home), "calm")
    calm.call("ls", 30_000, tool="Glob")
    troubled = Session(transcripts(home), "troubled")
    troubled.call("ls", 30_000)
    troubled.loop("pytest -x", 125_000)
    with serving(home, "serve") as server:
        server.old, server.calm, server.troubled = old.id, calm.id, troubled.id
        server.wait_for_sync()
        yield server
