"""An sbatch script names no user, and a job's name alone may be anyone's."""

import pytest

from tracehub.workflow.units import GIB

HEADER = "JobID|JobName|User|State|Start|Elapsed|Timelimit|AllocCPUS|NTasks|ReqMem|MaxRSS\n"


def listing(name, **peaks):
    return HEADER + "".join(
        f"{job}|{name}|{user}|COMPLETED|2026-01-01T10:00:00|01:00:00|10:00:00|1||64G|\n"
        f"{job}.batch|batch||COMPLETED|2026-01-01T10:00:00|01:00:00||1|1||{peak}G\n"
        for user, peak in peaks.items()
        for job in [int.from_bytes(f"{name}{user}".encode()) % 10**8]
    )


@pytest.mark.parametrize(
    ("name", "peaks", "asked", "between"),
    [
        ("both", {"ann": 20, "bob": 1}, 48, (20, 47)),
        ("mine", {"ann": 1}, 48, (1, 8)),
        ("theirs", {"bob": 1}, 48, None),
        ("others", {"bob": 1, "eve": 1}, 64, None),
        # The login on a laptop need not be the cluster's.
        ("alike", {"ann2": 1}, 64, (1, 8)),
    ],
)
def test_a_script_is_sized_from_the_callers_own_jobs(
    tracehub, proxy, tmp_path, monkeypatch, name, peaks, asked, between
):
    monkeypatch.setenv("LOGNAME", "ann")
    (tmp_path / "jobs.txt").write_text(listing(name, **peaks))
    (tmp_path / "job.sh").write_text(f"#!/bin/bash\n#SBATCH -J {name} --mem={asked}G -t 10:00:00\n")
    tracehub("upload", tmp_path / "jobs.txt", "--private", "--wait")

    (answer,) = tracehub("estimate", tmp_path / "job.sh", "--json").records

    memory = answer["tasks"][0]["memory"]
    if between:
        assert between[0] * GIB < memory["recommended"] < between[1] * GIB
    else:
        assert (memory["recommended"], memory["kept"]) == (asked * GIB, True)
        assert any("user" in warning for warning in answer["warnings"])
