import math

import msgspec
import pytest

from tracehub.workflow.checks import check
from tracehub.workflow.errors import InvalidWorkflow
from tracehub.workflow.types import Task, Workflow


def workflow(*tasks, **fields):
    return msgspec.convert({"tasks": tasks} | fields, Workflow)


A = {"id": "secret-a"}


@pytest.mark.parametrize(
    ("faulty", "cause", "place"),
    [
        (workflow(), "at least one task", "tasks"),
        (workflow(A, A), "repeated id", "tasks[1].id"),
        (
            workflow(A, {"id": "b", "parents": ["secret-a", "secret-c"]}),
            "unknown parent",
            "tasks[1].parents[1]",
        ),
        (workflow(A | {"parents": ["secret-a"]}), "cycle", "tasks[0].parents"),
        (workflow(A | {"parents": ["b"]}, {"id": "b", "parents": ["secret-a"]}), "cycle", "tasks[0].parents"),
        (workflow(A, runtime_s=-1), "negative", "runtime_s"),
        (workflow(A | {"requested": {"memory": math.inf}}), "finite", "tasks[0].requested.memory"),
        (
            workflow(A | {"measured": {"runtime_s": [1, math.nan]}}),
            "finite",
            "tasks[0].measured.runtime_s[1]",
        ),
        (
            workflow(A | {"measured": {"runtime_s": [1], "cached": []}}),
            "equal length",
            "tasks[0].measured.cached",
        ),
        (workflow(A | {"measured": {"instance": [1]}}), "counts from 0", "tasks[0].measured.instance"),
        (workflow(A | {"input_bytes": [1, 2]}), "one entry an instance", "tasks[0].input_bytes"),
        (workflow(A | {"instances": 0}), "instances", "tasks[0].instances"),
        (workflow(A, started_at="secret"), "ISO 8601", "started_at"),
        (workflow(A, started_at=1715617910000), "milliseconds", "started_at"),
        (workflow(A, metadata={"input_bytes": "8 GB"}), "plain number", "metadata.input_bytes"),
        (workflow(A, pseudonym_key_id="0" * 20), "not a pseudonym", "tasks[0].id"),
    ],
)
def test_a_fault_is_reported_with_its_cause_and_place_and_no_name(faulty, cause, place):
    with pytest.raises(InvalidWorkflow, match=cause) as fault:
        check(faulty)
    assert fault.value.place == place
    assert "secret" not in str(fault.value)


@pytest.mark.parametrize(
    "start", [1715617910, "2024-05-13T16:31:50Z", "2024-05-13 18:31:50+02:00", "20240513T163150"]
)
def test_a_start_is_unix_seconds_or_iso_8601(start):
    assert workflow(A, started_at=start).start_time == 1715617910


def test_depth_is_the_longest_path_from_a_root():
    dag = check(Workflow(tasks=[Task("d", ["a", "c"]), Task("a"), Task("b", ["a"]), Task("c", ["b"])]))
    assert dag.depths == [3, 0, 1, 2]


def test_the_longest_path_is_the_heaviest_not_the_one_of_most_tasks():
    dag = check(Workflow(tasks=[Task("a"), Task("b", ["a"]), Task("c", ["b"]), Task("d", ["a"])]))
    assert dag.longest_path([1, 2, 2, 5]) == [0, 3]
