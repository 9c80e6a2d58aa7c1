"""Runs with no names in common, of synthetic pipelines and their versions."""

from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from tests.runtime.making import predict, train
from tracehub.demo.simulator import simulate
from tracehub.estimates.learned.alignment import align, compare
from tracehub.estimates.methods.inputs import Graph
from tracehub.workflow.renaming import rename_tasks
from tracehub.workflow.types import Measured, Requested, Task, Workflow


def pipeline(seed, *, samples=4, size=40, without=(), lab="a"):
    """The same seed gives the same pipeline. Tools are its tasks' numbers, which only the tests read."""
    random, tasks = Random(seed), []
    for step in range(size):
        parents = {
            max(0, step - 1 - int(random.expovariate(0.2))) for _ in range(random.choice([1, 1, 2, 3]))
        }
        instances, cores = samples if random.random() < 0.6 else 1, random.choice([1, 2, 6])
        names = [f"{lab} {parent}" for parent in parents if parent < step and parent not in without]
        if step not in without:
            tasks.append(Task(f"{lab} {step}", names, instances, str(step), Requested(cores, cores * 6e9)))
    return Workflow(engine="flow", started_at=samples, runtime_s=100 * samples, tasks=tasks)


def version(seed, **options):
    return pipeline(seed, without=Random(seed).sample(range(40), 4), lab="b", **options)


def bare(workflow):
    return replace(workflow, tasks=[Task(task.id, task.parents, tool=task.tool) for task in workflow.tasks])


def fingerprints(runs):
    return {Graph(run).fingerprint.plan for run in runs}


def tools_by_task(plan, run):
    found = compare(Graph(plan), Graph(run)).candidates
    return {
        task.tool: {run.tasks[at].tool for at in its} for task, its in zip(plan.tasks, found, strict=True)
    }


@pytest.fixture(scope="module")
def hub():
    """More pipelines than are aligned with a plan, so the encoder must choose."""
    return train([pipeline(seed, samples=samples) for seed in range(30) for samples in (2, 30)])[0]


def test_each_pipeline_is_one_cluster_whatever_its_size(hub):
    assert [cluster.size for cluster in hub.clusters()] == [2] * 30


def test_the_demos_pipelines_are_five_clusters():
    runs = list(simulate(200))
    names = {Graph(run).fingerprint.plan: run.metadata["workflow"] for run in runs}
    assert [len({names[plan] for plan in cluster.plans}) for cluster in train(runs)[0].clusters()] == [1] * 5


@pytest.mark.parametrize("form", [lambda plan: plan, bare], ids=["a plan", "a bare DAG"])
def test_another_version_finds_the_pipelines_plans(hub, form):
    said = predict(hub, *[form(version(seed, samples=7)) for seed in range(30)])
    right = [
        each.cluster.member
        and set(each.similar_plans) == fingerprints(pipeline(seed, samples=n) for n in (2, 30))
        for seed, each in enumerate(said)
    ]
    assert sum(right) >= 27
    assert not any(each.runtime_s for each in said)


def test_a_pipeline_that_nobody_ran_is_novel(hub):
    for said in predict(hub, *map(pipeline, range(100, 120))):
        assert (said.novel, said.similar_plans, said.cluster.member) == (True, (), False)


def test_versions_and_a_run_with_unknown_edges_join_their_pipelines_cluster():
    edgeless = replace(
        pipeline(0), edges_known=False, tasks=[replace(t, parents=[]) for t in pipeline(0).tasks]
    )
    model, _ = train([pipeline(0), edgeless, pipeline(1, lab="c")], [version(0)])
    assert sorted(cluster.size for cluster in model.clusters()) == [1, 3]


def test_one_accounts_many_plans_crowd_out_neither_another_account_nor_its_own_largest():
    flood = [replace(pipeline(0, samples=samples), started_at=-samples) for samples in range(10, 200)]
    model, _ = train(flood, [pipeline(0, samples=3)], [version(0)])
    small, large = predict(model, pipeline(0, samples=2), pipeline(0, samples=900))
    assert small.similar_plans == large.similar_plans
    assert len(small.similar_plans) == 32
    assert set(small.similar_plans) > fingerprints([flood[-1], pipeline(0, samples=3), version(0)])


def test_most_tasks_of_another_version_align_to_their_tool():
    right = []
    for seed in range(10):
        plan, run = version(seed), pipeline(seed)
        found = zip(plan.tasks, align(Graph(plan), Graph(run)), strict=True)
        right += [at is not None and run.tasks[at].tool == task.tool for task, at in found]
        assert compare(Graph(plan), Graph(run)).same_pipeline
        assert not compare(Graph(plan), Graph(pipeline(seed + 1))).same_pipeline
    assert sum(right) > 0.85 * len(right)


@settings(derandomize=True, max_examples=20, deadline=None)
@given(st.integers(0, 10**6), st.integers(1, 500))
def test_an_alignment_ignores_order_names_and_sample_counts(seed, samples):
    random, run = Random(seed), pipeline(seed)
    other = version(seed, samples=samples)
    other = rename_tasks(other, {task.id: str(random.random()) for task in other.tasks})
    shuffled = [replace(each, tasks=random.sample(each.tasks, len(each.tasks))) for each in (other, run)]
    assert tools_by_task(*shuffled) == tools_by_task(version(seed), run)


def test_tasks_that_nothing_tells_apart_have_the_same_candidates_the_hungriest_first():
    run = pipeline(0)
    run.tasks += [
        Task(f"check {peak}", ["a 20"], measured=Measured(memory_peak=[peak])) for peak in (2, 9, 5)
    ]
    plan = pipeline(0, without=[39])
    plan.tasks += [Task(name, ["a 20"]) for name in "xyz"]
    assert compare(Graph(plan), Graph(run)).candidates[-3:] == [(41, 42, 40)] * 3


def test_a_huge_dag_aligns_only_with_its_own_shape_and_unknown_edges_with_nothing():
    huge = Graph(pipeline(0, size=3000))
    assert None not in align(huge, Graph(pipeline(0, size=3000, samples=9)))
    assert set(align(huge, Graph(pipeline(0, size=2999)))) == {None}
    edgeless = Graph(Workflow(edges_known=False, tasks=list(map(Task, "abcdef"))))
    assert compare(edgeless, edgeless) == ([()] * 6, 0, False)
