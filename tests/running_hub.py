"""A real hub: `tracehub serve`, with its web process, broker and workers, on loopback."""

import itertools
import json
import os
import signal
import socket
import subprocess
import sys
import time
import uuid
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import psycopg
import redis

TRACEHUB = str(Path(sys.executable).with_name("tracehub"))

# The tests that run in this process use Redis database 0.
_redis_databases = itertools.cycle(range(1, 16))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_for(condition, seconds=180, pause=0.1):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"still waiting after {seconds} s"
        time.sleep(pause)
    return result


def _own_servers():
    """A database and a broker for one hub alone, on the servers that the environment names."""
    environment = {}
    if url := os.environ.get("DATABASE_URL"):
        name = f"hub_{uuid.uuid4().hex}"
        with psycopg.connect(url, autocommit=True) as server:
            server.execute(f"CREATE DATABASE {name}")
        environment["DATABASE_URL"] = urlsplit(url)._replace(path=name).geturl()
    if url := os.environ.get("CELERY_BROKER_URL"):
        environment["CELERY_BROKER_URL"] = urlsplit(url)._replace(path=str(next(_redis_databases))).geturl()
        redis.from_url(environment["CELERY_BROKER_URL"]).flushdb()
    return environment


class RunningHub:
    """Use it in a `with` block. `environment` adds settings."""

    def __init__(self, folder, **environment):
        self.folder = Path(folder)
        self.data_dir = self.folder / "data"
        self.log = self.folder / "hub.log"
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        inherited = {
            name: value for name, value in os.environ.items() if not name.startswith(("TRACEHUB_", "DJANGO_"))
        }
        self.environment = (
            inherited
            | ({} if "DATABASE_URL" in environment else _own_servers())
            | {"TRACEHUB_DATA_DIR": str(self.data_dir), "TRACEHUB_REFRESH_QUIET_SECONDS": "3600"}
            | {"TRACEHUB_WORKERS": "1"}  # so that a test can stop a queue's only worker
            | {f"XDG_{kind}_HOME": str(self.folder / "home") for kind in ("CONFIG", "CACHE", "STATE", "DATA")}
            | environment
        )

    def __enter__(self):
        self.folder.mkdir(parents=True, exist_ok=True)
        command = [sys.executable, "-m", "tracehub.server", "serve", "--port", str(self.port)]
        with self.log.open("a") as log:
            self.process = subprocess.Popen(command, env=self.environment, stdout=log, stderr=log)
        try:
            wait_for(self.is_ready, pause=0.3)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.process.send_signal(signal.SIGTERM)
        self.process.wait(60)

    def is_ready(self):
        assert self.process.poll() is None, self.log.read_text()
        try:
            return httpx.get(f"{self.url}/healthz", verify=False).is_success
        except httpx.TransportError:
            return False

    def manage(self, *arguments):
        command = [sys.executable, "-m", "tracehub.server", *map(str, arguments)]
        done = subprocess.run(command, env=self.environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def create_user(self, name=None, *, staff=False):
        name = name or f"user-{uuid.uuid4().hex[:8]}"
        return HubUser(self, **json.loads(self.manage("create_user", name, "--json", *["--staff"] * staff)))


class HubUser:
    def __init__(self, hub, name, password, token):
        self.name, self.password, self.token = name, password, token
        self.environment = hub.environment | {"TRACEHUB_URL": hub.url, "TRACEHUB_TOKEN": token}
        self.api = httpx.Client(
            base_url=f"{hub.url}/api/v1/", headers={"Authorization": f"Bearer {token}"}, timeout=120
        )

    def tracehub(self, *arguments, **options):
        """Runs the command as this user."""
        options = {"env": self.environment, "capture_output": True, "text": True, "timeout": 600} | options
        return subprocess.run([TRACEHUB, *map(str, arguments)], **options)

    def finished(self, route):
        """The state of an upload, a batch or a refresh, once it is done or has failed."""
        return wait_for(
            lambda: (state := self.api.get(route).json())["status"] in ("done", "failed") and state
        )
