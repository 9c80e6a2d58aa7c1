import csv
import gzip
from collections import defaultdict
from itertools import islice

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from tests.formats.inputs import BATCH_INSTANCE, BATCH_TASK, Results, read_content, read_files, tar_of
from tests.real_data import real_data
from tracehub.formats import grouping, read_paths
from tracehub.workflow.types import Measured, Requested, Task

HEADER = "task_name,instance_num,job_name,task_type,status,start_time,end_time,plan_cpu,plan_mem\n"


def test_a_job_is_gathered_from_rows_that_lie_apart():
    first, second = read_content(BATCH_TASK).workflows
    assert (first.run_id, second.run_id) == ("j_1", "j_2")
    assert (first.status, first.started_at, first.runtime_s) == ("succeeded", 1000, 40)
    assert (first.memory_unit, first.positional_ids) == ("machine_percent", True)
    assert first.tasks == [
        Task("M1", [], 2, requested=Requested(0.5, 0.2), start_offset_s=0, runtime_s=10),
        Task("R3_1_2_Stg9", ["M1", "M2_"], 1, requested=Requested(2), start_offset_s=10, runtime_s=30),
        Task("M2_", [], 1, requested=Requested(1, 0.25), start_offset_s=3, runtime_s=5),
    ]


@pytest.mark.parametrize(
    "files",
    [
        {"batch_instance.csv": BATCH_INSTANCE, "batch_task.csv": BATCH_TASK},
        {
            "batch_instance.tar.gz": tar_of({"batch_instance.csv": BATCH_INSTANCE}, "w:gz"),
            "batch_instance.csv": BATCH_INSTANCE,
            "batch_task.tar.gz": tar_of({"batch_task.csv": BATCH_TASK}, "w:gz"),
            "batch_task.csv": BATCH_TASK,
        },
    ],
    ids=["plain", "beside their archives"],
)
def test_instances_beside_the_tasks_become_attempts(files):
    first, _ = read_files(files).workflows
    assert first.tasks[0].measured == Measured(
        runtime_s=[2, 8, 7],
        cpu_mean_cores=[0.4, 0.45, 0.5],
        cpu_peak_cores=[0.6, 0.7, None],
        memory_mean=[0.1, None, 0.12],
        memory_peak=[0.15, None, 0.18],
        outcome=["failed", "succeeded", "succeeded"],
        instance=[0, 1, 0],
    )


def test_instances_alone_teach_usage_but_no_runtime():
    results = read_content(BATCH_INSTANCE)
    assert [(run.runtime_s, run.tasks[0].instances) for run in results.workflows] == [(None, 2), (None, 1)]
    assert "put batch_task beside it" in results.notes


@pytest.mark.parametrize(
    ("state", "status"), [("Failed", "failed"), ("Running", "running"), ("Waiting", "running")]
)
def test_only_a_finished_job_has_a_runtime(state, status):
    workflow = read_content(f"M1,1,j,1,Terminated,5,9,50,1\nR2_1,1,j,1,{state},9,0,50,1\n").only
    assert (workflow.status, workflow.runtime_s) == (status, None)
    assert [task.runtime_s for task in workflow.tasks] == [4, None]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("R2_1,1,j_3,1,Terminated,5,9,50,1", "unknown parent"),
        ("R2_2,1,j_3,1,Terminated,5,9,50,1", "cycle"),
        ("M1,1,j_3,1,Terminated,9,5,50,1", "negative"),
        ("M1,1,j_3,1,Terminated,5,9,nan,1", "finite"),
        ("M1,1,j_3,1,Terminated,5,", "too few"),
    ],
)
def test_a_bad_job_costs_no_other(row, cause):
    results = read_content(BATCH_TASK + row)
    assert results.run_ids == ["j_1", "j_2"]
    assert (results.fault.kind, results.fault.run_id, results.fault.place[:6]) == ("invalid", "j_3", "line 5")
    assert cause in results.fault.cause


def test_the_job_at_a_cut_is_not_passed_off_as_whole():
    results = read_content(gzip.compress(BATCH_TASK.encode())[:-6])
    assert results.run_ids == ["j_2"]
    assert [fault.kind for fault in results.faults] == ["invalid", "unreadable"]


