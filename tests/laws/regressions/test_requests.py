"""Cuts that would have killed a run, and figures with nothing behind them: laws 4 to 8."""

import pytest
from msgspec.structs import replace

from tests.laws.checks import (
    ask,
    assert_all_kept,
    assert_nothing_lowered,
    assert_survives,
    figures,
    publish_snapshot,
    share_with_tool_names,
    store,
)
from tests.laws.pipelines import (
    GENEROUS,
    GIB,
    HOUR,
    MIB,
    Pipeline,
    as_dag_file,
    job,
    peaks,
    plan_of,
    toy_run,
    with_metadata,
    with_tasks,
    without_sizes,
)
from tracehub.client.reading import Reading
from tracehub.demo.run import RECORDED
from tracehub.demo.simulator import simulate
from tracehub.workflow.types import Requested


def test_strangers_small_jobs_with_the_same_round_request_cut_nothing(owner, person):
    for name in ("pack", "checksum", "plot"):
        store(person(name), job(name, seconds=400, peak=GIB))
    plan = plan_of(job("assemble", seconds=1, peak=1))

    assert_all_kept(plan, ask(owner, plan))


def test_a_centres_two_users_of_one_script_name_do_not_size_each_other(owner):
    asked = Requested(cpu_cores=32, memory=400 * GIB, runtime_s=48 * HOUR)
    large = job("run.sh", seconds=39 * HOUR, peak=290 * GIB, cores=29, requested=asked, job_key="large")
    small = [job("run.sh", 1 + n, seconds=300, peak=500 * MIB, job_key="small") for n in range(300)]
    store(owner, large, *small)

    assert_survives(large, ask(owner, plan_of(large)))
    assert ask(owner, plan_of(small[0])).tasks[0].memory.recommended < 2 * GIB


@pytest.mark.parametrize("real_runs", [0, 1, 2])
def test_a_newcomers_dag_file_is_not_sized_by_strangers_test_runs(owner, person, real_runs):
    pipeline = Pipeline(1)
    for number in range(5):
        run = pipeline.run(number) if number < real_runs else toy_run(pipeline, number)
        share_with_tool_names(person(f"lab-{number}"), run)

    assert_survives(pipeline.run(6), ask(owner, as_dag_file(pipeline.plan())))


def test_a_run_on_the_test_profile_gives_no_config_that_kills_a_real_one(owner):
    run = toy_run(Pipeline(1))
    store(owner, run)

    for plan in (replace(plan_of(run), test_profile=True), as_dag_file(run), Pipeline(1).plan()):
        answer = ask(owner, plan)

        assert_nothing_lowered(plan, answer)
        assert answer.warnings


def test_a_rule_whose_request_grew_with_its_input_is_not_cut_to_the_old_need(owner):
    def rule(growth):
        asked = Requested(cpu_cores=1, memory=450 * MIB * growth)
        return replace(job("load", seconds=20, peak=100 * MIB * growth, requested=asked), engine="snakemake")

    store(owner, rule(1))

    assert ask(owner, plan_of(rule(20))).tasks[0].memory.recommended >= 2000 * MIB


def test_five_small_runs_do_not_hide_thirty_large_ones(owner):
    def run(number, size):
        return without_sizes(Pipeline(1, per_sample=97).run(number, samples=2, memory=size, time=size))

    store(owner, *(run(n, 1) for n in range(30)), *(run(30 + n, 0.01) for n in range(5)))

    answer = ask(owner, plan_of(run(40, 1)))

    assert_survives(run(29, 1), answer)
    assert all(task.memory.recommended < GENEROUS.memory for task in answer.tasks)


def test_dag_files_of_pipelines_that_nobody_ran_get_no_test_runs_time(owner, person):
    store(person("pool"), *(toy_run(Pipeline(10 + n, per_sample=2 + n)) for n in range(9)))
    publish_snapshot()

    for seed, length in ((1, 14), (2, 17), (3, 20), (4, 23)):
        assert figures(ask(owner, as_dag_file(Pipeline(seed, per_sample=length).plan()))) == {}


