import itertools
import json

import msgspec
import pytest
from msgspec.structs import replace
from typer.testing import CliRunner

from tests.client.proxy import Proxy
from tracehub.client.cli import app
from tracehub.demo.simulator import simulate

_seeds = itertools.count(7000)


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """No test sees, or changes, the developer's own login."""
    for name in ("URL", "TOKEN", "KEY_FILE"):
        monkeypatch.delenv(f"TRACEHUB_{name}", raising=False)
    for name in ("HOME", "XDG_CONFIG_HOME", "XDG_STATE_HOME"):
        monkeypatch.setenv(name, str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture(scope="session")
def user(hub):
    return hub.create_user()


@pytest.fixture
def proxy(hub, user, home, monkeypatch):
    """Logs the user in, through a proxy that shows what leaves the machine."""
    with Proxy(hub.url) as running:
        monkeypatch.setenv("TRACEHUB_URL", running.url)
        monkeypatch.setenv("TRACEHUB_TOKEN", user.token)
        yield running


@pytest.fixture
def tracehub():
    """Runs the command in this process, which saves its start-up."""

    def run(*arguments, exit_code=0, stdin=None):
        result = CliRunner().invoke(app, list(map(str, arguments)), input=stdin, catch_exceptions=False)
        assert result.exit_code == exit_code, result.output
        result.records = [json.loads(line) for line in result.stdout.splitlines() if line.startswith('{"')]
        return result

    return run


@pytest.fixture
def runs():
    """Makes runs that no other test has sent, all under one new `metadata.workflow`."""

    def make(count):
        seed = next(_seeds)
        return [
            replace(run, metadata=run.metadata | {"workflow": f"w{seed}"}) for run in simulate(count, seed)
        ]

    return make


@pytest.fixture
def write(tmp_path):
    def write_lines(workflows, name="runs.jsonl"):
        (tmp_path / name).write_bytes(msgspec.json.Encoder().encode_lines(workflows))
        return tmp_path / name

    return write_lines


@pytest.fixture
def cyclic():
    return {"run_id": "loop", "tasks": [{"id": "a", "parents": ["b"]}, {"id": "b", "parents": ["a"]}]}
