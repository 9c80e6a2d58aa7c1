"""One Airflow and one hub, through four runs of the example: with no evidence, with no snapshot, with a snapshot,
and with the hub stopped."""

import json
import os
import re
import socket
import subprocess
from contextlib import ExitStack
from datetime import datetime
from types import SimpleNamespace

import msgspec
import pytest

from tests.airflow.relay import Relay
from tests.airflow.running_airflow import CHECKOUT, RunningAirflow, needs_airflow
from tests.running_hub import RunningHub, wait_for
from tracehub.client import Client
from tracehub.formats import read_paths
from tracehub.formats.kubernetes import quantity
from tracehub.workflow.types import Workflow
from tracehub.workflow.units import GIB, MIB

pytestmark = needs_airflow

MARK = "xSECRETx"
EXAMPLE, MARKED = "word_counts", f"dag_{MARK}"
QUEUES = {"low": "small", "medium": "middling", "high": "large"}
RUNS = ["first", "no_snapshot", "snapshot", "hub_stopped"]


def seconds(text):
    return datetime.fromisoformat(text).timestamp()


@pytest.fixture(scope="module")
def story(tmp_path_factory):
    folder = tmp_path_factory.mktemp("airflow")
    hub = RunningHub(folder / "hub")
    with ExitStack() as stack, ExitStack() as serving:
        serving.enter_context(hub)
        user, relay = hub.create_user(staff=True), stack.enter_context(Relay(hub.url))
        settings = {f"AIRFLOW__TRACEHUB__{name.upper()}_QUEUE": queue for name, queue in QUEUES.items()}
        settings |= {
            "AIRFLOW__TRACEHUB__ENABLED": "True",
            "TRACEHUB_URL": relay.url,
            "TRACEHUB_TOKEN": user.token,
        }
        airflow = stack.enter_context(RunningAirflow(folder / "airflow", **settings))
        client = stack.enter_context(Client(hub.url, user.token))
        told = SimpleNamespace(airflow=airflow, relay=relay, user=user, client=client, runs={}, folder=folder)

        def run(run_id, *dag_ids):
            for dag_id in dag_ids:
                airflow.trigger(dag_id, run_id, conf={MARK: MARK}, note=MARK)
            told.runs |= {(dag_id, run_id): airflow.finished(dag_id, run_id) for dag_id in dag_ids}

        def stored():
            wait_for(lambda: len(list(client.traces())) == len(told.runs), pause=0.5)

        run("first", EXAMPLE, MARKED)
        stored()
        run("no_snapshot", EXAMPLE)
        stored()
        assert client.refresh(wait=True).status == "done"
        told.plan = folder / "plan.json"
        told.plan.write_text(airflow.run("python", "-m", "tracehub.client.airflow", f"dags/{EXAMPLE}.py"))
        told.predicted = {task.id: task for task in client.estimate(told.plan).tasks}
        run("snapshot", EXAMPLE)
        stored()
        serving.close()
        run("hub_stopped", EXAMPLE)
        # On an idle machine the run ends before the plugin has given up on the hub.
        wait_for(lambda: "TraceHub gave no advice" in airflow.log.read_text(), pause=0.5)
        serving.enter_context(hub)
        stored()
        yield told


def trace_of(story, dag_id, run_id):
    """As the hub has it, and its tasks by their real names."""
    names = story.client.pseudonymizer
    for listed in story.client.traces():
        trace = msgspec.convert(story.client.trace(listed["id"]), Workflow)
        if trace.run_id == names.pseudonym("run", f"{dag_id}/{run_id}"):
            real = {names.task_id(each["task_id"]): each["task_id"] for each in story.runs[dag_id, run_id][1]}
            return trace, {real[task.id]: task for task in trace.tasks}
    raise AssertionError("the run is not stored")


def queues(story, run_id):
    return {each["task_id"]: each["queue"] for each in story.runs[EXAMPLE, run_id][1]}


