import json
import subprocess
from itertools import pairwise

import pytest

from tests.engines.installed import needs
from tests.engines.sleeping import run_sleepers
from tests.running_hub import TRACEHUB


@needs("snakemake")
def test_a_real_run_is_followed_from_before_its_start_to_its_end_and_stored_once(hub, tmp_path):
    user, workdir = hub.create_user(), tmp_path / "watched"
    run_sleepers(tmp_path / "earlier", 2, seconds=1, samples=6)
    user.tracehub("upload", tmp_path / "earlier", "--wait", "--private", check=True)
    command = [TRACEHUB, "watch", workdir, "--json", "--upload", "--private", "--interval", "0.1"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=user.environment, **pipes) as watch:
        try:
            assert "Waiting for a run" in watch.stderr.readline()
            run_sleepers(workdir, 2, seconds=1, samples=6)
            output, notes = watch.communicate(timeout=120)
        finally:
            watch.kill()
    assert (watch.returncode, "Upload done" in notes) == (0, True), notes

    *running, last = map(json.loads, output.splitlines())
    done = [sum(state["done"] for state in each["progress"]["states"]) for each in [*running, last]]
    assert all(before <= after for before, after in pairwise(done))
    assert (done[0] < 7, done[-1]) == (True, 9)
    assert (running[0]["basis"], running[0]["remaining_s"]["p50"] > 0) == ("1 of your own runs", True)
    assert (last["remaining_s"]["p90"], last["next_tasks"]) == (0, [])

    traces = user.api.get("traces/?mine=true").json()["results"]
    assert [each["status"] for each in traces] == ["succeeded"] * 2
    assert last["runtime_s"]["p50"] in [pytest.approx(each["runtime_s"], abs=2) for each in traces]
    assert "1 duplicate" in user.tracehub("upload", workdir, "--wait", "--private").stdout
