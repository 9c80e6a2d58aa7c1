import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.formats.engine_files import START_MS, nextflow_row, nextflow_trace, read_files
from tracehub.formats.nextflow import executions
from tracehub.workflow.types import Measured, Requested

GIB = 2**30
READABLE = (
    "task_id\thash\tname\tstatus\texit\tsubmit\tduration\trealtime\t%cpu\tpeak_rss\tmemory\ttime\tcpus\n"
    "1\taa/000001\tRNA:TRIM (liver)\tCOMPLETED\t0\t2023-11-14 22:13:20.000\t1m 5s\t1m\t229.3%\t1.5 GB\t6 GB\t4h\t2\n"
    "2\tbb/000002\tRNA:TRIM (lung)\tCOMPLETED\t0\t2023-11-14 22:13:21.500\t2.5s\t123ms\t-\t0\t6 GB\t4h\t2\n"
    "3\tcc/000003\tRNA:ALIGN\tCOMPLETED\t0\t2023-11-14 22:14:30.000\t1h 2m 3s\t1h 2m\t99.0%\t512 MB\t-\t-\t1\n"
)


def read_rows(*rows, separator="\t"):
    return read_files({"trace.txt": nextflow_trace(rows, separator)})


def test_readable_values_become_seconds_cores_and_bytes():
    read = read_files({"trace.txt": READABLE})
    trim, align = read.workflow.tasks
    assert (trim.id, trim.tool, trim.instances) == ("RNA:TRIM", "TRIM", 2)
    assert trim.requested == Requested(2, 6 * GIB, 4 * 3600)
    assert trim.measured == Measured(
        runtime_s=[60, 0.123],
        cpu_mean_cores=[2.293, None],
        memory_peak=[1.5 * GIB, None],
        memory_granted=[6 * GIB, 6 * GIB],
        outcome=["succeeded", "succeeded"],
        instance=[0, 1],
        execution_id=["RNA:TRIM/aa/000001", "RNA:TRIM/bb/000002"],
        cached=[False, False],
        start_offset_s=[5, 3.877],
    )
    assert (align.start_offset_s, align.runtime_s) == (73, 3720)
    assert (read.workflow.started_at, read.workflow.runtime_s) == (START_MS / 1000, 70 + 3723)
    assert (read.workflow.status, read.workflow.metadata) == ("succeeded", {"samples": 2})


def reordered(text):
    return "".join("\t".join(reversed(line.split("\t"))) + "\n" for line in text.splitlines())


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: text.replace("\t", ","),
        lambda text: text.replace("\t", ";").replace(".", ","),
        lambda text: text.replace("\t", ",").replace("229.3%", "229,3%"),
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: "Tuesday's run\n\n" + text.replace("\n", "\n\t\t\n") + "Total\n",
        lambda text: text[: text.index("\n")].upper().replace("_", " ") + text[text.index("\n") :],
        lambda text: "".join('"' + line.replace("\t", '","') + '"\n' for line in text.splitlines()),
        lambda text: text.replace("2023-11-14", "14.11.2023"),
        reordered,
    ],
)
def test_a_resaved_trace_gives_the_same_run(resave):
    resaved = read_files({"trace.txt": resave(READABLE)})
    assert resaved.workflow == read_files({"trace.txt": READABLE}).workflow
    assert not resaved.said("unreadable", "skipped")


@pytest.mark.parametrize("mark", [",", "."])
def test_a_mark_in_raw_milliseconds_groups_thousands(mark):
    read = read_rows(nextflow_row(1, "A", realtime=f"13{mark}000", peak_rss=f"4{mark}096"))
    assert (read.tasks["A"].measured.runtime_s, read.tasks["A"].measured.memory_peak) == ([13], [4096])


@given(
    tag=st.text("ab1 ,;\t()", min_size=1, max_size=12).map(lambda text: f"x{text}y".replace(" ", "_")),
    separator=st.sampled_from("\t,;"),
    script=st.sampled_from([None, "echo a,b;c", '\n  cut -f 1,2;\n\n\t"x" 7\t8\n  ']),
    script_first=st.booleans(),
)
def test_separators_in_tags_and_lines_in_scripts_shift_no_value(tag, separator, script, script_first):
    def row(number, tag):
        fields = nextflow_row(number, "")
        free = {"tag": tag, "name": f"A:B ({tag})"}
        if script:
            free = {"script": script} | free if script_first else free | {"script": script}
        start = {name: fields.pop(name) for name in ("task_id", "hash")}
        return start | free | {name: value for name, value in fields.items() if name != "name"}

    plain = read_rows(nextflow_row(1, "A:B (1)"), nextflow_row(2, "A:B (2)"))
    assert read_rows(row(1, tag), row(2, "plain"), separator=separator).workflow == plain.workflow


