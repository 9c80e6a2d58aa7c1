"""Plans whose size was changed by hand, with the rest left as the last run had it."""

from random import Random

import pytest
from msgspec.structs import replace

from tests.laws.checks import ask, assert_never_less, figures, runtimes, share_with_tool_names, store
from tests.laws.pipelines import GIB, SAMPLES, Pipeline, plan_of, toy_run, with_metadata
from tracehub.demo.pipelines import pipeline_run
from tracehub.workflow.types import Measured, Task, Workflow


@pytest.mark.parametrize("with_inputs", [True, False])
def test_a_newcomers_repeated_instances_take_longer_though_the_samples_stay_as_counted(
    owner, outsider, with_inputs
):
    pipeline = Pipeline(1)
    share_with_tool_names(owner, pipeline.run(1, samples=6), pipeline.run(2, samples=10))
    plan = replace(pipeline.plan(), derived_keys=["input_bytes", "samples"])

    def median(times):
        tasks = []
        for task in plan.tasks:
            more = times if task.instances > 1 else 1
            inputs = task.input_bytes * more if with_inputs else None
            tasks.append(replace(task, instances=task.instances * more, input_bytes=inputs))
        return ask(outsider, replace(plan, tasks=tasks)).runtime_s.p50

    assert 10 * median(1) < 5 * median(3) < median(50)


def test_a_newcomers_stated_input_counts_even_among_the_sizes_that_others_ran(owner, outsider):
    def run(gib):
        made = pipeline_run("model-training", samples=[gib * GIB] * 8, machines=4, random=Random(gib))
        return replace(made, run_id=str(gib))

    share_with_tool_names(owner, run(1), run(4), run(9))
    plan = plan_of(run(3))

    usual, doubled = (ask(outsider, with_metadata(plan, input_bytes=gib * GIB)) for gib in (24, 48))

    assert doubled.runtime_s.p50 / usual.runtime_s.p50 == pytest.approx(2, rel=0.25)


def test_one_more_sample_makes_no_task_quicker_or_smaller(owner):
    run = Pipeline(1).run()
    store(owner, run)

    answers = [ask(owner, with_metadata(plan_of(run), samples=count)) for count in range(1, SAMPLES + 3)]

    assert_never_less(list(map(figures, answers)))


def test_a_steep_slope_among_sizes_that_hardly_differ_is_not_carried_far(owner):
    """Each instance reads an index of 3 GiB beside its sample, and takes time for the sample alone."""
    samples = [GIB * (1 + number / 13) for number in range(40)]
    measured = Measured(runtime_s=[100 * size / GIB for size in samples])
    task = Task("ALIGN", instances=40, input_bytes=[3 * GIB + size for size in samples], measured=measured)
    run = Workflow(engine="nextflow", runtime_s=400, metadata={"input_bytes": 60 * GIB}, tasks=[task])
    store(owner, run)

    (answer,) = ask(owner, with_metadata(plan_of(run), input_bytes=50 * 60 * GIB)).tasks

    assert 50 * 250 / 2 < answer.runtime_s.p50 < 50 * 250 * 8


def test_a_tiny_input_does_not_put_a_newcomers_real_plan_on_a_test_runs_machine(person, outsider):
    pipeline = Pipeline(1)
    toy = with_metadata(toy_run(pipeline), input_bytes=GIB // 100, samples=2)
    share_with_tool_names(person("lab"), pipeline.run(1, size=0.2), pipeline.run(2))
    share_with_tool_names(person("class"), replace(toy, runtime_s=500 * toy.runtime_s))

    answers = [ask(outsider, pipeline.plan(size=size)) for size in (0.02, 0.1, 1)]

    assert_never_less(list(map(runtimes, answers)))


def gathering_run(samples, *, fixed_gib, share):
    """`merge` reads a reference and a share of the input, and takes a minute for each GiB."""
    read = fixed_gib + share * 10 * samples
    align = Task("align", instances=samples, measured=Measured(runtime_s=[600] * samples))
    merge = Task("merge", ["align"], input_bytes=[read * GIB], measured=Measured(runtime_s=[60 * read]))
    metadata = {"input_bytes": 10 * samples * GIB, "samples": samples}
    return Workflow(engine="nextflow", run_id=str(samples), metadata=metadata, tasks=[align, merge])


@pytest.mark.parametrize(
    ("sizes", "fixed_gib", "share", "minutes"),
    [
        ([16], 0, 1, 40),
        ([16, 8], 0, 0.5, 20),
        ([16, 8], 30, 0.5, 50),
        ([16, 8], 30, 0, 30),
        ([16], 30, 0, 30),
    ],
)
def test_fewer_samples_shorten_a_task_that_gathers_as_far_as_it_reads_them(
    owner, sizes, fixed_gib, share, minutes
):
    runs = [gathering_run(samples, fixed_gib=fixed_gib, share=share) for samples in sizes]
    store(owner, *runs)

    merge = ask(owner, with_metadata(plan_of(runs[0]), samples=4)).tasks[1]

    assert merge.runtime_s.p50 / 60 == pytest.approx(minutes, rel=0.2)
