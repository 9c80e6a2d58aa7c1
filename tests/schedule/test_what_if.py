"""Other samples and other clusters, from one run of a synthetic pipeline."""

from itertools import pairwise

import pytest
from msgspec.structs import astuple, replace

from tests.asking import answer, own, stored
from tests.laws.checks import ask, store
from tests.laws.pipelines import GIB, Pipeline, as_dag_file, plan_of, with_metadata, with_tasks, without_sizes
from tracehub.estimates.methods.estimator import estimate
from tracehub.estimates.methods.explanations import EVERY_TASK_REPEATS
from tracehub.estimates.methods.inputs import Evidence, Query
from tracehub.workflow.request import EstimateRequest, with_changes, with_own_outcomes

PIPELINE = Pipeline(1)
RUN = PIPELINE.run()
LARGER = PIPELINE.run(1, samples=40)


def on(run=RUN, evidence=None, **metadata):
    return answer(with_metadata(run, **metadata), evidence or own(run))


def growth(before, after, kind):
    return [
        later.runtime_s.p50 / earlier.runtime_s.p50
        for earlier, later in zip(before.tasks, after.tasks, strict=True)
        if kind in earlier.id
    ]


def assert_is_of_the_larger_run(estimate, usual):
    assert estimate.runtime_s.p50 == pytest.approx(LARGER.runtime_s, rel=0.15)
    assert growth(usual, estimate, "REFERENCE") == pytest.approx([1], rel=0.02)
    assert growth(usual, estimate, "SAMPLE") == pytest.approx([1] * 5, rel=0.1)
    assert min(growth(usual, estimate, "ALL")) > 2.5


@pytest.mark.parametrize("states_the_input", [True, False])
@pytest.mark.parametrize("is_bare", [True, False])
@pytest.mark.parametrize("whose", ["own", "a stranger's"])
def test_more_samples_multiply_some_tasks_grow_those_that_gather_and_leave_the_reference(
    whose, is_bare, states_the_input
):
    evidence = own(RUN) if whose == "own" else Evidence(shared=[stored(RUN, 1)])
    usual = as_dag_file(RUN) if is_bare else RUN
    size = {"input_bytes": 5 * RUN.metadata["input_bytes"]} if states_the_input else {}

    assert_is_of_the_larger_run(on(usual, evidence, samples=40, **size), on(usual, evidence))


def test_more_samples_give_one_answer_for_a_stored_run_and_one_at_hand(owner, outsider):
    store(owner, RUN, options="visibility=private")
    changed = with_changes(RUN, {"samples": 40})
    answers = [
        ask(owner, with_metadata(RUN, samples=40)),
        ask(owner, changed),
        ask(outsider, with_own_outcomes(changed)),
    ]

    assert_is_of_the_larger_run(answers[0], on())
    assert answers[0].runtime_s == answers[1].runtime_s == answers[2].runtime_s


def test_a_strangers_plan_shrinks_to_fewer_samples():
    evidence = Evidence(shared=[stored(RUN, 1)])
    plan = replace(without_sizes(LARGER), metadata={"samples": 8})

    assert answer(plan, evidence).runtime_s.p50 == pytest.approx(RUN.runtime_s, rel=0.15)


@pytest.mark.parametrize("as_given", [plan_of, as_dag_file])
def test_a_run_of_one_sample_is_taken_to_repeat_whole_and_the_answer_says_so(as_given):
    single = PIPELINE.run(samples=1)
    estimate = answer(with_metadata(as_given(single), samples=10), own(single))

    assert EVERY_TASK_REPEATS in estimate.warnings
    assert estimate.runtime_s.p50 > on(single).runtime_s.p50
    assert all(task.memory.kept or task.memory.recommended is None for task in estimate.tasks)
    if as_given is plan_of:
        hours = [each.as_requested.core_hours.p50 for each in (on(single), estimate)]
        assert hours[1] == pytest.approx(10 * hours[0], rel=0.02)


def test_a_plan_of_one_sample_follows_a_run_of_several():
    estimate = on(
        PIPELINE.run(2, samples=1), own(RUN), samples=40, input_bytes=LARGER.metadata["input_bytes"]
    )

    assert EVERY_TASK_REPEATS not in estimate.warnings
    assert_is_of_the_larger_run(estimate, on())


@pytest.mark.parametrize("has_requests", [True, False])
@pytest.mark.parametrize("machines", [1, 4, 8])
def test_a_saturated_run_predicts_another_number_of_machines(machines, has_requests):
    run = LARGER if has_requests else with_tasks(LARGER, requested=None)

    truth = PIPELINE.run(1, samples=40, machines=machines).runtime_s
    assert on(run, machine_count=machines).runtime_s.p50 == pytest.approx(truth, rel=0.15)


def test_more_machines_count_although_the_plan_still_has_the_runs_cores():
    run = with_metadata(LARGER, cluster_cores=32)

    assert on(run, machine_count=8).runtime_s == on(run, cluster_cores=128).runtime_s != on(run).runtime_s