def test_a_task_without_evidence_has_no_time_and_no_class_on_the_demo(owner, outsider):
    store(owner, *simulate(300, 1), *Reading(sorted(RECORDED.glob("*.json*"))).workflows())
    publish_snapshot()
    plans = [Pipeline(1, per_sample=3, engine=engine).plan() for engine in ("snakemake", "nextflow")]

    for task in [task for plan in plans for task in ask(outsider, as_dag_file(plan)).tasks]:
        shown = task.runtime_s.p50, task.cpu.resource_class, task.memory.resource_class
        assert task.evidence or shown == (None, None, None)


def test_one_run_in_the_wrong_units_changes_few_classes(owner, person):
    pipelines = [Pipeline(seed, per_sample=8) for seed in range(3)]
    for number, contributor in enumerate([owner, person("second"), person("third")]):
        store(contributor, *(pipeline.run(number) for pipeline in pipelines))

    def classes():
        publish_snapshot()
        tasks = [task for pipeline in pipelines for task in ask(owner, pipeline.plan()).tasks]
        return [resource.resource_class for task in tasks for resource in (task.cpu, task.memory)]

    before = classes()
    wrong = with_tasks(Pipeline(9, per_sample=20).run(memory=1024), requested=None)
    for task in wrong.tasks:
        task.measured.cpu_mean_cores = [100 * cores for cores in task.measured.cpu_mean_cores]
    store(person("careless"), wrong)

    assert all(before)
    assert sum(was != now for was, now in zip(before, classes(), strict=True)) < 0.05 * len(before)


def test_a_fourth_account_does_not_overrule_three_that_agree(owner, person):
    pipeline = Pipeline(1)
    for number, factor in enumerate((1, 1, 1, 1000)):
        run = with_tasks(pipeline.run(number, memory=factor), requested=None)
        share_with_tool_names(person(f"lab-{number}"), run)

    for task in ask(owner, with_tasks(pipeline.plan(), requested=None)).tasks:
        assert 1 <= task.memory.recommended / peaks(pipeline.run(999))[task.id] <= 5


@pytest.mark.parametrize(
    ("key", "value"), [("input_bytes", 600 * GIB), ("samples", 96), ("machine_count", 16)]
)
def test_a_setting_that_an_own_run_never_had_changes_the_answer_or_is_named(owner, key, value):
    run = replace(without_sizes(Pipeline(1).run()), metadata={})
    store(owner, run)

    usual, changed = ask(owner, plan_of(run)), ask(owner, with_metadata(plan_of(run), **{key: value}))

    assert figures(changed) != figures(usual) or any(key in warning for warning in changed.warnings)


def test_more_machines_change_no_tasks_memory_though_larger_runs_had_more(owner):
    pipeline = Pipeline(1)
    store(owner, *(without_sizes(pipeline.run(n, size=n, machines=n)) for n in range(1, 7)))
    plans = [without_sizes(pipeline.plan(machines=count)) for count in (1, 1000)]

    few, many = (
        [(task.memory.expected, task.memory.recommended) for task in ask(owner, plan).tasks] for plan in plans
    )

    assert few == many


@pytest.mark.parametrize(("slowness", "is_said"), [(1, False), (2000, True)])
def test_a_figure_that_stops_short_of_a_lone_strangers_runs_says_so(owner, person, slowness, is_said):
    pipeline = Pipeline(1)
    share_with_tool_names(person("lab"), pipeline.run(time=slowness))

    answer = ask(owner, pipeline.plan())

    assert any("may be too low" in warning for warning in answer.warnings) == is_said


def test_a_newcomer_is_not_warned_of_sizes_that_a_reader_derived(owner):
    plan = replace(Pipeline(1).plan(), derived_keys=["input_bytes"])

    warnings = " ".join(ask(owner, plan).warnings)

    assert "samples was not used" in warnings
    assert "input_bytes" not in warnings.replace("give its input_bytes", "")
