import os
import subprocess
import sys
import time

import pytest
from celery import Celery

from tests.faults.servers import INSTALLED, Redis
from tests.plans import run
from tests.running_hub import wait_for
from tracehub.core import queues
from tracehub.core.broker import Channel
from tracehub.core.claims import drain, finish
from tracehub.server.processes import worker
from tracehub.traces.models import Upload
from workers.app import app
from workers.scheduler import Scheduler


def take_messages(queue):
    with queues._producer().connection_for_write() as connection:
        waiting = queues._producer().amqp.queues[queue](connection.default_channel)
        waiting.declare()
        return waiting.purge()


@pytest.fixture(params=["embedded", "redis"])
def broker(request, monkeypatch):
    if request.param == "embedded":
        yield
    elif not INSTALLED:
        pytest.skip("Redis is not installed")
    else:
        with Redis() as redis:
            monkeypatch.delenv("CELERY_BROKER_URL", raising=False)
            producer = Celery(broker=redis.url, set_as_current=False)
            monkeypatch.setattr(queues, "_producer", lambda: producer)
            yield


def test_wake_ups_do_not_pile_up_while_no_worker_takes_them(broker):
    scheduler = Scheduler(app)
    for _ in range(3):
        for entry in scheduler.schedule.values():
            scheduler.apply_entry(entry)
    assert [take_messages(queue) for queue in queues.QUEUES] == [1, 1, 1]
    queues.wake("train")
    assert [take_messages(queue) for queue in queues.QUEUES] == [0, 0, 1]


@pytest.mark.parametrize(("uploads", "passed_on"), [(1, 0), (3, 1)])
def test_a_worker_that_finds_a_backlog_wakes_another(owner, uploads, passed_on):
    for number in range(uploads):
        owner.send("POST", "uploads/", run(f"run {number}"))
    assert take_messages("ingest") == 1
    drain(Upload, finish)
    assert take_messages("ingest") == passed_on


@pytest.mark.skipif("CELERY_BROKER_URL" in os.environ, reason="the pool is the embedded broker's")
def test_waking_a_queue_that_holds_a_message_gives_its_connection_back():
    for _ in range(3):
        queues.wake("train")
    assert {engine.pool.checkedout() for engine, _ in Channel._engines.values()} == {0}
    assert take_messages("train") == 1


# A worker with the hub's settings, and one more task, which runs until its file is deleted.
_WORKER = """
import pathlib, runpy, time
from workers.app import app

@app.task(name="hold")
def hold(path):
    pathlib.Path(path).touch()
    while pathlib.Path(path).exists():
        time.sleep(0.01)

runpy.run_module("celery", run_name="__main__")
"""


@pytest.mark.skipif(not INSTALLED, reason="Redis is not installed")
def test_a_worker_takes_messages_again_after_redis_died_while_a_task_was_ending(tmp_path):
    running = tmp_path / "running"

    def start_task():
        with Celery(set_as_current=False).connection(redis.url) as connection:
            sender = Celery(set_as_current=False)
            sender.send_task(
                "hold", [str(running)], queue="ingest", connection=connection, ignore_result=True
            )
        wait_for(running.exists, 60)

    with Redis() as redis:
        settings = {"CELERY_BROKER_URL": redis.url, "DATABASE_URL": "", "TRACEHUB_DATA_DIR": str(tmp_path)}
        settings |= {"DJANGO_SETTINGS_MODULE": "tracehub.server.settings"}
        command = [sys.executable, "-c", _WORKER, *worker("ingest")[1:]]
        with subprocess.Popen(command, env=os.environ | settings) as process:
            try:
                for _ in range(3):
                    start_task()
                    redis.kill()
                    running.unlink()
                    time.sleep(0.5)  # for the acknowledgement to meet the dead server
                    redis.start()
                start_task()
            finally:
                process.kill()