@pytest.mark.parametrize("run_id", RUNS)
def test_the_stored_trace_agrees_with_airflow_s_records(story, run_id):
    run, instances = story.runs[EXAMPLE, run_id]
    trace, tasks = trace_of(story, EXAMPLE, run_id)

    assert (run["state"], trace.status) == ("success", "succeeded")
    assert trace.start_time == pytest.approx(seconds(run["start_date"]), abs=0.01)
    assert trace.runtime_s == pytest.approx(run["duration"], abs=0.01)
    assert set(tasks["build_index"].parents) == {tasks["count_words"].id, tasks["fetch_stop_words"].id}
    assert tasks["count_words"].instances == 2
    assert tasks["fetch_stop_words"].measured.outcome == ["failed", "succeeded"]
    for name, task in tasks.items():
        route = f"dags/{EXAMPLE}/dagRuns/{run_id}/taskInstances/{name}/tries"
        indexes = sorted(each["map_index"] for each in instances if each["task_id"] == name)
        tries = [each for n in indexes for each in story.airflow.get(route, map_index=n)["task_instances"]]
        tries.sort(key=lambda each: (each["map_index"], each["try_number"]))
        assert task.measured.runtime_s == pytest.approx([each["duration"] for each in tries], abs=0.01)
        # Airflow 3.3 lets an attempt store nothing once it is up for retry.
        first = int(name == "fetch_stop_words" and story.airflow.get("version")["version"].startswith("3.3."))
        assert all(task.measured.memory_peak[first:])
        assert all(0 <= cores <= 1.1 for cores in task.measured.cpu_mean_cores[first:])
    held = tasks["build_index"].measured.memory_peak[0] - tasks["list_books"].measured.memory_peak[0]
    assert held == pytest.approx(900 * MIB, rel=0.05)


def test_child_processes_add_up_and_so_do_a_sensor_s_pokes(story):
    trace, tasks = trace_of(story, MARKED, "first")
    children, plain = (tasks[name].measured for name in (f"group.children_{MARK}", f"choose_{MARK}"))
    store = f"dags/{MARKED}/dagRuns/first/taskInstances/wait_{MARK}/state-store/tracehub.usage.1"

    assert children.memory_peak[0] - plain.memory_peak[0] == pytest.approx(400 * MIB, rel=0.2)
    assert trace.sampled_peaks
    assert story.airflow.get(store)["value"]["cpu_s"] > 0.8  # of twice 0.5 s
    assert tasks[f"group.children_{MARK}"].requested.memory == 6 * GIB
    assert not tasks[f"group.untaken_{MARK}"].has_outcome


def test_with_no_evidence_every_task_keeps_its_queue(story):
    assert set(queues(story, "first").values()) == {"default"}


def test_with_no_snapshot_a_task_goes_to_the_queue_that_has_room_for_it(story):
    # What is recorded of the retried task is its second attempt, which goes one higher.
    assert queues(story, "no_snapshot") == {
        "list_books": "small",
        "count_words": "small",
        "fetch_stop_words": "middling",
        "build_index": "middling",
    }


def test_a_task_goes_to_the_queue_of_its_predicted_class(story):
    assert story.predicted["build_index"].memory.resource_class == "high"
    for name in ("build_index", "list_books", "count_words"):
        assert queues(story, "snapshot")[name] == QUEUES[story.predicted[name].memory.resource_class]


def test_the_hub_is_asked_with_the_tasks_that_have_finished(story):
    last = story.client.pseudonymizer.task_id("build_index")
    plans = [msgspec.json.decode(body, type=Workflow) for body in story.relay.bodies("estimates/")]
    before_last = [
        plan for plan in plans if [task.id for task in plan.tasks if not task.has_outcome] == [last]
    ]

    assert {plan.status for plan in plans} == {"running"}
    assert len(before_last) >= 3
    assert any(task.measured and task.measured.memory_peak for task in before_last[-1].tasks)


def test_with_the_hub_stopped_the_run_finishes_on_the_last_advice(story):
    assert story.runs[EXAMPLE, "hub_stopped"][0]["state"] == "success"
    assert queues(story, "hub_stopped")["build_index"] == "large"
    assert "TraceHub gave no advice on word_counts: cannot reach" in story.airflow.log.read_text()
    assert not re.search(r"\[error +\] .*(TraceHub|listener)", story.airflow.log.read_text())


def test_no_name_parameter_image_host_path_or_xcom_leaves_the_machine(story):
    sent = "\n".join(part for request in story.relay.requests for part in request)
    private = [MARK, EXAMPLE, "build_index", "no_snapshot", "middling", "Operator", str(story.folder)]

    assert len(story.relay.bodies("uploads/")) >= 4
    assert [text for text in private if text.lower() in sent.lower()] == []
    assert f'"{socket.gethostname()}' not in sent


