"""Real PostgreSQL and Redis servers, each in a scratch folder and on a free loopback port."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import suppress
from itertools import count
from pathlib import Path

import psutil
import psycopg

from tests.agents.programs import require_program

PASSWORD = "pa55-w0rd-of-the-test"
# By a test's HOME: the variables that put its store in PostgreSQL.
STORE_VARIABLES: dict[Path, dict[str, str]] = {}
_TRANSCRIPTS = (".claude/projects", ".codex/sessions", ".codex/archived_sessions", ".gemini/tmp")
_DEADLINE_S = 120
# Below those that systems hand out for port 0 and to connections. Each process has its own start.
_PORTS = iter(range(20_000 + os.getpid() % 120 * 100, 32_768))


def free_port():
    """It stays free until its server starts, and while that is down."""
    for port in _PORTS:
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    raise AssertionError("no port is free")


class Service:
    def __init__(self):
        self.port = free_port()
        self.folder = Path(tempfile.mkdtemp(prefix="ctxwatch-service-"))
        self._process = None
        self._options = {"cwd": self.folder, "env": {"LC_ALL": "C"}, "stdout": subprocess.DEVNULL}

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()
        shutil.rmtree(self.folder, ignore_errors=True)

    def start(self):
        with (self.folder / "log").open("ab") as log:
            self._process = subprocess.Popen(self._command(), stderr=log, **self._options)
        deadline = time.monotonic() + _DEADLINE_S
        while not self._answers():
            assert self._process.poll() is None, (self.folder / "log").read_text("utf-8")
            assert time.monotonic() < deadline, "the server never answered"
            time.sleep(0.05)

    def revive(self):
        if self._process.poll() is not None:
            self.start()

    def kill(self):
        """With no chance to tidy up."""
        if self._process and self._process.poll() is None:
            self._process.kill()
            self._process.wait()


class Postgres(Service):
    def __init__(self, *, durable=False):
        super().__init__()
        self._programs, self._numbers = require_program("initdb").resolve().parent, count()
        self._settings = [f"port={self.port}", "listen_addresses=127.0.0.1"]
        self._settings += ["unix_socket_directories=", *([] if durable else ["fsync=off"])]
        (self.folder / "password").write_text(PASSWORD, "utf-8")
        if hasattr(os, "geteuid") and os.geteuid() == 0:  # which PostgreSQL refuses to run as
            shutil.chown(self.folder, "nobody")
            self._options["user"] = "nobody"
        options = ["--username=team", "--pwfile=password", "--auth=md5", "--encoding=UTF8"]
        initdb = [self._programs / "initdb", "--no-sync", *options, "data"]
        subprocess.run(initdb, check=True, **self._options)

    def url(self, database="postgres"):
        return f"postgresql://team:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    def new_database(self, options=""):
        name = f"test{next(self._numbers)}"
        query(self.url(), f"CREATE DATABASE {name} {options}")
        return self.url(name)

    def drop(self, url):
        query(self.url(), f"DROP DATABASE {url.rpartition('/')[2]} WITH (FORCE)")

    def kill(self):
        """As in a crash: it has to recover when it starts again."""
        if self._process and self._process.poll() is None:
            family = psutil.Process(self._process.pid).children()
            self._process.send_signal(getattr(signal, "SIGQUIT", signal.SIGTERM))
            self._process.wait()
            psutil.wait_procs(family, _DEADLINE_S)

    def _command(self):
        return [self._programs / "postgres", "-D", "data", *(f"--{s}" for s in self._settings)]

    def _answers(self):
        with suppress(psycopg.OperationalError):
            return query(self.url(), "SELECT 1")


class Redis(Service):
    """It keeps nothing on disk, so a restart loses the queue."""

    @property
    def url(self):
        return f"redis://:{PASSWORD}@127.0.0.1:{self.port}/0"

    def _command(self):
        options = {"port": self.port, "bind": "127.0.0.1", "requirepass": PASSWORD, "save": ""}
        words = (word for name, value in options.items() for word in (f"--{name}", str(value)))
        return [require_program("redis-server"), *words]

    def _answers(self):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.port)):
            return True


def query(url, sql, values=None):
    with psycopg.connect(url, autocommit=True, options="-c search_path=ctxwatch,public") as db:
        cursor = db.execute(sql, values)
        return cursor.fetchall() if cursor.description else None


def store_in(url, home):
    """Returns the variables, and has every later `scratch_environment(home)` include them."""
    folders = os.pathsep.join(str(home / folder) for folder in _TRANSCRIPTS)
    STORE_VARIABLES[home] = {"CTXWATCH_DATABASE_URL": url, "CTXWATCH_TRANSCRIPTS": folders}
    return STORE_VARIABLES[home]


def everything_in(url):
    """All rows of all tables, as one text."""
    tables = (
        "SELECT schemaname, tablename FROM pg_tables WHERE schemaname IN ('ctxwatch', 'public')"
    )
    return "\n".join(
        row
        for schema, table in sorted(query(url, tables))
        for (row,) in query(url, f"SELECT t::text FROM {schema}.{table} t ORDER BY 1")
    )