def test_a_retry_is_an_attempt_of_its_instance_and_the_request_is_the_first():
    task = read_rows(
        nextflow_row(1, "A (x)", status="FAILED", exit=137, attempt=1, memory=GIB, input_size=7),
        nextflow_row(2, "A (x)", attempt=1, memory=GIB, input_size=7),
        nextflow_row(3, "A (y)", attempt=1, memory=GIB, input_size=9),
        nextflow_row(4, "A (x)", attempt=2, memory=2 * GIB, input_size=7),
    ).tasks["A"]
    assert (task.instances, task.input_bytes, task.requested.memory) == (3, [7, 7, 9], GIB)
    assert task.measured.instance == [0, 1, 2, 0]
    assert task.measured.memory_granted == [GIB, GIB, GIB, 2 * GIB]


@pytest.mark.parametrize(
    ("fields", "outcome"),
    [
        ({"exit": 137}, "out_of_memory"),
        ({"exit": 0, "memory": 1000, "peak_rss": 980}, "out_of_memory"),
        ({"exit": 0, "memory": 9000, "memory_adapted": 1000, "peak_rss": 980}, "out_of_memory"),
        ({"exit": 1, "memory": 1000, "peak_rss": 500}, "failed"),
        ({"exit": 140}, "timeout"),
        ({"exit": 137, "time": 4000}, "timeout"),
        ({"exit": 143, "time": 3_600_000}, "failed"),
        ({"exit": 137, "status": "ABORTED"}, "failed"),
    ],
)
def test_a_failure_says_which_limit_it_met(fields, outcome):
    read = read_rows(nextflow_row(1, "A", **{"status": "FAILED"} | fields))
    assert (read.tasks["A"].measured.outcome, read.workflow.status) == ([outcome], "failed")


def test_a_failure_that_was_retried_or_ignored_does_not_fail_the_run():
    retried = [nextflow_row(1, "A (x)", status="FAILED", exit=1), nextflow_row(2, "A (x)")]
    ignored = nextflow_row(3, "B", status="FAILED", exit=1, error_action="IGNORE")
    assert read_rows(*retried, ignored).workflow.status == "succeeded"


@pytest.mark.parametrize(
    ("failing", "fields", "status"),
    [
        ([1], {}, "succeeded"),
        ([1, 6], {}, "succeeded"),
        ([6], {}, "failed"),
        ([1], {"duration": 45_000}, "failed"),
        ([1], {"status": "ABORTED"}, "failed"),
    ],
)
def test_a_failure_was_ignored_if_tasks_were_still_submitted_after_it(failing, fields, status):
    failure = {"status": "FAILED", "exit": 1} | fields
    rows = [nextflow_row(n, f"A ({n})", **failure if n in failing else {}) for n in range(1, 7)]
    assert read_rows(*rows).workflow.status == status


def test_a_resumed_run_repeats_the_ids_of_cached_executions_and_has_no_runtime():
    first = read_rows(nextflow_row(1, "A (1)"))
    resumed = read_rows(nextflow_row(1, "A (2)", status="CACHED"), nextflow_row(2, "B"))
    cached = resumed.tasks["A"]
    assert cached.measured.execution_id == first.tasks["A"].measured.execution_id
    assert (cached.measured.cached, cached.runtime_s) == ([True], None)
    assert (resumed.workflow.resumed, resumed.workflow.runtime_s) == (True, None)
    assert resumed.workflow.run_id != first.workflow.run_id
    assert resumed.workflow.started_at == START_MS / 1000 + 10


def test_a_negative_duration_does_not_shorten_a_task():
    task = read_rows(nextflow_row(1, "A", duration="-2000ms")).tasks["A"]
    assert (task.runtime_s, task.measured.runtime_s) == (4, [4])


def test_the_sampled_memory_of_old_versions_is_marked():
    read = read_files({"trace.txt": "task_id\tname\trealtime\trss\n1\tindex (a)\t3s\t2 MB\n"})
    assert read.tasks["index"].measured.memory_peak == [2 * 2**20]
    assert read.workflow.sampled_peaks


def test_a_trace_without_metrics_requests_or_edges_says_how_to_record_them():
    read = read_rows(nextflow_row(1, "A", **{"peak_rss": "-", "%cpu": "-"}))
    assert (read.tasks["A"].measured.memory_peak, read.workflow.edges_known) == (None, False)
    assert all(advice in read.said("note") for advice in ("-with-dag", "-with-report", "peak_rss"))


def test_a_cut_row_or_a_bad_value_is_reported_and_the_rest_is_kept():
    read = read_files({"trace.txt": READABLE.replace("1.5 GB", "secret")[:-30]})
    assert read.tasks["RNA:TRIM"].measured.runtime_s == [60, 0.123]
    assert read.workflow.runtime_s is None
    said = read.said("unreadable")
    assert "line 4: the last row is cut short" in said
    assert "line 2: a value of peak_rss is not a size" in said
    assert "secret" not in said


