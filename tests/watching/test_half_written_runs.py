import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from msgspec.structs import replace

from tests.formats import inputs
from tests.formats.engine_files import (
    nextflow_dot,
    nextflow_row,
    nextflow_trace,
    read_files,
    snakemake_job,
    snakemake_log,
)
from tests.visiting import signed_in, text
from tests.watching.runs import SECONDS, rows_of, until
from tracehub.formats.following.finding import find_run
from tracehub.workflow.types import Progress, Task, Workflow


def so_far(rows, share):
    trace, left = until(rows, share)
    return read_files({"trace.txt": trace}).workflow, left


@pytest.fixture
def stored(owner):
    whole, _ = so_far(rows_of(1), 1)
    owner.upload(whole, options="task_names=true")
    return whole


def test_the_time_left_follows_the_samples_the_cluster_and_the_pace(owner):
    files = {"trace.txt": until(rows_of(1), 1)[0], "dag.dot": nextflow_dot(*SECONDS, "P:SUMMARY")}
    owner.upload(read_files(files).workflow)
    held = []
    for change in [{}, {"samples": 24}, {"samples": 4}, {"slots": 2}, {"pace": 1.5}, {"pace": 0.5}]:
        rows = rows_of(2, **change)
        took = so_far(rows, 1)[0].runtime_s
        for share in (0.4, 0.6, 0.8):
            run, left = so_far(rows, share)
            estimate = owner.estimate(replace(run, status="running", runtime_s=None))
            assert estimate["remaining_s"]["p50"] == pytest.approx(left, abs=0.15 * took), (change, share)
            held.append(estimate["remaining_s"]["p10"] <= left <= estimate["remaining_s"]["p90"])
    assert sum(held) >= 0.8 * len(held)


def test_a_half_written_trace_is_of_its_stored_pipeline_wherever_it_stops(owner, stored):
    for share in (0.06, 0.12, 0.17, 0.4, 0.75, 0.88):
        run, left = so_far(rows_of(2), share)
        estimate = owner.estimate(run)
        assert (estimate["novel"], estimate["basis"]) == (False, "1 of your own runs"), share
        assert estimate["remaining_s"]["p50"] == pytest.approx(left, rel=0.1), share
        assert [task["id"] for task in estimate["tasks"]] == [task.id for task in run.tasks]


def test_a_task_with_rows_is_not_finished_and_those_to_come_have_their_needs(owner, stored):
    estimate = owner.estimate(so_far(rows_of(2), 0.4)[0])
    states = [
        (each["id"], each["state"], each["done"], each["instances"])
        for each in estimate["progress"]["states"]
    ]
    assert states[:3] == [
        ("P:TRIM", "finished", 12, 12),
        ("P:ALIGN", "under_way", 4, 12),
        ("P:COUNT", "next", 0, 12),
    ]
    assert [task["finished"] for task in estimate["tasks"]] == [True, False]
    later = estimate["progress"]["later_tasks"]
    assert [(task["id"], round(task["memory"]["expected"] / 2**30)) for task in later] == [
        ("P:COUNT", 2),
        ("P:SUMMARY", 2),
    ]


def test_with_no_whole_run_no_time_is_made_up_and_a_strangers_names_stay_theirs(outsider, stored):
    estimate = outsider.estimate(replace(so_far(rows_of(2), 0.4)[0], status="running"))
    assert (estimate["remaining_s"], estimate["progress"]["later_tasks"]) == (None, [])
    assert not any(task["finished"] for task in estimate["tasks"])
    assert "no whole run" in estimate["basis"]


def test_a_slow_task_and_one_near_its_limits_are_named(owner, stored):
    assert owner.estimate(so_far(rows_of(2), 0.4)[0])["progress"]["alerts"] == []
    run, _ = so_far(rows_of(2, pace=3, time=340_000, peak_rss=2**33 - 2**28), 0.15)
    assert owner.estimate(run)["progress"]["alerts"] == [
        "P:TRIM: an instance took 5m 30s, near its limit of 5m 40s.",
        "P:TRIM: an instance used 97% of its memory limit of 8 GiB.",
        "P:TRIM: slower than usual: an instance took 5m 30s, where 1m 45s is usual.",
    ]


def test_the_time_left_counts_down_between_rows_but_not_through_a_silence(owner, stored):
    run, left = so_far(rows_of(2), 0.4)
    last_row = owner.estimate(run)["progress"]["elapsed_s"]
    soon, late = (owner.estimate(replace(run, elapsed_s=last_row + quiet)) for quiet in (200, 50_000))
    assert soon["remaining_s"]["p50"] == pytest.approx(left - 200, rel=0.05)
    assert late["remaining_s"]["p50"] > left / 2
    assert late["progress"]["alerts"][0].startswith("Nothing has ended for 13h")


