import pytest

from tests.formats.engine_files import nextflow_dot, nextflow_report, nextflow_row, nextflow_trace, read_files
from tracehub.workflow.types import Requested

ROWS = [nextflow_row(1, "A (x)"), nextflow_row(2, "B (x)")]
LATER_ROWS = [row | {"hash": f"ff/00000{row['task_id']}"} for row in ROWS]
SCRIPT = """sed 's/a\\'/b/' "], "summary": </script>\n"""
REPORTED = [row | {"cpus": 2, "memory": 8000, "time": 60_000, "script": SCRIPT} for row in ROWS]


def test_a_report_alone_is_a_run_however_large_its_libraries():
    read = read_files({"report.html": nextflow_report(REPORTED, libraries="var a=[{}];" * 350_000)})
    assert read.tasks["B"].requested == Requested(2, 8000, 60)
    assert read.tasks["B"].measured.cpu_mean_cores == [1.505]


def test_the_trace_the_report_and_both_together_are_one_run():
    trace, report = {"t.txt": nextflow_trace(ROWS[::-1])}, {"r.html": nextflow_report(REPORTED)}
    assert len({read_files(files).workflow.run_id for files in (trace, report, trace | report)}) == 1
    assert read_files(trace | report).workflow == read_files(report).workflow


def test_what_only_the_trace_has_survives_the_report():
    trace = nextflow_trace([row | {"input_size": 5, "memory_adapted": 3000} for row in ROWS])
    task = read_files({"trace.txt": trace, "report.html": nextflow_report(REPORTED)}).tasks["A"]
    assert (task.input_bytes, task.measured.memory_granted, task.requested.memory) == ([5], [3000], 8000)


@pytest.mark.parametrize(
    ("first", "second"),
    [("{}_2024-01-01_10-00-00.x", "{}_2024-01-02_10-00-00.x"), ("{}.x.1", "{}.x"), ("one/{}", "two/{}")],
)
def test_runs_are_paired_by_timestamp_rotation_or_folder(first, second):
    read = read_files(
        {
            first.format("trace"): nextflow_trace(ROWS),
            second.format("trace"): nextflow_trace(LATER_ROWS),
            second.format("dag"): nextflow_dot("B", "A"),
            first.format("dag"): nextflow_dot("A", "B"),
            second.format("report"): nextflow_report(LATER_ROWS, "unsuccessfully"),
        }
    )
    seen = [(workflow.status, workflow.tasks[0].parents) for workflow in read.workflows]
    assert seen == [("succeeded", []), ("failed", ["B"])]


def test_a_report_goes_by_its_tasks_where_rotation_has_put_the_names_out_of_step():
    files = {"trace.txt": nextflow_trace(LATER_ROWS), "trace.txt.1": nextflow_trace(ROWS)}
    later, earlier = read_files(files | {"report.html": nextflow_report(REPORTED)}).workflows
    assert (later.tasks[0].requested, earlier.tasks[0].requested.cpu_cores) == (None, 2)


def test_a_run_that_never_reached_shutdown_teaches_no_runtime():
    cut = nextflow_trace([LATER_ROWS[0], nextflow_row(5, "A (y)")])
    files = {"trace.txt": nextflow_trace(ROWS), "dag.dot": nextflow_dot("A", "B"), "trace.txt.1": cut}
    whole, stopped = read_files(files).workflows
    assert (whole.runtime_s, stopped.runtime_s, stopped.status) == (15, None, "failed")


def test_files_without_tasks_are_skipped_with_the_reason():
    header = nextflow_trace(ROWS).splitlines()[0]
    read = read_files(
        {"a/trace.txt": header, "b/report.html": nextflow_report(None), "c/timeline.html": "<html>"}
    )
    assert not read.workflows
    assert all(reason in read.said("skipped") for reason in ("no rows", "report.maxTasks", "no measurements"))


def test_a_report_without_its_table_still_says_how_the_run_ended():
    files = {"trace.txt": nextflow_trace(ROWS), "report.html": nextflow_report(None, "unsuccessfully")}
    assert read_files(files).workflow.status == "failed"


@pytest.mark.parametrize(
    "damage", [lambda text: text[:-150], lambda text: text.replace('"exit"', "[" * 50_000)]
)
def test_a_damaged_report_does_not_lose_its_trace(damage):
    read = read_files({"trace.txt": nextflow_trace(ROWS), "report.html": damage(nextflow_report(REPORTED))})
    assert list(read.tasks) == ["A", "B"]
    assert "report.html" in read.said("unreadable")


def test_a_stub_run_is_skipped_with_its_trace():
    command = '<pre class="nfcommand"><code>nextflow run main.nf -stub-run</code></pre>'
    read = read_files({"trace.txt": nextflow_trace(ROWS), "report.html": nextflow_report(ROWS) + command})
    assert not read.workflows
    assert "stubs" in read.said("skipped")


def test_a_run_that_ignored_errors_has_succeeded():
    rows = [ROWS[0], ROWS[1] | {"status": "FAILED", "exit": 1}]
    report = nextflow_report(None).replace("ly!", "ly. One or more tasks reported an error condition.")
    assert (
        read_files({"trace.txt": nextflow_trace(rows), "report.html": report}).workflow.status == "succeeded"
    )
