import json
import os
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from tracehub.server.processes import hub_processes

FILE = Path(__file__).parents[2] / "docker-compose.yml"
SERVICES = yaml.safe_load(FILE.read_text())["services"]


@pytest.fixture
def compose():
    for command in (["docker-compose"], ["docker", "compose"]):
        if (
            shutil.which(command[0])
            and not subprocess.run([*command, "version"], capture_output=True).returncode
        ):
            return command
    pytest.skip("Docker Compose is not installed")


def resolved(compose, folder, settings, *options):
    shutil.copy(FILE, folder)
    if settings:
        (folder / ".env").write_text(settings)
    return subprocess.run(
        [*compose, *options, "config", "--format", "json"],
        cwd=folder,
        env={name: os.environ[name] for name in ("PATH", "HOME")},
        capture_output=True,
        check=True,
    )


def test_compose_accepts_the_file_with_no_settings(compose, tmp_path):
    done = resolved(compose, tmp_path, "", "--profile", "gpu")
    services = json.loads(done.stdout)["services"]
    assert done.stderr == b""
    published = [port["host_ip"] for service in services.values() for port in service.get("ports", ())]
    assert published == ["127.0.0.1"]
    assert services["web"]["environment"]["TRACEHUB_PUBLIC_URL"] == "http://localhost:8000"
    assert services["train-gpu"]["deploy"]["resources"]["reservations"]["devices"][0]["capabilities"] == [
        "gpu"
    ]


@pytest.mark.parametrize(
    ("settings", "trainers"),
    [("", {"train": 1}), ("COMPOSE_PROFILES=gpu\nTRACEHUB_CPU_TRAINERS=0", {"train": 0, "train-gpu": 1})],
)
def test_a_plain_up_covers_the_trainer_that_the_settings_choose(compose, tmp_path, settings, trainers):
    services = json.loads(resolved(compose, tmp_path, settings).stdout)["services"]
    assert {
        name: service["deploy"].get("replicas", 1) for name, service in services.items() if "train" in name
    } == trainers


def test_the_containers_run_the_commands_that_serve_runs():
    expected = {name: ["python", "-m", *command] for name, command in hub_processes("0.0.0.0:8000").items()}
    expected["train-gpu"] = expected["train"]
    lasting = {
        name: service for name, service in SERVICES.items() if "build" in service and name != "migrate"
    }
    assert {name: shlex.split(service["command"]) for name, service in lasting.items()} == expected


@pytest.mark.skipif(os.geteuid() != 0, reason="the script hands its file to another user, as only root may")
def test_the_database_password_is_random_private_and_made_once(tmp_path):
    def start(volume):
        volume.mkdir(exist_ok=True)
        subprocess.run(SERVICES["secrets"]["entrypoint"], cwd=volume, check=True)
        return (volume / "database-password").read_text()

    password = start(tmp_path / "one")
    assert len(bytes.fromhex(password)) == 32
    assert start(tmp_path / "one") == password
    assert start(tmp_path / "another") != password
    status = (tmp_path / "one" / "database-password").stat()
    assert status.st_mode & 0o777 == 0o600
    assert f"USER {status.st_uid}\n" in (FILE.parent / "Dockerfile").read_text()
