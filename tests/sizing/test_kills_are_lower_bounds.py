from tests.asking import own
from tests.sizing.evidence import REQUEST, next_time, sized, task, workflow
from tracehub.workflow.types import Requested
from tracehub.workflow.units import GIB


def test_a_kill_for_memory_raises_the_request_although_the_peak_read_low():
    answer = next_time(workflow(task(memory_peak=[GIB], runtime_s=[30], outcome=["out_of_memory"])))
    assert answer.memory.recommended >= 1.5 * REQUEST.memory
    assert answer.runtime_s.recommended == REQUEST.runtime_s
    assert "1 killed for memory" in answer.basis


def test_a_retry_that_succeeded_still_needs_more_than_the_limit_that_killed_it():
    retried = task(
        instances=1,
        instance=[0, 0],
        memory_granted=[4 * GIB, 8 * GIB],
        memory_peak=[None, 3 * GIB],
        outcome=["out_of_memory", "succeeded"],
    )
    assert 4 * GIB < next_time(workflow(retried)).memory.recommended < 10 * GIB


def test_one_unexplained_kill_is_not_outvoted_by_many_small_peaks():
    outcomes = ["succeeded"] * 999 + ["out_of_memory"]
    run = workflow(task(memory_peak=[GIB] * 1000, memory_granted=[4 * GIB] * 1000, outcome=outcomes))
    assert next_time(run).memory.recommended > 4 * GIB


def test_a_failure_at_the_limit_counts_as_a_kill():
    run = workflow(task(memory_peak=[3.99 * GIB], memory_granted=[4 * GIB], outcome=["failed"]))
    plan = workflow(task(requested=Requested(memory=4 * GIB)))
    assert sized(plan, own(run)).memory.recommended >= 6 * GIB


def test_a_timeout_raises_the_limit_and_cuts_no_memory():
    answer = next_time(workflow(task(memory_peak=[GIB], runtime_s=[8 * 3600], outcome=["timeout"])))
    assert answer.runtime_s.recommended >= 2 * REQUEST.runtime_s
    assert answer.memory.recommended == REQUEST.memory


def test_an_early_failure_cuts_nothing():
    answer = next_time(
        workflow(task(memory_peak=[GIB], runtime_s=[3], cpu_mean_cores=[0.1], outcome=["failed"]))
    )
    assert (
        Requested(answer.cpu.recommended, answer.memory.recommended, answer.runtime_s.recommended) == REQUEST
    )
    assert answer.basis is None


def test_a_failure_that_went_further_than_any_success_is_covered():
    run = workflow(task(memory_peak=[GIB, 9 * GIB], outcome=["succeeded", "failed"]))
    assert next_time(run).memory.recommended > 9 * GIB


def test_a_kill_that_recorded_no_figure_leaves_memory_alone_until_a_later_run_gets_through():
    killed = workflow(task(requested=None, memory_peak=[GIB, None], outcome=["succeeded", "out_of_memory"]))
    later = workflow(task(requested=None, memory_peak=[GIB, 40 * GIB]))
    plan = workflow(task(requested=None))
    assert sized(plan, own(killed)).memory.recommended is None
    assert sized(plan, own(later, killed)).memory.recommended > 40 * GIB
