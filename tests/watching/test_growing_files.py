import gzip
import os
import time

import pytest
import zstandard
from hypothesis import given
from hypothesis import strategies as st

from tests.formats import inputs
from tests.formats.engine_files import (
    nextflow_dot,
    nextflow_report,
    nextflow_row,
    nextflow_trace,
    read_folder,
    snakemake_job,
    snakemake_log,
)
from tests.watching.runs import rows_of, until
from tracehub.formats.errors import UnreadableFile
from tracehub.formats.following.finding import find_run
from tracehub.formats.following.growing import GrowingFile, Replaced
from tracehub.workflow.checks import check
from tracehub.workflow.progress import progress_of

LINES = b"".join(b"line %d \xc3\xa9\n" % number for number in range(300))
LOG = ".snakemake/log/2023-11-14T230000.000001.snakemake.log"


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        file.write(text)
    return path


def counts(follower):
    follower.read()
    check(run := follower.summary())
    return {task.id: (task.progress.done, task.instances) for task in run.tasks if task.progress}


@pytest.mark.parametrize("packed", [bytes, gzip.compress, zstandard.compress])
@given(cuts=st.lists(st.floats(0, 1), max_size=6))
def test_each_line_comes_once_and_whole_wherever_the_writer_pauses(tmp_path_factory, packed, cuts):
    content, path = packed(LINES[:999]) + packed(LINES[999:]), tmp_path_factory.mktemp("growing") / "file"
    file, chunks = GrowingFile(path), []
    for cut in [*sorted(cuts), 1]:
        path.write_bytes(content[: round(cut * len(content))])
        chunks += file.appended()
    assert b"".join(chunks) == LINES
    assert all(chunk.endswith(b"\n") for chunk in chunks)


@pytest.mark.parametrize("other", [b"short\n", LINES.upper() * 2])
def test_a_file_that_was_written_anew_is_another_runs(tmp_path, other):
    (path := tmp_path / "file").write_bytes(LINES)
    list((file := GrowingFile(path)).appended())
    path.write_bytes(other)
    with pytest.raises(Replaced):
        list(file.appended())


def test_what_was_read_is_not_read_again(tmp_path):
    rows = rows_of(1)
    half, whole = until(rows, 0.5)[0], until(rows, 1)[0]
    follower = find_run(path := write(tmp_path / "trace.txt", half))
    follower.read()
    path.write_text("#" * (len(half) - 100) + whole[len(half) - 100 :])
    assert counts(follower)["P:TRIM"] == (12, 12)
    assert counts(follower)["P:SUMMARY"] == (1, 1)


def test_a_few_attempts_stand_for_a_long_trace_whose_counts_are_those_of_the_reader(tmp_path):
    rows = rows_of(1, samples=200)
    rows[150]["peak_rss"] = 2**33 - 1
    rows.insert(170, rows[170] | {"status": "FAILED", "exit": 137, "hash": "ff/ffffff", "task_id": 999})
    text = nextflow_trace(rows[:450])
    follower = find_run(path := write(tmp_path / "trace.txt", text[:5000]))
    follower.read()
    write(path, text[5000:])
    follower.read()
    summary, whole = follower.summary(), read_folder(path).workflow
    assert [task.progress for task in summary.tasks] == list(map(progress_of, whole.tasks))
    assert summary.run_id == whole.run_id
    assert summary.tasks[0].measured.attempts < 30
    assert 2**33 - 1 in summary.tasks[0].measured.memory_peak


def test_of_a_folders_runs_the_one_written_last_is_followed(tmp_path):
    assert find_run(tmp_path) is None
    os.utime(write(tmp_path / "results/pipeline_info/trace_1.txt", until(rows_of(1), 1)[0]), (0, 0))
    newest = write(tmp_path / "results/pipeline_info/trace_2.txt", until(rows_of(2), 0.3)[0])
    write(tmp_path / "samples.csv", "sample,file\na,b\n")
    assert find_run(tmp_path).path == newest
    with pytest.raises(UnreadableFile, match="no Nextflow trace"):
        find_run(tmp_path / "samples.csv")


