import os
import subprocess
import sys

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
from workers import watchdog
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


def test_a_worker_is_deaf_only_once_it_leaves_a_message_waiting_while_it_is_idle(broker):
    take_messages("train")
    # Two looks with no message, four at a task, one just after it, and three while idle.
    events = iter([None, None, watchdog.note_start, None, None, None, watchdog.note_end, None, None, None])
    looks = []

    def is_called():
        if event := next(events):
            queues.wake("train")
            event()
        looks.append(queues.holds_wake_up("train"))
        return looks[-1]

    watchdog.await_deafness(is_called, pause_s=0)
    assert looks == [False] * 2 + [True] * 8
    take_messages("train")


# In its first life, this worker never asks Redis for a message.
_DEAF_AT_FIRST = """
import pathlib, runpy, sys
from kombu.transport.redis import Channel
if not (mark := pathlib.Path(sys.argv.pop(1))).exists():
    mark.touch()
    Channel._brpop_start = lambda *_, **__: None
runpy.run_module("celery", run_name="__main__")
"""


@pytest.mark.skipif(not INSTALLED, reason="Redis is not installed")
def test_a_deaf_worker_starts_anew_and_takes_the_waiting_message(tmp_path):
    with Redis() as redis, Celery(set_as_current=False).connection(redis.url) as connection:
        settings = {"CELERY_BROKER_URL": redis.url, "DATABASE_URL": "", "TRACEHUB_CLAIM_SECONDS": "0.5"}
        settings |= {"TRACEHUB_DATA_DIR": str(tmp_path), "DJANGO_SETTINGS_MODULE": "tracehub.server.settings"}
        Celery(set_as_current=False).send_task(
            "ingest", queue="ingest", connection=connection, ignore_result=True
        )
        command = [sys.executable, "-c", _DEAF_AT_FIRST, tmp_path / "mark", *worker("ingest")[1:]]
        with subprocess.Popen(
            command, env=os.environ | settings, stderr=subprocess.PIPE, text=True
        ) as process:
            try:
                wait_for(lambda: not connection.default_channel.client.llen("ingest"), 60)
            finally:
                process.kill()
            assert "This worker takes no messages" in process.stderr.read()
