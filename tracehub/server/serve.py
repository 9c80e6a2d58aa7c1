"""`tracehub serve`: a whole hub on one machine."""

import argparse
import io
import json
import os
import signal
import socket
import subprocess
import sys

import django
import httpx
from django.conf import settings
from django.core.management import CommandError, call_command
from django.db import DatabaseError, connections

from tracehub.core.schema import migrate
from tracehub.server.processes import hub_processes, worker
from tracehub.server.supervisor import Supervisor

_STOPS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def serve(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="tracehub serve", description=__doc__)
    parser.add_argument("--host", default="127.0.0.1")
    parser.add_argument("--port", type=int, default=8000)
    parser.add_argument("--demo", action="store_true")
    options = parser.parse_args(arguments)
    _require_free_port(options.host, options.port)
    url = f"http://{'127.0.0.1' if options.host == '0.0.0.0' else options.host}:{options.port}"
    os.environ.setdefault("TRACEHUB_PUBLIC_URL", url)
    for stop in _STOPS:
        signal.signal(stop, _stop)
    os.umask(0o077)
    django.setup()
    try:
        migrate()
        call_command("wake_workers")
    except (DatabaseError, CommandError) as error:
        sys.exit(f"Cannot open the database: {error}")
    demo = _demo_account("demo", staff=True) if options.demo else None
    newcomer = _demo_account("demo-newcomer", staff=False) if options.demo else None
    connections.close_all()

    with Supervisor(hub_processes(f"{options.host}:{options.port}") | _further_workers()) as supervisor:
        while not _is_ready(url):
            if broken := supervisor.watch(0.2):
                sys.exit(f"The {broken[0]} process could not start. The log above has the cause.")
        if demo and newcomer:
            tokens = {"TRACEHUB_TOKEN": demo["token"], "TRACEHUB_NEWCOMER_TOKEN": newcomer["token"]}
            environment = os.environ | {"TRACEHUB_URL": url} | tokens
            if subprocess.run([sys.executable, "-P", "-m", "tracehub.demo.run"], env=environment).returncode:
                sys.exit("The demo could not be set up.")
        print(f"\nTraceHub is serving at {settings.PUBLIC_URL} from {settings.DATA_DIR}. Ctrl-C stops it.")
        if demo:
            print(f"Sign in as {demo['name']} with the password {demo['password']}")
            print(f"From a terminal: tracehub login {url} --token {demo['token']}")
        else:
            print("To add an admin: tracehub manage create_user NAME --staff")
        sys.stdout.flush()
        while True:
            supervisor.watch(0.5)


def _further_workers() -> dict[str, list[str]]:
    # SQLite has one writer at a time, so there a second worker would store nothing sooner.
    queues = ["estimate"] if settings.EMBEDDED else ["estimate", "ingest"]
    return {
        f"{queue} {number}": worker(queue) for queue in queues for number in range(2, settings.WORKERS + 1)
    }


def _stop(_number: int, _frame: object) -> None:
    # A second Ctrl-C must not cut short the stopping of the other processes.
    for stop in _STOPS:
        signal.signal(stop, signal.SIG_IGN)
    sys.exit(0)


def _require_free_port(host: str, port: int) -> None:
    try:
        socket.create_server((host, port)).close()
    except (OSError, OverflowError) as error:
        sys.exit(f"Cannot listen on {host}:{port}: {error}. Choose another port with --port.")


def _demo_account(name: str, *, staff: bool) -> dict[str, str]:
    output = io.StringIO()
    call_command("create_user", name, staff=staff, reset=True, json=True, stdout=output)
    return json.loads(output.getvalue())


def _is_ready(url: str) -> bool:
    try:
        return httpx.get(f"{url}/healthz", trust_env=False, verify=False).is_success
    except httpx.TransportError:
        return False