def test_a_trace_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(executions, "MAX_ROWS", 2)
    read = read_files({"trace.txt": READABLE})
    assert not read.workflows
    assert "limit of 2 rows" in read.said("unreadable")


def test_a_trace_of_few_fields_is_read_and_a_list_of_chores_is_not():
    assert (
        read_files({"t": "task_id,name,status,exit,cpus\n1,A (x),COMPLETED,0,2\n"}).tasks["A"].instances == 1
    )
    assert not read_files({"t": "task_id,name,status\n1,paint,completed\n"}).workflows


@pytest.mark.parametrize("status", ["RUNNING", "SUBMITTED", "NEW"])
def test_a_task_that_has_not_ended_has_no_outcome_and_fails_nothing(status):
    read = read_rows(nextflow_row(1, "A (x)"), nextflow_row(2, "B (x)", status=status, exit="-"))
    assert (read.workflow.status, read.workflow.runtime_s, read.tasks["B"].measured) == (
        "running",
        None,
        None,
    )
    ended = read_rows(nextflow_row(1, "A", status=status, realtime="-"), nextflow_row(1, "A"))
    assert ended.workflow == read_rows(nextflow_row(1, "A")).workflow


def test_an_execution_that_is_listed_twice_counts_once():
    cached = nextflow_row(1, "A (1)", status="CACHED")
    twice = read_rows(cached, cached | {"task_id": 2, "name": "A (2)"}, nextflow_row(3, "B"))
    assert (twice.tasks["A"].instances, twice.workflow.status) == (1, "succeeded")
    assert read_files({"t": READABLE * 2}).workflow == read_files({"t": READABLE}).workflow


@pytest.mark.parametrize("separator", ["\t", ","])
def test_sizes_that_may_have_lost_their_decimal_comma_are_unknown(separator):
    row = nextflow_row(
        1, "A", memory="36 GB", peak_rss="352 GB", status="FAILED", exit=1, **{"%cpu": "88,5%"}
    )
    read = read_rows(row, separator=separator)
    measured = read.tasks["A"].measured
    assert (measured.memory_peak, read.tasks["A"].requested, measured.outcome) == (None, None, ["failed"])
    assert measured.cpu_mean_cores == [0.885]
    assert "decimal comma" in read.said("note")


def test_the_usage_of_a_task_that_only_waited_for_a_container_is_unknown():
    read = read_rows(nextflow_row(1, "A", realtime=3_000_000, peak_rss=3 * 2**20, **{"%cpu": 0}))
    assert (read.tasks["A"].measured.memory_peak, read.tasks["A"].measured.runtime_s) == (None, [3000])
    assert "launcher" in read.said("note")


def test_accelerators_are_gpus_and_a_process_may_be_named_like_a_missing_value():
    assert read_rows(nextflow_row(1, "NA", accelerator=2)).tasks["NA"].requested == Requested(gpus=2)


def test_seqeras_task_list_is_the_same_run_as_the_trace():
    task = {"id": 9, "taskId": 1, "hash": "01/abc001", "name": "A (x)", "process": "A", "status": "COMPLETED"}
    task |= {
        "submit": "2023-11-14T22:13:20Z",
        "duration": 5000,
        "realtime": 4000,
        "pcpu": 150.5,
        "cpus": None,
    }
    task |= {"peakRss": 2**20, "exitStatus": 0, "script": "private", "module": []}
    for listed in ([task], {"tasks": [{"task": task}], "total": 1}):
        assert (
            read_files({"t.json": json.dumps(listed)}).workflow
            == read_rows(nextflow_row(1, "A (x)")).workflow
        )
    assert "one page" in read_files({"t": json.dumps({"tasks": [{"task": task}], "total": 2})}).said(
        "unreadable"
    )


@pytest.mark.parametrize(
    "names",
    [
        [f"NFCORE_X:X:{name}" for name in (*"ABCDEFGH", "MULTIQC_CUSTOM_BIOTYPE")],
        ["NFCORE_X:PREPARE_GENOME:GUNZIP", "NFCORE_X:PREPARE_GENOME:INDEX"],
        [*"ABCDEFG", "H (a)", "H (b)", "MERGE", "PLOT (a)", "PLOT (b)"],
    ],
)
def test_a_bare_trace_of_a_large_pipeline_teaches_no_runtime_before_its_summary(names):
    def runtime(*names):
        rows = [nextflow_row(number, name) for number, name in enumerate(names, 1)]
        return read_files({"trace.txt": nextflow_trace(rows)}).workflow.full_runtime_s

    assert runtime(*names) is None
    assert runtime(*names, "MULTIQC")