def test_the_page_answers_a_half_written_trace(owner, stored):
    trace = SimpleUploadedFile("trace.txt", until(rows_of(2), 0.4)[0].encode())
    page = text(signed_in(owner).post("/estimate/", {"files": [trace]}))
    assert "1 of your own runs" in page
    assert "unlike any" not in page


def test_a_first_snakemake_run_is_timed_by_its_own_jobs(owner):
    jobs = [
        snakemake_job(number, "align", 60 * (number // 2), 60 * (number // 2) + 60) for number in range(4)
    ]
    log = snakemake_log({"align": 12}, *jobs, ending="", opening="Provided cores: 2\n")
    estimate = owner.estimate(read_files({"run.log": log}).workflow)
    assert estimate["remaining_s"]["p50"] == pytest.approx(240, rel=0.05)
    assert "no whole run has checked" in estimate["basis"]


def test_a_spark_application_takes_its_later_jobs_from_a_run_that_began_alike(owner):
    def application(width, jobs):
        stages = [inputs.stage(number, tasks=width) for number in range(jobs)]
        ends = [[inputs.task_end(number, index) for index in range(width)] for number in range(jobs)]
        events = [
            inputs.spark_job(at, [each], inputs.stage_run(each, ends[at])) for at, each in enumerate(stages)
        ]
        return inputs.json_lines(
            inputs.spark_application([event for job in events for event in job])
        ).encode()

    def begun(width):
        lines = application(width, 1).splitlines(keepends=True)[:-1]
        return replace(inputs.read_content(b"".join(lines)).only, run_id="next", job_key=None)

    owner.upload(inputs.read_content(application(4, 3)).only)
    alike, other = owner.estimate(begun(4)), owner.estimate(begun(7))
    assert (len(alike["progress"]["later_tasks"]), alike["remaining_s"]["p50"] > 0) == (2, True)
    assert (other["progress"]["later_tasks"], other["remaining_s"]) == ([], None)


def test_counts_that_make_no_sense_are_refused(owner):
    for progress in (Progress(done=-1), Progress(cached=2), Progress(busy_s=1e30)):
        response = owner.send(
            "POST", "estimates/", Workflow(status="running", tasks=[Task("a", progress=progress)])
        )
        assert (response.status_code, b"progress." in response.content) == (400, True)


def test_a_newcomer_with_a_dag_file_is_timed_by_a_strangers_run(owner, outsider, tmp_path):
    dag = nextflow_dot(*SECONDS, "P:SUMMARY")
    whole = read_files({"trace.txt": until(rows_of(1), 1)[0], "dag.dot": dag}).workflow
    owner.upload(whole, options="tool_names=true")
    trace, left = until(rows_of(2), 0.8)
    (tmp_path / "dag.dot").write_text(dag)
    (tmp_path / "trace.txt").write_text(trace)
    (follower := find_run(tmp_path)).read()
    estimate = outsider.estimate(follower.summary())
    assert estimate["remaining_s"]["p50"] == pytest.approx(left, rel=0.4)
    assert not estimate["progress"]["earlier_run"]


def test_a_converted_trace_that_is_edited_into_a_running_plan_keeps_its_finished_tasks(outsider):
    whole = read_files({"trace.txt": until(rows_of(1), 1)[0]}).workflow
    first, *rest = whole.tasks
    waiting = [replace(task, measured=None, runtime_s=None, start_offset_s=None) for task in rest]
    assert whole.status_inferred

    estimate = outsider.estimate(replace(whole, status="running", tasks=[first, *waiting]))

    assert [task["id"] for task in estimate["tasks"] if task["finished"]] == [first.id]


def test_rows_that_are_all_under_way_make_no_edited_plan(outsider):
    begun = {"status": "RUNNING", "exit": "-", "duration": "-", "realtime": "-", "%cpu": "-", "peak_rss": "-"}
    rows = [nextflow_row(1, "TRIM (a)"), *(nextflow_row(n, f"ALIGN ({n})", **begun) for n in (2, 3))]

    estimate = outsider.estimate(read_files({"trace.txt": nextflow_trace(rows)}).workflow)

    assert [task["finished"] for task in estimate["tasks"]] == [False, False]
    assert {state["id"]: state["state"] for state in estimate["progress"]["states"]}["ALIGN"] == "under_way"
