import pytest
from msgspec.structs import replace

from tests.laws.checks import ask, assert_all_kept, figures
from tests.laws.pipelines import GENEROUS, Pipeline, as_dag_file
from tracehub.estimates.models import Cluster
from tracehub.workflow.types import Task


def assert_no_figure(task):
    assert (task.runtime_s.p10, task.runtime_s.p50, task.runtime_s.p90) == (None, None, None), task
    for resource in (task.cpu, task.memory):
        assert (resource.resource_class, resource.probabilities, resource.expected) == (None, None, None), (
            task
        )


@pytest.mark.parametrize("form", [lambda plan: plan, as_dag_file], ids=["plan", "DAG file"])
def test_an_engine_that_nobody_ran_gets_no_figure_and_keeps_its_requests(asker, form):
    plan = form(Pipeline(5, engine="cromwell").plan())

    answer = ask(asker.person, plan)

    assert not figures(answer)
    assert (answer.cluster, answer.core_hours, answer.memory_gib_hours, answer.novel) == (
        None,
        None,
        None,
        True,
    )
    assert answer.basis
    assert_all_kept(plan, answer)
    for task in answer.tasks:
        assert task.evidence is None
        assert_no_figure(task)


def test_a_figure_has_evidence_and_the_model_lowers_nothing(asker, filled_hub):
    for seed in range(40, 46):
        plan = Pipeline(seed, per_sample=2 + 3 * (seed % 6)).plan()
        answer = ask(asker.person, plan)

        for task in answer.tasks:
            assert task.evidence in (
                (None, "model", "structure") if filled_hub.has_snapshot else (None, "structure")
            )
            if task.evidence is None:
                assert_no_figure(task)
                assert (task.memory.recommended, task.memory.kept) == (GENEROUS.memory, True)
            if task.evidence == "model":
                assert task.memory.recommended >= GENEROUS.memory
                assert task.runtime_s.recommended >= GENEROUS.runtime_s


def test_a_new_task_in_a_known_pipeline_keeps_its_request(asker, pipeline):
    plan = pipeline.plan()
    plan = replace(
        plan, tasks=[*plan.tasks, Task("NEW", [plan.tasks[-1].id], tool="NEW", requested=GENEROUS)]
    )

    *known, new = ask(asker.person, plan).tasks

    assert new.evidence in (None, "model")
    assert (new.memory.recommended, new.memory.kept) == (GENEROUS.memory, True)
    assert all(task.evidence and task.runtime_s.p50 for task in known)


@pytest.mark.parametrize("engine", ["nextflow", "snakemake", "slurm"])
def test_a_cluster_is_of_the_plans_engine(asker, engine):
    for seed in (1, 20, 21):
        cluster = ask(asker.person, Pipeline(seed, per_sample=3, engine=engine).plan(samples=3)).cluster

        assert (
            not cluster or Cluster.objects.get(snapshot__published=True, number=cluster.id).engine == engine
        )
