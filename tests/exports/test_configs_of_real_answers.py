"""From a run, through the estimator, to what its config and its report ask for."""

import re

import pytest
from msgspec.structs import replace

from tests.asking import answer, own
from tests.formats.engine_files import read_files
from tracehub import exports
from tracehub.exports.by_tool import merged
from tracehub.exports.report import build_report
from tracehub.workflow.estimate import ResourceEstimate, TaskEstimate
from tracehub.workflow.metadata import as_derived
from tracehub.workflow.types import Measured, Requested, Task, Workflow
from tracehub.workflow.units import GIB

HOUR = 3600


def run_of(engine, outcomes, peaks, grants, hours=1, **fields):
    measured = Measured(
        instance=[0] * len(peaks),
        outcome=outcomes,
        runtime_s=[hours * HOUR] * len(peaks),
        memory_peak=[peak and peak * GIB for peak in peaks],
        memory_granted=[grant * GIB for grant in grants],
    )
    task = Task("assemble", requested=Requested(4, grants[0] * GIB, 8 * HOUR), measured=measured)
    return Workflow(engine=engine, status="succeeded", started_at=1e9, tasks=[task], **fields)


def repeated(run, times):
    return own(*[replace(run, started_at=1e9 - day * 24 * HOUR) for day in range(times)])


def first_attempt(run, plan=None, caps=None, runs=1):
    pair = plan or run, answer(plan or run, repeated(run, runs))
    return exports.first_attempts(run.engine, [pair], caps or exports.Caps())["assemble"]


@pytest.mark.parametrize("engine", exports.engines_for(Workflow(tasks=[])))
def test_a_margin_does_not_raise_memory_above_the_grant_that_was_enough(engine):
    run = run_of(engine, ["out_of_memory", "succeeded"], [None, 68], [36, 72])
    assert first_attempt(run).memory == pytest.approx(72 * GIB, rel=1e-4)
    assert "It has always fitted in 72 GiB" in exports.render(engine, run, answer(run, own(run))).text
    assert first_attempt(run, caps=exports.Caps(memory=500 * GIB)).memory > 80 * GIB


@pytest.mark.parametrize("engine", ["nextflow", "slurm"])
def test_the_answer_asks_for_what_its_config_does_where_a_grant_bounds_both(engine):
    run = run_of(engine, ["out_of_memory", "succeeded"], [None, 68], [36, 72], hours=5)
    run.tasks[0].measured.cpu_mean_cores = [4.4, 4.4]
    run.tasks.append(replace(run.tasks[0], id="polish"))
    estimate = answer(run, own(run))
    task, first = estimate.tasks[0], first_attempt(run)
    assert Requested(task.cpu.recommended, task.memory.recommended, task.runtime_s.recommended) == first
    assert (first.cpu_cores, first.memory) == (4, 72 * GIB)
    assert task.runtime_s.p90 <= first.runtime_s
    assert any("ever granted" in warning for warning in estimate.warnings)
    assert first_attempt(run, caps=exports.Caps(cpu_cores=16)).cpu_cores == 5


@pytest.mark.parametrize("tasks", [1, 2])
@pytest.mark.parametrize(("runs", "is_bounded"), [(1, False), (40, True)])
def test_a_grant_bounds_a_limit_only_if_it_covers_the_p90_which_it_never_changes(tasks, runs, is_bounded):
    run = run_of("nextflow", ["succeeded"], [20], [36], hours=7)
    run.tasks += [replace(run.tasks[0], id="polish")] * (tasks - 1)
    roomy = replace(
        run, tasks=[replace(task, requested=Requested(4, 36 * GIB, 99 * HOUR)) for task in run.tasks]
    )

    estimate = answer(run, repeated(run, runs))

    time = estimate.tasks[0].runtime_s
    assert time.p90 == answer(roomy, repeated(roomy, runs)).tasks[0].runtime_s.p90
    assert time.p90 <= time.recommended == first_attempt(run, runs=runs).runtime_s
    assert (time.recommended == 8 * HOUR) == bool(time.unbounded) == is_bounded
    assert any("Check that it can be had" in each for each in estimate.warnings) != is_bounded


def test_one_block_for_two_tasks_covers_the_one_that_needs_more_than_was_granted():
    def sized(name, **memory):
        return Task(name), TaskEstimate(name, memory=ResourceEstimate(**memory))

    held_back = sized("a", recommended=72 * GIB, unbounded=80 * GIB)

    assert merged("tool", [held_back, sized("b", recommended=200 * GIB)])[1].memory.unbounded == 200 * GIB
    assert merged("tool", [sized("b", recommended=GIB), held_back])[1].memory.unbounded == 80 * GIB
    assert merged("tool", [held_back, sized("b")])[1].memory.unbounded is None


def test_a_kill_at_the_largest_grant_or_a_larger_input_raises_memory_above_it():
    assert first_attempt(run_of("nextflow", ["out_of_memory"], [None], [72])).memory > 72 * GIB
    run = run_of(
        "nextflow", ["out_of_memory", "succeeded"], [None, 68], [36, 72], metadata={"input_bytes": GIB}
    )
    assert first_attempt(run, replace(run, metadata={"input_bytes": 3 * GIB})).memory > 72 * GIB


@pytest.mark.parametrize(
    ("engine", "is_raised"), [("nextflow", False), ("snakemake", False), ("slurm", True)]
)
def test_a_margin_raises_a_time_limit_above_all_grants_only_where_it_cannot_wait_for_ever(engine, is_raised):
    run = run_of(engine, ["succeeded"], [1], [8], hours=7)
    limit = first_attempt(run, runs=40).runtime_s
    assert limit > 8 * HOUR if is_raised else limit == 8 * HOUR


def test_a_profile_from_slurms_own_figures_never_asks_slurm_for_more_than_it_granted():
    header = "JobID,JobName,RuleName,Elapsed,MaxRSS,RequestedMem_MB,MainJobID"
    run = read_files({"report.csv": f"{header}\n7.0,python,rule_sort,01:00:00,1G,8192,7\n"}).workflow
    [expression] = re.findall("mem_mb: .*", exports.render("snakemake", run, answer(run, own(run))).text)
    assert max(map(int, re.findall(r"\d+", expression))) == 8192


def test_the_report_asks_for_what_the_config_does():
    run = run_of("snakemake", ["succeeded"], [1], [8])
    estimate = answer(run, own(run))
    [task] = build_report(run, estimate).tasks
    assert task.memory.recommended == first_attempt(run).memory > estimate.tasks[0].memory.recommended


def test_the_report_keeps_the_request_of_a_process_whose_failure_was_ignored():
    run = run_of("nextflow", ["succeeded", "failed"], [1, 1], [8, 8])
    run.tasks[0].instances, run.tasks[0].measured.instance = 2, [0, 1]
    report = build_report(run, answer(run, own(run)))
    assert (report.tasks[0].memory.recommended, report.tasks[0].memory.kept) == (8 * GIB, True)
    assert not any("needed more" in warning for warning in report.warnings)


def test_only_a_machine_count_that_the_user_gave_is_said_to_be_unused():
    plan = Workflow(engine="slurm", status="planned", metadata={"machine_count": 1}, tasks=[Task("job")])
    assert any("machine_count" in warning for warning in answer(plan).warnings)
    assert not any("machine_count" in warning for warning in answer(as_derived(plan)).warnings)
