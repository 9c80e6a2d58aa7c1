"""A PostgreSQL and a Redis of a test's own, on loopback, which it may kill."""

import contextlib
import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import psycopg
import redis

from tests.running_hub import free_port, wait_for

_POSTGRES = shutil.which("postgres") or max(Path("/usr/lib/postgresql").glob("*/bin/postgres"), default=None)
INSTALLED = bool(_POSTGRES and shutil.which("redis-server"))


def children(pid):
    listing = subprocess.run(["pgrep", "-P", str(pid)], capture_output=True, text=True).stdout
    return [int(child) for child in listing.split()]


def kill(*pids):
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)


class _Server:
    user = None

    def __enter__(self):
        self.folder, self.port = Path(tempfile.mkdtemp()), free_port()
        self.prepare()
        self.start()
        return self

    def __exit__(self, *_):
        self.process.send_signal(signal.SIGINT)
        self.process.wait(60)
        shutil.rmtree(self.folder)

    def prepare(self):
        pass

    def start(self):
        self.process = self.launch(self.command())
        wait_for(self._is_up, 60)

    def kill(self):
        kill(self.process.pid, *children(self.process.pid))
        self.process.wait()

    def launch(self, command):
        with (self.folder / "log").open("a") as log:
            return subprocess.Popen(command, cwd=self.folder, user=self.user, stdout=log, stderr=log)

    def _is_up(self):
        # PostgreSQL refuses to start while a process of its last life is still dying.
        if self.process.poll() is not None:
            self.process = self.launch(self.command())
        with contextlib.suppress(psycopg.OperationalError, redis.ConnectionError):
            self.ping()
            return True
        return False


class Postgres(_Server):
    user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root

    def __init__(self, *settings):
        self.settings = [f"--{setting}" for setting in settings]

    @property
    def url(self):
        return f"postgres://tracehub@127.0.0.1:{self.port}/postgres"

    def prepare(self):
        if self.user:
            shutil.chown(self.folder, self.user)
        initdb = Path(_POSTGRES).resolve().with_name("initdb")
        setup = self.launch(
            [initdb, "-D", "data", "-U", "tracehub", "-A", "trust", "-E", "UTF8", "--no-sync"]
        )
        assert setup.wait() == 0, (self.folder / "log").read_text()

    def command(self):
        return [_POSTGRES, "-D", "data", "-p", str(self.port), "-h", "127.0.0.1", "-k", "", *self.settings]

    def ping(self):
        psycopg.connect(self.url).close()


class Redis(_Server):
    """It saves nothing, so a kill loses its contents."""

    @property
    def url(self):
        return f"redis://127.0.0.1:{self.port}/0"

    def command(self):
        return ["redis-server", "--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]

    def ping(self):
        with redis.from_url(self.url) as client:
            client.ping()
