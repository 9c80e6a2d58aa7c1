"""The parts of the plugin that need no Airflow."""

import socket
import threading

import pytest

from tests.airflow.relay import Relay
from tests.exports.answers import AWKWARD_NAMES, answered, config, sized
from tests.laws.pipelines import Pipeline
from tests.running_hub import wait_for
from tracehub import exports
from tracehub.client import Client
from tracehub.client.airflow import advisor
from tracehub.client.airflow.settings import Settings
from tracehub.workflow.estimate import ResourceEstimate, TaskEstimate
from tracehub.workflow.types import Requested
from tracehub.workflow.units import GIB

QUEUES = {"low_queue": "s", "medium_queue": "m", "high_queue": "l"}


def answer(gib=None, memory_class=None, cpu_class=None, kept=False):
    memory = ResourceEstimate(memory_class, recommended=gib and gib * GIB, kept=kept)
    return TaskEstimate("a", memory=memory, cpu=ResourceEstimate(cpu_class))


@pytest.mark.parametrize(
    ("task", "options", "attempt", "queue"),
    [
        (answer(), {}, 1, None),
        (answer(0.5), {}, 1, "s"),
        (answer(0.5), {}, 2, "m"),
        (answer(0.5), {}, 9, "l"),
        (answer(3), {}, 1, "m"),
        (answer(3), {"low_memory": "4GB"}, 1, "s"),
        (answer(0.5, "high"), {}, 1, "l"),
        (answer(20, "low"), {}, 1, "l"),
        (answer(None, "low"), {}, 1, None),
        (answer(0.5, "low", kept=True), {}, 1, None),
        (answer(None, "high"), {}, 1, "l"),
        (answer(0.5, "low", "high"), {}, 1, "s"),
        (answer(0.5, "low", "high"), {"classes": "memory, CPU"}, 1, "l"),
        (answer(0.5, "low"), {"low_queue": ""}, 1, None),
    ],
)
def test_the_queue_follows_the_class_and_has_room_for_the_task(task, options, attempt, queue):
    assert Settings.parse(QUEUES | options).queue_for(task, attempt) == queue


@pytest.mark.parametrize("options", [{"visibility": "privat"}, {"classes": "gpu"}, {"low_memory": "512"}])
def test_a_mistyped_setting_is_refused(options):
    with pytest.raises(ValueError, match=r"shared or private|memory, cpu|with a unit"):
        Settings.parse(options)


@pytest.fixture
def waits(monkeypatch):
    """The seconds of each wait for an answer that did not come."""
    in_vain, caller, wait = [], threading.current_thread(), advisor.Advisor._wait_for

    class Watched:
        def __init__(self, event):
            self.event = event

        def wait(self, seconds):
            assert threading.current_thread() is caller
            in_vain.extend([] if self.event.wait(seconds) else [seconds])

    monkeypatch.setattr(advisor.Advisor, "_wait_for", lambda self, event: wait(self, Watched(event)))
    return in_vain


def test_a_silent_hub_costs_many_dags_together_under_a_second_and_its_late_answer_serves_next_time(
    hub, waits
):
    pipeline, user = Pipeline(3, engine="airflow"), hub.create_user()
    with Relay(hub.url) as relay, Client(relay.url, user.token) as client:
        client.upload(pipeline.run(), private=True, wait=True)
        plan, asking = pipeline.plan(), advisor.Advisor(client)
        relay.open.clear()

        assert [asking.advise(f"dag{number}", lambda: plan) for number in range(20)] == [{}] * 20
        assert len(waits) == 20
        assert 0.5 < sum(waits) < 1

        relay.open.set()
        wait_for(lambda: len(relay.bodies("estimates/")) == 20)
        relay.open.clear()
        assert {each.task.evidence for each in asking.advise("dag0", lambda: plan).values()} == {"own"}


def test_after_a_failure_nobody_waits_for_the_hub(caplog):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        asking = advisor.Advisor(Client(f"http://127.0.0.1:{closed.getsockname()[1]}", "t", patience_s=0.1))

        assert asking.advise("etl", Pipeline(3).plan) == {}
        wait_for(lambda: "gave no advice on etl" in caplog.text)
        assert asking.advise("etl", pytest.fail) == {}


def resources(text):
    names = {}
    exec(text, names)
    return names["RESOURCES"]


def test_the_config_has_each_task_s_resources_whatever_its_name():
    found = resources(config("airflow", *(sized(name, 2, 1000, 30) for name in AWKWARD_NAMES)))
    assert found == {key: {"cpu": "2000m", "memory": "1200Mi", "minutes": 30} for key in AWKWARD_NAMES}


def test_a_task_that_mostly_waits_is_not_given_a_whole_core():
    idle, stated = sized("idle", 1), sized("stated", 0.2, requested=Requested(cpu_cores=0.5))
    idle[1].cpu.expected = stated[1].cpu.expected = 0.1

    found = resources(config("airflow", idle, stated))

    assert (found["idle"].get("cpu"), found["stated"]["cpu"]) == (None, "200m")


def test_a_config_is_for_one_dag():
    with pytest.raises(exports.ExportError, match="one DAG"):
        exports.render_all("airflow", [answered(sized(name), job_key=name) for name in "ab"])
