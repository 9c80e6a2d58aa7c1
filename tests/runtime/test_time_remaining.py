import pytest
from msgspec.structs import replace

from tests.runtime.making import ask, chain


def run_of(*spans, status="succeeded"):
    """A chain of three tasks, of which the first few took these times."""
    run = chain(sum(spans))
    for index, span in enumerate(spans):
        run.tasks[index] = replace(run.tasks[index], start_offset_s=sum(spans[:index]), runtime_s=span)
    return replace(run, status=status)


OWN = [run_of(100, 800, 100) for _ in range(4)]


def test_a_plan_has_no_time_remaining():
    assert ask(run_of(100, 800, 100), own=OWN).remaining_s is None


@pytest.mark.parametrize(
    ("finished", "left"), [((), 1000), ((100,), 900), ((100, 800), 100), ((100, 800, 100), 0)]
)
def test_what_remains_is_what_remained_in_earlier_runs(finished, left):
    estimate = ask(run_of(*finished, status="running"), own=OWN)
    assert estimate.remaining_s.p10 <= estimate.remaining_s.p50 == pytest.approx(left, rel=0.01)
    assert estimate.runtime_s.p50 == pytest.approx(1000, rel=0.01)


def test_a_run_that_is_behind_has_more_left_and_never_ends_in_the_past():
    estimate = ask(run_of(300, 2400, status="running"), own=OWN)
    assert 100 < estimate.remaining_s.p50 < 300
    assert estimate.runtime_s.p10 > 2700


def test_with_no_task_times_the_steps_left_are_counted():
    estimate = ask(run_of(300, status="running"), own=[chain(900)])
    assert estimate.remaining_s.p50 == pytest.approx(600, rel=0.01)


def test_no_evidence_gives_no_time_remaining():
    assert ask(run_of(100, status="running")).remaining_s is None
