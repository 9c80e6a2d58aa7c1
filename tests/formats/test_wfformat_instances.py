import gzip
import json
from datetime import UTC, datetime

import pytest

from tests.formats.inputs import Results, read_content, wfformat
from tests.real_data import real_data
from tracehub.formats import read_paths

TASKS = [
    ("join_2", "join", ["join_1"], ["joined"], []),
    ("map_anna", "/opt/bin/map", [], ["anna", "index"], ["anna.out"]),
    ("map_ben", "map", [], ["ben", "index"], ["ben.out"]),
    ("join_1", "join", ["map_anna", "map_ben"], ["anna.out", "ben.out"], ["joined"]),
]
SIZES = {"anna": 100, "ben": 200, "index": 5, "anna.out": 1, "ben.out": 2, "joined": 3}


def read(instance):
    return read_content(json.dumps(instance))


def test_tasks_of_one_kind_at_one_depth_become_one_task():
    workflow = read(wfformat(TASKS, SIZES, machines=[{"nodeName": "a"}, {"nodeName": "b"}])).only
    assert [(task.id, task.tool, task.parents, task.input_bytes) for task in workflow.tasks] == [
        ("map", "map", [], [105, 205]),
        ("join", "join", ["map"], [3]),
        ("join #2", "join", ["join"], [3]),
    ]
    assert (workflow.tasks[0].measured.runtime_s, workflow.tasks[0].measured.cpu_mean_cores) == (
        [11, 12],
        [1.5, 1.5],
    )
    assert (workflow.engine, workflow.runtime_s) == ("pegasus", 99)
    assert workflow.metadata == {"input_bytes": 305, "machine_count": 2}


def test_a_nextflow_task_is_known_by_its_process_and_not_its_script():
    (task,) = read(
        wfformat([("RNA.QC.FASTQC (anna)", "fastqc anna.fq", [], [], [])], system="Nextflow")
    ).only.tasks
    assert (task.id, task.tool) == ("RNA:QC:FASTQC", "FASTQC")


@pytest.mark.parametrize(
    "spelling", ["03-04-21T06:04:36Z", "20210304T060436+0000", "2021-03-03T20:04:36-10:00"]
)
def test_each_spelling_of_the_start_is_read_and_tells_runs_apart(spelling):
    workflow = read(wfformat(TASKS, executedAt=spelling)).only
    assert workflow.started_at == datetime(2021, 3, 4, 6, 4, 36, tzinfo=UTC).timestamp()
    assert workflow.run_id != read(wfformat(TASKS)).only.run_id


def test_a_specification_alone_is_a_plan():
    instance = wfformat(TASKS)
    del instance["workflow"]["execution"]
    plan = read(instance).only
    assert (plan.status, plan.has_outcome, sum(task.instances for task in plan.tasks)) == (
        "planned",
        False,
        4,
    )


@pytest.mark.parametrize(
    ("name", "parent", "cause"),
    [("x", "x", "cycle"), ("x", "y", "unknown parent"), ("join_1", "map_ben", "repeated id")],
)
def test_a_faulty_graph_is_located(name, parent, cause):
    fault = read(wfformat([*TASKS, (name, "p", [parent], [], [])])).fault
    assert cause in fault.cause
    assert fault.place.startswith("workflow.specification.tasks[4]")


def test_a_cut_file_and_an_old_version_say_so():
    assert "cut short" in read_content(json.dumps(wfformat(TASKS))[:-9]).fault.cause
    assert "before 1.5" in read(wfformat(TASKS) | {"schemaVersion": "1.3"}).fault.cause


def test_every_published_instance_agrees_with_its_file():
    paths = sorted(real_data("wfformat").glob("*/*"))
    workflows = Results(read_paths(paths)).workflows
    assert len({workflow.run_id for workflow in workflows}) == len(paths)
    ids = {}
    for path, workflow in zip(paths, workflows, strict=True):
        execution = json.loads(gzip.decompress(path.read_bytes()))["workflow"]["execution"]
        runtimes = sorted(seconds for task in workflow.tasks for seconds in task.measured.runtime_s)
        assert runtimes == sorted(task["runtimeInSeconds"] for task in execution["tasks"])
        assert (workflow.runtime_s, workflow.started_at > 1.5e9) == (execution["makespanInSeconds"], True)
        ids.setdefault(path.parent.name, set()).add(tuple(task.id for task in workflow.tasks))
    assert all(
        len(ids[application]) == 1 for application in ("1000genome", "blast", "epigenomics", "montage")
    )


@pytest.mark.parametrize(("second", "expected"), [({"cpu": {"coreCount": 48}}, 36), ({}, None)])
def test_a_machines_cores_are_known_where_every_machine_states_them(second, expected):
    machines = [{"nodeName": "a", "cpu": {"coreCount": 24}}, {"nodeName": "b", **second}]

    assert read(wfformat(TASKS, SIZES, machines=machines)).only.metadata.get("machine_cores") == expected
