from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from tests.workflow.strategies import workflows
from tracehub.workflow.checks import check
from tracehub.workflow.fingerprints import fingerprint, plan_fingerprint, shape_fingerprint
from tracehub.workflow.outcomes import as_plan
from tracehub.workflow.renaming import rename_tasks
from tracehub.workflow.types import Requested, Task, Workflow


def of(workflow, method=fingerprint):
    return method(workflow, check(workflow))


@given(workflows(), st.randoms())
def test_a_fingerprint_ignores_names_order_and_outcomes(workflow, random):
    order = random.sample(range(len(workflow.tasks)), len(workflow.tasks))
    shuffled = replace(workflow, tasks=[workflow.tasks[position] for position in order])
    other = as_plan(rename_tasks(shuffled, {task.id: task.id[::-1] for task in workflow.tasks}))
    assert of(other).plan == of(workflow).plan
    assert of(other).tasks == [of(workflow).tasks[position] for position in order]


def test_each_part_of_a_plan_changes_its_fingerprint_but_only_edges_its_shape():
    base = Workflow(tasks=[Task("a"), Task("b", ["a"]), Task("c", ["a"])])
    same_shape = [
        replace(base, tasks=[*base.tasks[:2], Task("c", ["a"], instances=2)]),
        replace(base, tasks=[*base.tasks[:2], Task("c", ["a"], requested=Requested(memory=0))]),
    ]
    others = [
        replace(base, tasks=[*base.tasks[:2], Task("c", ["b"])]),
        replace(base, tasks=[Task("a", ["b", "c"]), Task("b"), Task("c")]),
        replace(base, engine="spark"),
        replace(base, memory_unit="machine_percent"),
    ]
    assert len({of(each).plan for each in [base, *same_shape, *others]}) == 7
    assert len({of(each, shape_fingerprint).plan for each in [base, *same_shape]}) == 1
    assert of(base).tasks[1] == of(base).tasks[2] != of(base).tasks[0]


@given(workflows(), st.sampled_from(["spark", "slurm"]))
def test_a_plan_that_is_recognized_has_the_fingerprint_that_it_would_be_given(workflow, engine):
    first = workflow.tasks[0]
    changed = [first, replace(first, instances=first.instances + 1), replace(first, requested=Requested(7.5))]
    for task in changed * 2:
        variant = replace(workflow, engine=engine, tasks=[task, *workflow.tasks[1:]])
        assert plan_fingerprint(variant) == of(variant).plan


def test_a_stored_fingerprint_keeps_its_value():
    tasks = [Task("a", requested=Requested(1, 2)), Task("b", ["a"], 3), Task("c", ["a", "b", "a"])]
    assert plan_fingerprint(Workflow(tasks=tasks)) == -5581790003749862193
