"""A real Airflow on loopback: its API server, and a scheduler that runs the tasks itself."""

import os
import secrets
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import httpx
import pytest

from tests.running_hub import free_port, wait_for

CHECKOUT = Path(__file__).parents[2]
BIN = Path(os.environ.get("TRACEHUB_TEST_AIRFLOW", Path(sys.prefix, "airflow")), "bin")

needs_airflow = pytest.mark.skipif(
    not (BIN / "airflow").exists(), reason="not installed: Airflow (`make engines` installs it)"
)


class RunningAirflow:
    """Use it in a `with` block. `environment` adds settings."""

    def __init__(self, folder, **environment):
        self.folder, self.port = Path(folder), free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.log = self.folder / "airflow.log"
        self._processes = []
        settings = {
            "API__BASE_URL": self.url,
            "API__HOST": "127.0.0.1",
            "API__PORT": str(self.port),
            "API__WORKERS": "1",
            "API_AUTH__JWT_SECRET": secrets.token_hex(32),
            "CORE__DAGS_ARE_PAUSED_AT_CREATION": "False",
            "CORE__DAGBAG_IMPORT_TIMEOUT": "300",
            "CORE__LOAD_EXAMPLES": "False",
            "CORE__PARALLELISM": "2",
            "CORE__SIMPLE_AUTH_MANAGER_ALL_ADMINS": "True",
            "METRICS__OTEL_ON": "False",
            "METRICS__STATSD_ON": "False",
            "SCHEDULER__SCHEDULER_IDLE_SLEEP_TIME": "0.3",
            "TRACES__OTEL_ON": "False",
            "WORKERS__MIN_HEARTBEAT_INTERVAL": "1",  # which a task's supervisor often waits out at its end
        }
        self.environment = {
            "AIRFLOW_HOME": str(self.folder),
            "HOME": str(self.folder),
            "PATH": os.pathsep.join([str(BIN), os.defpath]),
            "PYTHONPATH": str(CHECKOUT),
            **{f"AIRFLOW__{name}": value for name, value in settings.items()},
            **environment,
        }

    def __enter__(self):
        for source in (CHECKOUT / "examples" / "airflow", Path(__file__).with_name("dags")):
            shutil.copytree(source, self.folder / "dags", dirs_exist_ok=True)
        self.run("airflow", "db", "migrate")
        try:
            self.start("api-server")
            self.run("airflow", "dags", "reserialize")
            # The log server would listen on every address.
            self.start("scheduler", "--skip-serve-logs")
            token = wait_for(self._token, pause=0.5)
        except BaseException:
            self.__exit__()
            raise
        headers = {"Authorization": f"Bearer {token}"}
        self.api = httpx.Client(base_url=f"{self.url}/api/v2/", headers=headers, timeout=120, trust_env=False)
        return self

    def __exit__(self, *_):
        for process in self._processes:
            process.terminate()
        for process in self._processes:
            with suppress(subprocess.TimeoutExpired):
                process.wait(10)
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)

    def start(self, *arguments):
        with self.log.open("a") as log:
            options = {"env": self.environment, "stdout": log, "stderr": log, "start_new_session": True}
            self._processes.append(
                subprocess.Popen([BIN / "airflow", *arguments], cwd=self.folder, **options)
            )

    def run(self, program, *arguments, **environment):
        """What a program of Airflow's environment prints."""
        options = {"env": self.environment | environment, "cwd": self.folder, "timeout": 600}
        done = subprocess.run([BIN / program, *arguments], capture_output=True, text=True, **options)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def get(self, route, **query):
        return self.api.get(route, params=query).raise_for_status().json()

    def trigger(self, dag_id, run_id, **fields):
        body = {"dag_run_id": run_id, "logical_date": None} | fields
        self.api.post(f"dags/{dag_id}/dagRuns", json=body).raise_for_status()

    def finished(self, dag_id, run_id):
        """The run, once it has ended, and its task instances."""
        route = f"dags/{dag_id}/dagRuns/{run_id}"

        def ended():
            self._check_alive()
            return (run := self.get(route))["end_date"] and run

        return wait_for(ended, seconds=300, pause=0.5), self.get(f"{route}/taskInstances")["task_instances"]

    def _check_alive(self):
        assert all(process.poll() is None for process in self._processes), self.log.read_text()[-5000:]

    def _token(self):
        self._check_alive()
        with suppress(httpx.TransportError):
            return httpx.get(f"{self.url}/auth/token", trust_env=False).json()["access_token"]
