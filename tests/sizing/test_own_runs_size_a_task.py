import numpy as np
import pytest
from hypothesis import given
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st

from tests.asking import answers, own, stored
from tests.sizing.evidence import REQUEST, next_time, sized, task, workflow
from tracehub.estimates.methods.inputs import Evidence, PastRun
from tracehub.workflow.types import Requested, Task
from tracehub.workflow.units import GIB, MIB


def test_one_run_is_enough_to_cut_a_request():
    answer = next_time(workflow(task(memory_peak=[2 * GIB], cpu_mean_cores=[2.6], runtime_s=[600])))
    assert (answer.cpu.recommended, answer.memory.recommended) == (3, 3 * GIB)
    assert answer.runtime_s.recommended == 1500
    assert answer.basis == "1 attempt in 1 of your runs, highest peak 2 GiB, longest 10m"


def test_a_task_with_no_evidence_keeps_its_request():
    plan = workflow(task("new"), task("bare", requested=None), task())
    new, bare, _ = answers([plan], own(workflow(task(memory_peak=[GIB]))))[0].tasks
    assert Requested(new.cpu.recommended, new.memory.recommended, new.runtime_s.recommended) == REQUEST
    assert new.basis is bare.basis is bare.memory.recommended is bare.runtime_s.recommended is None


@pytest.mark.parametrize("peaks", [None, [None], [0]])
def test_memory_that_was_not_measured_keeps_its_request(peaks):
    assert next_time(workflow(task(runtime_s=[60], memory_peak=peaks))).memory.recommended == REQUEST.memory


def test_the_margin_narrows_as_samples_agree():
    amounts = [
        next_time(workflow(task(memory_peak=[4 * GIB] * count))).memory.recommended for count in (1, 4, 40)
    ]
    assert amounts[0] > amounts[1] > amounts[2] > 4 * GIB
    assert amounts[2] < 4.1 * GIB


def test_sampled_peaks_and_means_get_more_room_than_true_peaks():
    amounts = [4 * GIB] * 10
    exact = next_time(workflow(task(memory_peak=amounts)))
    sampled = next_time(workflow(task(memory_peak=amounts), sampled_peaks=True))
    means = next_time(workflow(task(memory_mean=amounts)))
    assert 1.25 * exact.memory.recommended < sampled.memory.recommended < means.memory.recommended
    assert "highest sampled peak 4 GiB" in sampled.basis
    assert "highest mean 4 GiB" in means.basis


def test_an_execution_repeated_by_a_resumed_run_counts_once():
    first = workflow(task(memory_peak=[GIB, GIB], execution_id=["a", "b"]))
    resumed = workflow(task(memory_peak=[GIB, GIB], execution_id=["a", "b"], cached=[True, True]))
    assert next_time(resumed, resumed, first) == next_time(first)


def test_cores_follow_the_long_attempts_and_ignore_a_start_up_burst():
    run = workflow(task(cpu_mean_cores=[14.5, 1.04, 1.1], runtime_s=[2, 900, 800]))
    assert next_time(run).cpu.recommended == 1
    assert (
        next_time(workflow(task(cpu_mean_cores=[14.5], runtime_s=[2]))).cpu.recommended == REQUEST.cpu_cores
    )


def test_a_limit_with_room_to_spare_is_not_raised():
    assert next_time(*[workflow(task(runtime_s=[6 * 3600]))] * 3).runtime_s.recommended == REQUEST.runtime_s
    assert next_time(workflow(task(runtime_s=[7.9 * 3600]))).runtime_s.recommended > REQUEST.runtime_s


def test_a_span_gives_a_time_limit_where_instances_were_not_timed():
    assert next_time(workflow(Task("align", runtime_s=1200))).runtime_s.recommended == 3000


def test_percentages_of_a_machine_are_sized_by_place_in_the_plan():
    request = Requested(cpu_cores=0.5, memory=3)
    run = workflow(
        task("M1", requested=request, memory_peak=[0.2] * 20, cpu_mean_cores=[0.27] * 20),
        memory_unit="machine_percent",
    )
    plan = workflow(task("M7", requested=request, instances=20), memory_unit="machine_percent")
    answer = sized(plan, Evidence(own=[stored(run)]))
    assert (answer.cpu.recommended, answer.memory.recommended) == (0.3, 0.21)


def test_a_partial_run_informs_the_tasks_that_it_has():
    evidence = Evidence(own_partial=[stored(workflow(task(memory_peak=[2 * GIB])))], by_name=True)
    assert sized(workflow(task(), task("other")), evidence).memory.recommended == 3 * GIB


