import pytest
from hypothesis import given

from tests.workflow.strategies import workflows
from tracehub.workflow.checks import check
from tracehub.workflow.errors import InvalidWorkflow
from tracehub.workflow.outcomes import merge
from tracehub.workflow.types import Measured, Requested, Task, Workflow


@given(workflows())
def test_a_run_sent_again_adds_nothing(workflow):
    assert merge(workflow, workflow) == workflow


@given(workflows(), workflows())
def test_any_two_versions_of_a_run_merge_into_a_valid_one(stored, sent):
    assert len(check(merge(stored, sent)).order) >= min(len(stored.tasks), len(sent.tasks))


def test_gaps_are_filled_and_known_values_stand():
    stored = Workflow(runtime_s=10, tasks=[Task("a", measured=Measured(runtime_s=[1, None]))])
    measured = Measured(runtime_s=[5, 2], memory_peak=[7, 8])
    sent = Workflow(runtime_s=99, started_at=3, tasks=[Task("a", requested=Requested(4), measured=measured)])
    task = Task("a", requested=Requested(4), measured=Measured(runtime_s=[1, 2], memory_peak=[7, 8]))
    assert merge(stored, sent) == Workflow(runtime_s=10, started_at=3, tasks=[task])


def test_a_status_advances_and_never_goes_back():
    running = Workflow(status="running", runtime_s=5, tasks=[Task("a", runtime_s=5), Task("b", ["a"])])
    done = Workflow(runtime_s=20, tasks=[Task("a", runtime_s=5), Task("b", ["a"], runtime_s=15)])
    assert merge(running, done) == merge(done, running) == done


def test_edges_that_were_unknown_are_taken_from_a_dag_file():
    trace = Workflow(edges_known=False, tasks=[Task("a", runtime_s=1), Task("b", runtime_s=2)])
    dag = Workflow(status="planned", tasks=[Task("a"), Task("never ran", ["a"]), Task("b", ["never ran"])])
    assert merge(trace, dag) == Workflow(tasks=[Task("a", runtime_s=1), Task("b", ["a"], runtime_s=2)])


@given(workflows(), workflows())
def test_neither_version_adds_anything_a_second_time(stored, sent):
    merged = merge(stored, sent)
    assert merge(merged, sent) == merge(merged, stored) == merged


def test_a_status_advances_with_no_new_outcome():
    planned, started = (Workflow(status=status, tasks=[Task("a")]) for status in ("planned", "running"))
    assert merge(planned, started) == merge(started, planned) == started
    running = Workflow(status="running", tasks=[Task("a", runtime_s=5), Task("b", ["a"], runtime_s=1)])
    assert merge(running, Workflow(status="failed", tasks=[Task("a")])) == Workflow(
        status="failed", tasks=running.tasks
    )
    assert merge(running, Workflow(tasks=[Task("a")])) == running


def test_two_memory_units_never_meet_in_one_run():
    tasks = [Task("a", requested=Requested(memory=2))]
    percent = Workflow(status="running", memory_unit="machine_percent", tasks=tasks)
    assert merge(percent, Workflow(runtime_s=9, tasks=[Task("a")])).memory_unit == "machine_percent"
    with pytest.raises(InvalidWorkflow, match="another unit"):
        merge(percent, Workflow(tasks=tasks))


def test_a_run_that_gains_a_named_task_is_no_longer_positional():
    numbered = Workflow(positional_ids=True, tasks=[Task("1")])
    assert not merge(numbered, Workflow(tasks=[Task("1"), Task("align")])).positional_ids


def test_edges_that_would_multiply_are_refused():
    kept = [Task(f"kept{number}") for number in range(1000)]
    chain = [
        Task(f"gone{number}", [task.id, f"gone{number - 1}"][: number + 1])
        for number, task in enumerate(kept)
    ]
    with pytest.raises(InvalidWorkflow, match="edges"):
        merge(Workflow(runtime_s=1, edges_known=False, tasks=kept), Workflow(tasks=kept + chain))
