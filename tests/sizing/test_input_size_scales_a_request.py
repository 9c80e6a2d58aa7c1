import pytest

from tests.asking import own
from tests.sizing.evidence import REQUEST, sized, task, workflow
from tracehub.workflow.types import Workflow
from tracehub.workflow.units import GIB

SIZES = [number * 1e9 for number in range(1, 13)]


def need(size):
    return GIB + size / 2


def test_each_instance_gets_memory_for_its_own_input():
    run = workflow(task(sizes=SIZES, memory_peak=[need(size) for size in SIZES]))
    planned = [2.5e9, 9.5e9, 100e9]
    memory = sized(workflow(task(sizes=planned)), own(run)).memory
    for size, amount in zip(planned, memory.recommended_per_instance, strict=True):
        assert need(size) < amount < 1.35 * need(size)
    assert memory.recommended >= max(memory.recommended_per_instance)


def test_an_input_of_unknown_size_is_sized_like_the_largest():
    run = workflow(task(sizes=SIZES, memory_peak=[need(size) for size in SIZES]))
    assert sized(workflow(task(sizes=[1e9, None])), own(run)).memory.recommended_per_instance[1] > need(12e9)


def test_a_need_that_ignores_size_stays_put_and_gets_some_room_beyond_the_sizes_seen():
    run = workflow(task(sizes=SIZES, memory_peak=[8 * GIB] * 12))
    memory = sized(workflow(task(sizes=[1e6, 12e9, 50e9])), own(run)).memory
    small, large, beyond = memory.recommended_per_instance
    assert 8 * GIB < small <= large < 9 * GIB
    assert large <= beyond < 10.5 * GIB
    assert memory.expected == pytest.approx(8 * GIB, rel=0.03)


@pytest.mark.parametrize("power", [1, 2])
def test_a_time_limit_grows_with_the_whole_input(power):
    runs = [workflow(task(runtime_s=[600 * size**power]), input_bytes=size * 1e9) for size in (1, 2, 3, 4)]
    answer = sized(workflow(task(requested=None), input_bytes=20e9), own(*runs))
    assert 1.5 < answer.runtime_s.recommended / (600 * 20**power) <= 2
    assert "5.0 times the largest seen" in answer.basis


def test_one_run_is_scaled_in_proportion_and_memory_no_further_than_the_request():
    run = workflow(task(runtime_s=[3600], memory_peak=[4 * GIB]), input_bytes=1e9)
    larger = sized(workflow(task(), input_bytes=20e9), own(run))
    assert larger.runtime_s.recommended > 20 * 3600
    assert larger.memory.recommended == REQUEST.memory
    assert sized(workflow(task(), input_bytes=1e6), own(run)).memory.recommended > 4 * GIB


def test_more_instances_of_the_same_size_need_no_more_each():
    run = workflow(task(memory_peak=[GIB] * 10), input_bytes=1e9)
    assert sized(workflow(task(instances=100), input_bytes=10e9), own(run)).memory.recommended < 1.2 * GIB


def test_an_old_trace_with_a_larger_stated_input_is_scaled_despite_its_old_sizes():
    run = workflow(task(sizes=SIZES, memory_peak=[need(size) for size in SIZES]), input_bytes=sum(SIZES))
    plan = workflow(task(sizes=SIZES), input_bytes=3 * sum(SIZES))
    assert sized(plan, own(run)).memory.recommended > need(36e9)


def test_a_plan_from_a_dag_file_is_sized_for_as_many_instances_as_the_last_run_had():
    tasks = [task(memory_peak=[GIB + 1e6 * n for n in range(200)]), task("merge", memory_peak=[GIB])]
    run = workflow(*tasks, input_bytes=1e9)
    counted = workflow(task(requested=None, instances=200), task("merge", requested=None), input_bytes=1e9)
    drawn = workflow(task(requested=None), task("merge", requested=None), input_bytes=1e9)
    assert sized(drawn, own(run)).memory.recommended == sized(counted, own(run)).memory.recommended < 2 * GIB


def test_a_lone_job_keeps_its_requests_for_samples_that_no_run_counted():
    ran = task(runtime_s=[3000], memory_peak=[4 * GIB], cpu_mean_cores=[1.0])
    evidence = own(*[workflow(ran, engine="slurm", started_at=1e9 - day) for day in range(8)])
    assert sized(workflow(task(), engine="slurm"), evidence).memory.recommended < 8 * GIB
    larger = sized(Workflow(engine="slurm", tasks=[task()], metadata={"samples": 100}), evidence)
    assert larger.memory.recommended == REQUEST.memory
    assert larger.runtime_s.recommended == REQUEST.runtime_s
