import random

import pytest
from msgspec.structs import replace

from tests.laws.checks import ROUNDING, ask, assert_never_less, figures, longest_chain, runtimes
from tests.laws.pipelines import GIB, SAMPLES, Pipeline, with_metadata, with_tasks


def ladder(seed, low, high, count=8):
    draw = random.Random(seed)
    return sorted([low, 1, high, *(low * (high / low) ** draw.random() for _ in range(count))])


def of_size(plan, factor):
    tasks = [
        task if "REFERENCE" in task.id else replace(task, input_bytes=[factor * n for n in task.input_bytes])
        for task in plan.tasks
    ]
    return with_metadata(replace(plan, tasks=tasks), input_bytes=factor * plan.metadata["input_bytes"])


def of_samples(plan, times):
    tasks = [
        replace(task, instances=times * SAMPLES) if task.instances == SAMPLES else task for task in plan.tasks
    ]
    return with_tasks(replace(plan, tasks=tasks), input_bytes=None)


@pytest.mark.parametrize("tasks_list_inputs", [True, False])
def test_more_input_never_gives_less_time_or_memory(asker, pipeline, tasks_list_inputs):
    plans = [of_size(pipeline.plan(), factor) for factor in ladder(1, 0.01, 1000)]
    answers = [
        ask(asker.person, plan if tasks_list_inputs else with_tasks(plan, input_bytes=None)) for plan in plans
    ]

    assert_never_less([figures(answer) for answer in answers])
    if asker.own_runs:
        assert answers[-1].runtime_s.p50 > 5 * answers[0].runtime_s.p50


def test_more_input_never_gives_less_for_a_pipeline_that_nobody_ran(asker):
    plan = Pipeline(2, per_sample=3).plan(samples=3)

    assert_never_less([figures(ask(asker.person, of_size(plan, factor))) for factor in ladder(2, 0.01, 1000)])


def test_input_beyond_the_runs_never_lowers_a_recommendation(asker, pipeline):
    answers = [ask(asker.person, of_size(pipeline.plan(), factor)) for factor in ladder(3, 1, 1000)]

    assert_never_less([{task.id: task.memory.recommended for task in each.tasks} for each in answers])
    assert_never_less([{task.id: task.runtime_s.recommended for task in each.tasks} for each in answers])


@pytest.mark.parametrize("metadata_follows", [True, False])
def test_more_samples_never_give_less_time_or_memory(asker, pipeline, metadata_follows):
    usual = with_metadata(
        pipeline.plan(), input_bytes=pipeline.run(10 * (asker.own_runs == 1)).metadata["input_bytes"]
    )
    answers = []
    for times in (1, 2, 3, 10, 50):
        grown = {"samples": times * SAMPLES, "input_bytes": times * usual.metadata["input_bytes"]}
        answers.append(
            ask(asker.person, with_metadata(of_samples(usual, times), **grown if metadata_follows else {}))
        )

    # Where only the model answers, another instance count makes another plan.
    matched = [each for each in answers if any(task.evidence not in (None, "model") for task in each.tasks)]
    assert_never_less([figures(answer) for answer in (answers if asker.own_runs else matched)])
    if asker.own_runs:
        assert answers[-1].runtime_s.p50 > 10 * answers[0].runtime_s.p50


@pytest.mark.parametrize(
    ("key", "amounts"),
    [
        ("machine_count", [1, 2, 3, 5, 16, 200, 1000]),
        ("cluster_cores", [8, 12, 16, 32, 100, 256, 10_000]),
        ("cluster_memory", [64 * GIB, 100 * GIB, 256 * GIB, 10_000 * GIB]),
    ],
)
def test_a_larger_cluster_never_gives_more_time(asker, pipeline, key, amounts):
    for plan in (Pipeline(2, per_sample=3).plan(samples=3), pipeline.plan()):
        answers = [ask(asker.person, with_metadata(plan, **{key: amount})) for amount in amounts]

        assert_never_less([runtimes(answer) for answer in reversed(answers)])
    if asker.own_runs and key != "cluster_memory":
        assert answers[0].runtime_s.p50 > 1.2 * answers[-1].runtime_s.p50


def test_no_runtime_is_below_the_longest_chain(asker, pipeline):
    draw = random.Random(4)
    for _ in range(12):
        settings = {"size": 10 ** draw.uniform(-2, 2), "samples": draw.choice([1, 3, 8, 30])}
        plan = draw.choice([pipeline, Pipeline(2)]).plan(machines=draw.choice([1, 2, 50, 1000]), **settings)
        answer = ask(asker.person, plan)

        assert not answer.runtime_s or answer.runtime_s.p50 >= ROUNDING * longest_chain(plan, answer), (
            settings
        )