def test_a_nextflow_run_ends_with_its_own_report_and_not_with_an_earlier_runs(tmp_path):
    rows = rows_of(2)
    follower = find_run(write(tmp_path / "trace.txt", until(rows, 1)[0]))
    write(tmp_path / "report_1.html", nextflow_report(rows_of(1)))
    follower.read()
    assert follower.ending(has_nothing_left=None) is None
    write(tmp_path / "report_2.html", nextflow_report(rows, ending="unsuccessfully"))
    assert follower.read()
    assert follower.ending(has_nothing_left=None) == "failed"


def test_a_previews_dag_lists_the_tasks_to_come_and_ends_nothing(tmp_path):
    os.utime(write(tmp_path / "dag.dot", nextflow_dot("A", "B", "C")), (0, 0))
    follower = find_run(
        write(tmp_path / "trace.txt", nextflow_trace([nextflow_row(1, "A"), nextflow_row(2, "B")]))
    )
    follower.read()
    assert [(task.id, task.parents) for task in follower.summary().tasks][-1] == ("C", ["B"])
    assert follower.ending(has_nothing_left=None) is None


def test_a_snakemake_log_shows_what_runs_and_a_dry_run_what_follows(tmp_path):
    jobs = [
        snakemake_job(1, "align", 0, 10, output="a"),
        snakemake_job(2, "align", 10, output="b"),
        snakemake_job(0, "gather", 20, 25, input="a, b", threads=4),
    ]
    planned = {"align": 2, "gather": 1}
    dry = [job.partition("\n\n")[0] + "\n\n" for job in jobs]
    write(tmp_path / "plan.txt", snakemake_log(planned, *dry, opening="", ending="This was a dry-run\n"))
    log = write(tmp_path / LOG, snakemake_log(planned, *jobs[:2], ending=""))
    follower = find_run(tmp_path)
    assert counts(follower) == {"align": (1, 2), "gather": (0, 1)}
    align, gather = follower.summary().tasks
    assert (align.progress.running, gather.parents, gather.requested.cpu_cores) == (1, ["align"], 4)
    assert follower.ending(has_nothing_left=None) is None
    assert read_folder(tmp_path).tasks["align"].progress.done == 1
    write(log, f"Finished job 2.\n{jobs[2]}3 of 3 steps (100%) done\nComplete log: somewhere\n")
    assert counts(follower) == {"align": (2, 2), "gather": (1, 1)}
    assert follower.ending(has_nothing_left=None) == "succeeded"


@pytest.mark.parametrize("is_rolled", [False, True])
def test_a_spark_log_is_followed_through_its_parts_and_its_renaming(tmp_path, is_rolled):
    first, second = inputs.stage(0, tasks=40), inputs.stage(1, [0], tasks=2)
    runs = [
        *inputs.stage_run(first, [inputs.task_end(0, index) for index in range(40)]),
        *inputs.stage_run(second),
    ]
    lines = (
        inputs.json_lines(inputs.spark_application(inputs.spark_job(0, [first, second], runs)))
        .encode()
        .splitlines(True)
    )
    cut = [at for at, line in enumerate(lines) if b"TaskEnd" in line][30]
    path = tmp_path / ("events_1_app.zstd" if is_rolled else "app.zstd.inprogress")
    path.write_bytes(zstandard.compress(b"".join(lines[:cut])))
    follower = find_run(tmp_path)
    assert counts(follower) == {"stage 0": (30, 40), "stage 1": (0, 2)}
    with (tmp_path / "events_2_app.zstd" if is_rolled else path.rename(tmp_path / "app.zstd")).open(
        "ab"
    ) as file:
        file.write(zstandard.compress(b"".join(lines[cut:])))
    follower.read()
    assert follower.ending(has_nothing_left=None) == "succeeded"
    assert read_folder(*follower.records).workflow.status == "succeeded"


def test_a_silent_trace_has_ended_only_if_it_looks_whole(tmp_path):
    rows = rows_of(1)
    traces = {
        "whole": nextflow_trace(rows),
        "first task": nextflow_trace(rows[:1]),
        "running row": nextflow_trace([*rows, nextflow_row(38, "P:LAST", status="RUNNING")]),
    }
    endings = []
    for name, text in traces.items():
        os.utime(path := write(tmp_path / name, text), (time.time() - 7200,) * 2)
        (follower := find_run(path)).read()
        endings.append(follower.ending(has_nothing_left=None))
    assert endings == ["succeeded", None, None]