def test_the_manual_s_export_gives_the_runs_that_the_plugin_sent(story, tmp_path):
    manual = (CHECKOUT / "docs" / "airflow.md").read_text()
    script = next(block for block in re.findall(r"```sh\n(.*?)```", manual, re.DOTALL) if "offset=" in block)
    token = story.airflow.api.headers["Authorization"].split()[1]
    environment = story.user.environment | {
        "AIRFLOW_API": f"{story.airflow.url}/api/v2",
        "AIRFLOW_TOKEN": token,
    }
    environment["PATH"] = os.pathsep.join([str(CHECKOUT / ".venv" / "bin"), os.environ["PATH"]])

    # Smaller pages, so that there are several.
    done = subprocess.run(
        ["bash", "-ec", script.replace("100", "7")],
        cwd=tmp_path,
        env=environment,
        capture_output=True,
        text=True,
    )

    assert done.returncode == 0, done.stderr
    assert len(list(story.client.traces())) == len(story.runs)
    exported = {each.run_id: each for each in read_paths([tmp_path]) if isinstance(each, Workflow)}
    for run_id in RUNS:
        trace, tasks = trace_of(story, EXAMPLE, run_id)
        assert exported[f"{EXAMPLE}/{run_id}"].runtime_s == trace.runtime_s
        for task in exported[f"{EXAMPLE}/{run_id}"].tasks:
            assert task.measured.runtime_s[-1] == tasks[task.id].measured.runtime_s[-1]
            assert (task.instances, len(task.parents)) == (
                tasks[task.id].instances,
                len(tasks[task.id].parents),
            )
        assert tasks["build_index"].measured.memory_peak


def test_the_command_s_output_gives_the_same_run(story, tmp_path):
    for name, arguments in {
        "runs.txt": ["dags", "list-runs", MARKED],
        "tasks.json": ["tasks", "states-for-dag-run", MARKED, "first", "-o", "json"],
        "dag.dot": ["dags", "show", MARKED],
    }.items():
        (tmp_path / name).write_text(story.airflow.run("airflow", *arguments))
    trace, tasks = trace_of(story, MARKED, "first")

    (run,) = [each for each in read_paths([tmp_path]) if isinstance(each, Workflow)]

    assert (run.run_id, run.runtime_s) == (f"{MARKED}/first", trace.runtime_s)
    assert {task.id: (task.runtime_s, len(task.parents)) for task in run.tasks} == {
        name: (task.runtime_s, len(task.parents)) for name, task in tasks.items()
    }


@pytest.fixture(scope="module")
def pods(story):
    config = story.folder / "tracehub_resources.py"
    written = story.user.tracehub("estimate", story.plan, "--as", "airflow")
    assert written.returncode == 0, written.stderr
    config.write_text(written.stdout)
    script = CHECKOUT / "tests" / "airflow" / "make_pods.py"
    printed = story.airflow.run("python", script, config, AIRFLOW__CORE__EXECUTOR="KubernetesExecutor")
    return json.loads(printed.partition("FOUND")[2].splitlines()[0])


def test_a_pod_gets_its_requests_and_keeps_the_template_s_limits(pods):
    small, large = pods["first"]["list_books"], pods["first"]["build_index"]

    assert 300 * MIB < quantity(small["requests"]["memory"]) < 700 * MIB
    assert small["limits"] == {"memory": "800Mi", "nvidia.com/gpu": "1"}
    assert 1100 * MIB < quantity(large["requests"]["memory"]) < 2 * GIB
    assert large["limits"] == {"memory": large["requests"]["memory"], "nvidia.com/gpu": "1"}


def test_a_pod_s_own_request_is_cut_and_comes_back_for_a_retry(pods):
    first, retry = (pods[attempt][f"group.children_{MARK}"] for attempt in ("first", "retry"))

    assert quantity(first["requests"]["memory"]) < 2 * GIB
    assert quantity(retry["requests"]["memory"]) == 6 * GIB
    assert first["limits"] == retry["limits"] == {"memory": "8Gi"}
    assert quantity(pods["retry"]["list_books"]["requests"]["memory"]) >= 700 * MIB


def test_the_written_config_gives_a_dag_the_plugin_s_requests(pods):
    for name, (resources, queue, timeout_s) in pods["config"].items():
        assert resources["requests"]["memory"] == pods["first"][name]["requests"]["memory"]
        assert queue == ("large" if name == "build_index" else "small")
        assert timeout_s >= 300