def test_of_a_long_history_only_a_part_is_unpacked():
    tasks = [task(f"step {number}", memory_peak=[GIB]) for number in range(200)]
    run, unpacked = workflow(*tasks), []
    runs = [PastRun(0, None, None, {}, 0, lambda n=n: unpacked.append(n) or run) for n in range(1000)]
    answers([run, workflow(*tasks, input_bytes=GIB)], Evidence(own=runs, by_name=True))
    assert unpacked == list(range(len(unpacked)))
    assert 3 <= len(unpacked) <= 110


def test_plans_get_the_same_answers_in_a_batch_as_alone():
    run = workflow(task(sizes=[10, 20], memory_peak=[GIB, 2 * GIB], runtime_s=[500, 900]))
    plans = [workflow(task(sizes=sizes)) for sizes in ([10, 10], [80, 5], [10, 10], [10, 15])]
    assert answers(plans, own(run)) == [answers([plan], own(run))[0] for plan in plans]


def test_under_one_percent_of_new_instances_are_killed_and_cheap_tasks_get_the_wider_margin():
    random, killed = np.random.default_rng(0), []
    plan = workflow(task("long", instances=1000), task("short", instances=1000))
    for _ in range(20):
        peaks = (GIB * random.lognormal(1, 0.3, 1000)).tolist()
        tasks = [
            task(name, memory_peak=peaks, runtime_s=[time] * 1000)
            for name, time in (("long", 3600), ("short", 5))
        ]
        long, short = (
            answer.memory.recommended for answer in answers([plan], own(workflow(*tasks)))[0].tasks
        )
        assert long < max(peaks) < short
        new = GIB * random.lognormal(1, 0.3, 100_000)
        killed += [(new > long).mean(), (new > short).mean()]
    assert np.mean(killed) < 0.01


_amounts = st.none() | st.sampled_from([0, 1e-9, 1, 1e18]) | st.floats(MIB, 100 * GIB)
_outcomes = st.sampled_from([None, "succeeded", "failed", "out_of_memory", "timeout"])
_attempts = st.lists(st.tuples(_amounts, _amounts, _amounts, _outcomes), min_size=1, max_size=8)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@hypothesis_settings(max_examples=150)
@given(st.lists(_attempts, min_size=1, max_size=3), st.lists(_amounts, min_size=1, max_size=3))
def test_any_history_gives_finite_amounts_whatever_the_order_of_tasks(histories, planned_sizes):
    tasks = []
    for number, attempts in enumerate(histories):
        sizes, peaks, seconds, outcomes = map(list, zip(*attempts, strict=True))
        tasks.append(task(f"t{number}", sizes=sizes, memory_peak=peaks, runtime_s=seconds, outcome=outcomes))
    planned = [task(past.id, sizes=planned_sizes) for past in tasks]
    [forward] = answers([workflow(*planned)], own(workflow(*tasks)))
    [backward] = answers([workflow(*planned[::-1])], own(workflow(*tasks[::-1])))
    assert forward.tasks == backward.tasks[::-1]
    for answer in forward.tasks:
        assert type(answer.memory.recommended) in (int, float)
        assert type(answer.runtime_s.recommended) in (int, float)
        assert 0 < answer.runtime_s.recommended < np.inf
        for amount in answer.memory.recommended_per_instance or ():
            assert 128 * MIB <= amount <= answer.memory.recommended < np.inf


def test_the_peak_of_one_process_among_many_does_not_cut_a_slurm_job():
    run = workflow(task(memory_peak=[GIB], runtime_s=[600]), engine="slurm")
    assert next_time(run).memory.recommended < 2 * GIB
    run.metadata["process_count"] = 16
    answer = next_time(run)
    assert answer.memory.recommended == REQUEST.memory
    assert answer.runtime_s.recommended < REQUEST.runtime_s


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize(("before", "now"), [(1e-300, 1e18), (1e18, 1e-300)])
def test_a_request_that_is_absurdly_far_from_the_last_one_gets_finite_amounts(before, now):
    run = workflow(task(requested=Requested(before, before, before), runtime_s=[600], cpu_mean_cores=[2]))
    answer = sized(workflow(task(requested=Requested(now, now, now))), own(run))
    assert 0 < answer.runtime_s.p90 <= answer.runtime_s.recommended < np.inf
    assert 0 < answer.cpu.recommended < np.inf
