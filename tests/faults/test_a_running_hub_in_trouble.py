import contextlib
import errno
import os
import signal
import sqlite3
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pytest

from tests.faults.harness import process_of
from tests.faults.servers import children, kill
from tests.operation.reading import log_lines, scrape
from tests.plans import run
from tests.running_hub import wait_for

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="processes are found through /proc")


@contextlib.contextmanager
def stopped(hub, worker):
    """To everyone else it is dead, yet `serve` does not replace it."""
    pid = process_of(hub, worker)
    with contextlib.ExitStack() as locks:
        # While these are ours, the worker cannot be stopped with a lock that the others need.
        for file in ("hub.sqlite3", "broker.sqlite3"):
            database = locks.enter_context(
                contextlib.closing(sqlite3.connect(hub.data_dir / file, timeout=60))
            )
            database.execute("BEGIN EXCLUSIVE")
        os.kill(pid, signal.SIGSTOP)
        wait_for(lambda: "stopped" in Path(f"/proc/{pid}/status").read_text())
    try:
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


@contextlib.contextmanager
def full(disk):
    try:
        with (
            pytest.raises(OSError, match=os.strerror(errno.ENOSPC)),
            (disk / "filler").open("wb", 0) as filler,
        ):
            filler.writelines([bytes(2**20)] * 1000)
        yield
    finally:
        (disk / "filler").unlink()


def test_readiness_and_metrics_notice_a_dead_worker_and_its_waiting_work(spare_hub, admin_user):
    with stopped(spare_hub, "estimate"):
        batch = admin_user.api.post("estimate-batches/", json={"plans": [run()]}).json()
        wait_for(lambda: not httpx.get(f"{spare_hub.url}/healthz").json()["workers"]["estimate"])
        assert httpx.get(f"{spare_hub.url}/healthz").status_code == 503
        figures = scrape(httpx.get(f"{spare_hub.url}/metrics"))
        assert figures["worker_up", "estimate"] == 0
        assert figures["queue_age_seconds", "estimate"] > 0
    assert admin_user.finished(f"estimate-batches/{batch['id']}/")["status"] == "done"
    wait_for(spare_hub.is_ready)


def test_a_full_disk_is_reported_and_loses_nothing_that_was_accepted(spare_hub, admin_user):
    if not spare_hub.data_dir.is_mount():
        pytest.skip("mounting a small disk is not permitted")
    with contextlib.ExitStack() as disk:
        with stopped(spare_hub, "ingest"):
            waiting = admin_user.api.post("uploads/", json=run("before the disk filled")).json()
            disk.enter_context(full(spare_hub.data_dir))
        refused = admin_user.api.post("uploads/", json=run("too late"))
        assert (refused.status_code, "disk is full" in refused.json()["error"]) == (503, True)
        assert httpx.get(f"{spare_hub.url}/healthz").json()["error"] == "The disk is full."
        wait_for(lambda: "The disk is full." in str(log_lines(spare_hub)), 30)
        assert admin_user.api.post("estimates/", json=run()).status_code == 200
    assert admin_user.finished(f"uploads/{waiting['id']}/")["accepted"] == 1
    wait_for(spare_hub.is_ready)


def test_sixteen_clients_write_to_an_embedded_hub_with_no_lock_error(spare_hub, admin_user):
    api = admin_user.api

    def write(client):
        uploads = [api.post("uploads/?visibility=private", json=run(f"{client}-{n}")) for n in range(4)]
        assert {response.status_code for response in uploads} == {202}
        routes = [f"uploads/{response.json()['id']}/" for response in uploads]
        wait_for(lambda: api.get(routes[-1]).json()["status"] in ("done", "failed"), pause=1)
        states = list(map(admin_user.finished, routes))
        assert api.patch(f"traces/{states[0]['trace_ids'][0]}/", json={"tags": ["kept"]}).is_success
        assert api.delete(f"traces/{states[1]['trace_ids'][0]}/").is_success
        return sum(state["accepted"] for state in states)

    with ThreadPoolExecutor(16) as clients:
        assert sum(clients.map(write, range(16))) == 64
    assert "locked" not in spare_hub.log.read_text()


def test_latencies_add_up_over_web_processes_and_outlive_them(spare_hub, admin_user):
    def count():
        return scrape(httpx.get(f"{spare_hub.url}/metrics"))["estimate_latency_seconds_count"]

    def ask(_):
        return admin_user.api.post("estimates/", json=run(), headers={"Connection": "close"})

    before = count()
    with ThreadPoolExecutor(8) as clients:
        assert all(response.is_success for response in clients.map(ask, range(16)))
    kill(*children(process_of(spare_hub, "gunicorn")))
    assert wait_for(lambda: spare_hub.is_ready() and count()) == before + 16
