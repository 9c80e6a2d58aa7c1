"""Makes this release's data folder, which every later one must open: python -m tests.operation.keep_release

Its traces are synthetic, and its keys and passwords guard nothing else.
"""

import json
import sqlite3
import tarfile
import tempfile
from contextlib import closing
from importlib.metadata import version
from pathlib import Path

import msgspec

from tests.running_hub import RunningHub
from tracehub.demo.simulator import simulate

RELEASES = Path(__file__).with_name("releases")


def fill(hub):
    """Returns what a later release should find."""
    user = hub.create_user("keeper", staff=True)
    *shared, private = simulate(41, seed=1)
    for options, workflows in (
        ("tool_names=true", shared),
        ("visibility=private&task_names=true", [private]),
    ):
        sent = user.api.post(f"uploads/?{options}", content=msgspec.json.Encoder().encode_lines(workflows))
        [trace_id, *_] = user.finished(f"uploads/{sent.json()['id']}/")["trace_ids"]
    user.finished(f"refreshes/{user.api.post('refreshes/').json()['id']}/")
    plan = msgspec.to_builtins(private)
    return {
        "account": {"name": user.name, "password": user.password, "token": user.token},
        "traces": len(shared) + 1,
        "private_trace": user.api.get(f"traces/{trace_id}/").json(),
        "plan": plan,
        "estimate": user.api.post("estimates/", json=plan).json(),
    }


def main():
    target = RELEASES / f"{version('tracehub')}.tar.xz"
    RELEASES.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        with RunningHub(folder, DATABASE_URL="", CELERY_BROKER_URL="") as hub:
            (hub.folder / "expected.json").write_text(json.dumps(fill(hub)))
        with closing(sqlite3.connect(hub.data_dir / "hub.sqlite3")) as database:
            database.execute("VACUUM")
        with tarfile.open(target, "w:xz") as archive:
            for name in ("expected.json", "data/hub.sqlite3", "data/keys.json", "data/files/snapshots"):
                archive.add(hub.folder / name, name)
    print(f"Wrote {target}, of {target.stat().st_size:,} bytes.")


if __name__ == "__main__":
    main()