@pytest.mark.parametrize(
    "saved",
    [
        "Jobs of Monday\n\n" + BATCH_TASK + ",,,,,,,,\n",
        BATCH_TASK.replace(",", ";").replace(".", ","),
        BATCH_TASK.replace(",", ";").replace(";100", ";1.00").replace(";1.00;", ";100;"),
        "".join(
            "\t".join(line.split(",")[::-1]) + "\n" for line in (HEADER.upper() + BATCH_TASK).splitlines()
        ),
        "".join('"' + line.replace(",", '","') + '"\n' for line in BATCH_TASK.splitlines()),
    ],
    ids=["title", "decimal comma", "thousands", "reordered under a header", "quoted"],
)
def test_a_table_as_a_spreadsheet_saves_it_gives_the_same_jobs(saved):
    results = read_content(saved)
    assert (results.workflows, results.faults) == (read_content(BATCH_TASK).workflows, [])


@settings(max_examples=15)
@given(keys=st.lists(st.integers(0, 30), max_size=80))
def test_gathering_through_temporary_files_keeps_the_order(keys):
    pieces = [(str(key), str(position).encode()) for position, key in enumerate(keys)]
    expected = defaultdict(list)
    for key, piece in pieces:
        expected[key].append(piece)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(grouping, "MEMORY_BYTES", 1000)
        patch.setattr(grouping, "_BLOCK_BYTES", 300)
        assert list(grouping.gather(pieces, largest=10**6)) == list(expected.values())


def test_a_key_that_outgrows_its_limit_is_marked_and_not_kept(monkeypatch):
    monkeypatch.setattr(grouping, "MEMORY_BYTES", 1000)
    large, small = grouping.gather([("a", b"x" * 100)] * 50 + [("b", b"y")], largest=2000)
    assert (b"" in large, len(large) < 10, small) == (True, True, [b"y"])


def test_published_jobs_agree_with_their_rows():
    path = real_data("alibaba-week/test/batch_task.csv.gz")
    jobs = defaultdict(list)
    for row in csv.reader(gzip.decompress(path.read_bytes()).decode().splitlines()):
        jobs[row[2]].append(row)
    results = Results(read_paths([path]))
    assert [item.run_id for item in results.items if item.run_id] == list(jobs)
    assert len(results.faults) < 10
    for workflow in results.workflows:
        rows = jobs[workflow.run_id]
        assert [task.id for task in workflow.tasks] == [row[0] for row in rows]
        parents = [{part for part in row[0].split("_")[1:] if part.isdigit()} for row in rows]
        assert [{name[1:].split("_")[0] for name in task.parents} for task in workflow.tasks] == parents
        span = max(int(row[6]) for row in rows) - min(int(row[5]) for row in rows)
        assert workflow.runtime_s == (span if all(row[4] == "Terminated" for row in rows) else None)


def test_tables_give_the_same_tasks_as_the_published_native_form():
    published = list(islice(read_paths([real_data("alibaba-hour/test.jsonl.gz")]), 100))
    tasks, instances = [], []
    for job in published:
        for task in job.tasks:
            cpu, memory, used = round(task.requested.cpu_cores * 100), task.requested.memory, task.measured
            tasks.append(
                f"{task.id},{task.instances},{job.run_id},1,Terminated,1,{1 + task.runtime_s},{cpu},{memory}"
            )
            for number, seconds in enumerate(used.runtime_s):
                cores, percent = used.cpu_mean_cores[number], used.memory_mean[number]
                usage = (
                    f"{'' if cores is None else round(cores * 100)},,{-1 if percent is None else percent},"
                )
                instances.append(
                    f"i{number},{task.id},{job.run_id},1,Terminated,1,{1 + seconds},m,1,1,{usage}"
                )
    read = read_files({"tasks": "\n".join(tasks), "instances": "\n".join(instances)}).workflows
    assert [
        [replace(task, start_offset_s=None, parents=sorted(task.parents)) for task in job.tasks]
        for job in read
    ] == [job.tasks for job in published]


def test_published_instance_rows_with_a_header_and_an_index_convert():
    path = real_data("alibaba-instance-rows/instance100.csv")
    rows = list(csv.DictReader(path.read_text().splitlines()))
    (task,) = Results(read_paths([path])).only.tasks
    assert task.measured.runtime_s == [int(row["end_time"]) - int(row["start_time"]) for row in rows]
    assert task.measured.cpu_peak_cores == [float(row["cpu_max"]) / 100 for row in rows]