@pytest.mark.parametrize(
    ("key", "amounts"),
    [
        ("samples", range(2, 60, 3)),
        ("input_bytes", [int(GIB * 1.6**power) for power in range(14)]),
        ("machine_count", range(12, 0, -1)),
        ("machine_cores", range(40, 0, -3)),
        ("machine_memory", [n * 20 * GIB for n in range(16, 0, -1)]),
    ],
)
@pytest.mark.parametrize("whose", ["own", "strangers'", "untimed"])
def test_every_quantile_is_monotone_beside_runs_that_disagree(key, amounts, whose):
    runs = [PIPELINE.run(n, size=2.0 ** (n - 2), machines=1 + n, time=(1, 2, 0.7, 1.3)[n]) for n in range(4)]
    if whose == "untimed":
        runs = [with_tasks(run, measured=None, runtime_s=None, start_offset_s=None) for run in runs]
    evidence = (
        own(*runs) if whose == "own" else Evidence(shared=[stored(run, n) for n, run in enumerate(runs)])
    )
    queries = [
        Query(with_metadata(plan_of(RUN), **{key: amount}), evidence, original_metadata=RUN.metadata)
        for amount in amounts
    ]

    for earlier, later in pairwise(astuple(each.runtime_s) for each in estimate(queries, None)):
        assert all(after >= 0.999 * before for before, after in zip(earlier, later, strict=True))


@pytest.mark.parametrize(
    ("cluster", "resource"),
    [
        ({"cluster_cores": 16}, "cores"),
        ({"cluster_cores": 256, "cluster_memory": 128 * GIB}, "memory"),
        ({"cluster_cores": 10_000}, "chain"),
    ],
)
def test_the_answer_says_what_limits_the_run_and_which_task_most(cluster, resource):
    limit = on(LARGER, **cluster).limited_by

    def weight(task):
        return (max if resource == "chain" else sum)(task.measured.runtime_s)

    assert (limit.resource, limit.tasks[0]) == (resource, max(LARGER.tasks, key=weight).id)


def test_the_recommended_requests_gain_time_only_where_the_cluster_is_full():
    full, roomy = on(LARGER), on(LARGER, cluster_cores=10_000)

    assert full.as_requested.runtime_s == full.runtime_s
    assert full.as_recommended.runtime_s.p50 < 0.7 * full.runtime_s.p50
    assert roomy.as_recommended.runtime_s == roomy.runtime_s
    seconds = sum(sum(task.measured.runtime_s) for task in LARGER.tasks)
    assert full.as_requested.core_hours.p50 == pytest.approx(8 * seconds / 3600, rel=0.02)
    assert full.as_recommended.core_hours == full.core_hours


def test_whole_instances_pack_on_machines():
    def runtime(cores):
        return on(LARGER, machine_count=4, machine_cores=cores).runtime_s.p50

    assert runtime(8) == runtime(15) > 1.5 * runtime(16)


def test_a_task_that_cannot_fit_is_named():
    peaks = {task.id: max(task.measured.memory_peak) for task in RUN.tasks}
    largest, smallest = max(peaks, key=peaks.get), min(peaks, key=peaks.get)
    warnings = [
        each for each in on(machine_memory=0.98 * peaks[largest]).warnings if "cannot fit a machine" in each
    ]

    assert [largest in each for each in warnings] == ["as recommended" not in each for each in warnings]
    assert any(largest in each for each in warnings)
    assert any(smallest in each and "can as recommended" in each for each in warnings)
    assert any("cannot fit a cluster of 4 cores" in each for each in on(cluster_cores=4).warnings)
    assert not any("fit" in each for each in on(machine_cores=8, machine_memory=64 * GIB).warnings)


def test_the_timeline_comes_on_request_under_the_plans_names(owner):
    store(owner, LARGER)
    estimate = ask(owner, EstimateRequest.of(plan_of(LARGER), with_timeline=True))
    timeline, ids = estimate.timeline, {task.id for task in LARGER.tasks}

    assert ask(owner, plan_of(LARGER)).timeline is None
    assert {span.id for span in timeline.tasks} == ids >= set(estimate.limited_by.tasks)
    assert max(span.end_s for span in timeline.tasks) == estimate.runtime_s.p50
    assert max(timeline.cores) == timeline.cluster_cores == 32
    held = sum(timeline.cores) * timeline.step_s / 3600
    assert held == pytest.approx(estimate.as_requested.core_hours.p50, rel=0.1)


def test_more_cores_than_the_machines_hold_are_not_ignored_in_silence():
    estimate = on(LARGER, machine_cores=16, cluster_cores=500)

    assert estimate.runtime_s == on(LARGER, machine_cores=16).runtime_s
    assert any(each.startswith("cluster_cores was not used") for each in estimate.warnings)


def test_with_no_requests_the_memory_in_use_must_fit_and_no_gain_is_claimed():
    run = with_tasks(LARGER, requested=None)
    usual, tight = on(run), on(run, cluster_memory=13 * GIB)

    assert usual.as_recommended.runtime_s == usual.runtime_s
    assert tight.limited_by.resource == "memory"
    assert tight.runtime_s.p50 > 1.3 * usual.runtime_s.p50
