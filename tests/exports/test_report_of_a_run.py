import csv
import io

import pytest

from tracehub.exports.critical_path import critical_path
from tracehub.exports.report import Sizes, build_report
from tracehub.exports.spreadsheet import to_csv
from tracehub.workflow.estimate import Estimate, ResourceEstimate, TaskEstimate, TimeEstimate
from tracehub.workflow.types import Measured, Requested, Task, Workflow
from tracehub.workflow.units import GIB

ALIGN = Task(
    "align",
    instances=2,
    requested=Requested(8, 10 * GIB, 4 * 3600),
    measured=Measured(
        instance=[0, 1, 1],
        outcome=["succeeded", "out_of_memory", "succeeded"],
        runtime_s=[3600, 1800, 7200],
        cpu_mean_cores=[2, None, 5],
        memory_peak=[4 * GIB, None, 12 * GIB],
        memory_granted=[10 * GIB, 10 * GIB, 20 * GIB],
    ),
)


def test_waste_is_what_was_granted_and_not_used_and_all_of_a_killed_attempt():
    estimate = Estimate(tasks=[TaskEstimate("align", memory=ResourceEstimate(recommended=13 * GIB))])
    report = build_report(Workflow(tasks=[ALIGN]), estimate)
    [task] = report.tasks
    assert (task.memory, task.cpu, task.killed) == (Sizes(10 * GIB, 12 * GIB, 13 * GIB), Sizes(8, 4, None), 1)
    assert (report.requested_gib_hours, report.wasted_gib_hours) == (10 + 5 + 40, 6 + 5 + 16)
    assert (report.requested_core_hours, report.wasted_core_hours) == (8 + 4 + 16, 6 + 4 + 6)


def advised(task, warnings=(), **memory):
    estimate = Estimate(
        tasks=[TaskEstimate(task.id, memory=ResourceEstimate(**memory))], warnings=list(warnings)
    )
    return build_report(Workflow(tasks=[task]), estimate)


@pytest.mark.parametrize(
    ("measured", "shown", "kept"),
    [
        (Measured(memory_peak=[66 * GIB]), 72 * GIB, True),
        (Measured(memory_peak=[80 * GIB], memory_granted=[144 * GIB]), None, False),
        (Measured(outcome=["out_of_memory"]), None, False),
        (Measured(memory_peak=[GIB] * 99 + [3 * GIB]), 3 * GIB, False),
    ],
)
def test_no_advice_is_below_what_the_run_itself_needed(measured, shown, kept):
    report = advised(
        Task("index", requested=Requested(memory=72 * GIB), measured=measured), recommended=2 * GIB
    )
    assert (report.tasks[0].memory.recommended, report.tasks[0].memory.kept) == (shown, kept)
    assert bool(report.warnings) == (shown != 3 * GIB)


def test_a_kept_request_is_shown_as_kept_with_the_estimate_s_warnings():
    task = Task("index", requested=Requested(memory=72 * GIB), measured=Measured(memory_peak=[GIB]))
    report = advised(task, ["Only a test run is known."], recommended=72 * GIB, kept=True)
    assert report.warnings == ["Only a test run is known."]
    assert next(csv.DictReader(io.StringIO(to_csv([report]))))["kept"] == "memory"


def test_gpu_hours_count_every_attempt():
    train = Task("train", instances=2, requested=Requested(gpus=4), measured=Measured(runtime_s=[1800, 3600]))
    report = build_report(Workflow(tasks=[train, ALIGN]), None)
    assert [report.gpu_hours, *(task.gpu_hours for task in report.tasks)] == [6, 6, None]
    assert build_report(Workflow(tasks=[ALIGN]), None).gpu_hours is None


def test_waste_that_cannot_be_known_is_not_zero():
    unrequested = Task("sort", measured=Measured(runtime_s=[60], memory_peak=[GIB]))
    report = build_report(Workflow(tasks=[unrequested, Task("planned")]), None)
    assert report.wasted_gib_hours is report.wasted_core_hours is report.tasks[1].runtime_s.used is None
    assert build_report(Workflow(tasks=[ALIGN], memory_unit="machine_percent"), None).wasted_gib_hours is None


def test_the_critical_path_adds_up_times_where_starts_are_unknown():
    tasks = [
        Task("a", runtime_s=5),
        Task("b", ["a"], runtime_s=5),
        Task("c", runtime_s=8),
        Task("d", ["b", "c"], runtime_s=1),
    ]
    assert build_report(Workflow(tasks=tasks), None).critical_path == ["a", "b", "d"]
    assert critical_path(Workflow(tasks=tasks, edges_known=False)) == []


def test_the_critical_path_follows_end_times_where_spans_include_waiting():
    spans = {
        "a": ([], 50),
        "b": (["a"], 60),
        "c": ([], 90),
        "skipped": (["c"], None),
        "d": (["b", "skipped"], 100),
    }
    tasks = [Task(name, parents, start_offset_s=0, runtime_s=span) for name, (parents, span) in spans.items()]
    assert build_report(Workflow(tasks=tasks), None).critical_path == ["c", "d"]


@pytest.mark.parametrize(
    ("seconds", "peak", "expected"),
    [
        (130, 1.5, []),
        (600, 1, ["took 10m, against the usual 1m 40s"]),
        (20, 4, ["took 20s, against the usual 1m 40s", "used 4 GiB, against the usual 1 GiB"]),
    ],
)
def test_only_a_clear_departure_from_history_is_unusual(seconds, peak, expected):
    trace = Workflow(tasks=[Task("sort", measured=Measured(runtime_s=[seconds], memory_peak=[peak * GIB]))])
    usual = TaskEstimate("sort", runtime_s=TimeEstimate(90, 100, 120), memory=ResourceEstimate(expected=GIB))
    assert [
        found.text for found in build_report(trace, Estimate(novel=False, tasks=[usual])).unusual
    ] == expected
    assert build_report(trace, Estimate(novel=True, tasks=[usual])).unusual == []


def test_a_csv_holds_plain_numbers_and_no_formula():
    names = ["=1+1", "+1", "-1", "@SUM(A1)", "  =1", "a;=1", 'b,"c"']
    text = to_csv([build_report(Workflow(run_id="=run", tasks=[ALIGN, *map(Task, names)]), None)])
    align, *others = csv.DictReader(io.StringIO(text))
    assert (align["run_id"], align["wasted_gib_hours"], align["recommended_memory"]) == ("'=run", "27", "")
    assert [row["task"] for row in others] == [*(f"'{name}" for name in names[:5]), *names[5:]]
    assert '"a;=1"' in text


def test_the_peak_of_one_process_is_not_taken_for_that_of_a_slurm_job_of_several():
    job = Task(
        "solve", requested=Requested(memory=8 * GIB), measured=Measured(runtime_s=[3600], memory_peak=[GIB])
    )
    alone, several = (
        build_report(Workflow(engine="slurm", tasks=[job], metadata=metadata), None)
        for metadata in ({}, {"process_count": 8})
    )
    assert (alone.tasks[0].memory.used, alone.wasted_gib_hours) == (GIB, 7)
    assert (several.tasks[0].memory.used, several.wasted_gib_hours) == (None, None)


def test_findings_need_no_history_and_the_costliest_comes_first():
    late = Task("merge", measured=Measured(runtime_s=[7200], outcome=["timeout"]))
    report = build_report(Workflow(tasks=[ALIGN, late]), None)
    assert [(each.task_id, each.text) for each in report.findings] == [
        ("merge", "ran out of time"),
        ("align", "ran out of memory in 1 of 3 attempts"),
    ]
    assert report.regressions is None
